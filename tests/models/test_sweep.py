"""A sweep's table holds the losses of separate runs, wherever they ran and whatever else failed."""

import functools
import itertools
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import sample_streams as streams
from catalogue import every_model
from comparisons import assert_same_future
from numpy.testing import assert_allclose, assert_array_equal

import fastflh as ff


def trackers():
    return {step: ff.AFLH(ff.OGD(step=step), ff.SquaredDistance(), 1) for step in (0.05, 0.2, 0.4)}


def noise(seed, chunks=3):
    random = np.random.default_rng(seed)
    for _ in range(chunks):
        yield random.standard_normal(100)


def sources(count=4):
    return [functools.partial(noise, seed) for seed in range(count)]


@every_model
def test_a_row_holds_the_losses_of_a_run_and_the_model_is_untouched(case):
    model, other = case.model(on_missing="skip"), case.model(on_missing="skip")
    for each in (model, other):
        each.run(*case.data(7, seed=3))
    data = streams.with_gaps(case.data(40))
    (row,) = ff.sweep([model], [data])
    expected = other.copy().run(*data)
    assert (row.model, row.stream, row.rows, row.error) == (0, 0, 40, "")
    assert row.skipped == expected.skipped > 0
    assert row.total_loss == pytest.approx(np.nansum(expected.losses), rel=1e-12)
    assert row.mean_loss == pytest.approx(np.nanmean(expected.losses), rel=1e-12)
    assert row.seconds > 0
    assert_same_future(model, other, case.data(5, seed=1))


def test_every_form_of_a_stream_gives_the_same_loss():
    stream = ff.streams.Jumps(300, seed=1)
    Y = stream.sample().y
    forms = {
        "array": Y,
        "list": Y.tolist(),
        "tuple": (Y,),
        "sample": stream.sample(),
        "stream": stream,
        "samples": functools.partial(stream.chunks, 70),
        "chunks": lambda: np.split(Y, 3),
        "maker": lambda: Y,
    }
    model = trackers()[0.2]
    table = ff.sweep([model], forms)
    assert table.stream.tolist() == list(forms)
    assert_allclose(table.total_loss, model.run(Y).losses.sum(), rtol=1e-12)


def test_the_table_is_ordered_and_does_not_depend_on_the_threads():
    tables = [ff.sweep(trackers(), sources(), threads=threads) for threads in (1, 2, 7)]
    expected = [
        (step, seed, pytest.approx(model.copy().run(np.concatenate([*noise(seed)])).losses.sum()))
        for step, model in trackers().items()
        for seed in range(4)
    ]
    assert tables[0][["model", "stream", "total_loss"]].tolist() == expected
    for table in tables[1:]:
        assert_array_equal(table.total_loss, tables[0].total_loss)


def test_threads_run_at_the_same_time():
    both = threading.Barrier(2, timeout=30)

    def meeting():
        both.wait()
        yield [1.0]

    assert ff.sweep([trackers()[0.2]], [meeting] * 2, threads=2).error.tolist() == ["", ""]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frame_libraries_take_the_table(library):
    frames = pytest.importorskip(library)
    frame = frames.DataFrame(ff.sweep(trackers(), {"a": frames.Series([1.0, 2.0]), "b": "text"}))
    assert frame.shape == (6, 8)
    assert list(frame["stream"]) == ["a", "b"] * 3
    assert list(frame["rows"]) == [2, 0] * 3


def test_a_bad_stream_is_reported_in_its_row_while_the_others_finish():
    def spoiled():
        yield np.ones(1000)
        yield [1.0, np.inf]

    def broken():
        raise OSError("the feed is down")

    bad = {
        "y is infinity at row 1": spoiled,
        "(in the chunk that starts at row 1,000)": spoiled,
        "OSError: the feed is down": broken,
        "has no features": (np.ones((3, 2)), np.ones(3)),
        "pass the function that makes it": noise(0),
        "no complete row": [],
        "not a real number": None,
    }
    *failed, fine = ff.sweep([trackers()[0.2]], bad | {"fine": [1.0]})
    for row in failed:
        assert row.stream in row.error
        assert np.isnan([row.total_loss, row.mean_loss]).all()
    assert (fine.error, fine.total_loss) == ("", 1.0)


