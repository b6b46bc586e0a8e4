"""Feeding a table to a model for each of its series, and to the plain forecasts beside it."""

import argparse
import copy
import dataclasses
import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.typing import Floats, Ints
from ..._io.calendar import Calendar
from ..._many.budget import Bill, Budget
from ..._models.ready import Tracker
from ..._models.result import Forecast, Result
from ..._models.slots import Slots
from ..files import Chunk, TableStream
from ..files.table import counted
from .bookmark import Overlap, Reading
from .clock import Clock
from .scores import Coverage, Scores
from .state import Key, Series, State
from .timeline import Timeline

_ROWS_PER_KEY = 500  # In a chunk, so that the calls for each key cost little per row.
_MOST_CELLS = 2_000_000


@dataclass
class Track:
    """A series in today's file. Its rows count from the first new one."""

    key: Key
    series: Series
    reading: Reading
    rows: int = 0
    unlabelled: list[float] = field(default_factory=list)  # The instants after its last label.
    at_last_label: tuple[Series, Reading] | None = None
    alarms: list[tuple[int, int]] = field(default_factory=list)  # Each one's row and start.
    future_times: list[str] = field(default_factory=list)
    forecast: Forecast | None = None

    def forecast_columns(self) -> dict[str, Floats]:
        """The forecast under the names of the output's columns."""
        if (rows := self.forecast) is None:
            return {}
        columns = {"prediction": rows.predictions, "low": rows.low, "high": rows.high}
        return {name: values for name, values in columns.items() if values is not None}


