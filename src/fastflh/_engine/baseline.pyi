# The engine's interface, which is the same for every instruction set.

import enum
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from typing import Any, Final, NamedTuple, final

from numpy.typing import ArrayLike
from typing_extensions import Never, disjoint_base

from .._base.typing import Floats, Ints

loading_allowance: ContextVar[float]

@final
class Store:
    alternative: str
    limit: Final[float]
    used: Final[float]
    capacity: Final[int]
    def __init__(self, limit: float, alternative: str) -> None: ...
    def check(self, extra: int, subject: str = ..., alternative: str | None = None) -> int: ...

# Schedules

@disjoint_base
class Schedule:
    def births(self, t: int) -> Ints: ...
    def count(self, t: int) -> int: ...

@final
class FixedExperts(Schedule):
    def __init__(self, experts: int = 1) -> None: ...

@final
class Restarts(Schedule):
    def __init__(self, period: int) -> None: ...

@final
class FullHistory(Schedule): ...

@final
class PrunedHistory(Schedule):
    def __init__(self, hand_over: bool = False, overtime: int = 1) -> None: ...

# Weighting rules

@disjoint_base
class Weights:
    def __init__(self, store: Store) -> None: ...

@final
class LoneWeight(Weights): ...

@disjoint_base
class ExponentialWeights(Weights):
    def __init__(
        self, store: Store, zeta: float, prior: ArrayLike = ..., coordinates: int | None = None
    ) -> None: ...

@final
class VovkWeights(ExponentialWeights):
    def __init__(self, store: Store, zeta: float, bound: float) -> None: ...

# Losses

@disjoint_base
class Loss:
    has_features: Final[bool]
    observed: Final[int]
    outputs: Final[int]
    def __init__(self, has_features: bool, observed: int = 1, outputs: int = 1) -> None: ...

@final
class SquaredError(Loss):
    def __init__(self, *args: Never, **kwargs: Never) -> None: ...

@final
class Logistic(Loss):
    def __init__(self, *args: Never, **kwargs: Never) -> None: ...

@final
class SquaredDistance(Loss):
    def __init__(self, dim: int) -> None: ...

@final
class LogWealth(Loss):
    def __init__(self, store: Store, dim: int) -> None: ...

@final
class Callback(Loss):
    def __init__(
        self,
        store: Store,
        function: Callable[..., object],
        has_features: bool,
        observed: int = 1,
        outputs: int = 1,
    ) -> None: ...

@final
class Surrogate(Loss):
    def __init__(
        self, store: Store, inner: Loss, curvature: float = 0.0, strong_convexity: float = 0.0
    ) -> None: ...

# Domains

@disjoint_base
class Domain:
    def __init__(self, size: int) -> None: ...

@final
class Ball(Domain):
    def __init__(self, size: int, radius: float) -> None: ...

@disjoint_base
class Box(Domain):
    def __init__(self, store: Store, size: int, low: ArrayLike, high: ArrayLike) -> None: ...

@final
class Simplex(Box):
    def __init__(self, store: Store, size: int) -> None: ...

# Kernels and feature maps

@disjoint_base
class Kernel:
    def __init__(self, dim: int) -> None: ...

@final
class Gaussian(Kernel):
    def __init__(self, dim: int, bandwidth: float) -> None: ...

@final
class Laplacian(Kernel):
    def __init__(self, dim: int, bandwidth: float) -> None: ...

@final
class Polynomial(Kernel):
    def __init__(self, dim: int, degree: int, offset: float) -> None: ...

@final
class KernelCallback(Kernel):
    def __init__(self, dim: int, function: Callable[..., object]) -> None: ...

@disjoint_base
class FeatureMap:
    size: Final[int]

@final
class TaylorFeatures(FeatureMap):
    def __init__(
        self, store: Store, dim: int, size: int, bandwidth: float, center: ArrayLike
    ) -> None: ...

