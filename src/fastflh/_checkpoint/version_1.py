"""From version 1 of the format to version 2, in which the ready-made models gained stages.

The experts, their weights, the error correction and the Fourier filters go on as they were. Each
new stage starts blank and without weight, so the next prediction is the same as in version 1.
The numbers here are those of version 2, and must not follow later changes of the engine.
"""

from typing import Any

import numpy as np

from .._base.typing import Floats, State

_READY = ("Regressor", "KernelRegressor", "Classifier", "Tracker")
_OF_ALL_COLUMNS = ("dim", "rounds", "born", "waiting")
_ISSUE_SIZE = 19
# Version 1 clipped no feature.
_NO_LIMIT = 1e200


def migrated(kind: str, settings: dict[str, Any], state: State) -> State:
    if kind not in _READY or not state:
        return state
    shared = {name: state.pop(name) for name in _OF_ALL_COLUMNS if name in state}
    (rounds,), delay = shared["rounds"], len(np.atleast_1d(shared.get("waiting", ())))
    if kind != "Tracker":
        count, state = 1, _round(state, rounds, delay, kind == "Classifier")
    else:
        count = len(np.atleast_1d(state["label_gauge"]))
        columns = [{name: state[name][j] for name in state} for j in range(count)]
        columns = [_round(column, rounds, delay, is_logistic=False) for column in columns]
        state = {name: np.stack([column[name] for column in columns]) for name in columns[0]}
    if delay:
        if shared["waiting"].size < delay * count:
            raise ValueError("its waiting rows are too short")
        shared["issued"] = np.zeros((delay, count * _ISSUE_SIZE))
    return shared | state


def _round(state: State, rounds: float, delay: int, is_logistic: bool) -> State:
    last, residual, _, variance, changes, streak = state.pop("label_gauge").reshape(6)
    gauges = state.pop("feature_gauges", np.empty(0)).reshape(-1, 6)
    size, labels = len(gauges) + 1, rounds if changes >= 0 else 0.0
    if state["factors"].size < _triangle(size):
        raise ValueError("its experts' factors are too short")
    coef = state.pop("correction_coef")
    factors = state.pop("correction_factors").reshape(_triangle(np.size(coef)))
    if changes < 0:
        factors = _diagonal(coef.size, 1 / 3 if is_logistic else 1 / 30)
    new: dict[str, Any] = {
        "feature_scales": _scales(gauges),
        "feature_clock": [labels, 0.0],
        "residual_moments": [last, residual, variance, changes, streak, 0.0, 0.0],
        "remainder_factors": [factors],
        "remainder_coef": coef,
        "recent_weights": np.zeros(5),
        "remainder_probation": np.zeros(1),
        "label_spread": [0.0, 0.0, 0.0, -1e30, 1e30],  # Version 1 kept no range, so any will do.
        "odds": np.ones(2),
        **_mixer("forecast", 6 if delay else 3),
        "issued_errors": np.zeros(4),
    }
    for name in ("plain", "slow", "fast") if delay else ("plain",):
        new[f"{name}_factors"], new[f"{name}_coef"] = np.zeros((1, _triangle(size))), np.zeros(size)
        new[f"{name}_noise"], new[f"{name}_rows"] = np.zeros(4), np.zeros(1)
    if delay:
        new |= _mixer("late", 2)
        new["late_factors"] = [_diagonal(14, 1 / ((3 if is_logistic else 15) * (delay + 1)))]
        new["late_coef"], new["late_errors"] = np.zeros(14), np.zeros(5)
    if "filter_coefs" in state:
        for k, curve in enumerate(state.pop("filter_coefs").reshape(4, -1)):
            new[f"filter_{k}_factors"] = state.pop(f"filter_factors_{k}")
            new[f"filter_{k}_coef"] = curve
        new["filter_errors"], new["filter_largest_z"] = np.zeros(4), [_NO_LIMIT]
        # Running filters are put past the reviews of their scales.
        new["filter_settled"] = np.where(state["filter_settled"] < 32, state["filter_settled"], 1e3)
    return state | {name: np.asarray(numbers, np.float64) for name, numbers in new.items()}


def _mixer(name: str, count: int) -> State:
    """The first forecast is the old model's. It has a long lead, since no other has a record."""
    first = np.eye(count)[0]
    return {f"{name}_weights": first, f"{name}_regrets": 10 * first, f"{name}_squares": 0 * first}


def _scales(gauges: Floats) -> Floats:
    last, _, mean, variance, changes, _ = gauges.T
    least, clip_limit, zero = variance, np.full_like(last, _NO_LIMIT), np.zeros_like(last)
    moments = last, mean, variance, np.maximum(changes, 0), least, clip_limit, zero
    return np.column_stack([*moments, last, last, zero, last]).ravel()


def _triangle(size: int) -> int:
    return size * (size + 1) // 2


def _diagonal(size: int, variance: float) -> Floats:
    """Return the packed factors of a covariance that is this multiple of the identity."""
    return variance * np.eye(size)[np.tril_indices(size)]
