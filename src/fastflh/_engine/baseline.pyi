# The code with vectors, whose interface is the same for every instruction set.

import enum
from collections.abc import Callable
from typing import Final, final

from numpy.typing import ArrayLike
from typing_extensions import Never, disjoint_base

from .._base.typing import Floats, Ints
from .core import Mixer, Predictor, Schedule, Store
from .drive import Copies

is_fallback: bool

# Weighting rules

@disjoint_base
class Weights:
    def __init__(self, store: Store) -> None: ...

@final
class LoneWeight(Weights): ...

@disjoint_base
class ExponentialWeights(Weights):
    def __init__(
        self,
        store: Store,
        zeta: float,
        prior: ArrayLike = ...,
        coordinates: int | None = None,
        slows: bool = False,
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
    def __init__(self, *args: Never, **kwargs: Never) -> None: ...

@final
class SquaredError(Loss):
    def __init__(self, *args: Never, **kwargs: Never) -> None: ...

@final
class Pinball(Loss):
    def __init__(self, below: float, above: float) -> None: ...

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

@final
class WidePortfolioONS(Pool):
    def __init__(self, store: Store, size: int, beta: float, delta: float, eta: float) -> None: ...

@final
class Ridge(Pool):
    def __init__(
        self,
        store: Store,
        size: int,
        reg: float,
        clip: float | None,
        lone: bool,
        nested: bool,
        forget: float,
    ) -> None: ...

@final
class VAW(Pool):
    def __init__(
        self,
        store: Store,
        size: int,
        reg: float,
        clip: float | None,
        lone: bool,
        nested: bool,
        warm: bool,
        features: FeatureMap | None = None,
    ) -> None: ...

@disjoint_base
class KernelPool(Pool):
    def __init__(
        self, store: Store, kernel: Kernel, reg: float, clip: float | None, shrinks: bool
    ) -> None: ...

@final
class ExactKernel(KernelPool): ...

@final
class NestedKernel(KernelPool): ...

@final
class CustomPool(Pool):
    def __init__(self, store: Store, size: int, factory: Callable[[], object]) -> None: ...

# Mixers

def new_mixture(
    store: Store,
    schedule: Schedule,
    pool: Pool,
    loss: Loss,
    weights: Weights,
    dim: int,
    warm_start: bool,
    lazy: bool,
) -> Mixer: ...

@final
class LazyFLH(Mixer):
    updates: Final[int]
    def __init__(self, *args: Never, **kwargs: Never) -> None: ...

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
        min_window: int,
        is_nonlinear: bool = False,
    ) -> None: ...

# Wrappers

@final
class Seasonal(Predictor):
    def __init__(self, inner: Predictor, season: int) -> None: ...

@final
class Alarms(Predictor):
    def __init__(self, inner: Predictor, seasonal: Seasonal | None) -> None: ...

@final
class Imputing(Predictor):
    def __init__(self, inner: Predictor) -> None: ...

@final
class Intervals(Predictor):
    def __init__(
        self, inner: Predictor, mixer: Mixer, imputed: int, seasonal: Seasonal | None
    ) -> None: ...

@final
class Horizon(Predictor):
    def __init__(
        self,
        first: Predictor,
        horizon: int,
        leader: Mixer,
        delay: int,
        stack: Callable[[Predictor], Predictor],
    ) -> None: ...

@final
class LaneCopies(Copies):
    def __init__(
        self,
        store: Store,
        make_mixture: Callable[[], Mixer],
        count: int,
        delay: int,
        on_missing: str,
    ) -> None: ...
    def load(
        self, places: Ints, state: dict[str, Floats], settings: list[float] | None = None
    ) -> None: ...
    def dump(self, places: Ints) -> dict[str, Floats]: ...
    def expert_counts(self) -> Ints: ...
    def take(self, source: LaneCopies, places: Ints) -> None: ...
    def set_clock(self) -> None: ...
    def covariances(self) -> Floats: ...

def lane_settings(model: Mixer, delay: int) -> tuple[list[float], int | None]: ...
