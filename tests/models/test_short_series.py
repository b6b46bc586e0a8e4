"""Series of a few cycles, and series that keep one sign."""

import numpy as np
import pytest
from comparisons import assert_same_result, assert_same_state
from numpy.testing import assert_allclose
from sample_streams import row_weights

import fastflh as ff
from fastflh import reference

pytestmark = pytest.mark.engine


def randoms(count):
    return np.random.default_rng(0).spawn(count)


def forecast(y, season, horizon, level=0.9, **options):
    model = ff.Tracker(season=season, horizon=horizon, intervals=True, **options)
    model.run(y)
    return model.forecast(level)


def wave(rows, season):
    return np.sin(2 * np.pi * np.arange(rows) / season + 1)


@pytest.mark.parametrize(("start", "slope"), [(10, 2), (200, -2), (-5, 1), (1e6, 0.01)])
@pytest.mark.parametrize(("season", "rows"), [(1, 8), (1, 24), (1, 80), (4, 16), (12, 24)])
def test_a_line_is_continued(season, rows, start, slope):
    y = start + slope * np.arange(rows + 6)
    assert_allclose(forecast(y[:rows], season, 6).predictions, y[rows:], 0, 0.1 * abs(slope))


@pytest.mark.parametrize(("season", "rows"), [(4, 8), (7, 12), (12, 18), (24, 40), (52, 80)])
def test_a_strong_season_is_used_before_its_second_cycle_ends(season, rows):
    """Repeating the last cycle has twice the noise's variance."""
    squares, covered = [], []
    for rng in randoms(20):
        pattern = 10 * rng.normal(size=season)
        y = np.resize(pattern, rows + season) + rng.normal(size=rows + season)
        path = forecast(y[:rows], season, season)
        squares.append((path.predictions - y[rows:]) ** 2)
        covered.append((path.low <= y[rows:]) & (y[rows:] <= path.high))
        assert np.mean(path.high - path.low) < 3.3 * pattern.std()  # as wide as without a season
    assert np.mean(squares) < 3
    assert np.mean(covered) > 0.85


@pytest.mark.parametrize("growth", [-0.02, 0.02])
@pytest.mark.parametrize(("season", "rows"), [(4, 40), (12, 36), (12, 120)])
def test_a_season_that_scales_with_the_level_beats_the_last_cycle(season, rows, growth):
    misses = np.zeros(2)
    for rng in randoms(8):
        t = np.arange(rows + season)
        y = np.exp(2 * wave(len(t), season) + growth * t + 0.05 * rng.normal(size=len(t)))
        paths = forecast(y[:rows], season, season).predictions, y[rows - season : rows]
        misses += np.abs(paths - y[rows:]).mean(axis=1)
    assert misses[0] < 0.8 * misses[1]