def test_mistakes_are_explained():
    X, y = np.ones((3, 2)), np.ones(3)
    for stream in ((X, y), y, ff.streams.Still(5)):
        with pytest.raises(TypeError, match=r"write \[stream\]"):
            ff.sweep(trackers(), stream)
    with pytest.raises(TypeError, match="models must be a list or dict"):
        ff.sweep(trackers()[0.2], [y])
    with pytest.raises(TypeError, match="models must hold models"):
        ff.sweep([ff.AFLH], [y])
    with pytest.raises(ValueError, match="threads must be at least 1"):
        ff.sweep(trackers(), [y], threads=0)
    with pytest.raises(ValueError, match="not both"):
        ff.sweep(trackers(), [y], threads=1, executor=object())
    for executor in (4, ProcessPoolExecutor):
        with pytest.raises(TypeError, match="must be an instance of an Executor"):
            ff.sweep(trackers(), [y], executor=executor)
    regressions = [ff.Regressor(), ff.Single(ff.Ridge(), ff.SquaredError(), 2)]
    for row in ff.sweep(regressions, [[X, y], [(X, y), (X, y)], X, "data.csv"]):
        assert "must be a tuple (X, y)" in row.error
    assert len(ff.sweep(trackers(), [])) == 0


def total_prediction(result, chunk):
    return result.predictions.sum(axis=0)


def test_the_score_is_summed_over_the_chunks():
    table = ff.sweep(trackers(), sources(1), score=lambda result, Y: result.predictions @ Y)
    Y = np.concatenate([*noise(0)])
    assert_allclose(table.score, [model.run(Y).predictions @ Y for model in trackers().values()])
    assert table.score.dtype == np.float64


