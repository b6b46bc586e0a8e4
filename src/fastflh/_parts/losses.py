"""Loss functions: of a linear score and a label, or of the point that is played."""

import dataclasses
import math
from collections.abc import Callable
from typing import ClassVar

from numpy.typing import ArrayLike

from .._base import checks
from .._base.typing import Floats
from .._engine import core
from .part import Part


class Loss(Part):
    """A convex loss. One that has features scores w.x against a label; the others score w."""

    _has_features: ClassVar[bool]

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

    def _build(self, store: core.Store, dim: int) -> core.Loss:
        raise NotImplementedError


@dataclasses.dataclass(frozen=True, repr=False)
class SquaredError(Loss):
    """(w.x - y)^2. The model predicts w.x."""

    _has_features = True

    def _curvature(self, bound: float) -> float:
        return 1 / (8 * bound**2)

    def _build(self, store: core.Store, dim: int) -> core.Loss:
        return core.SquaredError()


@dataclasses.dataclass(frozen=True, repr=False)
class Logistic(Loss):
    """ln(1 + exp(w.x)) - y w.x, for labels 0 and 1. The model predicts 1 / (1 + exp(-w.x))."""

    _has_features = True

    def _curvature(self, bound: float) -> float:
        return math.exp(-bound) / 2

    def _predicts_labels(self, dim: int) -> bool:
        return False

    def _build(self, store: core.Store, dim: int) -> core.Loss:
        return core.Logistic()


@dataclasses.dataclass(frozen=True, repr=False)
class SquaredDistance(Loss):
    """|w - y|^2. The model predicts the point w."""

    _has_features = False

    def _build(self, store: core.Store, dim: int) -> core.Loss:
        return core.SquaredDistance(dim)


@dataclasses.dataclass(frozen=True, repr=False)
class LogWealth(Loss):
    """-ln(w.y), for a portfolio w and price relatives y >= 0 that are not all 0.

    An expert whose assets all fall to 0 would have an infinite loss and gradient. So experts
    are scored, and learn, as if w.y were at least 1e-12 max(y). The loss reported for the
    model's own portfolio has no such floor, and is infinite on ruin.
    """

    _has_features = False

    def _predicts_labels(self, dim: int) -> bool:
        return False

    def _build(self, store: core.Store, dim: int) -> core.Loss:
        return core.LogWealth(store, dim)


@dataclasses.dataclass(frozen=True, repr=False)
class CustomScore(Loss):
    """A user's convex loss of the score w.x and the label. The model predicts w.x.

    `function(scores, y)` gets an array of n scores and the label, and returns `(values, slopes)`:
    the loss and its derivative at each score. It is called once a round, for all the experts and
    the model's own score together. Under `delay` it also scores each row on arrival.

    With `one_gradient=True` it gets the model's own score s alone. With g the slope there, an
    expert that scores u is given the loss z + curvature z^2 / 2, where z = g (u - s).
    """

    function: Callable[[Floats, float], tuple[ArrayLike, ArrayLike]]
    _: dataclasses.KW_ONLY
    one_gradient: bool = False
    curvature: float = 0.0

    _has_features = True

    def __post_init__(self) -> None:
        _check_callback(self, "curvature")

    def _build(self, store: core.Store, dim: int) -> core.Loss:
        loss = core.Callback(store, self.function, True)
        return core.Surrogate(store, loss, self.curvature) if self.one_gradient else loss


@dataclasses.dataclass(frozen=True, repr=False)
class Custom(Loss):
    """A user's convex loss of the point w and an observation y. The model predicts w.

    `function(points, y)` gets an (n, dim) array and a row of `observed` numbers (by default
    `dim`), and returns `(values, gradients)` with shapes (n,) and (n, dim). It is called once a
    round, for all the experts and the model's own point together. Under `delay` it also scores
    each row on arrival.

    With `one_gradient=True` it gets the model's own point p alone. With g the gradient there, an
    expert at w is given the loss z + curvature z^2 / 2 + strong_convexity |w - p|^2 / 2, where
    z = g.(w - p). Set the one of the two constants that the loss is known to have.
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

    def _build(self, store: core.Store, dim: int) -> core.Loss:
        loss = core.Callback(store, self.function, False, self.observed or dim, dim)
        if self.one_gradient:
            return core.Surrogate(store, loss, self.curvature, self.strong_convexity)
        return loss


def _check_callback(loss: Custom | CustomScore, *surrogate_constants: str) -> None:
    loss._check(checks.function, "function")
    loss._check(checks.flag, "one_gradient")
    loss._check(checks.non_negative, *surrogate_constants)
    for name in surrogate_constants:
        if getattr(loss, name) and not loss.one_gradient:
            raise ValueError(f"{name} shapes the surrogate loss, so it needs one_gradient=True")
