"""One model and stream, fed in each of the ways that a simulation can feed it."""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np
from workloads import OGD, Workload, eight_regimes

import fastflh as ff


@numba.njit
def step_with_features(model, X, y, out):
    for t in range(len(y)):
        out[t] = model.step(X[t], y[t])


@numba.njit
def step_without(model, Y, out):
    for t in range(len(Y)):
        out[t] = model.step(Y[t])


class Ticker(NamedTuple):
    """Each runner goes on with a model of its own, so that building one is not timed."""

    name: str
    new_model: Callable[[], ff.Model]
    dim: int
    features: bool
    rounds: int = 20_000

    def __str__(self):
        return f"{self.name}, d = {self.dim}"

    def data(self):
        data = eight_regimes(self.rounds, self.dim, features=self.features)
        return data if self.features or self.dim > 1 else (data[0].ravel(),)

    def rows(self):
        """Return the arguments of each `step`, with lone numbers as floats."""
        columns = (table.tolist() if table.ndim == 1 else table for table in self.data())
        return list(zip(*columns, strict=True))

    def runner(self):
        model, data = self.new_model(), self.data()
        return lambda: model.run(*data).predictions

    def stepper(self):
        step, rows = self.new_model().step, self.rows()

        def with_features():
            for x, y in rows:
                step(x, y)

        def without():
            for (y,) in rows:
                step(y)

        return with_features if self.features else without

    def numba_stepper(self):
        model, data = self.new_model(), self.data()
        loop, out = step_with_features if self.features else step_without, np.empty_like(data[-1])
        return lambda: loop(model, *data, out)


TICKERS = [
    Ticker("Single-OGD", lambda: ff.Single(OGD, ff.SquaredDistance(), 1), 1, False),
    Ticker("AFLH-OGD", Workload("AFLH", "OGD", 1, 0).model, 1, False),
    Ticker("AFLH-OGD", Workload("AFLH", "OGD", 8, 0).model, 8, False),
    Ticker("Single-Ridge", lambda: ff.Single(ff.Ridge(), ff.SquaredError(), 8), 8, True),
    Ticker("AFLH-ONS", Workload("AFLH", "ONS", 8, 0).model, 8, True),
    Ticker("Regressor", lambda: ff.Regressor(4), 4, True),
]
