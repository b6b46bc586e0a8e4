"""Writing results as comma-separated UTF-8 that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Sequence
from typing import BinaryIO

from ..._base.typing import Floats
from .numbers import spell_all

_PLAIN_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_SIGNS = "=+-@\uff1d\uff0b\uff0d\uff20"
# Spreadsheets set up for semicolons or tabs start a new cell there, whatever the quotes say.
_CELL_START = re.compile(r'(?:^|[;\t\n])[\s"]*')
# In a column with a zero byte before each cell: what may need quotes or an apostrophe.
_SPECIAL = ",", '"', "\n", "\r", ";", "\t", "\0 ", *("\0" + sign for sign in _SIGNS)


def as_text(cell: str) -> str:
    """Put an apostrophe before whatever a spreadsheet would run as a formula."""
    if "\r" in cell:  # Before Python 3.13 the writer may leave it unquoted.
        cell = "\n".join(cell.splitlines())
    if _PLAIN_NUMBER.fullmatch(cell):
        return cell

    def guarded(start: re.Match[str]) -> str:
        if not cell.startswith(tuple(_SIGNS), start.end()):
            return start[0]
        is_first = start.start() == 0 and not start[0].startswith(";")
        return "'" * is_first + re.sub(r"[;\t\n]", r"\g<0>'", start[0])

    return _CELL_START.sub(guarded, cell)


def _is_plain(column: Sequence[str]) -> bool:
    text = "\0" + "\0".join(column)
    return text.isascii() and not any(map(text.__contains__, _SPECIAL))


def write_csv(file: BinaryIO, texts: Sequence[Sequence[str]], numbers: Sequence[Floats]) -> None:
    """Append the rows of these columns."""
    plain = list(map(_is_plain, texts))
    safe = [c if ok else map(as_text, c) for c, ok in zip(texts, plain, strict=True)]
    rows, lines = zip(*safe, *map(spell_all, numbers), strict=True), io.StringIO()
    if all(plain):
        lines.write("\n".join([*map(",".join, rows), ""]))
    else:
        csv.writer(lines, lineterminator="\n").writerows(rows)
    file.write(lines.getvalue().encode())
    file.flush()  # A full disk or a closed pipe must show before any file is replaced.
