"""The algorithms that Baby, Hasson and Wang compare FLH with. Each is a compiled `Model`.

Their definitions and tuning rules have not been checked against the original papers. Compare these
docstrings with the papers before you publish a comparison.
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
