"""Which columns are the time: of those that look like one, the set that best orders the rows."""

import enum
import itertools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..._base.typing import Ints
from . import dates, order
from .columns import Roles
from .numbers import values_of
from .table import Block, Order, Selection, Table, name_key, shown
from .times import TimeReader

_TIME_WORDS = {"time", "date", "datetime", "timestamp", "epoch", "unixtime"}
_UNNAMED = ("", "unnamed:0", "index")
_SAMPLE_BLOCKS, _SAMPLE_STEPS, _FEW_STEPS = 20, 100, 8


class _Part(NamedTuple):
    names: str
    values: range
    finer: str = ""


_PARTS = {
    "Y": _Part("year|yr|yyyy|yy|jahr|ann[eé]e|ann?o|año|jaar|år", range(1600, 2100), "QMWJ"),
    "Q": _Part("quarter|qtr|q|quartal|trimestre", range(1, 5)),
    "M": _Part("month|mon|mo|mm|monat|mois|m[eê]se?|maand", range(1, 13), "D"),
    "W": _Part("week|wk|woche|kw|semaine|semana", range(54)),
    "J": _Part("day|doy|yday", range(1, 367), "h"),
    "D": _Part("day|date|dd|dy|tag|jour|d[ií]a", range(1, 32), "h"),
    "h": _Part("hour|hr|hh|he|stunde|uur|heure|h?ora", range(26), "m"),
    "m": _Part("minute|min|mm|mn", range(60), "s"),
    "s": _Part("second|sec|ss", range(61)),
}


class Claim(enum.IntEnum):
    """What columns must do to be taken for the time."""

    NOTHING = 0  # They can hardly be anything else, so their disorder is an error.
    KEEP_ORDER = 1
    HAVE_PARTS = 2  # And never repeat. Numbers near 2000 alone may be anything.
    NEVER_REPEAT = 3


class Candidate(NamedTuple):
    columns: list[int]
    parts: str = ""  # A letter of `_PARTS` for each column. A whole moment alone is "s".
    claim: Claim = Claim.NOTHING


def given(table: Table, roles: Roles, earlier: str) -> Candidate:
    """The columns of --time. Parts that their names and values leave open are year, month, ..."""
    first, count = roles.time[0], len(roles.time)
    is_year = roles.kinds[first] == "numbers" and not dates.is_date(roles.samples[first][0])
    start = "Y" if is_year else "D"
    if len(earlier) == count and earlier[0] == start:
        return Candidate(roles.time, earlier)
    found = _with_parts(table, roles, Candidate([first], start, Claim.HAVE_PARTS), roles.time)
    usual = Candidate(roles.time, start + "YMDhms".partition(start)[2][: count - 1])
    return next((own for own in found if own.columns == roles.time), usual)


def candidates(table: Table, roles: Roles) -> list[Candidate]:
    """All that look like a time, the likeliest first."""
    found: list[Candidate] = []
    for kind, column in itertools.product(("dates", "numbers", "times of day"), roles.free):
        if roles.kinds[column] != kind:
            continue
        cells, claim = roles.samples[column], Claim.NOTHING if kind == "dates" else Claim.KEEP_ORDER
        if kind == "numbers" and column != table.time_index:
            claim = _claim(table.names[column], cells)
        is_day = all(dates.is_date(cell) and not dates.split(cell)[1].strip("0:") for cell in cells)
        start = Candidate([column], "D" if is_day else "Y" if _fits(cells[:9], "Y") else "s", claim)
        found += _with_parts(table, roles, start, roles.free)
    found = [own for own in found if own.claim != Claim.HAVE_PARTS or own.columns[1:]]
    return sorted(found, key=lambda own: own.claim)


