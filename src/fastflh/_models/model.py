"""The protocol that all models share. `predict`, `update` and `step` come from the engine."""

import copy
import inspect
import math
import os
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.atomic import replacing
from .._base.attributes import overridable, prefer_mixins
from .._base.description import VERSION, public_name, rebuild
from .._base.typing import Floats, State
from .._checkpoint import codec
from .._checkpoint.migrations import migrated
from .._engine import core
from . import reports
from .conversion import NOT_GIVEN, Conversion
from .pointers import Pointers, pointers_to
from .result import Experts, Result, oldest_first
from .running import recording

OnMissing: TypeAlias = Literal["raise", "skip"]
AnyModel = TypeVar("AnyModel", bound="Model")

DEFAULT_MEMORY_LIMIT = 2**31

_MOST_RAISES = 16  # of a stored model's memory_limit, by a quarter each


class Model(Conversion):
    """The base class of all models, each of which predicts a row, sees its label and learns.

    A model has features, and is called as `step(x, y)`, or has none, and is called as `step(y)`.
    Make a `Regressor` or an `AFLH`, say, and not a `Model` itself.

    Args:
        delay: learn each row this many rows late.
        on_missing: what to do with a row that has NaN.
        **settings: the other arguments of the subclass.

    Examples:
        >>> isinstance(ff.Regressor(), ff.Model)
        True
    """

    # A subclass passes all its constructor's arguments, by name, to `__init__`, and assembles its
    # engine parts in `_build`.

    _ways_with_missing: tuple[str, ...] = ("raise", "skip")
    # Apart from the first two, none of these changes, so copies share them.
    _library_attributes: tuple[str, ...] = ("_settings", "_notes")

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        prefer_mixins(cls)

    def __init__(self, *, delay: int, on_missing: str, **settings: Any) -> None:
        if not {"dim", "memory_limit"} <= settings.keys():
            raise TypeError("Model is only a base class: make a Regressor or an AFLH, say")
        self._settings = {
            **settings,
            "memory_limit": int(checks.number("memory_limit", settings["memory_limit"], 1)),
            "delay": checks.whole("delay", delay),
            "on_missing": checks.choice("on_missing", on_missing, self._ways_with_missing),
        }
        self._notes = {}
        self._resize(self._settings["dim"])

    def run(
        self,
        X: ArrayLike = NOT_GIVEN,
        y: ArrayLike = NOT_GIVEN,
        *,
        weight: ArrayLike = 1.0,
        record: str | Iterable[str] = (),
        every: int = 1,
        progress: bool = False,
        level: float | None = None,
    ) -> Result:
        """Step through many rows, from the present state: `run(X, y)`, or `run(y)`.

        All rows are checked before any is learned. If an exception or Ctrl-C ends the run early,
        the model keeps the rows that it finished, and the exception's `result` attribute is their
        result.

        Args:
            X: the features, of shape (rows, dim), or (rows,) if `dim` is 1. A model without
                features takes none.
            y: the labels, of shape (rows,), or without features (rows, dim).
            weight: one number for all rows, or shape (rows,). See `step`.
            record: any of "coef", "window" and "weights", to keep as they were before each row.
            every: record only every this many rows.
            progress: show a progress bar.
            level: that of the intervals, in a model that has them. The default is 0.9.

        Returns:
            Each row's prediction, made before its label was seen, and its loss. pandas or polars
            data give a result of the same kind.

        Examples:
            >>> model = ff.Single(ff.Ridge(reg=1.0), ff.SquaredError(), 1)
            >>> result = model.run([[1.0], [1.0], [2.0]], [4.0, 5.0, 6.0], record="coef")
            >>> result.predictions.round(6).tolist(), result.coef.round(6).tolist()
            ([0.0, 2.0, 6.0], [[0.0], [2.0], [3.0]])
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
    def coef(self) -> Floats:
        """The weighted mean of the experts' points, as a new array.

        In a ready-made model, that is each feature's coefficient in the data's own units. There it
        can differ from the mean of `expert_coef`: `min_window` smooths it, plain regressions have
        a share in it under a delay, and each column of a `Tracker` has weights of its own.
        """
        return np.zeros(0) if self._is_unsized else self._read_coef()[1]

    @overridable
    def expert_coef(self) -> Floats:
        """Each live expert's own `coef`, with a row for each, in the order of `experts()`."""
        if self._is_unsized:
            return np.zeros((1, 0))
        return self._read_expert_coef()

    @overridable
    def settings(self) -> Mapping[str, Any]:
        """The constructor's arguments by name, as a read-only mapping, with the defaults filled in.

        So `AFLH(**model.settings)` is a new `AFLH` like `model`. In a subclass of your own, they
        are the arguments of the fastflh class that it extends.
        """
        return MappingProxyType(self._settings)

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
        """Return the first rounds and the weights of the live experts, oldest first.

        Examples:
            >>> model = ff.FLH(ff.OGD(step=0.1), ff.SquaredDistance(), 1)
            >>> model.update(1.0)
            >>> experts = model.experts()
            >>> experts.born.tolist(), experts.weight.round(6).tolist()
            ([1, 2], [0.5, 0.5])
        """
        born, shares, _ = self._or_blank(1)._read_experts()
        return Experts(*oldest_first(born, shares))

    def expert_predictions(self, x: ArrayLike = NOT_GIVEN) -> Floats:
        """Return what each live expert predicts for one row, in the order of `experts()`.

        The model does not change. A ready-made model's experts give only its linear part, without
        the remainder or the season. Lazy `FLH` first brings its sleeping experts up to date.

        Args:
            x: the features, of shape (dim,). A model without features takes none.

        Returns:
            Shape (experts,), or (experts, dim) if a prediction is a point of several coordinates.

        Examples:
            Each expert is the mean of the labels since its birth.

            >>> model = ff.FLH(ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1)
            >>> result = model.run([1.0, 2.0, 6.0])
            >>> model.expert_predictions().round(6).tolist()
            [3.0, 4.0, 6.0, 0.0]
        """
        self._check_features_given("expert_predictions", x is not NOT_GIVEN)
        if x is NOT_GIVEN:
            rows = self._or_blank(1)._predict_by_expert()
            return rows[:, 0] if rows.shape[1] == 1 else rows
        with self._reading_features(x) as (model, _, row):
            if np.ndim(row) > 1:
                raise ValueError(f"expert_predictions takes one row, but x has shape {row.shape}")
            return model._predict_by_expert(row)[:, 0]

    def copy(self: AnyModel) -> AnyModel:
        """Return an independent model in the same state.

        Examples:
            >>> model = ff.Tracker()
            >>> model.update(3.0)
            >>> branch = model.copy()
            >>> branch.update(4.0)
            >>> model.rounds, branch.rounds
            (1, 2)
        """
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
        """Write a checkpoint for `fastflh.load`. If that fails, an older file stays whole.

        Args:
            path: the file to write.

        Raises:
            TypeError: if the model is of your own subclass, or has a `CustomLearner`. A checkpoint
                holds no code, so pickle such a model.

        Examples:
            >>> model = ff.Tracker()
            >>> model.update(3.0)
            >>> model.save("tracker.flh")
            >>> ff.load("tracker.flh").predict() == model.predict()
            True
        """
        with replacing(path) as file:
            codec.write(self, file)

    def reset(self) -> None:
        """Forget all rows, and keep the settings.

        Examples:
            >>> model = ff.Tracker()
            >>> model.update(3.0)
            >>> model.reset()
            >>> model.rounds
            0
        """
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
        # A user's function may refer back to the model, and would meet a shared dict half loaded.
        description = VERSION, kind, self._settings.copy(), self._stored_state(), self._notes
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


def _attributes_of(model: Model) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the attributes that fastflh has set, and those that a user has added."""
    own, added = {}, {}
    for name, value in vars(model).items():
        if name in model._library_attributes:
            own[name] = value
        elif not (name.startswith("_") and public_name(type(model))):
            added[name] = value
    return own, added
