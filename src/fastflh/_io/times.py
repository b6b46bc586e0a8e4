"""Reading a column of times: numbers, dates or durations, from Python, numpy or a frame library."""

import contextlib
import datetime
import enum
import operator
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._base.typing import Floats, Ints
from . import arrays, frames

_PYTHON_TIMES = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)
_PLAIN: Final = ("C", "A", "E")  # as the engine reads arrays


class Kind(enum.IntEnum):
    """Times of two kinds cannot be compared. Checkpoints hold these numbers."""

    NUMBERS = 1
    DATES_WITHOUT_A_ZONE = 2
    DATES_WITH_A_ZONE = 3
    DURATIONS = 4

    def __str__(self) -> str:
        return self.name.lower().replace("_", " ")

    def spell(self, time: Any) -> str:
        if self is Kind.NUMBERS:
            return str(time)
        if self is Kind.DURATIONS:
            return f"{time / 1e9} s"
        date = str(np.datetime64(int(time), "ns")).removesuffix(".000000000")
        return f"{date} UTC" if self is Kind.DATES_WITH_A_ZONE else date


class Times(NamedTuple):
    values: Floats | Ints  # Dates and durations are in nanoseconds, so they keep every digit.
    kind: Kind
    is_missing: NDArray[np.bool_]


def read_times(name: str, given: Any, rows: int) -> Times:
    if isinstance(given, Times):
        return given
    dtype = getattr(given, "dtype", getattr(given, "type", None))
    has_zone = bool(getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None))
    array = np.asanyarray(given, "M8[ns]" if has_zone else None)  # which is in UTC
    if array.shape != (rows,):
        raise ValueError(f"{name} must have shape ({rows},), but its shape is {array.shape}")
    if array.dtype == object and any(isinstance(cell, _PYTHON_TIMES) for cell in array):
        array, has_zone = _from_objects(name, array)
    if array.dtype.kind in "Mm":
        kind = Kind.DATES_WITH_A_ZONE if has_zone else Kind.DATES_WITHOUT_A_ZONE
        is_missing = np.isnat(np.asarray(array)) | np.ma.getmask(array)
        values = _nanoseconds(name, np.asarray(array), is_missing)
        return Times(values, kind if array.dtype.kind == "M" else Kind.DURATIONS, is_missing)
    if array.dtype.kind in "iu" and not np.ma.isMA(array) and array.max(initial=0) < 2**63:
        return Times(np.require(array, np.int64, _PLAIN), Kind.NUMBERS, np.zeros(rows, bool))
    numbers = arrays.as_numbers(name, frames.read_rows(name, given).values, nulls=True)
    if (is_infinite := np.isinf(numbers)).any():
        raise ValueError(f"{name} is infinite at row {is_infinite.argmax()}")
    is_missing = np.isnan(numbers)
    # numpy rounds integers that have gaps to doubles, which could make a label known early.
    with contextlib.suppress(TypeError, OverflowError):
        cells = zip(given, is_missing, strict=True)
        whole = [0 if is_gap else operator.index(cell) for cell, is_gap in cells]
        return Times(np.array(whole, np.int64), Kind.NUMBERS, is_missing)
    return Times(numbers, Kind.NUMBERS, is_missing)


def index_times(index: Any) -> NDArray[Any] | None:
    """Return a pandas index as `local_times` does, if it has a date in every row."""
    if hasattr(index, "to_timestamp"):  # periods
        index = index.to_timestamp()
    is_dated = getattr(index, "inferred_type", None) in ("datetime64", "datetime", "date")
    return local_times(index, len(index)) if is_dated and not index.hasnans else None


def local_times(given: Any, rows: int) -> NDArray[Any]:
    """Return numbers, or dates in microseconds as the local clock shows them."""
    dtype = getattr(given, "dtype", None)
    if getattr(dtype, "tz", None):
        given = getattr(given, "dt", given).tz_localize(None)
    elif getattr(dtype, "time_zone", None):
        given = given.dt.replace_time_zone(None)
    array = np.asarray(given)
    if array.dtype == object and any(isinstance(cell, datetime.date) for cell in array.flat):
        array = _from_objects("time", array)[0]
    if array.dtype.kind == "M" and array.shape == (rows,) and not np.isnat(array).any():
        return array.astype("M8[us]")
    values, _, is_missing = read_times("time", given, rows)
    if is_missing.any():
        raise ValueError(f"time is missing at row {is_missing.argmax()}")
    return values


def _from_objects(name: str, cells: Any) -> tuple[Any, bool]:
    """Return numpy's dates or durations, and whether they had a zone."""
    kinds, converted = set(), []
    for row, cell in enumerate(cells):
        if arrays.is_null(cell) or cell != cell:
            converted.append("NaT")
            continue
        if not isinstance(cell, _PYTHON_TIMES):
            raise TypeError(f"{name} is {cell!r:.60} at row {row}, among dates or durations")
        is_duration = isinstance(cell, datetime.timedelta | np.timedelta64)
        kinds.add((is_duration, getattr(cell, "tzinfo", None) is not None))
        if len(kinds) > 1:
            raise TypeError(f"{name} is {cell!r:.60} at row {row}, after another kind of time")
        converted.append(_in_utc(cell))
    is_duration, has_zone = kinds.pop() if kinds else (False, False)
    return np.array(converted, "m8" if is_duration else "M8"), has_zone


def _in_utc(cell: Any) -> Any:
    if getattr(cell, "tzinfo", None) is not None:
        cell = cell.astimezone(datetime.timezone.utc).replace(tzinfo=None)
    return cell.to_numpy() if hasattr(cell, "to_numpy") else cell  # pandas' own has nanoseconds


def _nanoseconds(name: str, times: Any, is_missing: NDArray[np.bool_]) -> Ints:
    unit = f"{times.dtype.kind}8[ns]"
    known = times[~is_missing] if is_missing.any() else times
    ends = known[[known.argmin(), known.argmax()]] if len(known) else known
    if (np.abs(ends.astype(f"{times.dtype.kind}8[s]").view(np.int64)) > 2**63 // 10**9 - 1).any():
        raise ValueError(
            f"{name} runs from {ends[0]} to {ends[1]}, but nanoseconds reach only 292 years from "
            "1970 or from 0: give numbers instead"
        )
    return np.require(times, unit, _PLAIN).view(np.int64)
