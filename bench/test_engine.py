"""Whole runs. Each group is one workload, so a table compares like with like."""

import numpy as np
import pytest
from workloads import HEADLINE, REGRESSION_LEARNERS, Workload, regression_runner

import fastflh as ff
from fastflh import reference


def measure(benchmark, group, run):
    benchmark.group = group
    predictions = benchmark.pedantic(run, rounds=7, warmup_rounds=1)
    assert np.isfinite(predictions).all()
    return predictions


@pytest.mark.parametrize("schedule", ["FLH", "AFLH"])
@pytest.mark.parametrize("rounds", [300, 1_000, 3_000])
@pytest.mark.parametrize(("learner", "dim"), [("OGD", 1), ("OGD", 16), ("ONS", 4), ("ONS", 16)])
def test_flh_against_aflh(benchmark, learner, dim, rounds, schedule):
    run = Workload(schedule, learner, dim, rounds).runner()
    measure(benchmark, f"FLH against AFLH: {learner}, d = {dim}", run)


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


@pytest.mark.parametrize("domain", [None, ff.Ball(0.1), ff.Box(-0.05, 0.05), ff.Simplex()], ids=str)
@pytest.mark.parametrize("dim", [4, 16])
def test_active_projection(benchmark, dim, domain):
    # The truth has a norm near 0.6 and negative coordinates, so it is outside every domain.
    run = regression_runner(ff.ONS(gamma=0.5, eps=1.0), dim, 5_000, domain=domain)
    measure(benchmark, f"AFLH-ONS with a projection: d = {dim}", run)


@pytest.mark.parametrize("learner", REGRESSION_LEARNERS)
@pytest.mark.parametrize("dim", [8, 32])
def test_learners(benchmark, dim, learner):
    run = regression_runner(REGRESSION_LEARNERS[learner], dim, 20_000)
    measure(benchmark, f"AFLH over each learner: d = {dim}", run)


@pytest.mark.parametrize("dim", [8, 32, 128])
def test_recursive_least_squares(benchmark, dim):
    measure(benchmark, "Single(Ridge)", regression_runner(ff.Ridge(), dim, 20_000, kind=ff.Single))


@pytest.mark.parametrize(
    "learner", [ff.KRR(ff.Gaussian(1.0)), ff.PKAWV(ff.Gaussian(1.0), degree=8)], ids=str
)
def test_kernel_learners(benchmark, learner):
    measure(benchmark, "kernels", regression_runner(learner, 2, 2_000, kind=ff.Single))


def test_portfolio(benchmark):
    relatives = np.exp(0.02 * np.random.default_rng(0).normal(size=(5_000, 36)))
    parts = ff.PortfolioONS(), ff.LogWealth(), 36
    measure(benchmark, "portfolio", lambda: ff.Single(*parts).run(relatives).predictions)
