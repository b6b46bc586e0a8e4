"""Each case of cases.py under pytest-benchmark, in turns with the baseline if one is checked."""

import itertools
import math
import statistics
import time

import numpy as np
import pytest
from cases import CASES
from timing import seconds
from worker import warmed_up

SECONDS_A_TURN, SECONDS_A_CASE = 0.01, 0.25
FEWEST_TURNS, MOST_TURNS, MOST_RUNS = 7, 25, 100


def play(run):
    run()


@pytest.mark.benchmark(timer=time.process_time)
@pytest.mark.parametrize("name", CASES)
def test_case(benchmark, name, baseline, baseline_worker, request):
    new_run = warmed_up(name)
    taken = max(seconds(new_run()), SECONDS_A_TURN / MOST_RUNS)
    runs = math.ceil(SECONDS_A_TURN / taken)
    turns = int(np.clip(SECONDS_A_CASE / (runs * taken), FEWEST_TURNS, MOST_TURNS))
    starts_a_turn, theirs = itertools.cycle([True] + [False] * (runs - 1)), []

    def set_up():
        if baseline and next(starts_a_turn):
            theirs.append(baseline_worker.turn(name, runs))
        return (new_run(),), {}

    benchmark.group = CASES[name].group
    benchmark.pedantic(play, setup=set_up, rounds=turns * runs)
    if not baseline:
        return

    ours = np.median(np.reshape(benchmark.stats.stats.data, (turns, runs)), axis=1)
    ratio, limit = float(np.median(ours / theirs)), 1 + request.config.option.regression
    if ratio > limit:
        again = (baseline.fresh_ratio(name, runs, turns) for _ in range(2))
        ratio = statistics.median([ratio, *again])
    benchmark.extra_info["ratio"] = ratio
    request.node.user_properties.append(("ratio", ratio))
    if ratio > limit:
        pytest.fail(f"{name} takes {ratio:.2f} times the baseline's CPU time", pytrace=False)
