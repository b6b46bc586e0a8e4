"""Imports point one way, in the package and among the engine's includes."""

import ast
import re

import pytest
from places import ROOT

PACKAGE = ROOT / "src" / "fastflh"

# From the bottom up. A module may import from its own folder and from earlier lines.
LAYERS = [
    {"_base"},
    {"_engine", "datasets"},
    {"_io"},
    {"_parts"},
    {"streams", "_checkpoint"},
    {"_models"},
    {"regret", "rivals", "plot", "sklearn", "river", "_many"},
    {"theory", "reference"},
    {"_claims"},
    {"_moved"},
    {"__init__"},
    {"_cli", "_numba"},
    {"__main__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}
CALL = r"(?<![.\w])(\w+)\((?!\s*self\b)"  # of a function, and not of a method
SIMD_LAYERS = ["kernels", "parts", "learners", "mixing", "ready", "layers", "lockstep"]


def imported_by(source, folders):
    """Yield the top-level name under fastflh of each import in a module that lies in `folders`."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            paths = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = ["fastflh", *folders][: len(folders) + 2 - node.level] if node.level else []
            module = node.module.split(".") if node.module else []
            paths = [[*base, *module, alias.name] for alias in node.names]
        else:
            continue
        for package, name, *_ in ([*path, ""] for path in paths):
            if package == "fastflh":
                yield name if name in LEVEL else "__init__"


def test_python_imports_point_down():
    upward = []
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE).with_suffix("").parts
        for name in imported_by(path.read_text("utf-8"), parts[:-1]):
            if name != parts[0] and LEVEL[name] >= LEVEL[parts[0]]:
                upward.append(f"{'.'.join(parts)} imports {name}")
    assert upward == []


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("from .._models.model import Model", "_models"),
        ("def f():\n    from .. import plot", "plot"),
        ("import fastflh.regret", "regret"),
        ("from fastflh import Regressor", "__init__"),
        ("from . import part", "_parts"),
    ],
)
def test_every_form_of_import_is_seen(source, name):
    assert list(imported_by(source, ["_parts"])) == [name]


def test_no_layer_of_the_engine_names_what_a_higher_one_defines():
    assert {path.parent.name for path in PACKAGE.glob("_engine/simd/*/*.pxi")} == set(SIMD_LAYERS)
    lower_words = set()
    for layer in SIMD_LAYERS:
        paths = PACKAGE.glob(f"_engine/simd/{layer}/*.pxi")
        source = "".join(path.read_text("utf-8") for path in paths)
        code = re.sub(r'"""[\s\S]*?"""|"[^"\n]*"|#.*', "", source)
        types = re.findall(r"^cp?def (?:class|struct|enum) (\w+)", code, re.MULTILINE)
        functions = re.findall(r"^c?def (?!class)[^(=\n]*?(\w+)\(", code, re.MULTILINE)
        assert types
        assert {*types, *functions} & lower_words == set(), layer
        lower_words |= {*re.findall(r"\b[A-Z]\w+", code), *re.findall(CALL, code)}
