"""Filling missing features with their Gaussian conditional mean."""

import numpy as np

from ..._base.typing import Floats
from .moments import Scales


class Imputer:
    """With z = (1, the row before, this row), it keeps P = U D U', the inverse of the sum of z z'.

    A column that has never changed has D = 0, and is left out of every solve.
    """

    def __init__(self, dim: int) -> None:
        self.dim, self.scales, self.before = dim, Scales(dim), np.zeros(dim)
        self.upper, self.pivots = np.eye(1 + 2 * dim), 1e6 * np.eye(1 + 2 * dim)[0]

    def filled(self, x: Floats) -> Floats:
        columns = self.scales.columns
        filled = np.where(np.isnan(x), [column.last for column in columns], x)
        holes = [j for j in np.flatnonzero(np.isnan(x)) if columns[j].variance]
        row, at = np.append(1.0, filled), np.add(holes, 1 + self.dim)
        if holes and (self.scales.bounded(row) == row).all():
            z = self._joined(row)
            precision = self.upper[at] * self.pivots @ self.upper[at].T
            best = z[at] - np.linalg.solve(
                precision, self.upper[at] @ (self.pivots * (z @ self.upper))
            )
            for j, value in zip(holes, best, strict=True):
                limit = 8 * np.sqrt(columns[j].variance)
                filled[j] = np.clip(value, columns[j].mean - limit, columns[j].mean + limit)
        return filled

    def observe(self, given: Floats) -> None:
        row, scales = np.append(1.0, self.filled(given)), self.scales
        bounded = scales.bounded(row) if scales.rows else row
        for j in scales.rescaled(row, bounded):
            scales.columns[j - 1].rescale(row[j])
            bounded[j] = row[j]
            self._start_column(j - 1, scales.columns[j - 1].mean)
        variances = [column.variance for column in scales.columns]
        is_hole = np.append(False, np.isnan(given)) & (scales.rows > 0)
        lasts = [1.0, *(column.last for column in scales.columns)]
        scales.add(np.where(is_hole, lasts, row), np.where(is_hole, lasts, bounded))
        for j, column in enumerate(scales.columns):
            if 100 * column.variance < variances[j]:
                self._start_column(j, column.mean)
        priors = scales.priors(1e6, 1.0)
        self.pivots = np.minimum(self.pivots / 0.9995, np.append(priors, priors[1:]))
        self._absorb(self._joined(bounded))
        self.before = bounded[1:].copy()

    def _joined(self, row: Floats) -> Floats:
        return np.concatenate([[1.0], self.before, row[1:]])

    def _absorb(self, z: Floats) -> None:
        """In the coordinates sqrt(D) U'z, the old sum is I. Factorise the new one there."""
        live = np.flatnonzero(self.pivots)
        basis = self.upper[:, live] * np.sqrt(self.pivots[live])
        root = np.linalg.cholesky(np.eye(len(live)) + np.outer(z @ basis, z @ basis))
        basis = np.linalg.solve(root, basis.T).T
        spreads = basis[live, np.arange(len(live))]
        self.upper[:, live], self.pivots[live] = basis / spreads, spreads**2

    def _start_column(self, j: int, mean: float) -> None:
        """Forget how a column is related to the others."""
        for at in (1 + j, 1 + self.dim + j):
            self.upper[0, at + 1 :] += self.before[j] * self.upper[at, at + 1 :]
            self.upper[at, at + 1 :] = self.upper[1:at, at] = 0.0
            self.upper[0, at], self.pivots[at] = -mean, self.scales.priors(0.0, 1.0)[1 + j]
        self.before[j] = mean
