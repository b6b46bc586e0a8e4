"""Models for river, whose rows are dicts of features.

Needs river: pip install "fastflh[river]".
"""

import contextvars
import copy
import functools
import math
import numbers
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ._base import checks
from ._base.extras import require
from ._base.typing import Floats, Ints
from ._io.arrays import is_null
from ._models.adapting import fresh_model
from ._models.composed import AFLH
from ._models.conversion import allows_gaps
from ._models.model import Model
from ._models.ready import Tracker
from ._parts.custom_learner import CustomLearner
from ._parts.losses import SquaredError

require("river", extra="river")

from river import base, conf, time_series  # noqa: E402

__all__ = ["Adaptive", "FLHClassifier", "FLHForecaster", "FLHRegressor"]

_REPLAYED_ROWS, _ROWS_PER_FEATURE = 1000, 100

# The features of the row that an `Adaptive` is predicting or learning, and the limits of a
# prediction.
_ROW = contextvars.ContextVar[tuple[Mapping[Any, Any], float, float]]("row")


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
    a model that was given a `dim`. Any other model is rebuilt wider, from the last 1,000 rows and
    the last 100 in which each feature was not 0.

    If `model` has `intervals=True`, `predict_one(x, with_interval=True)` returns a `conf.Interval`
    at `confidence_level`.

    Examples:
        >>> from fastflh.river import FLHRegressor
        >>> model = FLHRegressor()
        >>> for rate in [1.0, 4.0, 2.0, 5.0, 3.0] * 20:
        ...     model.learn_one({"rate": rate}, 2 * rate)
        >>> round(model.predict_one({"rate": 3.5}))
        7
    """

    confidence_level = 0.95  # for pickles that have none

    def __init__(self, model: Model | None = None, confidence_level: float = 0.95) -> None:
        self.model, self.confidence_level = model, checks.probability("level", confidence_level)
        self._learner = _DictLearner(model, of_classes=False)

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Learn the dict of features `x` and the label `y`, with the weight `w`.

        Examples:
            >>> from fastflh.river import FLHRegressor
            >>> FLHRegressor().learn_one({"rate": 0.5}, 2.0)
        """
        self._learner.learn(x, y, w)

    def predict_one(self, x: Mapping[Any, Any], with_interval: bool = False) -> Any:
        """Return the prediction for the features `x`, or its interval if `with_interval` is set.

        Examples:
            >>> from fastflh.river import FLHRegressor
            >>> model = FLHRegressor(ff.Regressor(intervals=True))
            >>> model.predict_one({"rate": 0.5}, with_interval=True).upper
            inf
        """
        if with_interval:
            return conf.Interval(*self._learner.interval(x, self.confidence_level))
        return self._learner.predict(x)


