"""The keys of a panel: reading them from a column, and spelling them in a checkpoint."""

import datetime
import sys
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from .._base.typing import Ints
from .._engine import core
from .._io import arrays, frames

NULL_KEY = "a key cannot be missing; drop such rows, or give them a key of their own"

# JSON has no such types.
_TIMES: dict[str, Any] = {"datetime": datetime.datetime, "date": datetime.date}


def are_many(by: object) -> bool:
    """Return whether this is a key for each row. Text and tuples are single keys."""
    is_column = frames.is_frame(by) or isinstance(by, Iterable)
    return is_column and not isinstance(by, str | bytes | tuple | frozenset)


def read_keys(by: Any, rows: int) -> tuple[list[Hashable], Ints]:
    """Return the distinct keys in the order in which they come, and each row's place among them."""
    if not (are_many(by) or isinstance(by, tuple)):
        raise TypeError(f"by must hold a key for each row, as table[{by!r:.60}] would")
    cells = _cells(by)
    if len(cells) != rows:
        raise ValueError(f"by has {len(cells)} keys, but there are {rows} rows")
    try:
        found, codes = core.factorized(cells)
    except TypeError as error:
        raise TypeError(f"by must hold keys such as text, numbers or tuples: {error}") from None
    # Two spellings of one key, such as a date in numpy's type and in Python's, become one.
    keys, merged = core.factorized(list(map(plain, found)))
    codes = merged[codes]
    for code, key in enumerate(keys):
        if is_null(key):
            raise ValueError(f"by is {key!r} at row {np.argmax(codes == code)}: {NULL_KEY}")
    return keys, codes


def plain(key: Any) -> Any:
    """Return a key in Python's own types, where those hold it exactly."""
    if isinstance(key, tuple):
        return tuple(map(plain, key))
    if key is np.ma.masked:
        return None
    if isinstance(key, np.datetime64):
        rounded = key.astype("datetime64[us]") if isinstance(key.item(), int) else key
        return rounded.item() if rounded == key or np.isnat(key) else key
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(key, pandas.Timestamp) and not key.nanosecond:
        return key.to_pydatetime()
    return key.item() if isinstance(key, np.generic) else key


def is_null(key: Any) -> bool:
    if isinstance(key, tuple):
        return any(map(is_null, key))
    return arrays.is_null(key) or key != key  # NaN and NaT


def spelled(key: Any) -> Any:
    """Return a key in the types of JSON."""
    if isinstance(key, tuple):
        return list(map(spelled, key))
    if type(key) in (str, bool, float) or (type(key) is int and abs(key) < 2**128):
        return key
    for name, kind in _TIMES.items():
        if type(key) is kind:
            return {name: key.isoformat()}
    raise TypeError(
        f"a checkpoint cannot hold the key {key!r:.60}, but only text, numbers, dates and tuples "
        "of those: pickle the panel instead"
    )


def unspelled(spelling: Any) -> Any:
    if isinstance(spelling, list):
        return tuple(map(unspelled, spelling))
    if not isinstance(spelling, dict):
        return spelling
    ((name, text),) = spelling.items()
    if name not in _TIMES:
        raise ValueError(f"it has a key of the unknown type {name!r:.60}")
    return _TIMES[name].fromisoformat(text)


def _cells(by: Any) -> list[Any]:
    """Return a column's cells, or for several columns a tuple for each row."""
    if frames.is_frame(by) or getattr(by, "ndim", 1) == 2:
        columns = list(map(_cells, frames.columns_of(by) if frames.is_frame(by) else by.T))
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
    if not isinstance(by, np.ndarray):
        return list(getattr(by, "to_list", getattr(by, "to_pylist", lambda: by))())
    # `tolist` would turn times in nanoseconds into plain numbers.
    return list(by) if by.dtype.kind == "M" else list(by.tolist())
