import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from places import DATA
from scipy import optimize

import fastflh as ff
from fastflh import regret
from fastflh._parts.geometry import project

DOMAINS = [None, ff.Ball(0.4), ff.Box([-0.1, 0.2, -math.inf], [0.3, 0.2, 0.0]), ff.Simplex()]
NYSE = DATA / "olps_nyse_o.csv"


def squared_distance(points, y):
    return ((points - y) ** 2).sum(axis=1), 2 * (points - y)


def squared_error(scores, y):
    return (scores - y) ** 2, 2 * (scores - y)


def regression(rounds, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rounds, 3))
    return X, X @ [1.0, -0.5, 0.7] + random.normal(size=rounds)


def assert_optimal(point, gradient, domain, tolerance=1e-6):
    """The point is feasible, and no feasible direction descends."""
    if isinstance(domain, ff.Ball):
        assert np.linalg.norm(point) <= domain.radius * (1 + 1e-12)
        assert gradient @ point + domain.radius * np.linalg.norm(gradient) < tolerance
    elif isinstance(domain, ff.Simplex):
        assert point.min() >= 0
        assert point.sum() == pytest.approx(1)
        assert gradient @ point - gradient.min() < tolerance
    else:
        low, high = (-np.inf, np.inf) if domain is None else (domain.low, domain.high)
        np.testing.assert_allclose(np.clip(point - gradient, low, high), point, atol=tolerance)


def test_curves_on_cases_worked_by_hand():
    plays, y = [0, 1, 1], [1, 3, 2]
    assert regret.losses(plays, y).tolist() == [1, 4, 1]
    assert regret.dynamic(plays, [1, 2, 2], y).tolist() == [1, 4, 5]
    assert regret.static(plays, y).tolist() == [0, 3, 4]
    assert regret.static(plays, y, domain=ff.Ball(1)).tolist() == [1, 1, 1]
    assert regret.static(plays, y, point=0).tolist() == [0, -5, -8]
    X = [[1, 0], [0, 1], [1, 1]]
    assert regret.dynamic(plays, [[1, 9], [9, 2], [1, 1]], y, X=X).tolist() == [1, 4, 5]
    curve = regret.dynamic([0.5, 0.2], [0.25, 0.6], [1, 0], loss=ff.Logistic())
    np.testing.assert_allclose(curve, np.log([1 / 2, 1 / 4]))
    curve = regret.static([[1, 0], [1, 0]], [[2, 0.5], [0.5, 2]], loss=ff.LogWealth())
    np.testing.assert_allclose(curve, np.log([1.25 / 2, 1.25**2]))


@pytest.mark.parametrize("domain", DOMAINS, ids=repr)
def test_the_best_fixed_point_meets_the_optimality_conditions(domain):
    X, y = regression(60)
    for loss in (ff.SquaredError(), ff.CustomScore(squared_error)):
        point = regret.best_fixed(y, X=X, loss=loss, domain=domain)
        assert_optimal(point, 2 * (X @ point - y) @ X / 60, domain)
    for loss in (ff.SquaredDistance(), ff.Custom(squared_distance)):
        point = regret.best_fixed(X + 0.5, loss=loss, domain=domain)
        assert_optimal(point, 2 * (point - X - 0.5).mean(axis=0), domain)
    point = regret.best_fixed(y > 0, X=X, loss=ff.Logistic(), domain=domain)
    assert_optimal(point, (1 / (1 + np.exp(-X @ point)) - (y > 0)) @ X / 60, domain)


@pytest.mark.parametrize("loss", [ff.SquaredError(), ff.Logistic()], ids=repr)
def test_the_best_weights_follow_the_units_of_the_features(loss):
    X, y = regression(100)
    units = np.array([1e-8, 1, 1e8])
    plain, scaled = (regret.best_fixed(y > 0, X=X * u, loss=loss) for u in (1, units))
    np.testing.assert_allclose(scaled * units, plain, rtol=1e-5)


def test_the_best_portfolio_is_the_kelly_bet():
    horse_race = np.eye(3)[[0] * 7 + [1] * 2 + [2]] * 3
    best = regret.best_fixed(horse_race, loss=ff.LogWealth())
    np.testing.assert_allclose(best, [0.7, 0.2, 0.1], atol=1e-6)


