"""A model never gives a silent NaN, and a failure keeps the rounds that were finished."""

import warnings

import catalogue
import numpy as np
import pytest
import sample_streams as streams
from catalogue import composed, every_model
from comparisons import assert_same_state
from numpy.testing import assert_array_equal

import fastflh as ff

pytestmark = pytest.mark.engine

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
                result = error.result
            else:
                assert np.isfinite(model.coef).all()
            assert len(result.predictions) == model.rounds
            assert np.isfinite(result.predictions).all()
            assert not np.isnan(result.losses).any()
            assert model.experts().weight.sum() == pytest.approx(1)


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

    twin = case.twin()
    with pytest.raises(FloatingPointError):
        twin.run(*data)
    assert twin.rounds == model.rounds

    model.reset()
    assert np.isfinite(model.run(*streams.part(data, slice(5))).predictions).all()
