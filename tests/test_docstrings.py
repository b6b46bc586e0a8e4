"""All that is public has a docstring and a place in the reference, and every example runs."""

import doctest
import enum
import importlib
import inspect
import pkgutil
import re

import matplotlib
import numpy as np
import public_surface
import pytest
from matplotlib import pyplot
from places import ROOT

import fastflh as ff
from fastflh._engine import drive

matplotlib.use("Agg")

OBJECTS = public_surface.public_objects()
SIGNATURES = public_surface.signatures()
# These models take the arguments of their namesakes, so a line suffices.
REFERENCE = "fastflh.reference."


def find_examples():
    # The engine's other builds are left alone: importing one that the CPU lacks would crash.
    names = [module.name for module in pkgutil.walk_packages(ff.__path__, "fastflh.")]
    names = [name for name in names if not name.startswith("fastflh._engine.")]
    found = {}
    for module in [ff, drive, *map(importlib.import_module, names)]:
        # doctest's own search passes over an object whose `__module__` is not where it finds it.
        owners = [module, *filter(is_ours, vars(module).values())]
        members = [m for owner in owners if isinstance(owner, type) for m in vars(owner).values()]
        for value in [*owners, *(member for member in members if not isinstance(member, type))]:
            text = value.__doc__
            if isinstance(text, str) and ">>> " in text and text != type(value).__doc__:
                found.setdefault(text, getattr(value, "__qualname__", text[:30]))
    return found


def is_ours(value):
    return callable(value) and str(getattr(value, "__module__", "")).startswith("fastflh")


EXAMPLES = find_examples()


@pytest.mark.parametrize("text", EXAMPLES, ids=EXAMPLES.get)
def test_an_example_gives_what_it_shows(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(text, {"ff": ff, "np": np}, "docstring", None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    pyplot.close("all")
    assert (failed, attempted) == (0, text.count(">>> "))


def test_no_example_is_passed_over():
    package = ROOT / "src" / "fastflh"
    sources = [
        path.read_text("utf-8") for path in [*package.rglob("*.py"), *package.rglob("*.pxi")]
    ]
    assert "".join(EXAMPLES).count(">>> ") == "".join(sources).count(">>> ")


def gaps(value, parameters):
    """Return what the docstring of a class or a function lacks."""
    text = value.__doc__ or ""
    if not text or text.startswith(f"{value.__name__}("):  # A dataclass makes one up.
        return ["a docstring"]
    prose, _, examples = text.partition("Examples:")
    # A parameter has an entry of its own, or is named in code within a sentence.
    entries = re.findall(r"^ +\**(\w+):", prose, re.MULTILINE)
    mentions = re.findall(r"\w+", " ".join(re.findall(r"`([^`]+)`", prose)))
    lacking = [name for name in parameters if name not in entries + mentions]
    return lacking + ["an example"] * (">>> " not in examples)


def is_called(value):
    return isinstance(value, type) or (inspect.isroutine(value) and callable(value))


def public_value(path):
    if path in OBJECTS:
        return OBJECTS[path]
    owner, _, name = path.rpartition(".")
    return inspect.getattr_static(OBJECTS[owner], name, None)


def test_every_class_function_and_method_has_its_parameters_and_an_example():
    found = {}
    for path, parameters in SIGNATURES.items():
        value = public_value(path)
        is_protocol = path.endswith(("__len__", "__iter__", "__getitem__"))  # The class tells.
        if is_called(value) and not is_protocol and not path.startswith(REFERENCE):
            names = [name for name, *_ in parameters or ()]
            names += value.__members__ if isinstance(value, enum.EnumMeta) else []
            found.setdefault(value, (path, gaps(value, names)))
    assert {path: lacking for path, lacking in found.values() if lacking} == {}


def test_every_module_property_and_reference_model_has_a_docstring():
    values = {name: importlib.import_module(name) for name in public_surface.MODULES}
    for path in SIGNATURES:
        value = public_value(path)
        is_property = hasattr(value, "__get__") and not is_called(value)
        if path in OBJECTS or (is_property and not path.startswith(REFERENCE)):
            values[path] = value
    assert [path for path, value in values.items() if not value.__doc__] == []


@pytest.mark.parametrize(
    ("text", "lacking"),
    [
        (None, ["a docstring"]),
        ("Wait for a delay.\n\nExamples:\n    >>> wait(`delay`)", ["delay"]),
        ("Wait for `delay` rows.", ["an example"]),
        ("Wait.\n\nArgs:\n    delay: in rows.\n\nExamples:\n    >>> wait(1)", []),
    ],
)
def test_what_counts_as_a_gap(text, lacking):
    def wait(delay): ...

    wait.__doc__ = text
    assert gaps(wait, ["delay"]) == lacking


def test_the_reference_shows_every_public_name_once():
    pages = "".join(page.read_text("utf-8") for page in (ROOT / "docs" / "reference").glob("*.md"))
    shown = re.findall(r"^::: ?(\S+)$", pages, re.MULTILINE)
    # A module is shown with all that it exports.
    assert sorted(shown) == sorted(
        [*public_surface.MODULES[1:], *(path for path in OBJECTS if path.count(".") == 1)]
    )
