"""The round of a ready-made model, for one number that is predicted."""

import dataclasses
import math

import numpy as np

from ..._base.typing import Floats
from .._uncertainty import Noise, covariance_of
from .combination import Combination, Issue
from .experts import Blend
from .fourier import FourierFilters
from .likelihoods import Squared
from .moments import LabelSpread, RelativeWeights, Residuals, Scales, Screening
from .regressions import Plain, Regression


@dataclasses.dataclass
class Forecast:
    """What the stages make of one row."""

    row: Floats  # 1 and then x
    bounded: Floats  # within the columns' clipping limits
    linear: float  # the experts' mean score for that
    fit: float  # held near the labels' range
    regressors: Floats  # of the error correction
    own: float  # the fit and, unless it is on probation, the correction
    belief: float  # in the plain regression's score for the rest of the row
    excess: float  # the part of that score which is used

    @property
    def is_far(self) -> bool:
        return bool((self.row != self.bounded).any())


class Round:
    def __init__(self, dim: int, labels: Squared, min_window: int, is_nonlinear: bool) -> None:
        self.labels, self.min_window, self.is_nonlinear = labels, min_window, is_nonlinear
        self.weights, self.scales, self.residuals = RelativeWeights(), Scales(dim), Residuals()
        self.blend = Blend(self.scales, labels, min_window)
        self.filters: FourierFilters | None = None
        self.settled = 0  # the rows that the filters have waited for scales
        prior = 1 / 3 if labels.is_logistic else 1 / 30
        # The error correction. Pickles hold it, like every attribute here, under its name.
        self.remainder = Regression(np.zeros(9 if is_nonlinear else 5), prior)
        self.probation = 0  # the rows that the correction must learn before it is used again
        self.last_residuals, self.last_labels = [0.0, 0.0], [0.0, 0.0, 0.0]  # the latest first
        self.spread = LabelSpread()
        self.plains, self.combination = [Plain(dim, labels)], Combination(labels)
        self.odds = {"plain": 1.0, "no remainder": 1.0}

    def expect_late_labels(self) -> None:
        if not self.combination.is_late:
            dim, least = len(self.scales.columns), 1 - 1 / self.min_window
            self.plains += [Plain(dim, self.labels, max(forget, least)) for forget in (0.998, 0.98)]
            self.combination.turn_late()

    # Predicting

    @property
    def coef(self) -> Floats:
        """The intercept and the coefficients. With late labels, plain regressions have a share."""
        point, weights = self.blend.coef, self.combination.mixer.weights
        if not self.combination.is_late or self.min_window > 1:
            return point
        points = [p.regression.coef if self._is_tried(p) else point for p in self.plains]
        return np.array(point + weights[[1, 4, 5]] @ (np.array(points) - point))

    def score(self, x: Floats) -> float:
        score = self._issue(self._forecast(x)).score
        return min(max(score, -self.labels.largest_score), self.labels.largest_score)

    def expert_scores(self, x: Floats) -> Floats:
        scores = self.blend.points @ self.scales.bounded(np.append(1.0, x))
        return np.asarray(np.clip(scores, -self.labels.largest_score, self.labels.largest_score))

    def covariance_of(self, rows: Floats) -> Floats:
        """Each row has a first entry for the intercept."""
        blend = self.blend
        return covariance_of(
            rows, blend.shares, blend.experts, blend.points, self.residuals.variance
        )

    def first_changes(self, x: Floats) -> int:
        """Return how many columns that were constant so far differ in x."""
        columns = zip(self.scales.columns, x.tolist(), strict=True)
        return sum(not column.variance and column.bounded(own) != own for column, own in columns)

    def issue(self, x: Floats) -> Issue:
        return self._issue(self._forecast(x))

    def _forecast(self, x: Floats) -> Forecast:
        row, (y1, y2, y3) = np.append(1.0, x), self.last_labels
        bounded = self.scales.bounded(row)
        plain, noise = self.plains[0], self.residuals.variance
        linear, whole = float(self.blend.coef @ bounded), plain.regression.score(row)
        is_witness = plain.belief(row, whole - self.spread.mean, noise) >= 1
        fit = self.spread.reined_in(linear, whole if is_witness else self.spread.mean, y1)
        last = y1 - 0.5 if self.labels.is_logistic else y2 - y3
        regressors = np.array([*self.last_residuals, y1 - self.labels.link(fit), y1 - y2, last])
        if self.is_nonlinear:
            gaps = self.filters.forecasts(x) - fit if self.filters else np.zeros(4)
            regressors = np.append(regressors, gaps)
        leap = float(np.median([0.0, plain.regression.score(row - bounded), whole - fit]))
        belief = plain.belief(row, leap, noise)
        own = fit + (0.0 if self.probation else self.remainder.score(regressors))
        return Forecast(row, bounded, linear, fit, regressors, own, belief, belief * leap)

    def _issue(self, f: Forecast) -> Issue:
        centre = f.fit if self.combination.is_late else f.own
        plain, *forgetful = (
            centre - f.own + each.gap(f.row, centre + f.excess) if self._is_tried(each) else 0.0
            for each in self.plains
        )
        gaps = [0.0, plain, (0.0 if self.labels.is_logistic else self.last_labels[0]) - f.own]
        gaps += [f.fit - f.own, *forgetful] if forgetful else []
        own = f.own + f.excess + self.residuals.persistence * self.residuals.jump
        issue = self.combination.issue(own, np.array(gaps), f.regressors[3:5], self.last_labels[0])
        return issue._replace(linear=f.linear, counts=self.scales.rows >= 3.5 + len(f.row) / 2)

    def _is_tried(self, plain: Plain) -> bool:
        return plain.is_tried(self.scales.rows, self.min_window)

    # Learning

    def learn(self, t: int, x: Floats, y: float, weight: float, issue: Issue | None) -> None:
        shift = None
        if weight > 0:
            shift = self._learn_row(t, self._forecast(x), y, self.weights.add(weight), issue)
        self.blend.turn_over(t + 1, self.scales, shift)

    def _learn_row(
        self, t: int, f: Forecast, y: float, weight: float, issue: Issue | None
    ) -> float | None:
        """Return what a restart adds to the intercept, if one is due."""
        if self.labels.is_logistic:
            found = Screening(y - self.labels.link(f.fit + f.excess), float(not f.is_far))
        else:
            found = self.residuals.screen(
                y, f.fit + f.excess, f.own - f.fit, f.is_far, len(f.row) > 1
            )
        if issue and issue.counts:
            plain_score = self.plains[0].regression.score(f.bounded) + f.excess
            self.combination.learn(issue, y, weight, plain_score)
        if not (found.restarts or f.is_far):
            self.blend.learn(t, f.row, y, weight, found)
        self._learn_correction(f, y, weight, found)
        adopts = self._compare(f, y)
        self._learn_scales(f, y, issue.linear if issue else 0.0)
        if self.is_nonlinear:
            self._learn_filters(f, y, weight, found)
        errors = self.combination.errors
        rival = errors.value if errors.count > 3 else math.inf
        for plain in self.plains:
            plain.learn(
                f.row, f.bounded, y, weight, scales=self.scales, rival_noise=rival,
                shifts=found.shifts,
            )  # fmt: skip
        if adopts := adopts and self.plains[0].noise.count > 0:
            self._adopt(self.plains[0])
        return (0.0 if adopts else y - f.fit) if found.restarts else None

    def _learn_correction(self, f: Forecast, y: float, weight: float, found: Screening) -> None:
        if found.restarts:
            self.remainder.reset_covariance()
            self.last_residuals, self.last_labels = [0.0, 0.0], [y, y, y]
            return
        miss = y - self.labels.link(f.fit + self.remainder.score(f.regressors))
        weight, self.probation = weight * min(1e4 * found.trust, 1.0), max(self.probation - 1, 0)
        self.remainder.forget(0.998 if self.is_nonlinear else 0.9998)
        self.remainder.learn_error(f.regressors, miss, weight, found.precision, self.labels)
        share, (y1, y2, _) = min(1e4 * found.label_trust, 1.0), self.last_labels
        self.last_residuals = [share * found.residual, self.last_residuals[0]]
        self.last_labels = [y1 + share * (y - y1), y1, y2]

    def _compare(self, f: Forecast, y: float) -> bool:
        """Drop a correction that does harm. Return whether least squares has beaten the experts."""
        plain, own, bare = self.plains[0], f.own + f.excess, f.fit + f.excess
        ratio = self.labels.ratio(y, own, bare, self.residuals.variance)
        if self._wins("no remainder", min(ratio, 20.0)):
            self._drop_correction()
        if f.is_far or plain.noise.count == 0 or not self._is_tried(plain):
            return False
        best = bare if ratio > 1 else own
        ratio = self.labels.ratio(y, best, plain.regression.score(f.row), plain.noise.value)
        return self._wins("plain", min(ratio, 20.0) if self.labels.is_logistic else ratio)

    def _wins(self, rival: str, ratio: float) -> bool:
        """Page's test."""
        odds = max((0.85 if rival == "plain" else 0.97) * self.odds[rival] * ratio, 1.0)
        self.odds[rival] = odds if odds < 1e10 else 1.0
        return odds >= 1e10

    def _drop_correction(self) -> None:
        self.remainder.coef[:] = 0.0
        self.remainder.reset_covariance()

    def _adopt(self, plain: Plain) -> None:
        for expert in self.blend.experts:
            expert.coef, expert.noise = plain.regression.coef, Noise(0.0, 0.0)
        self.last_residuals, self.blend.has_leapt = [0.0, 0.0], True
        if self.labels.is_logistic:
            return
        residuals, errors, noise = self.residuals, self.combination.errors, plain.noise.value
        if residuals.variance > 10 * noise:
            self._drop_correction()
            self.probation = 30
        if not self.is_nonlinear:
            residuals.variance = min(residuals.variance, noise)
        residuals.wild_streak, residuals.quiet_streak, residuals.jump = 0, 0, 0.0
        errors.value = min(errors.value, noise)

    def _learn_scales(self, f: Forecast, y: float, issued: float) -> None:
        if is_far := f.is_far:
            self._meet_far_values(f, y - f.fit)
        if self.labels.is_logistic:
            if abs(f.fit) > 10 and not is_far:
                self._drop_suspects(math.inf)
        elif self.scales.columns:
            if self.spread.refutes(f.linear, y) or self.spread.refutes(issued, y):
                self._recover(f, y)
            self.spread.add(y)
        self.scales.add(f.row, f.bounded)

    def _recover(self, f: Forecast, y: float) -> None:
        if self._drop_suspects(9 * self.spread.variance):
            for expert in self.blend.experts:
                expert.coef[0] += y - expert.score(f.bounded)
                expert.noise = Noise(0.0, 0.0)
            self.last_residuals, self.odds["plain"] = [0.0, 0.0], 1.0
            self.residuals.variance = min(self.residuals.variance, self.spread.variance)

    def _drop_suspects(self, largest_term: float) -> bool:
        """Drop each coefficient whose column has grown fast, or whose term is too large."""
        point = self.blend.point
        suspects = [
            (j, column)
            for j, column in enumerate(self.scales.columns, 1)
            if column.variance > 25 * column.least or point[j] ** 2 * column.variance > largest_term
        ]
        for j, column in suspects:
            column.least = column.variance
            self.blend.rescale(j, column, column.mean, 0.0)
        return bool(suspects)

    def _meet_far_values(self, f: Forecast, miss: float) -> None:
        share, is_unexplained = 0.0, False
        rescaled, slopes = self.scales.rescaled(f.row, f.bounded), self.plains[0].regression.coef
        if not self.labels.is_logistic:
            self._widen_clip_limits(f, miss)
            share = f.belief * min(max(miss / f.excess, 0.0), 1.0) if f.excess else 0.0
            is_large = self.residuals.changes > 8 and miss**2 > 25 * self.residuals.variance
            is_unexplained = is_large and share < 0.5
            terms = np.abs(slopes * (f.row - self.scales.means))[rescaled].sum()
            share = min(share, 2 * abs(miss) / (float(terms) + 1e-300))
        for j in rescaled:
            column, slope = self.scales.columns[j - 1], share * slopes[j]
            centre = column.mean
            if is_unexplained:
                slope, is_unexplained = miss / (f.row[j] - centre), False
            column.rescale(f.row[j])
            f.bounded[j] = f.row[j]
            self.blend.rescale(j, column, centre, slope)
            for plain in self.plains:
                plain.regression.introduce(j, centre, plain.priors[1] / column.variance)

    def _widen_clip_limits(self, f: Forecast, miss: float) -> None:
        """If the label bore out a telling excess, trust its columns four times as far as this."""
        point = self.blend.point
        excess = point @ (f.row - f.bounded)
        if excess**2 > 9 * self.residuals.variance > 0 and abs(miss - excess) < 0.4 * abs(excess):
            for j, column in enumerate(self.scales.columns, 1):
                distance = abs(f.row[j] - column.mean)
                if f.row[j] != f.bounded[j] and abs(point[j]) * distance > 0.1 * abs(excess):
                    column.reach = 4 * distance / max(math.sqrt(column.variance), distance / 25)

    def _learn_filters(self, f: Forecast, y: float, weight: float, found: Screening) -> None:
        usual = self.residuals.variance + np.sum(np.diff(self.last_labels) ** 2)
        misses = y - self.filters.forecasts(f.row[1:])[:2] if self.filters else np.zeros(2)
        are_lost = found.trust == 1 and np.min(misses**2) > 400 * usual
        if are_lost or (found.restarts and self.residuals.changes <= 3):
            self.filters, self.settled = None, 0
        elif self.filters:
            self.filters.learn(f.row[1:], y, weight, found, self.scales)
        else:
            self.settled += 1
            if self.settled == 32:
                level = f.fit + found.label_trust * found.residual
                self.filters = FourierFilters(self.scales, level)
                self.remainder.coef[5:] = 0.0
                self.remainder.reset_covariance()
