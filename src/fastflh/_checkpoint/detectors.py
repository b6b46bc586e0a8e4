"""The alarms' detectors, from version 2 of the format to version 3, in which they fit a trend.

A segment goes on with its fit and its bets, as if its rows had shown a trend of 0. The numbers here
are those of version 3, and must not follow later changes of the engine.
"""

import numpy as np

from .._base.typing import Floats, State
from .ready_rounds import weight_squares


def migrated(kind: str, state: State) -> State:
    for name in [name.removesuffix("segment") for name in state if name.endswith("_segment")]:
        inputs, (rows, *_) = len(state[f"{name}priors"]) - 1, state[f"{name}segment"]
        history, time = state[f"{name}history"], max(rows - 1, 0.0)
        information = 1e-4 + (1 - history[2]) ** 2 * time**3 / 12
        _add_trend(state, name, inputs, time / 2, 0.0 if kind == "Classifier" else 1 / information)
        state[f"{name}scores"] = _scores(state, name, inputs, kind == "Classifier")
        start, residuals, peak_noise, noise = np.split(state[f"{name}segment"], [4, 7, 8])
        parts = start, peak_noise, [time, time], residuals, np.zeros(5), noise
        state[f"{name}segment"] = np.concatenate(parts)
        tails = 0.0  # They start as Gaussian.
        state[f"{name}history"] = np.r_[history[:4], tails, weight_squares(history[4:])]
    return state


def _add_trend(state: State, name: str, inputs: int, mean_time: float, variance: float) -> None:
    """Add a last column to U D U'. It replaces the idle one that a lone intercept had."""
    factors = state[f"{name}factors"].ravel()[: (inputs + 1) * (inputs + 2) // 2]
    state[f"{name}factors"] = np.r_[factors, -mean_time, np.zeros(inputs), variance][None]
    state[f"{name}coef"] = np.r_[state[f"{name}coef"][: inputs + 1], 0.0]


def _scores(state: State, name: str, inputs: int, is_logistic: bool) -> Floats:
    """Gather what belongs to each score. The level's bets become those on the flat fit."""
    scores = np.zeros((inputs + 3, 23))
    bets = scores[:, 6:22].reshape(-1, 4, 4)
    scores[:-1, 1] = state.pop(f"{name}recent_scores")
    scores[:inputs, 2:6] = state.pop(f"{name}regressors").reshape(inputs, 4)
    scores[:-1, 22] = state.pop(f"{name}score_means")
    for k in range(4):
        bets[:-1, k, 0] = state.pop(f"{name}wealths_{k}")
        bets[:-1, k, 1] = state.pop(f"{name}starts_{k}")
    bets[:, :, 3] = state[f"{name}factors"][0, 0]
    if not is_logistic:
        scores[-1], bets[-2] = scores[-2], 0.0
    return scores.ravel()
