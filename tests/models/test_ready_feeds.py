"""The ready-made models on what real feeds do: odd units, dead columns, outliers and jumps."""

import functools

import numpy as np
import pytest
from scipy.special import expit

import fastflh as ff

pytestmark = pytest.mark.engine

NOISE = 0.5
COEF = np.array([1.0, -2.0, 1.5])


def models(*kinds):
    return pytest.mark.parametrize("kind", kinds, ids=lambda kind: kind.__name__)


every_model = models(ff.Regressor, ff.KernelRegressor, ff.Classifier, ff.Tracker)
with_features = models(ff.Regressor, ff.KernelRegressor, ff.Classifier)
with_real_labels = models(ff.Regressor, ff.KernelRegressor, ff.Tracker)


def features(rows, columns=3, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


def labelled(kind, scores, seed=0):
    """Return noisy labels for the scores, and the best predictions possible."""
    rng = np.random.default_rng([seed, 99])
    if kind is ff.Classifier:
        return (rng.random(len(scores)) < expit(scores)).astype(float), expit(scores)
    return scores + NOISE * rng.normal(size=len(scores)), scores


def drifting(kind, rows):
    """Return X, y and the best predictions, for a stream that drifts slowly."""
    X, walk = features(rows), 0.01 * features(rows, 4, seed=1).cumsum(axis=0)
    scores = walk[:, 3] + (kind is not ff.Tracker) * np.sum(X * (COEF + walk[:, :3]), axis=1)
    return X, *labelled(kind, scores + (kind is ff.KernelRegressor) * np.sin(2 * X[:, 0]))


def run(kind, X, y, **options):
    return kind().run(y, **options) if kind is ff.Tracker else kind().run(X, y, **options)


def error(kind, predictions, y, start, stop=None):
    p, y = predictions[start:stop], y[start:stop]
    if kind is ff.Classifier:
        return -np.mean(np.log(np.where(y == 1, p, 1 - p)))
    return np.mean((p - y) ** 2)


@functools.cache
def clean_run(kind):
    X, y, _ = drifting(kind, 1200)
    return X, y, run(kind, X, y).predictions


@with_features
@pytest.mark.parametrize(
    ("unit", "offset"),
    [(1e-8, 0), (1e8, 0), ([1e-8, 1, -1e8], 0), (1, 1e9), (1e-3, [1e5, 0, -1e7])],
)
def test_the_features_units_do_not_matter(kind, unit, offset):
    X, y, clean = clean_run(kind)
    predictions = run(kind, X * np.abs(unit) + offset, y).predictions
    assert error(kind, predictions, y, 100) == pytest.approx(error(kind, clean, y, 100), rel=0.01)


@with_real_labels
@pytest.mark.parametrize(("unit", "offset"), [(1e-8, 0), (-1e8, 0), (1, 1e9), (1e-8, -1)])
def test_the_labels_unit_does_not_matter(kind, unit, offset):
    X, y, clean = clean_run(kind)
    predictions = (run(kind, X, y * unit + offset).predictions - offset) / unit
    assert error(kind, predictions, y, 100) == pytest.approx(error(kind, clean, y, 100), rel=0.01)


@with_features
def test_constant_duplicated_and_collinear_columns(kind):
    rows = 3000 if kind is ff.KernelRegressor else 100_000
    x, move = features(rows, 1)[:, 0], np.sin(np.arange(rows) / 50) + features(rows, 1, 1)[:, 0]
    bid = 1e5 + move
    ask = bid + 0.02
    X = np.column_stack([x, x, np.ones(rows), np.zeros(rows), bid, ask, ask - bid])
    y, best = labelled(kind, 2 * x + move)
    assert error(kind, run(kind, X, y).predictions, y, 1000) < 1.05 * error(kind, best, y, 1000)


@pytest.mark.parametrize(("spread_coef", "noise"), [(0, 0.01), (100, 0.1)])
def test_the_spread_between_a_wandering_bid_and_ask_is_fitted(spread_coef, noise):
    for seed in range(20):
        rng = np.random.default_rng(seed)
        X, bid = rng.normal(size=(3000, 3)), 1e5 + 0.1 * rng.normal(size=3000).cumsum()
        ask = bid + 0.01 * rng.integers(1, 3, 3000)
        y = X @ COEF + (bid - 1e5) + spread_coef * (ask - bid) + noise * rng.normal(size=3000)
        assert ff.Regressor().run(np.c_[X, bid, ask], y).losses[2000:].mean() < 1.2 * noise**2


@with_features
def test_a_column_that_is_constant_but_for_rounding_is_ignored(kind):
    X, y, _ = drifting(kind, 500)
    one = (X[:, 0] + 4.0) * (1 / (X[:, 0] + 4.0))
    assert len(set(one)) > 1
    exact, rounded = (run(kind, np.c_[X, column], y).predictions for column in (np.ones(500), one))
    np.testing.assert_allclose(rounded, exact, rtol=0, atol=1e-9)


@with_features
def test_a_column_that_is_zero_for_its_first_ten_thousand_rounds(kind):
    X = features(14_000)
    X[:10_000, 1] = 0
    y, best = labelled(kind, X @ COEF)
    predictions = run(kind, X, y).predictions
    assert error(kind, predictions, y, 13_000) < 1.15 * error(kind, best, y, 13_000)


@with_real_labels
@pytest.mark.parametrize(
    ("row", "size"), [(0, 1e7), (1, 1e7), (2, 1e7), (10, 1e7), (600, 1e7), (600, -1e3)]
)
def test_one_outlying_label(kind, row, size):
    X, y, clean = clean_run(kind)
    predictions = run(kind, X, np.where(np.arange(len(y)) == row, size, y)).predictions
    assert_recovers(kind, predictions, clean, y, row)


@with_features
@pytest.mark.parametrize(
    ("row", "size"), [(0, 1e7), (1, 1e7), (2, 1e7), (10, 1e7), (600, 1e7), (600, -1e3)]
)
def test_one_outlying_feature(kind, row, size):
    X, y, clean = clean_run(kind)
    X = X.copy()
    X[row, 0] = size
    assert_recovers(kind, run(kind, X, y).predictions, clean, y, row)


@with_real_labels
@pytest.mark.parametrize("burst", [[-999.0] * 20, [3e7, -1e7, 2e7, -4e7, 1e7]])
def test_a_burst_of_outlying_labels(kind, burst):
    X, y, clean = clean_run(kind)
    spoiled = y.copy()
    spoiled[400 : 400 + len(burst)] = burst
    assert_recovers(kind, run(kind, X, spoiled).predictions, clean, y, 600)


def assert_recovers(kind, predictions, clean, y, row):
    span = row + 300, row + 600
    assert error(kind, predictions, y, *span) < 1.2 * error(kind, clean, y, *span)


@with_real_labels
def test_the_prediction_after_an_outlying_label_is_ordinary(kind):
    X, y, clean = clean_run(kind)
    predictions = run(kind, X, np.where(np.arange(len(y)) == 600, 1e7, y)).predictions
    assert np.abs(predictions - clean)[601:610].max() < 2 * NOISE


def test_an_outlying_label_that_passes_through_lagged_features():
    series = 10 * np.sin(np.arange(1500) / 5) + features(1500, 1)[:, 0]

    def run_on_lags(series):
        rows = np.lib.stride_tricks.sliding_window_view(series, 7)
        return ff.Regressor().run(rows[:, :6], rows[:, 6], record="window")

    clean, spoiled = run_on_lags(series), run_on_lags(np.where(np.arange(1500) == 800, 1e8, series))
    assert spoiled.losses[810:1000].mean() < 1.05 * clean.losses[810:1000].mean()
    assert spoiled.window[900] > 0.5 * clean.window[900]


@with_real_labels
@pytest.mark.parametrize("size", [1e7, -1e3, 50])
def test_a_true_level_shift_is_followed_in_three_rounds(kind, size):
    X, y, clean = clean_run(kind)
    shift = np.where(np.arange(len(y)) < 600, 0, size)
    predictions = run(kind, X, y + shift).predictions - shift
    assert np.abs(predictions - y)[603:].max() < 10 * NOISE
    assert_recovers(kind, predictions, clean, y, 600)


def test_the_kernel_regressor_keeps_its_curve_through_a_level_shift():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 1100)
    y = np.sin(3 * x) + 0.1 * rng.normal(size=1100) + 1e7 * (np.arange(1100) >= 1000)
    assert ff.KernelRegressor().run(x, y).losses[1005:].mean() < 2 * 0.1**2


