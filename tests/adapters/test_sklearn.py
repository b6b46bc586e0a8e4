import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from scipy.stats import norm

import fastflh as ff

pytest.importorskip("sklearn")

from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fastflh.sklearn import FLHClassifier, FLHRegressor

X = np.random.default_rng(0).normal(size=(200, 3))
Y = X @ [1.0, -2.0, 0.5] + 3
WEIGHTS = np.resize([2.0, 0.0, 0.5], 200)

ORDER_DEPENDENT = {
    "check_sample_weight_equivalence_on_dense_data": "it shuffles the weighted rows, "
    "and expects the fit of the repeated rows in their first order",
}


@parametrize_with_checks(
    [FLHRegressor(), FLHClassifier()], expected_failed_checks=lambda _: ORDER_DEPENDENT
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_fit_and_partial_fit_give_the_models_own_predictions():
    model = ff.Regressor()
    model.run(X, Y)
    in_parts = FLHRegressor().partial_fit(X[:70], Y[:70]).partial_fit(X[70:], Y[70:])
    refitted = FLHRegressor().fit(X[:, :2], -Y).fit(X, Y)
    assert_array_equal(in_parts.predict(X), refitted.predict(X))
    assert_array_equal(in_parts.predict(X[:1]), model.predict(X[:1]))
    for estimator in (in_parts, refitted):
        assert_array_equal(estimator.coef_, model.coef)


@pytest.mark.parametrize("model", [ff.Regressor(), ff.Regressor(delay=2)], ids=repr)
@pytest.mark.parametrize("has_lags", [True, False])
def test_the_last_training_errors_are_not_added_to_every_row(model, has_lags):
    """The rival is least squares. The errors persist, or the features are the series' own lags."""
    ratios = []
    for rng in np.random.default_rng(0).spawn(6):
        x, y = rng.normal(size=(1500, 2)), lfilter([1], [1, -0.9], rng.normal(size=1502))
        x, y = (np.c_[y[1:-1], y[:-2]], y[2:]) if has_lags else (x, y[2:] + x.sum(axis=1))
        rows = np.c_[np.ones(1500), x]
        plain = rows[1000:] @ np.linalg.lstsq(rows[:1000], y[:1000])[0]
        ours = FLHRegressor(model).fit(x[:1000], y[:1000]).predict(x[1000:])
        ratios.append(np.mean((ours - y[1000:]) ** 2) / np.mean((plain - y[1000:]) ** 2))
    assert np.mean(ratios) < 1.3


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_sample_weights_give_weighted_ridge_regression(method):
    estimator = FLHRegressor(ff.Single(ff.Ridge(reg=2.0), ff.SquaredError(), 3))
    getattr(estimator, method)(X, Y, sample_weight=WEIGHTS)
    expected = np.linalg.solve(X.T * WEIGHTS @ X + 2 * np.eye(3), X.T * WEIGHTS @ Y)
    assert_allclose(estimator.coef_, expected)


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_sample_weights_scale_a_classifiers_steps(method):
    estimator = FLHClassifier(ff.Single(ff.OGD(step=1.0), ff.Logistic(), 2))
    getattr(estimator, method)(np.eye(2), ["up", "down"], sample_weight=[3.0, 0.5])
    assert_allclose(estimator.coef_, [1.5, -0.25])  # The slope at the score 0 is 1/2 - y.
    assert estimator.predict([[0.001, 0], [0, 0.001]]).tolist() == ["up", "down"]


def test_the_coefficients_and_the_intercept_are_those_of_the_data():
    estimator = FLHRegressor().fit(X, Y)
    assert_allclose([*estimator.coef_, estimator.intercept_], [1, -2, 0.5, 3], atol=0.1)


def test_a_template_that_skips_missing_values_is_given_them():
    estimator = FLHRegressor(ff.Single(ff.Ridge(), ff.SquaredError(), 1, on_missing="skip"))
    estimator.fit([[1.0], [np.nan]], [4.0, 9.0])
    assert_allclose(estimator.predict([[1.0], [np.nan]]), [2, np.nan])


def test_a_template_is_cloned_in_a_pipeline_and_never_changed():
    template = ff.AFLH(ff.Ridge(), ff.SquaredError(), 3)
    template.run(X[:5], Y[:5])
    pipeline = clone(make_pipeline(StandardScaler(), FLHRegressor(template))).fit(X, Y - Y.mean())
    assert pipeline.score(X, Y - Y.mean()) > 0.99
    assert FLHRegressor(template).fit(X, Y).model_.rounds == len(X)
    assert template.rounds == 5


def test_any_two_classes():
    names = np.where(Y > 3, "up", "down")
    model = ff.Classifier()
    model.run(X, Y > 3)
    estimator = FLHClassifier().partial_fit(X[:1], names[:1], classes=["up", "down"])
    estimator.partial_fit(X[1:], names[1:])
    assert_array_equal(estimator.predict_proba(X[:1])[:, 1], model.predict(X[:1]))
    assert estimator.score(X, names) > 0.9
    with pytest.raises(ValueError, match="flat in row 0"):
        estimator.partial_fit(X[:1], ["flat"])
    with pytest.raises(ValueError, match="classes="):
        FLHClassifier().partial_fit(X[:1], names[:1])


@pytest.mark.parametrize("classes", [[0, 1], [-1, 1], [False, True], ["down", "up"]], ids=str)
def test_a_batch_of_one_class_is_learned_as_that_class(classes):
    estimator = FLHClassifier(ff.Single(ff.OGD(step=1.0), ff.Logistic(), 2))
    for x, label in zip(np.eye(2), classes, strict=True):
        estimator.partial_fit([x], [label], classes=classes)
    assert_allclose(estimator.coef_, [-0.5, 0.5])  # The slope at the score 0 is 1/2 - y.
    assert estimator.predict(np.eye(2)).tolist() == classes


@pytest.mark.parametrize("estimator", [FLHRegressor(ff.Tracker()), FLHClassifier(ff.Regressor())])
def test_a_model_of_the_wrong_kind_is_refused(estimator):
    with pytest.raises(TypeError, match="model must"):
        estimator.fit(X, Y > 3)


def test_intervals_for_later_rows_allow_for_errors_that_persist():
    covered = []
    for rng in np.random.default_rng(0).spawn(6):
        x = rng.normal(size=(2000, 2))
        y = x.sum(axis=1) + lfilter([1], [1, -0.9], rng.normal(size=2000))
        estimator = FLHRegressor(ff.Regressor(intervals=True)).fit(x[:1000], y[:1000])
        low, high = estimator.predict_interval(x[1000:], 0.9).T
        covered.append((low < y[1000:]) & (y[1000:] < high))
    assert np.mean(covered) > 0.8


def test_intervals_and_standard_deviations():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(3000, 2))
    estimator = FLHRegressor(ff.Regressor(intervals=True)).fit(
        x, x[:, 0] + 2 * rng.normal(size=3000)
    )
    predictions, deviations = estimator.predict(x[:50], return_std=True)
    assert_array_equal(predictions, estimator.predict(x[:50]))
    assert deviations.mean() == pytest.approx(2, rel=0.15)
    low, high = estimator.predict_interval(x, 0.8).T
    covered = norm.cdf(high, x[:, 0], 2) - norm.cdf(low, x[:, 0], 2)
    assert covered.mean() == pytest.approx(0.8, abs=0.1)
    # Tracked quantiles shift all the bands alike, by a chance amount whose deviation is about 0.17.
    shifts = (low + high)[:50] / 2 - predictions
    assert abs(shifts.mean()) < 0.6
    assert shifts.std() < 0.05
    with pytest.raises(ValueError, match="intervals=True"):
        FLHRegressor().fit(X, Y).predict(X, return_std=True)
