"""What every bank does with whole tables, in lanes or in a loop."""

import concurrent.futures
import contextvars
import signal
import threading

import numpy as np
import pytest
import sample_streams as streams
from catalogue import MODELS, composed, every_model
from comparisons import assert_same_result
from numpy.testing import assert_allclose, assert_array_equal
from paths import (
    IN_LANES,
    SQUARED,
    assert_same_copies,
    cell_weights,
    in_either_form,
    lockstep,
    separately,
    tables,
)
from signals import every_millisecond

import fastflh as ff
from fastflh._base.progress import watcher

pytestmark = [pytest.mark.engine, pytest.mark.width]

both_forms = pytest.mark.parametrize("in_lockstep", [False, True], ids=["separate", "lockstep"])
RIDGE = MODELS["aflh-ridge"]


@every_model
@pytest.mark.parametrize("options", [{}, {"delay": 2, "on_missing": "skip"}], ids=["plain", "gaps"])
@pytest.mark.parametrize("threads", [1, 2])
def test_a_run_has_the_bits_of_separate_models(case, options, threads):
    data = tables(case, 40, 3)
    data = streams.with_gaps(data) if options else data
    models = [case.model(**options) for _ in range(3)]
    bank = ff.Bank(models[0], 3, lockstep=False)
    # With gaps, the copies differ in their numbers of experts.
    record = [name for name in case.recordable if not options or name != "weights"]
    arguments = {"weight": cell_weights(40, 3), "record": record, "every": 3}
    result = bank.run(*data, threads=threads, **arguments)
    assert_same_result(result, separately(models, data, **arguments))
    assert_same_copies(bank, models)


@every_model
@pytest.mark.parametrize("options", [{}, {"on_missing": "skip"}], ids=["plain", "gaps"])
def test_every_model_runs_in_lockstep(case, options):
    data = streams.with_gaps(tables(case, 30, 2)) if options else tables(case, 30, 2)
    bank, models = lockstep(case, 2, **options), [case.model(**options) for _ in range(2)]
    assert_same_result(bank.run(*data), separately(models, data), 1e-9)
    assert_same_copies(bank, models, 1e-9)


@in_either_form
@both_forms
def test_a_bank_reports_a_row_for_each_copy_and_can_be_reset(case, in_lockstep):
    bank, data = ff.Bank(case.model(), 5, lockstep=in_lockstep), tables(case, 30, 5)
    models = [case.model() for _ in range(5)]
    first = bank.run(*data)
    separately(models, data)
    assert_allclose(bank.coef, [model.coef for model in models], atol=1e-9, strict=True)
    assert_allclose(bank.window, [model.window for model in models], atol=1e-9, strict=True)
    assert_array_equal(
        bank.intercept, [getattr(own, "intercept", 0.0) for own in models], strict=True
    )
    bank.reset()
    assert_same_copies(bank, [case.model()] * 5, 1e-12)
    assert_same_result(bank.run(*data), first)


def test_coefficients_that_grow_with_each_row_are_reported_too():
    case = MODELS["single-krr"]
    bank = ff.Bank(case.model(on_missing="skip"), 2)
    X, y = tables(case, 6, 2)
    bank.run(X, y)
    assert_array_equal(bank.coef, [bank[0].coef, bank[1].coef])
    bank.update(X[0], [0.0, np.nan])
    with pytest.raises(ValueError, match="coef of different sizes"):
        _ = bank.coef


@in_either_form
@pytest.mark.parametrize("shape", [(), (20,), (20, 1), (1, 5)], ids=str)
def test_weights_are_spread_over_rows_and_copies(case, shape):
    data, weight = tables(case, 20, 5), np.random.default_rng(0).uniform(0, 2, shape)
    full = np.broadcast_to(weight[:, None] if len(shape) == 1 else weight, (20, 5))
    assert_same_result(
        lockstep(case, 5).run(*data, weight=weight), lockstep(case, 5).run(*data, weight=full)
    )


