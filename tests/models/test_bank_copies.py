"""Choosing some of a bank's copies, asking them about candidates, and using one alone."""

import copy
import pickle

import numpy as np
import pytest
from catalogue import MODELS
from comparisons import assert_same_state
from numpy.testing import assert_allclose, assert_array_equal
from paths import SQUARED, assert_same_copies, tables

import fastflh as ff

both_forms = pytest.mark.parametrize("lockstep", [False, True], ids=["loop", "lanes"])
RIDGE = MODELS["aflh-ridge"]
X, Y = tables(RIDGE, 30, 4)


def trained(lockstep=True):
    bank = ff.Bank(RIDGE.model(), 4, lockstep=lockstep)
    bank.run(X, Y)
    return bank


def ridge(dim=3, **options):
    return ff.AFLH(ff.Ridge(), SQUARED, dim, **options)


@both_forms
def test_a_bad_choice_is_explained_and_changes_no_copy(lockstep):
    bank, flags = trained(lockstep), np.ones(4, bool)
    for call, error, reason in [
        (lambda: bank.step(X[0], Y[0], where=flags[1:]), ValueError, r"shape \(4,\)"),
        (lambda: bank.step(X[0], Y[0], where=flags[:, None]), ValueError, r"shape \(4,\)"),
        (lambda: bank.step(X[0], Y[0], where=[0, 1, 1, 0]), TypeError, "only True and False"),
        (lambda: bank.update(X[0], Y[0] * np.nan, where=flags), ValueError, "for copy 0"),
        (lambda: bank.run(X, Y, where=flags), ValueError, r"shape \(30, 4\)"),
        (lambda: bank.step(X[0].T, Y[0]), ValueError, r"\(4, 3\), with a row for each of the 4"),
        (lambda: bank.step(X[0], Y[0, 1:]), ValueError, r"y must have shape \(4,\)"),
        (lambda: bank.predict(X[:2]), ValueError, r"\(4, candidates, 3\)"),
        (lambda: bank.reset(where=[0, 4]), IndexError, "4 copies has no copy 4"),
        (lambda: bank.reset(where=[0.0]), TypeError, "a boolean mask or indices"),
        (lambda: bank.reset(where=np.ma.array(flags, mask=flags)), TypeError, "mask or indices"),
        (lambda: bank.reset(where=flags[1:]), ValueError, r"shape \(4,\)"),
        (lambda: bank.reset(to="prior"), TypeError, "needs a model"),
        (lambda: bank.reset(to=ff.Regressor(3)), ValueError, "its class is 'Regressor'"),
        (lambda: bank.reset(to=ff.Tracker(3)), ValueError, "its class is 'Tracker'"),
        (lambda: bank.reset(to=ridge(2)), ValueError, "differ in the shape of a row"),
        (lambda: bank.reset(to=ridge(delay=1)), ValueError, "its delay is 1, and theirs is 0"),
        (lambda: bank.reset(to=ff.AFLH(ff.VAW(), SQUARED, 3)), ValueError, "its learner is 'VAW'"),
        (lambda: bank.take([-5]), IndexError, "has no copy -5"),
        (lambda: bank.take([]), ValueError, "at least one copy"),
    ]:
        with pytest.raises(error, match=reason):
            call()
    assert_same_copies(bank, trained(lockstep))


def test_a_kernels_state_is_refused_by_copies_with_another_kernel():
    bank = ff.Bank(ff.Single(ff.KRR(ff.Gaussian(1.0)), SQUARED, 3), 2)
    with pytest.raises(ValueError, match="its learner is KRR"):
        bank.reset(to=ff.Single(ff.KRR(ff.Gaussian(2.0)), SQUARED, 3))


def test_experts_that_share_a_factorisation_refuse_a_prior_with_another_reg():
    bank = ff.Bank(ff.FLH(ff.Ridge(), SQUARED, 16), 2)
    with pytest.raises(ValueError, match=r"its reg is 9.0, and theirs is 1.0"):
        bank.reset(to=ff.FLH(ff.Ridge(reg=9.0), SQUARED, 16))


@both_forms
def test_a_prior_without_rows_leaves_each_copy_its_own_start(lockstep):
    bank = trained(lockstep)
    bank.reset(to=ff.AFLH(ff.Ridge(reg=1000.0), SQUARED, 3))
    bank.run(X, Y)
    assert_same_copies(bank, trained(lockstep))


