"""Many paths at once: tables for a bank, and what separate models make of them."""

import dataclasses

import numpy as np
import pytest
import sample_streams as streams
from catalogue import LOSSES, MODELS, composed
from comparisons import assert_same_state

import fastflh as ff

SQUARED, LOGISTIC, DISTANCE, WEALTH, *_ = LOSSES
_OGD, _ONS = ff.OGD(strong_convexity=2.0), ff.ONS(gamma=0.5, eps=0.7)

# Between them, these reach each stage of the round in lanes.
IN_LANES = {
    name: MODELS[name]
    for name in [
        "aflh-ogd-scalar", "single-ogd", "aflh-ons-box", "aflh-ons-warm", "single-ons-ball",
        "aflh-ridge", "single-rls",
    ]
} | {
    "aflh-ogd-ball": composed("AFLH-textbook", _OGD, DISTANCE, 3, domain=ff.Ball(0.6)),
    "aflh-ons-simplex": composed("AFLH", _ONS, WEALTH, 3, domain=ff.Simplex()),
    "aflh-ons-distance": composed("AFLH", _ONS, DISTANCE, 2, zeta=0.4, warm_start=True),
}  # fmt: skip
IN_A_LOOP = {name: MODELS[name] for name in ["flh-ogd", "regressor", "tracker"]}

in_lanes = pytest.mark.parametrize("case", IN_LANES.values(), ids=IN_LANES)
in_either_form = pytest.mark.parametrize(
    "case", (IN_LANES | IN_A_LOOP).values(), ids=IN_LANES | IN_A_LOOP
)


def tables(case, rows, copies, seed=0):
    """Return the arguments of a bank's `run`."""
    paths = [case.data(rows, 1000 * seed + copy) for copy in range(copies)]
    return tuple(np.stack(table, axis=1) for table in zip(*paths, strict=True))


def cell_weights(rows, copies):
    return streams.row_weights(rows * copies).reshape(rows, copies)


def of_copies(data, copies):
    """Return the tables of a slice of copies, or the arguments of `run` for one."""
    return tuple(table[:, copies] for table in data)


def lockstep(case, copies, **options):
    return ff.Bank(case.model(**options), copies, lockstep=True)


def separately(models, data, *, weight=1.0, **options):
    """Run each model on its own path, and return the results as a bank would."""
    weights = np.broadcast_to(weight, data[-1].shape[:2])
    results = [
        model.run(*of_copies(data, copy), weight=weights[:, copy], **options)
        for copy, model in enumerate(models)
    ]
    stacked = {
        name: np.stack([getattr(result, name) for result in results], axis=1)
        for name, field in vars(results[0]).items()
        if field is not None and name not in ("blind", "recorded_rows", "changes")
    }
    if results[0].changes is not None:
        stacked["changes"] = _by_stream([result.changes for result in results])
    return dataclasses.replace(results[0], blind=min(own.blind for own in results), **stacked)


def _by_stream(changes):
    row, start, *others = changes[0].dtype.names
    fields = [(name, np.int64) for name in (row, start, "stream", *others)]
    alarms = [(*each[:2], k, *each[2:]) for k, own in enumerate(changes) for each in own.tolist()]
    return np.sort(np.array(alarms, fields), order=[row, "stream"])


def assert_same_copies(bank, models, tolerance=0.0):
    for held, model in zip(bank, models, strict=True):
        assert_same_state(held, model, tolerance)
