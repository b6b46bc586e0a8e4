"""A process that times cases on request. A fastflh beside this file is the one it imports."""

import functools
import os
import statistics
import subprocess
import sys
from pathlib import Path

from cases import CASES
from timing import seconds


class Worker:
    def __init__(self, folder, instruction_set):
        self._process = subprocess.Popen(
            [sys.executable, folder / Path(__file__).name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"FASTFLH_ISA": instruction_set},
        )

    def turn(self, name, runs):
        """Return the median CPU seconds of this many runs of a case."""
        print(name, runs, file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        if not answer:
            raise RuntimeError(f"the worker failed on {name}")
        return float(answer)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.communicate()


@functools.lru_cache(maxsize=1)
def warmed_up(name):
    new_run = CASES[name].prepare()
    new_run()()
    return new_run


if __name__ == "__main__":
    for line in sys.stdin:
        name, runs = line.rsplit(maxsplit=1)
        new_run = warmed_up(name)
        print(statistics.median(seconds(new_run()) for _ in range(int(runs))), flush=True)
