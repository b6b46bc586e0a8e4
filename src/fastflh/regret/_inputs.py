"""Checks of the arrays that regret is measured on."""

import numpy as np
from numpy.typing import ArrayLike

from .._base.checks import LARGEST
from .._base.typing import Floats
from .._io.arrays import as_numbers


def checked(name: str, values: ArrayLike, rounds: int | None = None) -> Floats:
    """Return `values` as finite floats with a row per round, in one or two dimensions."""
    array = as_numbers(name, values)
    if array.ndim not in (1, 2) or array.size == 0:
        raise ValueError(f"{name} must have a row per round, but its shape is {array.shape}")
    if rounds is not None and len(array) != rounds:
        raise ValueError(f"{name} has {len(array)} rows, but there are {rounds} rounds")
    if not -LARGEST <= array.min() <= array.max() <= LARGEST:
        table = array.reshape(len(array), -1)
        row, column = np.argwhere(~(np.abs(table) <= LARGEST))[0]
        raise ValueError(
            f"{name} has {table[row, column]} at row {row}, column {column}; "
            f"it must be finite and at most {LARGEST:g} in size"
        )
    return array


def table(
    name: str, values: ArrayLike, rounds: int | None = None, columns: int | None = None
) -> Floats:
    """As `checked`, but always 2-D: a 1-D array is one column."""
    array = checked(name, values, rounds)
    array = array.reshape(len(array), -1)
    if columns is not None and array.shape[1] != columns:
        raise ValueError(f"{name} has {array.shape[1]} columns, but needs {columns}")
    return array


def column(name: str, values: ArrayLike, rounds: int | None = None) -> Floats:
    """As `checked`, for one number per round."""
    return table(name, values, rounds, 1)[:, 0]


def check_each_row(holds: ArrayLike, complaint: str) -> None:
    """Name the first row at which a condition fails."""
    if not np.all(holds):
        raise ValueError(f"{complaint} at row {np.argmin(holds)}")
