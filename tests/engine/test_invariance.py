"""Without a regulariser, invariant ONS does not notice a linear change of the features."""

import catalogue
import numpy as np
import pytest
from catalogue import composed
from comparisons import assert_matches_reference
from numpy.testing import assert_allclose, assert_array_equal

import fastflh as ff

pytestmark = [pytest.mark.engine, pytest.mark.width]

ROWS, DIM = 300, 4
INVARIANT = ff.InvariantONS(bound=1.0)
MIXING = np.random.default_rng(0).normal(size=(DIM, DIM))

CHANGES = {
    "all tiny": lambda X: X * 1e-6,
    "all huge": lambda X: X * 1e6,
    "rising scales": lambda X: X * [1e-6, 1e-2, 1e2, 1e6],
    "falling scales": lambda X: X * [1e6, 1e5, 1e-4, 1e-6],
    "reordered": lambda X: X[:, ::-1],
    "mixed": lambda X: X @ MIXING,
    "mixed and scaled": lambda X: X @ MIXING * [1e5, 1e-6, 1, 1e-4],
    "a zero column": lambda X: np.insert(X, 1, 0.0, axis=1),
    "a duplicate": lambda X: np.insert(X, 2, 1e3 * X[:, 0], axis=1),
    "a sum of columns": lambda X: np.column_stack([X, X @ [0.3, -0.7, 0.1, 1.9]]),
}


def predictions(schedule, learner, loss, X, y):
    return composed(schedule, learner, loss, X.shape[1]).model().run(X, y).predictions


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("loss", [ff.SquaredError(), ff.Logistic()], ids=repr)
@pytest.mark.parametrize("schedule", catalogue.SCHEDULES)
def test_predictions_move_by_less_than_a_millionth(schedule, loss, change):
    X, y = catalogue.LOSSES[loss](ROWS, DIM)
    expected = predictions(schedule, INVARIANT, loss, X, y)
    assert np.ptp(expected) > 0.1
    assert_allclose(
        predictions(schedule, INVARIANT, loss, change(X), y), expected, rtol=0, atol=1e-6
    )


def test_with_a_regulariser_scale_matters():
    learner, loss = ff.InvariantONS(bound=1.0, reg=1.0), ff.SquaredError()
    X, y = catalogue.LOSSES[loss](ROWS, DIM)
    plain, scaled = (predictions("Single", learner, loss, X * scale, y) for scale in (1, 1e-6))
    assert np.abs(plain - scaled).max() > 0.1


def test_a_row_outside_the_span_of_past_gradients_is_scored_zero():
    model = ff.Single(INVARIANT, ff.SquaredError(), 3)
    model.run([[1, 1, 0], [2, 2, 0]], [0.5, 0.9])
    assert_array_equal(model.predict([[1, 0, 0], [1, 1, 1e-3], [0, 0, 1]]), 0)
    assert model.predict([0.1, 0.1, 0]) != 0
    assert_array_equal(model.coef[1:], 0)


@pytest.mark.parametrize("schedule", catalogue.SCHEDULES)
@pytest.mark.parametrize("late", range(DIM))
def test_a_column_that_starts_to_vary_late(schedule, late):
    case = composed(schedule, ff.InvariantONS(bound=1.0, curvature=0.5), ff.SquaredError(), DIM)
    X, y = case.data(16)
    X[:8, late] = 0 if late == 0 else 2 * X[:8, late - 1]
    assert_matches_reference(case, (X, y), tolerance=1e-6)


@pytest.mark.parametrize(
    ("loss", "curvature"), [(ff.SquaredError(), 1 / 32), (ff.Logistic(), np.exp(-2) / 2)], ids=repr
)
def test_the_default_curvature_is_the_losss_own(loss, curvature):
    X, y = catalogue.LOSSES[loss](50, DIM)
    default, explicit = (
        predictions("Single", ff.InvariantONS(bound=2.0, curvature=given, reg=1.0), loss, X, y)
        for given in (None, curvature)
    )
    assert_allclose(default, explicit, atol=1e-12)
