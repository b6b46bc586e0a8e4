"""The convex sets in which experts play."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from .._base import checks
from .._engine import core, simd
from .part import Part


class Domain(Part):
    """A closed convex set. OGD projects on it in the Euclidean norm, and ONS in its own norm."""

    def _check_dim(self, dim: int) -> None:
        """Refuse a dimension in which the set is not defined."""

    def _build(self, store: core.Store, dim: int) -> simd.Domain:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, repr=False)
class Ball(Domain):
    """The domain of the points w with |w| <= radius, in the Euclidean norm.

    Args:
        radius: a positive number.

    Examples:
        A step of 1/2 lands on the last observation, which is then pulled into the ball.

        >>> model = ff.Single(ff.OGD(step=0.5), ff.SquaredDistance(), 2, domain=ff.Ball(1.0))
        >>> model.update([3.0, 4.0])
        >>> model.predict().round(6).tolist()
        [0.6, 0.8]
    """

    radius: float

    def __post_init__(self) -> None:
        self._check(checks.positive, "radius")

    def _build(self, store: core.Store, dim: int) -> simd.Domain:
        return simd.Ball(dim, self.radius)


@dataclasses.dataclass(frozen=True, repr=False)
class Box(Domain):
    """The domain of the points w with low <= w <= high in each coordinate.

    Args:
        low: one number for all coordinates, or `dim` numbers. It may be `-math.inf`.
        high: the same for the upper limit. `Box(0, math.inf)` keeps coefficients non-negative.

    Examples:
        >>> box = ff.Box(-1.0, [1.0, 2.0])
        >>> model = ff.Single(ff.OGD(step=0.5), ff.SquaredDistance(), 2, domain=box)
        >>> model.update([-3.0, 4.0])
        >>> model.predict().tolist()
        [-1.0, 2.0]
    """

    low: float | Sequence[float]
    high: float | Sequence[float]

    def __post_init__(self) -> None:
        self._check(lambda name, value: checks.coordinates(name, value, _limit), "low", "high")
        if isinstance(self.low, Sequence):
            checks.check_length("Box's high", self.high, len(self.low))
        low, high = np.asarray(self.low), np.asarray(self.high)
        if np.any((low > high) | (low == math.inf) | (high == -math.inf)):
            raise ValueError(f"{self!r} is empty: it needs a finite point with low <= high")

    def _check_dim(self, dim: int) -> None:
        checks.check_length("Box's low", self.low, dim)
        checks.check_length("Box's high", self.high, dim)

    def _build(self, store: core.Store, dim: int) -> simd.Domain:
        return simd.Box(store, dim, self.low, self.high)


@dataclasses.dataclass(frozen=True, repr=False)
class Simplex(Domain):
    """The domain of portfolios and convex combinations: points w >= 0 that sum to 1.

    Examples:
        An expert starts at the feasible point nearest 0, which here is the centre.

        >>> model = ff.Single(ff.OGD(step=0.1), ff.LogWealth(), 4, domain=ff.Simplex())
        >>> model.predict().round(6).tolist()
        [0.25, 0.25, 0.25, 0.25]
    """

    def _build(self, store: core.Store, dim: int) -> simd.Domain:
        return simd.Simplex(store, dim)


def _limit(name: str, value: float) -> float:
    is_infinite = isinstance(value, float | np.floating) and math.isinf(value)
    return float(value) if is_infinite else checks.number(name, value)
