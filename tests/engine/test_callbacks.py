"""Users' own losses and kernels, well and badly behaved."""

import gc
import weakref

import catalogue
import numpy as np
import pytest
import sample_streams as streams
from catalogue import cauchy_kernel, smooth_absolute_error, smooth_distance
from comparisons import assert_same_future, assert_same_state
from numpy.testing import assert_allclose, assert_array_equal
from sample_streams import part

import fastflh as ff

pytestmark = [pytest.mark.engine, pytest.mark.width]

ONS = ff.ONS(gamma=0.5, eps=0.7)
LANDMARKS = streams.regression(4, 2, seed=9)[0]


def on_loss(kind, **settings):
    return lambda function, **options: ff.AFLH(
        ONS, kind(function, **settings), 2, zeta=1, **options
    )


def on_kernel(kind, cls=ff.AFLH, **settings):
    return lambda function, **options: cls(
        kind(function, **settings), ff.SquaredError(), 2, **options
    )


# Each is (a model around a function, a sound function, a stream).
USES = {
    "Custom": (on_loss(ff.Custom), smooth_distance, streams.points),
    "Custom, one gradient": (
        on_loss(ff.Custom, one_gradient=True),
        smooth_distance,
        streams.points,
    ),
    "CustomScore": (on_loss(ff.CustomScore), smooth_absolute_error, streams.regression),
    "CustomScore, one gradient": (
        on_loss(ff.CustomScore, one_gradient=True),
        smooth_absolute_error,
        streams.regression,
    ),
    "KRR": (on_kernel(ff.KRR), cauchy_kernel, streams.regression),
    "KAWV alone": (on_kernel(ff.KAWV, ff.Single), cauchy_kernel, streams.regression),
    "PKAWV": (on_kernel(ff.PKAWV, landmarks=LANDMARKS), cauchy_kernel, streams.regression),
}
every_use = pytest.mark.parametrize(("build", "sound", "stream"), USES.values(), ids=USES)


class Unreliable:
    """A sound function until `fault` is set. Then it goes wrong after `grace` more calls."""

    def __init__(self, function):
        self.function, self.fault, self.grace = function, None, 0

    def __call__(self, *arguments):
        answer = self.function(*arguments)
        self.grace -= 1
        return self.fault(answer) if self.fault and self.grace < 0 else answer


def raising(error):
    def fault(answer):
        raise error("from the callback")

    return fault


def spoiling(change, index):
    """Return a fault that changes a kernel's matrix, or one of a loss's two arrays."""

    def fault(answer):
        if not isinstance(answer, tuple):
            return change(answer)
        return tuple(change(array) if i == index else array for i, array in enumerate(answer))

    return fault


def ending_in(value):
    return lambda array: np.append(array.ravel()[:-1], value).reshape(array.shape)


def longer(array):
    return np.concatenate([array, array])


FAULTS = {
    "raises": (raising(ZeroDivisionError), ZeroDivisionError, "from the callback"),
    "is interrupted": (raising(KeyboardInterrupt), KeyboardInterrupt, "from the callback"),
    "NaN value": (spoiling(ending_in(np.nan), 0), ValueError, "(?i)nan"),
    "NaN gradient": (spoiling(ending_in(np.nan), 1), ValueError, "(?i)nan"),
    "infinite gradient": (spoiling(ending_in(np.inf), 1), (ValueError, FloatingPointError), None),
    "too many values": (spoiling(longer, 0), ValueError, "shape"),
    "too many gradients": (spoiling(longer, 1), ValueError, "shape"),
    "ragged": (spoiling(lambda array: [[1.0], [1.0, 2.0]], 1), ValueError, "must have shape"),
    "one bare number": (spoiling(lambda array: 1.0, 1), ValueError, "shape"),
    "text": (spoiling(lambda array: array.astype(str), 0), (ValueError, TypeError), None),
    "complex": (spoiling(lambda array: array + 1j, 1), (ValueError, TypeError), None),
    "nothing": (lambda answer: None, (ValueError, TypeError), None),
}


@every_use
@pytest.mark.parametrize(("fault", "error", "message"), FAULTS.values(), ids=FAULTS)
@pytest.mark.parametrize(("delay", "grace"), [(0, 0), (2, 10), (2, 11)])
def test_a_fault_leaves_the_model_at_the_last_finished_round(
    build, sound, stream, fault, error, message, delay, grace
):
    data, function = stream(20, 2), Unreliable(sound)
    model, finished = build(function, delay=delay), build(sound, delay=delay)
    function.fault, function.grace = fault, grace
    with pytest.raises(error, match=message) as caught:
        model.run(*data)
    done = len(caught.value.result.predictions)
    expected = finished.run(*part(data, slice(done)))
    assert_array_equal(caught.value.result.predictions, expected.predictions)
    assert_array_equal(caught.value.result.losses, expected.losses)
    with pytest.raises(error, match=message):
        model.step(*part(data, done))
    function.fault = None
    assert_same_state(model, finished)
    assert_same_future(model, finished, part(data, slice(done, None)))


