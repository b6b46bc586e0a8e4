"""A file as people save it reads as the clean one does, or is refused with the cause."""

import bz2
import gc
import gzip
import io
import lzma
import math
import re
import sys
import tracemalloc
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sample_tables import (
    CLEAN,
    DAYS,
    HEADER,
    ROWS,
    Y,
    assert_clean,
    changed,
    german,
    read_path,
    respelled,
    text,
)

from fastflh._cli.files import (
    Settings,
    TableStream,
    dates,
    grid,
    numbers,
    open_table,
)


def grouped(mark, group):
    def spell(cell):
        if not re.fullmatch(r"-?\d+\.\d+", cell):
            return cell
        return '"' + f"{float(cell):,}".translate({ord(","): group, ord("."): mark}) + '"'

    return spell


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


SPELLINGS = {
    "clean": CLEAN,
    "semicolons": text(separator=";"),
    "tabs": text(separator="\t"),
    "bars": text(separator="|"),
    "spaces": text(header=["date", "load", "wind", "y"], separator="   "),
    "aligned, with spaces in a name": text(separator="   "),
    "spaces and quotes": text(separator=" ", cell=lambda cell: f'"{cell}"'),
    "padding": text(separator=" , "),
    "padded quotes": text(separator=" , ", cell=lambda cell: f'"{cell}"'),
    "decimal commas": text(separator=";", cell=german),
    "decimal commas and tabs": text(separator="\t", cell=german),
    "decimal commas and spaces": text(header=["date", "a", "b", "y"], separator=" ", cell=german),
    "quoted decimal commas": text(cell=lambda cell: f'"{german(cell)}"'),
    "thousands commas": text(cell=grouped(".", ",")),
    "thousands points": text(separator=";", cell=grouped(",", ".")),
    "thousands spaces": text(separator=";", cell=grouped(",", "\u202f")),
    "thousands apostrophes": text(separator=";", cell=grouped(".", "'")),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "dos end of file": CLEAN + "\x1a",
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "big-endian utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.replace("load", "coût €").encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped({"a/data.csv": CLEAN, "README.txt": "Hello", "__MACOSX/a/._data.csv": "0"}),
    "zip of text": zipped({"data.txt": CLEAN}),
    "control characters in a title": "\x1b[1mLoad\x1b[0m\n" + CLEAN,
    "a line of JSON on top": '{"site": "north"}\n' + CLEAN,
    "facts below the header": text(
        [
            ["Unit", "MW", "m/s", ""],
            ["Decimals", "2", "1", "3"],
            ["", "As of 3 May", "", ""],
            ["Source: us"],
            *ROWS,
        ]
    ),
    "comments below the header": text([["# y is", " as", " it", " was"], ["#raw"], ["% 5"], *ROWS]),
    "a row made a comment": text([*ROWS[:9], ["# 2020-01-01", "1", "2", "3"], *ROWS[9:]]),
    "joined files with titles": "Load\n" + text(ROWS[:9]) + "\nLoad\n" + text(ROWS[9:]),
    "a second table": CLEAN + "\nBy year\n" + text([["2024", "1", "2", "3"]] * 50),
    "a second table with other columns": CLEAN + "\nsite,height\n" + "north,7\n" * 90,
    "details in a table above": "lat,lon,height\n52.5,13.4,38\n\n" + CLEAN,
    "ranges of days": respelled(lambda day: f"{day:%d.%m.%Y} - 31.12.2024"),
    "ISO ranges": respelled(lambda day: f"{day}/2024-12-31"),
    "titles": '"Load" by day, 2024\n\nExported,2024-03-01\nRows,30\n' + CLEAN,
    "padded titles": "Load report,,,\n,,,\n" + CLEAN,
    "long preamble": "".join(f"# note {number}, of many\n" for number in range(120)) + CLEAN,
    "declared separator": "sep=;\n" + text(separator=";"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "group names": "When,Inputs,,Output\n" + CLEAN,
    "units": text([["", "MW", "m/s", "°C"], *ROWS]),
    "dashes for units": text([["", "-", "-", "-"], *ROWS]),
    "commented header": "# " + CLEAN,
    "comment inside": text([*ROWS[:9], ["# recalibrated"], *ROWS[9:]]),
    "joined files": text(ROWS[:9]) + "\ufeff" + text(ROWS[9:]),
    "empty rows": CLEAN.replace("\n", "\n\n  \n,,,\n"),
    "empty columns": text([["", *row, "", ""] for row in ROWS], ["", *HEADER, "", ""]),
    "separator after data only": text([[*row, ""] for row in ROWS]),
    "total": CLEAN + "Total,33052.5,-30,88.75\n",
    "source below": CLEAN + "\nSource: the grid operator\n",
    "other names": text(header=[" DATE", "Load ", "Wind_Speed", " Y "]),
    "remarks": text([[*row, '"a, b;\n1 2 3"'] for row in ROWS], [*HEADER, "remark"]),
    "remarks with numbers": text([[*row, "5, 7, 9"] for row in ROWS], [*HEADER, "n"], "\t"),
    "remarks with semicolons": text([[*row, "1;" * 30] for row in ROWS], [*HEADER, "n"]),
    "zero byte in a remark": text([[*row, "ok\0"] for row in ROWS], [*HEADER, "remark"]),
    "markdown": text([["", *row, ""] for row in [["---"] * 4, *ROWS]], ["", *HEADER, ""], " | "),
    "a few remarks": text([[*ROWS[0], "first"], *ROWS[1:]], [*HEADER, "remark"]),
    "pandas index": text([[str(n), *row] for n, row in enumerate(ROWS)], ["", *HEADER]),
    "row number": text([[str(n), *row] for n, row in enumerate(ROWS, 1)], ["No", *HEADER]),
    "R row names": text([[str(n), *row] for n, row in enumerate(ROWS, 1)]),
    "newest first": text(ROWS[::-1]),
    **{
        spelling: respelled(lambda day, spelling=spelling: day.strftime(spelling))
        for spelling in (
            *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d.%m.%y", "%m/%d/%y", "%Y/%m/%d"),
            *("%d %b %Y", "%d-%b-%y", "%B %d, %Y", "%A, %d %B %Y", "%d%b%Y", "%Y年%m月%d日"),
        )
    },
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, spelling):
    assert_clean(read(SPELLINGS[spelling]))


@pytest.mark.parametrize("spelling", ["clean", "titles", "group names", "units", "total"])
def test_the_header_is_found_without_help_from_the_target(read, spelling):
    data = read(SPELLINGS[spelling], "4")
    assert_clean(data)
    assert data.features == ["load", "wind speed"]


@pytest.mark.parametrize("title", ["", "Readings (date,a,b,y)\n"])
@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_without_a_header_the_first_row_is_data(read, title, separator):
    assert_clean(read(title + text(header=None, separator=separator), "4"))


@pytest.mark.parametrize(
    ("content", "target", "values"),
    [
        ("1.5\n2.5\n3\n", "1", [1.5, 2.5, 3]),
        ("flow rate\n1.5\n2.5\n3\n", "Flow_Rate", [1.5, 2.5, 3]),
        ("y\n1,5\n2,5\n3,5\n", "y", [1.5, 2.5, 3.5]),
        ("1,5\n2,5\n3\n", "1", [1.5, 2.5, 3]),
        ("1,5\n2,5\n3,7\n", "2", [5, 5, 7]),
        ('y\n1\n""\n\n3\n', "y", [1, math.nan, 3]),
        ("y\nNA\n2\n3\n", "y", [math.nan, 2, 3]),
        ("y,400,500\n1,2,3\n4,5,6\n", "y", [1, 4]),
        ("y\n1 234,5\n2 345,5\n", "y", [1234.5, 2345.5]),
        ("y,x\n7,1\n", "y", [7]),
    ],
)
def test_narrow_and_short_files(read, content, target, values):
    assert_array_equal(read(content, target, on_missing="skip").y, values)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        *[("6.63e-001", 0.663), ("1.5D+02", 150), ("+.5", 0.5), ("5.", 5), ("\u22122.5", -2.5)],
        *[("12.5%", 0.125), ("$1,200.50", 1200.5), ("(3.5)", -3.5), ("3.5 €", 3.5), ("TRUE", 1)],
        *[("12.5K", 12_500), ("$1.20M", 1.2e6), ("(3B)", -3e9), ("7k", 7000), ("1.5m", None)],
        *[("12,34,567.5", 1234567.5), ("\uff11\uff12.5", 12.5), ("1 234", 1234), ("3.5-", -3.5)],
        *[
            (cell, None)
            for cell in ("1_000", "10²", "1,23.4", "0,123.5", "1.2.3", "-", "e5", "1 2")
        ],
    ],
)
def test_numbers(cell, value):
    assert numbers.parse(cell, ".") == value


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


