"""Noticing a code for missing values, such as -999, that the user has not declared."""

from collections.abc import Sequence

import numpy as np

from ..._base.typing import Floats
from .numbers import spell
from .table import Table, shown

_CODES = [-99, -99.9, -99.99, -200, -999, -999.25, -999.9, -999.99, -9999, -99999, -32768]
_CODES += [-9999.9, -999999, 999, 999.9, 9999, 9999.9, 32767, 99999, 999999]


class SentinelWatch:
    """A usual code is suspect where it lies far outside the rest of its column."""

    def __init__(self, width: int) -> None:
        self._is_seen = np.zeros((len(_CODES), width), bool)
        self._low, self._high = np.full(width, np.inf), np.full(width, -np.inf)

    def see(self, values: Floats) -> None:
        others, rounded = values.copy(), values.astype(np.float32)  # As a file may store them.
        for code, is_seen in zip(_CODES, self._is_seen, strict=True):
            if (hits := rounded == code).any():
                is_seen |= hits.any(axis=1)
                others[hits] = np.nan
        self._low = np.fmin(self._low, np.fmin.reduce(others, axis=1))
        self._high = np.fmax(self._high, np.fmax.reduce(others, axis=1))

    def refuse_suspects(self, table: Table, columns: Sequence[int]) -> None:
        for number, position in np.argwhere(self._is_seen):
            code, low, high = _CODES[number], self._low[position], self._high[position]
            if low > high:  # The column has nothing else, as in a file of one row.
                is_apart = code <= -999
            elif code < 0:
                is_apart = low >= 0 or low - code > max(-code, high - low) / 2
            else:
                is_apart = high < code / 4 and code - high > high - low
            if is_apart:
                raise ValueError(
                    f"{table.source}: {spell(code)} lies far from the other values of "
                    f"{shown(table.labels[columns[position]])}; if it marks a missing value, pass "
                    f"--missing {spell(code)} --on-missing skip, and if not, --missing none"
                )
