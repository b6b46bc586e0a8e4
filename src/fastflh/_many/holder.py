"""The part of a bank that holds its copies, and restores them from a pickle or a checkpoint."""

import copy
from typing import Any

from .._base import checks
from .._base.description import VERSION, reduce_blank
from .._checkpoint.groups import Many, Stack
from .._engine import core, drive
from .._models.in_lanes import InLanes, checked_stack, obstacle, pickled_stack
from .._models.in_loop import InLoop
from .._models.loading import models_in
from .._models.model import DEFAULT_MEMORY_LIMIT, Model
from . import members, names


class Holder(drive.Bank):
    _held: InLoop | InLanes
    _options: dict[str, Any]
    _labels: names.Labels

    def _configure(self, memory_limit: int = DEFAULT_MEMORY_LIMIT) -> None:
        self._options = {"memory_limit": int(checks.number("memory_limit", memory_limit, 1))}
        self._labels = {}

    def _limit(self) -> core.Store:
        return core.Store(self._options["memory_limit"], "fewer copies")

    def _hold(self, held: InLoop | InLanes) -> None:
        self._held = held
        self._install(held.engine)

    @property
    def _models(self) -> tuple[Model, ...]:
        """The copies or, in lanes, one new model that has all that they have in common."""
        return self._held.models

    def _stacks(self) -> list[Stack]:
        return self._alone(list, self._held.stacks())

    def _attributes(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_held"}

    def __copy__(self) -> "Holder":
        # Two banks that shared their models would advance each other.
        return copy.deepcopy(self)

    def __reduce__(self) -> tuple[Any, ...]:
        if isinstance(self._held, InLoop):
            return reduce_blank(self, (self._models, self._attributes()))
        models, places, states = zip(*self._stacks(), strict=True)
        in_lanes = [(VERSION, *stack) for stack in zip(states, places, strict=True)]
        return reduce_blank(self, (models, self._attributes(), *in_lanes))

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        models, attributes, *in_lanes = state
        vars(self).update({"_labels": {}}, **attributes)
        # The first release's pickles have no options.
        limit = attributes.get("_options", {}).get("memory_limit", DEFAULT_MEMORY_LIMIT)
        self._options = {"memory_limit": limit}
        if in_lanes:
            stacks = [
                pickled_stack(own, *stack) for own, stack in zip(models, in_lanes, strict=True)
            ]
            self._hold(InLanes.holding(stacks, self._limit()))
        else:
            self._hold(InLoop(models, self._limit()))

    @classmethod
    def _loaded(cls, stored: Many) -> "Holder":
        bank, options = cls.__new__(cls), dict(stored.settings)
        lockstep = checks.flag("lockstep", options.pop("lockstep", False))
        bank._configure(**options)
        bank._labels = names.from_notes(stored.notes)
        firsts = members.alike([group.model(0) for group in stored.groups]) if lockstep else []
        if firsts and not obstacle(firsts):
            stacks = [
                checked_stack(first, group, stored.version)
                for first, group in zip(firsts, stored.groups, strict=True)
            ]
            bank._hold(InLanes.holding(stacks, bank._limit()))
        else:
            bank._hold(InLoop(members.alike(models_in(stored)), bank._limit()))
        return bank
