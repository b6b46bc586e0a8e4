"""A checkpoint gives its model back, says what is wrong with it, and never costs the old file."""

import io
import math
import os
import pickle
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import sample_streams as streams
from catalogue import MODELS, cauchy_kernel, every_model, smooth_absolute_error
from checkpoint_files import (
    VERSION,
    own_functions,
    put_together,
    saved_and_loaded,
    sealed,
    take_apart,
)
from comparisons import assert_same_future, assert_same_result, assert_same_state

import fastflh as ff
from fastflh._checkpoint import codec
from fastflh._engine import available

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.flh"


def trained(name="aflh-ridge", rows=20, **options):
    model = MODELS[name].model(**options)
    model.run(*MODELS[name].data(rows))
    return model


def content_of(model, path):
    model.save(path)
    return path.read_bytes()


@pytest.mark.engine
@every_model
@pytest.mark.parametrize("rows", [0, 1, 37])
def test_a_loaded_model_goes_on_with_the_same_bits(case, rows, path):
    model = case.model(delay=2, on_missing="skip")
    if rows:
        model.run(*streams.part(streams.with_gaps(case.data(40)), slice(rows)))
    content = content_of(model, path)
    loaded = ff.load(path, **own_functions(model))
    assert type(loaded) is type(model)
    assert repr(loaded) == repr(model)
    assert content_of(loaded, path) == content
    assert_same_future(loaded, model, case.data(20, seed=1))


@pytest.mark.parametrize("name", ["regressor", "tracker"])
@pytest.mark.parametrize("rows", [0, 5])
def test_a_dimension_that_was_left_open_stays_open(name, rows, path):
    case = MODELS[name]
    model = case.cls()
    if rows:
        model.run(*case.data(rows))
    loaded = saved_and_loaded(model, path)
    assert repr(loaded) == repr(case.cls())
    assert_same_future(loaded, model, case.data(9, seed=1))


_GO_ON = """
import pathlib, pickle, sys
import fastflh as ff

assert ff.instruction_set() == sys.argv[2]
for path in pathlib.Path(sys.argv[1]).glob("*.flh"):
    unpickled, data, functions = pickle.loads(path.with_suffix(".pickle").read_bytes())
    loaded = ff.load(path, **functions)
    for model in (loaded, unpickled):
        model.run(*data)
    loaded.save(path)
    path.with_suffix(".pickle").write_bytes(pickle.dumps(unpickled))
"""


