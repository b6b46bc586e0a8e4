"""Putting rows in the order of time, and telling apart the series that keep to it."""

import itertools
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.typing import Ints
from ..._io.calendar import HOUR
from .numbers import values_of
from .table import Chunk, Table


def backwards(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """The rows last to first, by way of a private temporary file to keep memory flat."""
    with tempfile.TemporaryFile() as spool:
        starts = []
        for chunk in chunks:
            starts.append(spool.tell())
            pickle.dump(chunk[::-1], spool)
        for start in reversed(starts):
            spool.seek(start)
            yield pickle.load(spool)


def with_falls_reversed(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Each stretch of rows in which time does not rise, last to first."""
    held: list[Chunk] = []
    for chunk in chunks:
        rows = Chunk.joined([*held, chunk])
        stretch = np.append(0, np.cumsum(np.diff(rows.instants) > 0))
        is_open, order = stretch == stretch[-1], np.lexsort((-np.arange(len(rows)), stretch))
        held = [rows[is_open]]
        if not is_open.all():
            yield rows[order[~is_open]]
    yield held[0][::-1]


def by_time(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """The rows sorted in memory. Those of one time keep their order."""
    parts = list(chunks)
    whole, size = Chunk.joined(parts), len(parts[0])
    keys, own = whole.instants.copy(), np.argsort(whole.series, kind="stable")
    places = np.lexsort((keys[own], whole.series[own]))
    is_tied = (np.diff(keys[own[places]]) == 0) & (np.diff(whole.series[own[places]]) == 0)
    for row in own[places[1:][is_tied & (np.diff(places) > 1)]]:
        if is_repeated_hour(whole.times[row], 0):  # Its second pass follows all of the first.
            keys[row] += HOUR - 1 - keys[row] % HOUR
    for rows in np.split(np.lexsort((whole.instants, keys)), range(size, len(whole), size)):
        yield whole[rows]


def checked(chunks: Iterable[Chunk], table: Table, time: list[int], side: str) -> Iterator[Chunk]:
    """Refuse a row before the last of its series. In a repeated hour, the instants stand still."""
    latest: dict[int, tuple[float, str]] = {}
    for chunk in chunks:
        own, newest = chunk, max(latest.values(), default=chunk.instants)[0]
        if (np.diff(chunk.instants, prepend=newest) >= 0).all():  # Only each series' last counts.
            own = chunk[-1 - np.unique(chunk.series[::-1], return_index=True)[1]]
        rows = zip(own.series.tolist(), own.instants.tolist(), own.times.tolist(), strict=True)
        for row, (series, instant, text) in enumerate(rows):
            fall = latest[series][0] - instant if series in latest else 0
            if fall <= 0 or (text[2:3] == ":" and fall > 6 * HOUR):  # A clock alone, the next day.
                latest[series] = instant, text
            elif is_repeated_hour(text, fall):
                chunk.instants[row] = latest[series][0]
                table.note("the time goes back in an hour that daylight saving repeats")
            else:
                problem = f"{text} is out of order {side} {latest[series][1]}; pass --by if it "
                problem += "begins another series, --time with other columns or 'none', "
                problem += "--order sort, or --order file to learn the rows as they stand"
                raise table.error(chunk.lines[row], time[0], problem)
        yield chunk


def is_repeated_hour(time: str, step_back: float) -> bool:
    """Clocks go back in the small hours of an autumn Sunday or Friday, in either hemisphere."""
    if not 0 <= step_back < HOUR or not re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+", time):
        return False
    hour = datetime.fromisoformat(time[:10]) + timedelta(hours=int(time[11:13]) + 1)
    return hour.weekday() in (4, 6) and hour.hour <= 4 and hour.month in (2, 3, 4, 9, 10, 11)


def steps_within(series: NDArray[Any], instants: NDArray[Any]) -> NDArray[Any]:
    """Each step in time from a row to the next of its series."""
    order = np.argsort(series, kind="stable")
    return np.asarray(np.diff(instants[order])[np.diff(series[order]) == 0])


def tied(chunk: Chunk) -> Ints:
    """The lines of the rows that share their time with a neighbour in their series."""
    order = np.argsort(chunk.series, kind="stable")
    ties = (np.diff(chunk.instants[order]) == 0) & (np.diff(chunk.series[order]) == 0)
    return np.take(chunk.lines, np.union1d(order[:-1][ties], order[1:][ties]))


def strays(steps: NDArray[Any]) -> int:
    return int(min((steps < 0).sum(), (steps > 0).sum()))


def never_repeats(steps: NDArray[Any]) -> bool:
    return bool(steps.all() and not strays(steps))


def is_one_way(steps: NDArray[Any]) -> bool:
    """Mostly, so that a stray row gets the blame, and not its column."""
    return bool(steps.any() and 5 * strays(steps) <= np.count_nonzero(steps))


def falls_by_groups(series: NDArray[Any], instants: NDArray[Any], parts: int) -> bool:
    """Whether the newest day is first but its hours rise, or the same for years and months."""
    own = instants[series == np.bincount(series).argmax()]
    starts = np.flatnonzero(np.diff(own, prepend=own[0]) < 0)
    # In one column, a single fall is as likely a stray row.
    if not (parts == 1) < len(starts) < np.count_nonzero(np.diff(own) > 0):
        return False
    return bool((own[np.append(starts[1:], 0) - 1] < own[[0, *starts[:-1]]]).all())


def find_key(
    columns: Mapping[int, Sequence[str]], labels: Sequence[str], series: Ints, instants: Any
) -> list[int]:
    """Up to three columns that tell the rows of each time apart, far better than by chance."""
    times, size = _codes(series, instants), len(series)
    if 3 * times.max() >= 2 * size:
        return []
    codes = {j: _codes([cell.strip()[:50] for cell in columns[j]]) for j in list(columns)[:50]}
    recurring = [j for j in codes if 0 < codes[j].max() < 0.6 * size]
    for count, among in ((1, 50), (2, 8), (3, 5)):
        for chosen in itertools.combinations(recurring[:among], count):
            key = _codes(*(codes[j] for j in chosen))
            by_chance = _pairs(times) * _pairs(key) / (size * (size - 1) / 2)
            if key.max() >= 0.6 * size or by_chance <= 3 + 50 * _pairs(_codes(times, key)):
                continue
            # The prices of tied ticks and the teams of a day's matches differ too, but most are
            # absent at any time. Such a key must set the target's level, and not follow the time.
            is_grid = size > 0.55 * (times.max() + 1) * (key.max() + 1)
            if is_grid or strays(steps_within(series, instants)):
                return list(chosen)
            if _explains(key, labels) and not any(_explains(times, columns[j]) for j in chosen):
                return list(chosen)
    return []


def _codes(*columns: Any) -> Ints:
    """Number the distinct rows."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        values = np.unique(column, return_inverse=True)[1]
        codes = np.unique(codes * len(codes) + values, return_inverse=True)[1]
    return codes


def _pairs(codes: Ints) -> float:
    return float((np.bincount(codes) ** 2).sum() - len(codes)) / 2


def _explains(groups: Ints, cells: Sequence[str]) -> bool:
    """Whether the groups' means leave less than a quarter of the variance of these numbers."""
    values = values_of(cells)
    groups, values = _codes(groups[~np.isnan(values)]), values[~np.isnan(values)]
    means = np.bincount(groups, values) / np.bincount(groups)
    freedom = len(values) - len(means)
    return freedom > 0 and bool(4 * np.sum((values - means[groups]) ** 2) < freedom * values.var())
