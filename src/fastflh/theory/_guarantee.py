"""From a base learner's static regret to FLH's interval and dynamic regret."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, overload

import numpy as np

from .._base import checks
from .._base.description import reduce_blank
from .._base.typing import Floats, Ints
from .._models.composed import AFLH, FLH
from . import _base_regrets


@dataclasses.dataclass(frozen=True)
class Guarantee:
    """A model and bounds on its regret, as `theory.theorem5` and its siblings return them.

    Rows count from 0, and ranges are half-open. In the bounds, G, zeta and R(n) are the theorem's.

    Attributes:
        model: a new `FLH` or `AFLH` with the theorem's settings.

    Examples:
        Observations and plays lie in the unit ball, so gradients have a norm of at most 4.

        >>> guarantee = ff.theory.theorem5(ff.SquaredDistance(), 2, H=2, G=4, domain=ff.Ball(1.0))
        >>> sample = ff.streams.Jumps(500, 2, radius=0.5, noise=0.2, bounded=True).sample()
        >>> plays = guarantee.model.run(sample.y).predictions
        >>> regret = float(ff.regret.dynamic(plays, sample.path, sample.y)[-1])
        >>> regret <= guarantee.dynamic_bound(500, ff.regret.path_variation(sample.path))
        True
    """

    model: FLH | AFLH
    _zeta: float = dataclasses.field(repr=False)
    _lipschitz: float = dataclasses.field(repr=False)
    _base_regret: functools.partial[Floats] = dataclasses.field(repr=False)
    _horizon: float = dataclasses.field(default=math.inf, repr=False)

    @overload
    def interval_bound(self, start: int, stop: int) -> float: ...
    @overload
    def interval_bound(self, start: Ints, stop: Ints) -> Floats: ...
    def interval_bound(self, start: int | Ints, stop: int | Ints) -> float | Floats:
        """Bound the regret on the rows `start:stop` against any fixed comparator (Proposition 3).

        For n rows, with m = 1 for FLH and m = ceil(log2(n) / 2) + 1 for AFLH, it is

            m (ln(stop) / zeta + R(n))

        Args:
            start: the first row, or an array of them for an array of bounds.
            stop: the row after the last, or an array of them.

        Examples:
            >>> guarantee = ff.theory.theorem5(ff.SquaredDistance(), 1, H=2, G=4)
            >>> guarantee.interval_bound(0, 1)  # R(1) = G^2 / (2 H)
            4.0
        """
        first, end = np.asarray(start), np.asarray(stop)
        if first.dtype.kind not in "iu" or end.dtype.kind not in "iu":
            raise TypeError("start and stop must be integers")
        if np.any((first < 0) | (end <= first)):
            raise ValueError("an interval needs 0 <= start < stop")
        if np.any(end > self._horizon):
            raise ValueError(f"the bounds hold only up to the horizon, {self._horizon} rounds")
        length = np.asarray(end - first, np.float64)
        bound: Floats = np.log(end, dtype=np.float64) / self._zeta + self._base_regret(length)
        if isinstance(self.model, AFLH):
            bound = bound * (np.ceil(np.log2(length) / 2) + 1)
        return bound if np.ndim(bound) else float(bound)

    def partition_bound(self, bins: Sequence[tuple[int, int]], budget: float) -> float:
        """Bound the dynamic regret against one path, which is tighter than `dynamic_bound`.

        This is Lemma 7: the sum of the bins' interval bounds, plus G budget T.

        Args:
            bins: what `regret.partition` returns for the path and this budget.
            budget: the variation that the path stays below within each bin.

        Examples:
            >>> guarantee = ff.theory.theorem5(ff.SquaredDistance(), 1, H=2, G=4)
            >>> bins = ff.regret.partition([0.0, 1.0], budget=0.5)
            >>> round(guarantee.partition_bound(bins, 0.5), 2)  # 4 + (8 ln 2 + 4) + 4
            17.55
        """
        budget = checks.non_negative("budget", budget)
        edges = np.asarray(bins)
        if edges.shape[1:] != (2,) or not np.array_equal(edges[:, 0], [0, *edges[:-1, 1]]):
            raise ValueError("bins must be consecutive (start, stop) ranges from row 0")
        static = self.interval_bound(edges[:, 0], edges[:, 1]).sum()
        return float(static + self._lipschitz * budget * edges[-1, 1])

    def dynamic_bound(self, rounds: int, variation: float) -> float:
        """Bound the dynamic regret against every path of at most a given length.

        With c the interval bound on all the rounds, it is

            c + 2 sqrt(c G T V_T)

        Args:
            rounds: T.
            variation: V_T, as `regret.path_variation` gives it.

        Examples:
            >>> guarantee = ff.theory.theorem5(ff.SquaredDistance(), 1, H=2, G=4)
            >>> guarantee.dynamic_bound(1000, 0.0) == guarantee.interval_bound(0, 1000)
            True
        """
        static = self.interval_bound(0, checks.count("rounds", rounds))
        drift = self._lipschitz * rounds * checks.non_negative("variation", variation)
        return static + 2 * math.sqrt(static * drift)

    def function_variation_bound(self, rounds: int, variation: float) -> float:
        """Bound the regret against each round's own minimiser, when the losses change little.

        With c the interval bound on all the rounds, and windows of W = sqrt(c T / (2 C_T)) rounds,
        rounded up, it is

            ceil(T / W) c + 2 W C_T

        Args:
            rounds: T.
            variation: C_T, as `regret.function_variation` gives it.

        Examples:
            >>> guarantee = ff.theory.theorem5(ff.SquaredDistance(), 1, H=2, G=4)
            >>> guarantee.function_variation_bound(1000, 0.0) == guarantee.interval_bound(0, 1000)
            True
        """
        static = self.interval_bound(0, checks.count("rounds", rounds))
        if checks.non_negative("variation", variation) == 0:
            return static
        window = min(rounds, math.ceil(math.sqrt(static * rounds / (2 * variation))))
        return math.ceil(rounds / window) * static + 2 * window * variation

    def __reduce__(self) -> tuple[Any, ...]:
        # The base learner's bound goes by its name, so that a pickle names no private module.
        bound = self._base_regret
        return reduce_blank(self, vars(self) | {"_base_regret": (bound.func.__name__, *bound.args)})

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(bound := state["_base_regret"], tuple):
            function = getattr(_base_regrets, bound[0])
            vars(self)["_base_regret"] = functools.partial(function, *bound[1:])
