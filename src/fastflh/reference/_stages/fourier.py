"""Least squares on random Fourier features."""

import numpy as np

from ..._base.typing import Floats
from .moments import Scales, Screening
from .regressions import Regression

_PRIORS, _FORGETTING = (3000.0, 30.0, 100.0, 3.0), (1.0, 1.0, 0.998, 0.99)


class FourierFilters:
    """Four filters, which start at the scales that the features have now."""

    def __init__(self, scales: Scales, level: float) -> None:
        dim = len(scales.columns)
        self.level, self.largest_z = level, 4.0
        self.means = scales.means[1:]
        self.variances = np.array([column.variance for column in scales.columns])
        self.age = 32  # the rows since a scale was last stale, and those that the start took
        bandwidths = np.tile([0.5, 0.7, 1.0, 2.0], 32)
        self.frequencies = np.random.RandomState(0).normal(size=(128, dim)) / bandwidths[:, None]
        self.filters = [Regression(np.zeros(1 + dim + 256), prior) for prior in _PRIORS]
        self.errors = np.zeros(4)

    def forecasts(self, x: Floats) -> Floats:
        features = self._features(x)
        return np.array([self.level + each.score(features) for each in self.filters])

    def learn(self, x: Floats, y: float, weight: float, found: Screening, scales: Scales) -> None:
        features, misses = self._features(x), y - self.forecasts(x)
        if found.restarts:
            self._move_to(features, y)
        else:
            self.errors += found.trust * (misses**2 - self.errors) / 200
            for each, forget, miss in zip(self.filters, _FORGETTING, misses, strict=True):
                each.forget(forget)
                each.learn(features, weight * found.trust, weight * found.trust * miss)
        self.age, self.largest_z = self.age + 1, 4.0
        if self._standardise(scales, 25):
            self.age = 32
        elif self.age in (256, 640):
            self._standardise(scales, 2)

    def _move_to(self, features: Floats, y: float) -> None:
        """Put each curve through this label, and give its intercept the prior's variance again."""
        self.level = y
        for each in self.filters:
            each.coef[0] = -each.coef[1:] @ features[1:]
            root = np.linalg.cholesky(each.matrix)
            root[:, 0] /= root[0, 0]
            each.matrix = root @ root.T

    def _standardise(self, scales: Scales, factor: float) -> bool:
        """Renew each scale that is off by this factor, and return whether any was."""
        means, now = scales.means[1:], np.array([column.variance for column in scales.columns])
        grown = np.maximum(now, (means - self.means) ** 2) > factor * self.variances
        stale = grown | (self.variances > factor * now)
        self.means[stale], self.variances[stale] = means[stale], now[stale]
        for each, error in zip(self.filters, self.errors, strict=True):
            if stale.any() and error > self.errors[-1]:
                each.reset_covariance()
        return bool(stale.any())

    def _features(self, x: Floats) -> Floats:
        z = (x - self.means) / np.sqrt(np.where(self.variances > 0, self.variances, np.inf))
        z = np.clip(z, -self.largest_z, self.largest_z) / np.sqrt(len(x))
        angles = self.frequencies @ z
        return np.concatenate([[1.0], z, np.append(np.cos(angles), np.sin(angles)) / np.sqrt(128)])
