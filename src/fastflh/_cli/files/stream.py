"""A table as checked chunks of features and labels, oldest first."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ..._base.checks import LARGEST
from ..._base.typing import Floats, Ints
from . import order, time_columns
from .columns import assign_roles
from .numbers import (
    NumberReader,
    TypedNumber,
    find_decimal_mark,
    refuse_hidden_thousands,
    values_of,
)
from .sentinels import SentinelWatch
from .table import Block, Chunk, Selection, Settings, Spelling, Table, name_key, shown
from .time_columns import Candidate
from .times import TimeReader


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
        is_first, earlier = earlier is None, earlier or Spelling()
        found = [time_columns.given(table, roles, earlier.parts)] if roles.time else []
        if settings.time is None:
            found = time_columns.candidates(table, roles)
        numeric = {column for column, kind in enumerate(roles.kinds) if kind == "numbers"}
        times = {*(own.columns[0] for own in found), *roles.known_at}
        read = {*roles.features, roles.target, *times.intersection(numeric)}
        decimal = settings.decimal or find_decimal_mark(
            table, sorted(read), sorted(numeric - read), earlier=earlier.decimal
        )
        self._numbers = NumberReader(table, decimal or ".", settings.missing)
        numbering = defaultdict[tuple[str, ...], int](itertools.count().__next__)
        self.keys = numbering if roles.by else {(): 0}
        self.time = self._find_time(found, decimal or ".", earlier, is_first) if found else None
        roles, time = self.roles, self.time
        self._used, self._kept = [*roles.features, roles.target], [*roles.keep, *roles.known_at]
        if decimal and not settings.decimal and not earlier.decimal:
            refuse_hidden_thousands(table, self._used, decimal)
        self.spelling = Spelling(decimal, (time or earlier).date_order, (time or earlier).parts)
        texts = {*roles.time, *roles.by, *self._kept}
        self._selection = Selection(texts, set(self._used) - texts, decimal or ".")
        self.by_time = time is not None and settings.order in ("time", "sort")
        self._reversed, self._is_grouped = settings.order == "reverse", False
        if settings.order == "sort" and not time:
            raise ValueError(f"{table.source} has no time to sort by; name it with --time")
        if self._reversed:
            table.note("rows are learned and written last to first (--order reverse)")
        elif settings.order == "time" and time:
            self._find_direction(time)
        elif settings.order == "time" and settings.time is None:
            time_columns.refuse_countdown(table, roles)

    def __iter__(self) -> Iterator[Chunk]:
        chunks = self._in_file_order()
        if self._settings.order == "sort":
            chunks = order.by_time(chunks)
        chunks = order.backwards(chunks) if self._reversed else chunks
        chunks = order.with_falls_reversed(chunks) if self._is_grouped else chunks
        return self._checked(chunks) if self.by_time else chunks

    def _find_time(
        self, found: list[Candidate], mark: str, earlier: Spelling, is_first: bool
    ) -> TimeReader | None:
        """Also refuse many series that would be learned as one, unless a state has done so."""
        table, roles, settings = self.table, self.roles, self._settings

        def reader_of(own: Candidate) -> TimeReader:
            numbers = NumberReader(table, mark, ())
            return TimeReader(
                table,
                own.columns,
                roles.kinds,
                numbers,
                parts=own.parts,
                date_order=settings.date_order,
                earlier=earlier,
            )

        block = time_columns.first_rows(table, roles, found)
        others = [j for j in block.columns if j not in (roles.target, *roles.by, *roles.known_at)]
        rows = order.Sample(
            block, self._read_series(block), {j: name_key(table.names[j]) for j in others}
        )
        if roles.time:
            time = reader_of(found[0])
        elif chosen := time_columns.choose(found, reader_of, roles, rows, settings.order):
            time = chosen
            self.roles = roles.with_time(
                list(time.columns), are_features_chosen=settings.features is not None
            )
        else:
            return None
        is_checked = is_first and settings.order in ("time", "sort")
        if is_checked and (key := order.find_key(rows, time.columns, time.read(block)[0])):
            names = [shown(table.labels[column]) for column in [*roles.by, *key]]
            raise ValueError(
                f"{table.source}: times repeat, once for each {' and '.join(names)}; pass --by "
                f"{' '.join(names)} for a series each, --time if more columns make up the time, or "
                "--order file to learn all rows as one series"
            )
        return time

    def _find_direction(self, time: TimeReader) -> None:
        """By most of the first steps in time, so that one stray row gets the blame."""
        last: dict[int, float] = {}
        for block in self.table.search(Selection({*self.roles.time, *self.roles.by})):
            series = np.array([*last, *self._read_series(block).tolist()])
            instants = np.array([*last.values(), *time.read(block)[0].tolist()])
            if (steps := order.steps_within(series, instants)).any():
                self._is_grouped = order.falls_by_groups(series, instants, len(time.columns))
                self._reversed = self._is_grouped or steps.sum() < 0
                break
            last.update(zip(series.tolist(), instants.tolist(), strict=True))
        if self._reversed:
            self._is_grouped = self._is_grouped or self._counts_up_within_ties(time)
            self.table.note("the file is newest first: rows are learned and written oldest first")

    def _counts_up_within_ties(self, time: TimeReader) -> bool:
        """Whether a column, such as the period of the day, shows that ties stand oldest first."""
        block = self.table.first_block
        is_tie = (np.diff(time.read(block)[0]) == 0) & (np.diff(self._read_series(block)) == 0)
        ties = np.flatnonzero(is_tie)[:100].tolist()
        for column in self.roles.free if len(ties) > 8 else ():
            pairs = (values_of(block.columns[column][row : row + 2]) for row in ties)
            if all(len(pair) == 2 and pair[0] < pair[1] for pair in pairs):
                return True
        return False

    def _in_file_order(self) -> Iterator[Chunk]:
        watch = SentinelWatch(len(self._used))
        gaps = np.zeros(len(self._used), dtype=np.int64)
        for block in self.table.blocks(self._selection):
            values = self._read_values(block)
            watch.see(values)
            gaps += np.isnan(values).sum(axis=1)
            size = len(block.lines)
            instants, times = self.time.read(block) if self.time else (np.zeros(size), [""] * size)
            kept = np.empty((size, len(self._kept)), dtype=object)
            for position, column in enumerate(self._kept):
                kept[:, position] = list(block.columns[column])
            lines, series = np.array(block.lines), self._read_series(block)
            rows = lines, values[:-1].T, values[-1], instants, series, np.array(times, object), kept
            yield Chunk(*rows, block.progress)
        if (worst := gaps.argmax()) < len(gaps) - 1 and gaps[worst] > gaps[-1]:
            name = shown(self.table.labels[self._used[worst]])
            self.table.note(f"{name} has the most gaps ({gaps[worst]:,}); --exclude leaves it out")
        if "none" not in self._settings.missing:
            watch.refuse_suspects(self.table, self._used)

    def _read_series(self, block: Block) -> Ints:
        if not self.roles.by:
            return np.zeros(len(block.lines), np.int64)
        columns = [list(map(str.strip, block.columns[column])) for column in self.roles.by]
        for column, cells in zip(self.roles.by, columns, strict=True):
            if "" in cells:
                problem = "the key is empty; give the row one, or leave it out"
                raise self.table.error(block.lines[cells.index("")], column, problem)
        return np.array(list(map(self.keys.__getitem__, zip(*columns, strict=True))))

    def _checked(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        latest: dict[int, tuple[float, str]] = {}
        for chunk in chunks:
            if (stray := order.first_out_of_order(chunk, latest, self.table)) is None:
                yield chunk
                continue
            line, side = int(chunk.lines[stray[0]]), "before" if self._reversed else "after"
            advice = (
                "pass --by if it begins another series, --time with other columns or 'none', "
                "--order sort, or --order file to learn the rows as they stand"
            )
            problem = f"{chunk.times[stray[0]]} is out of order {side} {stray[1]}; {advice}"
            raise self.table.error(line, self.roles.time[0], problem)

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
