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
    """Return V_T, the length of a path: the sum of |path[t] - path[t - 1]|.

    Args:
        path: (T, d), or (T,). The norm is Euclidean, unless a kernel is given.
        kernel: use the norm of this kernel's function space (RKHS). Row t then stands for the
            function sum_j path[t, j] kernel(anchors[j], x).
        anchors: goes with `kernel`: a point for each column of `path`, one per row.

    Examples:
        >>> ff.regret.path_variation([[0.0, 0.0], [3.0, 4.0], [3.0, 5.0]])
        6.0
    """
    return float(_checked_steps(path, kernel, anchors).sum())


def partition(
    path: ArrayLike,
    budget: float,
    *,
    kernel: KernelFunction | None = None,
    anchors: ArrayLike | None = None,
) -> list[tuple[int, int]]:
    """Cut a path into bins within which it moves little, as in the paper's Lemma 6.

    A new bin starts at the row where the variation within the bin would reach `budget`. So each
    bin's variation is below the budget, and there are at most 1 + V_T / budget bins. `path`,
    `kernel` and `anchors` are as in `regret.path_variation`.

    Returns:
        Half-open `(start, stop)` ranges that cover the rows, for `Guarantee.partition_bound`.

    Examples:
        >>> ff.regret.partition([0.0, 1.0, 2.0, 3.0, 4.0], budget=2.0)
        [(0, 2), (2, 4), (4, 5)]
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
    """Return C_T, how much the losses change: the sum of max |f_t(w) - f_(t-1)(w)| over all w.

    Args:
        y: the observations, (T, d) or (T,). The loss is `SquaredDistance`.
        domain: a bounded domain, over which w ranges.

    Examples:
        From w^2 to (w - 1)^2 the change is 1 - 2 w, which is largest at w = -1.

        >>> ff.regret.function_variation([0.0, 1.0], ff.Ball(1.0))
        3.0
    """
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
