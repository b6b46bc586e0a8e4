"""Static regret on intervals, each against its own best fixed point."""

import dataclasses
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.description import Described
from .._base.typing import Floats, Ints
from .._parts.domains import Ball, Domain
from .._parts.geometry import check_domain, project
from .._parts.losses import Loss, SquaredDistance, SquaredError
from ._hindsight import fixed_losses, minimiser, shrink_into_ball
from ._problem import Problem

_NUMBERS_PER_BATCH = 2**20
_WORST_CONDITION = 1e8


@dataclasses.dataclass(frozen=True, eq=False)
class WorstIntervals(Described):
    """The worst interval of each length, as `regret.worst_intervals` returns them.

    Attributes:
        length: (lengths,). The number of rows in each interval.
        start: (lengths,). Its first row.
        regret: (lengths,). Its static regret.

    Examples:
        >>> worst = ff.regret.worst_intervals([0.0] * 4, [0.0, 3.0, 3.0, 0.0])
        >>> worst.length.tolist(), worst.interval
        ([1, 2, 3, 4], (1, 3))
    """

    length: Ints
    start: Ints
    regret: Floats

    @property
    def interval(self) -> tuple[int, int]:
        """The half-open `(start, stop)` rows of the worst interval of any length."""
        worst = self.regret.argmax()
        return int(self.start[worst]), int(self.start[worst] + self.length[worst])


def on_intervals(
    plays: ArrayLike,
    y: ArrayLike,
    length: int,
    *,
    X: ArrayLike | None = None,
    loss: Loss | None = None,
    domain: Domain | None = None,
) -> Floats:
    """Return the static regret on the rows `start:start + length`, for each of the starts.

    Each interval has its own best fixed point. It takes O(T d) time for `SquaredDistance`, and
    O(T d^3) for `SquaredError` in a ball or with no domain. Otherwise, and where an interval's
    features are nearly collinear, it takes one `regret.best_fixed` for each interval. `plays`, `y`,
    `X` and `loss` are as in `regret.losses`.

    Args:
        length: the number of rows in an interval. The result has the shape (T - length + 1,).
        domain: where the best points lie. None is everywhere.

    Examples:
        Playing 0 costs `length` times the square of the interval's mean.

        >>> ff.regret.on_intervals([0.0] * 4, [0.0, 0.0, 2.0, 2.0], length=2).tolist()
        [0.0, 2.0, 8.0]
    """
    problem, ours = Problem.scoring(plays, loss, X, y)
    return _regrets(problem, ours, length, domain)


def worst_intervals(
    plays: ArrayLike,
    y: ArrayLike,
    *,
    X: ArrayLike | None = None,
    loss: Loss | None = None,
    domain: Domain | None = None,
    lengths: Iterable[int] | None = None,
) -> WorstIntervals:
    """Return the worst static regret among the intervals of each length, as `WorstIntervals`.

    A strongly adaptive algorithm, such as `FLH`, keeps this small at every length. `plays`, `y`,
    `X`, `loss` and `domain` are as in `regret.on_intervals`, which each length calls for once.

    Args:
        lengths: the default is every length, which is quadratic in T. For a long series give a
            few, such as the powers of 2.

    Examples:
        >>> worst = ff.regret.worst_intervals([0.0] * 4, [0.0, 3.0, 3.0, 0.0], lengths=[2, 4])
        >>> worst.start.tolist(), worst.regret.tolist()
        ([1, 0], [18.0, 9.0])
    """
    problem, ours = Problem.scoring(plays, loss, X, y)
    lengths = list(range(1, problem.rounds + 1) if lengths is None else lengths)
    if not lengths:
        raise ValueError("lengths is empty")
    starts, worst = [], []
    for length in lengths:
        regrets = _regrets(problem, ours, length, domain)
        starts.append(regrets.argmax())
        worst.append(regrets.max())
    return WorstIntervals(np.array(lengths, np.int64), np.array(starts, np.int64), np.array(worst))


