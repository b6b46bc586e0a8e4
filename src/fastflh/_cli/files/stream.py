"""A table as checked chunks of features and labels, oldest first."""

import dataclasses
import pickle
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.checks import LARGEST
from ..._base.typing import Floats, Ints
from .columns import assign_roles
from .numbers import NumberReader, find_decimal_mark, refuse_hidden_thousands, spell
from .table import Block, Settings, Table, counted, shown
from .times import TimeReader

_USUAL_SENTINELS = np.array(
    [-99, -99.9, -99.99, -200, -999, -999.25, -999.9, -999.99, -9999, -99999, -32768, 9999, 99999]
)


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows. `keys` grow with time; without a time column they are all 0."""

    lines: Ints
    features: Floats
    labels: Floats
    keys: NDArray[Any]
    times: NDArray[np.object_]
    kept: NDArray[np.object_]
    progress: float

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice) -> "Chunk":
        arrays = {name: value for name, value in vars(self).items() if name != "progress"}
        return dataclasses.replace(self, **{name: array[rows] for name, array in arrays.items()})


@dataclass(frozen=True)
class Spelling:
    """How a file writes numbers and dates, as far as it shows."""

    decimal: str | None = None
    date_order: str | None = None


class TableStream:
    """Iterates over a table's chunks, as often as needed.

    `earlier` is the spelling of the file that this one continues. It settles what a short file
    leaves open, and yields to what the file shows.
    """

    def __init__(
        self, table: Table, settings: Settings, *, earlier: Spelling | None = None
    ) -> None:
        self.table, self._settings = table, settings
        self.roles = roles = assign_roles(table, settings)
        if roles.kinds[roles.target] == "empty" and earlier is None:
            name = shown(table.labels[roles.target])
            raise ValueError(f"{table.source}: the target {name} has no values")
        earlier = earlier or Spelling()
        self._used = [*roles.features, roles.target]
        numeric = [column for column, kind in enumerate(roles.kinds) if kind == "numbers"]
        read = {*self._used, *set(roles.time).intersection(numeric)}
        decimal = settings.decimal or find_decimal_mark(
            table, sorted(read), sorted(set(numeric) - read), earlier=earlier.decimal
        )
        if decimal and not settings.decimal and not earlier.decimal:
            refuse_hidden_thousands(table, self._used, decimal)
        self._numbers = NumberReader(table, decimal or ".", settings.missing)
        self.time = None
        if roles.time:
            self.time = TimeReader(
                table,
                roles.time,
                roles.kinds,
                NumberReader(table, decimal or ".", ()),
                date_order=settings.date_order,
                earlier_order=earlier.date_order,
            )
        self.spelling = Spelling(decimal, (self.time or earlier).date_order)
        self.by_time = self.time is not None and settings.order == "time"
        self._reversed = settings.order == "reverse"
        if self._reversed:
            table.note("rows are learned and written last to first (--order reverse)")
        elif self.by_time and self._is_newest_first():
            self._reversed = True
            table.note("the file is newest first: rows are learned and written oldest first")

    def __iter__(self) -> Iterator[Chunk]:
        chunks = self._in_file_order()
        return _backwards(chunks) if self._reversed else chunks

    def _is_newest_first(self) -> bool:
        """By most of the first steps in time, so that one stray row gets the blame."""
        assert self.time is not None
        previous: Sequence[float] = []
        for block in self.table.blocks():
            keys = [*previous, *self.time.read(block)[0]]
            steps = np.sign(np.diff(keys))
            if steps.any():
                return bool(steps.sum() < 0)
            previous = keys[-1:]
        return False

    def _in_file_order(self) -> Iterator[Chunk]:
        watch = _SentinelWatch(len(self._used))
        gaps = np.zeros(len(self._used), dtype=np.int64)
        previous = None
        for block in self.table.blocks():
            values = self._read_values(block)
            watch.see(values)
            gaps += np.isnan(values).sum(axis=0)
            size = len(values)
            keys, times = self.time.read(block) if self.time else ([0] * size, [""] * size)
            kept = np.empty((size, len(self.roles.keep)), dtype=object)
            for position, column in enumerate(self.roles.keep):
                kept[:, position] = list(block.columns[column])
            chunk = Chunk(
                np.array(block.lines),
                values[:, :-1],
                values[:, -1],
                np.array(keys),
                np.array(times, dtype=object),
                kept,
                block.progress,
            )
            if self.by_time:
                self._check_order(chunk, previous)
                previous = chunk[-1:]
            yield chunk
        self._advise(watch, gaps)

    def _advise(self, watch: "_SentinelWatch", gaps: Ints) -> None:
        if (worst := gaps.argmax()) < len(gaps) - 1 and gaps[worst] > gaps[-1]:
            name = shown(self.table.labels[self._used[worst]])
            self.table.note(f"{name} has the most gaps ({gaps[worst]:,}); --exclude leaves it out")
        for value, positions in watch.suspects():
            names = ", ".join(shown(self.table.labels[self._used[each]]) for each in positions[:3])
            names += f" and {counted(len(positions) - 3, 'other')}" if len(positions) > 3 else ""
            self.table.note(
                f"warning: {spell(value)} lies apart from the other values of {names}; "
                f"if it marks a missing value, pass --missing {spell(value)} --on-missing skip"
            )

    def _read_values(self, block: Block) -> Floats:
        values = np.column_stack(
            [self._numbers.read(block.columns[j], block.lines, j) for j in self._used]
        )
        faulty = np.abs(values) > LARGEST  # The models check too, but do not know the line.
        if self._settings.on_missing == "raise":
            faulty |= np.isnan(values)
        if not faulty.any():
            return values
        row, position = np.argwhere(faulty)[0]
        column = self._used[position]
        cell = block.columns[column][row]
        if np.isnan(values[row, position]):
            problem = f"{shown(cell)} is a missing value" if cell.strip() else "the cell is empty"
            problem += "; pass --on-missing skip to go on without learning such rows"
        else:
            problem = f"{shown(cell)} is beyond {LARGEST:g}; mend it, or name it with --missing"
        raise self.table.error(block.lines[row], column, problem)

    def _check_order(self, chunk: Chunk, previous: Chunk | None) -> None:
        start = previous or chunk[:1]
        steps = np.diff(chunk.keys, prepend=start.keys)
        if self._reversed and not steps[0 if previous else 1 :].all():
            self.table.note(
                "rows that share a time are reversed too; if they stand oldest first, sort the file"
            )
        for row in np.flatnonzero(steps > 0 if self._reversed else steps < 0):
            before = chunk.times[row - 1] if row else start.times[0]
            raise self.table.error(
                chunk.lines[row],
                self.roles.time[0],
                f"{chunk.times[row]} is out of order after {before}; "
                "sort the file by time, or pass --order file to learn the rows as they stand",
            )


def _backwards(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """The rows last to first, by way of a private temporary file to keep memory flat."""
    with tempfile.TemporaryFile() as spool:
        starts = []
        for chunk in chunks:
            starts.append(spool.tell())
            pickle.dump(chunk, spool)
        for done, start in enumerate(reversed(starts), 1):
            spool.seek(start)
            yield dataclasses.replace(pickle.load(spool)[::-1], progress=done / len(starts))


class _SentinelWatch:
    """Looks for a usual code for "missing" that lies outside the rest of its column."""

    def __init__(self, width: int) -> None:
        self._counts = np.zeros((len(_USUAL_SENTINELS), width), dtype=np.int64)
        self._low, self._high = np.full(width, np.nan), np.full(width, np.nan)

    def see(self, values: Floats) -> None:
        hits = values == _USUAL_SENTINELS[:, None, None]
        self._counts += hits.sum(axis=1)
        others = np.where(hits.any(axis=0), np.nan, values)
        self._low = np.fmin(self._low, np.fmin.reduce(others))
        self._high = np.fmax(self._high, np.fmax.reduce(others))

    def suspects(self) -> Iterator[tuple[float, list[int]]]:
        spread = self._high - self._low
        for value, counts in zip(_USUAL_SENTINELS.tolist(), self._counts, strict=True):
            gap = np.maximum(self._low - value, value - self._high)
            apart = (counts > 0) & (gap > np.where(counts > 1, 0.05, 1.0) * spread)
            if apart.any():
                yield value, np.flatnonzero(apart).tolist()
