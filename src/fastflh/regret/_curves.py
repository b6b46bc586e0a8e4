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
    """Return the loss of each play."""
    return Problem.scoring(plays, loss, X, y)[1]


def dynamic(
    plays: ArrayLike,
    path: ArrayLike,
    y: ArrayLike,
    *,
    X: ArrayLike | None = None,
    loss: Loss | None = None,
) -> Floats:
    """Return the running sum of f_t(plays[t]) - f_t(path[t]), in linear time.

    With `X`, the comparator's `path` holds its weights. Without, it holds its predictions.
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
    """Return the running regret against one `point`, by default `best_fixed` over all rounds.

    Given the point, it takes linear time.
    """
    problem, ours = Problem.scoring(plays, loss, X, y)
    if point is None:
        point = minimiser(problem, domain)
    elif domain is not None:
        raise ValueError("give a point, or a domain in which to find the best one, but not both")
    values = read_row("point", point, column_names(y if X is None else X)).values
    return np.cumsum(ours - fixed_losses(problem, column("point", np.atleast_1d(values))))
