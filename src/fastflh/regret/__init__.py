"""Regret, variation and comparators in hindsight, for the predictions of any algorithm.

Regret is an algorithm's total loss, less that of a comparator: one fixed point for static regret,
and a path of points for dynamic regret. T is the number of rounds, d the dimension, and f_t the
loss in round t. Rows count from 0, and ranges are half-open.

NaN, an infinite loss or a mismatched length raises `ValueError`, so leave out skipped rows first.
Rows are paired by position, so frames whose indexes or order of columns differ are refused too.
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
