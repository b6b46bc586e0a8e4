import numpy as np
import pytest
from baselines import mean_loss
from numpy.testing import assert_allclose
from sample_streams import row_weights, with_gaps

import fastflh as ff

pytestmark = pytest.mark.engine

ROWS = np.arange(4000)
NOISE = np.random.default_rng(0).normal(size=len(ROWS))
PATTERN = 5 * np.random.default_rng(1).normal(size=12)[ROWS % 12]


def error(y, **options):
    return mean_loss(ff.Tracker(**options).run(y).losses)


@pytest.mark.parametrize("delay", [0, 4, 30])
@pytest.mark.parametrize("slope", [0, 0.1])
def test_a_season_and_a_trend_leave_only_the_noise(slope, delay):
    assert error(slope * ROWS + PATTERN + NOISE, season=12, delay=delay) < (1.3 if slope else 1.06)


def test_a_season_of_one_row_follows_a_trend():
    assert error(ROWS + NOISE, season=1, delay=23) < 1.5


@pytest.mark.parametrize("delay", [0, 4])
def test_on_a_random_walk_the_error_is_that_of_its_steps(delay):
    assert error(NOISE.cumsum() + PATTERN, season=12, delay=delay) < 1.08 * (delay + 1)


@pytest.mark.parametrize("delay", [0, 10])
@pytest.mark.parametrize("season", [5, 13, 365])
@pytest.mark.parametrize(
    "y", [NOISE, NOISE.cumsum(), PATTERN + NOISE, ff.datasets.nile()], ids=lambda y: len(y)
)
def test_a_wrong_season_costs_little(y, season, delay):
    """A short series pays more, for leaning to the last cycle before that can be judged."""
    limit = 1.05 if len(y) > 100 else 1.1
    assert error(y, season=season, delay=delay) < limit * error(y, delay=delay)


@pytest.mark.parametrize("on_missing", ["skip", "impute"])
def test_a_skipped_row_keeps_its_place(on_missing):
    (y,) = with_gaps([PATTERN + NOISE])
    y[2000:2005] = np.nan
    result = ff.Tracker(season=12, on_missing=on_missing).run(y)
    assert np.mean((result.predictions - PATTERN)[400:] ** 2) < 0.06


@pytest.mark.parametrize("row", [0, 5, 12, 17, 2000])
@pytest.mark.parametrize("size", [1e3, 1e6])
def test_an_outlying_label_does_not_come_back_each_season(row, size):
    y = PATTERN + NOISE
    y[row] = size
    predictions = ff.Tracker(season=12).run(y).predictions
    assert np.abs(predictions - PATTERN)[2010:].max() < 2


def test_a_new_level_and_a_new_spike_are_learned():
    truth = PATTERN + 1000 * (ROWS >= 2000) + 500 * ((ROWS >= 3000) & (ROWS % 12 == 3))
    misses = np.abs(ff.Tracker(season=12).run(truth + NOISE).predictions - truth)
    assert misses[2010:3000].max() < 5
    assert misses[3050:].max() < 5


@pytest.mark.parametrize("season", [1, 2, 24, 100])
def test_no_filter_grows_without_bound(season):
    y = np.random.default_rng(2).normal(size=300_000)
    model = ff.Tracker(season=season)
    model.run(y)
    assert np.abs(model._dump()["season_0_phases"].reshape(season, -1)[:, :16]).max() < 10


@pytest.mark.parametrize("season", [None, 4])
@pytest.mark.parametrize("delay", [0, 2])
def test_each_step_is_the_model_with_that_delay(season, delay):
    (y,) = with_gaps([np.c_[NOISE.cumsum(), PATTERN + NOISE][:150]])
    y[100:] = 1000 + 0.01 * y[100:]
    weights = row_weights(len(y))
    options = {"season": season, "intervals": True, "on_missing": "impute"}
    y[50:53] = np.nan
    model, paths = ff.Tracker(2, horizon=6, delay=delay, **options), []
    for row, weight in zip(y, weights, strict=True):
        paths.append(model.forecast(0.8))
        model.update(row, weight=weight)
    for ahead in range(6):
        late = ff.Tracker(delay=delay + ahead, **options).run(y, weight=weights, level=0.8)
        for name in ("predictions", "low", "high", "scale"):
            steps = [getattr(path, name)[ahead] for path in paths[: len(y) - ahead]]
            assert_allclose(steps, getattr(late, name)[ahead:], rtol=1e-9, atol=1e-9)


def test_the_fan_of_a_random_walk_widens_as_the_root_of_the_step():
    model = ff.Tracker(horizon=9, intervals=True)
    model.run(NOISE.cumsum()[:2000])
    scales = [(model.update(y), model.forecast().scale)[1] for y in NOISE.cumsum()[2000:]]
    assert_allclose(np.mean(scales, axis=0), np.sqrt(2 / np.pi * np.arange(1, 10)), rtol=0.12)


def test_a_forecast_has_a_row_for_each_step_and_bounds_only_if_asked():
    assert ff.Tracker().forecast().predictions.tolist() == [0]
    path = ff.Tracker(3, horizon=5).forecast()
    assert (path.predictions.shape, path.low) == ((5, 3), None)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"season": 0}, ValueError, "season must be at least 1"),
        ({"season": 365.25}, TypeError, "season must be an integer"),
        ({"horizon": 0}, ValueError, "horizon must be at least 1"),
        ({"season": 10**30}, MemoryError, "a shorter season"),
        ({"horizon": 10**30}, MemoryError, "a shorter horizon"),
        ({"horizon": 20_000, "intervals": True}, MemoryError, "a shorter horizon"),
    ],
)
def test_a_bad_setting_is_explained(options, error, message):
    with pytest.raises(error, match=message):
        ff.Tracker(1, **options)