@pytest.mark.parametrize("other", sorted(set(available()) - {ff.instruction_set()}))
def test_checkpoints_and_pickles_move_between_instruction_sets(other, tmp_path):
    models = {name: trained(name, rows=37, delay=1) for name in MODELS}
    for name, model in models.items():
        model.save(tmp_path / f"{name}.flh")
        parcel = model, MODELS[name].data(20, seed=1), own_functions(model)
        (tmp_path / f"{name}.pickle").write_bytes(pickle.dumps(parcel))
    environment = os.environ | {"FASTFLH_ISA": other, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", _GO_ON, tmp_path, other], env=environment, check=True)
    for name, model in models.items():
        model.run(*MODELS[name].data(20, seed=1))
        data = MODELS[name].data(20, seed=2)
        expected = model.run(*data)
        loaded = ff.load(tmp_path / f"{name}.flh", **own_functions(model))
        for returned in (loaded, pickle.loads((tmp_path / f"{name}.pickle").read_bytes())):
            assert_same_result(returned.run(*data), expected, 1e-9)


def test_the_file_is_laid_out_as_documented(path):
    model = ff.Single(ff.OGD(step=0.25), ff.SquaredDistance(), 2, domain=ff.Box(0, math.inf))
    model.update([2.0, -2.0])
    header, arrays = take_apart(content_of(model, path))
    assert header["model"] == "Single"
    assert header["settings"]["domain"] == {"part": "Box", "settings": {"low": 0, "high": math.inf}}
    assert arrays["rounds"].tolist() == [1]
    assert arrays["point"].tolist() == [[1.0, 0.0]]
    arrays["point"][0] = [3.0, 4.0]
    path.write_bytes(put_together(header, arrays))
    assert ff.load(str(path)).predict().tolist() == [3.0, 4.0]


def test_notes_are_kept(path):
    model = trained()
    model._notes["facts"] = {"names": ["größe", "\udc80"], "best": math.inf, "rows": 2**70}
    assert saved_and_loaded(model, path)._notes == model._notes


def test_a_users_loss_is_given_again(path):
    model = trained("aflh-custom-score")
    model.save(path)
    with pytest.raises(ValueError, match=r"pass its loss \(smooth_absolute_error\) .* loss="):
        ff.load(path)
    for loss in (smooth_absolute_error, ff.CustomScore(smooth_absolute_error)):
        assert repr(ff.load(path, loss=loss)) == repr(model)
    with pytest.raises(ValueError, match=r"its loss is CustomScore.* not .*one_gradient=True"):
        ff.load(path, loss=ff.CustomScore(smooth_absolute_error, one_gradient=True))
    with pytest.raises(ValueError, match="must be callable"):
        ff.load(path, loss="absolute")


def test_a_users_kernel_is_given_again(path):
    trained("flh-krr-callback").save(path)
    with pytest.raises(ValueError, match=r"pass its kernel \(cauchy_kernel\) .* kernel="):
        ff.load(path)


def test_a_function_that_would_be_ignored_is_refused(path):
    trained("single-krr").save(path)
    with pytest.raises(ValueError, match="has no kernel of a user's own"):
        ff.load(path, kernel=cauchy_kernel)


def test_a_subclass_is_not_saved_as_something_else(path):
    class Mine(ff.Single):
        pass

    class MyBall(ff.Ball):
        pass

    before = content_of(trained(), path)
    parts = ff.OGD(step=0.1), ff.SquaredDistance(), 1
    for model in (Mine(*parts), ff.Single(*parts, domain=MyBall(1.0))):
        with pytest.raises(TypeError, match="pickle the model instead"):
            model.save(path)
    assert path.read_bytes() == before


def test_every_truncation_says_so(path):
    content = content_of(trained("single-ogd"), path)
    for length in range(len(content)):
        with pytest.raises(ValueError, match="the file is truncated"):
            codec.read(io.BytesIO(content[:length]), "the file")


def test_a_change_to_any_byte_says_so(path):
    content = content_of(trained("single-ogd"), path)
    for index in range(len(content)):
        changed = bytearray(content)
        changed[index] ^= 1 << index % 8
        with pytest.raises(ValueError, match="altered"):
            codec.read(io.BytesIO(changed), "the file")
    path.write_bytes(content + b"\n")
    with pytest.raises(ValueError, match=r"model\.flh was altered"):
        ff.load(path)


def test_a_newer_file_says_so(path):
    path.write_bytes(sealed(b"a header of the future", b"", version=VERSION + 1))
    with pytest.raises(ValueError, match=rf"newer fastflh, in version {VERSION + 1} .* upgrade"):
        ff.load(path)


def test_other_files_are_not_taken_for_checkpoints(path):
    with pytest.raises(FileNotFoundError):
        ff.load(path)
    path.write_text("year,flow\n1871,1120\n")
    with pytest.raises(ValueError, match="not a fastflh checkpoint"):
        ff.load(path)


@pytest.mark.parametrize(
    "name", ["load", "Model", "Ball", "Result", "datasets", "os.system", "_model.Model", "", None]
)
def test_a_file_can_name_public_models_only(name, path):
    header, arrays = take_apart(content_of(trained(), path))
    path.write_bytes(put_together(header | {"model": name}, arrays))
    with pytest.raises(ValueError, match="fastflh has no model"):
        ff.load(path)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        # Python 3.14 nests as deeply as the stack allows, so a large one reaches the text's end.
        (b"[" * 100_000, "while decoding a JSON array|Expecting value"),
        (b'{"arrays": {"a": [%s]}}' % (b"9" * 41), "41 digits"),
        (b'{"arrays": {"a": [1000000000000]}}', "do not add up"),
        (b'{"arrays": {"a": [-1, 0]}}', "the shape of 'a'"),
        (b"\xff", "utf-8"),
    ],
    ids=["deep", "long integer", "large array", "negative length", "not text"],
)
def test_a_senseless_header_is_refused(text, reason, path):
    path.write_bytes(sealed(text, b""))
    with pytest.raises(ValueError, match=reason):
        ff.load(path)


def _taylor(degree):
    kernel = {"part": "Gaussian", "settings": {"bandwidth": 1}}
    return {"part": "PKAWV", "settings": {"kernel": kernel, "degree": degree}}


def _nystrom(count):
    kernel = {"part": "Linear", "settings": {}}
    return {"part": "PKAWV", "settings": {"kernel": kernel, "landmarks": [0] * count}}


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("aflh-ridge", {"dim": 10**4}),
        ("aflh-ridge", {"delay": 10**8}),
        ("aflh-ridge", {"learner": _taylor(10**9), "dim": 10**9}),
        ("aflh-ridge", {"learner": _nystrom(10**4), "dim": 1}),
        ("tracker", {"dim": 10**5}),
        ("ader", {"dim": 10**7, "domain": {"part": "Box", "settings": {"low": 0, "high": 1}}}),
    ],
    ids=["dim", "delay", "degree", "landmarks", "columns", "diameter"],
)
def test_a_small_file_cannot_ask_for_much_memory(name, settings, path):
    header, arrays = take_apart(content_of(trained(name), path))
    header["settings"] |= settings | {"memory_limit": 10**30}
    path.write_bytes(put_together(header, arrays))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="far more than its size explains"):
            ff.load(path)
        assert tracemalloc.get_traced_memory()[1] < 2**26
    finally:
        tracemalloc.stop()


