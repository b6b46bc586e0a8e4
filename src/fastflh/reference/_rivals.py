"""Restarted OGD, Ader, and discounted OGD and ONS."""

import math
from collections.abc import Sequence
from typing import Literal

from .._base import checks
from .._base.typing import Floats
from .._parts.composition import Composition
from .._parts.domains import Domain
from .._parts.learners import OGD, ONS
from .._parts.losses import Loss
from ..rivals._tuning import check_discount
from ._composed import Composed, Member
from ._experts import Expert, OGDExpert, ONSExpert
from ._least_squares import faded
from ._losses import evaluate
from ._projections import diameter
from ._rows import Row


class RestartedOGD(Composed):
    """OGD, started afresh every `period` rounds."""

    def __init__(
        self,
        loss: Loss,
        dim: int,
        *,
        period: int,
        strong_convexity: float | None = None,
        step: float | None = None,
        domain: Domain | None = None,
        delay: int = 0,
        on_missing: Literal["raise", "skip"] = "raise",
        memory_limit: int = 2**31,
    ) -> None:
        ogd = OGD(strong_convexity=strong_convexity, step=step, decay=step is not None)
        self.period = checks.count("period", period)
        self.strong_convexity, self._step = ogd.strong_convexity, ogd.step
        super().__init__(Composition(ogd, loss, dim, domain), delay, on_missing, memory_limit)

    def _renew_pool(self, row: Row, own_loss: float, losses: Floats) -> None:
        t = self.rounds + 1
        if t % self.period == 0:
            self._pool = [Member(t + 1, self._new_expert(self._cold_start), 0.0)]


class Ader(Composed):
    """Exponential weights over OGD with a grid of steps, all on the loss linearised at the play."""

    def __init__(
        self,
        loss: Loss,
        dim: int,
        *,
        horizon: int,
        G: float,
        domain: Domain,
        D: float | None = None,
        delay: int = 0,
        on_missing: Literal["raise", "skip"] = "raise",
        memory_limit: int = 2**31,
    ) -> None:
        settings = Composition(OGD(step=1.0), loss, dim, domain)
        self.horizon, self.G = checks.count("horizon", horizon), checks.positive("G", G)
        least = diameter(domain, settings.dim)
        if math.isinf(least):
            raise ValueError(f"the domain must be bounded, not {domain!r}")
        self._diameter = checks.positive("the diameter D", least if D is None else D)
        if self._diameter < least and not math.isclose(self._diameter, least, rel_tol=1e-12):
            raise ValueError(f"D is {D:g}, but {domain!r} has the diameter {least:g}")
        self.D = None if D is None else self._diameter
        super().__init__(settings, delay, on_missing, memory_limit)

    def _start(self, dim: int) -> None:
        super()._start(dim)
        T, G, D = self.horizon, self.G, self._diameter
        N = math.ceil(math.log2(1 + 4 * T / 7) / 2) + 1
        self._pool = []
        for i in range(1, N + 1):
            ogd = OGD(step=2 ** (i - 1) * D / G * math.sqrt(7 / (2 * T)))
            expert = OGDExpert(ogd, self._cold_start, self.domain)
            self._pool.append(Member(1, expert, math.log((1 + 1 / N) / (i * (i + 1)))))

    def _learn(self, row: Row) -> float:
        plays = self._plays(row.x)
        play = self._mix(plays)
        own_loss, _, (derivative,) = evaluate(self.loss, play, play[None], row.y)
        rate = math.sqrt(2 / (self.horizon * self.G**2 * self._diameter**2))
        for member, theirs in zip(self._pool, plays, strict=True):
            member.log_weight -= rate * row.weight * float(derivative @ (theirs - play))
            member.expert.learn(row, derivative)
        return own_loss


class Discounted(Composed):
    """An expert for each discount, under exponential weights."""

    def _set_discount(self, discount: float | Sequence[float], zeta: float | None) -> None:
        checked = check_discount(discount, zeta)
        self.discount, self.zeta = checked["discount"], checked["zeta"]

    def _start(self, dim: int) -> None:
        super()._start(dim)
        discounts = [self.discount] if self.zeta is None else self.discount
        self._pool = [Member(1, self._fading_expert(discount), 0.0) for discount in discounts]

    def _fading_expert(self, discount: float) -> Expert:
        raise NotImplementedError

    def _renew_pool(self, row: Row, own_loss: float, losses: Floats) -> None:
        if self.zeta is not None:
            for member, loss in zip(self._pool, losses.tolist(), strict=True):
                member.log_weight -= self.zeta * row.weight * loss


class FadingOGDExpert(OGDExpert):
    discount: float

    def learn(self, row: Row, derivative: Floats) -> None:
        if row.weight > 0:
            self.age *= self.discount
            super().learn(row, derivative)


class FadingONSExpert(ONSExpert):
    discount: float

    def learn(self, row: Row, derivative: Floats) -> None:
        if row.weight > 0:
            self.matrix = faded(self.matrix, self.discount, self.settings.eps)
            super().learn(row, derivative)


class DiscountedOGD(Discounted):
    """OGD with the rate 1 / (strong_convexity age), where the age fades."""

    def __init__(
        self,
        loss: Loss,
        dim: int,
        *,
        strong_convexity: float,
        discount: float | Sequence[float],
        zeta: float | None = None,
        domain: Domain | None = None,
        delay: int = 0,
        on_missing: Literal["raise", "skip"] = "raise",
        memory_limit: int = 2**31,
    ) -> None:
        self.strong_convexity = checks.positive("strong_convexity", strong_convexity)
        self._ogd = OGD(strong_convexity=strong_convexity)
        self._set_discount(discount, zeta)
        super().__init__(Composition(self._ogd, loss, dim, domain), delay, on_missing, memory_limit)

    def _fading_expert(self, discount: float) -> Expert:
        expert = FadingOGDExpert(self._ogd, self._cold_start, self.domain)
        expert.discount = discount
        return expert


class DiscountedONS(Discounted):
    """ONS whose matrix fades."""

    def __init__(
        self,
        loss: Loss,
        dim: int,
        *,
        gamma: float,
        eps: float,
        discount: float | Sequence[float],
        zeta: float | None = None,
        domain: Domain | None = None,
        delay: int = 0,
        on_missing: Literal["raise", "skip"] = "raise",
        memory_limit: int = 2**31,
    ) -> None:
        self._ons = ONS(gamma=gamma, eps=eps)
        self.gamma, self.eps = self._ons.gamma, self._ons.eps
        self._set_discount(discount, zeta)
        super().__init__(Composition(self._ons, loss, dim, domain), delay, on_missing, memory_limit)

    def _fading_expert(self, discount: float) -> Expert:
        expert = FadingONSExpert(self._ons, self._cold_start, self.domain)
        expert.discount = discount
        return expert
