"""The rivals' settings, from what is known in advance about a problem."""

import math
from collections.abc import Sequence
from typing import Any

from .._base import checks


def period_for(horizon: int, variation: float, *, strongly_convex: bool = True) -> int:
    """Return the period of `RestartedOGD` for a problem whose variation is known.

    Args:
        horizon: the number of rounds T. The period is rounded up, and is at most T.
        variation: C_T, as `regret.function_variation` gives it.
        strongly_convex: True gives sqrt(T ln T / C_T). False, for a loss that is only convex,
            gives (T / C_T)^(2/3).

    Examples:
        >>> ff.rivals.period_for(1000, 10.0)  # sqrt(100 ln 1000) is 26.3.
        27
    """
    horizon = checks.whole("horizon", horizon, 2)
    calm = horizon / max(checks.non_negative("variation", variation), checks.SMALLEST)
    if checks.flag("strongly_convex", strongly_convex):
        return min(horizon, math.ceil(math.sqrt(calm * math.log(horizon))))
    return min(horizon, math.ceil(calm ** (2 / 3)))


def discount_for(horizon: int, variation: float, *, D: float) -> float:
    """Return the discount of `DiscountedOGD` or `DiscountedONS` for a known variation.

    It is at least 1/2, and otherwise

        1 - sqrt(max(V_T, ln(T)^2 / T) / (D T)) / 2

    Args:
        horizon: the number of rounds T.
        variation: V_T, as `regret.path_variation` gives it.
        D: the domain's diameter. Yuan and Lamperski write 2 D in its place, because their D is the
            largest norm in the domain.

    Examples:
        >>> round(ff.rivals.discount_for(10_000, 8.0, D=2.0), 6)
        0.99
    """
    return 1 - _forgetting(horizon, variation, D)


def discount_grid(horizon: int, *, D: float) -> tuple[float, ...]:
    """Return discounts to mix when the variation is unknown: 1, then a grid that ends at 1/2.

    The grid starts at the discount for no variation, and 1 - discount doubles at each step.
    `horizon` and `D` are as in `rivals.discount_for`.

    Examples:
        >>> grid = ff.rivals.discount_grid(100, D=2.0)  # ln(100) / (200 sqrt(2)) is 0.016.
        >>> np.round(grid, 3).tolist()
        [1.0, 0.984, 0.967, 0.935, 0.87, 0.739, 0.5]
    """
    least = _forgetting(horizon, 0.0, D)
    doublings = math.ceil(math.log2(0.5 / least))
    return (1.0, *(1 - min(0.5, least * 2**k) for k in range(doublings + 1)))


def _forgetting(horizon: int, variation: float, D: float) -> float:
    horizon, D = checks.whole("horizon", horizon, 2), checks.positive("D", D)
    variation = max(checks.non_negative("variation", variation), math.log(horizon) ** 2 / horizon)
    return min(0.5, math.sqrt(variation / (D * horizon)) / 2)


def check_discount(discount: float | Sequence[float], zeta: float | None) -> dict[str, Any]:
    """Return both settings, checked: one discount alone, or several with a rate to mix them."""
    discount = checks.coordinates("discount", discount, checks.fraction)
    if discount == ():
        raise ValueError("discount is empty")
    if isinstance(discount, tuple) != (zeta is not None):
        raise ValueError("zeta= mixes a sequence of discounts: give both, or one discount alone")
    return {"discount": discount, "zeta": None if zeta is None else checks.positive("zeta", zeta)}
