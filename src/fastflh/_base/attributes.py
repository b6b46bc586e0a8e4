"""Attributes that are added to a class after its release."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")


class overridable(Generic[Value]):
    """A `property` that gives way to an attribute of the same name, which a user may have set."""

    def __init__(self, read: Callable[[Any], Value]) -> None:
        self._read, self.__doc__ = read, read.__doc__

    def __get__(self, instance: object, owner: type | None = None) -> Value:
        return self if instance is None else self._read(instance)  # type: ignore[return-value]
