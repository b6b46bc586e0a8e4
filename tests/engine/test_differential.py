"""The engine against the pure-Python reference, round by round."""

import itertools
import re
import zlib

import catalogue
import numpy as np
import pytest
import sample_streams as streams
from catalogue import composed, every_model
from comparisons import assert_matches_reference, assert_same_result, assert_same_state

import fastflh as ff

pytestmark = [pytest.mark.engine, pytest.mark.width]

SQUARED = ff.SquaredError()
ONS = ff.ONS(gamma=0.5, eps=0.7)

# One of each kernel of the engine, as (learner, loss, domain).
KERNELS_OF_THE_ENGINE = [
    (ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), ff.Ball(0.6)),
    (ff.OGD(step=0.3), ff.Logistic(), ff.Box(-0.2, 0.3)),
    (ff.OGD(step=0.3), ff.LogWealth(), ff.Simplex()),
    (ONS, SQUARED, None),
    (ONS, ff.Logistic(), ff.Ball(0.6)),
    (ONS, ff.SquaredDistance(), ff.Box(-0.2, 0.3)),
    (ff.InvariantONS(bound=0.8, curvature=0.6, reg=0.3), SQUARED, None),
    (ff.InvariantONS(bound=0.8, curvature=0.6), SQUARED, None),
    (ff.Ridge(reg=0.1, forget=0.9), SQUARED, None),
    (ff.VAW(reg=0.4), SQUARED, None),
    (ff.PortfolioONS(delta=1.0), ff.LogWealth(), None),
]


def name_of(parts):
    """Return a test id without the addresses of functions or the coordinates of points."""
    return re.sub(r"<function | at 0x\w+>|\(\(.*?\)\)| ", "", "-".join(map(repr, parts)))


def tolerance_for(learner):
    # Without a regulariser, a young expert solves a square system of random rows. Its condition
    # can reach 1e4, and the reference's normal equations square that.
    return 1e-6 if isinstance(learner, ff.InvariantONS) and learner.reg == 0 else 1e-9


@pytest.mark.parametrize("schedule", catalogue.SCHEDULES)
@pytest.mark.parametrize("problem", catalogue.valid_problems(3), ids=name_of)
def test_every_valid_combination(problem, schedule):
    learner, loss, domain = problem
    seed = zlib.crc32(f"{name_of(problem)}{schedule}".encode())
    rows = {"Single": 24, "FLH": 9}.get(schedule, 12)
    case = composed(schedule, learner, loss, 3, domain=domain)
    weight = streams.row_weights(rows, seed) if seed % 2 else 1.0
    assert_matches_reference(
        case, case.data(rows, seed), weight=weight, tolerance=tolerance_for(learner)
    )


@pytest.mark.parametrize("tolerance", [None, 1.0, 0.3, 1e-3, 1e-30])
@pytest.mark.parametrize("radius", [1e-6, 0.2, 1.0, 3.0, 7.0])
def test_a_radius_gives_the_references_taylor_degree(radius, tolerance):
    learner = ff.PKAWV(ff.Gaussian(0.7), radius=radius, tolerance=tolerance)
    case = composed("Single", learner, SQUARED, 1)
    assert len(case.model().coef) == len(case.reference().coef)


@pytest.mark.parametrize("dim", [1, 2, 4, 5, 7, 8, 9, 17])
@pytest.mark.parametrize("problem", KERNELS_OF_THE_ENGINE, ids=name_of)
def test_dimensions_around_lane_boundaries(problem, dim):
    learner, loss, domain = problem
    case = composed("AFLH", learner, loss, dim, domain=domain)
    assert_matches_reference(case, case.data(10 + dim, dim), tolerance=tolerance_for(learner))


@pytest.mark.parametrize("problem", KERNELS_OF_THE_ENGINE, ids=name_of)
def test_a_lone_learner_at_every_remainder_of_its_row_length(problem):
    learner, loss, domain = problem
    for dim in [*range(1, 10), 12, 13, 15, 16, 17, 23, 32, 33, 42]:
        case = composed("Single", learner, loss, dim, domain=domain)
        data, weight = case.data(dim + 5, dim), streams.row_weights(dim + 5, dim) + 0.1
        assert_matches_reference(case, data, weight=weight, tolerance=tolerance_for(learner))


