"""Print the figures of docs/simulation.md. Name sections to run only those.

Run it with one BLAS thread, and with nothing else running.
"""

import functools
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from ticking import TICKERS
from timing import run_sections, side_by_side
from workloads import Workload

import fastflh as ff


def dot_nanoseconds():
    """Return the cost of one `ndarray.dot` call on a short row, in a loop like `step`'s."""
    rows = list(np.ones((100_000, 8)))

    def dots(dot=rows[0].dot):
        for row in rows:
            dot(row)

    return side_by_side(dots, dots)[0] / len(rows) * 1e9


def ticks():
    """What `step` in a Python loop, and in a numba loop, costs beyond a round of `run`."""
    dot = dot_nanoseconds()
    print(f"one ndarray.dot: {dot:.0f} ns")
    for ticker in TICKERS:
        stepped, ran, _ = side_by_side(ticker.stepper(), ticker.runner(), repeats=25)
        ratio = side_by_side(ticker.numba_stepper(), ticker.runner(), repeats=25)[2]
        extra = (stepped - ran) / ticker.rounds * 1e9
        print(
            f"{ticker!s:20} run {ran / ticker.rounds * 1e9:5.0f} ns, step +{extra:4.0f} ns"
            f" ({extra / dot:.2f} dots), numba {ratio:.2f} times run"
        )


def latency():
    """The percentiles of one `step` from Python, in ns, less the clock's own median."""
    overhead = np.median(latencies(None, [()] * 100_000))
    for ticker in TICKERS:
        ticker = ticker._replace(rounds=500_000)
        times = latencies(ticker.new_model().step, ticker.rows()) - overhead
        shown = (f"p{share} {np.percentile(times, share):6.0f}" for share in (50, 99, 99.9))
        print(f"{ticker!s:20}", *shown)


def latencies(step, rows):
    clock, times = time.perf_counter_ns, np.empty(len(rows))
    for index, row in enumerate(rows):
        start = clock()
        if step is not None:
            step(*row)
        times[index] = clock() - start
    return times


def threads():
    """A sweep on two threads, against one. Two processes show what the machine allows."""
    workload = Workload("AFLH", "ONS", 8, 100_000)
    arrays = [workload.data()] * 8
    made = [ff.streams.Jumps(workload.rounds, 8, features=True, seed=seed) for seed in range(8)]
    with ProcessPoolExecutor(2) as processes:
        for name, streams, workers in (
            ("threads, on arrays", arrays, {"threads": 2}),
            ("threads, making the data", made, {"threads": 2}),
            ("processes, making the data", made, {"executor": processes}),
        ):
            one, two = (
                functools.partial(ff.sweep, [workload.model()], streams, **options)
                for options in ({"threads": 1}, workers)
            )
            slow, fast, ratio = side_by_side(one, two, repeats=15, clock=time.perf_counter)
            print(f"{name:28}{fast:.2f} s against {slow:.2f} s, {ratio:.2f} times the speed")


if __name__ == "__main__":
    run_sections(__doc__, [ticks, latency, threads])
