"""Columns of the kinds that users engineer, and bursts of bad values, with random settings."""

import numpy as np
from scipy.signal import lfilter


def _events(rng, rows):
    return 1.0 * (rng.random(rows) < 10 ** rng.uniform(-3, -1.3))


def _rows_since(events):
    rows = np.arange(len(events))
    return rows - np.maximum.accumulate(rows * (events > 0))


def _spells(rng, rows):
    """Return 0 and 1 by turns, for some hundreds or thousands of rows each."""
    return np.cumsum(rng.random(rows) < 10 ** rng.uniform(-3.3, -2.3)) % 2


def fading(rng, rows):
    column = lfilter([1.0], [1.0, 10 ** rng.uniform(-2.3, -0.3) - 1], _events(rng, rows))
    return column.round(rng.choice([4, 6, 300]))


def bump(rng, rows):
    period = 10 ** rng.uniform(1.3, 3.7)
    phase = (np.arange(rows) / period + rng.random()) % 1 - 0.5
    return np.exp(-((phase / rng.uniform(0.02, 0.15)) ** 2))


def ramping(rng, rows):
    return _rows_since(_events(rng, rows)) ** rng.choice([0.5, 1.0, 2.0])


def stuck(rng, rows):
    values, is_live = rng.normal(size=rows).cumsum(), _spells(rng, rows)
    if rng.random() < 0.5:
        return values[np.arange(rows) - _rows_since(is_live)]
    return np.where(is_live, values, rng.choice([0.0, -999.0, 1e9]))


def idling(rng, rows):
    return rng.normal(size=rows) * np.where(_spells(rng, rows), 1.0, 10 ** rng.uniform(-12, -2))


def saturating(rng, rows):
    return np.tanh(10 ** rng.uniform(-2, 0) * rng.normal(size=rows).cumsum())


def sparse(rng, rows):
    return _events(rng, rows) * rng.lognormal(0, rng.uniform(0, 2), rows)


def growing(rng, rows):
    wobble = 1 + rng.choice([0, 0.1, 3]) * rng.normal(size=rows)
    return 10 ** np.linspace(-rng.uniform(2, 20), 0, rows) * wobble


def heavy_tailed(rng, rows):
    return rng.standard_t(rng.uniform(1, 3), rows)


COLUMNS = [fading, bump, ramping, stuck, idling, saturating, sparse, growing, heavy_tailed]


def radial_basis(rng, rows):
    """Return Gaussian bumps at even steps through a season."""
    period, count = 10 ** rng.uniform(2, 3.3), rng.integers(4, 13)
    steps = (np.arange(rows)[:, None] / period % 1) * count - np.arange(count) - 0.5
    return np.exp(-0.5 * (steps / rng.uniform(0.3, 1.5)) ** 2)


def burst(rng, usual):
    """Return finite values to take the place of the usual ones."""
    rows, size = len(usual), 10 ** rng.uniform(-25, 25)
    noise = rng.normal(size=usual.shape)
    shapes = [
        np.full(usual.shape, size),
        size * noise,
        size * usual / (1 + np.abs(usual).max()),
        size + usual,
        noise * 10 ** rng.uniform(-25, 25, usual.shape),
        (usual.T * np.geomspace(1, size, rows)).T,
    ]
    return np.clip(shapes[rng.integers(len(shapes))], -1e30, 1e30)
