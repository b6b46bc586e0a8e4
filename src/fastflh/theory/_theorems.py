"""The four dynamic-regret theorems: each is a base learner, a rate zeta and a static bound R(n)."""

import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._models.composed import AFLH, FLH
from .._parts.domains import Domain
from .._parts.geometry import diameter
from .._parts.kernel_learners import PKAWV
from .._parts.kernels import Gaussian
from .._parts.learners import OGD, ONS, InvariantONS
from .._parts.losses import Loss, SquaredError
from ..regret._inputs import table
from ._base_regrets import _invariant_ons_regret, _ogd_regret, _ons_regret, _pkawv_regret
from ._guarantee import Guarantee


def theorem5(
    loss: Loss, dim: int, *, H: float, G: float, domain: Domain | None = None, pruned: bool = False
) -> Guarantee:
    """Return the `Guarantee` of Theorem 5, for strongly convex losses.

    The experts are `OGD` with the rate 1 / (H age), and

        zeta = H / G^2
        R(n) = G^2 (1 + ln n) / (2 H)

    `loss`, `dim` and `domain` are as in `FLH`.

    Args:
        H: the losses' strong convexity, which is 2 for `SquaredDistance`.
        G: a bound on the norm of their gradients.
        pruned: give `AFLH` in place of `FLH`.

    Examples:
        >>> guarantee = ff.theory.theorem5(ff.SquaredDistance(), 1, H=2, G=4, pruned=True)
        >>> guarantee.model.settings["learner"], guarantee.model.settings["zeta"]
        (OGD(strong_convexity=2.0), 0.125)
    """
    H, G = checks.positive("H", H), checks.positive("G", G)
    zeta = H / G**2
    model = _meta(pruned)(OGD(strong_convexity=H), loss, dim, domain=domain, zeta=zeta)
    return Guarantee(model, zeta, G, functools.partial(_ogd_regret, zeta))


def theorem9(
    loss: Loss,
    dim: int,
    *,
    alpha: float,
    G: float,
    domain: Domain,
    D: float | None = None,
    gamma: float | None = None,
    pruned: bool = False,
) -> Guarantee:
    """Return the `Guarantee` of Theorem 9, for exp-concave losses in a bounded domain.

    The experts are `ONS` with eps = 1 / (gamma D)^2, and

        zeta = alpha
        R(n) = (1 + d ln(1 + n (gamma G D)^2 / d)) / (2 gamma)

    `loss` and `dim` are as in `FLH`.

    Args:
        alpha: a number for which exp(-alpha f) is concave, for each round's loss f.
        G: a bound on the norm of the gradients.
        domain: a bounded domain.
        D: the domain's diameter, which is the default, or a larger number.
        gamma: by default min(alpha, 1 / (4 G D)) / 2. Any will do for which
            f(u) >= f(w) + g.(u - w) + gamma (g.(u - w))^2 / 2, and a larger one has a smaller
            bound. For the squared losses, `gamma=alpha` is valid.
        pruned: give `AFLH` in place of `FLH`.

    Examples:
        >>> loss, ball = ff.SquaredError(), ff.Ball(1.0)
        >>> guarantee = ff.theory.theorem9(loss, 3, alpha=1 / 8, G=4, domain=ball, gamma=1 / 8)
        >>> guarantee.model.settings["learner"], guarantee.model.settings["zeta"]
        (ONS(gamma=0.125, eps=16.0), 0.125)
    """
    alpha, G = checks.positive("alpha", alpha), checks.positive("G", G)
    D = diameter(domain, checks.count("dim", dim), at_most=D)
    gamma = min(alpha, 1 / (4 * G * D)) / 2 if gamma is None else checks.positive("gamma", gamma)
    learner = ONS(gamma=gamma, eps=(gamma * D) ** -2)
    model = _meta(pruned)(learner, loss, dim, domain=domain, zeta=alpha)
    return Guarantee(model, alpha, G, functools.partial(_ons_regret, dim, gamma, G * D))