@final
class NystromFeatures(FeatureMap):
    def __init__(self, store: Store, kernel: Kernel, landmarks: Floats) -> None: ...

# Pools

@disjoint_base
class Pool:
    size: Final[int]
    def __init__(
        self, store: Store, size: int, domain: Domain | None = None, limit: float | None = None
    ) -> None: ...

class Decay(enum.IntEnum):
    CONSTANT = 0
    ROOT_OF_AGE = 1
    AGE = 2

@final
class OGD(Pool):
    def __init__(
        self,
        store: Store,
        size: int,
        domain: Domain | None,
        step: ArrayLike,
        decay: Decay,
        forget: ArrayLike = 1.0,
    ) -> None: ...

@final
class ONS(Pool):
    def __init__(
        self,
        store: Store,
        size: int,
        domain: Domain | None,
        gamma: float,
        eps: float,
        lone: bool,
        forget: ArrayLike = 1.0,
    ) -> None: ...

@final
class InvariantONS(Pool):
    def __init__(
        self, store: Store, size: int, bound: float, curvature: float, reg: float, lone: bool
    ) -> None: ...

@final
class UnregularisedONS(Pool):
    def __init__(self, store: Store, size: int, bound: float, curvature: float) -> None: ...

@final
class PortfolioONS(Pool):
    def __init__(
        self, store: Store, size: int, beta: float, delta: float, eta: float, lone: bool
    ) -> None: ...

@disjoint_base
class LeastSquares(Pool):
    def __init__(
        self,
        store: Store,
        size: int,
        reg: float,
        clip: float | None,
        lone: bool,
        forget: float = 1.0,
    ) -> None: ...

@final
class Ridge(LeastSquares): ...

@final
class VAW(LeastSquares):
    def __init__(
        self,
        store: Store,
        size: int,
        reg: float,
        clip: float | None,
        lone: bool,
        features: FeatureMap | None = None,
    ) -> None: ...

@final
class ExactKernel(Pool):
    def __init__(
        self, store: Store, kernel: Kernel, reg: float, clip: float | None, shrinks: bool
    ) -> None: ...

# The round loop and the protocol

@disjoint_base
class Mixer:
    store: Final[Store]

@disjoint_base
class Mixture(Mixer):
    def __init__(
        self,
        store: Store,
        schedule: Schedule,
        pool: Pool,
        loss: Loss,
        weights: Weights,
        dim: int,
        warm_start: bool = False,
    ) -> None: ...

@final
class LazyFLH(Mixture):
    updates: Final[int]
    def __init__(
        self,
        store: Store,
        schedule: FullHistory,
        pool: Pool,
        loss: Loss,
        weights: ExponentialWeights,
        dim: int,
        warm_start: bool = False,
        lazy: bool = True,
    ) -> None: ...

@final
class CustomMixture(Mixture):
    def __init__(
        self,
        store: Store,
        schedule: Schedule,
        pool: Pool,
        loss: Loss,
        weights: Weights,
        dim: int,
        warm_start: bool,
        factory: Callable[[], object],
    ) -> None: ...

def fastest_mixture(
    store: Store,
    schedule: Schedule,
    pool: Pool,
    loss: Loss,
    weights: Weights,
    dim: int,
    warm_start: bool = False,
) -> Mixture: ...

@final
class Columns(Mixer):
    def __init__(self, store: Store, count: int, make_column: Callable[[Store], Mixer]) -> None: ...

@final
class ReadyRound(Mixer):
    def __init__(
        self,
        store: Store,
        loss: Loss,
        inputs: int,
        delay: int,
        min_window: int,
        is_nonlinear: bool = False,
    ) -> None: ...

@disjoint_base
class Record:
    fields: Final[dict[str, Any]]

RECORDS: dict[str, type[Record]]

class RowShape(NamedTuple):
    inputs: int
    observed: int
    outputs: int

