"""Whether one model can take the state of another."""

from .._parts.learners import OGD, ONS, VAW, WIDE, Ridge
from .composed import FLH
from .model import Model

# A state means the same whatever these settings are, and whatever these learners' numbers are.
_FREE_SETTINGS = ("dim", "zeta", "warm_start", "retire", "lazy", "on_missing", "memory_limit")
_FREE_LEARNERS = (OGD, ONS, Ridge, VAW)


def require_same_kind(source: Model, model: Model) -> None:
    """Refuse to give one model's state to another, in which it would mean something else."""
    ours, theirs = _kind(model), _kind(source)
    for name, value in ours.items():
        if theirs.get(name) != value:
            raise ValueError(
                f"to= must be a model of the copies' kind, but its {name} is "
                f"{theirs.get(name)!r:.100}, and theirs is {value!r:.100}"
            )


def _kind(model: Model) -> dict[str, object]:
    kind = {"class": model._library_class().__name__, **model.settings}
    if isinstance(learner := kind.get("learner"), _FREE_LEARNERS):
        kind["learner"] = type(learner).__name__
    if isinstance(model, FLH) and isinstance(learner, Ridge | VAW):
        # Experts that share a factorisation must all have started from one matrix.
        kind["reg"] = learner.reg if model.settings["dim"] >= WIDE else None
    return {name: value for name, value in kind.items() if name not in _FREE_SETTINGS}
