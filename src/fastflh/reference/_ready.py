"""Twins of the ready-made models."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._base.typing import Floats
from .._models.result import Experts
from . import _rows
from ._model import Model
from ._ready_parts import Expert, Filter, FourierFilters, Gauge, deviation_of
from ._rows import Row


class Screening(NamedTuple):
    """What a label's residual says."""

    trust: float
    precision: float
    shift: float | None  # what a restart adds to the intercept, if one is due


class Blend:
    """Ridge experts under two weightings, and a correction from the last few labels."""

    largest_score = math.inf
    caution = 30.0
    widest = 1e3
    clue_count, forget = 5, 0.9998

    def __init__(self, dim: int) -> None:
        self.features = [Gauge(reach=100.0, quiet=1e-4) for _ in range(dim)]
        self.label = Gauge(reach=20.0, quiet=1 / 20, margin=4.0)
        self.residuals, self.labels = [0.0, 0.0], [0.0, 0.0, 0.0]  # the latest first
        self.correction = Filter(np.zeros(self.clue_count), 1 / self.caution, self.forget)
        self.experts = [Expert(1, np.zeros(1 + dim), self.features, self.widest)]  # oldest first
        self.experts[0].by_birth = self.experts[0].by_slot = 1.0
        self.slot_share = 0.5

    # What differs between the models

    def link(self, score: float) -> float:
        return score

    def curvature(self, miss: float) -> float:
        return 1.0

    def likelihood(self, score: float, y: float, rate: float) -> float:
        return (1 + rate * (y - score) ** 2 / 10) ** -5

    def judge(self, y: float, fit: float, *, trusts_x: bool, x_moved: bool) -> Screening:
        deviation = deviation_of(y, fit)
        trust = self.label.trust(deviation)
        restarts = trusts_x and self.label.observe(y, deviation, deviation)
        precision = 1 / self.label.variance if self.label.variance else 0.0
        return Screening(trust, precision, y - fit if restarts else None)

    def learn_more(self, x: Floats, y: float, weight: float, level: float, restarts: bool) -> None:
        """Let any other part learn. `level` is the cleaned label."""

    # Predicting

    @property
    def shares(self) -> Floats:
        both = np.array([[expert.by_birth, expert.by_slot] for expert in self.experts])
        weights = both @ [1 - self.slot_share, self.slot_share]
        return np.array(weights / weights.sum())

    @property
    def point(self) -> Floats:
        return np.array(self.shares @ [expert.point for expert in self.experts])

    def fit(self, x: Floats) -> float:
        return float(self.point @ np.append(1.0, x))

    def clues(self, x: Floats) -> Floats:
        y1, y2, y3 = self.labels
        return np.array([*self.residuals, y1 - self.link(self.fit(x)), y1 - y2, y2 - y3])

    def score(self, x: Floats) -> float:
        score = self.fit(x) + self.correction.coef @ self.clues(x)
        return float(np.clip(score, -self.largest_score, self.largest_score))

    # Learning

    def learn(self, t: int, x: Floats, y: float, weight: float) -> None:
        shift = self._learn_row(x, y, weight) if weight > 0 else None
        self._turn_over(t + 1, shift)

    def _learn_row(self, x: Floats, y: float, weight: float) -> float | None:
        fit, clues, miss = self.fit(x), self.clues(x), y - self.link(self.score(x))
        trust, has_moved = 1.0, False
        for gauge, value in zip(self.features, x.tolist(), strict=True):
            deviation = deviation_of(value, gauge.mean)
            trust = min(trust, gauge.trust(deviation))
            has_moved |= gauge.observe(value, deviation, value - (gauge.last or 0.0))
        label_trust, precision, shift = self.judge(y, fit, trusts_x=trust == 1, x_moved=has_moved)
        trust, level = min(trust, label_trust), fit + label_trust * (y - fit)
        if shift is not None:
            self.loosen_correction()
            self.residuals, self.labels = [0.0, 0.0], [y, y, y]
            self.learn_more(x, y, weight * trust, level, restarts=True)
            return shift

        self._learn_experts(x, y, weight * trust, precision)
        rate = weight * min(1e4 * trust, 1.0) * precision / max(1.0, precision * miss**2 / 100)
        self.correction.learn(clues, rate * self.curvature(miss), rate * miss)
        share, (y1, y2, _) = min(1e4 * label_trust, 1.0), self.labels
        self.residuals = [share * (y - self.link(fit)), self.residuals[0]]
        self.labels = [y1 + share * (y - y1), y1, y2]
        self.learn_more(x, y, weight * trust, level, restarts=False)
        return None

    def _learn_experts(self, x: Floats, y: float, weight: float, precision: float) -> None:
        awake = [expert for expert in self.experts if expert.by_birth > 0]
        slot_fit = sum(expert.by_slot * expert.score(x) for expert in awake)
        for expert in awake:
            score = expert.score(x)
            expert.by_birth *= self.likelihood(score, y, weight * precision)
            expert.by_birth += 1e-100
            gain = weight * precision * (y - self.link(slot_fit)) * (score - slot_fit)
            expert.regret = max(0.9998 * expert.regret + gain, 0.0)
            expert.regret_squares = 0.9998 * expert.regret_squares + gain**2
            expert.by_slot = expert.regret / (1 + expert.regret_squares) + 1e-6
            miss = y - self.link(score)
            expert.learn(x, weight * self.curvature(miss), weight * miss)
        by_birth, by_slot = sum(e.by_birth for e in awake), sum(e.by_slot for e in awake)
        for expert in awake:
            expert.by_birth /= by_birth
            expert.by_slot /= by_slot
        evidence = self.slot_share * self.likelihood(slot_fit, y, weight * precision)
        share = evidence / (evidence + (1 - self.slot_share) * by_birth)
        self.slot_share = share + 0.02 * (0.5 - share)

    def loosen_correction(self) -> None:
        self.correction = Filter(
            self.correction.coef, self.correction.prior, self.correction.forget
        )

    def _turn_over(self, born: int, shift: float | None) -> None:
        start, lowbit = self.point, born & -born
        start[0] += shift or 0.0
        newborn = Expert(born, start, self.features, self.widest)
        newborn.by_birth = 0.004
        alive = {expert.born: expert for expert in self.experts}
        if retiring := alive.pop(born - 4 * lowbit, None):
            alive[retiring.born + lowbit].by_birth += retiring.by_birth
            newborn.by_slot = retiring.by_slot
            newborn.regret, newborn.regret_squares = retiring.regret, retiring.regret_squares
        self.experts = [*alive.values(), newborn]
        if shift is not None:
            self.slot_share = 0.5
            for expert in self.experts:
                expert.by_birth = expert.by_slot = float(expert is newborn)
                expert.regret = expert.regret_squares = 0.0


