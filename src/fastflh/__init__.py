"""Online learning under drift: Follow-the-Leading-History in vectorised Cython."""

from . import datasets, regret, streams
from ._domains import Ball, Box, Simplex
from ._kernel_learners import KAWV, KRR, PKAWV
from ._kernels import Gaussian, Laplacian, Linear, Polynomial
from ._learners import OGD, ONS, VAW, InvariantONS, PortfolioONS, Ridge
from ._losses import Custom, CustomScore, Logistic, LogWealth, SquaredDistance, SquaredError

__version__ = "1.0.0"

__all__ = [
    "KAWV",
    "KRR",
    "OGD",
    "ONS",
    "PKAWV",
    "VAW",
    "Ball",
    "Box",
    "Custom",
    "CustomScore",
    "Gaussian",
    "InvariantONS",
    "Laplacian",
    "Linear",
    "LogWealth",
    "Logistic",
    "Polynomial",
    "PortfolioONS",
    "Ridge",
    "Simplex",
    "SquaredDistance",
    "SquaredError",
    "datasets",
    "regret",
    "streams",
]
