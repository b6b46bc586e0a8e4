"""A Parquet file, read chunk by chunk by pyarrow."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..._base.extras import require
from .numbers import TypedNumber, TypedNumbers
from .table import BLOCK_CELLS, Block, Table, check_width

_EXACT_INTEGERS = 2**53
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")  # As pandas stores it.


class Parquet(Table):
    line_word = "row"

    def __init__(self, path: Path, source: str) -> None:
        self._arrow = require("pyarrow", extra="parquet")
        self._parquet = require("pyarrow.parquet", extra="parquet")
        self._path, self.source = path, source
        with self._opened() as file:
            names = file.schema_arrow.names
        check_width(len(names), source)
        super().__init__(source, ["" if _UNNAMED_INDEX.fullmatch(name) else name for name in names])

    @contextlib.contextmanager
    def _opened(self) -> Iterator[Any]:
        try:
            # Without a buffer, or with reading ahead, a whole row group is held in memory.
            with self._parquet.ParquetFile(
                self._path, buffer_size=1 << 16, pre_buffer=False
            ) as file:
                yield file
        except (self._arrow.ArrowException, OSError) as error:
            raise ValueError(f"{self.source} is not a readable Parquet file: {error}") from error

    def blocks(self) -> Iterator[Block]:
        size, done = max(BLOCK_CELLS // max(len(self.names), 1), 1), 0
        with self._opened() as file:
            for chunk in file.iter_batches(size, use_threads=False):
                lines = range(done + 1, done + 1 + len(chunk))
                done += len(chunk)
                if lines:
                    columns = [self._cells(column) for column in chunk.columns]
                    yield Block(lines, columns, done / file.metadata.num_rows)

    def _cells(self, column: Any) -> Sequence[str]:
        types = self._arrow.types
        if types.is_floating(column.type) or types.is_integer(column.type):
            values = column.cast("float64", safe=False).to_numpy(zero_copy_only=False)
            # Times in nanoseconds and identifiers must keep all their digits.
            if types.is_floating(column.type) or not (abs(values) > _EXACT_INTEGERS).any():
                return TypedNumbers(values)
        try:
            cells = column.cast("string").fill_null("").to_pylist()
        except (self._arrow.ArrowNotImplementedError, self._arrow.ArrowInvalid):
            return [f"<{column.type}>"] * len(column)
        return list(map(TypedNumber, cells) if types.is_decimal(column.type) else cells)
