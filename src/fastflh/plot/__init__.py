"""Pictures of a run, imported by `from fastflh import plot`.

Each function draws on `ax`, or on a new matplotlib axes, and returns it. `compare` has two panels,
so it takes a figure. A long line is thinned to the highest and lowest value in each of 2,000
stretches of rows, so ten million rounds draw quickly and no spike is lost.

Needs matplotlib: `pip install "fastflh[plot]"`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.description import publish
from .._base.extras import require
from .._base.typing import Floats, Ints
from ._comparison import compare
from ._drawing import (
    Timeline,
    as_columns,
    as_label,
    axes_or_new,
    finish,
    fit_vertically,
    is_blank,
    legend,
    names_of,
    thinned_line,
)
from ._predictions import predictions
from ._thinning import extremes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .._models.result import Result

__all__ = ["coefficients", "compare", "predictions", "regret", "timing", "weights"]

_WEIGHT_COLUMNS, _WEIGHT_ROWS = 600, 150


def coefficients(
    result: Result,
    *,
    names: Sequence[str] | None = None,
    time: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each coefficient over time. `time` and `ax` are as in `plot.predictions`.

    Args:
        result: that of a run with `record="coef"`.
        names: one for each coefficient, by default a frame's columns.

    Examples:
        >>> from fastflh import plot
        >>> X, y = ff.streams.Jumps(500, 2, features=True).sample().data
        >>> result = ff.Regressor().run(X, y, record="coef")
        >>> plot.coefficients(result, names=["market", "oil"]).figure.savefig("coefficients.png")
    """
    coef = _recorded(result, "coef")
    values = as_columns(coef, "coef")
    names = names_of(coef, values.shape[1], "coef") if names is None else list(map(as_label, names))
    if len(names) != values.shape[1]:
        raise ValueError(f"there are {values.shape[1]} coefficients, but {len(names)} names")
    timeline = Timeline(len(result.losses), time, result.losses)
    ax = axes_or_new(ax)
    rows, fits = np.asarray(result.recorded_rows), is_blank(ax)
    for name, column in zip(names, values.T, strict=True):
        kept = extremes(column)
        ax.plot(timeline.at(rows[kept]), column[kept], linewidth=1.3, label=name)
    if fits:
        fit_vertically(ax, values[len(values) // 50 :])  # The first estimates are far off.
    return finish(ax, timeline, "coefficient")


def weights(result: Result, *, time: ArrayLike | None = None, ax: Axes | None = None) -> Axes:
    """Draw the experts' weights by round and birth. `time` and `ax` are as in `plot.predictions`.

    After a change, the weight leaves the old experts for those born near it: a new band starts at
    the height of the change. Experts older than the run are drawn at its first row.

    Args:
        result: that of a run with `record="weights"`.

    Examples:
        >>> from fastflh import plot
        >>> means = ff.FLH(ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1)
        >>> result = means.run(ff.datasets.nile(), record="weights")
        >>> plot.weights(result, time=range(1871, 1971)).figure.savefig("weights.png")
    """
    shares = np.asarray(_recorded(result, "weights"))
    count = len(result.losses)
    timeline = Timeline(count, time, result.losses)
    records = _spread(len(shares), _WEIGHT_COLUMNS)
    rows = np.asarray(result.recorded_rows)[records]
    born = np.asarray(result.born)[records]
    birth_rows = _birth_rows(born, rows, np.asarray(result.losses))
    bands = _spread(count, _WEIGHT_ROWS)
    picture = np.zeros((len(bands), len(rows)))
    band_of = np.searchsorted(bands, birth_rows, side="right") - 1
    np.add.at(picture, (band_of, np.arange(len(rows))[:, None]), shares[records])
    ax = axes_or_new(ax)
    mesh = ax.pcolormesh(
        timeline.at(rows),
        timeline.at(bands),
        np.ma.masked_where(bands[:, None] > rows, picture),
        shading="nearest",
        cmap="magma_r",
        # Hundreds of similar experts share the weight, so small values must show.
        norm=require("matplotlib.colors", extra="plot").PowerNorm(0.5, vmin=0),
        rasterized=True,
    )
    ax.figure.colorbar(mesh, ax=ax, label="weight")
    return finish(ax, timeline, "expert's birth")


def regret(
    curve: ArrayLike,
    bound: ArrayLike | None = None,
    *,
    time: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a regret curve beside its bound. `time` and `ax` are as in `plot.predictions`.

    The vertical axis is logarithmic beyond 1 if the bound would otherwise dwarf the curve.

    Args:
        curve: (rows,), such as `regret.dynamic` returns.
        bound: one number, or (rows,).

    Examples:
        >>> from fastflh import plot
        >>> sample = ff.streams.Jumps(500).sample()
        >>> curve = ff.regret.dynamic(ff.Tracker().run(sample.y).predictions, sample.path, sample.y)
        >>> plot.regret(curve, np.sqrt(np.arange(500))).figure.savefig("regret.png")
    """
    values = as_columns(curve, "curve")
    if values.shape[1] != 1:
        raise ValueError(f"curve must have one value per round, not shape {values.shape}")
    timeline = Timeline(len(values), time, curve)
    limits = None if bound is None else np.asarray(bound, dtype=float)
    if limits is not None and limits.shape not in ((), (len(values),)):
        raise ValueError(f"curve has {len(values)} rounds, but bound has shape {limits.shape}")
    ax = axes_or_new(ax)
    thinned_line(ax, timeline, values[:, 0], label="regret")
    if limits is not None:
        limits = np.broadcast_to(limits, len(values))
        thinned_line(ax, timeline, limits, color="0.3", linestyle="--", label="bound")
        if np.fmax.reduce(limits) > 20 * max(np.fmax.reduce(np.abs(values[:, 0])), 1):
            ax.set_yscale("symlog", linthresh=1)
            ax.set_ylim(min(np.fmin.reduce(values[:, 0]) * 2, 0), np.fmax.reduce(limits) * 3)
    return finish(ax, timeline, "regret")


def timing(rounds: ArrayLike, seconds: Mapping[str, ArrayLike], *, ax: Axes | None = None) -> Axes:
    """Draw running time against the number of rounds T, on logarithmic axes.

    Args:
        rounds: the values of T.
        seconds: maps a name, such as "FLH", to a time for each T, with NaN where there is none.
        ax: where to draw.

    Examples:
        >>> from fastflh import plot
        >>> seconds = {"quadratic": [0.01, 1.0, np.nan], "linear": [0.001, 0.01, 0.1]}
        >>> plot.timing([1e3, 1e4, 1e5], seconds).figure.savefig("timing.png")
    """
    horizons = np.asarray(rounds, dtype=float)
    for name, times in seconds.items():
        if np.shape(times) != horizons.shape:
            raise ValueError(f"{name} has {np.size(times)} times for {horizons.size} horizons")
    ax = axes_or_new(ax)
    for name, times in seconds.items():
        ax.loglog(horizons, np.asarray(times, dtype=float), marker="o", label=as_label(name))
    ax.set(xlabel="rounds T", ylabel="seconds")
    ax.grid(alpha=0.3)
    legend(ax)
    return ax


def _recorded(result: Result, name: str) -> Any:
    values = getattr(result, name, None)
    if values is None or not len(values):
        raise ValueError(f'this plot needs the result of run(..., record=("{name}",))')
    return values


def _birth_rows(born: Ints, rows: Ints, losses: Floats) -> Ints:
    """The row at which each expert joined. The newest of a record is of that record's row."""
    learned = np.flatnonzero(~np.isnan(losses))
    ages: Ints = born.max(axis=1, keepdims=True) - born
    if not len(learned):
        return np.zeros_like(ages)
    earlier = np.clip(np.searchsorted(learned, rows)[:, None] - ages, 0, len(learned) - 1)
    return np.asarray(np.minimum(learned[earlier], rows[:, None]))


def _spread(count: int, most: int) -> NDArray[np.intp]:
    return np.arange(0, count, -(-count // most))


publish(__name__)
