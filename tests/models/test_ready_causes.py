"""Kinds of data that a forecaster meets: jumps, rare events, trends and errors that persist."""

import numpy as np
import pytest
from baselines import forgetting_ridge, kalman, last_value_error, mean_loss, scores
from scipy.signal import lfilter

import fastflh as ff
from fastflh import reference

pytestmark = pytest.mark.engine


def randoms(count):
    return np.random.default_rng(25).spawn(count)


@pytest.mark.parametrize("chance", [0.005, 0.02, 0.1])
def test_forecasts_of_rare_sales_add_up(chance):
    sales = [(rng.random(4000) < chance) * rng.lognormal(1, 0.5, 4000) for rng in randoms(8)]
    forecasts = [ff.Tracker().run(y).predictions for y in sales]
    assert np.sum(forecasts, axis=0)[400:].sum() == pytest.approx(
        np.sum(sales, axis=0)[400:].sum(), rel=0.2
    )


@pytest.mark.parametrize(("start", "slope"), [(10, 2), (1e6, -3), (-5, -1e-3)])
def test_a_line_is_continued(start, slope):
    y, model = start + slope * np.arange(36), ff.Tracker(horizon=6)
    model.run(y[:30])
    assert np.abs(model.forecast().predictions - y[30:]).max() < 0.25 * abs(slope)


def test_a_random_walk_is_given_no_drift():
    for rng in randoms(5):
        y = rng.normal(size=3000).cumsum()
        assert mean_loss(ff.Tracker(delay=9).run(y).losses) < 1.15 * last_value_error(y, 9)


@pytest.mark.parametrize("noise", [1e-4, 1e-2])
def test_clean_jumps_of_level_cost_what_they_cost_the_last_value(noise):
    for rng in randoms(4):
        y = rng.normal(size=60).repeat(80) + noise * rng.normal(size=4800)
        assert mean_loss(ff.Tracker().run(y).losses) < 1.2 * last_value_error(y)


@pytest.mark.parametrize("dim", [1, 4])
def test_clean_jumps_of_slopes_cost_about_what_they_cost_a_kalman_filter(dim):
    errors = []
    for rng in randoms(3):
        X, coef = rng.normal(size=(3000, dim)), rng.normal(size=(15, dim)).repeat(200, axis=0)
        y = np.sum(X * coef, axis=1) + 1e-3 * rng.normal(size=3000)
        rival = scores(X, kalman(X, y, 1e6, np.ones(dim), False))
        paths = ff.Regressor().run(X, y).predictions, rival
        errors.append([np.sum((path - y)[700:] ** 2) for path in paths])
    assert np.divide(*np.sum(errors, axis=0)) < 1.5


def test_an_outlier_is_not_followed_although_far_smaller_jumps_have_lasted():
    rng = randoms(1)[0]
    y = rng.normal(size=20).repeat(100) + 1e-3 * rng.normal(size=2000)
    y[1950] = 1e7
    assert np.abs(ff.Tracker().run(y).predictions[1951:] - y[1951:]).max() < 0.1


def test_a_drift_ends_with_its_trend():
    predictions = ff.Tracker(delay=24).run(np.minimum(np.arange(3000.0), 300)).predictions
    assert np.abs(predictions[800:] - 300).max() < 1


def test_a_drift_is_for_each_row_whether_or_not_it_has_a_label():
    t = np.arange(200.0)
    skipping, weighted = ff.Tracker(horizon=20, on_missing="skip"), ff.Tracker(horizon=20)
    skipping.run(np.where(t % 2, t, np.nan))
    weighted.run(t, weight=t % 2)
    for model in (skipping, weighted):
        assert model.forecast().predictions[-1] == pytest.approx(219, abs=2)


@pytest.mark.parametrize("delay", [0, 24])
@pytest.mark.parametrize("shape", [np.arange(50.0), np.repeat([0.0, 100.0], 30)], ids=len)
def test_a_cycle_of_jumps_costs_no_more_than_the_mean_or_the_last_value(shape, delay):
    y = np.resize(shape, 1500) + 0.3 * randoms(1)[0].normal(size=1500)
    rival = min(y.var(), last_value_error(y, delay))
    assert ff.Tracker(delay=delay).run(y).losses[500:].mean() < 1.15 * rival


def test_outliers_that_come_close_together_move_no_slope():
    for rng in randoms(10):
        X, outliers = rng.normal(size=(3000, 3)), 1e3 * (rng.random(3000) < 0.01)
        outliers[1:] *= outliers[:-1] == 0
        result = ff.Regressor().run(
            X, X.sum(axis=1) + rng.normal(size=3000) + outliers, record="coef"
        )
        assert np.abs(result.coef[100:] - 1).max() < 20


