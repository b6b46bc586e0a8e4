"""A table as checked chunks of features and labels, oldest first."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..._base.checks import LARGEST
from ..._base.typing import Floats, Ints
from . import order
from .columns import assign_roles
from .numbers import NumberReader, TypedNumber, find_decimal_mark, refuse_hidden_thousands, spell
from .table import Block, Chunk, Selection, Settings, Table, counted, shown
from .times import TimeReader

_USUAL_SENTINELS = np.array(
    [-99, -99.9, -99.99, -200, -999, -999.25, -999.9, -999.99, -9999, -99999, -32768, 9999, 99999]
)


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
        self.keys: dict[tuple[str, ...], int] = {} if roles.by else {(): 0}
        texts = {*roles.time, *roles.by, *roles.keep}
        self._selection = Selection(texts, set(self._used) - texts, decimal or ".")
        self.by_time = self.time is not None and settings.order in ("time", "sort")
        self._reversed = settings.order == "reverse"
        if settings.order == "sort" and not self.time:
            raise ValueError(f"{table.source} has no time to sort by; name it with --time")
        if self._reversed:
            table.note("rows are learned and written last to first (--order reverse)")
        elif self.time and settings.order == "time" and self._is_newest_first(self.time):
            self._reversed = True
            table.note("the file is newest first: rows are learned and written oldest first")
        if advice := self._advise_key(table.first_block):
            table.note(f"warning: times repeat, and all rows are learned as one series; {advice}")

    def __iter__(self) -> Iterator[Chunk]:
        chunks = self._in_file_order()
        if self._settings.order == "sort":
            return order.by_time(chunks)
        chunks = order.backwards(chunks) if self._reversed else chunks
        return self._checked(chunks) if self.by_time else chunks

    def _is_newest_first(self, time: TimeReader) -> bool:
        """By most of the first steps in time, so that one stray row gets the blame."""
        last: dict[int, float] = {}
        for block in self.table.blocks(Selection({*self.roles.time, *self.roles.by})):
            series = [*last, *self._read_series(block).tolist()]
            instants = [*last.values(), *time.read(block)[0].tolist()]
            steps = order.steps_within(np.array(series), np.array(instants))
            if steps.any():
                if steps.sum() < 0 and not steps.all():
                    self.table.note(
                        "rows that share a time are reversed too; if they stand oldest first, "
                        "pass --order sort"
                    )
                return bool(steps.sum() < 0)
            last.update(zip(series, instants, strict=True))
        return False

    def _in_file_order(self) -> Iterator[Chunk]:
        watch = _SentinelWatch(len(self._used))
        gaps = np.zeros(len(self._used), dtype=np.int64)
        for block in self.table.blocks(self._selection):
            values = self._read_values(block)
            watch.see(values)
            gaps += np.isnan(values).sum(axis=1)
            size = len(block.lines)
            instants, times = self.time.read(block) if self.time else (np.zeros(size), [""] * size)
            kept = np.empty((size, len(self.roles.keep)), dtype=object)
            for position, column in enumerate(self.roles.keep):
                kept[:, position] = list(block.columns[column])
                name = shown(self.table.labels[column])
                self.table.check_spelling(f"a cell of {name}", kept[:, position])
            lines, series = np.array(block.lines), self._read_series(block)
            rows = lines, values[:-1].T, values[-1], instants, series, np.array(times, object), kept
            yield Chunk(*rows, block.progress)
        self._advise(watch, gaps)

    def _read_series(self, block: Block) -> Ints:
        if not self.roles.by:
            return np.zeros(len(block.lines), np.int64)
        columns = [list(map(str.strip, block.columns[column])) for column in self.roles.by]
        for column, cells in zip(self.roles.by, columns, strict=True):
            self.table.check_spelling(f"a key in {shown(self.table.labels[column])}", cells)
            if "" in cells:
                problem = "the key is empty; give the row one, or leave it out"
                raise self.table.error(block.lines[cells.index("")], column, problem)
        keys = self.keys
        return np.array([keys.setdefault(key, len(keys)) for key in zip(*columns, strict=True)])

    def _checked(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        latest: dict[int, tuple[float, str]] = {}
        for chunk in chunks:
            if (stray := order.first_out_of_order(chunk, latest, self.table)) is None:
                yield chunk
                continue
            line, side = int(chunk.lines[stray[0]]), "before" if self._reversed else "after"
            blocks = self.table.blocks(Selection(range(len(self.table.names))))
            advice = self._advise_key(next(block for block in blocks if block.lines[-1] >= line))
            advice = advice or "pass --order sort, or --order file to learn the rows as they stand"
            problem = f"{chunk.times[stray[0]]} is out of order {side} {stray[1]}; {advice}"
            raise self.table.error(line, self.roles.time[0], problem)

    def _advise_key(self, block: Block) -> str | None:
        if not self.time or self.roles.by:
            return None
        free = [j for j in block.columns if j not in (self.roles.target, *self.roles.time)]
        key = order.find_key(self.table, block, self.time.read(block)[0], free)
        names = [shown(self.table.labels[column]) for column in key]
        advice = f"if each {' and '.join(names)} has its own series, pass --by {' '.join(names)}"
        return advice if key else None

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
        """A row for each feature, and last the labels."""
        values = np.array(
            [self._numbers.read(block.columns[j], block.lines, j) for j in self._used]
        )
        faulty = np.abs(values) > LARGEST  # The models check too, but do not know the line.
        if self._settings.on_missing == "raise":
            faulty |= np.isnan(values)
        if not faulty.any():
            return values
        row, position = np.argwhere(faulty.T)[0]
        column = self._used[position]
        cell = block.columns[column][row]
        if np.isnan(values[position, row]):
            problem = f"{shown(cell)} is a missing value" if cell.strip() else "the cell is empty"
            problem += " or NaN" * isinstance(cell, TypedNumber) * (not cell)
            problem += "; pass --on-missing skip to go on without learning such rows"
        else:
            problem = f"{shown(cell)} is beyond {LARGEST:g}; mend it, or name it with --missing"
        raise self.table.error(block.lines[row], column, problem)


class _SentinelWatch:
    """Looks for a usual code for "missing" that lies outside the rest of its column."""

    def __init__(self, width: int) -> None:
        self._counts = np.zeros((len(_USUAL_SENTINELS), width), dtype=np.int64)
        self._low, self._high = np.full(width, np.nan), np.full(width, np.nan)

    def see(self, values: Floats) -> None:
        others = values.copy()
        rounded = values.astype(np.float32)  # As a file may have stored them.
        for value, counts in zip(_USUAL_SENTINELS.tolist(), self._counts, strict=True):
            if (hits := rounded == value).any():
                counts += hits.sum(axis=1)
                others[hits] = np.nan
        self._low = np.fmin(self._low, np.fmin.reduce(others, axis=1))
        self._high = np.fmax(self._high, np.fmax.reduce(others, axis=1))

    def suspects(self) -> Iterator[tuple[float, list[int]]]:
        spread = self._high - self._low
        for value, counts in zip(_USUAL_SENTINELS.tolist(), self._counts, strict=True):
            gap = np.maximum(self._low - value, value - self._high)
            apart = (counts > 0) & (gap > np.where(counts > 1, 0.05, 1.0) * spread)
            if apart.any():
                yield value, np.flatnonzero(apart).tolist()
