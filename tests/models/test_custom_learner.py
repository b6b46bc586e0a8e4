"""Experts written in Python get the mixture that the engine's own would."""

import copy
import functools
import gc
import pickle
import weakref

import catalogue
import numpy as np
import pytest
import sample_streams as streams
from comparisons import assert_same_future, assert_same_result, assert_same_state
from numpy.testing import assert_allclose, assert_array_equal
from own_experts import BuyAndHold, LastLabel, LogisticDescent, Mean, Ridge

import fastflh as ff
from fastflh import reference

pytestmark = pytest.mark.engine

SQUARED, DISTANCE = ff.SquaredError(), ff.SquaredDistance()
MEAN = ff.OGD(strong_convexity=2.0)
every_schedule = pytest.mark.parametrize("schedule", catalogue.SCHEDULES)


def over(factory, loss=SQUARED, dim=3, kind=ff.AFLH, **options):
    return kind(ff.CustomLearner(factory), loss, dim, **options)


@every_schedule
@pytest.mark.parametrize("options", [{}, {"delay": 2, "on_missing": "skip"}], ids=["", "late"])
@pytest.mark.parametrize(
    ("factory", "learner", "loss", "dim"),
    [
        (Mean, MEAN, DISTANCE, 1),
        (functools.partial(Mean, 3), MEAN, DISTANCE, 3),
        (Ridge, ff.Ridge(reg=0.4), SQUARED, 3),
        (LogisticDescent, ff.OGD(step=0.3), ff.Logistic(), 3),
    ],
    ids=["mean", "means", "ridge", "logistic"],
)
def test_a_python_learner_matches_the_built_in(schedule, factory, learner, loss, dim, options):
    own = catalogue.composed(schedule, ff.CustomLearner(factory), loss, dim, **options)
    built_in = catalogue.composed(schedule, learner, loss, dim, **options)
    data = streams.with_gaps(own.data(90)) if options else own.data(90)
    model, expected = own.model(), built_in.cold_model()
    arguments = {"weight": streams.row_weights(90), "record": ("window", "weights")}
    assert_same_result(model.run(*data, **arguments), expected.run(*data, **arguments), 1e-10)
    assert_same_state(model, expected, 1e-10, lacking=["covariance"])
    assert_allclose(model.expert_coef, expected.expert_coef, atol=1e-10)


FACTORIES = {
    streams.regression: Ridge,
    streams.classification: LogisticDescent,
    streams.points: functools.partial(Mean, 3),
    streams.price_relatives: BuyAndHold,
    streams.pairs: lambda: MeanOfFirst(3),
}


class MeanOfFirst(Mean):
    def update(self, y):
        super().update(y[0])


@every_schedule
@pytest.mark.parametrize("loss", catalogue.LOSSES, ids=lambda loss: type(loss).__name__)
def test_under_every_loss_it_matches_the_reference(schedule, loss):
    learner = ff.CustomLearner(FACTORIES[catalogue.LOSSES[loss]])
    case = catalogue.composed(schedule, learner, loss, 3)
    model, reference_model, data = case.model(), case.reference(), case.data(40)
    assert_same_result(model.run(*data), reference_model.run(*data), 1e-9)
    assert_same_state(model, reference_model, 1e-9)


@pytest.mark.parametrize("options", [{"vovk_bound": 2.0}, {"intervals": True}])
def test_options_of_the_mixture_apply(options):
    data = streams.regression(80, 3)
    expected = ff.AFLH(ff.Ridge(reg=0.4), SQUARED, 3, warm_start=False, **options).run(*data)
    assert_same_result(over(Ridge, **options).run(*data), expected, 1e-9)


def test_certainty_counts_as_log_odds_of_30():
    model = over(LastLabel, ff.Logistic(), 1, ff.Single)
    assert_allclose(model.run([0, 0, 0], [1, 1, 0]).losses, [30, np.exp(-30), 30])


class Logged(LastLabel):
    def __init__(self, log):
        self.log = log

    def predict(self, x):
        self.log.append("predict")
        return self.label

    def update(self, x, y):
        self.log.append(x)


def test_an_expert_is_asked_once_for_a_row_and_again_for_another():
    log = []
    model = over(lambda: Logged(log), dim=1, kind=ff.Single)
    model.predict([1.0])
    model.predict([2.0])
    model.update([2.0], 0.0)
    model.predict([2.0])
    assert log == ["predict", "predict", [2.0], "predict"]


def test_an_expert_may_keep_its_rows_but_not_change_them():
    log, X = [], np.arange(6.0).reshape(3, 2)
    over(lambda: Logged(log), dim=2, kind=ff.Single).run(X, np.zeros(3))
    assert_array_equal(log[1::2], X)
    with pytest.raises(ValueError, match="read-only"):
        log[1][0] = 7.0


