"""The filters that a user would run instead, with unfair help.

Each stream is standardised with its own final mean and spread. `linear`, `logistic` and `kernel`
return the error of the setting that turns out best at the given delay. The first two also try the
latest known labels as features, since the ready-made models use them.
"""

import sys
from itertools import chain, product
from pathlib import Path

import numpy as np
from numba import njit
from scipy.special import expit

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
import baselines
from baselines import forgetting_ridge, mean_loss, scores, standardised

kalman = njit(baselines.kalman)

FORGETTING = (1.0, 0.9999, 0.999, 0.997, 0.99, 0.97, 0.9, 0.7, 0.5, 0.1)
RIDGE = (1e-3, 1.0, 30.0)
STATE_NOISE = (0.0, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1.0)
BANDWIDTHS = (0.5, 1.0, 2.0, 4.0)
PRIORS = (0.1, 10.0, 1e3)


def squared_error(predictions, y):
    return mean_loss((predictions - y) ** 2)


def log_loss(probabilities, y):
    right = np.where(y == 1, probabilities, 1 - probabilities)
    return -mean_loss(np.log(np.maximum(right, 1e-15)))


def linear(x, y, delay):
    """RLS filters, and Kalman filters in which all coefficients or only the level move."""
    errors = []
    for lags in (0, 3) if x.shape[1] else (0, 3, 12):
        known = known_labels(y, delay, lags)
        base = known[:, 0] if lags else y[0]
        z, step = standardised(np.c_[x, known[:, :1], np.diff(known)]), y - base
        size = z.shape[1]
        paths = chain(
            (forgetting_ridge(z, step, *each) for each in product(FORGETTING, RIDGE)),
            (
                kalman(z, step, 1.0, noise * moves, False)
                for noise, moves in product(STATE_NOISE, (np.ones(size), np.eye(size)[0]))
            ),
        )
        errors += [squared_error(base + scores(z, path, delay), y) for path in paths]
    return min(errors)


def logistic(x, y, delay):
    """Extended Kalman filters for logistic regression."""
    errors = []
    for lags, noise in product((0, 3), STATE_NOISE):
        z = standardised(np.c_[x, known_labels(y, delay, lags)])
        path = kalman(z, y, 1.0, np.full(z.shape[1], noise), True)
        errors.append(log_loss(expit(scores(z, path, delay)), y))
    return min(errors)


def kernel(x, y, delay):
    """Recursive least squares on the features and 100 random Fourier features."""
    z, rng = standardised(x), np.random.default_rng(0)
    angles, phases = z[:, 1:] @ rng.normal(size=(x.shape[1], 100)), rng.uniform(0, 2 * np.pi, 100)
    errors = []
    for bandwidth, prior in product(BANDWIDTHS, PRIORS):
        rows = np.c_[z, np.cos(angles / bandwidth + phases)]
        path = kalman(rows, y, prior, np.zeros(rows.shape[1]), False)
        errors.append(squared_error(scores(rows, path, delay), y))
    return min(errors)


def known_labels(y, delay, count):
    """Return the latest labels that are known when each row is predicted, newest first."""
    return y[np.maximum(np.arange(len(y))[:, None] - delay - 1 - np.arange(count), 0)]
