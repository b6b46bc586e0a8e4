"""Writing results as comma-separated UTF-8 that is safe to open in a spreadsheet."""

import re
from collections.abc import Sequence
from typing import BinaryIO

from ..._base.typing import Floats
from .numbers import spell_all

_PLAIN_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_SIGNS = "-=+@\uff1d\uff0b\uff0d\uff20"
# Spreadsheets set up for semicolons or tabs start a new cell there, whatever the quotes say.
_FORMULA = re.compile(rf'^(?=[\s"]*[{_SIGNS}])|(?<=[;\t\n])(?=(?:[^\S\t\n]|")*[{_SIGNS}])')
# In a column with a zero byte before each cell: what may need quotes or an apostrophe.
_SPECIAL = ",", '"', "\n", "\r", ";", "\t", "\0 ", *("\0" + sign for sign in _SIGNS)


def _as_text(cell: str) -> str:
    """Put an apostrophe before whatever a spreadsheet would run as a formula, and quote."""
    cell = re.sub(r"\r\n?", "\n", cell)
    cell = cell if _PLAIN_NUMBER.fullmatch(cell) else _FORMULA.sub("'", cell)
    return '"' + cell.replace('"', '""') + '"' if re.search(r'[,"\n]', cell) else cell


def write_csv(file: BinaryIO, texts: Sequence[Sequence[str]], numbers: Sequence[Floats]) -> None:
    """Append the rows of these columns."""
    joined = ("\0" + "\0".join(column) for column in texts)
    plain = [text.isascii() and not any(map(text.__contains__, _SPECIAL)) for text in joined]
    safe = [c if ok else map(_as_text, c) for c, ok in zip(texts, plain, strict=True)]
    rows = zip(*safe, *map(spell_all, numbers), strict=True)
    file.write("\n".join([*map(",".join, rows), ""]).encode())
    file.flush()  # A full disk or a closed pipe must show before any file is replaced.
