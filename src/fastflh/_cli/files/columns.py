"""Which columns are the target and the features, and why the others are left out."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from . import dates
from .header import is_blank
from .numbers import is_missing, is_number, values_of
from .order import is_one_way
from .table import Block, Selection, Settings, Table, name_key, shown

Kind = Literal["numbers", "dates", "times of day", "text", "empty"]

_ROW_NUMBER_NAMES = {"", "#", "no", "no.", "nr", "nr.", "n", "id", "index", "idx", "obs", "row"}
_ROW_NUMBER_NAMES |= {"rowid", "rownames", "rownumber", "unnamed:0", "instant"}
_SAMPLE_CELLS = 100


@dataclass(frozen=True)
class Roles:
    """Positions of columns, from 0. `left_out` gives the reason for each column not in use."""

    target: int
    features: list[int]
    time: list[int]
    known_at: list[int]
    by: list[int]
    keep: list[int]
    left_out: dict[int, str]
    kinds: list[Kind]
    samples: list[list[str]]  # Each column's first values.
    free: list[int]  # The columns that may be the time, or tell series apart.

    def with_time(self, time: list[int], *, are_features_chosen: bool) -> "Roles":
        features = [j for j in self.features if are_features_chosen or j not in time]
        left_out = {j: reason for j, reason in self.left_out.items() if j not in time}
        return replace(self, time=time, features=features, left_out=left_out)


def assign_roles(table: Table, settings: Settings) -> Roles:
    target = find_column(table, settings.target, "--target")
    excluded = find_columns(table, settings.exclude, "--exclude")
    chosen = find_columns(table, settings.features or (), "--features")
    by = find_columns(table, settings.by, "--by")
    keep = [j for j in find_columns(table, settings.keep, "--keep") if j not in by]
    asked = settings.known_at
    known_at = [] if asked is None else [find_column(table, asked, "--known-at")]
    samples = _samples(table, settings.missing)
    kinds = [_kind(cells) for cells in samples]
    if target in (*chosen, *by):
        role = "a key" if target in by else "a feature"
        raise ValueError(f"the target {shown(table.labels[target])} cannot also be {role}")
    for column in table.nested.intersection(by):
        raise ValueError(f"--by takes plain values, and {shown(table.labels[column])} is nested")
    time = find_columns(table, settings.time or (), "--time")
    if {target, *time, *by, *set(chosen).difference(excluded)}.intersection(known_at):
        raise ValueError(
            f"the known-at column {shown(table.labels[known_at[0]])} cannot also be the target, "
            "the time, a key or a feature"
        )

    def reason_to_leave_out(column: int) -> str | None:
        if column in known_at:
            return "when the label is known"
        if column in excluded:
            return "excluded"
        if kinds[column] != "numbers" and column not in table.formulas:
            return kinds[column]
        if _is_row_number(table.names[column], samples[column]):
            return "row number"
        steps = np.sign(np.diff(values_of(samples[column]))) if column in table.index else None
        if steps is not None and (not table.names[column] or is_one_way(steps)):
            return "index"
        return None if settings.features is None else "not chosen"

    rest = [j for j in range(len(kinds)) if j not in (target, *time, *by)]
    reasons = {column: reason_to_leave_out(column) for column in rest}
    if settings.features is None:
        features = [column for column in rest if reasons[column] is None]
    else:
        features = [column for column in chosen if column not in excluded]
    for column in table.formulas.intersection([target, *features]):
        raise ValueError(
            f"{table.source}: the formulas of {shown(table.labels[column])} were saved without "
            "values; save the workbook from a spreadsheet, or leave a feature out with --exclude"
        )
    left_out = {j: reason for j, reason in reasons.items() if reason and j not in features}
    free = [j for j in rest if j not in (*excluded, *known_at)]
    return Roles(target, features, time, known_at, by, keep, left_out, kinds, samples, free)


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
    if len(matches) == 1:
        return matches[0]
    if matches:
        numbers = [str(column + 1) for column in matches]
        raise ValueError(
            f"{table.source}: columns {' and '.join(numbers)} are each named {shown(request)}; "
            f"choose by number, as in {option} {numbers[0]}"
        )
    if request.strip().isdecimal() and 1 <= int(request) <= len(table.names):
        return int(request) - 1
    if any(table.names):
        listed = ", ".join(shown(label) for label in table.labels[:20])
        listed += f" and {len(table.names) - 20:,} more" if len(table.names) > 20 else ""
    else:
        listed = f"numbered 1 to {len(table.names)}"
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


def _samples(table: Table, sentinels: Sequence[str]) -> list[list[str]]:
    """Each column's first values, however far down they begin."""
    absent = {sentinel.strip().lower() for sentinel in sentinels}

    def is_present(cell: str) -> bool:
        return not (is_missing(cell) or is_blank(cell) or cell.strip().lower() in absent)

    def sampled(blocks: Iterable[Block], columns: Sequence[int]) -> dict[int, list[str]]:
        samples: dict[int, list[str]] = {column: [] for column in columns}
        rows = 0
        for block in blocks:
            for column, sample in samples.items():
                present = filter(is_present, filter(None, block.columns[column]))
                sample += itertools.islice(present, _SAMPLE_CELLS - len(sample))
            rows += len(block.lines)
            if rows >= _SAMPLE_CELLS and all(samples.values()):
                break
        return samples

    first = sampled([table.first_block], range(len(table.names)))
    short = [j for j in first if not first[j] or len(table.first_block.lines) < _SAMPLE_CELLS]
    return list((first | sampled(table.blocks(Selection(short)) if short else (), short)).values())


def _kind(cells: list[str]) -> Kind:
    """Other cells are refused when read, which is safer than leaving the column out."""
    if not cells:
        return "empty"
    others = [cell for cell in cells if not dates.DECIMAL_YEAR.fullmatch(cell.strip())]
    if others and all(dates.is_date(cell) and not is_number(cell) for cell in others):
        return "dates"  # Years among them are of another frequency, and will be refused.
    if 4 * sum(map(is_number, cells)) >= len(cells):
        return "numbers"
    # 10.03.04 may be either, but a run of times of day soon has a field that no date has.
    days, clocks = sum(map(dates.is_date, cells)), sum(map(dates.is_clock, cells))
    if 2 * max(days, clocks) < len(cells):
        return "text"
    return "dates" if days >= clocks else "times of day"


def _is_row_number(name: str, cells: list[str]) -> bool:
    """Whether the values are whole and move one way, mostly by 1: filtering leaves gaps."""
    values = values_of(cells if name_key(name) in _ROW_NUMBER_NAMES else [])
    steps = np.diff(values)
    one_way = len(steps) > 1 and abs(np.sign(steps).sum()) == len(steps)
    return bool(one_way and (values % 1 == 0).all() and np.median(np.abs(steps)) == 1)