def test_the_fast_reading_of_iso_times_agrees_with_the_general_one():
    clocks = ["", "T10:00", " 10:20:30", "T10:20:30.000Z", "T10:20:30.0500", "T10:20:30.123456789"]
    cells = [f"{year}-10-20{clock}" for year in (1600, 2020) for clock in clocks]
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


def test_late_evidence_settles_the_decimal_mark(read):
    rows = "x;y\n" + "1;1.250\n" * 500
    assert read(rows + "1;2,5\n").y[0] == 1250
    assert read(rows + "1;2.5\n").y[0] == 1.25
    assert read(rows + "0,5;2\n", features=[]).y[0] == 1250


@pytest.mark.parametrize(
    ("content", "message", "options", "first"),
    [
        ("x;y\n1;1.250\n2;950\n", r"line 2, column 2 \('y'\).*--decimal", {"decimal": ","}, 1250),
        ('x,y\n1,"1,250"\n2,950\n', "may mean 1250 .* or 1.25 ", {"decimal": "."}, 1250),
        ("date,y\n01/02/2024,1\n02/01/2024,2\n", "--date-order", {"date_order": "dmy"}, 2),
        ("date,y\n01/02/2024,1\n02/01/2024,2\n", "line 2, column 1", {"date_order": "mdy"}, 1),
        ("x;y\n1,5;1,020\n2;950\n", "line 2.*looks like thousands", {"decimal": ","}, 1.02),
        ("x\ty\n1\t1.020\n2\t950\n", "looks like thousands", {"decimal": ","}, 1020),
        ("date,y\n24/01/05,1\n24/01/06,2\n", "year first", {"date_order": "ymd"}, 1),
        ("date,y\n24.01.31,1\n24.02.01,2\n", "year first", {"date_order": "ymd"}, 1),
        ("a, b,y,z\n1,2,3\n4,5,6\n", "header has 4 cells.*--header 1", {"header": 1}, 3),
        ("2019,2020,2021\n5,7,3\n", "--header 1", {"header": 1, "target": "2"}, 7),
        ("name,1,2\nbill,4.5,5.5\n", "--header 1", {"header": 1, "target": "2"}, 5.5),
        (
            "a,3,b\n1,2,4\n5,6,8\n",
            "is the header, pass --header 1",
            {"header": 1, "target": "3"},
            2,
        ),
        ("0,1\n2.5,3.5\n4.5,5.5\n", "--header 1", {"header": 1, "target": "0"}, 2.5),
        ("0,1\n2.5,3.5\n4.5,5.5\n", "--header none", {"header": 0, "target": "2"}, 1),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, content, message, options, first):
    with pytest.raises(ValueError, match=message):
        read(content, options.get("target", "y"))
    assert read(content, **options).y[0] == first


@pytest.mark.parametrize("spelling", ["%d/%m/%y", "%m/%d/%y", "%d.%m.%y"])
@pytest.mark.parametrize("rows", [10, 30])
def test_daily_dates_with_the_short_year_last_need_no_option(read, spelling, rows):
    content = respelled(lambda day: day.strftime(spelling), DAYS[:rows])
    assert read(content).times == [day.isoformat() for day in DAYS[:rows]]


def test_whole_numbers_that_count_up_in_every_row_or_after_a_date_are_data(read):
    assert read("2024-01-05,1,2\n2024-01-06,1.5,3\n", "3").y.tolist() == [2, 3]
    assert read("1,2,3\n4,5,6\n", "3").y.tolist() == [3, 6]


@pytest.mark.parametrize("start", [0, 1])
def test_a_header_a_cell_short_is_told_from_rows_that_end_with_a_separator(read, start):
    rows = [f"{start + row},{10 + row},{20 + row}" for row in range(4)]
    assert read("n,y,z\n" + ",\n".join([*rows, ""])).y.tolist() == [10, 11, 12, 13]
    numbered = read("y,z\n" + "\n".join(rows))
    assert numbered.y.tolist() == [10, 11, 12, 13]
    assert "row numbers" in numbered.notes


def test_a_header_too_long_is_pointed_out_even_when_given(read):
    assert "warning: the header has 4" in read("wind speed y z\n1 2 3\n", header=1).notes


def test_rows_of_statistics_below_the_table_are_a_footer(read):
    assert read("name,y\n" + "a,1\n" * 5 + "Mean,1\nStd. Dev.,0\nMaximum,1\n").y.size == 5


def test_one_column_or_two_is_not_guessed(read):
    with pytest.raises(ValueError, match=r"line \d: .*--separator"):
        read("1,5\n2,5\n", "1")
    assert_array_equal(read("1,5\n2,5\n", "1", separator=";").y, [1.5, 2.5])


REFUSALS = {
    "text in the first row": (changed(0, 1, "about 5"), r"line 2, column 2 \('load'\): 'about 5'"),
    "text in the last row": (changed(29, 2, "calm"), r"line 31, column 3 .*--exclude"),
    "zero byte": (changed(4, 1, "1\x002"), "line 6, column 2 .*not a number"),
    "mostly text": ("x,y\n<0.1,1\n<0.1,2\n0.3,3\n", "line 2, column 1 .*not a number"),
    "underscore": (changed(4, 1, "1_000"), "line 6, column 2 .*not a number"),
    "other decimal mark": (changed(0, 1, '"2,5"'), "line 2, column 2 .*--decimal"),
    "missing": (changed(3, 3, "NA"), r"line 5, column 4 \('y'\): 'NA'.*--on-missing skip"),
    "empty cell": (changed(0, 1, ""), "line 2, column 2 .*--on-missing skip"),
    "spreadsheet error": (changed(3, 1, "#DIV/0!"), "line 5, column 2 .*--on-missing skip"),
    "infinity": (changed(3, 1, "-inf"), "line 5, column 2 .*--missing"),
    "huge": (changed(3, 1, "9.9e37"), "line 5, column 2 .*beyond 1e"),
    "long row": (changed(7, 1, "1,5"), "line 9: the row has 5 cells, but the table has 4"),
    "short first row": (text([ROWS[0][:3], *ROWS[1:]]), "line 2: the row has 3 cells"),
    "short row that ends with a space": (
        'n x y\n"a" 1 2\n"b" 3 \n' + '"c" 5 6\n' * 40,
        "line 3: the row has 2 cells",
    ),
    "cut off": (CLEAN[:-14], "line 31: the row has 2 cells"),
    "prose inside": (text([*ROWS[:9], ["sensor changed"], *ROWS[9:]]), "line 11: the row has 1"),
    "subtotal": (text([*ROWS[:9], ["Total", "1", "2", "3"], *ROWS[9:]]), "line 11, column 1"),
    "open quote": (changed(7, 3, '"1'), "line 9: a quote is not closed"),
    "impossible date": (changed(20, 0, "2024-02-30"), "line 22, column 1 .*not a date"),
    "impossible short date": ("d,y\n28/02/24,1\n29/02/24,2\n30/02/24,3\n", "line 4, .*not a date"),
    "missing date": (changed(0, 0, ""), "line 2, column 1 .*--time none"),
    "out of order": (changed(20, 0, "2024-01-11"), "line 22, .*out of order.*sort.*--order file"),
    "unquoted decimal commas": (text(cell=german), "line 1 has 4 cells, and the rows below"),
    "spaces in a name": (text(separator=" "), "line 1: the header has 5 cells, but the rows"),
    "twice the name": (text(header=["date", "Y", "x", "y "]).replace("Y", "y"), "columns 2 and 4"),
    "no such column": (text(header=["date", "a", "b", "c"]), "no column 'y'.*'date', 'a'"),
    "unknown separator": (text(separator="^"), "no column 'y'.*--separator"),
    "stray separator before empty text": (
        "x,y,note\n" + "950,1,fine\n" * 5 + "1,020,2,\n",
        "line 7: the row has 4 cells",
    ),
    "no labels": (text([[*row[:3], ""] for row in ROWS]), "'y' has no values"),
    "header alone": (text([]), "no data rows"),
    "empty": ("\n\n", "is empty"),
    "binary": (bytes(range(256)), "is not text"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-20], "not a readable gzip"),
    "zip of two tables": (zipped({"a.csv": CLEAN, "b.csv": CLEAN}), "zip of 2 files .*'b.csv'"),
    "JSON": ('[\n  {\n    "x": 1,\n    "y": 2\n  }\n]\n', "is JSON"),
    "JSON lines": ('{"x":1,"y":2}\n' * 9, "is JSON"),
    "JSON in one long line": ('{"y":[' + "1," * 600_000 + "2]}", "is JSON"),
    "web page": ("<!DOCTYPE html>\n<p>y, 404</p>\n", "is HTML"),
    "Feather": (b"ARROW1\0\0" + bytes(9), "is a Feather"),
    "words after a gap": (text([*ROWS[:9], [""], ["ERR"] * 4, *ROWS[9:]]), "line 12, column"),
    "old workbook": (b"\xd0\xcf\x11\xe0" + bytes(20), "save it as xlsx"),
    "long line": (CLEAN + "1" * 1_000_001, "line 32: .*limit of 1,000,000 characters"),
    "long cell": (changed(20, 1, "1" * 200_000), "line 22: .*limit of 131,072 characters"),
    "many columns between spaces": ("1 " * 10_001, "line 1: .*limit of 10,000"),
    "many columns": ("1," * 10_001, "line 1: .*limit of 10,000"),
}


