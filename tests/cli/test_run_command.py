"""`fastflh run`, from the command line to the files that it leaves."""

import io
import itertools
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sample_runs import COLUMNS, DAYS, ROWS, TIMELESS, X, Y, command, output, predictions, write

import fastflh as ff
from fastflh._cli import main

pytestmark = pytest.mark.usefixtures("scratch_folder")


def least_squares(labels, rows, delay=0):
    """Predict each of these rows by a fit, with an intercept, to those known by then."""
    design = np.column_stack([np.ones(ROWS), X - X.mean(axis=0)])
    fits = [np.linalg.lstsq(design[: t - delay], labels[: t - delay], rcond=None)[0] for t in rows]
    return (design[rows] * fits).sum(axis=1)


@pytest.mark.parametrize(
    ("options", "labels", "expected"),
    [
        ("", Y, lambda y: ff.Regressor().run(X, y)),
        ("--delay 3", Y, lambda y: ff.Regressor(delay=3).run(X, y)),
        ("--features a", Y, lambda y: ff.Regressor().run(X[:, :1], y)),
        ("--model kernel", Y, lambda y: ff.KernelRegressor().run(X, y)),
        ("--model tracker", Y, lambda y: ff.Tracker().run(y)),
        ("--exclude a,b", Y, lambda y: ff.Tracker().run(y)),
        ("--model classifier", Y > 50, lambda y: ff.Classifier().run(X, y)),
    ],
)
def test_the_output_has_the_librarys_predictions_to_the_bit(run, options, labels, expected):
    write(COLUMNS | {"y": labels})
    run(options)
    assert list(output()) == ["day", "y", "prediction"]
    assert output()["day"] == DAYS.tolist()
    assert_array_equal(predictions(), expected(labels.astype(float)).predictions)


@pytest.mark.parametrize("delay", [0, 4])
def test_the_errors_are_those_of_the_three_forecasts(run, delay):
    write()
    summary = run(f"--delay {delay}")
    rows = np.arange(6 + delay, ROWS)
    forecasts = {
        "model": predictions()[rows],
        "last_value": Y[rows - 1 - delay],
        "regression": least_squares(Y, rows, delay),
    }
    assert summary["scored"] == len(rows)
    for name, forecast in forecasts.items():
        errors = forecast - Y[rows]
        expected = [np.sqrt(np.mean(errors**2)), np.mean(np.abs(errors))]
        assert_allclose(list(summary["errors"][name].values()), expected, rtol=1e-4)


def test_a_classifiers_errors_are_those_of_probabilities_and_of_classes(run):
    labels = (X[:, 0] > 0).astype(float)
    write(COLUMNS | {"y": labels})
    errors = run("--model classifier")["errors"]
    rows = np.arange(6, ROWS)
    forecasts = {
        "model": predictions()[rows],
        "last_value": labels[rows - 1],
        "regression": least_squares(labels, rows).clip(0, 1),
    }
    for name, forecast in forecasts.items():
        assert errors[name]["error_rate"] == np.mean(forecast.round() != labels[rows])
        assert errors[name]["mae"] == pytest.approx(np.abs(forecast - labels[rows]).mean(), 1e-4)
    assert errors["regression"]["error_rate"] < 0.2


def test_labels_of_0_and_1_suggest_the_classifier(run):
    write(COLUMNS | {"y": Y > 50})
    assert "--model classifier" in run()["notes"][0]
    assert run("--model classifier")["notes"] == []
    write(COLUMNS | {"y": [2, *(Y[1:] > 50).astype(int)]})
    assert run()["notes"] == []


def test_the_last_value_is_carried_over_a_gap(run):
    write({"y": [1, 2, 4, np.nan, np.nan, 16, 32]})
    summary = run("--on-missing skip")
    assert summary["errors"]["last_value"]["mae"] == pytest.approx((2 + 12 + 16) / 3)


def test_the_input_is_not_overwritten_under_another_name(refusal):
    write()
    Path("out.csv").hardlink_to("in.csv")
    assert "--output would overwrite FILE" in refusal()


def test_the_summary_names_the_columns(capsys):
    write({"No": np.arange(ROWS), **COLUMNS, "site\x1b[2J": ["north"] * ROWS})
    assert command("") == 0
    printed = capsys.readouterr().out
    assert "features  a, b\ntime      day\n" in printed
    assert r"left out  No (row number), site\x1b[2J (text)" in printed
    assert all(name in printed for name in ("Regressor", "last value", "never forgetting"))