class _Fit(NamedTuple):
    reader: TimeReader
    claim: Claim
    steps: Ints  # The sign of each step in time within a series.

    def beats(self, other: "_Fit") -> bool:
        """By moving where the other stands still, by its order, or by far fewer ties."""
        if not other.steps.any() or self.claim == Claim.NEVER_REPEAT:
            return bool(self.steps.any() and not other.steps.any())
        if not order.is_one_way(other.steps):
            return order.is_one_way(self.steps)
        is_finer = np.mean(self.steps == 0) < np.mean(other.steps == 0) - 0.1
        return bool(is_finer) and order.strays(self.steps) <= order.strays(other.steps)


def choose(
    found: list[Candidate],
    reader_of: Callable[[Candidate], TimeReader],
    roles: Roles,
    rows: order.Sample,
    asked: Order,
) -> TimeReader | None:
    """A candidate's error stands, unless another one orders the rows beyond doubt."""
    best, error = None, None
    for own in found:
        days = zip(rows.series, rows.block.columns[own.columns[0]], strict=True)
        if own.parts.startswith("Dh") and len(set(days)) == len(rows.series) > _FEW_STEPS:
            continue  # With one row a day, an hour is a measurement, such as that of the peak.
        is_number = roles.kinds[own.columns[0]] == "numbers"
        try:
            instants = (reader := reader_of(own)).read(rows.block)[0]
        except ValueError as fault:
            steps = np.sign(np.diff(values_of(roles.samples[own.columns[0]])))
            error = error or (fault if not is_number or order.is_one_way(steps) else None)
            continue
        steps = order.steps_within(rows.series, instants)
        if order.falls_by_groups(rows.series, instants, len(own.columns)):
            steps = np.abs(steps)
        is_constant = len(set(rows.block.columns[own.columns[0]])) == 1
        if own.parts == "s" and is_constant and len(steps) > _FEW_STEPS:
            continue  # One moment in every row is that of the export.
        is_unique = abs(steps.sum()) == len(steps)
        if own.claim == Claim.NOTHING:
            passes = asked in ("time", "sort") or not is_number or not order.strays(steps)
        elif own.claim == Claim.KEEP_ORDER:
            passes = asked == "sort" or is_unique or order.is_one_way(steps)
        else:
            passes = is_unique and len(steps) > 1
        # In a long table it passes within each key, which the user must then name.
        passes = passes or (asked == "time" and bool(order.find_key(rows, own.columns, instants)))
        fit = _Fit(reader, own.claim, steps)
        if passes and (best is None or fit.beats(best)):
            best = fit
            if is_unique and len(steps) and own.claim == Claim.NOTHING:
                return reader
    if error:
        raise error
    return best.reader if best else None


def _with_parts(
    table: Table, roles: Roles, start: Candidate, among: list[int]
) -> Iterator[Candidate]:
    """`start` with each chain of finer parts: those that are named, none, and then the guessed."""
    guessed, last = list[Candidate](), start.parts[-1]
    others = among if _PARTS[last].finer else ()
    for column in (j for j in others if j not in start.columns and roles.samples[j]):
        name, cells = table.names[column], roles.samples[column]
        if "h" in _PARTS[last].finer and roles.kinds[column] == "times of day":
            yield Candidate([*start.columns, column], start.parts + "s", start.claim)
        for part in (part for part in _PARTS[last].finer if _fits(cells, part)):
            longer = Candidate([*start.columns, column], start.parts + part, start.claim)
            if _names_part(name, part) or all(cell.startswith(part) for cell in cells):
                yield from _with_parts(table, roles, longer, among)
            elif column == start.columns[-1] + 1 and _shows_part(name, cells, part, start.claim):
                guessed += _with_parts(table, roles, longer, among)
    yield start
    yield from guessed


def _names_part(name: str, part: str) -> bool:
    pattern = rf"(iso|epi|mmwr|fiscal)?({_PARTS[part].names})(n[or]|num(ber)?|ending|of\w+)?"
    return bool(re.fullmatch(pattern, _bare(name)))


def _shows_part(name: str, cells: list[str], part: str, claim: Claim) -> bool:
    """Whether it runs through a whole cycle. Without a header, a month or a day needs less."""
    if name and claim != Claim.HAVE_PARTS and not order.PARTS_OF_TIME.search(name_key(name)):
        return False  # Beside a known date or year, it may as well number 12 firms or 24 shops.
    seen, cycle = len(set(cells)), len(_PARTS[part].values)
    return min(0.92 * cycle, 90) <= seen < len(cells) or (not name and part in "MD")


