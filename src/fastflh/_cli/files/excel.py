"""A sheet of an xlsx workbook, read by openpyxl."""

import contextlib
import datetime
import itertools
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..._base.extras import require
from .grid import Grid, Plan
from .header import Row
from .numbers import TypedNumber
from .table import Settings, Table, check_unpacked, name_key, reading, shown

_LAST_ROW = 1_048_576
_TOP_ROWS = 5000  # Among which a table must start.
_TOTALS = 8  # The most formulas that a footer has in one column.
_MARGIN = 20  # The columns beside a table that are still read.
_FORMULA = re.compile(  # Its column and its value, unless that is text, which may be empty.
    rb'<c r="([A-Z]{1,3})\d+"(?![^<>]*t="str")[^<>]*><f[ >][^<]*(?:</f>)?(?:<v>([^<]*))?'
)


@contextlib.contextmanager
def open_excel(path: Path, source: str, packed_size: int, settings: Settings) -> Iterator[Table]:
    openpyxl = require("openpyxl", extra="excel")
    with path.open("rb") as file, warnings.catch_warnings():
        # It warns of charts and styles that it would lose on saving, also while it reads rows.
        warnings.filterwarnings("ignore", module="openpyxl")
        with reading(source, "xlsx workbook"):
            archive = zipfile.ZipFile(file)
        check_unpacked(sum(part.file_size for part in archive.infolist()), packed_size, source)
        with reading(source, "xlsx workbook"):
            sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
        heights = {sheet: sheet.max_row or 0 for sheet in sheets}
        for each in sheets:
            each.reset_dimensions()  # Some programs declare too few, and the rest would be lost.
        sheet = _choose_sheet(sheets, settings, source)

        def rows_from(first: int, plan: Plan) -> Iterator[Row]:
            return _rows(sheet, source, first, plan.width + _MARGIN, heights[sheet])

        top = itertools.islice(_rows(sheet, source, settings.header or 1), _TOP_ROWS)
        table = Grid(source, top, rows_from, settings, separator=None)
        if len(sheets) > 1 and settings.sheet is None:
            table.note(
                f"read the sheet {shown(sheet.title)} of {len(sheets)}; --sheet picks another"
            )
        with reading(source, "xlsx workbook"):
            letters = _uncalculated(sheet, archive)
        table.formulas = {openpyxl.utils.column_index_from_string(c) - 1 for c in letters}
        yield table


def _rows(
    sheet: Any, source: str, first: int = 1, width: int | None = None, height: int = 0
) -> Iterator[Row]:
    previous = None
    with reading(source, "xlsx workbook"):
        rows = sheet.iter_rows(min_row=first, max_col=width, values_only=True)
        for line, values in enumerate(rows, first):
            if line > _LAST_ROW:
                raise ValueError(f"it has a row beyond the limit of {_LAST_ROW:,}")
            if values is not previous:  # The absent rows of a gap are all one object.
                previous, cells, last = values, list[str](), len(values)
                filled = len(values) - values.count(None) - values.count("")
                while filled:  # Thousands of empty cells may follow.
                    cells.append(_cell(values[len(cells)]))
                    filled -= bool(cells[-1])
                    last = len(cells) if cells[-1] else last
                    if width is None and len(cells) > last + _MARGIN:
                        cells, filled = cells[:last], 0  # A note far beside the table.
                yield line, cells, line / max(height, line)


def _choose_sheet(sheets: list[Any], settings: Settings, source: str) -> Any:
    """The sheet asked for, or else the first that names the target, or the first with content."""
    if not sheets:
        raise ValueError(f"{source} has no sheet of cells")
    if settings.sheet is not None:
        by_name = [sheet for sheet in sheets if name_key(sheet.title) == name_key(settings.sheet)]
        by_number = [sheet for n, sheet in enumerate(sheets, 1) if str(n) == settings.sheet]
        for sheet in by_name + by_number:
            return sheet
        titles = ", ".join(shown(sheet.title) for sheet in sheets)
        raise ValueError(f"{source} has no sheet {shown(settings.sheet)}; it has {titles}")
    filled = []
    for sheet in (sheet for sheet in sheets if sheet.sheet_state == "visible"):
        top = {cell for row in itertools.islice(_rows(sheet, source), 100) for cell in row[1]}
        if name_key(settings.target) in {name_key(cell) for cell in top if type(cell) is str}:
            return sheet
        filled += [sheet] * bool(top)
    return (filled or sheets)[0]


def _uncalculated(sheet: Any, archive: zipfile.ZipFile) -> list[str]:
    """The columns of formulas that a library saved without values, or all with 0 until opened."""
    with sheet._get_source() as xml:
        found = _FORMULA.findall(start := xml.read(1 << 22))
    is_stale = any(
        b"fullCalcOnLoad" in archive.read(n) for n in archive.namelist() if "book.x" in n
    )
    all_zero = is_stale and all(value == b"0" for _, value in found)
    counts = Counter(letters.decode() for letters, value in found if all_zero or not value)
    return [
        name for name, count in counts.items() if count > min(start.count(b"<row ") / 2, _TOTALS)
    ]


def _cell(value: object) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return TypedNumber(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()  # Excel keeps a date as its midnight.
    return "" if value is None else str(value)
