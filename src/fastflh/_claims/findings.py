"""What an experiment returns: claims for the table, and the curves behind them."""

import dataclasses
from collections.abc import Iterable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

_ROUNDING = 1e-9


@dataclasses.dataclass(frozen=True)
class Claim:
    """A measurement beside its `bound`. With the relation "~" that is a prediction, not a test."""

    statement: str
    quantity: str
    measured: float
    relation: Literal["<=", ">=", "~"]
    bound: float
    note: str = ""

    @property
    def holds(self) -> bool | None:
        """None if the claim is only reported. NaN never holds."""
        if self.relation == "~":
            return None
        excess = self.measured - self.bound if self.relation == "<=" else self.bound - self.measured
        return bool(excess <= _ROUNDING * abs(self.bound))


@dataclasses.dataclass(frozen=True)
class Curve:
    """A line of a figure, with the least and the most over seeds where it has several."""

    label: str
    x: list[float]
    y: list[float]
    low: list[float]
    high: list[float]
    is_bound: bool

    @classmethod
    def of(cls, label: str, x: ArrayLike, y: ArrayLike, *, is_bound: bool = False) -> "Curve":
        """`y` has a number for each x, or a row with a number for each seed."""
        across = np.asarray(x, np.float64)
        rows = np.asarray(y, np.float64).reshape(len(across), -1)
        summaries = [summary(rows, axis=1).tolist() for summary in (np.mean, np.min, np.max)]
        return cls(label, across.tolist(), summaries[0], summaries[1], summaries[2], is_bound)


@dataclasses.dataclass(frozen=True)
class Chart:
    """A set of axes. A bound takes the colour of the curve before it, or black if none is."""

    title: str
    x_label: str
    y_label: str
    curves: list[Curve]
    log_x: bool = True
    log_y: bool = True


@dataclasses.dataclass(frozen=True)
class Findings:
    claims: list[Claim]
    charts: list[Chart]


def tightest(
    statement: str, quantity: str, cases: Iterable[tuple[ArrayLike, ArrayLike]], note: str = ""
) -> Claim:
    """Claim that each measurement is under its positive bound, by the case that comes closest."""
    measured, bounds = np.hstack(
        [np.reshape(np.broadcast_arrays(*case), (2, -1)) for case in cases]
    )
    worst = np.argmax(measured / bounds)  # The first NaN, if there is one.
    share = measured[worst] / bounds[worst]
    summary = f"{100 * share:.3g}% of the bound, the closest of {len(measured):,} cases"
    note = f"{summary}; {note}" if note else summary
    return Claim(statement, quantity, float(measured[worst]), "<=", float(bounds[worst]), note)


def exponents(values: ArrayLike, *factors: ArrayLike) -> list[float]:
    """Fit values = constant * prod factor^exponent, by least squares on the logarithms."""
    logs = np.log(np.asarray(values, np.float64))
    design = np.column_stack([np.ones_like(logs), *map(np.log, factors)])
    return [float(slope) for slope in np.linalg.lstsq(design, logs, rcond=None)[0][1:]]
