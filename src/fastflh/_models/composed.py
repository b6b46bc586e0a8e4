"""The papers' algorithms, composed from a learner, a loss and a domain."""

from typing import Any, Literal, TypeAlias, cast

from .._base import checks
from .._engine import core, simd
from .._parts.composition import Composition
from .._parts.domains import Domain
from .._parts.kernel_learners import KAWV, KRR
from .._parts.learners import Learner, PoolPlan
from .._parts.losses import Loss
from .model import DEFAULT_MEMORY_LIMIT, Model, OnMissing

EngineParts: TypeAlias = tuple[core.Schedule, simd.Pool, simd.Loss, simd.Weights]


class Assembled(Model):
    """A choice of schedule, pool, loss and weights. It adds no intercept and scales nothing."""

    _from_composition: tuple[str, ...] = ("loss", "dim", "domain")  # settings that it has checked
    _library_attributes = (*Model._library_attributes, "_composition", "_has_features")

    def __init__(self, composition: Composition, memory_limit: int, **settings: Any) -> None:
        self._composition, self._has_features = composition, composition.loss._has_features
        checked = {name: getattr(composition, name) for name in self._from_composition}
        super().__init__(**checked, memory_limit=memory_limit, **settings)

    def _assemble(self, store: core.Store, plan: PoolPlan, loss: simd.Loss) -> EngineParts:
        raise NotImplementedError

    def _build(self, store: core.Store, dim: int) -> core.Mixer:
        parts = self._composition
        domain = None if parts.domain is None else parts.domain._build(store, dim)
        lone, warm = self._settings.get("zeta") is None, parts.starts_warm
        plan = PoolPlan(parts.loss, dim, domain, lone, warm, isinstance(self, FLH))
        assembled = self._assemble(store, plan, parts.loss._build(store, dim))
        lazy = self._settings.get("lazy", False)
        return simd.new_mixture(store, *assembled, dim, warm, lazy)


class Composed(Assembled):
    """A model whose experts all use one learner."""

    _from_composition = tuple(Composition.__dataclass_fields__)
    _layer_settings = (*Assembled._layer_settings, "intervals")

    def __init__(
        self, composition: Composition, memory_limit: int, *, intervals: bool, **settings: Any
    ) -> None:
        intervals = composition.loss._checked_intervals(intervals, composition.dim)
        super().__init__(composition, memory_limit, intervals=intervals, **settings)

    @property
    def log_det(self) -> float:
        """For `KRR` and `KAWV`: ln det(I + K / reg) over the rows of the oldest live expert."""
        if not isinstance(self._composition.learner, KRR | KAWV):
            raise AttributeError("only models over KRR and KAWV have a log_det")
        state = self._dump("born", "log_det")
        return float(state["log_det"][state["born"].argmin(), 0])

    def _schedule(self) -> core.Schedule:
        raise NotImplementedError

    def _assemble(self, store: core.Store, plan: PoolPlan, loss: simd.Loss) -> EngineParts:
        pool = self._composition.learner._build(store, plan)
        return self._schedule(), pool, loss, self._weights(store, loss)

    def _weights(self, store: core.Store, loss: simd.Loss) -> simd.Weights:
        zeta, bound = self._composition.zeta, self._composition.vovk_bound
        if zeta is None:
            return simd.LoneWeight(store)
        if bound is not None:
            return simd.VovkWeights(store, 0.5 / bound**2 if zeta == "auto" else zeta, bound)
        if zeta != "auto":
            return simd.ExponentialWeights(store, zeta)
        relative, slows = self._composition.loss._relative_zeta, self._composition.loss._slows_zeta
        coordinates = None if relative is None else loss.observed
        return simd.ExponentialWeights(store, relative or 1.0, coordinates=coordinates, slows=slows)


