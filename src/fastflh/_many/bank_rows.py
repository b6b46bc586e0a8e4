"""Reading a bank's tables: a run has rows first and copies second, and a tick a row per copy."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.typing import Bools, Floats, Ints
from .._io import arrays, frames
from .._io.times import index_times
from .._models.conversion import allows_gaps
from .._models.dated import refuse_newest_first
from .._models.model import Model
from .._models.running import RunInput
from .._models.sizing import known_dim
from .._models.timing import ALL
from . import names


def read_run(
    models: Sequence[Model], copies: int, X: Any, Y: Any, weight: Any, where: Any
) -> tuple[RunInput, list[frames.Argument]]:
    """Return the rows, and the tables with a column per copy. The tables set a missing `dim`."""
    for name, table in {"X": X, "Y": Y, "weight": weight}.items():
        if isinstance(table, list | tuple) and table and frames.is_frame(table[0]):
            raise TypeError(f"{name} is a list of frames, whose names would be lost; pass an array")
    model, dim, nulls = models[0], known_dim(models), takes_nulls(models, where)
    given_y, given_weight = frames.read_rows("Y", Y), frames.read_rows("weight", weight)
    y = _numbers(given_y, nulls)
    is_flat = model._has_features or y.ndim < 3
    named = given_x = frames.Argument("X", None, None)
    by_copy = [
        given_y,
        given_weight,
        frames.Argument("where", where, where, frames.column_names(where)),
    ]
    if model._has_features:
        wide = frames.read_rows("X", X) if dim == 1 and copies > 1 else given_x
        if wide.columns is not None and len(wide.columns) == copies:
            frames.check_aligned(X=X, Y=Y)
            given_x = dataclasses.replace(wide, columns=None)
            by_copy.insert(1, wide)
        else:
            named = given_x = names.read_features("X", X, models)
        x = _features(_numbers(given_x, nulls), copies, dim)
        y = _by_copy("Y", y, copies, 1)
        if len(x) != len(y):
            raise ValueError(f"X has {len(x)} rows, but Y has {len(y)}")
    else:
        width = model._row_shape.observed if model._row_shape else dim
        x, y = None, _by_copy("Y", y, copies, width or (y.shape[2] if y.ndim > 2 else 1))
    frames.check_same_rows(X=X, Y=Y, weight=weight, where=where)
    frames.check_aligned(Y=Y, weight=weight, where=where)
    source = given_y if given_y.library else dataclasses.replace(given_x, columns=None)
    refuse_newest_first(index_times(source.index), [ALL])
    weights = _weights(given_weight.values, len(y), copies)
    outputs = model._row_shape.outputs if model._row_shape else 1
    return RunInput(x, y, weights, named, source, is_flat and outputs == 1), by_copy


def takes_nulls(models: Sequence[Model], where: object) -> bool:
    return where is not None or any(map(allows_gaps, models))


def is_shared_row(X: Any, copies: int, dim: int | None) -> bool:
    """Return whether a tick's X has one axis, and that is the features' and not the copies'."""
    shape: Any = (len(X),) if frames.is_named_row(X) else getattr(X, "shape", None)
    if shape is None:
        is_flat = isinstance(X, list | tuple) and not any(map(np.iterable, X[:1]))
        shape = (len(X),) if is_flat else ()
    return len(shape) == 1 and (shape[0] != copies or (dim or 1) > 1)


def tick_rows(name: str, table: Floats, copies: int, width: int) -> Floats:
    """Return a row for each copy, or the one row of features that they share."""
    allowed = [(copies, width), *[(copies,)] * (width == 1), *[(width,)] * (name == "X")]
    if table.shape not in allowed:
        wanted = f"({copies},)" if width == 1 else f"({copies}, {width})"
        shared = f", or ({width},) if they share it" if name == "X" else ""
        raise ValueError(
            f"{name} must have shape {wanted}, with a row for each of the {copies} copies{shared}, "
            f"but its shape is {table.shape}"
        )
    return table


def candidates(table: Floats, copies: int, dim: int) -> Floats:
    """Return the features of `predict` or `std` by candidate and copy, as the engine takes them."""
    if table.ndim < 3:
        return tick_rows("X", table, copies, dim).reshape(1, -1, dim)
    if table.ndim > 3 or len(table) not in (1, copies) or table.shape[2] != dim:
        raise ValueError(
            f"X must have shape ({copies}, candidates, {dim}), or (1, candidates, {dim}) if the "
            f"copies share those, but its shape is {table.shape}"
        )
    return np.ascontiguousarray(table.swapaxes(0, 1))


