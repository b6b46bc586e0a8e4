import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastflh as ff

pytest.importorskip("river")

from river import base, checks, dummy, linear_model, preprocessing, stats, tree

from fastflh.river import Adaptive

RNG = np.random.default_rng(0)
X = RNG.normal(size=(900, 2))
Y = (X * np.repeat([[2, -1], [-2, 1], [1, 3]], 300, axis=0)).sum(axis=1)
Y += np.repeat([0, 6, -3], 300) + 0.3 * RNG.normal(size=900)
DICTS = [{"a": a, "b": b} for a, b in X.tolist()]


def predictions(model, rows=slice(None), **options):
    made = []
    for x, y in zip(DICTS[rows], Y[rows].tolist(), strict=True):
        made.append(model.predict_one(x))
        model.learn_one(x, y, **options)
    return np.array(made)


def test_rivers_own_checks():
    (parameters,) = Adaptive._unit_test_params()
    checks.check_estimator(Adaptive(**parameters))


@pytest.mark.parametrize("kind", [linear_model.LinearRegression, tree.HoeffdingTreeRegressor])
def test_it_beats_the_bare_model_under_jumps(kind):
    bare, adaptive = (np.mean((predictions(m) - Y) ** 2) for m in (kind(), Adaptive(kind())))
    assert adaptive < bare


def test_over_a_running_mean_it_is_aflh_over_ogd():
    means = ff.AFLH(ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1, retire="hand_over")
    model = Adaptive(dummy.StatisticRegressor(stats.Mean()))
    assert_allclose(predictions(model, slice(400)), means.run(Y[:400]).predictions, atol=1e-10)


class Recorder(base.Regressor):
    """Predicts the feature "a", and notes what all its clones learn."""

    seen = None

    def predict_one(self, x):
        return x["a"]

    def learn_one(self, x, y, w=1.0):
        Recorder.seen.append((x, y, w))


def test_the_clones_get_each_row_as_it_is(monkeypatch):
    monkeypatch.setattr(Recorder, "seen", [])
    model, row = Adaptive(Recorder()), {"a": 1.0, "city": "Oslo"}
    assert model.predict_one(row) == 1.0
    row["a"] = 2.0
    assert model.predict_one(row) == 2.0
    model.learn_one(row, 5, w=3)
    assert Recorder.seen == [(row, 5.0, 3.0)]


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
