"""Finding the header and the first data row among the first rows of a file."""

import itertools
import re
import statistics
from collections.abc import Collection, Sequence

from . import dates
from .numbers import is_blank, is_missing, is_number
from .table import Settings, name_key

Row = tuple[int, list[str]]  # Its line and its cells.

COMMENT_MARK = re.compile(r"#{1,2}|%{1,2}|//|[!;*]")
_UNIT = re.compile(r"[(\[].*[)\]]|[^/%°]*[/%°].*|-")
_PROSE = r": | (the|of|and|is|are|was|were|in|at|on|to|by|for|from|with|per) (?!out|to\b)"
_PERIOD = re.compile(r"\s*(1[89]|20)\d\d([01]\d)?\s*")


class Layout:
    """The positions of the `header` and of the data's `start` among rows, of which none is empty.

    The later rows show the data's `width`, and which `columns` hold numbers or dates. The header is
    then a row above the first that has them all, with names in their place.
    """

    def __init__(self, rows: list[list[str]], settings: Settings, *, is_spaced: bool) -> None:
        self._target, self._is_spaced = settings.target, is_spaced
        body = [row for row in rows if has_values(row)] or rows
        body = body[len(body) // 3 :][-40:]
        self.width = max(statistics.multimode(map(len, body)))
        columns = itertools.islice(itertools.zip_longest(*body, fillvalue=""), self.width)
        cells = ([c for c in own if not (is_missing(c) or is_blank(c))] for own in columns)
        self.columns = [j for j, c in enumerate(cells) if 2 * sum(map(is_value, c)) >= len(c) > 0]
        self.values_end = max(self.columns, default=-1) + 1  # No values stand from here on.
        first = [row[0] for row in body[len(body) // 2 :]]
        times = [cell for cell in first if dates.is_date(cell) or _PERIOD.fullmatch(cell)]
        self._is_timed, self._is_numbered = 3 * len(times) > 2 * len(first), counts_up(first)
        start = next((index for index, row in enumerate(rows) if self.is_data(row)), len(rows))
        given = 0 if settings.header else None
        self.header = self._find_header(rows, start) if settings.header is None else given
        if self.header is None:
            self.start = start if start < len(rows) else 0
            # A faulty first row is still data, to be refused and not dropped as a title.
            while self.start and self._is_faulty_data(rows[self.start - 1]):
                self.start -= 1
            return
        self.start = self.header + 1
        for row in rows[self.start :]:
            is_remark = self.is_fact(row) or self.is_comment(row)
            is_units = self.start < self.header + 3 and self._is_units(row)
            if any(map(settings.is_code, row)) or not (is_remark or is_units):
                break
            self.start += 1

    def _cells(self, row: Sequence[str]) -> list[str]:
        return [row[column] for column in self.columns if column < len(row)]

    def is_data(self, row: Sequence[str]) -> bool:
        present = [cell for cell in self._cells(row) if not is_missing(cell)]
        return len(row) >= self.values_end and bool(present) and all(map(is_value, present))

    def is_comment(self, row: Sequence[str]) -> bool:
        if not row[0].startswith(("#", "%", "//")) or is_missing(row[0]):
            return False
        has_mark, misfits = COMMENT_MARK.fullmatch(row[0].split(" ")[0]), len(row) != self.width
        if has_values(row):
            return bool(has_mark) and (misfits or 0 in self.columns)
        return bool(has_mark) or misfits

    def is_fact(self, row: Sequence[str]) -> bool:
        """Whether a word stands where the rows have their time, as in "Decimals,4"."""
        is_word = _is_name(row[0]) and not re.search(r"\d", row[0])
        is_untitled = is_blank(row[0]) and not has_values(row) and not all(map(is_missing, row))
        return self._is_timed and self.width > 1 and (is_word or is_untitled)

    def _is_faulty_data(self, row: Sequence[str]) -> bool:
        if self.is_comment(row) or not (cells := self._cells(row)):
            return False
        if len(row) < self.values_end:
            return all(map(is_value, cells))
        return has_values(cells) or all(map(is_missing, cells))

    def _is_names(self, row: Sequence[str]) -> bool:
        """Whether the row names the value columns, bar the first, which is often an index."""
        others = [cell for cell in self._cells(row) if not _is_name(cell)]
        fewest = max(len(self.columns) - 1, 1, min(self.width, 2) - (not row[0]))
        named = len(self._cells(row)) - len(others)
        return named >= (1 if len(self.columns) == 1 else fewest) and not has_values(others)

    def _is_units(self, row: Sequence[str]) -> bool:
        cells = [cell.strip() for cell in self._cells(row)]
        if any(is_value(word) for cell in cells for word in (cell, *cell.split())):
            return False
        if self.width == 1:  # Any other word may be a faulty first value.
            return any(not is_missing(cell) and _UNIT.fullmatch(cell) for cell in cells)
        dashes = len(self.columns) > 1 and set("".join(cells) + row[0].strip()) == {"-"}
        return dashes or not all(map(is_missing, cells))

    def _find_header(self, rows: list[list[str]], first_data: int) -> int | None:
        # Details such as "Rows,39" above the header can pass for data, and years for numbers.
        found = self._possible_headers(rows[: first_data + 20])
        names = [index for index in found if index < first_data and self._is_names(found[index])]
        for index in (*reversed(names), *found):
            if has_name(found[index], self._target) and len(found[index]) >= self.values_end - 1:
                return index
        # Group names stand above the header and units below it. Both tend to have gaps or repeats.
        last_rows = [index for index in reversed(names) if index >= names[-1] - 2]
        return max(last_rows, key=lambda index: _distinct_names(found[index]), default=None)

    def _possible_headers(self, rows: list[list[str]]) -> dict[int, list[str]]:
        """The rows without their comment marks. A comment counts if it fits, and is no prose."""
        possible, is_named, is_spaced = {}, False, self._is_spaced
        comments = ("#" if is_spaced else "# ", "% ", "//")
        for index, row in enumerate(rows):
            is_extra = len(row) == self.width + 1 or (is_spaced and not self._is_numbered)
            if is_extra and COMMENT_MARK.fullmatch(row[0].strip()):
                row = row[1:]
            elif not row[0].startswith(comments):
                is_title = is_spaced and " ".join(row) == " ".join(row).capitalize()
                is_asked = has_name(row, self._target) or (is_spaced and self._target.isdigit())
                is_header = len(row) == self.width and self._is_names(row) and not is_title
                is_named |= is_asked and is_header
                possible[index] = row
                continue
            words = " ".join(name.replace(" ", "") for name in row)
            is_prose = is_spaced and (len(row) != self.width or re.search(_PROSE, words))
            if row and not is_named and not is_prose:
                possible[index] = row
        return possible


def begins_table(rows: list[Row], settings: Settings, known: Collection[str] = ()) -> bool:
    """Whether names stand above the first values of these rows. `known` rows may repeat."""
    heading = list(itertools.takewhile(lambda row: not has_values(row), (row for _, row in rows)))
    if len(heading) == len(rows) or all(row_key(row) in known for row in heading):
        return False
    below = rows[len(heading)][1]
    for row in (row for row in heading if len(row) >= len(below) > 1):
        names = [row[j] for j in range(not row[0], len(below)) if is_value(below[j])]
        if len(names) == _distinct_names(names) > 0 and not any(map(settings.is_code, names)):
            return True
    return False


def is_value(cell: str) -> bool:
    return is_number(cell) or dates.is_date(cell) or dates.is_clock(cell)


def has_values(row: Sequence[str]) -> bool:
    return any(map(is_value, reversed(row)))  # A number is told sooner than a leading date.


def has_name(row: Sequence[str], name: str) -> bool:
    return not name.isdigit() and name_key(name) in map(name_key, row)


def row_key(row: Sequence[str]) -> str:
    """The cells without regard to letter case, spaces and underscores."""
    return "\0".join(row).lower().replace(" ", "").replace("_", "")


def counts_up(cells: Sequence[str]) -> bool:
    run = [int(cell) for cell in cells if re.fullmatch(r"\s*[0-9]{1,9}\s*", cell)]
    return bool(run) and run == list(range(run[0], run[0] + len(cells)))


def _is_name(cell: str) -> bool:
    # "No" heads a row number, but also reads as false.
    word = cell.strip().lower()
    return word == "no" or not (is_blank(cell) or is_missing(cell) or is_value(cell))


def _distinct_names(row: Sequence[str]) -> int:
    return len({cell for cell in row if _is_name(cell) and not _UNIT.fullmatch(cell.strip())})
