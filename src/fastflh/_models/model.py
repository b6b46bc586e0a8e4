"""The protocol that all models share. Its calls for one row come from the engine."""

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
from .._base.description import VERSION, public_name, rebuild, stored_class
from .._base.typing import Floats, State
from .._checkpoint import codec
from .._checkpoint.migrations import migrated, migrated_settings
from .._engine import core, drive
from .._engine.stack import stacked
from .._io import frames
from . import conversion, dated, reports
from .conversion import NOT_GIVEN
from .pointers import Pointers, pointers_to
from .result import Experts, Result, oldest_first
from .sizing import known_dim, or_blank
from .timing import ALL, require_room, timing_of

OnMissing: TypeAlias = Literal["raise", "skip"]
AnyModel = TypeVar("AnyModel", bound="Model")

DEFAULT_MEMORY_LIMIT = 2**31

_MOST_RAISES = 16  # of a stored model's memory_limit, by a quarter each


class Model(drive.TicketModel):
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

    _has_features: bool
    _ways_with_missing: tuple[str, ...] = ("raise", "skip")
    _layer_settings: tuple[str, ...] = ("delay", "on_missing")  # the arguments of `stacked`
    _alternative = "a smaller dimension"  # to a model that does not fit in memory
    # Apart from the first two, none of these changes, so copies share them.
    _library_attributes: tuple[str, ...] = ("_settings", "_notes")

    _predict_converted = conversion.predict
    _interval_converted = conversion.interval
    _tick_converted = conversion.tick
    _issue_converted = conversion.issue
    _resolve_converted = conversion.resolve

    def __init__(self, *, delay: int, on_missing: str, **settings: Any) -> None:
        if not {"dim", "memory_limit"} <= settings.keys():
            raise TypeError("Model is only a base class: make a Regressor or an AFLH, say")
        self._settings: dict[str, Any] = {
            **settings,
            "memory_limit": int(checks.number("memory_limit", settings["memory_limit"], 1)),
            "delay": checks.whole("delay", delay),
            "on_missing": checks.choice("on_missing", on_missing, self._ways_with_missing),
        }
        self._notes: dict[str, Any] = {}
        self._resize(self._settings["dim"])

    def run(
        self,
        X: ArrayLike = NOT_GIVEN,
        y: ArrayLike = NOT_GIVEN,
        *,
        weight: ArrayLike = 1.0,
        time: ArrayLike | None = None,
        known_at: ArrayLike | None = None,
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
            time: when each row came, as numbers, dates or durations that never fall. The default
                is 0, 1, 2 and so on, over all the rows that the model has had. With a season,
                it places the rows on a calendar, as a time index of pandas does.
            known_at: when each label became known. A row is predicted from the earlier rows whose
                labels are known by its `time`. The others wait, also for a later run, and
                meanwhile `step` is refused. It may be missing where the label is.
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
        with conversion.reading_run(self, X, y, weight) as (model, rows):
            rows, calendars = dated.on_calendars(rows, time, [(model, ALL)])
            batch = drive.Batch(rows.x, rows.y, rows.weights, *rows.recording(record, every))
            if known_at is not None or (time is not None and not dated.has_season(model)):
                frames.check_same_rows(X=X, y=y, time=time, known_at=known_at)
                timing = timing_of(time, known_at, rows.y, [(model._read_clock(), ALL)])
                require_room(model, timing)
                batch.set_times(*timing)
            try:
                result = rows.result(batch, lambda: model._run(batch), progress, request, every)
            finally:
                if batch.done:
                    rows.named.name_columns(self._notes)
        dated.keep([model], calendars)
        return result

    @property
    def coef(self) -> Floats:
        """The weighted mean of the experts' points, as a new array.

        In a ready-made model, that is each feature's coefficient in the data's own units. There it
        can differ from the mean of `expert_coef`: `min_window` smooths it, plain regressions have
        a share in it with late labels, and each column of a `Tracker` has its own weights.
        """
        return np.zeros(0) if self._is_unsized else self._read_coef()[1]

    @property
    def covariance(self) -> Floats:
        """For `Regressor`, and models over `Ridge` or `VAW`: the covariance of `coef`, (dim, dim).

        It is the mixture's, and takes the errors to be independent. A variance is infinite while
        nothing is known of the noise, or in a `Regressor` while its column has never changed.
        """
        self._require_covariance("a covariance", AttributeError)
        return np.zeros((0, 0)) if self._is_unsized else self._read_covariance()

    @property
    def expert_coef(self) -> Floats:
        """Each live expert's own `coef`, with a row for each, in the order of `experts()`."""
        if self._is_unsized:
            return np.zeros((1, 0))
        return self._read_expert_coef()

    @property
    def settings(self) -> Mapping[str, Any]:
        """The constructor's arguments by name, as a read-only mapping, with the defaults filled in.

        So `AFLH(**model.settings)` is a new `AFLH` like `model`. In a subclass of your own, they
        are the arguments of the fastflh class that it extends.
        """
        return MappingProxyType(self._settings)

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The column names of the first frame or named row learned, in the order of `coef`.

        Later frames and named rows are matched to them. Arrays are read by position.
        """
        names = self._notes.get("columns")
        return None if names is None else tuple(names)

    @property
    def window(self) -> float:
        """How much history is in use: the experts' weighted mean age, which is 1 at birth."""
        return or_blank(self)._read_experts()[2]

    @property
    def ctypes(self) -> Pointers:
        """`predict`, `update` and `step` as C functions.

        numba and Cython take the model itself: see docs/compiled-loops.md.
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
        born, shares, _ = or_blank(self)._read_experts()
        return Experts(*oldest_first(born, shares))

    def expert_predictions(self, x: ArrayLike = NOT_GIVEN) -> Floats:
        """Return what each live expert predicts for one row, in the order of `experts()`.

        The model does not change. A ready-made model's experts give only its linear part, without
        the error correction or the season. Lazy `FLH` first brings its sleeping experts up to date.

        Args:
            x: the features, of shape (dim,). A model without features takes none.

        Returns:
            Shape (experts,), or (experts, dim) if a prediction is a point of several coordinates.

        Examples:
            Each expert is the mean of the labels since its birth. The newest has had none.

            >>> model = ff.FLH(ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1)
            >>> result = model.run([1.0, 2.0, 6.0])
            >>> model.expert_predictions()[:-1].round(6).tolist()
            [3.0, 4.0, 6.0]
        """
        conversion.check_features_given(self, "expert_predictions", x is not NOT_GIVEN)
        if x is NOT_GIVEN:
            rows = or_blank(self)._predict_by_expert()
            return rows[:, 0] if rows.shape[1] == 1 else rows
        with conversion.reading_features(self, x) as (model, _, row):
            if np.ndim(row) > 1:
                raise ValueError(f"expert_predictions takes one row, but x has shape {row.shape}")
            return model._predict_by_expert(row)[:, 0]

    def std(self, x: ArrayLike) -> Any:
        """Return the standard deviation of the expected label at x, in a model with a `covariance`.

        It leaves out the label's own noise, and includes a `Regressor`'s intercept. It is infinite
        where nothing is known, so a bandit should break ties at random. The model does not change.

        Args:
            x: the features, as in `predict`: one row for a float, or many for shape (rows,).

        Examples:
            The standard error of a mean:

            >>> model = ff.Single(ff.Ridge(reg=1e-9), ff.SquaredError(), 1)
            >>> result = model.run([[1.0], [1.0]], [4.0, 10.0])
            >>> model.std([[1.0], [2.0]]).round(6).tolist()
            [3.0, 6.0]
        """
        self._require_covariance("std", TypeError)
        with conversion.reading_features(self, x) as (model, named, rows):
            table = np.ascontiguousarray(rows, np.float64).reshape(-1, model._row_shape.inputs)
            stds = model._read_stds(table)
        return named.rows_like(stds, "std") if np.ndim(rows) == 2 else float(stds[0])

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
        own, added = attributes_of(self)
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

    def _require_covariance(self, wanted: str, error: type[Exception]) -> None:
        if not or_blank(self)._mixer.has_covariance:
            raise error(
                f"only Regressor, and FLH, AFLH and Single over Ridge or VAW, have {wanted}"
            )

    # Building

    def _build(self, store: core.Store, dim: int) -> core.Mixer:
        raise NotImplementedError

    def _resize(self, dim: int | None, state: State | None = None) -> None:
        if dim is None:
            self._install()
            return

        def make_mixer() -> core.Mixer:
            return self._build(core.Store(self._settings["memory_limit"], self._alternative), dim)

        options = {name: self._settings[name] for name in self._layer_settings}
        self._install(*stacked(make_mixer, **options), state)

    @property
    def _is_unsized(self) -> bool:
        """Whether it waits for a first row. One whose constructor was skipped never gets one."""
        return not self._row_shape and "_settings" in vars(self)

    # Storing

    def __reduce__(self) -> tuple[Any, ...]:
        """Return how to rebuild the model, and the attributes that a user gave it."""
        kind = stored_class(self)
        # A user's function may refer back to the model, and would meet a shared dict half loaded.
        description = VERSION, kind, self._settings.copy(), self._stored_state(), self._notes
        return rebuild, description, attributes_of(self)[1] or None

    @classmethod
    def _rebuilt(
        cls, version: int, settings: dict[str, Any], state: State, notes: dict[str, Any]
    ) -> "Model":
        # A subclass's own constructor may take other arguments than the settings.
        model, kind = cls.__new__(cls), cls._library_class()
        settings = migrated_settings(version, public_name(kind) or "", settings)
        for raises_left in reversed(range(_MOST_RAISES + 1)):
            try:
                kind.__init__(model, **settings)
                model._restore(model._migrated(version, state))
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
    def _library_class(cls) -> type[Any]:
        """Return the class whose constructor takes the settings."""
        nearest = next(base for base in cls.__mro__ if public_name(base))
        return cls if nearest is Model else nearest

    def _migrated(self, version: int, state: State) -> State:
        return migrated(version, public_name(self._library_class()) or "", self._settings, state)

    def _stored_state(self) -> State:
        if not self._row_shape:
            return {}
        dim = np.array([known_dim([self])], np.float64)
        return self._dump() | ({"dim": dim} if self._settings["dim"] is None else {})

    def _restore(self, state: State) -> None:
        state, dim = dict(state), self._settings["dim"]
        if state:
            saved = np.ravel(state.pop("dim", [dim or 0])).tolist()
            if len(saved) != 1 or not saved[0] >= 1 or saved[0] % 1 or dim not in (None, saved[0]):
                raise ValueError("the state's dim is invalid")
            dim = int(saved[0])
        self._resize(dim, state)


def attributes_of(model: Model) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the attributes that fastflh has set, and those that a user has added."""
    own, added = {}, {}
    for name, value in vars(model).items():
        if name in model._library_attributes:
            own[name] = value
        elif not (name.startswith("_") and public_name(type(model))):
            added[name] = value
    return own, added
