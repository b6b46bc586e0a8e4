"""Names stay with their columns, and rows are learned in the order of their time."""

import datetime
import random

import pytest
from numpy.testing import assert_array_equal
from sample_tables import CLEAN, HEADER, ROWS, X, Y, read_path, text

from fastflh._cli.files import dates
from fastflh._cli.files import text as text_reader

SPACED = text([row[1:] for row in ROWS], None, " ")


@pytest.mark.parametrize(
    "top",
    [
        *(f"{mark}load wind y\n" for mark in ("# ", "#", "## ", "% ", "// ", "! ")),
        "#   load   wind speed   y\n",
        "# y in MW\n# load wind y\n",
        "# load wind y\n# y in MW\n",
        "load wind y\n# y hourly values\n",
        "Daily y data\n# load wind y\n",
        "SENSOR LOG A\n# load wind y\n",
    ],
)
def test_a_header_is_found_among_comments(read, top):
    assert_array_equal(read(top + SPACED).y, Y)
    assert_array_equal(read(top + SPACED, "load").y, [row[0] for row in X])


@pytest.mark.parametrize(
    "top", ["# y wind\n", "# y in MW\n", "% y per hour\n", "# y: a b\n", "#y a\n"]
)
def test_a_comment_that_is_no_header_names_no_column(read, top):
    with pytest.raises(ValueError, match="no header was found"):
        read(top + SPACED)
    assert_array_equal(read(top + SPACED, "3").y, Y)


def test_a_header_may_look_like_prose_or_a_comment(read):
    assert read("# flow in out\n" + SPACED, "out").features == ["flow", "in"]
    assert read("Report,Weekly\n% wet,y\n1.5,2\n3.5,1\n").features == ["% wet"]


def test_a_number_sign_may_head_row_numbers(read):
    data = read("# x y\n" + "".join(f"{n} 1.5 {n % 3}\n" for n in range(1, 9)))
    assert (data.left_out, data.features) == ({"#": "row number"}, ["x"])


def test_a_second_table_gets_a_warning_and_can_be_chosen(read):
    content = CLEAN + "\nBy year\nyear,y\n2023,1\n2024,2\n"
    assert "warning: left out a second table, from line 33" in read(content).notes
    assert read(content, header=34).y.tolist() == [1, 2]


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


def test_years_that_do_not_move_one_way_get_a_warning(read):
    content = "firm,year,y\n" + "".join(
        f"{firm},{2020 + n},1\n" for firm in "ABCD" for n in range(3)
    )
    assert "'year' looks like a time" in read(content).notes
    assert read(content, by=["firm"]).times[:2] == ["2020", "2021"]


@pytest.mark.parametrize("above", ['b,"two\nlines",2', "b,x,2\n", "b,x,2\n# remark"])
@pytest.mark.parametrize("row", ["c,ok,NA", "c,ok,", "c,ok,ERR"])
def test_a_row_without_values_is_no_second_table(read, above, row):
    data = read(f"id,note,y\na,x,1\n{above}\n{row}\nd,x,4\n", missing=["err"], on_missing="skip")
    assert len(data.y) == 4


@pytest.mark.parametrize("end", ["\r", "\n"])
def test_the_sample_for_the_encoding_cuts_no_character(read, end):
    for name in ("温度", "a温度", "ab温度"):
        content = f"{name},y{end}" + f"{'雨' * 400},1{end}" * 60
        assert read(content).left_out == {name: "text"}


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
def test_many_series_in_one_table_are_pointed_out(tmp_path, keys, advice):
    (path := tmp_path / "long.csv").write_text(long_table(keys, by_key=False))
    assert advice in read_path(path).notes
    path.write_text(long_table(keys, by_key=True))
    with pytest.raises(ValueError, match=f"out of order.*{advice}"):
        read_path(path)
    data = read_path(path, by=["shop", "item"][: len(keys[0])])
    assert (data.keys[::10], data.notes, data.features) == (list(map(tuple, keys)), "", [])


