"""Where a series stopped, so that tomorrow's run can tell which rows it has learned already."""

import dataclasses
import hashlib
import math
import zlib
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from ..._base.typing import Floats, Ints
from ..._io.calendar import DAY
from ..files import Chunk, TableStream
from ..files.order import is_repeated_hour
from ..files.table import counted
from .timeline import has_offset

_OPENING_ROWS = _TAIL_ROWS = 64
_TELLING_BITS = 20  # Rows that agree in less may do so by chance.
_TELLING_ROWS = 8  # Fewer rows than this may well equal those of some older file by chance.
_FILES = 100


@dataclass(frozen=True)
class Bookmark:
    """The last row learned. Its fields are plain data, for JSON.

    With a time column, that row is found by its time. Otherwise a file is recognised by its first
    rows, if it is given twice or has grown, or else by holding the last rows learned.
    """

    scale: str | None = None  # Of the time column, if it can be compared between files.
    instant: float | None = None
    time: str = ""
    rows_at_instant: int = 0
    has_ties: bool = False
    last_row: str = ""
    file_rows: int = 0
    openings: list[tuple[int, str]] = field(default_factory=list)
    tail: list[int] = field(default_factory=list)  # The hashes of the last rows, if it has no time.


class _Passage:
    """A series' rows in today's file, from the first on."""

    def __init__(self, mark: Bookmark, stream: TableStream) -> None:
        scale = _scale(stream)
        if scale != mark.scale:
            mark = dataclasses.replace(mark, scale=scale, instant=None)
        self._mark = mark
        self._rows = 0
        self._opening = np.empty((0, len(stream.roles.features) + 1))

    def pass_over(self, chunk: Chunk) -> None:
        if self._rows < _OPENING_ROWS:
            first = _values(chunk[: _OPENING_ROWS - self._rows])
            self._opening = np.concatenate([self._opening, first])
        self._rows += len(chunk)


class Reading(_Passage):
    """Where the rows that are learned leave the bookmark."""

    def __init__(self, mark: Bookmark, stream: TableStream) -> None:
        super().__init__(mark, stream)
        # Times tell the files of a key apart, and thousands of keys must not keep a hundred each.
        self._files = 0 if self._mark.scale and stream.roles.by else _FILES
        self._last: Chunk | None = None

    def learn(self, chunk: Chunk) -> None:
        self.pass_over(chunk)
        self._last, mark, instants = chunk[np.array([-1])], self._mark, chunk.instants
        if mark.scale is not None:
            instant = instants[-1].item()
            has_ties = bool(instants[0] == mark.instant or (np.diff(instants) == 0).any())
            earlier = mark.rows_at_instant if instant == mark.instant else 0
            self._mark = dataclasses.replace(
                mark,
                instant=instant,
                time=chunk.times[-1],
                rows_at_instant=earlier + int((instants == instant).sum()),
                has_ties=mark.has_ties or has_ties,
            )
        else:
            tail = [*mark.tail, *_hashes(chunk[-_TAIL_ROWS:]).tolist()]
            self._mark = dataclasses.replace(mark, tail=tail[-_TAIL_ROWS:])

    def bookmark(self) -> Bookmark:
        if self._last is None:
            return self._mark
        openings = [*self._mark.openings, (len(self._opening), _digest(self._opening))]
        return dataclasses.replace(
            self._mark,
            last_row=_digest(_values(self._last)),
            file_rows=self._rows,
            openings=openings[-1 - self._files :],
        )


