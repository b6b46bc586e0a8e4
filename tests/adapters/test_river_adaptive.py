import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastflh as ff

pytest.importorskip("river")

from river import base, checks, dummy, feature_extraction, linear_model, preprocessing, stats, tree

from fastflh.river import Adaptive

RNG = np.random.default_rng(0)
X = RNG.normal(size=(900, 2))
Y = (X * np.repeat([[2, -1], [-2, 1], [1, 3]], 300, axis=0)).sum(axis=1)
Y += np.repeat([0, 6, -3], 300) + 0.3 * RNG.normal(size=900)
DICTS = [{"a": a, "b": b} for a, b in X.tolist()]


def predictions(model, rows=slice(None), labels=Y):
    made = []
    for x, y in zip(DICTS[rows], labels[rows].tolist(), strict=True):
        made.append(model.predict_one(x))
        model.learn_one(x, y)
    return np.array(made)


@pytest.mark.slow
def test_rivers_own_checks():
    (parameters,) = Adaptive._unit_test_params()
    checks.check_estimator(Adaptive(**parameters))


@pytest.mark.parametrize("kind", [linear_model.LinearRegression, tree.HoeffdingTreeRegressor])
@pytest.mark.parametrize("level", [0.0, 1e4])
def test_it_beats_the_bare_model_under_jumps(kind, level):
    bare, adaptive = (
        np.mean((predictions(model, labels=Y + level) - Y - level)[1:] ** 2)
        for model in (kind(), Adaptive(kind()))
    )
    assert adaptive < bare


def test_newborn_clones_do_not_pull_it_towards_0():
    model = Adaptive(dummy.StatisticRegressor(stats.Mean()))
    assert_allclose(predictions(model, slice(50), np.full(50, 1000.0))[1:], 1000.0)


def test_a_prediction_stays_within_one_width_of_the_labels(monkeypatch):
    monkeypatch.setattr(Recorder, "seen", [])
    model = Adaptive(Recorder())
    for y, weight in [(10, 1), (12, 1), (99, 0)]:
        model.learn_one({"a": 11.0}, y, w=weight)
    assert_allclose([model.predict_one({"a": a}) for a in (-1e9, 13.5, 1e9)], [8, 13.5, 14])
    with pytest.raises(ValueError, match="NaN"):
        model.predict_one({"a": np.nan})
    with pytest.raises(ValueError, match="without a label"):
        model.learn_one({"a": 1.0}, np.nan)


def test_over_a_running_mean_it_is_aflh_over_ogd():
    means = ff.AFLH(ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1, warm_start=False)
    model = Adaptive(dummy.StatisticRegressor(stats.Mean()))
    labels = np.r_[0.0, Y[:399]]  # With 0 among them, no mean is beyond the limits.
    expected = means.run(labels).predictions
    assert_allclose(predictions(model, slice(400), labels), expected, atol=1e-10)


class Recorder(base.Regressor):
    """Predicts the feature "a", and notes what all its clones learn."""

    seen = None

    def predict_one(self, x):
        return np.sum(x["a"])

    def learn_one(self, x, y, w=1.0):
        Recorder.seen.append((x, y, w))


def test_the_clones_get_each_row_as_it_is(monkeypatch):
    monkeypatch.setattr(Recorder, "seen", [])
    model, row = Adaptive(Recorder()), {"a": 1.0, "city": "Oslo"}
    assert model.predict_one(row) == 1.0
    row["a"] = 2.0
    assert model.predict_one(row) == 2.0
    row["a"] = [3.0]
    assert model.predict_one(row) == 3.0
    row["a"].append(1.0)
    assert model.predict_one(row) == 4.0
    model.learn_one(row, 5, w=3)
    assert Recorder.seen == [(row, 5.0, 3.0)]


def test_a_pipeline_may_take_text():
    model = Adaptive(feature_extraction.BagOfWords() | linear_model.LinearRegression())
    for _ in range(100):
        model.learn_one("rain", -1.0)
        model.learn_one("sun", 1.0)
    assert model.predict_one("rain") < -0.5 < 0.5 < model.predict_one("sun")


def test_the_template_never_changes_and_what_it_has_learned_is_ignored():
    template = linear_model.LinearRegression()
    predictions(template, slice(50))
    weights = template.weights
    fresh = predictions(Adaptive(linear_model.LinearRegression()), slice(50))
    assert predictions(Adaptive(template), slice(50)).tolist() == fresh.tolist()
    assert template.weights == weights


def test_a_pickle_goes_on_alike():
    model = Adaptive(preprocessing.StandardScaler() | linear_model.LinearRegression())
    predictions(model, slice(60))
    restored = pickle.loads(pickle.dumps(model))
    assert_allclose(predictions(restored, slice(60, 90)), predictions(model, slice(60, 90)), 1e-12)


def test_what_is_no_regressor_is_refused():
    for wrong in (linear_model.LinearRegression, linear_model.LogisticRegression(), ff.Regressor()):
        with pytest.raises(TypeError, match="must be a river regressor"):
            Adaptive(wrong)