class LogisticBlend(Blend):
    """Each regression takes one Newton step on the log loss."""

    largest_score = 30.0
    caution = 3.0
    widest = 1.0

    def link(self, score: float) -> float:
        return math.exp(-_log_loss(score, 1.0))

    def curvature(self, miss: float) -> float:
        return max(abs(miss) * (1 - abs(miss)), 0.1 * miss**2)

    def likelihood(self, score: float, y: float, rate: float) -> float:
        return math.exp(-rate * _log_loss(score, y))

    def judge(self, y: float, fit: float, *, trusts_x: bool, x_moved: bool) -> Screening:
        restarts = self.label.last is None or (x_moved and abs(fit) > self.largest_score)
        self.label.last = y
        return Screening(1.0, 1.0, -fit if restarts else None)

    def clues(self, x: Floats) -> Floats:
        clues = super().clues(x)
        clues[4] = self.labels[0] - 0.5
        return clues


class KernelBlend(Blend):
    """The correction also sees the Fourier filters' forecasts, once the scales have settled."""

    clue_count, forget = 9, 0.998

    def __init__(self, dim: int) -> None:
        super().__init__(dim)
        self.filters: FourierFilters | None = None
        self.settled = 0

    def clues(self, x: Floats) -> Floats:
        gaps = self.filters.forecasts(x) - self.fit(x) if self.filters else np.zeros(4)
        return np.append(super().clues(x), gaps)

    def learn_more(self, x: Floats, y: float, weight: float, level: float, restarts: bool) -> None:
        has_no_scale = restarts and self.label.changes <= 3
        if has_no_scale or (self.filters and self.filters.are_stale(self.features)):
            self.filters, self.settled = None, 0
        elif self.filters and restarts:
            self.filters.move_to(x, y)
        elif self.filters:
            self.filters.learn(x, y, weight)
        else:
            self.settled += 1
            if self.settled == 32:
                self.filters = FourierFilters(self.features, level)
                self.correction.coef[5:] = 0.0
                self.loosen_correction()


