"""The best fixed point in hindsight."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.typing import Floats
from .._parts.domains import Ball, Box, Domain, Simplex
from .._parts.geometry import check_domain, is_bounded, project, support
from .._parts.losses import LogWealth, Loss, PiecewiseLinear, SquaredDistance, SquaredError
from ._problem import Problem

_EPSILON = float(np.finfo(np.float64).eps)


def best_fixed(
    y: ArrayLike,
    *,
    X: ArrayLike | None = None,
    loss: Loss | None = None,
    domain: Domain | None = None,
    dim: int | None = None,
) -> Floats:
    """Return the fixed point with the least total loss, in the shape (d,).

    Where the least loss is not attained, as for `Logistic` on separable data with no domain, the
    point comes close to it. `SquaredDistance` takes O(T d) time, and `SquaredError` O(T d^2) unless
    on the simplex. The rest use scipy's SLSQP, with some tens or hundreds of passes over the data.
    `y`, `X` and `loss` are as in `regret.losses`.

    Args:
        domain: where to look. None is everywhere, except for `LogWealth`, whose best point is the
            best constant rebalanced portfolio on the simplex.
        dim: the point's length, for a `Custom` loss whose observations have another.

    Raises:
        FloatingPointError: the search failed, as for a loss that has no lower bound.

    Examples:
        >>> ff.regret.best_fixed([1.0, 3.0]).tolist()
        [2.0]
        >>> ff.regret.best_fixed([1.0, 3.0], domain=ff.Box(0.0, 1.5)).tolist()
        [1.5]
    """
    problem = Problem.of(loss, X, y, None if dim is None else checks.count("dim", dim))
    if dim not in (None, problem.dim):
        raise ValueError(f"dim is {dim}, but the data have the dimension {problem.dim}")
    return minimiser(problem, domain)


def minimiser(problem: Problem, domain: Domain | None) -> Floats:
    check_domain(domain, problem.dim)
    if isinstance(problem.loss, LogWealth):
        if domain not in (None, Simplex()):
            raise ValueError(f"LogWealth scores portfolios on the simplex, not in {domain!r}")
        domain = Simplex()
    if isinstance(problem.loss, SquaredDistance):
        return project(domain, problem.y.mean(axis=0, keepdims=True)).ravel()
    if isinstance(problem.loss, SquaredError) and not isinstance(domain, Simplex):
        return _least_squares(problem.features, problem.y, domain)
    if isinstance(problem.loss, PiecewiseLinear):
        point = _quantile_regression(problem, problem.loss._slopes, domain)
        if not isinstance(domain, Ball) or np.linalg.norm(point) <= domain.radius:
            return point
    return _general_minimiser(problem, domain)


def fixed_losses(problem: Problem, point: Floats) -> Floats:
    return problem.path_losses("point", np.broadcast_to(point, (problem.rounds, len(point))))


def shrink_into_ball(curvatures: Floats, moments: Floats, radius: float) -> Floats:
    """Minimise sum_j curvatures_j w_j^2 - 2 moments_j w_j over |w| <= radius, for each row.

    The answer is moments / (curvatures + mu). Newton's method on 1 / |w| finds mu from below.
    """
    mu = np.zeros((len(moments), 1))
    for _ in range(100):
        points: Floats = moments / (curvatures + mu)
        norms = np.linalg.norm(points, axis=1, keepdims=True)
        outside = norms > radius * (1 + 1e-13)
        if not outside.any():
            break
        slope = (points**2 / (curvatures + mu)).sum(axis=1, keepdims=True)
        mu += np.divide((norms / radius - 1) * norms**2, slope, np.zeros_like(mu), where=outside)
    return points


def _least_squares(X: Floats, y: Floats, domain: Domain | None) -> Floats:
    # One QR factorisation reduces T rows to d + 1, without squaring the condition number.
    reduced = np.asarray(np.linalg.qr(np.column_stack([X, y]), mode="r"))
    X, y = reduced[:, :-1], reduced[:, -1]
    scales = _column_scales(X)
    free: Floats = np.linalg.lstsq(X / scales, y, rcond=1e-13)[0] / scales
    if np.array_equal(project(domain, free[None])[0], free):
        return free
    if isinstance(domain, Ball):
        left, singular, right = np.linalg.svd(X, full_matrices=False)
        kept = singular > _EPSILON * singular[0]
        curvatures, moments = singular[kept] ** 2, (singular * (y @ left))[kept]
        shrunk = shrink_into_ball(curvatures[None], moments[None], domain.radius)
        return np.ravel(shrunk @ right[kept])

    from scipy.optimize import lsq_linear

    assert isinstance(domain, Box)
    low, high, _ = np.broadcast_arrays(domain.low, domain.high, scales)
    point, loose = low.copy(), low < high
    if loose.any():
        y = y - X[:, ~loose] @ low[~loose]
        units = scales[loose] / _column_scales(y[:, None])
        bounds = (low[loose] * units, high[loose] * units)
        matrix, target = (X / scales)[:, loose], y / _column_scales(y[:, None])
        fit = lsq_linear(matrix, target, bounds, method="bvls", tol=1e-14, max_iter=100 * len(low))
        point[loose] = fit.x / units
    return project(domain, point[None]).ravel()


def _quantile_regression(
    problem: Problem, slopes: tuple[float, float], domain: Domain | None
) -> Floats:
    """Solve the linear programme in w and the errors' two parts. It knows nothing of a ball."""
    from scipy import sparse
    from scipy.optimize import linprog

    X, y, dim = problem.features, problem.y, problem.dim
    units = _column_scales(y[:, None]) / _column_scales(X)
    size = _column_scales(y[:, None])[0] / np.sqrt(len(y))
    parts = sparse.eye_array(len(y))
    rows, targets = sparse.block_array([[X * units / size, parts, -parts]]), y / size
    bounds = np.tile([0.0, np.inf], (rows.shape[1], 1))
    if isinstance(domain, Simplex):
        rows = sparse.vstack([rows, sparse.coo_array([np.r_[units, np.zeros(2 * len(y))]])])
        targets = np.r_[targets, 1.0]
    else:
        low, high = (domain.low, domain.high) if isinstance(domain, Box) else (-np.inf, np.inf)
        bounds[:dim] = np.column_stack([low / units, high / units])
    costs = np.repeat([0.0, -slopes[0], slopes[1]], [dim, len(y), len(y)])
    constraints: dict[str, Any] = {"A_eq": rows, "b_eq": targets, "bounds": bounds}
    solution = linprog(costs, **constraints)
    if solution.x is None:
        raise FloatingPointError(f"the best fixed point was not found: {solution.message}")
    point: Floats = solution.x[:dim] * units
    return point if isinstance(domain, Ball) else project(domain, point[None]).ravel()


