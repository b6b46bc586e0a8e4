"""The base learners that regress in a kernel's function space."""

import bisect
import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base import checks
from .._engine import core, simd
from .domains import Domain
from .kernels import Gaussian, Kernel, KernelFunction
from .learners import LeastSquares, PoolPlan
from .losses import Loss

_DEFAULT_TOLERANCE = 1e-6
_HIGHEST_DEGREE = 2**62


@dataclasses.dataclass(frozen=True, repr=False)
class KernelLearner(LeastSquares):
    kernel: KernelFunction

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(checks.function, "kernel")

    def _build_kernel(self, dim: int) -> simd.Kernel:
        if isinstance(self.kernel, Kernel):
            return self.kernel._build(dim)
        return simd.KernelCallback(dim, self.kernel)


class ExactKernelLearner(KernelLearner):
    _warm_start_objection = "is defined by its own rows alone, so it has no warm_start"
    _shrinks = False

    def _build(self, store: core.Store, plan: PoolPlan) -> simd.Pool:
        pool = simd.NestedKernel if plan.suffixes else simd.ExactKernel
        return pool(store, self._build_kernel(plan.dim), self.reg, self.clip, self._shrinks)


@dataclasses.dataclass(frozen=True, repr=False)
class KRR(ExactKernelLearner):
    """Exact kernel ridge regression: a learner of nonlinear functions, for `SquaredError`.

    For the features x it predicts

        r = k' (K + reg C^-1)^-1 y

    K is the kernel matrix of the expert's past rows, C holds their weights and y their labels, and
    k is the kernel between them and x. Rows of weight 0 are left out.

    An expert with n rows takes O(n^2) time a round, and 4 n^2 bytes, so for a long stream use
    `PKAWV`. All FLH's experts together cost that much too. It takes no domain and no `warm_start`.
    A model's `coef` has a dual coefficient for each row of its oldest expert.

    Args:
        kernel: `Gaussian`, `Laplacian`, `Linear`, `Polynomial`, or a function that maps arrays of
            the shapes (n, dim) and (m, dim) to their (n, m) kernel matrix.
        reg: the positive weight of the penalty on the function's squared norm.
        clip: limit each expert's prediction to [-clip, clip]. It refuses no label.

    Examples:
        After one row, K = k = 1 at the same x, so the prediction is y / (1 + reg).

        >>> model = ff.Single(ff.KRR(ff.Gaussian(1.0)), ff.SquaredError(), 1)
        >>> model.update([0.0], 3.0)
        >>> round(model.predict([0.0]), 6)
        1.5
    """


@dataclasses.dataclass(frozen=True, repr=False)
class KAWV(ExactKernelLearner):
    """Kernel Azoury-Warmuth-Vovk: `KRR` that shrinks its prediction where it has seen little.

    It predicts as if the row (x, 0) had been learned. With r, k, K and C as in `KRR`, that is

        r / (1 + h),  where h = (k(x, x) - k' (K + reg C^-1)^-1 k) / reg

    Its regret bound is a quarter of KRR's. Its cost and limits are the same, and so are `kernel`,
    `reg` and `clip`.

    Examples:
        Here r = 3/2 and h = 1/2.

        >>> model = ff.Single(ff.KAWV(ff.Gaussian(1.0)), ff.SquaredError(), 1)
        >>> model.update([0.0], 3.0)
        >>> round(model.predict([0.0]), 6)
        1.0
    """

    _shrinks = True


