"""A loss together with its data: the sequence of functions f_1, ..., f_T."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base.typing import Floats
from .._io.frames import check_aligned
from .._parts.losses import (
    Custom,
    CustomScore,
    Logistic,
    LogWealth,
    Loss,
    PiecewiseLinear,
    SquaredDistance,
    SquaredError,
)
from ._inputs import check_each_row, column, table


@dataclasses.dataclass(frozen=True)
class Problem:
    """With features `y` is 1-D, and `X` is None if only predictions are to be scored."""

    loss: Loss
    X: Floats | None
    y: Floats
    dim: int

    @classmethod
    def of(
        cls, loss: Loss | None, X: ArrayLike | None, y: ArrayLike, dim: int | None = None
    ) -> Problem:
        """Check a user's arguments. Only a `Custom` loss needs to be told `dim`."""
        check_aligned(X=X, y=y)
        if loss is None:
            loss = SquaredDistance() if X is None else SquaredError()
        if not isinstance(loss, Loss):
            raise TypeError(f"loss must be a loss such as SquaredError(), not {loss!r}")
        if loss._has_features:
            labels = column("y", y)
            if isinstance(loss, Logistic):
                check_each_row((labels == 0) | (labels == 1), "y is neither 0 nor 1")
            features = None if X is None else table("X", X, len(labels))
            return cls(loss, features, labels, 1 if features is None else features.shape[1])
        if X is not None:
            raise ValueError(f"{type(loss).__name__} has no features, so it takes no X")
        observed = loss.observed if isinstance(loss, Custom) else None
        rows = table("y", y, columns=observed)
        if isinstance(loss, LogWealth):
            check_each_row(rows.min(axis=1) >= 0, "y has a negative price relative")
            check_each_row(rows.max(axis=1) > 0, "all price relatives are 0")
        return cls(loss, None, rows, dim if observed and dim else rows.shape[1])

    @classmethod
    def scoring(
        cls, plays: ArrayLike, loss: Loss | None, X: ArrayLike | None, y: ArrayLike
    ) -> tuple[Problem, Floats]:
        """Return the problem, and the loss of each play in it."""
        check_aligned(plays=plays, X=X, y=y)
        plays = table("plays", plays)
        problem = cls.of(loss, X, y, plays.shape[1])
        return problem, problem.losses("plays", plays)

    @property
    def rounds(self) -> int:
        return len(self.y)

    @property
    def features(self) -> Floats:
        if self.X is None:
            raise ValueError(f"a fixed comparator for {type(self.loss).__name__} needs X=")
        return self.X

    def between(self, start: int, stop: int) -> Problem:
        X = None if self.X is None else self.X[start:stop]
        return Problem(self.loss, X, self.y[start:stop], self.dim)

    def losses(self, name: str, plays: ArrayLike) -> Floats:
        """Return the loss of each of a model's predictions."""
        if not self.loss._has_features:
            return self.path_losses(name, plays)
        scores = column(name, plays, self.rounds)
        if isinstance(self.loss, Logistic):
            check_each_row((scores >= 0) & (scores <= 1), f"{name} is not a probability")
            with np.errstate(divide="ignore"):
                scores = np.log(scores) - np.log1p(-scores)
        return _finite(name, self._of_scores(scores)[0])

    def path_losses(self, name: str, path: ArrayLike) -> Floats:
        """Return f_t(path[t]) for each round."""
        points = table(name, path, self.rounds, self.dim)
        if self.loss._has_features:
            return _finite(name, self._of_scores(_row_products(self.features, points))[0])
        return _finite(name, self._of_points(points)[0])

    def mean_and_gradient(self, point: Floats) -> tuple[float, Floats]:
        """Return the mean loss of a fixed point, and its gradient."""
        if self.loss._has_features:
            values, slopes = self._of_scores(self.features @ point)
            return float(values.mean()), slopes @ self.features / self.rounds
        values, gradients = self._of_points(np.broadcast_to(point, (self.rounds, self.dim)))
        return float(values.mean()), gradients.mean(axis=0)

    def _of_scores(self, scores: Floats) -> tuple[Floats, Floats]:
        if isinstance(self.loss, CustomScore):
            function = self.loss.function
            calls = zip(scores[:, None].copy(), self.y.tolist(), strict=True)
            return _gather((function(score, label) for score, label in calls), (1,))
        if isinstance(self.loss, Logistic):
            sign = 1 - 2 * self.y
            values = np.logaddexp(0.0, sign * scores)
            return values, -sign * np.expm1(-values)
        errors = scores - self.y
        if isinstance(self.loss, PiecewiseLinear):
            slopes = np.select([errors < 0, errors > 0], self.loss._slopes)
            return slopes * errors, slopes
        return errors**2, 2 * errors

    def _of_points(self, points: Floats) -> tuple[Floats, Floats]:
        if isinstance(self.loss, Custom):
            function = self.loss.function
            calls = zip(points[:, None].copy(), self.y.copy(), strict=True)
            return _gather((function(point, row) for point, row in calls), (1, self.dim))
        if isinstance(self.loss, LogWealth):
            growth = np.maximum(_row_products(points, self.y), 0.0)
            with np.errstate(divide="ignore", invalid="ignore"):
                return -np.log(growth), -self.y / growth[:, None]
        errors = points - self.y
        return _row_products(errors, errors), 2 * errors


def _row_products(a: Floats, b: Floats) -> Floats:
    products: Floats = np.einsum("ij,ij->i", a, b)
    return products


def _gather(answers: Iterable[tuple[Any, Any]], shape: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Stack what a user's loss returned for one point in each round."""
    values, gradients = [], []
    for row, (value, gradient) in enumerate(answers):
        if np.shape(value) != (1,) or np.shape(gradient) != shape:
            raise ValueError(
                f"at row {row} the loss function returned the shapes {np.shape(value)} and "
                f"{np.shape(gradient)}, not (1,) and {shape}"
            )
        values.append(np.array(value, np.float64))
        gradients.append(np.array(gradient, np.float64))
    return np.concatenate(values), np.concatenate(gradients)


def _finite(name: str, losses: Floats) -> Floats:
    check_each_row(np.isfinite(losses), f"the loss of {name} is not finite")
    return losses
