"""The function pointers give the bits of the Python methods, and a status for each failure."""

import gc
import pickle
import runpy
import weakref

import numpy as np
import pytest
import sample_streams as streams
from catalogue import MODELS, every_model
from comparisons import assert_same_future
from numpy.testing import assert_allclose, assert_array_equal
from paths import in_either_form, lockstep, tables
from places import ROOT

import fastflh as ff

numba = pytest.importorskip("numba")
pytestmark = pytest.mark.engine


@numba.njit
def feed(model, X, Y, weights, out, splits):
    """Return the first status that is not OK."""
    for t in range(len(Y)):
        x, y, p = X[t], Y[t], out[t]
        if splits:
            status = model.predict(model.state, x.ctypes, x.size, p.ctypes, p.size)
            status = status or model.update(
                model.state, x.ctypes, x.size, y.ctypes, y.size, weights[t]
            )
        else:
            status = model.step(
                model.state, x.ctypes, x.size, y.ctypes, y.size, weights[t], p.ctypes, p.size
            )
        if status != ff.Status.OK:
            return status
    return 0


def fed(pointers, data, weights=None, outputs=1, splits=False):
    """Return the status and the predictions of a compiled loop over `data`."""
    rows = len(data[-1])
    *features, labels = (np.array(table, float, order="C").reshape(rows, -1) for table in data)
    X = features[0] if features else np.empty((rows, 0))
    out = np.full((rows, outputs), 7.0)
    return feed(
        pointers, X, labels, np.ones(rows) if weights is None else weights, out, splits
    ), out


def regression(**options):
    return ff.AFLH(ff.Ridge(), ff.SquaredError(), 2, **options)


@every_model
@pytest.mark.parametrize("splits", [False, True], ids=["step", "predict and update"])
@pytest.mark.parametrize("options", [{}, {"delay": 2, "on_missing": "skip"}], ids=["plain", "gaps"])
def test_a_compiled_loop_equals_a_run(case, splits, options):
    data, weights = case.data(50), streams.row_weights(50)
    data = streams.with_gaps(data) if options else data
    model, other = case.model(**options), case.model(**options)
    expected = other.run(*data, weight=weights).predictions.reshape(50, -1)
    status, predictions = fed(model.ctypes, data, weights, expected.shape[1], splits)
    assert status == ff.Status.OK
    assert_array_equal(predictions, expected)
    assert_same_future(model, other, case.data(5, seed=1))


@pytest.mark.parametrize(
    ("x", "y", "weight", "outputs", "reason"),
    [
        ([1, np.nan], [1], 1, 1, "x is NaN at row 0, column 1"),
        ([1, 2], [1e31], 1, 1, "y is 1e"),
        ([1, 2], [1], -1, 1, "weight is -1"),
        ([1, 2, 3], [1], 1, 1, "size of x must be 2, not 3"),
        ([1, 2], [1, 2], 1, 1, "size of y must be 1, not 2"),
        ([1, 2], [1], 1, 0, "size of out must be 1, not 0"),
    ],
)
def test_a_bad_row_is_refused_and_changes_nothing(x, y, weight, outputs, reason):
    model = regression()
    status, out = fed(model.ctypes, ([x], [y]), np.array([weight], float), outputs)
    assert status == ff.Status.REFUSED
    assert (out == 7.0).all()
    with pytest.raises(ValueError, match=reason):
        model.ctypes.check(status)
    assert_same_future(model, regression(), streams.regression(5, 2, 0))


def test_a_null_pointer_is_refused():
    pointers = regression().ctypes
    assert pointers.update(pointers.state, None, 2, None, 1, 1.0) == ff.Status.REFUSED


def test_a_model_without_a_dimension_is_refused():
    pointers = ff.Regressor().ctypes
    with pytest.raises(ValueError, match="whose dim is known"):
        pointers.check(fed(pointers, ([1.0], [1.0]))[0])


def test_out_may_be_the_label():
    model, other = (MODELS["flh-ogd"].model(delay=1) for _ in range(2))
    (Y,) = MODELS["flh-ogd"].data(9)
    expected = other.run(Y).predictions
    assert feed(model.ctypes, np.empty((9, 0)), Y, np.ones(9), Y, False) == ff.Status.OK
    assert_array_equal(Y, expected)


def diverging():
    return ff.Single(ff.OGD(step=1e10), ff.SquaredDistance(), 1)


def test_divergence_is_reported_with_the_error_of_a_run():
    model, other = diverging(), diverging()
    with pytest.raises(FloatingPointError) as expected:
        other.run(np.ones(50))
    status, _ = fed(model.ctypes, [np.ones(50)])
    assert (status, model.rounds) == (ff.Status.DIVERGED, other.rounds)
    with pytest.raises(FloatingPointError) as raised:
        model.ctypes.check(status)
    assert str(raised.value) == str(expected.value)


def test_the_memory_limit_is_reported():
    model = ff.FLH(ff.OGD(step=0.1), ff.SquaredDistance(), 1, memory_limit=10_000)
    status, _ = fed(model.ctypes, [np.ones(1000)])
    assert status == ff.Status.FAILED
    with pytest.raises(MemoryError, match="memory_limit"):
        model.ctypes.check(status)


def test_a_busy_model_and_a_raising_loss_are_reported():
    def reentering(scores, y):
        model.ctypes.check(fed(model.ctypes, ([1.0], [1.0]))[0])

    model = ff.Single(ff.OGD(step=0.1), ff.CustomScore(reentering), 1)
    status, _ = fed(model.ctypes, ([1.0], [1.0]))
    assert (status, model.rounds) == (ff.Status.FAILED, 0)
    with pytest.raises(RuntimeError, match="busy"):
        model.ctypes.check(status)


