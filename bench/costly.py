"""Experts that cost much: kernels, wide least squares, domains that bind, and portfolios."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import textbook
import textbook_costly as by_hand
from workloads import EPS, GAMMA, OGD, ONS, ZETA, eight_regimes

import fastflh as ff

BANDWIDTH, DEGREE, RADIUS, LIMIT, BETA, DELTA = 0.5, 12, 0.3, 0.09, 1.0, 0.125
SQUARED, GAUSSIAN = ff.SquaredError(), ff.Gaussian(BANDWIDTH)
FLH = partial(ff.FLH, zeta=ZETA, warm_start=False)  # as the rivals are written
AFLH = partial(ff.AFLH, zeta=ZETA, warm_start=False, retire="drop")


class Costly(NamedTuple):
    name: str
    dim: int
    rounds: int
    make: Callable[..., ff.Model]  # from the dimension
    rival: Callable[..., np.ndarray]

    def __str__(self):
        return f"{self.name}-d{self.dim}"

    def model(self, **options):
        return self.make(self.dim, **options)

    def data(self):
        if "Portfolio" in self.name:
            moves = np.random.default_rng(0).normal(size=(self.rounds, self.dim + 1))
            return (np.exp(0.01 * moves[:, :1] + 0.02 * moves[:, 1:]),)
        return eight_regimes(self.rounds, self.dim, features="OGD" not in self.name)

    def runner(self, **options):
        data = self.data()
        return lambda: self.model(**options).run(*data).predictions

    def numba_runner(self):
        return partial(self.rival, *self.data())


def _pkawv(x, y):
    z = x / BANDWIDTH
    powers = [k for k in itertools.product(range(DEGREE + 1), repeat=2) if sum(k) <= DEGREE]
    roots = np.sqrt([math.factorial(a) * math.factorial(b) for a, b in powers])
    features = np.exp(-0.5 * (z * z).sum(axis=1))[:, None] * (z[:, None] ** powers).prod(axis=2)
    return by_hand.flh_least_squares(np.ascontiguousarray(features / roots), y, ZETA, True)


def _projected(domain, dim, rounds):
    is_ball = isinstance(domain, ff.Ball)
    numbers = {"zeta": ZETA, "gamma": GAMMA, "eps": EPS, "size": RADIUS if is_ball else LIMIT}
    rival = partial(by_hand.aflh_projected_ons, **numbers, is_ball=is_ball)
    make = partial(AFLH, ONS, SQUARED, domain=domain)
    return Costly(f"AFLH-ONS-{type(domain).__name__}", dim, rounds, make, rival)


def _portfolio(dim, rounds):
    make = partial(AFLH, ff.PortfolioONS(beta=BETA, delta=DELTA), ff.LogWealth(), zeta=1.0)
    rival = partial(by_hand.aflh_portfolio, beta=BETA, delta=DELTA)
    return Costly("AFLH-Portfolio", dim, rounds, make, rival)


KAWV = Costly(
    "FLH-KAWV", 2, 300, partial(FLH, ff.KAWV(GAUSSIAN), SQUARED),
    partial(by_hand.flh_kawv, zeta=ZETA, bandwidth=BANDWIDTH),
)  # fmt: skip
RIDGE = Costly(
    "FLH-Ridge", 32, 1_000, partial(FLH, ff.Ridge(), SQUARED),
    partial(by_hand.flh_least_squares, zeta=ZETA, is_vaw=False),
)  # fmt: skip
COSTLY = [
    KAWV,
    Costly("FLH-PKAWV", 2, 500, partial(FLH, ff.PKAWV(GAUSSIAN, degree=DEGREE), SQUARED), _pkawv),
    RIDGE,
    _projected(ff.Ball(RADIUS), 8, 10_000),
    _projected(ff.Ball(RADIUS), 32, 1_000),
    _projected(ff.Box(-LIMIT, LIMIT), 32, 3_000),
    _portfolio(36, 2_000),
    _portfolio(100, 300),
    Costly(
        "AFLH-OGD", 256, 30_000, partial(AFLH, OGD, ff.SquaredDistance()),
        partial(textbook.flh_ogd, zeta=ZETA, prune=True),
    ),
]  # fmt: skip
