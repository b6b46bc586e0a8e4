"""Run a ready-made model over a file, and print its error beside two plain forecasts'."""

import argparse
import contextlib
import dataclasses
import itertools
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..._base.atomic import replacing
from ..._base.typing import Floats
from ..._models.model import Model
from ..._models.ready import Classifier, KernelRegressor, Regressor, Tracker
from .. import signals
from . import summary
from ..file_options import add_file_options, file_settings
from ..files import Chunk, Settings, TableStream, counted, name_key, open_table
from .output import open_output
from .picture import Picture
from .series import Run
from .state import ColumnChoice, State, locked

_MODELS: dict[str, Callable[..., Model]] = {
    "regressor": Regressor,
    "tracker": Tracker,
    "classifier": Classifier,
    "kernel": KernelRegressor,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="CSV, TSV, text, Parquet or xlsx; '-' for standard input")
    add("--output", metavar="OUT.csv", help="write the predictions; '-' for standard output")
    add("--model", choices=_MODELS, help="default: regressor, or tracker without features")
    add("--delay", type=int, metavar="ROWS", help="how late each label is known (default: 0)")
    add("--plot", metavar="PICTURE", help="draw the predictions to a .png, .svg or .pdf file")
    add("--json", action="store_true", help="print the summary as JSON")
    add("--state", metavar="FILE", help="go on from this file if it exists, and save to it")
    add(
        "--on-repeat",
        choices=("raise", "skip", "learn"),
        default="raise",
        help="what to do with rows that the state has learned already (default: stop)",
    )
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "NAME"}
    add("--keep", **several, help="further columns to copy to the output")
    add("--by", **several, help="the key columns of a table of many series; each gets a model")
    add("--interval", type=_level, metavar="LEVEL", help="add low and high at a level such as 0.9")
    add("--changes", action="store_true", help="raise alarms, and add the column change")
    add("--season", type=_rows, metavar="ROWS", help="track a series that repeats after this many")
    add("--horizon", type=_rows, metavar="ROWS", help="track a series, and forecast this many more")
    add_file_options(parser)


def main(options: argparse.Namespace) -> int:
    _check_paths(options)
    picture = Picture(options.plot) if options.plot else None
    with contextlib.ExitStack() as files:
        saved = None
        if options.state:
            files.enter_context(locked(options.state))
            saved = State.read(Path(options.state)) if Path(options.state).exists() else None
        settings = _settings(options, saved)
        table = files.enter_context(open_table(options.file, settings))
        stream = TableStream(table, settings, earlier=saved.spelling if saved else None)
        state = _start(stream, settings, options, saved)
        run = Run(state, stream, on_repeat=options.on_repeat, saves=bool(options.state))
        # All are opened first and replaced last, the state very last: a failure changes none.
        state_file = files.enter_context(replacing(options.state)) if options.state else None
        picture_file = files.enter_context(replacing(options.plot)) if options.plot else None
        output = None
        if options.output:
            output = files.enter_context(open_output(options.output, stream, state.outputs))
        for chunk, columns in _with_progress(run):
            if output:
                output.add(chunk, columns)
            if picture:
                picture.add(chunk, columns)
        _check_use(run, is_continued=saved is not None)
        run.forecast()
        if output:
            output.add_forecasts(run.tracks.values())
        if picture and picture_file:
            picture.save(picture_file, run)
            picture_file.flush()
        if state_file:
            state_file.write(run.state_to_save().to_bytes())
            state_file.flush()
        facts = summary.facts_of(run)
        if options.json:
            text = json.dumps(facts, indent=2)
        else:
            text = summary.as_text(facts, table.line_word)
        _print(text, sys.stderr if options.output == "-" else sys.stdout)
        signals.ignore_endings()
    return 0


def _level(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"takes a level between 0 and 1, such as 0.9, not {text}")


def _rows(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"takes a number of rows from 1, not {text}")
    return int(text)


def _check_use(run: Run, *, is_continued: bool) -> None:
    """A state may be given only rows to forecast, or a single row that happens to have a gap."""
    if run.rows == run.skipped and not (is_continued and (run.predicted or run.rows < 2)):
        hints = [note for note in run.stream.table.notes if "gaps" in note]
        raise ValueError(
            f"all {counted(run.rows, 'row')} of {run.stream.table.source} have a missing value, "
            f"so nothing is learned; {'; '.join([*hints, '--on-missing impute fills features'])}"
        )


