"""Recursive least squares by direct solves, and the plain regression that is the safety net."""

import numpy as np

from ..._base.typing import Floats
from .likelihoods import Squared
from .moments import MeanSquare, Scales


class Regression:
    """It works about the given means, in units of its prior's spreads, so its matrix starts as I.

    A coefficient whose prior variance is 0 is fixed. Means need a first entry of 1 in each row.
    """

    def __init__(
        self, coef: Floats, variances: Floats | float, means: Floats | None = None
    ) -> None:
        self.coef = coef
        self.spreads = np.sqrt(variances) * np.ones(len(coef))
        self.means = np.zeros(len(coef)) if means is None else means
        self.reset_covariance()

    def reset_covariance(self) -> None:
        self.matrix: Floats = np.eye(len(self.coef))

    def score(self, row: Floats) -> float:
        return float(self.coef @ row)

    def shift(self, change: float) -> None:
        """Move the intercept. Several regressions may share their coefficients."""
        self.coef = np.append(self.coef[0] + change, self.coef[1:])

    def leverage(self, row: Floats) -> float:
        whitened = (row - row[0] * self.means) * self.spreads
        return float(whitened @ np.linalg.solve(self.matrix, whitened))

    def learn(self, row: Floats, curvature: float, step: float) -> None:
        whitened = (row - row[0] * self.means) * self.spreads
        self.matrix = self.matrix + curvature * np.outer(whitened, whitened)
        change = step * np.linalg.solve(self.matrix, whitened) * self.spreads
        change[0] -= change @ self.means
        self.coef = self.coef + change

    def forget(self, factor: float, variances: Floats | None = None) -> None:
        """No coefficient's variance, given the later ones, passes its prior's or the one given."""
        if factor == 1:
            return
        floors = np.ones(len(self.coef))
        if variances is not None:
            np.divide(self.spreads, np.sqrt(variances), out=floors, where=self.spreads > 0)
        self._keep_above(factor * self.matrix, floors)

    def _keep_above(self, matrix: Floats, floors: Floats | float) -> None:
        # Rounding can leave a matrix indefinite where there is almost no noise.
        root = np.linalg.cholesky(matrix + 1e-14 * np.diag(np.diag(matrix)))
        root *= np.maximum(1.0, floors / np.diag(root))
        self.matrix = root @ root.T

    def set_prior(self, variance: float) -> None:
        """Give all coefficients this prior. They are no less sure for it."""
        self._keep_above(self.matrix * variance / self.spreads[0] ** 2, 1.0)
        self.spreads = np.full(len(self.coef), np.sqrt(variance))

    def introduce(self, j: int, centre: float, variance: float) -> bool:
        """If coefficient j is fixed, free it about this centre, and return True."""
        is_fixed = bool(self.spreads[j] == 0)
        if is_fixed:
            self.means[j], self.spreads[j] = centre, np.sqrt(variance)
        return is_fixed

    def learn_error(
        self, row: Floats, miss: float, weight: float, precision: float, labels: Squared
    ) -> None:
        """Learn from a forecast's miss. One beyond 10 standard deviations counts as noisier."""
        rate = weight * precision / max(1.0, precision * miss**2 / 100)
        self.learn(row, rate * labels.curvature(miss, 0.0), rate * miss)


class Plain:
    """Least squares or logistic regression on unclipped rows, each judged by its own leverage."""

    def __init__(self, dim: int, labels: Squared, forget: float = 1.0) -> None:
        self.labels, self.forget = labels, forget
        self.regression = Regression(np.zeros(1 + dim), 0.0)
        self.noise, self.rows = MeanSquare(), 0

    @property
    def variances(self) -> tuple[float, float]:
        """Of the priors of the intercept, and of a standardised slope."""
        return self.labels.priors if self.forget == 1 else (self.labels.priors[0], 1.0)

    def gap(self, row: Floats, score: float) -> float:
        return (self.regression.score(row) - score) / (1 + 0.3 * self.regression.leverage(row))

    def is_lost(self, rival_loss: float, experts_restart: bool) -> bool:
        is_hopeless = self.noise.count > 8 and self.noise.value > self.labels.hopeless(rival_loss)
        return self.rows == 0 or is_hopeless or (experts_restart and self.rows > 8)

    def restart(self, point: Floats, scales: Scales) -> None:
        self.regression = Regression(point, scales.priors(*self.variances), scales.means)
        self.noise, self.rows = MeanSquare(), 0

    def learn(self, row: Floats, y: float, weight: float, scales: Scales, is_change: bool) -> None:
        score, leverage = self.regression.score(row), self.regression.leverage(row)
        loss, limit = self.labels.loss(score, y), 400 * self.labels.variance(self.noise.value)
        if self.noise.count > 3 and loss > limit * (1 + leverage):
            weight /= loss / limit - leverage
        if is_change and (leverage < 1e3 or loss > self.noise.value * (1 + leverage) > 0):
            self.noise.add(loss / (1 + leverage))
        curvature, step = self.labels.update(score, y, leverage)
        self.regression.learn(row, weight * curvature, weight * step)
        self.regression.forget(self.forget, scales.priors(*self.variances))
        self.rows += 1
