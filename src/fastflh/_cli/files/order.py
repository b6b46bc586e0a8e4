"""Putting rows in the order of time, and checking that each series keeps to it."""

import dataclasses
import itertools
import pickle
import re
import tempfile
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .numbers import is_number
from .table import Block, Chunk, Table, name_key

_HOUR = 3_600_000_000
_PARTS_OF_TIME = re.compile(r"^(h[ehr]?|m[mo]|d[dy]|doy)$|time|hour|minute|day|week|month|period")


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


def by_time(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """The rows sorted in memory. Those of one time keep their order."""
    parts = list(chunks)
    whole, size = Chunk.joined(parts), len(parts[0])
    order = np.argsort(whole.instants, kind="stable")
    for start in range(0, len(whole), size):
        rows = whole[order[start : start + size]]
        yield dataclasses.replace(rows, progress=(start + len(rows)) / len(whole))


def steps_within(series: NDArray[Any], instants: NDArray[Any]) -> NDArray[Any]:
    """The sign of each step in time from a row to the next of its series."""
    order = np.argsort(series, kind="stable")
    return np.asarray(np.sign(np.diff(instants[order]))[series[order][1:] == series[order][:-1]])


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


def find_key(table: Table, block: Block, instants: NDArray[Any], free: list[int]) -> list[int]:
    """Up to three columns within whose values times move one way, if overall they do not."""

    def strays(series: Any) -> int:
        steps = steps_within(series, instants)
        return int(min((steps <= 0).sum(), (steps >= 0).sum()))

    steps = np.sign(np.diff(instants))
    if len(steps) < 2 or (5 * (steps == 0).sum() < len(steps) and steps.min() * steps.max() >= 0):
        return []
    codes = {}
    for column in free[:50]:
        cells = [cell.strip()[:50] for cell in block.columns[column]]
        values, found = np.unique(cells, return_inverse=True)
        # A first block may hold thousands of keys, and a single time.
        is_crowd = np.count_nonzero(steps) < 2 and not is_number(cells[0])
        is_time = _PARTS_OF_TIME.search(name_key(table.names[column]))
        if (2 * len(values) <= len(cells) or is_crowd) and not is_time:
            codes[column] = found
    allowed = strays(np.zeros(len(instants))) // 20
    for size, among in ((1, 50), (2, 8), (3, 5)):
        for key in itertools.combinations(list(codes)[:among], size):
            if strays(sum(codes[j] * len(instants) ** n for n, j in enumerate(key))) <= allowed:
                return list(key)
    return []