@pytest.mark.skipif(not NYSE.exists(), reason="the NYSE data are not part of the project")
def test_the_best_portfolio_reaches_the_published_wealth():
    relatives = np.loadtxt(NYSE, delimiter=",", skiprows=1)
    best = regret.best_fixed(relatives, loss=ff.LogWealth())
    assert np.prod(relatives @ best) == pytest.approx(250.60, abs=0.005)


def test_a_custom_loss_may_observe_more_than_it_plays():
    def weighted(points, y):
        return y[1] * (points[:, 0] - y[0]) ** 2, 2 * y[1] * (points - y[0])

    loss, y = ff.Custom(weighted, observed=2), [[0, 1], [4, 3]]
    assert regret.best_fixed(y, loss=loss, dim=1) == pytest.approx([3])
    assert regret.static([0, 0], y, loss=loss)[-1] == pytest.approx(48 - 12)


@pytest.mark.parametrize("domain", DOMAINS, ids=repr)
@pytest.mark.parametrize("case", ["tracking", "regression", "collinear"])
def test_intervals_agree_with_solving_each_alone(case, domain, monkeypatch):
    monkeypatch.setattr("fastflh.regret._intervals._NUMBERS_PER_BATCH", 40)
    X, y = regression(11)
    if case == "collinear":
        X[:, 1], X[3:7] = X[:, 0], 0
    X, y = (None, X) if case == "tracking" else (X, y)
    plays = np.roll(y, 1, axis=0)
    worst = regret.worst_intervals(plays, y, X=X, domain=domain)
    for length in range(1, 12):
        expected = [
            regret.static(plays[rows], y[rows], X=X if X is None else X[rows], domain=domain)[-1]
            for rows in (slice(start, start + length) for start in range(12 - length))
        ]
        found = regret.on_intervals(plays, y, length, X=X, domain=domain)
        np.testing.assert_allclose(found, expected, atol=1e-8)
        assert found[worst.start[length - 1]] == worst.regret[length - 1] == found.max()


@pytest.mark.parametrize("gap", [1e-2, 1e-4, 1e-5, 1e-6, 1e-7])
def test_nearly_collinear_features_give_the_regret_of_their_span(gap):
    """Playing 0 regrets the squared length of the labels' projection on the span of a and b."""
    a, b, y = np.random.default_rng(0).normal(size=(3, 30))
    windows = [slice(start, start + 10) for start in range(21)]
    bases = [np.linalg.qr(np.column_stack([a, b])[rows]).Q for rows in windows]
    expected = [np.sum((y[rows] @ Q) ** 2) for rows, Q in zip(windows, bases, strict=True)]
    X = np.column_stack([a, a + gap * b])
    found = regret.on_intervals(np.zeros(30), y, 10, X=X, loss=ff.SquaredError())
    np.testing.assert_allclose(found, expected, atol=1e-6)


def test_the_worst_interval_is_found_beside_a_huge_level():
    y = np.repeat([0, 1e12], 50) + np.tile([0.0, 1.0], 50)
    plays = y.copy()
    plays[60:70] += 3
    worst = regret.worst_intervals(plays, y)
    assert worst.interval == (60, 70)
    assert worst.regret.max() == 10 * 9 - 10 * 0.25


def test_path_variation_in_both_norms():
    assert regret.path_variation([[0, 0], [3, 4], [3, 3]]) == 6
    assert regret.path_variation([5]) == 0
    assert regret.path_variation(np.arange(200_000) % 2) == 199_999
    # |k(0, .) - k(1, .)|^2 = 2 - 2 k(0, 1)
    found = regret.path_variation(np.eye(2), kernel=ff.Gaussian(1.0), anchors=[0, 1])
    assert found == pytest.approx(math.sqrt(2 - 2 * math.exp(-0.5)))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.integers(-5, 5), min_size=1, max_size=30), st.integers(1, 12))
def test_lemma_6(path, budget):
    bins = regret.partition(path, budget)
    assert [row for start, stop in bins for row in range(start, stop)] == list(range(len(path)))
    assert len(bins) <= 1 + np.abs(np.diff(path)).sum() / budget
    assert all(np.abs(np.diff(path[start:stop])).sum() < budget for start, stop in bins)
    assert all(np.abs(np.diff(path[start : stop + 1])).sum() >= budget for start, stop in bins[:-1])


def test_partition_in_a_kernels_norm():
    # Under k(a, b) = a b, the function c k(3, .) has the norm 3 |c|.
    bins = regret.partition([0, 1, 2, 3], 5, kernel=ff.Linear(), anchors=[3])
    assert bins == [(0, 2), (2, 4)]


