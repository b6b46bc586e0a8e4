"""The problems on which the four theorems are tried.

In all of them labels, features and comparators have norm at most 1, and the loss is squared. So
H = 2, G = 4, D = 2, B = 1 and alpha = 1/8.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import regret, streams, theory
from .._parts.domains import Ball
from .._parts.kernels import Gaussian
from .._parts.losses import SquaredDistance, SquaredError
from ..streams import Sample
from ..theory import Guarantee

G, ALPHA, DOMAIN = 4.0, 1 / 8, Ball(1.0)
KERNEL = Gaussian(1.0)
_RADIUS = 0.5


@dataclasses.dataclass(frozen=True)
class Case:
    """Data, and for a comparator in an RKHS the `kernel` and `anchors` that define its norm."""

    sample: Sample
    norm: dict[str, Any] = dataclasses.field(default_factory=dict)

    def variation(self) -> float:
        assert self.sample.path is not None
        return regret.path_variation(self.sample.path, **self.norm)

    def partition(self, budget: float) -> list[tuple[int, int]]:
        assert self.sample.path is not None
        return regret.partition(self.sample.path, budget, **self.norm)


@dataclasses.dataclass(frozen=True)
class Setup:
    """A theorem, and the grid on which it is tried."""

    statement: str
    guarantee: Callable[[Sample, bool], Guarantee]
    drift: Callable[[int, int, float, int], Case]
    flh_rounds: tuple[int, ...]
    aflh_rounds: tuple[int, ...]
    dims: tuple[int, ...]
    late_jump_rounds: int
    variations: tuple[float, ...] = (0.0, 1.0, 4.0, 16.0)
    seeds: int = 3


def late_jump(rounds: int, *, features: bool) -> Sample:
    """Labels of +-1 with the mean -1/2, and then for the last 30% of the rounds always 1.

    The large early gradients use up a single learner's step size. The one feature is always 1.
    """
    signal = np.where(np.arange(rounds) < 0.7 * rounds, -0.5, 1.0)
    y = np.where(np.random.default_rng(0).random(rounds) < (1 + signal) / 2, 1.0, -1.0)
    return Sample(np.ones((rounds, 1)) if features else None, y, signal, signal)


def dim_of(sample: Sample) -> int:
    return sample.data[0][:1].size


def theorem5(sample: Sample, pruned: bool) -> Guarantee:
    dim = dim_of(sample)
    return theory.theorem5(SquaredDistance(), dim, H=2.0, G=G, domain=DOMAIN, pruned=pruned)


def theorem9(sample: Sample, pruned: bool) -> Guarantee:
    loss = SquaredDistance() if sample.X is None else SquaredError()
    dim = dim_of(sample)
    return theory.theorem9(loss, dim, alpha=ALPHA, G=G, domain=DOMAIN, gamma=ALPHA, pruned=pruned)


def theorem12(sample: Sample, pruned: bool) -> Guarantee:
    assert sample.X is not None
    floor = theory.smallest_eigenvalue(-2 * sample.y[:, None] * sample.X)
    return theory.theorem12(
        SquaredError(), dim_of(sample), alpha=ALPHA, G=G, B=1.0, eigenvalue=floor, pruned=pruned
    )


def theorem13(sample: Sample, pruned: bool) -> Guarantee:
    return theory.theorem13(dim_of(sample), B=1.0, horizon=len(sample.y), radius=1.0, pruned=pruned)


def _pace(rounds: int, variation: float, seed: int, noisy_coordinates: int) -> dict[str, Any]:
    """The hardest paths of a given variation take of the order of T^(1/3) V^(2/3) steps."""
    moves = max(1, math.ceil(variation / _RADIUS), round((rounds * variation**2) ** (1 / 3) / 4))
    noise = (1 - _RADIUS) / math.sqrt(3 * noisy_coordinates)
    observed = {"radius": _RADIUS, "noise": noise, "bounded": True}
    return {"variation": variation, "moves": moves, "seed": seed, **observed}


def tracking(rounds: int, dim: int, variation: float, seed: int) -> Case:
    return Case(streams.GivenVariation(rounds, dim, **_pace(rounds, variation, seed, dim)).sample())


def regression(rounds: int, dim: int, variation: float, seed: int) -> Case:
    pace = _pace(rounds, variation, seed, 1)
    return Case(streams.GivenVariation(rounds, dim, features=True, **pace).sample())


def kernel_regression(rounds: int, dim: int, variation: float, seed: int) -> Case:
    pace = _pace(rounds, variation, seed, 1)
    stream = streams.DriftingFunction(rounds, dim, kernel=KERNEL, **pace)
    return Case(stream.sample(), {"kernel": KERNEL, "anchors": stream.anchors})


# A late jump is as long as it takes a single learner to break the theorem's bound.
SETUPS = (
    Setup("Theorem 5", theorem5, tracking, (500, 1500, 4500), (10**3, 10**4, 10**5), (1, 4), 10**6),
    Setup(
        "Theorem 9", theorem9, regression, (200, 500, 1250), (500, 4000, 32_000), (1, 4), 5 * 10**6
    ),
    Setup(
        "Theorem 12",
        theorem12,
        regression,
        (200, 500, 1250),
        (500, 4000, 32_000),
        (1, 3),
        5 * 10**6,
    ),
    Setup(
        "Theorem 13",
        theorem13,
        kernel_regression,
        (100, 200, 400),
        (300, 1000, 3000),
        (1, 2),
        500_000,
    ),
)
