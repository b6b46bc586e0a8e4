"""Bad input changes nothing, and any numeric array works."""

import gc
import weakref

import numpy as np
import pytest
import sample_streams as streams
from catalogue import MODELS, every_model
from comparisons import assert_same_future, assert_same_result, assert_same_state
from numpy.testing import assert_array_equal
from sample_streams import part

import fastflh as ff

pytestmark = pytest.mark.engine

REFUSED = (ValueError, TypeError)

# Each bad cell, and a pattern for the cause that its message must name.
BAD_CELLS = [
    (np.nan, "(?i)nan|missing"),
    (np.ma.masked, "(?i)nan|missing|mask"),
    (None, "None"),
    (np.inf, "(?i)inf"),
    (-np.inf, "(?i)inf"),
    (1e200, r"1e\+?30"),
    (-1.1e30, r"1e\+?30"),
    ("1.5", "text|str|'1.5'"),
    (1 + 2j, r"complex|2j"),
]


@pytest.fixture
def model(case):
    """A model in mid-stream. The test must leave it exactly as it was."""
    model, untouched = case.model(delay=1), case.model(delay=1)
    for each in (model, untouched):
        each.run(*case.data(9, seed=1))
    yield model
    assert_same_future(model, untouched, case.data(9, seed=2))


def spoiled(data, which, row, cell):
    """Return the data with `cell` in the last column of a row of one array, and that column."""
    array = data[which]
    column = array.shape[1] - 1 if array.ndim == 2 else 0
    if cell is np.ma.masked:
        array = np.ma.array(array, copy=True)
    else:
        array = array.astype(float if isinstance(cell, float) else object)
    array[(row, column)[: array.ndim]] = cell
    return (*data[:which], array, *data[which + 1 :]), column


def assert_refused(call, arguments, cause, *places, **options):
    with pytest.raises(REFUSED, match=cause) as caught:
        call(*arguments, **options)
    for place in places:
        assert place in str(caught.value)


@every_model
def test_a_bad_cell_is_named_with_its_row_and_column(case, model):
    data = case.data(8)
    for cell, cause in BAD_CELLS:
        for which, array in enumerate(data):
            bad, column = spoiled(data, which, 5, cell)
            at_column = [f"column {column}"] * (array.ndim == 2)
            assert_refused(model.run, bad, cause, "row 5", *at_column)
            assert_refused(model.step, part(bad, 5), cause, *at_column)
            assert_refused(model.update, part(bad, 5), cause, *at_column)
            if which < len(data) - 1:
                assert_refused(model.predict, part(bad[:1], 5), cause, *at_column)
                assert_refused(model.predict, bad[:1], cause, "row 5", *at_column)


@every_model
def test_skipping_forgives_only_what_is_missing(case):
    model, data = case.model(on_missing="skip"), case.data(8)
    for cell, cause in BAD_CELLS[3:]:
        for which in range(len(data)):
            bad, _ = spoiled(data, which, 5, cell)
            assert_refused(model.run, bad, cause, "row 5")
            assert_refused(model.step, part(bad, 5), cause)
    assert_refused(model.run, data, "weight", "row 7", weight=[1] * 7 + [np.nan])
    assert_same_future(model, case.model(), data)


@every_model
@pytest.mark.parametrize("null", ["None", "NA"])
def test_a_null_is_missing_as_nan_is_in_every_call(case, null):
    cell = None if null == "None" else pytest.importorskip("pandas").NA
    data = case.data(8)
    for which in range(len(data)):
        (with_null, _), (with_nan, _) = (spoiled(data, which, 5, c) for c in (cell, np.nan))
        run, stepped, expected = (case.model(on_missing="skip") for _ in range(3))
        predictions = expected.run(*with_nan).predictions
        assert_array_equal(run.run(*with_null).predictions, predictions)
        assert_array_equal([stepped.step(*part(with_null, t)) for t in range(8)], predictions)
        assert run.rounds == stepped.rounds == 7
        bank = ff.Bank(case.model(on_missing="skip"), 8)
        bank.update(*with_null)
        assert [model.rounds for model in bank] == [1] * 5 + [0, 1, 1]


