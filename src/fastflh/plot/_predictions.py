"""The picture of predictions, with their intervals, alarms and forecasts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.typing import Floats
from .._io.frames import check_aligned
from .._models.result import Forecast, Result
from ._drawing import (
    Timeline,
    as_columns,
    axes_or_new,
    finish,
    fit_vertically,
    is_blank,
    names_of,
    thinned_line,
)
from ._thinning import means

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LONG, _MEANS = 1000, 400  # A series with more rows than the first is cut into this many stretches.
_LOCAL_MEAN = " (local mean)"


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
    labels, expected = as_columns(y, "y"), as_columns(predicted, "predictions")
    if labels.shape != expected.shape:
        raise ValueError(f"y has shape {np.shape(y)}, but the predictions {np.shape(predicted)}")
    check_aligned(predictions=predicted, y=y)
    fan = list(forecast) if isinstance(forecast, Sequence) else [forecast]
    for each in fan:
        if not isinstance(each, Forecast):
            raise TypeError(f"forecast must be what Tracker.forecast returns, not {each!r:.80}")
        if as_columns(each.predictions, "forecast").shape[1] != labels.shape[1]:
            raise ValueError(f"y has shape {np.shape(y)}, but the forecast has other columns")
    timeline = Timeline(len(labels), time, y, predicted)
    ax = axes_or_new(ax)
    fits = is_blank(ax)
    names, band = names_of(y, labels.shape[1], "series"), _band_of(result)
    is_alone, settled = len(names) == 1, slice(len(labels) // 10 + 1, None)
    shown = [labels, expected[settled]]
    for column, name in enumerate(names):
        colour = f"C{column}"
        if is_alone:
            grey = "0.65" if len(labels) > _LONG else "0.4"
            thinned_line(ax, timeline, labels[:, 0], color=grey, linewidth=0.9, label="data")
        else:
            thinned_line(ax, timeline, labels[:, column], color=colour, linewidth=0.9, alpha=0.3)
        _predicted_line(
            ax, timeline, expected[:, column], colour, "prediction" if is_alone else name
        )
        if band:
            (rows, low), (_, high) = (_coarse(edge[:, column]) for edge in band)
            label = "interval" + _LOCAL_MEAN * (len(labels) > _LONG)
            _fill(ax, timeline.at(rows), low, high, colour, label if is_alone else None)
            shown += [edge[len(edge) // 10 + 1 :] for edge in (low, high)]
        shown += _fan(ax, timeline, fan, column, "C1" if is_alone else colour)
    _alarms(ax, timeline, getattr(result, "changes", None))
    if fits:
        fit_vertically(ax, *shown)
    return finish(ax, timeline, str(getattr(y, "name", None) or "value"))


def _coarse(values: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Return rows and their values: all of a short series, and of a long one means."""
    if len(values) <= _LONG:
        return np.arange(len(values)), _finite(values)
    return means(values, _MEANS)


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _predicted_line(ax: Axes, timeline: Timeline, values: Floats, colour: str, label: str) -> None:
    rows, drawn = _coarse(values)
    if len(values) > _LONG:
        label += _LOCAL_MEAN
        # Behind the data, where only a prediction beyond their range shows.
        thinned_line(ax, timeline, values, color=colour, linewidth=0.6, alpha=0.4, zorder=1)
    ax.plot(timeline.at(rows), drawn, color=colour, linewidth=1.3, label=label, zorder=3)


def _band_of(source: Any) -> list[Floats]:
    edges = (getattr(source, name, None) for name in ("low", "high"))
    return [as_columns(edge, "the interval") for edge in edges if edge is not None]


def _fill(ax: Axes, at: Any, low: Floats, high: Floats, colour: str, label: str | None) -> None:
    ax.fill_between(at, low, high, color=colour, alpha=0.22, linewidth=0, label=label, zorder=2.5)


def _fan(
    ax: Axes, timeline: Timeline, fan: list[Forecast], column: int, colour: str
) -> list[Floats]:
    """Draw one column of the forecasts, and return the values drawn."""
    drawn = []
    for each in fan:
        path = as_columns(each.predictions, "forecast")[:, column]
        ahead = timeline.after(len(path))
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


def _alarms(ax: Axes, timeline: Timeline, changes: Any) -> None:
    if changes is None or not len(changes):
        return
    style: dict[str, Any] = {"color": "C3", "transform": ax.get_xaxis_transform(), "zorder": 4}
    starts = timeline.at(changes.start[changes.start >= 0])
    ax.vlines(starts, 0, 1, linestyles="--", linewidth=0.9, label="start of a change", **style)
    ax.plot(timeline.at(changes.row), np.full(len(changes), 0.98), "v", label="alarm", **style)
