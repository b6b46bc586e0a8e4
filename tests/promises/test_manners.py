"""A polite library: no side effects, and safe with signals and threads."""

import concurrent.futures
import contextlib
import pickle
import random
import signal
import sys
import threading

import numpy as np
import pytest
from catalogue import every_model
from comparisons import assert_same_state
from numpy.testing import assert_array_equal
from sample_streams import part, regression
from signals import every_millisecond

import fastflh as ff

pytestmark = pytest.mark.engine


def global_state():
    smallest = sys.float_info.min * sys.float_info.epsilon
    third = np.float64(1) / 3
    return (
        random.getstate(),
        pickle.dumps(np.random.get_state()),  # noqa: NPY002
        np.geterr(),
        (smallest * 2).hex(),  # 0 if subnormal numbers are flushed
        (third.hex(), (-np.float64(1) / 3).hex(), (np.float64(1) / 10).hex()),  # the rounding mode
    )


@every_model
def test_no_printing_and_no_change_to_global_state(case, capfd):
    before = global_state()
    model, data = case.model(), case.data(30)
    model.run(*data)
    model.step(*part(data, 0))
    assert global_state() == before
    assert float.fromhex(before[3]) > 0
    assert capfd.readouterr() == ("", "")


def longer_and_longer(case):
    """Yield streams that double in length, since models differ 10,000-fold in speed."""
    data = case.data(256)
    while len(data[0]) <= 2**23:
        yield data
        data = [np.concatenate([array, array]) for array in data]
    pytest.fail("no run was long enough")


def is_busy(model):
    try:
        model.copy()
    except RuntimeError:
        return True
    return False


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")
@every_model
def test_ctrl_c_stops_a_run_at_the_end_of_a_round(case):
    def interrupt_once_under_way(*_):
        # A handler can interrupt itself, and would then find the model busy with its own probe.
        if model.rounds > 0 and turn.acquire(blocking=False):
            if is_busy(model):
                raise KeyboardInterrupt
            turn.release()

    for data in longer_and_longer(case):
        model, turn, result = case.model(), threading.Lock(), None
        with every_millisecond(interrupt_once_under_way):
            try:
                model.run(*data)
            except KeyboardInterrupt as interrupt:
                result = interrupt.result
        if result is not None and model.rounds < len(data[0]):
            break
    finished = case.model()
    expected = finished.run(*part(data, slice(model.rounds)))
    assert_array_equal(result.predictions, expected.predictions)
    assert_array_equal(result.losses, expected.losses)
    assert_same_state(model, finished)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs POSIX timers")
def test_ctrl_c_while_a_run_makes_room_leaves_a_sound_model():
    def interrupt_once_room_is_taken(*_):
        if store.capacity > len(y) and turn.acquire(blocking=False):
            raise KeyboardInterrupt

    model, fresh = (ff.FLH(ff.Ridge(), ff.SquaredError(), 32) for _ in range(2))
    X, y = regression(20_000, 32)
    store, turn = model._mixer.store, threading.Lock()
    with pytest.raises(KeyboardInterrupt), every_millisecond(interrupt_once_room_is_taken):
        model.run(X, y)
    assert model.rounds == 0
    for row in zip(X[:40], y[:40], strict=True):
        assert model.step(*row) == fresh.step(*row)


def test_ctrl_c_while_the_progress_bar_closes_still_gives_the_result(monkeypatch):
    @contextlib.contextmanager
    def interrupted_bar(*_):
        yield None
        raise KeyboardInterrupt

    monkeypatch.setattr("fastflh._models.running.progress_bar", interrupted_bar)
    with pytest.raises(KeyboardInterrupt) as caught:
        ff.Single(ff.OGD(step=0.25), ff.SquaredDistance(), 1).run([1.0, 1.0])
    assert_array_equal(caught.value.result.predictions, [0, 0.5])


def test_ctrl_c_at_the_end_of_a_reset_leaves_a_sound_model():
    class Interrupted(ff.Regressor):
        def _install(self, *parts):
            was_in_use = self.rounds > 0
            super()._install(*parts)
            if was_in_use:
                raise KeyboardInterrupt

    model = Interrupted()
    model.step([1.0, 2.0], 3.0)
    with pytest.raises(KeyboardInterrupt):
        model.reset()
    assert (model.step([1.0], 3.0), model.rounds) == (0, 1)


@every_model
def test_another_thread_runs_meanwhile_and_is_kept_out(case):
    with concurrent.futures.ThreadPoolExecutor(1) as executor:
        for data in longer_and_longer(case):
            model, refused = case.model(), False
            running = executor.submit(model.run, *data)
            while not (refused or running.done()):
                # Wait for the first round, so that it is this thread that comes second.
                refused = model.rounds > 0 and is_busy(model)
                threading.Event().wait(1e-4)
            result = running.result()
            if refused:
                break
    alone = case.model()
    assert_array_equal(result.predictions, alone.run(*data).predictions)
    assert_same_state(model, alone)


ENTRANCES = {
    "predict": lambda model: model.predict(),
    "step": lambda model: model.step([0.5]),
    "update": lambda model: model.update([0.5]),
    "run": lambda model: model.run([[0.5]]),
    "reset": lambda model: model.reset(),
    "copy": lambda model: model.copy(),
    "pickle": pickle.dumps,
    "coef": lambda model: model.coef,
    "window": lambda model: model.window,
    "experts": lambda model: model.experts(),
}


@pytest.mark.parametrize("entrance", ENTRANCES.values(), ids=ENTRANCES)
@pytest.mark.parametrize("outer", ["step", "run"])
@pytest.mark.parametrize("intruder", ["thread", "callback"])
def test_every_way_into_a_busy_model_is_refused(entrance, outer, intruder):
    def intrude():
        with pytest.raises(RuntimeError):
            entrance(model)

    def loss(points, y):
        if intruder == "callback":
            intrude()
        else:
            with concurrent.futures.ThreadPoolExecutor(1) as executor:
                executor.submit(intrude).result()
        return np.sum((points - y) ** 2, axis=1), 2 * (points - y)

    model = ff.AFLH(ff.OGD(step=0.25), ff.Custom(loss), 1, zeta=1.0)
    ENTRANCES[outer](model)
    assert (model.rounds, model.predict()) == (1, pytest.approx(0.25))
