"""Saving a model as data, and loading it without running any code that a file could choose."""

import contextlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np

from .._base import checks
from .._base.description import public_class, public_name, rebuild, settings_of
from .._engine import core
from .._parts.part import Part
from . import envelope

# A model's memory is its state, times at most 8 for idle lanes, plus workspace. Settings that need
# far more than that are not the settings of the state in the file.
_FREE_BYTES = 64 * 2**20
_BYTES_PER_FILE_BYTE = 128

# The settings that can hold a user's function, and the argument of `load` that gives it again.
_ARGUMENT_FOR = {"function": "loss", "kernel": "kernel"}


def write(model: Any, file: BinaryIO) -> None:
    name = public_name(type(model))
    if name is None:
        raise TypeError(_holds_no_code(type(model)))
    state = model._stored_state()
    if not all(np.isfinite(array).all() for array in state.values()):
        raise FloatingPointError(
            "the model has diverged, so a checkpoint of it could not be loaded"
        )
    header = {"model": name, "settings": _spell_all(model._settings), "notes": model._notes}
    envelope.write(file, header, state)


def read(file: BinaryIO, name: str, *, memory_limit: int | None = None, **functions: object) -> Any:
    if memory_limit is not None:
        memory_limit = int(checks.number("memory_limit", memory_limit, 1))
    version, text, numbers = envelope.read(file, name)
    allowance = memory_limit or _FREE_BYTES + _BYTES_PER_FILE_BYTE * (len(text) + len(numbers))
    try:
        header, state = envelope.parse(text, numbers)
        kind = _class_named(header.get("model"), core.Model)
        notes = _mapping(header.get("notes"))
        settings = _Reader(version, functions).model_settings(header.get("settings"))
        if memory_limit is not None and "memory_limit" in settings:
            settings["memory_limit"] = memory_limit
        with _allowing(allowance):
            model = rebuild(version, kind, settings, state, notes)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{name} cannot be loaded: {error}") from error
    return model


def _spell_all(settings: dict[str, Any]) -> dict[str, Any]:
    return {name: _spell(name, value) for name, value in settings.items()}


def _spell(name: str, value: Any) -> Any:
    """Return a setting in the types of JSON."""
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, tuple | list):
        return [_spell(name, entry) for entry in value]
    if isinstance(value, Part) and (kind := public_name(type(value))):
        return {"part": kind, "settings": _spell_all(settings_of(value))}
    if callable(value) and name in _ARGUMENT_FOR:
        label = getattr(value, "__qualname__", type(value).__qualname__)
        return {"given": _ARGUMENT_FOR[name], "name": label}
    raise TypeError(_holds_no_code(type(value)))


class _Reader:
    """Turns spelled settings back into values, with the user's functions in their places."""

    def __init__(self, version: int, functions: dict[str, object]) -> None:
        self._version = version
        self._functions = {name: given for name, given in functions.items() if given is not None}
        self._used: set[str] = set()

    def model_settings(self, spelled: object) -> dict[str, Any]:
        settings = self._settings(spelled)
        if unused := self._functions.keys() - self._used:
            raise ValueError(f"its model has no {min(unused)} of a user's own to be given again")
        loss = self._functions.get("loss")
        if isinstance(loss, Part) and loss != settings.get("loss", loss):
            raise ValueError(f"its loss is {settings['loss']!r}, not {loss!r}")
        return settings

    def _settings(self, spelled: object) -> dict[str, Any]:
        return {name: self._value(value) for name, value in _mapping(spelled).items()}

    def _value(self, spelled: object) -> Any:
        if isinstance(spelled, list):
            return tuple(map(self._value, spelled))
        if not isinstance(spelled, dict):
            return spelled
        if "given" in spelled:
            return self._function(spelled["given"], spelled.get("name"))
        kind = _class_named(spelled.get("part"), Part)
        return rebuild(self._version, kind, self._settings(spelled.get("settings")))

    def _function(self, argument: str, label: object) -> object:
        if argument not in self._functions:
            raise ValueError(
                f"a checkpoint holds no code, so pass its {argument} ({label!s:.60}) "
                f"to load as {argument}="
            )
        self._used.add(argument)
        given = self._functions[argument]
        return getattr(given, "function", given) if isinstance(given, Part) else given


def _class_named(name: object, base: type) -> str:
    """Return `name` if it is that of a public subclass of `base` which can be built."""
    kind = public_class(name) if isinstance(name, str) else None
    if kind is None or not issubclass(kind, base) or name == base.__name__:
        raise ValueError(
            f"fastflh has no {base.__name__.lower()} {name!r:.60}; a newer fastflh may have it"
        )
    return str(name)


def _mapping(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"its header has {value!r:.60} in place of named values")
    return value


def _holds_no_code(kind: type) -> str:
    return (
        f"a checkpoint holds no code, and {kind.__name__} is not one of fastflh's public "
        "classes: pickle the model instead"
    )


@contextlib.contextmanager
def _allowing(size: int) -> Iterator[None]:
    token = core.loading_allowance.set(size)
    try:
        yield
    finally:
        core.loading_allowance.reset(token)
