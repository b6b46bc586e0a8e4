"""From version 2 of the format, which release 1.1.0 writes, to version 3."""

import re
from typing import Any

import numpy as np

from .._base.typing import Floats, State
from .._parts.kernel_learners import KAWV, KRR, PKAWV
from .._parts.learners import VAW, InvariantONS, PortfolioONS, Ridge
from . import factor_forms, seasons

_LATER_STEP = re.compile(r"\d+/issued")  # of a horizon
_WIDE = 16  # the coordinates from which version 3 stores some experts in another form


def migrated_settings(kind: str, settings: dict[str, Any]) -> dict[str, Any]:
    """Say which models had no warm start: a restart was from 0, and one learner ignored it."""
    learner = settings.get("learner")
    if "warm_start" in settings and isinstance(learner, InvariantONS) and learner.reg == 0:
        return settings | {"warm_start": False}
    return {"warm_start": False} | settings if kind == "rivals.RestartedOGD" else settings


def migrated(kind: str, settings: dict[str, Any], state: State) -> State:
    if state:
        _change_form(kind, settings.get("learner"), state)
    if state and settings.get("warm_start") and isinstance(settings["learner"], VAW | PKAWV):
        state["start"] = np.zeros_like(state["point"])  # These experts go on shrinking towards 0.
    if state and (kind == "Regressor" or isinstance(settings.get("learner"), Ridge | VAW | PKAWV)):
        state["noise"] = _blank_noise(state)
    seasons.migrate(state, settings)
    for step in [name.removesuffix("issued") for name in state if _LATER_STEP.fullmatch(name)]:
        _join_rings(state, step, imputes=False)
        state.pop(f"{step}waiting", None)  # The first step's rows serve them all.
    if "waiting" in state:
        is_filled = settings.get("on_missing") == "impute" and kind != "Tracker"
        _join_rings(state, "", imputes=is_filled)
    return state


def _change_form(kind: str, learner: object, state: State) -> None:
    is_wide = learner is not None and state["point"].shape[-1] >= _WIDE
    keeps_all = isinstance(learner, VAW | PKAWV) or (
        isinstance(learner, Ridge) and learner.forget == 1
    )
    if kind == "FLH" and isinstance(learner, KRR | KAWV):
        factor_forms.nest_kernels(state)
    elif kind == "FLH" and keeps_all and is_wide:
        factor_forms.nest_least_squares(state)
    elif isinstance(learner, PortfolioONS) and is_wide:
        factor_forms.invert_portfolios(state)


def _blank_noise(state: State) -> Floats:
    """Each later row brings one degree of freedom, once an expert has a row for each coordinate."""
    rows = state["rounds"][..., None] + 1 - state["born"]
    freedom = np.minimum(rows - state["point"].shape[-1], 0.0)
    return np.concatenate([np.zeros_like(freedom), freedom], axis=-1)


def _join_rings(state: State, step: str, *, imputes: bool) -> None:
    """Each layer had a ring of rows and one of issues. Now a row has one record, inner part first.

    The rows had their features filled, apart from those of the intervals. Now the record has that.
    """
    rows = {name: state.pop(f"{step}{name}_waiting", None) for name in ("season", "alarm", "band")}
    parts = [state.pop(f"{step}{name}", None) for name in ("issued", "season_issued")]
    if imputes:
        parts.append(state["waiting"][..., :-2])
        state["waiting"] = state["waiting"] if rows["band"] is None else rows["band"]
    parts.append(state.pop(f"{step}band_issued", None))
    if present := [part for part in parts if part is not None]:
        state[f"{step}issued"] = np.concatenate(present, axis=-1)