def _regrets(problem: Problem, ours: Floats, length: int, domain: Domain | None) -> Floats:
    check_domain(domain, problem.dim)
    length = checks.count("length", length)
    if length > problem.rounds:
        raise ValueError(f"length is {length}, but there are only {problem.rounds} rounds")
    batch = max(length, _NUMBERS_PER_BATCH // problem.dim**2)
    least = [
        _least_losses(problem.between(start, start + batch + length - 1), length, domain)
        for start in range(0, problem.rounds - length + 1, batch)
    ]
    return _window_sums(ours, length) - np.concatenate(least)


def _least_losses(problem: Problem, length: int, domain: Domain | None) -> Floats:
    if isinstance(problem.loss, SquaredDistance):
        return _least_distances(problem.y, length, domain)
    least = np.full(problem.rounds - length + 1, np.nan)
    if isinstance(problem.loss, SquaredError) and (domain is None or isinstance(domain, Ball)):
        least = _least_errors(problem.features, problem.y, length, domain)
    for start in np.flatnonzero(np.isnan(least)).tolist():
        part = problem.between(start, start + length)
        least[start] = fixed_losses(part, minimiser(part, domain)).sum()
    return least


def _least_distances(y: Floats, length: int, domain: Domain | None) -> Floats:
    """The scatter about each interval's mean, plus the cost of moving the mean into the domain."""
    # Each interval is measured from one of its own rows, so that an offset cannot cancel.
    blocks = _blocks(y, length)
    origins = blocks[:-1, -1:]
    tails, heads = blocks[:-1] - origins, blocks[1:] - origins
    count = len(y) - length + 1
    sums = _join(tails, heads)[:count]
    least: Floats = (_join(tails**2, heads**2)[:count] - sums**2 / length).sum(axis=1)
    if domain is not None:
        means = sums / length + np.repeat(origins[:, 0], length, axis=0)[:count]
        least += length * np.square(means - project(domain, means)).sum(axis=1)
    return least


def _least_errors(X: Floats, y: Floats, length: int, ball: Ball | None) -> Floats:
    """Solve each interval's normal equations. NaN marks those that rounding would spoil."""
    gram = _window_sums(X[:, :, None] * X[:, None, :], length)
    moments, squares = _window_sums(X * y[:, None], length), _window_sums(y**2, length)
    if ball is None:
        norms = np.sqrt(np.diagonal(gram, axis1=1, axis2=2))
        norms = np.where(norms > 0, norms, 1.0)
        gram, moments = gram / norms[:, :, None] / norms[:, None, :], moments / norms
    curvatures, axes = np.linalg.eigh(gram)
    moments = np.einsum("tij,ti->tj", axes, moments)
    # An interval shorter than the dimension spans only that many directions.
    curvatures, moments = curvatures[:, -length:], moments[:, -length:]
    sound = curvatures[:, 0] * _WORST_CONDITION > curvatures[:, -1]
    curvatures, moments = curvatures[sound], moments[sound]
    points = shrink_into_ball(curvatures, moments, np.inf if ball is None else ball.radius)
    least = np.full(len(sound), np.nan)
    least[sound] = squares[sound] + (points * (curvatures * points - 2 * moments)).sum(axis=1)
    return least


def _window_sums(values: Floats, length: int) -> Floats:
    """Sum each run of `length` rows. Differences of one running sum would cancel; this does not."""
    blocks = _blocks(values, length)
    return _join(blocks[:-1], blocks[1:])[: len(values) - length + 1]


def _blocks(values: Floats, length: int) -> Floats:
    """Cut the rows into blocks of `length`, padded so that each interval has a next block."""
    padded = np.zeros(((len(values) // length + 1) * length, *values.shape[1:]))
    padded[: len(values)] = values
    return padded.reshape(-1, length, *values.shape[1:])


def _join(tails: Floats, heads: Floats) -> Floats:
    """An interval is the tail of one block and the head of the next."""
    sums = np.cumsum(tails[:, ::-1], axis=1)[:, ::-1]
    sums[:, 1:] += np.cumsum(heads[:, :-1], axis=1)
    return sums.reshape(-1, *tails.shape[2:])
