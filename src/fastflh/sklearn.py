"""Estimators for scikit-learn, imported by `import fastflh.sklearn`.

They learn the rows in order, so never shuffle those. `predict` uses the state after the last row,
which suits the rows that come next, and not the training rows. For each row's prediction before its
label, use the model's own `run`.

A ready-made model also uses its last few labels and errors, which tell only of the very next row.
So `predict` leaves them out, unless it is given one row after `partial_fit`.

They pass scikit-learn's estimator checks, except for
`check_sample_weight_equivalence_on_dense_data`, which shuffles the rows.

Needs scikit-learn: `pip install "fastflh[sklearn]"`.
"""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._base.extras import require
from ._base.typing import Floats
from ._models import reports
from ._models.adapting import fresh_model, without_lags
from ._models.conversion import allows_gaps
from ._models.model import Model

require("sklearn", extra="sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["FLHClassifier", "FLHRegressor"]

_Self = TypeVar("_Self", bound="_Estimator")


class _Estimator(BaseEstimator):
    model_: Model
    _is_streaming = True  # whether it last learned by `partial_fit`

    def __init__(self, model: Model | None = None) -> None:
        self.model = model

    @property
    def coef_(self) -> Floats:
        """The fitted model's `Model.coef`."""
        return self.model_.coef

    @property
    def intercept_(self) -> float:
        """The fitted model's intercept, or 0 if it has none."""
        return float(getattr(self.model_, "intercept", 0.0))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._allows_gaps()
        return tags

    def _allows_gaps(self) -> bool:
        return isinstance(self.model, Model) and allows_gaps(self.model)

    def _checked(self, *data: ArrayLike | None, **options: bool) -> Any:
        finite = "allow-nan" if self._allows_gaps() else True
        return validate_data(self, *data, dtype=np.float64, ensure_all_finite=finite, **options)

    def _learn(self: _Self, X: Floats, y: Floats, sample_weight: ArrayLike | None) -> _Self:
        model = getattr(self, "model_", None)
        if model is None:
            model = fresh_model(self.model, of_classes=isinstance(self, ClassifierMixin))
        model.run(X, y, weight=1.0 if sample_weight is None else np.asarray(sample_weight))
        self.model_, self._is_streaming = model, True
        return self

    def _model_for(self, X: ArrayLike) -> tuple[Model, Floats]:
        """Return the model that suits these rows, and the rows as an array."""
        check_is_fitted(self)
        rows = np.ascontiguousarray(self._checked(X, reset=False))
        is_next = self._is_streaming and len(rows) == 1
        return self.model_ if is_next else without_lags(self.model_), rows

    def _predict(self, X: ArrayLike) -> Floats:
        model, rows = self._model_for(X)
        predictions: Floats = model.predict(rows)
        return predictions


class FLHRegressor(RegressorMixin, _Estimator):
    """A fastflh model as a scikit-learn regressor.

    Args:
        model: any model with features and real labels, by default `Regressor()`. It is a template
            and is never changed: `fit` works on a fresh copy, which is `model_`.

    Examples:
        >>> from fastflh.sklearn import FLHRegressor
        >>> X = np.random.default_rng(0).normal(size=(200, 2))
        >>> FLHRegressor().fit(X, X @ [1.0, -2.0]).coef_.round(2).tolist()
        [1.0, -2.0]
    """

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "FLHRegressor":
        """Forget everything, learn the rows in order, and return the estimator.

        Args:
            X: (rows, dim).
            y: (rows,).
            sample_weight: (rows,), as `weight` in `Model.run`. Not all may be 0.

        Examples:
            >>> from fastflh.sklearn import FLHRegressor
            >>> FLHRegressor().fit([[1.0], [2.0]], [3.0, 6.0]).fit([[3.0]], [9.0]).model_.rounds
            1
        """
        self.__dict__.pop("model_", None)
        self.partial_fit(X, y, _check_some_weight(sample_weight))._is_streaming = False
        return self

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "FLHRegressor":
        """Learn more rows, after those so far. `X`, `y` and `sample_weight` are as in `fit`.

        Examples:
            >>> from fastflh.sklearn import FLHRegressor
            >>> estimator = FLHRegressor().fit([[1.0], [2.0]], [3.0, 6.0])
            >>> estimator.partial_fit([[3.0]], [9.0]).model_.rounds
            3
        """
        rows, labels = self._checked(X, y, y_numeric=True, reset=not hasattr(self, "model_"))
        return self._learn(rows, labels, sample_weight)

    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Return each row's prediction from the present state, in the shape (rows,).

        Args:
            X: (rows, dim).
            return_std: also return each error's standard deviation, as sqrt(pi / 2) times its
                expected size, which is exact for Gaussian errors. `model` needs `intervals=True`.

        Examples:
            >>> from fastflh.sklearn import FLHRegressor
            >>> X = np.random.default_rng(0).normal(size=(200, 1))
            >>> FLHRegressor().fit(X, 3 * X[:, 0] + 1).predict([[1.0]]).round(2).tolist()
            [4.0]
        """
        if not return_std:
            return self._predict(X)
        model, rows = self._model_for(X)
        reports.require_intervals([model.settings])
        scales = reports.band_of_rows(model, rows, reports.DEFAULT_LEVEL)["scale"]
        return model.predict(rows), np.sqrt(np.pi / 2) * scales

    def predict_interval(self, X: ArrayLike, level: float = 0.9) -> Floats:
        """Return each row's lower and upper end, in the shape (rows, 2).

        Args:
            X: (rows, dim).
            level: the share of labels that the intervals should hold. `model` needs
                `intervals=True`.

        Examples:
            >>> from fastflh.sklearn import FLHRegressor
            >>> X, y = ff.streams.Still(200, 2, features=True).sample().data
            >>> estimator = FLHRegressor(ff.Regressor(intervals=True)).fit(X[:-5], y[:-5])
            >>> estimator.predict_interval(X[-5:], level=0.8).shape
            (5, 2)
        """
        model, rows = self._model_for(X)
        return np.column_stack(model.interval(rows, level))


class FLHClassifier(ClassifierMixin, _Estimator):
    """A fastflh model as a scikit-learn classifier, of any two classes.

    For more classes, wrap it in `OneVsRestClassifier`.

    Args:
        model: any model that predicts a probability, by default `Classifier()`. It is a template
            and is never changed: `fit` works on a fresh copy, which is `model_`.

    Examples:
        >>> from fastflh.sklearn import FLHClassifier
        >>> X = np.random.default_rng(0).normal(size=(200, 1))
        >>> estimator = FLHClassifier().fit(X, np.where(X[:, 0] > 0, "up", "down"))
        >>> estimator.score([[-2.0], [2.0]], ["down", "up"])
        1.0
    """

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "FLHClassifier":
        """Forget everything, learn the rows in order, and return the estimator.

        Args:
            X: (rows, dim).
            y: (rows,), with both classes in it.
            sample_weight: (rows,), as `weight` in `Model.run`. Not all may be 0.

        Examples:
            >>> from fastflh.sklearn import FLHClassifier
            >>> FLHClassifier().fit([[1.0], [-1.0]], ["up", "down"]).classes_.tolist()
            ['down', 'up']
        """
        self.__dict__.pop("model_", None)
        self.partial_fit(X, y, None, _check_some_weight(sample_weight))._is_streaming = False
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> "FLHClassifier":
        """Learn more rows, after those so far. `X`, `y` and `sample_weight` are as in `fit`.

        Args:
            classes: the two classes. The first call needs them, unless `y` shows both.

        Examples:
            >>> from fastflh.sklearn import FLHClassifier
            >>> estimator = FLHClassifier().partial_fit([[1.0]], ["up"], classes=["down", "up"])
            >>> estimator.partial_fit([[-1.0]], ["down"]).model_.rounds
            2
        """
        is_first = not hasattr(self, "model_")
        rows, labels = self._checked(X, y, reset=is_first)
        check_classification_targets(labels)
        if is_first:
            self.classes_ = _two_classes(labels if classes is None else classes)
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes={classes} differs from the first call's, {self.classes_}")
        for row in np.flatnonzero(~np.isin(labels, self.classes_)):
            raise ValueError(f"y has {labels[row]} in row {row}, not one of {self.classes_}")
        return self._learn(rows, (labels == self.classes_[1]).astype(float), sample_weight)

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the probabilities of `classes_` for each row of `X`, in the shape (rows, 2).

        Examples:
            >>> from fastflh.sklearn import FLHClassifier
            >>> X = np.random.default_rng(0).normal(size=(200, 1))
            >>> FLHClassifier().fit(X, X[:, 0] > 0).predict_proba([[2.0]]).round().tolist()
            [[0.0, 1.0]]
        """
        second = self._predict(X)
        return np.column_stack([1 - second, second])

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Return the more probable class for each row of `X`, in the shape (rows,).

        Examples:
            >>> from fastflh.sklearn import FLHClassifier
            >>> X = np.random.default_rng(0).normal(size=(200, 1))
            >>> FLHClassifier().fit(X, X[:, 0] > 0).predict([[-2.0], [2.0]]).tolist()
            [False, True]
        """
        second = self._predict(X)
        for row in np.flatnonzero(np.isnan(second)):
            raise ValueError(f"row {row} has a missing feature, so it has no class")
        classes: NDArray[Any] = self.classes_[(second > 0.5).astype(int)]
        return classes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _two_classes(labels: ArrayLike) -> NDArray[Any]:
    classes = np.unique(labels)
    if len(classes) > 2:
        raise ValueError(
            f"Only binary classification is supported, not {len(classes)} classes: "
            "wrap the estimator in OneVsRestClassifier"
        )
    if len(classes) < 2:
        raise ValueError("y has only one class: name both with partial_fit(X, y, classes=...)")
    return classes


def _check_some_weight(sample_weight: ArrayLike | None) -> ArrayLike | None:
    if sample_weight is not None and not np.asarray(sample_weight).any():
        raise ValueError("all sample weights are zero, so there is nothing to fit")
    return sample_weight
