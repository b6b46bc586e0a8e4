"""Timing on a noisy machine: contenders take turns, and only their ratio is trusted."""

import statistics
import time


def seconds(run, clock=time.process_time):
    start = clock()
    run()
    return clock() - start


def side_by_side(first, second, *, repeats=7, clock=time.process_time):
    """Return the best time of each, and the median of first's time over second's."""
    first(), second()
    pairs = [(seconds(first, clock), seconds(second, clock)) for _ in range(repeats)]
    ratio = statistics.median(a / b for a, b in pairs)
    return min(a for a, _ in pairs), min(b for _, b in pairs), ratio
