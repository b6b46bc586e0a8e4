"""The ready-made models, which take raw data and have nothing to tune."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.typing import Floats
from .._engine import core, simd
from .._io import frames
from .._parts.losses import Logistic, Loss, SquaredError
from . import reports
from .conversion import as_numbers
from .model import DEFAULT_MEMORY_LIMIT, Model
from .result import Forecast
from .sizing import or_blank


class Ready(Model):
    """A model that takes raw data, and whose dimension can be left to its first row."""

    _ways_with_missing = ("raise", "skip", "impute")
    _layer_settings = (*Model._layer_settings, "intervals", "changes")
    _ready_loss: Loss = SquaredError()

    def __init__(
        self,
        dim: int | None = None,
        *,
        delay: int = 0,
        on_missing: Literal["raise", "skip", "impute"] = "raise",
        min_window: int = 1,
        intervals: bool = False,
        changes: bool = False,
        memory_limit: int = DEFAULT_MEMORY_LIMIT,
    ) -> None:
        self._set_up(
            dim, min_window, intervals, changes,
            delay=delay, on_missing=on_missing, memory_limit=memory_limit,
        )  # fmt: skip

    @property
    def last_change(self) -> np.record | None:
        """With `changes=True`, the last alarm, or None if there has been none.

        Its `row` and `start` are as in `Result.changes`, but count from the model's first row.
        """
        if not self._settings["changes"]:
            raise AttributeError("last_change needs a model that was made with changes=True")
        (changes,) = or_blank(self)._dump("last_changes").values()
        return reports.last_change(changes.reshape(-1, 2))

    def _set_up(
        self, dim: int | None, min_window: int, intervals: bool, changes: bool, **settings: Any
    ) -> None:
        super().__init__(
            dim=None if dim is None else checks.count("dim", dim),
            min_window=checks.count("min_window", min_window),
            intervals=self._ready_loss._checked_intervals(intervals, 1),
            changes=checks.flag("changes", changes),
            **settings,
        )

    def _ready_round(self, store: core.Store, inputs: int, **more: bool) -> core.Mixer:
        window = min(self._settings["min_window"], 2**50)  # longer than any stream
        loss = self._ready_loss._build(store, inputs)
        return simd.ReadyRound(store, loss, inputs, window, **more)


class ReadyWithFeatures(Ready):
    """A ready-made model whose score is `coef . x + intercept + remainder(x)`, in raw units."""

    _has_features = True

    @property
    def intercept(self) -> float:
        """The linear score at x = 0."""
        return self._read_coef()[0] if self._row_shape else 0.0

    @property
    def expert_coef(self) -> Floats:
        """Each live expert's own `coef`, with a row for each, in the order of `experts()`."""
        return super().expert_coef[:, 1:]

    @property
    def expert_intercept(self) -> Floats:
        """Each live expert's own `intercept`, in the order of `experts()`."""
        return or_blank(self)._read_expert_coef()[:, 0]

    def remainder(self, x: ArrayLike) -> Any:
        """Return what the score adds to `coef . x + intercept`. A classifier's score is log-odds.

        Args:
            x: the features, of shape (dim,), or (rows, dim) for a result of shape (rows,).

        Examples:
            >>> model = ff.Regressor()
            >>> result = model.run([[1.0], [2.0], [3.0]], [2.0, 5.0, 6.0])
            >>> linear = model.coef[0] * 4.0 + model.intercept
            >>> bool(np.isclose(linear + model.remainder([4.0]), model.predict([4.0])))
            True
        """
        named = frames.read_any("x", x, self.columns)
        score = self._score_of(self.predict(named.values))
        if shape := self._row_shape:
            rows = as_numbers(self, "x", named.values).reshape(*np.shape(score), shape.inputs)
            if self._settings["on_missing"] == "impute" and np.isnan(rows).any():
                raise ValueError("x has a missing value, so its score has no linear part")
            score = score - (rows @ self.coef + self.intercept)
        return named.rows_like(score, "remainder") if np.ndim(score) else float(score)

    def _build(self, store: core.Store, dim: int) -> core.Mixer:
        return self._ready_round(store, dim)

    def _score_of(self, prediction: Any) -> Any:
        return prediction


class Regressor(ReadyWithFeatures):
    """Linear regression under drift, on raw data, with no window or forgetting factor to choose.

    It mixes O(log t) ridge regressions that remember different lengths of history. The prediction
    is `coef . x + intercept + remainder(x)`, where the last term is an error correction, learned
    from the last few labels and errors. Plain least squares and the last label run beside it, and
    the prediction leans to them when they do better. That step is ML-Poly, but with fading sums and
    with negative regrets reset to 0. docs/method.md bounds its regret.

    An outlier is ignored, unless the next rows show that it began a jump. Of the rows' weights
    only the ratios count.

    Args:
        dim: the number of features. With None, the first row sets it.
        delay: learn each row this many rows late. For a label that looks h rows ahead, give h - 1.
        on_missing: "raise" refuses a row with NaN, and "skip" passes over it. "impute" fills a
            missing feature from the other columns and the row before.
        min_window: base `coef` on at least about this many rows, so that it is steady.
        intervals: learn how large the errors are, for `interval` and the intervals of `run`.
        changes: raise an alarm when the relation changes, in `Result.changes` and `last_change`.
        memory_limit: the bytes beyond which the model refuses to grow.

    Examples:
        >>> X = np.random.default_rng(0).normal(size=(600, 2))
        >>> y = 7 + np.where(np.arange(600) < 300, X @ [1, 2], X @ [3, -1])
        >>> model = ff.Regressor()
        >>> result = model.run(X, y)
        >>> model.coef.round(1).tolist(), round(model.intercept, 1)
        ([3.0, -1.0], 7.0)
    """


