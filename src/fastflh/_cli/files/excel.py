"""A sheet of an xlsx workbook, read by openpyxl."""

import contextlib
import datetime
import itertools
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..._base.extras import require
from .grid import Grid, Row
from .numbers import TypedNumber
from .table import Settings, Table, name_key, shown

_TOP_ROWS = 100


def open_excel(path: Path, source: str, settings: Settings, cleanup: contextlib.ExitStack) -> Table:
    openpyxl = require("openpyxl", extra="excel")
    # It warns of charts and styles that it would lose on saving, also while it reads rows.
    cleanup.enter_context(warnings.catch_warnings())
    warnings.filterwarnings("ignore", module="openpyxl")
    file = cleanup.enter_context(path.open("rb"))
    with _reading(source):
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
    cleanup.callback(book.close)
    titles = [sheet.title for sheet in book.worksheets]
    if not titles:
        raise ValueError(f"{source} has no sheet of cells")
    sheet = _choose_sheet(book.worksheets, settings, source)
    height = sheet.max_row or 0
    sheet.reset_dimensions()  # Some programs declare too few rows, and the rest would be lost.

    def rows_from(first: int) -> Iterator[Row]:
        with _reading(source):
            for line, values in enumerate(sheet.iter_rows(min_row=first, values_only=True), first):
                cells = [_cell(value) for value in values]
                while cells and not cells[-1]:
                    cells.pop()
                yield line, cells, line / max(height, line)

    table = Grid(source, rows_from(1), rows_from, settings, from_sheet=True)
    if len(titles) > 1 and settings.sheet is None:
        table.note(f"read the sheet {shown(sheet.title)} of {len(titles)}; --sheet picks another")
    return table


def _choose_sheet(sheets: list[Any], settings: Settings, source: str) -> Any:
    """The sheet asked for, or else the first that names the target, or the first with content."""
    if settings.sheet is not None:
        by_name = [sheet for sheet in sheets if name_key(sheet.title) == name_key(settings.sheet)]
        by_number = [sheet for n, sheet in enumerate(sheets, 1) if str(n) == settings.sheet]
        for sheet in by_name + by_number:
            return sheet
        titles = ", ".join(shown(sheet.title) for sheet in sheets)
        raise ValueError(f"{source} has no sheet {shown(settings.sheet)}; it has {titles}")
    filled = []
    for sheet in sheets:
        with _reading(source):
            top = [value for row in itertools.islice(sheet.values, _TOP_ROWS) for value in row]
        if sheet.sheet_state == "visible" and any(value is not None for value in top):
            if name_key(settings.target) in {name_key(v) for v in top if isinstance(v, str)}:
                return sheet
            filled.append(sheet)
    return (filled or sheets)[0]


def _cell(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        return TypedNumber(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()  # Excel keeps a date as its midnight.
    return str(value)


@contextlib.contextmanager
def _reading(source: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:  # A damaged workbook raises whatever zip, zlib or XML parsing do.
        raise ValueError(f"{source} is not a readable xlsx workbook: {error}") from error
