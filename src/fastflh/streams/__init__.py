"""Seeded streams of simulated data, each with the comparator that made it.

The comparator is the truth behind the noise, against which `fastflh.regret` measures an algorithm.
`Stream` describes the settings and methods that the kinds share.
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