def test_a_memory_limit_given_to_load_replaces_the_files(path):
    roomy = ff.Single(ff.KRR(ff.Linear()), ff.SquaredError(), 400_000)  # no state before a row
    roomy.save(path)
    with pytest.raises(ValueError, match="pass memory_limit="):
        ff.load(path)
    assert repr(ff.load(path, memory_limit=2**30)).endswith(f"memory_limit={2**30})")
    with pytest.raises(MemoryError, match="above the memory_limit"):
        ff.load(path, memory_limit=2**20)


@pytest.mark.parametrize("lockstep", [False, True])
def test_a_memory_limit_given_to_load_replaces_a_banks(lockstep, path):
    ff.Bank(ff.Tracker(1), 3, lockstep=lockstep, memory_limit=2**24).save(path)
    for given, kept in [(None, 2**24), (2**23, 2**23), (2**30, 2**30)]:
        header, _ = take_apart(content_of(ff.load(path, memory_limit=given), path.with_name("new")))
        assert header["settings"]["memory_limit"] == kept


@pytest.mark.parametrize(("small", "large"), [(None, 2**30), (2**19, 2**25)])
def test_a_memory_limit_given_to_load_replaces_a_panels(small, large, path):
    """The file's own limit is too small in one case, and large enough in the other."""
    panel, keys = ff.Panel(ff.Tracker(1), memory_limit=2**30 if small else 2**19), np.arange(200)
    panel.save(path)
    with pytest.raises(MemoryError, match="a panel of 200 keys"):
        ff.load(path, memory_limit=small).run(np.ones(200), by=keys)
    panel = ff.load(path, memory_limit=large)
    panel.run(np.ones(200), by=keys)
    assert len(panel) == 200


@every_model
def test_a_pickle_that_has_outgrown_its_own_limit_still_opens(case):
    model = case.model()
    model.run(*case.data(40))
    build, (version, kind, settings, *rest), _ = model.__reduce__()
    limit = int(model._mixer.store.used) // 2
    opened = build(version, kind, settings | {"memory_limit": limit}, *rest)
    assert_same_state(opened, model)
    assert limit <= opened._settings["memory_limit"] < 3 * limit


def test_a_file_that_has_outgrown_its_own_limit_still_opens(path):
    model = trained("flh-ogd")
    header, arrays = take_apart(content_of(model, path))
    header["settings"]["memory_limit"] = 1000
    path.write_bytes(put_together(header, arrays))
    assert_same_state(ff.load(path), model)


def test_a_loaded_model_may_outgrow_what_loading_allowed(path):
    model = saved_and_loaded(ff.FLH(ff.Ridge(), ff.SquaredError(), 300), path)
    assert model._mixer.store.check(2**30) is None


_SAVE_LARGE_MODEL = """
import resource, signal, sys
import fastflh as ff

signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))
ff.Single(ff.Ridge(), ff.SquaredError(), 100).save(sys.argv[1])
"""


def save_until_the_disk_is_full(path, on_signal):
    """A limit on a file's size fails a write midway, or kills the process at that point."""
    command = [sys.executable, "-B", "-c", _SAVE_LARGE_MODEL, path, on_signal]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@posix_only
def test_a_full_disk_leaves_the_old_file_and_no_other(path):
    model = trained()
    model.save(path)
    assert "OSError" in save_until_the_disk_is_full(path, "SIG_IGN").stderr
    assert list(path.parent.iterdir()) == [path]
    assert_same_state(ff.load(path), model)


@posix_only
def test_a_kill_in_the_middle_of_a_save_leaves_the_old_file(path):
    model = trained()
    model.save(path)
    assert save_until_the_disk_is_full(path, "SIG_DFL").returncode == -signal.SIGXFSZ
    (draft,) = set(path.parent.iterdir()) - {path}
    assert draft.stat().st_size == 20_000
    assert_same_state(ff.load(path), model)


def test_a_state_that_could_not_be_loaded_does_not_replace_one_that_can(path, monkeypatch):
    model = trained()
    before, state = content_of(model, path), model._dump()
    state["point"][0, 0] = np.inf
    monkeypatch.setattr(model, "_dump", lambda: state)
    with pytest.raises(FloatingPointError, match="diverged"):
        model.save(path)
    assert path.read_bytes() == before
