"""What a run starts from: today's options, and any state that an earlier run saved."""

import argparse
import dataclasses
import itertools
from collections.abc import Callable
from typing import Any

from ..._models.model import Model
from ..._models.ready import Classifier, KernelRegressor, Regressor, Tracker
from ..file_options import file_settings
from ..files import Settings, TableStream
from ..files.table import Table, name_key
from ..files.time_columns import FEW_ROWS
from .clock import Duration
from .state import ColumnChoice, State

MODELS: dict[str, Callable[..., Model]] = {
    "regressor": Regressor,
    "tracker": Tracker,
    "classifier": Classifier,
    "kernel": KernelRegressor,
}


def settings_for(options: argparse.Namespace, saved: State | None) -> Settings:
    """How to read the file. What the options leave out is as the saved state has it."""
    settings = file_settings(options)
    if _kind(options) == "tracker":
        settings = dataclasses.replace(settings, features=[])
    if saved is None:
        return settings
    _check_continuation(options, saved)
    return dataclasses.replace(
        saved.columns.complete(settings),
        order=options.order or saved.order,
        by=settings.by or saved.by,
        known_at=saved.known_at if settings.known_at is None else settings.known_at,
        on_missing="impute" if saved.imputes else settings.on_missing,
    )


def stream_for(
    table: Table, settings: Settings, options: argparse.Namespace, saved: State | None
) -> TableStream:
    """A time that was guessed from a few rows is sought anew in the first file that has more."""
    if saved and saved.columns.is_time_open and options.time is None and not _is_short(table):
        settings = dataclasses.replace(settings, time=None)
    return TableStream(table, settings, earlier=saved.spelling if saved else None)


def _is_short(table: Table) -> bool:
    sizes = (len(block.lines) for block in table.blocks([0]))
    return all(rows <= FEW_ROWS for rows in itertools.accumulate(sizes))


def state_for(
    stream: TableStream, settings: Settings, options: argparse.Namespace, saved: State | None
) -> State:
    """A new state, or the saved one if the file's columns fit it."""
    columns = ColumnChoice.of(stream, settings)
    is_guess = options.time is None and (saved is None or saved.columns.is_time_open)
    columns.is_time_open = is_guess and _is_short(stream.table)
    by = [stream.table.labels[column] for column in stream.roles.by]
    today: dict[str, Any] = {"order": settings.order, "columns": columns, "by": by}
    today["spelling"] = stream.table.spelling
    known_at = next((stream.table.labels[column] for column in stream.roles.known_at), None)
    if saved is not None:
        if list(map(name_key, by)) != list(map(name_key, saved.by)):
            raise _changed(f"--by {' '.join(map(repr, saved.by))}" if saved.by else "no --by")
        if name_key(known_at or "") != name_key(saved.known_at or ""):
            raise _changed(_lateness(saved))
        saved.columns.check(columns)
        times = [list(map(name_key, each.time)) for each in (columns, saved.columns)]
        if is_guess and times[0] != times[1]:
            saved.forget_times()
        elif stream.table.spelling.parts == "W" != saved.spelling.parts:
            saved.take_months_for_weeks()
        return dataclasses.replace(saved, **today, level=options.interval or saved.level)
    width = len(columns.features)
    kind = _kind(options) or ("regressor" if width else "tracker")
    if not width and kind != "tracker":
        raise ValueError(f"--model {kind} needs features, and there is no other column of numbers")
    paths = {name: rows for name in ("season", "horizon") if (rows := getattr(options, name))}
    duration = options.delay.nanoseconds if isinstance(options.delay, Duration) else None
    template = MODELS[kind](
        width or 1,
        delay=0 if duration else options.delay or 0,
        # The stream refuses missing values if it should, for it knows their line.
        on_missing="impute" if options.on_missing == "impute" else "skip",
        intervals=bool(options.interval),
        changes=options.changes,
        **paths,
    )
    asked = {"level": options.interval, "horizon": options.horizon}
    asked |= {"duration": duration, "known_at": known_at, "time_kind": None}
    return State(kind=kind, template=template, series={}, **today, **asked)


def _kind(options: argparse.Namespace) -> str | None:
    kind: str | None = options.model
    for name in ("season", "horizon"):
        if getattr(options, name):
            if kind not in (None, "tracker") or options.features:
                raise ValueError(f"--{name} is for --model tracker, which takes no --features")
            if options.known_at is not None or isinstance(options.delay, Duration):
                raise ValueError(
                    f"--{name} counts rows, so it takes no --known-at, and --delay only in rows"
                )
            kind = "tracker"
    if kind == "tracker" and options.features:
        raise ValueError("--model tracker takes no --features")
    if kind == "classifier" and options.interval:
        raise ValueError("--model classifier gives probabilities, and has no --interval")
    return kind


def _check_continuation(options: argparse.Namespace, saved: State) -> None:
    """What shapes the model may be left out, but not changed."""
    model = saved.template.settings
    adds_column = options.known_at is not None and saved.known_at is None
    if adds_column or options.delay not in (None, saved.delay):
        raise _changed(_lateness(saved))
    kept = {"model": saved.kind, "season": model.get("season"), "horizon": saved.horizon}
    for name, value in kept.items():
        if getattr(options, name) not in (None, value):
            raise _changed(f"no --{name}" if value is None else f"--{name} {value}")
    for flag, is_asked, is_kept in (
        ("--interval", options.interval, saved.level),
        ("--changes", options.changes, model["changes"]),
        ("--on-missing impute", options.on_missing == "impute", saved.imputes),
    ):
        if is_asked and not is_kept:
            raise _changed(f"no {flag}")
    if saved.imputes and options.on_missing == "skip":
        raise _changed("--on-missing impute")


def _lateness(saved: State) -> str:
    return f"--known-at {saved.known_at!r}" if saved.known_at else f"--delay {saved.delay}"


def _changed(option: str) -> ValueError:
    return ValueError(f"the state has {option}; keep that, or use another --state file")
