"""Running scales: of each feature, of the residuals, of any error, and of the rows' weights."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from ..._base.typing import Floats


def resolved(deviation: float, value: float) -> float:
    """Return the deviation, or 0 if it may be rounding error in the value."""
    return deviation if abs(deviation) > 1e-13 * abs(value) + 1e-50 else 0.0


@dataclasses.dataclass
class MeanSquare:
    """A mean over 200 rows. It caps an outlying square, and starts again after 16 small ones."""

    value: float = 0.0
    count: int = 0
    small: tuple[float, ...] = ()

    def add(self, square: float) -> None:
        if square <= 1e-100:
            return
        self.small = (*self.small, square) if 25 * square < self.value else ()
        if len(self.small) == 16:
            self.value, self.count, self.small = max(self.small), 16, ()
        capped = min(square, 400 * self.value) if self.value else square
        self.count = min(self.count + 1, 200) if self.value else 1
        self.value += (capped - self.value) / self.count


@dataclasses.dataclass
class LabelSpread:
    """The labels' recent mean and variance, and their range over all time."""

    count: int = 0
    mean: float = 0.0
    variance: float = 0.0
    low: float = math.inf
    high: float = -math.inf

    def add(self, y: float) -> None:
        self.count = min(self.count + 1, 200)
        self.variance += (y - self.mean) ** 2 / self.count
        self.variance *= 1 - 1 / self.count
        self.mean += (y - self.mean) / self.count
        self.low, self.high = min(self.low, y), max(self.high, y)

    def reined_in(self, fit: float, witness: float, last_label: float) -> float:
        """Clip a fit to the widened range or the witness. One far out becomes the last label."""
        if not self.count:
            return fit
        margin = (0.5 + 20 / (self.count + 1)) * (self.high - self.low)
        edge = min(max(fit, min(self.low - margin, witness)), max(self.high + margin, witness))
        overshoot = abs(fit - edge) / (abs(edge - self.mean) + 1e-300)
        return edge + (last_label - edge) * min(overshoot, 1.0)

    def refutes(self, fit: float, y: float) -> bool:
        is_far_worse = (y - fit) ** 2 > 4 * max(self.variance, (y - self.mean) ** 2)
        return self.count > 8 and is_far_worse and not self.low <= fit <= self.high


class RelativeWeights:
    """Divides a weight by sum(w^2) / sum(w), over this stretch of 256 rows and the last."""

    def __init__(self) -> None:
        self.recent: list[float] = []

    def add(self, weight: float) -> float:
        self.recent = [*self.recent[256 if len(self.recent) == 512 else 0 :], weight]
        scaled = np.array(self.recent) / max(self.recent)
        return float(scaled[-1] * scaled.sum() / (scaled @ scaled))


@dataclasses.dataclass
class Scale:
    """One feature's moments, over the rows in which its value changed."""

    last: float = 0.0
    mean: float = 0.0
    variance: float = 0.0
    changes: float = 0.0
    least: float = 0.0  # the variance's recent low
    reach: float = 8.0  # the clipping limit, in standard deviations
    was_far: bool = False
    stretch: tuple[float, float] = (0.0, 0.0)  # its lowest and highest values
    last_span: float = 0.0
    last_middle: float = 0.0

    def bounded(self, x: float) -> float:
        limit = self.reach * math.sqrt(self.variance)
        if abs(resolved(x - self.mean, x)) <= limit:
            return x
        return self.mean + math.copysign(limit, x - self.mean)

    def rescale(self, x: float) -> None:
        """Start again from two values: the old mean, and x."""
        self.last, self.mean, self.variance = x, (self.mean + x) / 2, (x - self.mean) ** 2 / 4
        self.changes, self.least, self.reach = 1, self.variance, 8.0

    def add(self, x: float, bounded: float) -> None:
        self.was_far, deviation = bounded != x, resolved(bounded - self.mean, x)
        if x != self.last and deviation:
            self.changes = min(self.changes + 1, 200)
            memory = 200 if self.was_far and self.changes > 5 else self.changes
            self.mean += deviation / memory
            self.variance += (deviation**2 - self.variance) / memory
            self.least = min(1.005 * self.least, self.variance)
        self.last, self.stretch = x, (min(self.stretch[0], x), max(self.stretch[1], x))

    def end_stretch(self) -> None:
        low, high = self.stretch
        span, middle = resolved(high - low, high), (low + high) / 2
        margin = math.sqrt(0.3) if abs(middle - self.last_middle) < span / 4 else 20
        if self.last_span / 4 < span < min(4 * self.last_span, math.sqrt(self.variance) / margin):
            self.mean, self.variance, self.changes = middle, (span / 4) ** 2, 16
        self.stretch, self.last_span, self.last_middle = (self.last, self.last), span, middle
        self.reach = min(max(math.sqrt(0.99) * self.reach, 8.0), 100.0)


