"""The ready-made models' rounds, from version 2 of the format to version 3.

The new stages start blank, and what a dropped rule was doing is handed to those that remain. So the
next prediction is the same, unless a feature is clipped. The numbers here are those of versions 2
and 3, and must not follow later changes of the engine.
"""

from typing import Any

import numpy as np

from .._base.typing import Floats, State


def migrated(kind: str, settings: dict[str, Any], state: State) -> State:
    state.pop("filling_audits", None)
    for name, numbers in list(state.items()):
        if name.endswith("_scales"):  # Each column had a recent low and a limit of its own.
            state[name] = numbers[..., ~np.isin(np.arange(numbers.shape[-1]) % 11, [4, 5])]
        elif name.endswith("late_errors"):
            state[name.replace("errors", "skips")] = np.zeros_like(numbers[..., :1])
    # A horizon's second step has rounds of its own.
    for step in [name.removesuffix("odds") for name in state if name.endswith("odds")]:
        old = {name.removeprefix(step): state[name] for name in state if name.startswith(step)}
        if kind == "Tracker":
            rounds = [_round(_column(old, j), kind, settings) for j in range(len(old["odds"]))]
            new = {name: np.stack([own[name] for own in rounds]) for name in rounds[0]}
        else:
            new = _round(old, kind, settings)
        del state[f"{step}remainder_probation"]
        state |= {step + name: numbers for name, numbers in new.items()}
    return state


def weight_squares(means: Floats) -> Floats:
    """Return the weights' mean square, given two stretches' totals and means, and a row count."""
    total, last_total, mean, last_mean, rows = means
    if not total + last_total:
        return np.zeros(4)
    mean += (last_mean - mean) * last_total / (total + last_total)
    return np.array([mean**2, min(rows + 256 * (last_total > 0), 200), 0.0, 0.0])


def _column(state: State, j: int) -> State:
    count = len(state["odds"])
    return {name: own[j] for name, own in state.items() if own.ndim > 1 and len(own) == count}


def _round(old: State, kind: str, settings: dict[str, Any]) -> State:
    """Return the arrays that are new or changed."""
    last, _, variance, changes, streak, jump, persistence = old["residual_moments"]
    labels, window = old["feature_clock"][0], settings.get("min_window", 1)
    point = old.get("steady_point", old["weight"].ravel() @ old["point"] / old["total_weight"][0])
    size, fits_line = len(point), kind in ("Regressor", "KernelRegressor")
    new: dict[str, Any] = {
        "recent_weights": weight_squares(old["recent_weights"]),
        "residual_moments": [variance, changes, 0, 0, last, streak > 0, 0, 0],
        "remainder_coef": old["remainder_coef"] * (old["remainder_probation"] == 0),
        "label_steps": np.zeros(6),
        "lag": np.zeros(4),
        "lag_row": np.zeros(size),
        "jump_trial": np.zeros(11),
    }
    for name in {"plain", "slow", "fast"} & {name.removesuffix("_rows") for name in old}:
        rows = old[f"{name}_rows"]  # One that was not yet in use starts again.
        new[f"{name}_rows"] = rows * (rows >= min(labels / 2, max(100, window)))
    # Version 1 kept no range of the labels. Nor did a Tracker, whose sign counts from its next.
    if not 0 <= old["label_spread"][4] - old["label_spread"][3] < 1e30:
        spread = variance + point[1:] ** 2 @ old["feature_scales"][2::9]
        low, high = last + 4 * np.sqrt(spread) * np.array([-1, 1])
        guess = [fits_line * min(labels, 200), last, spread, low, high]
        new["label_spread"] = guess if changes >= 0 else [0, 0, 0, 1e30, -1e30]
    if jump and persistence:  # A share of an outlier was added to the corrected fit.
        (y1, y2, y3), w = old["last_labels"], new["remainder_coef"]
        point = (1 - w[2]) * point
        point[0] += jump + w[:5] @ [*old["last_residuals"], y1, y1 - y2, y2 - y3]
        weights = [persistence, 0]
        new["jump_trial"] = [1, variance, jump**2, 0, *weights, 0.1, 0, *weights, jump**2]
    for k in range(2 if fits_line and window <= 1 else 1):
        new[f"jump_{k}_coef"], new[f"jump_{k}_factors"] = point, np.eye(1, size * (size + 1) // 2)
    return {name: np.asarray(numbers, np.float64) for name, numbers in new.items()}
