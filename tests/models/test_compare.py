import functools
import pickle

import numpy as np
import pytest
from catalogue import MODELS
from numpy.testing import assert_allclose, assert_array_equal

import fastflh as ff
from fastflh._base import timing

MEAN = ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1
NOISE = np.random.default_rng(0).normal(size=3000)


@pytest.fixture
def clock(monkeypatch):
    """Time passes only in the engine: 3 us a call, and `cost(model, round)` for each round."""

    class Clock:
        now = 0.0
        calls = []  # noqa: RUF012

        @staticmethod
        def cost(model, rounds):
            return np.full(len(rounds), 1e-4)

    def run(model, batch, run=ff.Model._run):
        before = model.rounds
        Clock.now += 3e-6
        run(model, batch)
        Clock.now += Clock.cost(model, np.arange(before, model.rounds) + 1).sum()
        Clock.calls.append(type(model).__name__)

    monkeypatch.setattr(ff.Model, "_run", run)
    for name in ("thread_time", "perf_counter"):
        setattr(Clock, name, lambda: Clock.now)
    monkeypatch.setattr(timing, "time", Clock)
    return Clock


@pytest.mark.parametrize("name", MODELS)
def test_a_model_goes_on_from_its_state_as_in_a_run_and_is_left_as_it_was(name, clock):
    model, data = MODELS[name].model(), MODELS[name].data(120)
    model.run(*(part[:20] for part in data))
    rest, before = [part[20:] for part in data], model.rounds
    (row,) = ff.compare([model], *rest)
    assert model.rounds == before
    losses = model.run(*rest).losses
    assert (row.model, row.rows, row.error, row.experts) == (0, 100, "", len(model.experts()))
    assert_allclose(row.mean_loss, np.nanmean(losses))
    assert row.curves.rounds[-1] == 100
    assert_allclose(row.curves.cumulative_loss, np.nancumsum(losses)[row.curves.rounds - 1])


def test_the_curve_follows_a_cost_that_grows(clock):
    clock.cost = lambda model, rounds: 1e-7 * rounds
    (row,) = ff.compare([ff.Single(*MEAN)], NOISE)
    assert row.seconds_per_round == pytest.approx(1e-7 * 3001 / 2, rel=0.01)
    late = row.curves[row.curves.rounds > 1000]
    assert_allclose(late.seconds_per_round, 1e-7 * late.rounds, rtol=0.15)


def test_the_calls_do_not_swamp_a_fast_round(clock):
    clock.cost = lambda model, rounds: np.full(len(rounds), 20e-9)
    (row,) = ff.compare([ff.Single(*MEAN)], np.zeros(100_001))
    assert_allclose(row.curves.seconds_per_round, 20e-9, rtol=0.03)


def test_models_take_turns(clock):
    ff.compare([ff.FLH(*MEAN), ff.AFLH(*MEAN)], NOISE[:100])
    assert "".join(name[0] for name in clock.calls).count("FA") > 3


def test_a_slow_model_gives_up_and_keeps_its_curves(clock):
    clock.cost = lambda model, rounds: np.full(len(rounds), 1 if type(model) is ff.FLH else 1e-4)
    slow, fast = ff.compare([ff.FLH(*MEAN), ff.AFLH(*MEAN)], NOISE)
    assert slow.error == "TimeoutError: the model passed the time_limit of 60 seconds"
    assert 60 <= slow.rows <= 60 * 9 / 8
    assert np.isnan([slow.mean_loss, slow.seconds_per_round]).all()
    assert_array_equal(slow.curves.rounds, fast.curves.rounds[: len(slow.curves)])
    assert_allclose(slow.curves.seconds_per_round, 1, rtol=1e-4)
    assert (fast.rows, fast.error) == (3000, "")
    assert ff.compare([ff.FLH(*MEAN)], NOISE[:100], time_limit=None).rows == [100]


