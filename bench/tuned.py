"""The filters that a user would run instead, with unfair help.

Each stream is standardised with its own final mean and spread. `linear`, `logistic` and `kernel`
return an error for each of DELAYS: that of the setting which turns out best at that delay.
"""

import numpy as np
from numba import njit

DELAYS = (0, 5)

FORGETTING = (1.0, 0.9999, 0.999, 0.997, 0.99, 0.97, 0.9, 0.7, 0.5, 0.1)
RIDGE = (1e-3, 1.0, 30.0)
STATE_NOISE = (0.0, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1)
BANDWIDTHS = (0.5, 1.0, 2.0, 4.0)
PRIORS = (0.1, 10.0, 1e3)


def squared_error(predictions, y):
    return np.mean(((predictions - y) ** 2)[len(y) // 10 :])


def log_loss(probabilities, y):
    right = np.where(y == 1, probabilities, 1 - probabilities)
    return -np.mean(np.log(np.maximum(right, 1e-15))[len(y) // 10 :])


def linear(x, y):
    """Recursive least squares, which without features is an exponential mean."""
    z = standardised(x)
    paths = (forgetting_ridge(z, y, forget, ridge) for forget in FORGETTING for ridge in RIDGE)
    return np.min([[squared_error(s, y) for s in scores(z, path)] for path in paths], axis=0)


def logistic(x, y):
    """Extended Kalman filters for logistic regression."""
    z = standardised(x)
    paths = (kalman(z, y, 1.0, noise, True) for noise in STATE_NOISE)
    return np.min([[log_loss(sigmoid(s), y) for s in scores(z, path)] for path in paths], axis=0)


def kernel(x, y):
    """Recursive least squares on the features and 100 random Fourier features."""
    z, rng = standardised(x), np.random.default_rng(0)
    angles, phases = z[:, 1:] @ rng.normal(size=(x.shape[1], 100)), rng.uniform(0, 2 * np.pi, 100)
    errors = []
    for bandwidth in BANDWIDTHS:
        rows = np.c_[z, np.cos(angles / bandwidth + phases)]
        for prior in PRIORS:
            path = kalman(rows, y, prior, 0.0, False)
            errors.append([squared_error(s, y) for s in scores(rows, path)])
    return np.min(errors, axis=0)


def standardised(x):
    spread = x.std(axis=0)
    spread[spread == 0] = 1
    return np.ascontiguousarray(np.c_[np.ones(len(x)), (x - x.mean(axis=0)) / spread])


def scores(rows, path):
    """Given the coefficients before each row, yield the scores at each delay."""
    for delay in DELAYS:
        yield np.sum(rows * path[np.maximum(np.arange(len(rows)) - delay, 0)], axis=1)


@njit
def sigmoid(score):
    return 1 / (1 + np.exp(-score))


@njit
def forgetting_ridge(x, y, forget, ridge):
    dim = x.shape[1]
    gram, moment, path = np.zeros((dim, dim)), np.zeros(dim), np.empty(x.shape)
    penalty = ridge * np.eye(dim)
    penalty[0, 0] = 1e-8
    for t in range(len(y)):
        path[t] = np.linalg.solve(gram + penalty, moment)
        gram = forget * gram + np.outer(x[t], x[t])
        moment = forget * moment + x[t] * y[t]
    return path


@njit
def kalman(x, y, prior, state_noise, is_logistic):
    dim = x.shape[1]
    covariance, coef, path = prior * np.eye(dim), np.zeros(dim), np.empty(x.shape)
    for t in range(len(y)):
        for j in range(dim):
            covariance[j, j] += state_noise
        path[t] = coef
        prediction = sigmoid(coef @ x[t]) if is_logistic else coef @ x[t]
        curvature = prediction * (1 - prediction) if is_logistic else 1.0
        gain = covariance @ x[t]
        scale = 1 / (1 + curvature * (gain @ x[t]))
        coef += gain * scale * (y[t] - prediction)
        covariance -= curvature * scale * np.outer(gain, gain)
    return path
