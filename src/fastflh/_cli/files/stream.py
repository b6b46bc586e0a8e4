"""A table as checked chunks of features and labels, oldest first."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from ..._base.checks import LARGEST
from ..._base.typing import Floats, Ints
from . import order
from .columns import Roles
from .numbers import SentinelWatch, TypedNumber, find_decimal_mark, read_numbers, values_of
from .table import Block, Chunk, Settings, Spelling, Table, shown
from .time_columns import TimeSearch

_TOP_ROWS, _TIED_ROWS = 100, 16


class TableStream:
    """Iterates over a table's chunks, as often as needed.

    `earlier` is the spelling of the file that this one continues. It settles what a short file
    leaves open, and yields to what the file shows.
    """

    def __init__(self, table: Table, settings: Settings, earlier: Spelling | None = None) -> None:
        self.table, table.settings, table.spelling = table, settings, earlier or Spelling()
        self.roles = roles = Roles(table, settings)
        if roles.kinds[roles.target] == "empty" and earlier is None:
            name = shown(table.labels[roles.target])
            raise ValueError(f"{table.source}: the target {name} has no values")
        numbering = defaultdict[tuple[str, ...], int](itertools.count().__next__)
        self.keys = numbering if roles.by else {(): 0}
        used = {*roles.features, roles.target}
        others = [j for j, kind in enumerate(roles.kinds) if kind == "numbers" and j not in used]
        mark = settings.decimal or find_decimal_mark(table, sorted(used), others)
        table.spelling = table.spelling._replace(decimal=mark)
        self._search = search = TimeSearch(table, roles, self._read_series)
        self.time = search.find()
        if self.time:
            table.spelling = Spelling(mark, self.time.date_order, self.time.parts)
            roles.time = self.time.columns
            roles.left_out = {j: why for j, why in roles.left_out.items() if j not in roles.time}
            if settings.features is None:
                roles.features = [j for j in roles.features if j not in roles.time]
        elif settings.order == "sort":
            raise ValueError(f"{table.source} has no time to sort by; name it with --time")
        self._used, self._kept = [*roles.features, roles.target], [*roles.keep, *roles.known_at]
        self.by_time = self.time is not None and settings.order in ("time", "sort")
        self._seeks_keys = self.by_time and earlier is None  # A state has settled its series.
        self._refuse_key(search.rows, search.series)
        self._reversed, self._is_grouped = settings.order == "reverse", False
        if self._reversed:
            table.note("rows are learned and written last to first (--order reverse)")
        elif settings.order == "time" and self.time:
            self._find_direction(search.rows, search.series, self.time.read(search.rows)[0])

    def __iter__(self) -> Iterator[Chunk]:
        chunks, side = self._in_file_order(), "before" if self._reversed else "after"
        chunks = chunks if self.time else _without_totals(chunks, self.table)
        chunks = order.by_time(chunks) if self.table.settings.order == "sort" else chunks
        chunks = order.backwards(chunks) if self._reversed else chunks
        chunks = order.with_falls_reversed(chunks) if self._is_grouped else chunks
        if self.by_time:
            return self._refusing_keys(order.checked(chunks, self.table, self.roles.time, side))
        return chunks

    def _refuse_key(self, rows: Block, series: Ints) -> None:
        """Refuse many series that would be learned as one."""
        if self.time and self._seeks_keys and (key := self._search.key(self.time, rows, series)):
            names = [shown(self.table.labels[column]) for column in [*self.roles.by, *key]]
            problem = f"{self.table.source}: times repeat, once for each {' and '.join(names)}"
            advice = f"pass --by {' '.join(names)} for a series each, --time if more columns make "
            advice += "up the time, or --order file to learn all rows as one series"
            raise ValueError(f"{problem}; {advice}")

    def _refusing_keys(self, chunks: Iterator[Chunk]) -> Iterator[Chunk]:
        """A column that begins with one value for each series may turn out to be a key."""
        roles, top, fewest = self.roles, self._search.series[:_TOP_ROWS].tolist(), _TIED_ROWS
        pairs = {j: {*zip(top, own, strict=False)} for j, own in self._search.rows.columns.items()}
        steady = {j for j in pairs if len(pairs[j]) == len(set(top))} - {*roles.by, *roles.time}
        for chunk in chunks:
            if steady and self._seeks_keys and len(tied := order.tied(chunk)) > fewest:
                fewest = 2 * len(tied)  # Each search reads the file again.
                rows = self.table.rows_at(tied, {*steady, *roles.by, *roles.time, roles.target})
                self._refuse_key(rows, self._read_series(rows))
            yield chunk

    def _find_direction(self, rows: Block, series: Ints, instants: Floats) -> None:
        """By most of the first steps in time, so that one stray row gets the blame."""
        self._is_grouped = order.falls_by_groups(series, instants, len(self.roles.time))
        self._reversed = self._is_grouped or np.sign(order.steps_within(series, instants)).sum() < 0
        if self._reversed:
            self.table.note("the file is newest first: rows are learned and written oldest first")
            # A column, such as the period of the day, may show that ties stand oldest first.
            ties = np.flatnonzero(~np.diff([instants, series]).any(axis=0))[:100].tolist()
            for cells in (rows.columns[j] for j in self.roles.free if len(ties) > 8):
                self._is_grouped |= all(np.diff(values_of(cells[n : n + 2])) > 0 for n in ties)

    def _in_file_order(self) -> Iterator[Chunk]:
        table, texts = self.table, {*self.roles.time, *self.roles.by, *self._kept}
        names = [shown(table.labels[column]) for column in self._used]
        watch, gaps, self.rows_read = SentinelWatch(names), np.zeros(len(names), np.int64), 0
        for block in table.blocks({*texts, *self._used}, set(self._used) - texts):
            watch.see(values := self._read_values(block))
            gaps += np.isnan(values).sum(axis=1)
            self.rows_read += len(lines := np.array(block.lines))
            untimed, series = (np.zeros(len(lines)), [""] * len(lines)), self._read_series(block)
            instants, times = self.time.read(block) if self.time else untimed
            cells = np.array([times, *(list(block.columns[j]) for j in self._kept)], object)
            yield Chunk(lines, values[:-1].T, values[-1], instants, series, cells[0], cells[1:].T)
        if gaps[worst := gaps.argmax()] > gaps[-1]:
            table.note(f"{names[worst]} has the most gaps ({gaps[worst]:,}); --exclude drops it")
        if "none" not in table.settings.missing:
            watch.refuse_suspects(table.source)

    def _read_series(self, block: Block) -> Ints:
        if not self.roles.by:
            return np.zeros(len(block.lines), np.int64)
        columns = [list(map(str.strip, block.columns[column])) for column in self.roles.by]
        for column, cells in zip(self.roles.by, columns, strict=True):
            if "" in cells:
                problem = "the key is empty; give the row one, or leave it out"
                raise self.table.error(block.lines[cells.index("")], column, problem)
        return np.fromiter(map(self.keys.__getitem__, zip(*columns, strict=True)), np.int64)

    def _read_values(self, block: Block) -> Floats:
        """A row for each feature, and last the labels."""
        table, asked = self.table, self.table.settings
        values = np.array([read_numbers(table, block, j, asked.missing) for j in self._used])
        faulty = np.abs(values) > LARGEST  # The models check too, but do not know the line.
        if asked.on_missing == "raise":
            faulty |= np.isnan(values)
        for row, position in np.argwhere(faulty.T):
            cell = block.columns[self._used[position]][row]
            problem = f"{shown(cell)} is beyond {LARGEST:g}; mend it, or name it with --missing"
            if np.isnan(values[position, row]):
                empty = "the cell is empty" + " or NaN" * isinstance(cell, TypedNumber)
                problem = f"{shown(cell)} is a missing value" if cell.strip() else empty
                problem += "; pass --on-missing skip to go on without learning such rows"
            raise table.error(block.lines[row], self._used[position], problem)
        return values


def _without_totals(chunks: Iterator[Chunk], table: Table) -> Iterator[Chunk]:
    """Leave out a last row that has a column's sum, if that is too large or exact for chance."""
    sums, largest, following = np.zeros(1), np.zeros(1), next(chunks, None)
    while chunk := following:
        following = next(chunks, None)
        values = np.nan_to_num(np.vstack([chunk.features.T, chunk.labels]))
        above, last = values if following else values[:, :-1], values[:, -1]
        sums, largest = sums + above.sum(1), np.maximum(largest, abs(above).max(1, initial=0))
        if not following:
            is_large = np.isclose(last, sums, 1e-3, 0) & (abs(last) > 3 * largest)
            is_exact = np.isclose(last, sums, 1e-10, 0) & (abs(last) != largest)
            if is_large.any() or any(float(f"{value:.4g}") != value for value in last[is_exact]):
                table.note(f"left out {table.line_word} {chunk.lines[-1]}, the sums of the columns")
                chunk = chunk[:-1]
        if len(chunk):
            yield chunk