class Run:
    """`tracks` has each series under its number in the stream."""

    def __init__(
        self, state: State, stream: TableStream, clock: Clock | None, options: argparse.Namespace
    ) -> None:
        self.state, self.stream, self._clock = state, stream, clock
        self._saves, self._on_repeat = bool(options.state), options.on_repeat
        self.tracks: dict[int, Track] = {}
        self.scores, self.coverage = Scores(of_classes=state.kind == "classifier"), Coverage()
        self.rows = self.skipped = self.predicted = self.absent = self.extra = 0
        self.has_only_zeros_and_ones = True
        self._keys: list[Key] = []
        self._blank = state.new_series()
        self._season = state.template.settings.get("season") or 1
        self._counts_rows = self._season > 1 or bool(state.template.settings["delay"])
        has_calendar = stream.time and (self._season > 1 or state.horizon)
        self._timeline = Timeline(stream) if has_calendar else None
        self._budget = Budget(int(options.memory_limit * 2**30))
        self._repeats = {} if self._on_repeat == "learn" else self._find_repeats()
        self.repeated = sum(self._repeats.values())
        if self.repeated and self._on_repeat == "raise":
            mark = state.series[self._key(next(iter(self._repeats)))].bookmark
            until = f", up to {mark.time}" if mark.instant is not None and not state.by else ""
            raise ValueError(
                f"{stream.table.source} starts with {counted(self.repeated, 'row')} that the "
                f"state has passed already{until}; pass --on-repeat skip to go on after them, "
                "or --on-repeat learn if they are new"
            )

    def __iter__(self) -> Iterator[tuple[Chunk, dict[str, Floats]]]:
        """Learn the new rows, and yield them with the columns of `state.outputs`."""
        for chunk, repeats, is_last in self._new_chunks():
            self._check_labels(chunk)
            columns = {name: np.zeros(len(chunk)) for name in self.state.outputs}
            plain = np.full((2, len(chunk)), np.nan)  # They stay NaN in rows that are not scored.
            for number, rows in by_series(repeats):
                self._track(number).reading.pass_over(repeats[rows])
            for number, rows in by_series(chunk):
                track = self._track(number)
                for part in self._cut_at_last_label(track, chunk, rows):
                    plain[:, part] = self._step(track, chunk, part, columns)
                if is_last and not self._saves:  # Its models can make room for the next key's.
                    self._forecast(track)
                    track.series = dataclasses.replace(self._blank, waiting=track.series.waiting)
                    self._budget.pay({track.key: Bill(0, 0.0)})
            if len(chunk):
                self._score(chunk.labels, columns, plain)
                yield chunk, columns
        for track in self.tracks.values():
            self._forecast(track)

    def _score(self, labels: Floats, columns: dict[str, Floats], plain: Floats) -> None:
        scored = ~np.isnan(plain[1])
        forecasts = np.vstack([columns["prediction"], plain])
        self.scores.add(forecasts.compress(scored, axis=1), labels[scored])
        if self.state.level:
            self.coverage.add(columns["low"], columns["high"], labels)
        self.predicted += int(np.isfinite(columns["prediction"]).sum())

    def _forecast(self, track: Track) -> None:
        series, count = track.series, self.state.horizon
        if count and track.forecast is None and isinstance(series.model, Tracker):
            track.forecast = series.model.forecast(self.state.level)
            track.future_times = [""] * count
            if self._timeline and series.recent_times:
                times = self._calendar(series, self._timeline).following(count)
                if len(times) == count:
                    track.future_times = self._timeline.spelled(times, series.recent_times[-1])

    def places_of_alarms(self) -> dict[tuple[int, int], tuple[int, str]]:
        """The line and time of each series' rows that an alarm names.

        A change may have begun at any earlier row, so this reads the file again: keeping every
        row's place would make memory grow with the file.
        """
        wanted = {n: np.unique(track.alarms) for n, track in self.tracks.items() if track.alarms}
        places, done = {}, dict.fromkeys(self.tracks, 0)
        for chunk, _, _ in self._new_chunks() if wanted else ():
            for number, rows in by_series(chunk):
                for row in wanted.get(number, np.zeros(0)).tolist():
                    if 0 <= row - done[number] < len(rows):
                        at = rows[row - done[number]]
                        places[number, row] = int(chunk.lines[at]), chunk.times[at]
                done[number] += len(rows)
        return places

    def state_to_save(self) -> State:
        series = dict(self.state.series)
        for track in self.tracks.values():
            kept, reading = track.at_last_label or (track.series, track.reading)
            mark, pending = reading.bookmark(), track.unlabelled if self._counts_rows else []
            if mark.instant is not None:
                others = {*kept.pending}.difference(pending)
                pending = sorted([*pending, *(time for time in others if time > mark.instant)])
            series[track.key] = dataclasses.replace(kept, bookmark=mark, pending=pending)
        time_kind = self._clock.kind if self._clock else None
        return dataclasses.replace(self.state, series=series, time_kind=time_kind)

    def _key(self, number: int) -> Key:
        if number >= len(self._keys):
            self._keys = list(self.stream.keys)
        return self._keys[number]

    def _track(self, number: int) -> Track:
        if number not in self.tracks:
            series = self.state.series.get(key := self._key(number)) or self._blank.fresh()
            self.tracks[number] = Track(key, series, Reading(series.bookmark, self.stream))
        return self.tracks[number]

    def _chunks(self) -> Iterator[tuple[Chunk, bool]]:
        """Each chunk, and whether it is the last."""
        gathered: list[Chunk] = []
        rows = 0
        for chunk in self.stream:
            cells = rows * len(self.stream.table.names)
            if rows > _ROWS_PER_KEY * (len(self.stream.keys) - 1) or cells >= _MOST_CELLS:
                yield Chunk.joined(gathered), False
                gathered, rows = [], 0
            gathered.append(chunk)
            rows += len(chunk)
        yield Chunk.joined(gathered), True

    def _new_chunks(self) -> Iterator[tuple[Chunk, Chunk, bool]]:
        """Each chunk's new rows, those that the state has passed, and whether it is the last."""
        to_skip = dict(self._repeats)
        for chunk, is_last in self._chunks():
            is_old = np.zeros(len(chunk), bool)
            for number, rows in by_series(chunk) if any(to_skip.values()) else ():
                is_old[rows[: to_skip.get(number, 0)]] = True
                to_skip[number] = max(to_skip.get(number, 0) - len(rows), 0)
            yield chunk[~is_old] if is_old.any() else chunk, chunk[is_old], is_last

    def _find_repeats(self) -> dict[int, int]:
        """For each series that has any, how many of its first rows the state has passed."""
        overlaps: dict[int, Overlap] = {}
        for chunk, _ in self._chunks() if self.state.series else ():
            for number, rows in by_series(chunk):
                if series := self.state.series.get(self._key(number)):
                    if number not in overlaps:
                        overlaps[number] = Overlap(series.bookmark, self.stream)
                    overlaps[number].pass_over(chunk[rows])
            if not self.state.by and overlaps[0].is_settled():
                break
        counts = {number: overlap.count() for number, overlap in overlaps.items()}
        # Without times, a key's first rows may equal yesterday's by chance, but hardly all keys'.
        marks = {number: self.state.series[self._key(number)].bookmark for number in counts}
        if not self.stream.by_time and not all(counts[n] for n in counts if marks[n].openings):
            return {}
        return {number: count for number, count in counts.items() if count}

    def _calendar(self, series: Series, timeline: Timeline) -> Calendar:
        if series.calendar is None or series.calendar.is_dated != timeline.is_dated:
            # A state from before version 3 has only its recent times.
            seen = [] if series.calendar else series.recent_times
            series.calendar = Calendar(timeline.is_dated, self._season)
            series.calendar.advances(timeline.times_of_texts(seen))
        return series.calendar

    def _slots(self, series: Series, instants: NDArray[Any], texts: NDArray[Any]) -> Slots | None:
        """Place these rows on the series' calendar. None if each simply has the next slot."""
        if not self._timeline:
            return None
        times = self._timeline.times(instants, texts)
        advances = self._calendar(series, self._timeline).advances(times)
        series.recent_times = [texts[-1]]
        if self._season == 1 or not self.stream.by_time or (advances == 1).all():
            return None
        self.extra += (extra := len(advances) - int(np.count_nonzero(advances)))
        self.absent += int(advances.sum()) - len(advances) + extra
        return Slots(advances, series.model.settings)

    def _pass_pending(self, series: Series, chunk: Chunk) -> None:
        """The last file's rows without labels keep their slots, if this file passes over them."""
        passed = series.pending if self._on_repeat == "learn" else []
        if series.bookmark.instant is not None:
            passed = [instant for instant in series.pending if instant < chunk.instants[0]]
        elif self._season > 1 and self._on_repeat == "raise" and not self.stream.by_time:
            raise ValueError(
                "the last file ended with rows without labels, and there is no time to place them "
                "in the season; pass --on-repeat skip if this file has them again, or --on-repeat "
                "learn if it goes on after them"
            )
        if passed:
            texts = chunk.times[:1].repeat(len(passed))
            slots: Any = self._slots(series, np.array(passed), texts)
            labels = np.full(len(passed), np.nan)
            features = np.full((len(labels), chunk.features.shape[1]), np.nan)
            series.model.run(*self._data(features, labels), time=slots)
            series.baselines.step(features, labels, series.waiting)
        series.pending = series.pending[len(passed) :]

    def _data(self, features: Floats, labels: Floats) -> tuple[Floats, ...]:
        return (labels,) if self.state.kind == "tracker" else (features, labels)

    def _cut_at_last_label(self, track: Track, chunk: Chunk, rows: Ints) -> Iterator[Ints]:
        """Rows after the last label are forecasts, and stay out of the saved state.

        Tomorrow's file may bring them again with their labels.
        """
        end = len(rows)
        if math.isnan(chunk.labels[rows[-1]]):
            end = int(np.flatnonzero(~np.isnan(chunk.labels[rows])).max(initial=-1)) + 1
        if end:
            track.at_last_label, track.unlabelled = None, []
            yield rows[:end]
        if end < len(rows):
            track.unlabelled += chunk.instants[rows[end:]].tolist()
            if self._saves and track.at_last_label is None:
                track.at_last_label = copy.deepcopy((track.series, track.reading))
            yield rows[end:]

    def _step(self, track: Track, whole: Chunk, rows: Ints, columns: dict[str, Floats]) -> Floats:
        """Fill in the columns, and return the plain forecasts."""
        chunk, model = whole if len(rows) == len(whole) else whole[rows], track.series.model
        if not track.rows and track.series.pending:
            self._pass_pending(track.series, chunk)
        features, labels = chunk.features, chunk.labels
        slots = self._slots(track.series, chunk.instants, chunk.times)
        timing, times = None, dict[str, Any](time=slots)
        waiting: dict[Hashable, int] = {}
        if self._clock:
            timing = self._clock.timing(chunk, model)
            times = self._clock.arguments(timing)
            waiting[track.key] = len(track.series.waiting) + timing.most_waiting()
        if self.state.by:
            self._charge(track, int(slots.counts.sum()) if slots else len(labels), waiting)
        try:
            result: Result = model.run(
                *self._data(features, labels), level=self.state.level, **times
            )
        except MemoryError as error:
            late = f" with {counted(waiting[track.key], 'waiting row')}" if waiting else ""
            raise MemoryError(
                f"{counted(chunk.features.shape[1], 'feature')}{late} are more than the model has "
                "memory for; choose fewer with --features"
            ) from error
        *plain, scored = track.series.baselines.step(features, labels, track.series.waiting, timing)
        if slots:
            scored &= slots.counts > 0
        columns["prediction"][rows] = result.predictions
        if result.low is not None and result.high is not None:
            columns["low"][rows], columns["high"][rows] = result.low, result.high
        if result.changes is not None:
            columns["change"][rows[result.changes.row]] = 1
            track.alarms += [(track.rows + a, track.rows + b) for a, b in result.changes.tolist()]
        if self._saves:
            track.reading.learn(chunk)
        track.rows += len(chunk)
        self.rows += len(chunk)
        self.skipped += result.skipped - (int((slots.counts == 0).sum()) if slots else 0)
        return np.where(scored, plain, np.nan)

    def _charge(self, track: Track, rows: int, waiting: dict[Hashable, int]) -> None:
        try:
            self._budget.pay(self._budget.bills({track.key: rows}, {}, track.series.model, waiting))
        except MemoryError:
            raise MemoryError(
                f"the models of {counted(len(self.tracks), 'key')} need more than "
                f"{self._budget.limit / 2**30:g} GiB; allow more with --memory-limit"
            ) from None

    def _check_labels(self, chunk: Chunk) -> None:
        others = np.flatnonzero(np.abs(chunk.labels * (chunk.labels - 1)) > 0)
        self.has_only_zeros_and_ones &= not len(others)
        if len(others) and self.state.kind == "classifier":
            problem = f"a classifier's labels are 0 and 1, not {chunk.labels[others[0]]:g}"
            raise self.stream.table.error(chunk.lines[others[0]], self.stream.roles.target, problem)


def by_series(chunk: Chunk) -> Iterator[tuple[int, Ints]]:
    """The number of each series in the chunk, and the positions of its rows."""
    order = np.argsort(chunk.series, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(chunk.series[order])) + 1):
        if len(rows):
            yield int(chunk.series[rows[0]]), rows
