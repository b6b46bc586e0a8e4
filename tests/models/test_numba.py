"""A numba function takes a model or a bank itself, and gets the bits and the errors of Python."""

import gc
import os
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sample_streams as streams
from catalogue import every_model
from comparisons import assert_same_future
from numpy.testing import assert_array_equal
from paths import assert_same_copies, cell_weights, in_either_form, lockstep, tables

import fastflh as ff

numba = pytest.importorskip("numba")
pytestmark = pytest.mark.engine


class EitherForm:
    """Like a compiled function, with one form for rows with features, and one for an x of None."""

    def __init__(self, *forms):
        self.forms = [numba.njit(form, nogil=True) for form in forms]

    def __call__(self, model, x, *rest):
        return self.forms[x is None](model, x, *rest)

    def py_func(self, model, x, *rest):
        return self.forms[x is None].py_func(model, x, *rest)


step = EitherForm(
    lambda model, x, y, weight=1.0: model.step(x, y, weight=weight),
    lambda model, _, y, weight=1.0: model.step(y, weight=weight),
)
update = EitherForm(
    lambda model, x, y, weight: model.update(x, y, weight=weight),
    lambda model, _, y, weight: model.update(y, weight=weight),
)
predict = EitherForm(lambda model, x: model.predict(x), lambda model, _: model.predict())
coef = numba.njit(lambda model: model.coef, nogil=True)


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except Exception as error:
        return error


def assert_as_in_python(function, compiled, plain, *arguments):
    """Call the function both ways, each on its own model, and return Python's outcome."""
    ours = outcome(function, compiled, *arguments)
    theirs = outcome(function.py_func, plain, *arguments)
    assert type(ours) is type(theirs), ours
    if isinstance(theirs, Exception):
        assert str(ours) == str(theirs)
        np.testing.assert_equal(vars(ours), vars(theirs))
    else:
        assert_array_equal(ours, theirs, strict=True)
    return theirs


def assert_same_rounds(compiled, plain, data, weights):
    for t, (row, weight) in enumerate(zip(zip(*data, strict=True), weights, strict=True)):
        x, y = (None, *row)[-2:]
        assert_as_in_python(predict, compiled, plain, x)
        learned = assert_as_in_python(step if t % 2 else update, compiled, plain, x, y, weight)
        assert not isinstance(learned, Exception)
        assert_as_in_python(coef, compiled, plain)


def regression(dim=2, **options):
    return ff.AFLH(ff.Ridge(), ff.SquaredError(), dim, **options)


def diverging(dim=1):
    return ff.Single(ff.OGD(step=1e30), ff.SquaredDistance(), dim)


@every_model
@pytest.mark.parametrize("options", [{}, {"delay": 2, "on_missing": "skip"}], ids=["plain", "gaps"])
def test_a_model_answers_as_in_python(case, options):
    data = streams.with_gaps(case.data(30)) if options else case.data(30)
    models = case.model(**options), case.model(**options)
    assert_same_rounds(*models, data, streams.row_weights(30))


@in_either_form
def test_a_bank_answers_as_in_python(case):
    banks = lockstep(case, 9, delay=1), lockstep(case, 9, delay=1)
    assert_same_rounds(*banks, tables(case, 20, 9), cell_weights(20, 9))


@pytest.mark.parametrize("in_lockstep", [False, True])
@pytest.mark.parametrize(("copies", "dim"), [(9, 2), (2, 2), (3, 1), (1, 1)])
def test_copies_can_share_their_features(copies, dim, in_lockstep):
    shared, tiled = (ff.Bank(regression(dim), copies, lockstep=in_lockstep) for _ in range(2))
    random = np.random.default_rng(0)
    for x, y in zip(random.normal(size=(9, dim)), random.normal(size=(9, copies)), strict=True):
        X = np.tile(x, (copies, 1))
        assert_array_equal(predict(shared, x), tiled.predict(X))
        assert_array_equal(step(shared, x, y), tiled.step(X, y))


