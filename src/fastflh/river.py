"""Models for river, whose rows are dicts of features.

Needs river: pip install "fastflh[river]".
"""

import math
import numbers
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from ._base import checks
from ._base.extras import require
from ._base.typing import Floats
from ._io.arrays import is_null
from ._models.adapting import fresh_model
from ._models.model import Model
from ._models.ready import Tracker

require("river", extra="river")

from river import base, conf, time_series  # noqa: E402

__all__ = ["FLHClassifier", "FLHForecaster", "FLHRegressor"]

_REPLAYED_ROWS = 1000


class _Adapter(base.Estimator):
    """Pickles its learner as a dict, so that a pickle names no private class."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_learner": vars(vars(self)["_learner"])}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if isinstance(state["_learner"], dict):
            self._learner = _DictLearner.__new__(_DictLearner)
            vars(self._learner).update(state["_learner"])


class FLHRegressor(_Adapter, base.Regressor):
    """A fastflh model with features, by default `Regressor()`, as a river regressor.

    `model` is a template and is never changed. As in river's linear models, a feature that a row
    lacks is 0, and one that was never learned is ignored. A new feature takes a free column of
    a model that was given a `dim`. Any other model is rebuilt wider, from the last 1,000 rows.

    If `model` has `intervals=True`, `predict_one(x, with_interval=True)` returns a `conf.Interval`
    at `confidence_level`.
    """

    confidence_level = 0.95  # for pickles that have none

    def __init__(self, model: Model | None = None, confidence_level: float = 0.95) -> None:
        self.model, self.confidence_level = model, checks.level(confidence_level)
        self._learner = _DictLearner(model, of_classes=False)

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        self._learner.learn(x, y, w)

    def predict_one(self, x: Mapping[Any, Any], with_interval: bool = False) -> Any:
        if with_interval:
            return conf.Interval(*self._learner.interval(x, self.confidence_level))
        return self._learner.predict(x)


class FLHClassifier(_Adapter, base.Classifier):
    """A fastflh model of a probability, by default `Classifier()`, as a river classifier.

    Labels are False and True, or 0 and 1. Features are treated as by `FLHRegressor`.
    """

    def __init__(self, model: Model | None = None) -> None:
        self.model = model
        self._learner = _DictLearner(model, of_classes=True)

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        self._learner.learn(x, y, w)

    def predict_proba_one(self, x: Mapping[Any, Any], **kwargs: Any) -> dict[Any, float]:
        probability = self._learner.predict(x)
        return {False: 1 - probability, True: probability}


class FLHForecaster(time_series.base.Forecaster):
    """A `Tracker` of one series, by default `Tracker(horizon=24)`, as a river forecaster.

    `model` is a template and is never changed. Its `horizon` is the furthest that `forecast` can
    go. Like `HoltWinters`, it ignores features. Intervals are as in `FLHRegressor`.
    """

    def __init__(self, model: Tracker | None = None, confidence_level: float = 0.95) -> None:
        if not isinstance(model, Tracker | None) or ((model and model._settings["dim"]) or 1) > 1:
            raise TypeError(f"model must be a Tracker of one series, not {model!r:.80}")
        self.model, self.confidence_level = model, checks.level(confidence_level)
        self._tracker = Tracker(horizon=24) if model is None else model.copy()
        self._tracker.reset()

    def learn_one(self, y: float, x: Mapping[Any, Any] | None = None) -> None:
        self._tracker.update(y)

    def forecast(
        self,
        horizon: int,
        xs: Sequence[Mapping[Any, Any]] | None = None,
        with_interval: bool = False,
    ) -> list[Any]:
        path = self._tracker.forecast(self.confidence_level if with_interval else None)
        if checks.count("horizon", horizon) > len(path.predictions):
            raise ValueError(
                f"the model's horizon is {len(path.predictions)}: to forecast {horizon} rows, "
                f"pass model=Tracker(horizon={horizon})"
            )
        if path.low is None or path.high is None or not with_interval:
            return list(path.predictions[:horizon].tolist())
        return list(map(conf.Interval, path.low[:horizon].tolist(), path.high[:horizon].tolist()))


class _DictLearner:
    """Gives each feature name a column of a model."""

    def __init__(self, template: Model | None, *, of_classes: bool) -> None:
        self._model = fresh_model(template, of_classes=of_classes)
        self._fixed_width = self._model._settings["dim"]
        self._columns: dict[Hashable, int] = {}
        # A ring of the last rows: features, then the label and the weight.
        self._recent = np.zeros((0 if self._fixed_width else _REPLAYED_ROWS, 3))
        self._rows = 0

    def predict(self, x: Mapping[Any, Any]) -> float:
        return float(self._model.predict(self._row(x, self._columns)))

    def interval(self, x: Mapping[Any, Any], level: float) -> tuple[float, float]:
        return Model.interval(self._model, self._row(x, self._columns), level)

    def learn(self, x: Mapping[Any, Any], y: Any, weight: float) -> None:
        model, columns, recent = self._model, self._columns, self._recent
        if not x.keys() <= columns.keys():
            # Sorted, so that the order within a dict changes no bit of any prediction.
            new = sorted(x.keys() - columns.keys(), key=repr)
            columns = columns | {name: column for column, name in enumerate(new, len(columns))}
            if not self._fixed_width:
                model, recent = self._widened(len(columns))
            elif len(columns) > self._fixed_width:
                raise ValueError(
                    f"the model has {self._fixed_width} features, so no room for {new[-1]!r}"
                )
        row = self._row(x, columns)
        model.update(row, y, weight=weight)
        # Only now, so that a refused row changes nothing.
        self._model, self._columns, self._recent = model, columns, recent
        if len(recent):
            place = recent[self._rows % len(recent)]
            place[:-2], place[-2], place[-1] = row, np.nan if is_null(y) else y, weight
        self._rows += 1

    def _widened(self, width: int) -> tuple[Model, Floats]:
        old = self._recent
        zeros = np.zeros((len(old), width + 2 - old.shape[1]))
        recent = np.hstack([old[:, :-2], zeros, old[:, -2:]])
        rows = recent[np.arange(max(self._rows - len(old), 0), self._rows) % len(old)]
        model = self._model.copy()
        model.reset()
        if len(rows):
            model.run(rows[:, :-2], rows[:, -2], weight=rows[:, -1])
        return model, recent

    def _row(self, x: Mapping[Any, Any], columns: Mapping[Hashable, int]) -> Floats:
        row = np.zeros(self._fixed_width or max(len(columns), 1))
        for name, value in x.items():
            if name not in columns:
                continue
            if not (isinstance(value, float | numbers.Real | np.bool_) or is_null(value)):
                raise TypeError(f"feature {name!r} is {value!r}, not a number")
            if (is_null(value) or math.isnan(value)) and not self._model._allows_gaps:
                raise ValueError(
                    f"feature {name!r} is {value!r}; "
                    'a model with on_missing="skip" passes over missing values'
                )
            row[columns[name]] = np.nan if is_null(value) else value
        return row