def test_repeated_times_without_a_key_get_no_warning(read):
    hours = [[f"2024-01-0{1 + n // 3}", str(n % 3), "1.5"] for n in range(9)]
    assert read(text(hours, ["date", "hour", "y"])).notes == ""
    trades = [[str(n // 3), "BS"[n % 4 > 1], "1.5"] for n in range(9)]
    assert read(text(trades, ["time", "side", "y"])).notes == ""


def test_order_is_found_and_checked_within_each_key(read):
    data = read("k,time,y\nA,2,2\nA,1,1\nB,9,9\nB,8,8\nC,99,7\n", by=["k"])
    assert data.y.tolist() == [7, 8, 9, 1, 2]
    with pytest.raises(ValueError, match=r"line 6, .*2 is out of order after 3"):
        read("k,time,y\nA,1,0\nA,3,0\nB,1,0\nB,2,0\nA,2,0\n", by=["k"], time=["time"])
    with pytest.raises(ValueError, match=r"line 3, column 1 .*key is empty"):
        read("k,y\nNA,1\n,2\n", by=["k"])


def test_thousands_and_millions_are_read_with_a_note_but_names_are_not(read):
    data = read("volume,flat,y\n12.5K,12B,1\n1.20M,3B,2\n950,7B,3\n")
    assert (data.X.tolist(), data.left_out) == ([[12_500], [1.2e6], [950]], {"flat": "text"})
    assert "K, M and B" in data.notes


def test_kept_text_keeps_its_spaces(read):
    content = 'y,note\n1,"say ""no"" \n \nagain"  \n2,"a"" ,b"\n3,5" \n'
    assert read(content, keep=["note"]).kept == [['say "no" \n \nagain'], ['a" ,b'], ['5" ']]


@pytest.mark.parametrize(("first", "later"), [("utf-8", "cp1252"), ("cp1252", "utf-8")])
def test_a_later_byte_of_another_encoding_changes_no_number_and_is_pointed_out(read, first, later):
    content = "coût;y;note\n1,5;2;a\n".encode(first) + "3,5\xa0€;4;né\n".encode(later)
    data = read(content)
    assert (data.features, data.X.tolist(), data.notes) == (["coût"], [[1.5], [3.5]], "")
    for option in ("keep", "by"):
        assert "pass --encoding" in read(content, **{option: ["note"]}).notes


@pytest.mark.parametrize("name", ["T °C", "ÅÄÖ", "ÉTÉ", "µ"])
def test_utf_8_wins_however_unlike_prose_it_reads(read, name):
    data = read(f"{name},y\n" + "1.5,\N{MINUS SIGN}11.0\n" * 60)
    assert (data.features, data.y[0]) == ([name], -11)


def test_a_file_in_a_code_page_that_is_not_tried_is_still_read(read):
    content = CLEAN.replace(HEADER[1], "負荷、").encode("shift-jis")
    assert_array_equal(read(content).y, Y)


def messy_file(seed):
    """Ordinary rows in some dialect, with a few cells and lines that are not."""
    pick = random.Random(seed).choice
    separator, mark = pick([(",", "."), (", ", "."), (";", ","), ("\t", "."), (" ", ",")])
    spelling = pick(
        [
            "%Y-%m-%d %H:%M",
            "%Y-%m-%dT%H:%M:%S.%fZ",
            "%Y-%m-%dT%H:%M-0500",
            "%d.%m.%Y %H:%M",
            "%d %b %Y",
        ]
    )
    quote = {" ": '"', ", ": ""}.get(separator, pick(["", '"']))
    lines = [separator.join(["time", "x", "note", "y"])]
    for row in range(150):
        time = datetime.datetime(2021, 1, 13) + row * datetime.timedelta(hours=25, milliseconds=50)
        x = pick([f"{row % 9}.5"] * 150 + ["", "NA", "nan", "5%", "1e3", "-999"]).replace(".", mark)
        note = pick([f"{quote}fine.{quote}"] * 150 + ['" a"', '"b\nc"', '"d""e"', '"#, é"'])
        lines.append(
            separator.join([f"{quote}{time:{spelling}}{quote}", x or '""', note, str(row)])
        )
        lines += pick([[]] * 200 + [[""], [lines[0]], ["# remark"], [separator * 3]])
    return "\n".join([*lines, pick(["", separator.join(["Total", "1", "a", "2"])])])


@pytest.mark.parametrize("seed", range(25))
def test_the_compiled_reader_agrees_with_the_general_one(read, monkeypatch, seed):
    options = {"keep": ["note"], "on_missing": "skip", "missing": ["-999"]}
    parse_batch, parsed = text_reader.parse_batch, []
    monkeypatch.setattr(
        text_reader, "parse_batch", lambda *given: parsed.append(parse_batch(*given)) or parsed[-1]
    )
    fast = read(messy_file(seed), **options)
    assert any(parsed)
    monkeypatch.setattr(text_reader, "parse_batch", lambda *given: None)
    monkeypatch.setattr("fastflh._cli.files.dates.read_iso_column", lambda cells: None)
    general = read(messy_file(seed), **options)
    assert fast.y.tolist() == [*range(150)]
    assert_array_equal(fast.X, general.X)
    assert (fast.times, fast.kept, fast.notes) == (general.times, general.kept, general.notes)


@pytest.mark.parametrize("zone", ["", "Z", "+05:30", "-0100", "+00:00"])
def test_a_column_of_iso_times_has_pythons_instants(zone):
    cells = [
        f"{year}-10-20{clock}" for year in (1600, 2020) for clock in ("T10:00", " 10:20:30.050")
    ]
    offset = zone.replace("Z", "+00:00").replace("-0100", "-01:00") or "+00:00"
    start = datetime.datetime(1, 1, 1, tzinfo=datetime.timezone.utc)
    spans = [datetime.datetime.fromisoformat(cell + offset) - start for cell in cells]
    instants, _ = dates.read_iso_column([cell + zone for cell in cells])
    assert instants.tolist() == [span // datetime.timedelta(microseconds=1) for span in spans]
    assert dates.read_iso_column([cells[0] + zone, cells[1] + "+02:00"]) is None
