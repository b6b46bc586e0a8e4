"""Projections, checked by their optimality conditions and not against another solver.

A point x minimises a convex function over a set exactly when the gradient s there has
s.x = min over the set of s.z. The difference between the two sides is the gap.
"""

from decimal import Decimal, localcontext

import numpy as np
import pytest

import fastflh as ff
from fastflh import reference

pytestmark = [pytest.mark.engine, pytest.mark.width]

DOMAINS = [ff.Ball(1.0), ff.Box(-1.0, 1.0), ff.Simplex()]


def gaps(domain, points, slopes):
    least = {
        ff.Ball: -np.linalg.norm(slopes, axis=1),
        ff.Box: -np.abs(slopes).sum(axis=1),
        ff.Simplex: slopes.min(axis=1),
    }[type(domain)]
    return np.sum(slopes * points, axis=1) - least


def excess(domain, points):
    """Return how far each point lies outside the set. It is about 0 on the boundary."""
    if isinstance(domain, ff.Simplex):
        assert np.abs(points.sum(axis=1) - 1).max() < 1e-12
        return -points.min(axis=1)
    return np.linalg.norm(points, 2 if isinstance(domain, ff.Ball) else np.inf, axis=1) - 1


def points_of_the_experts(cls, learner, domain, gradients):
    """Return the points that a linear loss is asked about, an array per round."""
    seen = {}

    def linear(points, y):
        seen[model.rounds] = points.copy()  # The reference asks first about its own play alone.
        return points @ y, np.tile(y, (len(points), 1))

    options = {} if cls.__name__ == "Single" else {"zeta": 1e-9, "warm_start": False}
    model = cls(learner, ff.Custom(linear), gradients.shape[1], domain=domain, **options)
    model.run(gradients)
    return list(seen.values())


def worst_gap(cls, learner, domain, gradients):
    """Follow each expert through the rounds, and return the largest gap relative to its terms."""
    seen = points_of_the_experts(cls, learner, domain, gradients)
    distances = excess(domain, np.vstack(seen))
    assert distances.max() < 1e-12
    assert np.any(np.abs(distances) < 1e-8), "no projection was needed"
    is_newton, worst = isinstance(learner, ff.ONS), 0.0
    for born in range(1 if cls.__name__ == "Single" else len(gradients)):
        point = seen[0][0]
        matrix = np.eye(len(point)) * (
            learner.eps * learner.gamma if is_newton else 1 / learner.step
        )
        for g, candidates in zip(gradients[born:], seen[born + 1 :], strict=False):
            matrix = matrix + is_newton * np.outer(g, g) * getattr(learner, "gamma", 0)
            # The next point minimises g.x + (x - point)' matrix (x - point) / 2.
            found = gaps(domain, candidates, g + (candidates - point) @ matrix)
            point = candidates[found.argmin()]
            worst = max(worst, found.min() / (np.abs(g).sum() + np.abs(matrix).sum()))
    return worst


def gradients_of(kind, rounds, dim):
    rng = np.random.default_rng(dim)
    gradients = rng.normal(size=(rounds, dim)) + 0.7 * rng.normal(size=dim)
    if kind == "scaled":
        return gradients * np.logspace(-3, 3, dim)
    if kind == "collinear":
        return 100 * (rng.normal(size=(rounds, 1)) * rng.normal(size=dim) + 1e-4 * gradients)
    if kind == "tied":
        return np.sign(gradients[:, np.arange(dim) // 2])
    return gradients


MODELS = pytest.mark.parametrize(
    ("cls", "rounds"),
    [(ff.Single, 40), (ff.FLH, 12), (reference.Single, 20)],
    ids=["Single", "FLH", "reference"],
)


@MODELS
@pytest.mark.parametrize("dim", [3, 6, 12])
@pytest.mark.parametrize("kind", ["plain", "tied"])
@pytest.mark.parametrize("domain", DOMAINS, ids=repr)
@pytest.mark.parametrize("learner", [ff.OGD(step=0.9), ff.ONS(gamma=0.1, eps=0.3)], ids=repr)
def test_every_step_lands_on_the_minimiser(learner, domain, kind, dim, cls, rounds):
    assert worst_gap(cls, learner, domain, gradients_of(kind, rounds, dim)) < 1e-12


@MODELS
@pytest.mark.parametrize("dim", [3, 6, 12])
@pytest.mark.parametrize("kind", ["scaled", "collinear", "tied"])
@pytest.mark.parametrize("domain", DOMAINS, ids=repr)
def test_ill_conditioned_norms(domain, kind, dim, cls, rounds):
    """The matrices have conditions of 1e7 to 1e13, so a solve with one may lose 13 digits."""
    learner = ff.ONS(gamma=0.01, eps=1e-5)
    assert worst_gap(cls, learner, domain, gradients_of(kind, rounds, dim)) < 1e-7


@pytest.mark.parametrize("domain", DOMAINS, ids=repr)
@pytest.mark.parametrize("step", [1e8, 1e17, 1e29])
@pytest.mark.parametrize("cls", [ff.Single, ff.FLH])
def test_a_huge_step_still_lands_in_the_set(cls, step, domain):
    for learner in (ff.OGD(step=step), ff.ONS(gamma=1 / step, eps=1.0)):
        assert worst_gap(cls, learner, domain, gradients_of("plain", 8, 4)) < 1e-8


@pytest.mark.parametrize(
    ("domain", "start"),
    [
        (None, [0, 0]),
        (ff.Ball(2.0), [0, 0]),
        (ff.Box([1, -5], [2, -3]), [1, -3]),
        (ff.Simplex(), [0.5, 0.5]),
    ],
    ids=repr,
)
@pytest.mark.parametrize("learner", [ff.OGD(step=0.1), ff.ONS(gamma=1.0, eps=1.0)], ids=repr)
def test_an_expert_starts_at_the_feasible_point_nearest_zero(learner, domain, start):
    assert ff.AFLH(learner, ff.SquaredDistance(), 2, domain=domain).predict().tolist() == start


def solved(matrix, vector):
    rows = np.column_stack([matrix, vector])
    for j, row in enumerate(rows):
        rows -= np.outer(rows[:, j] - (np.arange(len(rows)) == j), row / row[j])
    return rows[:, -1]


@pytest.mark.parametrize("seed", [1, 4])
def test_a_ball_keeps_the_digits_of_the_tiny_coefficients_of_huge_features(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(20, 5))
    y, X = X @ random.normal(size=5), X * np.logspace(-6, 6, 5)
    model = ff.Single(ff.ONS(gamma=0.25, eps=1.0), ff.SquaredError(), 5, domain=ff.Ball(0.5))
    exact, identity = np.vectorize(Decimal), np.eye(5, dtype=object)
    point, matrix = exact(np.zeros(5)), exact(np.eye(5))
    with localcontext(prec=80):
        for x, label in zip(X, y, strict=True):
            assert model.step(x, label) == pytest.approx(float(point @ exact(x)), 1e-12, 1e-12)
            gradient = 2 * (point @ exact(x) - Decimal(label)) * exact(x)
            matrix = matrix + np.outer(gradient, gradient)
            point = point - 4 * solved(matrix, gradient)
            target, shift = matrix @ point, Decimal(0)
            while (excess := 2 * (point @ point).sqrt() - 1) > 1e-40:  # Newton's method
                shift += (
                    excess * (point @ point) / (point @ solved(matrix + shift * identity, point))
                )
                point = solved(matrix + shift * identity, target)
