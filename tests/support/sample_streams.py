"""Seeded streams that change halfway. Each gives the arguments of `run`, as a tuple."""

import numpy as np


def regression(rows, dim, seed=0):
    """Features of norm at most 1, and labels in (-1, 1)."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, dim)) / np.sqrt(dim)
    scores = np.sum(X * _switching(rng, rows, dim), axis=1)
    return X, np.tanh(2 * scores + 0.2 * rng.normal(size=rows))


def classification(rows, dim, seed=0):
    X, y = regression(rows, dim, seed)
    return X, (y > 0).astype(float)


def points(rows, dim, seed=0):
    """Observations with each coordinate in (-1, 1)."""
    rng = np.random.default_rng(seed)
    return (np.tanh(_switching(rng, rows, dim) + 0.5 * rng.normal(size=(rows, dim))),)


def pairs(rows, dim, seed=0):
    """Two numbers a row, whatever the dimension."""
    return points(rows, 2, seed)


def price_relatives(rows, dim, seed=0):
    return (np.exp(points(rows, dim, seed)[0]),)


def row_weights(rows, seed=0):
    """Weights on both sides of 1, with some of exactly 0 and exactly 1."""
    rng = np.random.default_rng([seed, 1])
    return rng.choice([0.0, 1.0, 0.3, 2.5], rows, p=[0.15, 0.25, 0.3, 0.3])


def with_gaps(data, seed=0):
    """Return a copy with NaN in one cell of about a tenth of each array's rows."""
    rng = np.random.default_rng([seed, 2])
    copies = tuple(array.copy() for array in data)
    for array in copies:
        table = array.reshape(len(array), -1)
        rows = rng.choice(len(table), 1 + len(table) // 10, replace=False)
        table[rows, rng.integers(table.shape[1], size=len(rows))] = np.nan
    return copies


def part(data, rows):
    """Return the arguments of `run` for a slice of rows, or of `step` for one row."""
    return tuple(array[rows] for array in data)


def _switching(rng, rows, dim):
    before, after = rng.normal(size=(2, dim))
    return np.where(np.arange(rows)[:, None] < rows // 2, before, after)
