"""Exact kernel ridge regression, and its approximation by features."""

import math
import warnings

import catalogue
import numpy as np
import pytest
import sample_streams as streams
from comparisons import assert_same_state
from numpy.testing import assert_allclose, assert_array_equal

import fastflh as ff

pytestmark = [pytest.mark.engine, pytest.mark.width]

REG = 0.3
GAUSSIAN = ff.Gaussian(0.7)
X, y = streams.regression(90, 2)
every_kernel = pytest.mark.parametrize(
    "kernel",
    [*catalogue.KERNELS, catalogue.cauchy_kernel],
    ids=lambda kernel: type(kernel).__name__,
)


def alone(learner, dim=2):
    return ff.Single(learner, ff.SquaredError(), dim)


@pytest.mark.parametrize(
    ("kernel", "value"),
    [
        (ff.Gaussian(2.0), math.exp(-25 / 8)),
        (ff.Laplacian(2.0), math.exp(-5 / 2)),
        (ff.Linear(), 16.0),
        (ff.Polynomial(2), 289.0),
        (ff.Polynomial(3, offset=0), 4096.0),
    ],
    ids=repr,
)
def test_a_kernels_value(kernel, value):
    assert kernel([[1, 2]], [[4, 6]]) == pytest.approx(value)
    for a, b in [([1, 2], [4, 6]), ([[1, 2]], [4, 6]), ([[1, 2]], [[4]])]:
        with pytest.raises(ValueError, match="shapes"):
            kernel(a, b)


@every_kernel
def test_the_three_identities(kernel):
    ridge, log_dets, r = alone(ff.KRR(kernel, reg=REG)), [0.0], []
    for row in zip(X, y, strict=True):
        r.append(ridge.step(*row))
        log_dets.append(ridge.log_det)
    h = np.expm1(np.diff(log_dets))
    p = alone(ff.KAWV(kernel, reg=REG)).run(X, y).predictions
    scaled = np.eye(len(y)) + kernel(X, X) / REG
    optimum = y @ np.linalg.solve(scaled, y)
    assert np.sum((y - r) ** 2 / (1 + h)) == pytest.approx(optimum, rel=1e-12)
    assert ridge.log_det == pytest.approx(np.linalg.slogdet(scaled).logabsdet, rel=1e-12)
    regret = np.sum((y - p) ** 2) - optimum
    assert regret == pytest.approx(np.sum(y**2 * h / (1 + h) - p**2 * h), rel=1e-10)


@pytest.mark.parametrize(
    ("kernel", "settings"),
    [
        (GAUSSIAN, {"kernel": "rbf", "gamma": 1 / (2 * 0.7**2)}),
        (ff.Linear(), {"kernel": "linear"}),
        (ff.Polynomial(3), {"kernel": "poly", "degree": 3, "gamma": 1, "coef0": 1}),
    ],
    ids=["Gaussian", "Linear", "Polynomial"],
)
def test_krr_is_scikit_learns_kernel_ridge_refitted_at_each_step(kernel, settings):
    batch = pytest.importorskip("sklearn.kernel_ridge").KernelRidge(alpha=REG, **settings)
    model, weights = alone(ff.KRR(kernel, reg=REG)), streams.row_weights(40) + 0.5
    predictions = model.run(X[:40], y[:40], weight=weights).predictions
    expected = [batch.fit(X[:t], y[:t], weights[:t]).predict(X[[t]])[0] for t in range(1, 40)]
    assert_allclose(predictions, [0, *expected], atol=1e-11)
    assert_allclose(model.coef, batch.fit(X[:40], y[:40], weights).dual_coef_, atol=1e-10)


@pytest.mark.parametrize("offset", [0.0, 0.5])
def test_the_engine_raises_a_polynomial_kernel_to_any_degree(offset):
    """After the one row (a, 1), kernel ridge regression predicts k(a, b) / (k(a, a) + reg)."""
    a, others = np.array([0.8, 0.6]), np.array([[1.0, 0.5], [-1.5, -0.25], [0.3, 0.1]])
    for degree in range(1, 34):
        model = alone(ff.KRR(ff.Polynomial(degree, offset=offset), reg=REG))
        model.update(a, 1.0)
        expected = (others @ a + offset) ** degree / ((a @ a + offset) ** degree + REG)
        assert_allclose(model.predict(others), expected, rtol=1e-12, err_msg=f"degree {degree}")


@pytest.mark.parametrize("schedule", catalogue.SCHEDULES)
@pytest.mark.parametrize(("dual", "primal"), [(ff.KRR, ff.Ridge), (ff.KAWV, ff.VAW)])
def test_the_linear_kernel_gives_the_linear_learner(dual, primal, schedule):
    kernel_form, plain = (
        catalogue.composed(schedule, learner, ff.SquaredError(), 2)
        .cold_model()
        .run(X, y)
        .predictions
        for learner in (dual(ff.Linear(), reg=REG), primal(reg=REG))
    )
    assert_allclose(kernel_form, plain, atol=1e-11)


def test_a_mixtures_dual_coefficients_give_its_prediction():
    model = ff.AFLH(ff.KRR(GAUSSIAN, reg=REG), ff.SquaredError(), 2)
    model.run(X, y)
    held = X[model.experts().born[0] - 1 :]
    assert_allclose(GAUSSIAN(X[:5], held) @ model.coef, model.predict(X[:5]), atol=1e-12)


