"""Print the figures of docs/benchmarks.md. Name sections to run only those.

Run it with one BLAS thread, and with nothing else running.
"""

import time
import tracemalloc
from functools import partial

import numpy as np
import padasip
import scipy.linalg
import textbook
from timing import run_sections, seconds, side_by_side
from workloads import HEADLINE, OGD, REGRESSION_LEARNERS, Workload, eight_regimes, regression_runner

import fastflh as ff
from fastflh import reference


def report(name, rounds, ours, theirs, *, same_answers=True, repeats=7):
    if same_answers:
        np.testing.assert_allclose(ours(), theirs(), rtol=0, atol=1e-8)
    our_time, their_time, ratio = side_by_side(ours, theirs, repeats=repeats)
    print(
        f"{name:44}{our_time / rounds * 1e9:10,.0f} ns against{their_time / rounds * 1e9:10,.0f}:"
        f" {ratio:.2f} times the time, {1 / ratio:.1f} times the speed"
    )


def numba():
    """The engine against numba loops, per round."""
    for workload in HEADLINE:
        report(str(workload), workload.rounds, workload.runner(), workload.numba_runner())


def twins():
    """The engine against the pure-Python reference."""
    for learner in ("OGD", "ONS"):
        workload = Workload("AFLH", learner, 8, 2_000)
        report(str(workload), 2_000, workload.runner(), workload.runner(reference), repeats=3)


def laziness():
    """Lazy FLH against the eager form, with automatic zeta and warm starts."""
    tracking, regression = (OGD, ff.SquaredDistance(), 1), (ff.Ridge(), ff.SquaredError(), 4)
    (spiked,) = eight_regimes(10_000, 1, features=False)
    spiked[-10] = 1000
    for name, parts, data in [
        ("sunspots", tracking, (ff.datasets.sunspots() / 100,)),
        ("eight regimes", tracking, eight_regimes(10_000, 1, features=False)),
        ("eight regimes, Ridge, d = 4", regression, eight_regimes(5_000, 4, features=True)),
        ("a late spike, at a fixed zeta", tracking, (spiked,)),
        ("no change", tracking, (np.random.default_rng(0).normal(size=10_000),)),
    ]:
        options = {"warm_start": True, "zeta": 10.0 if data[0] is spiked else "auto"}
        lazy, eager = (partial(ff.FLH, *parts, **options, lazy=on) for on in (True, False))
        runs = (lambda new=new, data=data: new().run(*data).predictions for new in (lazy, eager))
        rounds, model = len(data[0]), lazy()
        report(name, rounds, *runs)
        model.run(*data)
        print(
            f"  {model._mixer.updates / (rounds * (rounds + 1) / 2):.0%} of the updates; slowest "
            f"step {slowest_step(lazy, data) * 1e6:,.0f} µs against "
            f"{slowest_step(eager, data) * 1e6:,.0f}"
        )


def slowest_step(new_model, data):
    """Take each row's best of five times, which leaves out the host's interruptions."""

    def times(model):
        rows = zip(*data, strict=True)
        return [seconds(partial(model.step, *row), time.perf_counter) for row in rows]

    return np.min([times(new_model()) for _ in range(5)], axis=0).max()


def making():
    """`copy()` of a fresh AFLH against constructing one."""
    new_model, count = Workload("AFLH", "OGD", 1, 0).model, 200
    copy = new_model().copy
    runs = (lambda make=make: [make().rounds for _ in range(count)] for make in (copy, new_model))
    report("AFLH-OGD, d = 1", count, *runs, repeats=101)


def learners():
    """AFLH over each learner, against AFLH over ONS."""
    for dim, rounds in ((4, 100_000), (8, 100_000), (32, 10_000)):
        runs = {
            name: regression_runner(learner, dim, rounds)
            for name, learner in REGRESSION_LEARNERS.items()
        }
        ons = runs.pop("ONS")
        for name, run in runs.items():
            report(f"{name}, d = {dim}", rounds, run, ons, same_answers=False, repeats=11)