@both_forms
@pytest.mark.parametrize("name", ["aflh-ons-warm", "regressor"])
def test_copies_can_share_their_features(name, in_lockstep):
    X, Y = tables(MODELS[name], 30, 5)
    shared, repeated = (ff.Bank(MODELS[name].model(), 5, lockstep=in_lockstep) for _ in range(2))
    assert_same_result(shared.run(X[:, 0], Y), repeated.run(np.repeat(X[:, :1], 5, axis=1), Y))


@in_either_form
def test_a_bad_row_changes_no_copy_and_is_named(case):
    bank, data = lockstep(case, 9), tables(case, 700, 9)
    weights = np.ones((700, 9))
    for name, table in (*zip("xy"[-len(data) :], data, strict=True), ("weight", weights)):
        kept, table[650, 8] = table[650, 8].copy(), np.inf
        with pytest.raises(ValueError, match=f"{name} is infinity at row 650, .* for copy 8"):
            bank.run(*data, weight=weights)
        with pytest.raises(ValueError, match=f"{name} is infinity at row 8, .* for copy 8"):
            bank.step(*streams.part(data, 650), weight=weights[650])
        table[650, 8] = kept
    assert_same_result(bank.run(*data), lockstep(case, 9).run(*data))


@pytest.mark.parametrize("name", ["single-ogd", "aflh-ons-simplex"])
def test_a_label_outside_the_losss_range_is_refused(name):
    bank, data = lockstep(IN_LANES[name], 5), tables(IN_LANES[name], 9, 5)
    data[-1][7, 4] = -2.0
    with pytest.raises(ValueError, match=r"y is -2.0 at row 7, column 0, for copy 4"):
        bank.run(*data)
    assert bank[0].rounds == 0


@both_forms
def test_mistakes_are_explained(in_lockstep):
    bank, (X, Y) = ff.Bank(RIDGE.model(), 4, lockstep=in_lockstep), tables(RIDGE, 6, 4)
    for call, error, reason in [
        (lambda: bank.run(Y), TypeError, "has features"),
        (lambda: bank.run(X.swapaxes(0, 1), Y.T), ValueError, r"shape \(rows, 4, 3\) for 4 copies"),
        (lambda: bank.run(X, Y[:, 0]), ValueError, r"Y must have shape \(rows, 4\)"),
        (lambda: bank.run(X, Y[1:]), ValueError, "X has 6 rows, but Y has 5"),
        (lambda: bank.run(X, Y, weight=np.ones(4)), ValueError, r"\(1, 4\) for the copies"),
        (lambda: bank.run(X, Y, threads=0), ValueError, "threads must be at least 1"),
        (lambda: bank.run(X, Y, record="loss"), ValueError, "record must be"),
        (lambda: ff.Bank(ff.Regressor(), 4).run(X[..., 0], Y), ValueError, "give the model a dim"),
        (lambda: ff.Bank(RIDGE.model()), TypeError, "needs a number of copies"),
        (lambda: ff.Bank([RIDGE.model()], 2), TypeError, "leave out copies"),
        (lambda: ff.Bank([]), ValueError, "at least one model"),
        (lambda: ff.Bank([ff.Regressor(2), ff.Regressor(3)]), ValueError, "the shape of a row"),
        (lambda: ff.Bank([ff.Regressor(), ff.Tracker()]), ValueError, "whether they have features"),
        (lambda: bank[4], IndexError, "has no copy 4"),
    ]:
        with pytest.raises(error, match=reason):
            call()
    assert [held.rounds for held in bank] == [0] * 4


@both_forms
def test_a_run_without_rows_changes_nothing(in_lockstep):
    for model in (RIDGE.model(), ff.Regressor()):
        bank = ff.Bank(model, 4, lockstep=in_lockstep)
        assert bank.run(np.empty((0, 4, 3)), np.empty((0, 4))).predictions.shape == (0, 4)
        assert_same_copies(bank, [model] * 4)


@pytest.mark.parametrize("name", ["regressor", "tracker"])
def test_the_first_good_run_sets_a_dimension_that_was_left_open(name):
    case = MODELS[name]
    bank, data = ff.Bank(case.cls(), 4), tables(case, 20, 4)
    with pytest.raises(ValueError, match="is infinity"):
        bank.run(np.full((20, 4, 7), np.inf), *data[1:])
    assert_same_result(bank.run(*data), ff.Bank(case.model(), 4).run(*data))