def test_frequent_outliers_stay_outliers():
    rng = randoms(1)[0]
    X = rng.normal(size=(3000, 2))
    seen = X.sum(axis=1) + rng.normal(size=3000) + 1e3 * (np.arange(3000) % 100 == 50)
    assert mean_loss((ff.Regressor().run(X, seen).predictions - X.sum(axis=1)) ** 2) < 0.3


def test_a_change_in_a_rare_effect_is_known_at_its_third_event():
    rng, t = randoms(1)[0], np.arange(2000)
    x, event = rng.normal(size=2000), t % 50 == 25
    y = x + np.where(t < 1000, 5, -5) * event + 0.01 * rng.normal(size=2000)
    assert ff.Regressor().run(np.c_[x, event], y).losses[1100:].max() < 0.1**2


@pytest.mark.parametrize("rho", [0.7, 0.9])
def test_a_persistent_spread_is_not_taken_for_a_change_of_hedge_ratio(rho):
    misses = []
    for rng in randoms(4):
        x = 50 + rng.normal(size=4000).cumsum()
        y = 3 + 0.8 * x + lfilter([1], [1, -rho], rng.normal(size=4000))
        misses.append(ff.Regressor().run(x, y, record="coef").coef[1000:, 0] - 0.8)
    assert np.sqrt(np.mean(np.square(misses))) < 0.035


@pytest.mark.parametrize("distance", [10, 50])
def test_a_rare_class_far_from_the_rest_is_found(distance):
    for rng in randoms(3):
        y = np.arange(8000) % 300 == 150
        X, model = rng.normal(size=(8000, 3)) + np.outer(y, [0, -distance, 0]), ff.Classifier()
        model.run(X[:4000], y[:4000])
        assert np.mean((model.predict(X[4000:]) > 0.5)[y[4000:]]) > 0.9
        assert np.mean((model.predict(X[4000:]) > 0.5)[~y[4000:]]) < 1e-3


def test_an_interval_widens_where_two_columns_first_disagree():
    covered = []
    for rng in randoms(40):
        X = rng.normal(size=(300, 1)) + 0.003 * rng.normal(size=(300, 2))
        model = ff.Regressor(intervals=True)
        model.run(X, 3 * X[:, 1] + rng.normal(size=300))
        low, high = model.interval([-2.0, 2.0])
        covered.append(low < 6 + rng.normal() < high)
    assert np.mean(covered) > 0.8


def test_a_column_that_grows_a_thousandfold_is_extrapolated_as_by_least_squares():
    ratios = []
    for rng in randoms(20):
        X = rng.normal(size=(600, 2))
        X[400:, 1] *= 1e3
        y, rows = X @ [1, 2e-3] + 0.005 * rng.normal(size=600), np.c_[np.ones(600), X]
        rival = mean_loss((scores(rows, forgetting_ridge(rows, y)) - y) ** 2)
        ratios.append(mean_loss(ff.Regressor().run(X, y).losses) / rival)
    assert np.median(ratios) < 1.2


def test_a_faint_column_that_returns_among_holes_gives_no_absurd_prediction():
    for rng in randoms(100):
        X = 5 * rng.normal(size=(300, 1)) + rng.normal(size=(300, 2))
        X[:200, 0] *= 1e-9
        y = X.sum(axis=1) + 0.1 * rng.normal(size=300)
        X[rng.random(X.shape) < 0.25] = np.nan
        predictions = ff.Regressor(on_missing="impute").run(X, y).predictions
        assert np.abs(predictions[200:]).max() < 5 * np.abs(y).max()


@pytest.mark.parametrize(("row", "size"), [(0, 1e3), (0, 1e8), (2, 1e6)])
def test_imputation_forgets_an_early_outlier(row, size):
    errors = []
    for rng in randoms(4):
        X = rng.normal(size=(1500, 1)) + 0.05 * rng.normal(size=(1500, 3))
        y = X.sum(axis=1) + 0.05 * rng.normal(size=1500)
        X[np.arange(5, 1500, 3), rng.integers(3, size=499)] = np.nan
        spoiled = X.copy()
        spoiled[row, 1] = size
        runs = (ff.Regressor(on_missing="impute").run(each, y) for each in (spoiled, X))
        errors.append([each.losses[500:].sum() for each in runs])
    assert np.divide(*np.sum(errors, axis=0)) < 1.5


@pytest.mark.parametrize("row", [0, 300])
def test_one_huge_weight_silences_few_rows(row):
    rng, t = randoms(1)[0], np.arange(600)
    x = rng.normal(size=600)
    y = np.where(t < row + 30, 3, -3) * x + rng.normal(size=600)
    losses = ff.Regressor().run(x, y, weight=np.where(t == row, 1e9, 1.0)).losses
    assert losses[row + 80 : row + 250].mean() < 1.5


