"""Finding the header and the first data row among the first rows of a file."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from . import dates
from .numbers import is_missing, is_number
from .table import Settings, name_key

_UNIT = re.compile(r"[(\[].*[)\]]|.*[/%°].*|-")


@dataclass(frozen=True)
class Layout:
    """Where the table starts, as positions in the rows that were examined."""

    header: int | None
    start: int
    width: int
    values_end: int  # No column from here on holds numbers or dates.


def is_value(cell: str) -> bool:
    return is_number(cell) or dates.is_date(cell) or dates.is_clock(cell)


def is_blank(cell: str) -> bool:
    """Separators count as blank: a spreadsheet pads rows with those of another language."""
    return not cell.strip().strip(",;")


def find_layout(rows: Sequence[Sequence[str]], settings: Settings) -> Layout:
    """Tell titles, header, units and data apart. No row is empty.

    The later rows show which columns hold values. The header is then a row above the first that
    has them all, with names in their place. With `settings.header`, it is the first row.
    """
    shape = _Shape(rows)
    if settings.header == 0:
        header = None
    else:
        header = 0 if settings.header else _find_header(rows, shape, settings.target)
    if header is None:
        start = next((index for index, row in enumerate(rows) if shape.is_data(row)), 0)
        # A faulty first row is still data, to be refused and not dropped as a title.
        while start and shape.is_faulty_data(rows[start - 1]):
            start -= 1
    else:
        start = header + 1
        while start < min(header + 3, len(rows)) and shape.is_units(rows[start]):
            if any(
                cell.strip().lower() in map(str.lower, settings.missing) for cell in rows[start]
            ):
                break
            start += 1
    return Layout(header, start, shape.width, shape.values_end)


class _Shape:
    """The width of the data rows, and which of their columns hold numbers or dates."""

    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        body = [row for row in rows if any(map(is_value, row))] or rows
        body = body[len(body) // 3 :][-40:]
        self.width = max(Counter(map(len, body)).items(), key=lambda item: item[::-1])[0]
        self.columns = []
        for column in range(self.width):
            cells = [row[column] for row in body if column < len(row)]
            present = [cell for cell in cells if not is_missing(cell) and not is_blank(cell)]
            if present and 2 * sum(map(is_value, present)) >= len(present):
                self.columns.append(column)
        self.values_end = max(self.columns, default=-1) + 1

    def _cells(self, row: Sequence[str]) -> list[str]:
        return [row[column] for column in self.columns if column < len(row)]

    def is_data(self, row: Sequence[str]) -> bool:
        present = [cell for cell in self._cells(row) if not is_missing(cell)]
        return len(row) >= self.values_end and bool(present) and all(map(is_value, present))

    def is_faulty_data(self, row: Sequence[str]) -> bool:
        cells = self._cells(row)
        if row[0].startswith("# ") or not cells:
            return False
        if len(row) < self.values_end:
            return all(map(is_value, cells))
        return any(map(is_value, cells)) or all(map(is_missing, cells))

    def is_names(self, row: Sequence[str]) -> bool:
        """Whether the row names the value columns, bar the first, which is often an index."""
        named = [cell for cell in self._cells(row) if _is_name(cell)]
        enough = len(named) >= max(len(self.columns) - 1, 1, min(self.width, 2) - (not row[0]))
        if len(self.columns) == 1 < self.width:
            enough = bool(named)
        return enough and not any(
            is_value(cell) and not _is_name(cell) for cell in self._cells(row)
        )

    def is_units(self, row: Sequence[str]) -> bool:
        cells = [cell.strip() for cell in self._cells(row)]
        if any(is_value(word) for cell in cells for word in (cell, *cell.split())):
            return False
        if self.width == 1:  # Any other word may be a faulty first value.
            return any(not is_missing(cell) and _UNIT.fullmatch(cell) for cell in cells)
        dashes = len(self.columns) > 1 and "-" in cells and row[0].strip() in ("", "-")
        return dashes or not all(map(is_missing, cells))


def _is_name(cell: str) -> bool:
    # "No" heads a row number, but also reads as false.
    word = cell.strip().lower()
    return word == "no" or not (is_blank(cell) or is_missing(cell) or is_value(cell))


def _find_header(rows: Sequence[Sequence[str]], shape: _Shape, target: str) -> int | None:
    first_data = next((index for index, row in enumerate(rows) if shape.is_data(row)), len(rows))
    names = [index for index in range(first_data) if shape.is_names(rows[index])]
    if not target.isdigit():
        key = name_key(target)

        def has_target(index: int) -> bool:
            row = [rows[index][0].lstrip("#"), *rows[index][1:]]
            return any(name_key(cell) == key for cell in row)

        # Details such as "Rows,39" above the header can pass for data, and years for numbers.
        for candidates in (reversed(names), range(min(first_data + 20, len(rows)))):
            for index in candidates:
                if has_target(index) and len(rows[index]) >= shape.values_end - 1:
                    return index
    if not names:
        return None
    # Group names stand above the header and units below it. Both tend to have gaps or repeats.
    last_rows = [index for index in names if index >= names[-1] - 2]
    return max(reversed(last_rows), key=lambda index: _distinct_names(rows[index]))


def _distinct_names(row: Sequence[str]) -> int:
    return len({cell for cell in row if _is_name(cell) and not _UNIT.fullmatch(cell.strip())})
