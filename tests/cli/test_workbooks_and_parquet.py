"""Files that store numbers as numbers, as Excel, Arrow and pandas write them."""

import datetime
import io
import re
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sample_tables import DAYS, HEADER, X, Y, assert_clean, german


def workbook(**sheets):
    book = pytest.importorskip("openpyxl").Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def test_xlsx(read):
    rows = [[day, *x, y] for day, x, y in zip(DAYS, X, Y, strict=True)]
    rows[3][1] = german(str(X[3][0]))  # Typed as text, which must not turn 3.125 into 3125.
    content = workbook(load=[["Report"], [], HEADER, *rows, ["Total", 1, 2, 3]], other=[["y"], [7]])
    assert_clean(read(content))
    assert read(content, sheet="Other").y == [7]
    assert_clean(read(workbook(notes=[["Read me"]], load=[HEADER, *rows])))
    with pytest.raises(ValueError, match="no sheet 'x'"):
        read(content, sheet="x")
    with pytest.raises(ValueError, match=r"row 2, column 4 \('y'\): the cell is empty"):
        read(workbook(load=[HEADER, rows[0][:3], *rows[1:]]))
    with pytest.raises(ValueError, match="not a readable xlsx"):
        read(content[:-50])


def parquet_file(**columns):
    table = pytest.importorskip("pyarrow").table(columns)
    pytest.importorskip("pyarrow.parquet").write_table(table, content := io.BytesIO())
    return content.getvalue()


def test_parquet(read):
    load, wind = np.transpose(X)
    content = parquet_file(date=DAYS, load=load, wind=wind.astype("f4"), tags=[[1]] * 30, y=Y)
    assert_clean(read(content))
    with pytest.raises(ValueError, match="not a readable Parquet"):
        read(content[:-50])
    noon = [datetime.datetime(2024, 1, 1, 12, tzinfo=datetime.timezone.utc)] * 2
    data = read(parquet_file(at=noon, on=[True, False], y=[1, None]), on_missing="skip")
    assert (data.times[0], data.X.tolist()) == ("2024-01-01T12:00:00Z", [[1], [0]])
    with pytest.raises(ValueError, match="row 2, column 1"):
        read(parquet_file(y=[1, None]))


def edited(content, pattern, replacement):
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(new := io.BytesIO(), "w") as to,
    ):
        for name in old.namelist():
            to.writestr(name, re.sub(pattern, replacement, old.read(name)))
    return new.getvalue()


def test_a_sheet_is_found_and_read_whatever_dimensions_it_declares(read):
    content = workbook(notes=[["Read me"]], load=[["x", "y"], [1, 2], [3, 4]])
    assert read(edited(content, rb'<dimension ref="[^"]*"', b'<dimension ref="A1"')).y.tolist() == [
        2,
        4,
    ]


def test_a_note_far_beside_a_table_does_not_widen_it(read):
    data = read(workbook(load=[["x", "y"], [1, 2], [3, 4, *[None] * 900, "note"], [5, 6]]))
    assert (data.y.tolist(), data.left_out) == ([2, 4, 6], {})


def test_formulas_without_values_are_named(read):
    content = workbook(load=[["x", "y", "z"], *([n % 2, n, f"=A{n}^2"] for n in range(2, 9))])
    for saved in (content, edited(content, rb"<v ?/>|<v></v>", b"<v>0</v>")):
        with pytest.raises(ValueError, match=r"formulas of 'z' were saved without.*--exclude"):
            read(saved)
        assert read(saved, exclude=["z"]).features == ["x"]
    assert len(read(workbook(load=[["x", "y"], *[[1, 2]] * 5, ["Total", "=SUM(B2:B6)"]])).y) == 5
    calculated = read(edited(content, rb"<v ?/>|<v></v>", b"<v>4</v>"))
    assert (calculated.features, "formula" in calculated.notes) == (["x", "z"], False)


def test_a_row_beyond_excels_last_is_refused(read):
    content = workbook(load=[["y"], [1], [2]])
    far = b'<row r="2000000000"><c r="A2000000000"><v>3</v></c></row></sheetData>'
    with pytest.raises(ValueError, match="limit of 1,048,576"):
        read(edited(content, b"</sheetData>", far))


def test_a_missing_code_is_found_in_single_precision(read):
    content = parquet_file(x=np.array([1.5, -99.9, 2.5, -99.9], "f4"), y=[1, 2, 3, 4])
    with pytest.raises(ValueError, match=r"pass --missing -99\.9 "):
        read(content)
    assert_array_equal(read(content, missing=["-99.9"], on_missing="skip").X[:2, 0], [1.5, np.nan])


