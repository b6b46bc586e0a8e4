"""Which columns are the target and the features, and why the others are left out."""

import itertools
import re
from collections.abc import Iterable, Sequence

import numpy as np

from . import dates
from .numbers import is_blank, is_missing, is_number, values_of
from .order import is_one_way, never_repeats
from .table import Block, Settings, Table, name_key, shown

_ROW_NUMBER_NAMES = {"", "#", "no", "no.", "nr", "nr.", "n", "id", "index", "idx", "obs", "row"}
_ROW_NUMBER_NAMES |= {"rowid", "rownames", "rownumber", "unnamed:0", "instant"}
_SAMPLE = 100


class Roles:
    """Positions of columns, from 0. `left_out` gives the reason for each column not in use."""

    def __init__(self, table: Table, settings: Settings) -> None:
        self.target = target = find_column(table, settings.target, "--target")
        excluded = find_columns(table, settings.exclude, "--exclude")
        chosen = find_columns(table, settings.features or (), "--features")
        self.by = find_columns(table, settings.by, "--by")
        self.keep = [j for j in find_columns(table, settings.keep, "--keep") if j not in self.by]
        self.time = find_columns(table, settings.time or (), "--time")
        asked = settings.known_at
        self.known_at = [] if asked is None else [find_column(table, asked, "--known-at")]
        samples = _samples(table, [table.first_block], range(len(table.names)))
        short = [j for j in samples if not samples[j] or len(table.first_block.lines) < _SAMPLE]
        self.samples = samples | _samples(table, table.blocks(short) if short else (), short)
        self.kinds = list(map(_kind, self.samples.values()))
        rest = [j for j in samples if j not in (target, *self.time, *self.by)]
        # Those that may be the time, or tell series apart.
        self.free = [j for j in rest if j not in (*excluded, *self.known_at)]
        reasons = {j: "excluded" if j in excluded else self._unfit(table, j) for j in rest}
        reasons |= {j: "when the label is known" for j in self.known_at if j not in excluded}
        self.features = [j for j in chosen if j not in excluded]
        if settings.features is None:
            self.features = [j for j in rest if not reasons[j]]
        self.left_out = {j: reasons[j] or "not chosen" for j in rest if j not in self.features}
        for column in {target, *self.features, *self.by, *self.time}:
            name, role = shown(table.labels[column]), "a key" if column in self.by else "a feature"
            if column == target and column in (*chosen, *self.by):
                raise ValueError(f"the target {name} cannot also be {role}")
            if column in self.known_at:
                others = "the target, the time, a key or a feature"
                raise ValueError(f"the known-at column {name} cannot also be {others}")
            if column in table.unreadable:
                raise ValueError(f"{table.source}: {table.unreadable[column].format(name)}")

    def _unfit(self, table: Table, column: int) -> str:
        """Why the column is no feature unless it is chosen, if there is a reason."""
        # Formulas without values look empty, but may be meant as a feature.
        if (kind := self.kinds[column]) != "numbers":
            return "" if kind == "empty" and column in table.unreadable else kind
        name = table.names[column]
        may_count = column in table.index or name_key(name) in _ROW_NUMBER_NAMES
        steps = np.diff(values_of(self.samples[column] if may_count else []))
        # Row numbers move one way, mostly by 1: filtering leaves gaps.
        is_count = len(steps) > 1 and never_repeats(steps) and not (steps % 1).any()
        if is_count and name_key(name) in _ROW_NUMBER_NAMES and np.median(abs(steps)) == 1:
            return "row number"
        return "index" if column in table.index and (not name or is_one_way(steps)) else ""


def find_columns(table: Table, requests: Sequence[str], option: str) -> list[int]:
    """The columns for names, numbers, ranges such as 1-5, and lists of those with commas."""
    columns: list[int] = []
    for request in requests:
        for part in [request] if _named(table, request) else request.split(","):
            span = re.fullmatch(r"([0-9]+)-([0-9]+)", part.strip())
            if span and not _named(table, part):
                first, last = sorted(find_column(table, end, option) for end in span.groups())
                columns += range(first, last + 1)
            elif part.strip():
                columns.append(find_column(table, part, option))
    return list(dict.fromkeys(columns))


def find_column(table: Table, request: str, option: str) -> int:
    """The column with this name, or else with this number, counted from 1."""
    matches = _named(table, request)
    if matches[1:]:
        numbers = " and ".join(str(column + 1) for column in matches)
        problem = f"{table.source}: columns {numbers} are each named {shown(request)}"
        raise ValueError(f"{problem}; choose by number, as in {option} {matches[0] + 1}")
    if matches:
        return matches[0]
    if request.strip().isdecimal() and 1 <= int(request) <= len(table.names):
        return int(request) - 1
    listed = ", ".join(shown(label) for label in table.labels[:20])
    listed += f" and {len(table.names) - 20:,} more" if len(table.names) > 20 else ""
    advice = [table.header_advice] if table.header_advice else []
    if table.separator and len(table.names) == 1:
        advice.append("if it has more than one column, pass --separator")
    if table.separator and not "".join(table.names).isascii():
        advice.append("if the names look garbled, pass --encoding")
    problem = f"{table.source} has no column {shown(request)} for {option}"
    raise ValueError("; ".join([problem, f"its columns are {listed}", *advice]))


def _named(table: Table, request: str) -> list[int]:
    """An exact name wins, so that T and t can be told apart."""
    if request in table.labels:
        return [table.labels.index(request)]
    key = name_key(request)
    return [column for column, name in enumerate(table.names) if key and name_key(name) == key]


def _samples(table: Table, blocks: Iterable[Block], columns: Sequence[int]) -> dict[int, list[str]]:
    """Each column's first values, however far down they begin."""
    samples, rows = {column: list[str]() for column in columns}, 0
    for block in blocks:
        for column, sample in samples.items():
            filled = (c for c in block.columns[column] if c and not (is_missing(c) or is_blank(c)))
            present = itertools.filterfalse(table.settings.is_code, filled)
            sample += itertools.islice(present, _SAMPLE - len(sample))
        if (rows := rows + len(block.lines)) >= _SAMPLE and all(samples.values()):
            break
    return samples


def _kind(cells: list[str]) -> str:
    """Other cells are refused when read, which is safer than leaving the column out."""
    if not cells:
        return "empty"
    spans = (re.fullmatch(r"\d\d(\d\d)-(\d\d)", cell.strip()) for cell in cells)
    if len(set(cells)) > 1 and all(each and int(each[1]) + 1 == int(each[2]) for each in spans):
        return "text"  # 2014-15 and 2015-16 are fiscal years, and no weeks.
    others = [cell for cell in cells if not dates.DECIMAL_YEAR.fullmatch(cell.strip())]
    if others and all(dates.is_date(cell) and not is_number(cell) for cell in others):
        return "dates"  # Years among them are of another frequency, and will be refused.
    numbers = list(filter(is_number, cells))  # A lone number among more words is a class, too.
    if 4 * len(numbers) >= len(cells) and not len(set(numbers)) == 1 < len(set(cells)) - 1:
        return "numbers"
    # 10.03.04 may be either, but a run of times of day soon has a field that no date has.
    days, clocks = sum(map(dates.is_date, cells)), sum(map(dates.is_clock, cells))
    if 2 * max(days, clocks) < len(cells):
        return "text"
    return "dates" if days >= clocks else "times of day"
