"""Pictures of a run, imported by `from fastflh import plot`.

Each function draws on `ax`, or on a new matplotlib axes, and returns it. A long line is thinned to
the highest and lowest value in each of 2,000 stretches of rows, so ten million rounds draw quickly
and no spike is lost.

Needs matplotlib: `pip install "fastflh[plot]"`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._base.extras import require
from ._base.typing import Floats, Ints
from ._io.frames import check_aligned, column_names
from ._io.thinning import extremes, means
from ._models.result import Forecast

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ._models.result import Result

__all__ = ["coefficients", "predictions", "regret", "timing", "weights"]

_LEGEND_ENTRIES = 12
_LONG, _MEANS = 1000, 400  # A series with more rows than the first is cut into this many stretches.
_LOCAL_MEAN = " (local mean)"
_WEIGHT_COLUMNS, _WEIGHT_ROWS = 600, 150


def predictions(
    result: Result | Forecast | ArrayLike,
    y: ArrayLike,
    *,
    forecast: Forecast | Sequence[Forecast] = (),
    time: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the predictions over the labels, with any intervals, alarms and forecasts.

    Intervals are a band. Each alarm is a triangle, with a dashed line where its change began.
    Beyond 1,000 rows, predictions and bands are drawn as means over stretches, so that the data
    show. The vertical axis fits the labels, so a first prediction of 0 does not flatten it.

    Args:
        result: a `Result`, a `Forecast`, or an array of predictions.
        y: the labels, in the predictions' shape: (rows,) or (rows, columns). Frames must have the
            same index and order of columns as the predictions.
        forecast: continues the picture: one `Forecast`, or several at different levels for a fan.
            Its rows are spaced by the usual step of `time`.
        time: a number or date for each row. The default is the index of pandas data, or else the
            round, from 1.
        ax: where to draw.

    Examples:
        >>> from fastflh import plot
        >>> flow, model = ff.datasets.nile(), ff.Tracker(horizon=10, intervals=True)
        >>> result = model.run(flow)
        >>> ax = plot.predictions(result, flow, forecast=model.forecast(), time=range(1871, 1971))
        >>> ax.figure.savefig("predictions.png")
    """
    predicted: Any = getattr(result, "predictions", result)
    labels, expected = _columns(y, "y"), _columns(predicted, "predictions")
    if labels.shape != expected.shape:
        raise ValueError(f"y has shape {np.shape(y)}, but the predictions {np.shape(predicted)}")
    check_aligned(predictions=predicted, y=y)
    fan = list(forecast) if isinstance(forecast, Sequence) else [forecast]
    for each in fan:
        if not isinstance(each, Forecast):
            raise TypeError(f"forecast must be what Tracker.forecast returns, not {each!r:.80}")
        if _columns(each.predictions, "forecast").shape[1] != labels.shape[1]:
            raise ValueError(f"y has shape {np.shape(y)}, but the forecast has other columns")
    clock = _Clock(len(labels), time, y, predicted)
    ax = _axes(ax)
    fits = _is_blank(ax)
    names, band = _names(y, labels.shape[1], "series"), _band_of(result)
    is_alone, settled = len(names) == 1, slice(len(labels) // 10 + 1, None)
    shown = [labels, expected[settled]]
    for column, name in enumerate(names):
        colour = f"C{column}"
        if is_alone:
            grey = "0.65" if len(labels) > _LONG else "0.4"
            _line(ax, clock, labels[:, 0], color=grey, linewidth=0.9, label="data")
        else:
            _line(ax, clock, labels[:, column], color=colour, linewidth=0.9, alpha=0.3)
        _predicted_line(ax, clock, expected[:, column], colour, "prediction" if is_alone else name)
        if band:
            (rows, low), (_, high) = (_coarse(edge[:, column]) for edge in band)
            label = "interval" + _LOCAL_MEAN * (len(labels) > _LONG)
            _fill(ax, clock.at(rows), low, high, colour, label if is_alone else None)
            shown += [edge[len(edge) // 10 + 1 :] for edge in (low, high)]
        shown += _fan(ax, clock, fan, column, "C1" if is_alone else colour)
    _alarms(ax, clock, getattr(result, "changes", None))
    if fits:
        _fit_vertically(ax, *shown)
    return _finish(ax, clock, str(getattr(y, "name", None) or "value"))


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
    values = _columns(coef, "coef")
    names = _names(coef, values.shape[1], "coef") if names is None else names
    if len(names) != values.shape[1]:
        raise ValueError(f"there are {values.shape[1]} coefficients, but {len(names)} names")
    clock = _Clock(len(result.losses), time, result.losses)
    ax = _axes(ax)
    rows, fits = np.asarray(result.recorded_rows), _is_blank(ax)
    for name, column in zip(names, values.T, strict=True):
        kept = extremes(column)
        ax.plot(clock.at(rows[kept]), column[kept], linewidth=1.3, label=name)
    if fits:
        _fit_vertically(ax, values[len(values) // 50 :])  # The first estimates are wild.
    return _finish(ax, clock, "coefficient")


def weights(result: Result, *, time: ArrayLike | None = None, ax: Axes | None = None) -> Axes:
    """Draw the experts' weights by round and birth. `time` and `ax` are as in `plot.predictions`.

    After a change, the weight leaves the old experts for those born near it: a new band starts at
    the height of the change. Experts older than the run are drawn at its first row.

    Args:
        result: that of a run with `record="weights"`.

    Examples:
        >>> from fastflh import plot
        >>> means = ff.FLH(ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1, warm_start=True)
        >>> result = means.run(ff.datasets.nile(), record="weights")
        >>> plot.weights(result, time=range(1871, 1971)).figure.savefig("weights.png")
    """
    shares = np.asarray(_recorded(result, "weights"))
    count = len(result.losses)
    clock = _Clock(count, time, result.losses)
    records = _spread(len(shares), _WEIGHT_COLUMNS)
    rows = np.asarray(result.recorded_rows)[records]
    born = np.asarray(result.born)[records]
    birth_rows = _birth_rows(born, rows, np.asarray(result.losses))
    bands = _spread(count, _WEIGHT_ROWS)
    picture = np.zeros((len(bands), len(rows)))
    band_of = np.searchsorted(bands, birth_rows, side="right") - 1
    np.add.at(picture, (band_of, np.arange(len(rows))[:, None]), shares[records])
    ax = _axes(ax)
    mesh = ax.pcolormesh(
        clock.at(rows),
        clock.at(bands),
        np.ma.masked_where(bands[:, None] > rows, picture),
        shading="nearest",
        cmap="magma_r",
        # Hundreds of similar experts share the weight, so small values must show.
        norm=require("matplotlib.colors", extra="plot").PowerNorm(0.5, vmin=0),
        rasterized=True,
    )
    ax.figure.colorbar(mesh, ax=ax, label="weight")
    return _finish(ax, clock, "expert's birth")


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
    values = _columns(curve, "curve")
    if values.shape[1] != 1:
        raise ValueError(f"curve must have one value per round, not shape {values.shape}")
    clock = _Clock(len(values), time, curve)
    limits = None if bound is None else np.asarray(bound, dtype=float)
    if limits is not None and limits.shape not in ((), (len(values),)):
        raise ValueError(f"curve has {len(values)} rounds, but bound has shape {limits.shape}")
    ax = _axes(ax)
    _line(ax, clock, values[:, 0], label="regret")
    if limits is not None:
        limits = np.broadcast_to(limits, len(values))
        _line(ax, clock, limits, color="0.3", linestyle="--", label="bound")
        if np.fmax.reduce(limits) > 20 * max(np.fmax.reduce(np.abs(values[:, 0])), 1):
            ax.set_yscale("symlog", linthresh=1)
            ax.set_ylim(min(np.fmin.reduce(values[:, 0]) * 2, 0), np.fmax.reduce(limits) * 3)
    return _finish(ax, clock, "regret")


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
    ax = _axes(ax)
    for name, times in seconds.items():
        ax.loglog(horizons, np.asarray(times, dtype=float), marker="o", label=name)
    ax.set(xlabel="rounds T", ylabel="seconds")
    ax.grid(alpha=0.3)
    ax.legend()
    return ax


class _Clock:
    """The horizontal position of each row."""

    def __init__(self, count: int, time: ArrayLike | None, *indexed: object) -> None:
        indexes = (
            each.index for each in indexed if hasattr(each, "iloc") and hasattr(each, "index")
        )
        given = next(indexes, None) if time is None else time
        self.label = str(getattr(given, "name", None) or "time")
        self._times = None if given is None else _positions(given)
        if self._times is None and time is not None:
            raise TypeError("time must hold numbers or dates")
        if self._times is None:
            self.label = "round"
        elif self._times.shape != (count,):
            raise ValueError(f"time has shape {self._times.shape}, but the run has {count} rows")
        self._count = count
        self.has_dates = self._times is not None and self._times.dtype.kind == "M"

    def at(self, rows: NDArray[np.intp]) -> NDArray[Any]:
        return rows + 1 if self._times is None else self._times[rows]

    def after(self, rows: int) -> NDArray[Any]:
        """Return the positions of this many rows after the last."""
        recent = self.at(np.arange(max(self._count - 100, 0), self._count))
        if self._times is not None and len(recent) < 2:
            raise ValueError("one time gives no step by which to space a forecast")
        step = np.median(np.diff(recent)) if len(recent) > 1 else 1
        return np.asarray(recent[-1] + step * np.arange(1, rows + 1))


def _positions(time: Any) -> NDArray[Any] | None:
    if hasattr(time, "to_timestamp") and hasattr(time, "freqstr"):  # pandas periods
        time = time.to_timestamp()
    if getattr(getattr(time, "dtype", None), "tz", None) is not None:
        time = getattr(time, "dt", time).tz_localize(None)
    values = np.asarray(time)
    if values.dtype.kind in "iufM":
        return values
    try:
        return values.astype("datetime64[us]")
    except (TypeError, ValueError):
        return None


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


def _axes(ax: Axes | None) -> Axes:
    if ax is None:
        pyplot = require("matplotlib.pyplot", extra="plot")
        ax = pyplot.subplots(figsize=(8, 4), layout="constrained")[1]
    return ax


def _columns(values: Any, name: str) -> Floats:
    array: Floats = np.ma.filled(np.ma.asarray(values, dtype=float), np.nan)
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"{name} must have a row per round, not shape {array.shape}")
    return array.reshape(len(array), -1)


def _names(values: object, count: int, stem: str) -> list[str]:
    return column_names(values) or [f"{stem} {j}" for j in range(count)]


def _recorded(result: Result, name: str) -> Any:
    values = getattr(result, name, None)
    if values is None or not len(values):
        raise ValueError(f'this plot needs the result of run(..., record=("{name}",))')
    return values


def _line(ax: Axes, clock: _Clock, values: Floats, **style: Any) -> None:
    rows = extremes(values)
    ax.plot(clock.at(rows), values[rows], **style)


def _coarse(values: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Return rows and their values: all of a short series, and of a long one means."""
    if len(values) <= _LONG:
        return np.arange(len(values)), _finite(values)
    return means(values, _MEANS)


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _predicted_line(ax: Axes, clock: _Clock, values: Floats, colour: str, label: str) -> None:
    rows, drawn = _coarse(values)
    if len(values) > _LONG:
        label += _LOCAL_MEAN
        # Behind the data, where only a prediction beyond their range shows.
        _line(ax, clock, values, color=colour, linewidth=0.6, alpha=0.4, zorder=1)
    ax.plot(clock.at(rows), drawn, color=colour, linewidth=1.3, label=label, zorder=3)


def _band_of(source: Any) -> list[Floats]:
    edges = (getattr(source, name, None) for name in ("low", "high"))
    return [_columns(edge, "the interval") for edge in edges if edge is not None]


def _fill(ax: Axes, at: Any, low: Floats, high: Floats, colour: str, label: str | None) -> None:
    ax.fill_between(at, low, high, color=colour, alpha=0.22, linewidth=0, label=label, zorder=2.5)


def _fan(ax: Axes, clock: _Clock, fan: list[Forecast], column: int, colour: str) -> list[Floats]:
    """Draw one column of the forecasts, and return the values drawn."""
    drawn = []
    for each in fan:
        path = _columns(each.predictions, "forecast")[:, column]
        ahead = clock.after(len(path))
        band = [_finite(edge[:, column]) for edge in _band_of(each)]
        if band and len(path) == 1:
            ax.vlines(ahead, band[0], band[1], color=colour, alpha=0.3, linewidth=4)
        elif band:
            _fill(ax, ahead, band[0], band[1], colour, None)
        if each is fan[0]:
            label = "forecast" if np.size(each.predictions) == len(path) else None
            ax.plot(ahead, path, ".-", color=colour, markersize=3, label=label, zorder=3)
        drawn += [path, *band]
    return drawn


def _alarms(ax: Axes, clock: _Clock, changes: Any) -> None:
    if changes is None or not len(changes):
        return
    style: dict[str, Any] = {"color": "C3", "transform": ax.get_xaxis_transform(), "zorder": 4}
    starts = clock.at(changes.start[changes.start >= 0])
    ax.vlines(starts, 0, 1, linestyles="--", linewidth=0.9, label="start of a change", **style)
    ax.plot(clock.at(changes.row), np.full(len(changes), 0.98), "v", label="alarm", **style)


def _is_blank(ax: Axes) -> bool:
    """Return whether the caller has neither drawn on the axes nor set their limits."""
    return not ax.has_data() and ax.get_autoscaley_on()


def _fit_vertically(ax: Axes, *arrays: Floats) -> None:
    low = np.fmin.reduce([np.fmin.reduce(array, axis=None, initial=np.inf) for array in arrays])
    high = np.fmax.reduce([np.fmax.reduce(array, axis=None, initial=-np.inf) for array in arrays])
    if np.isfinite(high - low) and low < high:
        ax.set_ylim(low - 0.05 * (high - low), high + 0.05 * (high - low), auto=None)


def _finish(ax: Axes, clock: _Clock, quantity: str) -> Axes:
    ax.set(xlabel=clock.label, ylabel=quantity)
    if clock.has_dates:
        formatter = require("matplotlib.dates", extra="plot").ConciseDateFormatter
        ax.xaxis.set_major_formatter(formatter(ax.xaxis.get_major_locator()))
    entries = len(ax.get_legend_handles_labels()[1])
    if 0 < entries <= _LEGEND_ENTRIES:
        ax.legend(loc="best", ncols=-(-entries // 4), fontsize="small", framealpha=0.85)
    return ax