@pytest.mark.parametrize("in_lockstep", [False, True])
def test_a_mask_leaves_the_other_copies_alone(in_lockstep):
    @numba.njit
    def masked(bank, X, y, mask):
        bank.update(X, y, where=mask)
        return bank.step(X, y, weight=2.0, where=mask)

    banks = [ff.Bank(regression(), 9, lockstep=in_lockstep) for _ in range(2)]
    random = np.random.default_rng(0)
    for mask in np.asfortranarray(random.random((20, 9)) < 0.5):
        X, y = random.normal(size=(9, 2)), np.where(mask, random.normal(size=9), np.nan)
        assert_array_equal(np.isnan(assert_as_in_python(masked, *banks, X, y, mask)), ~mask)
    for wrong in (np.ones(8, bool), np.ones((9, 1), bool)):
        assert isinstance(assert_as_in_python(masked, *banks, X, np.ones(9), wrong), ValueError)
    assert_same_copies(*banks)
    with pytest.raises(numba.TypingError, match="where must be a boolean array"):
        masked(banks[0], X, y, np.arange(9))


@pytest.mark.slow
@pytest.mark.parametrize("sets", [1, 3], ids=["shared", "own"])
def test_a_bank_predicts_candidates(sets):
    bank, random = ff.Bank(regression(), 3), np.random.default_rng(0)
    bank.update(random.normal(size=(3, 2)), random.normal(size=3))
    candidates = random.normal(size=(sets, 4, 2))
    assert assert_as_in_python(predict, bank, bank, candidates).shape == (3, 4)


def unaligned(table):
    shifted = np.empty(table.nbytes + 1, np.uint8)[1:].view(np.float64).reshape(table.shape)
    shifted[...] = table
    return shifted


LAYOUTS = {
    "fortran": np.asfortranarray,
    "reversed": lambda table: table[..., ::-1],
    "unaligned": unaligned,
}
# numba compiles each of these anew.
KINDS = {
    "broadcast": lambda table: np.broadcast_to(table[..., :1], table.shape),
    "float32": lambda table: table.astype(np.float32),
    "int8": lambda table: (5 * table).astype(np.int8),
    "bool": lambda table: table > 0,
}


@pytest.mark.parametrize(
    "layout", [*LAYOUTS, *(pytest.param(kind, marks=pytest.mark.slow) for kind in KINDS)]
)
def test_rows_of_any_layout_are_read(layout):
    arranged = (LAYOUTS | KINDS)[layout]
    random = np.random.default_rng(0)
    X, Y = arranged(random.normal(size=(6, 3, 2))), arranged(random.normal(size=(6, 3)))
    banks, models = [ff.Bank(regression(), 3) for _ in range(2)], (regression(), regression())
    for x, y in zip(X, Y, strict=True):
        assert_as_in_python(step, *banks, x, y, arranged(np.arange(3.0)))
        assert_as_in_python(step, *models, x[1], y[1])
        assert assert_as_in_python(predict, *models, x).shape == (3,)


@pytest.mark.slow
def test_a_row_can_be_a_tuple_a_list_or_a_number():
    @numba.njit
    def literal(model, line):
        model.update((1, 2.5), 3)
        model.update([2.0, 1.0], y=np.ones(1), weight=2)
        line.update(2, True)
        return model.predict((1.0, 1.0)), line.predict(3.0)

    assert literal(regression(), regression(1)) == literal.py_func(regression(), regression(1))


@pytest.mark.slow
def test_calls_of_every_spelling_share_a_function():
    @numba.njit
    def spelled(model, X, y):
        total, learn = 0.0, model.update
        for t in range(len(y)):
            if t % 2:
                total += model.step(y=y[t], x=X[t], weight=t)
            elif t % 3:
                total += model.predict(X[t]) + model.coef[0]
            else:
                learn(X[t], y[t])
        return float(total)

    assert assert_as_in_python(spelled, regression(), regression(), *streams.regression(20, 2, 0))


@pytest.mark.slow
def test_a_step_in_a_loop_counts_no_references():
    """Each count is an atomic operation, and together they would double what a step adds."""

    @numba.njit
    def steps(model, X, y):
        for t in range(len(y)):
            model.step(X[t], y[t])

    steps(regression(), *streams.regression(5, 2, 0))
    function = steps.inspect_llvm(steps.signatures[0]).split("\ndefine ")[1]
    assert "fastflh_row_from_numba" in function
    assert "NRT_incref" not in function


