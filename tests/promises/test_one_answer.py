"""However rows are fed, the answer has the same bits, and it depends on nothing yet to come."""

import copy
import itertools
import pickle

import numpy as np
import pytest
import sample_streams as streams
from catalogue import MODELS, READY, every_model
from checkpoint_files import saved_and_loaded
from comparisons import assert_same_future, assert_same_result, assert_same_state
from numpy.testing import assert_array_equal
from sample_streams import part

pytestmark = [pytest.mark.engine, pytest.mark.width]

ROWS = 70
CUTS = [0, 0, 1, 2, 7, 15, 16, 33, 63, ROWS]


@pytest.fixture(params=["plain", "weights, delay and gaps"])
def feed(request, case):
    """Return (options, data, weights)."""
    if request.param == "plain":
        return {}, case.data(ROWS), np.ones(ROWS)
    options = {"delay": 2, "on_missing": "skip"}
    return options, streams.with_gaps(case.data(ROWS)), streams.row_weights(ROWS)


def pickled(model):
    return pickle.loads(pickle.dumps(model))


@every_model
def test_steps_and_predict_then_update_equal_a_run(case, feed):
    options, data, weights = feed
    whole, stepped, split = (case.model(**options) for _ in range(3))
    expected = whole.run(*data, weight=weights).predictions
    for index, weight in enumerate(weights):
        row = part(data, index)
        assert_array_equal(stepped.step(*row, weight=weight), expected[index])
        assert_array_equal(split.predict(*row[:-1]), expected[index])
        assert split.update(*row, weight=weight) is None
    assert_same_future(stepped, whole.copy(), case.data(5, seed=1))
    assert_same_future(split, whole, case.data(5, seed=1))


@every_model
@pytest.mark.parametrize(
    "between",
    [lambda model: model, pickled, lambda model: model.copy()],
    ids=["chunks", "pickle", "copy"],
)
def test_a_run_in_pieces_equals_an_unbroken_run(case, feed, between):
    options, data, weights = feed
    whole, model = case.model(**options), case.model(**options)
    expected = whole.run(*data, weight=weights)
    for rows in itertools.starmap(slice, itertools.pairwise(CUTS)):
        model = between(model)
        result = model.run(*part(data, rows), weight=weights[rows])
        assert_array_equal(result.predictions.ravel(), expected.predictions[rows].ravel())
        assert_array_equal(result.losses, expected.losses[rows])
    assert type(model) is type(whole)
    assert repr(model) == repr(whole)
    assert_same_future(model, whole, case.data(5, seed=1))


@every_model
def test_a_run_that_is_saved_midway_equals_an_unbroken_run(case, feed, tmp_path):
    options, data, weights = feed
    model = case.model(**options)
    model.run(*data, weight=weights)
    assert_same_future(saved_and_loaded(model, tmp_path / "model"), model, case.data(20, seed=1))


@every_model
def test_a_copy_and_its_original_do_not_touch_each_other(case):
    original, untouched = case.model(delay=1), case.model(delay=1)
    for model in (original, untouched):
        model.run(*case.data(20))
    for duplicate in (original.copy(), copy.copy(original), copy.deepcopy(original)):
        duplicate.run(*case.data(20, seed=1))
    spare = original.copy()
    assert_same_future(original, untouched.copy(), case.data(9, seed=2))
    assert_same_future(spare, untouched, case.data(9, seed=3))


@every_model
@pytest.mark.parametrize("options", [{}, {"delay": 3}, {"on_missing": "skip", "delay": 1}], ids=str)
@pytest.mark.parametrize("rows", [0, 1, 3])
def test_a_copy_made_before_any_row_is_learned_has_all_that_has_been_seen(case, options, rows):
    original = case.model(**options)
    for row in range(rows):
        original.step(*part(case.data(3), row))
    assert_same_future(original.copy(), original, case.data(12, seed=1))


@pytest.mark.parametrize("name", READY[:3])
def test_a_copy_has_the_features_of_a_row_that_had_no_label(name):
    original, (X, y) = MODELS[name].model(on_missing="impute"), MODELS[name].data(12)
    original.step(X[0] + 5, np.nan)
    X[:3, 0] = np.nan
    assert_same_future(original.copy(), original, (X, y))


@every_model
def test_reset_forgets_everything(case, feed):
    options, data, weights = feed
    model = case.model(**options)
    model.run(*case.data(41, seed=1))
    model.reset()
    assert model.rounds == 0
    fresh = case.model(**options)
    assert_same_result(model.run(*data, weight=weights), fresh.run(*data, weight=weights))
    assert_same_state(model, fresh)


@every_model
def test_recording_and_a_weight_of_one_change_nothing(case):
    data = case.data(ROWS)
    expected = case.model().run(*data)
    for extra in ({"record": case.recordable, "every": 3}, {"weight": 1}, {"weight": [1] * ROWS}):
        result = case.model().run(*data, **extra)
        assert_array_equal(result.predictions, expected.predictions)
        assert_array_equal(result.losses, expected.losses)


@every_model
@pytest.mark.parametrize("delay", [0, 3])
@pytest.mark.parametrize("row", [0, 1, 16, 41])
def test_no_look_ahead(case, row, delay):
    data, other = case.data(ROWS), case.data(ROWS, seed=1)
    changed = tuple(array.copy() for array in data)
    changed[-1][row:] = other[-1][row:]
    if len(data) == 2:
        changed[0][row + delay + 1 :] = other[0][row + delay + 1 :]
    before, after = (case.model(delay=delay).run(*rows).predictions for rows in (data, changed))
    assert_array_equal(after[: row + delay + 1], before[: row + delay + 1])
    assert not np.array_equal(after, before)


@every_model
def test_predict_is_pure(case):
    data, probes = case.data(ROWS), case.data(ROWS, seed=1)[:-1]
    model, undisturbed = case.model(), case.model()
    for index in range(ROWS):
        row = part(data, index)
        first = model.predict(*row[:-1])
        model.predict(*(-probe for probe in part(probes, index)))
        model.predict(*part(probes, slice(3)))
        if index % 2:
            assert_array_equal(model.predict(*row[:-1]), first)
        model.update(*row)
    undisturbed.run(*data)
    assert_same_future(model, undisturbed, case.data(5, seed=2))
