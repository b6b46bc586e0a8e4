"""What an earlier release stored must load, and go on as that release would have.

Each zip in saved/ holds a checkpoint and a pickle of one model of the catalogue, and rows to go on
with. Each version's archive holds older models, and the predictions of the build that wrote them.
"""

import pickle
import zipfile

import numpy as np
import pytest
import stored
from catalogue import MODELS, READY, textbook
from checkpoint_files import own_functions
from comparisons import assert_same_future
from numpy.testing import assert_allclose, assert_array_equal
from places import SAVED
from stored import arrays, checkpoint_and_pickle, data_in, every_version, files

import fastflh as ff

pytestmark = [pytest.mark.engine, pytest.mark.width]

ZIPS = sorted(path.stem for path in SAVED.glob("*.zip"))


def assert_close(actual, expected):
    """Allow for another instruction set's rounding."""
    assert_allclose(actual, expected, rtol=1e-8, atol=1e-8)


def has_a_new_rule(model):
    """Return whether its automatic rate, or its shrinking, has changed since release 1.1.0."""
    settings = model.settings
    is_warm_vaw = settings.get("warm_start") and isinstance(settings["learner"], ff.VAW | ff.PKAWV)
    is_auto = settings.get("zeta") == "auto" and settings["loss"] != ff.LogWealth()
    return is_warm_vaw or (is_auto and settings["vovk_bound"] is None)


def assert_no_less_accurate(predictions, expected, labels):
    """A model whose method has changed makes the same next prediction, and is no less accurate.

    The margin is for chance: three standard errors of the difference in squared error, and 1%.
    """
    assert_close(predictions[0], expected[0])
    assert_array_equal(np.isnan(predictions), np.isnan(expected))
    assert_no_worse(*(np.ravel(each - labels) ** 2 for each in (predictions, expected)))


def assert_no_worse(now, then):
    chance = 3 * np.nanstd(now - then) / np.sqrt(len(now))
    assert np.nanmean(now) <= 1.01 * np.nanmean(then) + chance


def assert_covers_alike(found, expected):
    """The margin is two points of coverage, and a twentieth of the usual width."""
    assert abs(np.mean(found["p_value"] < 0.1) - np.mean(expected["p_value"] < 0.1)) < 0.02
    ratios = (found["predictions"] - found["low"]) / (expected["predictions"] - expected["low"])
    assert abs(np.median(ratios) - 1) < 0.05


def test_no_class_of_model_lacks_a_stored_file():
    assert {MODELS[name].cls for name in ZIPS} == {case.cls for case in MODELS.values()}


@pytest.mark.parametrize("name", ZIPS)
def test_a_stored_model_goes_on_as_it_did(name, tmp_path):
    case, expected = MODELS[name], arrays(files(1)[f"zips/{name}.npz"])
    with zipfile.ZipFile(SAVED / f"{name}.zip") as archive:
        future = list(arrays(archive.read("future.npz")).values())
        models = checkpoint_and_pickle(archive.read, tmp_path, **own_functions(case.model()))
    for model in models:
        assert repr(model) == repr(case.model(delay=1, **textbook(case.cls) | case.options))
        result = model.run(*future)
        if name in READY:
            assert_no_less_accurate(result.predictions, expected["predictions"], future[-1])
            continue
        if has_a_new_rule(model):
            assert_close(result.predictions[0], expected["predictions"][0])
            assert_no_worse(result.losses, expected["losses"])
            continue
        assert_close(result.predictions, expected["predictions"])
        assert_close(result.losses, expected["losses"])
        assert_close(model.coef, expected["coef"])


@every_version
@pytest.mark.parametrize("name", stored.READY)
def test_a_ready_made_model_with_all_its_state_in_use_goes_on(version, name, tmp_path):
    def content(file):
        return files(version)[f"ready/{name}/{file}"]

    kind, options, _, _ = stored.READY[name]
    expected = arrays(content("next.npz"))
    loaded, unpickled = checkpoint_and_pickle(content, tmp_path)
    for model in (loaded, unpickled):
        assert repr(model) == repr(kind(**options))
        assert model.rounds == expected["rounds"]
        assert_close(model.coef, expected["coef"])
        assert_close(model.window, expected["window"])
        result = model.run(*data_in(expected), weight=expected["weight"])
        assert_no_less_accurate(result.predictions, expected["predictions"], expected["y"])
    assert_same_future(loaded, unpickled, [part[:5] for part in data_in(expected)])