def _log_loss(score: float, y: float) -> float:
    return float(np.logaddexp(0.0, (1 - 2 * y) * score))


class Ready(Model):
    """A blend for each number that is predicted."""

    _blends: list[Blend]

    def __init__(
        self,
        dim: int | None = None,
        *,
        delay: int = 0,
        on_missing: Literal["raise", "skip"] = "raise",
        memory_limit: int = 2**31,
    ) -> None:
        self.memory_limit = memory_limit
        super().__init__(dim, delay=delay, on_missing=on_missing)

    def experts(self) -> Experts:
        """Return the live experts, oldest first."""
        if self.dim is None:
            return super().experts()
        born = np.array([expert.born for expert in self._blends[0].experts], np.int64)
        return Experts(born, np.mean([blend.shares for blend in self._blends], axis=0))

    def _play(self, x: Floats) -> Floats:
        return np.array([blend.score(x) for blend in self._blends])

    def _loss(self, play: Floats, y: Floats) -> float:
        return float(np.sum((play - y) ** 2))

    def _learn(self, row: Row) -> float:
        loss = self._loss(self._play(row.x), row.y)
        for blend, y in zip(self._blends, row.y.tolist(), strict=True):
            blend.learn(self.rounds + 1, row.x, y, row.weight)
        return loss


class ReadyWithFeatures(Ready):
    _has_features = True
    _blend = Blend

    @property
    def coef(self) -> Floats:
        """The coefficient of each feature."""
        return np.zeros(0) if self.dim is None else self._blends[0].point[1:]

    @property
    def intercept(self) -> float:
        """The linear score at x = 0."""
        return 0.0 if self.dim is None else float(self._blends[0].point[0])

    def remainder(self, x: ArrayLike) -> Any:
        """Return what the score for `x`, or for each row of it, adds to coef . x + intercept."""
        rows = self._table("x", x, self.dim, np.ndim(x) < 2)
        (blend,) = self._sized(rows.shape[1])._blends
        remainders = np.array([blend.score(row) - blend.fit(row) for row in rows])
        return float(remainders[0]) if np.ndim(x) < 2 else remainders

    def _start(self, dim: int) -> None:
        self._blends = [self._blend(dim)]


class Regressor(ReadyWithFeatures):
    """The twin of `fastflh.Regressor`."""


class KernelRegressor(ReadyWithFeatures):
    """The twin of `fastflh.KernelRegressor`."""

    _blend = KernelBlend


class Classifier(ReadyWithFeatures):
    """The twin of `fastflh.Classifier`."""

    _blend = LogisticBlend

    def _link(self, play: Floats) -> Floats:
        return np.array([math.exp(-_log_loss(play[0], 1.0))])

    def _loss(self, play: Floats, y: Floats) -> float:
        return _log_loss(play[0], y[0])

    def _check_labels(self, labels: Floats) -> None:
        _rows.refuse((labels != 0) & (labels != 1) & ~np.isnan(labels), "y is not 0 or 1")


class Tracker(Ready):
    """The twin of `fastflh.Tracker`."""

    _has_features = False

    @property
    def coef(self) -> Floats:
        """The level of each column."""
        return np.array([] if self.dim is None else [blend.point[0] for blend in self._blends])

    def remainder(self) -> Any:
        """Return what the prediction adds to the level `coef`."""
        return self.predict() - (self.coef if (self.dim or 1) > 1 else float(self.coef.sum()))

    def _start(self, dim: int) -> None:
        self._blends = [Blend(0) for _ in range(dim)]
