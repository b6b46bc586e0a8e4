"""Finding the header and the first data row among the first rows of a file."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from . import dates
from .numbers import is_missing, is_number
from .table import Settings, name_key

Row = tuple[int, list[str], float]
"""A row's line, its cells, and the share of the file read so far."""

COMMENT_MARK = re.compile(r"#{1,2}|%{1,2}|//|[!;*]")
_UNIT = re.compile(r"[(\[].*[)\]]|[^/%°]*[/%°].*|-")
_PROSE = re.compile(
    r": | (the|of|and|is|are|was|were|in|at|on|to|by|for|from|with|per) (?!out|to\b)"
)
_PERIOD = re.compile(r"\s*(1[89]|20)\d\d([01]\d)?\s*")


@dataclass(frozen=True)
class Layout:
    """Where the table starts, as positions in the rows that were examined."""

    header: int | None
    start: int
    shape: "Shape"


def is_value(cell: str) -> bool:
    return is_number(cell) or dates.is_date(cell) or dates.is_clock(cell)


def has_values(row: Sequence[str]) -> bool:
    return any(map(is_value, row))


def row_key(row: Sequence[str]) -> tuple[str, ...]:
    """The cells without regard to letter case, spaces and underscores."""
    return tuple("\0".join(row).lower().replace(" ", "").replace("_", "").split("\0"))


def is_blank(cell: str) -> bool:
    """Separators count as blank: a spreadsheet pads rows with those of another language."""
    return not cell.strip().strip(",;")


def find_layout(rows: Sequence[Sequence[str]], settings: Settings, *, is_spaced: bool) -> Layout:
    """Tell titles, header, units and data apart. No row is empty.

    The later rows show which columns hold values. The header is then a row above the first that
    has them all, with names in their place. With `settings.header`, it is the first row.
    """
    shape = Shape(rows)
    if settings.header == 0:
        header = None
    else:
        header = 0 if settings.header else _find_header(rows, shape, settings.target, is_spaced)
    if header is None:
        start = next((index for index, row in enumerate(rows) if shape.is_data(row)), 0)
        # A faulty first row is still data, to be refused and not dropped as a title.
        while start and shape.is_faulty_data(rows[start - 1]):
            start -= 1
    else:
        start = header + 1
        for row in rows[start:]:
            if any(cell.strip().lower() in map(str.lower, settings.missing) for cell in row):
                break
            is_units = start < header + 3 and shape.is_units(row)
            if not (is_units or shape.is_fact(row) or shape.is_comment(row)):
                break
            start += 1
    return Layout(header, start, shape)


def find_second_table(
    rows: Sequence[Row], last_line: int, settings: Settings, known: Collection[Any] = ()
) -> int | None:
    """Where names stand above values again, after a gap or a title. `known` rows may repeat."""
    gap, absent = 0, {sentinel.lower() for sentinel in settings.missing}
    for start, (line, cells, _) in enumerate(rows):
        is_apart = line - last_line - 1 > gap or not any(cells[1:])
        gap, last_line = line - last_line - 1, line + "".join(cells).count("\n")
        if not is_apart or has_values(cells):
            continue
        ahead = [row[1] for row in rows[start : start + 10]]
        heading = list(itertools.takewhile(lambda row: not has_values(row), ahead))
        if heading != ahead and not all(row_key(row) in known for row in heading):
            below = ahead[len(heading)]
            for row in (row for row in heading if len(row) >= len(below) > 1):
                names = [row[j] for j in range(not row[0], len(below)) if is_value(below[j])]
                if 0 < len(names) == _distinct_names([n for n in names if n.lower() not in absent]):
                    return start
    return None


def first_table(rows: list[Row], settings: Settings) -> list[Row]:
    """The rows above a second table. A few details, or a table without the target, are titles."""
    full = (index for index, row in enumerate(rows) if sum(map(is_value, row[1][:20])) > 1)
    named = (index for index, row in enumerate(rows) if _has_name(row[1], settings.target))
    start = max(next(itertools.islice(full, 7, None), len(rows) - 1), next(named, 0)) + 1
    second = find_second_table(rows[start:], rows[start - 1][0], settings)
    return rows if second is None else rows[: start + second]


