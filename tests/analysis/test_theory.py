import functools
import math
import pickle

import numpy as np
import pytest
from catalogue import textbook

import fastflh as ff
from fastflh import reference, regret, streams, theory

BALL = ff.Ball(1.0)
SQUARED = {"alpha": 1 / 8, "G": 4}
theorem5 = functools.partial(theory.theorem5, ff.SquaredDistance(), 2, H=2, G=4, domain=BALL)
theorem9 = functools.partial(theory.theorem9, ff.SquaredError(), 2, **SQUARED, domain=BALL)
theorem12 = functools.partial(theory.theorem12, ff.SquaredError(), 2, **SQUARED, B=1)
theorem13 = functools.partial(theory.theorem13, 1, B=1, horizon=10_000, radius=1)


@pytest.mark.parametrize(("pruned", "meta"), [(False, ff.FLH), (True, ff.AFLH)])
@pytest.mark.parametrize(
    ("theorem", "learner"),
    [
        (theorem5, ff.OGD(strong_convexity=2)),
        (theorem9, ff.ONS(gamma=1 / 64, eps=1024)),
        (theorem12, ff.InvariantONS(bound=1, curvature=1 / 8)),
        (theorem13, ff.PKAWV(ff.Gaussian(1), radius=1, tolerance=1e-8, clip=1)),
    ],
)
def test_each_theorem_builds_the_model_it_prescribes(theorem, learner, pruned, meta):
    model = pickle.loads(pickle.dumps(theorem(pruned=pruned))).model
    assert repr(model).startswith(f"{meta.__name__}({learner!r}, ")
    assert model.settings.items() >= ({"zeta": 0.125} | textbook(meta)).items()


def test_the_bounds_on_cases_worked_by_hand():
    meta = 8 * math.log(100)
    assert theorem5().interval_bound(36, 100) == pytest.approx(meta + 4 * (1 + math.log(64)))
    assert theorem9().interval_bound(36, 100) == pytest.approx(meta + 32 * (1 + 2 * math.log(1.5)))
    found = theorem12(eigenvalue=1 / 3).interval_bound(36, 100)
    assert found == pytest.approx(meta + 4 * (2 + 3 * math.log(1025)))
    assert theorem5(pruned=True).interval_bound(36, 100) == 4 * theorem5().interval_bound(36, 100)

    bounds, c = theorem5(), 12 * math.log(100) + 4
    assert (
        bounds.dynamic_bound(100, 0) == bounds.function_variation_bound(100, 0) == pytest.approx(c)
    )
    assert bounds.dynamic_bound(100, 9) == pytest.approx(c + 120 * math.sqrt(c))
    assert bounds.function_variation_bound(100, c / 2) == pytest.approx(20 * c)
    found = bounds.partition_bound([(0, 1), (1, 2)], 0.5)
    assert found == pytest.approx(4 + (8 * math.log(2) + 4) + 4)


@pytest.mark.parametrize(
    ("domain", "diameter"),
    [
        (ff.Ball(1.5), 3),
        (ff.Box(-1, 2), 6),
        (ff.Box([0, 1, -2, 0], [1, 3, 0, 4]), 5),
        (ff.Box(0, [1, 2, 2, 4]), 5),
        (ff.Simplex(), math.dist([1, 0, 0, 0], [0, 1, 0, 0])),
    ],
    ids=repr,
)
@pytest.mark.parametrize(
    "build",
    [
        functools.partial(theory.theorem9, alpha=1, G=1),
        functools.partial(ff.rivals.Ader, horizon=9, G=1),
        functools.partial(reference.Ader, horizon=9, G=1),
    ],
    ids=["theorem9", "Ader", "Ader-reference"],
)
def test_the_least_d_allowed_is_the_diameter(build, domain, diameter):
    build(ff.SquaredError(), 4, domain=domain, D=diameter)
    with pytest.raises(ValueError, match=f"has the diameter {diameter:g}$"):
        build(ff.SquaredError(), 4, domain=domain, D=diameter * (1 - 1e-9))


def test_settings_and_bounds_where_no_two_constants_coincide():
    meta = math.log(100)
    guarantee = theorem5(H=3, G=6)
    assert guarantee.model.settings["zeta"] == 1 / 12
    assert guarantee.interval_bound(36, 100) == pytest.approx(12 * meta + 6 * (1 + math.log(64)))
    assert repr(ff.ONS(gamma=1 / 256, eps=128**2)) in repr(theorem9(alpha=1 / 128).model)

    # Labels and comparators three times as large make every loss nine times as large.
    small, large = theorem13(), theorem13(B=3)
    c = small.interval_bound(0, 100)
    assert large.interval_bound(0, 100) == pytest.approx(9 * c)
    assert small.dynamic_bound(100, 1) == pytest.approx(c + 2 * math.sqrt(c * 4 * 100))
    assert large.dynamic_bound(100, 3) == pytest.approx(9 * small.dynamic_bound(100, 1))