def test_partition_keeps_the_last_bin_and_small_steps_after_a_huge_one():
    assert regret.partition(np.zeros(5), 1) == [(0, 5)]
    assert regret.partition([1e25, 0, 1, 2, 3], 2) == [(0, 1), (1, 3), (3, 5)]
    assert regret.partition(np.arange(100_000), 70_000) == [(0, 70_000), (70_000, 100_000)]


@pytest.mark.parametrize(
    ("domain", "extreme_points"),
    [
        (ff.Ball(2), [[2 * np.cos(a), 2 * np.sin(a)] for a in np.linspace(0, 2 * np.pi, 5000)]),
        (ff.Box([-1, 0], [2, 3]), list(itertools.product([-1, 2], [0, 3]))),
        (ff.Simplex(), np.eye(2)),
    ],
)
def test_function_variation_is_the_largest_change_on_the_boundary(domain, extreme_points):
    y = np.random.default_rng(0).normal(size=(20, 2))
    values = ((np.array(extreme_points) - y[:, None]) ** 2).sum(axis=2)
    expected = np.abs(np.diff(values, axis=0)).max(axis=1).sum()
    assert regret.function_variation(y, domain) == pytest.approx(expected, rel=1e-6)


def test_function_variation_counts_every_step_of_a_long_series():
    # On [-1, 1], |(w - 1)^2 - w^2| is at most 3.
    assert regret.function_variation(np.arange(200_000) % 2, ff.Ball(1)) == 3 * 199_999


@pytest.mark.parametrize("dim", [1, 3])
@pytest.mark.parametrize("budget", [0.05, 1.0, 4.0])
def test_the_best_path_matches_a_general_solver(dim, budget):
    y = np.random.default_rng(dim).normal(size=(8, dim))
    difference = np.diff(np.eye(8), axis=0)

    # SLSQP needs a gradient where the path stands still, so the norm is rounded off within
    # `blur` of 0. That relaxes the budget by less than 7 blur.
    def lengths(flat, blur):
        return np.hypot(np.linalg.norm(difference @ flat.reshape(y.shape), axis=1), blur)

    def slope(flat, blur):
        steps = difference @ flat.reshape(y.shape)
        return -(difference.T @ (steps / lengths(flat, blur)[:, None])).ravel()

    general = np.zeros(y.size)
    for blur in 10.0 ** -np.arange(1, 6):
        unspent = {"fun": lambda flat, blur: budget - (lengths(flat, blur) - blur).sum()}
        general = optimize.minimize(
            lambda flat: (((flat - y.ravel()) ** 2).sum(), 2 * (flat - y.ravel())),
            general,
            jac=True,
            method="SLSQP",
            constraints={"type": "ineq", "jac": slope, "args": (blur,), **unspent},
            options={"maxiter": 300, "ftol": 1e-12},
        ).x
    path = regret.best_path(y, budget)
    assert regret.path_variation(path) <= budget * (1 + 1e-12)
    np.testing.assert_allclose(path.ravel(), general, atol=2e-4)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_the_best_path_shrinks_a_step(unit):
    y = np.repeat([0.0, 4.0], [3000, 1000]) * unit
    for budget, levels in [(0, [1, 1]), (2, [0.5, 2.5]), (4, [0, 4]), (9, [0, 4])]:
        path = regret.best_path(y, budget * unit) / unit
        np.testing.assert_allclose(path, np.repeat(levels, [3000, 1000]), atol=1e-6)


