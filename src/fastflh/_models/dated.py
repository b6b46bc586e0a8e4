"""What the times of a series mean for `run`: which way they go, and where a season stands."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._base.checks import LARGEST
from .._io import frames
from .._io.calendar import Calendar
from .._io.times import index_times, local_times
from .running import RunInput
from .slots import Slots
from .timing import Rows

if TYPE_CHECKING:
    from .model import Model

_NOTE = "calendar"


def has_season(model: Model) -> bool:
    return bool((model.settings.get("season") or 1) > 1)


def refuse_newest_first(times: NDArray[Any] | None, series: Sequence[Rows]) -> None:
    own = [] if times is None else [times[rows] for rows in series]
    falls = any((each[1:] < each[:-1]).any() for each in own)
    if falls and not any((each[1:] > each[:-1]).any() for each in own):
        raise ValueError(
            "the times have the newest row first, so the rows would be learned backwards; "
            "sort them, as by sort_index(), or pass to_numpy() to learn them in this order"
        )


def on_calendars(
    rows: RunInput, time: Any, series: Sequence[tuple[Model, Rows]]
) -> tuple[RunInput, list[Calendar]]:
    """Check the order of each model's rows. With a season, add a slot for each absent one.

    `time` stands in for a time index. The calendars are for `keep`, once the rows are learned.
    The command keeps calendars of its own, and gives their slots as `time`.
    """
    if isinstance(time, Slots):
        return _padded(rows, time, takes_gaps=True), []
    is_seasonal = bool(series) and has_season(series[0][0])
    times = index_times(rows.source.index) if time is None else None
    if is_seasonal and time is not None:
        frames.check_same_rows(y=rows.source.given, time=time)
        times = local_times(time, len(rows.y))
    refuse_newest_first(times, [own for _, own in series])
    if times is None or not is_seasonal:
        return rows, []
    is_dated, advances = times.dtype.kind == "M", np.ones(len(times), np.int64)
    calendars = [_calendar_of(model, is_dated) for model, _ in series]
    for calendar, (_, own) in zip(calendars, series, strict=True):
        advances[own] = calendar.advances(times[own].view(np.int64) if is_dated else times[own])
    settings = series[0][0].settings
    takes_gaps = settings["on_missing"] != "raise"
    # The model will refuse a bad label, and must name the caller's row.
    is_sound = ((np.abs(rows.y) <= LARGEST) | (takes_gaps & np.isnan(rows.y))).all()
    if (advances == 1).all() or not is_sound:
        return rows, calendars
    return _padded(rows, Slots(advances, settings), takes_gaps=takes_gaps), calendars


def _padded(rows: RunInput, slots: Slots, *, takes_gaps: bool) -> RunInput:
    if takes_gaps and rows.weights is None:
        return dataclasses.replace(rows, y=slots.padded(rows.y), slots=slots)
    weights = np.broadcast_to(1.0 if rows.weights is None else rows.weights, len(rows.y))
    # A model that refuses NaN passes over a row of weight 0.
    y = slots.padded(rows.y, np.nan if takes_gaps else 0.0)
    weights = slots.padded(weights, float(takes_gaps))
    return dataclasses.replace(rows, y=y, weights=weights, slots=slots)


def keep(models: Sequence[Model], calendars: Sequence[Calendar]) -> None:
    for model, calendar in zip(models, calendars, strict=False):
        model._notes[_NOTE] = {"rounds": model.rounds, "fields": vars(calendar)}


def _calendar_of(model: Model, is_dated: bool) -> Calendar:
    """Rows that came without times since then have an unknown place, so it starts again."""
    note = model._notes.get(_NOTE)
    if note and note["rounds"] == model.rounds and note["fields"]["is_dated"] == is_dated:
        return Calendar(**note["fields"])
    return Calendar(is_dated, model.settings["season"])
