"""Many paths, and a long table, fed in each of the ways that the benchmarks compare."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import textbook
from workloads import EPS, GAMMA, ZETA, Workload, eight_regimes

import fastflh as ff


class Paths(NamedTuple):
    """Each runner makes a new bank, so that building one is timed too."""

    name: str
    model: ff.Model
    by_hand: Callable[..., np.ndarray]  # one path's predictions, in numba
    dim: int
    features: bool
    rounds: int = 2_000
    copies: int = 400

    def __str__(self):
        return f"{self.name}, d = {self.dim}"

    @property
    def cells(self):
        return self.rounds * self.copies

    def data(self):
        """The copies meet the same regimes, each with its own features and noise."""
        data = eight_regimes(self.cells, self.dim, features=self.features)
        return [table.reshape(self.rounds, self.copies, *table.shape[1:]) for table in data]

    def bank(self, lockstep=True):
        return ff.Bank(self.model, self.copies, lockstep=lockstep)

    def runner(self, threads=1):
        data = self.data()
        return lambda: self.bank().run(*data, threads=threads).predictions

    def stepper(self, lockstep=True):
        ticks = list(zip(*self.data(), strict=True))

        def run():
            step = self.bank(lockstep).step
            return [step(*tick) for tick in ticks]

        return run

    def numba_runner(self):
        paths = list(zip(*(table.swapaxes(0, 1).copy() for table in self.data()), strict=True))
        return lambda: [self.by_hand(*path) for path in paths]


def _aflh_ons(dim, rounds):
    by_hand = partial(textbook.flh_ons, zeta=ZETA, gamma=GAMMA, eps=EPS, prune=True)
    return Paths("AFLH-ONS", Workload("AFLH", "ONS", dim, 0).model(), by_hand, dim, True, rounds)


_AFLH_OGD = Workload("AFLH", "OGD", 1, 0).model()
PATHS = [
    Paths("AFLH-OGD", _AFLH_OGD, partial(textbook.flh_ogd, zeta=ZETA, prune=True), 1, False),
    _aflh_ons(4, 2_000),
    _aflh_ons(8, 1_000),
    Paths("Single-Ridge", ff.Single(ff.Ridge(), ff.SquaredError(), 4), textbook.rls, 4, True),
]


def episodes(paths, arrivals):
    """Return a loop in which rows arrive at random, and one episode in 200 ends at each tick."""
    random, shape = np.random.default_rng(0), (paths.rounds, paths.copies)
    masks = random.random(shape) < arrivals, random.random(shape) < 0.005
    ticks = list(zip(*masks, *paths.data(), strict=True))

    def run():
        bank = paths.bank()
        for arrived, ended, *row in ticks:
            bank.step(*row, where=arrived)
            bank.reset(where=ended)

    return run


def shared_and_separate(kind, rounds, dim=8, targets=36):
    """Return a bank's run on features that all targets share, and a run for each target."""
    random, model = np.random.default_rng(0), kind(ff.Ridge(), ff.SquaredError(), dim)
    X = random.uniform(-1, 1, (rounds, dim))
    Y = X @ random.normal(size=(dim, targets)) + 0.1 * random.normal(size=(rounds, targets))
    columns = Y.T.copy()
    return (
        lambda: ff.Bank(model, targets).run(X, Y, threads=1).predictions,
        lambda: [model.copy().run(X, y).predictions for y in columns],
    )


def panel_and_model(rounds, keys):
    """Return a panel's run on interleaved keys, and one model's on the same rows."""
    data = eight_regimes(rounds, 4, features=True)
    by = np.random.default_rng(0).integers(keys, size=rounds)
    return (
        lambda: ff.Panel(ff.Regressor(4)).run(*data, by=by, threads=1),
        lambda: ff.Regressor(4).run(*data),
    )
