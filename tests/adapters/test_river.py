import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastflh as ff

pytest.importorskip("river")

from river import checks, evaluate, metrics, preprocessing

import fastflh.river
from fastflh.river import FLHClassifier, FLHForecaster, FLHRegressor

X = np.random.default_rng(0).normal(size=(200, 3))
Y = X @ [1.0, -2.0, 0.5] + 3
DICTS = [dict(zip("abc", row, strict=True)) for row in X.tolist()]
WEIGHTS = np.resize([2.0, 0.0, 0.5], 200)


@pytest.mark.parametrize("model", [FLHRegressor, FLHClassifier, FLHForecaster])
@pytest.mark.slow
def test_rivers_own_checks(model):
    checks.check_estimator(model())


def test_progressive_validation_gives_the_models_own_error():
    score = evaluate.progressive_val_score(
        zip(DICTS, Y, strict=True), FLHRegressor(), metrics.MSE()
    )
    assert_allclose(score.get(), np.mean((ff.Regressor().run(X, Y).predictions - Y) ** 2))


def test_weights_give_weighted_ridge_regression():
    adapter = FLHRegressor(ff.Single(ff.Ridge(reg=2.0), ff.SquaredError(), 3))
    for x, y, weight in zip(DICTS, Y, WEIGHTS, strict=True):
        adapter.learn_one(x, y, w=weight)
    expected = np.linalg.solve(X.T * WEIGHTS @ X + 2 * np.eye(3), X.T * WEIGHTS @ Y)
    assert_allclose([adapter.predict_one({name: 1}) for name in "abc"], expected)


def test_a_weight_scales_a_classifiers_step():
    adapter = FLHClassifier(ff.Single(ff.OGD(step=1.0), ff.Logistic(), 1))
    adapter.learn_one({"a": 1}, True, w=2 * np.log(3))  # The slope at the score 0 is -1/2.
    assert adapter.predict_proba_one({"a": 1}) == pytest.approx({False: 0.25, True: 0.75})


def test_a_template_that_skips_missing_values_is_given_them():
    adapter = FLHRegressor(ff.Single(ff.Ridge(), ff.SquaredError(), 2, on_missing="skip"))
    for gap in (None, np.nan):
        adapter.learn_one({"a": 1, "b": gap}, 9.0)
    adapter.learn_one({"a": 1}, 4.0)
    assert adapter.predict_one({"a": 1}) == pytest.approx(2)


def test_a_classifier_in_a_pipeline():
    pipeline = preprocessing.StandardScaler() | FLHClassifier()
    rows = zip(DICTS, (Y > 3).tolist(), strict=True)
    assert evaluate.progressive_val_score(rows, pipeline, metrics.Accuracy()).get() > 0.85


@pytest.mark.parametrize(("dim", "first_row"), [(3, 0), (None, 70)])
def test_a_new_feature_was_zero_until_then(monkeypatch, dim, first_row):
    monkeypatch.setattr(fastflh.river, "_REPLAYED_ROWS", 30)
    monkeypatch.setattr(fastflh.river, "_ROWS_PER_FEATURE", 30)
    adapter, model = FLHRegressor(ff.Regressor(dim)), ff.Regressor()
    for row, (x, y) in enumerate(zip(DICTS, Y, strict=True)):
        adapter.learn_one(x if row >= 100 else {"b": x["b"], "a": x["a"]}, y, WEIGHTS[row])
    padded = X.copy()
    padded[:100, 2] = 0
    model.run(padded[first_row:], Y[first_row:], weight=WEIGHTS[first_row:])
    assert adapter.predict_one({"c": 2, "a": 1, "unknown": 5}) == model.predict([1, 0, 2])


def test_a_rare_feature_is_remembered_when_others_appear(monkeypatch):
    monkeypatch.setattr(fastflh.river, "_REPLAYED_ROWS", 50)
    adapter = FLHRegressor()
    for row, price in enumerate(np.random.default_rng(0).normal(size=280)):
        sale = {"sale": 1} if row < 100 and row % 5 == 0 else {}
        late = {f"new {row}": 1} if row in (170, 275) else {}
        adapter.learn_one({"price": price} | sale | late, 3 * price + 8 * len(sale))
    assert adapter.predict_one({"sale": 1}) == pytest.approx(8, abs=0.2)


@pytest.mark.parametrize(
    ("dim", "x", "message"),
    [
        (None, {"d": "7"}, "'d' is '7'"),
        (None, {"d": None}, "'d' is None"),
        (None, {"d": float("nan")}, "'d' is nan"),
        (None, {"d": 1e31}, "1e"),
        (3, {"d": 1}, "no room"),
    ],
)
def test_a_refused_row_changes_nothing(dim, x, message):
    adapter = FLHRegressor(ff.Regressor(dim))
    adapter.learn_one(DICTS[0], 1.0)
    adapter.learn_one(DICTS[1], 2.0)
    before = adapter.predict_one(DICTS[2] | x)
    with pytest.raises((TypeError, ValueError), match=message):
        adapter.learn_one(x, 1.0)
    assert adapter.predict_one(DICTS[2] | x) == before


def test_an_interval_is_the_models_at_the_confidence_level():
    model, y = ff.Regressor(intervals=True), Y + np.sin(np.arange(200))
    adapter = FLHRegressor(model, confidence_level=0.8).clone()
    for x, label in zip(DICTS, y, strict=True):
        adapter.learn_one(x, label)
    model.run(X, y)
    interval = adapter.predict_one(DICTS[0], with_interval=True)
    assert (interval.lower, interval.upper) == model.interval(X[0], 0.8)


def test_a_forecaster_gives_the_next_rows():
    y = np.resize([1.0, 5.0, 2.0, 9.0], 400) + 0.1 * np.random.default_rng(0).normal(size=400)
    forecaster = FLHForecaster(ff.Tracker(season=4, horizon=3, intervals=True)).clone()
    for label in y.tolist():
        forecaster.learn_one(label)
    assert_allclose(forecaster.forecast(3), [1, 5, 2], atol=0.05)
    path, bands = forecaster.forecast(2), forecaster.forecast(2, with_interval=True)
    assert all(band.lower < p < band.upper for p, band in zip(path, bands, strict=True))
    with pytest.raises(ValueError, match=r"Tracker\(horizon=4\)"):
        forecaster.forecast(4)
