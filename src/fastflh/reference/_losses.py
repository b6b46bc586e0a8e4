"""Losses and their derivatives.

A play is what a learner commits to before it sees the label: a point, or for a loss with features
an array that holds the one score w.x.
"""

import numpy as np

from .._base.typing import Floats
from .._parts.losses import (
    Absolute,
    Custom,
    CustomScore,
    Logistic,
    LogWealth,
    Loss,
    Pinball,
    SquaredDistance,
    SquaredError,
)
from ._rows import answer

_LEAST_WEALTH = 1e-12


def sigmoid(scores: Floats) -> Floats:
    return np.exp(-np.logaddexp(0.0, -scores))


def loss_of(loss: Loss, play: Floats, y: Floats) -> float:
    """Return the loss that is reported for the model's own play."""
    if isinstance(loss, LogWealth):
        wealth = play @ y
        return float(-np.log(wealth)) if wealth > 0 else np.inf
    if np.isnan(y).any():  # Only some columns of a `Tracker` have a label.
        play, y = play[~np.isnan(y)], y[~np.isnan(y)]
    values, _ = _evaluate(loss, play[None], y)
    return float(values[0])


def curvature_of(loss: Loss, bound: float) -> float:
    """Return the curvature on [-bound, bound], from f'' / f'^2 where the score is most wrong."""
    match loss:
        case SquaredError():
            score, label = bound, -bound
            return 2 / (2 * (score - label)) ** 2
        case Logistic():
            # For the label 0, f' = p and f'' = p (1 - p). Unlike a parabola, it gets only half.
            p, rest = sigmoid(np.array([bound, -bound])).tolist()
            return float(p * rest / p**2) / 2
    raise NotImplementedError(f"{loss!r} has no curvature of its own")


def evaluate(loss: Loss, own: Floats, plays: Floats, y: Floats) -> tuple[float, Floats, Floats]:
    """Return the loss of the model's own play, and each expert's loss and derivative."""
    if isinstance(loss, Custom | CustomScore) and loss.one_gradient:
        (value,), (gradient,) = _evaluate(loss, own[None], y)
        return float(value), *_surrogate(loss, gradient, plays - own)
    values, derivatives = _evaluate(loss, np.vstack([plays, own]), y)
    value = loss_of(loss, own, y) if isinstance(loss, LogWealth) else float(values[-1])
    return value, values[:-1], derivatives[:-1]


def _evaluate(loss: Loss, plays: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Return the loss and its derivative at each row of `plays`."""
    match loss:
        case SquaredError() | SquaredDistance():
            return np.sum((plays - y) ** 2, axis=1), 2 * (plays - y)
        case Absolute():
            return np.abs(plays - y)[:, 0], np.sign(plays - y)
        case Pinball(q):
            pinball = np.maximum(q * (y - plays), (1 - q) * (plays - y))
            return pinball[:, 0], (1 - q) * (plays > y) - q * (plays < y)
        case Logistic():
            sign = 2 * y - 1
            return np.logaddexp(0.0, -sign * plays)[:, 0], -sign * sigmoid(-sign * plays)
        case LogWealth():
            wealth = np.maximum(plays @ y, _LEAST_WEALTH * y.max())
            return -np.log(wealth), -y / wealth[:, None]
        case CustomScore(function):
            scores = plays[:, 0]
            values, slopes = function(scores.copy(), float(y[0]))
            return answer(values, scores.shape), answer(slopes, scores.shape)[:, None]
        case Custom(function):
            values, gradients = function(plays.copy(), y.copy())
            return answer(values, plays.shape[:1]), answer(gradients, plays.shape)
    raise NotImplementedError(f"{loss!r} has no reference")


def _surrogate(
    loss: Custom | CustomScore, gradient: Floats, offsets: Floats
) -> tuple[Floats, Floats]:
    """Return the quadratic lower model of the loss around the model's play, at each offset."""
    strong_convexity = loss.strong_convexity if isinstance(loss, Custom) else 0.0
    z = offsets @ gradient
    values = z + loss.curvature * z**2 / 2 + strong_convexity * np.sum(offsets**2, axis=1) / 2
    return values, np.outer(1 + loss.curvature * z, gradient) + strong_convexity * offsets
