"""Seasons and intervals, from version 2 of the format to version 3.

A season gained eight filters, their mean and an opening. The old filters go on as they were, the
new parts start without weight, and no refit falls due, since the first rows were not kept. So the
next prediction is the same. The numbers here must not follow later changes of the engine.
"""

import math
import re
from typing import Any

import numpy as np

from .._base.typing import Floats, State
from .ready_rounds import weight_squares

_PART = re.compile(r"(\d+/)?(season|band)_(\d+_courses|\d+_sizes|issued)")
_SEASON_ISSUE, _BAND_ISSUE = 21, 39  # numbers for each output
_LARGEST = 1e30


def migrate(state: State, settings: dict[str, Any]) -> None:
    stage = 2.0 if settings.get("season") else 1.0
    for name in filter(_PART.fullmatch, list(state)):
        if name.endswith("courses"):
            _migrate_filters(state, name.removesuffix("courses"))
            step = int(name.partition("/")[0]) if "/" in name else 0
            _migrate_mixers(state, name.removesuffix("courses"), 1 + settings["delay"] + step)
        elif name.endswith("sizes"):
            state[name] = _sizes(state[name], stage)
        elif name.endswith("season_issued"):
            # Zeros for the two new regressors, and for the lead of the filters' mean.
            issues = state[name].reshape(len(state[name]), -1, _SEASON_ISSUE)
            state[name] = np.insert(issues, [17, 17, 18], 0.0, axis=-1).reshape(len(issues), -1)
        else:
            issues = state[name].reshape(len(state[name]), -1, _BAND_ISSUE).copy()
            issues[..., 1:3] *= [stage, 0.0]  # Two flags became the stage and the sign.
            state[name] = issues.reshape(len(issues), -1)


def _sizes(old: Floats, stage: float) -> Floats:
    """With 40 rows, no guess at the errors' size has a share."""
    *means, count, rows, last_label, gap, _, _ = old.reshape(11)
    squares = math.pi / 2 * max(means[:3]) ** 2, min(count, 200.0), 0.0, 0.0
    return np.array([*means, count, max(rows, 40.0), last_label, gap, stage, *squares])


def _migrate_filters(state: State, part: str) -> None:
    phases, last = state[f"{part}phases"].reshape(-1, 10).copy(), state[f"{part}moments"][5]
    levels, trends, (labels, gap, streak), errors = np.split(state[f"{part}courses"], [8, 16, 19])
    season, fitted = len(phases), np.append(levels[0] + phases[phases[:, 8] > 0, 0], last)
    # The phases were stored from the next one on, so a whole number of cycles has passed.
    rows, due = season * np.ceil(labels / season), _LARGEST if labels else 0.0
    # The labels' range is judged from the filters. With a count of 0, it binds from the next label.
    low, high = (fitted.min(), fitted.max()) if labels else (_LARGEST, -_LARGEST)
    levels = np.r_[levels, [last] * 4, [math.log(last) if last > 0 else 0.0] * 4]
    state[f"{part}courses"] = np.r_[
        levels, trends, np.zeros(8), np.eye(16)[0], rows, due, gap, streak, np.zeros(4), errors,
        0.0, 0.0, 0.0, low, high,
    ]  # fmt: skip
    # A first visit no longer sets its term outright, so that term must be near the others.
    phases[phases[:, 8] == 0, :8] = phases[phases[:, 8].argmax(), :8]
    state[f"{part}phases"] = np.insert(phases, [8] * 8 + [10], 0.0, axis=1).ravel()
    moments = state[f"{part}moments"]
    state[f"{part}moments"] = np.r_[moments[:10], weight_squares(moments[10:])]
    state[f"{part}opening"] = np.zeros(3 * (4 * season + 64))


def _migrate_mixers(state: State, part: str, horizon: int) -> None:
    """The new choice gets the largest sum of squares, or its first gain would outweigh all."""
    squares = state[f"{part}last_squares"]
    for name, first in ("weights", 0.0), ("regrets", 0.0), ("squares", squares.max()):
        state[f"{part}last_{name}"] = np.append(first, state[f"{part}last_{name}"])
    factors = 0.1 / math.sqrt(horizon) * np.eye(16)[np.tril_indices(16)]
    factors[:105] = state[f"{part}factors"].reshape(105)
    state[f"{part}factors"] = factors[None]
    state[f"{part}coef"] = np.append(state[f"{part}coef"], [0.0, 0.0])