@both_forms
def test_a_prior_may_have_had_tickets(lockstep):
    bank, prior = trained(lockstep), ridge()
    prior.issue(1, X[0, 0])
    if lockstep:
        with pytest.raises(ValueError, match="to= has rows that wait"):
            bank.reset(to=prior)
    prior.resolve(1, 2.0)
    bank.reset(to=prior)
    assert_allclose(bank.step(X[1, 0], Y[1]), prior.predict(X[1, 0]))


def test_masks_of_pandas_are_read_by_their_names_and_may_be_nullable():
    pandas = pytest.importorskip("pandas")
    labels, bank = pandas.DataFrame(Y, columns=list("abcd")), ff.Bank(RIDGE.model(), 4)
    bank.run(X, labels, where=labels.convert_dtypes() > 0)
    assert [model.rounds for model in bank] == (Y > 0).sum(axis=0).tolist()
    for choose in (bank.take, bank.reset):
        with pytest.raises(ValueError, match="have learned the columns"):
            choose(pandas.Series([True, False, False, False], list("dcba")))


def test_a_prior_for_some_copies_gives_the_others_its_dimension():
    bank, prior = ff.Bank(ff.Regressor(), 3), ff.Regressor()
    prior.run(X[:, 0], Y[:, 0])
    bank.reset(where=[0], to=prior)
    assert_array_equal(bank.coef, [prior.coef, [0, 0, 0], [0, 0, 0]])
    assert bank.covariance.shape == (3, 3, 3)


def test_a_prior_that_one_copy_has_no_room_for_changes_none():
    models = [ff.FLH(ff.Ridge(), SQUARED, 3, memory_limit=limit) for limit in (2**30, 50_000)]
    bank, prior = ff.Bank(models), models[0].copy()
    prior.run(*RIDGE.data(2000))
    with pytest.raises(MemoryError):
        bank.reset(to=prior)
    assert [model.rounds for model in bank] == [0, 0]


@both_forms
def test_a_priors_column_names_come_with_it(lockstep):
    pandas = pytest.importorskip("pandas")
    prior, bank = ridge(), ff.Bank(ridge(), 4, lockstep=lockstep)
    prior.run(pandas.DataFrame(X[:, 0], columns=list("abc")), Y[:, 0])
    bank.reset(where=[2], to=prior)
    assert_allclose(bank.predict({"c": 3.0, "a": 1.0, "b": 2.0})[2], prior.predict([1, 2, 3]))
    other = ridge()
    other.run(pandas.DataFrame(X[:, 0], columns=list("cba")), Y[:, 0])
    with pytest.raises(ValueError, match="differ in their columns"):
        bank.reset(to=other)


def test_a_copy_that_is_reset_keeps_the_dimension_of_the_first_row():
    bank = ff.Bank(ff.Regressor(), 4)
    bank.run(X, Y)
    bank.reset(where=[1])
    bank.reset(where=[2], to=ff.Regressor())
    assert_array_equal(bank.coef[1:3], np.zeros((2, 3)), strict=True)
    bank.reset(where=[1], to=bank[0])
    assert_same_state(bank[1], bank[0])


@pytest.mark.parametrize("make", [ridge, lambda: ff.Regressor(3), ff.Regressor])
@pytest.mark.parametrize("form", [np.array, list, lambda x: dict(zip("abc", x, strict=True))])
def test_copies_can_share_the_features_of_a_tick(make, form):
    shared, repeated = ff.Bank(make(), 4), ff.Bank(make(), 4)
    for x, y in zip(X[:, 0], Y, strict=True):
        assert_array_equal(shared.predict(form(x)), repeated.predict(np.tile(x, (4, 1))))
        assert_array_equal(shared.step(form(x), y), repeated.step(np.tile(x, (4, 1)), y))


@pytest.mark.parametrize(
    "model",
    [ridge(), ridge(delay=2), ff.Single(ff.Ridge(forget=0.95), SQUARED, 3), ff.Regressor(3)],
    ids=repr,
)
def test_a_bank_is_as_sure_as_separate_models(model):
    bank, models = ff.Bank(model, 4), [model.copy() for _ in range(4)]
    where = np.arange(30)[:, None] < [30, 17, 2, 0]
    bank.run(X, Y, where=where)
    for k, own in enumerate(models):
        own.run(X[where[:, k], k], Y[where[:, k], k])
    offered = X[:5].swapaxes(0, 1)
    assert_allclose(bank.covariance, [own.covariance for own in models], 1e-9)
    for method in ("predict", "std"):
        ask = getattr(bank, method)
        expected = np.array(
            [getattr(own, method)(x) for own, x in zip(models, offered, strict=True)]
        )
        assert_allclose(ask(offered), expected, 1e-9)
        assert_array_equal(ask(offered[:, 2]), ask(offered)[:, 2])
        assert_array_equal(ask(offered[:1]), ask(np.tile(offered[0], (4, 1, 1))))


