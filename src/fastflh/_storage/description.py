"""Describing models and parts in public terms, and rebuilding them from a description.

A description names no private module and no layout in memory, so either can change freely.
"""

import dataclasses
import importlib
from typing import Any

from .._typing import Floats

# Raise this when the meaning of a setting or of a piece of state changes, and have `rebuild`
# translate the descriptions of earlier versions.
VERSION = 1

_PACKAGE = "fastflh"
_SUBPACKAGES = ("rivals", "streams")


def public_class(name: str) -> type[Any] | None:
    """Return the class that users reach as `fastflh.<name>`, if there is one."""
    subpackage, _, last = name.rpartition(".")
    if subpackage and subpackage not in _SUBPACKAGES:
        return None
    try:
        module = importlib.import_module(f"{_PACKAGE}.{subpackage}" if subpackage else _PACKAGE)
    except ModuleNotFoundError:
        return None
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
    # A subclass's own constructor may take other arguments than the settings.
    model = found.__new__(found)
    _library_class(found).__init__(model, **settings)
    model._restore(state)
    model._notes = notes or {}
    return model


rebuild.__module__, rebuild.__qualname__ = _PACKAGE, "_rebuild"


def reduce_public(part: Any) -> tuple[Any, ...] | None:
    """Return what `__reduce__` does for one of the public dataclasses, and None for a subclass."""
    name = public_name(type(part))
    return None if name is None else (rebuild, (VERSION, name, settings_of(part)))


def reduce_model(model: Any) -> tuple[Any, ...]:
    """Return what `__reduce__` does: how to rebuild a model, and the attributes a user gave it."""
    kind, settings = type(model), model._settings
    if name := public_name(kind):
        added = {key: value for key, value in vars(model).items() if not key.startswith("_")}
    else:
        own = vars(_library_class(kind)(**settings))
        added = {key: value for key, value in vars(model).items() if key not in own}
    return rebuild, (VERSION, name or kind, settings, model._dump(), model._notes), added or None


def _library_class(kind: type[Any]) -> type[Any]:
    """Return the class whose constructor takes a model's settings."""
    nearest = next(base for base in kind.__mro__ if base.__module__.split(".")[0] == _PACKAGE)
    return kind if public_name(nearest) == "Model" else nearest
