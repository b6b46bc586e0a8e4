"""How much a problem changes: the variation of a path or of the losses. All take linear time."""

import itertools

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.typing import Floats
from .._parts.domains import Domain
from .._parts.geometry import check_domain, is_bounded, support
from .._parts.gram import kernel_spectrum
from .._parts.kernels import KernelFunction
from ._inputs import table

_ROWS_PER_BATCH = 2**16


def path_variation(
    path: ArrayLike, *, kernel: KernelFunction | None = None, anchors: ArrayLike | None = None
) -> float:
    """Return V_T, the sum of |path[t] - path[t - 1]|.

    The norm is Euclidean. With `kernel` and `anchors` it is the RKHS norm, and a row stands for
    the function sum_j path[t, j] kernel(anchors[j], x).
    """
    return float(_checked_steps(path, kernel, anchors).sum())


def partition(
    path: ArrayLike,
    budget: float,
    *,
    kernel: KernelFunction | None = None,
    anchors: ArrayLike | None = None,
) -> list[tuple[int, int]]:
    """Return Lemma 6's bins, as half-open `(start, stop)` row ranges that cover the path.

    A new bin starts at the row where the variation within the bin would reach `budget`. So each
    bin's variation is below the budget, and there are at most 1 + V_T / budget bins. `kernel` and
    `anchors` are as in `path_variation`.
    """
    budget = checks.positive("budget", budget)
    steps = _checked_steps(path, kernel, anchors)
    edges, spent = [0], 0.0
    for first in range(0, len(steps), _ROWS_PER_BATCH):
        for row, step in enumerate(steps[first : first + _ROWS_PER_BATCH].tolist(), first + 1):
            spent += step
            if spent >= budget:
                edges.append(row)
                spent = 0.0
    return list(itertools.pairwise([*edges, len(steps) + 1]))


def function_variation(y: ArrayLike, domain: Domain) -> float:
    """Return C_T, the sum of sup |f_t(w) - f_(t-1)(w)| over the domain, for `SquaredDistance`."""
    targets = table("y", y)
    check_domain(domain, targets.shape[1])
    if not is_bounded(domain):
        raise ValueError(f"C_T needs a bounded domain, not {domain!r}")
    total = 0.0
    for first in range(0, len(targets) - 1, _ROWS_PER_BATCH):
        rows = targets[first : first + _ROWS_PER_BATCH + 1]
        # The difference is affine in w: it is at_origin - 2 w.move.
        move = np.diff(rows, axis=0)
        at_origin = np.einsum("ij,ij->i", move, rows[1:] + rows[:-1])
        rise, fall = 2 * support(domain, -move) + at_origin, 2 * support(domain, move) - at_origin
        total += np.maximum(rise, fall).sum()
    return float(total)


def step_lengths(path: Floats, basis: Floats | None = None) -> Floats:
    """Return the norm of each step, after a change of `basis` if one is given."""
    lengths = np.empty(len(path) - 1)
    for first in range(0, len(lengths), _ROWS_PER_BATCH):
        steps = np.diff(path[first : first + _ROWS_PER_BATCH + 1], axis=0)
        if basis is not None:
            steps = steps @ basis
        lengths[first : first + _ROWS_PER_BATCH] = np.sqrt(np.einsum("ij,ij->i", steps, steps))
    return lengths


def _checked_steps(
    path: ArrayLike, kernel: KernelFunction | None, anchors: ArrayLike | None
) -> Floats:
    if kernel is None and anchors is None:
        return step_lengths(table("path", path))
    if kernel is None or anchors is None:
        raise ValueError("the RKHS norm needs both kernel= and anchors=")
    values, vectors = kernel_spectrum(kernel, table("anchors", anchors))
    return step_lengths(table("path", path, columns=len(values)), vectors * np.sqrt(values))
