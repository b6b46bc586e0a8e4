"""What every file format is read as: named columns of cells, in blocks of rows."""

import contextlib
import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Literal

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


@dataclass(frozen=True)
class Spelling:
    """How a file writes numbers and dates, as far as it shows."""

    decimal: str | None = None
    date_order: str | None = None
    parts: str = ""  # What each column of the time holds, such as "YW" for a year and a week.


@dataclass(frozen=True)
class Selection:
    """The columns to read. `numbers` may come converted, with `mark` as their decimal mark.

    With no `mark`, a column may come empty if no cell of it has a point or a comma.
    """

    texts: Collection[int]
    numbers: Collection[int] = ()
    mark: str | None = "."


@dataclass(frozen=True)
class Block:
    """Consecutive data rows, by column. `progress` is the share of the file read, from 0 to 1."""

    lines: Sequence[int]
    columns: Mapping[int, Sequence[str]]
    progress: float


@dataclass(frozen=True)
class Chunk:
    """Rows as numbers. `instants` grow with time, or are all 0. `series` numbers each row's key.

    `kept` has the cells of the columns to keep, and last those of any known-at column.
    """

    lines: Ints
    features: Floats
    labels: Floats
    instants: NDArray[Any]
    series: Ints
    times: NDArray[np.object_]
    kept: NDArray[np.object_]
    progress: float

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, rows: slice | NDArray[Any]) -> "Chunk":
        return replace(self, **{name: getattr(self, name)[rows] for name in _BY_ROW})

    @staticmethod
    def joined(chunks: Sequence["Chunk"]) -> "Chunk":
        arrays: Any = {name: np.concatenate([vars(c)[name] for c in chunks]) for name in _BY_ROW}
        return replace(chunks[-1], **arrays)


_BY_ROW = [field.name for field in fields(Chunk) if field.name != "progress"]


class Table(ABC):
    """The data rows of a file. `notes` tells the user what was done to find them."""

    line_word = "line"

    def __init__(self, source: str, names: Sequence[str]) -> None:
        self.source = source
        self.names = [" ".join(name.split()) for name in names]
        self.notes: list[str] = []
        self.separator: str | None = None
        self.header_advice = ""
        self.index: set[int] = set()  # The columns that pandas stored as its index.
        self.time_index: int | None = None  # The one of those that may be a time.
        self.nested: set[int] = set()  # Those whose cells are lists or records, and are not read.
        self.formulas: set[int] = set()  # Those with formulas that were saved without values.

    @abstractmethod
    def blocks(self, selection: Selection) -> Iterator[Block]:
        """Read the rows from the start. No block is empty."""

    @cached_property
    def first_block(self) -> Block:
        for block in self.blocks(Selection(range(len(self.names)))):
            return block
        raise ValueError(f"{self.source} has no data rows")

    def search(self, selection: Selection) -> Iterator[Block]:
        """The first block, which settles most questions, and only then all from the start."""
        yield self.first_block
        yield from self.blocks(selection)

    @cached_property
    def labels(self) -> list[str]:
        """A distinct name for each column."""
        repeated = {name for name, count in Counter(self.names).items() if count > 1}
        return [
            f"column {number}"
            if not name
            else f"{name} (column {number})"
            if name in repeated
            else name
            for number, name in enumerate(self.names, 1)
        ]

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def error(self, line: int, column: int | None, problem: str) -> ValueError:
        place = f"{self.source}, {self.line_word} {line}"
        if column is not None:
            name = self.names[column]
            place += f", column {column + 1}" + (f" ({shown(name)})" if name else "")
        return ValueError(f"{place}: {problem}")


def check_width(width: int, place: str) -> None:
    if width > MAX_COLUMNS:
        raise ValueError(f"{place}: {width:,} columns are more than the limit of {MAX_COLUMNS:,}")


def check_unpacked(size: int, packed_size: float, source: str) -> None:
    if size > _FREE_BYTES + _MOST_EXPANSION * packed_size:
        raise ValueError(
            f"{source} unpacks to more than the limit of {_FREE_BYTES >> 20} MiB plus "
            f"{_MOST_EXPANSION} times its size; if that is meant, save it as plain CSV"
        )


@contextlib.contextmanager
def reading(source: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except Exception as error:  # A damaged file raises whatever the libraries beneath do.
        raise ValueError(f"{source} is not a readable {kind}: {error}") from error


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
