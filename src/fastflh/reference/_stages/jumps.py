"""Whether a surprising label was a mistake or the first after a jump."""

import math

import numpy as np

from ..._base.typing import Floats
from .moments import Scales, Screening
from .regressions import Regression


class Jumps:
    """A Kalman filter for a jump of the level and, if slopes may jump, one for a jump of all."""

    def __init__(self, has_slopes: bool) -> None:
        self.filters: list[Regression] = []
        self.rows = 0  # since the surprise, or 0 once the trial has ended
        self.noise = self.square = self.held = self.largest = 0.0
        self.weights, self.odds, self.lasting = np.zeros((3, 1 + has_slopes))

    def lead(self, row: Floats, own: float) -> float:
        """Return what the chance of a jump adds to the forecast `own`."""
        return float(self.weights @ (self._scores(row) - own)) if self.rows else 0.0

    def open(self, point: Floats, scales: Scales, row: Floats, y: float, noise: float) -> None:
        miss = y - float(point @ row)
        self.rows, self.noise, self.square = 1, noise, miss**2 + 1e-100
        prior = min(self.square / noise, 1e12)
        priors = (prior, 0.0), (prior / len(row), prior / len(row))
        self.filters = [
            Regression(point, scales.priors(*each), scales.means)
            for each in priors[: len(self.odds)]
        ]
        for each in self.filters:
            each.learn(row, 1.0, miss)
        self.weights = self.lasting * self.largest / (self.largest + self.square / 100)
        self.odds = 0.1 + self.weights / (1.001 - self.weights)

    def learn(self, row: Floats, y: float, own: float, found: Screening) -> Floats | None:
        """Return the point of a filter that has won."""
        if self.rows:
            return self._weigh(row, y, own, found.variance)
        for each in self.filters[1:]:  # It waits for the next event of a rare effect.
            each.learn(row, 1.0, miss := y - each.score(row))
            recent, self.square = self.square, max(0.7 * self.square, miss**2)
            if found.trust < 1 and max(16 * miss**2, 400 * recent) < found.residual**2:
                return each.coef
        return None

    def _scores(self, row: Floats) -> Floats:
        return np.array([each.score(row) for each in self.filters])

    def _weigh(self, row: Floats, y: float, own: float, variance: float) -> Floats | None:
        self.rows += 1
        scores, leverages = self._scores(row), [each.leverage(row) for each in self.filters]
        if self.rows == 2 and scores[0] != own:
            self.held = min(max((y - own) / (scores[0] - own), 0), 1)
        none = max(_log_density(y - own, variance), _log_density(y - own, self.square) - 1)
        for k, each in enumerate(self.filters):
            each.learn(row, 1.0, y - scores[k])
            evidence = _log_density(y - scores[k], self.noise * (1 + leverages[k]))
            if len(row) == 1:  # A series' new level may be noisier too.
                evidence = max(evidence, _log_density(y - scores[k], self.square / 400))
            self.odds[k] = min(self.odds[k] * math.exp(min(evidence - none, 100)), 1e200)
        self.weights, best = self.odds / (1 + self.odds.sum()), int(self.odds.argmax())
        has_won = self.odds[best] > 100 and leverages[best] < 0.6
        if not (has_won or self.odds[best] < 1e-4 or leverages[best] < 0.1):
            return None
        self.rows, self.lasting = 0, self.lasting / 2
        self.lasting[best if has_won else 0] += 0.5 if has_won else self.held / 2
        if has_won or self.held > 0.5:
            self.largest = max(0.7 * self.largest, self.square)
        return self.filters[best].coef if has_won else None


def _log_density(error: float, variance: float) -> float:
    return -math.log(variance) / 2 - 5.5 * math.log1p(error**2 / variance / 10)