def test_the_error_correction_does_not_magnify_a_rare_large_effect():
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = np.c_[rng.normal(size=1000), np.arange(1000) % 300 == 100]
        y = X @ [1.0, 20.0] + 0.001 * rng.normal(size=1000)
        errors = ff.Regressor().run(X, y).predictions - y
        assert np.abs(errors[650:]).max() < 0.02


@pytest.mark.parametrize("delay", [0, 5])
def test_a_far_value_gets_the_coefficient_of_the_present(delay):
    """Least squares on all rows has the mean of a coefficient that went from 0 to 2."""
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(1500, 2))
        X[-1] = 14.0, 0.0
        y = np.linspace(0, 2, 1500) * X[:, 0] + 10 * X[:, 1] + 0.1 * rng.normal(size=1500)
        predictions = ff.Regressor(delay=delay).run(X, y).predictions
        assert predictions[-1] == pytest.approx(28, rel=0.1)


def test_one_faint_value_of_a_new_column_is_not_extrapolated():
    """The label happens to move when the column first does, which suggests a slope of 500."""
    rng = np.random.default_rng(0)
    X, y = np.zeros((302, 1)), 0.05 * rng.normal(size=302)
    X[300:, 0], y[300] = (0.001, 1.0), 0.5
    assert abs(ff.Regressor().run(X, y).predictions[-1]) < 5


@pytest.mark.parametrize("delay", [0, 5])
def test_a_label_that_has_stopped_is_predicted_exactly(delay):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 1))[np.minimum(np.arange(200), 120)]
    y = (3 * X[:, 0] + rng.normal(size=200))[np.minimum(np.arange(200), 120)]
    for module in ff, reference:
        assert (module.Regressor(delay=delay).run(X, y).predictions[150:] == y[120]).all()


def test_a_season_follows_jumps_that_have_lasted_before():
    """Each jump then costs one row, since the row after it is foreseen."""
    t = np.arange(2000)
    noise = 0.1 * np.random.default_rng(0).normal(size=2000)
    y = 10 * np.sin(2 * np.pi * t / 24) + 100 * (t // 250 % 2) + noise
    errors = ff.Tracker(season=24).run(y).predictions - y
    assert np.abs(errors[252::250]).max() < 10
    assert np.abs(errors[1251::250]).max() < 20
    twin = reference.Tracker(season=24).run(y[:800]).predictions
    assert twin - y[:800] == pytest.approx(errors[:800], abs=1e-6)


def test_an_idle_spell_leaves_the_predictions_at_other_features_alone():
    x = np.r_[randoms(1)[0].normal(size=300), np.zeros(30)]
    model = ff.Regressor()
    model.run(x, 2 * x + (x != 0) * randoms(2)[1].normal(size=330))
    assert model.predict([[0.0], [0.5], [1.0]]) == pytest.approx([0, 1, 2], abs=0.3)


@pytest.mark.parametrize("rows", [60, 200, 410])
def test_an_exact_line_is_extrapolated(rows):
    x, model = np.arange(1.0, rows + 1), ff.Regressor()
    model.run(x, 2 * x + 1)
    assert model.predict([[2.0 * rows], [5.0 * rows]]) == pytest.approx(
        [4 * rows + 1, 10 * rows + 1]
    )


def test_a_season_follows_a_glitch_no_further_than_jumps_have_lasted():
    t = np.arange(241)
    y = 100 + 10 * np.sin(t * np.pi / 6) + randoms(1)[0].normal(size=241) + 100 * (t >= 100)
    y[-1], model = -9999, ff.Tracker(season=12, horizon=3)
    model.run(y)
    assert model.forecast().predictions == pytest.approx(200, abs=100)


@pytest.mark.parametrize("kind", [ff.Tracker, ff.Regressor])
def test_volumes_as_weights_raise_no_alarms(kind):
    alarms = 0
    for rng in randoms(20):
        x, y, log_volume = rng.normal(size=(3, 2000))
        rows = [y] if kind is ff.Tracker else [x, y]
        alarms += len(kind(changes=True).run(*rows, weight=np.exp(2 * log_volume)).changes)
    assert alarms <= 3


def test_a_column_that_grows_by_stages_is_extrapolated():
    rng = randoms(1)[0]
    x = np.r_[rng.normal(size=1000), -340, 50, 37, 2250]
    y = 0.01 * x + 0.01 * rng.normal(size=len(x))
    assert ff.Regressor().run(x, y).predictions[-1] == pytest.approx(22.5, rel=0.05)
