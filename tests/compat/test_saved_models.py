"""What an earlier release stored must load, and go on as if it had never stopped.

Each archive in saved/ holds a checkpoint and a pickle of one model of the catalogue, the rows that
it had learned, and rows to go on with. Never rewrite one: if it stops loading, fix the loader.
Running this file writes the archives that are missing.
"""

import io
import pickle
import zipfile

import numpy as np
import pytest
import sample_streams as streams
from catalogue import MODELS
from checkpoint_files import own_functions
from comparisons import assert_same_result, assert_same_state
from places import SAVED

import fastflh as ff
from fastflh._storage import checkpoint

pytestmark = pytest.mark.engine

FOLDER = SAVED
ARCHIVES = {path.stem: path for path in sorted(FOLDER.glob("*.zip"))}
OPTIONS = {"delay": 1}


def test_no_model_lacks_an_archive():
    assert ARCHIVES.keys() == MODELS.keys(), "run tests/compat/test_saved_models.py to add one"


@pytest.mark.parametrize("name", ARCHIVES)
def test_a_stored_model_goes_on_as_its_twin_does(name, tmp_path):
    case = MODELS[name]
    with zipfile.ZipFile(ARCHIVES[name]) as archive:
        archive.extractall(tmp_path)
    past, future = (_arrays(tmp_path / f"{which}.npz") for which in ("past", "future"))
    twin = case.twin(**OPTIONS)
    twin.run(*past)
    expected = twin.run(*future)
    for model in (
        ff.load(tmp_path / "model.flh", **own_functions(case.model())),
        pickle.loads((tmp_path / "model.pickle").read_bytes()),
    ):
        assert repr(model) == repr(case.model(**OPTIONS))
        assert_same_result(model.run(*future), expected, 1e-8)
        assert_same_state(model, twin, 1e-8)


def _arrays(path):
    with np.load(path) as arrays:
        return list(arrays.values())


def _write_archive(name):
    learned = 21  # KernelRegressor's filters start after 32 rows, and then take megabytes
    model, data = MODELS[name].model(**OPTIONS), MODELS[name].data(learned + 40)
    past, future = streams.part(data, slice(learned)), streams.part(data, slice(learned, None))
    model.run(*past)
    files = {file: io.BytesIO() for file in ("model.flh", "model.pickle", "past.npz", "future.npz")}
    checkpoint.write(model, files["model.flh"])
    pickle.dump(model, files["model.pickle"], protocol=4)
    np.savez(files["past.npz"], *past)
    np.savez(files["future.npz"], *future)
    with zipfile.ZipFile(FOLDER / f"{name}.zip", "x") as archive:
        for file, content in files.items():
            archive.writestr(zipfile.ZipInfo(file), content.getvalue(), zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    for missing in MODELS.keys() - ARCHIVES.keys():
        _write_archive(missing)
