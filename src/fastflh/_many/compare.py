"""Timing models side by side on one stream, and along it."""

from __future__ import annotations

import functools
import itertools
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from .._base import checks, timing
from .._engine import drive
from .._models import conversion, reports
from .._models.conversion import NOT_GIVEN
from .._models.model import Model
from .sweep import arguments_of, chunks_of, explained, label_type, named

_MOST_TURNS, _SECONDS_A_TURN, _SECONDS_TO_REPEAT = 5, 0.01, 3.0
_SECONDS_A_STRETCH = 2e-4  # A timed call costs a few microseconds, even with no rows.
_MARKS = np.unique(np.logspace(0, 12, 1201).round().astype(np.int64))  # the rounds of a curve
_CURVE_FIELDS = [("rounds", int), ("seconds_per_round", float), ("cumulative_loss", float)]
_FIELDS = [
    *[("rows", int), ("skipped", int), ("seconds_per_round", float), ("mean_loss", float)],
    *[("experts", int), ("bytes", int), ("error", object), ("curves", object)],
]


def compare(
    models: Iterable[Model] | Mapping[Any, Model],
    X: Any = NOT_GIVEN,
    y: Any = NOT_GIVEN,
    *,
    time_limit: float | None = 60.0,
) -> np.recarray[Any, Any]:
    """Time copies of the models on one stream, from their present state, and tabulate them.

    The copies take turns, so that a busy machine slows them all alike. They repeat a short stream,
    and a time is then the median. It is the CPU time of the rounds, without converting the data.
    Each call of the engine adds a few microseconds, so give a fast model thousands of rows.

    Args:
        models: a list of models, or a dict that names them.
        X: the features. Without `y` it is the labels, or any stream that `sweep` takes.
        y: the labels.
        time_limit: the seconds after which a model gives up the stream, or None for no limit.

    Returns:
        A numpy record array like that of `sweep`, with a row for each model.

        | Field | Content |
        |---|---|
        | `model` | the key in the dict, or the position in the list |
        | `rows`, `skipped` | the rows that were timed, and how many had a missing value |
        | `seconds_per_round` | the mean over those rows, skipped or not |
        | `mean_loss` | over the rows that were not skipped |
        | `experts`, `bytes` | the live experts, and about how much memory it held, at the end |
        | `error` | empty, or why it stopped: divergence, memory or time. The means are then NaN |
        | `curves` | a record array of `rounds`, `seconds_per_round` and `cumulative_loss` |

    Examples:
        >>> parts = ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1
        >>> models = {"FLH": ff.FLH(*parts), "AFLH": ff.AFLH(*parts)}
        >>> table = ff.compare(models, ff.streams.Jumps(1000))
        >>> table.experts.tolist(), int(table.curves[0].rounds[-1])
        ([1001, 21], 1000)
    """
    limit = math.inf if time_limit is None else checks.positive("time_limit", time_limit)
    given = tuple(argument for argument in (X, y) if argument is not NOT_GIVEN)
    stream = given[0] if len(given) == 1 else given
    models = named("models", models)
    contenders = [_Contender(model, stream, limit) for model in models.values()]
    timers = [contender.take_turn for contender in contenders]
    timing.in_turns(*timers, turns=_MOST_TURNS, budget=_SECONDS_TO_REPEAT)
    rows = [(name, *own.row()) for name, own in zip(models, contenders, strict=True)]
    return np.array(rows, [("model", label_type(list(models))), *_FIELDS]).view(np.recarray)


