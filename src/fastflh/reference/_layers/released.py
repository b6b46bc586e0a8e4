"""Brings the seasons and intervals in a pickle of release 1.1.0 up to date.

It does to those objects what `_checkpoint/seasons.py` does to the engine's arrays.
"""

import math
from typing import Any

import numpy as np

from .._stages.moments import LabelSpread, MeanSquare
from .band import Band
from .season import Season


def upgraded(season: Season | None, band: Band | None, waiting: list[Any]) -> list[Any]:
    """Change the layers in place, and return their waiting rows."""
    stage = 2 if season else 1
    if season:
        _upgrade_season(season)
    if band:
        band.stage, band.rows, band.is_series = stage, max(band.rows, 40), not len(band.hole_counts)
        band.squares = MeanSquare(math.pi / 2 * band.means[:3].max() ** 2, min(band.errors, 200))
    return [_upgraded_row(row, stage) for row in waiting]


def _upgraded_row(row: Any, stage: int) -> Any:
    seasonal, bounds = row.seasonal, row.bounds
    if seasonal:
        seasonal = seasonal._replace(
            regressors=np.pad(seasonal.regressors, (0, 2)),
            last_leads=np.pad(seasonal.last_leads, (1, 0)),
        )
    if bounds:
        bounds = bounds._replace(
            stage=stage * bounds.stage, scale=bounds.scale if bounds.base else 0
        )
    return row._replace(seasonal=seasonal, bounds=bounds)


def _upgrade_season(season: Season) -> None:
    mixer, correction, filters = season.last_mixer, season.correction, season.filters
    old, last = dict(vars(filters)), season.last_label
    vars(filters).clear()
    vars(filters).update(vars(type(filters)(old["season"])))
    if old["labels"]:
        m, shift = filters.season, -old["phase"]
        filters.rows, filters.due = m * math.ceil(old["labels"] / m), 1e30
        filters.terms[:, :8] = np.roll(old["terms"], shift, axis=0)
        filters.visits = np.roll(old["visits"], shift).astype(float)
        filters.terms[filters.visits == 0] = filters.terms[filters.visits.argmax()]
        filters.was_wild = np.roll(old["was_wild"], shift).tolist()
        filters.levels = np.r_[old["levels"], [last] * 4, [math.log(last) if last > 0 else 0.0] * 4]
        filters.trends[:8], filters.shares[0] = old["trends"], 1.0
        filters.errors, filters.gap = old["errors"], old["gap"]
        filters.wild_streak = old["wild_streak"]
        fitted = np.append(filters.levels[0] + filters.terms[filters.visits > 0, 0], last)
        filters.labels = LabelSpread(low=fitted.min(), high=fitted.max())
    mixer.weights, mixer.regrets = np.pad(mixer.weights, (1, 0)), np.pad(mixer.regrets, (1, 0))
    mixer.squares = np.append(mixer.squares.max(), mixer.squares)
    correction.coef, correction.means = np.pad(correction.coef, (0, 2)), np.zeros(16)
    correction.spreads = np.pad(correction.spreads, (0, 2), "edge")
    correction.matrix = np.pad(correction.matrix, (0, 2)) + np.diag(np.arange(16) >= 14)
