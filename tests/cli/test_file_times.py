"""Finding a file's time column, reading it, and putting the rows in its order."""

import datetime
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sample_tables import (
    DAYS,
    ROWS,
    Y,
    read_path,
    respelled,
    text,
)

from fastflh._cli.files import (
    dates,
)


@pytest.mark.parametrize(
    ("cell", "time"),
    [
        ("2024-01-31 18:30", "2024-01-31T18:30:00"),
        ("2024-01-31T18:30:00.250Z", "2024-01-31T18:30:00.25Z"),
        ("2024-01-31 18:30:00+0100", "2024-01-31T18:30:00+01:00"),
        ("1/31/2024 6:30 PM", "2024-01-31T18:30:00"),
        ("1/31/2024 12:05:09 am", "2024-01-31T00:05:09"),
        ("31.01.2024 18.30.00", "2024-01-31T18:30:00"),
        ("Wed, 31 Jan 2024 18:30:00 GMT", "2024-01-31T18:30:00Z"),
        ("January 31st, 2024", "2024-01-31"),
        ("2024-01-31 18:30:00 EST", "2024-01-31T18:30:00"),
        ("20240131T183000Z", "2024-01-31T18:30:00Z"),
        ("Wed Jan 31 18:30:00 2024", "2024-01-31T18:30:00"),
        ("31JAN2024:18:30:00", "2024-01-31T18:30:00"),
        ("31/Jan/2024:18:30:00 +0100", "2024-01-31T18:30:00+01:00"),
        ("2024-W05", "2024-01-29"),
        ("1749-02", "1749-02"),
        ("Sept 2024", "2024-09"),
        ("2024Q3", "2024-07"),
        ("3Q24", "2024-07"),
        ("31. März 2024", "2024-03-31"),
        ("juillet 2024", "2024-07"),
        ("15-dic-2024", "2024-12-15"),
        ("2024M03", "2024-03"),
        ("18:30", "18:30:00"),
        ("18:30 - 18:45", "18:30:00"),
        ("31.01.2024 18:30 - 31.01.2024 19:30", "2024-01-31T18:30:00"),
        ("2024-01-31 18:30 to 19:30", "2024-01-31T18:30:00"),
        ("2024-01-31T18:30Z/2024-01-31T19:30Z", "2024-01-31T18:30:00Z"),
        ("2024-01-31 - 18:30", "2024-01-31T18:30:00"),
        ("31 - Jan - 2024", "2024-01-31"),
        ("1700000000123456789", "1700000000123456789"),
    ],
)
def test_times(read, cell, time):
    assert read(f'time,y\n"{cell}",1.5\n').times == [time]


SECONDS = [" 10:20:30", "T10:20:30.000", "T10:20:30.0500", "T10:20:30.123456789"]


@pytest.mark.parametrize("zone", ["", "Z", "+00", "-05:30"])
@pytest.mark.parametrize("clocks", [["T10:00"], SECONDS])
def test_the_fast_reading_of_iso_times_agrees_with_the_general_one(zone, clocks):
    cells = [f"{year}-10-20{clock}{zone}" for year in (1600, 2020) for clock in clocks]
    expected = []
    for day, clock in map(dates.split, cells):
        start, text = dates.read_day(day, "%Y %m %d")
        offset, time = dates.read_clock(clock) if clock else (0, "")
        expected.append((start + offset, f"{text}T{time}".rstrip("T")))
    assert list(zip(*dates.read_iso_column(cells), strict=True)) == expected


def test_times_in_several_columns(read):
    expected = ["2024-01-31T09:00:00", "2024-01-31T10:00:00"]
    assert read("Date;Time;y\n31/01/2024;10.00.00;1\n31/01/2024;09.00.00;2\n").times == expected
    assert read("year,month,day,hour,y\n2024,1,31,9,1\n2024,1,31,10,2\n").times == expected
    assert read("year,month,y\n2.024e3,1e0,1\n2.024e3,2e0,2\n").times == ["2024-01", "2024-02"]
    packed = "d,h,y\n20240131,9:00,1\n20240131,10:00,2\n"
    assert read(packed, time=["d", "h"]).times == expected


