"""Each expert of least squares keeps its penalised sum of squares and its degrees of freedom."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastflh as ff

pytestmark = [pytest.mark.engine, pytest.mark.width]

ROWS, COPIES = 50, 11


def noise_of(model):
    state = model._stored_state()
    return state["noise"][np.argsort(state["born"][:, 0])]


def rows(*shape, dim=3):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, *shape, dim))
    y = X.sum(axis=-1) + rng.normal(size=X.shape[:-1])
    return X, y, rng.choice([0.0, 0.5, 3.0], size=y.shape)


@pytest.mark.parametrize("dim", [3, 12])
@pytest.mark.parametrize("learner", [ff.Ridge(reg=2.0, clip=1.0), ff.VAW(reg=2.0)], ids=repr)
@pytest.mark.parametrize("kind", [ff.Single, ff.AFLH, ff.FLH])
def test_the_squares_are_the_least_penalised_sum(kind, learner, dim):
    X, y, weights = rows(dim=dim)
    model = kind(
        learner, ff.SquaredError(), dim, **{} if kind is ff.Single else {"warm_start": False}
    )
    model.run(X, y, weight=weights)
    for born, w, noise in zip(
        model.experts().born, model.expert_coef, noise_of(model), strict=True
    ):
        errors, c = (y - X @ w)[born - 1 :], weights[born - 1 :]
        assert_allclose(noise, [c @ errors**2 + 2 * w @ w, np.count_nonzero(c) - dim], rtol=1e-10)


@pytest.mark.parametrize("shares_x", [False, True])
@pytest.mark.parametrize("forget", [1.0, 0.9])
@pytest.mark.parametrize("kind", [ff.Single, ff.AFLH])
def test_copies_in_lanes_keep_the_same(kind, forget, shares_x):
    X, y, weights = rows(COPIES)
    if shares_x:
        X, weights = X[:, 0], weights[:, 0]
    model = kind(ff.Ridge(forget=forget), ff.SquaredError(), 3, delay=2)
    bank = ff.Bank(model, COPIES, lockstep=True)
    bank.run(X, y, weight=weights)
    for j in (0, COPIES - 1):
        own, column = model.copy(), (slice(None),) if shares_x else (slice(None), j)
        own.run(X[column], y[:, j], weight=weights[column])
        assert_allclose(noise_of(bank[j]), noise_of(own), rtol=1e-9)


@pytest.mark.parametrize("kind", [ff.Single, ff.AFLH, ff.FLH])
def test_steps_and_resumed_runs_give_the_same_bits(kind):
    X, y, weights = rows()
    whole, stepped = (kind(ff.Ridge(forget=0.9), ff.SquaredError(), 3) for _ in range(2))
    whole.run(X, y, weight=weights)
    for t in range(20):
        stepped.step(X[t], y[t], weight=weights[t])
    resumed = stepped.copy()
    resumed.run(X[20:], y[20:], weight=weights[20:])
    assert_array_equal(noise_of(resumed), noise_of(whole))
