"""The ready-made models, which take raw data and have nothing to tune."""

import contextlib
import dataclasses
import threading
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from . import _frames, _inputs, _parts
from ._engine import core
from ._model import _NOT_GIVEN, DEFAULT_MEMORY_LIMIT, Model, OnMissing, State
from ._result import Result
from ._typing import Floats

AnyReady = TypeVar("AnyReady", bound="Ready")

# Two threads that both meet a new model must not both give it a mixture.
_SIZING = threading.Lock()


class Ready(Model):
    """A model whose dimension can be left to its first row. Until then it has no mixture."""

    _has_features = True

    def __init__(
        self,
        dim: int | None = None,
        *,
        delay: int = 0,
        on_missing: OnMissing = "raise",
        memory_limit: int = DEFAULT_MEMORY_LIMIT,
    ) -> None:
        super().__init__(
            dim=None if dim is None else _parts.count("dim", dim),
            delay=delay,
            on_missing=on_missing,
            memory_limit=int(_parts.number("memory_limit", memory_limit, 1)),
        )

    def _assemble(self, store: core.Store, dim: int) -> core.Mixture:
        raise NotImplementedError

    def run(
        self,
        X: ArrayLike = _NOT_GIVEN,
        y: ArrayLike = _NOT_GIVEN,
        *,
        weight: ArrayLike = 1.0,
        record: str | Iterable[str] = (),
        every: int = 1,
        progress: bool = False,
    ) -> Result:
        options: dict[str, Any] = {
            "weight": weight, "record": record, "every": every, "progress": progress
        }  # fmt: skip
        if self._dim is not None:
            return super().run(X, y, **options)
        given = [part for part in (X, y) if part is not _NOT_GIVEN]
        self._check_arguments("run", given)
        name = "X" if self._has_features else "y"
        rows = _inputs.as_numbers(name, _frames.read_rows(name, given[0]).values)
        dim = self._columns(name, rows.shape[1:])
        if rows.size == 0:
            return self._fresh(dim).run(*given, **options)
        with self._trying(dim):
            return super().run(*given, **options)

    run.__doc__ = Model.run.__doc__

    def _build(self) -> core.Mixture | None:
        if self._dim is None:
            return None
        return self._assemble(core.Store(self._settings["memory_limit"]), self._dim)

    def _restore(self, state: State | None) -> None:
        state = dict(state or {})
        dim = self._settings["dim"]
        if state:
            saved = np.ravel(state.pop("dim", [])).tolist()
            if len(saved) != 1 or not saved[0] >= 1 or saved[0] % 1 or dim not in (None, saved[0]):
                raise ValueError("the state's dim is invalid")
            dim = int(saved[0])
        self._resize(dim, state or None)

    def _resize(self, dim: int | None, state: State | None = None) -> None:
        before: int | None = getattr(self, "_dim", None)
        mixture = self._mixture
        try:
            self._dim: int | None = dim
            super()._restore(state)
        except BaseException:
            if self._mixture is mixture:  # Ctrl-C can also come after the new one is in place.
                self._dim = before
            raise

    def _dump(self, *names: str) -> State:
        if self._dim is None:
            return {}
        state = super()._dump(*names)
        return state if names else {"dim": np.array([self._dim], np.float64), **state}

    def _read_coef(self) -> Floats:
        return np.zeros(int(self._has_features)) if self._dim is None else super()._read_coef()

    def _read_experts(self) -> Any:
        return self._fresh(1)._read_experts() if self._dim is None else super()._read_experts()

    def _predict_converted(self, *given: Any) -> Any:
        if self._dim is not None:
            return super()._predict_converted(*given)
        if not (given and self._has_features):
            return self._fresh(1).predict(*given)
        x = _inputs.as_numbers("x", _frames.read_any("x", given[0]).values, one_row=True)
        return self._fresh(self._columns("x", x.shape[-1:])).predict(given[0])

    def _tick_converted(self, tick: Callable[..., Any], given: tuple[Any, ...], weight: Any) -> Any:
        if self._dim is not None:
            return super()._tick_converted(tick, given, weight)
        self._check_arguments(tick.__name__, list(given))
        name = "x" if self._has_features else "y"
        row = _inputs.as_numbers(name, _frames.read_any(name, given[0]).values, one_row=True)
        with self._trying(self._columns(name, row.shape[-1:])):
            return super()._tick_converted(tick, given, weight)

    @contextlib.contextmanager
    def _trying(self, dim: int) -> Iterator[None]:
        """Take a dimension, and give it up again if the rows that brought it are refused."""
        with _SIZING:
            if is_first := self._dim is None:
                self._resize(dim)
        try:
            yield
        except BaseException as error:
            if is_first and not (hasattr(error, "result") or self.rounds):
                self._resize(None)
            raise

    def _fresh(self: AnyReady, dim: int) -> AnyReady:
        return type(self)(**{**self._settings, "dim": dim})

    def _check_arguments(self, method: str, given: list[Any]) -> None:
        if len(given) != 1 + self._has_features:
            has, call = ("has", "x, y") if self._has_features else ("has no", "y")
            raise TypeError(f"this model {has} features: call {method}({call})")

    def _columns(self, name: str, row_shape: tuple[int, ...]) -> int:
        if row_shape[:1] == (0,):
            advice = "; without features, use Tracker" if self._has_features else ""
            raise ValueError(f"{name} has no columns{advice}")
        return row_shape[0] if row_shape else 1


