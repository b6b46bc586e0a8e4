"""Estimators for scikit-learn. They learn the rows in order, so never shuffle those.

Needs scikit-learn: pip install "fastflh[sklearn]".
"""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._base.extras import require
from ._base.typing import Floats
from ._models import reports
from ._models.adapting import fresh_model
from ._models.model import Model

require("sklearn", extra="sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

__all__ = ["FLHClassifier", "FLHRegressor"]

_Self = TypeVar("_Self", bound="_Estimator")


class _Estimator(BaseEstimator):
    model_: Model

    def __init__(self, model: Model | None = None) -> None:
        self.model = model

    @property
    def coef_(self) -> Floats:
        return self.model_.coef

    @property
    def intercept_(self) -> float:
        return float(getattr(self.model_, "intercept", 0.0))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._allows_gaps()
        return tags

    def _allows_gaps(self) -> bool:
        return isinstance(self.model, Model) and self.model._allows_gaps

    def _checked(self, *data: ArrayLike | None, **options: bool) -> Any:
        finite = "allow-nan" if self._allows_gaps() else True
        return validate_data(self, *data, dtype=np.float64, ensure_all_finite=finite, **options)

    def _forget(self) -> None:
        if hasattr(self, "model_"):
            del self.model_

    def _learn(self: _Self, X: Floats, y: Floats, sample_weight: ArrayLike | None) -> _Self:
        model = getattr(self, "model_", None)
        if model is None:
            model = fresh_model(self.model, of_classes=isinstance(self, ClassifierMixin))
        model.run(X, y, weight=1.0 if sample_weight is None else np.asarray(sample_weight))
        self.model_ = model
        return self

    def _predict(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        predictions: Floats = self.model_.predict(self._checked(X, reset=False))
        return predictions


class FLHRegressor(RegressorMixin, _Estimator):
    """A fastflh model with features, by default `Regressor()`, as a scikit-learn regressor.

    `model` is a template and is never changed: `fit` works on a fresh copy, which is `model_`.
    `predict` uses the state after the last row learned.
    """

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "FLHRegressor":
        """Forget everything, then learn the rows in order."""
        self._forget()
        return self.partial_fit(X, y, _check_some_weight(sample_weight))

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "FLHRegressor":
        """Learn the rows in order, after those learned so far."""
        rows, labels = self._checked(X, y, y_numeric=True, reset=not hasattr(self, "model_"))
        return self._learn(rows, labels, sample_weight)

    def predict(self, X: ArrayLike, return_std: bool = False) -> Floats | tuple[Floats, Floats]:
        """Predict each row from the present state.

        With `return_std`, also return each error's standard deviation, as sqrt(pi / 2) times its
        expected size, which is exact for Gaussian errors. `model` needs `intervals=True`.
        """
        predictions = self._predict(X)
        if not return_std:
            return predictions
        reports.require_intervals([self.model_._settings])
        rows = np.ascontiguousarray(self._checked(X, reset=False))
        scales = self.model_._band_of_rows(rows, reports.DEFAULT_LEVEL)["scale"]
        return predictions, np.sqrt(np.pi / 2) * scales

    def predict_interval(self, X: ArrayLike, level: float = 0.9) -> Floats:
        """Return each row's interval, in the shape (rows, 2). `model` needs `intervals=True`."""
        check_is_fitted(self)
        return np.column_stack(Model.interval(self.model_, self._checked(X, reset=False), level))


class FLHClassifier(ClassifierMixin, _Estimator):
    """A fastflh model of a probability, by default `Classifier()`, for any two classes.

    `model` is a template and is never changed: `fit` works on a fresh copy, which is `model_`.
    """

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "FLHClassifier":
        """Forget everything, then learn the rows in order."""
        self._forget()
        return self.partial_fit(X, y, sample_weight=_check_some_weight(sample_weight))

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> "FLHClassifier":
        """Learn the rows in order. The first call needs `classes`, unless `y` shows both."""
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
        """The probability of each of `classes_`, for each row."""
        second = self._predict(X)
        return np.column_stack([1 - second, second])

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The more probable class of each row."""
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