@every_version
@pytest.mark.parametrize("name", ["ready", "composed"])
def test_a_stored_bank_goes_on(version, name):
    bank = pickle.loads(files(version)[f"banks/{name}.pickle"])
    expected = arrays(files(version)[f"banks/{name}.npz"])
    assert (len(bank), bank.label) == (4, name)
    predictions = np.array([bank.step(*tick) for tick in zip(*data_in(expected), strict=True)])
    assert_no_less_accurate(predictions, expected["predictions"], expected["y"])
    if name == "composed":
        assert_close(predictions, expected["predictions"])


@pytest.mark.parametrize("version", stored.VERSIONS[1:])
def test_a_saved_bank_or_panel_goes_on(version, tmp_path):
    """Version 1 could save neither."""
    archive = files(version)
    for name in stored.holders():
        expected = arrays(archive[f"many/{name}/next.npz"])
        content = {file: archive[f"many/{name}/{file}"] for file in ("model.flh", "model.pickle")}
        for holder in checkpoint_and_pickle(content.get, tmp_path):
            predictions = stored.run_holder(holder, data_in(expected))
            if isinstance(holder, ff.Panel) or name == "mixed" or has_a_new_rule(holder[0]):
                assert_no_less_accurate(predictions, expected["predictions"], expected["y"])
            else:
                assert_close(predictions, expected["predictions"])


@pytest.mark.parametrize("version", stored.VERSIONS[1:])
def test_saved_intervals_seasons_and_alarms_go_on(version, tmp_path):
    """Version 1 had none."""
    archive = files(version)
    for name in stored.LAYERED:
        expected = arrays(archive[f"layered/{name}/next.npz"])
        content = {
            file: archive[f"layered/{name}/{file}"] for file in ("model.flh", "model.pickle")
        }
        for model in checkpoint_and_pickle(content.get, tmp_path):
            found = stored.run_layered(model, data_in(expected))
            assert_no_less_accurate(found["predictions"], expected["predictions"], expected["y"])
            if "low" in found:
                assert_covers_alike(found, expected)
            assert len(found["changes"]) <= len(expected["changes"])


@pytest.mark.parametrize("version", stored.VERSIONS[2:])
def test_saved_tickets_times_calendars_and_masked_copies_go_on(version, tmp_path):
    """Version 2 had none."""
    for name, (_, play) in stored.uneven().items():
        expected = arrays(files(version)[f"uneven/{name}/next.npz"])
        content = {f: files(version)[f"uneven/{name}/{f}"] for f in ("model.flh", "model.pickle")}
        for holder in checkpoint_and_pickle(content.get, tmp_path):
            assert_close(play(holder, np.arange(200, 300)), expected["predictions"])


@pytest.mark.parametrize("version", stored.VERSIONS[1:])
def test_a_pickled_learner_of_a_users_own_goes_on(version):
    model = pickle.loads(files(version)["own/learner.pickle"])
    expected = arrays(files(version)["own/learner.npz"])
    assert has_a_new_rule(model)
    predictions = model.run(*data_in(expected)).predictions
    assert_no_less_accurate(predictions, expected["predictions"], expected["y"])


@every_version
@pytest.mark.parametrize("name", ["subclass", "twin", "ready-twin"])
def test_a_stored_subclass_or_reference_goes_on(version, name):
    model = pickle.loads(files(version)[f"others/{name}.pickle"])
    expected = arrays(files(version)[f"others/{name}.npz"])
    if name == "subclass":
        assert (type(model), model.tag) == (stored.Tagged, "EURUSD")
    predictions = model.run(*data_in(expected)).predictions
    assert_no_less_accurate(predictions, expected["predictions"], expected["y"])


def test_an_old_reference_and_an_old_model_of_the_same_rows_go_on_alike():
    """Each has its own migration."""
    future = data_in(arrays(files(1)["others/subclass.npz"]))
    models = (pickle.loads(files(1)[f"others/{n}.pickle"]) for n in ("subclass", "ready-twin"))
    actual, expected = (model.run(*future).predictions for model in models)
    assert_allclose(actual, expected, rtol=1e-7)
