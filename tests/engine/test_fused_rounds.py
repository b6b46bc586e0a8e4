"""The fused rounds against the general one, which calls the same stages through its parts."""

import numpy as np
import pytest
import sample_streams as streams
from catalogue import LOSSES, textbook
from comparisons import assert_same_result, assert_same_state
from numpy.testing import assert_array_equal

import fastflh as ff
from fastflh import reference
from fastflh._engine import core, simd

pytestmark = [pytest.mark.engine, pytest.mark.width]

DISTANCE, ERROR = ff.SquaredDistance(), ff.SquaredError()
PROBLEMS = {
    "mean": (ff.OGD(strong_convexity=2.0), DISTANCE, None),
    "tracking in a box": (ff.OGD(step=0.3, decay=True), DISTANCE, ff.Box(0.1, 0.5)),
    "OGD": (ff.OGD(step=0.3), ERROR, None),
    "ONS": (ff.ONS(gamma=0.5, eps=0.7), ERROR, None),
    "ONS in a ball": (ff.ONS(gamma=0.5, eps=0.7), ERROR, ff.Ball(0.6)),
    "logistic OGD": (ff.OGD(step=0.3), ff.Logistic(), None),
    "logistic ONS": (ff.ONS(gamma=0.5, eps=0.7), ff.Logistic(), None),
    "ridge": (ff.Ridge(reg=0.4), ERROR, None),
    "clipped ridge": (ff.Ridge(forget=0.95, clip=0.5), ERROR, None),
}
SCHEDULES = {
    "Single": (ff.Single, {}),
    "AFLH": (ff.AFLH, {"zeta": 0.125, "warm_start": False, "retire": "drop"}),
    "AFLH, tuned": (ff.AFLH, {}),
    "AFLH, sharp": (ff.AFLH, {"zeta": 300.0, "retire": "drop"}),
}
every_problem = pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)
every_schedule = pytest.mark.parametrize("schedule", SCHEDULES.values(), ids=SCHEDULES)
# Each size that is a constant in the kernels, and two that are not.
DIMS = [*range(1, 11), 13]


def model_of(problem, schedule, dim):
    (learner, loss, domain), (kind, options) = problem, schedule
    return kind(learner, loss, dim, domain=domain, **options)


def data_of(problem, rows, dim):
    return LOSSES[problem[1]](rows, dim)


@pytest.fixture
def general(monkeypatch):
    def make(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(simd, "new_mixture", lambda *parts: simd.Mixture(*parts[:-1]))
            return model_of(*arguments)

    return make


@every_problem
@every_schedule
def test_a_fused_round_agrees_with_the_general_one(problem, schedule, general):
    for dim in DIMS:
        fused, plain = model_of(problem, schedule, dim), general(problem, schedule, dim)
        assert type(plain._mixer) is simd.Mixture is not type(fused._mixer)
        data, weight = data_of(problem, 300, dim), streams.row_weights(300)
        assert_same_result(fused.run(*data, weight=weight), plain.run(*data, weight=weight), 1e-9)
        assert_same_state(fused, plain, 1e-9)


@pytest.mark.parametrize("schedule", list(SCHEDULES.values())[1:3], ids=["plain", "tuned"])
def test_a_series_agrees_at_every_count_of_blocks(schedule, general):
    data = streams.points(100, 1)
    for power in range(5, 33):  # Each power of 2 adds two experts.
        born = core.PrunedHistory().births(2**power + 1)[:, None].astype(float)
        weights = np.full_like(born, 1 / len(born))
        state = {"rounds": [2**power], "born": born, "age": 2**power + 1 - born}
        state |= {"point": np.sin(born), "weight": weights, "log_weight": np.log(weights)}
        models = [make(PROBLEMS["mean"], schedule, 1) for make in (model_of, general)]
        for model in models:
            model._restore(model._dump() | state)
        assert_same_result(*(model.run(*data) for model in models), 1e-9)


@every_problem
@every_schedule
def test_predict_step_and_run_give_the_same_bits(problem, schedule):
    for dim in (1, 2, 8, 13):
        data = data_of(problem, 150, dim)
        whole, stepped = model_of(problem, schedule, dim), model_of(problem, schedule, dim)
        for index, expected in enumerate(whole.run(*data).predictions):
            row = streams.part(data, index)
            assert_array_equal(stepped.predict(*row[:-1]), expected)
            assert_array_equal(stepped.step(*row), expected)
        assert_same_state(stepped, whole)


@pytest.mark.parametrize("step", [1.2, 1.3, 1.5, 2.0])
def test_a_fused_round_refuses_the_round_that_the_general_one_does(step, general):
    problem, rounds = (ff.OGD(step=step), ERROR, None), set()
    for make in (model_of, general):
        model = make(problem, SCHEDULES["AFLH"], 1)
        model.run(np.zeros(5000), np.zeros(5000))
        with pytest.raises(FloatingPointError, match="diverged"):
            model.run(np.ones(1000), np.ones(1000))
        rounds.add(model.rounds)
    assert len(rounds) == 1


@pytest.mark.parametrize("kind", [ff.Single, ff.AFLH, ff.FLH])
@pytest.mark.parametrize(
    ("learner", "weight"),
    [
        (ff.OGD(step=5.0), 1.0),
        (ff.OGD(step=0.4), 20.0),
        (ff.OGD(step=0.4, decay=True), 1e6),
        (ff.OGD(strong_convexity=1e-4), 1.0),
    ],
)
def test_steps_that_overshoot_are_still_checked(kind, learner, weight):
    # Squared distances go unchecked only while no step can carry a point away from the data.
    y = streams.points(500, 1)[0]
    kinds = kind, getattr(reference, kind.__name__)
    models = [each(learner, DISTANCE, 1, **textbook(kind)) for each in kinds]
    for model in models:
        with pytest.raises(FloatingPointError, match="diverged"):
            model.run(y, weight=weight)
    assert models[0].rounds == models[1].rounds


@pytest.mark.parametrize("kind", [ff.Single, ff.AFLH, ff.FLH])
def test_a_loaded_expert_that_is_far_away_is_still_checked(kind):
    model = kind(ff.OGD(step=0.4), DISTANCE, 1)
    model.run(np.zeros(40))
    state = model._dump()
    model._restore(state | {"point": state["point"] + 1e100})
    with pytest.raises(FloatingPointError, match="diverged"):
        model.step(0.0)
