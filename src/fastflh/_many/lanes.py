"""Which models have a form with one copy in each SIMD lane, and the way into that form."""

import math
from collections.abc import Sequence

import numpy as np

from .._base.typing import State
from .._engine import core
from .._models.composed import AFLH, Single
from .._models.model import Model, _attributes_of
from .._parts.learners import OGD, ONS, Ridge
from .._parts.losses import Logistic, LogWealth, SquaredDistance, SquaredError


def has_lanes(model: Model) -> bool:
    if not isinstance(model, AFLH | Single):
        return False
    parts = model._composition
    return (
        isinstance(parts.learner, OGD | ONS | Ridge)
        and isinstance(parts.loss, SquaredError | Logistic | SquaredDistance | LogWealth)
        and parts.vovk_bound is None
        and not model._settings["intervals"]
        and not model._allows_gaps  # A copy that skipped a row would fall a round behind.
    )


def joint_state(models: Sequence[Model]) -> State | None:
    """Return the models' states with a first axis for them, or None if lanes cannot hold them."""
    first = models[0]
    if not has_lanes(first) or not all(_are_twins(first, other) for other in models[1:]):
        return None
    states = [model._stored_state() for model in models]
    state = {name: np.stack([own[name] for own in states]) for name in states[0]}
    return state if are_in_lockstep(state) else None


def are_in_lockstep(state: State) -> bool:
    """Return whether copies have the same experts, and as many rows that wait for the delay."""
    if any((state[name] != state[name][0]).any() for name in ("rounds", "born")):
        return False
    if "waiting" not in state:
        return True
    has_come = state["waiting"][..., -1] >= 0
    return bool((has_come == np.sort(has_come[0])).all())


def in_lanes(model: Model, count: int, state: State, limit: core.Store) -> core.Copies:
    """Return copies of the model in this state, whose first axis has the length `count` or 1."""

    def make_mixture() -> core.Mixer:
        return model._build(core.Store(math.inf, ""), model._dim)

    return core.LaneCopies(limit, make_mixture, count, model._settings["delay"], state)


def _are_twins(*models: Model) -> bool:
    """Return whether one of two models can stand for both, in all but their numbers."""
    first, second = ((type(own), own._settings, own._notes, own.rounds) for own in models)
    return first == second and not any(_attributes_of(own)[1] for own in models)
