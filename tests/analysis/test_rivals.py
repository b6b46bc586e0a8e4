import itertools
import math

import catalogue
import numpy as np
import pytest
import sample_streams
from comparisons import assert_matches_reference

import fastflh as ff
from fastflh import regret, rivals, streams

pytestmark = pytest.mark.engine

DISTANCE, BALL = ff.SquaredDistance(), ff.Ball(1.0)
DISCOUNTS = tuple(np.linspace(0.8, 1, 9))  # One more than the widest vector holds.
SETTINGS = [
    (rivals.RestartedOGD, {"period": 7, "strong_convexity": 2.0}),
    (rivals.RestartedOGD, {"period": 1, "step": 0.4}),
    (rivals.Ader, {"horizon": 30, "G": 2.0}),
    (rivals.Ader, {"horizon": 10**5, "G": 0.5, "D": 3.0}),
    (rivals.DiscountedOGD, {"strong_convexity": 2.0, "discount": 0.8}),
    (rivals.DiscountedOGD, {"strong_convexity": 2.0, "discount": DISCOUNTS, "zeta": 0.7}),
    (rivals.DiscountedONS, {"gamma": 0.5, "eps": 0.7, "discount": 0.9}),
    (rivals.DiscountedONS, {"gamma": 1.5, "eps": 0.7, "discount": DISCOUNTS, "zeta": 0.7}),
]


@pytest.mark.parametrize(("cls", "settings"), SETTINGS)
def test_every_loss_and_domain_matches_the_reference(cls, settings):
    domains = [None, ff.Ball(0.6), ff.Box(0.1, 0.5), ff.Simplex()]
    for seed, (loss, domain) in enumerate(itertools.product(catalogue.LOSSES, domains)):
        if (loss == ff.LogWealth() and domain != ff.Simplex()) or (
            cls is rivals.Ader and not domain
        ):
            continue
        case = catalogue.Case(catalogue.LOSSES[loss], 3, cls, loss, 3, domain=domain, **settings)
        weight = sample_streams.row_weights(16, seed) if seed % 3 else np.ones(16)
        assert_matches_reference(case, case.data(16, seed), weight=weight)


@pytest.mark.parametrize("warm_start", [False, True])
def test_restarted_ogd_is_the_mean_of_the_present_period(warm_start):
    y = np.random.default_rng(0).normal(size=40)
    model = rivals.RestartedOGD(DISTANCE, 1, period=6, strong_convexity=2, warm_start=warm_start)
    starts = [y[t - 6 : t].mean() if warm_start and t >= 6 else 0 for t in range(40)]
    expected = [y[t - t % 6 : t].mean() if t % 6 else starts[t] for t in range(40)]
    np.testing.assert_allclose(model.run(y).predictions, expected, atol=1e-14)
    assert model.experts().born.tolist() == [37]


def test_discounted_ogd_is_the_exponentially_weighted_mean():
    y = np.random.default_rng(0).normal(size=40)
    model = rivals.DiscountedOGD(DISTANCE, 1, strong_convexity=2, discount=0.9)
    expected = [np.average(y[:t], weights=0.9 ** -np.arange(t)) for t in range(1, 40)]
    np.testing.assert_allclose(model.run(y).predictions[1:], expected, atol=1e-14)


def test_discounted_ons_is_ons_without_a_discount_and_never_winds_up():
    X, y = streams.Jumps(200, 3, features=True).sample().data
    loss, ons = ff.SquaredError(), {"gamma": 0.5, "eps": 1.0}
    plain = ff.Single(ff.ONS(**ons), loss, 3).run(X, y).predictions
    found = rivals.DiscountedONS(loss, 3, **ons, discount=1).run(X, y).predictions
    np.testing.assert_array_equal(found, plain)

    model = rivals.DiscountedONS(loss, 2, **ons, discount=0.9, domain=BALL)
    model.run(np.tile([1.0, 0.0], (10_000, 1)), np.tile([0.4, 0.6], 5000))
    model.run(np.tile([0.0, 1.0], (1000, 1)), np.tile([-0.9, 0.7], 500))
    assert model.coef[1] == pytest.approx(-0.1, abs=0.2)