@pytest.mark.parametrize("fault", REFUSALS)
def test_a_fault_is_refused_with_its_place(read, fault):
    content, message = REFUSALS[fault]
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_faulty_first_row_is_not_taken_for_a_title(read):
    with pytest.raises(ValueError, match="line 1, column 2: 'broken'"):
        read("1.5,broken,2\n" + "1.5,2.5,3\n" * 5, "3")


def test_a_column_that_starts_late_is_a_feature(read):
    data = read("x,y\n" + ",1\n" * 500 + "2,3\n", on_missing="skip")
    assert data.X[-1] == [2]


def test_a_category_named_total_is_data(read):
    assert len(read("kind,y\n" + "Rural,1.5\nTotal,2\n" * 5).y) == 10


def test_sentinels(read):
    content = text([[row[0], row[1], "-999,0", row[3]] for row in ROWS[:2]], separator=";")
    content = german(content + text(ROWS[2:], None, ";"))
    assert "pass --missing -999" in read(content).notes
    data = read(content, missing=["-999"], on_missing="skip")
    assert np.isnan(data.X).sum() == 2
    assert "warning" not in data.notes
    assert np.isnan(read(changed(3, 1, "Fault"), missing=["fault"], on_missing="skip").X[3, 0])


def test_the_feature_with_the_most_gaps_is_named(read):
    notes = read("a,b,y\n1,,5\n,,3\n7,,4\n2,6,9\n", on_missing="skip").notes
    assert "'b' has the most gaps (3)" in notes


