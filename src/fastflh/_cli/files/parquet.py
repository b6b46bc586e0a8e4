"""A Parquet file, read by pyarrow, with the index that pandas keeps in it."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..._base.extras import require
from .numbers import TypedNumber, TypedNumbers
from .table import BLOCK_CELLS, Block, Selection, Table, check_unpacked, check_width, reading

_EXACT_INTEGERS = 2**53
_BLOCK_BYTES, _SAMPLE_BYTES = 1 << 24, 1 << 27
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


class Parquet(Table):
    line_word = "row"

    def __init__(
        self, path: Path, source: str, packed_size: int, cleanup: contextlib.ExitStack
    ) -> None:
        self._arrow = require("pyarrow", extra="parquet")
        self._parquet = require("pyarrow.parquet", extra="parquet")
        self._packed_size = packed_size
        self._file = cleanup.enter_context(self._arrow.OSFile(str(path)))
        self._longest: dict[str, int] = {}  # The bytes of a text, in each column probed so far.
        with reading(source, "Parquet file"), self._open() as file:
            self._schema, self._metadata = file.schema_arrow, file.metadata
            index = (self._schema.pandas_metadata or {}).get("index_columns", [])
            names = ["" if _UNNAMED_INDEX.fullmatch(name) else name for name in self._schema.names]
            self._range: range | None = None
            for level in index:  # Of a range, only its ends and its step are stored.
                if isinstance(level, dict) and (level["name"] or level["step"] < 0):
                    self._range = range(level["start"], level["stop"], level["step"])
                    names.append(str(level["name"] or ""))
        if len(self._range or ()) != self._metadata.num_rows:  # Rows were dropped or added since.
            names, self._range = names[: len(self._schema)], None
        check_width(len(names), source)
        super().__init__(source, names)
        check_unpacked(self._metadata.num_rows, packed_size, source)
        self.nested = {j for j, field in enumerate(self._schema) if not self._is_readable(field)}
        stored = self._schema.names
        levels = [j for j in range(len(names)) if j >= len(stored) or stored[j] in index]
        self.index = {j for j in levels if len(levels) == 1 or not names[j]}
        for j in self.index:  # Whole numbers without a name are what is left of row numbers.
            if names[j] or (j < len(stored) and "int" not in str(self._schema[j].type)):
                self.time_index = j

    def _open(self, **options: Any) -> Any:
        # Without a buffer, or with reading ahead, a whole row group is held in memory.
        return self._parquet.ParquetFile(
            self._file, buffer_size=1 << 16, pre_buffer=False, **options
        )

    def blocks(self, selection: Selection) -> Iterator[Block]:
        wanted = sorted({*selection.texts, *selection.numbers})
        fields = {j: self._schema[j] for j in wanted if j < len(self._schema)}
        read = {j: field for j, field in fields.items() if j not in self.nested}
        names = list(dict.fromkeys(field.name for field in read.values()))
        size, done = self._block_rows(names, reads_all=bool(selection.numbers)), 0
        stored = self._schema.names
        namesakes = {j: stored[:j].count(stored[j]) for j in read}
        with reading(self.source, "Parquet file"), self._open() as file:
            for batch in filter(len, file.iter_batches(size, columns=names, use_threads=False)):
                start, done = done, done + len(batch)
                columns: dict[int, Sequence[str]] = {
                    j: [f"<{field.type}>"] * len(batch)
                    for j, field in fields.items()
                    if j not in read
                }
                for j, field in read.items():
                    place = batch.schema.get_all_field_indices(field.name)[namesakes[j]]
                    columns[j] = self._cells(batch[place], field)
                if self._range:
                    columns[len(self._schema)] = list(map(str, self._range[start:done]))
                yield Block(range(start + 1, done + 1), columns, done / file.metadata.num_rows)

    def _is_readable(self, field: Any) -> bool:
        is_nested = self._arrow.types.is_nested(getattr(field.type, "storage_type", field.type))
        return not is_nested or _extension(field)[0] == "pandas.interval"

    def _block_rows(self, names: list[str], *, reads_all: bool) -> int:
        """Few if a text is long: a dictionary holds it once, however many rows repeat it."""
        groups, wanted = range(self._metadata.num_row_groups), set(names)
        every = itertools.product(
            map(self._metadata.row_group, groups), range(self._metadata.num_columns)
        )
        parts = [p for group, j in every if (p := group.column(j)).path_in_schema in wanted]
        sizes = [part.total_uncompressed_size for part in parts]
        # A sample unpacks a page of each column, which is at most a group's part of it.
        unpacked = sum(sizes) if reads_all else max(sizes, default=0) - _SAMPLE_BYTES
        check_unpacked(unpacked, self._packed_size, self.source)
        texts = {part.path_in_schema for part in parts if part.physical_type == "BYTE_ARRAY"}
        if new := texts - self._longest.keys():
            plain = {part.path_in_schema for part in parts if not part.has_dictionary_page}
            self._longest |= self._probe_lengths(new, coded=new - plain)
        longest = max((self._longest[name] for name in texts), default=1)
        return max(min(BLOCK_CELLS, _BLOCK_BYTES // longest) // max(len(names), 1), 1)

    def _probe_lengths(self, names: set[str], *, coded: set[str]) -> dict[str, int]:
        """Each column's longest text among its row groups' dictionaries, or else first cells."""
        lengths = require("pyarrow.compute", extra="parquet").binary_length
        longest = dict.fromkeys(names, 1)
        with reading(self.source, "Parquet file"), self._open(read_dictionary=list(coded)) as file:
            for group in range(self._metadata.num_row_groups):
                for batch in itertools.islice(file.iter_batches(1, [group], list(names), False), 1):
                    for name, column in zip(batch.schema.names, batch.columns, strict=True):
                        # A decimal is stored as bytes too, but has no length.
                        with contextlib.suppress(self._arrow.ArrowNotImplementedError):
                            cells = lengths(getattr(column, "dictionary", column)).fill_null(0)
                            longest[name] = max([longest.get(name, 1), *cells.unique().to_pylist()])
        return longest

    def _cells(self, column: Any, field: Any) -> Sequence[str]:
        types, (kind, details) = self._arrow.types, _extension(field)
        column = getattr(column, "storage", column)
        if kind == "pandas.interval":
            column = column.field("left")
        elif kind == "pandas.period":
            periods = require("pandas", extra="pandas").PeriodIndex.from_ordinals
            ordinals = column.fill_null(-(2**63)).to_numpy()
            starts = periods(ordinals, freq=json.loads(details)["freq"]).to_timestamp()
            return list(starts.astype(str).fillna(""))
        if types.is_floating(column.type):
            return TypedNumbers(column.to_numpy(zero_copy_only=False))
        if types.is_integer(column.type):
            values = column.cast("float64", safe=False).to_numpy(zero_copy_only=False)
            # Times in nanoseconds and identifiers must keep all their digits.
            if not (abs(values) > _EXACT_INTEGERS).any():
                return TypedNumbers(values)
        if "binary" in str(column.type):
            return [_as_text(cell or b"") for cell in column.to_pylist()]
        try:
            cells = column.cast("string").fill_null("").to_pylist()
        except (self._arrow.ArrowNotImplementedError, self._arrow.ArrowInvalid):
            if not types.is_timestamp(column.type):
                return [f"<{column.type}>"] * len(column)
            # This machine lacks its zone, but the instants are stored in UTC.
            times = column.cast(self._arrow.timestamp(column.type.unit)).cast("string")
            return [f"{time}Z" if time else "" for time in times.to_pylist()]
        return list(map(TypedNumber, cells) if types.is_decimal(column.type) else cells)


def _as_text(cell: bytes) -> str:
    """Old writers store text as bytes. Other bytes, such as a UUID's, become hexadecimal."""
    text = cell.decode(errors="surrogateescape")
    return text if text.isprintable() else cell.hex()


def _extension(field: Any) -> tuple[str, bytes]:
    """The name and settings of pandas' own types. Arrow knows them only once pandas tells it."""
    if hasattr(field.type, "extension_name"):
        return field.type.extension_name, getattr(field.type, "__arrow_ext_serialize__", bytes)()
    notes = field.metadata or {}
    name = notes.get(b"ARROW:extension:name", b"").decode()
    return name, notes.get(b"ARROW:extension:metadata", b"")
