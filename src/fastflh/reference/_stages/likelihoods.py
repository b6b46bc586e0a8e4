"""What differs between real labels and classes."""

import math

import numpy as np


class Squared:
    """Real labels."""

    is_logistic = False
    largest_score = math.inf

    def link(self, score: float) -> float:
        return score

    def loss(self, score: float, y: float) -> float:
        return (y - score) ** 2

    def curvature(self, miss: float, score: float) -> float:
        return 1.0

    def likelihood(self, score: float, y: float, rate: float) -> float:
        """Student's, with `rate` the row's weight over the variance."""
        return (1 + rate * (y - score) ** 2 / 10) ** -5

    def ratio(self, y: float, score: float, rival: float, variance: float) -> float:
        """Return how much likelier y is under the rival's score."""
        spread = 10 * variance + 1e-100
        return min((spread + (y - score) ** 2) / (spread + (y - rival) ** 2), 1e9) ** 5


class Logistic(Squared):
    """Labels of 0 and 1. Each regression takes one Newton step on the log loss."""

    is_logistic = True
    largest_score = 30.0

    def link(self, score: float) -> float:
        return math.exp(-self.loss(score, 1.0))

    def loss(self, score: float, y: float) -> float:
        return float(np.logaddexp(0.0, (1 - 2 * y) * score))

    def curvature(self, miss: float, score: float) -> float:
        return max(abs(miss) * (1 - abs(miss)), miss**2 / max(10, abs(score)))

    def likelihood(self, score: float, y: float, rate: float) -> float:
        return math.exp(-rate * self.loss(score, y))

    def ratio(self, y: float, score: float, rival: float, variance: float) -> float:
        return math.exp(min(self.loss(score, y), 300) - min(self.loss(rival, y), 300))
