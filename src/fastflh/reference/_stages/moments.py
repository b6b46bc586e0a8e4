"""Running scales: of each feature, of the residuals, of any error, and of the rows' weights."""

import dataclasses
import math
from typing import Any, NamedTuple

import numpy as np

from ..._base.typing import Floats


def resolved(deviation: float, value: float) -> float:
    """Return the deviation, or 0 if it may be rounding error in the value."""
    return deviation if abs(deviation) > 1e-13 * abs(value) + 1e-50 else 0.0


def belief_in(effect: float, variance: float, usual: float) -> float:
    """Return the share to use of an estimate, which is near 1 if it is precise or significant."""
    variance += 1e-300
    log_odds = (math.log(variance) - math.log(usual + 1e-300) - effect * effect / variance) / 2
    return 1 / (1 + math.exp(min(log_odds, 700)))


@dataclasses.dataclass
class MeanSquare:
    """A mean over 200 rows. It caps an outlying square, and starts again after 16 small ones."""

    value: float = 0.0
    count: int = 0
    small: tuple[float, ...] = ()

    def add(self, square: float) -> None:
        if square <= 1e-100:
            return
        self.small = (*self.small, square) if 100 * square < self.value else ()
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

    @property
    def sign_limits(self) -> tuple[float, float]:
        """The range that keeps to the labels' sign, if they have had only one."""
        if not self.count:
            return -math.inf, math.inf
        return 0.0 if self.low >= 0 else -math.inf, 0.0 if self.high <= 0 else math.inf

    def overreach(self, fit: float) -> float:
        """Return how far a fit is beyond the widened range."""
        if not self.count:
            return 0.0
        margin = (0.5 + 20 / (self.count + 1)) * (self.high - self.low)
        return fit - min(max(fit, self.low - margin), self.high + margin)


@dataclasses.dataclass
class Steps:
    """The moments of a series' steps over 200 rows."""

    count: int = 0
    mean: float = 0.0
    square: float = 0.0
    recent: float = 0.0  # the mean over about eight
    gap: int = 0  # the rows of weight 0 since the last label

    @property
    def drift(self) -> float:
        """The mean step, less what chance or the recent steps could explain."""
        if self.count <= 2 or not (self.mean**2):
            return 0.0
        chance = 4 * max(self.square - self.mean**2, 0.0) / self.count
        chance += (self.recent - self.mean) ** 2
        return self.mean * max(1 - chance / self.mean**2, 0.0)

    def add(self, step: float) -> None:
        self.count = min(self.count + 1, 200)
        self.mean += (step - self.mean) / self.count
        self.recent += (step - self.recent) / min(self.count, 8)
        self.square += (step**2 - self.square) / self.count


class RelativeWeights:
    """Divides a weight by the recent ones' root mean square, and caps an outlier."""

    def __init__(self) -> None:
        self.squares = MeanSquare()

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.squares = state.get("squares", MeanSquare())
        for weight in state.get("recent", ()):  # as release 1.1.0 pickled them
            self.add(weight)

    def add(self, weight: float) -> float:
        square, limit = max(weight**2, 1e-99), 400 * self.squares.value or math.inf
        self.squares.add(square)
        return math.sqrt(min(square, limit) / self.squares.value)


@dataclasses.dataclass
class Scale:
    """One feature's moments, over the rows in which its value changed."""

    last: float = 0.0
    mean: float = 0.0
    variance: float = 0.0
    changes: float = 0.0
    was_far: bool = False
    stretch: tuple[float, float] = (0.0, 0.0)  # its lowest and highest values
    last_span: float = 0.0
    last_middle: float = 0.0

    def bounded(self, x: float) -> float:
        limit = 8 * math.sqrt(self.variance)
        if abs(resolved(x - self.mean, x)) <= limit:
            return x
        return self.mean + math.copysign(limit, x - self.mean)

    def rescale(self, x: float) -> None:
        """Start again from two values: the old mean, and x."""
        self.last, self.mean, self.variance = x, (self.mean + x) / 2, (x - self.mean) ** 2 / 4
        self.changes = 1

    def add(self, x: float, bounded: float) -> None:
        self.was_far, deviation = bounded != x, resolved(bounded - self.mean, x)
        if x != self.last and deviation:
            self.changes = min(self.changes + 1, 200)
            self.mean += deviation / self.changes
            self.variance += (deviation**2 - self.variance) / self.changes
        self.last, self.stretch = x, (min(self.stretch[0], x), max(self.stretch[1], x))

    def end_stretch(self) -> None:
        low, high = self.stretch
        span, middle = resolved(high - low, high), (low + high) / 2
        margin = math.sqrt(0.3) if abs(middle - self.last_middle) < span / 4 else 20
        if self.last_span / 4 < span < min(4 * self.last_span, math.sqrt(self.variance) / margin):
            self.mean, self.variance, self.changes = middle, (span / 4) ** 2, 16
        self.stretch, self.last_span, self.last_middle = (self.last, self.last), span, middle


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

    def distance(self, row: Floats) -> float:
        """Return the sum of the squares of the standardised row."""
        return float((row - self.means) ** 2 @ self.priors(0.0, 1.0))

    def reaches(self, row: Floats) -> bool:
        """Return whether each column is within 40 deviations for each change that it has had."""
        reaches = np.array([40 * c.changes * math.sqrt(c.variance) for c in self.columns])
        return not ((np.abs(row - self.means)[1:] > reaches) & (reaches > 0)).any()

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
    trust: float = 1.0  # 0 if a feature is clipped
    label_trust: float = 1.0
    variance: float = 1.0  # of the residuals before this one
    precision: float = 1.0  # 1 / their variance with this one
    is_change: bool = True
    restarts: bool = False


@dataclasses.dataclass
class Residuals:
    """The variance of real labels' residuals, over the rows in which the label changed."""

    noise: MeanSquare = dataclasses.field(default_factory=MeanSquare)
    last_label: float | None = None
    was_outlier: bool = False
    repeats: int = 0  # of the last label
    most_repeats: int = 0  # of any earlier one

    @property
    def has_stopped(self) -> bool:
        """Whether the label has stood still as never before."""
        return self.repeats > 8 + 2 * self.most_repeats

    def screen(self, y: float, fit: float, is_far: bool) -> Screening:
        noise, variance, square = self.noise, self.noise.value, resolved(y - fit, y) ** 2
        trust = (400 * variance / square) ** 2 if 0 < 400 * variance < square else 1.0
        is_change = square > 0 and (y != (self.last_label or 0.0) or trust < 1)
        restarts = self.last_label is None
        is_far, is_learned = is_far and not restarts, is_change and not (is_far or restarts)
        if is_learned and noise.count < 3:
            noise.value = min(variance if noise.count else math.inf, 4 * square)
            noise.count, restarts = noise.count + 1, True
        elif is_learned and trust < 1 and self.was_outlier:
            noise.value = min(square / 10, 1e4 * variance)
        elif is_learned:
            noise.add(100 * variance if trust < 1 else square)
        if y == (self.last_label or 0.0):
            self.repeats += 1
        else:
            self.repeats, self.most_repeats = 0, max(self.repeats, self.most_repeats)
        self.last_label, self.was_outlier = y, trust < 1 and not is_far
        precision = noise.value and 1 / noise.value
        return Screening(
            y - fit, 0.0 if is_far else trust, trust, variance, precision, is_change, restarts
        )
