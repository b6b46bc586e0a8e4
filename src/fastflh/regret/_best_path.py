"""The closest path within a variation budget, by an interior-point method.

With D the matrix of first differences, the problem and its dual are

    minimise  |z - y|^2 / 2                       subject to  sum_t |(Dz)_t| <= V,
    minimise  |D'u|^2 / 2 - u.Dy + price * V      subject to  |u_t| <= price,

and z = y - D'u. The dual's barrier has a banded Hessian, so a Newton step is linear in the
rounds, where a general solver's is cubic. The duality gap certifies the answer.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from .._base import checks
from .._base.typing import Floats
from ._inputs import checked
from ._variation import step_lengths

_GAP_WANTED = 1e-10
_GAP_ACCEPTED = 1e-6
_BARRIER_FACTOR = 5.0
_MOST_STAGES = 40
_MOST_NEWTON_STEPS = 200


def best_path(y: ArrayLike, budget: float) -> Floats:
    """Return the path of limited variation with the least `SquaredDistance` loss, shaped like `y`.

    It is the hardest comparator of that variation, whatever the plays. It lies in the convex hull
    of `y`, and so in any domain that holds `y`. A duality gap certifies that its loss exceeds the
    least by at most 1e-6 of the best fixed point's loss, and usually 1e-10. It takes about 100
    steps of O(T d^3) time and O(T d^2) memory.

    Args:
        y: the observations, (T,) or (T, d).
        budget: the most that the path's `regret.path_variation` may be.

    Raises:
        FloatingPointError: that accuracy was not reached.

    Examples:
        >>> ff.regret.best_path([0.0, 0.0, 4.0, 4.0], budget=2.0).round(3).tolist()
        [1.0, 1.0, 3.0, 3.0]
    """
    given, budget = checked("y", y), checks.non_negative("budget", budget)
    targets = given.reshape(len(given), -1)
    if step_lengths(targets).sum() <= budget:
        return given.copy()
    mean = targets.mean(axis=0)
    path = np.zeros_like(targets)
    if budget > 0:
        scale = np.abs(targets - mean).max()
        path = scale * _follow_central_path((targets - mean) / scale, budget / scale)
    return np.reshape(mean + path, given.shape)


def _follow_central_path(targets: Floats, budget: float) -> Floats:
    """Solve the problem for centred targets of size 1, with ever weaker barriers."""
    steps = np.diff(targets, axis=0)
    spread = 0.5 * float(np.vdot(targets, targets))
    barrier = spread / len(steps)
    dual, price = np.zeros_like(steps), 1.0
    best, best_gap = targets, math.inf
    for _ in range(_MOST_STAGES):
        dual, price = _minimise_barrier(targets, budget, barrier, dual, price)
        residual = _transposed_difference(dual)
        lower = np.vdot(dual, steps) - 0.5 * np.vdot(residual, residual) - price * budget
        path = targets - residual
        path *= budget / max(step_lengths(path).sum(), budget)
        gap = float(0.5 * np.vdot(path - targets, path - targets) - lower) / spread
        if gap >= best_gap and best_gap <= _GAP_ACCEPTED:
            break  # Rounding has taken over.
        if gap < best_gap:
            best, best_gap = path, gap
        if gap <= _GAP_WANTED:
            break
        barrier /= _BARRIER_FACTOR
    if best_gap > _GAP_ACCEPTED:
        raise FloatingPointError(
            f"the best path was found only to a relative error of {best_gap:.1e}; "
            "try a shorter series"
        )
    return best


def _minimise_barrier(
    targets: Floats, budget: float, barrier: float, dual: Floats, price: float
) -> tuple[Floats, float]:
    """Minimise the dual objective less barrier * sum ln(price^2 - |u_t|^2), by damped Newton."""
    for _ in range(_MOST_NEWTON_STEPS):
        slack = _slack(dual, price)
        residual = _transposed_difference(dual)
        moves = np.diff(targets - residual, axis=0)
        shift, growth, decrement = _newton_step(dual, price, moves, residual, budget, barrier)
        if decrement <= 1e-2 * barrier:
            break
        direction, price_direction = shift + growth * dual, growth * price
        slope = price_direction * budget - np.vdot(direction, moves)
        curvature = np.square(_transposed_difference(direction)).sum()
        for length in 0.6 ** np.arange(60):
            new_dual, new_price = dual + length * direction, price + length * price_direction
            new_slack = _slack(new_dual, new_price)
            if new_price > 0 and (new_slack > 0.05 * slack).all():
                change = length * slope + 0.5 * length**2 * curvature
                if change - barrier * np.log(new_slack / slack).sum() <= -0.1 * length * decrement:
                    break
        else:
            break
        dual, price = new_dual, new_price
    return dual, price


def _newton_step(
    dual: Floats, price: float, moves: Floats, residual: Floats, budget: float, barrier: float
) -> tuple[Floats, float, float]:
    """Return the Newton step and its squared decrement.

    The step is a shift of u plus a relative growth of u and price together. The barrier's
    largest terms vanish along the growth, so the Schur complement does not cancel.
    """
    from scipy.linalg import solveh_banded

    count, dim = dual.shape
    slack = _slack(dual, price)[:, None]
    pull = 2 * barrier * dual / slack
    bands = np.zeros((dim + 1, count, dim))
    for offset in range(dim):
        bands[offset, :, : dim - offset] = pull[:, offset:] * pull[:, : dim - offset] / barrier
    bands[0] += 2 + 2 * barrier / slack
    bands[dim] = -1.0

    gradient = (pull - moves).ravel()
    coupling = (np.diff(residual, axis=0) - pull).ravel()
    growth_gradient = price * budget - np.vdot(dual, moves) - 2 * barrier * count
    growth_curvature = np.vdot(residual, residual) + 2 * barrier * count
    solved = solveh_banded(
        bands.reshape(dim + 1, -1)[: dual.size], np.column_stack([gradient, coupling]), lower=True
    )
    schur = growth_curvature - coupling @ solved[:, 1]
    growth = float((coupling @ solved[:, 0] - growth_gradient) / schur)
    shift = -solved[:, 0] - growth * solved[:, 1]
    return shift.reshape(count, dim), growth, float(-gradient @ shift - growth_gradient * growth)


def _slack(dual: Floats, price: float) -> Floats:
    slack: Floats = price**2 - np.einsum("ij,ij->i", dual, dual)
    return slack


def _transposed_difference(dual: Floats) -> Floats:
    return -np.diff(dual, axis=0, prepend=0.0, append=0.0)
