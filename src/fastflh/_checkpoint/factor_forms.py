"""From a factorisation for each expert, as version 2 has, to the forms that save more work.

The engine's nested_factors.pxi, nested_kernel.pxi and wide_portfolio.pxi define those.
"""

import numpy as np

from .._base.typing import Floats, State

_MOST_ROWS_KEPT = 18  # by a portfolio expert, before it forms its matrix


def nest_least_squares(state: State) -> None:
    """Find the rank-one term by which each expert's P exceeds that of the one before."""
    factors, (experts, size) = state["factors"], state["point"].shape
    links, older = np.zeros((experts, 1, size)), _root(factors[0], size)
    for expert in range(1, experts):
        # Where the older P is I, the difference is z z', and its rounding error that of 1.
        root = _root(factors[expert], size)
        ratio = np.linalg.solve(older, root)
        outer = ratio @ ratio.T - np.eye(size)
        largest = outer.diagonal().argmax()
        if outer[largest, largest] > 1e-15:
            links[expert] = older @ outer[largest] / np.sqrt(outer[largest, largest])
        older = root
    state.update(factors=factors[:1], link=links, link_scale=np.ones((experts, 1)))


def nest_kernels(state: State) -> None:
    """Factorise the oldest expert's matrix again, with its rows newest first."""
    from scipy.linalg import solve_triangular

    experts, rows = len(state["born"]), len(state["history"])
    counts, packed = np.split(state["factors"], [experts])
    sizes = counts * (counts + 3) // 2  # Row i has the i entries of L, 1 / D and the innovation.
    if counts[0] != rows or sizes.sum() != len(packed):
        raise ValueError("the experts' rows are not those of the history")
    # An expert's first innovation is its first label, free of the rounding errors of older ones.
    labels, starts = np.zeros(rows), (sizes.cumsum() - sizes).astype(np.int64)
    labels[rows - counts[counts > 0].astype(np.int64)] = packed[starts[counts > 0] + 1]
    is_stored, diagonal = np.tri(rows, rows + 1, 1, bool), np.arange(rows)
    table = np.zeros((rows, rows + 1))
    table[is_stored] = packed[: is_stored.sum()]
    if rows:
        root = np.tril(table[:, :rows], -1) + np.eye(rows)
        root /= np.sqrt(np.maximum(table[diagonal, diagonal], 1e-300))
        factor = np.flip(np.linalg.qr(root[::-1].T, "r"))  # Cholesky's method might fail.
        pivots = factor.diagonal()
        table[:, :rows], table[diagonal, diagonal] = factor / pivots[:, None], pivots**-2
        table[diagonal, diagonal + 1] = solve_triangular(factor.T, labels) / pivots
    state.update(factors=table[is_stored], first_row=rows - counts[:, None])


def invert_portfolios(state: State) -> None:
    """A is the inverse of P, and b is A times the leader."""
    leaders = state.pop("leader")
    experts, size = leaders.shape
    roots = np.linalg.inv([_root(factors, size) for factors in state.pop("factors")])
    state["matrix"] = roots.swapaxes(1, 2) @ roots
    state["target"] = leaders[:, None] @ state["matrix"]
    state["rows"] = np.full((experts, 1), min(size // 2, _MOST_ROWS_KEPT), np.float64)


def _root(factors: Floats, size: int) -> Floats:
    """Return U sqrt(D), from U's columns with D in place of their ones."""
    transposed = np.zeros((size, size))
    transposed[np.tril_indices(size)] = factors
    return np.asarray((np.triu(transposed.T, 1) + np.eye(size)) * np.sqrt(transposed.diagonal()))
