"""A stored state passes through each later version's step, in order, wherever it was stored."""

import pickle

import pytest
import sample_streams as streams
import stored
from comparisons import assert_same_future
from numpy.testing import assert_allclose

import fastflh as ff
from fastflh._base.description import VERSION
from fastflh._checkpoint import migrations


def test_every_earlier_version_has_a_step():
    assert sorted(migrations.STEPS) == list(range(1, VERSION))


@pytest.mark.parametrize("name", [name for name in stored.READY if name != "regressor-unsized"])
def test_the_stages_that_version_1_lacked_start_as_in_a_new_model(name):
    old = pickle.loads(stored.files(1)[f"ready/{name}/model.pickle"])
    new = type(old)(**old.settings | {"dim": len(old.coef)})
    migrated, blank = (model.__reduce__()[1][3] for model in (old, new))
    stages = ("plain_", "slow_", "fast_", "late_", "forecast_", "issued_", "recent_", "odds")
    # A plain regression takes its prior at its first row, and the old forecast is given a lead.
    apart = {"plain_factors", "slow_factors", "fast_factors", "forecast_regrets", "late_regrets"}
    added = {array for array in blank if array.startswith(stages)} - apart
    assert ("late_factors" in added) == (old.settings["delay"] > 0)
    for array in added:
        assert_allclose(migrated[array], blank[array], rtol=1e-15, err_msg=array)


def as_of_version_2(model, **settings):
    """Return the model as release 1.1.0 would have pickled it, with these settings, and load it."""
    rebuild, (_, kind, own, state, notes), _ = model.__reduce__()
    return rebuild(2, kind, own | settings, state, notes)


@pytest.mark.parametrize("learner", [ff.VAW(), ff.PKAWV(ff.Gaussian(1.0), degree=2)], ids=repr)
def test_stored_warm_experts_go_on_shrinking_towards_zero(learner):
    old = ff.AFLH(learner, ff.SquaredError(), 2, warm_start=False)
    old.run(*streams.regression(40, 2))
    model = as_of_version_2(old, warm_start=True)
    assert model.settings["warm_start"] is True
    assert model.predict([0.3, 0.5]) == old.predict([0.3, 0.5])


def test_a_stored_warm_start_that_was_ignored_is_none():
    old = ff.FLH(ff.InvariantONS(bound=1.0), ff.SquaredError(), 2, warm_start=False)
    old.run(*streams.regression(40, 2))
    assert_same_future(as_of_version_2(old, warm_start=True), old, streams.regression(20, 2))


class Mine(ff.Single):
    pass


@pytest.fixture
def two_versions_later(monkeypatch):
    """Pretend that the next version adds 1 to a point, and that the one after doubles it."""

    def step(change):
        def migrate(kind, settings, state):
            assert (kind, settings["dim"]) == ("Single", 1)
            return state | {"point": change(state["point"])}

        return migrate

    monkeypatch.setattr(migrations, "VERSION", VERSION + 2)
    monkeypatch.setitem(migrations.STEPS, VERSION, step(lambda point: point + 1))
    monkeypatch.setitem(migrations.STEPS, VERSION + 1, step(lambda point: 2 * point))


def at_three(kind=ff.Single):
    model = kind(ff.OGD(step=0.5), ff.SquaredDistance(), 1)
    model.update(3.0)
    return model


def test_checkpoints_and_pickles_pass_through_the_chain(two_versions_later, tmp_path):
    at_three().save(tmp_path / "model.flh")
    assert ff.load(tmp_path / "model.flh").predict() == 8
    assert pickle.loads(pickle.dumps(at_three())).predict() == 8
    assert pickle.loads(pickle.dumps(at_three(Mine))).predict() == 8


def test_a_state_that_a_step_cannot_read_is_refused(two_versions_later):
    rebuild, (version, kind, settings, state, notes), _ = at_three().__reduce__()
    del state["point"]
    with pytest.raises(ValueError, match=f"not one of version {VERSION}: KeyError"):
        rebuild(version, kind, settings, state, notes)
