"""What the first release's pickles of ready-made models hold, and how it becomes today's stages.

Those pickles name this module, so it cannot be renamed.
"""

import math
from typing import Any

from ._stages import experts, fourier
from ._stages.moments import Residuals, Scale, Scales
from ._stages.regressions import Regression
from ._stages.round import Round


class Released:
    """Takes the attributes of a class that a pickle names, and that is gone."""


Gauge = Filter = Expert = FourierFilters = Released


def take_over(new: Round, old: Any, rounds: int) -> None:
    """Put a released state into a fresh round, as the engine's migration does."""
    label = old.label
    if label.last is not None:
        new.scales.rows = rounds
        new.scales.columns = [
            Scale(g.last, g.mean, g.variance, g.changes, g.variance, 1e100, False, (g.last, g.last))
            for g in old.features
        ]
        new.scales.stretch_end = max(rounds, 8)
    new.residuals = Residuals(
        label.last, label.last_deviation, label.variance, label.changes, label.suspect_streak,
        label.quiet_streak,
    )  # fmt: skip
    new.last_residuals, new.last_labels = old.residuals, old.labels
    _copy_filter(new.remainder, old.correction)
    for mixer in (new.combination.mixer, new.combination.late_mixer):
        mixer.regrets = 10 * mixer.weights
    new.spread.low, new.spread.high = -1e30, 1e30
    new.blend.slot_share = old.slot_share
    new.blend.experts = [_expert(expert, new.scales) for expert in old.experts]
    new.settled = getattr(old, "settled", 0)
    if filters := getattr(old, "filters", None):
        new.filters = fourier.FourierFilters(new.scales, filters.level)
        new.filters.means, new.filters.variances = filters.means, filters.variances
        new.filters.age, new.filters.largest_z = 1000, math.inf
        for each, released in zip(new.filters.filters, filters.filters, strict=True):
            _copy_filter(each, released)


def _copy_filter(new: Regression, old: Any) -> None:
    new.coef, new.matrix = old.coef, old.prior * old.matrix


def _expert(old: Any, scales: Scales) -> experts.Expert:
    new = experts.Expert(old.born, old.point, scales)
    new.means[1:], new.spreads, new.matrix = old.means, old.spreads, old.change.matrix
    new.by_birth, new.by_slot = old.by_birth, old.by_slot
    new.regret, new.regret_squares = old.regret, old.regret_squares
    return new
