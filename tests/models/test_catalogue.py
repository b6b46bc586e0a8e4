"""No part and no model escapes the tests: each class that exists must be in the catalogue."""

import contextlib
import importlib
import inspect
import pkgutil

import catalogue
import pytest

import fastflh as ff
from fastflh import reference
from fastflh._models.model import Model
from fastflh._parts.domains import Domain
from fastflh._parts.kernels import Kernel
from fastflh._parts.learners import Learner
from fastflh._parts.losses import Loss


@pytest.fixture(scope="module")
def exported():
    """All that the package and its public modules export."""
    modules = [ff]
    for found in pkgutil.iter_modules(ff.__path__):
        if not found.name.startswith("_"):
            with contextlib.suppress(ImportError):  # An adapter whose extra is not installed.
                modules.append(importlib.import_module(f"fastflh.{found.name}"))
    return [getattr(module, name) for module in modules for name in getattr(module, "__all__", ())]


def usable_subclasses(base, exported):
    """Return the package's subclasses, but for private ones that only serve as a base."""
    found = set()
    for cls in base.__subclasses__():
        if cls.__module__.partition(".")[0] == "fastflh":
            below = usable_subclasses(cls, exported)
            is_exported = any(cls is thing for thing in exported)
            found |= below | ({cls} if is_exported or not below else set())
    return found


def test_every_part_has_sample_settings_in_a_valid_problem(exported):
    learners, losses, domains = zip(*catalogue.valid_problems(3), strict=True)
    kernels = [getattr(learner, "kernel", None) for learner in learners]
    for base, samples in {
        Learner: learners,
        Loss: losses,
        Domain: domains,
        Kernel: kernels,
    }.items():
        sampled = {type(sample) for sample in samples if isinstance(sample, base)}
        # It cannot keep every promise, so it has tests of its own.
        assert sampled == usable_subclasses(base, exported) - {ff.CustomLearner}


def test_every_model_class_has_a_case(exported):
    assert {case.cls for case in catalogue.MODELS.values()} == usable_subclasses(Model, exported)


def test_every_learner_is_held_to_the_promises():
    used = {type(part) for case in catalogue.MODELS.values() for part in case.arguments}
    assert used >= {type(learner) for learner in catalogue.learners(3)}


@catalogue.every_model
def test_the_reference_takes_the_same_arguments(case):
    def parameters(cls):
        return [(p.name, p.kind, p.default) for p in inspect.signature(cls).parameters.values()]

    assert parameters(case.cls) == parameters(getattr(reference, case.cls.__name__))
