"""Data frames and named rows: matching their columns to a model's, and framing its results.

No frame library is imported until a frame is seen.
"""

import contextlib
import dataclasses
import itertools
import keyword
import re
import sys
import traceback
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .._base.extras import require
from .._base.typing import Floats
from . import arrays

_FEATURES = ("X", "x")


@dataclasses.dataclass
class Argument:
    """What a caller gave, and its plain `values` with the columns in the model's order."""

    name: str
    given: Any
    values: Any
    columns: Sequence[Any] | None = None  # as the caller named and ordered them
    order: Sequence[int] = ()  # the caller's position of each of the model's columns
    library: Any = None  # of a frame or series with a row per round
    index: Any = None

    def name_columns(self, notes: dict[str, Any]) -> None:
        """Keep the names of the columns among a model's notes, now that it has learned them."""
        if self.columns is not None and "columns" not in notes:
            notes["columns"] = self.titles

    @property
    def titles(self) -> list[str]:
        """The names of the columns as text, in the model's order."""
        titles = [] if self.columns is None else list(map(_title, self.columns))
        return [titles[j] for j in self.order]

    def rows_like(self, values: Floats, name: str, rows: Any = slice(None)) -> Any:
        """Return a series, or a frame with the caller's columns, for these rows of the argument."""
        if self.library is None or values.ndim > 2:
            return values
        index = None if self.index is None else self.index[rows][: len(values)]
        if values.ndim == 1:
            return _indexed(_narwhals().new_series(name, values, backend=self.library), index)
        if self.columns is None or len(self.columns) != values.shape[1]:
            return new_frame(numbered(name, values), self.library, index)
        ordered = values[:, np.argsort(self.order)].T
        frame = new_frame(
            dict(zip(map(str, self.columns), ordered, strict=True)), self.library, index
        )
        if index is not None:
            frame.columns = self.columns  # pandas' labels need not be text
        return frame

    def row_like(self, point: Floats) -> Any:
        """Return a point as the same kind of named row, in the caller's order."""
        if self.columns is None or len(self.columns) != len(point):
            return point
        if is_frame(self.given):
            return self.rows_like(point[None], "prediction")
        values = point[np.argsort(self.order)].tolist()
        if isinstance(self.given, Mapping):
            return dict(zip(self.columns, values, strict=True))
        if isinstance(self.given, tuple):
            return type(self.given)(*self.given[: -len(values)], *values)
        return type(self.given)(values, index=self.given.index, name=self.given.name)

    @contextlib.contextmanager
    def naming_errors(self) -> Iterator[None]:
        """Make an error about one of the model's columns speak of the caller's."""
        try:
            yield
        except (TypeError, ValueError) as error:
            text = str(error)
            found = re.match(rf"(?i){self.name} is .* at row \d+, column (\d+)[:,]", text)
            if found and self.columns is not None:
                column = self.order[int(found[1])]
                place = f"{column} ({self.columns[column]!r})"
                error.args = (text[: found.start(1)] + place + text[found.end(1) :],)
            raise


def is_frame(value: Any) -> bool:
    return hasattr(type(value), "columns")


def column_names(value: Any) -> list[str] | None:
    """The names of a frame's columns, as text. None for anything else."""
    return [str(column) for column in _columns(value)] if is_frame(value) else None


def columns_of(frame: Any) -> list[Any]:
    """Return a frame's columns, as series of its own library."""
    wrapped = _narwhals().from_native(frame, eager_only=True)
    return [column.to_native() for column in wrapped.iter_columns()]


