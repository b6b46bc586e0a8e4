"""Which columns are the time: of those that look like one, the set that best orders the rows."""

import enum
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.typing import Ints
from ..._io.calendar import DAY
from . import dates, order
from .columns import Roles
from .numbers import values_of
from .table import Block, Table, name_key, shown
from .times import TimeReader

FEW_ROWS = 9  # So many may be in order by chance.
_TIME_WORDS = {"time", "date", "datetime", "timestamp", "epoch", "unixtime"}
_PART = r"^(h[ehr]?|m[mo]|d[dy]|doy)$|(time|hour|minute|day|week|month|period)(?!series)"
_SAMPLE_BLOCKS, _STEPS = 20, 100
_PARTS = {  # Its names, its values, and the parts that may follow it.
    "Y": ("year|yr|yyyy|yy|jahr|ann[eé]e|ann?o|año|jaar|år", range(1600, 2100), "QMWJ"),
    "Q": ("quarter|qtr|q|quartal|trimestre", range(1, 5), ""),
    "M": ("month|mon|mo|mm|monat|mois|m[eê]se?|maand", range(1, 13), "D"),
    "W": ("week|wk|woche|kw|semaine|semana", range(54), ""),
    "J": ("day|doy|yday", range(1, 367), "h"),
    "D": ("day|date|dd|dy|tag|jour|d[ií]a", range(1, 32), "h"),
    "h": ("hour|hr|hh|he|stunde|uur|heure|h?ora", range(26), "m"),
    "m": ("minute|min|mm|mn", range(60), "s"),
    "s": ("second|sec|ss", range(61), ""),
}


class Claim(enum.IntEnum):
    """What columns must do to be taken for the time."""

    NOTHING = 0  # They can hardly be anything else, so their disorder is an error.
    BE_A_SERIES = 1  # A year may also say when each car was built, and a time how long it took.
    HAVE_PARTS = 2  # And never repeat. Numbers near 2000 alone may be anything.
    NEVER_REPEAT = 3


class Candidate(NamedTuple):
    columns: list[int]
    parts: str  # A letter of `_PARTS` for each column. A whole moment alone is "s".
    claim: Claim = Claim.HAVE_PARTS


