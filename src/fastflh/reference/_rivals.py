"""Restarted OGD, Ader, and discounted OGD and ONS."""

import math
from typing import Any

import numpy as np

from .. import rivals
from .._base.typing import Floats
from .._parts.learners import OGD, ONS
from ._composed import Composed, Member
from ._experts import Expert, OGDExpert, ONSExpert
from ._least_squares import faded
from ._losses import evaluate
from ._projections import diameter
from ._rows import Row


class RestartedOGD(Composed, namesake=rivals.RestartedOGD):
    """OGD, started afresh every `period` rounds."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"_warm_start": False} | state)  # as it was up to release 1.1.0

    def _new_expert(self, start: Floats) -> Expert:
        strong_convexity, step = self._settings["strong_convexity"], self._settings["step"]
        ogd = OGD(strong_convexity=strong_convexity, step=step, decay=step is not None)
        return OGDExpert(ogd, start, self._settings["domain"])

    def _learn(self, row: Row) -> None:
        super()._learn(row)
        t = self.rounds + 1
        if t % self._settings["period"] == 0:
            self._pool = [Member(t + 1, self._new_expert(self._next_start()))]


class Ader(Composed, namesake=rivals.Ader):
    """Exponential weights over OGD with a grid of steps, all on the loss linearised at the play."""

    def _first_pool(self) -> list[Member]:
        T, G, domain = (self._settings[name] for name in ("horizon", "G", "domain"))
        D = self._diameter = self._settings["D"] or diameter(domain, len(self._cold_start))
        N = math.ceil(math.log2(1 + 4 * T / 7) / 2) + 1
        pool = []
        for i in range(1, N + 1):
            ogd = OGD(step=2 ** (i - 1) * D / G * math.sqrt(7 / (2 * T)))
            expert = OGDExpert(ogd, self._cold_start, domain)
            pool.append(Member(1, expert, math.log((1 + 1 / N) / (i * (i + 1)))))
        return pool

    def _learn(self, row: Row) -> None:
        T, G, D = self._settings["horizon"], self._settings["G"], self._diameter
        plays = self._expert_plays(row.x)
        play = self._mix(plays)
        _, _, (derivative,) = evaluate(self._loss, play, play[None], row.y)
        rate = math.sqrt(2 / (T * G**2 * D**2))
        for member, theirs in zip(self._pool, plays, strict=True):
            member.log_weight -= rate * row.weight * float(derivative @ (theirs - play))
            member.expert.learn(row, derivative)


class FadingOGDExpert(OGDExpert):
    discount: float

    def learn(self, row: Row, derivative: Floats) -> None:
        self.age *= self.discount
        super().learn(row, derivative)


class FadingONSExpert(ONSExpert):
    discount: float

    def learn(self, row: Row, derivative: Floats) -> None:
        self.matrix = faded(self.matrix, self.discount, self.settings.eps)
        super().learn(row, derivative)


class Discounted(Composed):
    """An expert for each discount, under exponential weights."""

    def _first_pool(self) -> list[Member]:
        pool = []
        for discount in np.ravel(self._settings["discount"]).tolist():
            expert = self._new_expert(self._cold_start)
            assert isinstance(expert, FadingOGDExpert | FadingONSExpert)
            expert.discount = discount
            pool.append(Member(1, expert))
        return pool


class DiscountedOGD(Discounted, namesake=rivals.DiscountedOGD):
    """OGD with the rate 1 / (strong_convexity age), where the age fades."""

    def _new_expert(self, start: Floats) -> Expert:
        ogd = OGD(strong_convexity=self._settings["strong_convexity"])
        return FadingOGDExpert(ogd, start, self._settings["domain"])


class DiscountedONS(Discounted, namesake=rivals.DiscountedONS):
    """ONS whose matrix fades."""

    def _new_expert(self, start: Floats) -> Expert:
        ons = ONS(gamma=self._settings["gamma"], eps=self._settings["eps"])
        return FadingONSExpert(ons, start, self._settings["domain"])