def test_zones_are_compared_in_utc(read):
    autumn = "time,y\n2024-10-27T02:45+02:00,1\n2024-10-27T02:15+01:00,2\n"
    assert_array_equal(read(autumn).y, [1, 2])
    in_the_west = "time,y\n2024-11-03T01:45-04:00,1\n2024-11-03T01:15-05:00,2\n"
    assert_array_equal(read(in_the_west).y, [1, 2])


def test_dates_with_dots_are_day_first(read):
    assert read("date,y\n01.02.2024,1\n").times == ["2024-02-01"]


@pytest.mark.parametrize(
    ("name", "last"), [("when", 20240103), ("Trade Date", 45003), ("openTime", 7), ("t", 9)]
)
def test_numbers_that_are_times(read, name, last):
    assert read(f"{name},y\n{last},3\n{last - 1},2\n{last - 2},1\n").y.tolist() == [1, 2, 3]


def test_a_duration_named_time_is_a_feature(read):
    assert read("time,T,y\n5,1,1\n3,2,2\n8,3,3\n2,4,4\n6,5,5\n").features == ["time", "T"]


@pytest.mark.parametrize("spelling", ["%d/%m/%y", "%m/%d/%y", "%d.%m.%y"])
@pytest.mark.parametrize("rows", [10, 30])
def test_daily_dates_with_the_short_year_last_need_no_option(read, spelling, rows):
    content = respelled(lambda day: day.strftime(spelling), DAYS[:rows])
    assert read(content).times == [day.isoformat() for day in DAYS[:rows]]


def test_order(read):
    assert "newest first" in read(text(ROWS[::-1])).notes
    assert_array_equal(read(text(ROWS[::-1]), order="file").y, Y[::-1])
    assert_array_equal(read("y\n1\n2\n3\n", order="reverse").y, [3, 2, 1])


@pytest.mark.parametrize("cells", ["No 3 2 1", "Rok 2024 2020 2016", "Date FY24 FY23 FY22"])
def test_a_column_that_counts_down_needs_an_order(read, cells):
    content = text(zip(cells.split(), "y123", strict=True), None)
    with pytest.raises(ValueError, match=r"counts down.*--order reverse.*--order file"):
        read(content)
    assert read(content, order="reverse").y.tolist() == [3, 2, 1]


HOURS = [f"2024-03-0{day}T{hour:02}:00:00" for day in (1, 2, 3) for hour in range(24)]
MONTHS = [f"{year}-{month:02}" for year in (2001, 2002, 2003) for month in range(1, 13)]
WEEKS = [str(datetime.date(2020, 11, 2) + datetime.timedelta(7 * n)) for n in range(12)]


@pytest.mark.parametrize("groups", ["oldest first", "newest first"])
@pytest.mark.parametrize(
    ("header", "spelling", "times"),
    [
        ("Trade day,Hour Ending", "%d.%m.%Y,%H", HOURS),
        ("YYYYMMDD,HH", "%Y%m%d,%H", HOURS),
        ("Datum,Uur", "%Y-%m-%d,%H", HOURS),
        ("YEAR,DOY,HR", "%Y,%j,%H", HOURS),
        ("Year,Month,Date,Hour", "%Y,%m,%d,%H", HOURS),
        ("[Year],Month", "%Y,%b", MONTHS),
        ("Vuosi,Kuukausi", "%Y,%m", MONTHS),
        (None, "%Y,%m", MONTHS),
        ("MMWR year,MMWR week", "%G,%V", WEEKS),
    ],
)
def test_the_parts_of_a_time_are_found_together(tmp_path, header, spelling, times, groups):
    moments = [np.datetime64(time, "s").item() for time in times]
    rows = [[*f"{moment:{spelling}}".split(","), str(n)] for n, moment in enumerate(moments)]
    if groups == "newest first":
        rows.sort(key=lambda row: row[:-2], reverse=True)
    (path := tmp_path / "parts.csv").write_text(text(rows, header and [header, "y"]))
    data = read_path(path, str(len(rows[0])))
    assert (data.times, data.y.tolist(), data.features) == (times, [*range(len(times))], [])


