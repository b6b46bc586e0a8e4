"""The convex sets in which experts play."""

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from .._base import checks
from .._engine import core
from .part import Part


class Domain(Part):
    """A closed convex set. OGD projects on it in the Euclidean norm, and ONS in its own norm."""

    def _check_dim(self, dim: int) -> None:
        """Refuse a dimension in which the set is not defined."""

    def _build(self, store: core.Store, dim: int) -> core.Domain:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, repr=False)
class Ball(Domain):
    """The points w with |w| <= radius, in the Euclidean norm."""

    radius: float

    def __post_init__(self) -> None:
        self._check(checks.positive, "radius")

    def _build(self, store: core.Store, dim: int) -> core.Domain:
        return core.Ball(dim, self.radius)


@dataclasses.dataclass(frozen=True, repr=False)
class Box(Domain):
    """The points w with low <= w <= high in each coordinate.

    A limit is one number or a number per coordinate, and may be infinite: `Box(0, math.inf)`
    keeps coefficients non-negative.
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

    def _build(self, store: core.Store, dim: int) -> core.Domain:
        return core.Box(store, dim, self.low, self.high)


@dataclasses.dataclass(frozen=True, repr=False)
class Simplex(Domain):
    """The points w >= 0 whose coordinates sum to 1: portfolios and convex combinations."""

    def _build(self, store: core.Store, dim: int) -> core.Domain:
        return core.Simplex(store, dim)


def _limit(name: str, value: float) -> float:
    is_infinite = isinstance(value, float | np.floating) and math.isinf(value)
    return float(value) if is_infinite else checks.number(name, value)