class Scales:
    """The scales of all features. A row is 1 and then x, so column j is entry j + 1."""

    def __init__(self, dim: int) -> None:
        self.columns = [Scale() for _ in range(dim)]
        self.rows, self.stretch_end = 0, 8

    @property
    def means(self) -> Floats:
        return np.array([0.0, *(column.mean for column in self.columns)])

    def priors(self, intercept: float, slope: float) -> Floats:
        """Return prior variances. A slope's is over its column's, or 0 until that has changed."""
        return np.array([intercept, *(c.variance and slope / c.variance for c in self.columns)])

    def bounded(self, row: Floats) -> Floats:
        return np.array([1.0, *map(Scale.bounded, self.columns, row[1:].tolist())])

    def rescaled(self, row: Floats, bounded: Floats) -> list[int]:
        """Return the entries that change scale: they first vary, or are clipped twice running."""
        return [
            j
            for j, column in enumerate(self.columns, 1)
            if self.rows and row[j] != bounded[j] and (column.was_far or not column.variance)
        ]

    def add(self, row: Floats, bounded: Floats) -> bool:
        """Take in a row, and return whether it ends a stretch."""
        if self.rows == 0:
            self.columns = [Scale(x, x, stretch=(x, x)) for x in row[1:].tolist()]
        else:
            for column, x, within in zip(self.columns, row[1:], bounded[1:], strict=True):
                column.add(float(x), float(within))
        self.rows += 1
        if self.rows < self.stretch_end:
            return False
        self.stretch_end = self.rows + min(self.rows, 128)
        for column in self.columns:
            column.end_stretch()
        return True


class Screening(NamedTuple):
    """What a row's residual says."""

    residual: float
    trust: float  # 0 if a feature is clipped
    label_trust: float = 1.0
    precision: float = 1.0
    restarts: bool = False
    shifts: bool = False  # whether it restarts because the level has moved


@dataclasses.dataclass
class Residuals:
    """The variance of real labels' residuals, and whether outliers last."""

    last_label: float | None = None
    last_residual: float = 0.0
    variance: float = 0.0
    changes: int = 0
    wild_streak: int = 0  # the outliers in a row
    quiet_streak: int = 0
    jump: float = 0.0  # the part of the last residual that was passed over
    persistence: float = 0.0  # the share of earlier jumps that was still there a row later

    def screen(
        self, y: float, fit: float, correction: float, is_far: bool, has_features: bool
    ) -> Screening:
        residual, limit = resolved(y - fit, y), 20 * math.sqrt(self.variance)
        trust = (limit / residual) ** 4 if 0 < limit < abs(residual) else 1.0
        if self.jump and self.wild_streak == 1:
            lasting = min(max((residual - correction) / self.jump, 0), 1)
            self.persistence += (lasting - self.persistence) / 3
        self.jump = 0.0
        if is_far and self.last_label is not None:
            return Screening(y - fit, 0.0, trust, self.variance and 1 / self.variance)
        is_shift = trust < 1 if self.changes >= 3 else self.variance == self.last_residual == 0
        restarts = self._add(y, residual, trust < 1)
        if not restarts:
            self.jump = max(1 - (1e4 if has_features else 1) * trust, 0.0) * residual
        shifts = restarts and is_shift
        return Screening(
            y - fit, trust, trust, self.variance and 1 / self.variance, restarts, shifts
        )

    def _add(self, y: float, residual: float, is_outlier: bool) -> bool:
        """Take in a residual, and return whether the level starts afresh there."""
        is_repeat = abs(residual - self.last_residual) < abs(residual) / 4
        last, self.last_label, self.last_residual = self.last_label, y, residual
        if last is None:
            return True
        if (y == last and not is_outlier) or residual == 0:
            self.wild_streak = 0
            return False
        if self.changes < 3:
            self.variance = min(self.variance if self.changes else math.inf, 4 * residual**2)
            self.changes += 1
            return True
        self.wild_streak = self.wild_streak + 1 if is_outlier else 0
        self.quiet_streak = self.quiet_streak + 1 if 400 * residual**2 < self.variance else 0
        if self.wild_streak >= 2 and not is_repeat:
            self.variance, self.wild_streak = min(residual**2 / 10, 1e4 * self.variance), 0
            return False
        if self.wild_streak == 2:
            return False
        if self.quiet_streak == 16 or self.wild_streak == 3:
            self.changes, self.wild_streak, self.quiet_streak = self.changes * is_outlier, 0, 0
            return True
        self.changes = min(self.changes + 1, 200)
        memory = 200 if is_outlier else self.changes
        self.variance += (min(residual**2, 400 * self.variance) - self.variance) / memory
        return False
