"""Regret against a whole RKHS. With K the kernel matrix, each takes O(T^3) time, O(T^2) memory."""

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.typing import Floats
from .._io.frames import check_aligned
from .._models.model import DEFAULT_MEMORY_LIMIT
from .._parts.gram import gram_matrix
from .._parts.kernels import KernelFunction
from ._inputs import column, table

_MATRICES_HELD = 3


def penalized(
    predictions: ArrayLike,
    X: ArrayLike,
    y: ArrayLike,
    kernel: KernelFunction,
    *,
    reg: float = 1.0,
    memory_limit: float = DEFAULT_MEMORY_LIMIT,
) -> float:
    """Return the regret against all functions of a kernel's space: the paper's Definition 14.

    That is the total squared error of the predictions, less the least of loss(f) + reg |f|^2 over
    the functions f. With K the kernel matrix, that least value is y' (I + K / reg)^-1 y. The cost,
    `X`, `kernel`, `reg` and `memory_limit` are as in `regret.log_det`.

    Args:
        predictions: (T,).
        y: the labels, (T,).

    Examples:
        Predicting 0 for the label 2 loses 4, and the best function loses 4 / (1 + 1).

        >>> round(ff.regret.penalized([0.0], [[1.0]], [2.0], ff.Linear()), 6)
        2.0
    """
    from scipy.linalg import solve_triangular

    check_aligned(predictions=predictions, X=X, y=y)
    labels = column("y", y)
    errors = column("predictions", predictions, len(labels)) - labels
    factor = _factor(table("X", X, len(labels)), kernel, reg, memory_limit)
    whitened = solve_triangular(factor, labels, lower=True)
    return float(errors @ errors - whitened @ whitened)


def log_det(
    X: ArrayLike,
    kernel: KernelFunction,
    *,
    reg: float = 1.0,
    memory_limit: float = DEFAULT_MEMORY_LIMIT,
) -> float:
    """Return ln det(I + K / reg), on which the kernel learners' regret bounds depend.

    K is the kernel matrix of the rows. It takes O(T^3) time and O(T^2) memory.

    Args:
        X: the features, (T, d).
        kernel: a kernel, or a function of your own as in `KRR`.
        reg: the positive weight of the penalty on a function's squared norm.
        memory_limit: the bytes beyond which it raises `MemoryError`. The default allows about
            9,400 rows.

    Examples:
        >>> round(ff.regret.log_det(np.eye(3), ff.Linear()), 3)  # 3 ln 2
        2.079
    """
    return 2 * float(np.log(np.diagonal(_factor(table("X", X), kernel, reg, memory_limit))).sum())


def effective_dimension(
    X: ArrayLike,
    kernel: KernelFunction,
    *,
    reg: float = 1.0,
    memory_limit: float = DEFAULT_MEMORY_LIMIT,
) -> float:
    """Return the trace of K (K + reg I)^-1: about how many parameters kernel ridge regression fits.

    The cost, `X`, `kernel`, `reg` and `memory_limit` are as in `regret.log_det`.

    Examples:
        >>> round(ff.regret.effective_dimension(np.eye(3), ff.Linear()), 6)  # 3 / (1 + reg)
        1.5
    """
    from scipy.linalg import solve_triangular

    factor = _factor(table("X", X), kernel, reg, memory_limit)
    inverse = solve_triangular(factor, np.eye(len(factor)), lower=True)
    return float((1 - np.einsum("ij,ij->j", inverse, inverse)).sum())


def _factor(X: Floats, kernel: KernelFunction, reg: float, memory_limit: float) -> Floats:
    """Return the lower Cholesky factor of I + K / reg."""
    from scipy.linalg import LinAlgError, cholesky

    reg = checks.positive("reg", reg)
    needed = _MATRICES_HELD * 8 * len(X) ** 2
    if needed > checks.positive("memory_limit", memory_limit):
        raise MemoryError(
            f"the kernel matrix of {len(X):,} rows needs {needed:.3g} bytes, and memory_limit is "
            f"{memory_limit:.3g}; use fewer rows, or raise the limit"
        )
    matrix = gram_matrix(kernel, X) / reg
    matrix[np.diag_indices(len(X))] += 1.0
    try:
        return np.asarray(cholesky(matrix, lower=True, overwrite_a=True), np.float64)
    except LinAlgError:
        raise ValueError(
            "I + K / reg is not positive definite: either the kernel is not, "
            f"or reg={reg:g} is too small for float64"
        ) from None
