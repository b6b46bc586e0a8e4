"""Loss functions: of a linear score and a label, or of the point that is played."""

import dataclasses
import math
from collections.abc import Callable
from typing import ClassVar

from numpy.typing import ArrayLike

from .._base import checks
from .._base.typing import Floats
from .._engine import core, simd
from .part import Part


class Loss(Part):
    """A convex loss. One that has features scores w.x against a label; the others score w."""

    _has_features: ClassVar[bool]
    # Automatic zeta is this over the mean loss per coordinate. With None, it does not follow that.
    _relative_zeta: ClassVar[float | None] = None
    _slows_zeta: ClassVar[bool] = True  # whether automatic zeta falls as more labels wait

    def _curvature(self, bound: float) -> float | None:
        """Return c with f(u) >= f(z) + f'(z) (u - z) + c (f'(z) (u - z))^2 / 2, if it is known.

        The scores u and z lie in [-bound, bound].
        """
        return None

    def _predicts_labels(self, dim: int) -> bool:
        """Return whether a prediction is a real number for each number of the label."""
        return True

    def _checked_intervals(self, intervals: object, dim: int) -> bool:
        if checks.flag("intervals", intervals) and not self._predicts_labels(dim):
            raise ValueError(
                "intervals=True needs a model that predicts its real labels, and this one, with "
                f"the loss {type(self).__name__}, predicts something else"
            )
        return bool(intervals)

    def _build(self, store: core.Store, dim: int) -> simd.Loss:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, repr=False)
class SquaredError(Loss):
    """The loss (w.x - y)^2 of regression. A row is `dim` features x and one real label y.

    The model predicts w.x.

    Examples:
        >>> model = ff.Single(ff.Ridge(), ff.SquaredError(), 2)
        >>> model.run([[1.0, 2.0]], [3.0]).losses.tolist()  # The first prediction is 0.
        [9.0]
    """

    _has_features = True
    _relative_zeta = 0.5

    def _curvature(self, bound: float) -> float:
        return 1 / (8 * bound**2)

    def _build(self, store: core.Store, dim: int) -> simd.Loss:
        return simd.SquaredError()


class PiecewiseLinear(Loss):
    """A loss that is linear in w.x on either side of the label, and 0 there, with the slope 0."""

    _has_features = True
    _relative_zeta = 1.0

    @property
    def _slopes(self) -> tuple[float, float]:
        """Those below the label, and above it."""
        raise NotImplementedError

    def _build(self, store: core.Store, dim: int) -> simd.Loss:
        return simd.Pinball(*self._slopes)


@dataclasses.dataclass(frozen=True, repr=False)
class Absolute(PiecewiseLinear):
    """The loss |w.x - y| of median regression. A row is `dim` features x and one real label y.

    The model predicts w.x. With a column of ones for x, that tracks the labels' median.

    Examples:
        An outlier moves the model no further than any other label does.

        >>> model = ff.Single(ff.OGD(step=0.5), ff.Absolute(), 1)
        >>> model.run(np.ones((3, 1)), [10.0, 1000.0, 10.0]).predictions.tolist()
        [0.0, 0.5, 1.0]
    """

    @property
    def _slopes(self) -> tuple[float, float]:
        return -1.0, 1.0


@dataclasses.dataclass(frozen=True, repr=False)
class Pinball(PiecewiseLinear):
    """The loss of quantile regression. A row is `dim` features x and one real label y.

    With q the quantile and e = y - w.x, it is max(q e, (q - 1) e). The model predicts w.x.

    Args:
        quantile: strictly between 0 and 1. That share of the labels should be below the prediction.

    Examples:
        >>> model = ff.Single(ff.OGD(step=1.0), ff.Pinball(0.75), 1)
        >>> model.run(np.ones((3, 1)), [4.0, 0.0, 0.0]).predictions.tolist()
        [0.0, 0.75, 0.5]
    """

    quantile: float

    def __post_init__(self) -> None:
        self._check(checks.probability, "quantile")

    @property
    def _slopes(self) -> tuple[float, float]:
        return -self.quantile, 1 - self.quantile


@dataclasses.dataclass(frozen=True, repr=False)
class Logistic(Loss):
    """The loss ln(1 + exp(w.x)) - y w.x of classification. A row is `dim` features x and a label y.

    Labels are 0 or 1. The model predicts the probability of 1, which is 1 / (1 + exp(-w.x)).

    Examples:
        >>> result = ff.Single(ff.OGD(step=0.1), ff.Logistic(), 2).run([[1.0, 2.0]], [1])
        >>> result.predictions.round(3).tolist(), result.losses.round(3).tolist()  # 1/2 and ln 2
        ([0.5], [0.693])
    """

    _has_features = True

    def _curvature(self, bound: float) -> float:
        return math.exp(-bound) / 2

    def _predicts_labels(self, dim: int) -> bool:
        return False

    def _build(self, store: core.Store, dim: int) -> simd.Loss:
        return simd.Logistic()


@dataclasses.dataclass(frozen=True, repr=False)
class SquaredDistance(Loss):
    """The loss |w - y|^2 of tracking a point. A row is `dim` numbers y, and has no features.

    The model predicts the point w.

    Examples:
        >>> model = ff.Single(ff.OGD(step=0.1), ff.SquaredDistance(), 2)
        >>> model.run([[3.0, 4.0]]).losses.tolist()  # The first prediction is the origin.
        [25.0]
    """

    _has_features = False
    _relative_zeta = 0.5

    def _build(self, store: core.Store, dim: int) -> simd.Loss:
        return simd.SquaredDistance(dim)


