"""Each base learner's regret stays under its bound, with the constants."""

import catalogue
import numpy as np
import pytest
import sample_streams as streams
from numpy.testing import assert_allclose

import fastflh as ff

pytestmark = pytest.mark.engine

ROUNDS, DIM = 2000, 3
n = np.arange(1, ROUNDS + 1)
seeds = pytest.mark.parametrize("seed", range(3))


def on_the_unit_ball(seed):
    return streams.points(ROUNDS, DIM, seed)[0] / np.sqrt(DIM)


def loss_of_the_best_constant(Y):
    """Return the least total squared distance from one point, for every prefix of Y."""
    return np.cumsum(np.sum(Y**2, axis=1)) - np.sum(np.cumsum(Y, axis=0) ** 2, axis=1) / n


def comparators(X, y, radius):
    """Return points of the ball: the least-squares fit drawn into it, and random ones."""
    points = np.vstack([np.linalg.lstsq(X, y, rcond=None)[0], streams.points(20, X.shape[1])[0]])
    return points * np.minimum(1, radius / np.linalg.norm(points, axis=1, keepdims=True))


@seeds
def test_strongly_convex_ogd(seed):
    Y = on_the_unit_ball(seed)
    model = ff.Single(ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), DIM, domain=ff.Ball(1.0))
    losses = model.run(Y).losses
    regret = np.cumsum(losses) - loss_of_the_best_constant(Y)
    assert_allclose(regret, np.cumsum(losses / n), atol=1e-9)
    assert np.all(regret <= 4.0**2 / (2 * 2.0) * (1 + np.log(n)))
    assert_allclose(model.coef, Y.mean(axis=0), atol=1e-13)


@seeds
def test_ogd_with_a_decaying_step(seed):
    Y, lipschitz, diameter = on_the_unit_ball(seed), 4.0, 2.0
    learner = ff.OGD(step=diameter / lipschitz, decay=True)
    losses = ff.Single(learner, ff.SquaredDistance(), DIM, domain=ff.Ball(1.0)).run(Y).losses
    regret = np.cumsum(losses) - loss_of_the_best_constant(Y)
    assert np.all(regret <= 1.5 * lipschitz * diameter * np.sqrt(n))


def test_dynamic_regret_of_ogd_with_a_constant_step():
    path = np.column_stack([np.cos(n / 300), np.sin(n / 300)])
    step, lipschitz, diameter = 0.02, 4.0, 2.0
    model = ff.Single(ff.OGD(step=step), ff.SquaredDistance(), 2, domain=ff.Ball(1.0))
    variation = np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
    bound = (diameter**2 + 2 * diameter * variation) / (2 * step) + step * lipschitz**2 * ROUNDS / 2
    assert model.run(path).losses.sum() <= bound


@seeds
@pytest.mark.parametrize("eps", [0.01, 16.0])
def test_ons(seed, eps):
    X, y = streams.regression(ROUNDS, DIM, seed)
    gamma = 1 / 8
    model = ff.Single(ff.ONS(gamma=gamma, eps=eps), ff.SquaredError(), DIM, domain=ff.Ball(1.0))
    result = model.run(X, y)
    gradients = 2 * (result.predictions - y)[:, None] * X
    matrices = np.eye(DIM) + np.cumsum(gradients[:, :, None] * gradients[:, None], axis=0) / eps
    log_dets = np.linalg.slogdet(matrices).logabsdet
    for u in comparators(X[: ROUNDS // 2], y[: ROUNDS // 2], 1.0):
        regret = np.cumsum(result.losses - (X @ u - y) ** 2)
        assert np.all(regret <= gamma * eps / 2 * (u @ u) + log_dets / (2 * gamma))


@seeds
@pytest.mark.parametrize("reg", [0.0, 0.5])
def test_invariant_ons(seed, reg):
    X, y = streams.regression(ROUNDS, DIM, seed)
    result = ff.Single(ff.InvariantONS(bound=1.0, reg=reg), ff.SquaredError(), DIM).run(X, y)
    assert np.abs(result.predictions).max() <= 1
    g = 2 * (result.predictions - y)[:, None] * X
    matrices = reg * np.eye(DIM) + np.cumsum(g[:, :, None] * g[:, None], axis=0) / 8
    steps = np.einsum("ti,tij,tj->t", g, np.linalg.pinv(matrices, 1e-12, hermitian=True), g)
    for u in comparators(X[: ROUNDS // 2], y[: ROUNDS // 2], 1.0):
        regret = np.cumsum(result.losses - (X @ u - y) ** 2)
        assert np.all(regret <= reg / 2 * (u @ u) + np.cumsum(steps) / 2)


@seeds
@pytest.mark.parametrize(
    ("learner", "kernel", "factor"),
    [
        (ff.VAW(reg=0.1), ff.Linear(), 1),
        (ff.Ridge(reg=0.1, clip=1.0), ff.Linear(), 4),
        (ff.KAWV(ff.Gaussian(0.5), reg=0.1), ff.Gaussian(0.5), 1),
        (ff.KRR(ff.Gaussian(0.5), reg=0.1, clip=1.0), ff.Gaussian(0.5), 4),
    ],
    ids=["VAW", "Ridge", "KAWV", "KRR"],
)
def test_least_squares_loses_at_most_a_multiple_of_the_log_determinant(
    learner, kernel, factor, seed
):
    X, y = streams.regression(200, DIM, seed)
    y = np.sign(y)
    best, log_det = penalised_optimum_and_log_det(kernel(X, X), y, learner.reg)
    loss = ff.Single(learner, ff.SquaredError(), DIM).run(X, y).losses.sum()
    assert loss <= best + factor * log_det


@pytest.mark.parametrize("degree", [2, 4, 8])
def test_pkawv_pays_for_the_part_of_the_kernel_that_it_leaves_out(degree):
    from scipy.special import gammainc

    X, y = streams.regression(200, 2)
    kernel, reg = ff.Gaussian(1.0), 0.5
    best, log_det = penalised_optimum_and_log_det(kernel(X, X), y, reg)
    left_out = gammainc(degree + 1, np.sum(X**2, axis=1)).sum()
    model = ff.Single(ff.PKAWV(kernel, degree=degree, reg=reg), ff.SquaredError(), 2)
    assert model.run(X, y).losses.sum() <= best + log_det + (y @ y) * left_out / (reg + left_out)


@seeds
@pytest.mark.parametrize("schedule", ["Single", "FLH"])
def test_one_gradient_a_round_keeps_logarithmic_regret(schedule, seed):
    def squared_distance(points, y):
        return np.sum((points - y) ** 2, axis=1), 2 * (points - y)

    Y, strong_convexity, lipschitz = on_the_unit_ball(seed), 2.0, 4.0 + 2.0 * 2.0
    zeta = strong_convexity / lipschitz**2
    loss = ff.Custom(squared_distance, one_gradient=True, strong_convexity=strong_convexity)
    cls, _ = catalogue.SCHEDULES[schedule]
    options = {"zeta": zeta} if schedule == "FLH" else {}
    model = cls(ff.OGD(strong_convexity=2.0), loss, DIM, domain=ff.Ball(1.0), **options)
    regret = np.cumsum(model.run(Y).losses) - loss_of_the_best_constant(Y)
    mixing = np.log(n) / zeta if options else 0
    assert np.all(regret <= mixing + (1 + np.log(n)) / (2 * zeta))


def penalised_optimum_and_log_det(gram, y, reg):
    scaled = np.eye(len(y)) + gram / reg
    return y @ np.linalg.solve(scaled, y), np.linalg.slogdet(scaled).logabsdet