def test_aflh_covers_every_interval_with_as_few_lifetimes_as_its_bound_counts():
    flh, aflh = theorem5(), theorem5(pruned=True)
    for first in range(1, 300):
        born, pieces = first, 1
        while born < 10**6:
            # One more piece is needed once the interval outlives this expert. It starts at the
            # longest-lived expert born by then.
            end = born + 4 * (born & -born) + 2
            step = 1 << (end ^ born).bit_length() - 1
            born, pieces = end // step * step, pieces + 1
            allowed = aflh.interval_bound(first - 1, end) / flh.interval_bound(first - 1, end)
            assert pieces <= round(allowed)


@pytest.mark.parametrize("pruned", [False, True])
def test_theorem_9_holds_for_a_loss_that_is_not_squared(pruned):
    relatives = np.repeat([[1.0, 0.5], [0.5, 1.0]], 1500, axis=0)
    problem = {"loss": ff.LogWealth(), "domain": ff.Simplex()}
    guarantee = theory.theorem9(dim=2, **problem, alpha=1, G=math.sqrt(5), pruned=pruned)
    plays = guarantee.model.run(relatives).predictions
    found = regret.static(plays[1500:], relatives[1500:], **problem)[-1]
    assert 0 < found <= guarantee.interval_bound(1500, 3000)


@pytest.mark.parametrize(("dim", "bandwidth"), [(1, 1.0), (1, 0.3), (2, 0.7)])
def test_theorem_13_bounds_the_log_determinant_within_a_small_factor(dim, bandwidth):
    X = streams.GaussianProcess(300, dim, sites=100).sample().X
    guarantee = theory.theorem13(dim, B=1, horizon=300, radius=1, bandwidth=bandwidth)
    allowed = guarantee.interval_bound(0, 300) - 8 * math.log(300) - 2
    assert 1 <= allowed / regret.log_det(X, ff.Gaussian(bandwidth)) <= 4


def test_the_smallest_eigenvalue_is_the_least_that_any_expert_meets():
    X, y = streams.Jumps(25, 3, features=True).sample().data
    least = math.inf
    for born in range(25):
        expert = ff.Single(ff.InvariantONS(bound=2), ff.SquaredError(), 3)
        errors = expert.run(X[born:], y[born:]).predictions - y[born:]
        gradients = 2 * errors[:, None] * X[born:]
        for age in range(1, len(gradients) + 1):
            least = min(least, np.linalg.svd(gradients[:age], compute_uv=False)[-1] ** 2)
    assert theory.smallest_eigenvalue(-2 * y[:, None] * X) == pytest.approx(least)
    assert theory.smallest_eigenvalue([3, -0.5, 2]) == 0.25


def test_the_kernel_bounds():
    assert theory.proposition15(3.0, B=2) == 48
    assert theory.theorem16(3.0, 2) == pytest.approx(3 - math.log(4))
    found = theory.theorem16(3.0, 2, B=1, reg=2, kappa=2)
    assert found == pytest.approx((3 - math.log(4)) / (12 * math.log(2)))


@pytest.mark.parametrize("rounds", [2, 100, 10_000])
def test_labels_stay_within_theorem_16s_corrected_bound(rounds):
    def all_within(bound):  # For K = I and reg = 1 the labels are independent, of variance 2.
        return math.erf(bound / 2) ** rounds

    corrected = theory.theorem16_label_bound(rounds)
    assert all_within(corrected) >= 1 - 1 / rounds
    assert rounds == 2 or all_within(corrected / math.sqrt(2)) < 1 - 1 / rounds  # As printed.


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: theorem5(H=0), "H must be between"),
        (lambda: theorem5(pruned="yes"), "pruned must be True or False"),
        (lambda: theorem5().interval_bound(3, 3), "start < stop"),
        (lambda: theorem5().interval_bound(0, 2.5), "must be integers"),
        (lambda: theorem5().dynamic_bound(10, math.nan), "variation must be between"),
        (lambda: theorem5().partition_bound([(0, 2), (3, 4)], 1), "consecutive"),
        (lambda: theorem5().partition_bound([], 1), "consecutive"),
        (lambda: theorem9(domain=None), "must be bounded"),
        (lambda: theorem9(D=1), "has the diameter 2"),
        (lambda: theorem9(domain=ff.Box([0, 0], [3, 4]), D=4), "has the diameter 5"),
        (lambda: theorem12().dynamic_bound(10, 1), "need eigenvalue="),
        (lambda: theorem13().dynamic_bound(10_001, 1), "only up to the horizon"),
        (lambda: theory.smallest_eigenvalue([[1, 0], [1, 1], [2, 2]]), "rows 1:3"),
        (lambda: theory.theorem16(1.0, 1), "rounds must be at least 2"),
    ],
)
def test_bad_settings_are_explained(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
