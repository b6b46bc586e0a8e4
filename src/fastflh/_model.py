"""The protocol that all models share. `predict`, `update` and `step` come from the engine."""

import copy
import dataclasses
import inspect
import os
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import _frames, _inputs, _parts
from ._atomic import replacing
from ._engine import core
from ._native import Pointers, pointers_to
from ._progress import progress_bar
from ._result import Experts, Result, oldest_first
from ._storage import checkpoint
from ._storage.description import reduce_model
from ._typing import Floats

OnMissing: TypeAlias = Literal["raise", "skip"]
State: TypeAlias = dict[str, Floats]
AnyModel = TypeVar("AnyModel", bound="Model")

DEFAULT_MEMORY_LIMIT = 2**31

_NOT_GIVEN: Any = object()


class Model(core.Model):
    """A model that predicts, sees the outcome and learns, one row after another.

    A subclass passes all its constructor's arguments, by name, to `__init__`, and assembles its
    engine parts in `_build`.
    """

    def __init__(self, *, delay: int, on_missing: OnMissing, **settings: Any) -> None:
        self._settings: dict[str, Any] = {
            **settings,
            "delay": _parts.whole("delay", delay),
            "on_missing": _parts.choice("on_missing", on_missing, ("raise", "skip")),
        }
        self._notes: dict[str, Any] = {}  # JSON-able facts that are kept with the state
        self._restore(None)

    def _build(self) -> core.Mixture | None:
        raise NotImplementedError

    def run(
        self,
        X: ArrayLike = _NOT_GIVEN,
        y: ArrayLike = _NOT_GIVEN,
        *,
        weight: ArrayLike = 1.0,
        record: str | Iterable[str] = (),
        every: int = 1,
        progress: bool = False,
    ) -> Result:
        """Step through many rows, from the present state: `run(X, y)`, or `run(Y)`.

        All rows are checked before any is learned. `weight` is one number, or one per row.
        `record` names any of "coef", "window" and "weights" to keep, at every `every`-th row.
        `progress` shows a bar. pandas or polars data give a result of the same kind.

        If an exception or Ctrl-C ends the run early, the model keeps the rows that it finished,
        and the exception's `result` attribute is their result.
        """
        features, labels = self._split("run", [part for part in (X, y) if part is not _NOT_GIVEN])
        given_x = _frames.read_rows("X", features, self.columns)
        given_y = _frames.read_rows("y", labels, self.columns if features is _NOT_GIVEN else None)
        given_weight = _frames.read_rows("weight", weight)
        named = given_y if features is _NOT_GIVEN else given_x
        source = named if named.library else dataclasses.replace(given_y, columns=None)
        features, labels, weight = given_x.values, given_y.values, given_weight.values
        x = None if features is _NOT_GIVEN else _inputs.as_rows("X", features, self._mixture.inputs)
        y = _inputs.as_rows("y", labels, self._mixture.loss.observed)
        if x is not None and len(x) != len(y):
            raise ValueError(f"X has {len(x)} rows, but y has {len(y)}")
        weights = _inputs.as_weights(weight, len(y))
        _frames.check_same_rows(given_x, given_y, given_weight)
        names, every = self._recordable(record), _parts.count("every", every)
        is_flat = self._mixture.loss.outputs == 1 and (x is not None or y.ndim == 1)
        bar = progress_bar(_parts.flag("progress", progress), len(y), "row")
        batch = core.Batch(x, y, weights, names, every)
        try:
            with bar as batch.progress, named.naming_errors():
                self._run(batch)
            return _frames.framed(self._result_of(batch, is_flat), source)
        except BaseException as error:
            if batch.started:
                vars(error)["result"] = _frames.framed(self._result_of(batch, is_flat), source)
            raise
        finally:
            if batch.done:
                named.name_columns(self._notes)

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The column names of the first frame or named row learned, in the order of `coef`.

        Later frames and named rows are matched to them. Arrays are read by position.
        """
        names = self._notes.get("columns")
        return None if names is None else tuple(names)

    @property
    def coef(self) -> Floats:
        """The weighted mean of the experts' points, as a new array."""
        return self._read_coef()

    @property
    def window(self) -> float:
        """How much history is in use: the experts' weighted mean age, which is 1 at birth."""
        return self._read_experts()[2]

    @property
    def ctypes(self) -> Pointers:
        """`predict`, `update` and `step` as C functions, which a `numba.njit` loop can call.

        They stay valid across `reset`, and their `state` keeps the model alive.
        """
        return pointers_to(self)

    def experts(self) -> Experts:
        """Return the first rounds and the weights of the live experts, oldest first."""
        born, shares, _ = self._read_experts()
        return Experts(*oldest_first(born, shares))

    def copy(self: AnyModel) -> AnyModel:
        """Return an independent model in the same state."""
        rebuild, (*description, notes), attributes = reduce_model(self)
        model: AnyModel = rebuild(*description, copy.deepcopy(notes))
        vars(model).update(copy.deepcopy(attributes or {}, {id(self): model}))
        return model

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint for `fastflh.load`. If that fails, an older file stays whole."""
        with replacing(path) as file:
            checkpoint.write(self, file)

    def reset(self) -> None:
        """Forget all rows, and keep the settings."""
        self._restore(None)
        self._notes = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return reduce_model(self)

    def __repr__(self) -> str:
        shown = []
        for name, parameter in inspect.signature(type(self).__init__).parameters.items():
            if name in self._settings and (value := self._settings[name]) != parameter.default:
                is_keyword = parameter.kind is parameter.KEYWORD_ONLY
                shown.append(f"{name}={value!r}" if is_keyword else repr(value))
        return f"{type(self).__name__}({', '.join(shown)})"

    def _restore(self, state: State | None) -> None:
        skips_missing = self._settings["on_missing"] == "skip"
        self._install(self._build(), self._settings["delay"], skips_missing, state)

    def _predict_converted(self, *given: Any) -> Any:
        inputs = self._mixture.inputs
        if not inputs:
            raise TypeError("this model has no features: call predict()")
        if not given:
            raise TypeError("this model has features: call predict(x)")
        named = _frames.read_any("x", given[0], self.columns)
        with named.naming_errors():
            x = _inputs.as_numbers("x", named.values, one_row=True)
            if x.ndim < 2:
                return self.predict(_inputs.as_row("x", x, inputs))
            batch = core.Batch(_inputs.as_rows("x", x, inputs))
            self._run(batch)
        return named.rows_like(batch.predictions[:, 0], "prediction")

    def _tick_converted(self, tick: Callable[..., Any], given: tuple[Any, ...], weight: Any) -> Any:
        x, y = self._split(tick.__name__, list(given))
        named = _frames.read_row("y" if x is _NOT_GIVEN else "x", given[0], self.columns)
        x, y = (x, named.values) if x is _NOT_GIVEN else (named.values, y)
        with named.naming_errors():
            row = [] if x is _NOT_GIVEN else [_inputs.as_row("x", x, self._mixture.inputs)]
            row.append(_inputs.as_row("y", y, self._mixture.loss.observed))
            prediction = tick(*row, weight=np.asarray(_inputs.as_row("weight", weight, 1)).item())
        named.name_columns(self._notes)
        return named.row_like(prediction) if isinstance(prediction, np.ndarray) else prediction

    def _split(self, method: str, given: list[Any]) -> tuple[Any, Any]:
        """Return the features, if the model has any, and the labels among a call's arguments."""
        if self._mixture.inputs:
            if len(given) != 2:
                raise TypeError(f"this model has features: call {method}(x, y)")
            return given[0], given[1]
        if len(given) != 1:
            raise TypeError(f"this model has no features: call {method}(y)")
        return _NOT_GIVEN, given[0]

    def _recordable(self, record: str | Iterable[str]) -> list[str]:
        names = [record] if isinstance(record, str) else list(record)
        if "coef" in names and not self._mixture.pool.size:
            raise ValueError("this model's coef grows with each row, so it cannot be recorded")
        return [_parts.choice("record", name, ("coef", "window", "weights")) for name in names]

    def _result_of(self, batch: core.Batch, is_flat: bool) -> Result:
        predictions = batch.predictions[: batch.done]
        records: dict[str, Any] = {}
        if batch.records:
            rows = np.arange(0, batch.done, batch.every)
            records = {name: values[: len(rows)] for name, values in batch.records.items()}
            records["recorded_rows"] = rows
        if "weights" in records:
            born, weights = oldest_first(records["born"], records["weights"])
            most = np.count_nonzero(born[-1:])
            records.update(born=born[:, :most], weights=weights[:, :most])
        return Result(
            predictions[:, 0] if is_flat else predictions, batch.losses[: batch.done], **records
        )
