"""What users can name: every public class, function, member and flag, with its parameters."""

import argparse
import dataclasses
import enum
import importlib
import inspect
import pkgutil

import fastflh
from fastflh._cli import _parser

MODULES = ["fastflh"] + [
    f"fastflh.{module.name}"
    for module in pkgutil.iter_modules(fastflh.__path__)
    if not module.name.startswith("_")
]


def public_objects():
    """Return each exported class and function by its public path."""
    exported = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in map(importlib.import_module, MODULES)
        for name in module.__all__
    }
    return {path: value for path, value in exported.items() if callable(value)}


def signatures():
    """Return [name, kind, default] for each parameter of all that is public. None: no call."""
    found = {}
    for path, value in public_objects().items():
        found[path] = None if isinstance(value, enum.EnumMeta) else _parameters(value)
        for name in _members(value) if isinstance(value, type) else ():
            member = getattr(value, name, None)
            if isinstance(member, enum.Enum):
                name = f"{name} = {member.value}"
            is_method = inspect.isroutine(member) and callable(member)
            found[f"{path}.{name}"] = _parameters(member) if is_method else None
    return found


def flags():
    """Return how each option of each sub-command is given, and what it is when it is not."""
    (commands,) = (a for a in _parser()._actions if isinstance(a, argparse._SubParsersAction))
    return {
        f"{command} {spelling}": {
            "values": action.nargs,
            "default": repr(action.default),
            "choices": sorted(action.choices or ()),
            "required": action.required,
        }
        for command, parser in commands.choices.items()
        for action in parser._actions
        for spelling in action.option_strings or [action.metavar or action.dest]
    }


def _members(cls):
    """Return the public names that fastflh gives a class, without those of other libraries."""
    own = [base for base in cls.__mro__ if base.__module__.startswith("fastflh")]
    names = {name for base in own for name in vars(base)}
    if dataclasses.is_dataclass(cls):
        names |= {field.name for field in dataclasses.fields(cls)}
    protocols = {"__call__", "__getitem__", "__iter__", "__len__"}
    names -= {name for name in names if name.endswith("_request")}  # scikit-learn writes these
    return sorted(name for name in names if not name.startswith("_") or name in protocols)


def _parameters(function):
    if inspect.ismethoddescriptor(function):
        # A compiled method's signature names a default that inspect cannot look up.
        parameters = function.__text_signature__[1:-1].lstrip("$")
        function = eval(f"lambda {parameters}: None", {"ABSENT": ...})
    return [
        [parameter.name, parameter.kind.name, _default(parameter)]
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name not in ("self", "cls") and not parameter.name.startswith("_")
    ]


def _default(parameter):
    if parameter.default is parameter.empty:
        return None
    is_sentinel = type(parameter.default) is object or parameter.default is ...
    return "..." if is_sentinel else repr(parameter.default)
