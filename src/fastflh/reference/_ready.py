"""Twins of the ready-made models."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.typing import Floats
from .._models.result import Experts
from . import _ready_parts, _rows
from ._model import Model
from ._rows import Row
from ._stages.imputation import Imputer
from ._stages.likelihoods import Logistic, Squared
from ._stages.round import Round

Blend = LogisticBlend = KernelBlend = _ready_parts.Released  # as the first release's pickles say


class Ready(Model):
    """A round for each number that is predicted."""

    _ways_with_missing = ("raise", "skip", "impute")
    _labels = Squared()
    _is_nonlinear = False

    def __init__(
        self,
        dim: int | None = None,
        *,
        delay: int = 0,
        on_missing: Literal["raise", "skip", "impute"] = "raise",
        min_window: int = 1,
        memory_limit: int = 2**31,
    ) -> None:
        self.min_window, self.memory_limit = checks.count("min_window", min_window), memory_limit
        super().__init__(dim, delay=delay, on_missing=on_missing)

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

    def _play_if_known(self, x: Floats) -> Floats:
        return super()._play_if_known(self._imputer.filled(x) if self._imputer else x)

    def _round(self, row: Row) -> tuple[Floats, float]:
        if not self._imputer:
            return super()._round(row)
        outcome = super()._round(row._replace(x=self._imputer.filled(row.x)))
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
    """The twin of `fastflh.Tracker`."""

    _has_features = False

    @property
    def coef(self) -> Floats:
        """The level of each column."""
        return np.array([] if self.dim is None else [each.coef[0] for each in self._outputs])

    def remainder(self) -> Any:
        """Return what the prediction adds to the level `coef`."""
        return self.predict() - (self.coef if (self.dim or 1) > 1 else float(self.coef.sum()))
