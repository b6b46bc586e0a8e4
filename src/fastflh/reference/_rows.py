"""Reading what a caller passes into checked rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.checks import LARGEST
from .._base.typing import Floats
from .._io.arrays import as_numbers
from .._parts.losses import Custom, Logistic, LogWealth, Loss


class Row(NamedTuple):
    """One round's data. `x` is empty if there are no features, and a label is an array of one."""

    x: Floats
    y: Floats
    weight: float
    issued: Any = None  # what the model must remember of its forecast until a late label comes
    holes: tuple[int, ...] = ()  # the features that were filled
    layers: Sequence[Any] = ()  # what the layers of each output issued
    waiting: int = 0  # when it is learned, how many other rows still wait


class Outcome(NamedTuple):
    prediction: Floats
    loss: float
    reports: list[tuple[float, ...]]  # each output's interval, scale, p-value and age of a change

    def with_alarms(self, ages: Sequence[int]) -> "Outcome":
        """Return it with these ages, for each output that has no alarm yet."""
        found = zip(self.reports, ages or [0] * len(self.reports), strict=True)
        return self._replace(reports=[(*own[:-1], own[-1] or age) for own, age in found])


def read(
    data: Sequence[ArrayLike], weight: ArrayLike, loss: Loss, dim: int | None, **form: bool
) -> list[Row]:
    """Return the rows of (x, y), or of y alone. `form` is as in `table`."""
    observed = loss.observed if isinstance(loss, Custom) else None
    y = table("y", data[-1], 1 if loss._has_features else observed or dim, **form)
    x = table("x", data[0], dim, **form) if loss._has_features else np.empty((len(y), 0))
    weights = table("weight", weight, 1, one_row=np.ndim(weight) == 0, gaps=False)
    if len(x) != len(y) or (np.ndim(weight) and len(weights) != len(y)):
        raise ValueError(f"x and weight must have a row for each of the {len(y)} rows of y")
    _refuse(weights < 0, "weight is negative")
    if isinstance(loss, Logistic):
        _refuse((y != 0) & (y != 1) & ~np.isnan(y), "y is neither 0 nor 1")
    if isinstance(loss, LogWealth):
        _refuse(y < 0, "a price relative is negative")
        _refuse(y.max(axis=1, keepdims=True) == 0, "all price relatives are 0")
    return list(map(Row, x, y, np.broadcast_to(weights[:, 0], len(y)).tolist()))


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
    _refuse(np.abs(cells) > LARGEST, f"{name} has a magnitude above {LARGEST:g}")
    if not gaps:
        _refuse(np.isnan(cells), f"{name} has NaN")
    return cells


def answer(returned: ArrayLike, shape: tuple[int, ...]) -> Floats:
    """Return a checked copy of what a user's loss or kernel returned."""
    array = np.asarray(returned).astype(np.float64, casting="same_kind")
    if array.shape != shape:
        raise ValueError(f"the function returned the shape {array.shape}, not {shape}")
    if not np.isfinite(array).all():
        raise ValueError("the function returned NaN or infinity")
    return array


def _refuse(is_bad: NDArray[np.bool_], cause: str) -> None:
    """Raise ValueError for the first cell of a table that is bad."""
    if is_bad.any():
        row, column = np.argwhere(is_bad)[0]
        raise ValueError(f"{cause} in row {row}, column {column}")
