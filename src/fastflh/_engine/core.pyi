from contextvars import ContextVar
from typing import Final, final

from typing_extensions import disjoint_base

from .._base.typing import Ints

def supported() -> list[str]: ...

loading_allowance: ContextVar[float]

@final
class Store:
    alternative: str
    limit: Final[float]
    used: Final[float]
    capacity: Final[int]
    def __init__(self, limit: float, alternative: str) -> None: ...
    def check(self, extra: int, subject: str = ..., alternative: str | None = None) -> None: ...

@disjoint_base
class Predictor:
    store: Final[Store]
    shape: Final[dict[str, int]]

@disjoint_base
class Mixer(Predictor):
    has_covariance: Final[bool]
    has_lanes: Final[bool]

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
