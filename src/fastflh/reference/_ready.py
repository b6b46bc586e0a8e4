"""The ready-made models."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.typing import Floats
from .._models import ready, reports
from .._models.result import Experts, Forecast
from .._parts import losses
from . import _ready_parts
from ._model import Model
from ._rows import Outcome, Row
from ._stages.likelihoods import Logistic, Squared
from ._stages.round import Round
from ._uncertainty import Noise

Blend = LogisticBlend = KernelBlend = _ready_parts.Released  # as the first release's pickles say


class Ready(Model):
    """A round for each number that is predicted."""

    _is_nonlinear = False

    @property
    def last_change(self) -> np.record | None:
        """With `changes=True`, the last alarm, or None if there has been none."""
        if not self._settings["changes"]:
            raise AttributeError("last_change needs a model that was made with changes=True")
        return reports.last_change(np.array([each.last_change for each in self._sized(1)._layers]))

    def experts(self) -> Experts:
        """Return the live experts, oldest first."""
        if self.dim is None:
            return Experts(np.ones(1, np.int64), np.ones(1))
        born = np.array([expert.born for expert in self._outputs[0].blend.experts], np.int64)
        return Experts(born, np.mean([each.blend.shares for each in self._outputs], axis=0))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if (released := vars(self).pop("_blends", None)) and self.dim:
            self._start(self.dim)
            self._tune(1 + self._settings["delay"])
            for new, old in zip(self._outputs, released, strict=True):
                _ready_parts.take_over(new, old, self.rounds)
        for each in self._outputs if self.dim and "_settings" not in state else ():
            if not released:
                _ready_parts.upgrade(each, 1 + self._settings["delay"])
            for expert in each.blend.experts:  # Old pickles have no noise.
                expert.noise = Noise.blank(len(expert.coef), self.rounds + 1 - expert.born)

    def _start(self, dim: int) -> None:
        inputs, outputs = (dim, 1) if self._has_features else (0, dim)
        labels = Logistic() if isinstance(self._loss, losses.Logistic) else Squared()
        min_window = self._settings["min_window"]
        self._outputs = [
            Round(inputs, labels, min_window, self._is_nonlinear) for _ in range(outputs)
        ]

    def _tune(self, horizon: float) -> None:
        super()._tune(horizon)
        for each in self._outputs if horizon > 1 else ():
            each.expect_late_labels()
            each.combination.tune(horizon)

    def _play(self, x: Floats) -> Floats:
        return np.array([each.score(x) for each in self._outputs])

    def _issue(self, x: Floats) -> Any:
        return [each.issue(x) for each in self._outputs]

    def _learn(self, row: Row) -> None:
        for each in self._outputs if row.waiting else ():
            each.expect_late_labels()
        issues = row.issued or [None] * len(row.y)  # The first release kept none.
        for each, y, issue in zip(self._outputs, row.y.tolist(), issues, strict=True):
            each.learn(self.rounds + 1, row.x, y, 0.0 if np.isnan(y) else row.weight, issue)

    def _expert_plays(self, x: Floats) -> Floats:
        return np.transpose([each.expert_scores(x) for each in self._outputs])


class ReadyWithFeatures(Ready):
    _loss: losses.Loss = losses.SquaredError()

    @property
    def coef(self) -> Floats:
        """The coefficient of each feature."""
        return np.zeros(0) if self.dim is None else self._outputs[0].coef[1:]

    @property
    def intercept(self) -> float:
        """The linear score at x = 0."""
        return 0.0 if self.dim is None else float(self._outputs[0].coef[0])

    @property
    def expert_intercept(self) -> Floats:
        """Each live expert's own `intercept`, oldest first."""
        return self._sized(1)._outputs[0].blend.points[:, 0]

    def _expert_points(self) -> Floats:
        return self._outputs[0].blend.points[:, 1:]

    def remainder(self, x: ArrayLike) -> Any:
        """Return what the score for `x`, or for each row of it, adds to coef . x + intercept."""
        model, rows = self._features_for("remainder", x)
        scores = np.array([model._play_if_known(row)[0] for row in rows])
        remainders = scores - (rows @ model.coef + model.intercept)
        return float(remainders[0]) if np.ndim(x) < 2 else remainders


class Regressor(ReadyWithFeatures, namesake=ready.Regressor):
    """Linear regression under drift."""

    @property
    def _has_covariance(self) -> bool:
        return True

    def _covariance_of(self, rows: Floats, *, are_features: bool) -> Floats:
        own = self._outputs[0]
        covariance = own.covariance_of(np.insert(rows, 0, are_features, axis=1))
        if are_features:
            unknown = [own.first_changes(row) > 0 for row in rows]
        else:
            unknown = [not column.variance for column in own.scales.columns]
        return np.asarray(covariance + np.diag(np.where(unknown, np.inf, 0.0)))

    def _doubt(self, x: Floats) -> float:
        if not self._settings["intervals"] or np.isnan(x).any():
            return 0.0
        return self._outputs[0].doubt(x)


class KernelRegressor(ReadyWithFeatures, namesake=ready.KernelRegressor):
    """`Regressor`, with regressions on random Fourier features in its error correction."""

    _is_nonlinear = True


class Classifier(ReadyWithFeatures, namesake=ready.Classifier):
    """Logistic regression under drift."""

    _loss = losses.Logistic()


class Tracker(Ready, namesake=ready.Tracker):
    """`Regressor` without features. Each later step of its horizon is a model with more delay."""

    _loss = losses.SquaredDistance()
    _later: Sequence["Tracker"] = ()

    def forecast(self, level: float | None = None) -> Forecast:
        """Return the next `horizon` rows, with intervals if the model has them."""
        request, model = self._request(level), self._sized(1)
        outcomes = []
        for ahead, step in enumerate([model, *model._later]):
            # No label of these rows comes due in time to be used.
            step, blank = step.copy(), Row(np.empty(0), np.zeros(len(step._outputs)), 1.0)
            outcomes.append([step._round(blank, request) for _ in range(ahead + 1)][-1])
        predictions = np.array([each.prediction for each in outcomes])
        fields = [predictions]
        if self._settings["intervals"]:
            fields += list(np.array([each.reports for each in outcomes]).transpose(2, 0, 1)[:3])
        return Forecast(*(field[:, 0] if model.dim == 1 else field for field in fields))

    def _start(self, dim: int) -> None:
        super()._start(dim)
        settings = self._settings | {"dim": dim, "horizon": 1, "changes": False}
        self._later = [
            Tracker(**settings | {"delay": settings["delay"] + ahead})
            for ahead in range(1, self._settings["horizon"])
        ]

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
