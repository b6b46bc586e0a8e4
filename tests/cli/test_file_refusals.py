"""A faulty or ambiguous file is refused, with the place, the cause and any option that helps."""

import bz2
import gzip
import lzma

import pytest
from numpy.testing import assert_array_equal
from sample_tables import (
    CLEAN,
    ROWS,
    changed,
    german,
    text,
    zipped,
)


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
    "cut xz": (lzma.compress(CLEAN.encode())[:-20], "cut off"),
    "damaged second stream": (bz2.compress(CLEAN.encode()) + b"BZh9 damaged", "not a readable"),
    "a lone code": ("x,y\n1,-9999\n", "--missing -9999"),
    "thousands beside tens": ("y,x\n12.345,1\n870,1\n95,1\n1.002,1\n", "looks like thousands"),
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
