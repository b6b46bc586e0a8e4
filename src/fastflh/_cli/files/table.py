"""What every file format is read as: named columns of cells, in blocks of rows."""

import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

Order = Literal["time", "file", "reverse"]

MAX_COLUMNS = 10_000
BLOCK_CELLS = 50_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What the user said about a file. `None` leaves the matter to the reader."""

    target: str
    features: Sequence[str] | None = None
    exclude: Sequence[str] = ()
    time: Sequence[str] | None = None
    keep: Sequence[str] = ()
    missing: Sequence[str] = ()
    on_missing: Literal["raise", "skip"] = "raise"
    order: Order = "time"
    header: int | None = None  # Its line, or 0 if there is none.
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    encoding: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Block:
    """Consecutive data rows, by column. `progress` is the share of the file read, from 0 to 1."""

    lines: Sequence[int]
    columns: Sequence[Sequence[str]]
    progress: float


class Table(ABC):
    """The data rows of a file. `notes` tells the user what was done to find them."""

    line_word = "line"

    def __init__(self, source: str, names: Sequence[str]) -> None:
        self.source = source
        self.names = [" ".join(name.split()) for name in names]
        self.notes: list[str] = []
        self.separator: str | None = None
        self.header_advice = ""

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """Read the rows from the start. No block is empty."""

    @cached_property
    def first_block(self) -> Block:
        for block in self.blocks():
            return block
        raise ValueError(f"{self.source} has no data rows")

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


def name_key(name: str) -> str:
    """A column's name without regard to letter case, spaces, hyphens and underscores."""
    return re.sub(r"[\s_\-\u200b\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold())


def shown(cell: str) -> str:
    """A cell as a message quotes it: short, and with control characters escaped."""
    cell = cell.strip()
    return repr(cell if len(cell) <= 50 else cell[:47] + "...")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
