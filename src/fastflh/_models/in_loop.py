"""A bank's copies as models of their own, which serves every kind of model."""

from collections.abc import Iterable, Iterator

import numpy as np

from .._base.typing import Floats, Ints, State
from .._checkpoint.codec import stacks_of
from .._checkpoint.groups import Stack
from .._engine import core, drive
from .kinds import require_same_kind
from .model import Model
from .sizing import all_sized, known_dim, or_blank


class InLoop:
    """`models` are the copies, and `places` their indices. `InLanes` has the same methods."""

    def __init__(self, models: Iterable[Model], limit: core.Store) -> None:
        self.models = tuple(models)
        self.engine = drive.SeparateCopies(self.models, limit)

    @classmethod
    def copying(cls, originals: list[Model], limit: core.Store, each: int = 1) -> "InLoop":
        limit.check(
            each * sum(map(_size, originals)), f"a bank of {len(originals) * each:,} copies"
        )
        return cls([original.copy() for original in originals for _ in range(each)], limit)

    def are_identical(self) -> bool:
        first = type(self.models[0]), self.models[0].settings
        return all((type(model), model.settings) == first for model in self.models)

    def reset_all(self) -> None:
        for model in self.models:
            model.reset()

    def reset(self, places: Ints) -> None:
        for place in places.tolist():
            self.models[place]._resize(known_dim([self.models[place]]))

    def reset_to(self, places: Ints, source: Model) -> None:
        models = [self.models[place] for place in np.unique(places).tolist()]
        for model in models:
            require_same_kind(source, model)
        if source._is_unsized or source._has_first_state():
            self.reset(places)
            return
        self.engine.allow_for(sum(_size(source) - _size(model) for model in models))
        replaced = []
        try:
            for model in models:
                own = model._stored_state()
                model._restore(_state_from(source, own))
                replaced.append((model, own))
        except BaseException:  # such as that of a copy's own memory_limit
            for model, own in replaced:
                model._restore(own)
            raise

    def take(self, places: Ints, limit: core.Store) -> "InLoop":
        return self.copying([self.models[place] for place in places.tolist()], limit)

    def covariances(self) -> Floats:
        return np.array([model.covariance for model in all_sized(self.models)])

    def stacks(self) -> Iterator[Stack]:
        return stacks_of(self.models)


def _size(model: Model) -> int:
    return int(or_blank(model)._bytes_after(0))


def _state_from(source: Model, own: State) -> State:
    """Return the state of `source`, with that of `zeta="auto"` only if `own` has it."""
    state = source._dump() | {"dim": np.array([known_dim([source])], np.float64)}
    if "zeta" in source.settings:
        for name in ("mean_error", "mean_error_mass"):
            rate = state.pop(name, np.zeros(1))
            state |= {name: rate} if name in own else {}
    return state