@models(ff.Regressor, ff.Classifier)
def test_a_feature_that_moves_for_good(kind):
    X, y, clean = clean_run(kind)
    X = X.copy()
    X[400:, 0] += 1e7
    assert_recovers(kind, run(kind, X, y).predictions, clean, y, 600)


@pytest.mark.parametrize(("unit", "offset"), [(1, 1e7), (1e-6, 0), (0.1, 0), (1e3, 0)])
def test_the_kernel_regressor_learns_its_curve_again_when_a_feature_changes_unit(unit, offset):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 2500)
    y = np.sin(3 * x) + 0.2 * rng.normal(size=2500)
    x[300:] = x[300:] * unit + offset
    assert ff.KernelRegressor().run(x, y).losses[2000:].mean() < 1.25 * 0.2**2


@models(ff.Regressor, ff.Tracker)
@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_a_change_of_unit_midway(kind, factor):
    X, y, best = drifting(kind, 2500)
    unit = np.where(np.arange(len(y)) < 500, 1, factor)
    predictions = run(kind, X, y * unit).predictions / unit
    assert error(kind, predictions, y, 2000) < 1.3 * error(kind, best, y, 2000)


@every_model
@pytest.mark.parametrize("start", [0, 500])
def test_a_long_constant_stretch_and_then_change(kind, start):
    X = features(11_500)
    change = np.where(np.arange(len(X)) < 10_500, 1, -1)
    y, best = labelled(kind, change * (1 + (kind is not ff.Tracker) * X @ COEF))
    X[start:10_500], y[start:10_500] = X[start], y[start]
    predictions = run(kind, X, y).predictions
    assert predictions[10_499] == pytest.approx(y[start], abs=1e-3)
    assert error(kind, predictions, y, 10_800) < 1.15 * error(kind, best, y, 10_800)


