from collections.abc import Callable, Iterable
from typing import Any, Final, NamedTuple, TypeVar, final

from numpy.typing import ArrayLike
from typing_extensions import Never, disjoint_base

from .._base.typing import Bools, Floats, Ints
from .core import Mixer, Predictor, Store

_Answer = TypeVar("_Answer")

@final
class Inspector:
    def __init__(self, mixer: Mixer, on_missing: str) -> None: ...

@final
class Delayed(Predictor):
    def __init__(self, inner: Predictor, delay: int, inspector: Inspector) -> None: ...

@final
class Records:
    fields: Final[dict[str, Any]]
    def __init__(self, *args: Never, **kwargs: Never) -> None: ...

RECORDS: tuple[str, ...]

class RowShape(NamedTuple):
    inputs: int
    observed: int
    outputs: int

class Reading(NamedTuple):
    kind: int
    now: float
    rows: int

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
    records: Final[Records | None]
    def __init__(
        self,
        x: Floats | None,
        y: Floats | None = None,
        weights: Floats | None = None,
        record: Iterable[str] = (),
        every: int = 1,
    ) -> None: ...
    def ask_for_reports(self, level: float) -> None: ...
    def set_times(self, time: Floats | Ints, known_at: Floats | Ints, kind: int) -> None: ...
    def set_slots(self, has_row: Ints) -> None: ...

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
        where: Bools | None = None,
    ) -> None: ...
    def run(self, copies: Copies, keys: list[Any] | None = None) -> None: ...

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
        mixer: Mixer | None = None,
        predictor: Predictor | None = None,
        inspector: Inspector | None = None,
        state: dict[str, Floats] | None = None,
    ) -> None: ...
    def _has_first_state(self) -> bool: ...
    def _bytes_after(self, more: int) -> float: ...
    def _bytes_to_wait(self, rows: int) -> float: ...
    def _read_clock(self) -> Reading: ...
    _keeps_time: Final[bool]
    def _run(self, batch: Batch) -> None: ...
    def _dump(self, *names: str) -> dict[str, Floats]: ...
    def _reaching_over_absent(self) -> Model: ...
    def _forecast(self, level: float) -> tuple[Floats, Floats]: ...
    def _read_coef(self) -> tuple[float, Floats]: ...
    def _read_covariance(self) -> Floats: ...
    def _read_stds(self, rows: Floats) -> Floats: ...
    def _read_experts(self) -> tuple[Ints, Floats, float]: ...
    def _read_expert_coef(self) -> Floats: ...
    def _predict_by_expert(self, x: ArrayLike = ...) -> Floats: ...

class TicketModel(Model):
    def issue(self, ticket: int, x: ArrayLike = ...) -> Any: ...
    def resolve(self, ticket: int, y: ArrayLike, weight: float = 1.0) -> None: ...
    def cancel(self, ticket: int) -> None: ...
    pending: Final[list[int]]

__pyx_capi__: dict[str, object]

def native_addresses() -> tuple[int, int, int, int]: ...
def numba_addresses() -> tuple[int, int]: ...
def take_failure() -> BaseException: ...
def factorized(keys: list[Any]) -> tuple[list[Any], Ints]: ...

@disjoint_base
class Copies:
    count: Final[int]
    def reset(self, mask: Bools) -> bool: ...

@final
class SeparateCopies(Copies):
    def __init__(self, models: Iterable[Model], limit: Store | None = None) -> None: ...
    def allow_for(self, extra: float) -> None: ...

@disjoint_base
class Bank(Guarded):
    _copies: Final[Copies]  # or None, until they are installed
    def predict(self, X: ArrayLike = ...) -> Floats: ...
    def update(
        self,
        X: ArrayLike = ...,
        y: ArrayLike = ...,
        *,
        weight: ArrayLike = 1.0,
        where: ArrayLike | None = None,
    ) -> None: ...
    def step(
        self,
        X: ArrayLike = ...,
        y: ArrayLike = ...,
        *,
        weight: ArrayLike = 1.0,
        where: ArrayLike | None = None,
    ) -> Floats: ...
    def _install(self, copies: Copies) -> None: ...
    def _run(self, batch: BankBatch) -> None: ...
    def _try_reset(self, where: object) -> bool: ...
    def _read_coef(self) -> Floats | None: ...
    def _read(self, name: str) -> dict[str, Floats] | None: ...
    def _ask(self, rows: Floats, asks_variance: bool) -> Floats: ...
    def _alone(self, function: Callable[..., _Answer], *arguments: Any) -> _Answer: ...