@both_forms
def test_models_with_different_settings_and_states_run_side_by_side(in_lockstep):
    models = [RIDGE.model(), RIDGE.model(zeta=2.0, delay=1), ff.Regressor(), RIDGE.model()]
    models[-1].run(*RIDGE.data(9))
    bank, data = ff.Bank(models, lockstep=in_lockstep), tables(RIDGE, 30, 4)
    result = bank.run(*data, record="coef")
    assert [model.rounds for model in models] == [0, 0, 0, 9]
    for copy, model in enumerate(models):
        expected = model.run(data[0][:, copy], data[1][:, copy], record="coef")
        assert_array_equal(result.predictions[:, copy], expected.predictions)
        assert_array_equal(result.coef[:, copy], expected.coef)
    assert_array_equal(result.intercept[:, [0, 1, 3]], 0)
    assert_array_equal(bank.intercept, [0, 0, models[2].intercept, 0])


def test_separate_copies_that_diverge_in_a_run_hold_up_no_other():
    case = composed("AFLH", ff.OGD(step=0.3), SQUARED, 2)
    bank, (X, Y) = ff.Bank(case.model(), 3, lockstep=False), tables(case, 60, 3)
    X[20:, 1] *= 1e25
    with pytest.raises(FloatingPointError, match="copy 1: the model diverged") as raised:
        bank.run(X, Y, threads=2)
    predictions, finished = raised.value.result.predictions, bank[1].rounds
    assert raised.value.copies == [1]
    assert_array_equal(predictions[:, 2], case.model().run(X[:, 2], Y[:, 2]).predictions)
    assert_array_equal(np.isnan(predictions[:, 1]), np.arange(60) >= finished)


@pytest.mark.parametrize("library", ["pandas", "polars"])
@both_forms
def test_frames_with_a_column_for_each_copy_give_frames(library, in_lockstep):
    frames = pytest.importorskip(library)
    (X, Y), names = tables(RIDGE, 20, 2), ["gold", "oil"]
    features = frames.DataFrame(dict(zip("abc", X[:, 0].T, strict=True)))
    labels = frames.DataFrame(dict(zip(names, Y.T, strict=True)))
    bank, plain = (ff.Bank(RIDGE.model(), 2, lockstep=in_lockstep) for _ in range(2))
    for columns in (["a", "b", "c"], ["c", "a", "b"]):
        result = bank.run(features[columns], labels)
        assert list(result.predictions.columns) == list(result.losses.columns) == names
        assert_array_equal(result.predictions, plain.run(X[:, 0], Y).predictions)
    assert list(result.to_frame().columns)[:2] == ["prediction_gold", "prediction_oil"]
    with pytest.raises(ValueError, match="have learned the columns"):
        bank.run(features, labels[names[::-1]])


def test_lanes_take_little_more_than_their_numbers(traced_peak):
    case = MODELS["aflh-ogd-scalar"]
    bank = lockstep(case, 20_000)
    for _ in range(200):
        bank.update(np.ones(20_000))
    # An expert has a point, a birth, an age, a weight and its logarithm. Growing holds them twice.
    numbers = 8 * 20_000 * 5 * len(bank[0].experts())
    assert traced_peak() < 2.5 * numbers


def test_lanes_are_held_to_the_memory_limit_as_they_grow():
    model = MODELS["aflh-ogd-scalar"].model()
    with pytest.raises(MemoryError, match="a bank of 1,000,000,000,000 copies"):
        ff.Bank(model, 10**12, lockstep=True)
    bank = ff.Bank(model, 1000, lockstep=True, memory_limit=250_000)
    with pytest.raises(MemoryError, match="fewer copies"):
        bank.run(np.ones((100, 1000)))
    assert bank[0].rounds == 0
    with pytest.raises(MemoryError, match="fewer copies"):  # noqa: PT012
        for _ in range(100):
            bank.update(np.ones(1000))
    model.run(np.ones(bank[0].rounds))
    assert_allclose(bank.predict(), model.predict())


