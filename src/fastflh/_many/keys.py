"""The keys of a panel: reading them from a column, and spelling them in a checkpoint."""

import datetime
import sys
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from .._base.typing import Ints
from .._engine import drive
from .._io import arrays, frames

NULL_KEY = "a key cannot be missing; drop such rows, or give them a key of their own"

_TOO_FINE = (
    "a time in a key must be a whole number of microseconds, within the range of Python's "
    "datetime and timedelta; round the times, or turn them into integers"
)


def are_many(by: object) -> bool:
    """Return whether this is a key for each row. Text and tuples are single keys."""
    is_column = frames.is_frame(by) or isinstance(by, Iterable)
    return is_column and not isinstance(by, str | bytes | tuple | frozenset)


def read_keys(by: Any, rows: int) -> tuple[list[Hashable], Ints]:
    """Return the distinct keys in the order in which they come, and each row's place among them."""
    if isinstance(by, tuple):
        raise TypeError(f"by must hold a key for each row, but the tuple {by!r:.60} is one key")
    if isinstance(by, set | frozenset | Mapping):
        raise TypeError(f"by must hold a key for each row, in order, not a {type(by).__name__}")
    if not are_many(by):
        raise TypeError(f"by must hold a key for each row, as table[{by!r:.60}] would")
    cells = _cells(by)
    if len(cells) != rows:
        raise ValueError(f"by has {len(cells)} keys, but there are {rows} rows")
    try:
        found, codes = drive.factorized(cells)
    except TypeError as error:
        raise TypeError(f"by must hold keys such as text, numbers or tuples: {error}") from None
    if {int, str}.issuperset(map(type, found)):
        return found, codes
    if any(map(_is_local_time, found)):
        # In one zone, Python takes the two instants of a repeated hour as equal.
        found, codes = drive.factorized(list(map(plain, cells)))
    # Two spellings of one key, such as a date in numpy's type and in Python's, become one.
    keys, merged = drive.factorized(list(map(plain, found)))
    codes = merged[codes]
    for code, key in enumerate(keys):
        if is_null(key):
            raise ValueError(f"by is {key!r} at row {np.argmax(codes == code)}: {NULL_KEY}")
    return keys, codes


def rows_of_each(owners: Ints) -> list[Ints]:
    """Return the rows of each key, given each row's place among the keys."""
    return np.split(np.argsort(owners, kind="stable"), np.bincount(owners).cumsum()[:-1])


def column_names(by: Any) -> list[str] | None:
    """Return the names of the parts of the keys, if there are several and they have names."""
    fields = getattr(getattr(by, "dtype", None), "names", None)
    levels = by.names if hasattr(type(by), "nlevels") else ()  # of a pandas index
    found = frames.column_names(by) or fields or levels
    return list(map(str, found)) if len(found) > 1 and None not in found else None


def plain(key: Any) -> Any:
    """Return a key in Python's own types. A date is its midnight, and a zoned time is in UTC."""
    if isinstance(key, tuple):
        return tuple(map(plain, key))
    if key is np.ma.masked:
        return None
    if isinstance(key, np.datetime64 | np.timedelta64):
        return _from_numpy_time(key)
    if isinstance(key, datetime.date | datetime.timedelta) and not is_null(key):
        return _from_python_time(key)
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
    if type(key) is datetime.datetime:
        return {"datetime": key.isoformat()}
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
    if name != "datetime":
        raise ValueError(f"it has a key of the unknown type {name!r:.60}")
    return plain(datetime.datetime.fromisoformat(text))


def _from_numpy_time(key: Any) -> Any:
    if np.isnat(key):
        return None
    rounded = key.astype(f"{key.dtype.kind}8[us]")
    # A span of months or years has no fixed length, and numpy's overflows are silent.
    is_vague = key.dtype.kind == "m" and np.datetime_data(key.dtype)[0] in ("Y", "M", "generic")
    if is_vague or rounded.astype(key.dtype) != key or isinstance(rounded.item(), int):
        raise ValueError(f"by has {key!r}: {_TOO_FINE}")
    return rounded.item()


def _from_python_time(key: Any) -> Any:
    """Subclasses, such as pandas' own, lose their type too."""
    if getattr(key, "nanosecond", 0) or getattr(key, "nanoseconds", 0):
        raise ValueError(f"by has {key!r}: {_TOO_FINE}")
    if isinstance(key, datetime.timedelta):
        return datetime.timedelta(key.days, key.seconds, key.microseconds)
    if not isinstance(key, datetime.datetime):
        return datetime.datetime.combine(key, datetime.time())
    if _is_local_time(key):
        key = key.astimezone(datetime.timezone.utc)
    return datetime.datetime.combine(key.date(), key.timetz())


def _is_local_time(key: Any) -> bool:
    if isinstance(key, tuple):
        return any(map(_is_local_time, key))
    return isinstance(key, datetime.datetime) and key.tzinfo not in (None, datetime.timezone.utc)


def _cells(by: Any) -> list[Any]:
    """Return a column's cells, or for several columns a tuple for each row."""
    if frames.is_frame(by) or getattr(by, "ndim", 1) == 2:
        columns = list(map(_cells, frames.columns_of(by) if frames.is_frame(by) else by.T))
        return columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
    if not isinstance(by, np.ndarray):
        _refuse_nanoseconds(by)
        return list(getattr(by, "to_list", getattr(by, "to_pylist", lambda: by))())
    if by.dtype.names:
        return list(zip(*(_cells(by[name]) for name in by.dtype.names), strict=True))
    # `tolist` would turn times in nanoseconds into plain numbers.
    return list(by) if by.dtype.kind in "Mm" else list(by.tolist())


def _refuse_nanoseconds(by: Any) -> None:
    """polars drops them from the times that it gives to Python."""
    polars = sys.modules.get("polars")
    if not (polars and isinstance(by, polars.Series)):
        return
    has_them = by.dtype == polars.Time or getattr(by.dtype, "time_unit", None) == "ns"
    if has_them and len(rows := (by.to_physical() % 1000 != 0).arg_true()):
        raise ValueError(f"by has nanoseconds at row {rows[0]}: {_TOO_FINE}")