def read_rows(name: str, value: Any, known: Sequence[str] | None = None) -> Argument:
    """Unwrap a frame, a series or a list of named rows. Anything else passes through."""
    if _is_list_of_named_rows(value):
        first = read_row(name, value[0], known)
        known = known or first.titles
        rows = [read_row(name, row, known).values for row in value]
        return dataclasses.replace(first, given=value, values=rows)
    polars = sys.modules.get("polars")
    if not (is_frame(value) or has_index(value) or (polars and isinstance(value, polars.Series))):
        return Argument(name, value, value)
    if hasattr(type(value), "collect") or hasattr(type(value), "compute"):
        raise TypeError(f"{name} is lazy; collect or compute it first")
    index = value.index if has_index(value) else None
    if not is_frame(value):
        series = _narwhals().from_native(value, series_only=True)
        values = _numbers(name, series, "0")
        if name in _FEATURES:
            _warn_of_categories(name, series, values)
        return Argument(name, value, values, library=series.implementation, index=index)
    columns = _columns(value)
    order = _match(name, columns, known)
    frame = _narwhals().from_native(value, eager_only=True)
    values = np.empty(frame.shape)
    for target, source in enumerate(order):
        series = frame[:, source]
        values[:, target] = _numbers(name, series, f"{source} ({columns[source]!r})")
        if name in _FEATURES:
            _warn_of_categories(name, series, values[:, target])
    return Argument(name, value, values, columns, order, frame.implementation, index)


def read_row(name: str, value: Any, known: Sequence[str] | None) -> Argument:
    """Unwrap one row with names: a pandas series, a dict, a named tuple or a frame of one row."""
    if is_frame(value):
        rows = read_rows(name, value, known)
        return dataclasses.replace(rows, values=rows.values[0]) if len(rows.values) == 1 else rows
    if not is_named_row(value):
        return Argument(name, value, value)
    if has_index(value):
        columns, cells = value.index.tolist(), value.tolist()
    elif isinstance(value, Mapping):
        columns, cells = list(value), list(value.values())
    else:
        columns, cells = list(value._fields), list(value)
        if known and columns[:1] == ["Index"] and "Index" not in known:  # From `itertuples`.
            del columns[0], cells[0]
    order = _match(name, columns, known)
    values = [np.nan if arrays.is_null(cells[j]) else cells[j] for j in order]
    return Argument(name, value, values, columns, order)


def read_any(name: str, value: Any, known: Sequence[str] | None = None) -> Argument:
    """Unwrap a frame or a list of named rows as many rows, and anything else with names as one."""
    has_rows = is_frame(value) or _is_list_of_named_rows(value)
    return (read_rows if has_rows else read_row)(name, value, known)


def check_same_rows(**tables: Any) -> None:
    """Rows are paired by position, so pandas indexes that differ are a mistake."""
    indexed = [(name, table.index) for name, table in tables.items() if has_index(table)]
    for (name, ours), (other, theirs) in itertools.product(indexed[:1], indexed[1:]):
        if not theirs.equals(ours):
            raise ValueError(
                f"{name} and {other} have different indexes; align them, "
                f"or pass {other}.to_numpy() to pair the rows by position"
            )


def check_aligned(**tables: Any) -> None:
    """Refuse data that will be paired by position, if their indexes or names say otherwise."""
    check_same_rows(**tables)
    named = {name: names for name, table in tables.items() if (names := column_names(table))}
    for (name, ours), (other, theirs) in itertools.combinations(named.items(), 2):
        if ours != theirs and sorted(ours) == sorted(theirs):
            raise ValueError(
                f"{name} has the columns {ours!r:.200}, but {other} has them as {theirs!r:.200}; "
                "put them in the same order"
            )


def numbered(name: str, values: Floats) -> dict[str, Floats]:
    return {f"{name}_{j}": column for j, column in enumerate(values.T)}


def _narwhals() -> Any:
    return require("narwhals", extra="frames")


def has_index(value: Any) -> bool:
    return hasattr(type(value), "iloc")


def _columns(frame: Any) -> Any:
    return frame.column_names if hasattr(type(frame), "column_names") else frame.columns


def is_named_row(value: Any) -> bool:
    is_named_tuple = isinstance(value, tuple) and hasattr(value, "_fields")
    is_series = has_index(value) and not is_frame(value)
    return is_named_tuple or is_series or isinstance(value, Mapping)