@pytest.mark.parametrize("wild", [1e6, -1e6, 1e25])
@pytest.mark.parametrize("row", [0, 1, 2, 3, 4, 9])
@pytest.mark.parametrize(("season", "rows"), [(1, 40), (4, 40), (12, 72)])
def test_a_wild_early_value_is_forgotten(season, rows, row, wild):
    squares = np.zeros(2)
    for rng in randoms(4):
        shape = np.arange(rows) if season == 1 else 10 * wave(rows, season)
        y = 50 + shape + rng.normal(size=rows)
        for k, seen in enumerate((np.where(np.arange(rows) == row, wild, y), y)):
            misses = ff.Tracker(season=season).run(seen).predictions - y
            squares[k] += np.mean(misses[rows // 2 :] ** 2)
    assert squares[0] < 1.6 * squares[1]


def test_a_spike_that_each_cycle_has_is_no_outlier():
    y = 10 + 1000 * (np.arange(48) % 12 == 7) + randoms(1)[0].normal(size=48)
    assert_allclose(forecast(y[:36], 12, 12).predictions, y[36:], atol=5)


def test_a_new_level_among_the_first_rows_leaves_the_season_alone():
    truth = 10 * wave(72, 12) + 1e4 * (np.arange(72) >= 29)
    y = truth + randoms(1)[0].normal(size=72)
    assert_allclose(forecast(y[:60], 12, 12).predictions, truth[60:], atol=4)


def test_a_row_of_little_weight_counts_little_in_a_refit():
    truth, is_rough = 50 + np.arange(44) + 10 * wave(44, 4), np.arange(40) % 5 == 4
    y = truth[:40] + np.where(is_rough, 30, 0.3) * randoms(1)[0].normal(size=40)
    model = ff.Tracker(season=4, horizon=4)
    model.run(y, weight=np.where(is_rough, 1e-4, 1))
    assert_allclose(model.forecast().predictions, truth[40:], atol=1)


@pytest.mark.parametrize("season", [1, 7])
def test_rare_sales_are_no_outliers_to_the_filters(season):
    """The slowest filter's level and terms are a running mean."""
    rng = randoms(1)[0]
    y = (rng.random(4000) < 1 / 70) * (1.0 + rng.poisson(4, 4000))
    model, means = ff.Tracker(season=season), []
    for part in y.reshape(-1, 20):
        model.run(part)
        state = model._dump()
        terms = state["season_0_phases"].reshape(season, -1)[:, 5]
        means.append(state["season_0_courses"][5] + terms.mean())
    assert np.mean(means[20:]) == pytest.approx(y[400:].mean(), rel=0.2)


@pytest.mark.parametrize("season", [None, 1, 4, 12])
@pytest.mark.parametrize("rows", [3, 5, 10])
def test_a_few_values_give_finite_bands_that_hold_a_random_walk(rows, season):
    walks = [100 + rng.normal(size=rows + 8).cumsum() for rng in randoms(60)]
    paths = [forecast(y[:rows], season, 8) for y in walks]
    low, high = (np.array([getattr(path, end) for path in paths]) for end in ("low", "high"))
    future = np.array(walks)[:, rows:]
    assert np.mean((low <= future) & (future <= high)) > (0.8 if rows > 3 else 0.75)
    assert np.mean((high - low) / (3.3 * np.sqrt(np.arange(1, 9)))) < 2.5  # the true 90% band's


ONE_SIGNED = {
    "lognormal": lambda rng: rng.lognormal(size=200),
    "falling": lambda rng: np.maximum(100 - np.arange(200) + rng.normal(size=200), 0.1),
    "sparse": lambda rng: rng.poisson(0.1, 200) + (np.arange(200) == 0),
}


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("delay", [0, 7])
@pytest.mark.parametrize("season", [None, 1, 12])
@pytest.mark.parametrize("kind", ONE_SIGNED)
def test_a_series_of_one_sign_gets_nothing_of_the_other(kind, season, delay, sign):
    y = sign * ONE_SIGNED[kind](randoms(1)[0])
    result = ff.Tracker(season=season, delay=delay, intervals=True).run(y, level=0.99)
    for field in (result.low, result.high, result.predictions):
        assert (sign * field[delay + 3 :] >= 0).all()
    assert np.mean(((result.low <= y) & (y <= result.high))[delay + 3 :]) > 0.93


def test_one_label_of_the_other_sign_lifts_the_floor():
    y = 30.5 - np.arange(40)
    assert_allclose(ff.Tracker(season=1).run(y).predictions[30:], [0.5, 0, *y[32:]], atol=1e-3)


def test_features_may_lead_to_a_sign_that_no_label_has_had():
    x = randoms(1)[0].random(200)
    model = ff.Regressor(intervals=True)
    model.run(x, 0.1 + x + 0.01 * np.sin(np.arange(200)))
    low, high = model.interval([-0.3])
    assert -0.25 < low < high < -0.15


@pytest.mark.parametrize("offset", [0, 100])
@pytest.mark.parametrize(("season", "delay"), [(1, 0), (4, 2), (12, 0)])
def test_the_reference_agrees_through_gaps_weights_and_outliers(season, delay, offset):
    y = offset + 10 * wave(160, season) + 0.1 * np.arange(160) + randoms(1)[0].normal(size=160)
    y[[0, 1, 6, 30, 31, 140]], y[[4, 120, 120 + season]] = np.nan, 1e4
    y[50:] += 3e3
    options = {"season": season, "delay": delay, "intervals": True, "on_missing": "skip"}
    models = [module.Tracker(horizon=2, **options) for module in (ff, reference)]
    assert_same_result(*(model.run(y, weight=row_weights(160)) for model in models), 1e-6)
    assert_same_state(*models, 1e-6)
