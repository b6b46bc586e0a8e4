"""Online learning under drift: Follow-the-Leading-History in vectorised Cython."""

from . import datasets, regret, rivals, streams, theory
from ._base.description import publish as _publish
from ._base.description import rebuild as _rebuild  # noqa: F401 (pickles call it)
from ._engine import drive as _drive
from ._engine import instruction_set
from ._many.bank import Bank
from ._many.compare import compare
from ._many.panel import Panel
from ._many.sweep import sweep
from ._models.composed import AFLH, FLH, Single
from ._models.loading import load
from ._models.model import Model
from ._models.pointers import Status, get_include
from ._models.ready import Classifier, KernelRegressor, Regressor, Tracker
from ._models.result import Experts, Forecast, Result
from ._moved import keep_old_paths as _keep_old_paths
from ._parts.custom_learner import CustomLearner
from ._parts.domains import Ball, Box, Simplex
from ._parts.kernel_learners import KAWV, KRR, PKAWV
from ._parts.kernels import Gaussian, Laplacian, Linear, Polynomial
from ._parts.learners import OGD, ONS, VAW, InvariantONS, PortfolioONS, Ridge
from ._parts.losses import (
    Absolute,
    Custom,
    CustomScore,
    Logistic,
    LogWealth,
    Pinball,
    SquaredDistance,
    SquaredError,
)

__version__ = "2.0.0"

__all__ = [
    "AFLH",
    "FLH",
    "KAWV",
    "KRR",
    "OGD",
    "ONS",
    "PKAWV",
    "VAW",
    "Absolute",
    "Ball",
    "Bank",
    "Box",
    "Classifier",
    "Custom",
    "CustomLearner",
    "CustomScore",
    "Experts",
    "Forecast",
    "Gaussian",
    "InvariantONS",
    "KernelRegressor",
    "Laplacian",
    "Linear",
    "LogWealth",
    "Logistic",
    "Model",
    "Panel",
    "Pinball",
    "Polynomial",
    "PortfolioONS",
    "Regressor",
    "Result",
    "Ridge",
    "Simplex",
    "Single",
    "SquaredDistance",
    "SquaredError",
    "Status",
    "Tracker",
    "compare",
    "datasets",
    "get_include",
    "instruction_set",
    "load",
    "regret",
    "rivals",
    "streams",
    "sweep",
    "theory",
]

# A module that cimports fastflh finds here the function that __init__.pxd declares.
__pyx_capi__ = {"_call": _drive.__pyx_capi__["call_from_cython"]}

_publish(__name__)
_keep_old_paths()
