"""The build that `make bench-check` compares with.

A baseline is a copy of the compiled package and of the benchmarks, and not a list of times. It is
timed again, in turns with today's build, so that whatever else the host is doing slows both alike.
"""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
from timing import Worker

import fastflh as ff
from fastflh._base.timing import in_turns

BENCH = Path(__file__).parent
INDEX = "baseline.json"


def save(folder, names):
    if (folder / INDEX).exists():
        shutil.rmtree(folder)
    caches = shutil.ignore_patterns("__pycache__")
    shutil.copytree(BENCH, folder, ignore=caches)
    shutil.copytree(Path(ff.__file__).parent, folder / "fastflh", ignore=caches)
    index = {"instruction_set": ff.instruction_set(), "cases": names}
    (folder / INDEX).write_text(json.dumps(index, indent=2))


class Baseline:
    def __init__(self, folder):
        index = json.loads((folder / INDEX).read_text())
        self.names, self._instruction_set = index["cases"], index["instruction_set"]
        self._folder = folder

    def worker(self):
        return Worker(self._folder / "worker.py", FASTFLH_ISA=self._instruction_set)

    def fresh_ratio(self, name, runs, turns):
        """Measure a case in two new processes, since where its memory lies can bias an old one."""
        with Worker(BENCH / "worker.py") as ours, self.worker() as theirs:
            timers = (partial(worker.turn, name, runs) for worker in (ours, theirs))
            now, then = in_turns(*timers, turns=turns)
        return float(np.median(now / then))