@pytest.mark.parametrize("problem", KERNELS_OF_THE_ENGINE, ids=name_of)
def test_every_pool_size_up_to_34(problem):
    learner, loss, domain = problem
    case = composed("FLH", learner, loss, 2, domain=domain, zeta=2.0)
    assert_matches_reference(case, case.data(33), tolerance=tolerance_for(learner))


@pytest.mark.parametrize("schedule", ["AFLH", "AFLH-textbook"])
@pytest.mark.parametrize("learner", [ONS, ff.KAWV(ff.Gaussian(0.7))], ids=["ONS", "KAWV"])
def test_slots_are_reused_over_many_retirements(learner, schedule):
    case = composed(schedule, learner, SQUARED, 2)
    assert_matches_reference(case, case.data(135), every=7)


@pytest.mark.parametrize("schedule", ["FLH", "AFLH", "AFLH-textbook"])
@pytest.mark.parametrize(
    "problem",
    [*KERNELS_OF_THE_ENGINE, (ff.PKAWV(ff.Gaussian(1.2), degree=2), SQUARED, None)],
    ids=name_of,
)
def test_warm_starts(problem, schedule):
    learner, loss, domain = problem
    case = composed(schedule, learner, loss, 3, domain=domain, warm_start=None, zeta=3.0)
    weight = streams.row_weights(22)
    assert_matches_reference(case, case.data(22), weight=weight, tolerance=tolerance_for(learner))


@pytest.mark.parametrize("zeta", ["auto", 0.2, 40.0])
@pytest.mark.parametrize(
    "learner", [ONS, ff.VAW(reg=0.1), ff.KRR(ff.Gaussian(0.7), clip=0.5)], ids=repr
)
@pytest.mark.parametrize("schedule", ["FLH", "AFLH-textbook"])
def test_vovks_rule(schedule, learner, zeta):
    case = composed(schedule, learner, SQUARED, 2, zeta=zeta, vovk_bound=0.9)
    assert_matches_reference(case, case.data(20), weight=streams.row_weights(20))


@every_model
def test_every_model(case):
    assert_matches_reference(case, case.data(30), tolerance=1e-7)


@every_model
def test_every_model_with_weights_a_delay_and_gaps(case):
    data, weight = streams.with_gaps(case.data(30)), streams.row_weights(30)
    options = {"delay": 3, "on_missing": "skip"}
    assert_matches_reference(case, data, weight=weight, every=4, tolerance=1e-7, **options)


@pytest.mark.parametrize(
    ("learner", "weighted"),
    list(itertools.product([ff.KRR(ff.Gaussian(0.7)), ff.KAWV(ff.Polynomial(2))], [False, True])),
    ids=repr,
)
def test_exact_kernels_over_many_batches_of_rows(learner, weighted):
    rows = 270
    case = composed("Single", learner, SQUARED, 3, on_missing="skip")
    X, y = streams.with_gaps(case.data(rows)) if weighted else case.data(rows)
    weight = streams.row_weights(rows) if weighted else np.ones(rows)
    assert_matches_reference(case, (X, y), weight=weight)

    whole, stepped = case.model(), case.model()
    predictions = [stepped.step(*row, weight=c) for *row, c in zip(X, y, weight, strict=True)]
    np.testing.assert_array_equal(whole.run(X, y, weight=weight).predictions, predictions)
    assert_same_state(whole, stepped)


@every_model
def test_single_calls_return_what_the_reference_returns(case):
    data, model, reference_model = case.data(6), case.model(), case.reference()
    for index in range(6):
        row = streams.part(data, index)
        for method, arguments in [("predict", row[:-1]), ("step", row), ("update", row)]:
            actual = getattr(model, method)(*arguments)
            expected = getattr(reference_model, method)(*arguments)
            assert type(actual) is type(expected)
            assert actual == pytest.approx(expected, abs=1e-7)
    empty = streams.part(data, slice(0))
    assert_same_result(model.run(*empty), reference_model.run(*empty))
