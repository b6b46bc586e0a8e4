"""The round of a ready-made model, for one number that is predicted."""

import dataclasses
import math

import numpy as np

from ..._base.typing import Floats
from .._uncertainty import Noise, covariance_of
from .combination import Combination, Issue
from .experts import Blend
from .fourier import FourierFilters
from .jumps import Jumps
from .likelihoods import Squared
from .moments import LabelSpread, RelativeWeights, Residuals, Scales, Screening, Steps, belief_in
from .regressions import Plain, Regression
from .whitening import Whitening


@dataclasses.dataclass
class Forecast:
    """What the stages make of one row."""

    row: Floats  # 1 and then x
    bounded: Floats  # within the columns' clipping limits
    carry: float  # what persists of the last error
    fit: float  # that and the experts' mean score, held near the labels' range
    belief: float = 0.0  # in a score for the rest of the row
    excess: float = 0.0  # the part of that score which is used
    regressors: Floats = dataclasses.field(init=False)  # of the error correction
    own: float = dataclasses.field(init=False)  # the fit and the correction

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
        self.last_residuals, self.last_labels = [0.0, 0.0], [0.0, 0.0, 0.0]  # the latest first
        self.spread, self.steps, self.whitening = LabelSpread(), Steps(), Whitening(1 + dim)
        self.jumps = Jumps(self.fits_line and min_window <= 1)
        self.plains, self.combination = [Plain(dim, labels)], Combination(labels)
        self.odds = {"plain": 1.0, "no remainder": 1.0}

    @property
    def fits_line(self) -> bool:
        return bool(self.scales.columns) and not self.labels.is_logistic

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
        points = [p.regression.coef if p.rows else point for p in self.plains]
        return np.array(point + weights[[1, 4, 5]] @ (np.array(points) - point))

    def score(self, x: Floats) -> float:
        if self.residuals.has_stopped and x.tolist() == [c.last for c in self.scales.columns]:
            return self.residuals.last_label or 0.0
        score = self._issue(self._forecast(x)).score
        limit = self.labels.largest_score
        low, high = (-limit, limit) if self.scales.columns else self.spread.sign_limits
        return min(max(score, low), high)

    def expert_scores(self, x: Floats) -> Floats:
        scores = self.blend.points @ self.scales.bounded(np.append(1.0, x))
        return np.asarray(np.clip(scores, -self.labels.largest_score, self.labels.largest_score))

    def covariance_of(self, rows: Floats) -> Floats:
        """Each row has a first entry for the intercept."""
        blend = self.blend
        return covariance_of(
            rows, blend.shares, blend.experts, blend.points, self.residuals.noise.value
        )

    def first_changes(self, x: Floats) -> int:
        """Return how many columns that were constant so far differ in x."""
        columns = zip(self.scales.columns, x.tolist(), strict=True)
        return sum(not column.variance and column.bounded(own) != own for column, own in columns)

    def doubt(self, x: Floats) -> float:
        """Return the fit's variance at x, over the noise, as an interval takes it."""
        row, noise = np.append(1.0, x), self.residuals.noise.value
        doubt = 0.1 * self.covariance_of(row[None]).item() / noise if noise else 0.0
        leverage = self.plains[0].regression.leverage(row) if self.plains[0].rows else 1e6
        signal = 1 + self.spread.variance / noise if noise else 1.0
        unseen = min(leverage - 1, signal * self.scales.distance(row))
        return min(max(doubt, unseen), 1e12) + 10 * self.first_changes(x)

    def issue(self, x: Floats) -> Issue:
        return self._issue(self._forecast(x))

    @property
    def _noise(self) -> float:
        return self.labels.variance(self.residuals.noise.value)

    @property
    def _plain_noise(self) -> float:
        own = self.plains[0].noise
        if max(own.count, self.residuals.noise.count) <= 8:
            return self.labels.variance(self.spread.variance + self._noise)
        return max(self.labels.variance(own.value), self._noise)

    def _forecast(self, x: Floats) -> Forecast:
        row, (y1, y2, y3) = np.append(1.0, x), self.last_labels
        bounded, lag = self.scales.bounded(row), self.whitening
        linear = float(self.blend.coef @ bounded)
        fit = self._plausible(linear + lag.rho * lag.error, row)
        carry = fit - self._plausible(linear, row)
        f = Forecast(row, bounded, carry, fit)
        if f.is_far:
            self._extrapolate(f)
        last = y1 - 0.5 if self.labels.is_logistic else y2 - y3
        lead = y1 - self.labels.link(fit + f.excess)
        f.regressors = np.array([*self.last_residuals, lead, y1 - y2, last])
        if self.is_nonlinear:
            gaps = self.filters.forecasts(x) - fit if self.filters else np.zeros(4)
            f.regressors = np.append(f.regressors, gaps)
        correction = self.remainder.score(f.regressors)
        if correction**2 > 9 * self._noise:
            correction *= belief_in(correction, self.remainder.leverage(f.regressors), self._noise)
        f.own = fit + correction
        return f

    def _extrapolate(self, f: Forecast) -> None:
        """Pool the plain regression's and the experts' scores for the whole row by precision."""
        plain, noise = self.plains[0], self._noise
        score, leverage = plain.regression.score(f.row), plain.regression.leverage(f.row)
        misfit = self._plain_noise - noise
        variance = leverage * noise + misfit * (1 + leverage * plain.rows)
        if self.fits_line and not self.is_nonlinear and noise:
            rival = 0.3 * self.covariance_of(f.row[None]).item()
            share = variance / (variance + rival + 1e-300)
            score += share * (float(self.blend.point @ f.row) - score)
            variance = share * rival
        leap = score - (f.fit - f.carry)
        f.belief = self._belief(f.row, leap, variance, noise + self.spread.variance)
        f.excess = self._plausible(f.fit + f.belief * leap, f.row) - f.fit

    def _belief(self, row: Floats, leap: float, variance: float, usual: float) -> float:
        is_known = self.plains[0].regression.leverage(row) <= 400 or self.scales.reaches(row)
        return belief_in(leap, variance, usual) if is_known and self.plains[0].rows else 0.0

    def _plausible(self, fit: float, row: Floats) -> float:
        """Drop the part of a fit beyond the labels' range that the plain regression doubts."""
        if not (self.fits_line and (beyond := self.spread.overreach(fit))):
            return fit
        plain = self.plains[0]
        leap = plain.regression.score(row) - (fit - beyond)
        noise = self._plain_noise
        leap *= self._belief(row, leap, plain.regression.leverage(row) * noise, noise)
        return fit - beyond + beyond * min(max(leap / beyond, 0), 1)

    def _issue(self, f: Forecast) -> Issue:
        centre = f.fit - f.carry if self.combination.is_late else f.own
        plain, *forgetful = (
            centre - f.own + each.gap(f.row, centre + f.excess) if each.rows else 0.0
            for each in self.plains
        )
        gaps = [0.0, plain, (0.0 if self.labels.is_logistic else self.last_labels[0]) - f.own]
        gaps += [centre - f.own, *forgetful] if forgetful else []
        own = f.excess + self._plausible(f.own + self.jumps.lead(f.bounded, f.own), f.row)
        own += (self.combination.horizon - 1) * (1 - self.combination.skips) * self.steps.drift
        issue = self.combination.issue(own, np.array(gaps), f.regressors[3:5], self.last_labels[0])
        counts = self.scales.rows >= 3.5 + len(f.row) / 2
        return issue._replace(counts=counts, round=self.blend.experts[-1].born)

    # Learning

    def learn(self, t: int, x: Floats, y: float, weight: float, issue: Issue | None) -> None:
        f, self.blend.has_leapt, last = self._forecast(x), False, self.residuals.last_label
        found = self._learn_row(t, f, y, self.weights.add(weight), issue) if weight > 0 else None
        if not self.scales.columns:
            self._follow_drift(y - (last or 0.0) if weight > 0 else None)
        restarts = found is not None and found.restarts
        self.blend.turn_over(t + 1, self.scales, self.whitening.rho, restarts)
        if found and self.fits_line:
            point = self.blend.steady if self.min_window > 1 else self.blend.experts[-1].coef
            self._remember_error(f, float(point @ f.bounded), y, found)

    def _follow_drift(self, change: float | None) -> None:
        steps = self.steps
        if change is not None and self.scales.rows > 1:
            steps.add(change / (steps.gap + 1))
        steps.gap = steps.gap + 1 if change is None else 0
        if steps.drift and steps.gap <= steps.count:
            self.blend.shift(steps.drift)
            self.last_labels = [label + steps.drift for label in self.last_labels]
            for each in [*self.jumps.filters, *(plain.regression for plain in self.plains)]:
                each.shift(steps.drift)

    def _learn_row(
        self, t: int, f: Forecast, y: float, weight: float, issue: Issue | None
    ) -> Screening:
        if self.labels.is_logistic:
            found = Screening(y - self.labels.link(f.fit + f.excess))
        else:
            found = self.residuals.screen(y, f.fit + f.excess, f.is_far)
        if issue and issue.counts:
            plain_score = self.plains[0].regression.score(f.bounded) + f.excess
            self.combination.count_skips(issue, t)
            self.combination.learn(issue, y, weight, plain_score, found.is_change)
        jumped = None if found.restarts else self._try_jumps(f, y, found)
        found = found._replace(restarts=found.restarts or jumped is not None)
        adopts = self._compare(f, y)
        if found.restarts:
            self.blend.shift(y - f.fit + f.carry)
            self.blend.has_leapt = True
        elif found.trust > 0:
            self._learn_experts(t, f, y, weight, found)
        if f.is_far and f.belief == 0:  # The feature was a mistake, and so the fit.
            found = found._replace(residual=0.0)
        self._learn_correction(f, y, weight, found)
        if not self.labels.is_logistic:
            self.spread.add(y)
        if f.is_far:
            self._meet_far_values(f, y, weight)
        self.scales.add(f.row, f.bounded)
        if self.is_nonlinear:
            self._learn_filters(f, y, weight, found)
        if jumped is not None:
            self._leap_to(jumped, math.inf if self.combination.is_late else self.jumps.noise)
        rivals = self.combination.errors, self.residuals.noise
        rival = min((each.value for each in rivals if each.count > 3), default=math.inf)
        for plain in self.plains:
            if plain.is_lost(rival, found.restarts):
                plain.restart(self._sound_point(f.bounded, y), self.scales)
            plain.learn(f.row, y, weight, self.scales, found.is_change)
        if adopts and jumped is None and self.plains[0].noise.count > 0:
            self._adopt(self.plains[0])
        return found

    def _sound_point(self, row: Floats, y: float) -> Floats:
        """Return the experts' point without any term that dwarfs the labels, moved through y."""
        if self.labels.is_logistic:
            return self.blend.point
        slopes, spreads = self.blend.point[1:], np.sqrt([c.variance for c in self.scales.columns])
        slopes[np.abs(slopes) * spreads > self.spread.high - self.spread.low] = 0.0
        return np.append(y - slopes @ row[1:], slopes)

    def _try_jumps(self, f: Forecast, y: float, found: Screening) -> Floats | None:
        if f.is_far:
            self.jumps.rows = 0
            return None
        jumped = self.jumps.learn(f.row, y, f.own, found)
        if jumped is None and not self.jumps.rows and found.residual**2 > 100 * found.variance > 0:
            noise = found.variance / (1 - self.whitening.rho**2)
            self.jumps.open(self.blend.point, self.scales, f.row, y, noise)
        return jumped

    def _learn_experts(
        self, t: int, f: Forecast, y: float, weight: float, found: Screening
    ) -> None:
        lag = self.whitening
        self.blend.learn(t, f.bounded - lag.rho * lag.row, y - lag.rho * lag.label, weight, found)
        if self.fits_line:
            lag.learn(found, weight)

    def _remember_error(self, f: Forecast, fit: float, y: float, found: Screening) -> None:
        error = f.carry + min(1e4 * found.trust, 1) * found.residual if found.trust < 1 else y - fit
        lag = self.whitening
        lag.row, lag.error = f.bounded, 0.0 if self.blend.has_leapt else error
        lag.label = fit + lag.error

    def _learn_correction(self, f: Forecast, y: float, weight: float, found: Screening) -> None:
        if found.restarts:
            self.remainder.reset_covariance()
            self.last_residuals, self.last_labels = [0.0, 0.0], [y, y, y]
            return
        miss = y - self.labels.link(f.fit + f.excess + self.remainder.score(f.regressors))
        weight *= min(1e4 * found.trust, 1.0)
        self.remainder.forget(0.998 if self.is_nonlinear else 0.9998)
        self.remainder.learn_error(f.regressors, miss, weight, found.precision, self.labels)
        share, (y1, y2, _) = min(1e4 * found.label_trust, 1.0), self.last_labels
        self.last_residuals = [share * found.residual, self.last_residuals[0]]
        self.last_labels = [y1 + share * (y - y1), y1, y2]

    def _compare(self, f: Forecast, y: float) -> bool:
        """Drop a correction that does harm. Return whether least squares has beaten the experts."""
        plain, own, bare = self.plains[0], f.own + f.excess, f.fit + f.excess
        ratio = self.labels.ratio(y, own, bare, self.residuals.noise.value)
        if self._wins("no remainder", min(ratio, 20.0)):
            self.remainder.coef[:] = 0.0
            self.remainder.reset_covariance()
        if f.is_far or plain.noise.count == 0:
            return False
        best = bare if ratio > 1 else own
        ratio = self.labels.ratio(y, best, plain.regression.score(f.row), plain.noise.value)
        return self._wins("plain", ratio)

    def _wins(self, rival: str, ratio: float) -> bool:
        """Page's test."""
        odds = max((0.85 if rival == "plain" else 0.97) * self.odds[rival] * ratio, 1.0)
        self.odds[rival] = odds if odds < 1e10 else 1.0
        return odds >= 1e10

    def _adopt(self, plain: Plain) -> None:
        self._leap_to(plain.regression.coef, math.inf if self.is_nonlinear else plain.noise.value)
        self.whitening.rho = self.whitening.information = self.jumps.rows = 0

    def _leap_to(self, point: Floats, noise: float) -> None:
        for expert in self.blend.experts:
            expert.coef, expert.noise = point, Noise(0.0, 0.0)
        self.last_residuals, self.blend.has_leapt = [0.0, 0.0], True
        self.residuals.noise.value = min(self.residuals.noise.value, noise)
        self.residuals.was_outlier = False

    def _meet_far_values(self, f: Forecast, y: float, weight: float) -> None:
        miss, noise, surprise = y - f.fit, self.residuals.noise, 1.0
        share = min(max(miss / f.excess, 0.0), 1.0) if self.fits_line and f.excess else 0.0
        if noise.value:
            surprise = min(max((miss - share * f.excess) ** 2 / noise.value, 1.0), 1e12)
        elif self.residuals.most_repeats > 8:
            surprise = 1e12
        for j in self.scales.rescaled(f.row, f.bounded):
            column = self.scales.columns[j - 1]
            centre, slope = column.mean, share * f.belief * self.plains[0].regression.coef[j]
            column.rescale(f.row[j])
            f.bounded[j], self.blend.has_leapt = f.row[j], True
            for expert in self.blend.experts:
                expert.rescale(j, column, centre, slope, surprise)
            for plain in self.plains:
                plain.regression.introduce(j, centre, plain.variances[1] / column.variance)
        if self.fits_line and not f.is_far:
            noise.value = noise.value and max(noise.value, (miss - share * f.excess) ** 2 / 10)
            for expert in self.blend.weighted:
                expert.fit(f.row, y - f.carry, weight, 1.0, self.labels)

    def _learn_filters(self, f: Forecast, y: float, weight: float, found: Screening) -> None:
        usual = self.residuals.noise.value + np.sum(np.diff(self.last_labels) ** 2)
        misses = y - self.filters.forecasts(f.row[1:])[:2] if self.filters else np.zeros(2)
        are_lost = found.trust == 1 and np.min(misses**2) > 400 * usual
        if are_lost or (found.restarts and self.residuals.noise.count <= 3):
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