def test_other_banks_say_that_they_have_no_covariance():
    bank = ff.Bank(ff.AFLH(ff.OGD(step=0.1), SQUARED, 3), 4)
    assert not hasattr(bank, "covariance")
    with pytest.raises(TypeError, match="over Ridge or VAW, have std"):
        bank.std(X[0])


@pytest.mark.parametrize(
    ("models", "reason"),
    [
        ([ff.Regressor(3)], "lanes are for Single and AFLH"),
        ([ridge(intervals=True)], "no intervals"),
        ([ridge(), ridge(delay=1)], "differ in delay"),
        ([ridge(), ridge(domain=None, retire="drop")], "differ in retire"),
        ([ff.Single(ff.OGD(step=0.1, decay=d), SQUARED, 3) for d in (True, False)], "the step"),
    ],
)
def test_the_repr_says_why_a_bank_is_not_in_lanes(models, reason):
    bank = ff.Bank(models)
    assert not bank.in_lanes
    assert reason in repr(bank)


def test_lanes_are_the_default_and_a_stored_bank_keeps_its_form(tmp_path):
    assert repr(ff.Bank(ridge(), 2)) == "Bank(AFLH(Ridge(), SquaredError(), 3), 2)"
    assert repr(ff.Bank(ridge(), 2, lockstep=False)).endswith(", 2, lockstep=False)")
    for lockstep in (False, True):
        trained(lockstep).save(tmp_path / "bank.flh")
        assert ff.load(tmp_path / "bank.flh").in_lanes == lockstep
        assert copy.copy(trained(lockstep)).in_lanes == lockstep
        assert trained(lockstep).take([1]).in_lanes == lockstep


@both_forms
def test_a_copy_shows_and_takes_every_change(lockstep):
    bank = trained(lockstep)
    held, alone, update = bank[2], bank[2].copy(), bank[2].update
    assert isinstance(held, ff.AFLH)
    assert list(bank).index(held) == 2
    bank.update(X[0], Y[0])
    update(X[1, 2], Y[1, 2])
    alone.run(X[:2, 2], Y[:2, 2])
    assert_same_state(held, alone, 1e-12)
    for twin in (copy.copy(held), copy.deepcopy(held), pickle.loads(pickle.dumps(held))):
        twin.reset()
    assert [model.rounds for model in bank] == [31, 31, 32, 31]
    held.reset()
    assert_array_equal(bank.coef.any(axis=1), [True, True, False, True])


@both_forms
def test_a_copy_that_has_only_skipped_rows_forgets_them_too(lockstep):
    bank = ff.Bank(ridge(on_missing="skip"), 2, lockstep=lockstep)
    bank.update(X[0, :2], [np.nan, 1.0])
    bank[0].reset()
    # The default time counts skipped rows, and no label can be known before its row's time.
    assert bank[0].copy().run(X[:1, 0], Y[:1, 0], known_at=[0]).predictions.tolist() == [0.0]


def test_a_change_that_lanes_cannot_hold_is_refused():
    bank = trained()
    for change in [
        lambda: bank[1].issue(7, X[0, 1]),
        lambda: bank[1].run(X[:, 1], Y[:, 1], known_at=np.arange(30) + 35),
        lambda: bank[1].ctypes,
        lambda: setattr(bank[1], "name", "gold"),
    ]:
        with pytest.raises((TypeError, AttributeError), match="where="):
            change()
    assert_same_copies(bank, trained())


@pytest.mark.parametrize("way", ["run", "step", "reset", "take"])
def test_a_bank_in_a_loop_keeps_to_its_memory_limit(way):
    model, (x, y) = ff.FLH(ff.Ridge(), SQUARED, 3), RIDGE.data(3000)
    bank, labels = ff.Bank(model, 10, memory_limit=1_000_000), np.tile(y[:, None], 10)
    model.run(x, y)
    calls = {
        "run": lambda: bank.run(x, labels),
        "step": lambda: list(map(bank.step, x, labels)),
        "reset": lambda: bank.reset(to=model),
        "take": lambda: bank.take([0] * 1000),
    }
    with pytest.raises(MemoryError, match="fewer copies"):
        calls[way]()
    assert len({own.rounds for own in bank}) == 1
    assert sum(own._bytes_after(0) for own in bank) <= 1_000_000
