"""The protocol that every reference model shares: predict, update, step and run."""

import abc
import copy
import inspect
import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.description import reduce_blank
from .._base.typing import Floats
from .._engine.drive import Reading
from .._models import reports
from .._models.result import Experts, Result
from .._models.timing import ALL, timing_of
from .._parts.custom_learner import CustomLearner
from .._parts.kernel_learners import KAWV, KRR
from .._parts.losses import Logistic
from . import _rows
from ._clock import Clock, checked_ticket
from ._layers.output import Output
from ._rounds import Rounds, holes_in
from ._rows import Outcome, Row
from ._stages.imputation import Imputer

Self = TypeVar("Self", bound="Model")


class Model(Rounds):
    """The base class of reference models. It reads rows, and keeps the records.

    A subclass names the engine's model whose arguments it takes, and gives the mathematics in the
    abstract methods here and in `Rounds`.
    """

    _namesake: ClassVar[type[Any]]
    __signature__: ClassVar[inspect.Signature | None]

    def __init_subclass__(cls, namesake: type[Any] | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__signature__ = inspect.signature(namesake) if namesake else None
        if namesake:
            cls._namesake = namesake

    def __init__(self, *arguments: Any, **options: Any) -> None:
        # The namesake checks the arguments. It learns no row, and must not be held to the limit.
        default = inspect.signature(self._namesake).parameters["memory_limit"].default
        limit = int(checks.number("memory_limit", options.pop("memory_limit", default), 1))
        namesake = self._namesake(*arguments, **options, memory_limit=checks.LARGEST)
        self._settings = {**namesake.settings, "memory_limit": limit}
        self.reset()

    def __reduce__(self) -> tuple[Any, ...]:
        return reduce_blank(self, vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_settings" not in state:  # Up to release 1.1.0, each had an attribute, if it existed.
            self._settings = {
                name: state.get(name, state.get(f"_{name}", parameter.default))
                for name, parameter in inspect.signature(self._namesake).parameters.items()
            } | {"dim": state["_given_dim"]}
            # Each output also kept its own list of the rows that wait.
            kept = [vars(layers).pop("waiting") for layers in self._layers]
            self._clock = Clock(self.rounds)
            self._waiting = [
                row._replace(layers=[own[k] for own in kept]) for k, row in enumerate(self._waiting)
            ]

    # What a subclass gives, beside the round

    @abc.abstractmethod
    def _start(self, dim: int) -> None:
        """Set up the state before any row."""

    @property
    @abc.abstractmethod
    def coef(self) -> Floats:
        """The present coefficients, or the present point."""

    @abc.abstractmethod
    def _expert_points(self) -> Floats:
        """Return a row of coefficients for each live expert, oldest first."""

    @abc.abstractmethod
    def _expert_plays(self, x: Floats) -> Floats:
        """Return their plays for the features x."""

    @abc.abstractmethod
    def experts(self) -> Experts:
        """Return the live experts, oldest first."""

    @property
    def _has_covariance(self) -> bool:
        return False

    def _covariance_of(self, rows: Floats, *, are_features: bool) -> Floats:
        """Return that of rows . coef, with any intercept if the rows are features."""
        raise NotImplementedError

    # The protocol

    def reset(self) -> None:
        """Forget every row."""
        self.dim: int | None = None
        self.rounds = 0
        self._waiting = []
        self._clock = Clock()
        if dim := self._settings["dim"]:
            self._set_dim(dim)

    def copy(self: Self) -> Self:
        """Return an independent model in the same state."""
        return copy.deepcopy(self)

    @property
    def window(self) -> float:
        """The weighted mean age of the experts. An expert's age is 1 in its first round."""
        experts = self.experts()
        return float(experts.weight @ (self.rounds + 2 - experts.born))

    @property
    def settings(self) -> Mapping[str, Any]:
        """The constructor's arguments by name, as a read-only mapping."""
        return MappingProxyType(self._settings)

    @property
    def expert_coef(self) -> Floats:
        """Each live expert's own `coef`, oldest first."""
        return np.zeros((1, 0)) if self.dim is None else self._expert_points()

    @property
    def covariance(self) -> Floats:
        """The covariance of `coef`, for `Regressor` and models over `Ridge` or `VAW`."""
        if not self._has_covariance:
            raise AttributeError(f"{self!r} has no covariance")
        if self.dim is None:
            return np.zeros((0, 0))
        return self._covariance_of(np.eye(self.dim), are_features=False)

    def std(self, x: ArrayLike) -> Any:
        """Return the standard deviation of the expected label at a row, or at each of many."""
        if not self._has_covariance:
            raise TypeError(f"{self!r} has no covariance, and so no std")
        model, rows = self._features_for("std", x)
        variances = [
            math.nan if holes_in(row) else model._covariance_of(row[None], are_features=True).item()
            for row in map(model._filled, rows)
        ]
        return _shaped_like(x, np.sqrt(variances))

    def predict(self, x: ArrayLike | None = None) -> Any:
        """Return the prediction for a row of features, or for each of many, changing nothing."""
        model, rows = self._features_for("predict", x)
        predictions = [model._with_seasons(model._link(model._play_if_known(row))) for row in rows]
        return _shaped_like(x, predictions)

    def expert_predictions(self, x: ArrayLike | None = None) -> Floats:
        """Return what each live expert predicts for one row, oldest first."""
        model, rows = self._features_for("expert_predictions", x)
        if len(rows) != 1:
            raise ValueError(f"expert_predictions takes one row, but x has shape {rows.shape}")
        if np.isnan(row := model._filled(rows[0])).any():
            return np.full(len(model.experts().born), np.nan)
        predictions = model._link(model._expert_plays(row))
        return predictions[:, 0] if predictions.shape[1] == 1 else predictions

    def interval(self, x: Any = None, level: float = 0.9) -> tuple[Any, Any]:
        """Return the lower and upper ends of the interval about what `predict` returns."""
        if x is not None and not self._has_features:
            x, level = None, x
        self._request(checks.probability("level", level))
        model, rows = self._features_for("interval", x)
        ends = [
            layers.report(own, holes_in(row), model._doubt(model._filled(row)), math.nan, level)[:2]
            for row in rows
            for layers, own in zip(model._layers, model._play_if_known(row), strict=True)
        ]
        low, high = np.reshape(ends, (len(rows), len(model._layers), 2)).transpose(2, 0, 1)
        return _shaped_like(x, low), _shaped_like(x, high)

    def update(self, *data: ArrayLike, weight: float = 1.0) -> None:
        """Learn one row: `update(x, y)`, or `update(y)` without features."""
        self.step(*data, weight=weight)

    def step(self, *data: ArrayLike, weight: float = 1.0) -> Any:
        """Learn one row, and return the prediction that was made before its label."""
        self._clock.require_no_times()
        (row,) = self._read(data, weight, one_row=True)
        prediction, *_ = self._round(row, None)
        return float(prediction[0]) if self._is_scalar(prediction, data[-1], 0) else prediction

    def issue(self, ticket: int, x: ArrayLike | None = None) -> Any:
        """Return the prediction for a row, and keep the row until its label comes."""
        self._require_free_labels()
        ticket = checked_ticket(ticket, self._clock.tickets, is_open=False)
        model, (features,) = self._features_for("issue", x)
        if self.dim is None:
            self._set_dim(model.dim or 1)
        blank = np.full(1 if self._has_features else self.dim or 1, np.nan)
        row, outcome = self._issued(Row(features, blank, 1.0), None)
        self._advance(features, row)
        self._clock.tickets[ticket], self._clock.is_used = row, True
        return _shaped_like(x, outcome.prediction)

    def resolve(self, ticket: int, y: ArrayLike, weight: float = 1.0) -> None:
        """Learn the row of an open ticket."""
        row = self._clock.tickets[checked_ticket(ticket, self._clock.tickets, is_open=True)]
        (given,) = self._read((row.x, y)[-1 - self._has_features :], weight, one_row=True)
        self._resolve(row._replace(y=given.y, weight=given.weight), self._clock.waiting - 1, 1)
        del self._clock.tickets[ticket]

    def cancel(self, ticket: int) -> None:
        """Pass over the row of an open ticket."""
        row = self._clock.tickets.pop(checked_ticket(ticket, self._clock.tickets, is_open=True))
        self._resolve(row, self._clock.waiting, 1)

    @property
    def pending(self) -> list[int]:
        """The open tickets, oldest first."""
        return list(self._clock.tickets)

    def run(
        self,
        *data: ArrayLike,
        weight: ArrayLike = 1.0,
        time: ArrayLike | None = None,
        known_at: ArrayLike | None = None,
        record: str | Sequence[str] = (),
        every: int = 1,
        level: float | None = None,
    ) -> Result:
        """Step through rows: `run(X, y)`, or `run(Y)` without features.

        An exception that ends the run early carries the finished rounds as `.result`.
        """
        names = [record] if isinstance(record, str) else list(record)
        has_coef = not isinstance(self._settings.get("learner"), KRR | KAWV | CustomLearner)
        for name in names:
            checks.choice("record", name, ["coef"] * has_coef + ["window", "weights"])
        every = checks.count("every", every)
        request = self._request(level)
        rows = self._read(data, weight, one_row=False)
        times = self._read_times(rows, time, known_at)
        outcomes: list[Outcome] = []
        records: list[dict[str, Any]] = []
        blind = 0

        def result() -> Result:
            done = len(outcomes)
            width = 1 if self._has_features else self.dim or 1
            predictions = np.array([each.prediction for each in outcomes]).reshape(done, width)
            is_flat, reported = self._is_scalar(predictions, data[-1], 1), {}
            if request:
                found = np.array([each.reports for each in outcomes]).reshape(done, width, 5)
                axes = [] if is_flat else ["column"]
                reported = request.fields(found[:, 0] if is_flat else found, None, axes)
            recorded_rows = np.arange(0, done, every)
            return Result(
                predictions[:, 0] if is_flat else predictions,
                np.array([each.loss for each in outcomes]),
                blind=min(blind, done),
                recorded_rows=recorded_rows if names else None,
                **reported,
                **_stacked(records[: len(recorded_rows)]),
            )

        try:
            for index, row in enumerate(rows):
                ages = self._learn_known(times[index][0]) if times else []
                if index % every == 0:
                    records.append(self._snapshot(names))
                blind += self.rounds == 0
                is_late = bool(times) and times[index][1] > times[index][0]
                outcome = (
                    self._defer(row, request, times[index][1])
                    if is_late
                    else self._round(row, request)
                )
                outcomes.append(outcome.with_alarms(ages))
        except BaseException as error:
            error.result = result()  # type: ignore[attr-defined]
            raise
        return result()

    def __repr__(self) -> str:
        shown = []
        for name, parameter in inspect.signature(self._namesake).parameters.items():
            if (value := self._settings[name]) != parameter.default:
                is_option = parameter.kind is parameter.KEYWORD_ONLY
                shown.append(f"{name}={value!r}" if is_option else repr(value))
        return f"{type(self).__name__}({', '.join(shown)})"

    # Input and output

    @property
    def _has_features(self) -> bool:
        return self._loss._has_features

    def _snapshot(self, names: Sequence[str]) -> dict[str, Any]:
        snapshot = {name: copy.copy(getattr(self, name)) for name in names if name != "weights"}
        if "coef" in names and hasattr(self, "intercept"):
            snapshot["intercept"] = self.intercept
        if "weights" in names:
            experts = self.experts()
            snapshot.update(weights=experts.weight, born=experts.born)
        return snapshot

    def _request(self, level: float | None) -> reports.Request | None:
        return reports.request_of([self._settings], level)

    def _read(self, data: Sequence[ArrayLike], weight: ArrayLike, *, one_row: bool) -> list[Row]:
        """Check every row, and only then let them set the dimension."""
        if len(data) != 1 + self._has_features:
            raise TypeError(f"{self!r} takes {'x and y' if self._has_features else 'y alone'}")
        gaps = self._settings["on_missing"] != "raise"
        rows = _rows.read(data, weight, self._loss, self.dim, one_row=one_row, gaps=gaps)
        if rows and self.dim is None:
            self._set_dim(len(rows[0].x) or len(rows[0].y))
        return rows

    def _read_times(self, rows: list[Row], time: Any, known_at: Any) -> list[tuple[Any, Any]]:
        """Return each row's time and that of its label, or nothing if the rows have none."""
        clock = self._clock
        if time is None and known_at is None:
            clock.require_no_times()
            return []
        self._require_free_labels()
        y, reading = np.array([row.y for row in rows]), Reading(clock.kind, clock.now, clock.rows)
        timing = timing_of(time, known_at, y, [(reading, ALL)])
        clock.kind, clock.is_used = timing.kind if rows else clock.kind, True
        return list(zip(timing.time.tolist(), timing.known_at.tolist(), strict=True))

    def _require_free_labels(self) -> None:
        settings = self._settings
        has_horizon = "season" in settings and settings["horizon"] > 1  # Ader's is another thing.
        if settings["delay"] or settings.get("season") or has_horizon:
            raise ValueError("a model with a delay, a season or a horizon counts in rows")

    def _features_for(self: Self, method: str, x: ArrayLike | None) -> tuple[Self, Floats]:
        """Return a model that has a dimension, and x as a table. No features are one empty row."""
        if (x is not None) != self._has_features:
            raise TypeError(f"call {method}({'x' if self._has_features else ''}) on {self!r}")
        if x is None:
            return self._sized(1), np.empty((1, 0))
        gaps = self._settings["on_missing"] != "raise"
        rows = _rows.table("x", x, self.dim, one_row=np.ndim(x) < 2, gaps=gaps)
        return self._sized(rows.shape[1]), rows

    def _set_dim(self, dim: int) -> None:
        self.dim = dim
        self._start(dim)
        inputs, outputs = (dim, 1) if self._has_features else (0, dim)
        if any(map(self._settings.get, ("season", "intervals", "changes"))):
            is_logistic = isinstance(self._loss, Logistic)
            self._layers = [Output(self._settings, inputs, is_logistic) for _ in range(outputs)]
        if inputs and self._settings["on_missing"] == "impute":
            self._imputer = Imputer(inputs)
        self._tune(1 + self._settings["delay"])

    def _sized(self: Self, dim: int) -> Self:
        """Return this model, or a fresh one of the given dimension if this one has none yet."""
        if self.dim is not None:
            return self
        model = self.copy()
        model._set_dim(dim)
        return model

    def _is_scalar(self, predictions: Floats, labels: ArrayLike, scalar_ndim: int) -> bool:
        """Tell whether each prediction is given as a bare number, as it is for bare labels."""
        return self._has_features or (predictions.shape[-1] == 1 and np.ndim(labels) == scalar_ndim)


def _shaped_like(x: Any, values: ArrayLike) -> Any:
    """Return values for the rows of x in one dimension, or a bare number for one row's one."""
    flat = np.ravel(values)
    return float(flat[0]) if len(flat) == 1 and np.ndim(x) < 2 else flat


def _stacked(records: list[dict[str, Any]]) -> dict[str, Any]:
    """Return an array for each name, with a row per record and short rows padded with 0."""
    arrays = {}
    for name in records[0] if records else ():
        rows = [record[name] for record in records]
        if np.ndim(rows[0]) == 1:
            longest = max(map(len, rows))
            rows = [np.pad(row, (0, longest - len(row))) for row in rows]
        arrays[name] = np.array(rows)
    return arrays
