"""Holt-Winters filters, which are fitted to the first rows again as more of those come."""

import math

import numpy as np

from ..._base.typing import Floats
from .._stages.moments import LabelSpread, MeanSquare, resolved

# Each filter's shares of an error for the level, the trend and the seasonal term, and the share of
# the fitted slope that it starts with. The last four work on logarithms.
_LEVEL_GAINS, _TREND_GAINS, _TERM_GAINS, _SLOPE_SHARES = np.transpose([
    (0.1, 0.001, 0.045, 1), (0.02, 0, 0.1, 0), (0.2, 0.004, 0.24, 1), (0.8, 0, 0.3, 0),
    (0.5, 0.01, 0.015, 1), (0.002, 0, 0.02, 0), (0.8, 0.16, 0.02, 1), (0.02, 0, 0.88, 0),
    (0.1, 0.001, 0, 0.5), (0.4, 0.002, 0, 0.5), (0.9, 0.005, 0, 0.5), (1, 0.005, 0.01, 0.5),
    (0.3, 0.002, 0.3, 0.5), (0.5, 0.01, 0.1, 1), (0.1, 0.001, 0.1, 1), (0.9, 0.005, 0.05, 0.5),
])  # fmt: skip
_IS_SEASONAL = _TERM_GAINS > 0


def _targets(y: float) -> Floats:
    return np.repeat([y, math.log(y) if y > 0 else 0.0], [12, 4])


def _spliced(labels: Floats, season: int) -> Floats:
    """Take out each huge move that has no like a season away. The last label stays."""
    moves = np.diff(labels)
    sizes = [abs(move) for move, y in zip(moves, labels[1:], strict=True) if resolved(move, y)]
    huge, spliced = 30 * math.exp(np.log(sizes or [1.0]).mean()), labels.copy()
    for t, move in reversed(list(enumerate(moves))):
        before = moves[t - season] if t >= season else 0.0
        after = moves[t + season] if t + season < len(moves) else before
        limit = huge if t >= season or t + season < len(moves) else 10 * huge
        is_huge = abs(move) > limit and max(before / move, after / move) < 1 / 3
        stand_in = after if abs(after) < abs(move) / 3 else 0.0
        spliced[t] = spliced[t + 1] - (stand_in if is_huge else move)
    return spliced