class TimeSearch:
    def __init__(self, table: Table, roles: Roles, series_of: Callable[[Block], Ints]) -> None:
        self._table, self._roles, self._order = table, roles, table.settings.order
        self._found = [self._given()] if roles.time else []
        if table.settings.time is None:
            self._found = sorted(self._candidates(), key=lambda own: own.claim)
        self.rows = self._first_rows() if self._found else table.first_block
        self.series = series_of(self.rows)

    def find(self) -> TimeReader | None:
        table, roles = self._table, self._roles
        given = roles.time and TimeReader(table, roles.time, roles.kinds, self._found[0].parts)
        time = given or self._choose()
        if not time and self._order == "time" and table.settings.time is None:
            self._refuse_countdown()
        return time

    def key(self, time: TimeReader, rows: Block, series: Ints) -> list[int]:
        """The columns that tell several series apart in these rows, if there are any."""
        roles, cells, names = self._roles, rows.columns, [*map(name_key, self._table.names)]
        taken = (roles.target, *roles.by, *roles.known_at, *time.columns)
        # A finer part of the time is no key. A column of words may be a time zone, though.
        parts = {j: f"({_PART})(name)?$" if roles.kinds[j] == "text" else _PART for j in cells}
        free = {j: cells[j] for j in cells if j not in taken and not re.search(parts[j], names[j])}
        return order.find_key(free, cells[roles.target], series, time.read(rows)[0])

    def _given(self) -> Candidate:
        """Parts that their names and values leave open are year, month, day and so on."""
        roles, earlier, first = self._roles, self._table.spelling.parts, self._roles.time[0]
        is_year = roles.kinds[first] == "numbers" and not dates.is_date(roles.samples[first][0])
        usual = ("YMDhms" if is_year else "Dhms")[: len(roles.time)]
        if len(earlier) == len(roles.time) and earlier[0] == usual[0]:
            return Candidate(roles.time, earlier)
        found = self._with_parts(Candidate([first], usual[0]), roles.time)
        return next((c for c in found if c.columns == roles.time), Candidate(roles.time, usual))

    def _candidates(self) -> Iterator[Candidate]:
        roles = self._roles
        for kind, column in itertools.product(("dates", "numbers", "times of day"), roles.free):
            if roles.kinds[column] != kind:
                continue
            cells = roles.samples[column]
            claim = Claim.NOTHING if kind == "dates" else Claim.BE_A_SERIES
            if kind == "numbers" and column != self._table.time_index:
                claim = _claim(self._table.names[column], cells)
            is_day = all(dates.is_date(c) and not dates.split(c)[1].strip("0:") for c in cells)
            part = "D" if is_day else "Y" if _fits(cells[:9], "Y") else "s"
            found = self._with_parts(Candidate([column], part, claim), roles.free)
            yield from (own for own in found if claim != Claim.HAVE_PARTS or own.columns[1:])

    def _with_parts(self, start: Candidate, among: list[int]) -> Iterator[Candidate]:
        """`start` with each chain of finer parts: the named ones, none, and then the guessed."""
        guessed, finer = list[Candidate](), _PARTS[start.parts[-1]][2]
        for column in (j for j in among if j not in start.columns) if finer else ():
            name, cells = self._table.names[column], self._roles.samples[column]
            is_packed = _mentions_time(name) and all(map(dates.PACKED_CLOCK.fullmatch, cells))
            is_packed = is_packed and any(len(cell.strip()) > 2 for cell in cells)
            if "h" in finer and (is_packed or self._roles.kinds[column] == "times of day"):
                yield Candidate([*start.columns, column], start.parts + "s", start.claim)
            for part in (part for part in finer if cells and _fits(cells, part)):
                longer = Candidate([*start.columns, column], start.parts + part, start.claim)
                if _names_part(name, part) or all(cell.startswith(part) for cell in cells):
                    yield from self._with_parts(longer, among)
                elif column == start.columns[-1] + 1 and _shows_part(name, cells, longer):
                    guessed += self._with_parts(longer, among)
        yield start
        yield from guessed

    def _first_rows(self) -> Block:
        """The first block, and more where thousands of keys leave that without steps in time."""
        block = self._table.first_block
        later = itertools.islice(self._table.blocks(block.columns), 1, _SAMPLE_BLOCKS)
        while True:
            keys = len(set(zip(*(block.columns[j] for j in self._roles.by), strict=True)))
            moves = any(len(set(block.columns[j])) > 2 for own in self._found for j in own.columns)
            if (moves and len(block.lines) > keys + _STEPS) or not (more := next(later, None)):
                return block
            columns = {j: [*cells, *more.columns[j]] for j, cells in block.columns.items()}
            block = Block([*block.lines, *more.lines], columns)

    def _choose(self) -> TimeReader | None:
        """A candidate's error stands, unless another one orders the rows beyond doubt."""
        best, best_steps, errors = None, np.zeros(0), []
        for own in self._found:
            try:
                reader = TimeReader(self._table, own.columns, self._roles.kinds, own.parts)
                instants = reader.read(self.rows)[0]
            except ValueError as fault:
                steps = np.diff(values_of(self._roles.samples[own.columns[0]]))
                if self._roles.kinds[own.columns[0]] != "numbers" or order.is_one_way(steps):
                    errors.append(fault)
                continue
            steps = order.steps_within(self.series, instants)
            if order.falls_by_groups(self.series, instants, len(own.columns)):
                steps = np.abs(steps)
            if self._is_measurement(own, steps) or (best and not _beats(own, steps, best_steps)):
                continue
            # In a long table it passes within each key, which the user must then name.
            passes = self._passes(own, instants, steps)
            if passes or (self._order == "time" and self.key(reader, self.rows, self.series)):
                best, best_steps = reader, steps
                is_sure = own.claim == Claim.NOTHING or own.parts[0] == "Y"
                if is_sure and len(steps) and order.never_repeats(steps):
                    return reader
        if errors:
            raise errors[0]
        return best

    def _is_measurement(self, own: Candidate, steps: NDArray[Any]) -> bool:
        """One moment in all rows is the export's. With one row a day, an hour may be the peak's."""
        cells = self.rows.columns[own.columns[0]]
        is_hour = own.parts[:2] in ("Dh", "Ds") and self._roles.kinds[own.columns[1]] == "numbers"
        if is_hour and len(steps) and np.median(abs(steps)) > DAY / 4:
            return len(set(zip(self.series, cells, strict=True))) == len(cells)
        return own.parts == "s" and len(set(cells)) == 1 and len(steps) >= FEW_ROWS

    def _passes(self, own: Candidate, instants: NDArray[Any], steps: NDArray[Any]) -> bool:
        if own.claim >= Claim.HAVE_PARTS:
            is_telling = len(steps) > 1 or len(own.parts) > 1 or 1 in abs(steps)
            return is_telling and order.never_repeats(steps)
        if self._order in ("file", "reverse") and self._roles.kinds[own.columns[0]] == "numbers":
            return not order.strays(steps)
        if own.claim == Claim.NOTHING or self._order == "sort" or not len(steps):
            return True
        # Shuffled, the rows of a series still have a time each, and its years are evenly spaced.
        distinct = len(set(zip(self.series, instants, strict=True)))
        are_own = distinct > max(0.9 * len(instants), FEW_ROWS)
        return order.is_one_way(steps) or (are_own and (len(own.parts) > 1 or _are_even(instants)))

    def _refuse_countdown(self) -> None:
        """Without a time, a column that could stand for one must not fall throughout."""
        table, roles = self._table, self._roles
        for column in roles.free:
            cells = roles.samples[column]
            is_count = roles.left_out.get(column) in ("row number", "index")
            is_period = roles.kinds[column] == "text" and _mentions_time(table.names[column])
            years = [re.findall(r"(?<![\d.,])(?:19|20)\d\d(?![\d.,])", cell) for cell in cells]
            if not all(years) and (is_count or is_period):
                years = [re.findall(r"\d+", cell) for cell in cells]
            steps = np.diff([int(each[0][:18]) for each in years] if all(years) else [])
            if len(steps) > 1 and (steps <= 0).all() and (is_count or len(set(steps) - {0}) == 1):
                problem = f"has no known time, and {shown(table.labels[column])} counts down"
                advice = "pass --order reverse if the newest row is first, or else --order file"
                raise ValueError(f"{table.source} {problem}; {advice}")


