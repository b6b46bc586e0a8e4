"""Follow-the-Leading-History, its pruned form, and a base learner on its own."""

import copy
import dataclasses
import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

from .._base import checks
from .._base.typing import Floats
from .._models.result import Experts
from .._parts.composition import Composition
from .._parts.custom_learner import CustomLearner
from .._parts.domains import Domain, Simplex
from .._parts.kernel_learners import KAWV, KRR, PKAWV
from .._parts.learners import OGD, ONS, VAW, InvariantONS, Learner, PortfolioONS, Ridge
from .._parts.losses import Custom, Logistic, LogWealth, Loss
from ._custom import CustomExpert
from ._experts import Expert, InvariantExpert, OGDExpert, ONSExpert, PortfolioExpert
from ._least_squares import KernelExpert, NystromFeatures, RidgeExpert, TaylorFeatures
from ._losses import curvature_of, evaluate, loss_of, sigmoid
from ._model import Model
from ._projections import nearest
from ._rows import Row, refuse

_LARGEST_LOSS = 1e150
_ERROR_MEMORY = 0.99
_LEAST_MEAN_ERROR = 1e-100
_NEGLIGIBLE = -64.0  # the logarithm of a share that counts as 0
_FIRST_EXPERTS = 64  # whose divergence is always an error


@dataclasses.dataclass
class Member:
    """An expert in the pool. Its weight is kept as a logarithm, which cannot underflow."""

    born: int
    expert: Expert
    log_weight: float


