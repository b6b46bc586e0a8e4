"""Experts as a user would write them for `CustomLearner`."""

import numpy as np


class Mean:
    def __init__(self, dim=1):
        self.mean, self.count = np.zeros(dim) if dim > 1 else 0.0, 0.0

    def predict(self):
        return self.mean

    def update(self, y, weight=1.0):
        self.count += weight
        self.mean = self.mean + weight * (y - self.mean) / self.count


class Ridge:
    def __init__(self, dim=3, reg=0.4):
        self.gram, self.moment = reg * np.eye(dim), np.zeros(dim)

    @property
    def coef(self):
        return np.linalg.solve(self.gram, self.moment)

    def predict(self, x):
        return self.coef @ x

    def update(self, x, y, weight=1.0):
        self.gram += weight * np.outer(x, x)
        self.moment += weight * y * x


class LogisticDescent:
    def __init__(self, dim=3, step=0.3):
        self.coef, self.step = np.zeros(dim), step

    def predict(self, x):
        return 1 / (1 + np.exp(-self.coef @ x))

    def update(self, x, y, weight=1.0):
        self.coef = self.coef - self.step * weight * (self.predict(x) - y) * x


class BuyAndHold:
    def __init__(self, dim=3):
        self.shares = np.full(dim, 1 / dim)

    def predict(self):
        return self.shares

    def update(self, y):
        self.shares = self.shares * y / (self.shares @ y)


class LastLabel:
    """It has only the two methods that an expert must have."""

    label = 0.0

    def predict(self, x):
        return self.label

    def update(self, x, y):
        self.label = y
