"""Bounds on penalised regret. `log_det` is ln det(I + K / reg), as `regret.log_det` gives it."""

import math

from .._base import checks


def proposition15(log_det: float, *, B: float) -> float:
    """Return 4 B^2 log_det: the most `regret.penalized` that `KRR` with `clip=B` can have.

    For `KAWV` a quarter of it holds.

    Args:
        log_det: ln det(I + K / reg), as `regret.log_det` gives it.
        B: labels lie in [-B, B].

    Examples:
        >>> X, y, kernel = [[0.0], [1.0]], [1.0, -1.0], ff.Gaussian(1.0)
        >>> plays = ff.Single(ff.KRR(kernel, clip=1.0), ff.SquaredError(), 1).run(X, y).predictions
        >>> bound = ff.theory.proposition15(ff.regret.log_det(X, kernel), B=1.0)
        >>> ff.regret.penalized(plays, X, y, kernel) <= bound
        True
    """
    return 4 * checks.positive("B", B) ** 2 * checks.non_negative("log_det", log_det)


def theorem16(
    log_det: float, rounds: int, *, B: float | None = None, reg: float = 1.0, kappa: float = 1.0
) -> float:
    """Return a lower bound: a `regret.penalized` that some labels force on any algorithm.

    At the default `B` it is log_det + 2 ln(1 - 1 / T), and it scales with B^2. It is a worst case,
    so it need not hold on a given sequence. `rounds`, `reg` and `kappa` are as in
    `theory.theorem16_label_bound`, which gives that default.

    Args:
        log_det: ln det(I + K / reg), as `regret.log_det` gives it.
        B: labels lie in [-B, B].

    Examples:
        >>> round(ff.theory.theorem16(10.0, 100), 2)  # 10 + 2 ln 0.99
        9.98
    """
    natural = theorem16_label_bound(rounds, reg=reg, kappa=kappa)
    scale = 1.0 if B is None else (checks.positive("B", B) / natural) ** 2
    return scale * (checks.non_negative("log_det", log_det) + 2 * math.log1p(-1 / rounds))


def theorem16_label_bound(rounds: int, *, reg: float = 1.0, kappa: float = 1.0) -> float:
    """Return the bound B on Theorem 16's labels, with B^2 = 4 (1 + kappa^2 / reg) ln T.

    Labels drawn from N(0, I + K / reg), as in `GaussianProcess`, all lie in [-B, B] with a
    probability of at least 1 - 1 / T.

    Args:
        rounds: T, which is 2 or more.
        reg: the weight of the penalty on a function's squared norm.
        kappa: a bound on the kernel, with k(x, x) <= kappa^2.

    Examples:
        >>> round(ff.theory.theorem16_label_bound(100), 2)  # sqrt(8 ln 100)
        6.07
    """
    variance = 1 + checks.positive("kappa", kappa) ** 2 / checks.positive("reg", reg)
    return math.sqrt(4 * variance * math.log(checks.whole("rounds", rounds, 2)))