def test_rows_with_gaps_keep_their_place(run, refusal):
    a, y = X[:, 0].copy(), Y.copy()
    a[30], y[40] = -200, np.nan
    write(COLUMNS | {"a": a, "y": y})
    assert "line 42, column 4 ('y')" in refusal()
    assert run("--missing -200 --on-missing skip")["skipped"] == 2
    assert np.flatnonzero(np.isnan(predictions())).tolist() == [30]
    assert output()["y"][40] == ""


@pytest.mark.parametrize("lost", ["b", "y"])
def test_a_run_that_learns_nothing_fails(refusal, lost):
    is_early = np.arange(ROWS) < 50
    write(COLUMNS | {"a": np.where(is_early, np.nan, Y), lost: np.where(is_early, Y, np.nan)})
    assert "nothing is learned" in refusal("--on-missing skip --state state")


def test_the_summary_says_how_far_ahead_the_scored_predictions_were(run, capsys):
    write()
    assert (run()["rows_ahead"], run()["notes"], run("--delay 23")["rows_ahead"]) == (1, [], 24)
    write(COLUMNS | {"y": np.where(np.arange(ROWS) < 96, Y, np.nan)})
    assert command("--on-missing skip") == 0
    printed = capsys.readouterr().out
    assert "predictions made 1 row ahead" in printed
    assert "not those of the forecasts beyond the last label" in printed


def test_copied_text_stays_text(run):
    write(COLUMNS | {"=note": ["=cmd()"] * ROWS, "Prediction": ["x"] * ROWS})
    run("--keep =note prediction")
    assert list(output()) == ["day", "'=note", "Prediction (input)", "y", "prediction"]
    assert output()["'=note"][0] == "'=cmd()"


def test_standard_input_and_output(capsys, monkeypatch):
    write()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("in.csv").read_bytes())))
    assert main(["run", "-", "--target", "y", "--output", "-"]) == 0
    printed = capsys.readouterr()
    assert len(printed.out.splitlines()) == ROWS + 1
    assert "last value" in printed.err


def test_a_terminal_shows_progress(capsys, monkeypatch):
    write()
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    assert command("") == 0
    assert f"{ROWS} rows" in capsys.readouterr().err


def test_plot(run, refusal):
    pytest.importorskip("matplotlib")
    write()
    assert ".png" in refusal("--plot picture")
    run("--plot picture.png")
    assert Path("picture.png").read_bytes().startswith(b"\x89PNG")
    write({"time\x07": DAYS, "key": ["\x01"] * ROWS, "y\x1b[0m": Y})
    run("--plot picture.svg --target 3 --time 1 --by key")
    assert ElementTree.parse("picture.svg").getroot().tag.endswith("svg")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--output in.csv", "would overwrite FILE"),
        ("--state out.csv", "would overwrite --output"),
        ("--output no/such/folder.csv --state state", "No such file"),
        ("--state no/such/state", "such'"),
        ("--model classifier", "line 2, column 4 ('y'): a classifier's labels are 0 and 1"),
        ("--model kernel --exclude a b", "needs features"),
        ("--delay -1", "delay"),
        ("--season 7 --features a", "--season is for --model tracker"),
        ("--model classifier --interval 0.9", "has no --interval"),
        ("--by y", "cannot also be a key"),
        ("--order sort --time none", "no time to sort by"),
    ],
)
def test_refusals(run, refusal, options, message):
    write()
    run()
    assert message in refusal(options)


@pytest.mark.parametrize("sentinel", ["-1e30", "-200,0"])
def test_a_negative_sentinel_is_not_an_option(run, sentinel):
    Path("in.csv").write_text(f"x;y\n1,5;2\n2;{sentinel}\n")
    assert run(f"--missing {sentinel} --on-missing skip")["skipped"] == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--missing -99,-999", "not commas"),
        ("--delay soon", "--delay"),
        ("--interval 90", "such as 0.9"),
        ("--horizon 0", "rows from 1"),
    ],
)
def test_a_bad_option_is_one_line(capsys, options, message):
    with pytest.raises(SystemExit, match="2"):
        command(options)
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


