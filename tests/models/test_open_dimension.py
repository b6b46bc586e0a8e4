"""A model with `dim=None` is given its dimension once."""

import concurrent.futures
import contextlib
import threading

import pytest

import fastflh as ff
from fastflh._models import sizing


def test_two_threads_that_meet_a_new_model_lose_no_row(monkeypatch):
    """The second arrives while the first is sizing. Events fix the order of all that follows."""
    second_has_stopped, first_is_done = threading.Event(), threading.Event()
    lock, builds = sizing._SIZING, []

    class WatchedLock(contextlib.AbstractContextManager):
        def __enter__(self):
            if not lock.acquire(blocking=False):
                second_has_stopped.set()
                first_is_done.wait()  # or either might find the model busy with the other's row
                lock.acquire()

        def __exit__(self, *_):
            lock.release()

    class Overtaken(ff.Regressor):
        def _build(self, store, dim):
            builds.append(dim)
            if len(builds) == 1:
                self.second = executor.submit(self.update, [3.0, 4.0], 2.0)
                self.second.add_done_callback(lambda _: second_has_stopped.set())
                second_has_stopped.wait()
            return super()._build(store, dim)

    monkeypatch.setattr(sizing, "_SIZING", WatchedLock())
    model = Overtaken()
    with concurrent.futures.ThreadPoolExecutor(1) as executor:
        try:
            model.update([1.0, 2.0], 1.0)
        finally:
            first_is_done.set()
    model.second.result()
    assert (builds, model.rounds) == ([2], 2)


@pytest.mark.parametrize("dim", [None, 2])
@pytest.mark.parametrize("method", ["predict", "update", "step"])
def test_a_subclass_sees_a_row_once_even_if_it_needs_converting(method, dim):
    seen = []

    def override(self, *row, **options):
        seen.append(row)
        return getattr(ff.Regressor, method)(self, *row, **options)

    model = type("Logged", (ff.Regressor,), {method: override})(dim)
    row = ({"a": 1.0, "b": 2.0}, 3.0)[: 1 if method == "predict" else 2]
    getattr(model, method)(*row)
    assert seen == [row]
