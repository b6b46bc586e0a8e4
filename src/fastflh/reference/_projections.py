"""Diameters, and the feasible point nearest to a target in the Euclidean or a matrix norm."""

import numpy as np
from numpy.typing import NDArray

from .._base.typing import Floats
from .._parts.domains import Ball, Box, Domain, Simplex

_MOST_NEWTON_STEPS = 200
_ROUNDING = 1e-14


def diameter(domain: Domain, dim: int) -> float:
    """Return the distance between two points of the domain that lie furthest apart."""
    match domain:
        case Ball(radius):
            one, other = np.array([radius]), np.array([-radius])
        case Box(low, high):
            one, other = np.full(dim, low), np.full(dim, high)
        case Simplex():
            # Any two corners. In one dimension there is only one, and any bound will do.
            one, other = np.eye(2)
        case _:
            raise NotImplementedError(f"{domain!r} has no reference")
    return float(np.linalg.norm(one - other))


def nearest(domain: Domain | None, target: Floats) -> Floats:
    """Return the point of the domain that minimises |w - target|."""
    match domain:
        case None:
            return target
        case Ball(radius):
            length = float(np.linalg.norm(target))
            return target if length <= radius else target * (radius / length)
        case Box(low, high):
            return np.asarray(np.clip(target, low, high))
        case Simplex():
            # Lower every coordinate by one shift, so that those left positive sum to 1.
            target = target - target.max()
            largest_first = np.sort(target)[::-1]
            shifts = (np.cumsum(largest_first) - 1) / np.arange(1, len(target) + 1)
            return np.asarray(np.maximum(target - shifts.max(), 0.0))
    raise NotImplementedError(f"{domain!r} has no reference")


def nearest_in_norm(domain: Domain | None, target: Floats, matrix: Floats) -> Floats:
    """Return the point of the domain that minimises (w - target)' matrix (w - target)."""
    ones = np.ones(len(target))
    match domain:
        case None:
            return target
        case Ball(radius):
            return _on_ball(target, matrix, radius)
        case Box(low, high):
            start = nearest(domain, target)
            return _active_set(target, matrix, start, ones * low, ones * high, keep_sum=False)
        case Simplex():
            start = nearest(domain, target)
            return _active_set(target, matrix, start, ones * 0, ones * np.inf, keep_sum=True)
    raise NotImplementedError(f"{domain!r} has no reference")


def _on_ball(target: Floats, matrix: Floats, radius: float) -> Floats:
    """Return (A + mu I)^-1 A target, with mu >= 0 from Newton's method on 1/|w| = 1/radius."""
    if np.linalg.norm(target) <= radius:
        return target
    values, vectors = np.linalg.eigh(matrix)
    pull = values * (vectors.T @ target)
    mu = 0.0
    for _ in range(_MOST_NEWTON_STEPS):
        point = pull / (values + mu)
        length = np.linalg.norm(point)
        if length <= radius * (1 + _ROUNDING):
            return np.asarray(vectors @ point)
        mu += (length / radius - 1) * length**2 / np.sum(point**2 / (values + mu))
    raise FloatingPointError("the projection on the ball did not converge")


def _active_set(
    target: Floats, matrix: Floats, point: Floats, low: Floats, high: Floats, *, keep_sum: bool
) -> Floats:
    """Minimise within limits from a feasible point, by the primal active-set method."""
    held = (point == low) | (point == high)
    visited = set()
    while True:
        move, multiplier = _best_move(matrix, matrix @ (point - target), ~held, keep_sum)
        limit = np.where(move < 0, low, high)
        room = np.divide(limit - point, move, out=np.full(len(move), np.inf), where=move != 0)
        blocked = room.argmin()
        point = np.clip(point + min(room[blocked], 1.0) * move, low, high)
        if room[blocked] < 1:
            point[blocked], held[blocked] = limit[blocked], True
            continue
        slope = matrix @ (point - target) + multiplier
        inward_pull = np.where(point == low, -slope, slope) * (held & (low < high))
        # In exact arithmetic no face is visited twice, so a second visit means rounding is all
        # that is left.
        face = (held * np.where(point == low, -1, 1)).tobytes()
        if inward_pull.max() <= 0 or face in visited:
            return point
        visited.add(face)
        held[inward_pull.argmax()] = False


def _best_move(
    matrix: Floats, slope: Floats, free: NDArray[np.bool_], keep_sum: bool
) -> tuple[Floats, float]:
    """Return Newton's step in the free coordinates, and the multiplier that keeps their sum."""
    block = matrix[np.ix_(free, free)]
    move, multiplier = np.zeros(len(slope)), 0.0
    move[free] = -np.linalg.solve(block, slope[free])
    if keep_sum:
        response = np.linalg.solve(block, np.ones(len(block)))
        multiplier = move.sum() / response.sum()
        move[free] -= multiplier * response
        move[free] -= move[free].mean()  # That difference can cancel, and leave the sum off.
    return move, multiplier
