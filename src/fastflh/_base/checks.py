"""Checks of settings. Each returns the value in its plain type, or says what is wrong with it."""

import contextlib
import numbers
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

# These limits on data and settings leave the engine's products room below float64's own.
LARGEST = 1e30
SMALLEST = 1e-30

Choice = TypeVar("Choice")


def number(name: str, value: object, low: float = -LARGEST, high: float = LARGEST) -> float:
    """Return `value` as a float in [low, high]."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    with contextlib.suppress(OverflowError):
        if low <= float(value) <= high:
            return float(value)
    raise ValueError(f"{name} must be between {low:g} and {high:g}, not {value}")


def positive(name: str, value: object) -> float:
    return number(name, value, SMALLEST)


def non_negative(name: str, value: object) -> float:
    return 0.0 if number(name, value, 0.0) == 0 else positive(name, value)


def fraction(name: str, value: object) -> float:
    """Return `value` as a float in (0, 1]."""
    return number(name, value, SMALLEST, 1.0)


def probability(name: str, value: object) -> float:
    """Return `value` as a float in (0, 1)."""
    if not 0 < number(name, value) < 1:
        raise ValueError(f"{name} must be a probability between 0 and 1, such as 0.9, not {value}")
    return number(name, value)


def whole(name: str, value: object, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def count(name: str, value: object) -> int:
    return whole(name, value, 1)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: Choice, options: Sequence[Choice]) -> Choice:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be {' or '.join(map(repr, options))}, not {value!r}")
    return value


def function(name: str, value: object) -> object:
    if isinstance(value, type):
        raise TypeError(f"{name} is the class {value.__name__}; call it to make an instance")
    if not callable(value):
        raise TypeError(f"{name} must be callable, not {value!r}")
    return value


def coordinates(
    name: str, value: Any, check: Callable[[str, Any], float] = number
) -> float | tuple[float, ...]:
    """Return one number for all coordinates, or a tuple with one for each."""
    if np.ndim(value) == 0:
        return check(name, value)
    return tuple(check(name, entry) for entry in value)


def check_length(name: str, value: float | Sequence[float] | None, dim: int) -> None:
    """Refuse a setting given per coordinate whose length is not `dim`."""
    if isinstance(value, Sequence) and len(value) != dim:
        raise ValueError(f"{name} has {len(value)} coordinates, but dim is {dim}")
