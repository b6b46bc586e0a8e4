"""Timing on a busy machine: contenders take turns, so that it slows them all alike."""

import math
import sys
import time
from collections.abc import Callable

import numpy as np

from .typing import Floats


def cpu_time() -> float:
    """This thread's CPU seconds, or elapsed ones on Windows, whose CPU clock ticks at 15.6 ms."""
    return time.perf_counter() if sys.platform == "win32" else time.thread_time()


def seconds(run: Callable[[], object], clock: Callable[[], float] = cpu_time) -> float:
    start = clock()
    run()
    return clock() - start


def in_turns(*timers: Callable[[], float], turns: int, budget: float = math.inf) -> Floats:
    """Return a row of seconds for each timer. It stops early if their sum passes the budget."""
    times: list[list[float]] = []
    while len(times) < turns and np.sum(times) <= budget:
        times.append([timer() for timer in timers])
    return np.transpose(times)
