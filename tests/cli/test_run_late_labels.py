"""Labels that are known after a duration, or at the time in a column."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sample_runs import ROWS, X, Y, command, output, predictions, write

import fastflh as ff

pytestmark = pytest.mark.usefixtures("scratch_folder")

RANDOM = np.random.default_rng(3)
MS, SECOND = np.timedelta64(1, "ms"), np.timedelta64(1, "s")
# On a coarse grid, rows share times, and labels become known at the very time of a row.
TICKS, WAITS = 250 * RANDOM.integers(4, size=ROWS).cumsum(), 250 * RANDOM.integers(20, size=ROWS)
TIME = np.datetime64("2024-01-02T14:30:00.125") + TICKS * MS
KNOWN = TIME + WAITS * MS
KEYS = RANDOM.choice(["p", "q"], ROWS)
VALUES = {"a": X[:, 0], "b": X[:, 1], "y": Y}
TIMED = {"time": TIME.astype(str), **VALUES}
FILLS = {"filled": KNOWN.astype(str), **TIMED}  # The first dates would pass for the time.
FORMS = pytest.mark.parametrize(
    ("option", "known_at"), [("--delay 2s", TIME + 2 * SECOND), ("--known-at filled", KNOWN)]
)


def expected(time=TIME, known_at=KNOWN, labels=Y):
    return ff.Regressor(on_missing="skip").run(X, labels, time=time, known_at=known_at).predictions


def with_cell(columns, name, row, cell):
    return columns | {name: [*columns[name][:row], cell, *columns[name][row + 1 :]]}


@pytest.mark.parametrize(
    ("text", "ms", "spelled"),
    [
        ("1500ms", 1500, "1500ms"),
        ("1.5s", 1500, "1500ms"),
        ("0.05min", 3000, "3s"),
        ("0.0025h", 9000, "9s"),
        ("0.0001d", 8640, "8640ms"),
        ("0s", 0, 0),
    ],
)
def test_a_duration_has_a_unit(run, text, ms, spelled):
    write(TIMED)
    assert run(f"--delay {text}")["delay"] == spelled
    assert_array_equal(predictions(), expected(known_at=TIME + ms * MS))


@FORMS
def test_each_key_waits_for_its_own_labels(run, option, known_at):
    order = np.argsort(KEYS, kind="stable")
    write(FILLS | {"key": KEYS}, order)
    run(f"{option} --by key --time time --keep filled")
    result = ff.Panel(ff.Regressor()).run(X, Y, by=KEYS, time=TIME, known_at=known_at)
    assert_array_equal(predictions(), result.predictions[order])
    assert list(output()) == ["time", "key", "filled", "y", "prediction"]


@pytest.mark.parametrize(
    ("options", "model", "labels"),
    [
        ("--model tracker", ff.Tracker, Y),
        ("--model kernel", ff.KernelRegressor, Y),
        ("--model classifier", ff.Classifier, (Y > 50) * 1.0),
    ],
)
def test_every_model_takes_late_labels(run, options, model, labels):
    write(FILLS | {"y": labels})
    run(f"--known-at filled {options}")
    data = [labels] if model is ff.Tracker else [X, labels]
    assert_array_equal(predictions(), model().run(*data, time=TIME, known_at=KNOWN).predictions)


def test_intervals_and_alarms_are_the_librarys(run):
    time = 2 * np.arange(600)
    labels = np.random.default_rng(2).normal(size=600) + 9 * (time >= 800)
    write({"time": time, "known": time + time % 23, "y": labels})
    (change,) = run("--known-at known --interval 0.8 --changes")["changes"]
    model = ff.Tracker(intervals=True, changes=True)
    result = model.run(labels, time=time, known_at=time + time % 23, level=0.8)
    assert_array_equal([predictions("low"), predictions("high")], [result.low, result.high])
    assert [(change["line"] - 2, change["start_line"] - 2)] == result.changes.tolist()


@FORMS
def test_the_plain_forecasts_use_only_the_known_labels(run, option, known_at):
    labels, gappy = Y.copy(), X[:, 0].copy()
    labels[5::11] = gappy[3::13] = np.nan
    write(FILLS | {"a": gappy, "y": labels})
    summary = run(f"{option} --time time --on-missing skip")
    complete, design = ~np.isnan(labels + gappy), np.c_[np.ones(ROWS), X - X[0]]
    errors = []
    for t in np.flatnonzero(complete):
        known = [s for s in range(t) if known_at[s] <= TIME[t] and not np.isnan(labels[s])]
        if len(used := [s for s in known if complete[s]]) >= 6:
            last = max(known, key=lambda s: (known_at[s], s))
            fitted = design[t] @ np.linalg.lstsq(design[used], Y[used], rcond=None)[0]
            errors.append(np.abs(np.array([predictions()[t], Y[last], fitted]) - Y[t]))
    assert summary["scored"] == len(errors)
    found = [each["mae"] for each in summary["errors"].values()]
    assert found == pytest.approx(np.mean(errors, axis=0), rel=1e-5)
    assert summary["waiting"] == ((known_at > TIME[-1]) & ~np.isnan(labels)).sum()
    assert (summary["rows_ahead"], summary["skipped"]) == (None, (~complete).sum())


def test_the_summary_shows_that_no_label_became_known(capsys):
    write({"time": TICKS, "known": 10**6 * (TICKS + 1), **VALUES})
    assert command("--known-at known") == 0
    printed = capsys.readouterr().out
    assert "features  a, b\n" in printed
    assert f"known at the time in known; {ROWS} not yet" in printed
    assert "too few" in printed


def in_berlin(times):
    return [time.isoformat() for time in pd.DatetimeIndex(times, tz="UTC").tz_convert("CET")]


SPELLINGS = {
    "nanoseconds": lambda ms: (np.datetime64("2024-01-02", "ns") + ms // 250).astype(str),
    "an epoch in nanoseconds": lambda ms: 1_700_000_000 * 10**9 + ms // 250,
    "fractions": lambda ms: ms / 1000 - 7,
    "times of day": lambda ms: [t[11:] for t in (TIME[0] + ms * MS).astype(str)],
    "day first": lambda ms: pd.DatetimeIndex(TIME[0] + 10**5 * ms * MS).strftime("%d/%m/%Y %X"),
    "spring": lambda ms: in_berlin(np.datetime64("2024-03-31T00:59:40") + ms * MS),
    "autumn": lambda ms: in_berlin(np.datetime64("2024-10-27T00:59:40") + ms * MS),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_times_keep_their_digits_and_their_offsets(run, name):
    write({"time": SPELLINGS[name](TICKS), "known": SPELLINGS[name](TICKS + WAITS), **VALUES})
    assert run("--known-at known")["features"] == ["a", "b"]
    assert_array_equal(predictions(), expected())
    if name in ("times of day", "spring", "autumn"):
        run("--delay 2s --exclude known")
        assert_array_equal(predictions(), expected(known_at=TIME + 2 * SECOND))


def test_the_two_columns_may_be_spelled_differently(run):
    days, clocks = zip(*(time.split("T") for time in in_berlin(TIME)), strict=True)
    write({"day": days, "clock": clocks, "known": [f"{t}Z" for t in KNOWN], **VALUES})
    run("--known-at known")
    assert_array_equal(predictions(), expected())


def test_a_decimal_comma_may_show_only_in_the_known_at_column(run):
    rows = [f"{t};{t + 1},5;{t % 7}\n" for t in range(40)]
    Path("in.csv").write_text("".join(["time;known;y\n", *rows]), "utf-8")
    run("--known-at known")
    time = np.arange(40)
    result = ff.Tracker().run(time % 7, time=time, known_at=time + 1.5)
    assert_array_equal(predictions(), result.predictions)


@FORMS
@pytest.mark.parametrize("kind", ["parquet", "parquet with a zone", "xlsx"])
def test_typed_files_with_gaps(run, kind, option, known_at):
    labels = np.where(np.arange(ROWS) % 9 == 0, np.nan, Y.round(6))
    frame = pd.DataFrame({"time": TIME, "filled": KNOWN, "y": labels})
    if "filled" in option:
        known_at = frame["filled"] = frame["filled"].mask(np.isnan(labels))
    for name in ("time", "filled") if "zone" in kind else ():
        frame[name] = frame[name].dt.tz_localize("UTC").dt.tz_convert("America/New_York")
    with Path("in.csv").open("wb") as file:
        (frame.to_excel if kind == "xlsx" else frame.to_parquet)(file, index=False)
    run(f"{option} --on-missing skip")
    result = ff.Tracker(on_missing="skip").run(labels, time=TIME, known_at=known_at)
    assert_array_equal(predictions(), result.predictions)


@pytest.mark.parametrize("cell", ["", "NaT", "never"])
def test_a_row_without_a_label_needs_no_known_at(run, cell):
    lacks = (np.arange(ROWS) < 30) | (np.arange(ROWS) % 5 == 0)  # More than the first block.
    labels = np.where(lacks, np.nan, Y)
    write(FILLS | {"filled": np.where(lacks, cell, FILLS["filled"]), "y": labels})
    run("--known-at filled --on-missing skip --missing never")
    assert_array_equal(predictions(), expected(TIME, np.where(lacks, TIME, KNOWN), labels))


def test_a_label_beyond_the_reach_of_nanoseconds_just_waits(run):
    write(with_cell(FILLS, "filled", 7, "9999-12-31"))
    assert run("--known-at filled")["waiting"] == 1 + (TIME[-1] < KNOWN).sum()
    assert run("--time time --delay 999999d")["waiting"] == ROWS


@pytest.mark.parametrize("order", ["time", "reverse", "sort", "file"])
def test_the_known_at_column_follows_the_order_of_the_rows(run, order):
    time = np.arange(ROWS) * 500
    rows = {"sort": np.random.default_rng(0).permutation(ROWS), "file": slice(None)}
    write({"time": time, "known": time + WAITS, **VALUES}, rows.get(order, slice(None, None, -1)))
    run(f"--known-at known --order {order}")
    assert_array_equal(predictions(), expected(time, time + WAITS))


class TestAnHourThatLocalClocksRepeat:
    TRUE = np.datetime64("2024-10-26T23:00") + np.arange(ROWS) * np.timedelta64(2, "m")
    LOCAL = np.array([time[:19] for time in in_berlin(TRUE)])

    def test_time_stands_still_in_one_run_or_two(self, run):
        time = np.maximum.accumulate(self.LOCAL.astype("M8[s]"))
        wanted = expected(time, time + 600 * SECOND)
        for rows in (slice(None), slice(70), slice(70, None)):
            write({"time": self.LOCAL, **VALUES}, rows)
            run("--delay 10min" + " --state state" * (rows != slice(None)))
            assert_array_equal(predictions(), wanted[rows])

    def test_a_known_at_in_it_is_refused(self, refusal):
        known = [time[:19] for time in in_berlin(self.TRUE + 60 * SECOND)]
        write({"time": self.LOCAL, "known": known, **VALUES})
        assert "with offsets" in refusal("--known-at known")


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        *((TIMED, f"--delay {text}", "ms, s, min, h, d") for text in ("5m", "-5s", "1.5", "s")),
        (FILLS, "--delay 1s --known-at filled", "not allowed with"),
        (FILLS, "--delay 2 --known-at filled", "not allowed with"),
        (TIMED, "--delay 1s --season 7", "--season counts rows"),
        (FILLS, "--known-at filled --horizon 2", "--horizon counts rows"),
        (VALUES, "--delay 1s", "name it with --time"),
        (VALUES | {"filled": FILLS["filled"]}, "--known-at filled", "name it with --time"),
        (VALUES | {"time": TICKS}, "--delay 1s", "name it with --known-at"),
        (TIMED, "--known-at filled", "no column 'filled' for --known-at"),
        (TIMED, "--known-at y", "cannot also be"),
        (TIMED, "--known-at a --features a b", "cannot also be"),
        (TIMED, "--known-at time --time time", "cannot also be"),
        (TIMED, "--known-at a", "so far are dates, but here numbers"),
        (TIMED | {"key": KEYS}, "--known-at key", "not a date or a number; mend it, or name"),
    ],
)
def test_what_cannot_be_timed_is_refused(capsys, columns, options, words):
    write(columns)
    try:
        status = command(options)
    except SystemExit as ending:
        status = ending.code
    assert status == 2
    assert words in capsys.readouterr().err
    assert not Path("out.csv").exists()


@pytest.mark.parametrize(
    ("name", "cell", "words"),
    [
        ("filled", "", "has a label, but not its time"),
        ("filled", "soon", "'soon' is not a date"),
        ("filled", str(TIME[70] - MS), f"is before the row's time, {TIME[70]}"),
        ("filled", f"{KNOWN[70]}Z", "here dates with an offset"),
        ("time", f"{TIME[70]}+00:00", "here dates with an offset"),
        ("time", str(TIME[0]), "never falls"),
        ("time", "1500-01-01", "from 1678 to 2261"),
    ],
)
def test_a_bad_time_is_refused_with_its_line(refusal, name, cell, words):
    write(with_cell(FILLS, name, 70, cell))
    line = refusal("--known-at filled --order file --state state")
    assert f"line 72, column {list(FILLS).index(name) + 1} ('{name}')" in line
    assert words in line


class TestState:
    @FORMS
    @pytest.mark.parametrize("by", ["", "--by key"])
    def test_several_runs_equal_one(self, run, option, known_at, by):
        columns = FILLS | {"key": KEYS}
        write(columns)
        whole, wanted = run(f"{option} {by} --time time"), predictions()
        summaries, parts = [], []
        for rows in (slice(3), slice(3, 60), slice(60, 61), slice(61, None)):
            write(columns, rows)
            first = f"{option} {by} --time time" * (not parts)
            summaries.append(run(f"{first} --state state --on-repeat learn"))
            parts.append(predictions())
        assert_array_equal(np.concatenate(parts), wanted)
        assert summaries[-1]["waiting"] == whole["waiting"] > 0
        for name, errors in whole["errors"].items():
            total = sum(s["scored"] * s["errors"][name]["mae"] for s in summaries if s["scored"])
            assert total == pytest.approx(whole["scored"] * errors["mae"], rel=1e-5)

    @FORMS
    def test_a_growing_file_brings_the_labels_that_it_lacked(self, run, option, known_at):
        lacks = np.arange(ROWS) >= 55
        late = {"filled": np.where(lacks, "", FILLS["filled"]), "y": np.where(lacks, np.nan, Y)}
        write(FILLS | late, slice(65))
        run(f"{option} --time time --on-missing skip --state state")
        write(FILLS)
        assert run("--state state --on-repeat skip")["repeated"] == 55
        assert_array_equal(predictions(), expected(TIME, known_at)[55:])

    def test_waiting_labels_keep_every_digit(self, run):
        spelled = SPELLINGS["an epoch in nanoseconds"]
        columns = {"time": spelled(TICKS), "known": spelled(TICKS + WAITS), **VALUES}
        write(columns, slice(60))
        run("--known-at known --time time --state state")
        write(columns, slice(60, None))
        summary = run("--state state --on-repeat learn")
        assert_array_equal(predictions(), expected()[60:])
        assert summary["waiting"] == (TIME[-1] < KNOWN).sum()

    def test_the_loaded_model_goes_on_with_dates(self, run):
        write(FILLS, slice(60))
        run("--known-at filled --state state")
        result = ff.load("state").run(X[60:], Y[60:], time=TIME[60:], known_at=KNOWN[60:])
        assert_array_equal(result.predictions, expected()[60:])

    def test_the_loaded_model_knows_that_its_dates_had_offsets(self, run):
        write(TIMED | {"time": in_berlin(TIME)}, slice(60))
        run("--delay 2s --state state")
        model, time = ff.load("state"), pd.DatetimeIndex(TIME[60:], tz="UTC")
        with pytest.raises(TypeError, match="so far are dates with a zone"):
            model.run(X[60:], Y[60:], time=time.tz_localize(None))
        result = model.run(X[60:], Y[60:], time=time, known_at=time + 2 * SECOND)
        assert_array_equal(result.predictions, expected(TIME, TIME + 2 * SECOND)[60:])

    @pytest.mark.parametrize(
        ("first", "same", "others"),
        [
            ("--delay 2s", "--delay 2000ms", ["--delay 3s", "--delay 0", "--known-at filled"]),
            ("--delay 2", "--delay 2", ["--delay 2s", "--known-at a"]),
            ("--known-at 'filled'", "--known-at 1", ["--delay 2s", "--delay 0", "--known-at k"]),
        ],
    )
    def test_the_lateness_cannot_change(self, run, refusal, first, same, others):
        write(FILLS | {"k": FILLS["filled"]}, slice(60))
        run(first.replace("'", "") + " --time time --state state")
        write(FILLS | {"k": FILLS["filled"]}, slice(70, None))
        for other in others:
            assert f"the state has {first};" in refusal(f"{other} --state state")
        assert run(f"{same} --state state")["rows"] == ROWS - 70

    @pytest.mark.parametrize("first", [False, True])
    @pytest.mark.parametrize("second", [False, True])
    def test_offsets_that_come_or_go_are_not_compared(self, run, refusal, first, second):
        write(TIMED | {"time": in_berlin(TIME)} if first else TIMED, slice(60))
        run("--state state")
        write(TIMED | {"time": in_berlin(TIME)} if second else TIMED, slice(70, None))
        if first != second:
            assert "only one has an offset" in refusal("--state state")
        assert run("--state state" + " --on-repeat learn" * (first != second))["rows"] == ROWS - 70

    def test_the_time_cannot_fall_or_gain_an_offset(self, run, refusal):
        write(TIMED)
        run("--delay 2s --state state")
        assert "line 2, column 1 ('time')" in refusal("--state state --on-repeat learn")
        write(TIMED | {"time": in_berlin(TIME + 600 * SECOND)})
        assert "so far are dates, but here dates with an offset" in refusal(
            "--state state --on-repeat learn"
        )
