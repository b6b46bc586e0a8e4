"""Run a ready-made model over a file, and print its error beside two plain forecasts'."""

import argparse
import contextlib
import copy
import dataclasses
import itertools
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .._base.atomic import replacing
from .._base.typing import Floats
from .._models.model import Model
from .._models.ready import Classifier, KernelRegressor, Regressor, Tracker
from .file_options import add_file_options, describe, description_lines, file_settings
from .files import Bookmark, Chunk, Settings, TableStream, counted, csv_writer, name_key, open_table
from .run_picture import Picture
from .run_scores import FORECASTS, Baselines, Scores, new_regression
from .run_state import ColumnChoice, State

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
    add(
        "--keep",
        nargs="+",
        action="extend",
        default=[],
        metavar="NAME",
        help="further columns to copy to the output",
    )
    add_file_options(parser)


def main(options: argparse.Namespace) -> int:
    _check_paths(options)
    picture = Picture(options.plot) if options.plot else None
    saved = None
    if options.state and Path(options.state).exists():
        saved = State.read(Path(options.state))
    settings = _settings(options, saved)
    with contextlib.ExitStack() as files:
        table = files.enter_context(open_table(options.file, settings))
        stream = TableStream(table, settings, earlier=saved.spelling if saved else None)
        state = _start(stream, settings, options, saved)
        # All are opened first and replaced last, the state very last: a failure changes none.
        state_file = files.enter_context(replacing(options.state)) if options.state else None
        picture_file = files.enter_context(replacing(options.plot)) if options.plot else None
        write = None
        if options.output:
            write = files.enter_context(csv_writer(options.output, _output_header(stream)))
        run = _Run(state, stream, saves=state_file is not None)
        for chunk in _with_progress(run.new_chunks(options.on_repeat)):
            predictions = run.advance(chunk)
            if write:
                times = [chunk.times.tolist()] if stream.time else []
                write([*times, *chunk.kept.T.tolist()], [chunk.labels, predictions])
            if picture:
                picture.add(chunk, predictions)
        if picture and picture_file:
            picture.save(picture_file, stream)
            picture_file.flush()
        if state_file:
            state_file.write(run.state_to_save().to_bytes())
            state_file.flush()
    summary = run.summary()
    text = json.dumps(summary, indent=2) if options.json else _as_text(summary)
    _print(text, sys.stderr if options.output == "-" else sys.stdout)
    return 0


class _Run:
    """Feeds chunks to the model and the baselines, and keeps their scores."""

    def __init__(self, state: State, stream: TableStream, *, saves: bool) -> None:
        self._state, self._stream, self._saves = state, stream, saves
        self._at_last_label: State | None = None
        self._scores = Scores(of_classes=state.kind == "classifier")
        self._rows = self._skipped = self._repeated = 0
        self._only_zeros_and_ones = True

    def new_chunks(self, on_repeat: str) -> Iterator[Chunk]:
        stream, bookmark = self._stream, self._state.bookmark
        if self._saves:
            self._repeated = 0 if on_repeat == "learn" else bookmark.count_learned(stream)
            bookmark.open(stream, self._repeated)
        if self._repeated and on_repeat == "raise":
            until = f", up to {bookmark.time}" if bookmark.key is not None else ""
            raise ValueError(
                f"{stream.table.source} starts with {counted(self._repeated, 'row')} that the "
                f"state has passed already{until}; pass --on-repeat skip to go on after them, "
                "or --on-repeat learn if they are new"
            )
        to_skip = self._repeated
        for chunk in stream:
            if to_skip < len(chunk):
                yield chunk[to_skip:]
            to_skip = max(to_skip - len(chunk), 0)

    def advance(self, chunk: Chunk) -> Floats:
        """Return the predictions. Rows after the last label stay out of the saved state.

        They are forecasts, and tomorrow's file may bring them again with their labels.
        """
        self._check_labels(chunk)
        end = int(np.flatnonzero(~np.isnan(chunk.labels)).max(initial=-1)) + 1
        parts = []
        if end:
            self._at_last_label = None
            parts.append(self._step(chunk[:end]))
        if end < len(chunk):
            if self._saves and self._at_last_label is None:
                self._at_last_label = copy.deepcopy(self._state)
            parts.append(self._step(chunk[end:]))
        return np.concatenate(parts)

    def state_to_save(self) -> State:
        return self._at_last_label or self._state

    def _step(self, chunk: Chunk) -> Floats:
        state = self._state
        data = (chunk.labels,) if state.kind == "tracker" else (chunk.features, chunk.labels)
        try:
            result = state.model.run(*data)
        except MemoryError as error:
            raise MemoryError(
                f"{counted(chunk.features.shape[1], 'feature')} are more than the model has "
                "memory for; choose fewer with --features"
            ) from error
        predictions: Floats = result.predictions
        *plain, scored = state.baselines.step(chunk.features, chunk.labels)
        self._scores.add(np.array([predictions, *plain])[:, scored], chunk.labels[scored])
        if self._saves:
            state.bookmark.advance(chunk)
        self._rows += len(chunk)
        self._skipped += result.skipped
        return predictions

    def _check_labels(self, chunk: Chunk) -> None:
        others = np.flatnonzero(~np.isin(chunk.labels, (0, 1)) & ~np.isnan(chunk.labels))
        self._only_zeros_and_ones &= not len(others)
        if len(others) and self._state.kind == "classifier":
            problem = f"a classifier's labels are 0 and 1, not {chunk.labels[others[0]]:g}"
            line = chunk.lines[others[0]]
            raise self._stream.table.error(line, self._stream.roles.target, problem)

    def summary(self) -> dict[str, Any]:
        if self._only_zeros_and_ones and self._scores.rows and self._state.kind == "regressor":
            self._stream.table.note(
                "the labels are 0 and 1: --model classifier gives probabilities"
            )
        return {
            "model": type(self._state.model).__name__,
            "delay": self._state.delay,
            **describe(self._stream),
            "rows": self._rows,
            "skipped": self._skipped,
            "repeated": self._repeated,
            "scored": self._scores.rows,
            "errors": self._scores.summary(),
        }