def _check_paths(options: argparse.Namespace) -> None:
    named = {"FILE": options.file}
    named |= {f"--{name}": getattr(options, name) for name in ("output", "state", "plot")}
    paths = {name: Path(path).resolve() for name, path in named.items() if path and path != "-"}
    for (name, path), (other_name, other) in itertools.combinations(paths.items(), 2):
        if path == other or (path.is_file() and other.is_file() and path.samefile(other)):
            raise ValueError(f"{other_name} would overwrite {name}: both are {named[name]}")
    if options.output and Path(options.output).suffix.lower() in (".xlsx", ".parquet", ".gz"):
        raise ValueError(f"the output is plain CSV, so do not name it {options.output}")


def _kind(options: argparse.Namespace) -> str | None:
    kind: str | None = options.model
    for name in ("season", "horizon"):
        if getattr(options, name):
            if kind not in (None, "tracker") or options.features:
                raise ValueError(f"--{name} is for --model tracker, which takes no --features")
            kind = "tracker"
    if kind == "tracker" and options.features:
        raise ValueError("--model tracker takes no --features")
    if kind == "classifier" and options.interval:
        raise ValueError("--model classifier gives probabilities, and has no --interval")
    return kind


def _settings(options: argparse.Namespace, saved: State | None) -> Settings:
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
        on_missing="impute" if saved.imputes else settings.on_missing,
    )


def _check_continuation(options: argparse.Namespace, saved: State) -> None:
    """What shapes the model may be left out, but not changed."""
    model = saved.template._settings
    kept = {"model": saved.kind, "delay": saved.delay, "season": model.get("season")}
    for name, value in (kept | {"horizon": saved.horizon}).items():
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


def _changed(option: str) -> ValueError:
    return ValueError(f"the state has {option}; keep that, or use another --state file")


def _start(
    stream: TableStream, settings: Settings, options: argparse.Namespace, saved: State | None
) -> State:
    columns = ColumnChoice.of(stream, settings)
    by = [stream.table.labels[column] for column in stream.roles.by]
    today: dict[str, Any] = {"order": settings.order, "columns": columns, "by": by}
    today["spelling"] = stream.spelling
    if saved is not None:
        if list(map(name_key, by)) != list(map(name_key, saved.by)):
            raise _changed(f"--by {' '.join(map(repr, saved.by))}" if saved.by else "no --by")
        saved.columns.check(columns)
        return dataclasses.replace(saved, **today, level=options.interval or saved.level)
    width = len(columns.features)
    kind = _kind(options) or ("regressor" if width else "tracker")
    if not width and kind != "tracker":
        raise ValueError(f"--model {kind} needs features, and there is no other column of numbers")
    paths = {name: rows for name in ("season", "horizon") if (rows := getattr(options, name))}
    template = _MODELS[kind](
        width or 1,
        delay=options.delay or 0,
        # The stream refuses missing values if it should, for it knows their line.
        on_missing="impute" if options.on_missing == "impute" else "skip",
        intervals=bool(options.interval),
        changes=options.changes,
        **paths,
    )
    asked = {"level": options.interval, "horizon": options.horizon}
    return State(kind=kind, template=template, series={}, **today, **asked)


def _with_progress(run: Run) -> Iterator[tuple[Chunk, dict[str, Floats]]]:
    """Draw a bar on a terminal, and erase it at the end, so that an error is the only line."""
    if not sys.stderr.isatty():
        yield from run
        return
    try:
        for chunk, columns in run:
            bar = "#" * round(30 * chunk.progress)
            print(f"\r[{bar:<30}] {chunk.progress:4.0%} {run.rows:,} rows", end="", file=sys.stderr)
            sys.stderr.flush()
            yield chunk, columns
    finally:
        print(f"\r{'':60}\r", end="", file=sys.stderr, flush=True)


def _print(text: str, file: Any) -> None:
    """A name that the terminal cannot show must not fail the run."""
    encoding = file.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=file, flush=True)
