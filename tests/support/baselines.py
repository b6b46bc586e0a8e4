"""Plain forecasts that the ready-made models are held to, written apart from the product."""

import numpy as np
from scipy.special import expit


def mean_loss(losses):
    """Leave out the first tenth of the rows."""
    return np.mean(losses[len(losses) // 10 :])


def least_squares(X, y, forget=1.0):
    """Return the intercept and coefficients that were known before each row."""
    centre, spread = X.mean(axis=0), X.std(axis=0) + 1e-300
    rows = np.c_[np.ones(len(y)), (X - centre) / spread]
    decay = forget ** -np.arange(len(y), dtype=float)[:, None]
    grams = np.cumsum((decay * rows)[:, :, None] * rows[:, None, :], axis=0)
    moments = np.cumsum(decay * rows * y[:, None], axis=0)
    fits = np.linalg.solve(grams + 1e-8 * np.eye(rows.shape[1]), moments[:, :, None])[:-1, :, 0]
    coef = np.r_[np.zeros((1, X.shape[1])), fits[:, 1:] / spread]
    return np.r_[0.0, fits[:, 0]] - coef @ centre, coef


def least_squares_error(X, y):
    intercept, coef = least_squares(X, y)
    return mean_loss((intercept + np.sum(X * coef, axis=1) - y) ** 2)


def last_value_error(y, delay=0):
    return mean_loss((y - np.r_[np.zeros(delay + 1), y[: -delay - 1]]) ** 2)


def kalman_log_loss(X, y, state_noise, delay):
    """Return the log loss of an extended Kalman filter that gets its labels late."""
    rows = np.c_[np.ones(len(y)), (X - X.mean(axis=0)) / X.std(axis=0)]
    identity = np.eye(rows.shape[1])
    covariance, path = identity, np.zeros((len(y) + delay + 1, rows.shape[1]))
    for t, (row, label) in enumerate(zip(rows, y, strict=True)):
        covariance = covariance + state_noise * identity
        p, gain = expit(path[t + delay] @ row), covariance @ row
        scale = 1 / (1 + p * (1 - p) * (gain @ row))
        path[t + delay + 1] = path[t + delay] + scale * (label - p) * gain
        covariance = covariance - scale * p * (1 - p) * np.outer(gain, gain)
    return mean_loss(np.logaddexp(0, (1 - 2 * y) * np.sum(rows * path[: len(y)], axis=1)))
