"""When each row came and when its label became known, for `--delay 5s` and `--known-at`."""

import contextlib
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._io.times import Kind, Times
from ..._models.model import Model
from ..._models.timing import Timing
from ..files import Chunk, TableStream
from ..files.numbers import is_missing, spell_all
from ..files.order import is_repeated_hour
from ..files.table import Block, Table, shown
from ..files.times import TimeReader
from .timeline import UNIX_EPOCH, has_offset

UNITS = {"ms": 10**6, "s": 10**9, "min": 60 * 10**9, "h": 3600 * 10**9, "d": 86_400 * 10**9}

# Nanoseconds from 1970 reach a little further than this, in 64 bits.
_FIRST, _LAST = np.array(["1678", "2262"], "M8[ns]").view(np.int64).tolist()
_KINDS = {
    "numbers": Kind.NUMBERS,
    "dates": Kind.DATES_WITHOUT_A_ZONE,
    "dates with an offset": Kind.DATES_WITH_A_ZONE,
}
_BEYOND_MICROSECONDS = re.compile(r"\.\d{6}(\d+)")


@dataclass(frozen=True)
class Duration:
    nanoseconds: int

    @classmethod
    def parse(cls, text: str) -> "Duration | None":
        found = re.fullmatch(rf"(\d*\.?\d+) ?({'|'.join(UNITS)})", text)
        return cls(round(Fraction(found[1]) * UNITS[found[2]])) if found else None

    def __str__(self) -> str:
        whole = (unit for unit in reversed(UNITS) if self.nanoseconds % UNITS[unit] == 0)
        unit = next(whole, "ms")
        return spell_all(np.array([self.nanoseconds / UNITS[unit]]))[0] + unit


