"""Reading the time of each row, from one column or from several."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._io.calendar import DAY
from . import dates
from .numbers import is_missing, read_numbers, spell_all
from .order import strays
from .table import Block, Table, shown

_LIKE_THE_OTHERS = "a date of the same spelling and frequency as the others"
_FIELDS = {"d": "day", "m": "month", "y": "year"}
_SPELLINGS = {"YQ": "%Y %q", "YM": "%Y %m", "YW": dates.WEEKS, "YJ": "%Y %j", "YMD": "%Y %m %d"}
_CLOCK_RANGE = re.compile(r"(?<![:\d])(\d\d?:\d\d)-(\d\d?:\d\d)$", re.MULTILINE)


class TimeReader:
    """Gives each row an instant that grows with time, and a text for the output.

    The columns are a number, a time of day, a date, or the `parts` of a date and time. `scale` says
    which instants can be compared with another file's.
    """

    advice = "mend it, or pass --time none to learn the rows in the file's order"

    def __init__(self, table: Table, columns: list[int], kinds: Sequence[str], parts: str) -> None:
        self._table, self.columns, self.date_order = table, columns, table.spelling.date_order
        self._ends_with_clock = kinds[columns[-1]] != "numbers" and parts.endswith(("h", "s"))
        # In 13:00-14:00 the end looks like an offset, but unlike one it moves with the start.
        spans = set(_CLOCK_RANGE.findall("\n".join(table.first_block.columns[columns[-1]][:50])))
        self._has_ranges = len(spans) == len(dict(spans)) == len(set(dict(spans).values())) > 2
        is_undated = len(columns) == 1 and kinds[columns[0]] in ("numbers", "times of day")
        self.scale = kinds[columns[0]] if is_undated else "dates"
        self.parts = parts if columns[1:] else "W" if self._has_weeks() else ""
        if len(self.parts) < len(columns) > 1:
            raise ValueError("--time takes one column, or a date or a year and then finer parts")
        if self.parts.startswith(("Y", "W")):
            self._spelling = _SPELLINGS.get(self.parts.rstrip("hms"), dates.WEEKS)
        elif not is_undated:
            self._spelling = self._find_spelling()
            if self._spelling in dates.CONFUSABLE:
                self.date_order = dates.field_order(self._spelling)

    def _has_weeks(self) -> bool:
        """Whether cells such as 201507 or 2015-07 are weeks. Months have only twelve in a row."""
        seen: set[str] = set()
        for block in self._table.search(self.columns):
            if not all(map(dates.WEEK.fullmatch, block.columns[self.columns[0]])):
                return False
            seen.update(map(str.strip, block.columns[self.columns[0]]))
            if is_enough := len(numbers := {cell[-2:] for cell in seen}) > 1 and len(seen) > 13:
                break
        if is_enough and max(numbers) == "13" and self._table.settings.order != "file":
            problem = f"{min(cell for cell in seen if cell.endswith('13'))} may be a whole year "
            problem += "among months; remove such rows, or pass --order file if a year has 13 parts"
            raise ValueError(f"{self._table.source}: {problem}")
        return self._table.spelling.parts == "W" or max(numbers) > "12"

    def read(self, block: Block) -> tuple[NDArray[Any], list[str]]:
        """The instants and texts. The instants of dates are integers, so that they stay exact."""
        columns = [block.columns[column] for column in self.columns]
        if self.scale == "numbers":
            values = read_numbers(self._table, block, self.columns[0])
            for row in np.flatnonzero(~np.isfinite(values)).tolist():
                raise self._error(block.lines[row], self.columns[0], columns[0][row], "a time")
            cells = list(map(str.strip, columns[0]))  # Nanoseconds have more digits than a float.
            return values, cells if "".join(cells).isdecimal() else spell_all(values)
        if self._has_ranges:
            columns[-1] = [_CLOCK_RANGE.sub(r"\1", cell) for cell in columns[-1]]
        if self.scale == "times of day":
            moments = list(map(self._read_clock, block.lines, columns[0]))
        else:
            columns = self._joined(block.lines, columns) if self.parts else columns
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

    def _joined(self, lines: Sequence[int], columns: list[Sequence[str]]) -> list[Sequence[str]]:
        """The cells of a date and of any time of day, from those of their parts."""

        def numbers(position: int) -> list[Any]:
            cells = columns[position]
            if None in (found := list(map(dates.part_number, cells))):
                row, column = found.index(None), self.columns[position]
                raise self._error(lines[row], column, cells[row], "a part of a time")
            return found

        count, days = len(self.parts.rstrip("hms")), columns[0]
        if self.parts == "W":
            return [[cell.replace("-", "-W") for cell in days]]
        if self.parts[0] == "Y":
            template = re.sub("%.", "{}", self._spelling.replace("%q", "q%q"))
            days = list(map(template.format, *map(numbers, range(count))))
        if self._ends_with_clock or count == len(columns):
            return [days, *columns[count:]]
        hours, *finer = map(numbers, range(count, len(columns)))
        if self.parts[count] == "s":  # A whole clock in digits.
            first = self._table.first_block.columns[self.columns[-1]][:1000]
            scale = 1 if any(len(cell.strip()) > 4 for cell in first) else 100
            hours, *finer = ([n * scale // 100**k % 100 for n in hours] for k in (2, 1, 0))
        template = "{:02}:00" if not finer else ":".join(["{:02}"] * (1 + len(finer)))
        # The day on which clocks go back may count to 25.
        return [days, list(map(template.format, (hour - (hour == 25) for hour in hours), *finer))]

    def _read_clock(self, line: int, cell: str) -> dates.Moment:
        if (moment := dates.read_clock(cell)) is None:
            raise self._error(line, self.columns[-1], cell, "a time of day")
        return moment

    def _read_date(self, line: int, cell: str, clock_cell: str | None = None) -> dates.Moment:
        day, clock = dates.split(cell)
        if (start := dates.read_day(day, self._spelling)) is None:
            raise self._error(line, self.columns[0], cell, _LIKE_THE_OTHERS)
        if clock_cell is None and not clock:
            return start
        offset, text = self._read_clock(line, clock if clock_cell is None else clock_cell)
        return start[0] + offset, f"{start[1]}T{text}"

    def _error(self, line: int, column: int, cell: str, expected: str) -> ValueError:
        problem = "the time is missing" if is_missing(cell) else f"{shown(cell)} is not {expected}"
        return self._table.error(line, column, f"{problem}; {self.advice}")

    def _find_spelling(self) -> str:
        """Read on until one spelling of the dates is left."""
        table, column, given = self._table, self.columns[0], self._table.settings.date_order
        line, cells = table.first_block.lines[0], table.first_block.columns[column]
        if not (left := list(dates.spellings(first := dates.split(cells[0])[0]))):
            expected = _LIKE_THE_OTHERS if first.isdecimal() else "a date or a number"
            raise self._error(line, column, cells[0], expected)
        days = _days(cells)[:100] if left[1:] else []
        starts = {each: [dates.read_day(day, each) for day in days] for each in left}
        gaps = {each: np.diff([own[0] for own in starts[each] if own]) / DAY for each in left}
        steps = {each: np.median(abs(gaps[each])) if len(gaps[each]) else np.inf for each in left}
        if given and set(left).intersection(dates.CONFUSABLE):
            if not (left := [each for each in left if dates.field_order(each) == given]):
                raise table.error(line, column, f"{shown(first)} does not fit --date-order {given}")
        elif dates.SHORT_YEAR_FIRST in left and self.date_order != "ymd":
            # Nearly any date with a short year could be read year first, and nearly none is meant
            # so. That reading is kept where it puts the first rows much closer together.
            is_far = 2 * steps.pop(dates.SHORT_YEAR_FIRST) >= min(steps.values(), default=np.inf)
            left = list(steps) if is_far and steps else left
        for block in table.search([column]) if left[1:] else ():
            for day in _days(block.columns[column]):
                # A cell that fits none is refused when its row is read.
                left = [each for each in left if dates.read_day(day, each)] or left
                if len(left) == 1:
                    return left[0]
        # No month-first country uses dots.
        usual = self.date_order or ("." in first and dates.SHORT_YEAR_FIRST not in left and "dmy")
        orders = [dates.field_order(each) for each in left]
        # Months in order are far likelier than the first twelve days of each January.
        for each in left if len(days) > 12 and not usual else ():
            if 28 <= steps.get(each, 0) <= 92 and not strays(gaps[each]):
                return each
        if given or usual in orders or len(left) == 1:
            return left[orders.index(usual) if usual in orders else 0]
        ways = [f"{_FIELDS[each[0]]} first (pass --date-order {each})" for each in orders]
        raise table.error(line, column, f"dates such as {shown(first)} may be {' or '.join(ways)}")


def _days(cells: Sequence[str]) -> list[str]:
    hours = {cell.partition(":")[0]: cell for cell in cells}  # Splitting every cell is slow.
    return list(dict.fromkeys(dates.split(cell)[0] for cell in hours.values()))
