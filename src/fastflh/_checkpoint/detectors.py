"""The alarms' detectors, from version 2 of the format to version 3.

Version 2 fitted y = c + beta x + u, with u = rho u' + e, where a prime marks the last row. That is
version 3's y = (1 - rho) c + beta x - rho beta x' + rho y' + e, as if its rows had shown a trend of
0. The numbers here are those of version 3, and must not follow later changes of the engine.
"""

import numpy as np

from .._base.typing import Floats, State
from .ready_rounds import weight_squares


def migrated(kind: str, state: State) -> State:
    for name in [name.removesuffix("segment") for name in state if name.endswith("_segment")]:
        keys = ["segment", "history", "priors", "coef", "factors", "regressors", "score_means"]
        keys += [
            "recent_scores",
            *(f"{key}_{k}" for key in ("wealths", "starts") for k in range(4)),
        ]
        old = {key: state.pop(name + key) for key in keys}
        new = _detector(old, is_logistic=kind == "Classifier")
        state |= {name + key: value for key, value in new.items()}
    return state


def _detector(old: State, is_logistic: bool) -> State:
    rows, _, origin, last_label, lag, _, _, _, noise, errors, _, _ = old["segment"]
    (clock, labels, rho), inputs = old["history"][:3], len(old["priors"]) - 1
    time, rho = max(rows - 1, 0.0), 0.0 if is_logistic else rho
    origins, last_x, means, spreads = old["regressors"].reshape(inputs, 4).T
    wealths = np.array([old[f"wealths_{k}"] for k in range(4)])
    starts = np.maximum([old[f"starts_{k}"] - clock + time for k in range(4)], 1.0)
    moments = np.pad(np.c_[origins, means, spreads], ((0, 1), (0, 0)))
    slopes = np.c_[wealths.T, starts.T, old["recent_scores"], old["score_means"]][:-1]
    onsets = np.zeros((12, 2 * inputs + 8))
    onsets[0, :3] = _onset(wealths[:, -1], starts[:, -1], time)
    # A segment that was still warming up starts again.
    segment = np.zeros(16)
    segment[:7] = rows * (rows > 2 * inputs + 15), time, origin, last_label, noise, errors, 1.0
    segment[13:15] = time**5 / 5, labels  # The first is the sum of t^4: it has shown no bend.
    return _regression(old, rho, max(rows, 1.0), noise, is_logistic) | {
        "row": np.r_[1.0, last_x, np.zeros(inputs), lag, 0.0, time],
        "slopes": np.c_[moments, slopes].ravel(),
        "onsets": onsets.ravel(),
        "segment": np.r_[segment, weight_squares(old["history"][4:])],
    }


def _onset(wealths: Floats, starts: Floats, time: float) -> tuple[float, float, float]:
    """Return the start, score and information with the likelihood ratio of the level's best bet."""
    k = wealths.argmax()
    rows = max(time - starts[k] + 1, 0.0)
    score = (-1) ** k * np.sqrt(2 * rows * np.log(max(wealths[k], 1.0)))
    return (starts[k], score, rows) if score else (0.0, 0.0, 0.0)


def _regression(old: State, rho: float, rows: float, noise: float, is_logistic: bool) -> State:
    """Return the coefficients, their priors, and U D U' as one triangle with D on its diagonal."""
    size = len(old["priors"])
    level, slopes = old["coef"][0], old["coef"][1:size]
    factors, known = np.zeros((2 * size + 2, 2 * size + 2)), np.tril_indices(size)
    factors.T[known] = old["factors"].ravel()[: len(known[0])]
    x, last_x = slice(1, size), slice(size, -3)
    factors[0, 0] = max(factors[0, 0] * (1 - rho) ** 2, 1 / rows)
    factors[0, last_x], factors[last_x, last_x] = factors[0, x], factors[x, x]
    noise = 1.0 if is_logistic else noise
    if noise > 0:  # Otherwise the engine frees rho when the label changes.
        factors[0, -3], factors[last_x, -3], factors[-3, -3] = -level, -slopes, 1 / (rows * noise)
    if not is_logistic:
        factors[-2, -2], factors[0, -1], factors[-1, -1] = 1e6, -rows / 2, 12 / rows**3
    return {
        "coef": np.r_[(1 - rho) * level, slopes, -rho * slopes, rho, 0.0, 0.0],
        "priors": np.r_[old["priors"], old["priors"][1:], factors[-3, -3]],
        "factors": factors.T[np.tril_indices(len(factors))][None],
    }
