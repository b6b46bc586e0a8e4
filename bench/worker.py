"""A process that answers "name runs" with the median CPU seconds of that many runs of the case.

A fastflh beside this file is the one that it imports.
"""

import functools
import statistics
import sys

from cases import CASES
from timing import seconds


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
