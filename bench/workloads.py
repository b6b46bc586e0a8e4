"""The streams and models that the benchmarks share."""

from typing import NamedTuple

import numpy as np
import textbook

import fastflh as ff
from fastflh import regret

ZETA, GAMMA, EPS = 0.125, 0.125, 64.0
OGD = ff.OGD(strong_convexity=2.0)
ONS = ff.ONS(gamma=GAMMA, eps=EPS)


def eight_regimes(rounds, dim, *, features):
    """Return `(X, y)` or `(Y,)`: a point that jumps seven times, seen through noise."""
    rng = np.random.default_rng(dim)
    regimes = rng.uniform(-1, 1, (8, dim)) / np.sqrt(dim)
    truth = regimes[np.arange(rounds) * 8 // rounds]
    if not features:
        return (truth + 0.1 * rng.normal(size=truth.shape),)
    x = rng.uniform(-1, 1, truth.shape)
    return x, (x * truth).sum(axis=1) + 0.1 * rng.normal(size=rounds)


READY_MADE = [ff.Regressor, ff.Classifier, ff.KernelRegressor, ff.Tracker]
LAYERED = {
    "intervals": (ff.Regressor, {"intervals": True}),
    "changes": (ff.Regressor, {"changes": True}),
    "season": (ff.Tracker, {"season": 24}),
    "horizon": (ff.Tracker, {"horizon": 24}),
}


def ready_made_data(kind, rounds):
    if kind is ff.Tracker:
        return eight_regimes(rounds, 1, features=False)
    x, y = eight_regimes(rounds, 8, features=True)
    return x, y > 0 if kind is ff.Classifier else y


class Workload(NamedTuple):
    """FLH or AFLH, over OGD for tracking or over ONS for regression."""

    schedule: str
    learner: str
    dim: int
    rounds: int

    def __str__(self):
        return f"{self.schedule}-{self.learner}-d{self.dim}-T{self.rounds}"

    def data(self):
        return eight_regimes(self.rounds, self.dim, features=self.learner == "ONS")

    def model(self, library=ff, **options):
        parts = (ONS, ff.SquaredError()) if self.learner == "ONS" else (OGD, ff.SquaredDistance())
        textbook = {"zeta": ZETA, "warm_start": False}  # as the rivals are written
        textbook |= {"retire": "drop"} if self.schedule == "AFLH" else {}
        return getattr(library, self.schedule)(*parts, self.dim, **textbook | options)

    def runner(self, library=ff, **options):
        data = self.data()
        return lambda: self.model(library, **options).run(*data).predictions

    def numba_runner(self):
        data, prune = self.data(), self.schedule == "AFLH"
        if self.learner == "ONS":
            return lambda: textbook.flh_ons(*data, ZETA, GAMMA, EPS, prune)
        return lambda: textbook.flh_ogd(*data, ZETA, prune)


# The truth of `eight_regimes` has a norm near 0.6 and negative coordinates, so it is outside these.
BINDING_DOMAINS = [ff.Ball(0.1), ff.Box(-0.05, 0.05), ff.Simplex()]
PROJECTING_ONS = ff.ONS(gamma=0.5, eps=1.0)

REGRESSION_LEARNERS = {
    "ONS": ONS,
    "Ridge": ff.Ridge(),
    "VAW": ff.VAW(),
    "InvariantONS-reg1": ff.InvariantONS(bound=2.0, reg=1.0),
    "InvariantONS-reg0": ff.InvariantONS(bound=2.0),
}

REGRET_MEASURES = {
    "dynamic": lambda plays, sample: regret.dynamic(plays, sample.path, sample.y),
    "static": lambda plays, sample: regret.static(plays, sample.y),
    "on_intervals": lambda plays, sample: regret.on_intervals(plays, sample.y, 1000),
    "path_variation": lambda plays, sample: regret.path_variation(sample.path),
    "function_variation": lambda plays, sample: regret.function_variation(sample.y, ff.Ball(1)),
    "partition": lambda plays, sample: regret.partition(sample.path, 1.0),
    "best_path": lambda plays, sample: regret.best_path(sample.y[: len(plays) // 100], 10.0),
}


def regression_runner(learner, dim, rounds, *, kind=ff.AFLH, **options):
    data = eight_regimes(rounds, dim, features=True)
    if kind is not ff.Single:
        options["zeta"] = ZETA
    return lambda: kind(learner, ff.SquaredError(), dim, **options).run(*data).predictions
