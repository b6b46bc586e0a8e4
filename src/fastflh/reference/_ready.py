"""Twins of the ready-made models."""

import copy
from collections.abc import Sequence
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.attributes import overridable
from .._base.typing import Floats
from .._models import reports
from .._models.result import Experts, Forecast
from .._parts import losses
from . import _ready_parts, _rows
from ._layers.detector import Detector
from ._layers.output import Output
from ._model import Model
from ._rows import Outcome, Row
from ._stages.imputation import Imputer
from ._stages.likelihoods import Logistic, Squared
from ._stages.round import Round

Blend = LogisticBlend = KernelBlend = _ready_parts.Released  # as the first release's pickles say


class Ready(Model):
    """A round for each number that is predicted."""

    _ways_with_missing = ("raise", "skip", "impute")
    _labels = Squared()
    _is_nonlinear = False
    _changes = False
    _season: int | None = None

    def __init__(
        self,
        dim: int | None = None,
        *,
        delay: int = 0,
        on_missing: Literal["raise", "skip", "impute"] = "raise",
        min_window: int = 1,
        intervals: bool = False,
        changes: bool = False,
        memory_limit: int = 2**31,
    ) -> None:
        self.min_window, self.memory_limit = checks.count("min_window", min_window), memory_limit
        loss = losses.Logistic() if self._labels.is_logistic else losses.SquaredError()
        self._intervals = loss._checked_intervals(intervals, 1)
        self._changes = checks.flag("changes", changes)
        super().__init__(dim, delay=delay, on_missing=on_missing)

    @overridable
    def last_change(self) -> np.record | None:
        """With `changes=True`, the last alarm, or None if there has been none."""
        if not self._changes:
            raise AttributeError("last_change needs a model that was made with changes=True")
        return reports.last_change(np.array([each.last_change for each in self._sized(1)._layers]))

    def experts(self) -> Experts:
        """Return the live experts, oldest first."""
        if self.dim is None:
            return super().experts()
        born = np.array([expert.born for expert in self._outputs[0].blend.experts], np.int64)
        return Experts(born, np.mean([each.blend.shares for each in self._outputs], axis=0))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"min_window": 1} | state)
        if (released := vars(self).pop("_blends", None)) and self.dim:
            self._start(self.dim)
            for new, old in zip(self._outputs, released, strict=True):
                _ready_parts.take_over(new, old, self.rounds)

    def _start(self, dim: int) -> None:
        inputs, outputs = (dim, 1) if self._has_features else (0, dim)
        settings = inputs, self._labels, self.delay, self.min_window, self._is_nonlinear
        self._outputs = [Round(*settings) for _ in range(outputs)]
        self._imputer = Imputer(inputs) if inputs and self.on_missing == "impute" else None

    def _layers_of_output(self) -> Output:
        detector = Detector(self._inputs, self._labels.is_logistic) if self._changes else None
        return Output(self.delay, self._season, self._band(), detector)

    def _request(self, level: float | None) -> reports.Request | None:
        return reports.request_of([{"intervals": self._intervals, "changes": self._changes}], level)

    def _play(self, x: Floats) -> Floats:
        return np.array([each.score(x) for each in self._outputs])

    def _link(self, play: Floats) -> Floats:
        return np.array([self._labels.link(score) for score in play])

    def _loss(self, play: Floats, y: Floats) -> float:
        known = ~np.isnan(y)
        return float(sum(map(self._labels.loss, play[known], y[known])))

    def _issue(self, x: Floats) -> Any:
        return [each.issue(x) for each in self._outputs]

    def _learn(self, row: Row) -> float:
        loss = self._loss(self._play(row.x), row.y)
        issues = (row.issued or [None] * len(row.y)) if self.delay else self._issue(row.x)
        for each, y, issue in zip(self._outputs, row.y.tolist(), issues, strict=True):
            each.learn(self.rounds + 1, row.x, y, 0.0 if np.isnan(y) else row.weight, issue)
        return loss

    def _can_learn(self, row: Row) -> bool:
        return not np.isnan(row.y).all() if self.on_missing == "impute" else row.is_complete

    def _filled(self, x: Floats) -> Floats:
        return self._imputer.filled(x) if self._imputer else x

    def _expert_plays(self, x: Floats) -> Floats:
        return np.transpose([each.expert_scores(x) for each in self._outputs])

    def _round(self, row: Row, request: reports.Request | None) -> Outcome:
        if not self._imputer:
            return super()._round(row, request)
        holes = tuple(np.flatnonzero(np.isnan(row.x)).tolist())
        outcome = super()._round(row._replace(x=self._imputer.filled(row.x), holes=holes), request)
        if row.weight > 0:
            self._imputer.observe(row.x)
        return outcome


