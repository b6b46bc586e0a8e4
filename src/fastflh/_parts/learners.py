"""The base learners of linear models.

In the equations, c is the row's weight. An expert learns nothing from a row of weight 0.
"""

import dataclasses
from typing import NamedTuple

from .._base import checks
from .._engine import core, simd
from .domains import Domain, Simplex
from .losses import LogWealth, Loss, SquaredError
from .part import Part

# From this many coordinates, structure saves more than a lane for each expert and lazy FLH do. The
# stored state depends on the form, so a change needs a migration.
WIDE = 16


class PoolPlan(NamedTuple):
    """What a learner must know to build its pool of experts."""

    loss: Loss
    dim: int
    domain: simd.Domain | None
    lone: bool  # whether there is only ever one expert
    warm: bool  # whether experts start at the mixture's point
    suffixes: bool  # whether an expert starts in every round and none retires, as in FLH

    def nests(self, size: int) -> bool:
        """Return whether least-squares experts of this size share one factorisation."""
        return self.suffixes and size >= WIDE


class Learner(Part):
    """The rule by which one expert learns."""

    @property
    def _warm_start_objection(self) -> str | None:
        """Why an expert cannot start anywhere, in words that follow the learner's name."""
        return None

    def _check_problem(self, loss: Loss, dim: int, domain: Domain | None) -> None:
        """Refuse a loss, dimension or domain for which the rule is not defined."""
        if isinstance(loss, LogWealth) and not isinstance(domain, Simplex):
            raise ValueError("LogWealth scores portfolios, so it needs domain=Simplex()")

    def _build(self, store: core.Store, plan: PoolPlan) -> simd.Pool:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class OGD(Learner):
    """Online gradient descent: the cheapest learner, at O(dim) a round, for any loss and domain.

    With g the gradient of the loss at the expert's point w, and c the row's weight:

        w <- the feasible point nearest to w - rate c g

    An expert's age is the sum of its rows' weights, this row's included. Give exactly one of
    `strong_convexity` and `step`.

    Args:
        strong_convexity: the rate is 1 / (strong_convexity age). `SquaredDistance` has the strong
            convexity 2, with which an expert is the mean of its rows.
        step: a constant rate.
        decay: make the rate step / sqrt(age).

    Examples:
        >>> mean = ff.Single(ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1)
        >>> mean.run([2.0, 4.0, 9.0, 0.0]).predictions.round(6).tolist()
        [0.0, 2.0, 3.0, 5.0]
    """

    strong_convexity: float | None = None
    step: float | None = None
    decay: bool = False

    def __post_init__(self) -> None:
        self._check(checks.positive, "strong_convexity", "step")
        self._check(checks.flag, "decay")
        if (self.strong_convexity is None) == (self.step is None):
            raise ValueError("OGD needs exactly one of strong_convexity= and step=")
        if self.decay and self.step is None:
            raise ValueError("decay=True goes with step=; strong_convexity= has its own decay")

    def _build(self, store: core.Store, plan: PoolPlan) -> simd.Pool:
        if self.strong_convexity is not None:
            return simd.OGD(store, plan.dim, plan.domain, 1 / self.strong_convexity, simd.Decay.AGE)
        assert self.step is not None
        decay = simd.Decay.ROOT_OF_AGE if self.decay else simd.Decay.CONSTANT
        return simd.OGD(store, plan.dim, plan.domain, self.step, decay)


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class ONS(Learner):
    """Online Newton step: a learner that scales its steps by past gradients, for any loss.

    From A = eps I, with g the gradient at the expert's point w and c the row's weight:

        A <- A + c g g'
        w <- the feasible point nearest to w - c A^-1 g / gamma, in the norm of A

    A round takes O(dim^2) time, and O(dim^3) if the step leaves the domain. `theory.theorem9`
    chooses both settings from a problem's constants.

    Args:
        gamma: the curvature that the loss is taken to have. A smaller one gives longer steps.
        eps: the start of A's diagonal. A larger one gives shorter first steps.

    Examples:
        At w = 0 the gradient is -2, so A becomes 8 and w becomes 2 / 8.

        >>> model = ff.Single(ff.ONS(gamma=1.0, eps=4.0), ff.SquaredDistance(), 1)
        >>> model.update(1.0)
        >>> round(model.predict(), 6)
        0.25
    """

    gamma: float
    eps: float

    def __post_init__(self) -> None:
        self._check(checks.positive, "gamma", "eps")

    def _build(self, store: core.Store, plan: PoolPlan) -> simd.Pool:
        return simd.ONS(store, plan.dim, plan.domain, self.gamma, self.eps, plan.lone)


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class InvariantONS(Learner):
    """A form of `ONS` that bounds the score w.x, and so needs no domain and no scaled features.

    It is for a loss with features. From u = 0 and A = reg I, with g the gradient at w and c the
    row's weight:

        w = the point nearest to u, in the norm of A, with |w.x| <= bound
        A <- A + c curvature g g'
        u <- w - c A^-1 g

    With `reg=0` the inverse is a pseudo-inverse, and the score is 0 whenever x leaves the span of
    the expert's past gradients. Scores then depend on no linear change of the features. The
    expert then takes no warm start, and u stays 0 in every column that depends on the columns
    before it.

    Args:
        bound: scores stay in [-bound, bound]. It refuses no label.
        curvature: by default the loss's own on [-bound, bound]: 1 / (8 bound^2) for `SquaredError`
            and exp(-bound) / 2 for `Logistic`. A `CustomScore` has none, so give it.
        reg: the start of A's diagonal. Only 0 gives the invariance.

    Examples:
        >>> X, y = ff.streams.Still(50, 2, features=True).sample().data
        >>> model = ff.Single(ff.InvariantONS(bound=2.0), ff.SquaredError(), 2)
        >>> rescaled = model.copy().run(X * [1000.0, 0.001], y)
        >>> np.allclose(model.run(X, y).predictions, rescaled.predictions)
        True
    """

    bound: float
    curvature: float | None = None
    reg: float = 0.0

    def __post_init__(self) -> None:
        self._check(checks.positive, "bound", "curvature")
        self._check(checks.non_negative, "reg")

    @property
    def _warm_start_objection(self) -> str | None:
        return (
            None if self.reg else "with reg=0 has no warm_start, which would break its invariance"
        )

    def _check_problem(self, loss: Loss, dim: int, domain: Domain | None) -> None:
        if not loss._has_features:
            raise ValueError(f"InvariantONS bounds the score w.x, and {loss!r} has no features")
        _refuse_domain(self, domain)
        self._curvature_for(loss)

    def _curvature_for(self, loss: Loss) -> float:
        curvature = self.curvature or loss._curvature(self.bound)
        if curvature is None or curvature < checks.SMALLEST**2 / 8:
            raise ValueError(
                f"InvariantONS needs curvature=, since {type(loss).__name__} has no usable one "
                f"of its own for bound={self.bound:g}"
            )
        return curvature

    def _build(self, store: core.Store, plan: PoolPlan) -> simd.Pool:
        curvature = self._curvature_for(plan.loss)
        if self.reg == 0:
            return simd.UnregularisedONS(store, plan.dim, self.bound, curvature)
        return simd.InvariantONS(store, plan.dim, self.bound, curvature, self.reg, plan.lone)


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class LeastSquares(Learner):
    """A learner that solves a least-squares problem with the penalty reg |w|^2.

    `clip` limits each expert's prediction to [-clip, clip] before it is mixed and scored. The
    expert still learns from its unclipped residual.
    """

    reg: float = 1.0
    clip: float | None = None

    def __post_init__(self) -> None:
        self._check(checks.positive, "reg", "clip")

    def _check_problem(self, loss: Loss, dim: int, domain: Domain | None) -> None:
        if not isinstance(loss, SquaredError):
            name = type(self).__name__
            raise ValueError(f"{name} solves least squares, so it needs SquaredError(): {loss!r}")
        _refuse_domain(self, domain)


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class Ridge(LeastSquares):
    """Ridge regression, or recursive least squares: a learner for `SquaredError`, with no domain.

    It predicts w.x. From A = reg I, with c the row's weight, it learns in O(dim^2) time by

        A <- forget A + c x x'
        w <- w + c A^-1 x (y - w.x)

    Forgetting cannot blow up A^-1 along a dead or duplicated column: with forget A = L diag(p) L'
    and L unit lower triangular, each pivot p is kept at or above 1e-8 reg. Where the data vary in
    every direction, that floor is never reached.

    Args:
        reg: the positive weight of the penalty |w|^2.
        clip: limit each expert's prediction to [-clip, clip] before it is mixed and scored. The
            expert still learns from its unclipped error, and no label is refused.
        forget: in (0, 1]. Below 1, an expert remembers about 1 / (1 - forget) rows.

    Examples:
        After n rows of x = 1 and y = 12, the coefficient is 12 n / (n + reg).

        >>> model = ff.Single(ff.Ridge(reg=1.0), ff.SquaredError(), 1)
        >>> model.run(np.ones((4, 1)), [12.0] * 4).predictions.round(6).tolist()
        [0.0, 6.0, 8.0, 9.0]
    """

    forget: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(checks.fraction, "forget")

    def _build(self, store: core.Store, plan: PoolPlan) -> simd.Pool:
        nested = plan.nests(plan.dim) and self.forget == 1
        return simd.Ridge(store, plan.dim, self.reg, self.clip, plan.lone, nested, self.forget)


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class VAW(LeastSquares):
    """Vovk-Azoury-Warmuth: `Ridge` that shrinks its prediction where it has seen little.

    It learns as `Ridge` does, with the same `reg` and `clip`, and predicts as if the row (x, s.x)
    had been learned. Here s is where the expert started, which is 0 without a warm start:

        s.x + (w - s).x / (1 + x' A^-1 x)

    Examples:
        After n rows of x = 1 and y = 12, that is 12 n / (n + 1 + reg).

        >>> model = ff.Single(ff.VAW(reg=1.0), ff.SquaredError(), 1)
        >>> model.run(np.ones((3, 1)), [12.0] * 3).predictions.round(6).tolist()
        [0.0, 4.0, 6.0]
    """

    def _build(self, store: core.Store, plan: PoolPlan) -> simd.Pool:
        nested = plan.nests(plan.dim)
        return simd.VAW(store, plan.dim, self.reg, self.clip, plan.lone, nested, plan.warm)


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class PortfolioONS(Learner):
    """The portfolio learner of Agarwal, Hazan, Kale and Schapire, for `LogWealth`.

    It always plays on the simplex. From A = I and b = (the starting portfolio) / delta, with
    g = y / (p.y) at its portfolio p and c the row's weight:

        A <- A + c g g'
        b <- b + c (1 + 1 / beta) g
        q = the point of the simplex nearest to delta A^-1 b, in the norm of A
        p <- (1 - eta) q + eta / dim

    The defaults are the usual ones in portfolio studies. They carry no regret bound.

    Args:
        beta: a smaller one gives past gradients more weight.
        delta: scales the Newton point A^-1 b.
        eta: in [0, 1]: the share that is spread evenly over the assets.

    Examples:
        With the defaults it leans towards the asset that has just fallen.

        >>> model = ff.Single(ff.PortfolioONS(), ff.LogWealth(), 2)
        >>> model.update([1.5, 0.5])
        >>> model.predict().round(6).tolist()
        [0.25, 0.75]
    """

    beta: float = 1.0
    delta: float = 0.125
    eta: float = 0.0

    def __post_init__(self) -> None:
        self._check(checks.positive, "beta", "delta")
        self._check(lambda name, value: checks.number(name, value, 0.0, 1.0), "eta")

    def _check_problem(self, loss: Loss, dim: int, domain: Domain | None) -> None:
        if not isinstance(loss, LogWealth):
            raise ValueError(f"PortfolioONS maximises wealth, so it needs LogWealth(): {loss!r}")
        if domain not in (None, Simplex()):
            raise ValueError(f"PortfolioONS plays on the simplex, not in {domain!r}")

    def _build(self, store: core.Store, plan: PoolPlan) -> simd.Pool:
        if plan.dim >= WIDE:
            return simd.WidePortfolioONS(store, plan.dim, self.beta, self.delta, self.eta)
        return simd.PortfolioONS(store, plan.dim, self.beta, self.delta, self.eta, plan.lone)


def _refuse_domain(learner: Learner, domain: Domain | None) -> None:
    if domain is not None:
        raise ValueError(
            f"{type(learner).__name__} is unconstrained, so it takes no domain; "
            f"OGD and ONS can play in {domain!r}"
        )
