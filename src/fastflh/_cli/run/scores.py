"""The errors of a model beside those of two forecasts that do not adapt."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._base.checks import LARGEST
from ..._base.typing import Floats, Ints
from ..._models.composed import Single
from ..._models.model import Model
from ..._models.timing import Timing
from ..._parts.learners import Ridge
from ..._parts.losses import SquaredError

FORECASTS = {"model": "", "last_value": "last value", "regression": "regression, never forgetting"}


def new_regression(features: int, delay: int) -> Model:
    """Least squares on all the rows so far, with just enough ridge to be defined from the start."""
    return Single(Ridge(reg=1e-6), SquaredError(), features + 1, delay=delay, on_missing="skip")


@dataclass
class Waiting:
    """Labels that are not known yet, in the order in which they will be."""

    known_at: NDArray[Any] = field(default_factory=lambda: np.empty(0, np.int64))
    labels: Floats = field(default_factory=lambda: np.empty(0))
    complete: NDArray[np.bool_] = field(default_factory=lambda: np.empty(0, bool))

    def __len__(self) -> int:
        return len(self.labels)

    def exchange(
        self, labels: Floats, complete: NDArray[np.bool_], timing: Timing
    ) -> tuple[Floats, NDArray[np.bool_], Ints]:
        """Take in new rows. Return those that become known, and how many each new row may use."""
        new = np.flatnonzero(~np.isnan(labels))
        known_at = np.concatenate([self.known_at, timing.known_at[new]])
        order = np.argsort(known_at, kind="stable")
        # A label serves from the first row at its time, but only after its own row.
        after_own = np.concatenate([np.zeros(len(self), np.intp), new + 1])
        first_use = np.maximum(np.searchsorted(timing.time, known_at), after_own)[order]
        counts = np.searchsorted(first_use, np.arange(len(labels)), "right")
        known, later = np.split(order, [np.count_nonzero(known_at <= timing.time[-1])])
        labels = np.concatenate([self.labels, labels[new]])
        complete = np.concatenate([self.complete, complete[new]])
        self.known_at, self.labels, self.complete = known_at[later], labels[later], complete[later]
        return labels[known], complete[known], counts


@dataclass
class Baselines:
    """The last known label, and least squares with an intercept. Both are delayed as the model is.

    The regression sees each column less its first value and over its early spread, so that the
    ridge is negligible in any unit. All fields but `regression` are plain data, for JSON.
    """

    regression: Model
    recent_labels: list[float | None]
    origin: list[float] = field(default_factory=list)
    scale: list[float] = field(default_factory=list)
    complete_rows: int = 0

    def step(
        self, features: Floats, labels: Floats, waiting: Waiting, timing: Timing | None = None
    ) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """Return the last value's forecasts, the regression's, and which rows are to be scored."""
        rows = np.column_stack([features, labels])
        complete = ~np.isnan(labels + features.sum(axis=1))
        if timing is None:
            before = self.complete_rows + np.cumsum(complete) - complete
            self.complete_rows += int(complete.sum())
            last = self._last_value(labels)
        else:
            last, before = self._last_known(*waiting.exchange(labels, complete, timing))
        # Until it has two rows per coefficient, the regression's errors would drown all later ones.
        warm_up = 2 * rows.shape[1] + len(self.recent_labels) - 1
        scored = complete & (before >= warm_up)
        return last, self._regress(rows, complete, timing), scored

    def _last_value(self, labels: Floats) -> Floats:
        series = np.concatenate([np.array(self.recent_labels, dtype=float), labels])
        known = np.where(np.isnan(series), 0, np.arange(len(series)))
        series = series[np.maximum.accumulate(known)]
        self.recent_labels = [None if math.isnan(y) else y for y in series[len(labels) :].tolist()]
        return series[: len(labels)]

    def _last_known(
        self, labels: Floats, complete: NDArray[np.bool_], counts: Ints
    ) -> tuple[Floats, Ints]:
        """After each count of these rows, the last label, and how many rows are complete."""
        last = np.concatenate([np.array(self.recent_labels, dtype=float), labels])
        before = self.complete_rows + np.append(0, np.cumsum(complete))
        if len(labels):
            self.recent_labels, self.complete_rows = [float(last[-1])], int(before[-1])
        return last[counts], before[counts]

    def _regress(self, rows: Floats, complete: NDArray[np.bool_], timing: Timing | None) -> Floats:
        if not self.origin and complete.any():
            self.origin, self.scale = rows[complete][0].tolist(), [0.0] * rows.shape[1]
        if 0.0 in self.scale and complete.any():
            # A column that has not moved yet has been all zeros, so its scale is still free.
            spread = np.sqrt(np.mean((rows[complete] - self.origin) ** 2, axis=0))
            spread[spread <= 1e-12 * np.abs(self.origin)] = 0.0
            self.scale = np.where(self.scale, self.scale, spread).tolist()
        origin, scale = np.array(self.origin or [0.0]), np.array(self.scale or [0.0])
        scaled = np.clip((rows - origin) / np.where(scale, scale, np.inf), -LARGEST, LARGEST)
        inputs = np.column_stack([np.ones(len(rows)), scaled[:, :-1]])
        time, known_at = (timing.time, timing.known_at) if timing else (None, None)
        result = self.regression.run(inputs, scaled[:, -1], time=time, known_at=known_at)
        predicted: Floats = result.predictions
        return predicted * float(scale[-1]) + float(origin[-1])


class Scores:
    """Running sums of each forecast's errors. Forecasts of a class are cut to [0, 1]."""

    def __init__(self, *, of_classes: bool) -> None:
        self._of_classes = of_classes
        self._sums = np.zeros((3, len(FORECASTS)))
        self.rows = 0

    def add(self, forecasts: Floats, labels: Floats) -> None:
        """`forecasts` has a row for each of FORECASTS."""
        if self._of_classes:
            forecasts = np.clip(forecasts, 0, 1)
        errors = np.abs(forecasts - labels)
        self._sums += [each.sum(1) for each in (errors**2, errors, (forecasts > 0.5) != labels)]
        self.rows += len(labels)

    def summary(self) -> dict[str, dict[str, float]] | None:
        if not self.rows:
            return None
        squared, absolute, wrong = self._sums / self.rows
        measures = {"rmse": np.sqrt(squared), "mae": absolute}
        if self._of_classes:
            measures["error_rate"] = wrong
        return {
            name: {measure: float(values[index]) for measure, values in measures.items()}
            for index, name in enumerate(FORECASTS)
        }


class Coverage:
    """How many labels lay in their intervals, once those were finite, and how wide they were."""

    def __init__(self) -> None:
        self._rows = self._held = 0
        self._width = 0.0

    def add(self, low: Floats, high: Floats, labels: Floats) -> None:
        counts = np.isfinite(high - low) & ~np.isnan(labels)
        self._rows += int(counts.sum())
        self._held += int((counts & (low <= labels) & (labels <= high)).sum())
        self._width += float((high - low)[counts].sum())

    def summary(self) -> dict[str, float | None]:
        means = {"coverage": self._held, "mean_width": self._width}
        return {"rows": self._rows} | {
            name: total / self._rows if self._rows else None for name, total in means.items()
        }
