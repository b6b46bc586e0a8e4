"""The forms that save work by structure agree with experts that each work alone."""

import pickle

import numpy as np
import pytest
import sample_streams as streams
from catalogue import SCHEDULES, composed
from comparisons import assert_matches_reference, assert_same_future, assert_same_result
from numpy.testing import assert_allclose, assert_array_equal

import fastflh as ff

pytestmark = [pytest.mark.engine, pytest.mark.width]

SQUARED, WEALTH, GAUSSIAN = ff.SquaredError(), ff.LogWealth(), ff.Gaussian(1.5)
PORTFOLIO = ff.PortfolioONS(beta=0.5, delta=0.5, eta=0.05)
CASES = {
    "ridge": composed("FLH", ff.Ridge(reg=0.3), SQUARED, 16),
    "ridge-cold": composed("FLH", ff.Ridge(reg=0.3, clip=0.5), SQUARED, 21, warm_start=False),
    "vaw": composed("FLH", ff.VAW(reg=0.3), SQUARED, 17),
    "pkawv": composed("FLH", ff.PKAWV(GAUSSIAN, degree=5), SQUARED, 2),
    "krr": composed("FLH", ff.KRR(GAUSSIAN, reg=0.1), SQUARED, 2),
    "kawv": composed("FLH", ff.KAWV(GAUSSIAN, reg=0.1, clip=0.4), SQUARED, 3),
    **{f"portfolio-{name}": composed(name, PORTFOLIO, WEALTH, 19) for name in SCHEDULES},
}
every_form = pytest.mark.parametrize("case", CASES.values(), ids=CASES)


@every_form
def test_it_agrees_with_the_reference(case):
    assert_matches_reference(case, case.data(35), weight=streams.row_weights(35), every=4)


@every_form
def test_steps_batches_and_pickles_give_the_same_bits(case):
    data, weights = case.data(70), streams.row_weights(70)
    whole, stepping = case.model(), case.model()
    expected = whole.run(*data, weight=weights).predictions
    for t, (*row, weight) in enumerate(zip(*data, weights, strict=True)):
        stepping = pickle.loads(pickle.dumps(stepping)) if t % 3 == 0 else stepping
        assert_array_equal(stepping.step(*row, weight=weight), expected[t])
    assert_same_future(stepping, whole, case.data(5, seed=1))


@pytest.mark.parametrize("name", ["ridge", "vaw", "krr", "kawv"])
def test_it_shows_the_experts_of_the_reference(name):
    (X, y), weights = CASES[name].data(40), streams.row_weights(40)
    model, expected = CASES[name].model(), CASES[name].reference()
    assert_same_result(*(each.run(X, y, weight=weights) for each in (model, expected)), 1e-9)
    assert_allclose(model.expert_coef, expected.expert_coef, atol=1e-9)
    assert_allclose(model.expert_predictions(X[0]), expected.expert_predictions(X[0]), atol=1e-9)
    if hasattr(model, "covariance"):
        assert_allclose(model.std(X[:3]), expected.std(X[:3]), 1e-9)


def hard_rows(kind, rows=80, dim=16):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, dim))
    y = X[:, 0] - X[:, 5] + 0.1 * random.normal(size=rows)
    if kind == "collinear":
        X[:, 1:4] = X[:, :1] * [1, 2, -1]
    elif kind == "dead":
        X[:, 1:4] = 0
    elif kind == "scales":
        X *= np.logspace(-4, 4, dim)
    elif kind == "huge label":
        y[20] = 1e12
    return X, y


@pytest.mark.parametrize("kind", ["collinear", "dead", "scales", "huge label", "plain"])
@pytest.mark.parametrize("reg", [1.0, 1e-9])
def test_each_nested_expert_is_a_lone_learner_on_its_own_rows(kind, reg):
    (X, y), parts = hard_rows(kind), (ff.Ridge(reg=reg), SQUARED, 16)
    model = ff.FLH(*parts, warm_start=False)
    model.run(X[:-1], y[:-1])
    for first in (0, 21, 40, 70):
        alone = ff.Single(*parts)
        alone.run(X[first:-1], y[first:-1])
        assert model.expert_predictions(X[-1])[first] == pytest.approx(alone.predict(X[-1]), 1e-7)


@pytest.mark.parametrize(
    ("case", "numbers"),
    [
        (composed("FLH", ff.Ridge(), SQUARED, 64), 1000 * (2 * 64 + 16) + 64**2),
        (CASES["krr"], 1000**2 / 2),
    ],
    ids=["ridge", "krr"],
)
def test_flhs_memory_is_that_of_one_factorisation(case, numbers, traced_peak):
    case.model().run(*case.data(1000))
    assert traced_peak() < 2 * 8 * numbers


def test_a_lost_pivot_leaves_flh_at_the_end_of_its_last_round():
    X, y = streams.regression(90, 2)
    model, finished = (ff.FLH(ff.KRR(ff.Gaussian(3.0), reg=1e-16), SQUARED, 2) for _ in "ab")
    with pytest.raises(FloatingPointError, match="reg"):
        model.run(X, y)
    finished.run(X[: model.rounds], y[: model.rounds])
    assert pickle.dumps(model) == pickle.dumps(finished)


@pytest.mark.parametrize("kind", ["twins", "flat", "wild"])
def test_a_wide_portfolio_agrees_in_hard_markets(kind):
    random = np.random.default_rng(1)
    prices = np.exp((1.0 if kind == "wild" else 0.2) * random.normal(size=(60, 16)))
    if kind == "twins":
        prices[:, 8:] = prices[:, :8]
    elif kind == "flat":
        prices[::2] = 1.0
    case = composed("Single", ff.PortfolioONS(beta=0.2, delta=2.0), WEALTH, 16)
    assert_matches_reference(case, (prices,), tolerance=1e-7)


@pytest.mark.parametrize("schedule", ["Single", "AFLH"])
def test_a_wide_portfolio_stays_on_the_simplex_when_all_that_it_holds_is_lost(schedule):
    model = composed(schedule, ff.PortfolioONS(beta=0.2, delta=2.0), WEALTH, 16).model()
    for prices in np.exp(np.random.default_rng(1).normal(size=(60, 16))):
        if model.rounds % 7 == 6:
            prices[np.argsort(model.predict())[2:]] = 0.0
        model.update(prices)
        assert model.expert_coef.min() >= 0
        assert_allclose(model.expert_coef.sum(axis=1), 1, 1e-12)


@pytest.mark.parametrize("assets", [16, 24, 50])
def test_a_wide_portfolio_keeps_to_a_worthless_asset_once_it_holds_nothing_else(assets):
    """Below a target of 1, the leader seeks a lower return. It then has gradients near 1e12."""
    prices = np.exp(0.05 * np.random.default_rng(1).normal(size=(60, assets)))
    prices[:, 0] = 0.0
    result = ff.Single(ff.PortfolioONS(), WEALTH, assets).run(prices)
    assert_allclose(result.predictions[40:, 0], 1.0, atol=1e-7)