class _Contender:
    def __init__(self, model: object, stream: Any, limit: float) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"models must hold models such as Regressor(), not {model!r:.80}")
        self._model, self._stream, self._limit = model, stream, limit
        self._laps: list[_Lap] = []
        # A few first stretches warm the code up, and close in on a length that is worth timing.
        self._shortest, head = 1, list(itertools.islice(chunks_of(stream), 1))
        for _ in range(4):
            lap = _Lap(model, head, self._shortest, limit=0.0)
            if lap.seconds[-1]:
                self._shortest = math.ceil(_SECONDS_A_STRETCH * lap.ends[-1] / lap.seconds[-1])

    def take_turn(self) -> float:
        start = timing.cpu_time()
        while timing.cpu_time() - start < _SECONDS_A_TURN:
            if self._laps and self._laps[0].error:
                break
            limit = math.inf if self._laps else self._limit
            self._laps.append(_Lap(self._model, chunks_of(self._stream), self._shortest, limit))
        return timing.cpu_time() - start

    def row(self) -> tuple[Any, ...]:
        first = self._laps[0]
        rows, rounds, losses = first.ends[-1], _MARKS[: len(first.losses)], first.losses
        if not first.error and rows == first.skipped:
            raise ValueError("the stream has no complete row")
        if not first.error and rounds[-1] < rows:
            rounds, losses = np.append(rounds, rows), [*losses, first.total]
        edges = np.append(0, rounds)
        spent = [np.diff(np.interp(edges, lap.ends, lap.seconds)) for lap in self._laps]
        seconds = np.median(spent, axis=0)
        curves = np.rec.fromarrays([rounds, seconds / np.diff(edges), losses], _CURVE_FIELDS)
        means = math.nan, math.nan
        if not first.error:
            means = seconds.sum() / rows, first.total / (rows - first.skipped)
        return rows, first.skipped, *means, *first.size, first.error, curves.view(_Curves)


class _Lap:
    """A new copy's way along the stream, timed in stretches that grow with the rows done."""

    def __init__(
        self, untouched: Model, chunks: Iterable[Any], shortest: int, limit: float
    ) -> None:
        self.ends, self.seconds = [0], [0.0]  # so far, after each stretch
        self.losses: list[float] = []  # so far, at each of the marks
        self.total, self.skipped, self.error = 0.0, 0, ""
        model = untouched.copy()
        try:
            for chunk in chunks:
                self._learn(model, chunk, shortest, limit)
        except (FloatingPointError, MemoryError, TimeoutError) as error:
            self.error = explained(error)
        self.size = len(model.experts()), model._bytes_after(0) if model._row_shape else 0

    def _learn(self, model: Model, chunk: Any, shortest: int, limit: float) -> None:
        X, y, *_ = *arguments_of(model, chunk), NOT_GIVEN, NOT_GIVEN
        with conversion.reading_run(model, X, y, 1.0) as (_, rows), rows.named.naming_errors():
            # Making the chunk has cooled the caches. A call with no rows warms them.
            model._run(drive.Batch(None if rows.x is None else rows.x[:0], rows.y[:0]))
            start = 0
            while start < len(rows.y):
                if self.seconds[-1] > limit:
                    raise TimeoutError(f"the model passed the time_limit of {limit:g} seconds")
                length = max(shortest, self.ends[-1] // 8)
                # What is left must not be too short to time.
                stop = start + length if start + 2 * length <= len(rows.y) else len(rows.y)
                x = None if rows.x is None else rows.x[start:stop]
                self._time(model, drive.Batch(x, rows.y[start:stop]))
                rows.named.name_columns(model._notes)
                start = stop

    def _time(self, model: Model, batch: drive.Batch) -> None:
        done = self.ends[-1]
        if request := reports.request_of([model.settings], None):
            batch.ask_for_reports(request.level)
        try:
            seconds = timing.seconds(functools.partial(model._run, batch))
        except ValueError as error:  # The engine counts rows from the start of its batch.
            in_stream = re.sub(r"(?<=at row )\d+", lambda row: f"{done + int(row[0])}", str(error))
            error.args = (in_stream,)
            raise
        # One running sum, so that no bit of it depends on where the clock put the stretches.
        totals = np.nancumsum(np.append(self.total, batch.losses))
        marks = _MARKS[len(self.losses) :] - done
        self.losses += totals[marks[marks <= batch.done]].tolist()
        self.total, self.skipped = totals[-1], self.skipped + int(np.isnan(batch.losses).sum())
        self.ends.append(done + batch.done)
        self.seconds.append(self.seconds[-1] + seconds)


class _Curves(np.recarray[Any, Any]):
    """A record array that takes one line of a printed table. It is pickled as a plain one."""

    def __repr__(self) -> str:
        return f"<curves of length {self.size}>"

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.view(np.recarray).__reduce_ex__(protocol)
