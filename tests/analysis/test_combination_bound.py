"""The regret bound of the ready-made models' forecast combination, as docs/method.md states it."""

import numpy as np
import pytest

import fastflh as ff
from fastflh.reference._stages.combination import MLPoly


def largest_potential(count, squares):
    return 18 + 6 * count * (1 + np.log1p(squares.max()))


def worst_label(forecasts, mixed, t):
    return forecasts[np.argmax(np.abs(forecasts - mixed))]


def one_leader(forecasts, mixed, t):
    return forecasts[-1]


def leaders_by_turns(forecasts, mixed, t):
    return forecasts[t // 1500 % len(forecasts)]


@pytest.mark.parametrize("count", [3, 6])
@pytest.mark.parametrize("adversary", [worst_label, one_leader, leaders_by_turns])
def test_the_gains_on_every_interval_are_bounded(adversary, count):
    rng, mixer = np.random.default_rng(0), MLPoly(count)
    gains, bounds = [np.zeros(count)], []
    for t in range(6000):
        forecasts = np.linspace(-0.9, 0.9, count) + rng.uniform(-0.1, 0.1, count)
        mixed = mixer.weights @ forecasts
        gains.append((adversary(forecasts, mixed, t) - mixed) * (forecasts - mixed))
        mixer.learn(gains[-1])
        bounds.append(np.sqrt(largest_potential(count, mixer.squares) * (1 + mixer.squares)))
    totals = np.cumsum(gains, axis=0)
    for rows in (10, 300, 1500, 6000):
        assert np.all(totals[rows:] - totals[:-rows] <= (1 + rows / 5000) * np.max(bounds, axis=0))


@pytest.mark.engine
def test_the_engines_potential_is_bounded_while_the_best_forecast_changes():
    rng, model = np.random.default_rng(0), ff.Regressor()
    for stretch in range(60):
        X, noise = rng.normal(size=(500, 3)), rng.standard_t(2, 500)
        model.run(X, [X.sum(axis=1) + noise, noise.cumsum(), 100 * (noise > 0)][stretch // 2 % 3])
        state = model.__reduce__()[1][3]
        regrets, squares = state["forecast_regrets"], state["forecast_squares"]
        assert 0 < np.sum(regrets**2 / (1 + squares)) <= largest_potential(3, squares)
