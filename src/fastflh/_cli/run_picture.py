"""The picture of `fastflh run --plot`, gathered in constant memory."""

from pathlib import Path
from typing import BinaryIO

import numpy as np

from .. import plot
from .._base.typing import Floats
from .._io.thinning import STRETCHES, extremes
from .files import Chunk, TableStream
from .files.dates import YEAR_ONE
from .pictures import Canvas


class Picture:
    """Keeps the rows that are extreme in their label or prediction, and draws those."""

    def __init__(self, path: str) -> None:
        self._canvas = Canvas(path)
        self._points = np.empty((0, 4))  # Row, time, label and prediction.
        self._rows = 0

    def add(self, chunk: Chunk, predictions: Floats) -> None:
        rows = self._rows + np.arange(len(chunk))
        self._rows += len(chunk)
        new = np.column_stack([rows, chunk.keys, chunk.labels, predictions])
        self._points = points = np.concatenate([self._points, new])
        if len(points) > 40 * STRETCHES:
            positions = points[:, 0].astype(np.intp)
            kept = np.union1d(extremes(points[:, 2], positions), extremes(points[:, 3], positions))
            self._points = points[kept]

    def save(self, file: BinaryIO, stream: TableStream) -> None:
        ax = self._canvas.figure.subplots()
        rows, keys, labels, predictions = self._points.T
        names, roles = stream.table.labels, stream.roles
        time, time_name = rows + 1, "row"
        if stream.time and stream.by_time:
            time_name = names[roles.time[0]] if len(roles.time) == 1 else "time"
            time = keys
            if stream.time.scale == "dates":
                time = YEAR_ONE + keys.astype("timedelta64[us]")
            elif stream.time.scale == "times of day":
                time, time_name = keys / 3.6e9, "hour"
        if len(rows):
            plot.predictions(predictions, labels, time=time, ax=ax)
        # A name with dollar signs is not mathematics.
        ax.set_xlabel(time_name, parse_math=False)
        ax.set_ylabel(names[roles.target], parse_math=False)
        ax.set_title(Path(stream.table.source).name, parse_math=False)
        self._canvas.save(file)