class TestState:
    def test_it_stays_if_standard_output_cannot_be_written(self, refusal, monkeypatch):
        class FullDisk(io.BytesIO):
            def flush(self):
                raise OSError("no space left")

        write()
        with monkeypatch.context() as patch:
            disk = FullDisk()
            patch.setattr(sys, "stdout", SimpleNamespace(buffer=disk, flush=disk.flush))
            assert "no space" in refusal("--state state --output -")

    def test_it_stays_if_the_summary_cannot_be_written(self, refusal, monkeypatch):
        def fail(text):
            raise OSError("no space left")

        write()
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", SimpleNamespace(encoding="utf-8", write=fail))
            assert "no space" in refusal("--state state")

    def test_the_order_of_rows_is_remembered(self, run):
        write(TIMELESS, slice(49, None, -1))
        run("--state state --order reverse")
        write(TIMELESS, slice(None, 49, -1))
        assert "last to first" in run("--state state")["notes"][0]
        assert_array_equal(predictions(), ff.Regressor().run(X, Y).predictions[50:])

    def test_only_dates_that_show_an_order_set_it_for_later_files(self, run, refusal):
        Path("in.csv").write_text("day,y\n2024-01-05,1\n")
        run("--state state")
        Path("in.csv").write_text("day,y\n24/01/06,2\n")
        run("--state state --date-order ymd")
        Path("in.csv").write_text("day,y\n24/01/07,3\n")
        run("--state state")
        assert output()["day"] == ["2024-01-07"]
        Path("in.csv").write_text("day,y\n5 Jan 2024,1\n")
        run("--state other")
        Path("in.csv").write_text("day,y\n01/06/2024,2\n")
        assert "--date-order" in refusal("--state other")

    @pytest.mark.parametrize("columns", [COLUMNS, TIMELESS], ids=["time", "no time"])
    @pytest.mark.parametrize("delay", [0, 3])
    def test_day_by_day_equals_all_at_once_whatever_the_order_of_columns(self, run, columns, delay):
        write(columns)
        whole, expected = run(f"--delay {delay}"), predictions()
        write(columns, slice(50))
        summaries, parts = [run(f"--delay {delay} --state state")], [predictions()]
        for rows in (slice(50, 51), slice(51, None)):
            write({name.upper(): columns[name] for name in reversed(columns)}, rows)
            summaries.append(run("--state state"))
            parts.append(predictions())
        assert_array_equal(np.concatenate(parts), expected)
        for name, errors in whole["errors"].items():
            total = sum(each["scored"] * each["errors"][name]["mae"] for each in summaries)
            assert_allclose(total / whole["scored"], errors["mae"])
        assert ff.load("state").rounds == ROWS - delay

    @pytest.mark.parametrize(
        "columns",
        [COLUMNS, TIMELESS, COLUMNS | {"day": DAYS[np.arange(ROWS) // 9]}],
        ids=["time", "no time", "shared times"],
    )
    def test_rows_are_not_learned_twice(self, run, refusal, columns):
        write(columns, slice(70))
        run("--state state")
        assert "starts with 70 rows" in refusal("--state state")
        assert run("--state state --on-repeat skip")["rows"] == 0
        for done, stop in ((70, 100), (100, ROWS)):
            write(columns, slice(stop))
            assert "--on-repeat skip" in refusal("--state state")
            assert run("--state state --on-repeat skip")["repeated"] == done
            assert_array_equal(predictions(), ff.Regressor().run(X, Y).predictions[done:stop])
        assert run("--state state --on-repeat learn")["rows"] == ROWS

    def test_a_file_may_continue_the_last_day(self, run, refusal):
        columns = COLUMNS | {"day": DAYS[np.arange(ROWS) // 9]}
        write(columns, slice(70))
        run("--state state")
        write(columns, slice(63, None))
        assert "starts with 7 rows" in refusal("--state state")
        write(columns, slice(70, None))
        assert run("--state state")["rows"] == 50

    @pytest.mark.parametrize(
        "stops", [(12, 15, 18, 30), (110, 115, ROWS)], ids=["across runs", "across blocks"]
    )
    def test_rows_of_one_time_are_learned_once_however_they_are_cut(self, run, stops):
        columns = COLUMNS | {"day": DAYS[np.minimum(np.arange(ROWS), 10)]}
        expected = ff.Regressor().run(X, Y).predictions
        for done, stop in itertools.pairwise((0, *stops)):
            write(columns, slice(stop))
            run("--state state --on-repeat skip")
            assert_array_equal(predictions(), expected[done:stop])
            assert ff.load("state").rounds == stop

    @pytest.mark.parametrize("start", [5, 94])
    def test_an_overlap_without_times_is_found_by_its_values(self, run, refusal, start):
        write(TIMELESS, slice(100))
        run("--state state")
        write(TIMELESS, slice(start, None))
        assert f"starts with {100 - start} rows" in refusal("--state state")
        run("--state state --on-repeat skip")
        assert_array_equal(predictions(), ff.Regressor().run(X, Y).predictions[100:])

    def test_rows_that_agree_by_chance_are_no_overlap(self, run):
        for rows in (slice(60), slice(60, None)):
            write({"y": [1, *[0] * 118, 1]}, rows)
            assert run("--state state")["rows"] == 60

    def test_a_last_row_whose_label_never_comes_counts_in_the_delay(self, run):
        y = np.where(np.arange(ROWS) == 4, np.nan, Y)
        for rows in (slice(5), slice(5, None)):
            write(COLUMNS | {"y": y}, rows)
            run("--state state --delay 3 --on-missing skip")
        expected = ff.Regressor(delay=3, on_missing="skip").run(X, y).predictions
        assert_array_equal(predictions(), expected[5:])

    def test_an_older_file_without_times_is_recognised(self, run, refusal):
        for rows in (slice(50), slice(50, None)):
            write(TIMELESS, rows)
            run("--state state")
        write(TIMELESS, slice(50))
        assert "--on-repeat learn" in refusal("--state state --on-repeat skip")

    @pytest.mark.parametrize("delay", [0, 2])
    def test_forecast_rows_are_learned_when_their_labels_come(self, run, delay):
        options = f"--state state --on-missing skip --delay {delay}"
        unknown = COLUMNS | {"y": np.where(np.arange(ROWS) < 60, Y, np.nan)}
        for rows in (slice(100), slice(100, 102)):
            write(unknown, rows)
            run(options)
            assert np.isfinite(predictions()).all()
        write(rows=slice(60, None))
        run(options)
        assert_array_equal(predictions(), ff.Regressor(delay=delay).run(X, Y).predictions[60:])

    def test_spellings_and_sentinels_are_remembered(self, run):
        Path("in.csv").write_text("day;x;y\n30/01/2024;1,5;2\n31/01/2024;2;3\n")
        run("--state state --missing -200")
        Path("in.csv").write_text("day;x;y\n01/02/2024;-200;1.250\n")
        assert run("--state state --on-missing skip")["skipped"] == 1
        assert output() == {"day": ["2024-02-01"], "y": ["1250"], "prediction": [""]}

    def test_times_of_another_kind_are_not_compared(self, run, refusal):
        Path("in.csv").write_text("time,y\n2024-01-05,1\n")
        run("--state state")
        Path("in.csv").write_text("time,y\n7,2\n")
        assert "times are dates, but those of in.csv are numbers" in refusal("--state state")

    def test_columns_without_names_must_be_as_many(self, run, refusal):
        Path("in.csv").write_text("1.5,2.5\n3.5,0.5\n")
        run("--state state --target 2")
        Path("in.csv").write_text("9.5,4.5,2.5\n7.5,1.5,6.5\n")
        assert "cannot be matched by number" in refusal("--state state --target 2")

    def test_what_does_not_continue_the_state_is_refused(self, run, refusal):
        write(rows=slice(50))
        run("--state state")
        write(rows=slice(50, None))
        assert "predicts 'y'" in refusal("--state state --target a --features b")
        assert "features are" in refusal("--state state --exclude a")
        assert "--delay 0" in refusal("--state state --delay 1")
        assert "--model regressor" in refusal("--state state --model kernel")
        write(COLUMNS | {"b": [*X[:-1, 1], "broken"]}, slice(50, None))
        assert "line 71, column 3" in refusal("--state state")
        write({name: COLUMNS[name] for name in ("day", "a", "y")})
        assert "no column 'b'" in refusal("--state state")
        ff.Regressor().save("state")
        assert "not a state" in refusal("--state state")