class FLH(Composed):
    """Follow-the-Leading-History: start an expert every round, and play their weighted mean.

    After round t, each weight is multiplied by exp(-zeta loss), and the new expert gets
    1 / (t + 1) of the total. If the loss is zeta-exp-concave, the regret against any expert up to
    round s is at most ln(s) / zeta. Round t takes O(t) time and memory; `AFLH` takes O(log t).

    Args:
        learner: how each expert learns, such as `OGD(strong_convexity=2.0)`.
        loss: what it learns, such as `SquaredError()`.
        dim: the number of features, or without features the number of coordinates of a point.
        domain: where experts play. None is unconstrained.
        zeta: a number, or "auto", which has no regret guarantee. With m a fading mean of the
            model's loss per coordinate, "auto" is 1 / (2 m) for the squared losses, 1 / m for
            `Absolute` and `Pinball`, and 1 for `Logistic` and `LogWealth`. All but the last are
            divided by 1 + the number of rows that wait for their labels.
        warm_start: start each expert at the others' weighted mean. With False it starts at the
            feasible point nearest 0, as in the textbook. None is True for each learner that takes
            a warm start: all but `KRR`, `KAWV`, `InvariantONS` with `reg=0`, and `CustomLearner`.
        vovk_bound: a B with |y| <= B. Predictions under `SquaredError` are then combined by Vovk's
            aggregating rule, which allows zeta = 1 / (2 B^2), and that is what "auto" means.
        lazy: let an expert whose weight counts as 0 learn its rows only when that weight could
            matter again. The results are the same to the bit, and usually come much sooner, but a
            round that must catch up is slow. False makes every round take about the same time.
        delay: learn each row this many rows late.
        on_missing: "raise" refuses a row with NaN, and "skip" passes over it.
        intervals: learn how large the errors are, for `interval` and the intervals of `run`. The
            loss must be one of real labels.
        memory_limit: the bytes beyond which the model refuses to grow.

    Examples:
        The textbook algorithm:

        >>> mean = ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1
        >>> model = ff.FLH(*mean, zeta=1 / 8, warm_start=False)
        >>> model.run([1.0, 1.0, -1.0, -1.0]).predictions.round(3).tolist()
        [0.0, 0.5, 0.667, -0.239]
    """

    _alternative = "AFLH, which keeps O(log t) experts, or a smaller dimension"

    def __init__(
        self,
        learner: Learner,
        loss: Loss,
        dim: int,
        *,
        domain: Domain | None = None,
        zeta: float | Literal["auto"] = "auto",
        warm_start: bool | None = None,
        vovk_bound: float | None = None,
        lazy: bool = True,
        delay: int = 0,
        on_missing: OnMissing = "raise",
        intervals: bool = False,
        memory_limit: int = DEFAULT_MEMORY_LIMIT,
    ) -> None:
        parts = Composition(learner, loss, dim, domain, _given(zeta), warm_start, vovk_bound)
        lazy = checks.flag("lazy", lazy)
        super().__init__(
            parts, memory_limit, lazy=lazy, delay=delay, on_missing=on_missing, intervals=intervals
        )

    def _schedule(self) -> core.Schedule:
        return core.FullHistory()


class AFLH(Composed):
    """`FLH` in O(log t) time and memory a round: expert i plays until round i + 4 lowbit(i) + 1.

    At most 3 (log2(t) + 1) experts are alive, and the regret bound grows by a factor O(log t).
    `learner`, `loss`, `dim`, `domain`, `zeta`, `warm_start`, `vovk_bound`, `delay`, `on_missing`,
    `intervals` and `memory_limit` are as in `FLH`.

    Args:
        retire: "hand_over" gives a retiring expert's weight to expert i + lowbit(i). "drop", as
            in the textbook, spreads it over all the others, so the error jumps when the best
            expert retires.

    Examples:
        >>> model = ff.AFLH(ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1)
        >>> result = model.run([1.0] * 9)
        >>> model.experts().born.tolist()
        [2, 4, 5, 6, 7, 8, 9, 10]
    """

    def __init__(
        self,
        learner: Learner,
        loss: Loss,
        dim: int,
        *,
        domain: Domain | None = None,
        zeta: float | Literal["auto"] = "auto",
        warm_start: bool | None = None,
        retire: Literal["drop", "hand_over"] = "hand_over",
        vovk_bound: float | None = None,
        delay: int = 0,
        on_missing: OnMissing = "raise",
        intervals: bool = False,
        memory_limit: int = DEFAULT_MEMORY_LIMIT,
    ) -> None:
        parts = Composition(learner, loss, dim, domain, _given(zeta), warm_start, vovk_bound)
        retire = checks.choice("retire", retire, ("drop", "hand_over"))
        super().__init__(
            parts,
            memory_limit,
            retire=retire,
            delay=delay,
            on_missing=on_missing,
            intervals=intervals,
        )

    def _schedule(self) -> core.Schedule:
        return core.PrunedHistory(self._settings["retire"] == "hand_over")


class Single(Composed):
    """One learner, with no mixture: the baseline that `FLH` and `AFLH` improve on under drift.

    `learner`, `loss`, `dim`, `domain`, `delay`, `on_missing`, `intervals` and `memory_limit` are as
    in `FLH`.

    Examples:
        >>> model = ff.Single(ff.Ridge(reg=1e-9), ff.SquaredError(), 2)
        >>> result = model.run([[1, 0], [1, 1], [1, 2]], [1, 3, 5])
        >>> model.coef.round(6).tolist()
        [1.0, 2.0]
    """

    _from_composition = ("learner", "loss", "dim", "domain")

    def __init__(
        self,
        learner: Learner,
        loss: Loss,
        dim: int,
        *,
        domain: Domain | None = None,
        delay: int = 0,
        on_missing: OnMissing = "raise",
        intervals: bool = False,
        memory_limit: int = DEFAULT_MEMORY_LIMIT,
    ) -> None:
        parts = Composition(learner, loss, dim, domain)
        super().__init__(
            parts, memory_limit, delay=delay, on_missing=on_missing, intervals=intervals
        )

    def _schedule(self) -> core.Schedule:
        return core.FixedExperts()


def updates_made(model: Model) -> int:
    """Return how often an expert has learned one row, in a model whose experts can sleep."""
    return cast(simd.LazyFLH, model._mixer).updates


def _given(zeta: float | Literal["auto"] | None) -> float | Literal["auto"]:
    if zeta is None:
        raise TypeError('zeta must be a positive number or "auto", not None')
    return zeta