def longer_and_longer(case, copies):
    data = tables(case, 64, copies)
    while len(data[0]) <= 2**20:
        yield data
        data = [np.concatenate([table, table]) for table in data]
    pytest.fail("no run was long enough")


def is_busy(bank):
    try:
        _ = bank.window
    except RuntimeError:
        return True
    return False


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")
@both_forms
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_leaves_all_copies_at_one_row(in_lockstep, threads):
    def interrupt_once_under_way(*_):
        # A handler can interrupt itself, and would then find the bank busy with its own probe.
        if any(reports) and turn.acquire(blocking=False):
            if is_busy(bank):
                raise KeyboardInterrupt
            turn.release()

    reports, context = [], contextvars.copy_context()
    context.run(watcher.set, reports.append)
    for data in longer_and_longer(RIDGE, 20):
        bank, turn, done = ff.Bank(RIDGE.model(), 20, lockstep=in_lockstep), threading.Lock(), 0
        reports.clear()
        with every_millisecond(interrupt_once_under_way):
            try:
                context.run(bank.run, *data, threads=threads)
            except KeyboardInterrupt as interrupt:
                result, done = interrupt.result, len(interrupt.result.losses)
        if 0 < done < len(data[0]):
            break
    finished = ff.Bank(RIDGE.model(), 20, lockstep=in_lockstep)
    assert_same_result(result, finished.run(*streams.part(data, slice(done))))
    assert_same_copies(bank, finished)


@both_forms
def test_another_thread_runs_meanwhile_and_is_kept_out(in_lockstep):
    with concurrent.futures.ThreadPoolExecutor(1) as executor:
        for data in longer_and_longer(RIDGE, 20):
            bank, refused = ff.Bank(RIDGE.model(), 20, lockstep=in_lockstep), False
            running = executor.submit(bank.run, *data, threads=1)
            while not (refused or concurrent.futures.wait([running], 1e-3).done):
                refused = is_busy(bank)
            # It may have been the run that came second.
            if refused and running.exception() is None:
                break
    alone = ff.Bank(RIDGE.model(), 20, lockstep=in_lockstep)
    assert_same_result(running.result(), alone.run(*data))


def test_progress_is_shown_only_when_asked_for(capsys):
    pytest.importorskip("tqdm")
    bank, data = lockstep(RIDGE, 3), tables(RIDGE, 12, 3)
    bank.run(*data)
    assert capsys.readouterr() == ("", "")
    bank.run(*data, progress=True)
    assert "12/12" in capsys.readouterr().err


def test_lanes_go_on_through_the_exceptions_result_after_a_copy_diverges():
    case = composed("Single", ff.OGD(step=0.3), SQUARED, 2)
    (X, Y), bank, sound = tables(case, 60, 3), lockstep(case, 3), lockstep(case, 3)
    expected = sound.run(X, Y).predictions
    X[20:50, 1] *= 1e25
    with pytest.raises(FloatingPointError):
        bank.run(X[:50], Y[:50])
    for t in range(50, 60):
        with pytest.raises(FloatingPointError) as raised:
            bank.step(X[t], Y[t])
        assert raised.value.copies == [1]
        assert_array_equal(raised.value.result, expected[t] * [1, np.nan, 1])


@both_forms
def test_messages_speak_of_copies(in_lockstep):
    bank, (X, Y) = ff.Bank(RIDGE.model(), 3, lockstep=in_lockstep), tables(RIDGE, 5, 3)
    text = X.tolist()
    text[3][1][2] = "a: b"
    for call, error, reason in [
        (lambda: bank.run(text, Y), TypeError, "at row 3, column 2, for copy 1: it is text"),
        (lambda: ff.Bank(ff.Tracker(), 3).run(text), TypeError, "column 2, for copy 1"),
        (lambda: bank.step(X[0, 0, 1:], Y[0]), ValueError, "a row for each of the 3 copies"),
        (lambda: bank.predict(X[0, 1:]), ValueError, "a row for each of the 3 copies"),
        (lambda: bank[3], IndexError, "a bank of 3 copies has no copy 3"),
        (lambda: bank["gold"], TypeError, "has no copy 'gold'"),
    ]:
        with pytest.raises(error, match=reason):
            call()
