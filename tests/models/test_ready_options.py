"""The ready-made models' row weights and `min_window`."""

import numpy as np
import pytest
from baselines import least_squares, mean_loss
from catalogue import MODELS, READY
from comparisons import assert_matches_reference
from numpy.testing import assert_allclose
from sample_streams import row_weights
from scipy.signal import lfilter

import fastflh as ff

pytestmark = pytest.mark.engine

every_model = pytest.mark.parametrize("case", [MODELS[name] for name in READY], ids=READY)


@every_model
@pytest.mark.parametrize("delay", [0, 3])
@pytest.mark.parametrize("unit", [1e-20, 1 / 600, 1e8])
def test_only_relative_weights_count(case, unit, delay):
    data = case.data(600)
    for weight in (1.0, row_weights(600)):
        usual, scaled = (case.model(delay=delay).run(*data, weight=u * weight) for u in (1, unit))
        assert_allclose(scaled.predictions, usual.predictions, atol=1e-8)


def test_weights_by_precision_cut_the_error_of_the_fit():
    rng = np.random.default_rng(0)
    X, spread = rng.normal(size=(5000, 3)), np.where(rng.random(5000) < 0.5, 0.1, 3.0)
    y = X.sum(axis=1) + spread * rng.normal(size=5000)
    weighted, plain = (
        mean_loss((ff.Regressor().run(X, y, weight=weight).predictions - X.sum(axis=1)) ** 2)
        for weight in (spread**-2, 1.0)
    )
    assert weighted < 0.2 * plain


def test_volumes_as_weights_leave_the_classifier_about_as_good():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(10_000, 3))
    y, volume = X.sum(axis=1) > rng.logistic(size=10_000), rng.lognormal(10, 1.5, 10_000)
    weighted, plain = (mean_loss(ff.Classifier().run(X, y, weight=w).losses) for w in (volume, 1))
    assert weighted < 1.05 * plain


def test_one_outlying_weight_is_forgotten():
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=(3000, 3)), np.where(np.arange(3000) == 500, 1e30, 1.0)
    y = np.where(np.arange(3000) < 600, 1, -1) * X.sum(axis=1) + rng.normal(size=3000)
    assert ff.Regressor().run(X, y, weight=weight).losses[2000:].mean() < 1.1


@pytest.mark.parametrize("delay", [0, 5])
def test_a_hedge_ratio_is_as_steady_as_that_of_rls(delay):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=(20_000, 1)).cumsum(axis=0)
        y = 10 + 1.5 * x[:, 0] + lfilter([1], [1, -0.9], rng.normal(size=20_000))
        ours = ff.Regressor(min_window=1000, delay=delay).run(x, y, record="coef").coef
        _, theirs = least_squares(x, y, forget=0.999)
        assert mean_loss((ours - 1.5) ** 2) < 2**2 * mean_loss((theirs - 1.5) ** 2)


@pytest.mark.parametrize("kind", [ff.Regressor, ff.Classifier, ff.Tracker])
def test_the_window_stays_above_its_minimum_through_a_jump(kind):
    rng = np.random.default_rng(0)
    X, sign = rng.normal(size=(4000, 2)), np.where(np.arange(4000) < 2000, 1, -1)
    y = sign * (5 + X.sum(axis=1)) + 0.1 * rng.normal(size=4000)
    data = {ff.Tracker: (y,), ff.Classifier: (X, y > 0)}.get(kind, (X, y))
    assert kind().run(*data, record="window").window[600:].min() < 50
    assert kind(min_window=300).run(*data, record="window").window[600:].min() >= 300


def test_a_hedge_ratio_moves_smoothly_although_the_pair_drifts_apart():
    for seed in range(5):
        x, gap = np.random.default_rng(seed).normal(size=(2, 6000, 1)).cumsum(axis=1)
        y = (x + gap)[:, 0]
        ours = ff.Regressor(min_window=1000).run(x, y, record="coef").coef
        _, theirs = least_squares(x, y, forget=0.999)
        our_move, their_move = (np.abs(np.diff(c[2000:, 0])).max() for c in (ours, theirs))
        assert our_move < 6 * their_move


def test_a_new_hedge_ratio_is_still_found():
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    y = np.where(np.arange(6000) < 4000, 1.5, 0.5) * x + rng.normal(size=6000)
    model = ff.Regressor(min_window=200)
    model.run(x, y)
    assert model.coef[0] == pytest.approx(0.5, abs=0.1)


@every_model
@pytest.mark.parametrize("delay", [0, 2])
def test_min_window_matches_the_reference(case, delay):
    *features, y = case.data(150)
    if case.cls is not ff.Classifier:
        y[110:] += 300.0
    assert_matches_reference(case, (*features, y), min_window=20, delay=delay, tolerance=1e-6)


@every_model
@pytest.mark.parametrize("min_window", [100, 1000])
def test_min_window_bounds_the_forgetting_under_a_delay(case, min_window):
    """A delay adds regressions that remember 50 and 500 rows, so these bound one and both."""
    assert_matches_reference(case, case.data(60), min_window=min_window, delay=2, tolerance=1e-6)


@pytest.mark.parametrize("value", [0, -1, 2.5, "10", None])
def test_a_bad_min_window_is_refused(value):
    with pytest.raises((TypeError, ValueError), match="min_window"):
        ff.Regressor(min_window=value)