def _is_list_of_named_rows(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and is_named_row(value[0])


def new_frame(columns: Mapping[str, Floats], library: Any, index: Any) -> Any:
    return _indexed(_narwhals().from_dict(columns, backend=library), index)


def _indexed(wrapped: Any, index: Any) -> Any:
    native = wrapped.to_native()
    if index is not None:
        native.index = index
    return native


def _match(name: str, columns: Sequence[Any], known: Sequence[str] | None) -> list[int]:
    """Return the position among `columns` of each known column."""
    titles = list(map(_title, columns))
    position = {title: j for j, title in enumerate(titles)}
    if len(position) < len(titles):
        twice = next(title for j, title in enumerate(titles) if position[title] != j)
        raise ValueError(f"{name} has more than one column named {twice!r}")
    if known is None:
        return list(range(len(titles)))
    if position.keys() != set(known):
        known = list(map(_title, known))
    if position.keys() != set(known):
        # If the model has learned two such stand-ins, nothing tells which column is which.
        lacks_one = len(set(known) - position.keys()) == 1
        if _is_renamed(titles, known) or (lacks_one and _is_renamed(known, titles)):
            return list(range(len(titles)))
        faults = {
            "lacks": [title for title in known if title not in position],
            "has": [title for title in titles if title not in known],
        }
        told = " and ".join(f"{verb} {which!r:.200}" for verb, which in faults.items() if which)
        raise ValueError(f"the expected columns are {list(known)!r:.200}, but {name} {told}")
    return [position[title] for title in known]


def _title(column: Any) -> str:
    """Within a tuple, as in a pivoted frame's names, numpy spells its 1 as np.int64(1)."""
    text = str(column)
    return re.sub(r"\bnp\.\w+\(([^()]*)\)", r"\1", text) if text.startswith("(") else text


def _is_renamed(fields: Sequence[str], names: Sequence[str]) -> bool:
    """A named tuple, as from `itertuples`, has _0, _1 and so on for names that it cannot hold."""
    return len(fields) == len(names) and all(
        re.fullmatch(r"_\d+", field)
        and (not name.isidentifier() or keyword.iskeyword(name) or name.startswith("_"))
        for field, name in zip(fields, names, strict=True)
        if field != name
    )


def _warn_of_categories(name: str, series: Any, values: Floats) -> None:
    """Two categories make a dummy, but the codes of more claim an order and distances."""
    if series.dtype != _narwhals().Categorical:
        return
    native = series.to_native()
    kind = native.dtype if hasattr(type(native), "dtype") else native.type
    is_ordered = getattr(getattr(kind, "pyarrow_dtype", kind), "ordered", False)
    if not is_ordered and len(np.unique(values[~np.isnan(values)])) > 2:
        warnings.warn(
            f"{name} has unordered categories in the column {series.name!r}, which are read as "
            "numbers; give each a column of 0 and 1, as pandas.get_dummies does, or cast it to "
            "numbers if they are quantities",
            stacklevel=_depth_of_caller(),
        )


def _depth_of_caller() -> int:
    """Return the `stacklevel` of the first frame outside the package."""
    here = sys._getframe(1)
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(here))
    ours = itertools.takewhile(lambda name: name.startswith(("fastflh.", "contextlib")), modules)
    return len(list(ours)) + 1


def _numbers(name: str, series: Any, column: str) -> Floats:
    """Return a column as floats, with NaN for nulls."""
    narwhals = _narwhals()
    if series.dtype.is_numeric() or series.dtype == narwhals.Boolean:
        if has_index(native := series.to_native()):
            return np.asarray(native.to_numpy(np.float64, na_value=np.nan))
        return np.asarray(series.cast(narwhals.Float64).to_numpy())
    # Objects may be numbers. If not, this names the first that is not.
    nulls = series.is_null().to_list()
    cells = (np.nan if null else cell for cell, null in zip(series.to_list(), nulls, strict=True))
    try:
        return arrays.as_numbers(name, np.fromiter(cells, dtype=object, count=len(nulls)))
    except TypeError as error:
        raise TypeError(str(error).replace(", column 0:", f", column {column}:")) from None
