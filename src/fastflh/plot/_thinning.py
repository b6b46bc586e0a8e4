"""Thinning a long series to what a picture can show."""

import numpy as np
from numpy.typing import NDArray

from .._base.typing import Floats

STRETCHES = 2000


def extremes(values: Floats, positions: NDArray[np.intp] | None = None) -> NDArray[np.intp]:
    """The indices of both ends, and of the lowest and highest value in each of many stretches.

    A line through them looks like the line through all values. Stretches are of equal length in
    `positions`, which increase, so a series that was thinned before can be thinned again.
    """
    count = len(values)
    if count <= 2 * STRETCHES:
        return np.arange(count)
    first, last = (0, count - 1) if positions is None else (positions[0], positions[-1])
    edges = np.linspace(first, last + 1, STRETCHES + 1).astype(np.intp)
    if positions is not None:
        edges = np.unique(np.searchsorted(positions, edges))
    kept = [0, count - 1]
    for start, stop in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True):
        stretch = values[start:stop]
        low, high = stretch.argmin(), stretch.argmax()
        if np.isnan(stretch[low]) and not np.isnan(stretch).all():
            low, high = np.nanargmin(stretch), np.nanargmax(stretch)
        kept += [start + int(low), start + int(high)]
    return np.unique(kept)


def means(values: Floats, stretches: int) -> tuple[NDArray[np.intp], Floats]:
    """The middle index of each of about this many stretches, and the mean of its finite values."""
    length = -(-len(values) // stretches)
    starts, is_finite = np.arange(0, len(values), length), np.isfinite(values)
    totals = np.add.reduceat(np.where(is_finite, values, 0.0), starts)
    counts = np.add.reduceat(is_finite, starts, dtype=np.intp)
    middles = np.minimum(starts + length // 2, len(values) - 1)
    return middles, totals / np.where(counts > 0, counts, np.nan)