class KernelRegressor(ReadyWithFeatures):
    """Nonlinear regression under drift: `Regressor`, with kernel forecasts in `remainder(x)`.

    Four least-squares filters run on 256 random Fourier features of Gaussian kernels at several
    bandwidths. `coef` and `intercept` are the best linear fit, and `remainder(x)` holds all that
    is not linear. `dim`, `delay`, `on_missing`, `min_window`, `intervals`, `changes` and
    `memory_limit` are as in `Regressor`.

    Examples:
        >>> x = np.random.default_rng(0).uniform(-3, 3, 500)
        >>> model = ff.KernelRegressor()
        >>> result = model.run(x, x**2)
        >>> model.predict([[1.0], [2.0]]).round().tolist()
        [1.0, 4.0]
    """

    def _build(self, store: core.Store, dim: int) -> core.Mixer:
        return self._ready_round(store, dim, is_nonlinear=True)


class Classifier(ReadyWithFeatures):
    """Logistic regression under drift. Labels are 0 or 1, and it predicts the probability of 1.

    It is `Regressor` with logistic experts. The log-odds are `coef . x + intercept + remainder(x)`,
    and stay within 30 of 0. `dim`, `delay`, `on_missing`, `min_window`, `changes` and
    `memory_limit` are as in `Regressor`. `intervals` must be False.

    Examples:
        >>> x = np.random.default_rng(0).normal(size=500)
        >>> model = ff.Classifier()
        >>> result = model.run(x, x > 0)
        >>> model.predict([[-2.0], [2.0]]).round(2).tolist()
        [0.0, 1.0]
    """

    _ready_loss = Logistic()

    def _score_of(self, prediction: Any) -> Any:
        return np.log(prediction) - np.log1p(-prediction)


class Tracker(Ready):
    """The next value of a series, or of many columns, with no smoothing factor to choose.

    It is `Regressor` without features. Each column is tracked on its own. `coef` is the level of
    each, and the prediction is `coef + remainder()`. `window` and the experts' weights are means
    over the columns. `delay`, `min_window`, `intervals`, `changes` and `memory_limit` are as in
    `Regressor`.

    Args:
        dim: the number of columns. With None, the first row sets it.
        on_missing: "raise" refuses a row with NaN, and "skip" passes over it. With "impute", a
            column whose value is missing waits, and the others learn.
        season: the number of rows after which the series repeats, such as 24 for hours in a day.
            In `run`, a time index or `time` keeps it right where rows are absent or doubled.
            Otherwise a row whose label is missing must still be given, to keep its place.
            A seasonal model follows a trend too, and 1 gives that alone.
        horizon: how many rows `forecast` returns. The time for a row grows in proportion, and
            the memory with its square.

    Examples:
        >>> model = ff.Tracker()
        >>> result = model.run([10.0] * 50 + [25.0] * 5)
        >>> round(model.predict(), 6)
        25.0
    """

    _has_features = False
    _layer_settings = (*Ready._layer_settings, "season", "horizon")

    def __init__(
        self,
        dim: int | None = None,
        *,
        season: int | None = None,
        horizon: int = 1,
        delay: int = 0,
        on_missing: Literal["raise", "skip", "impute"] = "raise",
        min_window: int = 1,
        intervals: bool = False,
        changes: bool = False,
        memory_limit: int = DEFAULT_MEMORY_LIMIT,
    ) -> None:
        self._set_up(
            dim, min_window, intervals, changes,
            season=None if season is None else checks.count("season", season),
            horizon=checks.count("horizon", horizon),
            delay=delay, on_missing=on_missing, memory_limit=memory_limit,
        )  # fmt: skip

    def forecast(self, level: float | None = None) -> Forecast:
        """Return the next `horizon` rows, with intervals at `level` (0.9) if the model has them.

        The first is `predict()`. The one j rows on is what the model would predict for that row
        under a delay that is j rows longer. Each field has shape (horizon,), or (horizon, dim) for
        several columns.

        Examples:
            >>> model = ff.Tracker(season=3, horizon=4)
            >>> result = model.run([10.0, 20.0, 60.0] * 20)
            >>> model.forecast().predictions.round().tolist()
            [10.0, 20.0, 60.0, 10.0]
        """
        if isinstance(level, int) and level > 1:
            raise ValueError(
                f"forecast takes a level, such as 0.9; for {level} rows, make a "
                f"Tracker(horizon={level})"
            )
        request = reports.request_of([self._settings], level)
        model = or_blank(self)._reaching_over_absent()
        predictions, found = model._forecast(request.level if request else 0.0)
        if predictions.shape[1] == 1:
            predictions, found = predictions[:, 0], found[:, 0]
        if not self._settings["intervals"]:
            return Forecast(predictions)
        band = reports.band_of(found)
        return Forecast(predictions, band["low"], band["high"], band["scale"])

    def remainder(self) -> Any:
        """Return what the prediction adds to the level `coef`, in the prediction's shape.

        Examples:
            >>> model = ff.Tracker(season=2)
            >>> result = model.run([10.0, 20.0] * 50)
            >>> round(float(model.coef[0]) + model.remainder())
            10
        """
        prediction = self.predict()
        return prediction - (self.coef if np.ndim(prediction) else float(self.coef.sum()))

    def _build(self, store: core.Store, dim: int) -> core.Mixer:
        return simd.Columns(store, dim, lambda own: self._ready_round(own, 0))
