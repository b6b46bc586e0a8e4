"""Regret, variation and comparators in hindsight, for any sequence of plays.

`plays` is what a model predicts, a row per round: points for a loss without features, scores for
one with features, and probabilities for `Logistic`. `loss` defaults to `SquaredError` when `X` is
given and to `SquaredDistance` when it is not. T is the number of rounds and d the dimension.
"""

from .._base.description import publish as _publish
from ._best_path import best_path
from ._curves import dynamic, losses, static
from ._hindsight import best_fixed
from ._intervals import WorstIntervals, on_intervals, worst_intervals
from ._penalized import effective_dimension, log_det, penalized
from ._variation import function_variation, partition, path_variation

__all__ = [
    "WorstIntervals",
    "best_fixed",
    "best_path",
    "dynamic",
    "effective_dimension",
    "function_variation",
    "log_det",
    "losses",
    "on_intervals",
    "partition",
    "path_variation",
    "penalized",
    "static",
    "worst_intervals",
]

_publish(__name__)
