"""The reference implementation: every model in plain numpy, to be read beside the paper.

A reference model takes the same arguments and the same parts as its namesake, and gives the same
answers up to rounding. It keeps an object per expert, solves each linear system directly, and
shares no arithmetic with the engine, so each is a check on the other.

These models are for reading and testing. They are hundreds of times slower than the engine, less
accurate on ill-conditioned data, unaware of threads, and they do not enforce `memory_limit`.
"""

from .._base.description import publish as _publish
from ._composed import AFLH, FLH, Single
from ._ready import Classifier, KernelRegressor, Regressor, Tracker
from ._rivals import Ader, DiscountedOGD, DiscountedONS, RestartedOGD

__all__ = [
    "AFLH",
    "FLH",
    "Ader",
    "Classifier",
    "DiscountedOGD",
    "DiscountedONS",
    "KernelRegressor",
    "Regressor",
    "RestartedOGD",
    "Single",
    "Tracker",
]

_publish(__name__)
