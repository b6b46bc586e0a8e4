"""The base learners that solve least squares, on features or with a kernel."""

import collections
import itertools
import math

import numpy as np

from .._base.typing import Floats
from .._parts.kernel_learners import KAWV, KRR, PKAWV
from .._parts.kernels import Gaussian, KernelFunction
from .._parts.learners import VAW, Ridge
from ._experts import Expert
from ._rows import Row, answer
from ._uncertainty import Noise

_LEAST_PIVOT = 1e-8
_LEAST_EIGENVALUE = 1e-12
_DEFAULT_TOLERANCE = 1e-6


class RidgeExpert(Expert):
    """Ridge regression, and Vovk-Azoury-Warmuth, which differs only in what it plays."""

    start: Floats | float = 0.0  # of an expert that was pickled without one

    def __init__(self, settings: Ridge | VAW | PKAWV, start: Floats) -> None:
        self.settings, self.point, self.start = settings, start, start
        self.matrix = settings.reg * np.eye(len(start))
        self.noise = Noise.blank(len(start))

    def leverages(self, rows: Floats) -> Floats:
        return np.asarray(rows @ np.linalg.solve(self.matrix, rows.T))

    def play(self, x: Floats) -> Floats:
        score = self.point @ x
        if not isinstance(self.settings, Ridge):
            prior = np.sum(self.start * x)
            score = prior + (score - prior) / (1 + x @ np.linalg.solve(self.matrix, x))
        return _clipped(float(score), self.settings.clip)

    def learn(self, row: Row, derivative: Floats) -> None:
        x, y, c, *_ = row
        forget = self.settings.forget if isinstance(self.settings, Ridge) else 1.0
        if forget < 1:
            self.matrix = faded(self.matrix, forget, self.settings.reg)
        square = c * (y - self.point @ x) ** 2 / (1 + c * self.leverages(x))
        self.noise = self.noise.after(square.item(), 1.0, forget)
        self.matrix = self.matrix + c * np.outer(x, x)
        self.point = self.point + c * np.linalg.solve(self.matrix, x) * (y - self.point @ x)


def faded(matrix: Floats, factor: float, reg: float) -> Floats:
    """Return factor * matrix, with each pivot kept at or above a small share of `reg`."""
    root = np.linalg.cholesky(factor * matrix)
    lower, pivots = root / np.diag(root), np.diag(root) ** 2
    return np.asarray(lower * np.maximum(pivots, _LEAST_PIVOT * reg) @ lower.T)


class KernelExpert(Expert):
    """Kernel ridge regression and Kernel-AWV. The point holds a dual coefficient per row."""

    def __init__(self, settings: KRR | KAWV, dim: int) -> None:
        self.settings = settings
        self.inputs, self.labels, self.weights = np.empty((0, dim)), np.empty(0), np.empty(0)
        self.matrix = np.empty((0, 0))  # K + reg C^-1
        self.point = np.empty(0)

    def play(self, x: Floats) -> Floats:
        k, at_x = self._kernel_with(x)
        score = k @ self.point
        if isinstance(self.settings, KAWV):
            score /= 1 + (at_x - k @ np.linalg.solve(self.matrix, k)) / self.settings.reg
        return _clipped(float(score), self.settings.clip)

    def learn(self, row: Row, derivative: Floats) -> None:
        x, y, c, *_ = row
        k, at_x = self._kernel_with(x)
        self.matrix = np.pad(self.matrix, (0, 1))
        self.matrix[-1] = self.matrix[:, -1] = np.append(k, at_x + self.settings.reg / c)
        self.inputs = np.vstack([self.inputs, x])
        self.labels, self.weights = np.append(self.labels, y), np.append(self.weights, c)
        self.point = np.linalg.solve(self.matrix, self.labels).astype(np.float64)

    def log_det(self) -> float:
        """Return ln det(I + C^1/2 K C^1/2 / reg)."""
        scales = np.sqrt(self.weights / self.settings.reg)
        return float(np.linalg.slogdet(self.matrix * np.outer(scales, scales)).logabsdet)

    def _kernel_with(self, x: Floats) -> tuple[Floats, float]:
        """Return the kernel between x and the past inputs, and between x and itself."""
        values = _kernel_matrix(self.settings.kernel, np.vstack([self.inputs, x]), x[None])[:, 0]
        return values[:-1], float(values[-1])


class TaylorFeatures:
    """phi_k(x) = exp(-|z|^2 / 2) prod_j z_j^k_j / sqrt(k_j!), with z = (x - center) / bandwidth."""

    def __init__(self, settings: PKAWV, dim: int) -> None:
        assert isinstance(settings.kernel, Gaussian)
        self.bandwidth = settings.kernel.bandwidth
        self.center = np.asarray(settings.center or 0.0)
        highest = settings.degree
        if highest is None:
            assert settings.radius is not None
            tolerance = settings.tolerance or _DEFAULT_TOLERANCE
            highest = _least_degree(settings.radius / self.bandwidth, tolerance)
        self.multi_indices = [
            collections.Counter(factors)
            for degree in range(highest + 1)
            for factors in itertools.combinations_with_replacement(range(dim), degree)
        ]

    def __len__(self) -> int:
        return len(self.multi_indices)

    def __call__(self, x: Floats) -> Floats:
        z = (x - self.center) / self.bandwidth
        monomials = [
            math.prod(z[j] / math.sqrt(i) for j, k in powers.items() for i in range(1, k + 1))
            for powers in self.multi_indices
        ]
        return math.exp(-(z @ z) / 2) * np.array(monomials, np.float64)


class NystromFeatures:
    """phi(x) = diag(s)^-1/2 V' k(Z, x), where V diag(s) V' is the landmarks' kernel matrix."""

    def __init__(self, settings: PKAWV) -> None:
        self.kernel, self.landmarks = settings.kernel, np.array(settings.landmarks)
        s, vectors = np.linalg.eigh(_kernel_matrix(self.kernel, self.landmarks, self.landmarks))
        self.whitening = (vectors / np.sqrt(np.where(s > _LEAST_EIGENVALUE * s.max(), s, np.inf))).T

    def __len__(self) -> int:
        return len(self.landmarks)

    def __call__(self, x: Floats) -> Floats:
        k = _kernel_matrix(self.kernel, self.landmarks, x[None])[:, 0]
        return np.asarray(self.whitening @ k)


def _least_degree(z: float, tolerance: float) -> int:
    """Return the least degree that leaves out at most `tolerance` of k(x, x) = 1 at this |z|.

    The squares of the features of degree k sum to exp(-z^2) z^2k / k!. They are added from a
    degree at which they are negligible, since 1 - |phi(x)|^2 would cancel.
    """
    left_out = 0.0
    for k in range(math.ceil((z + 12) ** 2), 0, -1):
        left_out += math.exp(2 * k * math.log(z) - z**2 - math.lgamma(k + 1))
        if min(left_out, 1.0) > tolerance:
            return k
    return 0


def _kernel_matrix(kernel: KernelFunction, a: Floats, b: Floats) -> Floats:
    return answer(kernel(a.copy(), b.copy()), (len(a), len(b)))


def _clipped(score: float, limit: float | None) -> Floats:
    return np.array([score if limit is None else min(max(score, -limit), limit)])
