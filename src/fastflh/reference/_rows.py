"""Reading what a caller passes into checked rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.checks import LARGEST
from .._base.typing import Floats
from .._io.arrays import as_numbers


class Row(NamedTuple):
    """One round's data. `x` is empty if there are no features, and a label is an array of one."""

    x: Floats
    y: Floats
    weight: float
    issued: Any = None  # what the model must remember of its forecast until a late label comes
    holes: tuple[int, ...] = ()  # the features that were filled

    @property
    def is_complete(self) -> bool:
        return not (np.isnan(self.x).any() or np.isnan(self.y).any())


class Outcome(NamedTuple):
    prediction: Floats
    loss: float
    reports: list[tuple[float, ...]]  # each output's interval, scale, p-value and age of a change


def table(name: str, data: ArrayLike, width: int | None, *, one_row: bool, gaps: bool) -> Floats:
    """Return a copy of `data` with a row per round, and NaN for what is missing if `gaps`."""
    cells = as_numbers(name, data, one_row=one_row, nulls=gaps).copy()
    if cells.ndim > (1 if one_row else 2) or (cells.ndim == 0 and not one_row):
        expected = "one row" if one_row else "a row per round"
        raise ValueError(f"{name} must hold {expected}, but has the shape {cells.shape}")
    if cells.ndim < 2:
        cells = cells.reshape(1, -1) if one_row else cells.reshape(-1, 1)
    if cells.shape[1] == 0 or width not in (None, cells.shape[1]):
        raise ValueError(f"{name} has the shape {np.shape(data)}, but rows have {width} columns")
    refuse(np.isinf(cells), f"{name} has infinity")
    refuse(np.abs(cells) > LARGEST, f"{name} has a magnitude above {LARGEST:g}")
    if not gaps:
        refuse(np.isnan(cells), f"{name} has NaN")
    return cells


def weights(weight: ArrayLike, rows: int) -> Floats:
    """Return a weight for each row, from one for all or one for each."""
    is_shared = np.ndim(weight) == 0
    values = table("weight", weight, 1, one_row=is_shared, gaps=False)
    if not is_shared and len(values) != rows:
        raise ValueError(f"weight has {len(values)} rows, but the data have {rows}")
    refuse(values < 0, "weight is negative")
    return values[:, 0] * np.ones(rows)


def answer(returned: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """Return a checked copy of what a user's loss or kernel returned."""
    array = np.asarray(returned).astype(np.float64, casting="same_kind")
    if array.shape != shape:
        raise ValueError(f"the function returned the shape {array.shape}, not {shape}")
    if not np.isfinite(array).all():
        raise ValueError("the function returned NaN or infinity")
    return array


def refuse(is_bad: NDArray[np.bool_], cause: str) -> None:
    """Raise ValueError for the first cell of a table that is bad."""
    if is_bad.any():
        row, column = np.argwhere(is_bad)[0]
        raise ValueError(f"{cause} in row {row}, column {column}")
