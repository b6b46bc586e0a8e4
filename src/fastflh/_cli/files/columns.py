"""Which columns are the target, the features and the time, and why the others are left out."""

import itertools
import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from . import dates
from .header import is_blank
from .numbers import is_missing, is_number, parse
from .table import Block, Selection, Settings, Table, name_key, shown

Kind = Literal["numbers", "dates", "times of day", "text", "empty"]

_CALENDARS = [
    ["year", "month", "day", "hour", "minute", "second"],
    ["jahr", "monat", "tag", "stunde", "minute"],
    ["year", "mo", "dy", "hr"],
    *([year, "mm", "dd", "hh"] for year in ("yyyy", "yy")),
]
_TIME_NAMES = {"time", "date", "datetime", "timestamp", "epoch", "unixtime", "year"}
_COUNTER_NAMES = {"t", "ts", "day", "step"}
_ROW_NUMBER_NAMES = {"", "#", "no", "no.", "nr", "nr.", "n", "id", "index", "idx", "obs", "row"}
_ROW_NUMBER_NAMES |= {"rowid", "rownames", "rownumber", "unnamed:0", "instant"}
_SAMPLE_CELLS = 100


@dataclass(frozen=True)
class Roles:
    """Positions of columns, from 0. `left_out` gives the reason for each column not in use."""

    target: int
    features: list[int]
    time: list[int]
    by: list[int]
    keep: list[int]
    left_out: dict[int, str]
    kinds: list[Kind]


def assign_roles(table: Table, settings: Settings) -> Roles:
    target = find_column(table, settings.target, "--target")
    excluded = find_columns(table, settings.exclude, "--exclude")
    chosen = find_columns(table, settings.features or (), "--features")
    by = find_columns(table, settings.by, "--by")
    keep = [j for j in find_columns(table, settings.keep, "--keep") if j not in by]
    samples = _samples(table, settings.missing)
    kinds = [_kind(cells) for cells in samples]
    if target in (*chosen, *by):
        role = "a key" if target in by else "a feature"
        raise ValueError(f"the target {shown(table.labels[target])} cannot also be {role}")
    if settings.time is None:
        free = [j for j in range(len(kinds)) if j not in (target, *excluded, *by)]
        time = _find_time(table, free, kinds, _in_one_series(table, samples, kinds, by, settings))
    else:
        time = find_columns(table, settings.time, "--time")

    def reason_to_leave_out(column: int) -> str | None:
        if column in excluded:
            return "excluded"
        if kinds[column] == "empty" and column in table.formulas:
            return "formulas without values"
        if kinds[column] != "numbers":
            return kinds[column]
        if _is_row_number(table.names[column], samples[column]):
            return "row number"
        if column in table.index and (not table.names[column] or _moves_one_way(samples[column])):
            return "index"
        return None if settings.features is None else "not chosen"

    rest = [j for j in range(len(kinds)) if j not in (target, *time, *by)]
    reasons = {column: reason_to_leave_out(column) for column in rest}
    if settings.features is None:
        features = [column for column in rest if reasons[column] is None]
    else:
        features = [column for column in chosen if column not in excluded]
    left_out = {j: reason for j, reason in reasons.items() if reason and j not in features}
    if not time and settings.order == "time":
        _warn_of_order(table, rest, kinds, samples)
    return Roles(target, features, time, by, keep, left_out, kinds)


def _warn_of_order(
    table: Table, columns: list[int], kinds: list[Kind], samples: list[list[str]]
) -> None:
    """Without a time column, point out the first sign that the newest row may be first."""
    for column in columns:
        name, cells = shown(table.labels[column]), samples[column]
        if kinds[column] == "numbers" and _counts_down(cells):
            sign = f"{name} counts down"
        elif kinds[column] == "numbers" and _is_stamp(table.names[column], cells):
            advice = "if it is the time, name it with --time, and pass --by or --order sort"
            table.note(f"warning: {name} looks like a time, but does not move one way; {advice}")
            return
        elif kinds[column] == "text" and re.search(
            r"\d" if _mentions_time(table.names[column]) else r"^(19|20)\d\d[-/]", cells[0]
        ):
            sign = f"{name} has {shown(cells[0])}, which was not understood as a time"
        else:
            continue
        table.note(f"warning: {sign}; if the newest row is first, pass --order reverse")
        return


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
    if table.separator and re.search(r"[^\0-\x7f]|\\x", "".join(table.names)):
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
    if 4 * sum(map(is_number, cells)) >= len(cells):
        return "numbers"
    # 10.03.04 may be either, but a run of times of day soon has a field that no date has.
    days, clocks = sum(map(dates.is_date, cells)), sum(map(dates.is_clock, cells))
    if 2 * max(days, clocks) < len(cells):
        return "text"
    return "dates" if days >= clocks else "times of day"


