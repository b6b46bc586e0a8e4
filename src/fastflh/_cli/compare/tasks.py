"""The learners and streams on which the command compares FLH and AFLH."""

import dataclasses
import math

import numpy as np

from ... import datasets
from ..._base.typing import Floats
from ..._parts.learners import OGD, ONS, VAW, InvariantONS, Learner, Ridge
from ...streams import Jumps

# The settings suit data of about unit size. OGD tracks a series, and the others regress.
LEARNERS: dict[str, Learner] = {
    "ogd": OGD(strong_convexity=2.0),
    "ons": ONS(gamma=1.0, eps=1.0),
    "invariant-ons": InvariantONS(bound=4.0, curvature=1.0, reg=1.0),
    "ridge": Ridge(),
    "vaw": VAW(),
}


@dataclasses.dataclass(frozen=True)
class Task:
    """A named stream. `X` is None for tracking."""

    name: str
    X: Floats | None
    y: Floats

    @property
    def dim(self) -> int:
        return int((self.y if self.X is None else self.X)[0].size)

    @property
    def data(self) -> tuple[Floats, ...]:
        return (self.y,) if self.X is None else (self.X, self.y)


def regresses(learner: Learner) -> bool:
    return not isinstance(learner, OGD)


def sunspots(learner: Learner, dim: int) -> Task:
    """Track the series, or regress it on its last `dim` values."""
    return _of_series(learner, dim, "monthly sunspots / 100", datasets.sunspots() / 100)


def standardised(learner: Learner, dim: int, name: str, X: Floats, y: Floats) -> Task:
    """Bring a user's data to unit size. Without features, treat it as the sunspots are."""
    table = np.column_stack([X, y])
    spread = np.where(np.ptp(table, axis=0) > 0, table.std(axis=0), 1.0)
    table = (table - table.mean(axis=0)) / spread
    name, y = f"{name}, standardised", table[:, -1].copy()
    if not X.shape[1]:
        return _of_series(learner, dim, name, y)
    return Task(name, np.column_stack([table[:, :-1], np.ones(len(y))]), y)


def _of_series(learner: Learner, dim: int, name: str, series: Floats) -> Task:
    if not regresses(learner):
        return Task(name, None, series)
    if dim >= len(series):
        raise ValueError(f"{name} is too short for {dim} lags")
    windows = np.lib.stride_tricks.sliding_window_view(series, dim + 1)
    return Task(name, windows[:, :-1].copy(), windows[:, -1].copy())


def simulated(learner: Learner, dim: int, rounds: int, seed: int) -> Task:
    jumps = min(8, rounds - 1)
    sample = Jumps(rounds, dim, count=jumps, features=regresses(learner), seed=seed).sample()
    return Task(f"simulated, {jumps} jumps", sample.X, sample.y)


def affordable_rounds(learner: Learner, dim: int) -> int:
    """Return a length on which eager FLH, whose time is quadratic in it, takes a few seconds."""
    ns_per_expert = 4 + dim + dim**2 / 6 if regresses(learner) else 2 + dim / 2
    return int(float(f"{math.sqrt(2 * 5e9 / ns_per_expert):.1g}"))
