"""The picture of `fastflh run --plot`, gathered in constant memory."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from ... import plot
from ..._base.typing import Floats
from ..._models.result import Result
from ...plot._thinning import STRETCHES, extremes
from ..file_options import printable
from ..files import Chunk, TableStream
from ..files.dates import YEAR_ONE
from ..pictures import Canvas
from .series import Run, Track, by_series

_PANELS = 4
_RECENT_ROWS = 100  # They space the forecast, so they are not thinned.


class Picture:
    """Keeps the rows that are extreme in their label or prediction, for the first few series."""

    def __init__(self, path: str) -> None:
        self._canvas = Canvas(path)
        self._points: dict[int, Floats] = {}  # Row, time, label, prediction, and any low and high.

    def add(self, chunk: Chunk, columns: dict[str, Floats]) -> None:
        drawn = [values for name, values in columns.items() if name != "change"]
        table = np.column_stack([chunk.lines, chunk.instants, chunk.labels, *drawn])
        for number, rows in by_series(chunk):
            if number not in self._points and len(self._points) == _PANELS:
                continue
            old, new = self._points.get(number, table[:0]), table[rows]
            new[:, 0] = old[:, 0].max(initial=-1) + 1 + np.arange(len(rows))
            points = np.concatenate([old, new])
            if len(points) > 40 * STRETCHES:
                positions = points[:, 0].astype(np.intp)
                kept = [extremes(points[:, column], positions) for column in (2, 3)]
                recent = np.arange(len(points) - _RECENT_ROWS, len(points))
                points = points[np.unique(np.concatenate([*kept, recent]))]
            self._points[number] = points

    def save(self, file: BinaryIO, run: Run) -> None:
        figure, stream = self._canvas.figure, run.stream
        numbers = list(dict.fromkeys([*self._points, *run.tracks]))[:_PANELS]
        panels = max(len(numbers), 1)
        figure.set_figheight(max(figure.get_figheight(), 2.4 * panels))
        axes = figure.subplots(panels, squeeze=False)[:, 0]
        for ax, number in zip(axes, numbers, strict=False):
            track, points = run.tracks[number], self._points.get(number, np.empty(0))
            if track.forecast and len(points) < 2:
                unknown = np.full(len(track.future_times), np.nan)
                plot.predictions(track.forecast, unknown, ax=ax).set_xlabel("rows ahead")
            elif len(points):
                _draw(ax, points, track, stream)
            ax.set_ylabel(printable(stream.table.labels[stream.roles.target]), parse_math=False)
            ax.set_title(printable(", ".join(track.key)), loc="left", parse_math=False)
        title = Path(stream.table.source).name
        if len(run.tracks) > panels:
            title += f": the first {panels} of {len(run.tracks):,} series"
        # A name with dollar signs is not mathematics.
        figure.suptitle(printable(title), parse_math=False)
        self._canvas.save(file)


def _draw(ax: Any, points: Floats, track: Track, stream: TableStream) -> None:
    rows, instants, labels, predictions, *band = points.T
    names, roles = stream.table.labels, stream.roles
    time, time_name = rows + 1, "row"
    if stream.time and stream.by_time:
        time, time_name = instants, names[roles.time[0]] if len(roles.time) == 1 else "time"
        if stream.time.scale == "dates":
            time = YEAR_ONE + instants.astype("timedelta64[us]")
        elif stream.time.scale == "times of day":
            time, time_name = instants / 3.6e9, "hour"
    alarms = np.array(track.alarms, np.int64).reshape(-1, 2)
    nearest = np.where(alarms < 0, -1, np.searchsorted(rows, alarms))
    changes = np.rec.fromarrays(list(nearest.T), dtype=[("row", int), ("start", int)])
    low, high = band or (None, None)
    result = Result(predictions, labels - predictions, low=low, high=high, changes=changes)
    fan = [track.forecast] if track.forecast else []
    plot.predictions(result, labels, forecast=fan, time=time, ax=ax)
    ax.set_xlabel(printable(time_name), parse_math=False)
