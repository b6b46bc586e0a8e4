"""The four dynamic-regret theorems: each is a base learner, a rate zeta and a static bound R(n)."""

import functools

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
    """For H-strongly convex losses whose gradients have norm at most G.

    The experts are OGD with the step 1 / (H age), zeta = H / G^2, and
    R(n) = G^2 (1 + ln n) / (2 H).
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
    """For losses with exp(-alpha f) concave and gradients of norm at most G, in a bounded domain.

    The experts are ONS with eps = 1 / (gamma D)^2, zeta = alpha, and
    R(n) = (1 + d ln(1 + n (gamma G D)^2 / d)) / (2 gamma).

    `D` defaults to the domain's diameter, and `gamma` to min(alpha, 1 / (4 G D)) / 2. Any `gamma`
    with f(u) >= f(w) + g.(u - w) + gamma (g.(u - w))^2 / 2 will do, and a larger one has a smaller
    bound. For the squared losses, `gamma=alpha` is valid.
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
    """Against all weights whose scores stay in [-B, B] on every row, however large their norm.

    On [-B, B] the loss must have l(u) >= l(z) + l'(z) (u - z) + alpha (l'(z) (u - z))^2 / 2, and
    |l'| |x| <= G. The experts are `InvariantONS`, zeta = alpha, and with p = d (d + 1) / 2,
    R(n) = (d + p ln(1 + n G^2 / (p eigenvalue))) / (2 alpha).

    Only the bounds need `eigenvalue`: a floor under the non-zero eigenvalues of every expert's sum
    of g g'. `smallest_eigenvalue` finds one from the data.
    """
    alpha, G = checks.positive("alpha", alpha), checks.positive("G", G)
    if eigenvalue is not None:
        eigenvalue = checks.positive("eigenvalue", eigenvalue)
    learner = InvariantONS(bound=checks.positive("B", B), curvature=alpha)
    model = _meta(pruned)(learner, loss, dim, zeta=alpha)
    base_regret = functools.partial(_invariant_ons_regret, dim, alpha, G, eigenvalue)
    return Guarantee(model, alpha, G, base_regret)


def smallest_eigenvalue(gradients: ArrayLike) -> float:
    """Return Theorem 12's `eigenvalue`, from each row's gradient at the score 0.

    For `SquaredError` these are -2 y x. Any d consecutive ones must be linearly independent. An
    expert then scores 0 in its first d rounds, and later rounds only raise its eigenvalues.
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
    """Against functions of norm at most B in a Gaussian kernel's space, under `SquaredError`.

    It needs |y| <= B and |x| <= radius, for at most `horizon` rounds. V_T is in the RKHS norm, and
    G = 4 B. The experts are `PKAWV`, clipped to [-B, B], with reg = 1 and the least degree that
    misses at most 1 / horizon^2 of k(x, x). zeta = 1 / (8 B^2), and R(n) = B^2 (2 + L(n)), where
    L(n) bounds ln det(I + K) for any n inputs within the radius.
    """
    B, horizon = checks.positive("B", B), checks.count("horizon", horizon)
    learner = PKAWV(Gaussian(bandwidth), radius=radius, tolerance=horizon**-2, reg=1.0, clip=B)
    zeta = 1 / (8 * B**2)
    model = _meta(pruned)(learner, SquaredError(), dim, zeta=zeta)
    reach, degree = (radius / bandwidth) ** 2, learner._taylor_degree()
    base_regret = functools.partial(_pkawv_regret, dim, B, reach, degree)
    return Guarantee(model, zeta, 4 * B, base_regret, horizon)


def _meta(pruned: bool) -> type[FLH] | type[AFLH]:
    return AFLH if checks.flag("pruned", pruned) else FLH
