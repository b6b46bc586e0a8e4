"""What a bank and a panel both do with the models that they hold."""

import os
from collections.abc import Iterable, Sequence

from .._base import checks
from .._models.model import Model
from .._parts.custom_learner import CustomLearner
from .._parts.losses import Custom, CustomScore
from .._parts.part import Part

# Starting a thread for fewer rows, counted over all copies, can cost more than it saves.
_ROWS_PER_THREAD = 20_000


def require_model(model: object, holder: str) -> Model:
    if not isinstance(model, Model):
        raise TypeError(f"a {holder} needs a model such as Regressor(3), not {model!r:.80}")
    return model if issubclass(type(model), Model) else model.copy()  # a bank's copy in lanes


def alike(models: list[Model]) -> list[Model]:
    """Return a bank's models, if the same arrays can feed them all."""
    if not models:
        raise ValueError("a bank needs at least one model")
    require_same("whether they have features", [model._has_features for model in models])
    require_same("the shape of a row", [model._row_shape for model in models if model._row_shape])
    return models


def require_same(subject: str, values: Iterable[object], who: str = "a bank's models") -> None:
    if len(distinct := list(dict.fromkeys(values))) > 1:
        raise ValueError(f"{who} differ in {subject}: {distinct[0]} and {distinct[1]}")


def usable_cpus() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_count(threads: int | None, rows: int, models: Sequence[Model]) -> int:
    if threads is not None:
        return min(checks.count("threads", threads), max(rows, 1))
    count = min(usable_cpus(), 1 + rows // _ROWS_PER_THREAD)
    return 1 if count > 1 and any(map(_calls_python, models)) else count


def _calls_python(model: Model) -> bool:
    """Threads would only wait for each other's turn with the GIL."""
    learner, loss = model.settings.get("learner"), model.settings.get("loss")
    return (
        isinstance(learner, CustomLearner)
        or isinstance(loss, Custom | CustomScore)
        or not isinstance(getattr(learner, "kernel", None), Part | None)
    )
