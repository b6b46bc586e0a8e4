"""The regression benchmarks. To add one, add it to CASES and save a new baseline."""

import itertools
import pickle
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from costly import COSTLY
from many import PATHS, episodes, panel_and_model, shared_and_separate
from ticking import TICKERS
from workloads import (
    BINDING_DOMAINS,
    LAYERED,
    OGD,
    ONS,
    PROJECTING_ONS,
    READY_MADE,
    REGRESSION_LEARNERS,
    REGRET_MEASURES,
    Workload,
    eight_regimes,
    ready_made_data,
)

import fastflh as ff

Run = Callable[[], object]


class Case(NamedTuple):
    """`prepare()` makes the data, and returns a function that sets up one run to be timed."""

    group: str  # the cases of a group share a table
    prepare: Callable[[], Callable[[], Run]]


def whole_run(group, new_model, new_data):
    def prepare():
        data = new_data()
        return lambda: partial(new_model().run, *data)

    return Case(group, prepare)


def repeated(group, new_run):
    """Return a case whose runs go on from one another."""

    def prepare():
        run = new_run()
        return lambda: run

    return Case(group, prepare)


def regression(group, kind, learner, dim, rounds, **options):
    new_model = partial(kind, learner, ff.SquaredError(), dim, **options)
    return whole_run(group, new_model, partial(eight_regimes, rounds, dim, features=True))


def flh_against_aflh():
    shapes = [("OGD", 1), ("OGD", 16), ("ONS", 4), ("ONS", 16)]
    for (learner, dim), rounds, kind in itertools.product(shapes, [300, 3_000], ["FLH", "AFLH"]):
        workload = Workload(kind, learner, dim, rounds)
        group = f"FLH against AFLH: {learner}, d = {dim}"
        yield f"flh_against_aflh-{workload}", whole_run(group, workload.model, workload.data)


def self_tuning():
    group = "the defaults: automatic zeta, warm starts and hand-over"
    for name, kind in {
        "FLH": ff.FLH,
        "eager_FLH": partial(ff.FLH, lazy=False),
        "AFLH": ff.AFLH,
    }.items():
        new_data = partial(eight_regimes, 5_000, 1, features=False)
        new_model = partial(kind, OGD, ff.SquaredDistance(), 1)
        yield f"self_tuning-{name}-OGD", whole_run(group, new_model, new_data)
        yield f"self_tuning-{name}-ONS", regression(group, kind, ONS, 4, 2_000)


def losses():
    for loss in (ff.SquaredError(), ff.Absolute(), ff.Pinball(0.9)):
        new_model = partial(ff.AFLH, ff.OGD(step=0.5, decay=True), loss, 4)
        new_data = partial(eight_regimes, 20_000, 4, features=True)
        yield f"losses-{type(loss).__name__}", whole_run("AFLH-OGD by loss", new_model, new_data)
    new_model = partial(ff.AFLH, ff.OGD(step=0.5, decay=True), ff.Logistic(), 8)
    new_data = partial(ready_made_data, ff.Classifier, 20_000)
    yield "losses-Logistic", whole_run("AFLH-OGD by loss", new_model, new_data)


def late_labels():
    def timed(new_model, new_data, wait, is_random):
        data = new_data()
        rows = np.arange(len(data[0]), dtype=np.float64)
        waits = np.random.default_rng(0).exponential(wait, len(rows)) if is_random else wait
        known_at = rows + waits + 1
        return lambda: partial(new_model().run, *data, time=rows, known_at=known_at)

    for name, (kind, *parts) in {
        "OGD": (ff.AFLH, OGD, ff.SquaredDistance(), 1),
        "Ridge": (ff.AFLH, ff.Ridge(), ff.SquaredError(), 4),
        "Regressor": (ff.Regressor, 4),
    }.items():
        for wait in (50, 100_000):
            group, features = f"late labels: {name}, {wait:,} waiting", name != "OGD"
            new_model, title = partial(kind, *parts), f"late-{name}-{wait}"
            rounds = max(50_000, 3 * wait)
            new_data = partial(eight_regimes, rounds, parts[-1], features=features)
            yield f"{title}-delay", whole_run(group, partial(new_model, delay=wait), new_data)
            for form in ("horizon", "random"):
                case = Case(group, partial(timed, new_model, new_data, wait, form == "random"))
                yield f"{title}-{form}", case