def _beats(own: Candidate, steps: NDArray[Any], others: NDArray[Any]) -> bool:
    """By moving where the other stands still, by its order, or by far fewer ties."""
    if not others.any() or own.claim == Claim.NEVER_REPEAT:
        return bool(steps.any() and not others.any())
    if not order.is_one_way(others):
        return order.is_one_way(steps)
    ties, strays = np.mean(steps == 0) - np.mean(others == 0), order.strays(steps)
    is_sorted = strays == 0 < order.strays(others)
    return bool(ties < (0.1 if is_sorted else -0.1)) and strays <= order.strays(others)


def _are_even(values: NDArray[Any], longest: float = 1e300) -> bool:
    gaps = np.diff(np.unique(values)).astype(float)
    return bool((gaps <= min(1.2 * gaps.min(initial=longest), longest)).all())


def _names_part(name: str, part: str) -> bool:
    pattern = rf"(iso|epi|mmwr|fiscal)?({_PARTS[part][0]})(n[or]|num(ber)?|ending|of\w+)?"
    return bool(re.fullmatch(pattern, _bare(name)))


def _shows_part(name: str, cells: list[str], own: Candidate) -> bool:
    """Whether it runs through a whole cycle. Without a header, a month or a day needs less."""
    if name and own.claim != Claim.HAVE_PARTS and not re.search(_PART, name_key(name)):
        return False  # Beside a known date or year, it may as well number 12 firms or 24 shops.
    cycle = len(_PARTS[part := own.parts[-1]][1])
    return min(0.92 * cycle, 90) <= len(set(cells)) < len(cells) or (not name and part in "MD")


def _fits(cells: list[str], part: str) -> bool:
    """Whether most are values of the part. Any other is refused when its row is read."""
    return 10 * sum(dates.part_number(cell) in _PARTS[part][1] for cell in cells) >= 9 * len(cells)


def _claim(name: str, cells: list[str]) -> Claim:
    """For a column of numbers."""
    patterns = dates.DECIMAL_YEAR, dates.PACKED, dates.EPOCH, dates.WEEK
    is_year, *stamps = (all(each.fullmatch(cell.strip()) for cell in cells) for each in patterns)
    is_plain = (key := _bare(name)) in _TIME_WORDS or _names_part(name, "Y")
    is_told = is_plain or _mentions_time(name) or re.search(r"(?i)^ts?$|_(at|ts)$|week$", name)
    if (is_told and any(stamps)) or (is_plain and len(set(cells)) == 1):
        return Claim.NOTHING
    # A measurement may lie near 2000 too, but not evenly.
    is_stamp = any(stamps) or (is_year and _are_even(values_of(cells), 1))
    if is_plain or stamps[0] or (is_stamp and (is_told or key in ("", "unnamed:0", "index"))):
        return Claim.BE_A_SERIES
    is_counter = key in ("t", "ts", "day", "week", "period", "step") and name != "T"
    is_named = is_counter or _mentions_time(name) or (is_year and "year" in key)
    return Claim.NEVER_REPEAT if is_named else Claim.HAVE_PARTS


def _mentions_time(name: str) -> bool:
    """Such as "Trade Date" or "openTime"."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    return any(word.lower() in _TIME_WORDS for word in words)


def _bare(name: str) -> str:
    """Without a unit in brackets, or brackets around it all."""
    return name_key(re.sub(r"[(\[].*", "", name.strip("[]()")))
