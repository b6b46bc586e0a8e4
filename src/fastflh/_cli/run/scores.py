"""The errors of a model beside those of two forecasts that do not adapt."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..._base.checks import LARGEST
from ..._base.typing import Floats
from ..._models.composed import Single
from ..._models.model import Model
from ..._parts.learners import Ridge
from ..._parts.losses import SquaredError

FORECASTS = {"model": "", "last_value": "last value", "regression": "regression, never forgetting"}


def new_regression(features: int, delay: int) -> Model:
    """Least squares on all the rows so far, with just enough ridge to be defined from the start."""
    return Single(Ridge(reg=1e-6), SquaredError(), features + 1, delay=delay, on_missing="skip")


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

    def step(self, features: Floats, labels: Floats) -> tuple[Floats, Floats, NDArray[np.bool_]]:
        """Return the last value's forecasts, the regression's, and which rows are to be scored."""
        rows = np.column_stack([features, labels])
        complete = np.asarray(~np.isnan(rows).any(axis=1))
        before = self.complete_rows + np.cumsum(complete) - complete
        self.complete_rows += int(complete.sum())
        # Until it has two rows per coefficient, the regression's errors would drown all later ones.
        warm_up = 2 * rows.shape[1] + len(self.recent_labels) - 1
        scored = complete & (before >= warm_up)
        return self._last_value(labels), self._regress(rows, complete), scored

    def _last_value(self, labels: Floats) -> Floats:
        series = np.concatenate([np.array(self.recent_labels, dtype=float), labels])
        known = np.where(np.isnan(series), 0, np.arange(len(series)))
        series = series[np.maximum.accumulate(known)]
        self.recent_labels = [None if math.isnan(y) else y for y in series[len(labels) :].tolist()]
        return series[: len(labels)]

    def _regress(self, rows: Floats, complete: NDArray[np.bool_]) -> Floats:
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
        predicted: Floats = self.regression.run(inputs, scaled[:, -1]).predictions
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
        self._sums += np.sum([errors**2, errors, (forecasts > 0.5) != labels], axis=2)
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
