"""What differs between real labels and classes."""

import math

import numpy as np

from .moments import resolved


class Squared:
    """Real labels."""

    is_logistic = False
    largest_score = math.inf
    priors = (1e6, 1e6)  # of the plain regression's intercept and slopes

    def link(self, score: float) -> float:
        return score

    def loss(self, score: float, y: float) -> float:
        return resolved(y - score, y) ** 2

    def variance(self, mean_loss: float) -> float:
        return mean_loss

    def hopeless(self, rival_loss: float) -> float:
        return 100 * rival_loss

    def update(self, score: float, y: float, leverage: float) -> tuple[float, float]:
        """Return the curvature and the step with which a plain regression learns a row."""
        return 1.0, resolved(y - score, y)

    def curvature(self, miss: float, score: float) -> float:
        return 1.0

    def likelihood(self, score: float, y: float, rate: float) -> float:
        """Student's, with `rate` the row's weight over the variance."""
        return (1 + rate * (y - score) ** 2 / 10) ** -5

    def ratio(self, y: float, score: float, rival: float, variance: float) -> float:
        """Return how much likelier y is under the rival's score."""
        spread = 10 * variance + 1e-100
        return min((spread + self.loss(score, y)) / (spread + self.loss(rival, y)), 1e9) ** 5


class Logistic(Squared):
    """Labels of 0 and 1. An expert takes one Newton step on the log loss."""

    is_logistic = True
    largest_score = 30.0
    priors = (100.0, 4.0)

    def link(self, score: float) -> float:
        return math.exp(-self.loss(score, 1.0))

    def loss(self, score: float, y: float) -> float:
        return float(np.logaddexp(0.0, (1 - 2 * y) * score))

    def variance(self, mean_loss: float) -> float:
        return 1.0

    def hopeless(self, rival_loss: float) -> float:
        return 1.0

    def update(self, score: float, y: float, leverage: float) -> tuple[float, float]:
        """Match the posterior's moments, by MacKay's approximation of a sigmoid's mean."""
        k = (1 + math.pi * leverage / 8) ** -0.5
        p = self.link(k * score)
        share = 1 - k**2 * p * (1 - p) * leverage
        return k**2 * p * (1 - p) / share, k * (y - p) / share

    def curvature(self, miss: float, score: float) -> float:
        return max(abs(miss) * (1 - abs(miss)), miss**2 / max(10, abs(score)))

    def likelihood(self, score: float, y: float, rate: float) -> float:
        return math.exp(-rate * self.loss(score, y))

    def ratio(self, y: float, score: float, rival: float, variance: float) -> float:
        return math.exp(min(self.loss(score, y) - self.loss(rival, y), math.log(20)))
