"""Bounds on penalised regret. `log_det` is ln det(I + K / reg), as `regret.log_det` gives it."""

import math

from .._base import checks


def proposition15(log_det: float, *, B: float) -> float:
    """Return 4 B^2 log_det: clipped KRR's most penalised regret on labels in [-B, B].

    For `KAWV` a quarter of it holds.
    """
    return 4 * checks.positive("B", B) ** 2 * checks.non_negative("log_det", log_det)


def theorem16(
    log_det: float, rounds: int, *, B: float | None = None, reg: float = 1.0, kappa: float = 1.0
) -> float:
    """Return a penalised regret that, for every algorithm, some labels in [-B, B] force.

    It is log_det + 2 ln(1 - 1 / T) at the default B, which is `theorem16_label_bound`, and it
    scales with B^2. It is a worst case, so it need not hold on a given sequence.
    """
    natural = theorem16_label_bound(rounds, reg=reg, kappa=kappa)
    scale = 1.0 if B is None else (checks.positive("B", B) / natural) ** 2
    return scale * (checks.non_negative("log_det", log_det) + 2 * math.log1p(-1 / rounds))


def theorem16_label_bound(rounds: int, *, reg: float = 1.0, kappa: float = 1.0) -> float:
    """Return the B with B^2 = 4 (1 + kappa^2 / reg) ln T, where k(x, x) <= kappa^2.

    Labels drawn from N(0, I + K / reg) all lie in [-B, B] with probability at least 1 - 1 / T.
    """
    variance = 1 + checks.positive("kappa", kappa) ** 2 / checks.positive("reg", reg)
    return math.sqrt(4 * variance * math.log(checks.whole("rounds", rounds, 2)))