def learners():
    for dim, rounds in [(8, 20_000), (32, 3_000)]:
        for name, learner in REGRESSION_LEARNERS.items():
            group = f"AFLH over each learner: d = {dim}"
            yield f"learners-{name}-d{dim}", regression(group, ff.AFLH, learner, dim, rounds)
    for domain in BINDING_DOMAINS:
        case = regression("projections", ff.AFLH, PROJECTING_ONS, 8, 2_000, domain=domain)
        yield f"projection-{type(domain).__name__}", case


def costly_experts():
    for case in COSTLY:
        yield f"costly-{case}", whole_run("costly experts", case.model, case.data)
    new_data = partial(eight_regimes, 100, 2_000, features=False)
    yield "costly-Tracker-d2000", whole_run("costly experts", ff.Tracker, new_data)


def lone_learners():
    for dim in (8, 32, 128):
        yield f"ridge-d{dim}", regression("Single(Ridge)", ff.Single, ff.Ridge(), dim, 5_000)
    for learner in (ff.KRR(ff.Gaussian(1.0)), ff.PKAWV(ff.Gaussian(1.0), degree=8)):
        case = regression("kernels", ff.Single, learner, 2, 1_000)
        yield f"kernel-{type(learner).__name__}", case

    def relatives():
        return (np.exp(0.02 * np.random.default_rng(0).normal(size=(1_000, 36))),)

    new_model = partial(ff.Single, ff.PortfolioONS(), ff.LogWealth(), 36)
    yield "portfolio", whole_run("portfolio", new_model, relatives)


def ready_made():
    def case(group, kind, **options):
        rounds = 500 if kind is ff.KernelRegressor else 10_000 // options.get("horizon", 1)
        return whole_run(group, partial(kind, **options), partial(ready_made_data, kind, rounds))

    for kind, delay in [*((kind, 0) for kind in READY_MADE), (ff.Regressor, 5)]:
        yield (
            f"ready_made-{kind.__name__}-delay{delay}",
            case("ready-made models", kind, delay=delay),
        )
    for name, (kind, options) in LAYERED.items():
        yield f"layers-{name}", case("layers", kind, **options)


def simulation():
    def sweep():
        workload = Workload("AFLH", "ONS", 8, 2_000)
        return partial(ff.sweep, [workload.model()], [workload.data()] * 8, threads=1)

    for ticker, feed in itertools.product(TICKERS, ["stepper", "numba_stepper"]):
        name = f"ticks-{ticker.name}-d{ticker.dim}-{feed}"
        yield name, repeated(f"ticks: {ticker}", getattr(ticker, feed))
    yield "sweep", repeated("sweep", sweep)


def many_streams():
    for paths in PATHS:
        paths, group = paths._replace(rounds=200), f"400 paths: {paths}"
        name = f"bank-{paths.name}-d{paths.dim}"
        yield f"{name}-run", repeated(group, paths.runner)
        yield f"{name}-step", repeated(group, paths.stepper)
        yield f"{name}-episodes", repeated(group, partial(episodes, paths, 0.3))
        yield f"{name}-separate", repeated(group, partial(paths.stepper, lockstep=False))
    yield "shared_features", repeated("36 targets", lambda: shared_and_separate(ff.AFLH, 2_000)[0])
    yield "panel", repeated("100 keys", lambda: panel_and_model(20_000, 100)[0])


def housekeeping():
    workload = Workload("AFLH", "ONS", 8, 5_000)

    def round_trip():
        model = workload.model()
        model.run(*workload.data())
        return lambda: pickle.loads(pickle.dumps(model))

    group = "making and copying"
    yield "construct", repeated(group, lambda: workload.model)
    yield "copy", repeated(group, lambda: workload.model().copy)
    yield "pickle", repeated(group, round_trip)


def regret():
    def measurement(measure):
        sample = ff.streams.RandomWalk(50_000).sample()
        return partial(measure, np.roll(sample.y, 1), sample)

    for name, measure in REGRET_MEASURES.items():
        yield f"regret-{name}", repeated("regret", partial(measurement, measure))


CASES = {
    name: case
    for family in (
        flh_against_aflh,
        self_tuning,
        losses,
        late_labels,
        learners,
        costly_experts,
        lone_learners,
        ready_made,
        simulation,
        many_streams,
        housekeeping,
        regret,
    )
    for name, case in family()
}