ONE, PAIR, THREE = 1.0, np.ones(2), np.ones(3)


@pytest.mark.parametrize(
    ("row", "weight"),
    [
        ((np.array([1.0, np.nan]), ONE), ONE),
        ((PAIR, 1e31), ONE),
        ((PAIR, ONE), -1.0),
        ((PAIR, ONE), PAIR),
        ((THREE, ONE), ONE),
        ((np.ones(0), ONE), ONE),
        ((np.ones((2, 1)), ONE), ONE),
        ((PAIR, PAIR), ONE),
        ((None, PAIR), ONE),
        ((PAIR, np.ones(0)), ONE),
    ],
)
def test_a_model_refuses_what_python_does(row, weight):
    model = regression()
    error = assert_as_in_python(step, model, regression(), *row, weight)
    assert isinstance(error, ValueError | TypeError)
    assert_same_future(model, regression(), streams.regression(5, 2, 0))


@pytest.mark.parametrize(
    ("row", "weight"),
    [
        ((np.ones((2, 3)), THREE), ONE),
        ((np.ones(6), THREE), ONE),
        ((THREE, THREE), ONE),
        ((np.ones((3, 2)), PAIR), ONE),
        ((np.ones((3, 2)), np.ones((1, 3))), ONE),
        ((np.ones((3, 2)), np.array([1.0, np.nan, 1.0])), ONE),
        ((np.ones((3, 2)), THREE), PAIR),
        ((np.ones((3, 2)), THREE), -THREE),
        ((None, THREE), ONE),
    ],
)
def test_a_bank_refuses_what_python_does(row, weight):
    banks = [ff.Bank(regression(), 3, lockstep=True) for _ in range(2)]
    assert isinstance(assert_as_in_python(step, *banks, *row, weight), ValueError | TypeError)
    assert banks[0][0].rounds == 0


def test_a_label_that_the_loss_rules_out_is_refused():
    error = assert_as_in_python(step, ff.Classifier(2), ff.Classifier(2), PAIR, 3.0, ONE)
    assert "a label must be 0 or 1" in str(error)


def test_a_model_without_features_refuses_an_empty_row_of_them():
    error = assert_as_in_python(step, ff.Tracker(1), ff.Tracker(1), np.ones(0), ONE, ONE)
    assert isinstance(error, TypeError)


def test_a_bad_row_among_many_is_named():
    X = np.array([[1.0, 1.0], [1.0, np.nan]])
    assert "row 1" in str(assert_as_in_python(predict, regression(), regression(), X))


@pytest.mark.parametrize(
    ("new", "y", "kind"),
    [
        (diverging, 1e30, FloatingPointError),
        (lambda: ff.Bank(diverging(), 2), np.array([0.0, 1e30]), FloatingPointError),
        (lambda: ff.Bank(diverging(2), 2), np.diag([0.0, 1e30]), FloatingPointError),
        (lambda: ff.FLH(ff.OGD(step=0.1), ff.SquaredDistance(), 1, memory_limit=10_000), 1.0,
         MemoryError),
    ],
)  # fmt: skip
def test_a_failure_is_that_of_python(new, y, kind):
    models = new(), new()
    for _ in range(1000):
        if isinstance(assert_as_in_python(step, *models, None, y), kind):
            break
    else:
        pytest.fail("it did not fail")
    assert_as_in_python(coef, *models)


@pytest.mark.slow
def test_an_exception_of_a_users_loss_arrives_in_its_own_thread():
    def reentering(scores, y):
        step(model, ONE, ONE)

    model = ff.Single(ff.OGD(step=0.1), ff.CustomScore(reentering), 1)
    with ThreadPoolExecutor(1) as pool, pytest.raises(RuntimeError, match="the model is busy"):
        pool.submit(step, model, ONE, ONE).result()


