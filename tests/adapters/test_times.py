"""`time` and `known_at` in the types of Python, numpy, pandas, polars and Arrow."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastflh as ff

# The clocks of London go back at this instant. A double cannot tell these nanoseconds apart.
CHANGE = np.datetime64("2025-10-26T01:00", "ns")
TIME, KNOWN_AT = np.array([-2, -1, 0, 1]), np.array([0, 1, 1, 1])


def in_london(dates):
    return pd.DatetimeIndex(dates, tz="UTC").tz_convert("Europe/London")


EXACT = {
    "integers": lambda t: (CHANGE + t).view(np.int64),
    "unsigned": lambda t: (CHANGE + t).view(np.uint64),
    "list": lambda t: (CHANGE + t).view(np.int64).tolist(),
    "numpy": lambda t: CHANGE + t,
    "strided": lambda t: np.c_[CHANGE + t, CHANGE + t][:, 0],
    "days": lambda t: np.datetime64("2025-10-26") + t,
    "durations": lambda t: t.astype("m8[ms]"),
    "pandas": lambda t: pd.Series(CHANGE + t),
    "pandas-nullable": lambda t: pd.Series((CHANGE + t).view(np.int64), dtype="Int64"),
    "pandas-zone": lambda t: pd.Series(in_london(CHANGE + t)),
    "pandas-index": lambda t: in_london(CHANGE + t),
    "pandas-arrow": lambda t: pd.Series(in_london(CHANGE + t)).astype(
        "timestamp[ns, tz=Europe/London][pyarrow]"
    ),
    "timestamps": lambda t: list(in_london(CHANGE + t)),
    "polars": lambda t: pl.Series(CHANGE + t),
    "polars-zone": lambda t: pl.Series(CHANGE + t).dt.convert_time_zone("Europe/London"),
    "polars-dates": lambda t: pl.Series(np.datetime64("2025-10-26") + t),
    "arrow": lambda t: pa.array(in_london(CHANGE + t)),
    "datetimes": lambda t: in_london(CHANGE + 1000 * t).to_pydatetime(),
    "dates": lambda t: (np.datetime64("2025-10-26") + t).tolist(),
    "timedeltas": lambda t: [datetime.timedelta(seconds=int(each)) for each in t],
}


def mean(**options):
    return ff.Single(ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1, **options)


@pytest.mark.parametrize("spelled", EXACT.values(), ids=EXACT)
def test_every_kind_of_time_keeps_its_digits_also_in_a_checkpoint(spelled, tmp_path):
    model, y = mean(), np.array([3.0, 6.0, 9.0, 0.0])
    first = model.run(y[:2], time=spelled(TIME[:2]), known_at=spelled(KNOWN_AT[:2]))
    model.save(tmp_path / "model.flh")
    model = ff.load(tmp_path / "model.flh")
    with pytest.raises(ValueError, match="time falls at row 0"):
        model.run(y[:1], time=spelled(TIME[:1]))
    rest = model.run(y[2:], time=spelled(TIME[2:]), known_at=spelled(KNOWN_AT[2:]))
    assert [*first.predictions, *rest.predictions] == [0.0, 0.0, 3.0, 6.0]


def test_units_and_zones_may_differ():
    time = in_london(CHANGE + 10**9 * TIME).as_unit("s")
    known_at = pl.Series(CHANGE + 10**9 * KNOWN_AT).dt.convert_time_zone("Asia/Tokyo")
    assert mean().run([3.0, 6.0, 9.0, 0.0], time=time, known_at=known_at).predictions[2] == 3.0


@pytest.mark.parametrize(
    "known_at", [[pd.NaT, pd.Timestamp(9)], pl.Series([None, 9], dtype=pl.Datetime("ns"))]
)
def test_a_missing_label_needs_no_time(known_at):
    time, model = np.array([1, 9], "M8[ns]"), mean(on_missing="skip")
    with pytest.raises(ValueError, match="known_at is missing at row 0, which has a label"):
        model.run([1.0, 2.0], time=time, known_at=known_at)
    model.run([np.nan, 2.0], time=time, known_at=known_at)
    assert model.step(0.0) == 2.0


@pytest.mark.parametrize(
    "spelled",
    [
        list,
        pl.Series,
        pa.array,
        lambda cells: pd.Series(cells, dtype="Int64"),
        lambda cells: np.ma.masked_equal([cell or 0 for cell in cells], 0),
    ],
    ids=["list", "polars", "arrow", "pandas", "masked"],
)
def test_integers_with_a_gap_keep_their_digits(spelled):
    time = (CHANGE + TIME).view(np.int64)
    known_at = spelled([*(CHANGE + KNOWN_AT[:3]).view(np.int64).tolist(), None])
    result = mean(on_missing="skip").run([3.0, 6.0, 9.0, np.nan], time=time, known_at=known_at)
    assert result.predictions.tolist() == [0.0, 0.0, 3.0, 6.0]


@pytest.mark.parametrize(
    ("known_at", "error", "message"),
    [
        (in_london(CHANGE + KNOWN_AT), TypeError, "dates with a zone, but .* without a zone"),
        (KNOWN_AT.astype("m8[s]"), TypeError, "holds durations"),
        ([*pd.DatetimeIndex([CHANGE] * 3), 5], TypeError, "5 at row 3, among dates"),
        ([*pd.DatetimeIndex([CHANGE] * 3), *in_london([CHANGE])], TypeError, "another kind"),
        (np.array(["9999-12-31"] * 4, "M8[D]"), ValueError, "292 years"),
        (pd.Series(CHANGE + KNOWN_AT, index=[3, 2, 1, 0]), ValueError, "different indexes"),
    ],
)
def test_times_that_cannot_be_compared_are_refused(known_at, error, message):
    with pytest.raises(error, match=message):
        mean().run(pd.Series(np.ones(4)), time=CHANGE + TIME, known_at=known_at)