class Composed(Model):
    """A pool of experts that run one learner. The model plays the weighted mean of their plays."""

    def __init__(
        self,
        settings: Composition,
        delay: int,
        on_missing: Literal["raise", "skip"],
        memory_limit: int,
        intervals: bool = False,
    ) -> None:
        self.learner, self.loss, self.domain = settings.learner, settings.loss, settings.domain
        self.memory_limit = int(checks.number("memory_limit", memory_limit, 1))
        self._has_features = self.loss._has_features
        self._intervals = self.loss._checked_intervals(intervals, settings.dim)
        super().__init__(settings.dim, delay=delay, on_missing=on_missing)

    def _start(self, dim: int) -> None:
        self._features: TaylorFeatures | NystromFeatures | None = None
        if isinstance(self.learner, PKAWV):
            is_taylor = self.learner.landmarks is None
            self._features = (
                TaylorFeatures(self.learner, dim) if is_taylor else NystromFeatures(self.learner)
            )
            dim = len(self._features)
        domain = Simplex() if isinstance(self.learner, PortfolioONS) else self.domain
        self._cold_start = nearest(domain, np.zeros(dim))
        self._pool = [Member(1, self._new_expert(self._cold_start), 0.0)]

    def _new_expert(self, start: Floats) -> Expert:
        match learner := self.learner:
            case OGD():
                return OGDExpert(learner, start, self.domain)
            case ONS():
                return ONSExpert(learner, start, self.domain)
            case InvariantONS():
                curvature = learner.curvature or curvature_of(self.loss, learner.bound)
                return InvariantExpert(learner, start, curvature)
            case PortfolioONS():
                return PortfolioExpert(learner, start)
            case Ridge() | VAW() | PKAWV():
                return RidgeExpert(learner, start)
            case KRR() | KAWV():
                return KernelExpert(learner, len(start))
            case CustomLearner():
                is_logistic = isinstance(self.loss, Logistic)
                return CustomExpert(learner.factory(), self._has_features, is_logistic)
        raise NotImplementedError(f"{learner!r} has no twin")

    def _play(self, x: Floats) -> Floats:
        return self._mix(self._plays(self._mapped(x)))

    def _learn(self, row: Row) -> float:
        row = row._replace(x=self._mapped(row.x))
        plays = self._plays(row.x)
        own_loss, losses, derivatives = evaluate(self.loss, self._mix(plays), plays, row.y)
        if diverged := np.flatnonzero(~(np.abs(losses) <= _LARGEST_LOSS)).tolist():
            self._drop(diverged)
            return self._learn(row)
        if row.weight > 0:
            # Copies learn, so that a user's kernel that fails halfway leaves the pool as it was.
            pool = [Member(old.born, copy.copy(old.expert), old.log_weight) for old in self._pool]
            for member, derivative in zip(pool, derivatives, strict=True):
                member.expert.learn(row, derivative)
            self._pool = pool
        self._renew_pool(row, own_loss, losses)
        return own_loss

    def _drop(self, diverged: list[int]) -> None:
        """Go on without the experts at these places in the pool, or raise."""
        raise FloatingPointError(
            f"an expert diverged in round {self.rounds + 1}: "
            "take smaller steps, scale the data or give a domain"
        )

    def _renew_pool(self, row: Row, own_loss: float, losses: Floats) -> None:
        """Change the weights and the membership of the pool at the end of a round."""

    def _mapped(self, x: Floats) -> Floats:
        return x if self._features is None else self._features(x)

    def _plays(self, x: Floats) -> Floats:
        return np.array([member.expert.play(x) for member in self._pool])

    def _mix(self, plays: Floats) -> Floats:
        return self._weights() @ plays

    def _log_weights(self) -> Floats:
        """Return the logarithms of the weights, normalised to sum to 1."""
        log_weights = np.array([member.log_weight for member in self._pool])
        log_weights -= log_weights.max()
        return np.asarray(log_weights - _log_sum_exp(log_weights))

    def _weights(self) -> Floats:
        return np.exp(self._log_weights())

    def _loss(self, play: Floats, y: Floats) -> float:
        return loss_of(self.loss, play, y)

    def _link(self, play: Floats) -> Floats:
        return sigmoid(play) if isinstance(self.loss, Logistic) else play

    def _label_width(self) -> int | None:
        observed = self.loss.observed if isinstance(self.loss, Custom) else None
        return observed or super()._label_width()

    def _check_labels(self, labels: Floats) -> None:
        if isinstance(self.loss, Logistic):
            refuse((labels != 0) & (labels != 1) & ~np.isnan(labels), "y is neither 0 nor 1")
        if isinstance(self.loss, LogWealth):
            refuse(labels < 0, "a price relative is negative")
            refuse(labels.max(axis=1, keepdims=True) == 0, "all price relatives are 0")

    def _recordable(self) -> Sequence[str]:
        is_parametric = not isinstance(self.learner, KRR | KAWV | CustomLearner)
        return super()._recordable() if is_parametric else ("window", "weights")

    def experts(self) -> Experts:
        """Return the live experts, oldest first."""
        return Experts(np.array([member.born for member in self._pool], np.int64), self._weights())

    @property
    def coef(self) -> Floats:
        """The weighted mean of the experts' points, or of their dual coefficients."""
        return self._weights() @ self._expert_points()

    def _expert_points(self) -> Floats:
        points = [member.expert.point for member in self._pool]
        # A younger kernel expert has no coefficient for the rows that came before it.
        padded = np.zeros((len(points), len(points[0])))
        for row, point in zip(padded, points, strict=True):
            row[len(row) - len(point) :] = point
        return padded

    def _expert_plays(self, x: Floats) -> Floats:
        return self._plays(self._mapped(x))

    @property
    def log_det(self) -> float:
        """ln det(I + K / reg) over the oldest expert's rows, for `KRR` and `KAWV`."""
        oldest = self._pool[0].expert
        if not isinstance(oldest, KernelExpert):
            raise AttributeError(f"log_det is for KRR and KAWV, not {self.learner!r}")
        return oldest.log_det()


class Single(Composed):
    """One base learner, and no mixture."""

    def __init__(
        self,
        learner: Learner,
        loss: Loss,
        dim: int,
        *,
        domain: Domain | None = None,
        delay: int = 0,
        on_missing: Literal["raise", "skip"] = "raise",
        intervals: bool = False,
        memory_limit: int = 2**31,
    ) -> None:
        super().__init__(
            Composition(learner, loss, dim, domain), delay, on_missing, memory_limit, intervals
        )


