"""A bank matches or refuses named data, and never pairs it up wrongly."""

import collections
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastflh as ff

pandas = pytest.importorskip("pandas")

both_forms = pytest.mark.parametrize("lockstep", [False, True], ids=["separate", "lockstep"])


def ridge(dim=2):
    return ff.AFLH(ff.Ridge(), ff.SquaredError(), dim)


def mean(dim=1):
    return ff.Single(ff.OGD(step=0.25), ff.SquaredDistance(), dim)


def table(columns, rows=4):
    values = np.random.default_rng(0).normal(size=(rows, len(columns)))
    return pandas.DataFrame(values, columns=list(columns))


def reloaded(bank, tmp_path):
    bank.save(tmp_path / "bank.flh")
    return pickle.loads(pickle.dumps(ff.load(tmp_path / "bank.flh")))


@pytest.mark.parametrize("blank", ["new", "reset"])
@pytest.mark.parametrize("call", ["run", "step"])
def test_columns_are_those_of_any_copy_that_has_them(blank, call, tmp_path):
    X, model = table("uv", 2), ridge()
    model.run(X, 3 * X["u"])
    bank, plain = (ff.Bank([ridge() if blank == "new" else model, model]) for _ in range(2))
    for each in (bank, plain):
        each[0].reset()
    assert_array_equal(bank.predict(X[["v", "u"]]), plain.predict(X.to_numpy()))
    Y = np.ones((2, 2) if call == "run" else 2)
    getattr(bank, call)(X[["v", "u"]], Y)
    getattr(plain, call)(X.to_numpy(), Y)
    assert_array_equal(bank.coef, plain.coef)
    assert [own.columns for own in reloaded(bank, tmp_path)] == [("u", "v")] * 2


def test_names_are_refused_once_copies_disagree_on_them(tmp_path):
    bank, X = ff.Bank(ridge(), 2, lockstep=False), table("uv", 2)
    bank[0].update({"u": 1.0, "v": 2.0}, 1.0)
    bank[1].update({"v": 2.0, "u": 1.0}, 1.0)
    bank = reloaded(bank, tmp_path)
    for call in (lambda: bank.predict(X), lambda: bank.run(X, np.ones((2, 2)))):
        with pytest.raises(ValueError, match=r"one of the models has learned \['v', 'u'\]"):
            call()
    bank.update(X.to_numpy(), [1.0, 2.0])


@both_forms
def test_copies_in_another_order_are_refused_in_every_argument(lockstep, tmp_path):
    bank, X, Y = ff.Bank(ridge(1), 3, lockstep=lockstep), table("pqr"), table("abc")
    bank.run(X.to_dict("records"), Y)
    bank, x, y = reloaded(bank, tmp_path), X.to_numpy(), Y.to_numpy()
    back_x, back_y = X[["r", "q", "p"]], Y[["c", "b", "a"]]
    for call in [
        lambda: bank.run(back_x, Y),
        lambda: bank.run(table("xyz"), Y),
        lambda: bank.run(back_x.to_dict("records"), y),
        lambda: bank.run(x, back_y.to_dict("records")),
        lambda: bank.run(x, y, weight=back_y.abs()),
        lambda: bank.step(x[0], back_y.iloc[0]),
        lambda: bank.step(x[0], table("abz").iloc[0]),
        lambda: bank.step(x[0], collections.namedtuple("Row", "c b a")(*y[0])),
        lambda: bank.update(x[0], y[0], weight=back_y.iloc[0].abs()),
        lambda: bank.predict(back_x.iloc[0]),
        lambda: bank.predict(back_y.iloc[0].to_frame()),
        lambda: ff.Bank(ridge(1), 3).run(back_y.to_dict("records"), Y),
    ]:
        with pytest.raises(ValueError, match="in the same order"):
            call()
    with pytest.raises(TypeError, match="X is a list of frames"):
        bank.run([row.to_frame() for _, row in back_x.iterrows()], Y)
    assert (bank[0].rounds, bank[0].columns) == (4, None)
    bank.run(X, Y.to_dict("records"))
    bank.step(Y.iloc[0], Y.iloc[1])
    bank.step(x[0], pandas.Series(y[0]))
    bank.reset()
    bank.run(back_x, back_y)


def test_ticks_alone_pair_rows_with_copies_by_position():
    bank, plain = ff.Bank(mean(), 3), ff.Bank(mean(), 3)
    for index in ("abc", "cba", "xyz"):
        row = table(index).iloc[0]
        assert_array_equal(bank.step(row), plain.step(row.to_numpy()))


@both_forms
def test_a_tick_without_features_answers_in_the_callers_order(lockstep):
    bank, Y = ff.Bank(mean(3), 4, lockstep=lockstep), table("uvw")
    bank.step(Y)
    expected = bank.predict()[:, [1, 2, 0]]
    assert_array_equal(bank.step(Y[["v", "w", "u"]]), expected, strict=True)


def test_a_failed_tick_answers_in_the_callers_order_too():
    bank = ff.Bank(ff.Single(ff.OGD(step=3.0), ff.SquaredDistance(), 2), 2)
    Y = pandas.DataFrame({"u": [1.0, 1e30], "v": [5.0, 1e30]})
    bank.step(Y)
    with pytest.raises(FloatingPointError) as raised:  # noqa: PT012
        for _ in range(500):
            expected = bank[0].predict()[::-1]
            bank.step(Y[["v", "u"]])
    assert_array_equal(raised.value.result[0], expected)
