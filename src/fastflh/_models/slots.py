"""Giving a model a row for each slot of its calendar, and its caller a result for each row."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.typing import Floats, Ints
from .._engine import drive
from .reports import BAND
from .result import Result

_LONGEST_GAP = 1000  # slots beyond a model's delay. More would change nothing but the phase.


class Slots:
    """`advances` are a calendar's, and `settings` the model's. `counts` has each row's slots."""

    def __init__(self, advances: Ints, settings: Mapping[str, Any]) -> None:
        most = _LONGEST_GAP + settings["delay"] + settings.get("horizon", 1)
        phases = (advances - most) % (settings.get("season") or 1)
        self.counts = np.minimum(advances, most + phases)
        self._places, self._is_late = np.cumsum(self.counts) - 1, settings["delay"] > 0

    def mark_absent(self, batch: drive.Job) -> None:
        """A delay counts rows, so the engine must tell an absent row from one without a label."""
        if self._is_late:
            batch.set_slots(self.padded(np.ones(len(self.counts)), 0.0).astype(np.int64))

    def padded(self, values: Floats, filler: float = np.nan) -> Floats:
        slots = np.full((self.counts.sum(), *values.shape[1:]), filler)
        slots[self._places[self.counts > 0]] = values[self.counts > 0]
        return slots

    def of_rows(self, values: NDArray[Any], filler: Any = np.nan) -> NDArray[Any]:
        """Return the values of the rows whose slots are among these. A row with none has NaN."""
        places = self._places[self._places < len(values)]
        has_slot = self.counts[: len(places)] > 0
        rows = np.full((len(places), *values.shape[1:]), filler, values.dtype)
        rows[has_slot] = values[places[has_slot]]
        return rows

    def result_of_rows(self, result: Result, every: int = 1) -> Result:
        """`result` has any records for every slot, and the rows get them for `every` so many."""
        fields: dict[str, Any] = {"blind": int(np.searchsorted(self._places, result.blind))}
        for name in ("predictions", "losses", *BAND):
            if (values := getattr(result, name)) is not None:
                fields[name] = self.of_rows(values)
        if result.recorded_rows is not None:
            fields["recorded_rows"] = np.arange(0, len(fields["losses"]), every)
            for name in ("coef", "window", "weights", "born"):
                if (values := getattr(result, name)) is not None:
                    fields[name] = self.of_rows(values, 0 if name == "born" else np.nan)[::every]
        if result.changes is not None:
            changes = fields["changes"] = result.changes.copy()
            for name, slots in (("row", changes.row), ("start", changes.start)):
                changes[name] = np.where(slots < 0, slots, np.searchsorted(self._places, slots))
        return dataclasses.replace(result, **fields)
