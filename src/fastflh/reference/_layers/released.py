"""Brings the seasons, intervals and alarms in a pickle of release 1.1.0 up to date.

It does to those objects what `_checkpoint/` does to the engine's arrays.
"""

import math
from typing import Any

import numpy as np

from .._stages.moments import LabelSpread, MeanSquare
from .._stages.regressions import Regression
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


def with_last_row(
    old: Regression, rho: float, rows: int, noise: float, is_logistic: bool
) -> Regression:
    """Turn a detector's fit on whitened (1, x) into one on (1, x, last x, last y, gap, time)."""
    size, level, slopes = len(old.coef), old.coef[0], old.coef[1:]
    noise, trend_prior = (1.0, 0.0) if is_logistic else (noise, 1e6)
    lag_prior = noise and 1 / (rows * noise)
    new = Regression(
        np.r_[(1 - rho) * level, slopes, -rho * slopes, rho, 0.0, 0.0],
        np.r_[old.spreads**2, old.spreads[1:] ** 2, lag_prior, trend_prior, trend_prior],
    )
    # The covariance is root @ root.T, in units of the priors' spreads.
    root, spreads = np.eye(len(new.coef)), new.spreads
    root[:size, :size] = np.linalg.inv(np.linalg.cholesky(old.matrix)).T
    x, last_x = slice(1, size), slice(size, -3)
    root[0, 0] = max(root[0, 0] * (1 - rho), rows**-0.5 / spreads[0])
    root[0, last_x], root[last_x, last_x] = root[0, x], root[x, x]
    root[np.r_[0, last_x.start : 2 * size - 1], -3] = (
        -old.coef * spreads[-3] / (old.spreads + 1e-300)
    )
    if not is_logistic:
        root[[0, -1], -1] = math.sqrt(12 / rows**3) * np.array([-rows / 2, 1.0]) / spreads[[0, -1]]
    inverse = np.linalg.inv(root)
    new.matrix = inverse.T @ inverse
    return new
