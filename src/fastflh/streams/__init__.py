"""Seeded streams of simulated data, each with the comparator that made it.

A stream holds settings and no data, so it is cheap to pickle and can be read any number of times.
`sample()` makes all of it, and `chunks(size)` makes the same numbers a piece at a time.
"""

from .._base.description import publish as _publish
from ._functions import DriftingFunction, GaussianProcess
from ._points import Doppler, GivenVariation, Jumps, RandomWalk, SmoothDrift, Still
from ._stream import Sample, Stream

__all__ = [
    "Doppler",
    "DriftingFunction",
    "GaussianProcess",
    "GivenVariation",
    "Jumps",
    "RandomWalk",
    "Sample",
    "SmoothDrift",
    "Still",
    "Stream",
]

_publish(__name__)
