"""A griffe extension that describes fastflh as users import it, and not as its files are laid out.

griffe reads source files, where the compiled methods have no docstrings and classes have private
paths and bases. So this replaces what it found by what the imported package exports.
"""

import importlib
import inspect
import re

import griffe

from fastflh._models.pointers import BankPointers, Pointers

NAME = re.compile(r"(?<![\[`])`(?:fastflh\.|ff\.)?([\w.]+)(?:\(\))?`")
PAGE = re.compile(r"`?\bdocs/([\w-]+\.md)`?")
PARSING = {"returns_multiple_items": False, "warn_missing_types": False}
# These have no public name, so they are described where users meet them.
RETURNED = {"fastflh.Model.ctypes": Pointers, "fastflh.Bank.ctypes": BankPointers}


class PublicApi(griffe.Extension):
    def on_package(self, *, pkg, **_):
        modules = [pkg, *(module for name, module in pkg.modules.items() if name[0] != "_")]
        exports = {module: _exports(module.path) for module in modules}
        paths = {
            value: f"{module.path}.{name}"
            for module in modules
            for name, value in exports[module].items()
        }
        shown = list(modules)
        for module in modules:
            module.members = {each.name: each for each in modules if each.parent is module}
            module.imports, module.exports = {}, None
            for name, value in exports[module].items():
                is_class = isinstance(value, type)
                described = _class(name, value, paths) if is_class else _function(name, value)
                module.set_member(name, described)
                shown += [described, *described.members.values()]
        targets = _link_targets([each.path for each in shown if each.name != "__init__"])
        for each in shown:
            if each.docstring:
                each.docstring.value = _linked(each, targets)


def _exports(path):
    module = importlib.import_module(path)
    found = {name: getattr(module, name) for name in module.__all__}
    return {name: value for name, value in found.items() if callable(value)}


def _class(name, cls, paths):
    """Describe a class, with the members that it has from private bases as its own."""
    public_bases = [base for base in cls.__mro__[1:] if base in paths][:1]
    bases = [griffe.ExprName(paths[base]) for base in public_bases]
    described = griffe.Class(name, bases=bases, docstring=_docstring(cls))
    if paths[cls].startswith("fastflh.reference."):
        return described
    is_only_returned = "Attributes:" in cls.__doc__ and "Args:" not in cls.__doc__
    if not is_only_returned:
        described.set_member("__init__", griffe.Function("__init__", parameters=_parameters(cls)))
    inherited = public_bases[0].__mro__ if public_bases else ()
    own = [b for b in cls.__mro__ if b.__module__.startswith("fastflh") and b not in inherited]
    for member in (member for base in reversed(own) for member in vars(base)):
        if member.startswith("_") and member != "__call__":
            continue
        value = inspect.getattr_static(cls, member)
        if type(value).__module__ != "builtins":
            continue  # scikit-learn adds descriptors of its own
        if inspect.isroutine(value) and callable(value):
            described.set_member(member, _function(member, value))
        elif hasattr(value, "__get__"):
            described.set_member(member, griffe.Attribute(member, docstring=_docstring(value)))
    return described


def _function(name, function):
    return griffe.Function(name, parameters=_parameters(function), docstring=_docstring(function))


def _parameters(function):
    if inspect.ismethoddescriptor(function):
        # A compiled method's signature names a default that inspect cannot look up.
        listed = function.__text_signature__[1:-1].lstrip("$")
        function = eval(f"lambda {listed}: None", {"ABSENT": ...})
    return griffe.Parameters(
        *(
            griffe.Parameter(
                name, kind=griffe.ParameterKind[p.kind.name.lower()], default=_default(p)
            )
            for name, p in inspect.signature(function).parameters.items()
        )
    )


def _default(parameter):
    value = parameter.default
    if value is parameter.empty:
        return None
    if value is ... or type(value) is object:
        return "..."
    return "2**31" if value == 2**31 else repr(value)


def _docstring(value):
    if not value.__doc__:
        return None
    return griffe.Docstring(value.__doc__, parser="google", parser_options=PARSING)


def _link_targets(paths):
    """Return the path for each way in which a docstring may name a public object."""
    targets = {}
    for path in paths:
        name = path.removeprefix("fastflh.")
        targets[name] = path
        module, _, rest = name.partition(".")
        if module in ("regret", "rivals", "streams", "theory") and rest[:1].isupper():
            targets[rest] = path
    return targets


def _linked(described, targets):
    """Return its docstring, with links from public names and from pages of the manual."""

    def link(name):
        target = targets.get(name[1], described.path)
        # A bare lower-case word is more likely an argument than the module or function.
        is_bare = name[0].strip("`").islower() and "." not in name[0]
        return name[0] if is_bare or target == described.path else f"[{name[0]}][{target}]"

    text = described.docstring.value
    if described.path in RETURNED:
        prose, heading, examples = text.partition("\n\nExamples:")
        text = f"{prose}\n\n{inspect.getdoc(RETURNED[described.path])}{heading}{examples}"
    return PAGE.sub(r"[docs/\1](../\1)", NAME.sub(link, text))
