"""One model and stream, fed in each of the ways that a simulation can feed it."""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np
from workloads import OGD, Workload, eight_regimes

import fastflh as ff


@numba.njit
def step_through(model, X, Y, out):
    for t in range(len(Y)):
        x, y, p = X[t], Y[t], out[t]
        status = model.step(model.state, x.ctypes, x.size, y.ctypes, y.size, 1.0, p.ctypes, p.size)
        if status != ff.Status.OK:
            return status
    return 0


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
        pointers, data = self.new_model().ctypes, self.data()
        X = data[0] if self.features else np.empty((self.rounds, 0))
        Y = data[-1].reshape(self.rounds, -1)
        out = np.empty_like(Y)
        return lambda: pointers.check(step_through(pointers, X, Y, out))


TICKERS = [
    Ticker("Single-OGD", lambda: ff.Single(OGD, ff.SquaredDistance(), 1), 1, False),
    Ticker("AFLH-OGD", Workload("AFLH", "OGD", 1, 0).model, 1, False),
    Ticker("AFLH-OGD", Workload("AFLH", "OGD", 8, 0).model, 8, False),
    Ticker("Single-Ridge", lambda: ff.Single(ff.Ridge(), ff.SquaredError(), 8), 8, True),
    Ticker("AFLH-ONS", Workload("AFLH", "ONS", 8, 0).model, 8, True),
    Ticker("Regressor", lambda: ff.Regressor(4), 4, True),
]
