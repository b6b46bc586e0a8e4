"""The reference's FLH against the paper's Figure 1, over base learners in closed form."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastflh as ff
from fastflh import reference
from fastflh.reference._figure_1 import flh

T = 30
ROUNDS = range(1, T + 1)
RNG = np.random.default_rng(0)
X = RNG.normal(size=(T, 2))
Y = np.where(np.arange(T) < 15, X @ [1.0, -1.0], X @ [-1.0, 0.5]) + 0.1 * RNG.normal(size=T)

every_zeta = pytest.mark.parametrize("zeta", [0.05, 0.5, 3.0])


def assert_follows_figure_1(model, data, zeta, learner, loss):
    E = {j: functools.partial(learner, j) for j in ROUNDS}
    f = {t: functools.partial(loss, t) for t in ROUNDS}
    for row, (x, v) in zip(zip(*data, strict=True), flh(zeta, E, f), strict=True):
        assert model.experts().born.tolist() == list(v)
        assert_allclose(model.experts().weight, list(v.values()), rtol=1e-9)
        assert_allclose(model.coef, x, atol=1e-12)
        model.update(*row)


@every_zeta
def test_flh_over_ogd_mixes_running_means(zeta):
    def mean(j, t):
        return X[j - 1 : t - 1].sum(axis=0) / max(t - j, 1)

    def loss(t, x):
        return np.sum((x - X[t - 1]) ** 2)

    model = reference.FLH(
        ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 2, zeta=zeta, warm_start=False
    )
    assert_follows_figure_1(model, [X], zeta, mean, loss)


@every_zeta
def test_flh_over_ridge_mixes_regularised_least_squares(zeta):
    def ridge(j, t):
        A, b = X[j - 1 : t - 1], Y[j - 1 : t - 1]
        return np.linalg.solve(0.3 * np.eye(2) + A.T @ A, A.T @ b)

    def loss(t, w):
        return (w @ X[t - 1] - Y[t - 1]) ** 2

    model = reference.FLH(ff.Ridge(reg=0.3), ff.SquaredError(), 2, zeta=zeta, warm_start=False)
    assert_follows_figure_1(model, [X, Y], zeta, ridge, loss)


def test_three_rounds_worked_by_hand():
    """E^j always predicts j, and a loss of x with zeta = ln 2 halves the weight for each unit."""
    E = {j: lambda t, j=j: j for j in (1, 2, 3)}
    plays, weights = zip(*flh(np.log(2), E, dict.fromkeys(E, float)), strict=True)
    assert weights[:2] == ({1: 1}, {1: 1 / 2, 2: 1 / 2})
    assert weights[2] == pytest.approx({1: 4 / 9, 2: 2 / 9, 3: 1 / 3})
    assert plays == pytest.approx((1, 3 / 2, 17 / 9))
