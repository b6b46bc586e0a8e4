"""Run FLH and AFLH on real and simulated data, and compare their loss and time."""

import argparse
import dataclasses
import json

from .. import _comparison, _parts
from .._comparison import LEARNERS, Comparison
from .._engine import instruction_set


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--learner",
        choices=LEARNERS,
        default="ogd",
        help="ogd (the default) tracks a series; the others regress on features or lags",
    )
    parser.add_argument("--dim", type=int, help="dimension (default: 1 for ogd, otherwise 4)")
    parser.add_argument(
        "--rounds", type=int, help="length of the simulated stream (default: a few seconds of FLH)"
    )
    parser.add_argument("--seed", type=int, default=0, help="seed of the simulated stream")
    parser.add_argument("--json", action="store_true", help="print JSON in place of a table")


def main(options: argparse.Namespace) -> int:
    learner = LEARNERS[options.learner]
    dim, rounds = options.dim, options.rounds
    if dim is None:
        dim = 4 if _comparison.regresses(learner) else 1
    _parts.count("--dim", dim)
    if rounds is None:
        rounds = _comparison.affordable_rounds(learner, dim)
    _parts.count("--rounds", rounds)
    tasks = [
        _comparison.sunspots(learner, dim),
        _comparison.simulated(learner, dim, rounds, _parts.whole("--seed", options.seed)),
    ]
    comparisons = (_comparison.compare(learner, task) for task in tasks)
    if options.json:
        report = {
            "instruction_set": instruction_set(),
            "learner": repr(learner),
            "streams": [dataclasses.asdict(comparison) for comparison in comparisons],
        }
        print(json.dumps(report, indent=2))
    else:
        print(f"Experts: {learner!r}. Instruction set: {instruction_set()}.")
        for comparison in comparisons:
            print(_table(comparison), flush=True)
    return 0


def _table(comparison: Comparison) -> str:
    lines = [
        f"\n{comparison.stream}: {comparison.rounds:,} rounds, dimension {comparison.dim}",
        f"{'':6}{'mean loss':>12}{'live experts':>14}{'ns per round':>14}",
    ]
    for name, outcome in (("FLH", comparison.flh), ("AFLH", comparison.aflh)):
        lines.append(
            f"  {name:4}{outcome.mean_loss:12.5g}{outcome.live_experts:14,}"
            f"{outcome.ns_per_round:14,.0f}"
        )
    lines.append(f"  AFLH's speed-up: {comparison.speed_up:,.1f} times")
    return "\n".join(lines)
