"""A model never gives a silent NaN, and a failure keeps the rounds that were finished."""

import pickle
import warnings

import catalogue
import numpy as np
import pytest
import sample_streams as streams
from catalogue import composed, every_model
from comparisons import assert_same_state
from numpy.testing import assert_allclose, assert_array_equal

import fastflh as ff
from fastflh._parts.geometry import project

pytestmark = [pytest.mark.engine, pytest.mark.width]

ROWS = 60


def extreme(kind, array):
    rng = np.random.default_rng(0)
    array = array / np.abs(array).max()
    return {
        "huge": array * 1e30,
        "tiny": array * 1e-300,
        "subnormal": array * 1e-315,
        "small": array * 1e-160,
        "mixed rows": (array.T * 10.0 ** rng.integers(-30, 31, len(array))).T,
        "mixed cells": array * 10.0 ** rng.integers(-30, 31, array.shape),
        "constant": np.ones_like(array),
    }[kind]


@every_model
@pytest.mark.parametrize(
    "kind", ["huge", "tiny", "subnormal", "small", "mixed rows", "mixed cells", "constant"]
)
def test_extreme_data_give_numbers_or_an_error(case, kind):
    # Only an exact kernel learner may give up: beside huge values, rounding swallows its `reg`.
    is_exact = any(isinstance(argument, ff.KRR | ff.KAWV) for argument in case.arguments)
    may_fail = is_exact and kind in ("huge", "mixed rows", "mixed cells")
    *features, labels = case.data(ROWS)
    label_sets = [labels]
    if case.stream is not streams.classification:
        label_sets.append(extreme(kind, labels))
    features = [extreme(kind, array) for array in features]
    for labels in label_sets:
        for weight in (1, 1e30, 1e-300, np.resize([1e-30, 0, 1e30, 1], ROWS)):
            model = case.model()
            try:
                with warnings.catch_warnings():
                    warnings.filterwarnings("ignore", "(?s).*(center|centre)")
                    result = model.run(*features, labels, weight=weight)
            except FloatingPointError as error:
                if not may_fail or model.rounds == 0:
                    raise
                result = error.result
            else:
                assert model.rounds == ROWS
                assert np.isfinite(model.coef).all()
            assert len(result.predictions) == model.rounds
            assert np.isfinite(result.predictions).all()
            assert not np.isnan(result.losses).any()
            assert model.experts().weight.sum() == pytest.approx(1)


def of_any_magnitude(rng, *shape):
    return rng.uniform(-1, 1, shape) * 10.0 ** rng.integers(-30, 31, shape)


@pytest.mark.parametrize("domain", [ff.Ball(1.0), ff.Box(-1.0, 1e8), ff.Simplex()], ids=repr)
@pytest.mark.parametrize("loss", [ff.Logistic(), ff.SquaredDistance()], ids=repr)
def test_a_projection_that_overflows_still_lands_in_the_set(domain, loss):
    for seed in range(30):
        rng = np.random.default_rng(seed)
        model = ff.FLH(ff.ONS(gamma=1e-30, eps=1.0), loss, 11, domain=domain)
        labels = [rng.integers(0, 2, 40)] if isinstance(loss, ff.Logistic) else []
        model.run(of_any_magnitude(rng, 40, 11), *labels)
        assert_allclose(project(domain, model.coef[None])[0], model.coef, rtol=1e-9, atol=1e-9)


def test_a_nearly_weightless_row_does_not_overflow_invariant_ons():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        model = ff.FLH(ff.InvariantONS(bound=1.0, curvature=1.0), ff.Logistic(), 11)
        X, y = of_any_magnitude(rng, 40, 11), rng.integers(0, 2, 40)
        model.run(X, y, weight=rng.choice([1e-300, 1], 40))
        assert np.isfinite(model.coef).all()


@pytest.mark.parametrize("cls", [ff.Single, ff.AFLH])
def test_features_that_would_overflow_stop_the_round_before_it_learns(cls):
    learner = ff.PKAWV(ff.Polynomial(6), landmarks=[[1.0], [2.0]])
    model, untouched = (cls(learner, ff.SquaredError(), 1) for _ in range(2))
    with pytest.raises(FloatingPointError, match="round 1"):
        model.step(1e30, 1.0)
    assert_same_state(model, untouched)


def test_coefficients_that_overflow_are_an_error():
    model = ff.Single(ff.KRR(ff.Linear(), reg=1e-30), ff.SquaredError(), 1)
    model.update(0.0, 1e30)
    state = model._dump()
    state["factors"][1:] = 1e200  # The pivot's inverse and the label, whose product is the coef.
    model._restore(state)
    with pytest.raises(FloatingPointError, match="coefficients"):
        _ = model.coef


@pytest.mark.parametrize("schedule", catalogue.SCHEDULES)
@pytest.mark.parametrize("loss", [ff.SquaredDistance(), ff.SquaredError()], ids=repr)
@pytest.mark.parametrize("delay", [0, 2])
def test_divergence_names_the_round_and_keeps_those_before_it(schedule, loss, delay):
    case = composed(schedule, ff.OGD(step=1e4), loss, 2, delay=delay)
    data, model = case.data(300), case.model()
    with pytest.raises(FloatingPointError, match=r"step|scale|domain") as caught:
        model.run(*data, record=("window",))
    result = caught.value.result
    done = len(result.predictions)
    assert done == model.rounds + delay == len(result.losses) == len(result.window)
    assert f"round {model.rounds + 1}" in str(caught.value)

    finished = case.model()
    expected = finished.run(*streams.part(data, slice(done)))
    assert_array_equal(result.predictions, expected.predictions)
    assert np.isfinite(result.losses).all()
    assert_same_state(model, finished)
    with pytest.raises(FloatingPointError):
        model.step(*streams.part(data, done))
    assert_same_state(model, finished)

    reference_model = case.reference()
    with pytest.raises(FloatingPointError):
        reference_model.run(*data)
    assert reference_model.rounds == model.rounds

    model.reset()
    assert np.isfinite(model.run(*streams.part(data, slice(5))).predictions).all()


@pytest.mark.parametrize("schedule", catalogue.SCHEDULES)
def test_a_model_whose_update_overflowed_can_be_pickled_and_copied(schedule):
    model = composed(schedule, ff.OGD(step=0.1), ff.SquaredError(), 2).model()
    model.update([1.0, 2.0], 3.0)
    state = model._dump()
    state["point"][0, 0] = np.inf
    model._restore(state)
    for other in (pickle.loads(pickle.dumps(model)), model.copy()):
        np.testing.assert_equal(other._dump(), state)
        with pytest.raises(FloatingPointError):
            other.step([1.0, 2.0], 3.0)