def theorem12(
    loss: Loss,
    dim: int,
    *,
    alpha: float,
    G: float,
    B: float,
    eigenvalue: float | None = None,
    pruned: bool = False,
) -> Guarantee:
    """Return the `Guarantee` of Theorem 12, against weights of any norm whose scores are bounded.

    The experts are `InvariantONS`, and with p = d (d + 1) / 2,

        zeta = alpha
        R(n) = (d + p ln(1 + n G^2 / (p eigenvalue))) / (2 alpha)

    Args:
        loss: a loss l of the score, such as `SquaredError()`.
        dim: the number of features.
        alpha: a number with l(u) >= l(z) + l'(z) (u - z) + alpha (l'(z) (u - z))^2 / 2 for all
            scores u and z in [-B, B].
        G: a bound on |l'| |x| there.
        B: each comparator's score lies in [-B, B] on every row.
        eigenvalue: a floor under the non-zero eigenvalues of every expert's sum of g g'. Only the
            bounds need it. `theory.smallest_eigenvalue` finds one from the data.
        pruned: give `AFLH` in place of `FLH`.

    Examples:
        >>> guarantee = ff.theory.theorem12(ff.SquaredError(), 3, alpha=1 / 8, G=4, B=1)
        >>> guarantee.model.settings["learner"], guarantee.model.settings["zeta"]
        (InvariantONS(bound=1.0, curvature=0.125), 0.125)
    """
    alpha, G = checks.positive("alpha", alpha), checks.positive("G", G)
    if eigenvalue is not None:
        eigenvalue = checks.positive("eigenvalue", eigenvalue)
    learner = InvariantONS(bound=checks.positive("B", B), curvature=alpha)
    model = _meta(pruned)(learner, loss, dim, zeta=alpha)
    base_regret = functools.partial(_invariant_ons_regret, dim, alpha, G, eigenvalue)
    return Guarantee(model, alpha, G, base_regret)


def smallest_eigenvalue(gradients: ArrayLike) -> float:
    """Return the `eigenvalue` that `theory.theorem12` needs for given data.

    An expert scores 0 in its first d rounds, and later rounds only raise its eigenvalues. So this
    is the least eigenvalue of the sum of g g' over any d consecutive rows.

    Args:
        gradients: (T, d). Each row's gradient at the score 0, which for `SquaredError` is -2 y x.

    Raises:
        ValueError: some d consecutive gradients are linearly dependent.

    Examples:
        >>> round(ff.theory.smallest_eigenvalue([[3.0, 0.0], [0.0, 2.0], [5.0, 0.0]]), 6)
        4.0
    """
    rows = table("gradients", gradients)
    span = min(rows.shape)
    windows = np.lib.stride_tricks.sliding_window_view(rows, span, axis=0)
    if span == 1:
        singular = np.linalg.norm(rows, axis=1, keepdims=True)
    else:
        singular = np.linalg.svd(windows, compute_uv=False)
    dependent = singular[:, -1] <= 1e-10 * singular[:, 0]
    if dependent.any():
        start = dependent.argmax()
        raise ValueError(f"the gradients in rows {start}:{start + span} are linearly dependent")
    return float(singular.min() ** 2)


def theorem13(
    dim: int,
    *,
    B: float,
    horizon: int,
    radius: float,
    bandwidth: float = 1.0,
    pruned: bool = False,
) -> Guarantee:
    """Return the `Guarantee` of Theorem 13, against functions in a Gaussian kernel's space.

    The loss is `SquaredError`, V_T is in the norm of that space, and G = 4 B. The experts are
    `PKAWV`, clipped to [-B, B], with reg = 1 and the least degree that misses at most
    1 / horizon^2 of k(x, x). With L(n) a bound on ln det(I + K) for any n inputs within the radius,
    which grows no faster than (ln n)^(d+1),

        zeta = 1 / (8 B^2)
        R(n) = B^2 (2 + L(n))

    Args:
        dim: the number of features.
        B: a bound on |y|, and on the comparators' norms.
        horizon: the most rounds for which the bounds hold.
        radius: a bound on |x|.
        bandwidth: that of the `Gaussian` kernel.
        pruned: give `AFLH` in place of `FLH`.

    Examples:
        >>> guarantee = ff.theory.theorem13(1, B=1.0, horizon=100, radius=1.0, pruned=True)
        >>> guarantee.interval_bound(0, 101)
        Traceback (most recent call last):
        ValueError: the bounds hold only up to the horizon, 100 rounds
    """
    B, horizon = checks.positive("B", B), checks.count("horizon", horizon)
    learner = PKAWV(Gaussian(bandwidth), radius=radius, tolerance=horizon**-2, reg=1.0, clip=B)
    zeta = 1 / (8 * B**2)
    model = _meta(pruned)(learner, SquaredError(), dim, zeta=zeta)
    z_squared, degree = (radius / bandwidth) ** 2, learner._taylor_degree()
    base_regret = functools.partial(_pkawv_regret, dim, B, z_squared, degree)
    return Guarantee(model, zeta, 4 * B, base_regret, horizon)


def _meta(pruned: bool) -> Callable[..., FLH | AFLH]:
    """Return the algorithm as the paper states it."""
    if checks.flag("pruned", pruned):
        return functools.partial(AFLH, warm_start=False, retire="drop")
    return functools.partial(FLH, warm_start=False)
