"""Holt-Winters filters, mixed with the model's own forecast by the errors really issued."""

import math
from typing import NamedTuple

import numpy as np

from ..._base.typing import Floats
from .._stages.combination import MLPoly
from .._stages.likelihoods import Squared
from .._stages.moments import MeanSquare, RelativeWeights, resolved
from .._stages.regressions import Regression
from .holt_winters import HoltWinters


class Issue(NamedTuple):
    prediction: float
    mixed: float = 0.0
    leads: Floats = np.zeros(9)  # the model's forecast and the first filters', minus `mixed`
    regressors: Floats = np.zeros(16)
    last_leads: Floats = np.zeros(4)  # each choice of the last mixer, minus the prediction
    counts: bool = True  # whether enough labels were known for its error to mean anything
    shown: float = math.nan  # the prediction, kept to the labels' sign
    guess: float = math.nan  # at the standard deviation of its error


class Season:
    def __init__(self, season: int, horizon: int) -> None:
        self.horizon, self.filters = horizon, HoltWinters(season)
        self.mixer, self.last_mixer = MLPoly(9), MLPoly(4)
        self.last_mixer.regrets[1] = 0.0
        self.correction = Regression(np.zeros(16), 0.1 / math.sqrt(horizon))
        self.errors, self.weights = MeanSquare(), RelativeWeights()
        self.past = np.zeros(4)  # the last two errors of the mixture, and their means at two rates
        self.last_label = self.last_step = 0.0

    def issue(self, own: float) -> Issue:
        filters, h, m = self.filters, self.horizon, self.filters.season
        limits = filters.labels.sign_limits
        if not filters.visits[filters.phase_at(h)]:
            return Issue(own, counts=False, shown=float(np.clip(own, *limits)))
        pairs = max(filters.rows - m, 1)
        variance = filters.errors.value + filters.worst / pairs**2
        pace = max(float(filters.shares[8:11] @ [0.1, 0.4, 0.9]), 1 / m)
        guess = math.sqrt(variance * (1 + (h - 1) * pace + h**2 / (m * max(pairs, m / 2))))
        forecasts = filters.forecasts(h)
        mean = float(filters.shares @ forecasts)
        if max(filters.rows, filters.due) < filters.opening:
            own = float(np.clip(own, mean - 5 * guess, mean + 5 * guess))
        members = np.append(own, forecasts[:8])
        mixed, limit = float(self.mixer.weights @ members), 2.4 * math.sqrt(self.errors.value)
        regressors = [*(members - mixed), *self.past, self.last_step, *(forecasts[12:14] - mixed)]
        clipped = np.clip(regressors, -limit, limit)
        choices = np.array([mean, own, mixed, mixed + self.correction.score(clipped)])
        prediction = float(self.last_mixer.weights @ choices)
        return Issue(
            prediction, mixed, members - mixed, clipped, choices - prediction,
            filters.rows > m + 3, float(np.clip(prediction, *limits)), guess,
        )  # fmt: skip

    def learn(self, issue: Issue | None, y: float, weight: float) -> None:
        weight, is_repeat = self.weights.add(weight), y == self.last_label
        is_outlier = self.filters.learn(y, min(weight, 1.0), is_repeat)
        self.last_label, self.last_step = y, y - self.last_label
        if is_outlier or not (issue and issue.counts):
            return
        miss = resolved(y - issue.mixed, y)
        self.errors.add(0.0 if is_repeat else miss**2)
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
