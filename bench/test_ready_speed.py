"""The ready-made models' speed against their limits, and a jump after ten million rounds.

`pytest -s` shows the figures of docs/choosing.md.
"""

import pickle

import numpy as np
import padasip
import pytest
from river.linear_model import BayesianLinearRegression
from timing import side_by_side
from workloads import eight_regimes, ready_made_data

import fastflh as ff

DIM = 8


def runner(kind, rounds):
    data = ready_made_data(kind, rounds)
    return lambda: kind().run(*data).predictions


def time_ratio(name, rounds, ours, theirs, repeats=7):
    our_time, their_time, ratio = side_by_side(ours, theirs, repeats=repeats)
    per_round = (f"{seconds / rounds * 1e9:,.0f} ns" for seconds in (our_time, their_time))
    print(f"\n{name}: {' against '.join(per_round)}, {ratio:.3g} times the time")
    return ratio


@pytest.mark.parametrize(
    ("kind", "rounds"),
    [
        (ff.Regressor, 10**5),
        (ff.Classifier, 10**5),
        (ff.Tracker, 10**5),
        (ff.KernelRegressor, 2000),
    ],
)
def test_whole_runs(benchmark, kind, rounds):
    benchmark.group = "ready-made models"
    assert np.isfinite(benchmark.pedantic(runner(kind, rounds), rounds=7, warmup_rounds=1)).all()


def river_loop(x, y):
    rows = [
        (dict(enumerate(row)), label) for row, label in zip(x.tolist(), y.tolist(), strict=True)
    ]

    def loop():
        model = BayesianLinearRegression()
        for row, label in rows:
            model.predict_one(row)
            model.learn_one(row, label)

    return loop


def padasip_loop(x, y):
    rows = list(zip(x, y.tolist(), strict=True))

    def loop():
        model = padasip.filters.FilterRLS(DIM, mu=0.99, w="zeros")
        for row, label in rows:
            model.predict(row)
            model.adapt(label, row)

    return loop


@pytest.mark.parametrize("loop", [river_loop, padasip_loop])
def test_against_other_libraries(loop):
    rounds = 20_000
    theirs = loop(*eight_regimes(rounds, DIM, features=True))
    name = f"Regressor against {loop.__name__}"
    assert time_ratio(name, rounds, runner(ff.Regressor, rounds), theirs, repeats=5) <= 0.1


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
        return np.mean(costs), len(model.experts()), len(pickle.dumps(model))

    (early, *small), (late, *large) = cost_of_a_jump(10**3), cost_of_a_jump(10**7)
    print(f"\n{kind.__name__}: {late / early:.2f} times the cost; experts, bytes: {small}, {large}")
    assert late < 1.2 * early