def test_kernel_quantities_agree_with_ridge_regression_on_the_features():
    (X, y), reg = regression(40), 0.3
    weights = np.linalg.solve(X.T @ X + reg * np.eye(3), X.T @ y)
    least = ((X @ weights - y) ** 2).sum() + reg * weights @ weights
    found = regret.penalized(y / 2, X, y, ff.Linear(), reg=reg)
    assert found == pytest.approx(y @ y / 4 - least)
    spectrum = np.linalg.eigvalsh(X.T @ X)
    assert regret.log_det(X, ff.Linear(), reg=reg) == pytest.approx(np.log1p(spectrum / reg).sum())
    found = regret.effective_dimension(X, lambda a, b: a @ b.T, reg=reg)
    assert found == pytest.approx((spectrum / (spectrum + reg)).sum())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: regret.dynamic([1, 2], [1], [1, 2]), "path has 1 rows, but there are 2"),
        (lambda: regret.static([1, 2, 3], [1, 2]), "plays has 3 rows"),
        (lambda: regret.static([1, 2], np.eye(2)), "plays has 1 columns, but needs 2"),
        (lambda: regret.static([1, 2], [1, np.nan]), "y has nan at row 1, column 0"),
        (lambda: regret.static([1, 2], [1, 2], X=[1]), "X has 1 rows"),
        (lambda: regret.static([1], [1], loss=ff.SquaredError()), "needs X="),
        (lambda: regret.static([1], [1], X=[1], loss=ff.LogWealth()), "takes no X"),
        (lambda: regret.static([1], [1], loss=ff.LogWealth), "must be a loss"),
        (lambda: regret.static([1], [1], domain=1.0), "must be a domain"),
        (lambda: regret.static([1], [1], domain=ff.Ball(1), point=0), "not both"),
        (lambda: regret.losses([0.5, 2], [0, 1], loss=ff.Logistic()), "probability at row 1"),
        (lambda: regret.losses([0.5], [-1], loss=ff.Logistic()), "neither 0 nor 1 at row 0"),
        (lambda: regret.losses([0], [1], loss=ff.Logistic()), "not finite at row 0"),
        (lambda: regret.losses([[1, 0]], [[0, 1]], loss=ff.LogWealth()), "not finite at row 0"),
        (lambda: regret.losses([1], [1], loss=ff.Custom(lambda p, y: (0, 0))), "the shapes"),
        (lambda: regret.path_variation([[0, 0], [0, np.inf]]), "inf at row 1, column 1"),
        (lambda: regret.path_variation(["1", "2"]), "row 0, column 0: it is text"),
        (lambda: regret.path_variation([]), "a row per round"),
        (lambda: regret.path_variation(np.ma.masked_equal([1, 2], 2)), "nan at row 1"),
        (lambda: regret.path_variation([1], kernel=ff.Linear()), "both kernel= and anchors="),
        (lambda: regret.partition([1, 2], 0), "budget must be between"),
        (lambda: regret.on_intervals([1], [1], 2), "only 1 rounds"),
        (lambda: regret.function_variation([1], ff.Box(0, math.inf)), "bounded domain"),
        (lambda: regret.penalized([1], [1, 2], [1, 2], ff.Linear()), "predictions has 1 rows"),
        (lambda: regret.log_det([1, 2], lambda a, b: -a @ b.T), "not positive definite"),
        (lambda: regret.log_det([1, 2], lambda a, b: a + 0 * b.T), "not symmetric"),
        (lambda: regret.log_det(np.zeros(10**6), ff.Linear()), "memory_limit"),
        (lambda: regret.best_fixed([1], loss=ff.Custom(lambda p, y: (p[0], p * 0 + 1))), "below"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises((TypeError, ValueError, MemoryError, FloatingPointError), match=message):
        call()


@pytest.mark.parametrize(("loss", "rank"), [(ff.Absolute(), 50), (ff.Pinball(0.9), 90)])
@pytest.mark.parametrize("unit", [1e-8, 1.0, 1e8])
def test_the_best_constant_under_a_pinball_loss_is_a_quantile(loss, rank, unit):
    y = unit * np.random.default_rng(0).normal(size=101)
    point = regret.best_fixed(y, X=np.full(101, 1e3), loss=loss)
    assert 1e3 * point[0] == pytest.approx(np.sort(y)[rank], rel=1e-9)


@pytest.mark.parametrize("domain", [ff.Box(0.0, 0.3), ff.Simplex(), ff.Ball(0.5), ff.Ball(9.0)])
def test_no_point_of_a_domain_has_a_smaller_pinball_loss(domain):
    rng = np.random.default_rng(1)
    X, loss = rng.normal(size=(200, 2)), ff.Pinball(0.3)
    y = X @ [1.0, 0.2] + rng.normal(size=200)
    points = np.vstack(
        [regret.best_fixed(y, X=X, loss=loss, domain=domain), rng.normal(size=(500, 2))]
    )
    feasible = project(domain, points)
    errors = y[:, None] - X @ feasible.T
    totals = np.maximum(0.3 * errors, -0.7 * errors).sum(axis=0)
    assert feasible[0] == pytest.approx(points[0], abs=1e-12)
    assert totals[0] <= totals.min() * (1 + 1e-6)
