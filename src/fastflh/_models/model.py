"""The protocol that all models share. `predict`, `update` and `step` come from the engine."""

import contextlib
import copy
import dataclasses
import functools
import inspect
import math
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.atomic import replacing
from .._base.description import VERSION, public_name, rebuild
from .._base.typing import Floats, State
from .._checkpoint import codec
from .._checkpoint.migrations import migrated
from .._engine import core
from .._io import arrays, frames
from . import reports
from .pointers import Pointers, pointers_to
from .result import Experts, Result, oldest_first
from .running import RunInput, recording

OnMissing: TypeAlias = Literal["raise", "skip"]
AnyModel = TypeVar("AnyModel", bound="Model")

DEFAULT_MEMORY_LIMIT = 2**31

_NOT_GIVEN: Any = object()

# Two threads that both meet a new model must not both give it a dimension.
_SIZING = threading.Lock()

_MOST_RAISES = 16  # of a stored model's memory_limit, by a quarter each


class Model(core.Model):
    """A model that predicts, sees the outcome and learns, one row after another.

    A subclass passes all its constructor's arguments, by name, to `__init__`, and assembles its
    engine parts in `_build`. With `dim=None` that waits for the first row. Until then,
    `_row_shape` is None.
    """

    _has_features: bool
    _ways_with_missing: tuple[str, ...] = ("raise", "skip")
    # Apart from the first two, none of these changes, so copies share them.
    _library_attributes: tuple[str, ...] = ("_settings", "_notes")
    _layer_settings: tuple[str, ...] = ("delay", "on_missing")  # the arguments of `core.Options`
    _alternative = "a smaller dimension"  # to a model that does not fit in memory

    def __init__(self, *, delay: int, on_missing: str, **settings: Any) -> None:
        if not {"dim", "memory_limit"} <= settings.keys():
            raise TypeError("Model is only a base class: make a Regressor or an AFLH, say")
        self._settings: dict[str, Any] = {
            **settings,
            "memory_limit": int(checks.number("memory_limit", settings["memory_limit"], 1)),
            "delay": checks.whole("delay", delay),
            "on_missing": checks.choice("on_missing", on_missing, self._ways_with_missing),
        }
        self._notes: dict[str, Any] = {}  # JSON-able facts that are kept with the state
        self._resize(self._settings["dim"])

    def _build(self, store: core.Store, dim: int) -> core.Mixer:
        raise NotImplementedError

    def _build_ahead(self, store: core.Store, dim: int, ahead: int) -> core.Mixer:
        """Return the mixer that forecasts this many rows beyond the next."""
        return self._build(store, dim)

    def run(
        self,
        X: ArrayLike = _NOT_GIVEN,
        y: ArrayLike = _NOT_GIVEN,
        *,
        weight: ArrayLike = 1.0,
        record: str | Iterable[str] = (),
        every: int = 1,
        progress: bool = False,
        level: float | None = None,
    ) -> Result:
        """Step through many rows, from the present state: `run(X, y)`, or `run(Y)`.

        All rows are checked before any is learned. `weight` is one number, or one per row.
        `record` names any of "coef", "window" and "weights" to keep, at every `every`-th row.
        `progress` shows a bar. `level` is that of the intervals, 0.9 by default, in a model that
        has them. pandas or polars data give a result of the same kind.

        If an exception or Ctrl-C ends the run early, the model keeps the rows that it finished,
        and the exception's `result` attribute is their result.
        """
        request = reports.request_of([self._settings], level)
        with self._reading(X, y, weight) as (model, rows):
            batch = core.Batch(rows.x, rows.y, rows.weights, *recording(record, every))
            try:
                return rows.result(batch, lambda: model._run(batch), progress, request)
            finally:
                if batch.done:
                    rows.named.name_columns(self._notes)

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The column names of the first frame or named row learned, in the order of `coef`.

        Later frames and named rows are matched to them. Arrays are read by position.
        """
        names = self._notes.get("columns")
        return None if names is None else tuple(names)

    @property
    def coef(self) -> Floats:
        """The weighted mean of the experts' points, as a new array.

        In a ready-made model, that is each feature's coefficient in the data's own units.
        """
        return np.zeros(0) if self._is_unsized else self._read_coef()[1]

    @property
    def window(self) -> float:
        """How much history is in use: the experts' weighted mean age, which is 1 at birth."""
        return self._or_blank(1)._read_experts()[2]

    @property
    def ctypes(self) -> Pointers:
        """`predict`, `update` and `step` as C functions, which a `numba.njit` loop can call.

        They stay valid across `reset`, and their `state` keeps the model alive.
        """
        return pointers_to(self)

    def experts(self) -> Experts:
        """Return the first rounds and the weights of the live experts, oldest first."""
        born, shares, _ = self._or_blank(1)._read_experts()
        return Experts(*oldest_first(born, shares))

    def copy(self: AnyModel) -> AnyModel:
        """Return an independent model in the same state."""
        model = type(self).__new__(type(self))
        own, added = _attributes_of(self)
        vars(model).update(own, _settings=self._settings.copy(), _notes={})
        if self._has_first_state() and self._settings["dim"] is not None:
            model._resize(self._settings["dim"])
        else:
            model._restore(self._stored_state())
        if added or self._notes:
            vars(model).update(copy.deepcopy(added | {"_notes": self._notes}, {id(self): model}))
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint for `fastflh.load`. If that fails, an older file stays whole."""
        with replacing(path) as file:
            codec.write(self, file)

    def reset(self) -> None:
        """Forget all rows, and keep the settings."""
        self._resize(self._settings["dim"])
        self._notes = {}

    def __repr__(self) -> str:
        shown = []
        for name, parameter in inspect.signature(type(self).__init__).parameters.items():
            if name in self._settings and (value := self._settings[name]) != parameter.default:
                is_keyword = parameter.kind is parameter.KEYWORD_ONLY
                shown.append(f"{name}={value!r}" if is_keyword else repr(value))
        return f"{type(self).__name__}({', '.join(shown)})"

    # Storing

    def __reduce__(self) -> tuple[Any, ...]:
        """Return how to rebuild the model, and the attributes that a user gave it."""
        kind = public_name(type(self)) or type(self)
        description = VERSION, kind, self._settings, self._stored_state(), self._notes
        return rebuild, description, _attributes_of(self)[1] or None

    @classmethod
    def _rebuilt(
        cls, version: int, settings: dict[str, Any], state: State, notes: dict[str, Any]
    ) -> "Model":
        # A subclass's own constructor may take other arguments than the settings.
        model, kind = cls.__new__(cls), cls._library_class()
        for raises_left in reversed(range(_MOST_RAISES + 1)):
            try:
                kind.__init__(model, **settings)
                model._restore(migrated(version, public_name(kind) or "", model._settings, state))
                break
            except MemoryError:
                # It fitted its limit in the release, and on the instruction set, that stored it.
                limit = settings.get("memory_limit", math.inf)
                if not raises_left or limit >= core.loading_allowance.get():
                    raise
                settings = settings | {"memory_limit": math.ceil(1.25 * limit)}
        model._notes = copy.deepcopy(notes)  # `copy.copy` passes the original's own
        return model

    @classmethod
    def _library_class(cls) -> type["Model"]:
        """Return the class whose constructor takes the settings."""
        nearest = next(base for base in cls.__mro__ if public_name(base))
        return cls if nearest is Model else nearest

    def _stored_state(self) -> State:
        if not self._row_shape:
            return {}
        dim = np.array([self._dim], np.float64)
        return self._dump() | ({"dim": dim} if self._settings["dim"] is None else {})

    def _restore(self, state: State) -> None:
        state, dim = dict(state), self._settings["dim"]
        if state:
            saved = np.ravel(state.pop("dim", [dim or 0])).tolist()
            if len(saved) != 1 or not saved[0] >= 1 or saved[0] % 1 or dim not in (None, saved[0]):
                raise ValueError("the state's dim is invalid")
            dim = int(saved[0])
        self._resize(dim, state)

    # Sizing

    @property
    def _is_unsized(self) -> bool:
        """Whether it waits for a first row. One whose constructor was skipped never gets one."""
        return not self._row_shape and "_settings" in vars(self)

    @property
    def _dim(self) -> int:
        return self._row_shape.inputs or self._row_shape.outputs

    def _resize(self, dim: int | None, state: State | None = None) -> None:
        def make_mixer(dim: int, ahead: int) -> core.Mixer:
            store = core.Store(self._settings["memory_limit"], self._alternative)
            return self._build_ahead(store, dim, ahead)

        options = core.Options(**{name: self._settings[name] for name in self._layer_settings})
        self._install(None if dim is None else functools.partial(make_mixer, dim), options, state)

    def _or_blank(self, dim: int) -> "Model":
        """Return this model or, if it has no dimension yet, a new one that has this dimension."""
        kind: Any = self._library_class()
        return kind(**self._settings | {"dim": dim}) if self._is_unsized else self

    @contextlib.contextmanager
    def _sized_by(self, rows: frames.Argument, *, one_row: bool) -> Iterator["Model"]:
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

    @contextlib.contextmanager
    def _sized_to(self, dim: int) -> Iterator[None]:
        """Set an open dimension, and open it again if the rows that follow are refused."""
        with _SIZING:
            if is_first := not self._row_shape:
                self._resize(dim)
        try:
            yield
        except BaseException as error:
            if is_first and not (hasattr(error, "result") or self.rounds):
                self._resize(None)
            raise

    def _dim_of(self, name: str, row_shape: tuple[int, ...]) -> int:
        if row_shape[:1] == (0,):
            advice = "; without features, use Tracker" if self._has_features else ""
            raise ValueError(f"{name} has no columns{advice}")
        return row_shape[0] if row_shape else 1

    @contextlib.contextmanager
    def _reading(self, X: Any, y: Any, weight: Any) -> Iterator[tuple["Model", RunInput]]:
        """Yield the model for the arguments of `run`, as `_sized_by` does, and their arrays."""
        features, labels = self._split("run", [part for part in (X, y) if part is not _NOT_GIVEN])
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
        if self._has_features and not given:
            raise TypeError("this model has features: call predict(x)")
        if not self._has_features and given:
            raise TypeError("this model has no features: call predict()")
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
    def _reading_features(self, given: Any) -> Iterator[tuple["Model", frames.Argument, Any]]:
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

    def _split(self, method: str, given: list[Any]) -> tuple[Any, Any]:
        """Return the features, if the model has any, and the labels among a call's arguments."""
        if len(given) != 1 + self._has_features:
            has, call = ("has", "x, y") if self._has_features else ("has no", "y")
            raise TypeError(f"this model {has} features: call {method}({call})")
        return given[0] if self._has_features else _NOT_GIVEN, given[-1]


def _attributes_of(model: Model) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the attributes that fastflh has set, and those that a user has added."""
    own, added = {}, {}
    for name, value in vars(model).items():
        if name in model._library_attributes:
            own[name] = value
        elif not (name.startswith("_") and public_name(type(model))):
            added[name] = value
    return own, added
