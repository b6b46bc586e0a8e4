"""Names that are added to a class after its release, which a user's subclass may already have."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")

_ADDED_TO_MODELS = (
    "expert_coef",
    "expert_intercept",
    "expert_predictions",
    "forecast",
    "interval",
    "last_change",
    "settings",
)


class overridable(Generic[Value]):
    """A `property` that gives way to an attribute of the same name, which a user may have set."""

    def __init__(self, read: Callable[[Any], Value]) -> None:
        self._read, self.__doc__ = read, read.__doc__

    def __get__(self, instance: object, owner: type) -> Value:
        if instance is not None:
            return self._read(instance)
        if not _is_ours(owner):  # A dataclass would take this object for its field's default.
            raise AttributeError(f"{self._read.__name__} belongs to a model, not to its class")
        return self  # type: ignore[return-value]


def prefer_mixins(model_class: type) -> None:
    """Let a user's base class keep an added name, even if it is listed after ours."""
    theirs = [base for base in model_class.__mro__ if not _is_ours(base)]
    for name in _ADDED_TO_MODELS:
        if owner := next((base for base in theirs if name in vars(base)), None):
            first = next(base for base in model_class.__mro__ if name in vars(base))
            if first is not owner:
                setattr(model_class, name, vars(owner)[name])


def _is_ours(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "fastflh"
