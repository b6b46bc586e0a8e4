"""The algorithms that Baby, Hasson and Wang compare FLH with, compiled, with the same protocol.

`loss`, `dim`, `domain`, `delay`, `on_missing` and `memory_limit` are as in `FLH`.
"""

from .._base.description import publish as _publish
from ._models import Ader, DiscountedOGD, DiscountedONS, RestartedOGD
from ._tuning import discount_for, discount_grid, period_for

__all__ = [
    "Ader",
    "DiscountedOGD",
    "DiscountedONS",
    "RestartedOGD",
    "discount_for",
    "discount_grid",
    "period_for",
]

_publish(__name__)