def projections():
    """AFLH-ONS with the truth outside the domain, against no domain."""
    learner, rounds = ff.ONS(gamma=0.5, eps=1.0), 20_000
    for domain in (ff.Ball(0.1), ff.Box(-0.05, 0.05), ff.Simplex()):
        constrained = regression_runner(learner, 8, rounds, domain=domain)
        free = regression_runner(learner, 8, rounds)
        report(f"{domain}, d = 8", rounds, constrained, free, same_answers=False)


def rls():
    """Single(Ridge) against a numba RLS and padasip's."""
    for dim, rounds in ((8, 500_000), (32, 100_000), (128, 20_000)):
        data = eight_regimes(rounds, dim, features=True)
        ours = regression_runner(ff.Ridge(), dim, rounds, kind=ff.Single)
        report(f"numba, d = {dim}", rounds, ours, lambda data=data: textbook.rls(*data))
    x, y = eight_regimes(20_000, 8, features=True)
    ours = regression_runner(ff.Ridge(), 8, len(y), kind=ff.Single)

    def padasip_rls():
        return padasip.filters.FilterRLS(8, mu=1.0, eps=1.0, w="zeros").run(y, x)[0]

    report("padasip, d = 8", len(y), ours, padasip_rls)


def kernel():
    """Exact KRR against one Cholesky factorisation of the finished kernel matrix."""
    rounds, gaussian = 5_000, ff.Gaussian(1.0)
    x, y = eight_regimes(rounds, 4, features=True)
    matrix = gaussian(x, x) + np.eye(rounds)

    def cholesky():
        return scipy.linalg.cholesky(matrix, lower=True)

    def new_model():
        return ff.Single(ff.KRR(gaussian), ff.SquaredError(), 4)

    ours, theirs, ratio = side_by_side(
        lambda: new_model().run(x, y), cholesky, repeats=3, clock=time.perf_counter
    )
    print(f"run: {ours:.2f} s against {theirs:.2f} s, {ratio:.2f} times the time")
    model = new_model()
    stepping = seconds(lambda: [model.step(*row) for row in zip(x, y, strict=True)])
    print(f"step: {stepping:.1f} s, reading {8 * rounds**3 / 6 / stepping / 1e9:.1f} GB/s")
    held = held_bytes(new_model, (x, y))
    print(f"memory: {held / 1e6:.0f} MB; the triangle is {4 * rounds**2 / 1e6:.0f} MB")


def scaling():
    """Time and memory as the rounds grow."""
    for rounds in (1_000, 10_000, 100_000):
        workload = Workload("FLH", "OGD", 1, rounds)
        data = workload.data()
        for lazy in (True, False):
            new_model = partial(workload.model, lazy=lazy)
            best = min(seconds(partial(new_model().run, *data)) for _ in range(3))
            held = held_bytes(new_model, data)
            print(f"FLH-OGD  {rounds:11,} rounds, {lazy=}: {best:9.4f} s in all, {held:9,} bytes")
    workload = Workload("AFLH", "OGD", 1, 10_000)
    model, chunk = workload.model(), workload.data()
    for rounds in (10**5, 10**6, 10**7, 10**8):
        times = []
        while model.rounds < rounds:
            times.append(seconds(lambda: model.run(*chunk)))
        print(
            f"AFLH-OGD {rounds:11,} rounds: {min(times) / workload.rounds * 1e9:4.0f} ns a"
            f" round, {len(model.experts())} experts, {held_bytes(model.copy):,} bytes"
        )


def held_bytes(new_model, data=None):
    """Return the memory that a model holds, after it has run the data."""
    tracemalloc.start()
    model = new_model()
    if data is not None:
        model.run(*data)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return held


if __name__ == "__main__":
    run_sections(
        __doc__, [numba, twins, laziness, making, learners, projections, rls, kernel, scaling]
    )
