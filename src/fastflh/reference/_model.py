"""The protocol that every twin shares: predict, update, step and run."""

import abc
import copy
import inspect
import math
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.attributes import overridable, prefer_mixins
from .._base.typing import Floats
from .._models import reports
from .._models.result import Experts, Result
from . import _rows
from ._layers.band import Band
from ._layers.output import Output
from ._rows import Outcome, Row

Self = TypeVar("Self", bound="Model")
_PUBLIC = "fastflh.reference"
_NO_FEATURES = np.empty(0)


class Model(abc.ABC):
    """The base class of twins. It reads input, delays and skips rows, and keeps the records.

    A subclass gives the mathematics, in the abstract methods below. Its *play* is what it commits
    to before the label: a point, or with features an array that holds one score. It keeps each
    argument of its `__init__` in an attribute of that name, bare or behind an underscore, for
    `repr`, and sets them before it calls this `__init__`. With `dim=None`, the first row sets the
    dimension.
    """

    _has_features: bool
    _ways_with_missing: tuple[str, ...] = ("raise", "skip")
    # What a twin has that lacks these options, or was pickled before they existed.
    _intervals = False
    _layers: Sequence[Output] = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        prefer_mixins(cls)

    def __init__(
        self,
        dim: int | None = None,
        *,
        delay: int = 0,
        on_missing: str = "raise",
    ) -> None:
        self._given_dim = None if dim is None else checks.count("dim", dim)
        self.delay = checks.whole("delay", delay)
        self.on_missing = checks.choice("on_missing", on_missing, self._ways_with_missing)
        self.reset()

    # What a subclass gives

    @abc.abstractmethod
    def _start(self, dim: int) -> None:
        """Set up the state before any row."""

    @abc.abstractmethod
    def _play(self, x: Floats) -> Floats:
        """Return the play for the features x, changing nothing."""

    @abc.abstractmethod
    def _loss(self, play: Floats, y: Floats) -> float:
        """Return the unweighted loss of a play."""

    @abc.abstractmethod
    def _learn(self, row: Row) -> float:
        """Learn round `self.rounds + 1`, and return the loss of the play for it."""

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

    def experts(self) -> Experts:
        """Return the live experts, oldest first."""
        return Experts(np.ones(1, np.int64), np.ones(1))

    def _link(self, play: Floats) -> Floats:
        """Return the prediction that a play stands for."""
        return play

    def _issue(self, x: Floats) -> Any:
        """Return what `_learn` needs of the play for x, if the label comes late."""
        return None

    def _filled(self, x: Floats) -> Floats:
        """Return the features with their missing values filled, in a model that imputes."""
        return x

    def _can_learn(self, row: Row) -> bool:
        return row.is_complete

    def _check_labels(self, labels: Floats) -> None:
        """Refuse a table of labels with a row that the loss cannot score. NaN is missing."""
        return

    def _layers_of_output(self) -> Output:
        return Output(self.delay, None, self._band(), None)

    def _band(self) -> Band | None:
        return Band(self.delay + 1, self._inputs) if self._intervals else None

    @property
    def _inputs(self) -> int:
        return (self.dim or 0) if self._has_features else 0

    def _request(self, level: float | None) -> reports.Request | None:
        return reports.request_of([{"intervals": self._intervals}], level)

    def _label_width(self) -> int | None:
        return 1 if self._has_features else self.dim

    def _recordable(self) -> Sequence[str]:
        return ("coef", "window", "weights")

    # The protocol

    def reset(self) -> None:
        """Forget every row."""
        self.dim = self._given_dim
        self.rounds = 0
        self._waiting: list[Row] = []
        if self.dim is not None:
            self._start_all(self.dim)

    def copy(self: Self) -> Self:
        """Return an independent model in the same state."""
        return copy.deepcopy(self)

    @property
    def window(self) -> float:
        """The weighted mean age of the experts. An expert's age is 1 in its first round."""
        experts = self.experts()
        return float(experts.weight @ (self.rounds + 2 - experts.born))

    def predict(self, x: ArrayLike | None = None) -> Any:
        """Return the prediction for a row of features, or for each of many, changing nothing."""
        self._check_features_given("predict", x is not None)
        if x is None:
            model = self._sized(1)
            prediction = model._with_seasons(model._link(model._play(_NO_FEATURES)))
            return float(prediction[0]) if model.dim == 1 else prediction
        one_row = np.ndim(x) < 2
        features = self._table("x", x, self.dim, one_row)
        model = self._sized(features.shape[1])
        predictions = np.array([model._prediction(model._play_if_known(x))[0] for x in features])
        return float(predictions[0]) if one_row else predictions

    @overridable
    def settings(self) -> Mapping[str, Any]:
        """The constructor's arguments by name, as a read-only mapping."""
        kind = next(base for base in type(self).__mro__ if base.__module__ == _PUBLIC)
        settings = {name: self._argument(name) for name in inspect.signature(kind).parameters}
        return MappingProxyType(settings | {"dim": self._given_dim})

    @overridable
    def expert_coef(self) -> Floats:
        """Each live expert's own `coef`, oldest first."""
        return np.zeros((1, 0)) if self.dim is None else self._expert_points()

    def expert_predictions(self, x: ArrayLike | None = None) -> Floats:
        """Return what each live expert predicts for one row, oldest first."""
        self._check_features_given("expert_predictions", x is not None)
        features = _NO_FEATURES if x is None else self._table("x", x, self.dim, True)[0]
        model = self._sized(len(features) or 1)
        features = model._filled(features)
        if np.isnan(features).any():
            return np.full(len(model.experts().born), np.nan)
        predictions = np.array([model._link(play) for play in model._expert_plays(features)])
        return predictions[:, 0] if predictions.shape[1] == 1 else predictions

    def interval(self, x: Any = None, level: float = 0.9) -> tuple[Any, Any]:
        """Return the lower and upper ends of the interval about what `predict` returns."""
        if x is not None and not self._has_features:
            x, level = None, x
        self._request(checks.level(level))
        model = self._sized(1 if x is None else np.shape(np.atleast_1d(x))[-1])
        if x is None:
            own = model._link(model._play(_NO_FEATURES))
            layers, holes = list(model._layers), np.zeros((len(own), 0), bool)
        else:
            own = np.atleast_1d(self.predict(x))
            layers = [model._layers[0]] * len(own)
            holes = np.isnan(self._table("x", x, model.dim, np.ndim(x) < 2))
        ends = [
            each.report(p, np.flatnonzero(is_hole).tolist(), math.nan, level)[:2]
            for each, p, is_hole in zip(layers, own, holes, strict=True)
        ]
        low, high = np.reshape(ends, (-1, 2)).T
        is_one = len(own) == 1 and np.ndim(x) < 2
        return (float(low[0]), float(high[0])) if is_one else (low, high)

    def update(self, *data: ArrayLike, weight: float = 1.0) -> None:
        """Learn one row: `update(x, y)`, or `update(y)` without features."""
        self.step(*data, weight=weight)

    def step(self, *data: ArrayLike, weight: float = 1.0) -> Any:
        """Learn one row, and return the prediction that was made before its label."""
        (row,) = self._read(data, weight, one_row=True)
        prediction, *_ = self._round(row, None)
        return float(prediction[0]) if self._is_scalar(prediction, data[-1], 0) else prediction

    def run(
        self,
        *data: ArrayLike,
        weight: ArrayLike = 1.0,
        record: str | Sequence[str] = (),
        every: int = 1,
        level: float | None = None,
    ) -> Result:
        """Step through rows: `run(X, y)`, or `run(Y)` without features.

        An exception that ends the run early carries the finished rounds as `.result`.
        """
        names = [record] if isinstance(record, str) else list(record)
        for name in names:
            checks.choice("record", name, self._recordable())
        every = checks.count("every", every)
        request = self._request(level)
        rows = self._read(data, weight, one_row=False)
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
                if index % every == 0:
                    records.append(self._snapshot(names))
                blind += self.rounds == 0
                outcomes.append(self._round(row, request))
        except BaseException as error:
            error.result = result()  # type: ignore[attr-defined]
            raise
        return result()

    def __repr__(self) -> str:
        shown = []
        for name, parameter in inspect.signature(type(self)).parameters.items():
            if (value := self._argument(name)) != parameter.default:
                is_option = parameter.kind is parameter.KEYWORD_ONLY
                shown.append(f"{name}={value!r}" if is_option else repr(value))
        return f"{type(self).__name__}({', '.join(shown)})"

    def _argument(self, name: str) -> Any:
        return getattr(self, name if name in vars(self) else f"_{name}")

    # One round

    def _round(self, row: Row, request: reports.Request | None) -> Outcome:
        own, loss = self._own_round(row)
        if not self._layers:
            return Outcome(own, loss, [])
        prediction, found = self._with_seasons(own), []
        weight = row.weight if self._can_learn(row) else 0.0
        if self._layers[0].season and not math.isnan(loss):
            loss = self._loss(prediction, row.y)
        for layers, p, y in zip(self._layers, own.tolist(), row.y.tolist(), strict=True):
            band = layers.report(p, list(row.holes), y, request.level) if request else ()
            found.append((*band, layers.step(p, list(row.holes), row.x, y, weight)))
        return Outcome(prediction, loss, found)

    def _with_seasons(self, own: Floats) -> Floats:
        if not self._layers:
            return own.copy()
        return np.array([each.prediction(p) for each, p in zip(self._layers, own, strict=True)])

    def _own_round(self, row: Row) -> tuple[Floats, float]:
        """Predict and score a row, and learn the row that came `delay` rows before it."""
        play = self._play_if_known(row.x)
        loss = math.nan
        if self.delay and self._can_learn(row):
            loss, row = self._loss(play, row.y), row._replace(issued=self._issue(row.x))
        waiting = [*self._waiting, row]
        if len(waiting) > self.delay and self._can_learn(due := waiting.pop(0)):
            loss_when_due = self._learn(due)
            self.rounds += 1
            loss = loss if self.delay else loss_when_due
        self._waiting = waiting
        return self._prediction(play), loss

    def _play_if_known(self, x: Floats) -> Floats:
        x = self._filled(x)
        return np.array([np.nan]) if np.isnan(x).any() else self._play(x)

    def _prediction(self, play: Floats) -> Floats:
        return play if np.isnan(play).any() else self._link(play).copy()

    def _snapshot(self, names: Sequence[str]) -> dict[str, Any]:
        snapshot = {name: copy.copy(getattr(self, name)) for name in names if name != "weights"}
        if "coef" in names and hasattr(self, "intercept"):
            snapshot["intercept"] = self.intercept
        if "weights" in names:
            experts = self.experts()
            snapshot.update(weights=experts.weight, born=experts.born)
        return snapshot

    # Input and output

    def _check_features_given(self, method: str, are_given: bool) -> None:
        if are_given != self._has_features:
            raise TypeError(f"call {method}({'x' if self._has_features else ''}) on {self!r}")

    def _read(self, data: Sequence[ArrayLike], weight: ArrayLike, *, one_row: bool) -> list[Row]:
        """Check every row, and only then let them set the dimension."""
        if len(data) != 1 + self._has_features:
            raise TypeError(f"{self!r} takes {'x and y' if self._has_features else 'y alone'}")
        labels = self._table("y", data[-1], self._label_width(), one_row)
        features = np.empty((len(labels), 0))
        if self._has_features:
            features = self._table("x", data[0], self.dim, one_row)
        if len(features) != len(labels):
            raise ValueError(f"x has {len(features)} rows, but y has {len(labels)}")
        self._check_labels(labels)
        weights = _rows.weights(weight, len(labels))
        if len(labels):
            self._set_dim((features if self._has_features else labels).shape[1])
        return [Row(*fields) for fields in zip(features, labels, weights.tolist(), strict=True)]

    def _table(self, name: str, data: ArrayLike, width: int | None, one_row: bool) -> Floats:
        return _rows.table(name, data, width, one_row=one_row, gaps=self.on_missing != "raise")

    def _set_dim(self, dim: int) -> None:
        if self.dim is None:
            self.dim = dim
            self._start_all(dim)

    def _start_all(self, dim: int) -> None:
        self._start(dim)
        layers = [self._layers_of_output() for _ in range(1 if self._has_features else dim)]
        self._layers = [each for each in layers if each.season or each.band or each.detector]

    def _sized(self: Self, dim: int) -> Self:
        """Return this model, or a fresh one of the given dimension if this one has none yet."""
        model = self.copy() if self.dim is None else self
        model._set_dim(dim)
        return model

    def _is_scalar(self, predictions: Floats, labels: ArrayLike, scalar_ndim: int) -> bool:
        """Tell whether each prediction is given as a bare number, as it is for bare labels."""
        return self._has_features or (predictions.shape[-1] == 1 and np.ndim(labels) == scalar_ndim)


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
