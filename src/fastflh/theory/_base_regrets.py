"""R(n), each base learner's static regret over n rounds. Pickles hold these functions' names."""

import math

import numpy as np

from .._base.typing import Floats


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


def _pkawv_regret(dim: int, B: float, z_squared: float, degree: int, rounds: Floats) -> Floats:
    """B^2 each for the comparator's penalty and for the truncation, and B^2 ln det(I + K).

    K is the sum of one matrix per Taylor degree k, and ln det(I + .) is subadditive. The k-th has
    the rank C(k + d - 1, k) and the diagonal Poisson(k; |x / bandwidth|^2), and a matrix of rank r
    and trace s has ln det(I + .) <= r ln(1 + s / r).
    """
    from scipy.special import gammainc

    log_det = rounds * float(gammainc(degree + 1, z_squared))
    for k in range(degree + 1):
        rank, mean = math.comb(k + dim - 1, k), min(k, z_squared)
        share = math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) if k else 1.0
        log_det = log_det + rank * np.log1p(rounds * share / rank)
    return B**2 * (2 + log_det)
