"""Holt-Winters filters, mixed with the model's own forecast by the errors really issued."""

import math
from typing import NamedTuple

import numpy as np

from ..._base.typing import Floats
from .._stages.combination import MLPoly
from .._stages.likelihoods import Squared
from .._stages.moments import MeanSquare, RelativeWeights, resolved
from .._stages.regressions import Regression

# Each filter's shares of an error: for the level, the trend and the seasonal term.
_GAINS = np.array([
    (0.1, 0.001, 0.045), (0.02, 0, 0.1), (0.2, 0.004, 0.24), (0.8, 0, 0.3),
    (0.5, 0.01, 0.015), (0.002, 0, 0.02), (0.8, 0.16, 0.02), (0.02, 0, 0.88),
])  # fmt: skip


class HoltWinters:
    """Eight additive filters. `phase` is that of the next label."""

    def __init__(self, season: int) -> None:
        self.season, self.phase, self.labels = season, 0, 0
        self.levels, self.trends, self.terms = np.zeros(8), np.zeros(8), np.zeros((season, 8))
        self.visits, self.was_wild = [0] * season, [False] * season
        self.errors, self.gap, self.wild_streak = MeanSquare(), 0, 0

    def forecasts(self, horizon: int) -> Floats | None:
        phase = (self.phase + horizon - 1) % self.season
        forecasts: Floats = self.levels + horizon * self.trends + self.terms[phase]
        return forecasts if self.visits[phase] else None

    def next_term(self) -> float:
        return float(self.terms[self.phase, 0]) if self.visits[self.phase] else math.nan

    def pass_over(self) -> None:
        self.phase, self.gap = (self.phase + 1) % self.season, self.gap + 1
        if self.gap <= self.season:
            self.levels = self.levels + self.trends

    def learn(self, y: float, weight: float) -> None:
        phase, self.phase, self.gap = self.phase, (self.phase + 1) % self.season, 0
        self.levels = self.levels + self.trends
        errors = y - self.levels - self.terms[phase]
        if self.visits[phase] and self._screens_out(phase, errors, y):
            return
        self.labels += 1
        self.visits[phase] += 1
        if self.visits[phase] == 1:
            self.terms[phase] = y - self.levels
            return
        errors *= min(weight, 1.0)
        level, trend, term = _GAINS.T
        level = np.maximum(level, 1 / (self.labels + 1))
        trend = np.where(trend > 0, np.maximum(trend, 6 / (self.labels + 3) ** 2), 0.0)
        self.levels += level * errors
        self.trends += np.minimum(trend, math.sin(math.pi / max(self.season, 2)) ** 2) * errors
        self.terms[phase] += np.maximum(term, (1 - level) / self.visits[phase]) * errors

    def _screens_out(self, phase: int, errors: Floats, y: float) -> bool:
        square = resolved(errors[0], y) ** 2
        if self.errors.count < 3 and square > 0:
            self.errors.value = min(4 * square, self.errors.value or math.inf)
            self.errors.count += 1
            return True
        is_outlier = resolved(np.abs(errors).min(), y) ** 2 > 400 * self.errors.value > 0
        self.errors.add(square)
        was_outlier, self.was_wild[phase] = self.was_wild[phase], False
        self.wild_streak = self.wild_streak + 1 if is_outlier else 0
        if not is_outlier:
            return False
        if self.wild_streak == 3:
            self.levels, self.wild_streak = self.levels + errors, 0
            return True
        if was_outlier or self.visits[phase] == 1:
            self.visits[phase] = 0
        self.was_wild[phase] = not was_outlier
        return not was_outlier


class Issue(NamedTuple):
    prediction: float
    mixed: float
    leads: Floats  # the model's forecast and each filter's, minus `mixed`
    regressors: Floats
    last_leads: Floats  # the model's forecast, `mixed` and that corrected, minus the prediction


class Season:
    def __init__(self, season: int, horizon: int) -> None:
        self.horizon, self.filters = horizon, HoltWinters(season)
        self.mixer, self.last_mixer = MLPoly(9), MLPoly(3)
        self.correction = Regression(np.zeros(14), 0.1 / math.sqrt(horizon))
        self.errors, self.weights = MeanSquare(), RelativeWeights()
        self.past = np.zeros(4)  # the last two errors of the mixture, and their means at two rates
        self.last_label = self.last_step = 0.0

    def issue(self, own: float) -> Issue | None:
        """Return None for a phase that has not been seen."""
        forecasts = self.filters.forecasts(self.horizon)
        if forecasts is None:
            return None
        gaps = np.append(0.0, forecasts - own)
        lead, limit = float(self.mixer.weights @ gaps), 2.4 * math.sqrt(self.errors.value)
        regressors = np.clip([*(gaps - lead), *self.past, self.last_step], -limit, limit)
        choices = np.array([0.0, lead, lead + self.correction.score(regressors)])
        taken = float(self.last_mixer.weights @ choices)
        return Issue(own + taken, own + lead, gaps - lead, regressors, choices - taken)

    def learn(self, issue: Issue | None, y: float, weight: float) -> None:
        weight = self.weights.add(weight)
        self.filters.learn(y, weight)
        self.last_label, self.last_step = y, y - self.last_label
        if issue is None:
            return
        miss = resolved(y - issue.mixed, y)
        self.errors.add(miss**2)
        if self.errors.value == 0:
            return
        precision = 1 / self.errors.value
        self.mixer.learn(weight * precision * miss * issue.leads)
        issued_miss = resolved(y - issue.prediction, y)
        self.last_mixer.learn(weight * precision * issued_miss * issue.last_leads)
        corrected_miss = y - issue.mixed - self.correction.score(issue.regressors)
        self.correction.forget(0.9998)
        self.correction.learn_error(issue.regressors, corrected_miss, weight, precision, Squared())
        miss = float(np.clip(miss, -10 / math.sqrt(precision), 10 / math.sqrt(precision)))
        means = self.past[2:] + np.array([0.2, 0.03]) * (miss - self.past[2:])
        self.past = np.array([miss, self.past[0], *means])