@disjoint_base
class Job:
    progress: Callable[[int], object] | None
    done: Final[int]
    every: Final[int]
    blind: Final[int]
    started: Final[bool]
    predictions: Final[Floats]
    losses: Final[Floats]
    reports: Final[Floats]  # or None, unless they were asked for
    owners: Final[Ints | None]
    records: Final[list[Record]]
    def __init__(
        self,
        x: Floats | None,
        y: Floats | None = None,
        weights: Floats | None = None,
        record: Iterable[str] = (),
        every: int = 1,
    ) -> None: ...
    def ask_for_reports(self, level: float) -> None: ...

@final
class Batch(Job): ...

@final
class BankBatch(Job):
    def __init__(
        self,
        x: Floats | None,
        y: Floats | None,
        weights: Floats | None,
        record: Iterable[str],
        every: int,
        threads: int,
        owners: Ints | None = None,
    ) -> None: ...
    def run(self, copies: Copies, keys: list[Any] | None = None) -> None: ...

@final
class Options:
    def __init__(
        self,
        delay: int,
        on_missing: str,
        intervals: bool = False,
        changes: bool = False,
        season: int | None = None,
        horizon: int = 1,
    ) -> None: ...

@disjoint_base
class Guarded:
    _failure: Final[BaseException | None]

@disjoint_base
class Model(Guarded):
    def predict(self, x: ArrayLike = ...) -> Any: ...
    def interval(self, x: ArrayLike = ..., level: float = 0.9) -> tuple[Any, Any]: ...
    def update(self, x: ArrayLike = ..., y: ArrayLike = ..., *, weight: float = 1.0) -> None: ...
    def step(self, x: ArrayLike = ..., y: ArrayLike = ..., *, weight: float = 1.0) -> Any: ...
    rounds: Final[int]
    _mixer: Final[Mixer]
    _row_shape: Final[RowShape]  # or None, until the dimension is known
    def _install(
        self,
        make_mixer: Callable[[int], Mixer] | None,
        options: Options,
        state: dict[str, Floats] | None = None,
    ) -> None: ...
    def _has_first_state(self) -> bool: ...
    def _bytes_after(self, more: int) -> float: ...
    def _run(self, batch: Batch) -> None: ...
    def _dump(self, *names: str) -> dict[str, Floats]: ...
    def _forecast(self, level: float) -> tuple[Floats, Floats]: ...
    def _read_coef(self) -> tuple[float, Floats]: ...
    def _read_experts(self) -> tuple[Ints, Floats, float]: ...
    def _read_expert_coef(self) -> Floats: ...
    def _predict_by_expert(self, x: ArrayLike = ...) -> Floats: ...

def native_addresses() -> tuple[int, int, int, int]: ...
def factorized(keys: list[Any]) -> tuple[list[Any], Ints]: ...

@disjoint_base
class Copies:
    count: Final[int]

@final
class SeparateCopies(Copies):
    def __init__(self, models: Iterable[Model]) -> None: ...

@final
class LaneCopies(Copies):
    def __init__(
        self,
        store: Store,
        make_mixture: Callable[[], Mixer],
        count: int,
        delay: int,
        state: dict[str, Floats],
    ) -> None: ...

@disjoint_base
class Bank(Guarded):
    _copies: Final[Copies]  # or None, until they are installed
    def predict(self, X: ArrayLike = ...) -> Floats: ...
    def update(
        self, X: ArrayLike = ..., y: ArrayLike = ..., *, weight: ArrayLike = 1.0
    ) -> None: ...
    def step(
        self, X: ArrayLike = ..., y: ArrayLike = ..., *, weight: ArrayLike = 1.0
    ) -> Floats: ...
    def _install(self, copies: Copies) -> None: ...
    def _run(self, batch: BankBatch) -> None: ...
    def _read_coef(self) -> Floats | None: ...
    def _read(self, name: str) -> dict[str, Floats] | None: ...
    def _dump(self, first: int, stop: int) -> dict[str, Floats]: ...
