"""What all the pictures share: the horizontal axis, thinned lines, limits and legends."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._base.extras import require
from .._base.typing import Floats
from .._io.frames import column_names, has_index
from ._thinning import extremes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_LEGEND_ENTRIES = 12
_VERBATIM = "\N{ZERO WIDTH SPACE}"


class Timeline:
    """The horizontal position of each row."""

    def __init__(self, count: int, time: ArrayLike | None, *indexed: Any) -> None:
        indexes = (each.index for each in indexed if has_index(each))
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


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is None:
        pyplot = require("matplotlib.pyplot", extra="plot")
        ax = pyplot.subplots(figsize=(8, 4), layout="constrained")[1]
    return ax


def as_columns(values: Any, name: str) -> Floats:
    array: Floats = np.ma.filled(np.ma.asarray(values, dtype=float), np.nan)
    if array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"{name} must have a row per round, not shape {array.shape}")
    return array.reshape(len(array), -1)


def names_of(values: object, count: int, stem: str) -> list[str]:
    return list(map(as_label, column_names(values) or ())) or [f"{stem} {j}" for j in range(count)]


def thinned_line(ax: Axes, timeline: Timeline, values: Floats, **style: Any) -> None:
    rows = extremes(values)
    ax.plot(timeline.at(rows), values[rows], **style)


def is_blank(ax: Axes) -> bool:
    """Return whether the caller has neither drawn on the axes nor set their limits."""
    return not ax.has_data() and ax.get_autoscaley_on()


def fit_vertically(ax: Axes, *arrays: Floats) -> None:
    low = np.fmin.reduce([np.fmin.reduce(array, axis=None, initial=np.inf) for array in arrays])
    high = np.fmax.reduce([np.fmax.reduce(array, axis=None, initial=-np.inf) for array in arrays])
    if np.isfinite(high - low) and low < high:
        ax.set_ylim(low - 0.05 * (high - low), high + 0.05 * (high - low), auto=None)


def finish(ax: Axes, timeline: Timeline, quantity: str) -> Axes:
    ax.set_xlabel(timeline.label, parse_math=False)
    ax.set_ylabel(quantity)
    if timeline.has_dates:
        formatter = require("matplotlib.dates", extra="plot").ConciseDateFormatter
        ax.xaxis.set_major_formatter(formatter(ax.xaxis.get_major_locator()))
    entries = len(ax.get_legend_handles_labels()[1])
    if 0 < entries <= _LEGEND_ENTRIES:
        legend(ax, loc="best", ncols=-(-entries // 4), fontsize="small", framealpha=0.85)
    return ax


def as_label(name: object) -> str:
    """Mark a user's name as text. A legend drops one that starts with "_", and reads "$" as TeX."""
    text = str(name)
    return _VERBATIM + text if text.startswith("_") or "$" in text else text


def legend(ax: Axes, **style: Any) -> None:
    for text in ax.legend(**style).get_texts():
        if text.get_text().startswith(_VERBATIM):
            text.set(text=text.get_text()[1:], parse_math=False)