def test_groups_that_span_blocks_keep_their_order(read):
    rows = [
        [str(year), str(q), str(4 * year + q)]
        for year in range(2009, 1999, -1)
        for q in (1, 2, 3, 4)
    ]
    data = read(text(rows, ["year", "quarter", "y"]), time=["year", "quarter"])
    assert (data.y.tolist(), data.times[:2]) == ([*range(8001, 8041)], ["2000-01", "2000-04"])


@pytest.mark.parametrize("step", [1, -1])
def test_a_counter_tells_the_order_within_a_day(tmp_path, step):
    rows = [[DAYS[day], n + 1, 48 * day + n] for day in (2, 1, 0) for n in range(48)[::step]]
    (path := tmp_path / "periods.csv").write_text(text(rows, ["date", "period", "y"]))
    assert read_path(path).y.tolist() == [*range(144)]


def test_a_week_53_that_iso_lacks_keeps_its_place(read):
    times = read("year,week,y\n2014,52,1\n2014,53,2\n2015,1,3\n").times
    assert times == ["2014-12-22", "2014-12-28", "2014-12-29"]


def test_the_time_is_the_column_that_moves_in_order(read):
    rows = [["01/02/24 09:00", f"19{n * 7 % 10}0-05-06", str(2000 + n), "1"] for n in range(9)]
    assert read(text(rows, ["exported", "born", "year", "y"])).times[:2] == ["2000", "2001"]
    assert read("exported,y\n" + "2024-02-01 09:00,1\n" * 12).left_out == {"exported": "dates"}
    fine = [[time[:10], time, "1"] for time in HOURS[:5]]
    assert read(text(fine, ["date", "stamp", "y"])).times == HOURS[:5]


@pytest.mark.parametrize("years", [2, 30])
def test_a_column_of_two_frequencies_is_refused(read, years):
    periods = [*map(str, range(1990, 1990 + years)), *(f"1990 Q{q}" for q in "1234")]
    with pytest.raises(ValueError, match="frequency"):
        read(text([[period, "1"] for period in periods], ["period", "y"]))


@pytest.mark.parametrize(
    ("name", "first", "step"),
    [
        *[("", 199001, 1), ("Monat", 199001, 1), ("stamp", 2024013100, 1), ("", 1990, 1)],
        *[(None, 1_700_000_000, 60), (None, 1_700_000_000_000, 250), ("#time", 5, 1)],
    ],
)
def test_numbers_that_look_like_times_are_the_time(read, name, first, step):
    rows = "".join(f"{first + step * n},{n % 3}.5,{n}\n" for n in range(9, -1, -1))
    data = read(rows if name is None else f"{name},x,y\n{rows}", "3")
    assert (data.y.tolist(), data.times[0], data.X.shape[1]) == ([*range(10)], str(first), 1)


@pytest.mark.parametrize(
    ("header", "newer", "older"),
    [
        ("#YY,MM,DD", "2024,2,1", "2024,1,31"),
        ("Jahr,Monat", "2024,1", "2023,12"),
        ("created_at", "1700000001.5", "1700000000.25"),
        ("", "1990.125", "1990.042"),
        ("MTU", "15/01/2020 15:00 (CET) - 15/01/2020 16:00 (CET)", "15/01/2020 14:00 (CET)"),
    ],
)
def test_times_as_publishers_name_them(read, header, newer, older):
    data = read(f"{header},y\n{newer},2\n{older},1\n")
    assert (data.y.tolist(), data.features) == ([1, 2], [])


def test_the_end_of_a_range_is_no_offset(read):
    rows = "".join(f"2020-01-01,{hour:02}:00-{hour + 1:02}:00,1\n" for hour in range(9))
    assert read(f"date,hours,y\n{rows}").times[4] == "2020-01-01T04:00:00"


def test_years_that_start_again_need_a_key(read):
    content = "firm,year,y\n" + "".join(
        f"{firm},{2020 + n},1\n" for firm in "ABCD" for n in range(3)
    )
    for name in ("year", "t"):
        with pytest.raises(ValueError, match="--by 'firm'"):
            read(content.replace("year", name))
    assert read(content, by=["firm"]).times[:2] == ["2020", "2021"]


