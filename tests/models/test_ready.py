"""The ready-made models: their reference, what they explain, their accuracy, and `dim=None`."""

import pickle

import numpy as np
import pytest
from catalogue import Case
from comparisons import assert_matches_reference, assert_same_future, assert_same_result
from numpy.testing import assert_allclose, assert_array_equal
from sample_streams import classification, part, points, regression, row_weights
from scipy.special import expit, logit

import fastflh as ff

pytestmark = [pytest.mark.engine, pytest.mark.width]

CASES = [
    Case(regression, 3, ff.Regressor),
    Case(regression, 2, ff.KernelRegressor),
    Case(classification, 3, ff.Classifier),
    Case(points, 2, ff.Tracker),
]
every_model = pytest.mark.parametrize("case", CASES, ids=lambda case: case.cls.__name__)
with_features = pytest.mark.parametrize("case", CASES[:3], ids=lambda case: case.cls.__name__)


def eventful(case):
    """Return a stream that takes every branch of the screening of rows."""
    *features, y = case.data(260)
    for X in features:
        X[:45, 1] = 0.0
        X[[20, 90], 0] = 1e4, 150.0
        X[125:, 0] += 1e3
        X[215:, 1] *= 1e-6
    if case.cls is not ff.Classifier:
        y[[25, 95]] += 1e3
        y[100:104] = y[99]
        y[110:] += 300.0
        y[140:143].T[...] += [900.0, -700.0, 800.0]
    return *features, y


@every_model
def test_it_matches_the_reference_through_outliers_and_restarts(case):
    data = eventful(case)
    assert_matches_reference(case, data, tolerance=1e-6)
    if case.cls is not ff.KernelRegressor:
        assert_matches_reference(case, data, weight=row_weights(260), delay=2, tolerance=1e-6)


@pytest.mark.parametrize("dim", [1, 8, 9, 14])
def test_the_regressor_matches_the_reference_in_any_dimension(dim):
    assert_matches_reference(Case(regression, dim, ff.Regressor), regression(100, dim))


@every_model
def test_it_can_be_saved_in_any_round_of_an_eventful_stream(case):
    data, model = eventful(case), case.model()
    stride = 13 if case.cls is ff.KernelRegressor else 1
    predictions = []
    for start in range(0, 260, stride):
        predictions.extend(model.run(*part(data, slice(start, start + stride))).predictions)
        model = pickle.loads(pickle.dumps(model))
    assert_array_equal(predictions, case.model().run(*data).predictions)


@every_model
def test_a_row_of_weight_0_teaches_nothing(case):
    data, weight = case.data(120), np.arange(120) % 7 > 0
    spoiled = [np.where(weight, array.T, 1.0).T for array in data]
    runs = (
        case.model().run(*given, weight=weight).predictions[weight] for given in (data, spoiled)
    )
    assert_array_equal(*runs)


def test_expert_i_plays_4_lowbit_i_rounds():
    model = ff.Tracker()
    for t in range(1, 300):
        assert model.experts().born.tolist() == [i for i in range(1, t + 1) if t < i + 4 * (i & -i)]
        model.update(float(t % 5))


def test_the_state_grows_as_d_squared_log_t():
    dim, rounds = 20, 4095
    model = ff.Regressor()
    model.run(*regression(rounds, dim))
    experts = len(model.experts())
    assert experts <= 2 * np.log2(rounds + 1) + 1
    assert len(pickle.dumps(model)) < 8 * experts * dim**2


# What they explain


def test_coefficients_are_in_the_users_units():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2)) * [1e-3, 1e4] + [5.0, -2e4]
    result = ff.Regressor().run(
        X, 7 + X @ [2e3, 3e-4] + 1e-4 * rng.normal(size=3000), record="coef"
    )
    assert_allclose(result.coef[-1], [2e3, 3e-4], rtol=1e-5)
    assert result.intercept[-1] == pytest.approx(7, abs=0.1)


def test_the_classifiers_coefficients_are_log_odds():
    rng = np.random.default_rng(0)
    X, model = rng.normal(size=(20_000, 2)) * [10, 0.1], ff.Classifier()
    model.run(X, rng.random(20_000) < expit(-1 + X @ [0.2, -10]))
    assert_allclose([model.intercept, *model.coef], [-1, 0.2, -10], rtol=0.15)


@with_features
def test_the_score_is_the_linear_part_and_the_remainder(case):
    (X, y), model, reference_model = case.data(80), case.model(), case.reference()
    assert model.remainder(X[0]) == 0
    model.run(X, y), reference_model.run(X, y)
    scores = logit(model.predict(X)) if case.cls is ff.Classifier else model.predict(X)
    assert_allclose(
        X @ model.coef + model.intercept + reference_model.remainder(X), scores, atol=1e-9
    )
    assert_allclose(model.remainder(X), reference_model.remainder(X), atol=1e-9)
    assert model.remainder(X[5]) == pytest.approx(reference_model.remainder(X[5]))
    assert type(model.remainder(X[5])) is float


def test_the_remainder_matches_columns_by_name():
    pandas = pytest.importorskip("pandas")
    (X, y), model = regression(80, 2), ff.Regressor()
    frame = pandas.DataFrame(X, columns=["a", "b"])
    model.run(frame, y)
    assert_allclose(model.remainder(frame[["b", "a"]]), model.remainder(X))


def test_the_trackers_level_follows_a_trend():
    model = ff.Tracker()
    model.run(np.arange(2000.0))
    assert model.predict() == pytest.approx(2000, abs=0.1)
    assert model.coef[0] == pytest.approx(2000, abs=0.1)
    assert model.coef[0] + model.remainder() == pytest.approx(model.predict())


