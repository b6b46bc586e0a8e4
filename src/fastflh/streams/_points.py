"""Streams whose comparator is a point that moves in a ball."""

import abc
import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from .._base import checks
from .._base.typing import Floats
from ._stream import NoisyStream, PacedStream, Sample, check_moves, in_ball, moves_made, on_sphere


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class PointStream(NoisyStream):
    """The signal is the point itself or, with `features=True`, its product with a unit vector x."""

    features: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(checks.flag, "features")

    @abc.abstractmethod
    def _path(self, random: np.random.Generator) -> Iterator[Floats]:
        """Yield the comparator's rows for each of `_spans()`."""

    def _blocks(self) -> Iterator[Sample]:
        inputs, noise = self._random("inputs"), self._random("noise")
        for path in self._path(self._random("path")):
            if self.features:
                X = on_sphere(inputs, len(path), self.dim)
                signal = np.einsum("ij,ij->i", X, path)
                yield Sample(X, self._observe(signal, noise), signal, path)
            else:
                signal = path[:, 0] if self.dim == 1 else path
                yield Sample(None, self._observe(signal, noise), signal, signal)

    def _progress(self) -> Iterator[Floats]:
        """Yield t / rounds for each span, as a column."""
        for span in self._spans():
            yield np.arange(span.start, span.stop, dtype=np.float64)[:, None] / self.rounds

    @property
    def _half_width(self) -> float:
        """Half the side of the largest cube in the ball."""
        return self.radius / math.sqrt(self.dim)


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class Still(PointStream):
    """A random point of norm `radius` that never moves.

    `rounds`, `dim`, `seed`, `noise`, `bounded` and `features` are as in `Stream`.

    Examples:
        >>> ff.regret.path_variation(ff.streams.Still(100, 2).sample().path)
        0.0
    """

    def _path(self, random: np.random.Generator) -> Iterator[Floats]:
        point = self.radius * on_sphere(random, 1, self.dim)
        for span in self._spans():
            yield np.repeat(point, len(span), axis=0)


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class Jumps(PointStream):
    """A point that jumps at even spaces, each time to one drawn uniformly from a ball.

    `rounds`, `dim`, `seed`, `radius`, `noise`, `bounded` and `features` are as in `Stream`.

    Args:
        count: the number of jumps, which is less than `rounds`.

    Examples:
        >>> path = ff.streams.Jumps(100, count=3).sample().path
        >>> (np.flatnonzero(np.diff(path)) + 1).tolist()
        [25, 50, 75]
    """

    count: int = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(checks.whole, "count")
        check_moves(self.count, self.rounds)

    def _path(self, random: np.random.Generator) -> Iterator[Floats]:
        levels, jumped = in_ball(random, 1, self.dim), 0
        for span in self._spans():
            jumps = moves_made(span, self.count, self.rounds) - jumped
            levels = np.vstack([levels[-1], in_ball(random, jumps[-1], self.dim)])
            jumped += jumps[-1]
            yield self.radius * levels[jumps]


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class RandomWalk(PointStream):
    """A point that takes Gaussian steps from 0, reflected at the faces of the ball's largest cube.

    `rounds`, `dim`, `seed`, `radius`, `noise`, `bounded` and `features` are as in `Stream`.

    Args:
        step: the standard deviation of a step in each coordinate.

    Examples:
        >>> path = ff.streams.RandomWalk(10_000, step=0.01).sample().path
        >>> round(float(np.diff(path).std()), 3)
        0.01
    """

    step: float = 0.01

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(checks.non_negative, "step")

    def _path(self, random: np.random.Generator) -> Iterator[Floats]:
        free, side = np.full((1, self.dim), self._half_width), 2 * self._half_width
        for span in self._spans():
            steps = self.step * random.standard_normal((len(span), self.dim))
            free = free[-1] + np.cumsum(steps, axis=0)
            yield _reflect(free, side) - self._half_width


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class SmoothDrift(PointStream):
    """A point whose coordinates are sine waves of random phase and the height radius / sqrt(dim).

    `rounds`, `dim`, `seed`, `radius`, `noise`, `bounded` and `features` are as in `Stream`.

    Args:
        cycles: the number of periods in the whole stream.

    Examples:
        >>> path = ff.streams.SmoothDrift(100, cycles=2).sample().path
        >>> np.allclose(path[:50], path[50:])
        True
    """

    cycles: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(checks.non_negative, "cycles")

    def _path(self, random: np.random.Generator) -> Iterator[Floats]:
        phases = random.random(self.dim)
        for progress in self._progress():
            yield self._half_width * np.sin(2 * np.pi * (self.cycles * progress + phases))


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class Doppler(PointStream):
    """Donoho and Johnstone's wave, fast at first and slow later, along a random diameter.

    With u = t / rounds, the point's place on the diameter is

        2 radius sqrt(u (1 - u)) sin(2.1 pi / (u + 0.05))

    `rounds`, `dim`, `seed`, `radius`, `noise`, `bounded` and `features` are as in `Stream`.

    Examples:
        >>> path = ff.streams.Doppler(1000).sample().path
        >>> ff.regret.path_variation(path[:500]) > 5 * ff.regret.path_variation(path[500:])
        True
    """

    def _path(self, random: np.random.Generator) -> Iterator[Floats]:
        direction = self.radius * on_sphere(random, 1, self.dim)
        for u in self._progress():
            yield 2 * np.sqrt(u * (1 - u)) * np.sin(2.1 * np.pi / (u + 0.05)) * direction


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class GivenVariation(PointStream, PacedStream):
    """A point that goes to and fro along a random diameter, on a path of an exact length.

    `rounds`, `dim`, `seed`, `radius`, `noise`, `bounded` and `features` are as in `Stream`.

    Args:
        variation: the path's length V_T.
        moves: the number of equal and evenly spaced steps, by default one a round. No step can be
            longer than the diameter.

    Examples:
        >>> path = ff.streams.GivenVariation(100, 2, variation=7.0, moves=10).sample().path
        >>> round(ff.regret.path_variation(path), 6)
        7.0
    """

    def _path(self, random: np.random.Generator) -> Iterator[Floats]:
        stride = self._stride * on_sphere(random, 1, self.dim)
        moves = self._move_count
        fits = self.variation <= 2 * self.radius
        moves_per_leg = max(1, moves if fits else int(2 * self.radius / self._stride))
        for span in self._spans():
            made = moves_made(span, moves, self.rounds).astype(np.float64)
            yield (_reflect(made, moves_per_leg) - moves_per_leg / 2)[:, None] * stride


def _reflect(position: Floats, width: float) -> Floats:
    """Fold the line on to [0, width]."""
    return width - np.abs(position % (2 * width) - width)
