"""The base learners that follow gradients. An object is one expert, and c is the row's weight."""

import abc
import math

import numpy as np

from .._base.typing import Floats
from .._parts.domains import Domain, Simplex
from .._parts.learners import OGD, ONS, InvariantONS, PortfolioONS
from ._projections import nearest, nearest_in_norm
from ._rows import Row

_RANK_TOLERANCE = 1e-10


class Expert(abc.ABC):
    """One run of a base learner. Learning replaces its arrays, and never writes into them."""

    point: Floats

    def play(self, x: Floats) -> Floats:
        """Return the score w.x, as an array of one, or the point w if there are no features."""
        return np.array([self.point @ x]) if len(x) else self.point

    @abc.abstractmethod
    def learn(self, row: Row, derivative: Floats) -> None:
        """Learn a row of positive weight, given its loss's derivative at this expert's play."""


def _gradient(row: Row, derivative: Floats) -> Floats:
    return derivative * row.x if len(row.x) else derivative


class OGDExpert(Expert):
    def __init__(self, settings: OGD, start: Floats, domain: Domain | None) -> None:
        self.settings, self.point, self.domain = settings, start, domain
        self.age = 0.0

    def learn(self, row: Row, derivative: Floats) -> None:
        self.age += row.weight
        step = self._rate() * row.weight * _gradient(row, derivative)
        self.point = nearest(self.domain, self.point - step)

    def _rate(self) -> float:
        settings = self.settings
        if settings.strong_convexity is not None:
            return 1 / (settings.strong_convexity * self.age)
        assert settings.step is not None
        return settings.step / math.sqrt(self.age) if settings.decay else settings.step


class ONSExpert(Expert):
    def __init__(self, settings: ONS, start: Floats, domain: Domain | None) -> None:
        self.settings, self.point, self.domain = settings, start, domain
        self.matrix = settings.eps * np.eye(len(start))

    def learn(self, row: Row, derivative: Floats) -> None:
        g, c = _gradient(row, derivative), row.weight
        self.matrix = self.matrix + c * np.outer(g, g)
        target = self.point - c * np.linalg.solve(self.matrix, g) / self.settings.gamma
        self.point = nearest_in_norm(self.domain, target, self.matrix)


class PortfolioExpert(Expert):
    def __init__(self, settings: PortfolioONS, start: Floats) -> None:
        self.settings, self.point = settings, start
        self.matrix = np.eye(len(start))
        self.b = start / settings.delta

    def learn(self, row: Row, derivative: Floats) -> None:
        settings, g, c = self.settings, -derivative, row.weight
        self.matrix = self.matrix + c * np.outer(g, g)
        self.b = self.b + c * (1 + 1 / settings.beta) * g
        target = settings.delta * np.linalg.solve(self.matrix, self.b)
        leader = nearest_in_norm(Simplex(), target, self.matrix)
        self.point = (1 - settings.eta) * leader + settings.eta / len(g)


class InvariantExpert(Expert):
    """Invariant ONS. Its point is u, before the projection that depends on x.

    `basis` holds rows that span the range of A. A singular A is inverted on its independent
    columns alone, which differs from the pseudo-inverse only in directions that no score sees.
    """

    def __init__(self, settings: InvariantONS, start: Floats, curvature: float) -> None:
        dim = len(start)
        self.bound, self.curvature = settings.bound, curvature
        self.matrix = settings.reg * np.eye(dim)
        self.point = start if settings.reg else np.zeros(dim)
        self.basis = np.eye(dim) if settings.reg else np.empty((0, dim))
        self.columns = list(range(len(self.basis)))

    def play(self, x: Floats) -> Floats:
        if self._leaves_span(x):
            return np.zeros(1)
        return np.clip(super().play(x), -self.bound, self.bound)

    def learn(self, row: Row, derivative: Floats) -> None:
        x, g, c = row.x, _gradient(row, derivative), row.weight
        is_new = self._leaves_span(x)
        if is_new and not g.any():
            return
        w = self._widen_span(x) if is_new else self._nearest_with_bounded_score(x)
        self.matrix = self.matrix + c * self.curvature * np.outer(g, g)
        self.point = w - c * self._solve(g)

    def _leaves_span(self, x: Floats) -> bool:
        rank = len(self.basis)
        return rank < len(x) and len(_independent_columns(np.vstack([self.basis, x]))) > rank

    def _nearest_with_bounded_score(self, x: Floats) -> Floats:
        excess = float(self.point @ x - self.play(x)[0])
        if excess == 0:
            return self.point
        direction = self._solve(x)
        return self.point - excess * direction / float(x @ direction)

    def _widen_span(self, x: Floats) -> Floats:
        """Add x to the span. Return the w that scores x as 0, and the old span as u does."""
        scores = np.append(self.basis @ self.point, 0.0)
        self.basis = np.vstack([self.basis, x])
        self.columns = _independent_columns(self.basis)
        w = np.zeros(len(x))
        w[self.columns] = np.linalg.solve(self.basis[:, self.columns], scores)
        return w

    def _solve(self, vector: Floats) -> Floats:
        columns, solution = self.columns, np.zeros(len(vector))
        solution[columns] = np.linalg.solve(self.matrix[np.ix_(columns, columns)], vector[columns])
        return solution


def _independent_columns(rows: Floats) -> list[int]:
    """Return the columns that do not depend on the columns before them, by Gram-Schmidt."""
    columns: list[int] = []
    directions = np.empty((0, len(rows)))
    for index, column in enumerate(rows.T):
        rest = column - directions.T @ (directions @ column)
        rest -= directions.T @ (directions @ rest)  # A second pass removes the first's rounding.
        length = np.linalg.norm(rest)
        if length > _RANK_TOLERANCE * np.abs(column).max():
            columns.append(index)
            directions = np.vstack([directions, rest / length])
    return columns