class FLHClassifier(_Adapter, base.Classifier):
    """A fastflh model of a probability, by default `Classifier()`, as a river classifier.

    Labels are False and True, or 0 and 1. `model` and the features are treated as by
    `FLHRegressor`.

    Examples:
        >>> from fastflh.river import FLHClassifier
        >>> model = FLHClassifier()
        >>> for rate in [1.0, -2.0, 2.0, -1.0] * 25:
        ...     model.learn_one({"rate": rate}, rate > 0)
        >>> model.predict_one({"rate": 1.5})
        True
    """

    def __init__(self, model: Model | None = None) -> None:
        self.model = model
        self._learner = _DictLearner(model, of_classes=True)

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Learn the dict of features `x` and the class `y`, with the weight `w`.

        Examples:
            >>> from fastflh.river import FLHClassifier
            >>> FLHClassifier().learn_one({"rate": 0.5}, True)
        """
        self._learner.learn(x, y, w)

    def predict_proba_one(self, x: Mapping[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """Return the probability of each class for the features `x`. `kwargs` are ignored.

        Examples:
            >>> from fastflh.river import FLHClassifier
            >>> FLHClassifier().predict_proba_one({"rate": 0.5})
            {False: 0.5, True: 0.5}
        """
        probability = self._learner.predict(x)
        return {False: 1 - probability, True: probability}


class FLHForecaster(time_series.base.Forecaster):
    """A `Tracker` of one series, by default `Tracker(horizon=24)`, as a river forecaster.

    `model` is a template and is never changed. Its `horizon` is the furthest that `forecast` can
    go. Like `HoltWinters`, it ignores features. Intervals are at `confidence_level`.

    Examples:
        >>> from fastflh.river import FLHForecaster
        >>> model = FLHForecaster(ff.Tracker(season=2, horizon=3))
        >>> for y in [10.0, 20.0] * 30:
        ...     model.learn_one(y)
        >>> [round(value) for value in model.forecast(3)]
        [10, 20, 10]
    """

    def __init__(self, model: Tracker | None = None, confidence_level: float = 0.95) -> None:
        if not isinstance(model, Tracker | None) or ((model and model.settings["dim"]) or 1) > 1:
            raise TypeError(f"model must be a Tracker of one series, not {model!r:.80}")
        self.model, self.confidence_level = model, checks.probability("level", confidence_level)
        self._tracker = Tracker(horizon=24) if model is None else model.copy()
        self._tracker.reset()

    def learn_one(self, y: float, x: Mapping[Any, Any] | None = None) -> None:
        """Learn the series' next value `y`. The features `x` are ignored.

        Examples:
            >>> from fastflh.river import FLHForecaster
            >>> FLHForecaster().learn_one(10.0)
        """
        self._tracker.update(y)

    def forecast(
        self,
        horizon: int,
        xs: Sequence[Mapping[Any, Any]] | None = None,
        with_interval: bool = False,
    ) -> list[Any]:
        """Return the next `horizon` values, or their intervals if `with_interval` is set.

        The features `xs` are ignored.

        Examples:
            >>> from fastflh.river import FLHForecaster
            >>> len(FLHForecaster().forecast(3))
            3
        """
        path = self._tracker.forecast(self.confidence_level if with_interval else None)
        if checks.count("horizon", horizon) > len(path.predictions):
            raise ValueError(
                f"the model's horizon is {len(path.predictions)}: to forecast {horizon} rows, "
                f"pass model=Tracker(horizon={horizon})"
            )
        if path.low is None or path.high is None or not with_interval:
            return list(path.predictions[:horizon].tolist())
        return list(map(conf.Interval, path.low[:horizon].tolist(), path.high[:horizon].tolist()))


class Adaptive(base.Regressor):
    """Any river regressor, made to follow drift: clones of it are the experts of `AFLH`.

    A clone starts in every round, O(log t) of them are kept, and their predictions are mixed by
    their squared errors. So a row costs up to 3 log2(t) times what it costs `regressor`. No clone
    has seen all rows, so until the first change the bare regressor can be the more accurate.

    A young clone can be far off, so each prediction is kept within the range of the labels so far,
    widened by its own width on both sides. A regressor that takes many rows to find the labels'
    level does better inside river's `TargetStandardScaler`, as `TargetStandardScaler(Adaptive(r))`.

    Any row is some clone's first, so `regressor` must accept any row as its first. Errors are as in
    `CustomLearner`.

    Args:
        regressor: a river regressor or pipeline. It is a template, and is never changed.

    Examples:
        >>> from fastflh.river import Adaptive
        >>> from river import dummy, stats
        >>> model = Adaptive(dummy.StatisticRegressor(stats.Mean()))
        >>> for y in [0.0] * 100 + [10.0] * 20:
        ...     model.learn_one({}, y)
        >>> round(model.predict_one({}))
        10
    """

    def __init__(self, regressor: base.Regressor) -> None:
        if not isinstance(regressor, base.Regressor):
            raise TypeError(f"regressor must be a river regressor, not {regressor!r:.80}")
        self.regressor = regressor
        clones = CustomLearner(functools.partial(_Clone, regressor))
        self._model = AFLH(clones, SquaredError(), 1)
        self._last_row: object = None
        self._row_number = 0
        self._lowest, self._highest = math.inf, -math.inf  # of the labels

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        from river import linear_model, preprocessing

        yield {"regressor": preprocessing.StandardScaler() | linear_model.LinearRegression()}

    def learn_one(self, x: Mapping[Any, Any], y: Any, w: float = 1.0) -> None:
        """Have every clone learn the features `x` and the label `y`.

        A weight `w` other than 1 needs a regressor whose own `learn_one` takes one.

        Examples:
            >>> from fastflh.river import Adaptive
            >>> from river import linear_model
            >>> Adaptive(linear_model.LinearRegression()).learn_one({"rate": 0.5}, 2.0)
        """
        if is_null(y) or y != y:
            raise ValueError(f"y is {y!r}, but a row without a label cannot be learned")
        self._call(x, self._model.update, y, weight=w)
        if w > 0:
            self._lowest, self._highest = min(self._lowest, float(y)), max(self._highest, float(y))

    def predict_one(self, x: Mapping[Any, Any]) -> float:
        """Return the weighted mean of the clones' predictions for the features `x`.

        Examples:
            >>> from fastflh.river import Adaptive
            >>> from river import linear_model
            >>> Adaptive(linear_model.LinearRegression()).predict_one({"rate": 0.5})
            0.0
        """
        return float(self._call(x, self._model.predict))

    def _call(self, x: Mapping[Any, Any], tick: Callable[..., Any], *y: Any, **weight: Any) -> Any:
        """The engine takes only numbers. It gets one that is new whenever the dict is."""
        if not _is_same_row(x, self._last_row):
            self._last_row, self._row_number = copy.copy(x), self._row_number + 1
        low, high = self._lowest, self._highest
        limits = (2 * low - high, 2 * high - low) if low <= high else (-math.inf, math.inf)
        token = _ROW.set((x, *limits))
        try:
            return tick(self._row_number, *y, **weight)
        finally:
            _ROW.reset(token)


def _is_same_row(row: object, last: object) -> bool:
    """Compare values by identity, since they may be NaN. A list or an array may have changed."""
    return (
        isinstance(row, dict)  # A pipeline may take a text in its place.
        and isinstance(last, dict)
        and row.keys() == last.keys()
        and all(last[name] is value and value.__hash__ for name, value in row.items())
    )


class _Clone:
    """An expert of `Adaptive`. Pickles name this class, so its name and attribute are fixed."""

    def __init__(self, template: base.Regressor) -> None:
        self.regressor: Any = template.clone()

    def predict(self, x: Floats) -> float:
        row, low, high = _ROW.get()
        prediction = self.regressor.predict_one(copy.copy(row))
        if prediction is None:  # Some have none before their first row.
            prediction = 0.0
        return low if prediction < low else high if prediction > high else prediction

    def update(self, x: Floats, y: float, weight: float = 1.0) -> None:
        row = copy.copy(_ROW.get()[0])
        if weight == 1.0:
            self.regressor.learn_one(row, y)
        else:
            self.regressor.learn_one(row, y, w=weight)


class _DictLearner:
    """Gives each feature name a column of a model."""

    # The rows of each feature that were kept at the ring's last turn, and their numbers.
    _kept: tuple[Floats, Ints] = np.zeros((0, 3)), np.zeros(0, np.int64)

    def __init__(self, template: Model | None, *, of_classes: bool) -> None:
        self._model = fresh_model(template, of_classes=of_classes)
        self._fixed_width = self._model.settings["dim"]
        self._columns: dict[Hashable, int] = {}
        # A ring of the last rows: features, then the label and the weight.
        self._recent = np.zeros((0 if self._fixed_width else _REPLAYED_ROWS, 3))
        self._rows = 0

    def predict(self, x: Mapping[Any, Any]) -> float:
        return float(self._model.predict(self._row(x, self._columns)))

    def interval(self, x: Mapping[Any, Any], level: float) -> tuple[float, float]:
        return self._model.interval(self._row(x, self._columns), level)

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
        if len(recent) and self._rows % len(recent) == 0:
            rows, numbers = self._history(recent)
            is_kept = _is_among_last_of_a_feature(rows)
            self._kept = rows[is_kept], numbers[is_kept]

    def _history(self, recent: Floats) -> tuple[Floats, Ints]:
        """Return the rows that are still held, oldest first, and their numbers."""
        (kept, numbers), first = self._kept, max(self._rows - len(recent), 0)
        is_older, latest = numbers < first, np.arange(first, self._rows)
        older = _with_width(kept[is_older], recent.shape[1] - 2)
        return np.vstack([older, recent[latest % len(recent)]]), np.append(
            numbers[is_older], latest
        )

    def _widened(self, width: int) -> tuple[Model, Floats]:
        recent = _with_width(self._recent, width)
        rows, numbers = self._history(recent)
        rows = rows[_is_among_last_of_a_feature(rows) | (numbers >= self._rows - len(recent))]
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
            if (is_null(value) or math.isnan(value)) and not allows_gaps(self._model):
                raise ValueError(
                    f"feature {name!r} is {value!r}; "
                    'a model with on_missing="skip" passes over missing values'
                )
            row[columns[name]] = np.nan if is_null(value) else value
        return row


def _with_width(rows: Floats, width: int) -> Floats:
    """Add features of 0, before the label and the weight."""
    zeros = np.zeros((len(rows), width + 2 - rows.shape[1]))
    return np.hstack([rows[:, :-2], zeros, rows[:, -2:]])


def _is_among_last_of_a_feature(rows: Floats) -> Any:
    is_present = rows[:, :-2] != 0
    from_the_end = is_present[::-1].cumsum(axis=0)[::-1]
    return (is_present & (from_the_end <= _ROWS_PER_FEATURE)).any(axis=1)
