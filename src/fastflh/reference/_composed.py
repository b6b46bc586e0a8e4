"""Follow-the-Leading-History, its pruned form, and a base learner on its own."""

import copy
import dataclasses
import math
from typing import Any, cast

import numpy as np

from .._base.typing import Floats
from .._models import composed
from .._models.result import Experts
from .._parts.custom_learner import CustomLearner
from .._parts.domains import Simplex
from .._parts.kernel_learners import KAWV, KRR, PKAWV
from .._parts.learners import OGD, ONS, VAW, InvariantONS, PortfolioONS, Ridge
from .._parts.losses import (
    Logistic,
    LogWealth,
    Loss,
    PiecewiseLinear,
    SquaredDistance,
    SquaredError,
)
from ._custom import CustomExpert
from ._experts import Expert, InvariantExpert, OGDExpert, ONSExpert, PortfolioExpert
from ._least_squares import KernelExpert, NystromFeatures, RidgeExpert, TaylorFeatures
from ._losses import curvature_of, evaluate
from ._model import Model
from ._projections import nearest
from ._rows import Row
from ._uncertainty import Noise, covariance_of, pooled_variance

_LARGEST_LOSS = 1e150
_ERROR_MEMORY = 0.99
_LEAST_MEAN_ERROR = 1e-100
_LARGEST_ERROR = 25.0  # in mean errors
_NEGLIGIBLE = -64.0  # the logarithm of a share that counts as 0
_FIRST_EXPERTS = 64  # whose divergence is always an error


@dataclasses.dataclass
class Member:
    """An expert in the pool. Its weight is kept as a logarithm, which cannot underflow."""

    born: int
    expert: Expert
    log_weight: float = 0.0


