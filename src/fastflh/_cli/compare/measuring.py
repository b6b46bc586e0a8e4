"""FLH and AFLH side by side on one stream: their loss, live experts and time."""

import dataclasses
import math
import statistics
import time
from collections.abc import Callable
from typing import cast

import numpy as np

from ... import datasets
from ..._base.typing import Floats
from ..._engine import core
from ..._models.composed import AFLH, FLH
from ..._models.model import Model
from ..._parts.learners import OGD, ONS, VAW, InvariantONS, Learner, Ridge
from ..._parts.losses import SquaredDistance, SquaredError
from ...streams import Jumps

# The settings suit data of about unit size. OGD tracks a series, and the others regress.
LEARNERS: dict[str, Learner] = {
    "ogd": OGD(strong_convexity=2.0),
    "ons": ONS(gamma=1.0, eps=1.0),
    "invariant-ons": InvariantONS(bound=4.0, curvature=1.0, reg=1.0),
    "ridge": Ridge(),
    "vaw": VAW(),
}

_SECONDS_A_TURN, _MOST_TURNS = 0.01, 5


@dataclasses.dataclass(frozen=True)
class Task:
    """A named stream. `X` is None for tracking."""

    name: str
    X: Floats | None
    y: Floats

    @property
    def dim(self) -> int:
        return int((self.y if self.X is None else self.X)[0].size)


@dataclasses.dataclass(frozen=True)
class Measurement:
    mean_loss: float
    live_experts: int
    ns_per_round: float
    losses: Floats


@dataclasses.dataclass(frozen=True)
class Comparison:
    stream: str
    rounds: int
    dim: int
    flh: Measurement
    aflh: Measurement
    speed_up: float
    eager_flh: Measurement
    eager_speed_up: float
    update_share: float  # of the eager form's updates of one expert on one row, those that FLH made

    @property
    def measurements(self) -> dict[str, Measurement]:
        return {"FLH": self.flh, "eager FLH": self.eager_flh, "AFLH": self.aflh}


def compare(learner: Learner, task: Task, seconds: float = 3.0) -> Comparison:
    """Time the three by CPU time, in turns for about this long: a busy host slows them alike."""
    parts = learner, SquaredDistance() if task.X is None else SquaredError(), task.dim
    lazy = _Contender(lambda: FLH(*parts, warm_start=True), task)
    eager = _Contender(lambda: FLH(*parts, warm_start=True, lazy=False), task)
    pruned = _Contender(lambda: AFLH(*parts, warm_start=True, retire="hand_over"), task)
    deadline = time.thread_time() + seconds
    pruned.take_turn()
    for _ in range(_MOST_TURNS):
        for contender in (lazy, pruned, eager, pruned):
            contender.take_turn()
        if time.thread_time() > deadline:
            break
    flh, eager_flh, aflh = lazy.measurement(), eager.measurement(), pruned.measurement()
    return Comparison(
        stream=task.name,
        rounds=len(task.y),
        dim=task.dim,
        flh=flh,
        aflh=aflh,
        speed_up=flh.ns_per_round / aflh.ns_per_round,
        eager_flh=eager_flh,
        eager_speed_up=eager_flh.ns_per_round / aflh.ns_per_round,
        update_share=_updates(lazy.model) / _updates(eager.model),
    )


def _updates(flh: Model) -> int:
    return cast(core.LazyFLH, flh._mixer).updates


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


def growth(learner: Learner, task: Task, whole: Comparison) -> list[Comparison]:
    """Return the comparisons on ever longer starts of the task, ending with `whole`."""
    lengths = sorted({whole.rounds // 2**power for power in range(1, 5)} - {0})
    starts = (Task(task.name, None if task.X is None else task.X[:n], task.y[:n]) for n in lengths)
    return [*(compare(learner, start, seconds=0.5) for start in starts), whole]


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


class _Contender:
    def __init__(self, new_model: Callable[[], Model], task: Task) -> None:
        self._new_model = new_model
        self._data = task.X, task.y
        self._seconds: list[float] = []  # of one run, in each turn

    def take_turn(self) -> None:
        """Run new models for long enough to time. Only the engine's rounds count."""
        seconds, runs = 0.0, 0
        while seconds < _SECONDS_A_TURN:
            self.model, batch = self._new_model(), core.Batch(*self._data)
            start = time.thread_time()
            self.model._run(batch)
            seconds, runs = seconds + time.thread_time() - start, runs + 1
        self._seconds.append(seconds / runs)
        self._losses = batch.losses

    def measurement(self) -> Measurement:
        losses = self._losses
        ns_per_round = 1e9 * statistics.median(self._seconds) / len(losses)
        return Measurement(float(losses.mean()), len(self.model.experts()), ns_per_round, losses)
