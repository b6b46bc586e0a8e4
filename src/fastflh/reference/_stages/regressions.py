"""Recursive least squares by direct solves, and the plain regression that is the safety net."""

import numpy as np

from ..._base.typing import Floats
from .likelihoods import Squared
from .moments import MeanSquare, Scales, resolved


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
        root = np.linalg.cholesky(matrix)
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
        self.priors = (10.0, 4.0) if labels.is_logistic else (1e6, 1e6)
        if forget < 1:
            self.priors = self.priors[0], 1.0
        self.regression = Regression(np.zeros(1 + dim), 0.0)
        self.noise, self.rows = MeanSquare(), 0

    def is_tried(self, labels_seen: int, min_window: int) -> bool:
        return self.rows >= max(min(labels_seen / 2, max(100, min_window)), 1)

    def gap(self, row: Floats, score: float) -> float:
        return (self.regression.score(row) - score) / (1 + 0.3 * self.regression.leverage(row))

    def belief(self, row: Floats, leap: float, rival_noise: float) -> float:
        """Return the share to use of a leap in its score for this row."""
        noise, leverage = self.noise.value, self.regression.leverage(row)
        if self.labels.is_logistic:
            noise = 1.0
        elif 0 < rival_noise < noise:
            noise *= (noise / rival_noise) ** 2
        t_squared = 0.0
        if self.noise.count > 8:
            t_squared = leap**2 / (noise * leverage + 1e-300)
        return max(1 / (1 + leverage), min(t_squared / 100 - 1, 1.0))

    def learn(
        self, row: Floats, bounded: Floats, y: float, weight: float, *, scales: Scales,
        rival_noise: float, shifts: bool,
    ) -> None:  # fmt: skip
        if self.rows == 0 or self._is_lost(row, bounded, y, rival_noise, shifts):
            start = np.eye(len(row))[0] * (0.0 if self.labels.is_logistic else y)
            self.regression = Regression(start, scales.priors(*self.priors), scales.means)
            self.noise, self.rows = MeanSquare(), 0
        score, leverage = self.regression.score(row), self.regression.leverage(row)
        miss = y - self.labels.link(score)
        if self.labels.is_logistic:
            self.noise.add(self.labels.loss(score, y) / (1 + leverage))
        else:
            miss, noise = resolved(miss, y), self.noise.value
            if self.noise.count > 3:
                weight /= max(miss**2 / (400 * noise) - leverage, 1.0)
            if leverage < 1e3 or miss**2 > noise * (1 + leverage) > 0:
                self.noise.add(miss**2 / (1 + leverage))
        self.regression.learn(row, weight * self.labels.curvature(miss, score), weight * miss)
        self.regression.forget(self.forget, scales.priors(*self.priors))
        self.rows += 1

    def _is_lost(
        self, row: Floats, bounded: Floats, y: float, rival_noise: float, shifts: bool
    ) -> bool:
        most_leverage, hopeless = (1e4, 3) if self.labels.is_logistic else (1e12, 100)
        leverage, miss = self.regression.leverage(row), y - self.regression.score(bounded)
        excess = self.regression.score(row - bounded)
        return (
            (leverage > most_leverage and self.belief(row, excess, rival_noise) < 1)
            or (shifts and miss**2 > hopeless * self.noise.value * (1 + leverage))
            or (self.noise.count > 8 and self.noise.value > hopeless * rival_noise)
        )
