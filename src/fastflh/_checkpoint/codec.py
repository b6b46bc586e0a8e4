"""Saving a model as data, and loading it without running any code that a file could choose."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np

from .._base import checks
from .._base.description import public_class, public_name, rebuild, settings_of
from .._base.typing import State
from .._engine import core, drive
from .._parts.custom_learner import CustomLearner
from .._parts.part import Part
from . import envelope
from .groups import Many, Stack, grouped, ungrouped

# A model's memory is its state, times at most 8 for idle lanes, plus workspace. Settings that need
# far more than that are not the settings of the state in the file.
_FREE_BYTES = 64 * 2**20
_BYTES_PER_FILE_BYTE = 128

# The settings that can hold a user's function, and the argument of `load` that gives it again.
_ARGUMENT_FOR = {"function": "loss", "kernel": "kernel"}

_MANY = ("Bank", "Panel")


def write(model: Any, file: BinaryIO) -> None:
    state = _state_of(model)
    _write(file, _Writer().described(model), state)


def _state_of(model: Any) -> State:
    """Return the arrays that a checkpoint holds of a model."""
    if isinstance(model.settings.get("learner"), CustomLearner):
        raise TypeError(
            "a checkpoint holds no code, and the experts of a CustomLearner are Python objects: "
            "pickle the model instead"
        )
    state: State = model._stored_state()
    return state


def stacks_of(models: Iterable[Any]) -> Iterator[Stack]:
    for place, model in enumerate(models):
        state = {name: array[None] for name, array in _state_of(model).items()}
        yield Stack(model, np.array([place], np.int64), state)


def write_many(
    holder: Any,
    settings: dict[str, Any],
    notes: dict[str, Any],
    stacks: Iterable[Stack],
    file: BinaryIO,
) -> None:
    """Write a bank or a panel, and the models that it holds."""
    members, arrays = grouped(stacks, _Writer().described)
    header = {"model": _name_of(holder), "settings": settings, "notes": notes, "members": members}
    _write(file, header, arrays)


def read(file: BinaryIO, name: str, *, memory_limit: int | None = None, **functions: object) -> Any:
    if memory_limit is not None:
        memory_limit = int(checks.number("memory_limit", memory_limit, 1))
    version, text, numbers = envelope.read(file, name)
    allowance = memory_limit or _FREE_BYTES + _BYTES_PER_FILE_BYTE * (len(text) + len(numbers))
    token = core.loading_allowance.set(allowance)
    try:
        header, state = envelope.parse(text, numbers)
        for title, array in state.items():
            if not np.isfinite(array).all():
                raise ValueError(f"its array {title!r:.60} is not finite")
        reader = _Reader(version, functions, memory_limit)
        if header.get("model") in _MANY:
            return reader.many(header, state)
        (model_in,) = reader.models([header])
        return model_in(state)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise ValueError(f"{name} cannot be loaded: {error}") from error
    finally:
        core.loading_allowance.reset(token)


def _write(file: BinaryIO, header: dict[str, Any], arrays: State) -> None:
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise FloatingPointError(
            "the model has diverged, so a checkpoint of it could not be loaded; a pickle can"
        )
    envelope.write(file, header, arrays)


def _name_of(stored: object) -> str:
    name = public_name(type(stored))
    if name is None:
        raise TypeError(_holds_no_code(type(stored)))
    return name


class _Writer:
    """Spells settings in the types of JSON, with a mark in place of a user's function."""

    def __init__(self) -> None:
        self._functions: dict[str, object] = {}

    def described(self, model: Any) -> dict[str, Any]:
        name = _name_of(model)
        return {"model": name, "settings": self._settings(model.settings), "notes": model._notes}

    def _settings(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        return {name: self._value(name, value) for name, value in settings.items()}

    def _value(self, name: str, value: Any) -> Any:
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray | np.generic):
            return value.tolist()
        if isinstance(value, tuple | list):
            return [self._value(name, entry) for entry in value]
        if isinstance(value, Part) and (kind := public_name(type(value))):
            return {"part": kind, "settings": self._settings(settings_of(value))}
        if not (callable(value) and name in _ARGUMENT_FOR):
            raise TypeError(_holds_no_code(type(value)))
        argument = _ARGUMENT_FOR[name]
        if self._functions.setdefault(argument, value) != value:
            raise TypeError(
                f"load takes one {argument} of a user's own, but these models have several: "
                "pickle them instead"
            )
        return {"given": argument, "name": getattr(value, "__qualname__", type(value).__qualname__)}


class _Reader:
    """Turns spelled settings back into values, with the user's functions in their places."""

    def __init__(self, version: int, functions: dict[str, object], limit: int | None) -> None:
        self._version, self._limit = version, limit
        self._functions = {name: given for name, given in functions.items() if given is not None}
        self._used: list[str] = []

    def models(self, headers: list[Any]) -> list[Callable[[State], Any]]:
        """Return a function for each header, which builds its model in a state."""
        builders = [self._model(_mapping(header)) for header in headers]
        if unused := self._functions.keys() - self._used:
            raise ValueError(f"its model has no {min(unused)} of a user's own to be given again")
        return builders

    def many(self, header: dict[str, Any], arrays: State) -> Any:
        members = header.get("members")
        if not isinstance(members, list) or not members:
            raise ValueError("it holds no models")
        groups = ungrouped(self.models(members), arrays)
        settings, notes = self._limited(header.get("settings")), _mapping(header.get("notes"))
        holder: Any = public_class(header["model"])
        return holder._loaded(Many(self._version, settings, notes, groups))

    def _model(self, header: dict[str, Any]) -> Callable[[State], Any]:
        kind, notes = _class_named(header.get("model"), drive.Model), _mapping(header.get("notes"))
        before = len(self._used)
        settings, loss = self._limited(header.get("settings")), self._functions.get("loss")
        if (
            "loss" in self._used[before:]
            and isinstance(loss, Part)
            and loss != settings.get("loss")
        ):
            raise ValueError(f"its loss is {settings.get('loss')!r}, not {loss!r}")
        return lambda state: rebuild(self._version, kind, settings, state, notes)

    def _limited(self, spelled: object) -> dict[str, Any]:
        settings = self._settings(spelled)
        if self._limit is not None and "memory_limit" in settings:
            settings["memory_limit"] = self._limit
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
        self._used.append(argument)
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
