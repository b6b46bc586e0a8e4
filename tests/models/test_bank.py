"""A bank's ticks. In a loop they give the bits of separate models."""

import copy
import pickle

import numpy as np
import pytest
import sample_streams as streams
from catalogue import MODELS, every_model
from comparisons import assert_same_future, assert_same_state
from numpy.testing import assert_array_equal

import fastflh as ff

pytestmark = pytest.mark.engine

COPIES, ROWS = 3, 40


def regression(**options):
    return ff.AFLH(ff.Ridge(), ff.SquaredError(), 2, **options)


@every_model
@pytest.mark.parametrize("options", [{}, {"delay": 2, "on_missing": "skip"}], ids=["plain", "gaps"])
def test_a_bank_equals_separate_models(case, options):
    data = [case.data(ROWS, seed) for seed in range(COPIES)]
    if options:
        data[1] = streams.with_gaps(data[1])
    tables = [np.stack(table, axis=1) for table in zip(*data, strict=True)]
    weights = streams.row_weights(ROWS * COPIES).reshape(ROWS, COPIES)
    models = [case.model(**options) for _ in data]
    bank = ff.Bank(models[0], COPIES, lockstep=False)
    runs = [model.run(*data[i], weight=weights[:, i]) for i, model in enumerate(models)]
    expected = np.stack([run.predictions for run in runs], axis=1)
    for t in range(ROWS):
        rows = streams.part(tables, t)
        if t % 2:
            assert_array_equal(bank.predict(*rows[:-1]).ravel(), expected[t].ravel())
            assert bank.update(*rows, weight=weights[t]) is None
        else:
            assert_array_equal(bank.step(*rows, weight=weights[t]), expected[t], strict=True)
    for held, model in zip(bank, models, strict=True):
        assert_same_future(held, model, case.data(5, seed=9))


@every_model
def test_a_bad_row_changes_no_copy(case):
    bank, rows = ff.Bank(case.model(), COPIES), case.data(COPIES)
    rows[-1][2] = np.inf
    with pytest.raises(ValueError, match="y is infinity at row 2"):
        bank.step(*rows)
    with pytest.raises(ValueError, match="with a row for each of the 3 copies"):
        bank.step(*case.data(2))
    for held in bank:
        assert_same_future(held, case.model(), case.data(5))


@pytest.mark.parametrize("name", ["regressor", "tracker"])
def test_the_first_good_tick_sets_a_dimension_that_was_left_open(name):
    case = MODELS[name]
    bank, sized, rows = ff.Bank(case.cls(), 4), ff.Bank(case.model(), 4), case.data(4)
    assert not bank.predict(*rows[:-1]).any()
    with pytest.raises(ValueError, match="is infinity at row 3"):
        bank.step([[0.0] * 7] * 3 + [[np.inf] * 7], *rows[1:])
    with pytest.raises(ValueError, match="with a row for each of the 4 copies"):
        bank.step(*case.data(5))
    for tick in range(9):
        if tick == 5:
            bank[1].reset()
            sized[1].reset()
        rows = case.data(4, seed=tick)
        weight = np.arange(1.0, 5.0) ** (tick % 3)
        assert_array_equal(
            bank.step(*rows, weight=weight), sized.step(*rows, weight=weight), strict=True
        )
    bank[2].reset()
    bank[2].run(*case.stream(1, 7, 0))
    with pytest.raises(ValueError, match="copy 2 has been given another dimension"):
        bank.step(*rows)


def test_copies_start_from_the_models_state_and_leave_it_alone():
    model, untouched = regression(), regression()
    for each in (model, untouched):
        each.run(*streams.regression(9, 2, 0))
    bank = ff.Bank(model, 2)
    assert_same_state(bank[1], model)
    bank.step(*streams.regression(2, 2, 1))
    assert_same_state(model, untouched)
    bank[0].reset()
    assert [held.rounds for held in bank] == [0, 10]
    assert repr(bank) == f"Bank({model!r}, 2)"


@pytest.mark.parametrize(
    "convert",
    [
        np.ndarray.tolist,
        np.asfortranarray,
        lambda array: array.astype(np.float32),
        lambda array: array.astype(">f8"),
        lambda array: np.repeat(array, 2, axis=0)[::2],
        np.ma.masked_array,
    ],
)
def test_any_numeric_array_works(convert):
    X, y, weight = np.arange(6.0).reshape(3, 2), np.array([1.0, -2, 3]), np.array([1.0, 2, 3])
    bank, plain = ff.Bank(regression(), 3), ff.Bank(regression(), 3)
    for _ in range(3):
        expected = plain.step(X, y, weight=weight)
        assert_array_equal(bank.step(convert(X), convert(y), weight=convert(weight)), expected)
    assert_array_equal(bank.predict(convert(X)), plain.predict(X))


