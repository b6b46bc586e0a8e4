"""Each rival is a choice of schedule, pool, loss and weights for the engine's one round loop."""

import math
from collections.abc import Sequence

import numpy as np

from .._base import checks
from .._engine import core, simd
from .._models.composed import Assembled, EngineParts
from .._models.model import DEFAULT_MEMORY_LIMIT, OnMissing
from .._parts.composition import Composition
from .._parts.domains import Domain
from .._parts.geometry import diameter
from .._parts.learners import OGD, ONS, PoolPlan
from .._parts.losses import Loss
from ._tuning import check_discount

_LONGEST = 2**53  # The engine counts no further.


class RestartedOGD(Assembled):
    """Online gradient descent that starts afresh at a fixed period (Besbes, Gur and Zeevi).

    Give exactly one of `strong_convexity` and `step`. `loss`, `dim`, `domain`, `delay`,
    `on_missing` and `memory_limit` are as in `FLH`.

    Args:
        period: the rounds between restarts. `rivals.period_for` tunes it.
        strong_convexity: the rate is 1 / (strong_convexity age), with the age as in `OGD`.
        step: the rate is step / sqrt(age).
        warm_start: restart from the present point, as `FLH` starts its experts. With False, restart
            from the feasible point nearest 0.

    Examples:
        >>> model = ff.rivals.RestartedOGD(ff.SquaredDistance(), 1, period=3, strong_convexity=2.0)
        >>> model.run([1, 3, 5, 7, 9]).predictions.tolist()  # the mean since the last restart
        [0.0, 1.0, 2.0, 3.0, 7.0]
    """

    def __init__(
        self,
        loss: Loss,
        dim: int,
        *,
        period: int,
        strong_convexity: float | None = None,
        step: float | None = None,
        domain: Domain | None = None,
        warm_start: bool = True,
        delay: int = 0,
        on_missing: OnMissing = "raise",
        memory_limit: int = DEFAULT_MEMORY_LIMIT,
    ) -> None:
        ogd = OGD(strong_convexity=strong_convexity, step=step, decay=step is not None)
        warm_start = checks.flag("warm_start", warm_start)
        super().__init__(
            Composition(ogd, loss, dim, domain, warm_start=warm_start),
            memory_limit,
            warm_start=warm_start,
            period=checks.count("period", period),
            strong_convexity=ogd.strong_convexity,
            step=ogd.step,
            delay=delay,
            on_missing=on_missing,
        )

    def _assemble(self, store: core.Store, plan: PoolPlan, loss: simd.Loss) -> EngineParts:
        schedule = core.Restarts(min(self._settings["period"], _LONGEST))
        pool = self._composition.learner._build(store, plan)
        return schedule, pool, loss, simd.LoneWeight(store)


class Ader(Assembled):
    """Exponential weights over OGD with a grid of steps (Zhang, Lu and Zhou), for convex losses.

    This is their improved Ader, which takes one gradient a round, and not the basic one.

    With T the horizon, expert i = 1, ..., ceil(log2(1 + 4 T / 7) / 2) + 1 has a prior weight
    proportional to 1 / (i (i + 1)), and the step

        2^(i-1) (D / G) sqrt(7 / (2 T))

    One gradient g is taken, at the model's own point p. An expert at w steps along it, and its
    weight is multiplied by

        exp(-sqrt(2 / T) g.(w - p) / (G D))

    `loss`, `dim`, `delay`, `on_missing` and `memory_limit` are as in `FLH`.

    Args:
        horizon: the number of rounds that it is tuned for.
        G: a bound on the norm of the gradients.
        domain: a bounded domain.
        D: the domain's diameter, which is the default, or a larger number.

    Examples:
        >>> model = ff.rivals.Ader(ff.SquaredDistance(), 1, horizon=1000, G=4, domain=ff.Ball(1.0))
        >>> result = model.run([0.5] * 1000)
        >>> round(model.predict(), 1), len(model.experts())
        (0.5, 6)
    """

    def __init__(
        self,
        loss: Loss,
        dim: int,
        *,
        horizon: int,
        G: float,
        domain: Domain,
        D: float | None = None,
        delay: int = 0,
        on_missing: OnMissing = "raise",
        memory_limit: int = DEFAULT_MEMORY_LIMIT,
    ) -> None:
        composition = Composition(OGD(step=1.0), loss, dim, domain)
        bound = diameter(domain, composition.dim, at_most=D)
        super().__init__(
            composition,
            memory_limit,
            horizon=checks.count("horizon", horizon),
            G=checks.positive("G", G),
            D=None if D is None else bound,
            delay=delay,
            on_missing=on_missing,
        )

    def _assemble(self, store: core.Store, plan: PoolPlan, loss: simd.Loss) -> EngineParts:
        T, G = self._settings["horizon"], self._settings["G"]
        D = self._settings["D"] or diameter(self._settings["domain"], plan.dim)
        ranks = np.arange(1.0, math.ceil(math.log2(1 + 4 * T / 7) / 2) + 2)
        steps = 2 ** (ranks - 1) * D / G * math.sqrt(3.5 / T)
        prior = 1 / (ranks * (ranks + 1))
        return (
            core.FixedExperts(len(ranks)),
            simd.OGD(store, plan.dim, plan.domain, steps, simd.Decay.CONSTANT),
            simd.Surrogate(store, loss),
            simd.ExponentialWeights(store, math.sqrt(2 / T) / (G * D), prior),
        )