def test_a_named_quantity_is_no_time_for_its_size(read):
    rows = "".join(f"{1_300_000_000 + n},{1990 + n},{n % 3}\n" for n in range(9))
    assert read(f"people,load,y\n{rows}").features == ["people", "load"]
    assert read("2050,1\n2043,2\n2001,3\n1990,4\n", "2").y.tolist() == [1, 2, 3, 4]


def quarter_hours(day, zone=""):
    minutes = [*range(60, 180, 15), *range(120, 300, 15)]
    return [[f"{day} {m // 60:02}:{m % 60:02}{zone}", str(n)] for n, m in enumerate(minutes)]


@pytest.mark.parametrize("step", [1, -1])
def test_local_time_may_repeat_an_hour_when_the_clocks_go_back(read, step):
    data = read(text(quarter_hours("2022-10-30")[::step], ["time", "y"]))
    assert (data.y.tolist(), data.times[8]) == ([*range(20)], "2022-10-30T02:00:00")
    assert "daylight saving" in data.notes
    for rows in (quarter_hours("2022-10-31"), quarter_hours("2022-10-30", "Z")):
        with pytest.raises(ValueError, match="out of order"):
            read(text(rows[::step], ["time", "y"]))


def test_sorting_keeps_the_passes_of_a_repeated_hour_apart(read):
    rows = quarter_hours("2022-10-30")
    assert read(text(rows[14:] + rows[:14], ["time", "y"]), order="sort").y.tolist() == [*range(20)]


def test_sorting_keeps_the_order_of_equal_times(read):
    assert_array_equal(read(text(random.Random(0).sample(ROWS, 30)), order="sort").y, Y)
    assert read("time,y\n2,3\n1,1\n2,4\n1,2\n", order="sort").y.tolist() == [1, 2, 3, 4]


def long_table(keys, by_key, days=ROWS[:10]):
    rows = [[*key, day[0], "1.5"] for day in days for key in keys]
    return text(sorted(rows) if by_key else rows, [*["shop", "item"][: len(keys[0])], "date", "y"])


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        (["A", "B", "C"], "--by 'shop'"),
        (["1", "2"], "--by 'shop'"),
        (["A1", "A2", "B1", "B2"], "--by 'shop' 'item'"),
    ],
)
def test_many_series_in_one_table_are_refused(tmp_path, keys, advice):
    for by_key in (False, True):
        (path := tmp_path / "long.csv").write_text(long_table(keys, by_key))
        with pytest.raises(ValueError, match=f"times repeat.*{advice} .*--order file"):
            read_path(path)
    assert len(read_path(path, order="file").y) == 10 * len(keys)
    data = read_path(path, by=["shop", "item"][: len(keys[0])])
    assert (data.keys[::10], data.notes, data.features) == (list(map(tuple, keys)), "", [])


def test_an_hour_beside_dates_that_never_repeat_stays_a_feature(read):
    rows = [[day, str(n * 7 % 25), str(n % 9), "1"] for n, day in enumerate(DAYS)]
    data = read(text(rows, ["date", "hr", "min", "y"]))
    assert (data.times, data.features) == (list(map(str, DAYS)), ["hr", "min"])


def test_the_prices_of_tied_ticks_are_no_key_but_the_depths_of_a_grid_are(tmp_path):
    path, steps = tmp_path / "ties.csv", [(n, k) for n in range(60) for k in range(3)]
    ticks = [[HOURS[n], f"100.{n * 7 % 10 + k:02}", 1] for n, k in steps]
    path.write_text(text(ticks, ["time", "price", "y"]))
    assert len(read_path(path).y) == len(ticks)
    path.write_text(text([[HOURS[n], k + 0.5, 1] for n, k in steps], ["time", "depth", "y"]))
    with pytest.raises(ValueError, match="--by 'depth'"):
        read_path(path)


def test_24_shops_are_not_the_hours_of_a_day(tmp_path):
    (path := tmp_path / "long.csv").write_text(
        text([[day, n, 1] for day in DAYS for n in range(24)], ["date", "shop", "y"])
    )
    with pytest.raises(ValueError, match=r"--by 'shop' .*--time"):
        read_path(path)
    assert read_path(path, time=["date", "shop"]).times[1] == f"{DAYS[0]}T01:00:00"


