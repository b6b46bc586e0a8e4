"""A stored state passes through each later version's step, in order, wherever it was stored."""

import pickle

import pytest

import fastflh as ff
from fastflh._base.description import VERSION
from fastflh._checkpoint import migrations


def test_every_earlier_version_has_a_step():
    assert sorted(migrations.STEPS) == list(range(1, VERSION))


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
