"""A bank's copies in SIMD lanes: which models can go there, and the ways in and out."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .._base.description import VERSION
from .._base.typing import Floats, Ints, State
from .._checkpoint.codec import stacks_of
from .._checkpoint.groups import Group, Stack
from .._engine import core, simd
from .composed import AFLH, Single
from .kinds import require_same_kind
from .model import Model, attributes_of

_OWN_SETTINGS = ("learner", "zeta", "memory_limit")


def obstacle(models: Sequence[Model]) -> str | None:
    """Return why lanes cannot hold these models, if they cannot."""
    first = models[0]
    for model in models:
        # Lanes would fade a rival's ages on rows of weight 0, though its mixer has their form.
        if not (isinstance(model, AFLH | Single) and model._mixer.has_lanes):
            return (
                "lanes are for Single and AFLH over OGD, ONS or Ridge, with a built-in loss and no "
                "vovk_bound"
            )
        if model._settings["intervals"]:
            return "lanes have no intervals"
        if model._keeps_time:
            return "a model has had tickets or times"
        if attributes_of(model)[1]:
            return "a model has attributes of yours"
        if type(model) is not type(first) or _step_rule(model) != _step_rule(first):
            return "the models differ in their class, their learner's, or its rule for the step"
        for name, value in model._settings.items():
            if name not in _OWN_SETTINGS and value != first._settings[name]:
                return f"the models differ in {name}"
    return None


class InLanes:
    """`models` has one new model, for all that the copies have in common.

    `variants` has a column for each of their own settings, and `choices` each copy's row there.
    """

    def __init__(self, template: Model, count: int, limit: core.Store) -> None:
        settings = template._settings

        def make_mixture() -> core.Mixer:
            return template._build(core.Store(math.inf, ""), settings["dim"])

        self.engine = simd.LaneCopies(
            limit, make_mixture, count, settings["delay"], settings["on_missing"]
        )
        self.models = (template,)
        self.variants: dict[str, tuple[Any, ...]] = {}
        self.choices = np.zeros(count, np.int64)

    @classmethod
    def copying(cls, originals: list[Model], limit: core.Store, each: int = 1) -> "InLanes":
        lanes = cls(_template(originals), len(originals) * each, limit)
        stacks = stacks_of(originals)  # one at a time, so that their states do not pile up
        if each > 1:
            return lanes._filled([next(stacks)._replace(places=np.arange(each))])
        return lanes._filled(stacks)

    @classmethod
    def holding(cls, stacks: Sequence[Stack], limit: core.Store) -> "InLanes":
        """The stacks' states must have been checked."""
        template = _template([stack.model for stack in stacks])
        return cls(template, sum(len(stack.places) for stack in stacks), limit)._filled(stacks)

    def _filled(self, stacks: Iterable[Stack]) -> "InLanes":
        """A state for one copy serves all its places."""
        numbers: dict[tuple[Any, ...], int] = {}
        for model, places, state in stacks:
            settings = model._settings
            own = tuple(map(settings.get, _OWN_SETTINGS))
            self.choices[places] = numbers.setdefault(own, len(numbers))
            self.engine.load(places, state, simd.lane_settings(model._mixer, settings["delay"])[0])
        self.variants = dict(zip(_OWN_SETTINGS, zip(*numbers, strict=True), strict=True))
        self.engine.set_clock()
        return self

    def are_identical(self) -> bool:
        return bool((self.choices == self.choices[0]).all())

    def reset_all(self) -> None:
        self.engine.reset(np.ones(len(self.choices), bool))
        self.engine.set_clock()
        self.models[0].reset()

    def reset(self, places: Ints) -> None:
        self.engine.reset(np.bincount(places, minlength=len(self.choices)) > 0)

    def reset_to(self, places: Ints, source: Model) -> None:
        require_same_kind(source, self.models[0])
        state = source._stored_state()
        if source._keeps_time and len(state["waiting"]):
            raise ValueError("to= has rows that wait for their labels, which lanes cannot hold")
        if source._has_first_state():
            self.reset(places)
        else:
            self._load(places, state)
        if len(places) >= len(self.choices):
            self.engine.set_clock()

    def take(self, places: Ints, limit: core.Store) -> "InLanes":
        lanes = InLanes(self.models[0].copy(), len(places), limit)
        lanes.variants, lanes.choices = self.variants, self.choices[places]
        lanes.engine.take(self.engine, places)
        lanes.engine.set_clock()
        return lanes

    def covariances(self) -> Floats:
        return self.engine.covariances()

    def stacks(self) -> Iterator[Stack]:
        kinds = self.engine.expert_counts() * (1 + self.choices.max()) + self.choices
        order = np.argsort(kinds, kind="stable")
        for places in np.split(order, 1 + np.flatnonzero(np.diff(kinds[order]))):
            yield Stack(self._model(places[0], {}), places, self.engine.dump(places))

    # One copy as a model

    def snapshot(self, place: int) -> Model:
        state = self.engine.dump(np.array([place], np.int64))
        return self._model(place, {name: array[0] for name, array in state.items()})

    def call(self, place: int, method: Callable[[Model], Any]) -> Any:
        """Apply a method to a snapshot, and give the copy what that has learned."""
        model = self.snapshot(place)
        before, attributes = model._stored_state(), attributes_of(model)[1].keys()
        try:
            return method(model)
        finally:
            if attributes_of(model)[1].keys() != attributes:
                raise TypeError(refusal("keep attributes"))
            if model._keeps_time:
                raise TypeError(refusal("have tickets or times"))
            after = model._stored_state()
            is_same = after.keys() == before.keys()
            if not (is_same and all(np.array_equal(after[name], before[name]) for name in after)):
                self._load(np.array([place], np.int64), after)
                self.models[0]._notes |= model._notes

    def _model(self, place: int, state: State) -> Model:
        (template,) = self.models
        own = {name: column[self.choices[place]] for name, column in self.variants.items()}
        settings = {name: own.get(name, value) for name, value in template._settings.items()}
        model = type(template)._rebuilt(VERSION, settings, state, template._notes)
        vars(model).update(copy.deepcopy(attributes_of(template)[1]))
        return model

    def _load(self, places: Ints, state: State) -> None:
        self.engine.load(places, {name: array[None] for name, array in state.items()})


def checked_stack(first: Model, group: Group, version: int) -> Stack:
    """Return a checkpoint's group. Lanes trust the births, so a model checks each set of them."""
    schedules = np.hstack([group.state["rounds"], group.state["born"][..., 0]])
    for index in np.unique(schedules, axis=0, return_index=True)[1].tolist():
        group.model(index)
    return Stack(first, group.places, first._migrated(version, group.state))


def pickled_stack(model: Model, version: int, state: State, places: Ints | None = None) -> Stack:
    """Version 2 has no places, since all its lanes are in one stack."""
    places = np.arange(len(state["rounds"])) if places is None else places
    return Stack(model, places, model._migrated(version, state))


def refusal(what: str) -> str:
    return (
        f"a copy in lanes cannot {what}; give it rows by bank.step(..., where=mask), take "
        "bank[i].copy(), or make the bank with lockstep=False"
    )


def _template(models: Sequence[Model]) -> Model:
    template = next((model for model in models if model.columns), models[0]).copy()
    template._resize(template._settings["dim"])
    return template


def _step_rule(model: Model) -> tuple[type, object]:
    return type(model._settings["learner"]), simd.lane_settings(model._mixer, 0)[1]
