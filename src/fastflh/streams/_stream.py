"""What all streams share: seeding, noise, and cutting into chunks.

A stream makes its rows in blocks whose length depends on its settings alone, and chunks are cut
from the blocks. So the chunk size can change no draw and no rounding.
"""

import abc
import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from .._base import checks
from .._base.description import Described
from .._base.typing import Floats, Ints
from .._parts.part import Part

_NUMBERS_PER_BLOCK = 2**16


@dataclasses.dataclass(frozen=True, eq=False)
class Sample(Described):
    """Consecutive rounds of a stream, one per row, as `Stream.sample` returns them.

    Attributes:
        X: the features, (rounds, dim), or None in a stream without them.
        y: `signal` plus noise. With features it is (rounds,). Without, it is (rounds, dim), or
            (rounds,) if `dim` is 1.
        signal: what the comparator predicts, in the shape of `y`.
        path: the comparator itself. Without features that is `signal`. With them it is the weights,
            (rounds, dim), or the coefficients of a function. `GaussianProcess` has None.

    Examples:
        >>> sample = ff.streams.Jumps(100, 3, features=True).sample()
        >>> np.allclose((sample.X * sample.path).sum(axis=1), sample.signal)
        True
    """

    X: Floats | None
    y: Floats
    signal: Floats
    path: Floats | None

    @property
    def data(self) -> tuple[Floats, ...]:
        """`(X, y)` or `(y,)`, for `model.run(*sample.data)`."""
        return (self.y,) if self.X is None else (self.X, self.y)


@dataclasses.dataclass(frozen=True, repr=False)
class Stream(Part, abc.ABC):
    """The base class of the streams. One holds settings and no data, so it is cheap to pickle.

    It can be read any number of times, and always gives the same numbers. Iterating gives chunks of
    the data alone, as `(X, y)` or `Y`, which is the form that `fastflh.sweep` takes.

    The kinds share these settings too, where their signatures have them:

    | Setting | Meaning |
    |---|---|
    | `radius` | The largest norm of the comparator |
    | `noise` | The standard deviation of each coordinate's noise. It does not change the path |
    | `bounded` | Noise is uniform within sqrt(3) `noise` of 0, as theorems need, not Gaussian |
    | `features` | The signal is the comparator's product with a random unit vector x, not itself |

    Args:
        rounds: the number of rows.
        dim: the number of features, or without features of coordinates.
        seed: a whole number, which sets all the random draws.

    Examples:
        >>> streams = [ff.streams.RandomWalk(100, seed=seed) for seed in range(3)]
        >>> ff.sweep([ff.Tracker()], streams).rows.tolist()
        [100, 100, 100]
    """

    rounds: int
    dim: int = 1
    _: dataclasses.KW_ONLY
    seed: int = 0

    def __post_init__(self) -> None:
        self._check(checks.count, "rounds", "dim")
        self._check(checks.whole, "seed")

    def sample(self) -> Sample:
        """Return all the rounds at once, as a `Sample`.

        Examples:
            >>> ff.streams.Still(100, 3).sample().y.shape
            (100, 3)
        """
        return next(self.chunks(self.rounds))

    def chunks(self, size: int) -> Iterator[Sample]:
        """Yield a `Sample` for every `size` rounds, in the memory of one. The last may be shorter.

        The numbers are those of `sample`, to the bit, at any size.

        Examples:
            >>> [len(chunk.y) for chunk in ff.streams.Still(100).chunks(40)]
            [40, 40, 20]
        """
        return _cut(self._blocks(), self.rounds, checks.count("size", size))

    def __iter__(self) -> Iterator[Floats | tuple[Floats, Floats]]:
        for block in self._blocks():
            yield block.y if block.X is None else (block.X, block.y)

    @abc.abstractmethod
    def _blocks(self) -> Iterator[Sample]:
        """Yield a sample for each of `_spans()`."""

    def _spans(self) -> Iterator[range]:
        length = max(1, _NUMBERS_PER_BLOCK // self.dim)
        for start in range(0, self.rounds, length):
            yield range(start, min(start + length, self.rounds))

    def _random(self, purpose: str) -> np.random.Generator:
        """A generator for one purpose, so that changing the noise leaves the path as it was."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=purpose.encode()))


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class NoisyStream(Stream):
    """A comparator of norm at most `radius`, observed with noise.

    The noise has the standard deviation `noise` in each coordinate. It is Gaussian, or with
    `bounded=True` uniform on [-sqrt(3) noise, sqrt(3) noise], as the theorems need.
    """

    radius: float = 1.0
    noise: float = 0.25
    bounded: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(checks.positive, "radius")
        self._check(checks.non_negative, "noise")
        self._check(checks.flag, "bounded")

    def _observe(self, signal: Floats, random: np.random.Generator) -> Floats:
        if self.bounded:
            return signal + self.noise * random.uniform(-math.sqrt(3), math.sqrt(3), signal.shape)
        return signal + self.noise * random.standard_normal(signal.shape)


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class PacedStream(NoisyStream):
    """A comparator that covers `variation` in `moves` equal steps, by default one a round."""

    variation: float = 1.0
    moves: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(checks.non_negative, "variation")
        self._check(checks.count, "moves")
        check_moves(self._move_count, self.rounds)
        if self.variation > 2 * self.radius * self._move_count:
            raise ValueError(
                f"a variation of {self.variation:g} cannot be covered in {self._move_count} moves "
                f"within a radius of {self.radius:g}"
            )

    @property
    def _move_count(self) -> int:
        return self.rounds - 1 if self.moves is None else self.moves

    @property
    def _stride(self) -> float:
        return self.variation / max(self._move_count, 1)


def check_moves(moves: int, rounds: int) -> None:
    if moves >= rounds:
        raise ValueError(f"{rounds} rounds have room for {rounds - 1} changes, not {moves}")


def moves_made(span: range, moves: int, rounds: int) -> Ints:
    """For each round of `span`, count how many of `moves` evenly spaced moves came before it."""
    # Python's integers take the large product, which can overflow int64.
    before, remainder = divmod(span.start * (moves + 1), rounds)
    return before + (remainder + np.arange(len(span), dtype=np.int64) * (moves + 1)) // rounds


def on_sphere(random: np.random.Generator, count: int, dim: int) -> Floats:
    points = random.standard_normal((count, dim))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return points


def in_ball(random: np.random.Generator, count: int, dim: int) -> Floats:
    return on_sphere(random, count, dim) * random.random((count, 1)) ** (1 / dim)


def _cut(blocks: Iterator[Sample], rounds: int, size: int) -> Iterator[Sample]:
    block, used = vars(next(blocks)), 0
    for start in range(0, rounds, size):
        length, filled = min(size, rounds - start), 0
        chunk = {
            name: np.empty((length, *array.shape[1:]))
            for name, array in block.items()
            if array is not None
        }
        while filled < length:
            if used == len(block["y"]):
                block, used = vars(next(blocks)), 0
            taken = min(length - filled, len(block["y"]) - used)
            for name, array in chunk.items():
                array[filled : filled + taken] = block[name][used : used + taken]
            filled, used = filled + taken, used + taken
        yield Sample(chunk.get("X"), chunk["y"], chunk["signal"], chunk.get("path"))
