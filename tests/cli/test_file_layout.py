"""Names stay with their columns, and cells keep their values, however a file is laid out."""

import datetime
import random

import pytest
from numpy.testing import assert_array_equal
from sample_tables import CLEAN, HEADER, ROWS, X, Y, text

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


def test_a_second_table_with_the_target_must_be_chosen_or_declined(read):
    content = CLEAN + "\nBy year\nyear,y\n2023,1\n2024,2\n"
    with pytest.raises(ValueError, match=r"line 33: a second table.*--header 1 "):
        read(content)
    assert_array_equal(read(content, header=1).y, Y)
    assert read(content, header=34).y.tolist() == [1, 2]


@pytest.mark.parametrize("above", ['b,"two\nlines",2', "b,x,2\n", "b,x,2\n# remark"])
@pytest.mark.parametrize("row", ["c,ok,NA", "c,ok,", "c,ok,ERR"])
def test_a_row_without_values_is_no_second_table(read, above, row):
    data = read(f"id,note,y\na,x,1\n{above}\n{row}\nd,x,4\n", missing=["err"], on_missing="skip")
    assert len(data.y) == 4


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("size", range(40, 80, 4))
def test_the_sample_for_the_encoding_cuts_no_character(read, monkeypatch, encoding, size):
    monkeypatch.setattr(text_reader, "_ENCODING_SAMPLE", size)
    content = "température,y\n" + "é雨😀é雨😀,1\n" * 9
    assert read(content.encode(encoding)).left_out == {"température": "text"}


def test_thousands_and_millions_are_read_with_a_note_but_names_are_not(read):
    data = read("volume,flat,y\n12.5K,12B,1\n1.20M,3B,2\n950,7B,3\n")
    assert (data.X.tolist(), data.left_out) == ([[12_500], [1.2e6], [950]], {"flat": "text"})
    assert "K, M and B" in data.notes


def test_kept_text_keeps_its_spaces(read):
    content = 'y,note\n1,"say ""no"" \n \nagain"  \n2,"a"" ,b"\n3,5" \n'
    assert read(content, keep=["note"]).kept == [['say "no" \n \nagain'], ['a" ,b'], ['5" ']]


def test_a_late_accent_is_read_within_the_sample_and_refused_beyond_it(read, monkeypatch):
    content = ("shop,y\n" + f"{'a' * 1000},1\n" * 100 + "Café,2\n").encode("cp1252")
    assert read(content, by=["shop"]).keys[-1] == ("Café",)
    monkeypatch.setattr(text_reader, "_ENCODING_SAMPLE", 50_000)
    with pytest.raises(ValueError, match=r"byte 0xe9; pass --encoding"):
        read(content)
    assert read(content, by=["shop"], encoding="cp1252").keys[-1] == ("Café",)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["T °C", "ÅÄÖ", "ÉTÉ", "µ", "½", "coding: cp1252 é"])
def test_unicode_wins_however_unlike_prose_it_reads(read, name, encoding):
    data = read((f"{name},y\n" + "1.5,\N{MINUS SIGN}11.0\n" * 60).encode(encoding))
    assert (data.features, data.y[0]) == ([name], -11)


@pytest.mark.parametrize("encoding", ["shift-jis", "utf-16-le", "utf-16-be"])
def test_an_encoding_that_is_not_detected_is_asked_for(read, encoding):
    content = CLEAN.replace(HEADER[1], "負荷、").encode(encoding)
    with pytest.raises(ValueError, match="pass --encoding"):
        read(content)
    data = read(content, encoding=encoding)
    assert data.features[0] == "負荷、"
    assert_array_equal(data.y, Y)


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


@pytest.mark.parametrize("seed", range(12))
def test_the_compiled_reader_agrees_with_the_general_one(read, monkeypatch, seed):
    options = {"keep": ["note"], "on_missing": "skip", "missing": ["-999"]}
    parse, parsed = text_reader.Text._parse, []
    monkeypatch.setattr(
        text_reader.Text, "_parse", lambda *given: parsed.append(parse(*given)) or parsed[-1]
    )
    fast = read(messy_file(seed), **options)
    assert any(parsed)
    monkeypatch.setattr(text_reader.Text, "_parse", lambda *given: None)
    monkeypatch.setattr("fastflh._cli.files.dates.read_iso_column", lambda cells: None)
    general = read(messy_file(seed), **options)
    assert fast.y.tolist() == [*range(150)]
    assert_array_equal(fast.X, general.X)
    assert (fast.times, fast.kept, fast.notes) == (general.times, general.kept, general.notes)