def _fits(cells: list[str], part: str) -> bool:
    """Whether most are values of the part. Any other is refused when its row is read."""
    numbers = [dates.part_number(cell) for cell in cells]
    return 10 * sum(number in _PARTS[part].values for number in numbers) >= 9 * len(cells)


def _claim(name: str, cells: list[str]) -> Claim:
    """For a column of numbers."""

    def all_fit(pattern: re.Pattern[str]) -> bool:
        return all(pattern.fullmatch(cell.strip()) for cell in cells)

    key, is_year, is_packed = _bare(name), all_fit(dates.DECIMAL_YEAR), all_fit(dates.PACKED)
    is_plain = key in _TIME_WORDS or _names_part(name, "Y")
    is_stamp = is_year or is_packed or all_fit(dates.EPOCH) or all_fit(dates.PACKED_WEEK)
    is_told = is_plain or mentions_time(name) or re.search(r"(?i)^ts?$|_(at|ts)$|week$", name)
    if (is_stamp and is_told) or (is_plain and len(set(cells)) == 1):
        return Claim.NOTHING
    if is_year and key in _UNNAMED:  # A measurement may lie there too, but not evenly.
        steps = np.diff(np.unique(values_of(cells)))
        is_stamp = bool(len(steps)) and steps.max() <= min(1.2 * steps.min(), 1)
    if is_plain or is_packed or (is_stamp and key in _UNNAMED):
        return Claim.KEEP_ORDER
    is_counter = key in ("t", "ts", "day", "step") and name != "T"
    is_named = is_counter or mentions_time(name) or (is_year and "year" in key)
    return Claim.NEVER_REPEAT if is_named else Claim.HAVE_PARTS


def refuse_countdown(table: Table, roles: Roles) -> None:
    """Without a time, a column that could stand for one must not fall throughout."""
    for column in roles.free:
        name, cells = table.names[column], roles.samples[column]
        is_count = roles.left_out.get(column) in ("row number", "index")
        years = [re.findall(r"(?<![\d.,])(?:19|20)\d\d(?![\d.,])", cell) for cell in cells]
        if not all(years) and (is_count or (mentions_time(name) and roles.kinds[column] == "text")):
            years = [re.findall(r"\d+", cell) for cell in cells]
        steps = np.diff([int(each[0][:18]) for each in years]) if all(years) else np.zeros(0)
        is_even = len(set(steps[steps < 0])) == 1 or is_count
        if len(steps) > 1 and is_even and (steps <= 0).all():
            raise ValueError(
                f"{table.source} has no known time, and {shown(table.labels[column])} counts down; "
                "pass --order reverse if the newest row is first, or else --order file"
            )


def mentions_time(name: str) -> bool:
    """Such as "Trade Date" or "openTime"."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    return any(word.lower() in _TIME_WORDS for word in words)


def _bare(name: str) -> str:
    """Without a unit in brackets, or brackets around it all."""
    return name_key(re.sub(r"[(\[].*", "", name.strip("[]()")))


def first_rows(table: Table, roles: Roles, found: list[Candidate]) -> Block:
    """The first block, and more where thousands of keys leave that without steps in time."""
    block = table.first_block
    later = itertools.islice(table.blocks(Selection(list(block.columns))), 1, _SAMPLE_BLOCKS)
    while True:
        keys = len(set(zip(*(block.columns[j] for j in roles.by), strict=True)))
        moves = any(len(set(block.columns[j])) > 2 for own in found for j in own.columns)
        if (moves and len(block.lines) > keys + _SAMPLE_STEPS) or not (more := next(later, None)):
            return block
        columns = {j: [*cells, *more.columns[j]] for j, cells in block.columns.items()}
        block = Block([*block.lines, *more.lines], columns, more.progress)
