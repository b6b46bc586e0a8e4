"""A Parquet file, read by pyarrow, with the index that pandas keeps in it."""

import contextlib
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from ..._base.extras import require
from .numbers import TypedNumber, TypedNumbers
from .table import BLOCK_CELLS, Block, Table

_EXACT_INTEGERS = 2**53
_BLOCK_BYTES, _SAMPLE_BYTES = 1 << 24, 1 << 27


class Parquet(Table):
    line_word = "row"

    def _open(self) -> list[str]:
        self._arrow = require("pyarrow", extra="parquet")
        self._bytes = self.file.cleanup.enter_context(self._arrow.OSFile(str(self.file.path)))
        with self._reader() as reader:
            self._schema, self._metadata = reader.schema_arrow, reader.metadata
            frame, stored = self._schema.pandas_metadata or {}, self._schema.names
            index, described = frame.get("index_columns", []), frame.get("columns", [])
            self._dtypes = {each.get("field_name"): each.get("numpy_type") for each in described}
            names = ["" if re.fullmatch(r"__index_level_\d+__", name) else name for name in stored]
            for level in index:  # Of a range, only its ends and its step are stored.
                if isinstance(level, dict) and (level["name"] or level["step"] < 0):
                    self._range = range(level["start"], level["stop"], level["step"])
                    # Rows may have been dropped or added since.
                    if len(self._range) == self._metadata.num_rows:
                        names.append(str(level["name"] or ""))
        self._check_width(len(names), 1)
        self.file.check_unpacked(self._metadata.num_rows)
        for j, field in enumerate(self._schema):
            is_nested = self._arrow.types.is_nested(getattr(field.type, "storage_type", field.type))
            if is_nested and not str(self._dtypes.get(field.name)).startswith("interval"):
                self.unreadable[j] = "{} is nested, and only plain values are read"
        levels = [j for j in range(len(names)) if j >= len(stored) or stored[j] in index]
        self.index = {j for j in levels if len(levels) == 1 or not names[j]}
        for j in self.index:  # Whole numbers without a name are what is left of row numbers.
            if names[j] or (j < len(stored) and "int" not in str(self._schema[j].type)):
                self.time_index = j
        return names

    @contextlib.contextmanager
    def _reader(self, **options: Any) -> Iterator[Any]:
        opened = require("pyarrow.parquet", extra="parquet").ParquetFile
        with self.file.reading("Parquet file"):
            # Without a buffer, or with reading ahead, a whole row group is held in memory.
            yield opened(self._bytes, buffer_size=1 << 16, pre_buffer=False, **options)

    def blocks(self, columns: Collection[int], numbers: Collection[int] = ()) -> Iterator[Block]:
        stored, done = self._schema.names, 0
        read = [j for j in sorted(columns) if j < len(stored) and j not in self.unreadable]
        names = list(dict.fromkeys(stored[j] for j in read))
        namesakes = {j: stored[:j].count(stored[j]) for j in read}
        size = self._block_rows(set(names), reads_all=bool(numbers))
        with self._reader() as reader:
            for batch in filter(len, reader.iter_batches(size, columns=names, use_threads=False)):
                start, done = done, done + len(batch)
                cells: dict[int, Sequence[str]] = dict.fromkeys(columns, ["<nested>"] * len(batch))
                for j in read:
                    place = batch.schema.get_all_field_indices(stored[j])[namesakes[j]]
                    cells[j] = self._cells(batch[place], str(self._dtypes.get(stored[j])))
                if len(stored) in cells:
                    cells[len(stored)] = list(map(str, self._range[start:done]))
                self.progress = done / self._metadata.num_rows
                yield Block(range(start + 1, done + 1), cells)

    def _block_rows(self, names: set[str], *, reads_all: bool) -> int:
        """Few if a text is long: a dictionary holds it once, however many rows repeat it."""
        groups = range(self._metadata.num_row_groups)
        columns, group_of = range(self._metadata.num_columns), self._metadata.row_group
        every = (group.column(j) for group in map(group_of, groups) for j in columns)
        parts = [part for part in every if part.path_in_schema in names]
        sizes = [part.total_uncompressed_size for part in parts]
        # A sample unpacks a page of each column, which is at most a group's part of it.
        self.file.check_unpacked(sum(sizes) if reads_all else max(sizes, default=0) - _SAMPLE_BYTES)
        texts = {part.path_in_schema for part in parts if part.physical_type == "BYTE_ARRAY"}
        coded = texts - {part.path_in_schema for part in parts if not part.has_dictionary_page}
        lengths, longest = require("pyarrow.compute", extra="parquet").binary_length, 1
        with self._reader(read_dictionary=list(coded)) as reader:
            for group in groups if texts else ():
                for column in next(reader.iter_batches(1, [group], list(texts), False), ()):
                    # A decimal is stored as bytes too, but has no length.
                    with contextlib.suppress(self._arrow.ArrowNotImplementedError):
                        found = lengths(getattr(column, "dictionary", column)).fill_null(0)
                        longest = max([longest, *found.unique().to_pylist()])
        return max(min(BLOCK_CELLS, _BLOCK_BYTES // longest) // max(len(names), 1), 1)

    def _cells(self, column: Any, dtype: str) -> Sequence[str]:
        """`dtype` is the column's type in pandas."""
        types, column = self._arrow.types, getattr(column, "storage", column)
        if types.is_struct(column.type):
            column = column.field("left")
        elif dtype.startswith("period["):
            periods = require("pandas", extra="pandas").PeriodIndex.from_ordinals
            starts = periods(column.fill_null(-(2**63)).to_numpy(), freq=dtype[7:-1]).to_timestamp()
            return list(starts.astype(str).fillna(""))
        if types.is_floating(column.type):
            return TypedNumbers(column.to_numpy(zero_copy_only=False))
        if types.is_integer(column.type):
            values = column.cast("float64", safe=False).to_numpy(zero_copy_only=False)
            # Times in nanoseconds and identifiers must keep all their digits.
            if not (abs(values) > _EXACT_INTEGERS).any():
                return TypedNumbers(values)
        if "binary" in str(column.type):
            # Old writers store text as bytes. Other bytes, such as a UUID's, become hexadecimal.
            texts = {c: (c or b"").decode(errors="surrogateescape") for c in column.to_pylist()}
            return [texts[c] if texts[c].isprintable() else c.hex() for c in column.to_pylist()]
        try:
            cells = column.cast("string").fill_null("").to_pylist()
        except (self._arrow.ArrowNotImplementedError, self._arrow.ArrowInvalid):
            if not types.is_timestamp(column.type):
                return [f"<{column.type}>"] * len(column)
            # This machine lacks its zone, but the instants are stored in UTC.
            times = column.cast(self._arrow.timestamp(column.type.unit)).cast("string")
            return [f"{time}Z" if time else "" for time in times.to_pylist()]
        return list(map(TypedNumber, cells) if types.is_decimal(column.type) else cells)
