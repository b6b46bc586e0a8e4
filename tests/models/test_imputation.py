"""`on_missing="impute"`: holes are filled, and each row is still predicted and learned."""

import pickle

import numpy as np
import pytest
from baselines import mean_loss
from catalogue import MODELS, READY
from comparisons import assert_matches_reference, assert_same_result
from numpy.testing import assert_allclose, assert_array_equal
from places import DATA
from sample_streams import part, row_weights, with_gaps

import fastflh as ff

pytestmark = [pytest.mark.engine, pytest.mark.width]

every_model = pytest.mark.parametrize("case", [MODELS[name] for name in READY], ids=READY)
with_and_without_delay = pytest.mark.parametrize("delay", [0, 2])


def holed(X, share, seed=0):
    return np.where(np.random.default_rng(seed).random(X.shape) < share, np.nan, X)


@every_model
@with_and_without_delay
def test_it_matches_the_reference(case, delay):
    data, options = with_gaps(case.data(150)), {"on_missing": "impute", "delay": delay}
    assert_matches_reference(case, data, weight=row_weights(150), tolerance=1e-6, **options)


@every_model
@with_and_without_delay
def test_complete_rows_give_the_bits_of_the_default(case, delay):
    data = case.data(100)
    imputing = case.model(on_missing="impute", delay=delay)
    assert_same_result(imputing.run(*data), case.model(delay=delay).run(*data))


@every_model
@with_and_without_delay
def test_steps_and_saving_give_the_bits_of_one_run(case, delay):
    data, model = with_gaps(case.data(70)), case.model(on_missing="impute", delay=delay)
    expected = model.copy().run(*data).predictions
    assert np.isfinite(expected).all()
    for t in range(70):
        *features, _ = row = part(data, t)
        if t:
            assert_array_equal(model.predict(*features), expected[t])
        assert_array_equal(model.step(*row), expected[t])
        model = pickle.loads(pickle.dumps(model))


def test_a_hole_gets_its_conditional_mean():
    """With a correlation of 0.8, the mean of x2 given x1 is 0.8 x1."""
    rng = np.random.default_rng(0)
    X = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 4000) + np.array([5, -100])
    model = ff.Regressor(on_missing="impute")
    model.run(X, X[:, 1] + 0.01 * rng.normal(size=4000))
    assert_allclose(model.predict([[7, np.nan], [4, np.nan]]), [-98.4, -100.8], atol=0.1)


def test_a_hole_in_a_random_walk_gets_its_last_value():
    rng = np.random.default_rng(0)
    x = rng.normal(size=4000).cumsum()
    y, seen = x + 0.1 * rng.normal(size=4000), holed(x, 0.05)
    losses = ff.Regressor(on_missing="impute").run(seen, y).losses
    assert mean_loss(losses[np.isnan(seen)]) < 1.3


def test_a_missing_label_is_predicted_and_not_learned():
    X, y = MODELS["regressor"].data(50)
    y[[10, 30]] = np.nan
    model = ff.Regressor(on_missing="impute")
    result = model.run(X, y)
    assert (model.rounds, result.skipped) == (48, 2)
    assert np.isfinite(result.predictions).all()
    assert np.flatnonzero(np.isnan(result.losses)).tolist() == [10, 30]


@pytest.mark.parametrize("absent", [slice(0, 1000), slice(1000, 2000)], ids=["late", "dead"])
def test_a_sensor_that_is_absent_for_long_is_used_when_it_comes(absent):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3)) + np.array([0, 0, 1e4])
    y = X.sum(axis=1) + 0.5 * rng.normal(size=4000)
    X[absent, 2] = np.nan
    losses = ff.Regressor(on_missing="impute").run(X, y).losses
    assert losses[absent][200:].mean() < 1.2 * (1 + 0.5**2)
    assert losses[absent.stop + 500 :].mean() < 1.2 * 0.5**2


def test_the_trackers_columns_go_on_independently():
    Y = np.random.default_rng(0).normal(size=(1000, 200)).cumsum(axis=0)
    seen = holed(Y, 0.02)
    seen[300:, 2] = np.nan
    result = ff.Tracker(on_missing="impute").run(seen)
    assert result.skipped == 0
    weight = np.isfinite(seen[:, 0])
    assert_array_equal(
        result.predictions[:, 0], ff.Tracker().run(Y[:, 0], weight=weight).predictions
    )
    assert_allclose(result.losses, np.nansum((result.predictions - seen) ** 2, axis=1))


@pytest.mark.parametrize("seed", range(3))
def test_absent_forecasts_of_the_french_load_cost_little(seed):
    if not (path := DATA / "france_load_experts.csv").exists():
        pytest.skip("the data set is not distributed with the project")
    table = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(1, 67))
    X, y = table[:, :-1], table[:, -1]
    result = ff.Regressor(on_missing="impute").run(holed(X, 0.02, seed), y)
    assert mean_loss(result.losses) < 1.1 * mean_loss(ff.Regressor().run(X, y).losses)


def test_a_row_with_a_hole_has_no_remainder():
    model = ff.Regressor(on_missing="impute")
    model.run(*MODELS["regressor"].data(50))
    with pytest.raises(ValueError, match="missing value"):
        model.remainder(np.full_like(model.coef, np.nan))


def test_a_composed_model_refuses_to_impute():
    with pytest.raises(ValueError, match="on_missing"):
        ff.AFLH(ff.Ridge(), ff.SquaredError(), 2, on_missing="impute")