def as_mask(where: Any, *shape: int) -> Bools | None:
    if where is None:
        return None
    if (mask := _flags_or_indices(where)).dtype != np.bool_:
        raise TypeError(f"where must hold only True and False, but it is {where!r:.80}")
    if mask.shape != shape:
        axes = "each copy" if len(shape) == 1 else "each row and copy"
        raise ValueError(
            f"where must have shape {shape}, with a flag for {axes}, but its shape is {mask.shape}"
        )
    return np.ascontiguousarray(mask)


def as_places(name: str, chosen: Any, copies: int) -> Ints:
    """Return the indices of the copies that a mask or indices choose."""
    given = _flags_or_indices(chosen)
    if given.dtype == np.bool_:
        if given.shape != (copies,):
            raise ValueError(
                f"{name} must have shape ({copies},) as a mask, but its shape is {given.shape}"
            )
        return np.asarray(given.nonzero()[0], np.int64)
    if given.ndim > 1 or (given.size and given.dtype.kind not in "iu"):
        raise TypeError(f"{name} must be a boolean mask or indices, not {chosen!r:.80}")
    if (outside := given[(given < -copies) | (given >= copies)]).size:
        raise IndexError(f"a bank of {copies} copies has no copy {outside[0]}")
    return np.ravel(given).astype(np.int64) % copies


def _flags_or_indices(given: Any) -> Any:
    """Return an array, whose dtype is object if it has nulls or masked entries."""
    array = np.asanyarray(given)
    return (
        array if type(array) is np.ndarray and array.dtype != object else np.array(array.tolist())
    )


def in_callers_order(points: Floats, named: frames.Argument) -> Floats:
    """Return a tick's predictions with their coordinates ordered as the caller's columns are."""
    if named.columns is None or points.shape[1:] != (len(named.columns),):
        return points
    return points.take(np.argsort(named.order), axis=1)


def _numbers(table: frames.Argument, nulls: bool) -> Floats:
    try:
        return arrays.as_numbers(table.name, table.values, nulls=nulls)
    except TypeError:
        cells = np.asanyarray(table.values, dtype=object)
        # With three axes, the error would call the copy a column.
        for copy in range(cells.shape[1] if cells.ndim == 3 else 0):
            try:
                arrays.as_numbers(table.name, cells[:, copy], nulls=nulls)
            except TypeError as error:
                place, _, reason = str(error).rpartition(": ")
                raise TypeError(f"{place}, for copy {copy}: {reason}") from None
        raise


def _features(x: Floats, copies: int, dim: int | None) -> Floats:
    """Return (rows, copies, dim), or (rows, 1, dim) if the copies share their features."""
    if dim is None:
        if x.shape[1:] == (copies,) and copies > 1:
            raise ValueError(
                f"X could hold {copies} shared features, or one for each copy: give the model a dim"
            )
        dim = x.shape[-1] if x.ndim > 1 else 1
    if x.shape[1:] == (dim,) or (x.ndim == 1 and dim == 1):
        return x.reshape(len(x), 1, dim)
    return _by_copy("X", x, copies, dim, f", or (rows, {dim}) if the copies share it")


def _by_copy(name: str, table: Floats, copies: int, width: int, otherwise: str = "") -> Floats:
    allowed: list[tuple[int, ...]] = [(copies, width)]
    if width == 1:
        allowed += [(copies,), ()] if copies == 1 else [(copies,)]
    if table.ndim == 0 or table.shape[1:] not in allowed:
        wanted = f"(rows, {copies})" if width == 1 else f"(rows, {copies}, {width})"
        raise ValueError(
            f"{name} must have shape {wanted} for {copies} copies{otherwise}, "
            f"but its shape is {table.shape}"
        )
    return table.reshape(len(table), copies, width)


def _weights(weight: Any, rows: int, copies: int) -> Floats | None:
    """Return a table whose axes have the length 1 where the rows or the copies share a weight."""
    weights = arrays.as_numbers("weight", weight)
    if weights.shape == ():
        return None if weights == 1 else weights.reshape(1, 1)
    table = weights[:, np.newaxis] if weights.ndim == 1 else weights
    if table.ndim != 2 or len(table) not in (1, rows) or table.shape[1] not in (1, copies):
        raise ValueError(
            f"weight must be one number, or have shape ({rows},) for the rows, (1, {copies}) for "
            f"the copies or ({rows}, {copies}), but its shape is {weights.shape}"
        )
    return table