class ReadyWithFeatures(Ready):
    _has_features = True

    @property
    def coef(self) -> Floats:
        """The coefficient of each feature."""
        return np.zeros(0) if self.dim is None else self._outputs[0].coef[1:]

    @property
    def intercept(self) -> float:
        """The linear score at x = 0."""
        return 0.0 if self.dim is None else float(self._outputs[0].coef[0])

    @overridable
    def expert_intercept(self) -> Floats:
        """Each live expert's own `intercept`, oldest first."""
        return self._sized(1)._outputs[0].blend.points[:, 0]

    def _expert_points(self) -> Floats:
        return self._outputs[0].blend.points[:, 1:]

    def remainder(self, x: ArrayLike) -> Any:
        """Return what the score for `x`, or for each row of it, adds to coef . x + intercept."""
        rows = self._table("x", x, self.dim, np.ndim(x) < 2)
        model = self._sized(rows.shape[1])
        scores = np.array([model._play_if_known(row)[0] for row in rows])
        remainders = scores - (rows @ model.coef + model.intercept)
        return float(remainders[0]) if np.ndim(x) < 2 else remainders


class Regressor(ReadyWithFeatures):
    """The twin of `fastflh.Regressor`."""


class KernelRegressor(ReadyWithFeatures):
    """The twin of `fastflh.KernelRegressor`."""

    _is_nonlinear = True


class Classifier(ReadyWithFeatures):
    """The twin of `fastflh.Classifier`."""

    _labels = Logistic()

    def _check_labels(self, labels: Floats) -> None:
        _rows.refuse((labels != 0) & (labels != 1) & ~np.isnan(labels), "y is not 0 or 1")


class Tracker(Ready):
    """The twin of `fastflh.Tracker`. Each later step of its horizon is a twin with more delay."""

    _has_features = False
    _horizon = 1
    _later: Sequence["Tracker"] = ()

    def __init__(
        self,
        dim: int | None = None,
        *,
        season: int | None = None,
        horizon: int = 1,
        delay: int = 0,
        on_missing: Literal["raise", "skip", "impute"] = "raise",
        min_window: int = 1,
        intervals: bool = False,
        changes: bool = False,
        memory_limit: int = 2**31,
    ) -> None:
        self._season = None if season is None else checks.count("season", season)
        self._horizon = checks.count("horizon", horizon)
        super().__init__(
            dim, delay=delay, on_missing=on_missing, min_window=min_window, intervals=intervals,
            changes=changes, memory_limit=memory_limit,
        )  # fmt: skip

    def forecast(self, level: float | None = None) -> Forecast:
        """Return the next `horizon` rows, with intervals if the model has them."""
        request, model = self._request(level), self._sized(1)
        outcomes = []
        for ahead, step in enumerate([model, *model._later]):
            # No label of these rows comes due in time to be used.
            step, blank = copy.deepcopy(step), Row(np.empty(0), np.zeros(len(step._outputs)), 1.0)
            outcomes.append([step._round(blank, request) for _ in range(ahead + 1)][-1])
        predictions = np.array([each.prediction for each in outcomes])
        fields = [predictions]
        if self._intervals:
            fields += list(np.array([each.reports for each in outcomes]).transpose(2, 0, 1)[:3])
        return Forecast(*(field[:, 0] if model.dim == 1 else field for field in fields))

    def _start(self, dim: int) -> None:
        super()._start(dim)
        self._later = [
            Tracker(
                dim, season=self._season, delay=self.delay + ahead, min_window=self.min_window,
                on_missing=cast(Any, self.on_missing), intervals=self._intervals,
            )
            for ahead in range(1, self._horizon)
        ]  # fmt: skip

    def _round(self, row: Row, request: reports.Request | None) -> Outcome:
        for step in self._later:
            step._round(row, None)
        return super()._round(row, request)

    @property
    def coef(self) -> Floats:
        """The level of each column."""
        return np.array([] if self.dim is None else [each.coef[0] for each in self._outputs])

    def _expert_points(self) -> Floats:
        return np.hstack([each.blend.points for each in self._outputs])

    def remainder(self) -> Any:
        """Return what the prediction adds to the level `coef`."""
        return self.predict() - (self.coef if (self.dim or 1) > 1 else float(self.coef.sum()))
