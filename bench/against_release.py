"""Time the ready-made models beside a build of the first release, and fail if a limit is passed.

The release is compiled into build/ once. Each build runs in its own process, and they take turns.
"""

import statistics
import subprocess
import sys
from pathlib import Path

from timing import Worker, seconds
from workloads import eight_regimes

import fastflh as ff

RELEASE = "3b7a838"
ROOT = Path(__file__).resolve().parents[1]
ROWS, TURNS = 30_000, 101
# The model, its features, its delay, and the most that it may take in units of the release's time.
CASES = [
    ("Regressor", 8, 0, 1.3),
    ("Tracker", 0, 0, 1.3),
    ("Regressor", 8, 5, 3.0),
    ("Tracker", 0, 5, 3.0),
    ("Classifier", 8, 0, 1.5),
]


def serve():
    """Time the case whose number comes on each line of the input."""
    for line in sys.stdin:
        kind, dim, delay, _ = CASES[int(line)]
        *features, y = eight_regimes(ROWS, dim or 1, features=dim > 0)
        data, model = (*features, y > 0 if kind == "Classifier" else y), getattr(ff, kind)
        print(seconds(lambda: model(delay=delay).run(*data)), flush=True)  # noqa: B023


def built_release():
    folder = ROOT / "build" / f"release-{RELEASE}"
    if not folder.exists():
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target"]
        subprocess.run([*install, folder, f"git+{ROOT.as_uri()}@{RELEASE}"], check=True)
    return folder


def main():
    print("instruction set:", ff.instruction_set())
    print("\n| Model | A row | In the release | Ratio | Limit |\n|---|--:|--:|--:|--:|")
    is_too_slow = False
    script = __file__, "--serve"
    with Worker(*script, PYTHONPATH=str(built_release())) as release, Worker(*script) as present:
        for case, (kind, _, delay, limit) in enumerate(CASES):
            pairs = [(present.turn(case), release.turn(case)) for _ in range(TURNS)]
            ratio = statistics.median(now / then for now, then in pairs)
            now, then = (1e9 * min(times) / ROWS for times in zip(*pairs, strict=True))
            name = f"`{kind}(delay={delay})`"
            print(f"| {name} | {now:,.0f} ns | {then:,.0f} ns | {ratio:.2f} | {limit} |")
            is_too_slow |= ratio > limit
    return is_too_slow


if __name__ == "__main__":
    sys.exit(serve() if "--serve" in sys.argv else main())