class Composed(Model):
    """A pool of experts that run one learner. The model plays the weighted mean of their plays."""

    _adds_experts = False

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for member in () if "_settings" in state else self._pool:  # Old pickles have no noise.
            if isinstance(expert := member.expert, RidgeExpert):
                expert.noise = Noise.blank(len(expert.point), self.rounds + 1 - member.born)

    def _start(self, dim: int) -> None:
        learner = self._settings.get("learner")
        self._features: TaylorFeatures | NystromFeatures | None = None
        if isinstance(learner, PKAWV):
            is_taylor = learner.landmarks is None
            self._features = TaylorFeatures(learner, dim) if is_taylor else NystromFeatures(learner)
            dim = len(self._features)
        domain = Simplex() if isinstance(learner, PortfolioONS) else self._settings["domain"]
        self._cold_start = nearest(domain, np.zeros(dim))
        self._error_count = self._mean_error = 0.0
        self._pool = self._first_pool()

    def _first_pool(self) -> list[Member]:
        return [Member(1, self._new_expert(self._cold_start))]

    def _learn(self, row: Row) -> None:
        """Run round t. The numbers are those of the steps in `_figure_1.py`."""
        t, mapped = self.rounds + 1, row._replace(x=self._mapped(row.x))

        # 2. Every expert plays, and the model plays their mixture.
        plays = self._expert_plays(row.x)
        own_loss, losses, derivatives = evaluate(self._loss, self._mix(plays), plays, row.y)
        if diverged := np.flatnonzero(~(np.abs(losses) <= _LARGEST_LOSS)).tolist():
            self._drop(diverged)
            self._learn(row)
            return

        # Copies learn, so that a user's kernel that fails halfway leaves the pool as it was.
        experts = [copy.copy(member.expert) for member in self._pool]
        if row.weight > 0:
            for expert, derivative in zip(experts, derivatives, strict=True):
                expert.learn(mapped, derivative)

        # 3. Each weight is multiplied by exp(-zeta loss).
        mean_error = 0.0
        if self._settings.get("zeta") == "auto" and t > 1:
            mean_error = self._track_error(own_loss / len(row.y), row.weight)
        zeta = self._zeta(mean_error, row.waiting)
        log_weights = _normalised(self._log_weights() - zeta * row.weight * losses)
        self._pool = list(map(Member, self.experts().born.tolist(), experts, log_weights.tolist()))

        # AFLH retires the expert whose last round this was.
        if retire := self._settings.get("retire"):
            self._pool = _pruned(self._pool, t, hand_over=retire == "hand_over")

        # 4. Weights of 1 for the pool and 1/t for the newborn are the paper's t/(t+1) and 1/(t+1).
        if self._adds_experts:
            self._pool.append(Member(t + 1, self._new_expert(self._next_start()), -math.log(t)))

    def _next_start(self) -> Floats:
        learner, is_warm = self._settings.get("learner"), self._settings["warm_start"]
        if is_warm is None:
            is_invariant = isinstance(learner, InvariantONS) and learner.reg == 0
            is_warm = not (is_invariant or isinstance(learner, KRR | KAWV | CustomLearner))
        return self.coef if is_warm else self._cold_start

    def _mix(self, plays: Floats) -> Floats:
        log_weights, bound = self._log_weights(), self._settings.get("vovk_bound")
        if bound is None:
            return np.asarray(np.exp(log_weights) @ plays)
        # Vovk's rule: compare the mixture's losses for the two extreme labels.
        zeta, scores = self._zeta(), plays[:, 0]
        if_highest = np.logaddexp.reduce(log_weights - zeta * (scores - bound) ** 2)
        if_lowest = np.logaddexp.reduce(log_weights - zeta * (scores + bound) ** 2)
        return np.array([(if_highest - if_lowest) / (4 * bound * zeta)])

    def _drop(self, diverged: list[int]) -> None:
        """Go on without the experts at these places, as lazy FLH does if they have no weight."""
        is_lazy = (
            self._settings.get("lazy", False)
            and isinstance(
                self._settings["loss"], SquaredError | PiecewiseLinear | SquaredDistance | Logistic
            )
            and isinstance(self._settings["learner"], OGD | ONS | InvariantONS | Ridge | VAW)
            and self._settings["vovk_bound"] is None
        )
        has_weight = self._log_weights()[diverged] > _NEGLIGIBLE
        if not is_lazy or diverged[0] < _FIRST_EXPERTS or has_weight.any():
            raise FloatingPointError(
                f"an expert diverged in round {self.rounds + 1}: "
                "take smaller steps, scale the data or give a domain"
            )
        for place in diverged:
            expert = self._new_expert(self._cold_start)
            self._pool[place] = Member(self._pool[place].born, expert, -math.inf)

    def _track_error(self, error: float, weight: float) -> float:
        """Return the fading mean with this error in it. Later rounds will count it as capped."""
        before = self._mean_error
        if not (weight > 0 and math.isfinite(error)):
            return before
        self._error_count = _ERROR_MEMORY * self._error_count + weight
        share = weight / self._error_count
        capped = error if before < _LEAST_MEAN_ERROR else min(error, _LARGEST_ERROR * before)
        self._mean_error += share * (capped - before)
        return before + share * (error - before)

    def _zeta(self, mean_error: float = 0.0, waiting: int = 0) -> float:
        """Return the rate of this round. A lone expert has none."""
        if (zeta := self._settings.get("zeta")) != "auto":
            return zeta or 0.0
        if bound := self._settings["vovk_bound"]:
            return float(1 / (2 * bound**2))
        slowing = 1 + waiting
        if isinstance(self._loss, Logistic | LogWealth):
            return 1 / slowing if isinstance(self._loss, Logistic) else 1.0
        if mean_error < _LEAST_MEAN_ERROR:
            return 0.0
        # The loss is then the log-likelihood of Laplace's law, or of the normal one.
        scale = mean_error * (1 if isinstance(self._loss, PiecewiseLinear) else 2)
        return 1 / (scale * slowing)

    def _new_expert(self, start: Floats) -> Expert:
        match learner := self._settings["learner"]:
            case OGD():
                return OGDExpert(learner, start, self._settings["domain"])
            case ONS():
                return ONSExpert(learner, start, self._settings["domain"])
            case InvariantONS():
                curvature = learner.curvature or curvature_of(self._loss, learner.bound)
                return InvariantExpert(learner, start, curvature)
            case PortfolioONS():
                return PortfolioExpert(learner, start)
            case Ridge() | VAW() | PKAWV():
                return RidgeExpert(learner, start)
            case KRR() | KAWV():
                return KernelExpert(learner, len(start))
            case CustomLearner():
                is_logistic = isinstance(self._loss, Logistic)
                return CustomExpert(learner.factory(), self._has_features, is_logistic)
        raise NotImplementedError(f"{learner!r} has no reference")

    @property
    def _loss(self) -> Loss:
        loss: Loss = self._settings["loss"]
        return loss

    def _mapped(self, x: Floats) -> Floats:
        return x if self._features is None else self._features(x)

    def _play(self, x: Floats) -> Floats:
        return self._mix(self._expert_plays(x))

    def _expert_plays(self, x: Floats) -> Floats:
        features = self._mapped(x)
        return np.array([member.expert.play(features) for member in self._pool])

    def _expert_points(self) -> Floats:
        points = [member.expert.point for member in self._pool]
        # A younger kernel expert has no coefficient for the rows that came before it.
        return np.array([np.r_[np.zeros(len(points[0]) - len(point)), point] for point in points])

    @property
    def _has_covariance(self) -> bool:
        return isinstance(self._settings.get("learner"), Ridge | VAW)

    def _covariance_of(self, rows: Floats, *, are_features: bool) -> Floats:
        shares, experts = self.experts().weight, [cast(RidgeExpert, m.expert) for m in self._pool]
        borrowed = pooled_variance(shares, experts)
        return covariance_of(rows, shares, experts, self._expert_points(), borrowed)

    def _log_weights(self) -> Floats:
        return _normalised(np.array([member.log_weight for member in self._pool]))

    def experts(self) -> Experts:
        """Return the live experts, oldest first."""
        born = np.array([member.born for member in self._pool], np.int64)
        return Experts(born, np.exp(self._log_weights()))

    @property
    def coef(self) -> Floats:
        """The weighted mean of the experts' points, or of their dual coefficients."""
        return self.experts().weight @ self._expert_points()

    @property
    def log_det(self) -> float:
        """ln det(I + K / reg) over the oldest expert's rows, for `KRR` and `KAWV`."""
        oldest = self._pool[0].expert
        if not isinstance(oldest, KernelExpert):
            raise AttributeError("only models over KRR and KAWV have a log_det")
        return oldest.log_det()


