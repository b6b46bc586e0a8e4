"""The forecast combination, which weights forecasts by the errors of what it really issued."""

import math
from typing import NamedTuple

import numpy as np

from ..._base.typing import Floats
from .likelihoods import Squared
from .moments import MeanSquare, resolved
from .regressions import Regression


class Issue(NamedTuple):
    mixed: float  # the weighted mean of the forecasts
    leads: Floats  # each forecast minus that mean
    history: Floats  # the late correction's regressors on past errors and labels
    counts: bool = False  # whether enough labels were known for its error to mean anything
    round: float = 0.0
    correction: float = 0.0
    score: float = 0.0  # the mean, and a share of the correction


class MLPoly:
    """Weights by R / (1 + S), with R and S fading sums of a forecast's gains and their squares."""

    def __init__(self, count: int) -> None:
        first, second = np.eye(count)[:2]
        self.weights, self.regrets, self.squares = first, 3 * first + second, np.zeros(count)

    def learn(self, gains: Floats) -> None:
        gains = gains / max(1.0, np.abs(gains).max() / 4)
        self.regrets = np.maximum(0.9998 * self.regrets + gains, 0.0)
        self.squares = 0.9998 * self.squares + gains**2
        weights = self.regrets / (1 + self.squares)
        self.weights = weights / weights.sum() if weights.sum() > 1e-300 else np.eye(len(gains))[0]


class Combination:
    """The forecasts are its own, the plain, the naive, and for late labels three more."""

    horizon = 1.0
    skips = 0.0  # the share of the horizon's rows that are skipped, and so have no round

    def __init__(self, labels: Squared) -> None:
        self.labels, self.mixer, self.errors = labels, MLPoly(3), MeanSquare()
        self.correction = Regression(np.zeros(14), 1 / (3 if labels.is_logistic else 15))
        self.late_mixer = MLPoly(2)  # of the mean without and with the correction
        self.past = np.zeros(5)  # the last two errors; the plain regression's last, and two means

    @property
    def is_late(self) -> bool:
        return len(self.mixer.weights) > 3

    def turn_late(self) -> None:
        vars(self.mixer).update({name: _padded(own) for name, own in vars(self.mixer).items()})

    def tune(self, horizon: float) -> None:
        self.horizon = horizon
        self.correction.set_prior(1 / ((3 if self.labels.is_logistic else 15) * horizon))

    def issue(self, own: float, gaps: Floats, label_terms: Floats, last_label: float) -> Issue:
        spread = math.sqrt(self.labels.variance(self.errors.value))
        centres = [0.0, gaps[3]] if self.is_late else [0.0]
        naive, gaps = gaps[2], np.clip(gaps, min(centres) - 5 * spread, max(centres) + 5 * spread)
        if self.labels.is_logistic:
            gaps[2] = naive
        lead = float(self.mixer.weights @ gaps)
        surprise = last_label - self.labels.link(own + lead) if self.labels.is_logistic else 0.0
        history = np.clip([*self.past, *label_terms, surprise], -2.4 * spread, 2.4 * spread)
        issue = Issue(own + lead, gaps - lead, history * self.is_late)
        correction = self.correction.score(self._regressors(issue)) if self.is_late else 0.0
        score = issue.mixed + self.late_mixer.weights[1] * correction
        return issue._replace(correction=correction, score=float(score))

    def count_skips(self, issue: Issue, now: int) -> None:
        if self.horizon > 1:
            share = min(max((now - issue.round) / (self.horizon - 1), 0.0), 1.0)
            self.skips += (1 - share - self.skips) / 5

    def learn(self, issue: Issue, y: float, weight: float, plain: float, is_change: bool) -> None:
        labels = self.labels
        if self.is_late:  # It may have been issued before the first late label.
            issue = issue._replace(leads=_padded(issue.leads))
        miss = resolved(y - labels.link(issue.mixed), y)
        if is_change:
            self.errors.add(labels.loss(issue.mixed, y))
        if self.errors.value == 0:
            return
        precision = 1 / labels.variance(self.errors.value)
        self.mixer.learn(weight * precision * miss * issue.leads)
        if not self.is_late:
            return
        leads = issue.mixed + np.array([0.0, issue.correction]) - issue.score
        self.late_mixer.learn(weight * precision * (y - labels.link(issue.score)) * leads)
        regressors = self._regressors(issue)
        corrected_miss = y - labels.link(issue.mixed + self.correction.score(regressors))
        self.correction.forget(0.9998)
        self.correction.learn_error(regressors, corrected_miss, weight, precision, labels)
        limit = 10 / math.sqrt(precision)
        plain_miss = min(max(y - labels.link(plain), -limit), limit)
        means = self.past[3:] + np.array([0.2, 0.03]) * (plain_miss - self.past[3:])
        self.past = np.array([miss, self.past[0], plain_miss, *means])

    def _regressors(self, issue: Issue) -> Floats:
        limit = 2.4 * math.sqrt(self.errors.value)
        leads = issue.leads / 4 if self.labels.is_logistic else np.clip(issue.leads, -limit, limit)
        return np.append(leads, issue.history)


def _padded(by_forecast: Floats) -> Floats:
    return np.pad(by_forecast, (0, 6 - len(by_forecast)))
