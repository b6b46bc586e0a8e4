"""Putting rows in the order of time, and checking that each series keeps to it."""

import dataclasses
import itertools
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .table import Block, Chunk, Table

_HOUR = 3_600_000_000
_FRACTION = re.compile(r"\s*-?\d*[.,]0*[1-9]\d*\s*")
PARTS_OF_TIME = re.compile(
    r"^(h[ehr]?|m[mo]|d[dy]|doy)$|(time|hour|minute|day|week|month|period)(?!series)"
)


class Sample(NamedTuple):
    """A table's first rows, their series, and the `name_key` of each column that may be a key."""

    block: Block
    series: NDArray[Any]
    others: dict[int, str]


def backwards(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """The rows last to first, by way of a private temporary file to keep memory flat."""
    with tempfile.TemporaryFile() as spool:
        starts = []
        for chunk in chunks:
            starts.append(spool.tell())
            pickle.dump(chunk, spool)
        for done, start in enumerate(reversed(starts), 1):
            spool.seek(start)
            yield dataclasses.replace(pickle.load(spool)[::-1], progress=done / len(starts))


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
            keys[row] += _HOUR - 1 - keys[row] % _HOUR
    order = np.lexsort((whole.instants, keys))
    for start in range(0, len(whole), size):
        rows = whole[order[start : start + size]]
        yield dataclasses.replace(rows, progress=(start + len(rows)) / len(whole))


def steps_within(series: NDArray[Any], instants: NDArray[Any]) -> NDArray[Any]:
    """The sign of each step in time from a row to the next of its series."""
    order = np.argsort(series, kind="stable")
    return np.asarray(np.sign(np.diff(instants[order]))[series[order][1:] == series[order][:-1]])


def strays(steps: NDArray[Any]) -> int:
    return int(min((steps < 0).sum(), (steps > 0).sum()))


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


def first_out_of_order(
    chunk: Chunk, latest: dict[int, tuple[float, str]], table: Table
) -> tuple[int, str] | None:
    """A row that is earlier than its series' `latest`, which is updated, and that latest time.

    In an hour that the clocks repeat, the chunk's instants stand still.
    """
    series, instants = int(chunk.series[0]), chunk.instants
    steps = np.diff(instants, prepend=latest[series][0] if series in latest else instants[0])
    if (chunk.series == series).all() and (steps >= 0).all():
        latest[series] = instants[-1].item(), chunk.times[-1]
        return None
    rows = zip(chunk.series.tolist(), chunk.instants.tolist(), chunk.times.tolist(), strict=True)
    for row, (series, instant, time) in enumerate(rows):
        if series not in latest or instant >= latest[series][0]:
            latest[series] = instant, time
        elif is_repeated_hour(time, latest[series][0] - instant):
            chunk.instants[row] = latest[series][0]
            table.note("the time goes back in an hour that daylight saving repeats, as clocks do")
        else:
            return row, latest[series][1]
    return None


def is_repeated_hour(time: str, step_back: float) -> bool:
    """Clocks go back in the small hours of an autumn Sunday, in either hemisphere."""
    if not 0 <= step_back < _HOUR or not re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+", time):
        return False
    hour = datetime.fromisoformat(time[:10]) + timedelta(hours=int(time[11:13]) + 1)
    return hour.weekday() == 6 and hour.hour <= 4 and hour.month in (2, 3, 4, 9, 10, 11)


def find_key(rows: Sample, time: Sequence[int], instants: NDArray[Any]) -> list[int]:
    """Up to three columns that tell the rows of each time apart, far better than by chance."""
    size = len(instants)

    def codes_of(*columns: Any) -> NDArray[Any]:
        codes = np.zeros(size, np.int64)
        for column in columns:
            values = np.unique(column, return_inverse=True)[1]
            codes = np.unique(codes * size + values, return_inverse=True)[1]
        return codes

    def pairs(codes: NDArray[Any]) -> float:
        return float((np.bincount(codes) ** 2).sum() - size) / 2

    times = codes_of(rows.series, instants)
    if 3 * times.max() >= 2 * size:
        return []
    named = [
        j for j, name in rows.others.items() if j not in time and not PARTS_OF_TIME.search(name)
    ]
    codes = {j: codes_of([cell.strip()[:50] for cell in rows.block.columns[j]]) for j in named[:50]}
    recurring = [j for j in codes if 0 < codes[j].max() < 0.6 * size]
    fractional = {j for j in recurring if any(map(_FRACTION.fullmatch, rows.block.columns[j]))}
    for count, among in ((1, 50), (2, 8), (3, 5)):
        for columns in itertools.combinations(recurring[:among], count):
            key = codes_of(*(codes[j] for j in columns))
            # Tied ticks differ in price, but lack most prices, while a grid has most depths.
            is_sparse = (times.max() + 1) * (key.max() + 1) > 2 * size
            if is_sparse and fractional.intersection(columns):
                continue
            by_chance = pairs(times) * pairs(key) / (size * (size - 1) / 2)
            if key.max() < 0.6 * size and by_chance > 3 + 50 * pairs(codes_of(times, key)):
                return list(columns)
    return []
