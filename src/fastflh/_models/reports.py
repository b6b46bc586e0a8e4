"""Asking the engine for intervals and alarms, and reading what it reports of them."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from .._base import checks
from .._base.typing import Floats, Ints
from .._engine import drive

Changes: TypeAlias = np.recarray[Any, np.dtype[np.record]]

DEFAULT_LEVEL = 0.9
# The fields of the engine's `Report`. The age of a change comes after them.
BAND = ("low", "high", "scale", "p_value")


@dataclasses.dataclass(frozen=True)
class Request:
    level: float
    has_intervals: bool
    has_changes: bool

    def fields(self, reports: Floats, owners: Ints | None, axes: list[str]) -> dict[str, Any]:
        """Return those of a `Result`. `axes` names those of the reports, between row and field."""
        fields: dict[str, Any] = band_of(reports) if self.has_intervals else {}
        if self.has_changes:
            fields["changes"] = _changes(reports[..., len(BAND)], owners, axes)
        return fields


def request_of(settings: Sequence[Mapping[str, Any]], level: float | None) -> Request | None:
    """Return what a run of models with these settings reports, if anything."""
    if level is not None:
        require_intervals(settings)
    level = DEFAULT_LEVEL if level is None else checks.probability("level", level)
    has_intervals = all(own.get("intervals") for own in settings)
    has_changes = any(own.get("changes") for own in settings)
    return Request(level, has_intervals, has_changes) if has_intervals or has_changes else None


def require_intervals(settings: Sequence[Mapping[str, Any]]) -> None:
    if not all(own.get("intervals") for own in settings):
        who = "every model" if len(settings) > 1 else "the model"
        raise ValueError(f"for an interval, {who} must be made with intervals=True")


def band_of(reports: Floats) -> dict[str, Floats]:
    return {name: reports[..., k] for k, name in enumerate(BAND)}


def band_of_rows(model: drive.Model, x: Floats, level: float) -> dict[str, Floats]:
    batch = drive.Batch(x)
    batch.ask_for_reports(level)
    model._run(batch)
    return band_of(batch.reports[:, 0])


def last_change(changes: Floats) -> np.record | None:
    """`changes` has the row and the age of each output's last alarm."""
    column = int(np.argmax(np.where(changes[:, 1] > 0, changes[:, 0], -1)))
    row, age = map(int, changes[column])
    if age == 0:
        return None
    places = {"column": [column]} if len(changes) > 1 else {}
    change: np.record = _records(row=[row], start=[row - age + 1], **places)[0]
    return change


def _changes(ages: Floats, owners: Ints | None, axes: list[str]) -> Changes:
    rows, *places = found = np.nonzero(ages)
    back = ages[found].astype(np.int64) - 1
    starts = rows - back
    if owners is not None and len(rows):
        # A change's age counts the rows of its own key.
        order = np.argsort(owners, kind="stable")
        first = np.searchsorted(owners[order], owners[rows])
        among_own = np.argsort(order)[rows] - first - back
        starts = np.where(among_own < 0, among_own, order[first + np.maximum(among_own, 0)])
    return _records(row=rows, start=starts, **dict(zip(axes, places, strict=True)))


def _records(**fields: Any) -> Changes:
    return np.rec.fromarrays(list(fields.values()), dtype=[(name, np.int64) for name in fields])