@pytest.mark.parametrize(
    ("score", "reason"),
    [
        (lambda result, chunk: None, "score must return a number"),
        (lambda result, chunk: np.nan, "score returned NaN"),
        (lambda result, chunk: chunk, "score returned the shapes (1,) and (2,)"),
        (lambda result, chunk: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_bad_score_fails_its_pair(score, reason):
    (row,) = ff.sweep([trackers()[0.2]], [lambda: [[1.0], [1.0, 2.0]]], score=score)
    assert reason in row.error
    assert np.isnan(row.score)


@pytest.mark.parametrize("workers", ["threads", "processes"])
def test_a_bank_is_swept_with_a_score_for_each_path(workers):
    bank, Y = ff.Bank(trackers()[0.2], 5, lockstep=True), streams.points(30, 5)[0]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        executor = pool if workers == "processes" else None
        chunks = functools.partial(np.split, Y, 3)
        (row,) = ff.sweep([bank], [chunks], score=total_prediction, executor=executor)
    runs = [trackers()[0.2].run(path) for path in Y.T]
    assert (row.error, row.rows, bank[0].rounds) == ("", 150, 0)
    assert row.mean_loss == pytest.approx(np.mean([run.losses for run in runs]))
    assert_allclose(row.score, [run.predictions.sum() for run in runs])


def test_a_bank_outside_a_list_is_a_list_of_models():
    model, y = trackers()[0.2], np.arange(5.0)
    table = ff.sweep(ff.Bank(model, 2), [y])
    assert_array_equal(table.total_loss, ff.sweep([model, model], [y]).total_loss)


def test_two_tables_are_one_stream_only_for_a_bank_with_features():
    Y, bank = np.ones((5, 3)), ff.Bank(ff.Regressor(2), 3)
    for X in (np.ones((5, 2)), np.ones((5, 3, 2))):
        with pytest.raises(TypeError, match=r"write \[stream\]"):
            ff.sweep([bank], (X, Y))
    assert ff.sweep([ff.Bank(trackers()[0.2], 3)], (Y, Y)).rows.tolist() == [15, 15]


def test_a_copy_that_diverges_fails_its_pair():
    bank = ff.Bank(ff.Single(ff.OGD(step=50.0), ff.SquaredDistance(), 1), 2, lockstep=True)
    (row,) = ff.sweep([bank], [np.tile([0.0, 1.0], (300, 1))], score=total_prediction)
    assert "copy 1: the model diverged" in row.error
    assert np.isnan([row.mean_loss, row.score]).all()


def test_the_seconds_are_the_sum_over_the_chunks(monkeypatch):
    clock = SimpleNamespace(perf_counter=itertools.count().__next__)  # Each run takes one tick.
    monkeypatch.setattr("fastflh._many.sweep.time", clock)
    assert ff.sweep(trackers(), sources(1), threads=1).seconds.tolist() == [3, 3, 3]


def test_progress_is_shown_only_when_asked_for(capsys):
    pytest.importorskip("tqdm")
    ff.sweep(trackers(), sources())
    assert capsys.readouterr() == ("", "")
    ff.sweep(trackers(), sources(), progress=True)
    assert "12/12" in capsys.readouterr().err


@pytest.mark.skipif(os.name != "posix", reason="sends a signal to a thread")
def test_ctrl_c_stops_the_runs_under_way_and_starts_no_other():
    started = []

    def minutes_of_work():
        started.append(True)
        threading.Timer(0.1, signal.pthread_kill, (main, signal.SIGINT)).start()
        yield np.zeros(500_000)

    main, model = threading.get_ident(), ff.FLH(ff.OGD(step=0.1), ff.SquaredDistance(), 1)
    if signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        pytest.skip("this process does not answer Ctrl-C")
    with pytest.raises(KeyboardInterrupt):
        ff.sweep([model], [minutes_of_work] * 3, threads=1)
    assert started == [True]
    assert not any("sweep" in thread.name for thread in threading.enumerate())


def test_a_process_pool_gives_the_same_losses():
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        table = ff.sweep(trackers(), [*sources(), lambda: [[1.0]]], executor=pool)
    pickled = table[table.stream < 4]
    assert_array_equal(pickled.total_loss, ff.sweep(trackers(), sources()).total_loss)
    assert all("pickle" in error for error in table[table.stream == 4].error)


def noise_that_waits_once(folder):
    """The first worker to get halfway leaves its process id, and waits to be killed."""
    for index, chunk in enumerate(noise(0)):
        if index == 1:
            try:
                (folder / "first").mkdir()
            except FileExistsError:
                pass
            else:
                (folder / "first" / str(os.getpid())).touch()
                time.sleep(120)
        yield chunk


@pytest.mark.skipif(os.name != "posix", reason="sends SIGKILL")
@pytest.mark.slow
def test_a_dask_worker_that_is_killed_loses_no_result(tmp_path):
    distributed = pytest.importorskip("distributed")
    killed, finished = [], threading.Event()

    def kill_the_waiting_worker():
        while not (killed or finished.wait(0.02)):
            for marker in tmp_path.glob("first/*"):
                os.kill(int(marker.name), signal.SIGKILL)
                killed.append(int(marker.name))

    given = [*sources(), functools.partial(noise_that_waits_once, tmp_path), "text"]
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=str(tmp_path),
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        workers = client.run(os.getpid).values()
        killer = threading.Thread(target=kill_the_waiting_worker)
        killer.start()
        try:
            table = ff.sweep(trackers(), given, executor=client.get_executor(pure=False))
        finally:
            finished.set()
            killer.join()
        banks, paths = [ff.Bank(trackers()[0.2], 3, lockstep=True)], [streams.points(9, 3)[0]]
        remote = client.get_executor(pure=False)
        (row,) = ff.sweep(banks, paths, score=lambda result, _: result.losses[-1], executor=remote)
    assert_array_equal(row.score, banks[0].run(paths[0]).losses[-1])
    assert len(killed) == 1
    assert killed[0] in workers
    expected = ff.sweep(trackers(), [*sources(), sources()[0], "text"])
    assert_array_equal(table.total_loss, expected.total_loss)
    assert table.error.tolist() == expected.error.tolist()


def test_threads_treat_floating_point_errors_as_the_caller_does():
    with np.errstate(invalid="raise"):
        table = ff.sweep([ff.Tracker()], [[1.0]], score=lambda *_: np.sqrt(-1.0), threads=1)
    assert table.error[0].startswith("FloatingPointError")
