"""Where a run stopped, so that tomorrow's run can tell which rows it has learned already."""

import hashlib
from dataclasses import dataclass, field

import numpy as np

from ..._base.typing import Floats
from .stream import Chunk, TableStream
from .table import counted

_OPENING_ROWS = 64
_TELLING_ROWS = 8  # Fewer rows than this may well equal those of some older file by chance.
_FILES = 100


@dataclass
class Bookmark:
    """The last row learned. Its fields are plain data, for JSON.

    With a time column, that row is found by its time. Otherwise a file is recognised by its first
    rows, which covers a file that is given twice and one that has grown.
    """

    scale: str | None = None  # Of the time column, if it can be compared between files.
    key: float | None = None
    time: str = ""
    rows_at_key: int = 0
    has_ties: bool = False
    last_row: str = ""
    file_rows: int = 0
    openings: list[tuple[int, str]] = field(default_factory=list)

    def count_learned(self, stream: TableStream) -> int:
        """How many rows at the start of the stream were learned before."""
        if self.key is not None and _scale(stream) is not None:
            if _scale(stream) != self.scale:
                raise ValueError(
                    f"the state's times are {self.scale}, but those of {stream.table.source} are "
                    f"{_scale(stream)}; pass --on-repeat learn if all its rows are new"
                )
            return self._count_by_time(stream, self.key)
        return self._count_by_content(stream)

    def open(self, stream: TableStream, skipped: int) -> None:
        """Begin a file whose first `skipped` rows were learned before."""
        if self.scale != _scale(stream):
            self.scale, self.key = _scale(stream), None
        self._position = skipped
        self._opening = _first_rows(stream)
        self._earlier = self.openings[-_FILES:]

    def advance(self, chunk: Chunk) -> None:
        self._position += len(chunk)
        self.file_rows = self._position
        self.last_row = _digest(_values(chunk[-1:]))
        opening = self._opening[: self.file_rows]
        self.openings = [*self._earlier, (len(opening), _digest(opening))]
        if self.scale is not None:
            key = chunk.keys[-1].item()
            self.has_ties |= bool(chunk.keys[0] == self.key or (np.diff(chunk.keys) == 0).any())
            self.rows_at_key *= key == self.key
            self.rows_at_key += int((chunk.keys == key).sum())
            self.key, self.time = key, chunk.times[-1]

    def _count_by_time(self, stream: TableStream, key: float) -> int:
        before = same = 0
        for chunk in stream:
            before += int((chunk.keys < key).sum())
            same += int((chunk.keys == key).sum())
            if chunk.keys[-1] > key:
                break
        # Where rows share a time, a file that starts with that time may continue it or repeat it.
        if before or not self.has_ties or self._is_last_row(stream, self.rows_at_key):
            return before + min(same, self.rows_at_key)
        return 0

    def _count_by_content(self, stream: TableStream) -> int:
        opening = _first_rows(stream)
        for age, (rows, digest) in enumerate(reversed(self.openings)):
            if (age == 0 or rows >= _TELLING_ROWS) and _digest(opening[:rows]) == digest:
                if age == 0 and self._is_last_row(stream, self.file_rows):
                    return self.file_rows
                raise ValueError(
                    f"{stream.table.source} starts with {counted(rows, 'row')} that the state has "
                    "learned, and without a time column the first new row cannot be found; "
                    "give only new rows, or pass --on-repeat learn"
                )
        return 0

    def _is_last_row(self, stream: TableStream, number: int) -> bool:
        for chunk in stream:
            if number <= len(chunk):
                return _digest(_values(chunk[number - 1 : number])) == self.last_row
            number -= len(chunk)
        return False


def _scale(stream: TableStream) -> str | None:
    if stream.time is None or not stream.by_time or stream.time.scale == "times of day":
        return None
    return stream.time.scale


def _values(chunk: Chunk) -> Floats:
    return np.column_stack([chunk.features, chunk.labels])


def _first_rows(stream: TableStream) -> Floats:
    parts = []
    for chunk in stream:
        parts.append(_values(chunk[:_OPENING_ROWS]))
        if sum(map(len, parts)) >= _OPENING_ROWS:
            break
    return np.concatenate(parts)[:_OPENING_ROWS]


def _digest(values: Floats) -> str:
    # By text, because NaN has many bit patterns. Adding 0 turns -0 into 0.
    return hashlib.sha256(repr((values + 0.0).tolist()).encode()).hexdigest()[:32]