@dataclasses.dataclass(frozen=True, repr=False)
class PKAWV(KernelLearner):
    """A form of `KAWV` whose cost does not grow: `VAW` on m fixed features phi(x), in O(m^2).

    The features approximate the kernel, and a model's `coef` refers to them. Give exactly one of
    `degree`, `radius` and `landmarks`.

    The first two give the Taylor features of a `Gaussian` kernel. With z = (x - center) /
    bandwidth, each multi-index k of a total degree up to `degree` gives

        exp(-|z|^2 / 2) prod_j z_j^k_j / sqrt(k_j!)

    They are ordered by degree, then as `itertools.combinations_with_replacement` lists the
    factors. There are C(degree + dim, dim) of them, so they suit a `dim` up to about 3. They vanish
    far from `center`: the model warns, once, when |phi(x)|^2 falls below 1/2.

    `landmarks` gives the Nystrom features of any kernel. With V diag(s) V' the kernel matrix of the
    landmarks Z,

        phi(x) = diag(s)^-1/2 V' k(Z, x)

    A feature whose s is below 1e-12 of the largest is 0. `kernel`, `reg` and `clip` are as in
    `KRR`.

    Args:
        degree: the highest total degree of the Taylor features.
        radius: take the least degree with 1 - |phi(x)|^2 <= tolerance wherever
            |x - center| <= radius.
        tolerance: goes with `radius`, and is 1e-6 by default.
        center: of the Taylor features: one number or `dim` numbers, and 0 by default.
        landmarks: fixed points that cover the features' range, in the shape (m, dim).

    Examples:
        At the centre the features are exact, so it predicts what `KAWV` does.

        >>> model = ff.Single(ff.PKAWV(ff.Gaussian(1.0), degree=4), ff.SquaredError(), 2)
        >>> model.update([0.0, 0.0], 3.0)
        >>> round(model.predict([0.0, 0.0]), 6), model.coef.shape
        (1.0, (15,))
    """

    _: dataclasses.KW_ONLY
    degree: int | None = None
    radius: float | None = None
    tolerance: float | None = None
    center: float | Sequence[float] | None = None
    landmarks: Sequence[Sequence[float]] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check(checks.whole, "degree")
        self._check(checks.positive, "radius")
        self._check(checks.fraction, "tolerance")
        self._check(checks.coordinates, "center")
        self._check(_points, "landmarks")
        if [self.degree, self.radius, self.landmarks].count(None) != 2:
            raise ValueError("PKAWV needs exactly one of degree=, radius= and landmarks=")
        if self.tolerance is not None and self.radius is None:
            raise ValueError("PKAWV's tolerance= goes with radius=")
        if self.landmarks is None and not isinstance(self.kernel, Gaussian):
            raise ValueError(f"Taylor features need a Gaussian; give landmarks= for {self.kernel}")
        if self.landmarks is not None and self.center is not None:
            raise ValueError("PKAWV's center= goes with Taylor features, not with landmarks=")

    def _check_problem(self, loss: Loss, dim: int, domain: Domain | None) -> None:
        super()._check_problem(loss, dim, domain)
        checks.check_length("PKAWV's center", self.center, dim)
        if self.landmarks is not None:
            checks.check_length("each of PKAWV's landmarks", self.landmarks[0], dim)

    def _build(self, store: core.Store, plan: PoolPlan) -> simd.Pool:
        features = self._build_features(store, plan.dim)
        size, nested = features.size, plan.nests(features.size)
        return simd.VAW(store, size, self.reg, self.clip, plan.lone, nested, plan.warm, features)

    def _build_features(self, store: core.Store, dim: int) -> simd.FeatureMap:
        if self.landmarks is not None:
            store.alternative = "fewer landmarks"
            return simd.NystromFeatures(store, self._build_kernel(dim), np.array(self.landmarks))
        assert isinstance(self.kernel, Gaussian)
        degree = self._taylor_degree()
        # The exact count could take hours, and beyond 1,000 factors it is out of reach anyway.
        factors = min(degree, dim, 1000)
        size = math.comb(degree + dim, factors)
        store.alternative = "landmarks= in place of Taylor features, or a lower degree"
        nearly = "about" if factors == min(degree, dim) else "over"
        shown = f"{size:,}" if size < 10**15 else f"{nearly} 1e{math.log10(size):.0f}"
        store.check(4 * size**2, f"one expert with {shown} Taylor features (degree {degree})")
        return simd.TaylorFeatures(store, dim, size, self.kernel.bandwidth, self.center or 0.0)

    def _taylor_degree(self) -> int:
        if self.degree is not None:
            return self.degree
        from scipy.special import gammainc

        assert isinstance(self.kernel, Gaussian)
        assert self.radius is not None
        # 1 - |phi(x)|^2 is the chance that a Poisson variable of mean |z|^2 exceeds the degree.
        mean = (self.radius / self.kernel.bandwidth) ** 2
        tolerance = self.tolerance or _DEFAULT_TOLERANCE
        return bisect.bisect_left(
            range(_HIGHEST_DEGREE),
            True,
            key=lambda degree: float(gammainc(degree + 1, mean)) <= tolerance,
        )


def _points(name: str, value: Any) -> tuple[tuple[float, ...], ...]:
    points = np.asarray(value)
    if points.ndim not in (1, 2) or points.size == 0:
        raise ValueError(f"{name} must hold at least one point, one per row")
    rows = points.reshape(len(points), -1).tolist()
    return tuple(tuple(checks.number(name, entry) for entry in row) for row in rows)
