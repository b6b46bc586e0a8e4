"""The rivals' settings, from what is known in advance about a problem."""

import math
from collections.abc import Sequence
from typing import Any

from .._base import checks


def period_for(horizon: int, variation: float, *, strongly_convex: bool = True) -> int:
    """Return `RestartedOGD`'s period for a known function variation C_T.

    It is sqrt(T ln T / C_T) for strongly convex losses and (T / C_T)^(2/3) for convex ones, rounded
    up, and at most T.
    """
    horizon = checks.whole("horizon", horizon, 2)
    calm = horizon / max(checks.non_negative("variation", variation), checks.SMALLEST)
    if checks.flag("strongly_convex", strongly_convex):
        return min(horizon, math.ceil(math.sqrt(calm * math.log(horizon))))
    return min(horizon, math.ceil(calm ** (2 / 3)))


def discount_for(horizon: int, variation: float, *, D: float) -> float:
    """Return the discount for a known path variation V_T, in a domain of diameter D.

    It is 1 - sqrt(max(V_T, ln(T)^2 / T) / (D T)) / 2, and at least 1/2. Yuan and Lamperski write
    2 D in place of D, because their D is the largest norm in the domain.
    """
    return 1 - _forgetting(horizon, variation, D)


def discount_grid(horizon: int, *, D: float) -> tuple[float, ...]:
    """Return discounts to mix when V_T is unknown: 1, and a doubling grid of 1 - discount.

    The grid starts at the discount for V_T = 0 and ends at 1/2. D is the domain's diameter.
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
