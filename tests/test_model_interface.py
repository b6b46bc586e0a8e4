"""Code outside `_models/` reads no private name of a model but those that the folder declares."""

import ast
import re

import pytest
from catalogue import MODELS
from places import ROOT

from fastflh import _models

PACKAGE = ROOT / "src" / "fastflh"
# The engine is the models' base, and the reference has models of its own.
INSIDE = {"_models", "_engine", "reference"}
# Banks and parts have methods of the same names as a model's, such as `_run` and `_build`.
NOT_MODELS = {"self", "bank", "learner", "kernel"}

DECLARED = set(re.findall(r"`(_\w+)`", _models.__doc__))
PRIVATE = {
    name for case in MODELS.values() for name in dir(case.model()) if re.match("_[a-z]", name)
}


def private_names_in(source):
    """Yield each private name of a model that the source reads, unless from some other object."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Attribute):
            owner, name = node.value, node.attr
        elif isinstance(node, ast.Call) and ast.unparse(node.func) in ("getattr", "hasattr"):
            owner, name = node.args[0], getattr(node.args[1], "value", None)
        else:
            continue
        if name in PRIVATE and ast.unparse(owner).rpartition(".")[2] not in NOT_MODELS:
            yield name


def test_the_declared_names_and_no_others_are_read():
    readers = {}
    for path in PACKAGE.rglob("*.py"):
        place = path.relative_to(PACKAGE)
        if place.parts[0] not in INSIDE:
            readers |= dict.fromkeys(private_names_in(path.read_text("utf-8")), place.as_posix())
    assert {name: place for name, place in readers.items() if name not in DECLARED} == {}
    assert readers.keys() == DECLARED


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("model._settings['dim']", ["_settings"]),
        ("self._models[0]._mixer.store", ["_mixer"]),
        ("self.template._run(batch)", ["_run"]),
        ("getattr(own, '_composition', None)", ["_composition"]),
        ("self._run(batch), model.settings, panel._template", []),
    ],
)
def test_every_form_of_reading_is_seen(source, names):
    assert list(private_names_in(source)) == names
