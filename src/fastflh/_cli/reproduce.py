"""Check each claim of the paper by experiment, in about a minute. The status is 1 if one fails."""

import argparse
import dataclasses
import json
import math
from pathlib import Path
from typing import Any

from .._claims import EXPERIMENTS, figures
from .._claims.findings import Claim, Findings

_VERDICTS = {True: "holds", False: "FAILS", None: "-"}
_ROW = "{:<15} {:<52} {:>9} {:^2} {:<9} {:<6} {}"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Each row gives a statement, a measured quantity and its bound. "
        "A row with ~ is reported, not tested."
    )
    parser.add_argument(
        "--only",
        nargs="+",
        choices=list(EXPERIMENTS),
        default=list(EXPERIMENTS),
        metavar="NAME",
        help="run some of the experiments: intervals (Propositions 2 and 3), partition (Lemma 6), "
        "theorem5, theorem9, theorem12, theorem13 (dynamic regret, each with Lemma 7), invariance "
        "(Theorem 12 under rescaled features), variations (bounds in V_T and C_T), time (Remark "
        "10), rivals (Remark 11), kernels (Proposition 15, Theorem 16 and Remark 17)",
    )
    parser.add_argument(
        "--json", action="store_true", help="print the claims and their curves as JSON"
    )
    parser.add_argument(
        "--plot",
        type=Path,
        metavar="DIR",
        help="draw each experiment to NAME.png in this folder; needs the extra 'plot'",
    )


def main(options: argparse.Namespace) -> int:
    if options.plot:
        figures.new_figure()  # A missing library or folder should not cost a minute.
        options.plot.mkdir(parents=True, exist_ok=True)
    if not options.json:
        print(_ROW.format("statement", "quantity", "measured", "", "bound", "result", "").rstrip())
    results = {}
    for name in dict.fromkeys(options.only):
        results[name] = findings = EXPERIMENTS[name]()
        if not options.json:
            print(*map(_row, findings.claims), sep="\n", flush=True)
        if options.plot:
            figures.save(findings.charts, options.plot / f"{name}.png")

    verdicts = [claim.holds for findings in results.values() for claim in findings.claims]
    held, failed = verdicts.count(True), verdicts.count(False)
    if options.json:
        print(json.dumps(_without_nan({"holds": not failed, **_document(results)})))
    else:
        print(f"\n{held} of {held + failed} checks hold. Rows with ~ are reported, not tested.")
    return 1 if failed else 0


def _row(claim: Claim) -> str:
    numbers = (f"{claim.measured:.4g}", claim.relation, f"{claim.bound:.4g}")
    verdict = _VERDICTS[claim.holds]
    return _ROW.format(claim.statement, claim.quantity, *numbers, verdict, claim.note).rstrip()


def _document(results: dict[str, Findings]) -> dict[str, Any]:
    return {
        "claims": [
            {"experiment": name, **dataclasses.asdict(claim), "holds": claim.holds}
            for name, findings in results.items()
            for claim in findings.claims
        ],
        "figures": {
            name: [dataclasses.asdict(chart) for chart in findings.charts]
            for name, findings in results.items()
        },
    }


def _without_nan(value: Any) -> Any:
    """JSON has no NaN or infinity, which a failing check may measure. They become null."""
    if isinstance(value, dict):
        return {key: _without_nan(entry) for key, entry in value.items()}
    if isinstance(value, list):
        return [_without_nan(entry) for entry in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