def test_a_first_row_of_sentinels_is_not_units(read):
    assert len(read("x,y\nERR,ERR\n1,2\n3,4\n", missing=["err"], on_missing="skip").y) == 3


def test_choosing_columns(read):
    content = "No,a,a,T,t,city,none,y\n1,1,2,3,4,Oslo,,5\n2,6,7,8,9,Rome,,0\n3,1,2,3,4,Oslo,,5\n"
    data = read(content)
    assert data.features == ["a (column 2)", "a (column 3)", "T", "t"]
    assert data.left_out == {"No": "row number", "city": "text", "none": "empty"}
    assert read(content, features=["t,3", "no"]).X[0].tolist() == [4, 2, 1]
    assert read(content, features=["2-4"], exclude=["3"]).X[0].tolist() == [1, 3]
    with pytest.raises(ValueError, match="cannot also be a feature"):
        read(content, features=["Y"])


def test_order(read):
    assert "newest first" in read(SPELLINGS["newest first"]).notes
    assert_array_equal(read(SPELLINGS["newest first"], order="file").y, Y[::-1])
    assert "--order reverse" in read("No,y\n3,1\n2,2\n1,5\n").notes
    assert_array_equal(read("y\n1\n2\n3\n", order="reverse").y, [3, 2, 1])