def test_a_frames_columns_are_matched_by_name():
    frame = pytest.importorskip("pandas").DataFrame({"a": [1.0, 2.0], "b": [5.0, -3.0]})
    bank = ff.Bank(regression(), 2)
    bank.update(frame, [1.0, 2.0])
    assert_array_equal(bank.predict(frame[["b", "a"]]), bank.predict(frame.to_numpy()))


@pytest.mark.parametrize("dim", [None, 1])
def test_pandas_rows_with_different_indexes_are_refused(dim):
    series = pytest.importorskip("pandas").Series([1.0, 2.0], index=["gold", "oil"])
    bank, tracker = ff.Bank(ff.Regressor(dim), 2), ff.Bank(ff.Tracker(dim), 2)
    with pytest.raises(ValueError, match="X and y have different indexes"):
        bank.step(series.to_frame(), series[::-1])
    with pytest.raises(ValueError, match="y and weight have different indexes"):
        tracker.update(series, weight=series[::-1])
    bank.step(series.to_frame(), series, weight=series)
    assert (bank[0].rounds, tracker[0].rounds) == (1, 0)


def test_mistakes_are_explained():
    bank, X, y = ff.Bank(regression(), 2), np.ones((2, 2)), np.ones(2)
    tracker = ff.Bank(MODELS["aflh-ogd-scalar"].model(), 2)
    for call, error, reason in [
        (lambda: bank.step(y), TypeError, "has features"),
        (lambda: ff.Bank(ff.Regressor(), 2).step(y), TypeError, r"call step\(x, y\)"),
        (lambda: bank.predict(), TypeError, "has features"),
        (lambda: tracker.step(y, y), TypeError, "has no features"),
        (lambda: tracker.predict(y), TypeError, "has no features"),
        (lambda: bank.step(np.ones((2, 3)), y), ValueError, r"shape \(2, 2\)"),
        (lambda: bank.step(X, ["1", "2"]), TypeError, "text"),
        (lambda: bank.step(X, y, weight=[1.0, -1.0]), ValueError, "weight is -1.0 at row 1"),
        (lambda: bank.step(X, y, weight=np.ones(3)), ValueError, "weight must be one number or 2"),
        (lambda: ff.Bank(regression(), 0), ValueError, "copies must be at least 1"),
        (lambda: ff.Bank(ff.AFLH, 2), TypeError, "needs a model"),
        (lambda: ff.Bank(regression(), 10**9), MemoryError, "fewer copies"),
        (lambda: ff.Bank(ff.Regressor(), 10**9), MemoryError, "fewer copies"),
    ]:
        with pytest.raises(error, match=reason):
            call()
    assert [held.rounds for held in (*bank, *tracker)] == [0] * 4


def test_the_memory_limit_counts_every_copys_state():
    dim = 200
    model, triangle = ff.Single(ff.Ridge(), ff.SquaredError(), dim), 8 * dim * (dim + 1) // 2
    with pytest.raises(MemoryError, match="a bank of 5 copies"):
        ff.Bank(model, 5, memory_limit=5 * triangle)
    assert len(ff.Bank(model, 5, memory_limit=25 * triangle)) == 5


def test_copies_that_diverge_hold_up_no_other():
    bank = ff.Bank(ff.Single(ff.OGD(step=1e30), ff.SquaredDistance(), 1), 4)
    labels = [0.0, 1e30, 0.0, 1e30]
    bank.update(labels)
    bank.update(labels)
    with pytest.raises(FloatingPointError, match="copy 1: the model diverged in round 3") as raised:
        bank.step(labels)
    assert raised.value.copies == [1, 3]
    assert_array_equal(raised.value.result, [0.0, np.nan, 0.0, np.nan])
    assert [held.rounds for held in bank] == [3, 2, 3, 2]


def test_a_busy_copy_refuses_the_tick_for_all():
    def reentering(scores, y):
        bank.update([1.0, 1.0], [1.0, 1.0])

    bank = ff.Bank(ff.Single(ff.OGD(step=0.1), ff.CustomScore(reentering), 1), 2)
    with pytest.raises(RuntimeError, match="busy"):
        bank[1].update([1.0], 1.0)
    assert bank.predict([1.0, 1.0]).tolist() == [0.0, 0.0]


@pytest.mark.parametrize(
    "duplicate", [lambda bank: pickle.loads(pickle.dumps(bank)), copy.deepcopy, copy.copy]
)
def test_a_bank_can_be_pickled(duplicate):
    bank, rows = ff.Bank(regression(), 3), streams.regression(3, 2, 0)
    bank.update(*rows)
    bank.symbols = ["gold", "oil", "tin"]
    other = duplicate(bank)
    assert other.symbols == ["gold", "oil", "tin"]
    assert b"fastflh._" not in pickle.dumps(bank, 0)
    for _ in range(2):
        assert_array_equal(other.step(*rows), bank.step(*rows))