@pytest.mark.parametrize("variation", [0, 3, 100])
def test_the_rivals_keep_their_bounds(variation):
    T, G, D = 200_000, 4, 2
    wave = {"variation": variation, "moves": max(1, variation), "radius": 0.5}
    y = streams.GivenVariation(T, **wave, noise=0).sample().y

    def regret_of(model):
        return regret.dynamic(model.run(y).predictions, y, y)[-1]

    k = math.floor(math.log2(1 + 4 * variation / (7 * D)) / 2) + 1
    bound = 0.75 * G * math.sqrt(2 * T * (7 * D**2 + 4 * D * variation))
    bound += G * D * math.sqrt(2 * T) * (0.5 + math.log(k + 1))
    assert regret_of(rivals.Ader(DISTANCE, 1, horizon=T, G=G, domain=BALL)) <= bound

    change = regret.function_variation(y, BALL)
    period = rivals.period_for(T, change)
    bound = math.ceil(T / period) * G**2 / 4 * (1 + math.log(period)) + 2 * period * change
    assert regret_of(rivals.RestartedOGD(DISTANCE, 1, period=period, strong_convexity=2)) <= bound

    # The mixture is within ln(experts) / zeta of its best discount.
    grid, ogd = rivals.discount_grid(T, D=D), {"strong_convexity": 2, "domain": BALL}
    best = min(regret_of(rivals.DiscountedOGD(DISTANCE, 1, **ogd, discount=c)) for c in grid)
    mixed = rivals.DiscountedOGD(DISTANCE, 1, **ogd, discount=grid, zeta=1 / 8)
    assert regret_of(mixed) <= best + 8 * math.log(len(grid))


def test_settings_from_what_is_known():
    assert rivals.period_for(1000, 10) == 27  # sqrt(100 ln 1000) = 26.3
    assert rivals.period_for(1000, 10, strongly_convex=False) == 22  # 100^(2/3) = 21.5
    assert rivals.period_for(1000, 0) == 1000
    # Yuan and Lamperski's 1 - sqrt(V / (2 R T)) / 2, in balls of radius R = 2 and 8.
    assert rivals.discount_for(10_000, 4, D=4) == pytest.approx(0.995)
    assert rivals.discount_for(10_000, 4, D=16) == pytest.approx(0.9975)
    assert rivals.discount_for(10_000, 1e9, D=2) == 0.5
    one, *grid, half = rivals.discount_grid(10_000, D=4)
    assert (one, half) == (1, 0.5)
    np.testing.assert_allclose(1 - np.array(grid), math.log(1e4) / 4e4 * 2.0 ** np.arange(12))
    ader = rivals.Ader(DISTANCE, 1, horizon=21, G=4, domain=BALL)
    np.testing.assert_allclose(ader.experts().weight, [2 / 3, 2 / 9, 1 / 9])


@pytest.mark.parametrize(
    ("cls", "settings", "message"),
    [
        (rivals.RestartedOGD, {"period": 0, "step": 1}, "period must be at least 1"),
        (rivals.RestartedOGD, {"period": 5}, "exactly one of"),
        (rivals.Ader, {"horizon": 9, "G": 1, "domain": None}, "must be bounded"),
        (rivals.Ader, {"horizon": 9, "G": 1, "domain": BALL, "D": 1}, "has the diameter 2"),
        (rivals.DiscountedOGD, {"strong_convexity": 2, "discount": 1.1}, "discount must be"),
        (rivals.DiscountedOGD, {"strong_convexity": 2, "discount": [0.9, 1]}, "give both"),
        (rivals.DiscountedOGD, {"strong_convexity": 2, "discount": 1, "zeta": 1}, "give both"),
        (rivals.DiscountedONS, {"gamma": 1, "eps": 1, "discount": [], "zeta": 1}, "is empty"),
    ],
)
def test_bad_settings_are_explained(cls, settings, message):
    with pytest.raises(ValueError, match=message):
        cls(DISTANCE, 1, **settings)
