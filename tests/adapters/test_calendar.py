"""A calendar finds each row's slot from the times alone, and a season follows it."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastflh as ff
from fastflh._io.calendar import Calendar

DAYS = np.arange("2024-01-01", "2024-07-01", dtype="M8[D]")  # from a Monday
HOURS = np.arange("2024-01-01", "2024-02-12", dtype="M8[h]")
HOUR, WEEKDAY = np.arange(len(HOURS)) % 24, np.arange(len(HOURS)) // 24 % 7
MONTHS = np.arange("2001-02", "2012-02", dtype="M8[M]")
ENDS = np.arange("1990-02", "2020", dtype="M8[M]") - np.timedelta64(1, "D")
# The slots that exist, and the rows of a season.
SCHEDULES = {
    "days": (DAYS, 7),
    "business days": (DAYS[np.is_busday(DAYS)], 5),
    "three days a week": (DAYS[np.is_busday(DAYS, "1010100")], 3),
    "hours": (HOURS, 12),
    "a short Saturday": (HOURS[(HOUR >= 9) & (np.array([17] * 5 + [13, 0])[WEEKDAY] > HOUR)], 44),
    "minutes": (np.arange("2024-01-01T00", "2024-01-01T05", dtype="M8[m]"), 60),
    "weeks": (np.arange("2020-01-05", "2023", 7, dtype="M8[D]"), 52),
    "months": (MONTHS, 12),
    "ends of quarters": (
        np.arange("1990-04", "2020", 3, dtype="M8[M]") - np.timedelta64(1, "D"),
        4,
    ),
    "business ends of months": (np.busday_offset(ENDS, 0, "backward"), 12),
    "business starts of quarters": (np.busday_offset(ENDS[::3] + 1, 0, "forward"), 4),
    "summers": (MONTHS[np.isin(MONTHS.astype(int) % 12, range(3, 9))], 6),
}


def ticks(times):
    return np.asarray(times, "M8[us]").astype(np.int64)


@pytest.mark.parametrize("name", SCHEDULES)
def test_rows_find_their_slots_in_any_batches_and_the_next_are_dated(name):
    times, season = SCHEDULES[name]
    slots = np.sort([*np.delete(np.arange(len(times) - 9), [-30, -21, -20]), len(times) - 15])
    whole = Calendar(True, season)
    assert_array_equal(whole.advances(ticks(times[slots])), np.diff(slots, prepend=-1))
    assert whole.following(9) == ticks(times[-9:]).tolist()
    parts = Calendar(True, season)
    for part in np.array_split(ticks(times[slots]), 7):
        parts.advances(part)
        parts = Calendar(**json.loads(json.dumps(vars(parts))))
    assert parts == whole


def test_a_season_of_a_week_counts_every_day_however_few_have_rows():
    days = np.flatnonzero((np.random.default_rng(0).random(len(DAYS)) < 0.4) | (DAYS[4] > DAYS))
    assert_array_equal(Calendar(True, 7).advances(ticks(DAYS[days]))[1:], np.diff(days))


@pytest.mark.parametrize(("name", "extra"), [("business days", "03-09"), ("hours", "01-20T10:30")])
def test_a_row_between_slots_moves_nothing(name, extra):
    times, season = SCHEDULES[name]
    times = np.sort(np.append(ticks(times), extra := ticks(f"2024-{extra}")))
    assert_array_equal(Calendar(True, season).advances(times), times != extra)


@pytest.mark.parametrize("season", [21, 63, 252])
def test_a_season_of_trading_days_that_is_a_multiple_of_seven_counts_no_weekends(season):
    assert (Calendar(True, season).advances(ticks(SCHEDULES["business days"][0])) == 1).all()


@pytest.mark.parametrize("jitter", [0.08, 0.12, 0.16, 0.2, 0.25, 0.3])
def test_a_logger_that_is_early_or_late_loses_no_row(jitter):
    for errors in np.random.default_rng(0).uniform(-jitter, jitter, (30, 200)):
        minutes = np.arange(len(errors)) + errors
        assert (Calendar(True, 60).advances((minutes * 60e6).astype(np.int64)) == 1).all()


@pytest.mark.parametrize(("hours", "season"), [(24, 365), (6, 1460)])
def test_years_without_29_february_lack_no_row(hours, season):
    times = np.arange("2003", "2010", hours, dtype="M8[h]")
    times = times[["-02-29" not in text for text in times.astype(str)]]
    slots = np.delete(np.arange(len(times)), [900, 2000])
    assert_array_equal(Calendar(True, season).advances(ticks(times[slots]))[1:], np.diff(slots))


@pytest.mark.parametrize(
    ("start", "step", "season"), [("01-04", 7, 52), ("09-08", 7, 17), ("06-01", 1, 92)]
)
def test_years_that_each_have_one_whole_season_lack_no_row(start, step, season):
    firsts = np.array([f"{year}-{start}" for year in range(2001, 2021)], "M8[D]")
    if step == 7:
        firsts = np.busday_offset(firsts, 0, "backward", "Mon")
    days = (firsts[:, None] + step * np.arange(season)).ravel()
    slots = np.delete(np.arange(len(days)), [3 * season + 9, 5 * season + 4])
    assert_array_equal(Calendar(True, season).advances(ticks(days[slots]))[1:], np.diff(slots))


def test_rows_that_are_absent_at_random_close_no_slot():
    minutes = np.flatnonzero(np.random.default_rng(0).random(6000) > 0.02)
    assert_array_equal(Calendar(True, 50).advances(minutes * 60 * 10**6)[9:], np.diff(minutes)[8:])


def test_a_break_that_two_days_have_had_is_closed():
    hours = HOURS[np.isin(HOUR, [9, 10, 11, 13, 14, 15]) & (WEEKDAY < 5)]
    assert (Calendar(True, 30).advances(ticks(hours))[12:] == 1).all()


def test_a_weekend_that_is_open_for_once_moves_nothing():
    is_extra = np.isin(np.arange(len(DAYS)), [68, 69])
    rows = np.is_busday(DAYS) | is_extra
    assert_array_equal(Calendar(True, 5).advances(ticks(DAYS[rows])), ~is_extra[rows])


@pytest.mark.parametrize("shift", [-1, 1])
def test_opening_hours_in_utc_may_move_by_an_hour(shift):
    days = SCHEDULES["business days"][0][:60, None]
    hours = (14 + shift * (np.arange(60) >= 30)[:, None]).astype("m8[h]")
    times = days + hours + np.arange(0, 390, 15).astype("m8[m]")
    assert (Calendar(True, 26).advances(ticks(times.ravel())) == 1).all()


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/Berlin", "Australia/Sydney"])
@pytest.mark.parametrize("minutes", [20, 30, 60, 120])
@pytest.mark.parametrize("weekdays", [5, 7])
def test_opening_hours_in_utc_follow_daylight_saving_at_any_step(zone, minutes, weekdays):
    local = pytest.importorskip("pandas").date_range("2023-01-02", "2025", freq=f"{minutes}min")
    local = local[(local.hour >= 10) & (local.hour < 18) & (local.day_of_week < weekdays)]
    times, per_day = ticks(local.tz_localize(zone).tz_convert(None)), 8 * 60 // minutes
    # The first row of some Mondays and Wednesdays is absent, which looks like a later opening.
    absent = weekdays * np.arange(5, 99, 9)[:, None] + [0, 2]
    slots = np.delete(np.arange(len(times)), per_day * absent)
    places = np.cumsum(Calendar(True, per_day).advances(times[slots])) - 1
    wrong_days = slots[(places - slots) % per_day > 0] // per_day
    assert set(wrong_days) <= {absent[-1, 0]}  # 28 October 2024, after Europe's clocks went back.


def test_a_long_outage_closes_no_slot():
    days = SCHEDULES["business days"][0]
    slots = np.r_[:15, 98:110, 111:120]
    assert_array_equal(Calendar(True, 5).advances(ticks(days[slots]))[1:], np.diff(slots))


@pytest.mark.parametrize("season", [1, 14])
def test_ticks_and_rows_that_share_each_date_are_counted(season):
    trades = np.random.default_rng(0).exponential(2e6, 2000).cumsum().astype(np.int64)
    for times in (trades, ticks(DAYS).repeat(2)):
        assert (Calendar(True, season).advances(times) == 1).all()


@pytest.mark.parametrize("season", [5, 7])
@pytest.mark.parametrize("on_missing", ["raise", "skip"])
class TestDelay:
    TIMES = np.delete(SCHEDULES["business days"][0], [40, 43, 44, 90, 91, 92, 125])
    Y = np.array([3.0, 9.0, 1.0, 7.0, 5.0, 0.0, 0.0])[(TIMES - DAYS[0]).astype(int) % 7]
    NOISY = Y + np.random.default_rng(0).normal(size=len(Y))

    def test_a_label_waits_for_that_many_rows_whatever_is_absent(self, season, on_missing):
        model = ff.Tracker(season=season, delay=3, on_missing=on_missing)
        plain = model.copy().run(self.NOISY, time=self.TIMES).predictions
        for row in range(34, 48):
            y = self.NOISY + (np.arange(len(self.Y)) == row)
            moved = model.copy().run(y, time=self.TIMES).predictions != plain
            assert moved.argmax() == row + 4

    def test_predictions_and_forecasts_keep_the_phase(self, season, on_missing):
        model = ff.Tracker(season=season, delay=3, horizon=3, on_missing=on_missing)
        predictions = model.run(self.Y[:-3], time=self.TIMES[:-3]).predictions
        assert_allclose(predictions[60:], self.Y[60:-3], atol=0.5)
        assert_allclose(model.forecast().predictions, self.Y[-3:], atol=0.5)

    def test_checkpoints_forecasts_and_panels_change_no_bit(self, season, on_missing, tmp_path):
        model = ff.Tracker(season=season, delay=3, horizon=2, intervals=True, on_missing=on_missing)
        table = ff.Panel(model).run(
            self.NOISY.repeat(2), by=[0, 1] * len(self.Y), time=self.TIMES.repeat(2)
        )
        for rows in np.split(np.arange(len(self.Y)), range(38, 48)):
            assert_array_equal(
                model.run(self.NOISY[rows], time=self.TIMES[rows]).high, table.high[2 * rows]
            )
            model.forecast()
            model.save(tmp_path / "model")
            model = ff.load(tmp_path / "model")


class TestRun:
    Y = 50 + np.resize([9, 0, 4, -7, 2, -5, 1], len(DAYS)) + np.sin(np.arange(len(DAYS)))
    ROWS = np.r_[:40, 42:90, 89:120, 121 : len(DAYS)]

    def series(self):
        return pytest.importorskip("pandas").Series(self.Y, DAYS).iloc[self.ROWS]

    def expected(self, **options):
        y = np.where(np.isin(np.arange(len(DAYS)), self.ROWS), self.Y, np.nan)
        result = ff.Tracker(season=7, on_missing="skip").run(y, **options)
        return np.where(np.diff(self.ROWS, prepend=-1), result.predictions[self.ROWS], np.nan)

    def test_a_time_index_keeps_the_season_across_runs_and_checkpoints(self, tmp_path):
        model, series = ff.Tracker(season=7, on_missing="skip"), self.series()
        first = model.run(series[:40]).predictions
        model.save(tmp_path / "model")
        result = ff.load(tmp_path / "model").run(series[40:], record="coef", every=10)
        assert_array_equal([*first, *result.predictions], self.expected())
        assert result.coef.index.equals(series.index[40::10])

    def test_time_serves_data_without_an_index_in_a_model_that_refuses_nan(self):
        polars = pytest.importorskip("polars")
        time, y = polars.Series(DAYS[self.ROWS]), polars.Series(self.Y[self.ROWS])
        assert_allclose(ff.Tracker(season=7).run(y, time=time).predictions, self.expected(), 0.01)

    def test_each_key_of_a_panel_has_a_calendar(self):
        table = self.series().repeat(2)
        panel = ff.Panel(ff.Tracker(season=7, on_missing="skip"))
        parts = [panel.run(own, by=[0, 1] * (len(own) // 2)) for own in (table[:80], table[80:])]
        assert_array_equal([*parts[0].predictions, *parts[1].predictions][1::2], self.expected())

    def test_a_bad_label_is_named_by_its_own_row(self):
        with pytest.raises(ValueError, match="row 100"):
            ff.Tracker(season=7).run(self.series().mask(np.arange(len(self.ROWS)) == 100))

    def test_a_newest_first_series_is_refused(self):
        series = self.series()[::-1]
        for run in (
            lambda: ff.Regressor().run(series.to_frame(), series),
            lambda: ff.Bank(ff.Tracker(), 1).run(series.to_frame()),
            lambda: ff.Panel(ff.Tracker()).run(series.iloc[[0, 1, 0, 1]], by=[*"aabb"]),
        ):
            with pytest.raises(ValueError, match="newest row first"):
                run()
        assert ff.Panel(ff.Tracker()).run(series[:3], by=[*"abc"]).skipped == 0
