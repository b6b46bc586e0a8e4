"""Kernels. Any callable that maps two arrays of rows to their kernel matrix is one too."""

import dataclasses
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.typing import Floats
from .._engine import simd
from .part import Part

KernelFunction: TypeAlias = Callable[[Floats, Floats], ArrayLike]


class Kernel(Part):
    """A positive semi-definite kernel that the engine evaluates without calling Python."""

    def __call__(self, a: ArrayLike, b: ArrayLike) -> Floats:
        """Return the matrix of k(a[i], b[j]).

        Args:
            a: n points, in the shape (n, dim).
            b: m points, in the shape (m, dim).

        Examples:
            >>> ff.Linear()(np.ones((3, 2)), np.ones((5, 2))).shape
            (3, 5)
        """
        a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
        if a.ndim != 2 or a.shape[1:] != b.shape[1:]:
            raise ValueError(
                f"a kernel takes the shapes (n, dim) and (m, dim), not {a.shape} and {b.shape}"
            )
        return self._matrix(a, b)

    def _matrix(self, a: Floats, b: Floats) -> Floats:
        raise NotImplementedError

    def _build(self, dim: int) -> simd.Kernel:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, repr=False)
class Gaussian(Kernel):
    """The kernel k(a, b) = exp(-|a - b|^2 / (2 bandwidth^2)), for smooth functions.

    Args:
        bandwidth: the distance, in the features' units, over which the function changes.

    Examples:
        >>> ff.Gaussian(2.0)([[0.0]], [[0.0], [2.0]]).round(3).tolist()  # 1 and exp(-1/2)
        [[1.0, 0.607]]
    """

    bandwidth: float

    def __post_init__(self) -> None:
        self._check(checks.positive, "bandwidth")

    def _matrix(self, a: Floats, b: Floats) -> Floats:
        return np.exp(-0.5 * _squared_distances(a, b) / self.bandwidth**2)

    def _build(self, dim: int) -> simd.Kernel:
        return simd.Gaussian(dim, self.bandwidth)


@dataclasses.dataclass(frozen=True, repr=False)
class Laplacian(Kernel):
    """The kernel k(a, b) = exp(-|a - b| / bandwidth), in the Euclidean norm, for rough functions.

    Args:
        bandwidth: the distance, in the features' units, over which the function changes.

    Examples:
        >>> ff.Laplacian(5.0)([[0.0, 0.0]], [[3.0, 4.0]]).round(3).tolist()  # exp(-1)
        [[0.368]]
    """

    bandwidth: float

    def __post_init__(self) -> None:
        self._check(checks.positive, "bandwidth")

    def _matrix(self, a: Floats, b: Floats) -> Floats:
        return np.exp(-np.sqrt(_squared_distances(a, b)) / self.bandwidth)

    def _build(self, dim: int) -> simd.Kernel:
        return simd.Laplacian(dim, self.bandwidth)


@dataclasses.dataclass(frozen=True, repr=False)
class Linear(Kernel):
    """The kernel k(a, b) = a.b, with which `KRR` predicts as `Ridge` does.

    Examples:
        >>> ff.Linear()([[1.0, 2.0]], [[3.0, 4.0]]).tolist()
        [[11.0]]
    """

    def _matrix(self, a: Floats, b: Floats) -> Floats:
        return a @ b.T

    def _build(self, dim: int) -> simd.Kernel:
        return simd.Polynomial(dim, 1, 0.0)


@dataclasses.dataclass(frozen=True, repr=False)
class Polynomial(Kernel):
    """The kernel k(a, b) = (a.b + offset)^degree, for polynomials in the features.

    Args:
        degree: a whole number, 1 or more.
        offset: 0 or more. With 0, there are no terms of a lower degree.

    Examples:
        >>> ff.Polynomial(2)([[1.0, 2.0]], [[3.0, 4.0]]).tolist()
        [[144.0]]
    """

    degree: int
    offset: float = dataclasses.field(default=1.0, kw_only=True)

    def __post_init__(self) -> None:
        self._check(checks.count, "degree")
        self._check(checks.non_negative, "offset")

    def _matrix(self, a: Floats, b: Floats) -> Floats:
        return (a @ b.T + self.offset) ** self.degree

    def _build(self, dim: int) -> simd.Kernel:
        return simd.Polynomial(dim, self.degree, self.offset)


def _squared_distances(a: Floats, b: Floats) -> Floats:
    # Differences first: |a|^2 + |b|^2 - 2 a.b cancels for points far from the origin.
    total = np.zeros((len(a), len(b)))
    for column_a, column_b in zip(a.T, b.T, strict=True):
        total += np.subtract.outer(column_a, column_b) ** 2
    return total
