"""How sure a mixture of regressions is."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from .._base.typing import Floats


class Noise(NamedTuple):
    """An expert's sum of c e^2 / (1 + c x'Px), and its degrees of freedom."""

    squares: float
    freedom: float

    @classmethod
    def blank(cls, size: int, rows: int = 0) -> "Noise":
        """Return that of an expert which has kept no error of the rows that it has learned."""
        return cls(0.0, min(rows - size, 0))

    def after(self, square: float, rows: float, forget: float = 1.0) -> "Noise":
        freedom = forget * self.freedom if self.freedom > 0 else self.freedom
        return Noise(forget * self.squares + square, freedom + rows)


class Fit(Protocol):
    noise: Noise

    def leverages(self, rows: Floats) -> Floats:
        """Return rows P rows'."""


def pooled_variance(shares: Floats, experts: Sequence[Fit]) -> float:
    noises = np.array([expert.noise for expert in experts])
    squares, freedom = shares * (noises[:, 0] > 0) * (noises[:, 1] >= 1) @ noises
    return float(squares / freedom) if freedom else 0.0


def covariance_of(
    rows: Floats, shares: Floats, experts: Sequence[Fit], points: Floats, borrowed: float
) -> Floats:
    """Return the covariance of the scores of these rows. `borrowed` is the mixture's noise."""
    if not borrowed > 0:
        return np.diag(np.full(len(rows), np.inf))
    gaps = (points - shares @ points) @ rows.T
    total = np.asarray(shares * gaps.T @ gaps)
    for share, expert in zip(shares, experts, strict=True):
        squares, freedom = expert.noise
        variance = squares / freedom if squares > 0 and freedom > 2 * rows.shape[1] else borrowed
        total += share * variance * expert.leverages(rows)
    return total
