"""Run AFLH-OGD for 1e9 rounds and Regressor for 1e8, in chunks. It takes a few minutes.

It fails unless all output is finite, memory is flat, and no accuracy is lost with age.
"""

import argparse
import resource
import sys
import time

import numpy as np
from workloads import OGD, ZETA

import fastflh as ff

CHUNK = 100_000  # rounds, and also the time between jumps

MOST_ERROR_GROWTH = 1.05
MOST_MEMORY_GROWTH = 2**22


def peak_bytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def soak(model, rounds, dim, *, features, jump_cost):
    """Every tenth replays one stream, so its errors differ only by the model's age.

    The error at round t may be in proportion to `jump_cost(t)`.
    """
    tenth = rounds // 10
    stream = ff.streams.Jumps(tenth, dim, count=tenth // CHUNK - 1, features=features)
    print(f"\n{model}\n{'rounds':>14}{'squared error':>15}{'ns a round':>12}{'peak MiB':>10}")
    errors, peaks = [], []
    for _ in range(10):
        error, spent = 0.0, 0.0
        for chunk in stream.chunks(CHUNK):
            start = time.process_time()
            result = model.run(*chunk.data)
            spent += time.process_time() - start
            assert np.isfinite(result.losses).all()
            error += np.sum((result.predictions - chunk.signal) ** 2)
        errors.append(error / tenth)
        peaks.append(peak_bytes())
        speed, mebibytes = spent / tenth * 1e9, peaks[-1] / 2**20
        print(f"{model.rounds:14,}{errors[-1]:15.3e}{speed:12.0f}{mebibytes:10.1f}", flush=True)
    assert model.rounds == rounds
    # The first tenth lacks the jump with which the others begin.
    costs = [error / jump_cost((k + 0.5) * tenth) for k, error in enumerate(errors)][1:]
    assert max(costs) <= MOST_ERROR_GROWTH * costs[0]
    assert peaks[-1] - peaks[0] <= MOST_MEMORY_GROWTH


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shorter", type=int, choices=(1, 10), default=1, help="a divisor")
    shorter = parser.parse_args().shorter
    # AFLH gives the expert born in round t the weight 1 / t, so finding a jump costs ln(t).
    aflh = ff.AFLH(OGD, ff.SquaredDistance(), 1, zeta=ZETA)
    soak(aflh, 10**9 // shorter, 1, features=False, jump_cost=np.log)
    soak(ff.Regressor(4), 10**8 // shorter, 4, features=True, jump_cost=lambda t: 1.0)
