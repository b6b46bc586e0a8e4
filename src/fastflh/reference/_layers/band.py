"""Intervals: a forecast of the error's size, times tracked quantiles of the error over it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..._base.typing import Floats
from .._stages.moments import LabelSpread, MeanSquare, resolved
from .._stages.regressions import Regression

TAILS = np.array([0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05, 0.025, 0.01, 0.005, 0.001, 0.0005])
_RATES = np.array([1 / 32, 1 / 256, 1 / 2048, 1 / 4, 1])
# The edges of asinh(2 z) for a logistic z with E|z| = 1, and 1 / their densities.
_FIRST_EDGES = np.arcsinh(np.log2(1 / TAILS - 1))
_SPARSITIES = 1 / (math.log(2) * TAILS * (1 - TAILS) * np.cosh(_FIRST_EDGES))
# -ln(2 tail) at the median, at each knot, and far out on a power law of index 3.
_FAR = 1e4
_SURPRISES = np.array([0, *-np.log(2 * TAILS), -math.log(2 * TAILS[-1]) + 3 * _FAR])


class Issue(NamedTuple):
    prediction: float
    stage: int  # 0 while labels are too few, then 1, and 2 for a forecast that knows its season
    scale: float  # infinite at stage 0
    edges: Floats  # outward from 0: a row for the upper side, and one for the lower
    base: float = 0.0
    regressors: Floats = np.zeros(9)
    widening: float = 1.0
    holes: Sequence[int] = ()  # the features that were filled
    limits: tuple[float, float] = (-math.inf, math.inf)

    def report(self, y: float, level: float) -> tuple[float, float, float, float]:
        """Return the interval, the scale, and the two-sided tail probability of y."""
        if math.isnan(self.prediction):
            return math.nan, math.nan, math.nan, math.nan
        if math.isinf(self.scale):
            return -math.inf, math.inf, math.inf, math.nan if math.isnan(y) else 1.0
        median = (self.edges[0, 0] - self.edges[1, 0]) / 2
        upper, lower = (
            np.array([centre, *edges, edges[-1] + _FAR])
            for centre, edges in zip((median, -median), self.edges, strict=True)
        )
        above, below = (
            self.scale * math.sinh(np.interp(-math.log(1 - level), _SURPRISES, side)) / 2
            for side in (upper, lower)
        )
        error = resolved(y - self.prediction, y)
        p_value = float(error == 0)
        if self.scale > 0:
            place = math.asinh(2 * error / self.scale)
            side, place = (upper, place) if place > median else (lower, -place)
            p_value = math.exp(-np.interp(place, side, _SURPRISES))
        low, high = self.prediction - below, self.prediction + above
        low, high = np.clip([low - 1e-13 * abs(low), high + 1e-13 * abs(high)], *self.limits)
        return low, high, self.scale, math.nan if math.isnan(y) else p_value


class Band:
    """The expected size is a_0 exp(w . c), with a_j the means of |error| at five rates."""

    def __init__(self, inputs: int) -> None:
        self.horizon, self.labels, self.last_label = 1.0, LabelSpread(), 0.0
        self.means, self.errors, self.rows = np.zeros(5), 0, 0
        self.stage, self.squares, self.is_series = 0, MeanSquare(), inputs == 0
        first_coef = np.array([0, 0.3, 0.1, 0.2, 0, 0, 0, 0, 0.1 if inputs else 0.5])
        self.sizes, self.gap = Regression(first_coef, 0.02), 0
        # The error's variance when each feature is filled, in units of a whole row's.
        self.hole_variances, self.hole_counts = np.ones(inputs), np.zeros(inputs)
        self.edges, self.tracked = np.array([_FIRST_EDGES, _FIRST_EDGES]), 0

    def tune(self, horizon: float) -> None:
        self.horizon = horizon
        self.sizes.set_prior(0.02 / math.sqrt(horizon))

    def issue(self, prediction: float, holes: list[int], doubt: float, guess: float) -> Issue:
        """`guess` is a season's at the error's standard deviation, or NaN."""
        edges = self.edges.copy()
        edges[:, 0] += max(0.0, -edges[:, 0].mean())
        edges, base = np.maximum.accumulate(edges, axis=1), float(self.means[0])
        if self.labels.count < 3 or math.isnan(prediction):
            return Issue(prediction, 0, math.inf, edges)
        spread, stage = math.sqrt(self.labels.variance), 1 if math.isnan(guess) else 2
        if stage == 1:
            guess = spread * math.sqrt(1 + (2 + 6 * self.horizon) / (self.labels.count - 2))
        widening = math.sqrt(1 + doubt + np.sum(self.hole_variances[holes] - 1))
        limits = (self.labels if self.is_series else LabelSpread()).sign_limits
        if base == 0 or stage > self.stage:
            return Issue(prediction, stage, 0.8 * widening * guess, edges, limits=limits)
        place = np.clip(0.6 * (prediction - self.labels.mean) / spread, -1.5, 1.5) if spread else 0
        regressors = np.array([
            1.0,
            *np.clip(np.log(self.means[1:3] / base), -1, 1),
            *np.log((self.means[3:] / base + 0.2) / 1.2),
            place,
            abs(place),
            math.log1p(min(abs(prediction - self.last_label) / base, 30)) / 2,
            math.log(min(1 + self.gap / self.horizon, max(0.8 * spread / base, 1) ** 2)),
        ])  # fmt: skip
        margin = 1 + 2 * self.horizon / (self.errors + self.horizon - 1)
        share = 0.7 * max(1 - self.rows / 40, 0) if guess > 0 else 0.0
        size = (margin * self._expected(base, regressors)) ** (1 - share) * (0.8 * guess) ** share
        scale = widening * size
        return Issue(prediction, stage, scale, edges, base, regressors, widening, holes, limits)

    def learn(self, issue: Issue, y: float) -> None:
        self.labels.add(y)
        self.last_label, self.gap = y, 0
        if issue.stage == 0:
            return
        if issue.stage > self.stage:
            self.means, self.errors, self.rows = np.zeros(5), 0, 0
            self.stage, self.squares = issue.stage, MeanSquare()
        self.rows += 1
        error = resolved(y - issue.prediction, y)
        size = abs(error)
        if issue.scale > 0:
            self._track(issue.edges, error / issue.scale)
        if size == 0:
            return
        if issue.base > 0:
            expected, size = self._expected(issue.base, issue.regressors), size / issue.widening
            surprise = min(size / expected, 10) - 1
            self._learn_holes(list(issue.holes), surprise)
            self.sizes.forget(0.9995)
            self.sizes.learn(issue.regressors, 1.0, surprise)
            size = min(size, 10 * max(expected, self.means[0], self.means[3]))
        self.errors += 1
        self.squares.add(size**2)
        rates, ceiling = np.maximum(_RATES, 1 / self.errors), 2.5 * math.sqrt(self.squares.value)
        self.means = (1 - rates) * np.minimum(self.means, ceiling) + rates * size

    def _expected(self, base: float, regressors: Floats) -> float:
        return base * math.exp(np.clip(self.sizes.score(regressors), -10, 10))

    def _learn_holes(self, holes: list[int], surprise: float) -> None:
        variances = self.hole_variances[holes]
        self.hole_counts[holes] = np.minimum(self.hole_counts[holes] + 1, 50)
        growths = 1 + surprise * variances / variances.sum() / (self.hole_counts[holes] + 1)
        self.hole_variances[holes] = np.maximum(variances * growths**2, 1.0)

    def _track(self, issued: Floats, z: float) -> None:
        memories = np.minimum(25 + self.tracked / 2, np.maximum(100, 10 / TAILS))
        steps = np.minimum(_SPARSITIES / memories, 0.5 / self.horizon)
        missed = np.arcsinh([[2 * z], [-2 * z]]) > issued
        self.edges = self.edges + steps * (missed - (z != 0) * TAILS)
        self.tracked += z != 0
