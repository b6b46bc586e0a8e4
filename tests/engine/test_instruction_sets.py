"""Choosing a build of the engine, and moving a model from one build to another."""

import os
import pickle
import subprocess
import sys

import catalogue
import pytest
from comparisons import assert_same_result

import fastflh as ff
from fastflh._engine import available

GO_ON = """
import pickle, sys
import fastflh as ff
results = [model.run(*data) for model, data in pickle.load(sys.stdin.buffer)]
pickle.dump((ff.instruction_set(), results), sys.stdout.buffer)
"""


def python_on(instruction_set, code, given=b""):
    # The path lets the child find the catalogue's functions, which some of the models hold.
    changes = {"FASTFLH_ISA": instruction_set, "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, input=given, env=os.environ | changes, capture_output=True)


def test_the_fastest_build_is_chosen_unless_another_is_forced():
    assert available() == [name for name in ("avx512", "avx2", "baseline") if name in available()]
    assert ff.instruction_set() == (os.environ.get("FASTFLH_ISA") or available()[0])


def test_an_unknown_instruction_set_is_refused_with_the_choices():
    message = python_on("avx1024", "import fastflh").stderr.decode()
    assert "ImportError: FASTFLH_ISA" in message
    assert ", ".join(available()) in message


@pytest.mark.parametrize("instruction_set", available())
def test_a_pickled_model_goes_on_under_any_instruction_set(instruction_set):
    cases = (catalogue.MODELS | catalogue.LAYERED).values()
    jobs = [(case.model(delay=2), case.data(30, seed=1)) for case in cases]
    for (model, _), case in zip(jobs, cases, strict=True):
        model.run(*case.data(70))
    child = python_on(instruction_set, GO_ON, pickle.dumps(jobs))
    assert child.returncode == 0, child.stderr.decode()
    chosen, results = pickle.loads(child.stdout)
    assert chosen == instruction_set
    tolerance = 0.0 if chosen == ff.instruction_set() else 1e-8
    for (model, data), result in zip(jobs, results, strict=True):
        assert_same_result(result, model.run(*data), tolerance)
