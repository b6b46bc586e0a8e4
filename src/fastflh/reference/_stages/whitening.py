"""Errors that persist from row to row."""

import numpy as np

from .moments import Screening


class Whitening:
    """The errors' AR(1) coefficient, and the last row with its cleaned label and error."""

    def __init__(self, size: int) -> None:
        self.rho = self.information = self.label = self.error = 0.0
        self.row = np.zeros(size)

    def learn(self, found: Screening, weight: float) -> None:
        square = max(self.error**2, found.residual**2)
        rate = weight * found.trust * found.precision / max(1.0, found.precision * square / 4)
        self.information = 0.998 * self.information + rate * self.error**2
        step = rate * self.error * found.residual / (self.information + 30)
        self.rho = min(max(self.rho + step, 0.0), 0.95)
