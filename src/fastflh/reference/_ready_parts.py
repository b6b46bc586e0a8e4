"""The pieces of the ready-made models' twins: running scales and least-squares filters."""

import dataclasses
import math

import numpy as np

from .._base.typing import Floats


def deviation_of(value: float, centre: float) -> float:
    """Return value - centre, or 0 if that may be rounding error."""
    return value - centre if abs(value - centre) > 1e-13 * abs(value) + 1e-50 else 0.0


@dataclasses.dataclass
class Gauge:
    """The running mean and variance of a feature, or the variance of the label's residual.

    A value is suspect beyond `reach` standard deviations. A step is quiet within `quiet` of them.
    The first variance is `margin` times the least square of three steps.
    """

    reach: float
    quiet: float
    margin: float = 1.0
    last: float | None = None
    last_deviation: float = 0.0
    mean: float = 0.0
    variance: float = 0.0
    changes: int = 0
    suspect_streak: int = 0
    quiet_streak: int = 0

    def trust(self, deviation: float) -> float:
        limit = self.reach * math.sqrt(self.variance)
        return (limit / deviation) ** 4 if 0 < limit < abs(deviation) else 1.0

    def observe(self, value: float, deviation: float, step: float) -> bool:
        """Take in a value, and return whether the level starts afresh there."""
        is_repeat = abs(deviation - self.last_deviation) < abs(deviation) / 4
        last, self.last, self.last_deviation = self.last, value, deviation
        is_suspect = self.trust(deviation) < 1
        is_quiet = not is_suspect and abs(step) < self.quiet * math.sqrt(self.variance)
        if last is None:
            return self._start_at(value)
        if (value == last and not is_suspect) or deviation == 0:
            self.suspect_streak = 0
            return False
        if self.changes < 3:
            square = self.margin * deviation**2
            self.variance = min(self.variance, square) if self.changes else square
            self.changes += 1
            return self._start_at(value)
        self.suspect_streak = self.suspect_streak + 1 if is_suspect else 0
        self.quiet_streak = self.quiet_streak + 1 if is_quiet else 0
        if self.suspect_streak >= 2 and not is_repeat:
            self.variance, self.suspect_streak = min(deviation**2 / 10, 1e4 * self.variance), 0
            return False
        if self.suspect_streak == 2:
            return False
        if self.quiet_streak == 16:
            self.changes = 0
        if self.quiet_streak == 16 or self.suspect_streak == 3:
            return self._start_at(value)
        self.changes = min(self.changes + 1, 200)
        memory = 200 if is_suspect else self.changes
        self.variance += (min(deviation**2, 400 * self.variance) - self.variance) / memory
        if not is_suspect:
            self.mean += deviation / self.changes
        return False

    def _start_at(self, value: float) -> bool:
        self.mean, self.suspect_streak, self.quiet_streak = value, 0, 0
        return True


class Filter:
    """Recursive least squares with a prior variance, and forgetting that never loosens it."""

    def __init__(self, coef: Floats, prior: float, forget: float = 1.0) -> None:
        self.coef, self.prior, self.forget = coef, prior, forget
        self.matrix: Floats = np.eye(len(coef)) / prior

    def learn(self, x: Floats, curvature: float, step: float) -> None:
        if self.forget < 1:
            root = np.linalg.cholesky(self.forget * self.matrix)
            root *= np.maximum(1.0, 1 / (math.sqrt(self.prior) * np.diag(root)))
            self.matrix = root @ root.T
        self.matrix = self.matrix + curvature * np.outer(x, x)
        self.coef = self.coef + step * np.linalg.solve(self.matrix, x)


class Expert:
    """A regression that starts at a given point, and the records of its weights.

    It learns a change to that point, in units of its prior's spreads, about the features' means
    at its birth.
    """

    def __init__(self, born: int, start: Floats, gauges: list[Gauge], widest: float) -> None:
        self.born, self.start = born, start
        self.means = np.array([gauge.mean for gauge in gauges])
        lowbit = born & -born
        is_bold = gauges and born // lowbit % 4 == 1
        widening = min(max(lowbit / 16, 1.0), widest)
        freedom = 8 * widening**2 / len(gauges) if is_bold else lowbit**-0.5
        slope_priors = [freedom / gauge.variance if gauge.variance else 0.0 for gauge in gauges]
        self.spreads = np.sqrt([10 * lowbit**-0.5, *slope_priors])
        self.change = Filter(np.zeros(len(start)), prior=1.0)
        self.point = start  # the intercept and then the coefficients
        self.by_birth = self.by_slot = self.regret = self.regret_squares = 0.0

    def score(self, x: Floats) -> float:
        return float(self.point[0] + self.point[1:] @ x)

    def learn(self, x: Floats, curvature: float, step: float) -> None:
        self.change.learn(np.append(1.0, x - self.means) * self.spreads, curvature, step)
        change = self.change.coef * self.spreads
        change[0] -= change[1:] @ self.means
        self.point = self.start + change


class FourierFilters:
    """Four filters on random Fourier features, at the scales that the gauges show now."""

    def __init__(self, gauges: list[Gauge], level: float) -> None:
        dim = len(gauges)
        self.level = level
        self.means = np.array([gauge.mean for gauge in gauges])
        self.variances = np.array([gauge.variance for gauge in gauges])
        bandwidths = np.tile([0.5, 0.7, 1.0, 2.0], 32)
        self.frequencies = np.random.RandomState(0).normal(size=(128, dim)) / bandwidths[:, None]
        settings = [(3000.0, 1.0), (30.0, 1.0), (100.0, 0.998), (3.0, 0.99)]
        self.filters = [Filter(np.zeros(1 + dim + 256), *setting) for setting in settings]

    def forecasts(self, x: Floats) -> Floats:
        features = self._features(x)
        return np.array([self.level + each.coef @ features for each in self.filters])

    def learn(self, x: Floats, y: float, weight: float) -> None:
        for each, forecast in zip(self.filters, self.forecasts(x), strict=True):
            each.learn(self._features(x), weight, weight * (y - forecast))

    def move_to(self, x: Floats, y: float) -> None:
        """Put each curve through this label, and give its intercept the prior's variance again."""
        for each, forecast in zip(self.filters, self.forecasts(x), strict=True):
            each.coef[0] += y - forecast
            root = np.linalg.cholesky(each.matrix)
            root[:, 0] /= root[0, 0] * math.sqrt(each.prior)
            each.matrix = root @ root.T

    def are_stale(self, gauges: list[Gauge]) -> bool:
        return any(
            gauge.variance > 25 * variance
            or variance > 25 * gauge.variance
            or abs(gauge.mean - mean) > 100 * math.sqrt(variance)
            for gauge, mean, variance in zip(gauges, self.means, self.variances, strict=True)
        )

    def _features(self, x: Floats) -> Floats:
        spreads = np.sqrt(len(x) * np.where(self.variances > 0, self.variances, np.inf))
        z = (x - self.means) / spreads
        angles = self.frequencies @ z
        return np.concatenate([[1.0], z, np.append(np.cos(angles), np.sin(angles)) / np.sqrt(128)])
