"""The columns that `fastflh run --output` writes."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from ..._base.typing import Floats
from ..files import Chunk, TableStream, csv_writer, name_key
from .series import Track


class Output:
    """The time, the keys, the kept columns and the target, and then what the model gives."""

    def __init__(
        self,
        write: Callable[[Sequence[Sequence[str]], Sequence[Floats]], None],
        stream: TableStream,
        outputs: list[str],
    ) -> None:
        self._write, self._stream, self._outputs = write, stream, outputs

    def add(self, chunk: Chunk, columns: dict[str, Floats]) -> None:
        texts = [chunk.times.tolist()] if self._stream.time else []
        if self._stream.roles.by:
            texts += np.array(list(self._stream.keys), object)[chunk.series].T.tolist()
        self._write([*texts, *chunk.kept.T.tolist()], [chunk.labels, *columns.values()])

    def add_forecasts(self, tracks: Iterable[Track]) -> None:
        for track in tracks:
            if known := track.forecast_columns():
                times, cells = (
                    track.future_times,
                    [*track.key, *[""] * len(self._stream.roles.keep)],
                )
                texts = [times] * bool(self._stream.time) + [[cell] * len(times) for cell in cells]
                unknown = np.full(len(times), np.nan)
                self._write(texts, [unknown, *(known.get(name, unknown) for name in self._outputs)])


@contextlib.contextmanager
def open_output(path: str, stream: TableStream, outputs: list[str]) -> Iterator[Output]:
    labels, roles = stream.table.labels, stream.roles
    time = ["time"] if len(roles.time) > 1 else [labels[column] for column in roles.time]
    header: list[str] = []
    for name in [*time, *(labels[column] for column in [*roles.by, *roles.keep, roles.target])]:
        while name_key(name) in outputs or name in header:
            name += " (input)"
        header.append(name)
    with csv_writer(path, [*header, *outputs]) as write:
        yield Output(write, stream, outputs)
