import json
from types import SimpleNamespace

import numpy as np
import pytest

import fastflh as ff
from fastflh import reference
from fastflh._base import timing
from fastflh._cli import main
from fastflh._cli.compare.tasks import LEARNERS


def report_of(capsys, *arguments):
    assert main(["compare", "--json", *arguments]) == 0
    return json.loads(capsys.readouterr().out)


def test_the_table_shows_both_streams_and_the_instruction_set(capsys):
    assert main(["compare", "--rounds", "500"]) == 0
    table = capsys.readouterr().out
    assert f"Instruction set: {ff.instruction_set()}" in table
    assert "sunspots / 100: 3,126 rounds" in table
    assert "500 rounds" in table
    assert table.count("speed-up") == 2


def test_the_loss_is_that_of_the_reference(capsys):
    simulated = report_of(capsys, "--rounds", "99", "--dim", "3", "--seed", "5")["streams"][1]
    data = ff.streams.Jumps(99, 3, count=8, seed=5).sample().data
    parts = ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 3
    flh = reference.FLH(*parts, warm_start=True).run(*data)
    aflh = reference.AFLH(*parts, warm_start=True, retire="hand_over").run(*data)
    assert simulated["flh"]["mean_loss"] == pytest.approx(flh.losses.mean(), rel=1e-10)
    assert simulated["aflh"]["mean_loss"] == pytest.approx(aflh.losses.mean(), rel=1e-10)
    assert (simulated["flh"]["live_experts"], simulated["aflh"]["live_experts"]) == (100, 15)
    times = simulated["flh"]["ns_per_round"], simulated["aflh"]["ns_per_round"]
    assert simulated["speed_up"] == pytest.approx(times[0] / times[1])


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.slow
def test_every_learner_beats_the_mean_of_the_sunspots(capsys, learner):
    sunspots = report_of(capsys, "--learner", learner, "--rounds", "20", "--dim", "2")["streams"][0]
    variance = np.var(ff.datasets.sunspots() / 100)
    assert sunspots["flh"]["mean_loss"] < variance / 3
    assert sunspots["aflh"]["mean_loss"] < variance / 3


@pytest.mark.parametrize("option", ["--rounds", "--dim", "--seed"])
def test_a_bad_option_is_one_line(capsys, option):
    assert main(["compare", option, "-1"]) == 2
    error = capsys.readouterr().err
    assert error.startswith(f"fastflh compare: {option} must be at least")
    assert error.count("\n") == 1


def test_a_file_is_standardised_and_given_an_intercept(capsys, tmp_path):
    table = np.random.default_rng(0).normal(size=(50, 3)) * [1, 1e3, 5] + 100
    np.savetxt(tmp_path / "data.csv", table, delimiter=";", header="a;b;y")
    report = report_of(capsys, str(tmp_path / "data.csv"), "--rounds", "40")
    assert (report["file"]["features"], report["file"]["target"]) == (["a", "b"], "y")
    assert "first 40 complete rows" in report["file"]["notes"][0]
    a, b, y = ((table[:40] - table[:40].mean(axis=0)) / table[:40].std(axis=0)).T
    flh = reference.FLH(ff.Ridge(), ff.SquaredError(), 3, warm_start=True)
    losses = flh.run(np.column_stack([a, b, np.ones(40)]), y).losses
    assert report["streams"][0]["flh"]["mean_loss"] == pytest.approx(losses.mean(), rel=1e-9)


@pytest.mark.parametrize(
    ("options", "shape"), [([], (5, 1)), (["--learner", "vaw", "--dim", "2"], (3, 2))]
)
@pytest.mark.slow
def test_a_series_is_tracked_or_regressed_on_its_lags(capsys, tmp_path, options, shape):
    (tmp_path / "series.txt").write_text("1\n2\nNA\n4\n3\n5\n")
    report = report_of(capsys, str(tmp_path / "series.txt"), "--on-missing", "skip", *options)
    assert (report["streams"][0]["rounds"], report["streams"][0]["dim"]) == shape


@pytest.mark.slow
def test_the_picture_has_times_and_losses_for_both_streams(capsys, tmp_path):
    pytest.importorskip("matplotlib")
    report_of(capsys, "--rounds", "30", "--plot", str(tmp_path / "time.svg"))
    picture = (tmp_path / "time.svg").read_text(encoding="utf-8")
    assert all(text in picture for text in ("OGD(strong_convexity=2.0)", "sunspots", "8 jumps"))
    in_each = "FLH", "eager FLH", "AFLH", "CPU seconds per round"
    assert [picture.count(f"<!-- {text} -->") for text in in_each] == [2] * len(in_each)
    assert picture.count("<!-- cumulative loss less the best") == 2


def test_the_eager_form_has_the_same_loss_and_makes_more_updates(capsys):
    sunspots, short = report_of(capsys, "--rounds", "64")["streams"]
    assert sunspots["eager_flh"]["mean_loss"] == sunspots["flh"]["mean_loss"]
    assert 0 < sunspots["update_share"] < 0.5
    assert short["update_share"] == 1  # The first 64 experts never sleep.
    times = sunspots["eager_flh"]["ns_per_round"], sunspots["aflh"]["ns_per_round"]
    assert sunspots["eager_speed_up"] == pytest.approx(times[0] / times[1])
    assert set(sunspots["flh"]) == {"mean_loss", "live_experts", "ns_per_round"}


@pytest.mark.parametrize(
    ("platform", "clock"), [("linux", "thread_time"), ("win32", "perf_counter")]
)
def test_only_the_run_is_timed_and_by_a_fine_clock(capsys, monkeypatch, platform, clock):
    now = 0.0

    def taking(seconds, method):
        def slow(model, *arguments, **options):
            nonlocal now
            method(model, *arguments, **options)
            now += seconds(*arguments)

        return slow

    monkeypatch.setattr(timing, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(timing, "time", SimpleNamespace(**{clock: lambda: now}))
    for kind, seconds in ((ff.FLH, 3e-4), (ff.AFLH, 4e-5)):
        monkeypatch.setattr(kind, "_resize", taking(lambda *_: 0.1, kind._resize))
        monkeypatch.setattr(kind, "_run", taking(lambda rows, s=seconds: s * rows.done, kind._run))
    simulated = report_of(capsys, "--rounds", "100")["streams"][1]
    assert simulated["flh"]["ns_per_round"] == pytest.approx(300_000)
    assert simulated["aflh"]["ns_per_round"] == pytest.approx(40_000)


def test_a_series_is_regressed_on_the_values_before_each(capsys, tmp_path):
    series = np.random.default_rng(0).normal(size=30)
    np.savetxt(tmp_path / "series.txt", series)
    report = report_of(capsys, str(tmp_path / "series.txt"), "--learner", "ridge", "--dim", "2")
    y = (series - series.mean()) / series.std()
    flh = reference.FLH(ff.Ridge(), ff.SquaredError(), 2, warm_start=True)
    losses = flh.run(np.column_stack([y[:-2], y[1:-1]]), y[2:]).losses
    assert report["streams"][0]["flh"]["mean_loss"] == pytest.approx(losses.mean(), rel=1e-9)
