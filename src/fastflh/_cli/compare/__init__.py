"""Run FLH and AFLH on real and simulated data or on a file, and compare their loss and time."""

import argparse
import contextlib
import dataclasses
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from ... import plot
from ..._base import checks
from ..._base.atomic import replacing
from ..._engine import instruction_set
from ..._many.compare import compare
from ..._models.composed import AFLH, FLH, updates_made
from ..._parts.learners import Learner
from ..._parts.losses import SquaredDistance, SquaredError
from ..file_options import FILE_HELP, add_file_options, describe, description_lines, file_settings
from ..files import TableStream, open_table
from ..files.table import counted
from ..pictures import Canvas
from . import tasks
from .tasks import LEARNERS, Task

_LAGS = 4
_KEYS = {"FLH": "flh", "eager FLH": "eager_flh", "AFLH": "aflh"}  # in the JSON


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "FLH is timed in two forms: the default, which is lazy, and the eager one, which updates "
        "every expert on every row. A file's columns are standardised first."
    )
    add = parser.add_argument
    add(
        "file",
        nargs="?",
        metavar="FILE",
        help=f"{FILE_HELP} (default: monthly sunspots and a simulated stream)",
    )
    add(
        "--learner",
        choices=LEARNERS,
        help="what each expert runs: ogd tracks a series, and the others regress on features or "
        "lags (default: ridge for a file with features, otherwise ogd)",
    )
    add(
        "--dim",
        type=int,
        help="the dimension of the simulated stream, and the number of lags on which a series "
        f"without features is regressed (default: 1 for ogd, otherwise {_LAGS})",
    )
    add(
        "--rounds",
        type=int,
        help="the rows to simulate, or to read from the start of the file "
        "(default: as many as eager FLH learns in a few seconds)",
    )
    add("--seed", type=int, default=0, help="the seed of the simulated stream (default: 0)")
    add("--json", action="store_true", help="print JSON in place of a table")
    add(
        "--plot",
        metavar="PICTURE",
        help="draw the time per round and the cumulative loss along each stream, to a .png, .svg "
        "or .pdf file; needs the extra 'plot'",
    )
    add_file_options(parser, for_run=False)


def main(options: argparse.Namespace) -> int:
    canvas = Canvas(options.plot) if options.plot else None
    for name in ("dim", "rounds"):
        if getattr(options, name) is not None:
            checks.count(f"--{name}", getattr(options, name))
    description = None
    if options.file is None:
        learner, chosen = _built_in_tasks(options)
    else:
        learner, task, description = _file_task(options)
        chosen = [task]
    if not options.json:
        print(f"Experts: {learner!r}. Instruction set: {instruction_set()}.")
        if description:
            print("", *description_lines(description), sep="\n")
    streams = []
    with replacing(options.plot) if canvas else contextlib.nullcontext() as file:
        if canvas:
            canvas.figure.set_size_inches(max(8, 6 * len(chosen)), 8)
            canvas.figure.suptitle(f"FLH against AFLH, over {learner!r}")
            columns = canvas.figure.subfigures(1, len(chosen), squeeze=False)[0]
        for place, task in enumerate(chosen):
            table, summary = _compared(learner, task)
            streams.append(summary)
            if not options.json:
                print(_text(summary), flush=True)
            if canvas:
                above = plot.compare(table, figure=columns[place]).get_axes()[0]
                above.set_title(f"{task.name}; dimension {task.dim}", parse_math=False)
        if canvas and file:
            canvas.save(file)
    if options.json:
        report = {
            "instruction_set": instruction_set(),
            "learner": repr(learner),
            "streams": streams,
        }
        print(json.dumps(report | ({"file": description} if description else {}), indent=2))
    return 0


def _built_in_tasks(options: argparse.Namespace) -> tuple[Learner, list[Task]]:
    if options.target or options.features:
        raise ValueError("--target and --features need a FILE")
    learner = LEARNERS[options.learner or "ogd"]
    dim = options.dim or (_LAGS if tasks.regresses(learner) else 1)
    rounds = options.rounds or tasks.affordable_rounds(learner, dim)
    return learner, [
        tasks.sunspots(learner, dim),
        tasks.simulated(learner, dim, rounds, checks.whole("--seed", options.seed)),
    ]


