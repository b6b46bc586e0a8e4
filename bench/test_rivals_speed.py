"""The engine beside the pure-Python reference and numba loops. Making the model is timed too."""

import numpy as np
import pytest
from workloads import HEADLINE, Workload

import fastflh as ff
from fastflh import reference


def measure(benchmark, group, run):
    benchmark.group = group
    predictions = benchmark.pedantic(run, rounds=7, warmup_rounds=1)
    assert np.isfinite(predictions).all()
    return predictions


@pytest.mark.parametrize("library", [ff, reference], ids=["engine", "reference"])
@pytest.mark.parametrize("learner", ["OGD", "ONS"])
def test_engine_against_reference(benchmark, learner, library):
    run = Workload("AFLH", learner, 8, 500).runner(library)
    measure(benchmark, f"engine against reference: {learner}", run)


@pytest.mark.parametrize("contender", ["engine", "numba"])
@pytest.mark.parametrize("workload", HEADLINE, ids=str)
def test_engine_against_numba(benchmark, workload, contender):
    runs = {"engine": workload.runner(), "numba": workload.numba_runner()}
    predictions = measure(benchmark, f"engine against numba: {workload}", runs.pop(contender))
    np.testing.assert_allclose(predictions, runs.popitem()[1](), rtol=0, atol=1e-8)