def test_binary_keys_stay_apart(read):
    keys = read(parquet_file(id=[b"\xff\0", b"\xfe\0", b"north"], y=[1, 2, 3]), by=["id"]).keys
    assert keys == [("ff00",), ("fe00",), ("north",)]
    with pytest.raises(ValueError, match="'id' is nested"):
        read(parquet_file(id=[[1], [2]], y=[1, 2]), by=["id"])


INDEXES = {
    "range": (lambda pd: pd.RangeIndex(2020, 2016, -1, name="year"), "2017"),
    "range under another name": (lambda pd: pd.RangeIndex(9, 1, -2, name="lap"), "3"),
    "numbers": (lambda pd: pd.Index([9.5, 7, 3, 2.5]), "2.5"),
    "months": (lambda pd: pd.period_range("2020-01", periods=4, freq="M")[::-1], "2020-01-01"),
    "weeks": (lambda pd: pd.period_range("2020-01-06", periods=4, freq="W")[::-1], "2020-01-06"),
    "durations": (lambda pd: pd.to_timedelta([4, 3, 2, 0], "s"), "0"),
    "intervals": (
        lambda pd: pd.interval_range(pd.Timestamp(2020, 1, 1), periods=4)[::-1],
        "2020-01-01T00:00:00",
    ),
    "categories": (lambda pd: pd.CategoricalIndex([f"2020-01-0{n}" for n in "4321"]), "2020-01-01"),
    "a zone": (
        lambda pd: pd.date_range("2020", periods=4, tz="+05:30")[::-1],
        "2020-01-01T00:00:00+05:30",
    ),
}


@pytest.mark.parametrize("kind", INDEXES)
def test_a_frames_index_is_the_time_and_no_feature(read, kind):
    pd, (index, first) = pytest.importorskip("pandas"), INDEXES[kind]
    data = read(pd.DataFrame({"x": [5, 8, 1, 6], "y": [4, 3, 2, 1]}, index(pd)).to_parquet())
    assert (data.features, data.y.tolist(), data.times[0]) == (["x"], [1, 2, 3, 4], first)


@pytest.mark.parametrize("index", [[9, 4, 7, 0], [0, 1, 0, 1]])
def test_what_is_left_of_row_numbers_is_no_time(read, index):
    data = read(pytest.importorskip("pandas").DataFrame({"y": [4, 3, 7, 1]}, index).to_parquet())
    assert (data.y.tolist(), data.left_out) == ([4, 3, 7, 1], {"column 2": "index"})


def test_only_the_columns_in_use_count_toward_the_limit_on_unpacking(read):
    notes = [f"{n}{'a' * 20_000}" for n in range(2000)]
    table = pytest.importorskip("pyarrow").table({"y": np.arange(2000) % 7, "note": notes})
    pytest.importorskip("pyarrow.parquet").write_table(
        table, file := io.BytesIO(), compression="zstd"
    )
    assert len(read(file.getvalue()).y) == 2000
    with pytest.raises(ValueError, match="unpacks to more than"):
        read(file.getvalue(), keep=["note"])


def test_a_range_that_no_longer_fits_the_rows_is_ignored(read):
    pd, arrow = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    frame = pd.DataFrame({"day": sorted(DAYS[:3] * 3), "y": Y[:9]}, pd.RangeIndex(9, name="n"))
    table = arrow.Table.from_pandas(frame).slice(1)
    pytest.importorskip("pyarrow.parquet").write_table(table, content := io.BytesIO())
    data = read(content.getvalue())
    assert (data.y.tolist(), data.features, data.left_out) == (Y[1:9], [], {})


def test_row_numbers_that_count_down_need_an_order(read):
    frame = pytest.importorskip("pandas").DataFrame({"y": [4, 3, 7, 1]})
    assert (read(frame.to_parquet()).notes, read(frame.to_parquet()).left_out) == ("", {})
    with pytest.raises(ValueError, match="--order reverse"):
        read(frame[::-1].to_parquet())


def test_times_in_a_zone_that_this_machine_lacks_are_in_utc(read):
    arrow = pytest.importorskip("pyarrow")
    times = arrow.array([3600, 0], arrow.timestamp("s", "Not/Installed"))
    assert read(parquet_file(at=times, y=[2, 1])).times == [f"1970-01-01T0{h}:00:00Z" for h in "01"]


def test_parquet_columns_of_one_name_are_told_apart(read):
    table = pytest.importorskip("pyarrow").table(
        [["x", "z"], [3, 2], ["7", "9"]], names=["a", "y", "a"]
    )
    pytest.importorskip("pyarrow.parquet").write_table(table, content := io.BytesIO())
    assert read(content.getvalue(), features=["3"]).X.tolist() == [[7], [9]]
