"""Your own models under pytest-benchmark: `pytest examples/test_model_speed.py`.

A model keeps what it learns. `benchmark(model.run, X, y)` would therefore time an older model in
each repeat, and FLH's rounds get slower with age. Here each repeat has a new copy.
"""

import pytest

import fastflh as ff

PARTS = ff.ONS(gamma=0.5, eps=1.0), ff.SquaredError(), 3
MODELS = {"FLH": ff.FLH(*PARTS), "AFLH": ff.AFLH(*PARTS), "Regressor": ff.Regressor()}
X, y = ff.streams.Jumps(1000, 3, features=True).sample().data


@pytest.mark.parametrize("name", MODELS)
def test_run(benchmark, name):
    def setup():  # It is called before each repeat, and is not timed.
        return (MODELS[name].copy(),), {}

    def run(model):
        model.run(X, y)
        return model

    model = benchmark.pedantic(run, setup=setup, rounds=20, warmup_rounds=1)
    assert model.rounds == len(y)  # The last repeat's model has seen the rows only once.
