"""Bringing stored settings and states up to this version of the format, one version at a time."""

from collections.abc import Callable
from typing import Any

from .._base.description import VERSION
from .._base.typing import State
from . import detectors, ready_rounds, version_1, version_2


def _from_version_2(kind: str, settings: dict[str, Any], state: State) -> State:
    state = detectors.migrated(kind, ready_rounds.migrated(kind, settings, state))
    return version_2.migrated(kind, settings, state)


# STEPS[n] takes the public name of a model's class, its settings and a state of version n, and
# returns the state of version n + 1. It may meet a damaged state, which the engine checks later.
STEPS: dict[int, Callable[[str, dict[str, Any], State], State]] = {
    1: version_1.migrated,
    2: _from_version_2,
}


def migrated_settings(version: int, kind: str, settings: dict[str, Any]) -> dict[str, Any]:
    return version_2.migrated_settings(kind, settings) if version <= 2 else settings


def migrated(version: int, kind: str, settings: dict[str, Any], state: State) -> State:
    for step in range(version, VERSION):
        try:
            state = STEPS[step](kind, settings, dict(state))
        except (LookupError, ValueError) as error:
            raise ValueError(f"the state is not one of version {step}: {error!r}") from error
    return state