class Overlap(_Passage):
    """Counts the rows at the start of a series that its bookmark has passed."""

    def __init__(self, mark: Bookmark, stream: TableStream) -> None:
        self._table, scale = stream.table, _scale(stream)
        if mark.instant is not None and scale not in (None, mark.scale):
            raise ValueError(
                f"the state's times are {mark.scale}, but those of {self._table.source} are "
                f"{scale}; pass --on-repeat learn if all its rows are new"
            )
        super().__init__(mark, stream)
        self._before = self._same = 0
        self._is_second_pass = False  # Of an hour that the clocks repeat.
        self._last_rows: set[int] = set()  # The numbers of rows that equal the last one learned.
        self._recent: list[int] = []  # The hashes of the rows before the next chunk.
        self._tail_end = 0  # How many rows lead up to the end of the bookmark's tail.

    def pass_over(self, chunk: Chunk) -> None:
        mark = self._mark
        for number in (mark.rows_at_instant, mark.file_rows):
            row = number - 1 - self._rows
            if 0 <= row < len(chunk) and _digest(_values(chunk[row : row + 1])) == mark.last_row:
                self._last_rows.add(number)
        if mark.instant is not None:
            is_near = not self._rows and chunk.instants[0] <= mark.instant + DAY
            if is_near and has_offset(chunk.times[0]) != has_offset(mark.time):
                raise ValueError(
                    f"the state ends at {mark.time}, and {self._table.source} starts at "
                    f"{chunk.times[0]}, but only one has an offset; write the times alike, or pass "
                    "--on-repeat learn if all its rows are new"
                )
            if not self._rows and is_repeated_hour(
                chunk.times[0], mark.instant - chunk.instants[0]
            ):
                rows = _values(chunk[chunk.instants <= mark.instant])
                self._is_second_pass = mark.last_row not in map(_digest, rows[:, None])
            self._before += int((chunk.instants < mark.instant).sum())
            self._same += int((chunk.instants == mark.instant).sum())
        elif mark.tail and not self._tail_end:
            self._find_tail(_hashes(chunk))
        super().pass_over(chunk)

    def _find_tail(self, hashes: Ints) -> None:
        tail, rows = self._mark.tail, [*self._recent, *hashes.tolist()]
        bits = {row: math.log2(len(tail) / count) for row, count in Counter(tail).items()}
        for place in np.flatnonzero(hashes == tail[-1]).tolist():
            end = len(self._recent) + place + 1
            own = rows[max(end - len(tail), 0) : end]
            if own == tail[-len(own) :] and sum(map(bits.__getitem__, own)) >= _TELLING_BITS:
                self._tail_end = self._rows + place + 1
                break
        self._recent = rows[-_TAIL_ROWS:]

    def is_settled(self) -> bool:
        """Whether further rows cannot change the count."""
        if self._mark.instant is not None:
            return self._rows > self._before + self._same
        return self._rows >= max(_OPENING_ROWS, self._mark.file_rows) + _TAIL_ROWS

    def count(self) -> int:
        mark = self._mark
        if self._is_second_pass:
            return 0
        if mark.instant is not None:
            # Where rows share a time, a file that starts with it may continue it or repeat it.
            repeats = self._before or not mark.has_ties or mark.rows_at_instant in self._last_rows
            return self._before + min(self._same, mark.rows_at_instant) if repeats else 0
        if (age := self._repeated_file()) == 0 and mark.file_rows in self._last_rows:
            return mark.file_rows
        if age is None or self._tail_end:
            return self._tail_end
        raise ValueError(
            f"{self._table.source} starts with {counted(mark.openings[-1 - age][0], 'row')} that "
            "the state has learned, and without a time column the first new row cannot be found; "
            "give only new rows, or pass --on-repeat learn"
        )

    def _repeated_file(self) -> int | None:
        """How many files ago one began as this does."""
        for age, (rows, digest) in enumerate(reversed(self._mark.openings)):
            if (age == 0 or rows >= _TELLING_ROWS) and _digest(self._opening[:rows]) == digest:
                return age
        return None


def _scale(stream: TableStream) -> str | None:
    if stream.time is None or not stream.by_time or stream.time.scale == "times of day":
        return None
    return stream.time.scale


def _values(chunk: Chunk) -> Floats:
    return np.column_stack([chunk.features, chunk.labels])


def _hashes(chunk: Chunk) -> Ints:
    rows = np.ascontiguousarray(np.nan_to_num(_values(chunk), nan=np.inf) + 0.0, "<f8")
    return np.array(list(map(zlib.crc32, rows)), np.int64)


def _digest(values: Floats) -> str:
    # By text, because NaN has many bit patterns. Adding 0 turns -0 into 0.
    return hashlib.sha256(repr((values + 0.0).tolist()).encode()).hexdigest()[:32]
