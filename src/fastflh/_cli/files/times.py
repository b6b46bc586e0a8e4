"""Reading the time of each row, from one column or from several."""

import math
import re
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from . import dates
from .columns import Kind
from .numbers import NumberReader, TypedNumbers, is_missing, spell_all
from .table import Block, Selection, Spelling, Table, shown

_WITHOUT = "mend it, or pass --time none to learn the rows in the file's order"
_LIKE_THE_OTHERS = "a date of the same spelling and frequency as the others"
_FIELDS = {"d": "day", "m": "month", "y": "year"}
_SPELLINGS_OF_PARTS = {
    "YQ": "%Y %q",
    "YM": "%Y %m",
    "YW": "%G w%V",
    "YJ": "%Y %j",
    "YMD": "%Y %m %d",
}
_TELLING_DAYS = 100
_CLOCK_RANGE = re.compile(r"(?<![:\d])(\d\d?:\d\d)-(\d\d?:\d\d)$", re.MULTILINE)


class TimeReader:
    """Gives each row an instant that grows with time, and a text for the output.

    The columns are a number, a time of day, a date, or the `parts` of a date and time. `scale` says
    which instants can be compared with another file's.
    """

    def __init__(
        self,
        table: Table,
        columns: Sequence[int],
        kinds: Sequence[Kind],
        numbers: NumberReader,
        *,
        parts: str = "",
        date_order: str | None,
        earlier: Spelling,
        advice: str = _WITHOUT,
    ) -> None:
        self._table, self.columns, self._numbers, self._advice = table, columns, numbers, advice
        self.date_order, self.parts = earlier.date_order, parts if columns[1:] else ""
        self._ends_with_clock = kinds[columns[-1]] != "numbers" and parts.endswith(("h", "s"))
        cells = table.first_block.columns[columns[-1]]
        # In 13:00-14:00 the end looks like an offset, but unlike one it moves with the start.
        spans = set(_CLOCK_RANGE.findall("\n".join(cells[:50])))
        self._has_ranges = len(spans) == len(dict(spans)) == len(set(dict(spans).values())) > 2
        is_alone = len(columns) == 1 and kinds[columns[0]] in ("numbers", "times of day")
        self.scale: str = kinds[columns[0]] if is_alone else "dates"
        if is_alone:
            is_packed = all(map(dates.PACKED_WEEK.fullmatch, cells))
            if is_packed and (earlier.parts == "W" or any(cell[4:] > "12" for cell in cells)):
                self.parts = "W"
        elif len(self.parts) < len(columns) > 1:
            raise ValueError("--time takes one column, or a date or a year and then finer parts")
        elif self.parts.startswith("Y"):
            self._spelling = _SPELLINGS_OF_PARTS[self.parts.rstrip("hms")]
        else:
            self._spelling = self._find_spelling(date_order, earlier.date_order)
            if self._spelling in dates.CONFUSABLE:
                self.date_order = dates.field_order(self._spelling)

    def read(self, block: Block) -> tuple[NDArray[Any], list[str]]:
        """The instants and texts. The instants of dates are integers, so that they stay exact."""
        columns = [block.columns[column] for column in self.columns]
        if self._has_ranges:
            columns[-1] = [_CLOCK_RANGE.sub(r"\1", cell) for cell in columns[-1]]
        if self.scale == "numbers":
            values = self._numbers.read(columns[0], block.lines, self.columns[0])
            for row in np.flatnonzero(~np.isfinite(values)).tolist():
                raise self._error(block.lines[row], self.columns[0], columns[0][row], "a time")
            if isinstance(columns[0], TypedNumbers):
                return values, spell_all(values)
            # A count of nanoseconds has more digits than a float.
            cells = list(map(str.strip, columns[0]))
            if "".join(cells).isdecimal():
                return values, cells
            pairs = zip(cells, spell_all(values), strict=True)
            return values, [cell if cell.isdecimal() else text for cell, text in pairs]
        if self.scale == "times of day":
            moments = list(map(self._read_clock, block.lines, columns[0]))
        else:
            columns = self._joined(block, columns) if self.parts else columns
            if whole := dates.read_iso_column(self._in_iso(*columns)):
                return whole
            moments = list(map(self._read_date, block.lines, *columns))
        return np.array([instant for instant, _ in moments]), [text for _, text in moments]

    def _in_iso(self, days: Sequence[str], clocks: Sequence[str] = ()) -> Sequence[str]:
        """The cells with their days in ISO 8601, if the clocks can be cut off. Most days recur."""
        if not clocks and self._spelling == "%Y %m %d" and days[0][4:5] == "-":
            return days
        if not clocks and (clock := dates.split(days[0])[1]):
            cut = -1 - len(clock)
            days, clocks = [cell[:cut] for cell in days], [cell[cut:] for cell in days]
        else:
            clocks = [f"T{clock}" for clock in clocks] or [""] * len(days)
        iso = {day: (dates.read_day(day, self._spelling) or (0, "?"))[1] for day in set(days)}
        return [iso[day] + clock for day, clock in zip(days, clocks, strict=True)]

    def _joined(self, block: Block, columns: list[Sequence[str]]) -> list[Sequence[str]]:
        """The cells of a date and of any time of day, from those of their parts."""

        def numbers(position: int) -> list[int]:
            cells = columns[position]
            if None in (found := list(map(dates.part_number, cells))):
                row, column = found.index(None), self.columns[position]
                raise self._error(block.lines[row], column, cells[row], "a part of a time")
            return cast("list[int]", found)

        count, days = len(self.parts.rstrip("hms")), columns[0]
        if self.parts[0] == "Y":
            template = re.sub("%.", "{}", self._spelling.replace("%q", "q%q"))
            days = list(map(template.format, *map(numbers, range(count))))
        if self._ends_with_clock or count == len(columns):
            return [days, *columns[count:]]
        hours, *finer = map(numbers, range(count, len(columns)))
        template = "{:02}:00" if not finer else ":".join(["{:02}"] * (1 + len(finer)))
        # The day on which clocks go back may count to 25.
        return [days, list(map(template.format, (hour - (hour == 25) for hour in hours), *finer))]

    def _read_clock(self, line: int, cell: str) -> dates.Moment:
        moment = dates.read_clock(cell)
        if moment is None:
            raise self._error(line, self.columns[-1], cell, "a time of day")
        return moment

    def _read_date(self, line: int, cell: str, clock_cell: str | None = None) -> dates.Moment:
        day, clock = dates.split(cell)
        start = dates.read_day(day, self._spelling)
        if start is None:
            raise self._error(line, self.columns[0], cell, _LIKE_THE_OTHERS)
        if clock_cell is None and not clock:
            return start
        offset, text = self._read_clock(line, clock if clock_cell is None else clock_cell)
        return start[0] + offset, f"{start[1]}T{text}"

    def _error(self, line: int, column: int, cell: str, expected: str) -> ValueError:
        problem = "the time is missing" if is_missing(cell) else f"{shown(cell)} is not {expected}"
        return self._table.error(line, column, f"{problem}; {self._advice}")

    def _find_spelling(self, given: str | None, earlier: str | None) -> str:
        """Read on until one spelling of the dates is left."""
        table, column = self._table, self.columns[0]
        line, cell = table.first_block.lines[0], table.first_block.columns[column][0]
        first = dates.split(cell)[0]
        candidates = dates.spellings(first)
        if not candidates:
            expected = _LIKE_THE_OTHERS if cell.isdecimal() else "a date or a number"
            raise self._error(line, column, cell, expected)
        if given is not None:
            ordered = [each for each in candidates if dates.field_order(each) == given]
            if not ordered and any(each in dates.CONFUSABLE for each in candidates):
                raise table.error(line, column, f"{shown(cell)} does not fit --date-order {given}")
            return (ordered or candidates)[0]
        if dates.SHORT_YEAR_FIRST in candidates and not (
            earlier == "ymd" or self._may_be_year_first(candidates)
        ):
            candidates.remove(dates.SHORT_YEAR_FIRST)
        for block in table.search(Selection([column])) if len(candidates) > 1 else ():
            hours = {each.partition(":")[0]: each for each in block.columns[column]}
            for day in dict.fromkeys(dates.split(each)[0] for each in hours.values()):
                # A cell that fits none is refused when its row is read.
                candidates = [
                    each for each in candidates if dates.read_day(day, each)
                ] or candidates
                if len(candidates) == 1:
                    return candidates[0]
        # No month-first country uses dots.
        is_day_first = "." in first and dates.SHORT_YEAR_FIRST not in candidates
        usual = earlier or ("dmy" if is_day_first else None)
        for candidate in candidates:
            if len(candidates) == 1 or dates.field_order(candidate) == usual:
                return candidate
        orders = map(dates.field_order, candidates)
        readings = [f"{_FIELDS[order[0]]} first (pass --date-order {order})" for order in orders]
        raise table.error(
            line, column, f"dates such as {shown(cell)} may be {' or '.join(readings)}"
        )

    def _may_be_year_first(self, candidates: list[str]) -> bool:
        """Nearly any date with a short year could be read year first, and nearly none is meant so.

        That reading is kept where it puts the first rows much closer together than any other.
        """
        cells = self._table.first_block.columns[self.columns[0]]
        days = list(dict.fromkeys(dates.split(cell)[0] for cell in cells))[:_TELLING_DAYS]

        def usual_step(spelling: str) -> float:
            starts = [moment[0] for day in days if (moment := dates.read_day(day, spelling))]
            return float(np.median(np.abs(np.diff(starts)))) if len(starts) > 1 else math.inf

        ours = usual_step(dates.SHORT_YEAR_FIRST)
        others = (each for each in candidates if each != dates.SHORT_YEAR_FIRST)
        return all(2 * ours < usual_step(spelling) for spelling in others)