@pytest.mark.parametrize(
    ("content", "note"),
    [
        ("Jahr,y\n2024,1\n2020,2\n2016,3\n", "'Jahr' counts down"),
        ("Date,y\nFY24,1\nFY23,2\n", "'FY24', which was not understood as a time"),
        ("year,month,y\n2024,Jan,1\n2024,Feb,2\n2023,Jan,3\n", "share a time are reversed"),
    ],
)
def test_a_doubtful_order_is_pointed_out(read, content, note):
    assert note in read(content).notes
    assert "share a time" not in read(SPELLINGS["newest first"]).notes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_names_keep_their_letters(read, encoding):
    # Latin-1 lacks the euro sign and the ligature, and DOS has the accents elsewhere.
    content = text(header=["date", "coût €", "cœur °C", "y"]).encode(encoding)
    assert read(content).features == ["coût €", "cœur °C"]


def test_another_encoding(read):
    content = CLEAN.replace("y", "цена").encode("cp1251")
    with pytest.raises(ValueError, match="--encoding"):
        read(content, "цена")
    assert_clean(read(content, "цена", encoding="cp1251"))


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(CLEAN.encode())))
    assert_clean(read_path("-"))
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(b"1" * 5_000_000)))
    with pytest.raises(ValueError, match="standard input: a line is longer"):
        read_path("-")


@pytest.mark.parametrize("step", [1, -1], ids=["oldest first", "newest first"])
def test_ten_times_the_rows_take_the_same_memory(tmp_path, monkeypatch, step):
    monkeypatch.setattr(grid, "BLOCK_CELLS", 600)

    def peak(rows):
        path, settings = tmp_path / "long.csv", Settings(target="y")
        path.write_text("time,x,y\n" + "".join(f"{n},1.5,2.5\n" for n in range(rows)[::step]))
        gc.collect()  # It also empties the free lists, whose objects would not be traced.
        tracemalloc.start()
        try:
            with open_table(str(path), settings) as table:
                assert sum(map(len, TableStream(table, settings))) == rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(10_000) < 1.2 * peak(1_000)
