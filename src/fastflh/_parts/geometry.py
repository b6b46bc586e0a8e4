"""Projections, diameters and support functions of domains, in numpy."""

import math

import numpy as np

from .._base import checks
from .._base.typing import Floats
from .domains import Ball, Box, Domain, Simplex


def check_domain(domain: Domain | None, dim: int) -> None:
    if domain is not None:
        if not isinstance(domain, Ball | Box | Simplex):
            raise TypeError(f"domain must be a domain such as Ball(1.0), not {domain!r}")
        domain._check_dim(dim)


def project(domain: Domain | None, points: Floats) -> Floats:
    """Return the feasible point nearest to each row."""
    if isinstance(domain, Ball):
        norms = np.linalg.norm(points, axis=1, keepdims=True)
        points = points * (domain.radius / np.maximum(norms, domain.radius))
    elif isinstance(domain, Box):
        points = np.clip(points, domain.low, domain.high)
    elif isinstance(domain, Simplex):
        points = points - points.max(axis=1, keepdims=True)
        excess = np.cumsum(np.sort(points)[:, ::-1], axis=1) - 1
        shift = (excess / np.arange(1, points.shape[1] + 1)).max(axis=1, keepdims=True)
        points = np.maximum(points - shift, 0.0)
    return points


def is_bounded(domain: Domain | None) -> bool:
    if isinstance(domain, Box):
        return bool(np.isfinite(domain.low).all() and np.isfinite(domain.high).all())
    return domain is not None


def diameter(domain: Domain | None, dim: int, at_most: float | None = None) -> float:
    """Return the domain's diameter or, once it is checked, the bound `at_most` that a user gave."""
    check_domain(domain, dim)
    if not is_bounded(domain):
        raise ValueError(f"the domain must be bounded, not {domain!r}")
    exact = math.sqrt(2)
    if isinstance(domain, Ball):
        exact = 2 * domain.radius
    elif isinstance(domain, Box):
        sides = np.atleast_1d(np.subtract(domain.high, domain.low))
        exact = math.hypot(*sides) * math.sqrt(dim / len(sides))
    given = checks.positive("the diameter D", exact if at_most is None else at_most)
    if given < exact * (1 - 1e-12):
        raise ValueError(f"D is {given:g}, but {domain!r} has the diameter {exact:g}")
    return given


def support(domain: Domain | None, directions: Floats) -> Floats:
    """Return the largest w.v over a bounded domain, for each row v."""
    if isinstance(domain, Ball):
        largest: Floats = domain.radius * np.linalg.norm(directions, axis=1)
    elif isinstance(domain, Box):
        largest = (directions * np.where(directions > 0, domain.high, domain.low)).sum(axis=1)
    else:
        largest = directions.max(axis=1)
    return largest