def _check_paths(options: argparse.Namespace) -> None:
    named = {"FILE": options.file}
    named |= {f"--{name}": getattr(options, name) for name in ("output", "state", "plot")}
    paths = {name: Path(path).resolve() for name, path in named.items() if path and path != "-"}
    for (name, path), (other_name, other) in itertools.combinations(paths.items(), 2):
        if path == other or (path.is_file() and other.is_file() and path.samefile(other)):
            raise ValueError(f"{other_name} would overwrite {name}: both are {named[name]}")
    if options.output and Path(options.output).suffix.lower() in (".xlsx", ".parquet", ".gz"):
        raise ValueError(f"the output is plain CSV, so do not name it {options.output}")


def _settings(options: argparse.Namespace, saved: State | None) -> Settings:
    settings = file_settings(options)
    if options.model == "tracker":
        if settings.features:
            raise ValueError("--model tracker takes no --features")
        settings = dataclasses.replace(settings, features=[])
    if saved is None:
        return settings
    for name, kept in (("model", saved.kind), ("delay", saved.delay)):
        if getattr(options, name) not in (None, kept):
            raise ValueError(
                f"the state has --{name} {kept}; keep that, or use another --state file"
            )
    return dataclasses.replace(saved.columns.complete(settings), order=options.order or saved.order)


def _start(
    stream: TableStream, settings: Settings, options: argparse.Namespace, saved: State | None
) -> State:
    columns = ColumnChoice.of(stream, settings)
    if saved is not None:
        saved.columns.check(columns)
        return dataclasses.replace(
            saved, order=settings.order, columns=columns, spelling=stream.spelling
        )
    width, delay = len(columns.features), options.delay or 0
    kind = options.model or ("regressor" if width else "tracker")
    if not width and kind != "tracker":
        raise ValueError(f"--model {kind} needs features, and there is no other column of numbers")
    # The stream refuses missing values if it should, for it knows their line.
    model = _MODELS[kind](width or 1, delay=delay, on_missing="skip")
    baselines = Baselines(new_regression(width, delay), [None] * (delay + 1))
    return State(kind, settings.order, model, baselines, columns, stream.spelling, Bookmark())


def _output_header(stream: TableStream) -> list[str]:
    labels, roles = stream.table.labels, stream.roles
    time = ["time"] if len(roles.time) > 1 else [labels[column] for column in roles.time]
    header = []
    for name in [*time, *(labels[column] for column in [*roles.keep, roles.target])]:
        while name_key(name) == "prediction" or name in header:
            name += " (input)"
        header.append(name)
    return [*header, "prediction"]


def _with_progress(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Draw a bar on a terminal, and erase it at the end, so that an error is the only line."""
    if not sys.stderr.isatty():
        yield from chunks
        return
    rows = 0
    try:
        for chunk in chunks:
            rows += len(chunk)
            bar = "#" * round(30 * chunk.progress)
            print(f"\r[{bar:<30}] {chunk.progress:4.0%} {rows:,} rows", end="", file=sys.stderr)
            sys.stderr.flush()
            yield chunk
    finally:
        print(f"\r{'':60}\r", end="", file=sys.stderr, flush=True)


def _as_text(summary: dict[str, Any]) -> str:
    counts = [f"{summary['rows']:,}"]
    if summary["skipped"]:
        counts.append(f"of which {summary['skipped']:,} with missing values were not learned")
    if summary["repeated"]:
        counts.append(f"after {summary['repeated']:,} that the state had passed")
    lines = [*description_lines(summary), f"{'rows':<9} {', '.join(counts)}", ""]
    if summary["errors"] is None:
        return "\n".join([*lines, "There are too few complete rows to measure an error."])
    heads = {"rmse": "RMSE", "mae": "MAE", "error_rate": "error rate"}
    title = f"error over {counted(summary['scored'], 'row')}"
    lines.append(f"{title:<30}" + "".join(f"{heads[n]:>12}" for n in summary["errors"]["model"]))
    for name, errors in summary["errors"].items():
        figures = "".join(f"{value:>12.5g}" for value in errors.values())
        lines.append(f"{FORECASTS[name] or summary['model']:<30}{figures}")
    return "\n".join(lines)


def _print(text: str, file: Any) -> None:
    """The files are saved by now, so a name that the terminal cannot show must not fail the run."""
    encoding = file.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=file)
