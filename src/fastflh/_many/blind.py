"""The rows of a panel that were predicted before their key's model had learned any label."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.typing import Floats, Ints
from .._models.timing import Timing
from .keys import rows_of_each


def blind_rows(
    losses: Floats, owners: Ints, is_new: NDArray[np.bool_], delay: int, timing: Timing | None
) -> Ints:
    """`owners` numbers each row's key, and `is_new` marks the keys that had learned nothing."""
    rows = np.flatnonzero(is_new[owners])
    owners, is_learned = owners[rows], ~np.isnan(losses[rows])

    def least_of_key(values: NDArray[Any]) -> NDArray[Any]:
        least = np.full(len(is_new), values.max(initial=0), values.dtype)
        np.minimum.at(least, owners[is_learned], values[is_learned])
        return least[owners]

    turn, is_early = rows.copy(), np.zeros(len(rows), bool)
    for own in rows_of_each(owners) if delay else ():
        turn[own] = np.arange(len(own))
    if timing is not None:
        soonest = least_of_key(timing.known_at[rows])
        is_early = timing.time[rows] < soonest
        is_learned &= timing.known_at[rows] == soonest
    return np.compress(is_early | (turn <= least_of_key(turn) + delay), rows)