def _general_minimiser(problem: Problem, domain: Domain | None) -> Floats:
    from scipy.optimize import minimize

    start = project(domain, np.zeros((1, problem.dim))).ravel()
    fixed_losses(problem, start)  # Names the row, if the loss is not finite even here.
    # SLSQP's first step and its tolerance are absolute, so it works in the problem's own units.
    units = np.ones(problem.dim)
    if problem.X is not None and not isinstance(domain, Simplex):
        units = np.sqrt(problem.rounds) / _column_scales(problem.X)
    offset, gradient = problem.mean_and_gradient(start)
    if isinstance(domain, Simplex):
        gradient = gradient - gradient.mean()
    size = float(np.linalg.norm(gradient * units))
    if size == 0:
        return start

    def objective(scaled: Floats) -> tuple[float, Floats]:
        if not np.abs(scaled).max() <= checks.LARGEST:
            raise _not_found("the search diverged")
        value, gradient = problem.mean_and_gradient(scaled * units)
        return (value - offset) / size, gradient * units / size

    options: Any = {"ftol": 1e-13, "maxiter": 500 + 20 * problem.dim}
    limits = _constraints(domain, units)
    fit = minimize(objective, start / units, jac=True, method="SLSQP", options=options, **limits)
    point = project(domain, fit.x[None] * units).ravel()
    if not (fit.success or _is_nearly_optimal(problem, domain, point, units, size)):
        raise _not_found(fit.message)
    return point


def _not_found(cause: str) -> FloatingPointError:
    return FloatingPointError(
        f"the best fixed point was not found ({cause}); "
        "the loss must be convex and bounded below on the domain"
    )


def _constraints(domain: Domain | None, units: Floats) -> dict[str, Any]:
    """Describe the domain to SLSQP, in the variable point / units."""
    from scipy.optimize import Bounds

    if isinstance(domain, Box):
        return {"bounds": Bounds(np.divide(domain.low, units), np.divide(domain.high, units))}
    if isinstance(domain, Simplex):
        total = {"type": "eq", "fun": lambda v: v.sum() - 1, "jac": np.ones_like}
        return {"bounds": Bounds(0.0, 1.0), "constraints": total}
    if isinstance(domain, Ball):
        axes = (units / domain.radius) ** 2
        inside = {"type": "ineq", "fun": lambda v: 1 - axes @ v**2, "jac": lambda v: -2 * axes * v}
        return {"constraints": inside}
    return {}


def _is_nearly_optimal(
    problem: Problem, domain: Domain | None, point: Floats, units: Floats, size: float
) -> bool:
    """Decide whether a line search stalled only because it had reached rounding level."""
    gradient = problem.mean_and_gradient(point)[1]
    if is_bounded(domain):
        # By convexity no feasible point is better by more than this.
        return bool(gradient @ point + support(domain, -gradient[None])[0] <= 1e-5 * size)
    if isinstance(domain, Box):
        blocked = np.where(gradient > 0, point <= domain.low, point >= domain.high)
        gradient = np.where(blocked, 0.0, gradient)
    return bool(np.linalg.norm(gradient * units) <= 1e-6 * size)


def _column_scales(X: Floats) -> Floats:
    norms = np.linalg.norm(X, axis=0)
    return np.where(norms > 0, norms, 1.0)