class Single(Composed, namesake=composed.Single):
    """One base learner, and no mixture."""


class FLH(Composed, namesake=composed.FLH):
    """Follow-the-Leading-History (Hazan and Seshadhri): a new expert joins in every round.

    Every expert learns every row. `lazy` only says what becomes of a weightless one that diverges.
    """

    _adds_experts = True


class AFLH(FLH, namesake=composed.AFLH):
    """FLH with O(log t) experts: expert i plays until round i + 4 lowbit(i) + 1.

    Then its weight is given to expert i + lowbit(i), or with `retire="drop"` dropped.
    """


def _pruned(pool: list[Member], t: int, *, hand_over: bool) -> list[Member]:
    alive = {member.born: member for member in pool}
    for i in list(alive):
        lowbit = i & -i  # the largest power of two that divides i
        if i + 4 * lowbit + 1 == t:
            retired = alive.pop(i)
            if hand_over:
                heir = alive[i + lowbit]
                heir.log_weight = float(np.logaddexp(heir.log_weight, retired.log_weight))
    return list(alive.values())


def _normalised(log_weights: Floats) -> Floats:
    """Return the logarithms of weights that are in the same ratios, and sum to 1."""
    log_weights = log_weights - log_weights.max()
    return np.asarray(log_weights - np.logaddexp.reduce(log_weights))
