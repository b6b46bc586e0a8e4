"""The mixture's guarantees, with their exact constants, on streams that strain them."""

import catalogue
import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastflh as ff

pytestmark = pytest.mark.engine

ROUNDS = 200
MIXTURES = ["FLH", "AFLH", "AFLH-textbook"]
MEAN = ff.OGD(strong_convexity=2.0)


def signs(kind, rounds=ROUNDS):
    t = np.arange(1, rounds + 1)
    return {
        "random": np.random.default_rng(0).choice([-1.0, 1.0], rounds),
        "one switch": np.where(t < 0.64 * rounds, 1.0, -1.0),
        "doubling": (-1.0) ** np.floor(np.log2(t)),
    }[kind]


def tracking(y):
    return (MEAN, ff.SquaredDistance(), 1), {}, {"zeta": 1 / 8}, (y,)


def clipped_regression(y):
    X = np.column_stack([np.ones(len(y)), np.cos(np.arange(len(y)))])
    return (ff.Ridge(reg=0.1, clip=1.0), ff.SquaredError(), 2), {}, {"zeta": 1 / 8}, (X, y)


def vovk(y):
    """Vovk's rule needs no bound on the experts: steps this long overshoot the labels."""
    parts = (ff.OGD(step=1.5, decay=True), ff.SquaredError(), 1)
    return parts, {}, {"zeta": 1 / 2, "vovk_bound": 1.0}, (np.ones((len(y), 1)), y)


def horse_race(y):
    """With one winner a day, the loss is the mix loss and the bound is nearly attained."""
    relatives = np.column_stack([y > 0, y < 0]) + 1e-3
    parts = (ff.OGD(step=0.5, decay=True), ff.LogWealth(), 2)
    return parts, {"domain": ff.Simplex()}, {"zeta": 1.0}, (relatives,)


def share_of_the_bound(schedule, problem, y):
    """Return the largest regret against an expert over [r, s], as a share of ln(s) / zeta."""
    parts, common, mixing, data = problem(y)
    cls, options = catalogue.SCHEDULES[schedule]
    options = options | {"warm_start": False}  # so that an expert is a `Single`
    losses = cls(*parts, **common, **mixing, **options).run(*data).losses
    shares = []
    for r in range(1, len(y) + 1):
        last = len(y) if schedule == "FLH" else min(len(y), r + 4 * (r & -r) + 1)
        rows = slice(r - 1, last)
        expert = ff.Single(*parts, **common).run(*(array[rows] for array in data)).losses
        bound = np.log(np.arange(r, last + 1)) / mixing["zeta"]
        shares.append(np.max(np.cumsum(losses[rows] - expert) / (bound + 1e-12)))
    return max(shares)


@pytest.mark.parametrize("kind", ["random", "one switch", "doubling"])
@pytest.mark.parametrize("problem", [tracking, clipped_regression, vovk, horse_race])
@pytest.mark.parametrize("schedule", MIXTURES)
def test_regret_against_each_live_expert_is_at_most_ln_s_over_zeta(schedule, problem, kind):
    assert share_of_the_bound(schedule, problem, signs(kind)) <= 1


@pytest.mark.parametrize("schedule", MIXTURES)
def test_the_interval_bound_is_not_slack(schedule):
    assert share_of_the_bound(schedule, horse_race, signs("one switch")) > 0.7


@pytest.mark.parametrize("kind", ["random", "one switch", "doubling"])
@pytest.mark.parametrize("schedule", MIXTURES)
def test_regret_against_the_best_constant_on_every_interval(schedule, kind):
    """This needs a fixed zeta, and allows any start among the labels and either retirement."""
    y = signs(kind, 1000)
    cls, options = catalogue.SCHEDULES[schedule]
    losses = cls(MEAN, ff.SquaredDistance(), 1, zeta=1 / 8, **options).run(y).losses
    for start in range(len(y)):
        n = np.arange(1, len(y) - start + 1)
        best = np.cumsum(y[start:] ** 2) - np.cumsum(y[start:]) ** 2 / n
        pieces = 1 if schedule == "FLH" else np.ceil(np.log2(n) / 2) + 1
        bound = pieces * (8 * np.log(start + n) + 1 + 4 * np.log(n))
        assert np.all(np.cumsum(losses[start:]) - best <= bound + 1e-9)


def test_dynamic_regret_of_flh_over_ogd():
    rounds, lipschitz, strong_convexity = 8000, 4.0, 2.0
    path = signs("one switch", rounds)
    result = ff.FLH(MEAN, ff.SquaredDistance(), 1, zeta=1 / 8).run(path)
    static = lipschitz**2 / strong_convexity * (np.log(rounds) + (1 + np.log(rounds)) / 2)
    variation = np.abs(np.diff(path)).sum()
    bound = static + 2 * np.sqrt(static * lipschitz * rounds * variation)
    assert result.losses.sum() <= bound
    assert bound < ff.Single(MEAN, ff.SquaredDistance(), 1).run(path).losses.sum()


def test_flhs_wealth_is_the_mean_wealth_of_its_restart_sequences():
    """With the mix loss, FLH is Bayes' rule over which expert to follow in each round."""
    parts, common, mixing, (relatives,) = horse_race(signs("random", 40))
    growth = np.zeros((40, 40))
    for r in range(40):
        growth[r, r:] = np.exp(-ff.Single(*parts, **common).run(relatives[r:]).losses)
    holdings, wealth = np.ones(1), []
    for t in range(1, 41):
        holdings = holdings * growth[:t, t - 1]
        wealth.append(holdings.sum())
        holdings = np.append(holdings * t, wealth[-1]) / (t + 1)
    losses = ff.FLH(*parts, **common, **mixing, warm_start=False).run(relatives).losses
    assert_allclose(np.exp(-np.cumsum(losses)), wealth, rtol=1e-12)
