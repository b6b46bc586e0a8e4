"""Measuring regret on ten million rounds, and making them."""

import numpy as np
import pytest

import fastflh as ff
from fastflh import regret, streams

STREAM = streams.RandomWalk(10**7)
MEASURES = {
    "sample": lambda plays, sample: STREAM.sample(),
    "dynamic": lambda plays, sample: regret.dynamic(plays, sample.path, sample.y),
    "static": lambda plays, sample: regret.static(plays, sample.y),
    "on_intervals": lambda plays, sample: regret.on_intervals(plays, sample.y, 1000),
    "path_variation": lambda plays, sample: regret.path_variation(sample.path),
    "function_variation": lambda plays, sample: regret.function_variation(sample.y, ff.Ball(1)),
    "partition": lambda plays, sample: regret.partition(sample.path, 1.0),
    "best_path_of_1e5": lambda plays, sample: regret.best_path(sample.y[: 10**5], 10.0),
}


@pytest.fixture(scope="module")
def played():
    sample = STREAM.sample()
    return np.roll(sample.y, 1), sample


@pytest.mark.benchmark(group="regret")
@pytest.mark.parametrize("measure", MEASURES.values(), ids=MEASURES)
def test_ten_million_rounds(benchmark, played, measure):
    benchmark.pedantic(measure, played, rounds=2)
