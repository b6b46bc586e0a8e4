"""Online learning under drift: Follow-the-Leading-History in vectorised Cython."""

from . import datasets, regret, rivals, streams, theory
from ._bank import Bank
from ._composed import AFLH, FLH, Single
from ._domains import Ball, Box, Simplex
from ._engine import instruction_set
from ._kernel_learners import KAWV, KRR, PKAWV
from ._kernels import Gaussian, Laplacian, Linear, Polynomial
from ._learners import OGD, ONS, VAW, InvariantONS, PortfolioONS, Ridge
from ._losses import Custom, CustomScore, Logistic, LogWealth, SquaredDistance, SquaredError
from ._model import Model
from ._native import Status
from ._ready import Classifier, KernelRegressor, Regressor, Tracker
from ._result import Experts, Result
from ._storage.checkpoint import load
from ._storage.description import rebuild as _rebuild  # noqa: F401 (pickles call it)
from ._sweep import sweep

__version__ = "1.0.0"

__all__ = [
    "AFLH",
    "FLH",
    "KAWV",
    "KRR",
    "OGD",
    "ONS",
    "PKAWV",
    "VAW",
    "Ball",
    "Bank",
    "Box",
    "Classifier",
    "Custom",
    "CustomScore",
    "Experts",
    "Gaussian",
    "InvariantONS",
    "KernelRegressor",
    "Laplacian",
    "Linear",
    "LogWealth",
    "Logistic",
    "Model",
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
    "datasets",
    "instruction_set",
    "load",
    "regret",
    "rivals",
    "streams",
    "sweep",
    "theory",
]
