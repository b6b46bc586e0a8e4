"""`covariance` and `std`."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from places import SAVED

import fastflh as ff
from fastflh import reference
from fastflh._checkpoint import version_2

pytestmark = [pytest.mark.engine, pytest.mark.width]

SQUARED, COEF, NOISE = ff.SquaredError(), np.array([1.0, 2.0, 3.0]), 0.5
CANDIDATES = np.array([[1.0, 0.0, 0.0], [0.5, -1.0, 2.0], [30.0, 0.0, -4.0]])
MODELS = {
    "Single": lambda library, **more: library.Single(ff.Ridge(forget=0.9), SQUARED, 3, **more),
    "AFLH": lambda library, **more: library.AFLH(ff.Ridge(reg=0.1), SQUARED, 3, **more),
    "FLH": lambda library, **more: library.FLH(ff.VAW(), SQUARED, 3, **more),
    "Regressor": lambda library, **more: library.Regressor(3, **more),
}
every_model = pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
both = pytest.mark.parametrize("library", [ff, reference], ids=["engine", "reference"])


def rows(count, seed=0, scales=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 3)) * scales
    return X, X @ COEF + NOISE * rng.normal(size=count)


def trained(model, *data, **options):
    model.run(*data, **options)
    return model


@both
@pytest.mark.parametrize("count", [4, 50])
@pytest.mark.parametrize("unit", [None, 1e-2, 1e3])
def test_a_flat_prior_gives_least_squares(library, count, unit):
    X, y = rows(count)
    X[: count // 2, 2] = 0.0  # The first rows do not span the features.
    c = np.ones(count) if unit is None else unit * np.linspace(1, 5, count)
    model = trained(library.Single(ff.Ridge(reg=1e-12), SQUARED, 3), X, y, weight=c)
    inverse = np.linalg.inv(c * X.T @ X)
    expected = c @ (y - X @ inverse @ (c * X.T @ y)) ** 2 / (count - 3) * inverse
    assert_allclose(model.covariance, expected, rtol=1e-5)
    assert_allclose(model.std(X) ** 2, np.diag(X @ expected @ X.T), rtol=1e-5)


def test_a_mixture_adds_the_spread_of_its_experts():
    X, y = rows(30)
    model = trained(ff.AFLH(ff.Ridge(), SQUARED, 3, warm_start=False), X, y)
    born, shares, points = model.experts().born, model.experts().weight, model.expert_coef
    squares = [np.sum((y - X @ w)[t - 1 :] ** 2) + w @ w for t, w in zip(born, points, strict=True)]
    freedom = 31 - born - 3
    pooled = (shares * squares)[freedom > 0].sum() / (shares * freedom)[freedom > 0].sum()
    expected = np.cov(points.T, aweights=shares, bias=True)
    for t, share, own, m in zip(born, shares, squares, freedom, strict=True):
        inverse = np.linalg.inv(np.eye(3) + X[t - 1 :].T @ X[t - 1 :])
        expected += share * (own / m if m > 6 else pooled) * inverse
    assert_allclose(model.covariance, expected, rtol=1e-9)


@every_model
@pytest.mark.parametrize("delay", [0, 2])
def test_the_reference_agrees_from_the_first_row(make, delay):
    X, y = rows(40)
    X[:12, 1], y[25:] = 1.0, y[25:] + 50.0
    X[7, 0] = y[9] = np.nan
    model, twin = (make(library, delay=delay, on_missing="skip") for library in (ff, reference))
    for t, weight in enumerate(np.resize([1.0, 0.0, 2.5, 1.0], 40)):
        assert_allclose(model.covariance, twin.covariance, rtol=1e-8, atol=1e-12)
        assert_allclose(model.std(CANDIDATES), twin.std(CANDIDATES), rtol=1e-8)
        model.update(X[t], y[t], weight=weight)
        twin.update(X[t], y[t], weight=weight)


def test_sleeping_experts_stay_asleep_and_change_no_bit():
    X, y = rows(600)
    y[300:] *= -1
    lazy, eager = (trained(ff.FLH(ff.Ridge(), SQUARED, 3, lazy=on), X, y) for on in (True, False))
    assert_array_equal(lazy.covariance, eager.covariance)
    assert_array_equal(lazy.std(CANDIDATES), eager.std(CANDIDATES))
    assert lazy._mixer.updates < eager._mixer.updates
    assert_array_equal(lazy._stored_state()["noise"], eager._stored_state()["noise"])


@pytest.mark.parametrize("forget", [1.0, 0.7])
def test_nothing_is_known_before_there_is_a_degree_of_freedom(forget):
    X, y = rows(4)
    model = ff.Single(ff.Ridge(reg=1e-9, forget=forget), SQUARED, 3)
    for x, label in zip(X, y, strict=True):
        assert_array_equal(model.covariance, np.diag([np.inf] * 3))
        assert model.std(x) == model.std([0, 0, 0]) == np.inf
        model.update(x, label)
    assert 1e-3 < model.std(X[0]) < np.inf


@every_model
def test_labels_that_are_all_zero_say_nothing_of_the_noise(make):
    assert trained(make(ff), rows(30)[0], np.zeros(30)).std([1, 0, 0]) == np.inf


def test_a_regressor_knows_nothing_of_a_column_that_never_changed():
    model = trained(ff.Regressor(intervals=True), *rows(300, scales=[1, 1, 0]))
    assert np.isinf(model.covariance).tolist() == np.diag([False, False, True]).tolist()
    assert np.isinf(model.std([[1, 0, 0], [1, 0, 1]])).tolist() == [False, True]
    low, high = model.interval([[1, 0, 0], [1, 0, 1]])
    assert 2 < (high - low)[1] / (high - low)[0] < 5


def test_a_regressors_std_includes_the_intercept_and_widens_its_intervals():
    X, y = rows(1000, scales=[1, 1, 0.01])
    model = trained(ff.Regressor(intervals=True), X, y)
    assert model.std([0, 0, 0]) > NOISE / np.sqrt(1000)
    low, high = model.interval([[0, 0, 0], [0, 0, 1]])
    assert (high - low)[1] > 3 * (high - low)[0]


@pytest.mark.parametrize("name", ["AFLH", "Regressor"])
def test_an_optimistic_bandit_finds_the_best_arm(name):
    rng, arms, model, pulls = np.random.default_rng(0), np.eye(3), MODELS[name](ff), np.zeros(3)
    for _ in range(300):
        arm = np.argmax(model.predict(arms) + 2 * model.std(arms))
        model.update(arms[arm], [0.0, 0.3, 1.0][arm] + NOISE * rng.normal())
        pulls[arm] += 1
    assert pulls[2] > 200


@pytest.mark.parametrize("noise", [NOISE, 1e-3])
def test_the_penalty_covers_its_own_bias(noise):
    errors = []
    for seed in range(100):
        X, y = rows(200, seed)
        model = trained(ff.Single(ff.Ridge(), SQUARED, 3), X, X @ COEF + noise * (y - X @ COEF))
        errors.append((model.coef - COEF) / model.std(np.eye(3)))
    assert 0.4 < np.sqrt(np.mean(np.square(errors))) < 1.1


@every_model
def test_std_reads_rows_as_predict_does(make):
    X, y = rows(30)
    frame = pd.DataFrame(X, columns=list("abc"), index=range(5, 35))
    model = trained(make(ff, on_missing="skip"), frame, y)
    expected = [model.std(x) for x in X]
    assert isinstance(expected[0], float)
    assert_array_equal(model.std(np.asfortranarray(X)), expected)
    pd.testing.assert_series_equal(
        model.std(frame[list("cab")]), pd.Series(expected, frame.index, name="std")
    )
    assert model.std(dict(zip("cba", X[0, ::-1], strict=True))) == expected[0]
    assert model.std(X[:0]).shape == (0,)
    assert np.isnan(model.std([np.nan, 0, 0]))
    with pytest.raises(ValueError, match="infinity at row 1, column 2"):
        model.std([[0, 0, 0], [0, 0, np.inf]])
    with pytest.raises(ValueError, match="one row of 3"):
        model.std([1, 2])


def test_a_missing_feature_is_filled_first():
    data, x = rows(30), [1.0, np.nan, 0.5]
    model, twin = (trained(each.Regressor(on_missing="impute"), *data) for each in (ff, reference))
    assert 0 < model.std(x) == pytest.approx(twin.std(x))


@both
def test_a_regressor_without_a_dimension_answers(library):
    model = library.Regressor()
    assert (model.covariance.shape, model.std([1.0, 2.0])) == ((0, 0), np.inf)


@both
def test_other_models_refuse(library):
    learners = ff.OGD(step=0.1), ff.PKAWV(ff.Gaussian(1.0), degree=1)
    composed = [library.AFLH(learner, SQUARED, 1) for learner in learners]
    for model in [library.Classifier(), library.KernelRegressor(1), library.Tracker(), *composed]:
        with pytest.raises(AttributeError, match="covariance"):
            _ = model.covariance
        with pytest.raises(TypeError, match="std"):
            model.std([1.0])


def as_of_version_2(model):
    rebuild, (_, kind, settings, state, notes), _ = model.__reduce__()
    del state["noise"]
    return rebuild(2, kind, settings, state, notes)


@pytest.mark.parametrize("before", [1, 40])
def test_a_stored_model_estimates_its_noise_from_later_rows(before):
    X, y = rows(60)
    model = trained(ff.Single(ff.Ridge(reg=1e-12), SQUARED, 3), X[:before], y[:before])
    model = as_of_version_2(model)
    assert model.std(X[0]) == np.inf
    model.run(X[before:], y[before:])
    squares = [np.linalg.lstsq(X[:n], y[:n], rcond=None)[1].sum() for n in (before, 60)]
    variance = (squares[1] - squares[0]) / (60 - max(before, 3))
    assert_allclose(model.covariance, variance * np.linalg.inv(X.T @ X), rtol=1e-6)


def test_a_stored_regressor_is_about_as_sure_at_once():
    old = trained(ff.Regressor(), *rows(500))
    rebuild, (version, kind, settings, state, notes), _ = old.__reduce__()
    model = rebuild(version, kind, settings, version_2.migrated(kind, settings, state), notes)
    assert_array_equal(model.predict(CANDIDATES[:2]), old.predict(CANDIDATES[:2]))
    # The third is clipped, where the prediction depends on how sure the experts are.
    assert_allclose(model.predict(CANDIDATES[2]), old.predict(CANDIDATES[2]), rtol=1e-3)
    assert not np.array_equal(model.std(CANDIDATES), old.std(CANDIDATES))
    assert_allclose(model.std(CANDIDATES), old.std(CANDIDATES), rtol=0.25)


@pytest.mark.parametrize("release", ["1.0.0", "1.1.0"])
def test_a_stored_reference_regressor_has_a_covariance(release):
    stored = pickle.loads((SAVED / f"reference-{release}.pickle").read_bytes())["Regressor"]
    model = trained(pickle.loads(stored["model"]), *stored["future"])
    assert (np.linalg.eigvalsh(model.covariance) > 0).all()
