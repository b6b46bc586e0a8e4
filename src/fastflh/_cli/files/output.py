"""Writing results as comma-separated UTF-8 that is safe to open in a spreadsheet."""

import contextlib
import csv
import io
import re
import sys
from collections.abc import Callable, Iterator, Sequence

from ..._base.atomic import replacing
from ..._base.typing import Floats
from .numbers import spell

_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
# Spreadsheets set up for semicolons or tabs start a new cell there, whatever the quotes say.
_FORMULA_START = re.compile(r"""(^|[;\t\n])(?=[\s"]*[=+\-@\uff1d\uff0b\uff0d\uff20])""")


def as_text(cell: str) -> str:
    """Put an apostrophe before whatever a spreadsheet would run as a formula."""
    if "\r" in cell:  # Before Python 3.13 the writer may leave it unquoted.
        cell = "\n".join(cell.splitlines())
    if not _FORMULA_START.search(cell) or _PLAIN_NUMBER.fullmatch(cell):
        return cell
    return _FORMULA_START.sub(r"\1'", cell)


@contextlib.contextmanager
def csv_writer(
    path: str, header: Sequence[str]
) -> Iterator[Callable[[Sequence[Sequence[str]], Sequence[Floats]], None]]:
    """Yield `write(text columns, number columns)`. `path` is replaced only on success.

    "-" is standard output.
    """
    with contextlib.nullcontext(sys.stdout.buffer) if path == "-" else replacing(path) as file:

        def write(texts: Sequence[Sequence[str]], numbers: Sequence[Floats]) -> None:
            columns = [map(as_text, column) for column in texts]
            columns += [map(spell, column.tolist()) for column in numbers]
            lines = io.StringIO()
            csv.writer(lines, lineterminator="\n").writerows(zip(*columns, strict=True))
            file.write(lines.getvalue().encode())
            file.flush()  # A full disk must show before any other file is replaced.

        write([[name] for name in header], [])
        yield write