@every_model
def test_bad_weights(case, model):
    data = case.data(4)
    for bad in (-1e-9, np.nan, np.inf, 1e31, "2"):
        assert_refused(model.step, part(data, 0), "weight", weight=bad)
        assert_refused(model.update, part(data, 0), "weight", weight=bad)
        assert_refused(model.run, data, "weight", weight=bad)
        assert_refused(model.run, data, "weight", "row 2", weight=[1, 1, bad, 1])
    for shape in [(3,), (5,), (4, 2)]:
        assert_refused(model.run, data, "weight", weight=np.ones(shape))
    assert_refused(model.step, part(data, 0), "weight", weight=[1.0, 2.0])


@every_model
def test_wrong_shapes(case, model):
    data, shape = case.data(4), "shape|column|row|dimension|number|length"
    for which, array in enumerate(data):
        wide = np.column_stack([array, array])
        for bad in (wide, wide[:, :0], np.stack([wide, wide], axis=2)):
            arguments = (*data[:which], bad, *data[which + 1 :])
            assert_refused(model.run, arguments, shape)
            assert_refused(model.step, part(arguments, 0), shape)
    assert_refused(model.step, data, shape)
    assert_refused(model.run, (*data[:-1], [[1.0], [1.0, 1.0], [1.0], [1.0]]), None)
    if len(data) == 2:
        assert_refused(model.run, (data[0], data[1][:3]), shape)
        assert_refused(model.predict, [np.zeros(case.width + 1)], shape)


@every_model
def test_too_few_or_too_many_arguments(case, model):
    data = case.data(4)
    wrong = data[1:] if len(data) == 2 else data * 2
    for call, arguments in [
        (model.run, wrong),
        (model.step, part(wrong, 0)),
        (model.update, part(wrong, 0)),
        (model.predict, part(wrong, 0)[:-1]),
    ]:
        with pytest.raises(TypeError):
            call(*arguments)


@every_model
def test_bad_requests_to_record(case, model):
    assert_refused(model.run, case.data(4), "regret", record=("regret",))
    for every in (0, -1, 1.5):
        assert_refused(model.run, case.data(4), "every", record=("window",), every=every)
    if "coef" not in case.recordable:
        assert_refused(model.run, case.data(4), "coef", record=("coef",))


def cases_on(stream):
    chosen = {name: case for name, case in MODELS.items() if case.stream is stream}
    return pytest.mark.parametrize("case", chosen.values(), ids=chosen)


@cases_on(streams.classification)
@pytest.mark.parametrize("label", [-1.0, 0.5, 2.0])
def test_a_class_label_is_0_or_1(case, model, label):
    bad, _ = spoiled(case.data(8), 1, 5, label)
    assert_refused(model.run, bad, "0 (n?or|and) 1", "row 5")
    assert_refused(model.step, part(bad, 5), "0 (n?or|and) 1")


@cases_on(streams.price_relatives)
def test_price_relatives_are_not_negative_and_not_all_0(case, model):
    (bad,), column = spoiled(case.data(8), 0, 5, -0.1)
    assert_refused(model.run, [bad], "relative", "row 5", f"column {column}")
    assert_refused(model.step, [bad[5]], "relative", f"column {column}")
    bad[5] = 0
    assert_refused(model.run, [bad], "relative", "row 5")
    assert_refused(model.step, [bad[5]], "relative")


