"""Kernel matrices for analysis and simulation, checked because a kernel may be a user's own."""

import numpy as np

from .._base import checks
from .._base.typing import Floats
from .kernels import KernelFunction

_ROUNDING = 1e-9


def kernel_matrix(kernel: KernelFunction, a: Floats, b: Floats) -> Floats:
    """Return the matrix of kernel(a[i], b[j])."""
    checks.function("kernel", kernel)
    matrix = np.asarray(kernel(a, b), dtype=np.float64)
    if matrix.shape != (len(a), len(b)):
        raise ValueError(f"the kernel returned the shape {matrix.shape}, not {(len(a), len(b))}")
    if not np.isfinite(matrix).all():
        raise ValueError("the kernel returned NaN or infinity")
    return matrix


def gram_matrix(kernel: KernelFunction, points: Floats) -> Floats:
    """Return the kernel matrix of `points` with themselves."""
    matrix = kernel_matrix(kernel, points, points)
    if np.abs(matrix - matrix.T).max() > _ROUNDING * np.abs(np.diagonal(matrix)).max():
        raise ValueError("the kernel is not symmetric and positive semi-definite")
    return matrix


def kernel_spectrum(kernel: KernelFunction, points: Floats) -> tuple[Floats, Floats]:
    """Return the Gram matrix's eigenvalues, ascending and none below 0, and its eigenvectors."""
    values, vectors = np.linalg.eigh(gram_matrix(kernel, points))
    if values[0] < -_ROUNDING * values[-1]:
        raise ValueError(
            f"the kernel is not positive semi-definite: an eigenvalue is {values[0]:g}"
        )
    return np.maximum(values, 0.0), vectors
