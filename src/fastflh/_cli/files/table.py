"""What every file format is read as: named columns of cells, in blocks of rows."""

import contextlib
import math
import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, takewhile
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._base.typing import Floats, Ints

Order = Literal["time", "file", "reverse", "sort"]

MAX_COLUMNS = 10_000
BLOCK_CELLS = 50_000
_FREE_BYTES, _MOST_EXPANSION = 2**24, 200


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What the user said about a file. `None` leaves the matter to the reader."""

    target: str
    features: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    time: Sequence[str] | None = None
    known_at: str | None = None
    keep: Sequence[str] = ()
    by: Sequence[str] = ()
    missing: Sequence[str] = ()
    on_missing: Literal["raise", "skip", "impute"] = "raise"
    order: Order = "time"
    header: int | None = None  # Its line, or 0 if there is none.
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    sheet: str | None = None

    def is_code(self, cell: str) -> bool:
        return any(cell.strip().lower() == code.strip().lower() for code in self.missing)


class Spelling(NamedTuple):
    """How a file writes numbers and dates, as far as it shows."""

    decimal: str | None = None
    date_order: str | None = None
    parts: str = ""  # What each column of the time holds, such as "YW" for a year and a week.


@dataclass
class File:
    name: str
    path: Path  # Where its content is now, which may be a copy.
    cleanup: contextlib.ExitStack
    packed_size: float = math.inf

    def check_unpacked(self, size: int) -> None:
        if size > _FREE_BYTES + _MOST_EXPANSION * self.packed_size:
            limit = f"the limit of {_FREE_BYTES >> 20} MiB plus {_MOST_EXPANSION} times its size"
            advice = "if that is meant, save it as plain CSV"
            raise ValueError(f"{self.name} unpacks to more than {limit}; {advice}")

    @contextlib.contextmanager
    def reading(self, kind: str) -> Iterator[None]:
        try:
            yield
        except (MemoryError, ImportError):
            raise
        except Exception as error:  # A damaged file raises whatever the libraries beneath do.
            raise ValueError(f"{self.name} is not a readable {kind}: {error}") from error


class Block(NamedTuple):
    """Consecutive data rows, by column."""

    lines: Sequence[int]
    columns: Mapping[int, Sequence[str]]


@dataclass(frozen=True)
class Chunk:
    """Rows as numbers. `instants` grow with time, or are all 0. `series` numbers each row's key."""

    lines: Ints
    features: Floats
    labels: Floats
    instants: NDArray[Any]
    series: Ints
    times: NDArray[np.object_]
    kept: NDArray[np.object_]  # The cells of the columns to keep, and last of any known-at column.

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Chunk":
        return Chunk(*(array[rows] for array in vars(self).values()))

    @staticmethod
    def joined(chunks: Sequence["Chunk"]) -> "Chunk":
        return Chunk(*(np.concatenate([vars(c)[name] for c in chunks]) for name in vars(chunks[0])))


class Table(ABC):
    """The data rows of a file. `notes` tells the user what was done to find them."""

    line_word, separator, header_advice = "line", "", ""
    _possible_header = 0  # The line of a first row that was taken for data.
    progress = 0.0  # The share of the file that has been read.
    spelling = Spelling()
    index: Collection[int] = ()  # The columns that pandas stored as its index.
    time_index: int | None = None  # The one of those that may be a time.
    has_marks = True  # Whether any cell may have a decimal point or comma.

    def __init__(self, file: File, settings: Settings) -> None:
        self.file, self.source, self.settings = file, file.name, settings
        self.notes: list[str] = []
        self.unreadable: dict[int, str] = {}  # Why a column cannot be used, with {} for its name.
        self.names = [" ".join(name.split()) for name in self._open()]

    @abstractmethod
    def _open(self) -> list[str]:
        """Find the table, and return the names of its columns."""

    @abstractmethod
    def blocks(self, columns: Collection[int], numbers: Collection[int] = ()) -> Iterator[Block]:
        """The rows from the start, in blocks of at least one. `numbers` may come converted."""

    @cached_property
    def first_block(self) -> Block:
        for block in self.blocks(range(len(self.names))):
            return block
        raise ValueError(f"{self.source} has no data rows")

    def search(self, columns: Collection[int]) -> Iterator[Block]:
        """The first block, which settles most questions, and only then all from the start."""
        yield self.first_block
        yield from self.blocks(columns)

    def rows_at(self, lines: Ints, columns: Collection[int]) -> Block:
        cells = {column: list[str]() for column in sorted(columns)}
        for block in takewhile(lambda own: own.lines[0] <= lines.max(), self.blocks(columns)):
            for column, own in cells.items():
                own += compress(block.columns[column], np.isin(block.lines, lines))
        return Block(sorted(lines.tolist()), cells)

    @cached_property
    def labels(self) -> list[str]:
        """A distinct name for each column."""
        counts, labels = Counter(self.names), []
        for number, name in enumerate(self.names, 1):
            label = f"{name} (column {number})" if counts[name] > 1 else name
            labels.append(label if name else f"column {number}")
        return labels

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def error(self, line: int, column: int | None, problem: str) -> ValueError:
        place = f"{self.source}, {self.line_word} {line}"
        if column is not None:
            name = self.names[column]
            place += f", column {column + 1}" + (f" ({shown(name)})" if name else "")
        if line == self._possible_header:
            problem += f"; if this is the header, pass --header {line}"
        return ValueError(f"{place}: {problem}")

    def _check_width(self, width: int, line: int) -> None:
        if width > MAX_COLUMNS:
            problem = f"{width:,} columns are more than the limit of {MAX_COLUMNS:,}"
            raise self.error(line, None, problem)


def name_key(name: str) -> str:
    """A column's name without regard to case, spaces, hyphens, underscores and a comment mark."""
    text = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"^[#%/]{1,2} ?(?=\w)|[\s_\-\u200b\ufeff]+", "", text)


def shown(cell: str) -> str:
    """A cell as a message quotes it: short, and with control characters escaped."""
    cell = cell.strip()
    return repr(cell if len(cell) <= 50 else cell[:47] + "...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
