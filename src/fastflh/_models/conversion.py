"""Reading a model's arguments where they are frames, named rows, or otherwise not plain arrays."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from .._base import checks
from .._base.typing import Floats
from .._engine import core
from .._io import arrays, frames
from . import reports
from .running import RunInput
from .sizing import Sizing

Self = TypeVar("Self", bound="Conversion")

NOT_GIVEN: Any = object()


class Conversion(Sizing):
    """Converts the arguments of `run`, `predict`, `interval`, `update` and `step`."""

    _has_features: bool
    _notes: dict[str, Any]  # JSON-able facts that are kept with the state

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The column names of the first frame or named row learned, in the order of `coef`.

        Later frames and named rows are matched to them. Arrays are read by position.
        """
        names = self._notes.get("columns")
        return None if names is None else tuple(names)

    @contextlib.contextmanager
    def _sized_by(self: Self, rows: frames.Argument, *, one_row: bool) -> Iterator[Self]:
        """Yield the model for these rows. They set an open dimension unless they are refused."""
        if self._row_shape:
            yield self
            return
        rows.values = self._as_numbers(rows.name, rows.values, one_row=one_row)
        dim = self._dim_of(rows.name, rows.values.shape[-1:] if one_row else rows.values.shape[1:])
        if rows.values.size == 0:
            yield self._or_blank(dim)
            return
        with self._sized_to(dim):
            yield self

    def _dim_of(self, name: str, row_shape: tuple[int, ...]) -> int:
        if row_shape[:1] == (0,):
            advice = "; without features, use Tracker" if self._has_features else ""
            raise ValueError(f"{name} has no columns{advice}")
        return row_shape[0] if row_shape else 1

    @contextlib.contextmanager
    def _reading(self: Self, X: Any, y: Any, weight: Any) -> Iterator[tuple[Self, RunInput]]:
        """Yield the model for the arguments of `run`, as `_sized_by` does, and their arrays."""
        features, labels = self._split("run", [part for part in (X, y) if part is not NOT_GIVEN])
        given_x = frames.read_rows("X", features, self.columns)
        given_y = frames.read_rows("y", labels, None if self._has_features else self.columns)
        given_weight = frames.read_rows("weight", weight)
        named = given_x if self._has_features else given_y
        source = named if named.library else dataclasses.replace(given_y, columns=None)
        with self._sized_by(named, one_row=False) as model:
            inputs, observed, outputs = model._row_shape
            x = None
            if inputs:
                x = arrays.as_rows("X", self._as_numbers("X", given_x.values), inputs)
            y = arrays.as_rows("y", self._as_numbers("y", given_y.values), observed)
            if x is not None and len(x) != len(y):
                raise ValueError(f"X has {len(x)} rows, but y has {len(y)}")
            weights = arrays.as_weights(given_weight.values, len(y))
            frames.check_same_rows(given_x, given_y, given_weight)
            is_flat = outputs == 1 and (x is not None or y.ndim == 1)
            yield model, RunInput(x, y, weights, named, source, is_flat)

    # The engine calls these with arguments that it cannot read as they are. They call it back
    # directly, since a subclass's own `predict` or `step` has already seen the row.

    def _predict_converted(self, *given: Any) -> Any:
        self._check_features_given("predict", bool(given))
        if not given:
            return core.Model.predict(self._or_blank(1))
        with self._reading_features(given[0]) as (model, named, x):
            if np.ndim(x) < 2:
                return core.Model.predict(model, x)
            model._run(batch := core.Batch(x))
        return named.rows_like(batch.predictions[:, 0], "prediction")

    def _interval_converted(self, given: tuple[Any, ...], level: Any) -> tuple[Any, Any]:
        if self._has_features and not given:
            raise TypeError("this model has features: call interval(x, level)")
        if given and not self._has_features:
            if level != reports.DEFAULT_LEVEL:
                raise TypeError("this model has no features: call interval(level)")
            (level,) = given
        level = checks.level(level)
        reports.require_intervals([self._settings])
        if not self._has_features:
            low, high = self._or_blank(1)._forecast(level)[1][0, :, :2].T
            return (low, high) if len(low) > 1 else (float(low[0]), float(high[0]))
        with self._reading_features(given[0]) as (model, named, x):
            if np.ndim(x) < 2:
                return core.Model.interval(model, x, level)
            band = model._band_of_rows(x, level)
        return named.rows_like(band["low"], "low"), named.rows_like(band["high"], "high")

    def _band_of_rows(self, x: Floats, level: float) -> dict[str, Floats]:
        batch = core.Batch(x)
        batch.ask_for_reports(level)
        self._run(batch)
        return reports.band_of(batch.reports[:, 0])

    @contextlib.contextmanager
    def _reading_features(self: Self, given: Any) -> Iterator[tuple[Self, frames.Argument, Any]]:
        """Yield the model that can predict a row or a table of features, and their numbers."""
        named = frames.read_any("x", given, self.columns)
        with named.naming_errors():
            x = self._as_numbers("x", named.values, one_row=True)
            model = self if self._row_shape else self._or_blank(self._dim_of("x", x.shape[-1:]))
            shaped = arrays.as_row if x.ndim < 2 else arrays.as_rows
            yield model, named, shaped("x", x, model._row_shape.inputs)

    def _tick_converted(self, tick: Callable[..., Any], given: tuple[Any, ...], weight: Any) -> Any:
        _, y = self._split(tick.__name__, list(given))
        named = frames.read_row("x" if self._has_features else "y", given[0], self.columns)
        with named.naming_errors(), self._sized_by(named, one_row=True) as model:
            inputs, observed, _ = model._row_shape
            first = self._as_numbers(named.name, named.values, one_row=True)
            row = [arrays.as_row(named.name, first, inputs or observed)]
            if inputs:
                row.append(arrays.as_row("y", self._as_numbers("y", y, one_row=True), observed))
            weight = np.asarray(arrays.as_row("weight", weight, 1)).item()
            prediction = tick(self, *row, weight=weight)
        named.name_columns(self._notes)
        return named.row_like(prediction) if isinstance(prediction, np.ndarray) else prediction

    @property
    def _allows_gaps(self) -> bool:
        return bool(self._settings["on_missing"] != "raise")

    def _as_numbers(self, name: str, value: Any, *, one_row: bool = False) -> Floats:
        return arrays.as_numbers(name, value, one_row=one_row, nulls=self._allows_gaps)

    def _check_features_given(self, method: str, are_given: bool) -> None:
        if are_given != self._has_features:
            has, call = ("has", "x") if self._has_features else ("has no", "")
            raise TypeError(f"this model {has} features: call {method}({call})")

    def _split(self, method: str, given: list[Any]) -> tuple[Any, Any]:
        """Return the features, if the model has any, and the labels among a call's arguments."""
        if len(given) != 1 + self._has_features:
            has, call = ("has", "x, y") if self._has_features else ("has no", "y")
            raise TypeError(f"this model {has} features: call {method}({call})")
        return given[0] if self._has_features else NOT_GIVEN, given[-1]
