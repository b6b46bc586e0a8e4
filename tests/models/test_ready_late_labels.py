"""Under a delay, a ready-made model chooses by the errors of what it really issued."""

import numpy as np
import pytest
from baselines import kalman_log_loss, last_value_error, mean_loss
from scipy.signal import lfilter
from scipy.special import expit

import fastflh as ff

pytestmark = pytest.mark.engine

ROWS = 20_000


def forward_sums(steps, horizon):
    return np.convolve(steps, np.ones(horizon), "valid")


@pytest.mark.parametrize("horizon", [2, 10, 50])
@pytest.mark.parametrize("kind", [ff.Regressor, ff.Tracker])
def test_forward_sums_of_noise_are_predicted_as_well_as_by_zero(kind, horizon):
    rng = np.random.default_rng(horizon)
    y = forward_sums(rng.standard_t(5, ROWS + horizon - 1), horizon)
    data = (y,) if kind is ff.Tracker else (rng.normal(size=(ROWS, 3)), y)
    assert mean_loss(kind(delay=horizon - 1).run(*data).losses) < 1.04 * mean_loss(y**2)


@pytest.mark.parametrize("horizon", [6, 10, 50])
def test_their_signs_are_predicted_as_well_as_by_a_coin(horizon):
    rng = np.random.default_rng(horizon)
    X, y = rng.normal(size=(ROWS, 3)), forward_sums(rng.normal(size=ROWS + horizon - 1), horizon)
    assert mean_loss(ff.Classifier(delay=horizon - 1).run(X, y > 0).losses) < 1.02 * np.log(2)


def test_a_slow_signal_in_forward_returns_is_found():
    """With x an AR(0.98), the sum of the next ten returns 0.2 x has the mean 0.2 x sum(0.98^k)."""
    rng = np.random.default_rng(0)
    x = lfilter([0.2], [1, -0.98], rng.normal(size=ROWS + 9))
    y = forward_sums(0.2 * x + rng.normal(size=ROWS + 9), 10)
    best = 0.2 * x[:ROWS] * np.sum(0.98 ** np.arange(10))
    assert mean_loss((y - best) ** 2) < 0.8 * mean_loss(y**2)
    assert mean_loss(ff.Regressor(delay=9).run(x[:ROWS], y).losses) < 1.03 * mean_loss(
        (y - best) ** 2
    )


@pytest.mark.parametrize("delay", [1, 5, 24])
def test_a_random_walk_is_predicted_as_well_as_by_its_last_known_value(delay):
    y = 100 + np.random.default_rng(delay).standard_t(4, ROWS).cumsum()
    assert mean_loss(ff.Tracker(delay=delay).run(y).losses) < 1.04 * last_value_error(y, delay)


@pytest.mark.parametrize("delay", [1, 5, 24])
def test_persistent_noise_is_discounted_for_the_horizon(delay):
    """The best forecast of AR(1) noise h rows ahead is 0.9^h times its last known value."""
    rng = np.random.default_rng(delay)
    X, noise = rng.normal(size=(ROWS, 3)), lfilter([1], [1, -0.9], rng.normal(size=ROWS))
    best = mean_loss((noise - 0.9 ** (delay + 1) * np.roll(noise, delay + 1)) ** 2)
    assert mean_loss(ff.Regressor(delay=delay).run(X, X.sum(axis=1) + noise).losses) < 1.06 * best


@pytest.mark.parametrize("drift", [0, 0.03])
def test_the_classifier_is_as_good_as_the_best_delayed_kalman_filter(drift):
    rng = np.random.default_rng(0)
    X, coef = rng.normal(size=(6000, 3)), 1 + drift * rng.normal(size=(6000, 3)).cumsum(axis=0)
    y = 1.0 * (rng.random(6000) < expit(np.sum(X * coef, axis=1)))
    best = min(kalman_log_loss(X, y, noise, 5) for noise in (0, 1e-4, 1e-3))
    assert mean_loss(ff.Classifier(delay=5).run(X, y).losses) < 1.03 * best


def test_the_state_grows_only_by_the_waiting_rows():
    def numbers(delay):
        model = ff.Regressor(delay=delay)
        model.run(*np.split(np.random.default_rng(0).normal(size=(1000 + delay, 21)), [20], axis=1))
        return sum(array.size for array in model.__reduce__()[1][3].values())

    assert numbers(501) - numbers(1) <= 500 * (20 + 25)