class Clock:
    """Times rows by a duration, or else by the known-at column.

    All times are of one `kind`, which an earlier run may have set. Dates and times of day are
    counted in nanoseconds, and whole numbers stay whole: rounding would make a label known early.
    """

    def __init__(self, stream: TableStream, duration: Duration | None, kind: str | None) -> None:
        self._stream, self._duration, self.kind = stream, duration, kind
        table, roles = stream.table, stream.roles
        if stream.time is None:
            flag = f"--delay {duration}" if duration else "--known-at"
            raise ValueError(
                f"{flag} needs each row's time, and {table.source} has none; name it with --time, "
                "or give --delay as a number of rows"
            )
        self._scale = stream.time.scale
        if duration and self._scale == "numbers":
            raise ValueError(
                f"the times in {shown(table.labels[roles.time[0]])} are plain numbers, so "
                f"{duration} has no unit to go by; write them as dates, or add a column of each "
                "label's time in the same numbers and name it with --known-at"
            )
        if roles.known_at:
            self._column = _KnownAt(stream)

    def timing(self, chunk: Chunk, model: Model) -> Timing:
        """The times of one series' next rows, or an error that names a line."""
        column = self._stream.roles.time[0]
        time = self._exact(self._scale, chunk.instants, chunk.times.tolist(), chunk.lines, column)
        if self._scale == "dates":
            for row in np.flatnonzero((time <= _FIRST) | (time >= _LAST)):
                problem = "late labels need dates from 1678 to 2261; give --delay in rows"
                raise self._stream.table.error(chunk.lines[row], column, problem)
        time = self._never_falling(time, chunk, model)
        kind = _KINDS.get(self.kind or "", Kind.DURATIONS)
        if self._duration is None:
            return Timing(time, self._known_at(time, chunk), kind)
        wait = min(self._duration.nanoseconds, _LAST)
        return Timing(time, np.minimum(time, _LAST - wait) + wait, kind)

    @staticmethod
    def arguments(timing: Timing) -> dict[str, Any]:
        """Those of `Model.run`. They keep their kind, so a loaded state goes on in Python too."""
        time = Times(timing.time, timing.kind, np.zeros(len(timing.time), bool))
        return {"time": time, "known_at": time._replace(values=timing.known_at)}

    def _exact(
        self, scale: str, instants: NDArray[Any], texts: list[str], lines: Any, column: int
    ) -> NDArray[Any]:
        """The reader's instants, with the digits that only its texts have kept."""
        for line, text in zip(lines, texts, strict=True):
            kind = f"{scale} with an offset" if has_offset(text) else scale
            self.kind = self.kind or kind
            if kind != self.kind:
                problem = f"the times so far are {self.kind}, but here {kind}, such as {text}"
                raise self._stream.table.error(line, column, f"{problem}; write them all alike")
        if scale == "numbers":
            with contextlib.suppress(ValueError, OverflowError):
                return np.array(texts, np.int64)
            return instants
        since = instants - UNIX_EPOCH if scale == "dates" else instants
        time: NDArray[Any] = 1000 * since.clip(_FIRST // 1000, _LAST // 1000)
        if _BEYOND_MICROSECONDS.search(" ".join(texts)):
            digits = map(_BEYOND_MICROSECONDS.search, texts)
            time += [int(found[1].ljust(3, "0")) if found else 0 for found in digits]
        return time

    def _never_falling(self, time: NDArray[Any], chunk: Chunk, model: Model) -> NDArray[Any]:
        """Time stands still in an hour that the clocks repeat, so that labels are only later."""
        latest: NDArray[Any] = np.maximum.accumulate(time)
        if (clock := model._read_clock()).kind and clock.now > time[0].item():
            latest = np.maximum(latest, clock.now if self._scale == "numbers" else int(clock.now))
        for row in np.flatnonzero(time != latest):
            if not is_repeated_hour(chunk.times[row], (latest[row] - time[row]) / 1000):
                problem = (
                    f"{chunk.times[row]} is before a row that was learned already, and late labels "
                    "need a time that never falls; sort the rows, or give --delay in rows"
                )
                raise self._stream.table.error(
                    chunk.lines[row], self._stream.roles.time[0], problem
                )
        return latest

    def _known_at(self, time: NDArray[Any], chunk: Chunk) -> NDArray[Any]:
        table, cells, column = self._stream.table, chunk.kept[:, -1], self._column.number
        is_given = self._column.is_filled(cells)
        for row in np.flatnonzero(~is_given & ~np.isnan(chunk.labels)):
            problem = "the row has a label, but not its time; give both or neither"
            raise table.error(chunk.lines[row], column, problem)
        if not is_given.any():
            return time
        reader, lines = self._column.reader, chunk.lines[is_given].tolist()
        instants, texts = reader.read(Block(lines, {column: cells[is_given].tolist()}))
        given = self._exact(reader.scale, instants, texts, lines, column)
        known_at = time.astype(np.result_type(time, given))
        known_at[is_given] = given
        for row in np.flatnonzero(known_at < time):
            problem = f"{shown(cells[row])} is before the row's time, {chunk.times[row]}; "
            if is_repeated_hour(chunk.times[row], 0):
                problem += "where the clocks repeat an hour, write the times in UTC or with offsets"
            else:
                problem += "--known-at takes the time at which a label became known"
            raise table.error(chunk.lines[row], column, problem)
        return known_at


class _KnownAt(Table):
    """The known-at column without its gaps, which a reader of times would refuse."""

    def __init__(self, stream: TableStream) -> None:
        self._whole, self._kinds = stream.table, stream.roles.kinds
        super().__init__(stream.table.file, stream.table.settings)
        self.line_word, self.spelling = stream.table.line_word, stream.table.spelling
        (self.number,) = stream.roles.known_at

    def _open(self) -> list[str]:
        return self._whole.names

    @cached_property
    def reader(self) -> TimeReader:
        return _KnownAtReader(self, [self.number], self._kinds, "")

    def is_filled(self, cells: Iterable[str]) -> NDArray[np.bool_]:
        return np.array([not (is_missing(cell) or self.settings.is_code(cell)) for cell in cells])

    def blocks(self, columns: Collection[int], numbers: Collection[int] = ()) -> Iterator[Block]:
        for block in self._whole.blocks([self.number]):
            is_filled = self.is_filled(cells := block.columns[self.number])
            if lines := list(compress(block.lines, is_filled)):
                yield Block(lines, {self.number: list(compress(cells, is_filled))})


class _KnownAtReader(TimeReader):
    advice = "mend it, or name it with --missing if its row has no label"