def test_the_state_keeps_the_model_alive_and_survives_reset():
    model, data = regression(), streams.regression(30, 2, 0)
    pointers, alive = model.ctypes, weakref.ref(model)
    first = fed(pointers, data)[1]
    model.reset()
    assert_array_equal(fed(pointers, data)[1], first)
    state = pointers.state
    del model, pointers
    gc.collect()
    assert alive().rounds == 30
    with pytest.raises(TypeError, match="pickle or copy the model instead"):
        pickle.dumps(state)
    del state
    assert alive() is None


@numba.njit(parallel=True)
def feed_in_parallel(step, states, Y):
    statuses = np.zeros(len(states), np.int64)
    for i in numba.prange(len(states)):
        out = np.empty(1)
        for t in range(len(Y)):
            y = Y[t:]
            statuses[i] = step(states[i], y.ctypes, 0, y.ctypes, 1, 1.0, out.ctypes, 1)
            if statuses[i] != 0:
                break
    return statuses


def test_threads_that_python_did_not_start_can_grow_models_and_report_failures():
    growing = ff.FLH(ff.OGD(step=0.1), ff.SquaredDistance(), 1)
    models = [model.copy() for model in (growing, diverging()) * 4]
    Y = np.linspace(1, 2, 200)
    states = np.array([model.ctypes.state for model in models], np.uintp)
    statuses = feed_in_parallel(growing.ctypes.step, states, Y)
    assert statuses.tolist() == [ff.Status.OK, ff.Status.DIVERGED] * 4
    growing.run(Y)
    for fine, failed in zip(models[::2], models[1::2], strict=True):
        assert_array_equal(fine.coef, growing.coef)
        with pytest.raises(FloatingPointError, match="diverged in round"):
            failed.ctypes.check(ff.Status.DIVERGED)


@numba.njit
def feed_bank(bank, X, Y, out, coef):
    """Record the coefficients before each tick, and return the first status that is not OK."""
    for t in range(len(Y)):
        x, y, p, c = X[t], Y[t], out[t], coef[t]
        status = bank.coef(bank.state, c.ctypes, c.size)
        if t % 2:
            status = status or bank.predict(bank.state, x.ctypes, x.size, p.ctypes, p.size)
            status = status or bank.update(bank.state, x.ctypes, x.size, y.ctypes, y.size, 0.5)
        else:
            status = status or bank.step(
                bank.state, x.ctypes, x.size, y.ctypes, y.size, 0.5, p.ctypes, p.size
            )
        if status != ff.Status.OK:
            return status
    return 0


def fed_bank(bank, data, outputs, coefs):
    """Return the status, and the predictions and coefficients with a row per tick."""
    rows = len(data[-1])
    *features, labels = (table.reshape(rows, -1) for table in data)
    out, coef = np.full((rows, outputs), 7.0), np.full((rows, coefs), 7.0)
    X = features[0] if features else np.empty((rows, 0))
    return feed_bank(bank.ctypes, X, labels, out, coef), out, coef


@in_either_form
def test_a_compiled_loop_over_a_bank_equals_a_run(case):
    data, bank = tables(case, 40, 9), lockstep(case, 9, delay=1)
    expected = lockstep(case, 9, delay=1).run(*data, weight=0.5, record="coef")
    status, out, coef = fed_bank(bank, data, expected.predictions[0].size, expected.coef[0].size)
    assert status == ff.Status.OK
    assert_array_equal(out.ravel(), expected.predictions.ravel())
    assert_array_equal(coef.ravel(), expected.coef.ravel())


@pytest.mark.parametrize("in_lockstep", [False, True])
def test_a_bank_reports_each_failure_to_compiled_code(in_lockstep):
    bank = ff.Bank(ff.Single(ff.OGD(step=1e30), ff.SquaredDistance(), 1), 2, lockstep=in_lockstep)
    for labels, outputs, coefs, reason in [
        ([0.0, np.nan], 2, 2, "y is NaN at row 1, column 0, for copy 1"),
        ([0.0], 2, 2, "size of y must be 2, not 1"),
        ([0.0, 1.0], 1, 2, "size of out must be 2, not 1"),
        ([0.0, 1.0], 2, 3, "size of out must be 2, not 3"),
    ]:
        status, *_ = fed_bank(bank, [np.array([labels])], outputs, coefs)
        assert (status, bank[0].rounds) == (ff.Status.REFUSED, 0)
        with pytest.raises(ValueError, match=reason):
            bank.ctypes.check(status)
    status, out, _ = fed_bank(bank, [np.tile([0.0, 1e30], (3, 1))], 2, 2)
    assert status == ff.Status.DIVERGED
    assert_array_equal(out[2], [0.0, np.nan])
    with pytest.raises(FloatingPointError, match="copy 1: the model diverged in round 3"):
        bank.ctypes.check(status)


def test_the_closed_loop_example_reaches_the_noise_floor():
    example = runpy.run_path(str(ROOT / "examples" / "closed_loop.py"))
    model = ff.AFLH(ff.Ridge(reg=0.01), ff.SquaredError(), 2, retire="hand_over")
    assert example["simulate"](model, noise=0.05) == pytest.approx(0.05, rel=0.1)
    assert_allclose(model.coef, [0.8, 1.5], atol=0.02)
