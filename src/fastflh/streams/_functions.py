"""Streams whose labels come from a function in a kernel's space. Inputs lie in the unit ball."""

import dataclasses
import math
from collections.abc import Iterator

import numpy as np

from .._base import checks
from .._base.typing import Floats
from .._parts.gram import kernel_matrix, kernel_spectrum
from .._parts.kernels import Gaussian, KernelFunction
from ._stream import PacedStream, Sample, Stream, in_ball, moves_made

_ANCHORS = 8
_DEFAULT_KERNEL = Gaussian(0.5)


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class DriftingFunction(PacedStream):
    """A nonlinear regression whose function turns along a circle in a kernel's space (RKHS).

    Features are uniform in the unit ball. The function has the RKHS norm `radius`, and in round t
    it is

        sum_j path[t, j] kernel(anchors[j], x)

    `rounds`, `dim`, `seed`, `noise` and `bounded` are as in `Stream`.

    Args:
        variation: the sum of the RKHS norms of its steps, exactly.
        moves: the number of equal and evenly spaced steps, by default one a round.
        kernel: a kernel, or a function of your own as in `KRR`.

    Examples:
        >>> stream = ff.streams.DriftingFunction(100, 2, variation=3.0)
        >>> path = stream.sample().path
        >>> round(ff.regret.path_variation(path, kernel=stream.kernel, anchors=stream.anchors), 6)
        3.0
    """

    kernel: KernelFunction = _DEFAULT_KERNEL

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(checks.function, "kernel")

    @property
    def anchors(self) -> Floats:
        """The points on which the function is built, in the shape (8, dim)."""
        return in_ball(self._random("anchors"), _ANCHORS, self.dim)

    def _blocks(self) -> Iterator[Sample]:
        anchors, plane = self.anchors, self._plane()
        turn = 2 * math.asin(min(1.0, self._stride / (2 * self.radius)))
        inputs, noise = self._random("inputs"), self._random("noise")
        for span in self._spans():
            angle = turn * moves_made(span, self._move_count, self.rounds)
            path = self.radius * np.column_stack([np.cos(angle), np.sin(angle)]) @ plane
            X = in_ball(inputs, len(span), self.dim)
            signal = np.einsum("ij,ij->i", kernel_matrix(self.kernel, X, anchors), path)
            yield Sample(X, self._observe(signal, noise), signal, path)

    def _plane(self) -> Floats:
        """The coefficients of two orthonormal functions: the two largest on the anchors."""
        values, vectors = kernel_spectrum(self.kernel, self.anchors)
        if values[-2] <= 1e-8 * values[-1]:
            raise ValueError(f"{self.kernel!r} spans too few functions for one to turn among them")
        # An eigenvector's sign is the linear-algebra library's choice. The data must not be.
        leading = vectors[:, :-3:-1] * np.copysign(1.0, vectors[0, :-3:-1])
        return (leading / np.sqrt(values[:-3:-1])).T


@dataclasses.dataclass(frozen=True, repr=False, kw_only=True)
class GaussianProcess(Stream):
    """The hard labels of the paper's Theorem 16: given the features, y ~ N(0, I + K / reg).

    K is the kernel matrix. The signal is one draw of the Gaussian process with the covariance
    kernel / reg, and a sample's `path` is None. `rounds`, `dim` and `seed` are as in `Stream`.

    Args:
        kernel: a kernel, or a function of your own as in `KRR`.
        reg: a larger one gives a weaker signal.
        sites: features are drawn from this many fixed points in the unit ball, so the law is exact
            at any length. Setting up takes O(sites^3) time.

    Examples:
        >>> sample = ff.streams.GaussianProcess(10_000, 2, sites=20).sample()
        >>> len(np.unique(sample.signal)), round(float(np.std(sample.y - sample.signal)), 1)
        (20, 1.0)
    """

    kernel: KernelFunction = _DEFAULT_KERNEL
    reg: float = 1.0
    sites: int = 256

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(checks.function, "kernel")
        self._check(checks.positive, "reg")
        self._check(checks.count, "sites")

    def _blocks(self) -> Iterator[Sample]:
        sites = in_ball(self._random("sites"), self.sites, self.dim)
        values, vectors = kernel_spectrum(self.kernel, sites)
        # The symmetric square root is unique, whichever eigenvectors the library returns.
        draw = vectors.T @ self._random("path").standard_normal(self.sites)
        heights = vectors @ (np.sqrt(values / self.reg) * draw)
        inputs, noise = self._random("inputs"), self._random("noise")
        for span in self._spans():
            visited = inputs.integers(self.sites, size=len(span))
            signal = heights[visited]
            yield Sample(sites[visited], signal + noise.standard_normal(len(span)), signal, None)