def test_the_tracker_follows_each_column_on_its_own():
    Y = points(300, 3)[0] * [1e-6, 1, 1e6]
    Y[150:, 0] += 1
    together = ff.Tracker().run(Y, record=("coef", "window"))
    apart = [ff.Tracker().run(column, record=("coef", "window")) for column in Y.T]
    assert_array_equal(together.predictions.T, [result.predictions for result in apart])
    assert_array_equal(together.coef.T, [result.coef[:, 0] for result in apart])
    assert_allclose(together.window, np.mean([result.window for result in apart], axis=0))


# Accuracy


def best_rls_error(X, y):
    """Return the least error of RLS filters with an intercept, chosen in hindsight."""
    rows = np.c_[np.ones(len(y)), X]
    filters = [
        ff.Single(ff.Ridge(reg=1e-3, forget=forget), ff.SquaredError(), rows.shape[1])
        for forget in (1.0, 0.999, 0.997, 0.99, 0.97, 0.9, 0.7, 0.5, 0.1)
    ]
    return min(error_of(each.run(rows, y)) for each in filters)


def error_of(result):
    return result.losses[len(result.losses) // 10 :].mean()


@pytest.mark.parametrize(
    ("drift", "limit"), [("stationary", 1.02), ("walk", 1.04), ("jumps", 0.9), ("collinear", 1.1)]
)
def test_the_regressor_against_the_best_rls(drift, limit):
    rng = np.random.default_rng(1)
    X, draws = rng.normal(size=(2, 10_000, 5))
    coef = {
        "stationary": draws[0],
        "walk": 0.02 * draws.cumsum(axis=0),
        "jumps": draws[np.arange(10_000) // 700],
        "collinear": 20 * draws[0],
    }[drift]
    if drift == "collinear":
        X = X[:, :1] + 0.05 * X
    y = np.sum(X * coef, axis=1) + 0.5 * rng.normal(size=10_000)
    assert error_of(ff.Regressor().run(X, y)) < limit * best_rls_error(X, y)


@pytest.mark.parametrize("series", [ff.datasets.nile, ff.datasets.sunspots])
def test_the_tracker_against_the_best_exponential_mean(series):
    y = series()
    assert error_of(ff.Tracker().run(y)) < 1.03 * best_rls_error(np.empty((len(y), 0)), y)


def test_the_kernel_regressor_learns_a_curve_and_then_another():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 4000)
    y = np.where(np.arange(4000) < 2000, np.sin(3 * x), x**2) + 0.2 * rng.normal(size=4000)
    losses = ff.KernelRegressor().run(x, y).losses
    assert losses[1000:2000].mean() < 1.1 * 0.2**2
    assert losses[3600:].mean() < 1.5 * 0.2**2


def test_the_classifier_uses_the_last_label_and_is_never_certain():
    rng = np.random.default_rng(0)
    x, sticky = rng.normal(size=5000), np.cumsum(rng.random(5000) < 0.1) % 2
    entropy = -0.1 * np.log(0.1) - 0.9 * np.log(0.9)
    assert error_of(ff.Classifier().run(x, sticky)) < 1.05 * entropy
    model = ff.Classifier()
    model.run(x, x > 0)
    assert 0 < model.predict(-1e9) < model.predict(1e9) < 1


# The first row sets the dimension


@every_model
def test_a_model_without_a_dimension_equals_one_with(case):
    data, stepped, sized = case.data(50), case.model(delay=1), case.model(dim=case.width, delay=1)
    assert_same_result(case.model(delay=1).run(*data), sized.copy().run(*data))
    assert_array_equal(stepped.step(*part(data, 0)), sized.step(*part(data, 0)))
    assert_same_future(stepped.copy(), sized, data)
    assert repr(stepped) == f"{case.cls.__name__}(delay=1)"


@every_model
def test_only_an_accepted_row_sets_the_dimension(case):
    model, wide = case.model(), case.stream(5, 7, 0)
    bad = (wide[0] * np.nan, *wide[1:])
    with pytest.raises(ValueError, match="NaN"):
        model.run(*bad)
    with pytest.raises(ValueError, match="NaN"):
        model.step(*part(bad, 0))
    with pytest.raises(ValueError, match="weight"):
        model.run(*wide, weight=-1)
    assert len(model.run(*part(wide, slice(0))).predictions) == 0
    assert np.all(model.predict(*wide[:-1]) == (0.5 if case.cls is ff.Classifier else 0))
    assert (model.coef.size, model.window, model.rounds) == (0, 1, 0)
    assert_same_future(pickle.loads(pickle.dumps(model)), model, case.data(20))
    with pytest.raises(ValueError, match="shape"):
        model.run(*wide)
    model.reset()
    model.run(*wide)
    assert model.coef.shape == (7,)


def test_wrong_calls_before_the_first_row_are_explained():
    with pytest.raises(ValueError, match="no columns; without features, use Tracker"):
        ff.Regressor().run(np.empty((5, 0)), np.ones(5))
    with pytest.raises(TypeError, match=r"call run\(x, y\)"):
        ff.Regressor().run(np.ones(5))
    with pytest.raises(TypeError, match=r"call predict\(x\)"):
        ff.Regressor().predict()
    with pytest.raises(TypeError, match=r"call step\(y\)"):
        ff.Tracker().step([1.0], 1.0)


@every_model
def test_a_first_row_too_wide_for_the_memory_limit_is_refused(case):
    model = case.model(memory_limit=4 * 10**6)
    with pytest.raises(MemoryError, match="memory_limit"):
        model.run(*case.stream(2, 2000, 0))
    assert len(model.run(*case.data(5)).predictions) == 5