def test_true_ties_are_no_long_table(read, tmp_path):
    pick = random.Random(0).randrange
    trades = sorted([pick(150), n, "BS"[pick(2)], pick(90), 1] for n in range(400))
    (path := tmp_path / "trades.csv").write_text(
        text(trades, ["time", "trade", "side", "size", "y"])
    )
    assert read_path(path).times == [str(row[0]) for row in trades]


def test_order_is_found_and_checked_within_each_key(read):
    data = read("k,time,y\nA,2,2\nA,1,1\nB,9,9\nB,8,8\nC,99,7\n", by=["k"])
    assert data.y.tolist() == [7, 8, 9, 1, 2]
    with pytest.raises(ValueError, match=r"line 6, .*2 is out of order after 3"):
        read("k,time,y\nA,1,0\nA,3,0\nB,1,0\nB,2,0\nA,2,0\n", by=["k"], time=["time"])
    with pytest.raises(ValueError, match=r"line 3, column 1 .*key is empty"):
        read("k,y\nNA,1\n,2\n", by=["k"])


@pytest.mark.parametrize("zone", ["", "Z", "+05:30", "-0100", "+00:00"])
def test_a_column_of_iso_times_has_pythons_instants(zone):
    cells = [
        f"{year}-10-20{clock}" for year in (1600, 2020) for clock in ("T10:00:00", " 10:20:30.050")
    ]
    offset = zone.replace("Z", "+00:00").replace("-0100", "-01:00") or "+00:00"
    start = datetime.datetime(1, 1, 1, tzinfo=datetime.timezone.utc)
    spans = [datetime.datetime.fromisoformat(cell + offset) - start for cell in cells]
    instants, _ = dates.read_iso_column([cell + zone for cell in cells])
    assert instants.tolist() == [span // datetime.timedelta(microseconds=1) for span in spans]
    assert dates.read_iso_column([cells[0] + zone, cells[1] + "+02:00"]) is None


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("names", ["year", "year,month", "response_time", "time"])
def test_numbers_near_2000_in_no_order_are_features(tmp_path, names, seed):
    cells = np.random.default_rng(seed).integers([1995, 1], [2020, 13], (200, 2))
    rows = [[*row[: names.count(",") + 1], n % 7] for n, row in enumerate(cells)]
    (path := tmp_path / "cars.csv").write_text(text(rows, [names, "y"]))
    assert read_path(path).features == names.split(",")


@pytest.mark.parametrize("names", ["year", "year,month"])
def test_a_shuffled_series_is_refused(tmp_path, names):
    rows = [[1900 + n] if names == "year" else [1900 + n // 12, 1 + n % 12] for n in range(60)]
    rows = [[*row, n] for n, row in enumerate(rows)]
    (path := tmp_path / "years.csv").write_text(
        text(random.Random(0).sample(rows, 60), [names, "y"])
    )
    with pytest.raises(ValueError, match="--order sort"):
        read_path(path)
    assert read_path(path, order="sort").y.tolist() == [*range(60)]


@pytest.mark.parametrize("seed", range(3))
def test_ticks_that_sweep_whole_prices_are_one_series(tmp_path, seed):
    pick, price, rows = random.Random(seed).randint, 100, []
    for time in range(300):
        price += pick(-2, 2)
        rows += [[time, price + k, 2 * (price + k) + pick(0, 1)] for k in range(pick(1, 4))]
    (path := tmp_path / "ticks.csv").write_text(text(rows, ["time", "price", "y"]))
    assert read_path(path).features == ["price"]


@pytest.mark.parametrize("per_day", [3, 10])
def test_a_list_of_matches_is_one_series(tmp_path, per_day):
    chance, rows = random.Random(0), []
    for day in DAYS:
        teams = chance.sample("ABCDEFGHIJKLMNOPQRST", 2 * per_day)
        rows += [[day, *teams[2 * n : 2 * n + 2], chance.randint(0, 4)] for n in range(per_day)]
    (path := tmp_path / "matches.csv").write_text(text(rows, ["date", "home", "away", "y"]))
    assert len(read_path(path).y) == len(rows)


@pytest.mark.parametrize("name", ["{}", "shop {}"])
def test_a_sparse_table_of_series_at_their_own_levels_is_refused(tmp_path, name):
    chance = random.Random(0)
    shops = ((day, n) for day in DAYS for n in range(20) if chance.random() < 0.3)
    rows = [[day, name.format(n), 100 * n + chance.random()] for day, n in shops]
    (path := tmp_path / "sparse.csv").write_text(text(rows, ["date", "shop", "y"]))
    with pytest.raises(ValueError, match="--by 'shop'"):
        read_path(path)


@pytest.mark.parametrize("first", ["2015-01-05", "2015-06-29"])
def test_weeks_may_be_written_like_months(read, first):
    mondays = np.datetime64(first) + 7 * np.arange(70)
    rows = [[f"{day:%G-%V}", n] for n, day in enumerate(mondays.tolist())]
    assert read(text(rows, ["period", "y"])).times == mondays.astype(str).tolist()


def test_fiscal_years_are_no_weeks(read):
    rows = [[f"{2000 + n}-{n + 1:02}", n] for n in range(8, 20)]
    assert read(text(rows, ["period", "y"])).left_out == {"period": "text"}


def daily(header, cells):
    days = [datetime.date(2024, 1, 1) + datetime.timedelta(n) for n in range(400)]
    return text([[*cells(day), 1.5] for day in days], header), list(map(str, days))


def test_a_day_before_its_month_and_year_is_no_day_of_the_year(tmp_path):
    content, days = daily(["Day", "Month", "Year", "y"], lambda d: (d.day, d.month, d.year))
    (path := tmp_path / "data.csv").write_text(content, "utf-8")
    assert read_path(path).times == days


@pytest.mark.parametrize("layout", ["{}{:02}", "{:02}{:02}", "{:02}{:02}00"])
def test_a_clock_in_digits_belongs_to_its_date(tmp_path, layout):
    moments = [(day, hour, minute) for day in DAYS for hour in (9, 15) for minute in (0, 35)]
    rows = [[day, layout.format(hour, minute), 1.5] for day, hour, minute in moments]
    (path := tmp_path / "data.csv").write_text(text(rows, ["date", "time", "y"]), "utf-8")
    assert read_path(path).times == ["{}T{:02}:{:02}:00".format(*each) for each in moments]


def test_a_daily_duration_is_no_clock_in_digits(tmp_path):
    content, days = daily(["date", "time", "y"], lambda day: (day, 100 + day.day))
    (path := tmp_path / "data.csv").write_text(content, "utf-8")
    assert (read_path(path).times, read_path(path).features) == (days, ["time"])


@pytest.mark.parametrize("layout", ["{month}/1/{year}", "01/{month:02}/{year}"])
def test_months_in_order_settle_which_field_is_the_day(tmp_path, layout):
    months = [(2020 + n // 12, 1 + n % 12) for n in range(30)]
    rows = [[layout.format(year=year, month=month), 1.5] for year, month in months]
    (path := tmp_path / "data.csv").write_text(text(rows, ["date", "y"]), "utf-8")
    assert read_path(path).times == [f"{year}-{month:02}-01" for year, month in months]
    path.write_text(text(rows[:12], ["date", "y"]), "utf-8")
    with pytest.raises(ValueError, match="--date-order"):
        read_path(path)


@pytest.mark.parametrize("key", ["timezone", "holiday_park", "period_type"])
def test_a_key_whose_name_mentions_time_is_still_a_key(tmp_path, key):
    rows = [[day, name, 1.5] for day in DAYS for name in "abc"]
    (path := tmp_path / "data.csv").write_text(text(rows, ["date", key, "y"]), "utf-8")
    with pytest.raises(ValueError, match=f"--by '{key}'"):
        read_path(path)


def test_a_clock_alone_may_pass_midnight(read):
    clocks = [f"{hour % 24:02}:00:00" for hour in range(10, 40)]
    assert read(text([[clock, 1.5] for clock in clocks], ["time", "y"])).times == clocks


def test_a_word_in_place_of_the_last_date_begins_a_footer(read):
    data = read(text([*ROWS, ["Moyenne", 1, 2, 3], ["N", 30, 30, 30]]))
    assert_array_equal(data.y, Y)
    assert "Moyenne" in data.notes


def test_classes_of_which_one_is_a_number_are_text(read):
    assert read(text([["4fr"[n % 3], n] for n in range(30)], ["drive", "y"])).features == []


@pytest.mark.parametrize("code", [-7777, -9999999, 9999.99, 65535, 2147483647, -1e30])
def test_rarer_codes_for_missing_values_stop_the_run(read, code):
    with pytest.raises(ValueError, match=r"--missing (\S+) ") as refusal:
        read(content := text([[y] for y in [*Y, code]], ["y"]))
    named = str(refusal.value).partition("--missing ")[2].split()[0]
    assert np.isnan(read(content, missing=[named], on_missing="skip").y[-1])


@pytest.mark.parametrize(("order", "step"), [("time", 1), ("time", -1), ("sort", 1)])
@pytest.mark.parametrize(("keys", "joins"), [("AB", 20_000), ("12", 20_000), ("AB", 300)])
def test_a_key_is_found_however_late_its_second_value_comes(tmp_path, order, step, keys, joins):
    hours = np.datetime64("2020-01-01T00:00") + 60 * np.arange(joins + 40)
    hours = hours[::step]  # Newest first, the second series is the one that ended long ago.
    rows = [[hour, key, 1] for n, hour in enumerate(hours) for key in keys[: 1 + (n >= joins)]]
    if order == "sort":
        rows.sort(key=lambda row: row[1])
    (path := tmp_path / "long.csv").write_text(text(rows, ["time", "shop", "y"]))
    with pytest.raises(ValueError, match="--by 'shop'"):
        read_path(path, order=order)
    assert len(read_path(path, order=order, by=["shop"]).y) == len(rows)


def test_late_ties_that_no_column_tells_apart_are_one_series(tmp_path):
    rows = [[n, int(n > 500), 1] for n in [*range(400), *sorted([*range(400, 600)] * 2)]]
    (path := tmp_path / "ticks.csv").write_text(text(rows, ["time", "is_open", "y"]))
    assert len(read_path(path).y) == len(rows)


@pytest.mark.parametrize("layout", ["{}{:02}", "{}-{:02}"])
@pytest.mark.parametrize("years_alone", [0, 24])
def test_whole_years_among_months_are_refused(read, layout, years_alone):
    years = [[layout.format(year, 13), 12] for year in range(1973 - years_alone, 1973)]
    months = [[layout.format(year, n), 1] for year in (1973, 1974, 1975) for n in range(1, 14)]
    with pytest.raises(ValueError, match=r"13 may be a whole year.*--order file"):
        read(content := text(years + months, ["YYYYMM", "y"]))
    assert len(read(content, order="file").y) == years_alone + 39
    assert len(read(text(years or months[:13], ["YYYYMM", "y"])).y) == (years_alone or 13)


@pytest.mark.parametrize("mean", [0, 50])
@pytest.mark.parametrize("count", [14, 28, 45])
def test_a_last_row_of_sums_needs_no_label(read, mean, count):
    rows = np.random.default_rng(count).normal(mean, size=(count, 2)).round(5)
    data = read(text([*rows.tolist(), rows.sum(axis=0).round(5).tolist()], ["x", "y"]))
    assert_array_equal(data.y, rows[:, 1])
    assert f"line {count + 2}, the sums" in data.notes


@pytest.mark.parametrize("y", [[1, 2, 3], [1, 1, 2, 4, 8], [0, 0, 0], [0.12345] * 2, [1, 2, 1, 90]])
def test_a_last_row_that_may_be_a_sum_by_chance_is_data(read, y):
    assert read(text([[value] for value in y], ["y"])).y.tolist() == y


def test_minus_nine_is_a_code_only_apart_from_the_rest(read):
    with pytest.raises(ValueError, match="--missing -9 "):
        read(text([[y] for y in [0, 12, 250, -9] * 10], ["y"]))
    for values in ([-9, -3, 0, 12] * 10, [-9, -8] * 20, [-9] * 20, [40, 3, 17] * 9 + [-9]):
        assert read(text([[y] for y in values], ["y"])).y.tolist() == values
