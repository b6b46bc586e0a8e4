"""Regret after each round."""

import numpy as np
from numpy.typing import ArrayLike

from .._base.typing import Floats
from .._io.frames import check_aligned, column_names, read_row
from .._parts.domains import Domain
from .._parts.losses import Loss
from ._hindsight import fixed_losses, minimiser
from ._inputs import column
from ._problem import Problem


def losses(
    plays: ArrayLike, y: ArrayLike, *, X: ArrayLike | None = None, loss: Loss | None = None
) -> Floats:
    """Return the loss of each play, in the shape (T,). It takes O(T d) time.

    Args:
        plays: what an algorithm predicted. With features that is (T,): scores, or probabilities
            for `Logistic`. Without, it is points: (T, d), or (T,) if d is 1.
        y: the labels, (T,), or without features the observations, (T, d).
        X: the features, (T, d).
        loss: any of the library's. The default is `SquaredError` if `X` is given, and otherwise
            `SquaredDistance`. A custom loss costs a Python call for each round.

    Examples:
        >>> ff.regret.losses([0.0, 1.0], [2.0, 4.0]).tolist()
        [4.0, 9.0]
    """
    return Problem.scoring(plays, loss, X, y)[1]


def dynamic(
    plays: ArrayLike,
    path: ArrayLike,
    y: ArrayLike,
    *,
    X: ArrayLike | None = None,
    loss: Loss | None = None,
) -> Floats:
    """Return the dynamic regret after each round, in the shape (T,).

    That is the running sum of f_t(plays[t]) - f_t(path[t]). It takes O(T d) time. `plays`, `y`, `X`
    and `loss` are as in `regret.losses`.

    Args:
        path: the comparator. With `X` it holds weights, (T, d). Without, it holds predictions, as
            `plays` does.

    Examples:
        Playing the last value costs 9 at a jump of 3, against a path that knew of the jump.

        >>> y = [0.0, 0.0, 3.0, 3.0]
        >>> ff.regret.dynamic([0.0, 0.0, 0.0, 3.0], y, y).tolist()
        [0.0, 0.0, 9.0, 9.0]
    """
    check_aligned(plays=plays, path=path, X=X, y=y)
    problem, ours = Problem.scoring(plays, loss, X, y)
    theirs = problem.losses("path", path) if X is None else problem.path_losses("path", path)
    return np.cumsum(ours - theirs)


def static(
    plays: ArrayLike,
    y: ArrayLike,
    *,
    X: ArrayLike | None = None,
    loss: Loss | None = None,
    domain: Domain | None = None,
    point: ArrayLike | None = None,
) -> Floats:
    """Return the regret against one fixed point after each round, in the shape (T,).

    Once the point is known, it takes O(T d) time. `plays`, `y`, `X` and `loss` are as in
    `regret.losses`.

    Args:
        domain: where to look for the best point. None is everywhere.
        point: the comparator, (d,), in place of `regret.best_fixed` over all the rounds.

    Examples:
        The best point is the mean, 2, which loses 1 in each round.

        >>> ff.regret.static([0.0, 1.0], [1.0, 3.0]).tolist()
        [0.0, 3.0]
    """
    problem, ours = Problem.scoring(plays, loss, X, y)
    if point is None:
        point = minimiser(problem, domain)
    elif domain is not None:
        raise ValueError("give a point, or a domain in which to find the best one, but not both")
    values = read_row("point", point, column_names(y if X is None else X)).values
    return np.cumsum(ours - fixed_losses(problem, column("point", np.atleast_1d(values))))
