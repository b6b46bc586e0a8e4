"""Measure one core's arithmetic and memory throughput, and the share that the kernels reach.

A share is the time that the hardware needs for a round's multiplications, or for its memory
traffic, over the time that the round takes. The stream has no change, so no expert sleeps.
"""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from timing import seconds
from workloads import Workload

import fastflh as ff

FLAGS = {"baseline": [], "avx2": ["-mavx2", "-mfma"], "avx512": ["-mavx512f", "-mfma"]}
REPEATS = 40  # short runs, so that some fall between the neighbours' bursts
REWEIGHTING = 13  # vector multiplications in one block's log-weight and exp
# The schedule, the learner, the dimension, the model's age, and the rounds that are timed.
CASES = [
    *(("AFLH", "OGD", dim, 500_000, 50_000) for dim in (1, 8)),
    *(("FLH", "OGD", dim, 5_000, 500) for dim in (1, 8)),
    *(("AFLH", "ONS", dim, 100_000, 5_000) for dim in (4, 8, 13, 32)),
    ("FLH", "ONS", 8, 1_500, 300),
]


class Hardware:
    def __init__(self, folder):
        here, library = Path(__file__).parent, Path(folder) / "limits.so"
        options = ["-O3", "-ffp-contract=fast", "-shared", "-fPIC", *FLAGS[ff.instruction_set()]]
        sources = [f"-I{here.parent / 'csrc'}", here / "limits.c"]
        subprocess.run(["cc", *options, *sources, "-o", library], check=True)
        self.c = ctypes.CDLL(str(library))
        self.lanes = self.c.lanes()
        count = 24_000_000
        arguments = ctypes.c_long(count), ctypes.c_double(0.5)
        self.multiply_seconds = best(lambda: self.c.multiply_add(*arguments)) / count

    def pass_seconds(self, size, *, writes):
        """Return the time to read, and perhaps rewrite, a buffer of this many bytes."""
        buffer, passes = np.ones(size // 8 + 8), max(1, 10**8 // size)
        start = ctypes.c_void_p(buffer.ctypes.data + -buffer.ctypes.data % 64)
        arguments = start, ctypes.c_long(size // 8 // self.lanes), ctypes.c_long(passes)
        return best(lambda: (self.c.rewrite if writes else self.c.scan)(*arguments)) / passes


def best(run):
    return min(seconds(run) for _ in range(REPEATS))


def report_round(hardware, schedule, learner, dim, age, rounds):
    rng = np.random.default_rng(0)
    x, y = 0.1 * rng.normal(size=(age + rounds, dim)), 0.1 * rng.normal(size=age + rounds)
    data = (x, y) if learner == "ONS" else (x,)
    model = Workload(schedule, learner, dim, age).model()
    model.run(*(array[:age] for array in data))
    copies = [model.copy() for _ in range(REPEATS)]
    taken = best(lambda: copies.pop().run(*(array[age:] for array in data))) / rounds
    experts = len(model.experts()) + (rounds // 2 if schedule == "FLH" else 0)
    blocks = -(-experts // hardware.lanes)
    if learner == "ONS":
        # The score, U'x, the update of U, six for each column's scalars, and the step.
        multiplies = dim + 3 * dim * (dim - 1) // 2 + 6 * dim + dim + 6
        written, reread = dim * (dim + 1) // 2 + dim + 7, dim + 6
    else:
        # The mean, the distance, the step and its rate.
        multiplies, written, reread = 3 * dim + 2, dim + 4, 2 * dim + 2
    size = blocks * written * hardware.lanes * 8
    arithmetic = blocks * (multiplies + REWEIGHTING) * hardware.multiply_seconds
    memory = hardware.pass_seconds(size, writes=True)
    memory += hardware.pass_seconds(size, writes=False) * reread / written
    print(
        f"{schedule}-{learner} d = {dim:2}, {experts:5} experts in {size / 1024:4.0f} KiB:"
        f" {taken * 1e9:6.0f} ns; arithmetic {arithmetic / taken:.0%}, memory {memory / taken:.0%}"
    )
    return max(arithmetic, memory) / taken


def main():
    with tempfile.TemporaryDirectory() as folder:
        hardware = Hardware(folder)
    print(
        f"{ff.instruction_set()}: {2e-9 * hardware.lanes / hardware.multiply_seconds:.0f} GFLOP/s"
    )
    for size in (16 << 10, 256 << 10, 4 << 20, 100 << 20):
        read, rewrite = (size / hardware.pass_seconds(size, writes=w) / 1e9 for w in (False, True))
        print(f"{size >> 10:6} KiB: read {read:.0f} GB/s, read and write {rewrite:.0f} GB/s")
    shares = [report_round(hardware, *case) for case in CASES]
    print(f"Rounds run at {min(shares):.0%} to {max(shares):.0%} of the nearer limit.")


if __name__ == "__main__":
    main()