class Discounted(Assembled):
    """One learner that forgets, or exponential weights over several from a uniform prior."""

    def _pool(self, store: core.Store, plan: PoolPlan) -> simd.Pool:
        raise NotImplementedError

    def _assemble(self, store: core.Store, plan: PoolPlan, loss: simd.Loss) -> EngineParts:
        experts, zeta = np.size(self._settings["discount"]), self._settings["zeta"]
        weights: simd.Weights
        if zeta is None:
            weights = simd.LoneWeight(store)
        else:
            weights = simd.ExponentialWeights(store, zeta, np.ones(experts))
        return core.FixedExperts(experts), self._pool(store, plan), loss, weights


class DiscountedOGD(Discounted):
    """`OGD` whose age fades (Yuan and Lamperski), for strongly convex losses.

    With g the gradient at the point w, and c the row's weight:

        age <- discount age + c
        w <- the feasible point nearest to w - c g / (strong_convexity age)

    `loss`, `dim`, `domain`, `delay`, `on_missing` and `memory_limit` are as in `FLH`.

    Args:
        strong_convexity: that of the loss. With `SquaredDistance` and 2, the model is the
            exponentially weighted mean.
        discount: a number in (0, 1], which `rivals.discount_for` tunes. A sequence, such as
            `rivals.discount_grid` gives, runs an expert for each.
        zeta: goes with a sequence: the experts are weighted by exp(-zeta loss). Give the loss's
            exp-concavity.

    Examples:
        >>> loss = ff.SquaredDistance()
        >>> model = ff.rivals.DiscountedOGD(loss, 1, strong_convexity=2.0, discount=0.5)
        >>> model.run([1, 4, 0]).predictions.round(6).tolist()  # (4 + 1/2) / (1 + 1/2) is 3.
        [0.0, 1.0, 3.0]
    """

    def __init__(
        self,
        loss: Loss,
        dim: int,
        *,
        strong_convexity: float,
        discount: float | Sequence[float],
        zeta: float | None = None,
        domain: Domain | None = None,
        delay: int = 0,
        on_missing: OnMissing = "raise",
        memory_limit: int = DEFAULT_MEMORY_LIMIT,
    ) -> None:
        strong_convexity = checks.positive("strong_convexity", strong_convexity)
        super().__init__(
            Composition(OGD(strong_convexity=strong_convexity), loss, dim, domain),
            memory_limit,
            strong_convexity=strong_convexity,
            **check_discount(discount, zeta),
            delay=delay,
            on_missing=on_missing,
        )

    def _pool(self, store: core.Store, plan: PoolPlan) -> simd.Pool:
        step, discount = 1 / self._settings["strong_convexity"], self._settings["discount"]
        return simd.OGD(store, plan.dim, plan.domain, step, simd.Decay.AGE, discount)


class DiscountedONS(Discounted):
    """`ONS` whose matrix fades (Yuan and Lamperski):

        A <- discount A + c g g'

    As in `Ridge`, the pivots of A are kept at or above 1e-8 eps, so that A^-1 cannot blow up.

    `gamma` and `eps` are as in `ONS`, and `discount` and `zeta` as in `DiscountedOGD`. `loss`,
    `dim`, `domain`, `delay`, `on_missing` and `memory_limit` are as in `FLH`.

    Examples:
        At w = 0 the gradient is -2, so A becomes 8 / 2 + 4 and w becomes 2 / 8.

        >>> loss = ff.SquaredDistance()
        >>> model = ff.rivals.DiscountedONS(loss, 1, gamma=1.0, eps=8.0, discount=0.5)
        >>> model.update(1.0)
        >>> round(model.predict(), 6)
        0.25
    """

    def __init__(
        self,
        loss: Loss,
        dim: int,
        *,
        gamma: float,
        eps: float,
        discount: float | Sequence[float],
        zeta: float | None = None,
        domain: Domain | None = None,
        delay: int = 0,
        on_missing: OnMissing = "raise",
        memory_limit: int = DEFAULT_MEMORY_LIMIT,
    ) -> None:
        ons = ONS(gamma=gamma, eps=eps)
        super().__init__(
            Composition(ons, loss, dim, domain),
            memory_limit,
            gamma=ons.gamma,
            eps=ons.eps,
            **check_discount(discount, zeta),
            delay=delay,
            on_missing=on_missing,
        )

    def _pool(self, store: core.Store, plan: PoolPlan) -> simd.Pool:
        gamma, eps, discount = (self._settings[name] for name in ("gamma", "eps", "discount"))
        return simd.ONS(store, plan.dim, plan.domain, gamma, eps, plan.lone, discount)
