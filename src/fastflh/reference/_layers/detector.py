"""Alarms for a change in the relation between x and y: Page's CUSUM on a regression's scores."""

import math
from typing import Any

import numpy as np

from ..._base.typing import Floats
from .._stages.likelihoods import Logistic
from .._stages.moments import MeanSquare, RelativeWeights, Scales
from .._stages.regressions import Regression

HUBER_LIMIT, OUTLIER_LIMIT = 1.5, 4.0  # in standard deviations
STAKES = np.array([[0.62], [-0.62], [0.33], [-0.33]])
WARM_UP_ROWS, BASELINE_ROWS, JUMP_ROWS = 15, 8, 12
TREND_PRIOR, WILD_SURPRISE, STEP_MARGIN = 1e4, 5.0, 7.0
TRENDING, FLAT = -2, -1  # the scores of the level, in the fits with and without a trend


def clipped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


class Jump:
    """Whether the rows are far from the fit, since when, and whether they stay at one distance."""

    def __init__(self) -> None:
        self.size, self.rows = 0.0, 0
        self.surprise, self.onset = 0.0, 0

    @property
    def is_wild(self) -> bool:
        return self.surprise > WILD_SURPRISE

    def watch(self, miss: float, is_far: bool) -> None:
        if self.rows and abs(miss - self.size) < 0.7 * abs(self.size):
            self.rows += 1
        else:
            self.size, self.rows = miss, int(is_far and not self.is_wild)

    def add_surprise(self, z: float, clock: int) -> None:
        if self.surprise <= (1.5 if self.rows == 1 else 0.0):
            self.onset = clock
        self.surprise = min(max(self.surprise + min(abs(z), OUTLIER_LIMIT) - 2, 0.0), 10.0)