@every_model
def test_a_skipped_row_is_as_if_it_had_never_come(case):
    if case.options.keys() & {"season", "intervals"}:
        pytest.skip("a skipped row keeps its place in a season, and widens the next interval")
    data = streams.with_gaps(case.data(40))
    gaps = [np.isnan(array.reshape(40, -1)).any(axis=1) for array in data]
    missing = np.any(gaps, axis=0)
    no_features = gaps[0] if len(data) == 2 else np.zeros(40, bool)
    model, clean = case.model(on_missing="skip"), case.model()
    result, expected = model.run(*data), clean.run(*part(data, ~missing))
    assert_array_equal(result.predictions[~missing], expected.predictions)
    assert_array_equal(result.losses[~missing], expected.losses)
    assert_array_equal(np.isnan(result.losses), missing)
    assert_array_equal(np.isnan(result.predictions.reshape(40, -1)).any(axis=1), no_features)
    assert (result.skipped, model.rounds) == (missing.sum(), 40 - missing.sum())
    assert_same_future(model, clean, case.data(5, seed=1))

    masked = [np.ma.array(np.nan_to_num(array, nan=1e200), mask=np.isnan(array)) for array in data]
    assert_same_result(case.model(on_missing="skip").run(*masked), result)
    stepped = case.model(on_missing="skip")
    assert_array_equal([stepped.step(*part(masked, row)) for row in range(40)], result.predictions)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def misaligned(array):
    view = np.zeros(array.nbytes + 1, np.uint8)[1:].view(float).reshape(array.shape)
    view[...] = array
    return view


FORMS = {
    "list": lambda array: array.tolist(),
    "int list": lambda array: array.astype(int).tolist(),
    "int8": lambda array: array.astype(np.int8),
    "int64": lambda array: array.astype(np.int64),
    "float32": lambda array: array.astype(np.float32),
    "longdouble": lambda array: array.astype(np.longdouble),
    "object": lambda array: array.astype(object),
    "byte-swapped": lambda array: array.astype(array.dtype.newbyteorder()),
    "Fortran order": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "reversed": lambda array: np.flip(np.flip(array).copy()),
    "read-only": read_only,
    "misaligned": misaligned,
    "nothing masked": lambda array: np.ma.array(array, mask=False),
}


@every_model
def test_any_numeric_array_gives_the_same_answer(case, tmp_path):
    def mapped(array):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.npy"
        np.save(path, array)
        return np.load(path, mmap_mode="r")

    data = [np.ceil(array if set(array.flat) == {0, 1} else 2 * array) for array in case.data(12)]
    weights = np.resize([1.0, 2.0, 0.0], 12)
    expected = case.model().run(*data, weight=weights)
    for name, form in (FORMS | {"memory map": mapped}).items():
        *arguments, weight = map(form, [*data, weights])
        assert_same_result(case.model().run(*arguments, weight=weight), expected)
        model = case.model()
        steps = [model.step(*part(arguments, row), weight=weight[row]) for row in range(12)]
        assert_array_equal(steps, expected.predictions, err_msg=name)
        if len(data) == 2:
            assert_array_equal(model.predict(arguments[0]), model.predict(data[0]), err_msg=name)


@every_model
def test_the_callers_arrays_are_neither_written_nor_kept(case):
    model, untouched = case.model(delay=3), case.model(delay=3)
    originals = (*case.data(12), streams.row_weights(12))
    *data, weights = arrays = [array.copy() for array in originals]
    model.run(*part(data, slice(11)), weight=weights[:11])
    model.step(*part(data, 11), weight=weights[11])
    untouched.run(*originals[:-1], weight=originals[-1])
    for array, original in zip(arrays, originals, strict=True):
        assert_array_equal(array, original)
        array.fill(7.0)
    references = [weakref.ref(array) for array in arrays]
    del data, weights, arrays, array
    gc.collect(0)
    assert all(reference() is None for reference in references)
    assert_same_future(model, untouched, case.data(5, seed=1))


@every_model
def test_what_a_model_returns_is_the_callers_own(case):
    model, untouched = case.model(), case.model()
    data, row = case.data(12), part(case.data(2, seed=1), 0)
    untouched.run(*data)
    untouched.step(*row)
    result = model.run(*data, record=case.recordable)
    returned = [result.predictions, result.weights, model.step(*row), model.predict(*row[:-1])]
    for array in [*returned, model.coef, model.experts().born, model.experts().weight]:
        if isinstance(array, np.ndarray) and array.flags.writeable:
            array.fill(7)
    assert_same_state(model, untouched)
