"""What the releases' pickles of ready-made models hold, and how it becomes today's stages.

Those pickles name this module, so it cannot be renamed.
"""

import math
from typing import Any

import numpy as np

from ._stages import experts, fourier
from ._stages.jumps import Jumps
from ._stages.moments import LabelSpread, MeanSquare, Residuals, Scale, Scales, Steps
from ._stages.regressions import Regression
from ._stages.round import Round
from ._stages.whitening import Whitening


class Released:
    """Takes the attributes of a class that a pickle names, and that is gone."""


Gauge = Filter = Expert = FourierFilters = Released


def take_over(new: Round, old: Any, rounds: int) -> None:
    """Put a state of release 1.0.0 into a fresh round, as the engine's migration does."""
    label = old.label
    if label.last is not None:
        new.scales.rows = rounds
        new.scales.columns = [
            Scale(g.last, g.mean, g.variance, g.changes, False, (g.last, g.last))
            for g in old.features
        ]
        new.scales.stretch_end = max(rounds, 8)
    noise = MeanSquare(label.variance, label.changes)
    new.residuals = Residuals(noise, label.last, label.suspect_streak > 0)
    new.last_residuals, new.last_labels = old.residuals, old.labels
    _copy_filter(new.remainder, old.correction)
    for mixer in (new.combination.mixer, new.combination.late_mixer):
        mixer.regrets = 10 * mixer.weights
    new.blend.slot_share = old.slot_share
    new.blend.experts = [_expert(expert, new.scales) for expert in old.experts]
    _guess_range(new)
    new.settled = getattr(old, "settled", 0)
    if filters := getattr(old, "filters", None):
        new.filters = fourier.FourierFilters(new.scales, filters.level)
        new.filters.means, new.filters.variances = filters.means, filters.variances
        new.filters.age, new.filters.largest_z = 1000, math.inf
        for each, released in zip(new.filters.filters, filters.filters, strict=True):
            _copy_filter(each, released)


def upgrade(own: Round, horizon: int) -> None:
    """Give a round of release 1.1.0 today's stages, as the engine's migration does."""
    old, size = vars(own.residuals), 1 + len(own.scales.columns)
    noise = MeanSquare(old["variance"], old["changes"])
    own.residuals = Residuals(noise, old["last_label"], old["wild_streak"] > 0)
    own.steps, own.whitening = Steps(), Whitening(size)
    own.combination.horizon = horizon
    own.jumps = Jumps(own.fits_line and own.min_window <= 1)
    if vars(own).pop("probation"):
        own.remainder.coef[:] = 0.0
    for plain in own.plains:
        plain.rows *= plain.rows >= min(own.scales.rows / 2, max(100, own.min_window))
    if not 0 <= own.spread.high - own.spread.low < 1e30:
        _guess_range(own)
    if old["jump"] and old["persistence"]:
        (y1, y2, y3), w = own.last_labels, own.remainder.coef
        point = (1 - w[2]) * own.blend.coef
        point[0] += old["jump"] + w[:5] @ [*own.last_residuals, y1, y1 - y2, y2 - y3]
        jumps, square = own.jumps, old["jump"] ** 2
        jumps.filters = [Regression(point, np.eye(size)[0]) for _ in jumps.odds]
        jumps.rows, jumps.noise, jumps.square, jumps.largest = 1, noise.value, square, square
        jumps.weights[0] = jumps.lasting[0] = old["persistence"]
        jumps.odds[0] = 0.1


def _guess_range(own: Round) -> None:
    """Where no range of the labels was kept, take four deviations about the last."""
    own.spread, last = LabelSpread(), own.residuals.last_label
    if last is not None:
        variances = [column.variance for column in own.scales.columns]
        variance = own.residuals.noise.value + float(own.blend.point[1:] ** 2 @ variances)
        low, high = last - 4 * math.sqrt(variance), last + 4 * math.sqrt(variance)
        own.spread = LabelSpread(
            own.fits_line * min(own.scales.rows, 200), last, variance, low, high
        )


def _copy_filter(new: Regression, old: Any) -> None:
    new.coef, new.matrix = old.coef, old.prior * old.matrix


def _expert(old: Any, scales: Scales) -> experts.Expert:
    new = experts.Expert(old.born, old.point, scales)
    new.means[1:], new.spreads, new.matrix = old.means, old.spreads, old.change.matrix
    new.by_birth, new.by_slot = old.by_birth, old.by_slot
    new.regret, new.regret_squares = old.regret, old.regret_squares
    return new