class ReadyWithFeatures(Ready):
    """A ready-made model whose experts' points are an intercept and then the coefficients."""

    @property
    def coef(self) -> Floats:
        """The coefficient of each feature, in the data's own units, as a new array."""
        return self._read_coef()[1:]

    @property
    def intercept(self) -> float:
        """The linear score at x = 0."""
        return float(self._read_coef()[0])

    def remainder(self, x: ArrayLike) -> Any:
        """Return what the score for `x`, or for each row of it, adds to coef . x + intercept."""
        named = _frames.read_any("x", x, self.columns)
        score = self._score_of(self.predict(named.values))
        if self._dim is not None:
            rows = _inputs.as_numbers("x", named.values).reshape(*np.shape(score), self._dim)
            score = score - (rows @ self.coef + self.intercept)
        return named.rows_like(score, "remainder") if np.ndim(score) else float(score)

    def _score_of(self, prediction: Any) -> Any:
        return prediction

    def _result_of(self, batch: core.Batch, is_flat: bool) -> Result:
        result = super()._result_of(batch, is_flat)
        if result.coef is None:
            return result
        return dataclasses.replace(result, intercept=result.coef[:, 0], coef=result.coef[:, 1:])


class Regressor(ReadyWithFeatures):
    """Linear regression under drift, on raw data, with no window or forgetting factor to choose.

    It mixes O(log t) ridge regressions that remember different lengths of history. The prediction
    is `coef . x + intercept + remainder(x)`, where the remainder is learned from the last few
    labels and errors. A wild value is ignored, and three in a row are taken as a true jump.
    It has no proven regret bound.

    Args:
        dim: the number of features. With None, the first row sets it.
        delay: learn each row this many rows late.
        on_missing: "raise" refuses a row with NaN, and "skip" passes over it.
        memory_limit: the bytes beyond which the model refuses to grow.

    >>> import numpy as np
    >>> import fastflh as ff
    >>> X = np.random.default_rng(0).normal(size=(600, 2))
    >>> y = 7 + np.where(np.arange(600) < 300, X @ [1, 2], X @ [3, -1])
    >>> model = ff.Regressor()
    >>> result = model.run(X, y)
    >>> model.coef.round(1).tolist(), round(model.intercept, 1)
    ([3.0, -1.0], 7.0)
    """

    def _assemble(self, store: core.Store, dim: int) -> core.Mixture:
        return core.ready_mixture(store, core.SquaredError(), dim)


class KernelRegressor(ReadyWithFeatures):
    """Nonlinear regression under drift: `Regressor`, with kernel forecasts in its remainder.

    Four least-squares filters run on 256 random Fourier features of Gaussian kernels at several
    bandwidths. `coef` and `intercept` are the best linear fit, and `remainder(x)` holds all that
    is not linear. The arguments are those of `Regressor`. It has no proven regret bound.

    >>> import numpy as np
    >>> import fastflh as ff
    >>> x = np.random.default_rng(0).uniform(-3, 3, 500)
    >>> model = ff.KernelRegressor()
    >>> result = model.run(x, x**2)
    >>> model.predict([[1.0], [2.0]]).round().tolist()
    [1.0, 4.0]
    """

    def _assemble(self, store: core.Store, dim: int) -> core.Mixture:
        return core.ready_mixture(store, core.SquaredError(), dim, is_nonlinear=True)


class Classifier(ReadyWithFeatures):
    """Logistic regression under drift. Labels are 0 or 1, and it predicts the probability of 1.

    It is `Regressor` with logistic experts, and takes the same arguments. The log-odds are
    `coef . x + intercept + remainder(x)`, and stay within 30 of 0. It has no proven regret bound.

    >>> import numpy as np
    >>> import fastflh as ff
    >>> x = np.random.default_rng(0).normal(size=500)
    >>> model = ff.Classifier()
    >>> result = model.run(x, x > 0)
    >>> model.predict([[-2.0], [2.0]]).round(2).tolist()
    [0.0, 1.0]
    """

    def _assemble(self, store: core.Store, dim: int) -> core.Mixture:
        return core.ready_mixture(store, core.Logistic(), dim)

    def _score_of(self, prediction: Any) -> Any:
        log_odds = np.log(prediction) - np.log1p(-prediction)
        return log_odds if np.ndim(log_odds) else float(log_odds)


class Tracker(Ready):
    """The next value of a series, or of many columns, with no smoothing factor to choose.

    It is `Regressor` without features, and takes the same arguments, with `dim` the number of
    columns. Each column is tracked on its own. `coef` is the level of each, and the prediction is
    `coef + remainder()`. `window` and the experts' weights are means over the columns.
    It has no proven regret bound.

    >>> import fastflh as ff
    >>> model = ff.Tracker()
    >>> result = model.run([10.0] * 50 + [25.0] * 5)
    >>> round(model.predict(), 6)
    25.0
    """

    _has_features = False

    def remainder(self) -> Any:
        """Return what the prediction adds to the level `coef`."""
        prediction = self.predict()
        return prediction - (self.coef if np.ndim(prediction) else float(self.coef.sum()))

    def _assemble(self, store: core.Store, dim: int) -> core.Mixture:
        return core.Columns(store, dim)
