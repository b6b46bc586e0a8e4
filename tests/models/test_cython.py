"""A module that cimports the installed package gets the bits and the errors of Python."""

import importlib.util
import os
import re
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from places import ROOT

import fastflh as ff

pytest.importorskip("Cython")
pytestmark = pytest.mark.slow

LOOPS = """
def regress(model, const double[:, :] X, double[::1] y, double[:, ::1] out):
    cdef Py_ssize_t t
    with nogil:
        for t in range(len(y)):
            fastflh.predict(model, X[t], &out[t, 0])
            fastflh.update(model, X[t], y[t], weight=2.0)
            fastflh.step(model, X[t], y[t], &out[t, 1])

def track(model, double[:, :] Y, double[:, ::1] out):
    cdef Py_ssize_t t
    with nogil:
        for t in range(len(Y)):
            fastflh.step(model, NULL, Y[t], out[t], weight=2.0)

def tick(bank, double[:, :] X, double[:] y, double[::1] out, const unsigned char[:] where=None):
    with nogil:
        fastflh.step(bank, X, y, out, weight=1.0, where=where)

def points(bank, double[:, ::1] out):
    with nogil:
        fastflh.predict(bank, NULL, out)
"""


def in_the_manual(language):
    page = (ROOT / "docs" / "compiled-loops.md").read_text("utf-8")
    return re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1]


@pytest.fixture(scope="module")
def loops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cython")
    (folder / "setup.py").write_text(in_the_manual("py"))
    (folder / "loops.pyx").write_text(in_the_manual("cython") + LOOPS)
    command = [sys.executable, "setup.py", "build_ext", "--build-lib", "lib"]
    subprocess.run(command, cwd=folder, env=os.environ | {"CFLAGS": "-O0"}, check=True)
    spec = importlib.util.spec_from_file_location("loops", next((folder / "lib").iterdir()))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def normal(*shape):
    return np.asfortranarray(np.random.default_rng(shape).normal(size=shape))


def test_the_manuals_loop_equals_a_run(loops):
    X, y, out = normal(30, 3), normal(30, 2)[::-1, 0], np.zeros(30)
    loops.chase(ff.Regressor(), X, y, out)
    assert_array_equal(out, ff.Regressor().run(X, y).predictions)


def test_a_model_with_features(loops):
    X, y, out, other = normal(30, 3), normal(30), np.zeros((30, 2)), ff.Regressor()
    loops.regress(ff.Regressor(), X, y, out)
    for x, label, (before, after) in zip(X, y, out, strict=True):
        assert before == other.step(x, label, weight=2.0)
        assert after == other.step(x, label)


def test_a_model_without_features(loops):
    Y, out = normal(30, 3), np.zeros((30, 3))
    loops.track(ff.Tracker(), Y, out)
    assert_array_equal(out, ff.Tracker().run(Y, weight=2.0).predictions)


def test_a_bank(loops):
    bank, other, out = ff.Bank(ff.Regressor(2), 5), ff.Bank(ff.Regressor(2), 5), np.zeros(5)
    for X, y in zip(normal(30, 5, 2), normal(30, 5), strict=True):
        loops.tick(bank, X, y, out)
        assert_array_equal(out, other.step(X, y))


def test_a_mask(loops):
    bank, mask, out = ff.Bank(ff.Regressor(2), 3), np.array([True, False, True]), np.zeros(3)
    loops.tick(bank, normal(3, 2), normal(3), out, mask)
    assert_array_equal(np.isnan(out), ~mask)
    assert [copy.rounds for copy in bank] == [1, 0, 1]


@pytest.mark.parametrize("dim", [None, 2])
def test_bad_arguments_raise_and_change_nothing(loops, dim):
    model, bank = ff.Tracker(dim), ff.Bank(ff.Regressor(dim), 3)
    with pytest.raises(ValueError, match="y is NaN at row 0, column 0"):
        loops.track(model, np.full((1, 2), np.nan), np.zeros((1, 2)))
    with pytest.raises(ValueError, match="out"):
        loops.track(model, np.ones((1, 2)), np.zeros((1, 3)))
    with pytest.raises(ValueError, match="out"):
        loops.tick(bank, normal(3, 2), normal(3), np.zeros(2))
    with pytest.raises(ValueError, match="X"):
        loops.tick(bank, normal(2, 3), normal(3), np.zeros(3))
    with pytest.raises(ValueError, match="out"):
        loops.points(ff.Bank(ff.Tracker(dim), 3), np.zeros((2, 3)))
    with pytest.raises(TypeError, match="expected a model or a bank, not NoneType"):
        loops.track(None, np.ones((1, 2)), np.zeros((1, 2)))
    assert model.rounds == bank[0].rounds == 0