def _file_task(options: argparse.Namespace) -> tuple[Learner, Task, dict[str, Any]]:
    """Read as many complete rows as FLH can afford, or as were asked for."""
    settings = dataclasses.replace(file_settings(options), target=options.target or "0")
    if options.learner == "ogd":
        if options.features:
            raise ValueError("--learner ogd tracks the target, and takes no --features")
        settings = dataclasses.replace(settings, features=[])
    with open_table(options.file, settings) as table:
        stored = [name for j, name in enumerate(table.labels) if j not in table.index]
        settings = dataclasses.replace(settings, target=options.target or (stored or ["1"])[-1])
        stream = TableStream(table, settings)
        width = len(stream.roles.features)
        learner = LEARNERS[options.learner or ("ridge" if width else "ogd")]
        lagged = tasks.regresses(learner) and not width
        if options.dim and not lagged:
            raise ValueError("with a FILE, --dim is the number of lags of a series to regress on")
        dim = (options.dim or _LAGS) if lagged else width + 1
        rounds = options.rounds or tasks.affordable_rounds(learner, dim)
        parts = []
        for chunk in stream:
            rows = np.column_stack([chunk.features, chunk.labels])
            parts.append(rows[~np.isnan(rows).any(axis=1)])
            if sum(map(len, parts)) > rounds:
                table.note(f"used the first {counted(rounds, 'complete row')}; --rounds sets that")
                break
    rows = np.concatenate(parts)[:rounds]
    if not len(rows):
        raise ValueError(f"{table.source} has no row without a missing value")
    name = Path(table.source).name
    task = tasks.standardised(learner, dim, name, rows[:, :-1], rows[:, -1])
    return learner, task, describe(stream)


def _compared(learner: Learner, task: Task) -> tuple[Any, dict[str, Any]]:
    """Return the table of `compare`, and the stream's entry in the JSON."""
    parts = learner, SquaredDistance() if task.X is None else SquaredError(), task.dim
    lazy, rounds = FLH(*parts), len(task.y)
    lazy.run(*task.data)  # to count its updates, and to refuse at once what passes its memory limit
    models = {"FLH": FLH(*parts), "eager FLH": FLH(*parts, lazy=False), "AFLH": AFLH(*parts)}
    table = compare(models, *task.data, time_limit=None)
    summary: dict[str, Any] = {"stream": task.name, "rounds": rounds, "dim": task.dim}
    for row in table:
        if row.error:
            raise ValueError(f"{row.model} stopped with {row.error}")
        summary[_KEYS[row.model]] = {
            "mean_loss": row.mean_loss,
            "live_experts": int(row.experts),
            "ns_per_round": 1e9 * row.seconds_per_round,
        }
    summary["speed_up"], summary["eager_speed_up"], _ = (
        table.seconds_per_round / table.seconds_per_round[-1]
    )
    # In round t, the eager form updates t experts.
    return table, summary | {"update_share": updates_made(lazy) / math.comb(rounds + 1, 2)}


def _text(summary: dict[str, Any]) -> str:
    lines = [
        f"\n{summary['stream']}: {counted(summary['rounds'], 'round')}, dimension {summary['dim']}",
        f"{'':11}{'mean loss':>12}{'live experts':>14}{'CPU ns per round':>18}",
    ]
    for name, key in _KEYS.items():
        loss, experts, nanoseconds = summary[key].values()
        lines.append(f"  {name:9}{loss:12.5g}{experts:14,}{nanoseconds:18,.0f}")
    lines += [
        f"  FLH made {100 * summary['update_share']:.3g}% of eager FLH's expert updates.",
        f"  AFLH's speed-up: {summary['speed_up']:,.1f} times over FLH, and "
        f"{summary['eager_speed_up']:,.1f} times over eager FLH.",
    ]
    return "\n".join(lines)