def test_only_exact_kernel_learners_have_a_log_determinant():
    assert alone(ff.KAWV(GAUSSIAN)).log_det == 0
    assert not hasattr(alone(ff.Ridge()), "log_det")


@pytest.mark.parametrize("kernel", [GAUSSIAN, ff.Laplacian(1.0)], ids=repr)
def test_distances_do_not_cancel_far_from_the_origin(kernel):
    grid = np.round(X * 1024) / 1024
    near, far = (alone(ff.KRR(kernel)).run(grid + shift, y).predictions for shift in (0, 2.0**30))
    assert_allclose(far, near, atol=1e-6)


@pytest.mark.parametrize("cls", [ff.Single, ff.AFLH])
def test_a_pivot_lost_to_rounding_is_an_error_that_keeps_the_finished_rounds(cls):
    model, finished = (cls(ff.KRR(ff.Gaussian(3.0), reg=1e-16), ff.SquaredError(), 2) for _ in "ab")
    with pytest.raises(FloatingPointError, match="reg") as caught:
        model.run(X, y)
    expected = finished.run(X[: model.rounds], y[: model.rounds])
    assert_array_equal(caught.value.result.predictions, expected.predictions)
    assert_same_state(model, finished)


def test_a_function_that_is_no_kernel_is_an_error():
    with pytest.raises(FloatingPointError, match="definite"):
        alone(ff.KRR(lambda a, b: 1 - 5 * GAUSSIAN(a, b), reg=0.1)).run(X, y)


def test_pkawv_approaches_kawv_as_the_degree_grows():
    exact = alone(ff.KAWV(GAUSSIAN, reg=REG)).run(X, y).predictions
    errors = [
        np.abs(
            alone(ff.PKAWV(GAUSSIAN, degree=degree, reg=REG)).run(X, y).predictions - exact
        ).max()
        for degree in (2, 5, 9, 14, 20)
    ]
    assert errors == sorted(errors, reverse=True)
    assert errors[0] > 1e-3
    assert errors[-1] < 1e-11


@every_kernel
def test_with_every_input_a_landmark_pkawv_is_kawv(kernel):
    landmarks = np.vstack([X[:25], X[:3]])  # Repeated landmarks make their matrix singular.
    exact = alone(ff.KAWV(kernel, reg=REG)).run(X[:25], y[:25]).predictions
    model = alone(ff.PKAWV(kernel, landmarks=landmarks, reg=REG))
    assert_allclose(model.run(X[:25], y[:25]).predictions, exact, atol=1e-8)


@pytest.mark.parametrize(
    ("dim", "degree", "count"), [(1, 11, 12), (2, 11, 78), (3, 11, 364), (4, 0, 1)]
)
def test_the_number_of_taylor_features(dim, degree, count):
    assert len(alone(ff.PKAWV(GAUSSIAN, degree=degree), dim).coef) == count


@pytest.mark.parametrize(("radius", "degree"), [(1, 11), (3, 30)])
def test_the_degree_is_the_least_that_meets_the_tolerance(radius, degree):
    def left_out(**settings):
        # After the one row (x, 1), VAW predicts s / (1 + 2 s) at x, where s = |phi(x)|^2.
        model = alone(ff.PKAWV(ff.Gaussian(1.0), **settings), 1)
        model.update([radius], 1.0)
        prediction = model.predict([radius])
        return 1 - prediction / (1 - 2 * prediction), len(model.coef) - 1

    error, chosen = left_out(radius=radius, tolerance=1e-8)
    assert chosen == degree
    assert error <= 1e-8 < left_out(degree=degree - 1)[0]
    error, chosen = left_out(radius=radius)
    assert error <= 1e-6 < left_out(degree=chosen - 1)[0]


def test_a_high_degree_does_not_overflow():
    x = np.linspace(-12, 12, 30)[:, None]
    exact = alone(ff.KAWV(ff.Gaussian(1.0)), 1).run(x, y[:30]).predictions
    model = alone(ff.PKAWV(ff.Gaussian(1.0), degree=260), 1)
    assert_allclose(model.run(x, y[:30]).predictions, exact, atol=1e-11)


def test_inputs_far_from_the_centre_warn_once_and_a_centre_cures_it():
    model = alone(ff.PKAWV(ff.Gaussian(1.0), degree=10))
    with pytest.warns(Warning, match="center") as caught:  # noqa: PT031
        model.run(X + 10, y)
        model.step(X[0] + 10, y[0])
    assert len(caught) == 1
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        expected = alone(ff.PKAWV(ff.Gaussian(1.0), degree=10)).run(X, y).predictions
        centred = alone(ff.PKAWV(ff.Gaussian(1.0), degree=10, center=[10, -20]))
        assert_allclose(centred.run(X + np.array([10, -20]), y).predictions, expected, atol=1e-12)


@pytest.mark.parametrize(
    "make",
    [
        ff.Ridge,
        ff.VAW,
        lambda **settings: ff.KRR(GAUSSIAN, **settings),
        lambda **settings: ff.PKAWV(GAUSSIAN, degree=5, **settings),
    ],
    ids=["Ridge", "VAW", "KRR", "PKAWV"],
)
def test_a_clipped_learner_learns_from_its_unclipped_residual(make):
    free, clipped = (alone(make(clip=clip)).run(X, y).predictions for clip in (None, 0.2))
    assert np.abs(free).max() > 0.2
    assert_array_equal(clipped, np.clip(free, -0.2, 0.2))
