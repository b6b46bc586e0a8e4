"""Keys, intervals, seasons, forecasts, alarms and filled features, from the command line."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sample_runs import COLUMNS, DAYS, ROWS, X, Y, command, output, predictions, write

import fastflh as ff

pytestmark = pytest.mark.usefixtures("scratch_folder")

SHOPS = np.array(["north", "=south", "NA"])[np.random.default_rng(1).integers(3, size=ROWS)]
LONG = COLUMNS | {"shop": SHOPS}
GAPPY = np.where(np.arange(ROWS) % 7 == 3, np.nan, X[:, 0])
JUMP = np.random.default_rng(2).normal(size=600) + 9 * (np.arange(600) >= 400)


@pytest.mark.parametrize("by_key", [False, True], ids=["by time", "by key"])
def test_each_key_has_its_own_model_and_plain_forecasts(run, by_key):
    order = np.argsort(SHOPS, kind="stable") if by_key else np.arange(ROWS)
    write(LONG, order)
    summary = run("--by shop")
    assert list(output()) == ["day", "shop", "y", "prediction"]
    assert output()["shop"] == [shop.replace("=", "'=") for shop in SHOPS[order]]
    assert_array_equal(
        predictions(), ff.Panel(ff.Regressor()).run(X, Y, by=SHOPS).predictions[order]
    )
    steps = np.concatenate([np.diff(Y[shop == SHOPS])[5:] for shop in set(SHOPS)])
    assert (summary["by"], summary["series"], summary["scored"]) == (["shop"], 3, len(steps))
    assert summary["errors"]["last_value"]["mae"] == pytest.approx(np.abs(steps).mean())


def test_intervals_are_the_librarys_and_their_coverage_is_counted(run):
    write(COLUMNS | {"Low": Y})
    band = run("--interval 0.8 --features a b --keep Low")["interval"]
    assert list(output()) == ["day", "Low (input)", "y", "prediction", "low", "high"]
    result = ff.Regressor(intervals=True).run(X, Y, level=0.8)
    assert_array_equal([predictions("low"), predictions("high")], [result.low, result.high])
    held = ((result.low <= Y) & (result.high >= Y))[np.isfinite(result.low)]
    assert (band["level"], band["rows"], band["coverage"]) == (0.8, len(held), held.mean())


def test_a_horizon_adds_rows_for_each_key(run):
    write({"day": DAYS.repeat(2)[:ROWS], "shop": ["a", "b"] * 60, "x": X[:, 0], "y": Y})
    summary = run("--by shop --season 7 --horizon 3 --interval 0.5 --keep x")
    model = ff.Tracker(season=7, horizon=3, intervals=True)
    assert_array_equal(predictions()[1:ROWS:2], model.run(Y[1::2]).predictions)
    assert_array_equal(predictions()[-3:], model.forecast().predictions)
    assert_array_equal(predictions("high")[-3:], model.forecast(0.5).high)
    assert output()["day"][ROWS:] == [*DAYS[60:63]] * 2
    assert output()["shop"][ROWS:] == [*"aaabbb"]
    assert output()["y"][ROWS:] == output()["x"][ROWS:] == [""] * 6
    last = {name: predictions(name)[-1] for name in ("prediction", "low", "high")}
    assert summary["forecast"][-1] == {"key": ["b"], "ahead": 3, "time": DAYS[62], **last}


@pytest.mark.parametrize(
    ("recent", "following"),
    [
        ("2024-01-31T23:00:00+01:00 2024-01-31T23:30:00+01:00", "2024-02-01T00:00:00+01:00"),
        ("2024-07 2024-10", "2025-01"),
        ("2024-01-01 2024-02-01", "2024-03-01"),
        ("2023-12-31 2024-01-31", "2024-02-29"),
        (
            "2024-01-04 2024-01-05 2024-01-08 2024-01-09 2024-01-10 2024-01-11 2024-01-12",
            "2024-01-15",
        ),
        ("2024-03-29 2024-04-30 2024-05-31", "2024-06-28"),
        ("202411 202412", "202501"),
        ("20240227 20240228", "20240229"),
        ("202051 202052", "202053"),
        ("202151 202152", "202201"),
        ("1700000000000000000 1700000000250000000", "1700000000500000000"),
        ("2024-11-30 2024-12-30 2025-01-30", "2025-02-28"),
        ("10:00:00 11:00:00", "12:00:00"),
        ("0.1 0.2", "0.3"),
        *(
            (recent, "")
            for recent in (
                "1 2 9 11",
                "2024-01-01",
                "5 5",
            )
        ),
    ],
)
def test_regular_times_are_continued(run, recent, following):
    write({"time": recent.split(), "y": Y[: len(recent.split())]})
    run("--horizon 1")
    assert output()["time"][-1] == following


OPEN = np.flatnonzero(np.is_busday(DAYS.astype("M8[D]")))
KEPT = np.r_[:31, 32:50, 52 : len(OPEN)]


@pytest.mark.parametrize(
    "days",
    [DAYS, np.char.replace(DAYS, "-", ""), DAYS.astype("M8[s]").astype(int)],
    ids=["dates", "digits", "seconds"],
)
def test_an_absent_row_counts_as_an_empty_one_in_one_run_or_many(run, days):
    options = "--season 5 --horizon 4"
    columns = {name: COLUMNS[name][OPEN] for name in "ay"} | {"time": days[OPEN]}
    is_kept = np.isin(np.arange(len(OPEN)), KEPT)
    write(
        {"a": np.where(is_kept, columns["a"], np.nan), "y": np.where(is_kept, columns["y"], np.nan)}
    )
    run(f"{options} --on-missing skip")
    expected = predictions()[KEPT]
    write(columns, KEPT)
    assert "3 absent rows" in run(options)["notes"][-1]
    assert_array_equal(predictions()[: len(KEPT)], expected)
    for rows in np.split(np.arange(len(KEPT)), [2, 31, 49]):
        write(columns, KEPT[rows])
        run(f"{options} --state state")
        assert_array_equal(predictions()[: len(rows)], expected[rows])


def test_a_holiday_brings_no_label_sooner(run):
    write({name: cells[OPEN] for name, cells in COLUMNS.items()}, KEPT)
    run("--delay 2")
    expected = ff.Regressor(delay=2).run(X[OPEN][KEPT], Y[OPEN][KEPT])
    assert_array_equal(predictions(), expected.predictions)


def test_a_delay_beside_a_season_counts_rows_in_one_run_or_many(run):
    columns, options = {"day": DAYS[OPEN], "y": Y[OPEN]}, "--season 5 --delay 3 --horizon 2"
    model = ff.Tracker(season=5, delay=3, horizon=2, on_missing="skip")
    for rows in np.split(KEPT, [2, 31, 32, 49, 51]):
        write(columns, rows)
        run(f"{options} --state state")
        expected = model.run(Y[OPEN][rows], time=DAYS[OPEN][rows].astype("M8[D]")).predictions
        assert_array_equal(predictions(), [*expected, *model.forecast().predictions])
    write(columns, KEPT)
    errors = run(options)["errors"]
    assert_array_equal(predictions()[-2:], model.forecast().predictions)
    misses = Y[OPEN][KEPT][5:] - Y[OPEN][KEPT][1:-4]
    assert errors["last_value"]["mae"] == pytest.approx(np.abs(misses).mean())


def test_keys_with_the_same_days_or_with_others_each_keep_their_season(run):
    days = {"a": OPEN[KEPT], "b": OPEN[KEPT], "c": np.delete(OPEN, 40)}
    expected = []
    for rows in days.values():
        write({"day": DAYS, "y": Y}, rows)
        run("--season 5")
        expected += predictions().tolist()
    rows, keys = np.concatenate([*days.values()]), [key for key in days for _ in days[key]]
    write({"day": DAYS[rows], "key": keys, "y": Y[rows]})
    run("--season 5 --by key")
    assert_array_equal(predictions(), expected)


BORN = (np.datetime64("1980-01-01") + np.arange(ROWS) * 4391 % 9001).astype(str)
HOURS = np.arange(ROWS) + 23
OPENINGS = {
    "a second date": ({"born": BORN, "day": DAYS}, ["day"]),
    "a duration": ({"time": np.arange(ROWS) * 7 % 11 + 0.5}, []),
    "a counter": ({"t": np.arange(ROWS)}, ["t"]),
    "a measured hour": ({"day": DAYS, "hr": np.arange(ROWS) * 7 % 24}, ["day"]),
    "hours over midnight": ({"day": DAYS[HOURS // 24], "hour": HOURS % 24}, ["day", "hour"]),
}


@pytest.mark.parametrize("kind", OPENINGS)
def test_a_first_file_of_two_rows_does_not_fix_the_wrong_time(run, kind):
    columns, time = OPENINGS[kind]
    for rows in (slice(2), slice(2, ROWS - 1), slice(ROWS - 1, None)):
        write(columns | {"a": X[:, 0], "y": Y}, rows)
        summary = run("--state state")
    assert (summary["time"], summary["rows"]) == (time, 1)
    assert not {*time} & {*summary["features"]}


def test_a_time_that_was_named_stays(run):
    write({"day": DAYS, "y": Y}, slice(2))
    run("--state state --time none")
    write({"day": DAYS, "y": Y}, slice(2, None))
    assert run("--state state")["time"] == []


def test_weeks_that_began_like_months_go_on(run):
    weeks = [f"{year}-{week:02}" for year in (2018, 2019) for week in range(1, 53)]
    for rows in (slice(11), slice(9, 52), slice(50, 58)):
        write({"week": weeks, "y": Y[:104]}, rows)
        run("--state state --on-repeat skip --horizon 1")
    assert (ff.load("state").rounds, output()["week"][-1]) == (58, "2019-02-11")


@pytest.mark.parametrize("has_offsets", [False, True])
@pytest.mark.parametrize(("day", "shift"), [("03-31", 1), ("10-27", -1)])
def test_a_season_follows_the_local_clock(run, day, shift, has_offsets):
    hours = np.arange(-80, 40) + shift * (np.arange(ROWS) >= 82 + (shift < 0))
    zones = np.where(hours == np.arange(-80, 40), "+02:00", f"+0{2 + shift}:00")
    times = (np.datetime64(f"2024-{day}T00:00") + 60 * hours).astype(str)
    write({"time": np.char.add(times, zones) if has_offsets else times, "y": hours * 7 % 24})
    run("--season 24")
    assert np.abs(predictions() - hours * 7 % 24)[-30:].mean() < 1
    assert np.isnan(predictions()).sum() == (shift < 0)


def test_keys_beyond_the_memory_limit_name_the_option(run, refusal):
    write({"shop": np.arange(ROWS), "y": Y})
    assert run("--by shop --horizon 2 --memory-limit 0.001")["series"] == ROWS
    assert "more with --memory-limit" in refusal("--by shop --memory-limit 0.001 --state state")


def test_alarms_are_marked_and_listed_with_their_start(run, capsys):
    write({"time": 10 * np.arange(1200), "k": [0, 1] * 600, "y": np.c_[JUMP, JUMP[::-1]].ravel()})
    changes = run("--by k --changes")["changes"]
    expected = []
    for key, series in enumerate([JUMP, JUMP[::-1]]):
        ((row, start),) = (
            2 * np.array(ff.Tracker(changes=True).run(series).changes.tolist()) + key
        ).tolist()
        places = {
            "line": row + 2,
            "time": str(10 * row),
            "start_line": start + 2,
            "start_time": str(10 * start),
        }
        expected.append({"key": [str(key)], **places})
    assert changes == expected
    assert set(np.flatnonzero(predictions("change")) + 2) == {each["line"] for each in expected}
    assert command("--by k --changes") == 0
    assert f"0: at {expected[0]['time']}, of a change that began at" in capsys.readouterr().out


def test_a_change_may_have_begun_in_an_earlier_file(run):
    ((row, start),) = ff.Tracker(changes=True).run(JUMP).changes.tolist()
    assert start < row
    write({"y": JUMP}, slice(row))
    run("--changes --state state")
    write({"y": JUMP}, slice(row, None))
    assert run("--state state")["changes"] == [
        {"line": 2, "time": None, "start_line": None, "start_time": None}
    ]


def test_missing_features_are_filled(run):
    write(COLUMNS | {"a": GAPPY})
    assert run("--on-missing impute")["skipped"] == 0
    expected = ff.Regressor(on_missing="impute").run(np.c_[GAPPY, X[:, 1]], Y)
    assert_array_equal(predictions(), expected.predictions)


@pytest.mark.parametrize("by", ["", "--by shop", "--by shop flag --time none"])
@pytest.mark.parametrize(
    "options", ["--interval 0.8 --changes --delay 2", "--season 5 --horizon 4"]
)
def test_a_state_remembers_the_options_and_goes_on_to_the_bit(run, refusal, by, options):
    pytest.importorskip("matplotlib")
    columns = LONG | {"a": GAPPY, "flag": np.arange(ROWS) % 2 * (np.arange(ROWS) > 70)}
    write(columns)
    run(f"{by} {options} --on-missing impute")
    whole = output()
    write(columns | {"y": np.where(np.arange(ROWS) < 60, Y, np.nan)}, slice(66))
    run(f"{by} {options} --on-missing impute --state state")
    write(columns)
    assert "starts with 60 rows" in refusal("--state state")
    is_drawn = by == "--by shop"  # Drawing takes most of the time.
    run("--state state --on-repeat skip" + " --plot picture.svg" * is_drawn)
    assert output() == {name: cells[60:] for name, cells in whole.items()}
    assert Path("picture.svg").exists() == is_drawn


def test_a_keyed_state_is_a_panel_and_keeps_keys_that_go_quiet(run):
    is_today = (np.arange(ROWS) < 50) | (SHOPS != "north")
    for rows in (np.arange(50), np.flatnonzero(is_today)[50:], np.flatnonzero(~is_today)):
        write(LONG, rows)
        run("--by shop --state state")
    (expected := ff.Panel(ff.Regressor())).run(X, Y, by=SHOPS)
    assert_array_equal(ff.load("state").predict(X, by=SHOPS), expected.predict(X, by=SHOPS))
    for key, rows in ((2, X[0]), ([2], X[:1])):
        with pytest.raises(TypeError, match="give 2 as text"):
            ff.load("state").predict(rows, by=key)


@pytest.mark.parametrize(
    ("first", "then", "message"),
    [
        *(
            ("", flag, f"has no {flag.split()[0]}")
            for flag in ("--by shop", "--interval 0.9", "--changes")
        ),
        ("--on-missing skip", "--on-missing impute", "has no --on-missing impute"),
        ("--on-missing impute", "--on-missing skip", "has --on-missing impute"),
        ("--season 7", "--season 5", "has --season 7"),
        ("--season 7", "--horizon 2", "has no --horizon"),
        ("--by shop", "--by shop day --time none", "has --by"),
    ],
)
def test_an_option_that_shapes_the_model_cannot_change(run, refusal, first, then, message):
    write(LONG, slice(50))
    run(f"--state state {first}")
    write(LONG, slice(50, None))
    assert message in refusal(f"--state state {then}")


@pytest.mark.parametrize("delay", [0, 2])
def test_a_label_that_never_comes_keeps_its_place_in_the_season(run, refusal, delay):
    columns = {"day": DAYS, "y": np.where(np.arange(ROWS) // 3 == 20, np.nan, np.arange(ROWS) % 7)}
    options = f"--season 7 --horizon 2 --delay {delay} --on-missing skip"
    write(columns)
    run(options)
    whole = output()
    for rows in (slice(62), slice(62, 63), slice(63, ROWS - 1), slice(ROWS - 1, None)):
        write(columns, rows)
        run(f"{options} --state state")
    assert output() == {name: cells[-3:] for name, cells in whole.items()}
    write({"y": columns["y"]}, slice(62))
    run(f"{options} --state timeless")
    write({"y": columns["y"]}, slice(62, None))
    assert "--on-repeat learn if it goes on" in refusal(f"{options} --state timeless")
    run(f"{options} --state timeless --on-repeat learn")
    assert output()["prediction"] == whole["prediction"][62:]


def test_a_forecast_is_drawn_without_new_rows(run):
    pytest.importorskip("matplotlib")
    write()
    run("--horizon 5 --state state")
    run("--state state --on-repeat skip --plot picture.svg")
    assert "rows ahead" in Path("picture.svg").read_text("utf-8")


def test_a_file_may_begin_with_the_second_pass_of_a_repeated_hour(run, refusal):
    minutes = np.r_[60:180:15, 120:300:15]
    columns = {"time": np.datetime64("2024-10-27T00:00") + minutes, "y": Y[:20]}
    write(columns, slice(8))
    run("--state state")
    write(columns, slice(4, 8))
    assert "starts with 4 rows" in refusal("--state state")
    write(columns, slice(8, None))
    assert run("--state state --on-repeat skip")["rows"] == 12


def test_without_times_a_file_is_a_repeat_only_if_all_keys_repeat(run, refusal):
    write({"shop": [*"abc"], "y": [0, 3, 5]})
    run("--by shop --state state")
    write({"shop": [*"abcd"], "y": [0, 4, 6, 1]})
    summary = run("--state state")
    assert (summary["rows"], summary["series"], summary["new_series"]) == (4, 4, 1)
    assert "starts with 4 rows" in refusal("--state state")


def test_the_plain_regression_needs_no_spread_in_the_first_file(run):
    columns = {"day": DAYS, "x": 1e-5 * (X[:, 0] - X[0, 0]), "y": X[:, 0]}
    for rows in (slice(1), slice(1, None)):
        write(columns, rows)
        errors = run("--state state")["errors"]
    assert errors["regression"]["rmse"] < 1e-5
