"""Converting what users pass into the arrays that the engine reads. The engine checks values."""

import numbers
import sys
from decimal import Decimal
from typing import Any

import numpy as np

from .._base.typing import Floats


def as_numbers(name: str, value: Any, *, one_row: bool = False, nulls: bool = False) -> Floats:
    """Return `value` as a C-ordered float64 array, with NaN where it is masked, or null if `nulls`.

    numpy's own conversion would turn None into NaN, parse text, drop masks and imaginary parts.
    """
    if hasattr(value, "toarray"):
        raise TypeError(f"{name} is a sparse matrix; pass {name}.toarray()")
    try:
        array = np.ma.asarray(value) if _may_hold_masks(value) else np.asarray(value)
    except ValueError:
        raise ValueError(_explain_ragged(name, value)) from None
    if np.ma.isMaskedArray(array):
        mask, data = np.ma.getmaskarray(array), np.ma.getdata(array)
        array = value = np.where(
            mask, np.nan, data if data.dtype.kind in "biuf" else data.astype(object)
        )
    if array.dtype.kind not in "biuf":
        entries = np.asarray(value, dtype=object) if isinstance(value, list | tuple) else array
        array = _from_entries(name, entries, one_row, nulls)
    with np.errstate(over="ignore"):
        return np.require(array, np.float64, ("C", "A", "E"))


def as_row(name: str, value: Any, size: int) -> Floats | float:
    """Return one row of `size` numbers. A lone number stays a float."""
    row = as_numbers(name, value, one_row=True)
    if row.shape == () and size == 1:
        return float(row)
    if row.shape != (size,):
        wanted = "one number" if size == 1 else f"one row of {size} numbers"
        raise ValueError(f"{name} must be {wanted}, but its shape is {row.shape}")
    return row


def as_rows(name: str, value: Any, width: int) -> Floats:
    """Return an array with a row per round. Rows of one number may be given as a 1-D array."""
    rows = as_numbers(name, value)
    if rows.shape[1:] != (width,) and not (rows.ndim == 1 and (width == 1 or len(rows) == 0)):
        wanted = "(rows,) or (rows, 1)" if width == 1 else f"(rows, {width})"
        raise ValueError(f"{name} must have shape {wanted}, but its shape is {rows.shape}")
    return rows


def as_weights(weight: Any, rows: int) -> Floats | None:
    """Return a weight per row, or None if they are all 1."""
    weights = as_numbers("weight", weight)
    if weights.shape == ():
        return None if weights == 1 else np.full(rows, weights)
    if weights.shape != (rows,):
        raise ValueError(f"weight must be one number or {rows}, but its shape is {weights.shape}")
    return weights


def is_null(cell: Any) -> bool:
    """Return whether a cell is pandas' NA or None, which is also how polars gives its nulls."""
    return cell is None or cell is getattr(sys.modules.get("pandas"), "NA", None)


def _may_hold_masks(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(isinstance(entry, np.ma.MaskedArray) for entry in value)
    return isinstance(value, np.ma.MaskedArray)


def _from_entries(name: str, entries: Any, one_row: bool, nulls: bool) -> Floats:
    converted = np.full(entries.shape, np.nan)
    for index, entry in np.ndenumerate(entries):
        if nulls and is_null(entry):
            continue
        is_real = isinstance(entry, numbers.Real | Decimal | np.bool_)
        if not is_real or isinstance(entry, np.timedelta64):
            row, column, *_ = (0, *index, 0) if one_row and len(index) < 2 else (*index, 0, 0)
            kind = "text" if isinstance(entry, str | bytes) else "not a real number"
            raise TypeError(f"{name} is {entry!r:.60} at row {row}, column {column}: it is {kind}")
        try:
            converted[index] = entry
        except OverflowError:
            converted[index] = np.inf if entry > 0 else -np.inf
    return converted


def _explain_ragged(name: str, rows: Any) -> str:
    lengths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    for index, length in enumerate(lengths):
        if length != lengths[0]:
            return f"{name} has {length} numbers in row {index}, but {lengths[0]} in row 0"
    return f"{name} must be an array of numbers, but its rows differ in shape"
