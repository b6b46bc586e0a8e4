"""What a model shows of its experts and its settings."""

import inspect

import catalogue
import numpy as np
import pandas as pd
import pytest
import sample_streams as streams
from comparisons import assert_same_future
from numpy.testing import assert_allclose, assert_array_equal

import fastflh as ff
from fastflh import reference

pytestmark = [pytest.mark.engine, pytest.mark.width]
both = pytest.mark.parametrize("library", [ff, reference], ids=["engine", "reference"])


def next_features(data):
    return [data[0][-1]] if len(data) == 2 else []


@catalogue.every_model
@pytest.mark.parametrize("rows", [0, 45])
def test_the_experts_match_the_reference(case, rows):
    model, reference_model, data = case.model(), case.reference(), case.data(46)
    for each in (model, reference_model):
        each.run(*streams.part(data, slice(rows)))
    x = next_features(data)
    for name in ("expert_coef", "expert_intercept"):
        if hasattr(reference_model, name):
            expected = getattr(reference_model, name)
            assert_allclose(getattr(model, name), expected, 1e-7, 1e-9, strict=True)
    expected = reference_model.expert_predictions(*x)
    assert_allclose(model.expert_predictions(*x), expected, 1e-7, 1e-9, strict=True)


@catalogue.every_model
def test_looking_changes_nothing(case):
    model, data = case.model(delay=1), case.data(40)
    model.run(*data)
    unseen = model.copy()
    model.expert_coef[:] = model.expert_predictions(*next_features(data))[:] = np.nan
    assert_same_future(model, unseen, case.data(20, seed=1))


def test_each_expert_is_the_ridge_regression_of_its_own_rows():
    X, y = streams.regression(100, 3)
    model = ff.AFLH(ff.Ridge(reg=0.5), ff.SquaredError(), 3, warm_start=False)
    model.run(X, y)
    born, weight = model.experts().born, model.experts().weight
    fits = [
        np.linalg.solve(X[b - 1 :].T @ X[b - 1 :] + 0.5 * np.eye(3), X[b - 1 :].T @ y[b - 1 :])
        for b in born
    ]
    assert_allclose(model.expert_coef, fits, atol=1e-10)
    assert_allclose(model.expert_predictions(X[0]), fits @ X[0], atol=1e-10)
    assert_allclose(weight @ model.expert_predictions(X[0]), model.predict(X[0]))


def test_sleeping_experts_are_shown_up_to_date():
    y = np.repeat([0.0, 50.0], 500)
    model = ff.FLH(ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1, zeta=1.0)
    model.run(y)
    assert model._mixer.updates < 1000 * 1001 / 2 * 0.9  # Some have slept.
    assert_allclose(
        model.expert_predictions(), [y[i:].mean() for i in range(1000)] + [model.predict()]
    )


def test_a_named_row_is_matched_to_the_columns():
    X, y = streams.regression(30, 2)
    model = ff.Regressor()
    model.run(pd.DataFrame(X, columns=["a", "b"]), y)
    assert_array_equal(model.expert_predictions({"b": 2, "a": 1}), model.expert_predictions([1, 2]))


def test_a_missing_feature_is_treated_as_predict_treats_it():
    data, x = streams.regression(60, 2), [np.nan, 0.3]
    with pytest.raises(ValueError, match="NaN"):
        ff.Regressor(2).expert_predictions(x)
    assert np.isnan(ff.Regressor(2, on_missing="skip").expert_predictions(x)).all()
    model, reference_model = (library.Regressor(on_missing="impute") for library in (ff, reference))
    model.run(*data), reference_model.run(*data)
    expected = reference_model.expert_predictions(x)
    assert_allclose(model.expert_predictions(x), expected, equal_nan=False)


@both
def test_a_model_without_a_dimension_has_one_blank_expert(library):
    regressor, tracker = library.Regressor(), library.Tracker()
    assert regressor.expert_coef.shape == tracker.expert_coef.shape == (1, 0)
    assert regressor.expert_intercept.tolist() == tracker.expert_predictions().tolist() == [0.0]
    assert regressor.expert_predictions([1.0, 2.0]).tolist() == [0.0]
    assert regressor.settings["dim"] is None


@pytest.mark.parametrize(
    ("model", "x", "reason"),
    [
        (ff.Regressor(2), [], r"call expert_predictions\(x\)"),
        (ff.Tracker(), [1.0], r"call expert_predictions\(\)"),
        (ff.Regressor(2), [np.ones((3, 2))], "one row"),
        (ff.Regressor(2), [np.ones(3)], "3"),
    ],
)
def test_a_wrong_row_is_refused(model, x, reason):
    with pytest.raises((TypeError, ValueError), match=reason):
        model.expert_predictions(*x)


@catalogue.every_model
def test_the_settings_are_the_constructors_arguments(case):
    model = case.model()
    given = inspect.signature(case.cls).bind(*case.arguments, **case.options)
    given.apply_defaults()
    assert model.settings == case.reference().settings == given.arguments
    assert_same_future(case.cls(**model.settings), model, case.data(20))
    with pytest.raises(TypeError):
        model.settings["delay"] = 3