class HoltWinters:
    """`rows` counts from the first label."""

    def __init__(self, season: int) -> None:
        self.season, self.opening, self.rows, self.due = season, 4 * season + 64, 0, 0.0
        self.levels, self.trends, self.shares = np.zeros((3, 16))
        self.terms, self.visits = np.zeros((season, 16)), np.zeros(season)
        self.kept: list[tuple[float, float]] = []  # each row's label or forecast, and its weight
        self.labels, self.errors, self.worst = LabelSpread(), MeanSquare(), 0.0
        self.gap, self.wild_streak, self.was_wild = 0, 0, [False] * season
        self.outlier = self.lasting = self.carry = 0.0

    def phase_at(self, horizon: int) -> int:
        return (self.rows + horizon - 1) % self.season

    def forecasts(self, horizon: int) -> Floats:
        forecasts: Floats = self.levels + horizon * self.trends + self.terms[self.phase_at(horizon)]
        growth = np.maximum(horizon * self.trends[12:], 0.0)
        if 0 < self.labels.low <= self.labels.high:
            exponents = np.minimum(forecasts[12:] - growth, math.log(2 * self.labels.high))
            forecasts[12:] = np.exp(exponents) * (1 + growth)
        else:
            forecasts[12:] = forecasts[:4]
        return forecasts + self.carry

    def next_term(self) -> float:
        phase = self.phase_at(1)
        return float(self.terms[phase, 0]) * (self.season > 1) if self.visits[phase] else math.nan

    def pass_over(self) -> None:
        if 0 < self.rows < self.opening:
            self.kept.append((float(self.shares @ self.forecasts(1)), 0.0))
        self.rows, self.gap = self.rows + (self.rows > 0), self.gap + 1
        if self.gap <= self.season:
            self.levels = self.levels + self.trends

    def learn(self, y: float, weight: float, is_repeat: bool) -> bool:
        """Return whether the label was screened out."""
        phase, is_opening = self.phase_at(1), self.rows < self.opening
        is_outlier = self._screens_out(phase, y, is_repeat)
        taken = 0.0 if is_outlier else weight
        self.labels.add(y)
        self.visits[phase], self.gap = self.visits[phase] + taken, 0
        self._smooth(y, taken, is_new=True)
        if is_opening:
            self.kept.append((y, weight))
            if self.rows >= self.due and not self.wild_streak:
                self._refit()
        return is_outlier

    def _screens_out(self, phase: int, y: float, is_repeat: bool) -> bool:
        self.carry = 0.0
        forecasts = self.forecasts(1)
        miss = resolved(y - float(self.shares @ forecasts), y)
        is_outlier = bool(min(abs(miss), *np.abs(y - forecasts)) ** 2 > 400 * self.errors.value > 0)
        self.errors.add(0.0 if is_repeat else miss**2)
        held = float(np.median([0.0, miss, self.outlier]))
        self.lasting += (self.wild_streak == 1) * (abs(held) - self.lasting) / 2
        held = held if self.wild_streak else min(max(miss, -self.lasting), self.lasting)
        self.wild_streak = self.wild_streak + 1 if is_outlier else 0
        errors = _targets(y) - self.levels - self.trends - self.terms[phase]
        if self.wild_streak == 3:
            self.levels, self.wild_streak = self.levels + errors, 0
        elif self.wild_streak == 1 and self.was_wild[phase]:
            self.terms[phase], self.wild_streak = self.terms[phase] + _IS_SEASONAL * errors, 0
        self.was_wild[phase] = self.wild_streak == 1
        self.outlier, self.carry = miss, held if self.wild_streak else 0.0
        return is_outlier

    def _smooth(self, y: float, weight: float, *, is_new: bool) -> None:
        phase, self.rows = self.phase_at(1), self.rows + 1
        errors = _targets(y) - self.levels - self.trends - self.terms[phase]
        errors = weight * np.append(errors[:12], np.clip(errors[12:], -1, 1))
        gains = np.maximum(_LEVEL_GAINS, 1 / self.rows)
        stable = math.sin(math.pi / max(self.season, 2)) ** 2
        self.levels = self.levels + self.trends + gains * errors
        trend_gains = np.maximum(_TREND_GAINS, is_new * 6 / (self.rows + 3) ** 2)
        self.trends = self.trends + (_TREND_GAINS > 0) * np.minimum(trend_gains, stable) * errors
        gains = np.maximum(_TERM_GAINS, is_new * (1 - gains) / max(self.visits[phase], 1))
        self.terms[phase] += _IS_SEASONAL * gains * errors

    def _decompose(self, labels: Floats, weights: Floats) -> None:
        """Start from least squares with one slope, and an intercept for each phase."""
        times, targets = np.arange(len(labels)), np.array([_targets(y) for y in labels])
        phases = times % self.season
        self.visits, self.was_wild = (
            np.bincount(phases, weights, self.season).astype(float),
            [False] * self.season,
        )
        rates = weights / np.maximum(self.visits[phases], 1e-300)
        middles, means = np.bincount(phases, rates * times, self.season), np.zeros_like(self.terms)
        np.add.at(means, phases, rates[:, None] * targets)
        lags = times - middles[phases]
        slopes = (weights * lags) @ (targets - means[phases]) / (weights @ lags**2 + 1e-50)
        signal = self.season * max(len(labels) - 1 - self.season, 0) * slopes[0] ** 2
        slopes *= signal / (signal + self.errors.value + 1e-100)
        terms = means - np.outer(middles, slopes)
        terms -= terms[self.visits > 0].mean(axis=0)
        self.terms = terms * np.outer(self.visits > 0, _IS_SEASONAL)
        self.trends = _SLOPE_SHARES * slopes
        self.levels = targets[0] - self.terms[0] - self.trends

    def _refit(self) -> None:
        labels, weights = np.transpose(self.kept)
        labels, squares, rows = _spliced(labels, self.season), np.zeros(16), weights.sum()
        self._decompose(labels, weights)
        self.rows, self.due = 0, len(labels) * min(1 + len(labels) / 1024, 1.25)
        if len(labels) < self.season:
            self.due = min(self.due, self.season)
        for y, weight in zip(labels, weights, strict=True):
            squares += weight * np.array([resolved(y - each, y) for each in self.forecasts(1)]) ** 2
            self._smooth(y, weight, is_new=False)
        usable = 16 if min(self.labels.low, *labels) > 0 else 12
        variances = (squares / np.maximum(rows - np.where(_IS_SEASONAL, self.season, 1), 1))[
            :usable
        ]
        odds = ((variances.min() + 1e-100) / (variances + 1e-100)) ** (
            max(rows - self.season, 0) / 2
        )
        odds = np.pad(odds, (0, 16 - usable)) * np.where(_IS_SEASONAL, 1, 8)
        self.shares, self.worst = odds / odds.sum(), float(variances.max())
        self.errors = MeanSquare(float(self.shares[:usable] @ variances), rows)