class FLH(Composed):
    """Follow-the-Leading-History (Hazan and Seshadhri): a new expert joins in every round.

    Every expert learns every row. `lazy` only says what becomes of a weightless one that diverges.
    """

    def __init__(
        self,
        learner: Learner,
        loss: Loss,
        dim: int,
        *,
        domain: Domain | None = None,
        zeta: float | Literal["auto"] = "auto",
        warm_start: bool = False,
        vovk_bound: float | None = None,
        lazy: bool = True,
        delay: int = 0,
        on_missing: Literal["raise", "skip"] = "raise",
        intervals: bool = False,
        memory_limit: int = 2**31,
    ) -> None:
        settings = Composition(learner, loss, dim, domain, zeta, warm_start, vovk_bound)
        if settings.zeta is None:
            raise TypeError('zeta must be a positive number or "auto", not None')
        self.zeta, self.warm_start = settings.zeta, settings.warm_start
        self.vovk_bound = settings.vovk_bound
        self.lazy = checks.flag("lazy", lazy)
        self._drops = self.lazy and settings.can_sleep
        super().__init__(settings, delay, on_missing, memory_limit, intervals)

    def _start(self, dim: int) -> None:
        super()._start(dim)
        self._error_count = self._mean_error = 0.0

    def _renew_pool(self, row: Row, own_loss: float, losses: Floats) -> None:
        t = self.rounds + 1
        if t > 1 and row.weight > 0 and math.isfinite(own_loss):
            self._error_count = _ERROR_MEMORY * self._error_count + row.weight
            share = row.weight / self._error_count
            self._mean_error += share * (own_loss / len(row.y) - self._mean_error)

        log_weights = self._log_weights() - self._rate() * row.weight * losses
        self._set_log_weights(log_weights - log_weights.max())
        self._set_log_weights(self._log_weights())
        self._retire(t)
        # Weights of 1 for the pool and 1/t for the newborn are the paper's t/(t+1) and 1/(t+1).
        start = self.coef if self.warm_start else self._cold_start
        self._pool.append(Member(t + 1, self._new_expert(start), -math.log(t)))

    def _drop(self, diverged: list[int]) -> None:
        has_weight = self._log_weights()[diverged] > _NEGLIGIBLE
        if not self._drops or diverged[0] < _FIRST_EXPERTS or has_weight.any():
            super()._drop(diverged)
        for place in diverged:
            expert = self._new_expert(self._cold_start)
            self._pool[place] = Member(self._pool[place].born, expert, -math.inf)

    def _retire(self, t: int) -> None:
        """Remove the experts whose last round was t. FLH keeps them all."""

    def _set_log_weights(self, log_weights: Floats) -> None:
        for member, log_weight in zip(self._pool, log_weights.tolist(), strict=True):
            member.log_weight = log_weight

    def _rate(self) -> float:
        """Return the zeta of this round."""
        if self.zeta != "auto":
            return self.zeta
        if self.vovk_bound is not None:
            return 1 / (2 * self.vovk_bound**2)
        if isinstance(self.loss, Logistic | LogWealth):
            return 1.0
        return 0.0 if self._mean_error < _LEAST_MEAN_ERROR else 1 / (2 * self._mean_error)

    def _mix(self, plays: Floats) -> Floats:
        if self.vovk_bound is None:
            return super()._mix(plays)
        # Vovk's rule: compare the mixture's losses for the two extreme labels.
        bound, zeta, scores = self.vovk_bound, self._rate(), plays[:, 0]
        if_highest = _log_sum_exp(self._log_weights() - zeta * (scores - bound) ** 2)
        if_lowest = _log_sum_exp(self._log_weights() - zeta * (scores + bound) ** 2)
        return np.array([(if_highest - if_lowest) / (4 * bound * zeta)])


class AFLH(FLH):
    """FLH with O(log t) experts: expert i plays until round i + 4 lowbit(i) + 1.

    Then its weight is dropped, or with `retire="hand_over"` given to expert i + lowbit(i).
    """

    def __init__(
        self,
        learner: Learner,
        loss: Loss,
        dim: int,
        *,
        domain: Domain | None = None,
        zeta: float | Literal["auto"] = "auto",
        warm_start: bool = False,
        retire: Literal["drop", "hand_over"] = "drop",
        vovk_bound: float | None = None,
        delay: int = 0,
        on_missing: Literal["raise", "skip"] = "raise",
        intervals: bool = False,
        memory_limit: int = 2**31,
    ) -> None:
        self.retire = checks.choice("retire", retire, ("drop", "hand_over"))
        super().__init__(
            learner,
            loss,
            dim,
            domain=domain,
            zeta=zeta,
            warm_start=warm_start,
            vovk_bound=vovk_bound,
            lazy=False,
            delay=delay,
            on_missing=on_missing,
            intervals=intervals,
            memory_limit=memory_limit,
        )

    def _retire(self, t: int) -> None:
        pool = {member.born: member for member in self._pool}
        for i in [i for i in pool if i + 4 * _lowbit(i) + 1 == t]:
            retired = pool.pop(i)
            if self.retire == "hand_over":
                heir = pool[i + _lowbit(i)]
                heir.log_weight = float(np.logaddexp(heir.log_weight, retired.log_weight))
        self._pool = list(pool.values())


def _lowbit(i: int) -> int:
    """Return the largest power of two that divides i."""
    return i & -i


def _log_sum_exp(values: Floats) -> float:
    return float(np.logaddexp.reduce(values))