def test_compiled_code_can_catch_a_refusal():
    @numba.njit
    def refusals(model, labels):
        count = 0
        for y in labels:
            try:
                model.update(y)
            except Exception:
                count += 1
        return count

    model = ff.Tracker()
    assert (refusals(model, np.array([np.inf, 1.0, np.inf, 2.0])), model.rounds) == (2, 2)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("new", "rows"),
    [
        (ff.Regressor, [(PAIR, ONE), (THREE, ONE)]),
        (ff.Tracker, [(ONE,), (THREE,), (PAIR,)]),
        (lambda: ff.Bank(ff.Tracker(), 2), [(PAIR,), (np.ones((2, 3)),)]),
        (lambda: ff.Bank(ff.Regressor(), 2), [(np.ones((2, 3)), PAIR), (PAIR, PAIR)]),
    ],
)
def test_the_first_row_sets_an_open_dimension_after_each_reset(new, rows):
    models = new(), new()
    for row in rows:
        assert_as_in_python(coef, *models)
        assert_as_in_python(step, *models, (None, *row)[-2], row[-1] * np.inf)
        assert_same_rounds(*models, [[part] * 3 for part in row], [ONE] * 3)
        for model in models:
            model.reset()


@pytest.mark.slow
def test_a_prediction_that_outgrows_its_compiled_type_is_refused():
    @numba.njit
    def learn_and_predict(model, y):
        model.update(y)
        return model.predict()

    model = ff.Tracker()
    with pytest.raises(ValueError, match="give dim to its constructor"):
        learn_and_predict(model, THREE)
    assert_array_equal(learn_and_predict(model, THREE), model.predict())


@pytest.mark.slow
def test_a_label_can_have_another_size_than_the_prediction():
    def pulled(points, y):
        return ((points - y.sum()) ** 2).sum(axis=1), 2 * (points - y.sum())

    model = ff.Single(ff.OGD(step=0.1), ff.Custom(pulled, observed=2), 3)
    assert_same_rounds(model, model.copy(), [np.ones((4, 2))], np.ones(4))
    assert_same_rounds(ff.Bank(model, 5), ff.Bank(model, 5), [np.ones((4, 5, 2))], np.ones(4))


@pytest.mark.slow
def test_a_subclass_is_taken_but_not_a_model_without_state():
    class Mine(ff.Regressor):
        pass

    class Many(ff.Bank):
        pass

    assert_as_in_python(step, Mine(2), ff.Regressor(2), PAIR, ONE)
    assert_as_in_python(step, Many(Mine(1), 2), ff.Bank(ff.Regressor(1), 2), PAIR, PAIR)
    for blank in (Mine.__new__(Mine), Many.__new__(Many)):
        for function, arguments in [(step, [PAIR, PAIR]), (predict, [PAIR]), (coef, [])]:
            with pytest.raises(RuntimeError, match="is not set up"):
                function(blank, *arguments)
    with pytest.raises(numba.TypingError):
        coef(ff.Bank(regression(), 2, lockstep=True)[0])


@pytest.mark.slow
def test_compiled_code_keeps_a_model_alive_as_long_as_it_holds_it():
    @numba.njit
    def hold(model):
        return numba.typed.List([model])

    model = ff.Tracker()
    held, alive = hold(model), weakref.ref(model)
    step(model, None, ONE)
    del model
    gc.collect()
    assert held[0] is alive()
    assert held[0].rounds == 1
    del held
    gc.collect()
    assert alive() is None


CACHED = """
import sys
import fastflh as ff
assert "numba" not in sys.modules
import numba

@numba.njit(cache=True)
def learn(model, y):
    model.update(y)
    return model.predict()

assert learn(ff.Single(ff.OGD(step=0.25), ff.SquaredDistance(), 1), 2.0) == 1.0
try:
    learn(ff.Tracker(1), float("inf"))
except ValueError:
    print(sum(learn.stats.cache_hits.values()))
"""


@pytest.mark.slow
def test_a_cached_function_serves_the_next_process(tmp_path):
    (script := tmp_path / "cached.py").write_text(CACHED)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-W", "error::Warning:numba", script]
    hits = [subprocess.check_output(command, env=environment, text=True) for _ in range(2)]
    assert hits == ["0\n", "1\n"]