@every_model
def test_the_window_grows_and_then_drops_after_a_jump(kind):
    X = features(2200)
    change = np.where(np.arange(len(X)) < 2000, 1, -1)
    y, _ = labelled(kind, change * (1 + (kind is not ff.Tracker) * X @ COEF))
    window = run(kind, X, y, record="window").window
    assert np.median(window[1500:2000]) > 300
    assert np.median(window[2020:2100]) < 100


@models(ff.Regressor, ff.Classifier, ff.Tracker)
def test_a_late_jump_is_followed_nearly_as_fast_as_an_early_one(kind):
    def stream(rows, sign, seed):
        X = features(rows, seed=seed)
        y, best = labelled(kind, sign * (1 + (kind is not ff.Tracker) * X @ COEF), seed)
        return (y,) if kind is ff.Tracker else (X, y), best

    def cost_of_a_jump(rounds):
        model, cost = kind(), 0.0
        model.run(*stream(rounds, 1, seed=0)[0])
        for seed in range(1, 31):
            model.run(*stream(7, 1, seed)[0])
            data, best = stream(200, -1, 100 + seed)
            cost += np.sum((model.copy().run(*data).predictions - best) ** 2)
        return cost

    assert cost_of_a_jump(200_000) < 1.2 * cost_of_a_jump(1000)


@every_model
@pytest.mark.parametrize("seed", range(4))
def test_any_magnitudes_leave_the_state_finite(kind, seed):
    rng = np.random.default_rng(seed)
    exponents = np.repeat(rng.uniform(-15, 15, (400, 4)), rng.integers(1, 1 + 5**seed, 400), axis=0)
    data = rng.normal(size=(400, 4)) * 10 ** exponents[:400] * (rng.random((400, 4)) < 0.8)
    X, y = data[:, :3], data[:, 3] > 0 if kind is ff.Classifier else data[:, 3]
    model = kind()
    arguments = (y,) if kind is ff.Tracker else (X, y)
    result = model.run(*arguments, weight=10 ** rng.uniform(-9, 9, 400))
    assert np.isfinite(result.predictions).all()
    assert all(np.isfinite(array).all() for array in model._dump().values())
