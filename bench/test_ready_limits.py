"""Limits of the ready-made models that take too long, or too quiet a host, for tests/."""

import numpy as np
import pytest
from libraries import padasip_loop, river_loop
from timing import time_ratio
from workloads import ready_made_data

import fastflh as ff


@pytest.mark.parametrize("loop", [river_loop, padasip_loop])
def test_ten_times_as_fast_as_other_libraries(loop):
    data = ready_made_data(ff.Regressor, 20_000)
    assert time_ratio(lambda: ff.Regressor().run(*data), loop(*data), repeats=5) <= 0.1


@pytest.mark.parametrize("kind", [ff.Regressor, ff.Classifier, ff.Tracker])
def test_a_jump_after_ten_million_rounds(kind):
    def stream(rows, sign, rng):
        """Return the arguments of `run`, and the best predictions."""
        x = rng.normal(size=(rows, 0 if kind is ff.Tracker else 3))
        score = sign * (1 + x.sum(axis=1))
        if kind is ff.Classifier:
            return (x, score > rng.logistic(size=rows)), 1 / (1 + np.exp(-score))
        y = score + 0.5 * rng.normal(size=rows)
        return (y,) if kind is ff.Tracker else (x, y), score

    def cost_of_a_jump(rounds):
        """Return the squared distance from the best over 200 rounds, in the mean over 50 jumps."""
        model, past, future = kind(), np.random.default_rng(0), np.random.default_rng(1)
        while model.rounds < rounds:
            model.run(*stream(min(rounds, 10**5), 1, past)[0])
        costs = []
        for _ in range(50):
            model.run(*stream(3, 1, past)[0])
            data, best = stream(200, -1, future)
            costs.append(np.sum((model.copy().run(*data).predictions - best) ** 2))
        return np.mean(costs)

    assert cost_of_a_jump(10**7) < 1.2 * cost_of_a_jump(10**3)
