"""Ticks from Python and from numba, banks, sweeps and checkpoints."""

import pytest
from ticking import TICKERS
from workloads import Workload

import fastflh as ff

WORKLOAD = Workload("AFLH", "ONS", 8, 50_000)


@pytest.mark.parametrize("feed", ["runner", "stepper", "numba_stepper"])
@pytest.mark.parametrize("ticker", TICKERS, ids=str)
def test_ticks(benchmark, ticker, feed):
    benchmark.group = f"ticks: {ticker}"
    benchmark.pedantic(getattr(ticker, feed)(), rounds=15, warmup_rounds=1)


@pytest.mark.benchmark(group="100 ticks of 1,000 copies")
@pytest.mark.parametrize("which", [0, 1], ids=["bank", "loop"])
def test_bank(benchmark, which):
    feed = TICKERS[1]._replace(rounds=100).bank_and_loop(1_000)[which]
    benchmark.pedantic(feed, rounds=7, warmup_rounds=1)


@pytest.mark.benchmark(group="sweep")
@pytest.mark.parametrize("threads", [1, 2])
def test_sweep(benchmark, threads):
    pairs = [WORKLOAD.model()], [WORKLOAD.data()] * 8
    table = benchmark.pedantic(ff.sweep, pairs, {"threads": threads}, rounds=5)
    assert not any(table.error)


@pytest.mark.benchmark(group="checkpoints")
def test_load(benchmark, tmp_path):
    model = WORKLOAD.model()
    model.run(*WORKLOAD.data())
    model.save(tmp_path / "model.flh")
    assert benchmark(ff.load, tmp_path / "model.flh").rounds == WORKLOAD.rounds
