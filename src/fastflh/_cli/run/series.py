"""Feeding a table to a model for each of its series, and to the plain forecasts beside it."""

import copy
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ..._base.typing import Floats, Ints
from ..._many.budget import Budget
from ..._models.ready import Tracker
from ..._models.result import Forecast, Result
from ..files import Chunk, TableStream, counted
from .bookmark import Overlap, Reading
from .future import times_after
from .scores import Coverage, Scores
from .state import Key, Series, State

_ROWS_PER_KEY = 200  # In a chunk, so that the calls for each key cost little per row.
_MOST_CELLS = 2_000_000
_RECENT_TIMES = 30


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

    def __init__(self, state: State, stream: TableStream, *, on_repeat: str, saves: bool) -> None:
        self.state, self.stream, self._saves = state, stream, saves
        self.tracks: dict[int, Track] = {}
        self.scores, self.coverage = Scores(of_classes=state.kind == "classifier"), Coverage()
        self.rows = self.skipped = self.predicted = 0
        self.has_only_zeros_and_ones = True
        self._keys: list[Key] = []
        self._has_season = bool(state.template._settings.get("season"))
        self._budget = Budget(state.template._settings["memory_limit"])
        self._repeats = {} if on_repeat == "learn" else self._find_repeats()
        self.repeated = sum(self._repeats.values())
        if self.repeated and on_repeat == "raise":
            mark = state.series[self._key(next(iter(self._repeats)))].bookmark
            until = f", up to {mark.time}" if mark.instant is not None and not state.by else ""
            raise ValueError(
                f"{stream.table.source} starts with {counted(self.repeated, 'row')} that the "
                f"state has passed already{until}; pass --on-repeat skip to go on after them, "
                "or --on-repeat learn if they are new"
            )

    def __iter__(self) -> Iterator[tuple[Chunk, dict[str, Floats]]]:
        """Learn the new rows, and yield them with the columns of `state.outputs`."""
        for chunk, repeats in self._new_chunks():
            self._check_labels(chunk)
            columns = {name: np.zeros(len(chunk)) for name in self.state.outputs}
            for number, rows in by_series(repeats):
                self._track(number).reading.pass_over(repeats[rows])
            for number, rows in by_series(chunk):
                if not (track := self._track(number)).rows and track.series.pending:
                    self._keep_places(track.series, chunk.instants[rows[0]])
                for part in self._cut_at_last_label(track, chunk, rows):
                    self._step(track, chunk, part, columns)
            if len(chunk):
                yield chunk, columns

    def forecast(self) -> None:
        """Give each track the rows beyond its last, if there is a horizon."""
        for track in self.tracks.values():
            if self.state.horizon and isinstance(model := track.series.model, Tracker):
                track.forecast = model.forecast(self.state.level)
                track.future_times = times_after(track.series.recent_times, self.state.horizon)

    def places_of_alarms(self) -> dict[tuple[int, int], tuple[int, str]]:
        """The line and time of each series' rows that an alarm names.

        A change may have begun at any earlier row, so this reads the file again: keeping every
        row's place would make memory grow with the file.
        """
        wanted = {n: np.unique(track.alarms) for n, track in self.tracks.items() if track.alarms}
        places, done = {}, dict.fromkeys(self.tracks, 0)
        for chunk, _ in self._new_chunks() if wanted else ():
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
            pending = sorted({*kept.pending, *track.unlabelled}) if self._has_season else []
            mark = reading.bookmark()
            if mark.instant is not None:
                pending = [instant for instant in pending if instant > mark.instant]
            series[track.key] = dataclasses.replace(kept, bookmark=mark, pending=pending)
        return dataclasses.replace(self.state, series=series)

    def _key(self, number: int) -> Key:
        if number >= len(self._keys):
            self._keys = list(self.stream.keys)
        return self._keys[number]

    def _track(self, number: int) -> Track:
        if number not in self.tracks:
            series = self.state.series.get(key := self._key(number)) or self.state.new_series()
            self.tracks[number] = Track(key, series, Reading(series.bookmark, self.stream))
        return self.tracks[number]

    def _chunks(self) -> Iterator[Chunk]:
        gathered: list[Chunk] = []
        for chunk in self.stream:
            gathered.append(chunk)
            rows = sum(map(len, gathered))
            cells = rows * len(self.stream.table.names)
            if rows >= _ROWS_PER_KEY * (len(self.stream.keys) - 1) or cells >= _MOST_CELLS:
                yield Chunk.joined(gathered) if len(gathered) > 1 else chunk
                gathered = []
        if gathered:
            yield Chunk.joined(gathered)

    def _new_chunks(self) -> Iterator[tuple[Chunk, Chunk]]:
        """Each chunk's new rows, and those that the state has passed."""
        to_skip = dict(self._repeats)
        for chunk in self._chunks():
            is_old = np.zeros(len(chunk), bool)
            for number, rows in by_series(chunk) if any(to_skip.values()) else ():
                is_old[rows[: to_skip.get(number, 0)]] = True
                to_skip[number] = max(to_skip.get(number, 0) - len(rows), 0)
            yield chunk[~is_old] if is_old.any() else chunk, chunk[is_old]

    def _find_repeats(self) -> dict[int, int]:
        """For each series that has any, how many of its first rows the state has passed."""
        overlaps: dict[int, Overlap] = {}
        for chunk in self._chunks() if self.state.series else ():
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

    def _keep_places(self, series: Series, first: float) -> None:
        """Rows that had no label, and that today's file passes over, still count in the season."""
        if series.bookmark.instant is not None:
            gaps = np.full(sum(instant < first for instant in series.pending), np.nan)
            series.model.run(gaps)
            series.baselines.step(np.empty((len(gaps), 0)), gaps)
        elif not (self.repeated or self.stream.by_time):
            self.stream.table.note(
                "warning: the last file ended with rows without labels; unless this one begins "
                "with them, the season has shifted, which a time column would prevent"
            )
        series.pending = [instant for instant in series.pending if instant > first]

    def _cut_at_last_label(self, track: Track, chunk: Chunk, rows: Ints) -> Iterator[Ints]:
        """Rows after the last label are forecasts, and stay out of the saved state.

        Tomorrow's file may bring them again with their labels.
        """
        end = int(np.flatnonzero(~np.isnan(chunk.labels[rows])).max(initial=-1)) + 1
        if end:
            track.at_last_label, track.unlabelled = None, []
            yield rows[:end]
        if end < len(rows):
            track.unlabelled += chunk.instants[rows[end:]].tolist()
            if self._saves and track.at_last_label is None:
                track.at_last_label = copy.deepcopy((track.series, track.reading))
            yield rows[end:]

    def _step(self, track: Track, whole: Chunk, rows: Ints, columns: dict[str, Floats]) -> None:
        chunk, model = whole if len(rows) == len(whole) else whole[rows], track.series.model
        if self.state.by:
            self._budget.pay(self._budget.bills({track.key: len(chunk)}, {}, model))
        data = (chunk.labels,) if self.state.kind == "tracker" else (chunk.features, chunk.labels)
        try:
            result: Result = model.run(*data, level=self.state.level)
        except MemoryError as error:
            raise MemoryError(
                f"{counted(chunk.features.shape[1], 'feature')} are more than the model has "
                "memory for; choose fewer with --features"
            ) from error
        columns["prediction"][rows] = result.predictions
        *plain, scored = track.series.baselines.step(chunk.features, chunk.labels)
        self.scores.add(np.array([result.predictions, *plain])[:, scored], chunk.labels[scored])
        if result.low is not None and result.high is not None:
            columns["low"][rows], columns["high"][rows] = result.low, result.high
            self.coverage.add(result.low, result.high, chunk.labels)
        if result.changes is not None:
            columns["change"][rows[result.changes.row]] = 1
            track.alarms += [(track.rows + a, track.rows + b) for a, b in result.changes.tolist()]
        if self._saves:
            track.reading.learn(chunk)
        if self.state.horizon:
            recent = [*track.series.recent_times, *chunk.times[-_RECENT_TIMES:]]
            track.series.recent_times = recent[-_RECENT_TIMES:]
        track.rows += len(chunk)
        self.rows += len(chunk)
        self.skipped += result.skipped
        self.predicted += int(np.isfinite(result.predictions).sum())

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
