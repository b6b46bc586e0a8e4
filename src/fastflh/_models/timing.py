"""The times of a run's rows and of their labels, checked against the models' own clocks."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._base.typing import Floats, Ints
from .._engine import drive
from .._io.times import Kind, read_times

Rows: TypeAlias = Ints | slice

ALL = slice(None)


class Timing(NamedTuple):
    """The arguments of `drive.Job.set_times`."""

    time: Floats | Ints
    known_at: Floats | Ints
    kind: Kind

    def most_waiting(self, rows: Rows = ALL) -> int:
        """Return how many of these rows wait at once, at most."""
        time, known_at = self.time[rows], self.known_at[rows]
        is_late = known_at > time
        learned = np.searchsorted(np.sort(known_at[is_late]), time[is_late], "right")
        return int((np.arange(1, len(learned) + 1) - learned).max(initial=0))


def timing_of(
    time: Any, known_at: Any, y: Floats, clocks: Sequence[tuple[drive.Reading, Rows]]
) -> Timing:
    """Read a run's arguments, or refuse them. `clocks` pairs each model's with its own rows."""
    if time is None:
        time, kind = np.empty(len(y), np.int64), Kind.NUMBERS
        for clock, rows in clocks:
            time[rows] = np.arange(clock.rows, clock.rows + len(time[rows]))
    else:
        time, kind, is_missing = read_times("time", time, len(y))
        if is_missing.any():
            raise ValueError(f"time is missing at row {is_missing.argmax()}")
    for clock, rows in clocks if len(y) else ():
        _require_order(time, kind, clock, rows)
    return Timing(time, time if known_at is None else _known_at(known_at, time, kind, y), kind)


def require_room(model: drive.Model, timing: Timing) -> None:
    """Refuse a run whose waiting rows would surely pass the model's limit."""
    store = model._mixer.store
    if store.used + model._bytes_to_wait(len(timing.time)) > store.limit:
        most = timing.most_waiting()
        subject = f"a model with {most:,} waiting rows"
        store.check(int(model._bytes_to_wait(most)), subject, "fewer of them")


def _require_order(time: Floats | Ints, kind: Kind, clock: drive.Reading, rows: Rows) -> None:
    if clock.kind not in (0, kind):
        raise TypeError(f"the model's times so far are {Kind(clock.kind)!s}, but now {kind!s}")
    own = time[rows]
    falls = np.append(bool(clock.kind) and own[0].item() < clock.now, own[1:] < own[:-1])
    if falls.any():
        k = int(falls.argmax())
        before, after = map(kind.spell, (own[k - 1] if k else clock.now, own[k]))
        row = np.arange(len(time))[rows][k]
        raise ValueError(f"time falls at row {row}, from {before} to {after}")


def _known_at(given: Any, time: Floats | Ints, kind: Kind, y: Floats) -> Floats | Ints:
    known_at, own_kind, is_missing = read_times("known_at", given, len(time))
    if own_kind != kind and not is_missing.all():
        raise TypeError(f"known_at holds {own_kind!s}, but the rows' times are {kind!s}")
    if is_missing.any():  # Such a row has nothing to wait for.
        has_label = is_missing & ~np.isnan(y).reshape(len(y), -1).all(axis=1)
        if has_label.any():
            raise ValueError(f"known_at is missing at row {has_label.argmax()}, which has a label")
        known_at = time if is_missing.all() else np.where(is_missing, time, known_at)
    if (is_early := known_at < time).any():
        row = is_early.argmax()
        early, late = kind.spell(known_at[row]), kind.spell(time[row])
        raise ValueError(f"known_at is {early} at row {row}, which is before its time, {late}")
    return known_at