def test_retired_experts_are_freed():
    alive = weakref.WeakSet()

    def factory():
        alive.add(expert := Mean())
        return expert

    model = over(factory, DISTANCE, 1)
    model.run(np.zeros(500))
    model.predict()
    assert len(alive) == len(model.experts().born)
    del model
    gc.collect()
    assert not alive


# Copies


@every_schedule
@pytest.mark.parametrize("has_predicted", [False, True])
@pytest.mark.parametrize(
    "duplicate",
    [ff.Model.copy, copy.copy, copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))],
    ids=["method", "shallow", "deep", "pickle"],
)
def test_a_copy_goes_on_alike_and_apart(schedule, has_predicted, duplicate):
    case = catalogue.composed(schedule, ff.CustomLearner(Ridge), SQUARED, 3, delay=1)
    model = case.model()
    model.run(*case.data(37))
    if has_predicted:
        model.predict(np.ones(3))
    assert_same_future(model, duplicate(model), case.data(30, seed=1))


class Owner:
    """Its experts, and their factory, refer back to it."""

    def __init__(self):
        self.model = over(self.make_expert, DISTANCE, 1)

    def make_expert(self):
        expert = Mean()
        expert.owner = self
        return expert


@pytest.mark.parametrize("part", [lambda owner: owner, lambda owner: owner.model])
def test_a_pickle_keeps_what_the_experts_share_with_their_factory(part):
    owner = Owner()
    owner.model.run(np.arange(20.0))
    loaded = pickle.loads(pickle.dumps(part(owner)))
    model = getattr(loaded, "model", loaded)
    new_owner = model.settings["learner"].factory.__self__
    assert new_owner.model is model
    assert {expert.owner for expert in model._dump()["experts"]} == {new_owner}
    assert_same_future(owner.model.copy(), model, [np.arange(5.0)])


def test_reset_starts_new_experts():
    model, data = over(Ridge), streams.regression(30, 3)
    first = model.run(*data)
    model.reset()
    assert_same_result(model.run(*data), first)


@pytest.mark.parametrize("hold", [lambda model: model, lambda model: ff.Bank(model, 2), ff.Panel])
def test_save_says_why_it_refuses(hold, tmp_path):
    with pytest.raises(TypeError, match=r"holds no code.*CustomLearner.*pickle"):
        hold(over(Ridge)).save(tmp_path / "model.flh")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("threads", [None, 2])
def test_each_copy_in_a_bank_or_a_panel_has_its_own_experts(threads):
    paths = [streams.regression(40, 3, seed) for seed in range(3)]
    X, Y = (np.stack(part, axis=1) for part in zip(*paths, strict=True))
    expected = np.stack([over(Ridge).run(*path).predictions for path in paths], axis=1)
    bank, panel = ff.Bank(over(Ridge), 3), ff.Panel(over(Ridge))
    first = bank.run(X[:20], Y[:20], threads=threads).predictions
    bank = pickle.loads(pickle.dumps(bank))
    assert_array_equal([*first, *map(bank.step, X[20:], Y[20:])], expected)
    assert_array_equal(bank.coef, [bank[path].coef for path in range(3)])
    by_key = panel.run(X.reshape(-1, 3), Y.ravel(), by=[0, 1, 2] * 40, threads=threads)
    assert_array_equal(by_key.predictions, expected.ravel())


# What two methods cannot carry


@pytest.mark.parametrize("library", [ff, reference], ids=["engine", "reference"])
def test_what_would_reach_inside_an_expert_is_refused(library):
    with pytest.raises(ValueError, match="no domain, since"):
        over(Ridge, kind=library.AFLH, domain=ff.Ball(1.0))
    with pytest.raises(ValueError, match="no warm_start, since"):
        over(Ridge, kind=library.AFLH, warm_start=True)
    with pytest.raises(ValueError, match="coef"):
        over(Ridge, kind=library.AFLH).run(np.ones((1, 3)), [1.0], record="coef")
    with pytest.raises(AttributeError, match="coef"):
        _ = over(LastLabel, kind=library.AFLH).coef


def test_a_weight_that_the_experts_cannot_take_is_refused_before_any_row_is_learned():
    model, bank = over(LastLabel, dim=1), ff.Bank(over(LastLabel, dim=1), 2)
    with pytest.raises(ValueError, match=r"weight is 2.0 at row 2.*no weight argument"):
        model.run(np.ones(3), np.ones(3), weight=[1, 0, 2])
    with pytest.raises(ValueError, match="no weight argument"):
        bank.step(np.ones((2, 1)), np.ones(2), weight=[1, 2])
    assert [model.rounds, bank[0].rounds, bank[1].rounds] == [0, 0, 0]


def test_a_row_of_weight_0_is_not_passed_on():
    model = over(LastLabel, dim=1, kind=ff.Single)
    assert model.run(np.ones(3), [4, 5, 6], weight=[1, 0, 1]).predictions.tolist() == [0, 4, 4]
