"""Alarms for a change in the relation between x and y: Page's CUSUM on a regression's scores."""

import math

import numpy as np

from ..._base.typing import Floats
from .._stages.likelihoods import Logistic
from .._stages.moments import MeanSquare, RelativeWeights, Scales
from .._stages.regressions import Regression

HUBER_LIMIT, OUTLIER_LIMIT = 1.5, 4.0  # in standard deviations
STAKES = np.array([[0.62], [-0.62], [0.33], [-0.33]])
WARM_UP_ROWS, BASELINE_ROWS = 15, 8


def clipped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


class Segment:
    """The rows since the last restart: their fit, about the first of them, and the bets on it."""

    def __init__(self, x: Floats, y: float, priors: Floats) -> None:
        self.first_x, self.first_y, self.last_y = x.copy(), y, y
        self.regression = Regression(np.zeros(len(priors)), priors)
        self.rows, self.baseline_end = 1, 0
        self.row = self.whitened = np.r_[1.0, np.zeros(len(x))]
        self.lag = self.innovation = self.residual = 0.0
        self.noise, self.peak_noise = MeanSquare(), 0.0
        self.means, self.spreads = np.zeros(len(x)), np.zeros(len(x))
        self.recent_scores = np.zeros(len(x))
        self.wealths = np.zeros((len(STAKES), len(x) + 2))
        self.starts = np.zeros(self.wealths.shape, dtype=int)

    @property
    def betting_rows(self) -> int:
        return self.rows - len(self.first_x) - WARM_UP_ROWS

    def add(self, x: Floats, rho: float) -> None:
        row = np.r_[1.0, x - self.first_x]
        self.rows, self.row, self.whitened = self.rows + 1, row, row - rho * self.row

    def fit_real(self, y: float, weight: float, rho: float) -> float:
        """Take a step of Huber's regression on whitened rows, and return the clipped innovation."""
        fit = rho * self.lag + self.regression.score(self.whitened)
        miss = y - self.first_y - fit
        leverage = self.regression.leverage(self.whitened)
        error = miss * math.sqrt(weight / (1 + weight * leverage))
        # The second term hides the prior's bias where there is no noise.
        z, square = 0.0, error**2 + 1e-8 * (y - self.last_y) ** 2
        if self.noise.value > 0 or self.betting_rows > 0:
            scale = math.sqrt(self.noise.value) + 1e-12 * abs(self.first_y + fit) + 1e-50
            z, square = error / scale, min(square, (OUTLIER_LIMIT * scale) ** 2)
        if y != self.last_y and leverage < 1e3:
            self.noise.add(square)
        self.lag, self.last_y = fit + miss * OUTLIER_LIMIT / max(abs(z), OUTLIER_LIMIT), y
        weight *= HUBER_LIMIT / max(abs(z), HUBER_LIMIT)
        self.regression.learn(self.whitened, weight, weight * miss)
        return clipped(z, HUBER_LIMIT)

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
        """Return the scores of each input, of their recent direction, and of the intercept."""
        deviations, memory = self.whitened[1:] - self.means, min(self.betting_rows, 200)
        self.means += deviations / memory
        self.spreads += (np.abs(deviations) - self.spreads) / memory
        slopes = z * deviations / (1.25 * self.spreads + 1e-100)
        recent = self.recent_scores
        along = recent @ slopes / math.sqrt(recent @ recent + 1e-100)
        return np.array([clipped(score, HUBER_LIMIT) for score in (*slopes, along, z)])

    def bet(self, scores: Floats, clock: int, bar: float) -> int:
        """Return the start of the best bet whose wealth is above bar * stake^2, or 0."""
        self.recent_scores += (scores[:-2] - self.recent_scores) / 32
        self.starts[self.wealths < 1] = clock
        self.wealths = np.maximum(self.wealths, 1.0) * (0.998 + STAKES * scores)
        standings = self.wealths / STAKES**2
        return int(self.starts.flat[standings.argmax()]) if standings.max() > bar else 0


class Detector:
    """Watches one series of labels. A bet on a score of mean 0 does not grow on average."""

    def __init__(self, inputs: int, is_logistic: bool) -> None:
        self.inputs, self.is_logistic = inputs, is_logistic
        self.scales, self.weights = Scales(inputs), RelativeWeights()
        self.segment: Segment | None = None
        self.clock = self.labels = 0
        self.rho, self.score_means = 0.0, np.zeros(inputs + 2)
        self.memory = 0  # of those two, in rows

    def pass_over(self) -> None:
        self.clock += 1

    def observe(self, x: Floats, y: float, weight: float) -> int:
        """Return 0, or the age in rows of the change that this row reveals: 1 if it began here."""
        self.clock, self.labels = self.clock + 1, self.labels + 1
        weight = self.weights.add(weight)
        if not self._admit(np.r_[1.0, x]):
            return 0
        segment = self.segment
        if segment is None:
            self.segment, self.memory = Segment(x, y, self._priors()), min(self.memory, 1000)
            return 0
        segment.add(x, self.rho)
        z = (segment.fit_class if self.is_logistic else segment.fit_real)(y, weight, self.rho)
        self._learn_rho(segment, z)
        if segment.betting_rows <= BASELINE_ROWS:
            segment.baseline_end = self.clock
        if segment.betting_rows <= 0:
            return 0
        scores = segment.scores(z) - self.score_means
        self.score_means += scores / (self.memory + 300)
        start = segment.bet(scores, self.clock, 60 * (1 + 4 * self.inputs) * min(self.labels, 5000))
        # Beside a far smaller noise, the fit's own error would look like a change.
        segment.peak_noise = max(segment.peak_noise, segment.noise.value)
        if start or segment.peak_noise > 25 * segment.noise.value:
            self.segment = None
        # A bet that wins from the outset shows a bad first fit, and no change.
        return self.clock - start + 1 if start > segment.baseline_end else 0

    def _priors(self) -> Floats:
        return self.scales.priors(10.0, 4.0 if self.is_logistic else 1e6)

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