class Segment:
    """The rows since the last restart: their fit, about the first of them, and the bets on it."""

    def __init__(self, x: Floats, y: float, priors: Floats) -> None:
        self.first_x, self.first_y, self.last_y = x.copy(), y, y
        self.regression = Regression(np.zeros(len(priors)), priors)
        self.rows, self.baseline_end, self.time, self.skipped = 1, 0, 0, 0.0
        self.row = self.whitened = np.r_[1.0, np.zeros(len(x) + 1)]  # 1, x and time
        self.lag = self.innovation = self.residual = 0.0
        self.level = self.flat_innovation = 0.0  # of the fit without a trend
        self.noise, self.peak_noise, self.jump = MeanSquare(), 0.0, Jump()
        self.means, self.spreads = np.zeros(len(x)), np.zeros(len(x))
        self.recent_scores = np.zeros(len(x))
        self.wealths = np.zeros((len(STAKES), len(x) + 3))
        self.starts = np.zeros(self.wealths.shape, dtype=int)
        self.flat_starts = np.zeros((len(STAKES), 2))  # the level and its variance before each

    @property
    def betting_rows(self) -> int:
        return self.rows - len(self.first_x) - WARM_UP_ROWS

    @property
    def level_variance(self) -> float:
        return float(self.regression.spreads[0] ** 2 / self.regression.matrix[0, 0])

    def add(self, x: Floats, rho: float) -> None:
        self.flat_starts[self.wealths[:, FLAT] < 1] = self.level, self.level_variance
        row = np.r_[1.0, x - self.first_x, self.time]
        self.skipped = self.time - self.row[-1] - 1
        self.rows, self.row, self.whitened = self.rows + 1, row, row - rho * self.row

    def trend_covariances(self) -> Floats:
        """Return the covariance of the trend with each coefficient, over the noise's variance."""
        spreads = self.regression.spreads
        return spreads * np.linalg.solve(self.regression.matrix, np.diag(spreads)[-1])

    def fit_real(self, y: float, weight: float, rho: float, far: float) -> float:
        """Take a step of Huber's regression on whitened rows, and return the innovation."""
        fit = rho * self.lag + self.regression.score(self.whitened)
        miss, covariances = y - self.first_y - fit, self.trend_covariances()
        flat_miss = miss + self.whitened @ covariances * self.regression.coef[-1] / covariances[-1]
        leverage = self.regression.leverage(self.whitened)
        variance, sd = 1 / weight + leverage + rho**2 * self.skipped, math.inf
        if self.noise.value > 0 or self.betting_rows > 0:
            sd = math.sqrt(self.noise.value * variance) + 1e-12 * abs(self.first_y + fit) + 1e-50
        if y != self.last_y and leverage < 1e3:
            # The second term hides the prior's bias where there is no noise.
            square = miss**2 / variance + 1e-8 * (y - self.last_y) ** 2
            self.noise.add(min(square, (OUTLIER_LIMIT * sd) ** 2 / variance))
        if self.betting_rows > 0 and (y != self.last_y or self.jump.rows):
            self.jump.watch(miss, abs(miss / sd) > far)
        self.lag = fit if self.jump.rows else fit + clipped(miss, OUTLIER_LIMIT * sd)
        self.last_y, self.flat_innovation = y, flat_miss / sd
        trusted = weight * HUBER_LIMIT / max(abs(miss / sd), HUBER_LIMIT)
        self.regression.learn(self.whitened, trusted, trusted * miss)
        self.level += weight * self.level_variance * (1 - rho) * clipped(flat_miss, 2.5 * sd)
        return miss / sd

    def fit_class(self, y: float, weight: float, rho: float) -> float:
        """Take a Newton step of logistic regression, and return the innovation of y - p."""
        labels, score = Logistic(), self.regression.score(self.row)
        miss = y - labels.link(score)
        curvature = weight * labels.curvature(miss, score)
        leverage = curvature * self.regression.leverage(self.row)
        error = (miss - rho * self.lag) * math.sqrt(weight / (1 + leverage))
        self.regression.learn(self.row, curvature, weight * miss)
        self.lag = miss
        return HUBER_LIMIT * clipped(error, 1.0)

    def scores(self, z: float) -> Floats:
        """Return the scores of each input, of their recent direction, and of the two levels."""
        deviations, memory = self.whitened[1:-1] - self.means, min(self.betting_rows, 200)
        self.means += deviations / memory
        self.spreads += (np.abs(deviations) - self.spreads) / memory
        slopes = z * deviations / (1.25 * self.spreads + 1e-100)
        recent = self.recent_scores
        along = recent @ slopes / math.sqrt(recent @ recent + 1e-100)
        scores = *slopes, along, z, self.flat_innovation
        return np.array([clipped(score, HUBER_LIMIT) for score in scores])

    def bet(self, scores: Floats, clock: int, bar: float, is_logistic: bool) -> int:
        """Return the latest start of a bet whose wealth is above bar * stake^2, or 0."""
        self.recent_scores += (scores[:-3] - self.recent_scores) / 32
        self.starts[self.wealths < 1] = clock
        self.wealths = np.minimum(np.maximum(self.wealths, 1.0) * (0.998 + STAKES * scores), 1e100)
        has_won = self.wealths > bar * STAKES**2
        if not (is_logistic or self.jump.is_wild):
            has_won[:, TRENDING] &= clock - self.starts[:, TRENDING] < 0.3 * self.time
        for k in np.flatnonzero(has_won[:, FLAT]):
            has_won[k, FLAT] = self._step_beats_trend(*self.flat_starts[k])
        return int(self.starts[has_won].max(initial=0))

    def _step_beats_trend(self, level: float, variance: float) -> bool:
        """Compare what each would take off the flat fit's sum of squares."""
        trend = self.regression.coef[-1] ** 2 / self.trend_covariances()[-1]
        bar = (trend + STEP_MARGIN * self.noise.value) * (variance - self.level_variance)
        return bool((self.level - level) ** 2 > bar)

    def add_trend(self, rho: float, is_logistic: bool) -> None:
        """Bring up to date a segment of release 1.1.0, as if its rows had shown a trend of 0."""
        old, time = self.regression, self.rows - 1
        prior = 0.0 if is_logistic else TREND_PRIOR
        self.regression = new = Regression(np.r_[old.coef, 0.0], np.r_[old.spreads**2, prior])
        first = np.eye(len(old.coef))
        extension = np.c_[first, first[0] * time / 2 * new.spreads[-1] / new.spreads[0]]
        new.matrix = extension.T @ old.matrix @ extension
        new.matrix[-1, -1] += 1 + prior * (1 - rho) ** 2 * time**3 / 12
        self.time, self.row, self.jump = time, np.r_[self.row, time], Jump()
        self.level = self.flat_innovation = 0.0
        self.flat_starts = np.tile([0.0, self.level_variance], (len(STAKES), 1))
        place = self.wealths.shape[1] - (not is_logistic)
        self.wealths = np.insert(self.wealths, place, 0, axis=1)
        self.starts = np.insert(self.starts, place, 0, axis=1)