def test_a_model_that_diverges_or_outgrows_its_memory_stops_alone(clock):
    wild = ff.Single(ff.OGD(step=2.0), *MEAN[1:])
    table = ff.compare([wild, ff.FLH(*MEAN, memory_limit=100_000), ff.AFLH(*MEAN)], NOISE)
    assert [error.partition(":")[0] for error in table.error] == [
        "FloatingPointError",
        "MemoryError",
        "",
    ]
    assert np.isnan(table.mean_loss).tolist() == [True, True, False]
    assert 0 < table.rows[1] < 3000
    assert table.bytes[2] < table.bytes[1] < 110_000


def test_skipped_rows_are_counted_and_left_out_of_the_loss(clock):
    model = ff.Single(ff.OGD(step=0.25), *MEAN[1:], on_missing="skip")
    (row,) = ff.compare([model], [1.0, np.nan, 1.0])
    assert (row.rows, row.skipped, row.mean_loss) == (3, 1, 0.625)
    assert row.curves.cumulative_loss.tolist() == [1, 1, 1.25]


def test_a_stream_and_a_function_give_what_their_data_give(clock):
    stream, model = ff.streams.Jumps(300, 2, features=True), ff.Regressor()
    losses = model.copy().run(*stream.sample().data).losses.cumsum()
    for given in (stream, functools.partial(stream.chunks, 70), stream.sample().data):
        (curves,) = ff.compare([model], given).curves
        assert_allclose(curves.cumulative_loss, losses[curves.rounds - 1])
    assert len(model.coef) == 0  # It still has no dimension.


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames_are_matched_by_name_and_take_the_table(library, clock):
    Frame = pytest.importorskip(library).DataFrame
    a, b, y = NOISE[:300].reshape(3, 100)
    chunks = [(Frame({"a": a, "b": b}), y), (Frame({"b": b, "a": a}), y)]
    table = ff.compare({"ours": ff.Regressor()}, lambda: chunks)
    losses = ff.Regressor().run(np.tile(np.c_[a, b], (2, 1)), np.tile(y, 2)).losses
    assert_allclose(Frame(table)["mean_loss"], [losses.mean()])
    assert list(Frame(table.curves[0])["rounds"])[-1] == 200


def test_the_table_prints_briefly_and_is_pickled_as_plain_numpy(clock):
    table = ff.compare({"ours": ff.AFLH(*MEAN)}, NOISE)
    assert len(repr(table)) < 500
    stored = pickle.dumps(table)
    assert b"fastflh" not in stored
    assert_array_equal(pickle.loads(stored).curves[0].rounds, table.curves[0].rounds)


def test_ctrl_c_is_not_taken_for_a_models_error(clock):
    def interrupt(model, rounds):
        raise KeyboardInterrupt

    clock.cost = interrupt
    with pytest.raises(KeyboardInterrupt):
        ff.compare([ff.AFLH(*MEAN)], NOISE)


@pytest.mark.parametrize(
    ("models", "data", "error", "message"),
    [
        ([ff.AFLH(*MEAN)], [np.r_[NOISE, np.nan]], ValueError, "NaN at row 3000,"),
        ([ff.AFLH(*MEAN)], [[]], ValueError, "no complete row"),
        ([ff.AFLH(*MEAN)], [list], ValueError, "no complete row"),
        ([ff.AFLH(*MEAN)], [NOISE, NOISE], TypeError, "has no features"),
        ([ff.AFLH(*MEAN)], [iter(NOISE)], TypeError, "only once"),
        ([ff.Regressor()], [NOISE], TypeError, "has features"),
        ([ff.Regressor()], [NOISE, NOISE[1:]], ValueError, "X has 3000 rows, but y has 2999"),
        (ff.Tracker(), [NOISE], TypeError, "a list or dict"),
        ([ff.Tracker], [NOISE], TypeError, "must hold models"),
    ],
)
def test_bad_arguments_are_refused(models, data, error, message):
    with pytest.raises(error, match=message):
        ff.compare(models, *data)
