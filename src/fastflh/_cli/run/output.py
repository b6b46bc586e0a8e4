"""The columns that `fastflh run --output` writes."""

from collections.abc import Iterable
from typing import BinaryIO

import numpy as np

from ..._base.typing import Floats
from ..files import Chunk, TableStream, write_csv
from ..files.table import name_key
from .series import Track


class Output:
    """The time, the keys, the kept columns and the target, and then what the model gives."""

    def __init__(self, file: BinaryIO, stream: TableStream, outputs: list[str]) -> None:
        self._file, self._stream, self._outputs = file, stream, outputs
        write_csv(file, [[name] for name in _header(stream, outputs)], [])

    def add(self, chunk: Chunk, columns: dict[str, Floats]) -> None:
        texts = [chunk.times.tolist()] if self._stream.time else []
        if self._stream.roles.by:
            texts += np.array(list(self._stream.keys), object)[chunk.series].T.tolist()
        texts += chunk.kept.T[: len(self._stream.roles.keep)].tolist()
        write_csv(self._file, texts, [chunk.labels, *columns.values()])

    def add_forecasts(self, tracks: Iterable[Track]) -> None:
        for track in tracks:
            if known := track.forecast_columns():
                times = track.future_times
                cells = [*track.key, *[""] * len(self._stream.roles.keep)]
                texts = [times] * bool(self._stream.time) + [[cell] * len(times) for cell in cells]
                unknown = np.full(len(times), np.nan)
                write_csv(
                    self._file,
                    texts,
                    [unknown, *(known.get(name, unknown) for name in self._outputs)],
                )


def _header(stream: TableStream, outputs: list[str]) -> list[str]:
    labels, roles = stream.table.labels, stream.roles
    time = ["time"] if len(roles.time) > 1 else [labels[column] for column in roles.time]
    header: list[str] = []
    for name in [*time, *(labels[column] for column in [*roles.by, *roles.keep, roles.target])]:
        while name_key(name) in outputs or name in header:
            name += " (input)"
        header.append(name)
    return [*header, *outputs]
