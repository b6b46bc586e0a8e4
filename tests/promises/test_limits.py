"""A model that would outgrow its memory limit is refused first, with the size and a way out."""

import gc
import tracemalloc

import numpy as np
import pytest
import sample_streams as streams
from catalogue import composed, every_model
from comparisons import assert_same_future, assert_same_state

import fastflh as ff

pytestmark = pytest.mark.engine

SQUARED = ff.SquaredError()
ONS = ff.ONS(gamma=0.5, eps=1.0)
KRR = ff.KRR(ff.Gaussian(1.0))
A_SIZE = r"\d ?([kKMGTPE]i?B|bytes)"

GROWING = {
    "FLH": (composed("FLH", ONS, SQUARED, 8), "AFLH"),
    "Single KRR": (composed("Single", KRR, SQUARED, 2), "PKAWV"),
    "AFLH KAWV": (composed("AFLH", ff.KAWV(ff.Linear()), SQUARED, 2), "PKAWV"),
    "FLH KRR": (composed("FLH", KRR, SQUARED, 2), "PKAWV|AFLH"),
}
growing = pytest.mark.parametrize(("case", "alternative"), GROWING.values(), ids=GROWING)


@growing
def test_a_run_that_would_not_fit_is_refused_before_its_first_round(case, alternative):
    model, untouched = case.model(memory_limit=10**6), case.model()
    for each in (model, untouched):
        each.run(*case.data(10))
    with pytest.raises(MemoryError, match=alternative) as caught:
        model.run(*case.data(20_000))
    caught.match(A_SIZE)
    caught.match("memory_limit")
    assert_same_future(model, untouched, case.data(10, seed=1))


@growing
def test_steps_stop_at_the_limit_and_lose_nothing(case, alternative):
    data, model, unlimited = case.data(2000), case.model(memory_limit=200_000), case.model()
    with pytest.raises(MemoryError, match=alternative):  # noqa: PT012
        for row in zip(*data, strict=True):
            model.step(*row)
    assert model.rounds > 10
    unlimited.run(*streams.part(data, slice(model.rounds)))
    assert_same_state(model, unlimited)
    assert model.predict(data[0][0]) == unlimited.predict(data[0][0])
    assert model.predict(data[0][:1]) == unlimited.predict(data[0][0])


@pytest.mark.parametrize(
    ("learner", "record"), [(KRR, ()), (ff.OGD(step=0.1), "weights")], ids=["KRR", "records"]
)
def test_a_refused_run_takes_no_memory(learner, record):
    model, rows = ff.FLH(learner, SQUARED, 1, memory_limit=10**6), np.zeros(10**4)
    before = model._mixer.store.used
    with pytest.raises(MemoryError):
        model.run(rows, rows, record=record)
    assert model._mixer.store.used == before


def test_the_rows_that_a_kernel_learner_keeps_count_towards_the_limit():
    X = np.zeros((100, 2000))
    with pytest.raises(MemoryError, match="PKAWV"):
        ff.Single(KRR, SQUARED, 2000, memory_limit=X.nbytes).run(X, X[:, 0])


@every_model
def test_a_dropped_model_is_freed_without_the_garbage_collector(case):
    def stores():
        return sum(type(each) is kind for each in gc.get_objects(0))

    model, data = case.model(), case.data(5)
    kind = type(model._mixer.store)
    gc.disable()
    try:
        before = stores()
        case.model().run(*data)
        assert stores() == before
    finally:
        gc.enable()


def test_exact_krr_is_refused_a_million_rounds_without_allocating():
    model, X, y = ff.Single(KRR, SQUARED, 1), np.zeros((10**6, 1)), np.zeros(10**6)
    tracemalloc.start()
    try:
        with pytest.raises(MemoryError, match="PKAWV"):
            model.run(X, y)
        assert tracemalloc.get_traced_memory()[1] < 10**8
    finally:
        tracemalloc.stop()
    assert model.rounds == 0


def test_exact_krr_stores_only_the_triangle():
    rows = 600
    model = ff.Single(KRR, SQUARED, 2, memory_limit=int(0.7 * 8 * rows**2))
    model.run(*streams.regression(rows, 2))
    assert model.rounds == rows


@pytest.mark.parametrize(
    "learner",
    [
        ff.PKAWV(ff.Gaussian(1.0), degree=10),
        ff.PKAWV(ff.Gaussian(1.0), radius=2.0),
        ff.PKAWV(ff.Gaussian(1.0), degree=10**9),
        ff.PKAWV(ff.Gaussian(1e-9), radius=1e9),
    ],
    ids=repr,
)
@pytest.mark.parametrize("cls", [ff.Single, ff.AFLH])
def test_taylor_features_in_ten_dimensions_are_refused_at_once(cls, learner):
    with pytest.raises(MemoryError, match="landmarks") as caught:
        cls(learner, SQUARED, 10)
    caught.match(A_SIZE)


@pytest.mark.parametrize("dim", [10**5, 2**31, 2**40, 10**30])
@pytest.mark.parametrize("learner", [ONS, ff.Ridge(), ff.InvariantONS(bound=1.0)], ids=repr)
def test_a_matrix_too_large_is_refused_at_once(learner, dim):
    with pytest.raises(MemoryError, match=A_SIZE):
        ff.AFLH(learner, SQUARED, dim)


def test_the_limit_can_be_raised():
    with pytest.raises(MemoryError):
        ff.Single(ff.Ridge(), SQUARED, 300, memory_limit=10**5)
    assert ff.Single(ff.Ridge(), SQUARED, 300, memory_limit=10**8).step(np.ones(300), 1.0) == 0


@pytest.mark.parametrize("learner", [ff.OGD(step=0.1), ONS, ff.VAW()], ids=repr)
def test_aflhs_rounds_allocate_nothing(learner):
    model = ff.AFLH(learner, SQUARED, 4)
    X, y = streams.regression(7000, 4)  # The pool next grows in round 8192.
    model.run(X, y)
    rows = list(zip(X[:500], y.tolist(), strict=False))
    tracemalloc.start()
    try:
        for x, label in rows:
            model.update(x, label)
        # A single array would be more. The loop's own iterator is less.
        assert tracemalloc.get_traced_memory()[1] < 100
    finally:
        tracemalloc.stop()


def test_aflh_over_ogd_stays_small():
    model = ff.AFLH(ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1, memory_limit=10**5)
    model.run(np.zeros(10**5))
    assert model.rounds == 10**5
