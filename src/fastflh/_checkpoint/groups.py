"""The many models of a bank or a panel, stored as groups.

The models of a group have the same description, and arrays of the same shapes. Those are stacked
along a new first axis, and named "<group>/<array>". The array "group" has each model's group.
"""

import json
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from .._base.typing import Ints, State


class Stack(NamedTuple):
    """Copies of a model, and their states with a first axis for them."""

    model: Any
    places: Ints  # of the copies, among all
    state: State


class Group(NamedTuple):
    places: Ints  # of its models, among all
    state: State
    build: Callable[[State], Any]

    def model(self, index: int) -> Any:
        return self.build({name: array[index] for name, array in self.state.items()})


class Many(NamedTuple):
    """What a checkpoint says of a bank or a panel."""

    version: int
    settings: dict[str, Any]
    notes: dict[str, Any]
    groups: list[Group]


def grouped(
    stacks: Iterable[Stack], describe: Callable[[Any], dict[str, Any]]
) -> tuple[list[dict[str, Any]], State]:
    """Return each group's description, and the arrays of all. Places must rise within a group."""
    numbers: dict[str, int] = {}
    descriptions: list[dict[str, Any]] = []
    groups: list[list[Stack]] = []
    for stack in stacks:
        description = describe(stack.model)
        shapes = {name: array.shape[1:] for name, array in stack.state.items()}
        number = numbers.setdefault(json.dumps([description, shapes]), len(numbers))
        if number == len(groups):
            descriptions.append(description)
            groups.append([])
        groups[number].append(stack)
    arrays = {"group": np.empty(sum(len(stack.places) for group in groups for stack in group))}
    for number, group in enumerate(groups):
        arrays["group"][np.concatenate([stack.places for stack in group])] = number
        for name in group[0].state:
            arrays[f"{number}/{name}"] = np.concatenate([stack.state[name] for stack in group])
    return descriptions, arrays


def ungrouped(builders: list[Callable[[State], Any]], arrays: State) -> list[Group]:
    membership = arrays.pop("group", np.empty(0))
    if membership.ndim != 1 or not np.array_equal(np.unique(membership), range(len(builders))):
        raise ValueError("its models are not in its groups")
    order, sizes = np.argsort(membership, kind="stable"), np.bincount(membership.astype(np.int64))
    places = np.split(order, np.cumsum(sizes)[:-1])
    groups = {str(n): Group(places[n], {}, build) for n, build in enumerate(builders)}
    for title, array in arrays.items():
        number, _, name = title.partition("/")
        if number not in groups or array.shape[:1] != groups[number].places.shape:
            raise ValueError(f"its array {title!r:.60} fits none of its groups")
        groups[number].state[name] = array
    return list(groups.values())
