"""The four dynamic-regret theorems: each is a base learner, a rate zeta and a static bound R(n)."""

import functools
import math

import numpy as np
from numpy.typing import ArrayLike

from .. import _parts
from .._composed import AFLH, FLH
from .._domains import Domain
from .._geometry import diameter
from .._kernel_learners import PKAWV
from .._kernels import Gaussian
from .._learners import OGD, ONS, InvariantONS
from .._losses import Loss, SquaredError
from .._typing import Floats
from ..regret._inputs import table
from ._guarantee import Guarantee


def theorem5(
    loss: Loss, dim: int, *, H: float, G: float, domain: Domain | None = None, pruned: bool = False
) -> Guarantee:
    """For H-strongly convex losses whose gradients have norm at most G.

    The experts are OGD with the step 1 / (H age), zeta = H / G^2, and
    R(n) = G^2 (1 + ln n) / (2 H).
    """
    H, G = _parts.positive("H", H), _parts.positive("G", G)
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
    alpha, G = _parts.positive("alpha", alpha), _parts.positive("G", G)
    D = diameter(domain, _parts.count("dim", dim), at_most=D)
    gamma = min(alpha, 1 / (4 * G * D)) / 2 if gamma is None else _parts.positive("gamma", gamma)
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
    alpha, G = _parts.positive("alpha", alpha), _parts.positive("G", G)
    if eigenvalue is not None:
        eigenvalue = _parts.positive("eigenvalue", eigenvalue)
    learner = InvariantONS(bound=_parts.positive("B", B), curvature=alpha)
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
    B, horizon = _parts.positive("B", B), _parts.count("horizon", horizon)
    learner = PKAWV(Gaussian(bandwidth), radius=radius, tolerance=horizon**-2, reg=1.0, clip=B)
    zeta = 1 / (8 * B**2)
    model = _meta(pruned)(learner, SquaredError(), dim, zeta=zeta)
    reach, degree = (radius / bandwidth) ** 2, learner._taylor_degree()
    base_regret = functools.partial(_pkawv_regret, dim, B, reach, degree)
    return Guarantee(model, zeta, 4 * B, base_regret, horizon)


def _meta(pruned: bool) -> type[FLH] | type[AFLH]:
    return AFLH if _parts.flag("pruned", pruned) else FLH


def _ogd_regret(zeta: float, rounds: Floats) -> Floats:
    return np.asarray((1 + np.log(rounds)) / (2 * zeta))


def _ons_regret(dim: int, gamma: float, loss_range: float, rounds: Floats) -> Floats:
    log_det: Floats = dim * np.log1p(rounds * (gamma * loss_range) ** 2 / dim)
    return (1 + log_det) / (2 * gamma)


def _invariant_ons_regret(
    dim: int, alpha: float, G: float, eigenvalue: float | None, rounds: Floats
) -> Floats:
    if eigenvalue is None:
        raise ValueError("Theorem 12's bounds need eigenvalue=; see theory.smallest_eigenvalue")
    pairs = dim * (dim + 1) / 2
    return (dim + pairs * np.log1p(rounds * G**2 / (pairs * eigenvalue))) / (2 * alpha)


def _pkawv_regret(dim: int, B: float, reach: float, degree: int, rounds: Floats) -> Floats:
    """B^2 each for the comparator's penalty and for the truncation, and B^2 ln det(I + K).

    K is the sum of one matrix per Taylor degree k, and ln det(I + .) is subadditive. The k-th has
    the rank C(k + d - 1, k) and the diagonal Poisson(k; |x / bandwidth|^2), and a matrix of rank r
    and trace s has ln det(I + .) <= r ln(1 + s / r).
    """
    from scipy.special import gammainc

    log_det = rounds * float(gammainc(degree + 1, reach))
    for k in range(degree + 1):
        rank, mean = math.comb(k + dim - 1, k), min(k, reach)
        share = math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) if k else 1.0
        log_det = log_det + rank * np.log1p(rounds * share / rank)
    return B**2 * (2 + log_det)
