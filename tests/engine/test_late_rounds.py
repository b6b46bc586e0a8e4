"""Results stay right across round 2^31 and beyond, from states that are set just short of it."""

import copy
import dataclasses

import numpy as np
import pytest
import sample_streams as streams
from catalogue import MODELS
from comparisons import assert_same_result, assert_same_state

import fastflh as ff
from fastflh import reference

pytestmark = [pytest.mark.width, pytest.mark.engine, pytest.mark.parametrize("power", [31, 32, 52])]


def alive(t, extra):
    """Return the experts i that play round t, if each plays until i + 4 lowbit(i) + extra."""
    near = {((t >> level) - back) << level for level in range(64) for back in range(8)}
    return sorted(i for i in near if 0 < i <= t <= i + 4 * (i & -i) + extra)


@pytest.mark.parametrize("retire", ["drop", "hand_over"])
def test_aflh_goes_on_as_the_reference_does(power, retire):
    rounds = 2**power - 50
    born = np.array(alive(rounds + 1, extra=1), float)[:, None]
    ages, points = rounds + 1 - born, np.sin(born)
    weights = np.full_like(born, 1 / len(born))
    parts = ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1
    model, reference_model = (
        kind(*parts, zeta=0.5, retire=retire) for kind in (ff.AFLH, reference.AFLH)
    )
    model._restore(
        {"rounds": [rounds], "born": born, "age": ages, "point": points, "total_weight": [1.0]}
        | {"weight": weights, "log_weight": np.log(weights)}
    )
    (first,), reference_model._pool, reference_model.rounds = reference_model._pool, [], rounds
    for i, age, point in zip(born.ravel(), ages.ravel(), points, strict=True):
        expert = copy.copy(first.expert)
        expert.age, expert.point = age, point
        reference_model._pool.append(dataclasses.replace(first, born=int(i), expert=expert))

    # A jump makes the experts born around the crossing matter, despite their weight of 1 / t.
    labels = np.where(np.arange(200) < 45, 0.0, 8.0) + streams.points(200, 1, 0)[0].ravel()
    result = model.run(labels, record="weights")
    assert_same_result(result, reference_model.run(labels, record="weights"), 1e-9)
    assert_same_state(model.copy(), reference_model, 1e-9)
    assert model.rounds == 2**power + 150
    assert result.predictions[-1] > 6


def test_regressor_follows_a_jump(power):
    random, rounds = np.random.default_rng(0), 2**power - 100
    X = random.normal(size=(2000, 3))
    signal = np.where(np.arange(2000) < 1090, X[:, 0], 2 * X[:, 1])
    y = signal + 0.1 * random.normal(size=2000)
    model = MODELS["regressor"].model()
    model.run(X[:1000], y[:1000])

    state, born = model._dump(), alive(rounds + 1, extra=-1)
    oldest, experts = state["born"].argmin(), len(state["born"])
    for name, array in state.items():
        if array.ndim == 2 and len(array) == experts:
            state[name] = np.tile(array[oldest], (len(born), 1))
    for name, total in {"birth_weight": 1, "slot_weight": 1, "weight": 2}.items():
        state[name][:] = total / len(born)
    model._restore(state | {"rounds": [rounds], "born": np.c_[born], "total_weight": [2]})

    errors = model.run(X[1000:], y[1000:]).predictions - signal[1000:]
    assert np.mean(errors[:90] ** 2) < 0.1**2
    assert np.mean(errors[-500:] ** 2) < 0.1**2
    assert model.experts().born.tolist() == alive(2**power + 901, extra=-1)
