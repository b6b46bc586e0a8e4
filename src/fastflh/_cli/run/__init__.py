"""Run a ready-made model over a file, and print its error beside two plain forecasts'.

`flags` declares the options, and `start` makes a `state` of them or checks them against a saved
one. `series` feeds the rows to the models, past those that a `bookmark` has seen, and keeps the
`scores`. A `clock` says when late labels are known, and a `timeline` puts the rows on a calendar.
The results go to `output`, `picture` and `summary`.
"""

import argparse
import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from ..._base.atomic import replacing_all
from ..._base.typing import Floats
from .. import signals
from ..files import Chunk, open_table
from ..files.table import counted
from . import start, summary
from .clock import Clock
from .flags import add_arguments, check_paths
from .output import Output
from .picture import Picture
from .series import Run
from .state import State, locked

__all__ = ["add_arguments", "main"]


def main(options: argparse.Namespace) -> int:
    check_paths(options)
    picture = Picture(options.plot) if options.plot else None
    with contextlib.ExitStack() as files:
        saved = None
        if options.state:
            files.enter_context(locked(options.state))
            saved = State.read(Path(options.state)) if Path(options.state).exists() else None
        settings = start.settings_for(options, saved)
        table = files.enter_context(open_table(options.file, settings))
        stream = start.stream_for(table, settings, options, saved)
        state = start.state_for(stream, settings, options, saved)
        delay = state.delay
        clock = None if isinstance(delay, int) else Clock(stream, delay, state.time_kind)
        run = Run(state, stream, clock, options)
        # The state is replaced last, so that a run that is killed can be repeated.
        paths = [options.output != "-" and options.output, options.plot, options.state]
        drafts = files.enter_context(replacing_all([path for path in paths if path]))
        output = None
        if options.output:
            file = sys.stdout.buffer if options.output == "-" else drafts[options.output]
            output = Output(file, stream, state.outputs)
        for chunk, columns in _with_progress(run):
            if output:
                output.add(chunk, columns)
            if picture:
                picture.add(chunk, columns)
        _check_learned(run, is_continued=saved is not None)
        if output:
            output.add_forecasts(run.tracks.values())
        if picture:
            picture.save(drafts[options.plot], run)
        if options.state:
            drafts[options.state].write(run.state_to_save().to_bytes())
        for draft in drafts.values():
            draft.flush()  # A full disk should show before the summary does.
        facts = summary.facts_of(run)
        if options.json:
            text = json.dumps(facts, indent=2)
        else:
            text = summary.as_text(facts, table.line_word)
        print(text, file=sys.stderr if options.output == "-" else sys.stdout, flush=True)
        signals.ignore_endings()
    return 0


def _check_learned(run: Run, *, is_continued: bool) -> None:
    """Refuse a file of only gaps, unless it continues a state with forecasts or a single row."""
    if run.rows == run.skipped and not (is_continued and (run.predicted or run.rows < 2)):
        hints = [note for note in run.stream.table.notes if "gaps" in note]
        raise ValueError(
            f"all {counted(run.rows, 'row')} of {run.stream.table.source} have a missing value, "
            f"so nothing is learned; {'; '.join([*hints, '--on-missing impute fills features'])}"
        )


def _with_progress(run: Run) -> Iterator[tuple[Chunk, dict[str, Floats]]]:
    """Draw a bar on a terminal, and erase it at the end, so that an error is the only line."""
    if not sys.stderr.isatty():
        yield from run
        return
    try:
        for chunk, columns in run:
            # A file that is reversed or sorted has been read to its end before any row is learned.
            done = run.stream.table.progress * (run.rows + run.repeated) / run.stream.rows_read
            bar = "#" * round(30 * min(done, 1))
            print(f"\r[{bar:<30}] {min(done, 1):4.0%} {run.rows:,} rows", end="", file=sys.stderr)
            sys.stderr.flush()
            yield chunk, columns
    finally:
        print(f"\r{'':60}\r", end="", file=sys.stderr, flush=True)