class Detector:
    """Watches one series of labels. A bet on a score of mean 0 does not grow on average."""

    def __init__(self, inputs: int, is_logistic: bool) -> None:
        self.inputs, self.is_logistic = inputs, is_logistic
        self.scales, self.weights = Scales(inputs), RelativeWeights()
        self.segment: Segment | None = None
        self.clock = self.labels = 0
        self.rho, self.score_means = 0.0, np.zeros(inputs + 3)
        self.memory = 0  # of those two, in rows
        self.tails = 0.0  # the innovations' excess kurtosis

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "tails" not in state:  # Up to release 1.1.0, it fitted no trend.
            flat_mean = 0.0 if self.is_logistic else self.score_means[-1]
            self.tails, self.score_means = 0.0, np.r_[self.score_means, flat_mean]
            if self.segment:
                self.segment.add_trend(self.rho, self.is_logistic)

    def pass_over(self) -> None:
        self.clock += 1
        if self.segment:
            self.segment.time += 1

    def observe(self, x: Floats, y: float, weight: float) -> int:
        """Return 0, or the age in rows of the change that this row reveals: 1 if it began here."""
        self.pass_over()
        if not self._admit(np.r_[1.0, x]):
            return 0
        self.labels, weight, segment = self.labels + 1, self.weights.add(weight), self.segment
        if segment is None:
            self.segment, self.memory = Segment(x, y, self._priors()), min(self.memory, 1000)
            return 0
        z = self._fit(segment, x, y, weight)
        self._learn_rho(segment, 0.0 if segment.jump.is_wild else clipped(z, HUBER_LIMIT))
        if segment.betting_rows <= BASELINE_ROWS:
            segment.baseline_end = self.clock
        if segment.betting_rows <= 0:
            return 0
        segment.jump.add_surprise(z, self.clock)
        start = self._bet(segment, clipped(z, HUBER_LIMIT))
        if segment.jump.rows >= JUMP_ROWS or (start and segment.jump.is_wild):
            start = max(start, segment.jump.onset)
        # Beside a far smaller noise, the fit's own error would look like a change.
        segment.peak_noise = max(segment.peak_noise, segment.noise.value)
        if start or segment.peak_noise > 16 * segment.noise.value:
            self.segment = None
        # A bet that wins from the outset shows a bad first fit, and no change.
        return self.clock - start + 1 if start > segment.baseline_end else 0

    def _fit(self, segment: Segment, x: Floats, y: float, weight: float) -> float:
        segment.add(x, self.rho)
        if self.is_logistic:
            return segment.fit_class(y, weight, self.rho)
        is_watched = segment.betting_rows > 0 and (y != segment.last_y or segment.jump.rows)
        z = segment.fit_real(y, weight, self.rho, far=6 * max(1.0, self.tails))
        if is_watched and not segment.jump.rows:
            memory = min(self.labels + 30, 200)
            self.tails += (clipped(z, OUTLIER_LIMIT) ** 4 - 3 - self.tails) / memory
        return z

    def _bet(self, segment: Segment, z: float) -> int:
        scores = segment.scores(z) - self.score_means
        self.score_means += scores / (self.memory + 1000)
        # A random walk has no level. Dickey and Fuller's n (1 - rho) is small near one.
        scores[TRENDING:] *= min(min(self.labels, 300) * (1 - self.rho) / 40, 1.0) ** 2
        bar = 90 * (1 + 4 * self.inputs) * min(self.labels, 5000)
        return segment.bet(scores, self.clock, bar, self.is_logistic)

    def _priors(self) -> Floats:
        slope, trend = (4.0, 0.0) if self.is_logistic else (1e6, TREND_PRIOR)
        return np.append(self.scales.priors(10.0, slope), trend)

    def _admit(self, row: Floats) -> bool:
        """Take a row into the columns' scales, and return whether none of it is an outlier."""
        bounded = self.scales.bounded(row)
        for j in self.scales.rescaled(row, bounded):
            self.scales.columns[j - 1].rescale(float(row[j]))
            bounded[j] = row[j]
            if self.segment:
                self.segment.regression.introduce(j, 0.0, self._priors()[j])
        ends_stretch = self.scales.add(row, bounded)
        # A prior that was set at a far larger scale would hold its coefficient at 0.
        if ends_stretch and self.segment:
            is_stale = self._priors() > 1e4 * self.segment.regression.spreads**2
            self.segment = None if is_stale.any() else self.segment
        return np.array_equal(row, bounded)

    def _learn_rho(self, segment: Segment, z: float) -> None:
        """Move the noise's AR(1) coefficient so that z is uncorrelated with the past."""
        instrument = segment.innovation + clipped(segment.residual, 3.0) / 4
        segment.innovation, segment.residual = z, self.rho * segment.residual + z
        if instrument:
            self.memory = min(self.memory + 1, 10_000)
            self.rho = clipped(self.rho + z * instrument / (self.memory + 8), 1.0)