def _in_one_series(
    table: Table, samples: list[list[str]], kinds: list[Kind], by: list[int], settings: Settings
) -> list[list[str]]:
    """Samples in which a column of times would move one way."""
    columns = table.first_block.columns
    keys = list(zip(*(columns[j] for j in by), strict=True))
    usual = statistics.mode(keys) if keys else None
    rows = [row for row, key in enumerate(keys) if key == usual][:_SAMPLE_CELLS]
    samples = list(samples)
    for j in (j for j, kind in enumerate(kinds) if kind == "numbers"):
        samples[j] = [columns[j][row] for row in rows if columns[j][row]] or samples[j]
        if settings.order == "sort" and _without_unit(table.names[j]) in _TIME_NAMES:
            samples[j] = samples[j][:1]
    return samples


def _find_time(
    table: Table, free: list[int], kinds: list[Kind], samples: list[list[str]]
) -> list[int]:
    days = [column for column in free if kinds[column] == "dates"]
    clocks = [column for column in free if kinds[column] == "times of day"]
    if days:
        # The first that changes, for one that does not is the date of the export.
        day = next((column for column in days if len(set(samples[column])) > 1), days[0])
        has_clock = any(dates.split(cell)[1] for cell in samples[day])
        return [day] if has_clock else [day, *clocks[:1]]
    names = {
        _without_unit(table.names[column]): column
        for column in reversed(free)
        if kinds[column] == "numbers"
    }
    for fields in _CALENDARS:
        calendar = [names[field] for field in itertools.takewhile(names.__contains__, fields)]
        if len(calendar) > 1 and (fields[1] == "month" or _are_years(samples[calendar[0]])):
            return calendar
    numeric = [column for column in free if kinds[column] == "numbers"]
    named = [j for j in numeric if _is_named_time(table.names[j], samples[j])]
    others = [j for j in numeric if j == table.time_index or _is_stamp(table.names[j], samples[j])]
    return named[:1] or clocks[:1] or [j for j in others if _moves_one_way(samples[j])][:1]


def _is_named_time(name: str, cells: list[str]) -> bool:
    """By name and by moving one way. The plainer the name, the more stray steps are forgiven."""
    key = _without_unit(name)
    is_packed_day = all(
        len(cell) == 8 and cell.isdecimal() and dates.is_date(cell) for cell in cells
    )
    if key in _TIME_NAMES or is_packed_day:
        return _moves_one_way(cells) or len(set(cells)) == 1
    if not (_mentions_time(name) or (key in _COUNTER_NAMES and name != "T")):
        return False
    steps = np.sign(np.diff(_values(cells)))
    return bool(abs(steps.sum()) == len(steps) > 1)


def _is_stamp(name: str, cells: list[str]) -> bool:
    """Such as 199001 under any name, and an epoch or a year under none or a telling one."""
    is_unnamed = name_key(name) in ("", "unnamed:0", "index")
    is_telling = _mentions_time(name) or bool(re.search(r"(?i)^(ts?|year)$|_(at|ts)$", name))
    if _are_years(cells) and is_unnamed:  # A measurement may lie there too, but not evenly.
        steps = np.diff(np.unique(_values(cells)))
        return bool(len(steps) and steps.max() <= min(1.2 * steps.min(), 1))
    patterns = [dates.PACKED, *[dates.EPOCH, dates.DECIMAL_YEAR] * (is_unnamed or is_telling)]
    return any(_all_fit(pattern, cells) for pattern in patterns)


def _are_years(cells: list[str]) -> bool:
    return _all_fit(dates.DECIMAL_YEAR, cells)


def _all_fit(pattern: re.Pattern[str], cells: list[str]) -> bool:
    return all(pattern.fullmatch(cell.strip()) for cell in cells)


def _moves_one_way(cells: list[str]) -> bool:
    steps = np.sign(np.diff(_values(cells)))
    return bool(abs(steps.sum()) >= 0.6 * np.count_nonzero(steps) > 0)


def _mentions_time(name: str) -> bool:
    """Such as "Trade Date" or "openTime"."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)
    return any(word.lower() in _TIME_NAMES - {"year"} for word in words)


def _without_unit(name: str) -> str:
    return name_key(re.sub(r"[(\[].*", "", name))


def _values(cells: list[str]) -> list[float]:
    for mark in ".,":
        values = [value for cell in cells if (value := parse(cell, mark)) is not None]
        if 2 * len(values) > len(cells):
            break
    return [value for value in values if np.isfinite(value)]


def _is_row_number(name: str, cells: list[str]) -> bool:
    """Whether the values are whole and move one way, mostly by 1: filtering leaves gaps."""
    values = np.array(_values(cells) if name_key(name) in _ROW_NUMBER_NAMES else [])
    steps = np.diff(values)
    one_way = len(steps) > 1 and abs(np.sign(steps).sum()) == len(steps)
    return bool(one_way and (values % 1 == 0).all() and np.median(np.abs(steps)) == 1)


def _counts_down(cells: list[str]) -> bool:
    """Whether the values are whole and fall at every row, as years or seconds would."""
    values = np.array(_values(cells))
    return bool(len(values) > 2 and (values % 1 == 0).all() and (np.diff(values) < 0).all())
