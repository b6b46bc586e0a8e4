"""Plain forecasts that the ready-made models are held to, written apart from the product.

bench/tuned.py runs the same filters. A filter's path has its coefficients before each row.
"""

import numpy as np
from scipy.signal import lfilter


def mean_loss(losses):
    """Leave out the first tenth of the rows."""
    return np.mean(losses[len(losses) // 10 :])


def standardised(X):
    """Return a column of ones, and then the features at mean 0 and spread 1."""
    spread = X.std(axis=0)
    spread[spread == 0] = 1
    return np.ascontiguousarray(np.c_[np.ones(len(X)), (X - X.mean(axis=0)) / spread])


def scores(rows, path, delay=0):
    return np.sum(rows * path[np.maximum(np.arange(len(rows)) - delay, 0)], axis=1)


def forgetting_ridge(rows, y, forget=1.0, ridge=1e-8):
    """Return the path of least squares with forgetting. The first column is the intercept's."""

    def past_sums(terms):
        return lfilter([0, 1], [1, -forget], terms, axis=0)

    grams = past_sums(rows[:, :, None] * rows[:, None, :])
    grams += np.diag([1e-8] + [ridge] * (rows.shape[1] - 1))
    return np.linalg.solve(grams, past_sums(rows * y[:, None])[:, :, None])[:, :, 0]


def kalman(rows, y, prior, state_noise, is_logistic):
    """Return the path of a Kalman filter, or of an extended one. numba can compile it."""
    covariance, drift = prior * np.eye(rows.shape[1]), np.diag(state_noise)
    coef, path = np.zeros(rows.shape[1]), np.empty(rows.shape)
    for t in range(len(rows)):
        row, path[t] = rows[t], coef
        covariance += drift
        prediction = 1 / (1 + np.exp(-(coef @ row))) if is_logistic else coef @ row
        curvature = prediction * (1 - prediction) if is_logistic else 1.0
        gain = covariance @ row
        scale = 1 / (1 + curvature * (gain @ row))
        coef += gain * scale * (y[t] - prediction)
        covariance -= curvature * scale * np.outer(gain, gain)
    return path


def least_squares(X, y, forget=1.0):
    """Return the intercept and coefficients that were known before each row."""
    path = forgetting_ridge(standardised(X), y, forget)
    coef = path[:, 1:] / X.std(axis=0)
    return path[:, 0] - coef @ X.mean(axis=0), coef


def least_squares_error(X, y):
    rows = standardised(X)
    return mean_loss((scores(rows, forgetting_ridge(rows, y)) - y) ** 2)


def last_value_error(y, delay=0):
    return mean_loss((y - np.r_[np.zeros(delay + 1), y[: -delay - 1]]) ** 2)


def kalman_log_loss(X, y, state_noise, delay):
    """Return the log loss of an extended Kalman filter that gets its labels late."""
    rows = standardised(X)
    path = kalman(rows, y, 1.0, np.full(rows.shape[1], float(state_noise)), True)
    return mean_loss(np.logaddexp(0, (1 - 2 * y) * scores(rows, path, delay)))