@dataclasses.dataclass(frozen=True, repr=False)
class LogWealth(Loss):
    """The loss -ln(w.y) of a portfolio w. A row is `dim` price relatives y, and has no features.

    A price relative is an asset's new price over its last one. They are 0 or more, and not all 0.
    The model predicts the portfolio. `OGD` and `ONS` need `domain=Simplex()`.

    An expert whose assets all fall to 0 would have an infinite loss and gradient. So experts
    are scored, and learn, as if w.y were at least 1e-12 max(y). The loss reported for the
    model's own portfolio has no such floor, and is infinite on ruin.

    Examples:
        Half the wealth is in an asset that triples, so the wealth doubles.

        >>> result = ff.Single(ff.PortfolioONS(), ff.LogWealth(), 2).run([[3.0, 1.0]])
        >>> np.exp(-result.losses.cumsum()).round(6).tolist()
        [2.0]
    """

    _has_features = False
    _slows_zeta = False  # At 1, the wealth is the experts' mean wealth.

    def _predicts_labels(self, dim: int) -> bool:
        return False

    def _build(self, store: core.Store, dim: int) -> simd.Loss:
        return simd.LogWealth(store, dim)


@dataclasses.dataclass(frozen=True, repr=False)
class CustomScore(Loss):
    """Your own convex loss of the score w.x and the label. The model predicts w.x.

    Your function is called once a round, for all the experts and the model's own score together.
    Under `delay` it also scores each row on arrival. `FLH` and `AFLH` need a number for `zeta`,
    since the loss's scale is unknown. A checkpoint holds no code, so `load` needs the function.

    Args:
        function: `function(scores, y)` gets an array of n scores and the label. It returns
            `(values, slopes)`: the loss and its derivative at each score, both of shape (n,).
        one_gradient: call the function on the model's own score s alone. With g the slope there,
            an expert that scores u is given the loss z + curvature z^2 / 2, where z = g (u - s).
        curvature: of that surrogate loss. If the true loss has this curvature, its regret is at
            most the surrogate's.

    Examples:
        >>> def log_cosh(scores, y):
        ...     return np.logaddexp(scores - y, y - scores), np.tanh(scores - y)
        >>> model = ff.Single(ff.OGD(step=0.5), ff.CustomScore(log_cosh), 1)
        >>> model.run(np.ones((3, 1)), [10.0, 1000.0, 10.0]).predictions.round(6).tolist()
        [0.0, 0.5, 1.0]
    """

    function: Callable[[Floats, float], tuple[ArrayLike, ArrayLike]]
    _: dataclasses.KW_ONLY
    one_gradient: bool = False
    curvature: float = 0.0

    _has_features = True

    def __post_init__(self) -> None:
        _check_callback(self, "curvature")

    def _build(self, store: core.Store, dim: int) -> simd.Loss:
        loss = simd.Callback(store, self.function, True)
        return simd.Surrogate(store, loss, self.curvature) if self.one_gradient else loss


@dataclasses.dataclass(frozen=True, repr=False)
class Custom(Loss):
    """Your own convex loss of the point w and an observation y. The model predicts w.

    A row has no features. The function is called as that of `CustomScore` is, and the same holds
    for `zeta` and `load`.

    With `one_gradient=True`, g the gradient at the model's own point p, and z = g.(w - p), an
    expert at w is given the surrogate loss

        z + curvature z^2 / 2 + strong_convexity |w - p|^2 / 2

    Set the one of the two constants that the true loss is known to have. Its regret is then at most
    the surrogate's. With gradients at most G on a domain of diameter D, FLH's bound holds for
    zeta = c / (1 + c G D)^2 at the curvature c, and for zeta = H / (G + H D)^2 at the strong
    convexity H.

    Args:
        function: `function(points, y)` gets arrays of the shapes (n, dim) and (observed,). It
            returns `(values, gradients)`, of the shapes (n,) and (n, dim).
        observed: how many numbers a row has, by default `dim`.
        one_gradient: call the function on the model's own point alone.
        curvature: of the surrogate loss.
        strong_convexity: of the surrogate loss.

    Examples:
        >>> def manhattan(points, y):
        ...     return np.abs(points - y).sum(axis=1), np.sign(points - y)
        >>> model = ff.Single(ff.OGD(step=0.5), ff.Custom(manhattan), 2)
        >>> model.update([10.0, -10.0])
        >>> model.predict().tolist()
        [0.5, -0.5]
    """

    function: Callable[[Floats, Floats], tuple[ArrayLike, ArrayLike]]
    _: dataclasses.KW_ONLY
    observed: int | None = None
    one_gradient: bool = False
    curvature: float = 0.0
    strong_convexity: float = 0.0

    _has_features = False

    def __post_init__(self) -> None:
        _check_callback(self, "curvature", "strong_convexity")
        self._check(checks.count, "observed")

    def _predicts_labels(self, dim: int) -> bool:
        return self.observed in (None, dim)

    def _build(self, store: core.Store, dim: int) -> simd.Loss:
        loss = simd.Callback(store, self.function, False, self.observed or dim, dim)
        if self.one_gradient:
            return simd.Surrogate(store, loss, self.curvature, self.strong_convexity)
        return loss


def _check_callback(loss: Custom | CustomScore, *surrogate_constants: str) -> None:
    loss._check(checks.function, "function")
    loss._check(checks.flag, "one_gradient")
    loss._check(checks.non_negative, *surrogate_constants)
    for name in surrogate_constants:
        if getattr(loss, name) and not loss.one_gradient:
            raise ValueError(f"{name} shapes the surrogate loss, so it needs one_gradient=True")