@every_use
@pytest.mark.parametrize("method", ["update", "step"])
def test_a_row_that_the_function_refuses_is_not_held_back_to_fail_later(
    build, sound, stream, method
):
    def choosy(*arguments):
        if np.any(arguments[1] == 7.0):
            raise ZeroDivisionError
        return sound(*arguments)

    data, model = stream(10, 2), build(choosy, delay=2)
    with pytest.raises(ZeroDivisionError):
        getattr(model, method)(*(np.full_like(array[0], 7.0) for array in data))
    assert_same_future(model, build(sound, delay=2), data)


def test_rows_that_change_during_a_run_cannot_overrun_its_records():
    labels = np.array([1.0] + [np.nan] * 50)

    def meddling(points, y):
        labels.fill(1.0)
        return smooth_distance(points, y)

    model = ff.FLH(ONS, ff.Custom(meddling), 1, zeta=1.0, on_missing="skip")
    result = model.run(labels, record="weights")
    assert (model.rounds, result.skipped) == (1, 50)  # as they were when they were checked
    assert result.weights.shape == (51, 2)


@every_use
def test_a_function_may_write_to_its_arguments_or_keep_them(build, sound, stream):
    kept = []

    def untidy(*arguments):
        answer = sound(*arguments)
        for array in arguments:
            if isinstance(array, np.ndarray):
                if array.flags.writeable:
                    array.fill(7.0)
                kept.append((array, array.copy()))
        return answer

    data = stream(70, 2)
    assert_same_future(build(untidy), build(sound), data)
    assert_array_equal(data[-1], stream(70, 2)[-1])
    for array, as_it_was in kept:
        assert_array_equal(array, as_it_was)


@every_use
@pytest.mark.parametrize("form", [np.ndarray.tolist, np.asfortranarray, np.longdouble])
def test_a_function_may_return_any_numeric_array(build, sound, stream, form):
    def converted(*arguments):
        answer = sound(*arguments)
        return [form(array) for array in answer] if isinstance(answer, tuple) else form(answer)

    assert_same_future(build(converted), build(sound), stream(12, 2))


@every_use
def test_a_model_that_its_function_refers_to_is_collected(build, sound, stream):
    function = Unreliable(sound)
    function.model = build(function)
    function.model.run(*stream(5, 2))
    reference = weakref.ref(function)
    del function
    gc.collect(1)
    if reference() is not None:
        gc.collect()
    assert reference() is None


@pytest.mark.parametrize("one_gradient", [False, True])
@pytest.mark.parametrize(
    ("kind", "sound", "stream"),
    [
        (ff.Custom, smooth_distance, streams.points),
        (ff.CustomScore, smooth_absolute_error, streams.regression),
    ],
    ids=["Custom", "CustomScore"],
)
def test_a_loss_is_called_once_a_round(kind, sound, stream, one_gradient):
    sizes = []

    def counted(plays, y):
        sizes.append(len(plays))
        return sound(plays, y)

    model = on_loss(kind, one_gradient=one_gradient)(counted)
    live = np.count_nonzero(model.run(*stream(40, 2), record=("weights",)).born, axis=1)
    assert len(sizes) == 40
    # In round 1 the model's own play is its one expert's.
    assert_array_equal(sizes[1:], 1 if one_gradient else live[1:] + 1)


@pytest.mark.parametrize("schedule", catalogue.SCHEDULES)
@pytest.mark.parametrize(
    ("built_in", "custom"),
    [
        (ff.SquaredError(), ff.CustomScore(lambda s, y: ((s - y) ** 2, 2 * (s - y)))),
        (ff.SquaredDistance(), ff.Custom(lambda w, y: (((w - y) ** 2).sum(1), 2 * (w - y)))),
        (
            # The squared distance is its own quadratic model, up to a constant.
            ff.SquaredDistance(),
            ff.Custom(
                lambda w, y: (((w - y) ** 2).sum(1), 2 * (w - y)),
                one_gradient=True,
                strong_convexity=2.0,
            ),
        ),
    ],
    ids=["CustomScore", "Custom", "surrogate"],
)
def test_a_built_in_loss_written_by_hand_gives_the_same_answer(built_in, custom, schedule):
    cls, options = catalogue.SCHEDULES[schedule]
    options = options | {"domain": ff.Ball(0.8)} | ({} if cls is ff.Single else {"zeta": 2.0})
    data = catalogue.LOSSES[built_in](60, 3)
    result, expected = (cls(ONS, loss, 3, **options).run(*data) for loss in (custom, built_in))
    assert_allclose(result.predictions, expected.predictions, atol=1e-11)
    assert_allclose(result.losses, expected.losses, atol=1e-11)
