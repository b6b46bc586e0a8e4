"""A sheet of an xlsx workbook, read by openpyxl."""

import datetime
import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice, pairwise
from typing import Any

from ..._base.extras import require
from .grid import Grid
from .header import Row
from .numbers import TypedNumber
from .table import name_key, shown

_LAST_ROW = 1_048_576
_TOP_ROWS = 5000  # Among which a table must start.
_TOTALS = 8  # The most formulas that a footer has in one column.
_MARGIN = 20  # The columns beside a table that are still read.
_NO_VALUES = "the formulas of {} were saved without values; recalculate them, or pass --exclude"
_FORMULA = re.compile(  # Its column and its value, unless that is text, which may be empty.
    rb'<c r="([A-Z]{1,3})\d+"(?![^<>]*t="str")[^<>]*><f[ >][^<]*(?:</f>)?(?:<v>([^<]*))?'
)


class Sheet(Grid):
    line_word = "row"

    def _open(self) -> list[str]:
        openpyxl, file = require("openpyxl", extra="excel"), self.file
        content = file.cleanup.enter_context(file.path.open("rb"))
        # It warns of charts and styles that it would lose on saving, also while it reads rows.
        file.cleanup.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module="openpyxl")
        with file.reading("xlsx workbook"):
            archive = zipfile.ZipFile(content)
        file.check_unpacked(sum(part.file_size for part in archive.infolist()))
        with file.reading("xlsx workbook"):
            sheets = openpyxl.load_workbook(content, read_only=True, data_only=True).worksheets
        self._heights = {sheet: sheet.max_row or 0 for sheet in sheets}
        self._sheet = sheet = self._choose(sheets)
        if sheets[1:] and self.settings.sheet is None:
            self.note(f"read the sheet {shown(sheet.title)}; --sheet picks another")
        with file.reading("xlsx workbook"):
            for letters in _uncalculated(sheet, archive):
                self.unreadable[openpyxl.utils.column_index_from_string(letters) - 1] = _NO_VALUES
        return self._find_table(islice(self._rows(sheet, self.settings.header or 1), _TOP_ROWS))

    def _body(self, columns: Collection[int], numbers: Collection[int]) -> Iterator[Row]:
        return self._rows(self._sheet, self._first_line, len(self.names) + _MARGIN)

    def _rows(self, sheet: Any, first: int, width: int | None = None) -> Iterator[Row]:
        previous = None
        sheet.reset_dimensions()  # Some programs declare too few, and the rest would be lost.
        with self.file.reading("xlsx workbook"):
            rows = sheet.iter_rows(min_row=first, max_col=width, values_only=True)
            for line, values in enumerate(rows, first):
                if line > _LAST_ROW:
                    raise ValueError(f"it has a row beyond the limit of {_LAST_ROW:,}")
                if values is previous:  # The absent rows of a gap are all one object.
                    continue
                previous, self.progress = values, line / max(self._heights[sheet], line)
                ends = [n for n, value in enumerate(values, 1) if value is not None and value != ""]
                # A note may stand far beside the table.
                near = (a for a, b in pairwise(ends) if width is None and b > a + _MARGIN + 1)
                yield line, list(map(_cell, values[: next(near, max(ends, default=0))]))

    def _choose(self, sheets: list[Any]) -> Any:
        """The sheet asked for, or the first that names the target, or the first with content."""
        if not sheets:
            raise ValueError(f"{self.source} has no sheet of cells")
        if (asked := self.settings.sheet) is not None:
            by_name = [sheet for sheet in sheets if name_key(sheet.title) == name_key(asked)]
            for sheet in by_name + [sheet for n, sheet in enumerate(sheets, 1) if str(n) == asked]:
                return sheet
            titles = ", ".join(shown(sheet.title) for sheet in sheets)
            raise ValueError(f"{self.source} has no sheet {shown(asked)}; it has {titles}")
        filled, target = [], name_key(self.settings.target)
        for sheet in (sheet for sheet in sheets if sheet.sheet_state == "visible"):
            top = {cell for _, row in islice(self._rows(sheet, 1), 100) for cell in row}
            if target in {name_key(cell) for cell in top if type(cell) is str}:
                return sheet
            filled += [sheet] * bool(top)
        return (filled or sheets)[0]


def _uncalculated(sheet: Any, archive: zipfile.ZipFile) -> list[str]:
    """The columns of formulas that a library saved without values, or all with 0 until opened."""
    with sheet._get_source() as xml:
        found = _FORMULA.findall(start := xml.read(1 << 22))
    books = (archive.read(name) for name in archive.namelist() if "book.x" in name)
    all_zero = all(v == b"0" for _, v in found) and any(b"fullCalcOnLoad" in xml for xml in books)
    counts = Counter(letters.decode() for letters, value in found if all_zero or not value)
    return [name for name in counts if counts[name] > min(start.count(b"<row ") / 2, _TOTALS)]


def _cell(value: object) -> str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return TypedNumber(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()  # Excel keeps a date as its midnight.
    return "" if value is None else str(value)