class Shape:
    """The width of the data rows, and which of their columns hold numbers or dates."""

    def __init__(self, rows: Sequence[Sequence[str]]) -> None:
        body = [row for row in rows if has_values(row)] or rows
        body = body[len(body) // 3 :][-40:]
        self.width = max(Counter(map(len, body)).items(), key=lambda item: item[::-1])[0]
        self.columns = []
        for column in range(self.width):
            cells = [row[column] for row in body if column < len(row)]
            present = [cell for cell in cells if not is_missing(cell) and not is_blank(cell)]
            if present and 2 * sum(map(is_value, present)) >= len(present):
                self.columns.append(column)
        self.values_end = max(self.columns, default=-1) + 1  # No values stand from here on.
        self.first_cells = [row[0] for row in body[len(body) // 2 :]]

    def _cells(self, row: Sequence[str]) -> list[str]:
        return [row[column] for column in self.columns if column < len(row)]

    def is_data(self, row: Sequence[str]) -> bool:
        present = [cell for cell in self._cells(row) if not is_missing(cell)]
        return len(row) >= self.values_end and bool(present) and all(map(is_value, present))

    def is_comment(self, row: Sequence[str]) -> bool:
        if not row[0].startswith(("#", "%", "//")) or is_missing(row[0]):
            return False
        signs = COMMENT_MARK.fullmatch(row[0].partition(" ")[0]), len(row) != self.width
        if has_values(row):
            return bool(signs[0]) and (signs[1] or 0 in self.columns)
        return any(signs)

    def is_fact(self, row: Sequence[str]) -> bool:
        """Whether a word stands where the rows have their time, as in "Decimals,4"."""
        is_timed = all(dates.is_date(cell) or _PERIOD.fullmatch(cell) for cell in self.first_cells)
        is_word = _is_name(row[0]) and not re.search(r"\d", row[0])
        is_untitled = is_blank(row[0]) and not has_values(row) and not all(map(is_missing, row))
        return is_timed and self.width > 1 and (is_word or is_untitled)

    def is_faulty_data(self, row: Sequence[str]) -> bool:
        cells = self._cells(row)
        if self.is_comment(row) or not cells:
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
        dashes = len(self.columns) > 1 and set("".join(cells) + row[0].strip()) == {"-"}
        return dashes or not all(map(is_missing, cells))


def _is_name(cell: str) -> bool:
    # "No" heads a row number, but also reads as false.
    word = cell.strip().lower()
    return word == "no" or not (is_blank(cell) or is_missing(cell) or is_value(cell))


def _has_name(row: Sequence[str], name: str) -> bool:
    return not name.isdigit() and name_key(name) in map(name_key, row)


def _find_header(
    rows: Sequence[Sequence[str]], shape: Shape, target: str, is_spaced: bool
) -> int | None:
    first_data = next((index for index, row in enumerate(rows) if shape.is_data(row)), len(rows))
    # Details such as "Rows,39" above the header can pass for data, and years for numbers.
    possible = _possible_headers(rows[: first_data + 20], shape, target, is_spaced)
    names = [index for index, row in possible.items() if index < first_data and shape.is_names(row)]
    for index in (*reversed(names), *possible):
        if _has_name(possible[index], target) and len(possible[index]) >= shape.values_end - 1:
            return index
    if not names:
        return None
    # Group names stand above the header and units below it. Both tend to have gaps or repeats.
    last_rows = [index for index in names if index >= names[-1] - 2]
    return max(reversed(last_rows), key=lambda index: _distinct_names(possible[index]))


def _possible_headers(
    rows: Sequence[Sequence[str]], shape: Shape, target: str, is_spaced: bool
) -> dict[int, Sequence[str]]:
    """The rows without their comment marks. A comment counts only if it fits, and is no prose."""
    possible, is_named = {}, False
    numbers = [int(cell) for cell in shape.first_cells if re.fullmatch("[0-9]{1,9}", cell)]
    is_numbered = bool(numbers) and all(b == a + 1 for a, b in itertools.pairwise(numbers))
    for index, row in enumerate(rows):
        is_mark = bool(COMMENT_MARK.fullmatch(row[0].strip()))
        if is_mark and (len(row) == shape.width + 1 or (is_spaced and not is_numbered)):
            row = row[1:]
        elif not row[0].startswith(("# ", "% ", "//")) and not (is_spaced and row[0][:1] == "#"):
            words = " ".join(row)
            is_title = is_spaced and words == words.capitalize()
            is_title |= not (_has_name(row, target) or (is_spaced and target.isdigit()))
            is_named |= len(row) == shape.width and shape.is_names(row) and not is_title
            possible[index] = row
            continue
        is_prose = is_spaced and (
            len(row) != shape.width
            or _PROSE.search(" ".join(name.replace(" ", "") for name in row))
        )
        if row and not is_named and not is_prose:
            possible[index] = row
    return possible


def _distinct_names(row: Sequence[str]) -> int:
    return len({cell for cell in row if _is_name(cell) and not _UNIT.fullmatch(cell.strip())})
