"""A file as people save it reads as the clean one does."""

import bz2
import gc
import gzip
import io
import lzma
import math
import re
import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sample_tables import (
    CLEAN,
    HEADER,
    ROWS,
    assert_clean,
    changed,
    german,
    read_path,
    respelled,
    text,
    zipped,
)

from fastflh._cli.files import (
    Settings,
    TableStream,
    grid,
    numbers,
    open_table,
)
from fastflh._cli.files import text as text_reader


def grouped(mark, group):
    def spell(cell):
        if not re.fullmatch(r"-?\d+\.\d+", cell):
            return cell
        return '"' + f"{float(cell):,}".translate({ord(","): group, ord("."): mark}) + '"'

    return spell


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
    "joined files in other letters": text(ROWS[:9]) + text(ROWS[9:], [*map(str.upper, HEADER)]),
    "remarks after spaces": text(
        [*ROWS[:25], *([*row, "not final"] for row in ROWS[25:])], ["date", *"aby"], " "
    ),
    "estimates": text([[*row[:3], row[3] + "*"] for row in ROWS]),
    "two streams": lzma.compress(CLEAN[:99].encode()) + lzma.compress(CLEAN[99:].encode()),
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
    "total": CLEAN + "Total,2010.5,-30,88.75\n",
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
        ('y\n1\n""\n\n\n3\n4\n\n', "y", [1, math.nan, math.nan, math.nan, 3, 4]),
        ("y\n\n1\n\n2\n\n3\n", "y", [1, 2, 3]),
        ("y\n-200\n-200\n-140\n300\n", "y", [-200, -200, -140, 300]),
        ("y\n9999\n4999\n9999\n", "y", [9999, 4999, 9999]),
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


def test_late_evidence_settles_the_decimal_mark(read):
    rows = "x;y\n" + "1;1.250\n" * 500
    assert read(rows + "1;2,5\n").y[0] == 1250
    assert read(rows + "1;2.5\n").y[0] == 1.25
    assert read(rows + "0,5;2\n", features=[]).y[0] == 1250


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
    assert "the header has 4" in read("wind speed y z\n1 2 3\n", header=1).notes


def test_rows_of_statistics_below_the_table_are_a_footer(read):
    assert read("name,y\n" + "a,1\n" * 5 + "Mean,1\nStd. Dev.,0\nMaximum,1\n").y.size == 5


def test_a_column_that_starts_late_is_a_feature(read):
    data = read("x,y\n" + ",1\n" * 500 + "2,3\n", on_missing="skip")
    assert data.X[-1] == [2]


def test_a_category_named_total_is_data(read):
    assert len(read("kind,y\n" + "Rural,1.5\nTotal,2\n" * 5).y) == 10


def test_a_last_key_may_have_the_name_of_a_statistic(read):
    top = "who,when,y\n" + "".join(f"Ann,{2000 + n},1\n" for n in range(9))
    assert read(top + "Min,2001,2\n", by=["who"]).keys[-1] == ("Min",)
    assert read(top + "Total,,9\n", by=["who"]).keys[-1] == ("Ann",)


def test_sentinels(read):
    content = text([[row[0], row[1], "-999,0", row[3]] for row in ROWS[:2]], separator=";")
    content = german(content + text(ROWS[2:], None, ";"))
    with pytest.raises(ValueError, match=r"'wind speed'.*--missing -999 .*--missing none"):
        read(content)
    assert read(content, missing=["none"]).X[0, 1] == -999
    data = read(content, missing=["-999"], on_missing="skip")
    assert np.isnan(data.X).sum() == 2
    assert np.isnan(read(changed(3, 1, "Fault"), missing=["fault"], on_missing="skip").X[3, 0])


@pytest.mark.parametrize(
    ("others", "value", "count", "is_code"),
    [
        ([5, 19, 49, 199], 999, 12, False),
        ([18, 35, 64, 90], 999, 1, True),
        ([0, 150, 700, 5000], -200, 2, False),
        ([-50, 0, 50, 100], -200, 12, False),
        ([-1.9, 12.5, 30, 44.6], -200, 1, True),
        ([647, 1100, 1500, 2040], -200, 12, True),
        ([0, 150, 700, 5000], -999, 1, True),
    ],
)
def test_an_everyday_number_is_a_code_only_far_from_the_rest(read, others, value, count, is_code):
    content = text([[cell] for cell in others * 9 + [value] * count], ["y"])
    if is_code:
        with pytest.raises(ValueError, match=f"--missing {value} "):
            read(content)
    else:
        assert read(content).y[-1] == value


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
def test_twenty_times_the_rows_take_the_same_memory(tmp_path, monkeypatch, step):
    monkeypatch.setattr(grid, "BLOCK_CELLS", 600)
    monkeypatch.setattr(text_reader, "_ENCODING_SAMPLE", 4096)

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

    assert peak(20_000) < 2 * peak(1_000)
