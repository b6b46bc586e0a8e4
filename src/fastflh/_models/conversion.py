"""Reading a model's arguments where they are frames, named rows, or otherwise not plain arrays."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base import checks
from .._base.typing import Floats
from .._engine import drive
from .._io import arrays, frames
from . import reports
from .running import RunInput
from .sizing import dim_for, or_blank, sized_to

if TYPE_CHECKING:
    from .model import Model

NOT_GIVEN: Any = object()


def allows_gaps(model: Model) -> bool:
    return bool(model._settings["on_missing"] != "raise")


def as_numbers(model: Model, name: str, value: Any, *, one_row: bool = False) -> Floats:
    return arrays.as_numbers(name, value, one_row=one_row, nulls=allows_gaps(model))


def check_features_given(model: Model, method: str, are_given: bool) -> None:
    if are_given != model._has_features:
        has, call = ("has", "x") if model._has_features else ("has no", "")
        raise TypeError(f"this model {has} features: call {method}({call})")


def split(model: Model, method: str, *arguments: Any) -> tuple[Any, Any]:
    """Return the features, if the model has any, and the labels among a call's arguments."""
    given = [argument for argument in arguments if argument is not NOT_GIVEN]
    if len(given) != 1 + model._has_features:
        has, call = ("has", "x, y") if model._has_features else ("has no", "y")
        raise TypeError(f"this model {has} features: call {method}({call})")
    return given[0] if model._has_features else NOT_GIVEN, given[-1]


@contextlib.contextmanager
def reading_run(model: Model, X: Any, y: Any, weight: Any) -> Iterator[tuple[Model, RunInput]]:
    """Yield the model for the arguments of `run`, as `_sized_by` does, and their arrays."""
    features, labels = split(model, "run", X, y)
    given_x = frames.read_rows("X", features, model.columns)
    given_y = frames.read_rows("y", labels, None if model._has_features else model.columns)
    named = given_x if model._has_features else given_y
    source = named if named.library else dataclasses.replace(given_y, columns=None)
    with _sized_by(model, named, one_row=False) as sized:
        inputs, observed, outputs = sized._row_shape
        x = arrays.as_rows("X", as_numbers(model, "X", given_x.values), inputs) if inputs else None
        y = arrays.as_rows("y", as_numbers(model, "y", given_y.values), observed)
        if x is not None and len(x) != len(y):
            raise ValueError(f"X has {len(x)} rows, but y has {len(y)}")
        weights = arrays.as_weights(frames.read_rows("weight", weight).values, len(y))
        frames.check_same_rows(X=features, y=labels, weight=weight)
        is_flat = outputs == 1 and (x is not None or y.ndim == 1)
        yield sized, RunInput(x, y, weights, named, source, is_flat)


@contextlib.contextmanager
def reading_features(model: Model, given: Any) -> Iterator[tuple[Model, frames.Argument, Any]]:
    """Yield the model that can predict a row or a table of features, and their numbers."""
    named = frames.read_any("x", given, model.columns)
    with named.naming_errors():
        x = as_numbers(model, "x", named.values, one_row=True)
        sized = model if model._row_shape else or_blank(model, dim_for([model], "x", x.shape[-1:]))
        shaped = arrays.as_row if x.ndim < 2 else arrays.as_rows
        yield sized, named, shaped("x", x, sized._row_shape.inputs)


@contextlib.contextmanager
def _sized_by(model: Model, rows: frames.Argument, *, one_row: bool) -> Iterator[Model]:
    """Yield the model for these rows. They set an open dimension unless they are refused."""
    if model._row_shape:
        yield model
        return
    table = rows.values = as_numbers(model, rows.name, rows.values, one_row=one_row)
    dim = dim_for([model], rows.name, table.shape[-1:] if one_row else table.shape[1:])
    sized = model if table.size else or_blank(model, dim)
    with sized_to([sized], dim):
        yield sized


# The engine calls the functions below with arguments that it cannot read as they are. They call it
# back directly, since a subclass's own `predict` or `step` has already seen the row.


def predict(model: Model, *given: Any) -> Any:
    check_features_given(model, "predict", bool(given))
    if not given:
        return drive.Model.predict(or_blank(model))
    with reading_features(model, given[0]) as (sized, named, x):
        if np.ndim(x) < 2:
            return drive.Model.predict(sized, x)
        sized._run(batch := drive.Batch(x))
    return named.rows_like(batch.predictions[:, 0], "prediction")


def interval(model: Model, given: tuple[Any, ...], level: Any) -> tuple[Any, Any]:
    if model._has_features and not given:
        raise TypeError("this model has features: call interval(x, level)")
    if given and not model._has_features:
        if level != reports.DEFAULT_LEVEL:
            raise TypeError("this model has no features: call interval(level)")
        (level,) = given
    level = checks.probability("level", level)
    reports.require_intervals([model._settings])
    if not model._has_features:
        low, high = or_blank(model)._forecast(level)[1][0, :, :2].T
        return (low, high) if len(low) > 1 else (float(low[0]), float(high[0]))
    with reading_features(model, given[0]) as (sized, named, x):
        if np.ndim(x) < 2:
            return drive.Model.interval(sized, x, level)
        band = reports.band_of_rows(sized, x, level)
    return named.rows_like(band["low"], "low"), named.rows_like(band["high"], "high")


def tick(model: Model, method: Callable[..., Any], given: tuple[Any, ...], weight: Any) -> Any:
    _, y = split(model, method.__name__, *given)
    named = frames.read_row("x" if model._has_features else "y", given[0], model.columns)
    with named.naming_errors(), _sized_by(model, named, one_row=True) as sized:
        inputs, observed, _ = sized._row_shape
        first = as_numbers(model, named.name, named.values, one_row=True)
        row = [arrays.as_row(named.name, first, inputs or observed)]
        if inputs:
            row.append(arrays.as_row("y", as_numbers(model, "y", y, one_row=True), observed))
        weight = np.asarray(arrays.as_row("weight", weight, 1)).item()
        prediction = method(model, *row, weight=weight)
    named.name_columns(model._notes)
    return named.row_like(prediction) if isinstance(prediction, np.ndarray) else prediction


def issue(model: Model, ticket: int, *given: Any) -> Any:
    if bool(given) != model._has_features:
        has, call = ("has", ", x") if model._has_features else ("has no", "")
        raise TypeError(f"this model {has} features: call issue(ticket{call})")
    if not given:
        with sized_to([model], 1):
            return drive.TicketModel.issue(model, ticket)
    named = frames.read_row("x", given[0], model.columns)
    with named.naming_errors(), _sized_by(model, named, one_row=True) as sized:
        x = as_numbers(model, "x", named.values, one_row=True)
        x_row = arrays.as_row("x", x, sized._row_shape.inputs)
        prediction = drive.TicketModel.issue(model, ticket, x_row)
    named.name_columns(model._notes)
    return prediction


def resolve(model: Model, ticket: int, y: Any, weight: Any) -> None:
    is_named = not model._has_features
    named = frames.read_row("y", y, model.columns) if is_named else frames.Argument("y", y, y)
    with named.naming_errors():
        label = as_numbers(model, "y", named.values, one_row=True)
        weight = np.asarray(arrays.as_row("weight", weight, 1)).item()
        y_row = arrays.as_row("y", label, model._row_shape.observed)
        drive.TicketModel.resolve(model, ticket, y_row, weight)
    named.name_columns(model._notes)
