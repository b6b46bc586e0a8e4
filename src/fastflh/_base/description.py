"""Describing models and parts in public terms, and rebuilding them from a description.

A description names no private module and no layout in memory, so either can change freely.
"""

import dataclasses
import importlib
import inspect
import sys
from typing import Any, SupportsIndex

from .typing import Floats

# Raise this when a piece of state is added or changes its meaning, and add a step to
# `_checkpoint/migrations.py`.
VERSION = 3

_PACKAGE = "fastflh"
_SUBPACKAGES = ("reference", "regret", "rivals", "streams", "theory")


def publish(module: str) -> None:
    """Make pickles name a module's functions, and its classes' methods, by their public paths.

    A class keeps its own `__module__`, through which `inspect` and debuggers find its source.
    """
    exports = [getattr(sys.modules[module], name) for name in sys.modules[module].__all__]
    # Base classes come first, so that a method is named after the first public class to have it.
    for export in sorted(filter(callable, exports), key=lambda e: len(getattr(e, "__mro__", ()))):
        if not isinstance(export, type):
            export.__module__ = module
        for name, method in inspect.getmembers(export, inspect.isfunction):
            # A method that is inherited from outside `module` is left for its own package to name.
            if not name.startswith("_") and method.__module__.startswith(f"{module}._"):
                method.__module__, method.__qualname__ = module, f"{export.__name__}.{name}"


def public_class(name: str) -> type[Any] | None:
    """Return the class that users reach as `fastflh.<name>`, if there is one."""
    subpackage, _, last = name.rpartition(".")
    if subpackage and subpackage not in _SUBPACKAGES:
        return None
    module = importlib.import_module(f"{_PACKAGE}.{subpackage}" if subpackage else _PACKAGE)
    found = getattr(module, last) if last in module.__all__ else None
    return found if isinstance(found, type) else None


def public_name(kind: type) -> str | None:
    """Return the name that `public_class` turns into this class, if there is one."""
    package, subpackage, *_ = *kind.__module__.split("."), ""
    if package != _PACKAGE:
        return None
    name = f"{subpackage}.{kind.__name__}" if subpackage in _SUBPACKAGES else kind.__name__
    return name if public_class(name) is kind else None


def settings_of(part: Any) -> dict[str, Any]:
    return {field.name: getattr(part, field.name) for field in dataclasses.fields(part)}


def check_version(version: int, subject: str) -> None:
    if version > VERSION:
        raise ValueError(
            f"{subject} was written by a newer fastflh, in version {version} of the format, and "
            f"this one reads up to version {VERSION}: upgrade fastflh"
        )


def rebuild(
    version: int,
    kind: str | type[Any],
    settings: dict[str, Any] | None,
    state: dict[str, Floats] | None = None,
    notes: dict[str, Any] | None = None,
) -> Any:
    """Return the part, or with a state the model, of a public name or of a user's subclass.

    Without settings it returns a blank object, for `__setstate__` to fill.
    Pickles call this as `fastflh._rebuild`, so that name and these arguments are fixed for ever.
    """
    check_version(version, "this pickle")
    found: Any = public_class(kind) if isinstance(kind, str) else kind
    if found is None:
        raise ValueError(f"fastflh has no class {kind!r}; a newer fastflh may have it")
    if settings is None:
        return found.__new__(found)
    if state is None:
        return found(**settings)
    return found._rebuilt(version, settings, state, notes or {})


rebuild.__module__, rebuild.__qualname__ = _PACKAGE, "_rebuild"


def stored_class(value: object) -> str | type[Any]:
    """Return what `rebuild` takes for a value's class."""
    return public_name(type(value)) or type(value)


def reduce_blank(value: object, state: object) -> tuple[Any, ...]:
    """Return what `__reduce__` does for a value that is made blank, and then given this state."""
    return rebuild, (VERSION, stored_class(value), None), state


class Described:
    """A dataclass that is pickled as its public name and fields. A user's subclass is as usual."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        if name := public_name(type(self)):
            return rebuild, (VERSION, name, settings_of(self))
        return super().__reduce_ex__(protocol)
