"""Measuring regret on ten million rounds, and making them. `best_path` takes the first 100,000."""

import numpy as np
import pytest
from workloads import REGRET_MEASURES

from fastflh import streams

STREAM = streams.RandomWalk(10**7)
MEASURES = {"sample": lambda plays, sample: STREAM.sample(), **REGRET_MEASURES}


@pytest.fixture(scope="module")
def played():
    sample = STREAM.sample()
    return np.roll(sample.y, 1), sample


@pytest.mark.benchmark(group="regret")
@pytest.mark.parametrize("measure", MEASURES.values(), ids=MEASURES)
def test_ten_million_rounds(benchmark, played, measure):
    benchmark.pedantic(measure, played, rounds=2)
