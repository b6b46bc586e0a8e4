"""Each key of a panel gets the bits of a model that has had its rows alone."""

import contextvars
import copy
import datetime
import decimal
import enum
import pickle

import numpy as np
import pytest
import sample_streams as streams
from catalogue import MODELS, composed, every_model
from checkpoint_files import own_functions
from comparisons import assert_same_future, assert_same_result, assert_same_state
from numpy.testing import assert_array_equal
from paths import SQUARED

import fastflh as ff
from fastflh._base.progress import watcher

pytestmark = pytest.mark.engine

RIDGE = MODELS["aflh-ridge"]
# One key comes late, one goes quiet, and one has a single row.
KEYS = np.array([*"abacabbcacba" * 3, "d", *"bebbeebe" * 3])
DAY = datetime.date(2024, 2, 29)


def assert_matches_own_models(panel, case, data, keys, result, weight=None, **options):
    assert list(panel) == list(panel.keys()) == list(dict.fromkeys(keys))
    for key in panel:
        rows, model = np.array([own == key for own in keys]), case.model(**options)
        expected = model.run(
            *streams.part(data, rows), weight=1 if weight is None else weight[rows]
        )
        assert_array_equal(result.predictions[rows], expected.predictions, strict=True)
        assert_array_equal(result.losses[rows], expected.losses)
        assert_same_future(panel[key].copy(), model, case.data(5, seed=1))


@every_model
@pytest.mark.parametrize("options", [{}, {"delay": 2, "on_missing": "skip"}], ids=["plain", "gaps"])
@pytest.mark.parametrize("threads", [1, 2])
def test_each_key_has_the_bits_of_its_own_model(case, options, threads):
    data, weight = case.data(len(KEYS)), streams.row_weights(len(KEYS))
    data = streams.with_gaps(data) if options else data
    panel = ff.Panel(case.model(**options))
    result = panel.run(*data, by=KEYS, weight=weight, threads=threads)
    assert_matches_own_models(panel, case, data, KEYS, result, weight, **options)


@every_model
def test_every_way_of_feeding_a_panel_gives_the_same_bits(case, tmp_path):
    data, weight = case.data(len(KEYS)), streams.row_weights(len(KEYS))
    expected = ff.Panel(case.model(delay=1)).run(*data, by=KEYS, weight=weight).predictions

    def saved(panel):
        panel.save(tmp_path / "panel.flh")
        return ff.load(tmp_path / "panel.flh", **own_functions(case.model()))

    panel = saved(ff.Panel(case.model(delay=1)))
    for t in range(10):
        row = streams.part(data, t)
        assert_array_equal(panel.predict(*row[:-1], by=KEYS[t]), expected[t])
        if t % 2:
            assert panel.update(*row, by=KEYS[t], weight=weight[t]) is None
        else:
            assert_array_equal(panel.step(*row, by=KEYS[t], weight=weight[t]), expected[t])
    for start, kept in [
        (10, saved),
        (27, lambda own: pickle.loads(pickle.dumps(own))),
        (44, copy.copy),
    ]:
        rows, panel = slice(start, start + 17), kept(panel)
        result = panel.run(*streams.part(data, rows), by=KEYS[rows], weight=weight[rows])
        assert_array_equal(result.predictions, expected[rows])


def test_a_key_with_more_rows_than_are_gathered_at_once():
    data, keys = RIDGE.data(6000), np.random.default_rng(0).choice(3, 6000, p=[0.9, 0.099, 0.001])
    panel = ff.Panel(RIDGE.model())
    assert_matches_own_models(panel, RIDGE, data, keys, panel.run(*data, by=keys))


def test_records_hold_the_state_of_each_rows_key():
    data, case = MODELS["regressor"].data(len(KEYS)), MODELS["regressor"]
    result = ff.Panel(case.model()).run(*data, by=KEYS, record=("coef", "window"), every=2)
    for key in "abcde":
        rows = key == KEYS
        own = case.model().run(*streams.part(data, rows), record=("coef", "window"))
        kept = np.flatnonzero(rows) % 2 == 0
        for name in ("coef", "intercept", "window"):
            assert_array_equal(getattr(result, name)[rows[::2]], getattr(own, name)[kept])


def test_keys_start_from_the_models_state_and_leave_it_alone():
    model = RIDGE.model()
    model.run(*RIDGE.data(9))
    panel, (X, y) = ff.Panel(model), RIDGE.data(3, seed=1)
    panel.run(X, y, by=[5, 7, 5])
    assert (model.rounds, panel[5].rounds, panel[7].rounds, len(panel)) == (9, 11, 10, 2)
    expected = [own.predict(x) for own, x in zip((panel[7], model, panel[5]), X, strict=True)]
    assert_array_equal(panel.predict(X, by=[7, 6, 5]), expected)
    assert (5 in panel, 6 in panel) == (True, False)
    with pytest.raises(KeyError):
        panel[6]


@pytest.mark.parametrize("name", ["regressor", "tracker"])
@pytest.mark.parametrize("first", ["run", "step"])
def test_the_first_good_rows_set_the_dimension_for_all_keys(name, first):
    case = MODELS[name]
    panel, sized, data = ff.Panel(case.cls()), ff.Panel(case.model()), case.data(len(KEYS))
    with pytest.raises(ValueError, match="is infinity"):
        panel.run(np.full((len(KEYS), 7), np.inf), *data[1:], by=KEYS)
    for each in (panel, sized):
        if first == "run":
            each.run(*data, by=KEYS)
        else:
            each.step(*streams.part(data, 0), by="a")
        each["a"].reset()
    with pytest.raises(ValueError, match="7"):
        panel.step(*streams.part(case.stream(1, 7, 0), 0), by="new")
    assert "new" not in panel
    assert_same_result(panel.run(*data, by=KEYS), sized.run(*data, by=KEYS))


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_long_frame_gives_series_in_its_own_order(library):
    frames = pytest.importorskip(library)
    X, y = RIDGE.data(len(KEYS))
    table = frames.DataFrame({"key": KEYS, "odd": np.arange(len(y)) % 2, "y": y})
    features = frames.DataFrame(dict(zip("uvw", X.T, strict=True)))
    if library == "pandas":
        table.index = features.index = np.arange(len(y))[::-1]
    panel, plain = ff.Panel(RIDGE.model()), ff.Panel(RIDGE.model())
    pairs = list(zip(KEYS, np.arange(len(y)) % 2, strict=True))
    for columns in ("uvw", "wuv"):
        result = panel.run(features[list(columns)], table["y"], by=table[["key", "odd"]])
        assert type(result.predictions) is frames.Series
        assert_array_equal(result.predictions, plain.run(X, y, by=pairs).predictions)
    assert panel["a", 0].columns == ("u", "v", "w")
    row = dict(zip("wvu", X[0, ::-1], strict=True))
    assert panel.step(row, y[0], by=("new", 0)) == plain.step(X[0], y[0], by=("new", 0))
    if library == "pandas":
        assert result.predictions.index.equals(table.index)
        with pytest.raises(ValueError, match="different indexes"):
            panel.run(features, table["y"], by=table["key"].sort_index())


def spellings():
    pandas, polars = pytest.importorskip("pandas"), pytest.importorskip("polars")
    noon, midnight = (datetime.datetime(2024, 2, 29, hour) for hour in (12, 0))
    days = np.array([DAY], "datetime64[D]")
    return [
        (
            "oil",
            [np.array(["oil"]), pandas.Series(["oil"], dtype="category"), polars.Series(["oil"])],
        ),
        (7, [np.array([7], np.uint8), pandas.Series([7], dtype="Int64"), polars.Series([7])]),
        (midnight, [[DAY], days, polars.Series([DAY]), pandas.Series(days)]),
        (noon, [np.array([noon], "datetime64[ns]"), pandas.Series([noon]), polars.Series([noon])]),
        (("oil", 7), [[("oil", np.int32(7))], polars.DataFrame({"a": ["oil"], "b": [7]})]),
        ("=1+1 é\n", [np.array(["=1+1 é\n"], object)]),
    ]


def test_a_key_is_the_same_in_every_library_and_after_loading(tmp_path):
    panel = ff.Panel(ff.Tracker())
    for key, columns in spellings():
        for column in columns:
            panel.run([1.0], by=column)
        assert panel[key].rounds == len(columns)
    panel.save(tmp_path / "panel.flh")
    for own in (panel, ff.load(tmp_path / "panel.flh")):
        assert [(type(key), key) for key in own] == [(type(key), key) for key, _ in spellings()]


def test_a_null_key_is_refused_and_changes_nothing():
    pandas, polars = pytest.importorskip("pandas"), pytest.importorskip("polars")
    panel = ff.Panel(ff.Tracker(on_missing="skip"))
    for column in [
        ["a", None],
        np.array([1.0, np.nan]),
        np.ma.masked_array([1, 2], [False, True]),
        np.array([DAY, "NaT"], "datetime64[D]"),
        pandas.Series([1, None], dtype="Int64"),
        pandas.Series(["a", None], dtype="category"),
        pandas.Series(pandas.to_datetime([DAY, None])),
        polars.Series(["a", None]),
        polars.DataFrame({"a": ["a", "b"], "b": [1, None]}),
    ]:
        with pytest.raises(ValueError, match="at row 1: a key cannot be missing"):
            panel.run([1.0, 2.0], by=column)
    for key in (None, np.nan, pandas.NA, pandas.NaT, ("a", None)):
        with pytest.raises(ValueError, match="a key cannot be missing"):
            panel.step(1.0, by=key)
    assert len(panel) == 0


def test_mistakes_are_explained_and_change_nothing(tmp_path):
    panel, (X, y) = ff.Panel(RIDGE.model()), RIDGE.data(3)
    for call, error, reason in [
        (lambda: panel.run(X, y, by="key"), TypeError, "a key for each row"),
        (lambda: panel.run(X, y, by=[1, 2]), ValueError, "by has 2 keys, but there are 3 rows"),
        (lambda: panel.run(X, y, by=[[1], [2], [3]]), TypeError, "such as text, numbers"),
        (lambda: panel.run(X, [0, 1, np.nan], by=[1, 2, 3]), ValueError, "y is NaN at row 2"),
        (lambda: panel.run(y, by=[1, 2, 3]), TypeError, "has features"),
        (lambda: panel.step(X[0], y[0], by=[1, 2]), TypeError, "by must be one key"),
        (lambda: panel.step(X[0], np.inf, by=1), ValueError, "y is infinity"),
        (lambda: ff.Panel(ff.Regressor), TypeError, "a panel needs a model"),
    ]:
        with pytest.raises(error, match=reason):
            call()
    assert len(panel.run(X[:0], y[:0], by=[]).losses) == len(panel) == 0
    panel.update(X[0], y[0], by=b"bytes")
    with pytest.raises(TypeError, match="pickle the panel instead"):
        panel.save(tmp_path / "panel.flh")
    assert list(tmp_path.iterdir()) == []


def test_a_key_that_diverges_holds_up_no_other():
    case = composed("AFLH", ff.OGD(step=0.3), SQUARED, 2)
    panel, (X, y) = ff.Panel(case.model()), case.data(len(KEYS))
    X[KEYS == "c"] *= 1e25
    with pytest.raises(FloatingPointError, match="key 'c': the model diverged") as raised:
        panel.run(X, y, by=KEYS)
    predictions, rows = raised.value.result.predictions, KEYS == "b"
    assert raised.value.keys == ["c"]
    assert_array_equal(predictions[rows], case.model().run(X[rows], y[rows]).predictions)
    assert np.isnan(predictions).sum() == np.sum(KEYS == "c") - panel["c"].rounds > 0


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_leaves_the_panel_of_the_rows_that_were_done(threads):
    def interrupt(_):
        raise KeyboardInterrupt

    context = contextvars.copy_context()
    context.run(watcher.set, interrupt)
    # A run reports only now and then, so the table grows until it stops before its last key.
    for rows in 2 ** np.arange(14, 23):
        data, keys = RIDGE.data(rows), np.repeat(np.arange(16)[::-1], rows // 16)
        panel, done = ff.Panel(RIDGE.model()), rows
        try:
            context.run(panel.run, *data, by=keys, threads=threads)
        except KeyboardInterrupt as error:
            result, done = error.result, len(error.result.losses)
        if keys[-1] not in keys[:done]:
            break
    else:
        pytest.fail("no run was long enough")
    assert_matches_own_models(panel, RIDGE, streams.part(data, slice(done)), keys[:done], result)


def test_the_memory_limit_holds_for_all_keys_together(traced_peak):
    limit, (X, y) = 3_000_000, streams.regression(2000, 4)
    panel = ff.Panel(ff.Regressor(4, memory_limit=limit))
    with pytest.raises(MemoryError, match="a panel of 2,000 keys"):
        panel.run(X, y, by=np.arange(2000))
    assert len(panel) == 0
    with pytest.raises(MemoryError, match="fewer keys"):  # noqa: PT012
        for key in range(2000):
            panel.update(X[key], y[key], by=key)
    assert limit / 2 < traced_peak() < 1.1 * limit


@pytest.mark.parametrize("name", ["flh-ogd", "single-krr"])
def test_the_memory_limit_holds_as_models_grow(name):
    case, keys = MODELS[name], np.arange(20_000) % 10
    panel, data = ff.Panel(case.model(), memory_limit=1_000_000), case.data(20_000)
    panel.run(*streams.part(data, slice(100)), by=keys[:100])
    before = panel[3].copy()
    with pytest.raises(MemoryError, match="a panel of 10 keys"):
        panel.run(*data, by=keys)
    assert_same_state(panel[3], before)
    with pytest.raises(MemoryError, match="a panel of 10 keys"):  # noqa: PT012
        for *row, key in zip(*data, keys, strict=True):
            panel.update(*row, by=key)


def stored(panel, tmp_path):
    panel.save(tmp_path / "panel.flh")
    return pickle.loads(pickle.dumps(ff.load(tmp_path / "panel.flh")))


def test_a_key_that_is_reset_keeps_the_panels_columns():
    panel, plain = ff.Panel(ff.Regressor()), ff.Panel(ff.Regressor())
    for each, first, second in [
        (panel, {"u": 1.0, "v": 2.0}, {"v": 5.0, "u": 3.0}),
        (plain, [1.0, 2.0], [3.0, 5.0]),
    ]:
        each.update(first, 1.0, by="a")
        each["a"].reset()
        for row in (second, first, second):
            each.update(row, 2.0, by="a")
    assert panel["a"].columns == ("u", "v")
    assert_array_equal(panel["a"].coef, plain["a"].coef)


def test_names_are_refused_for_a_key_that_has_learned_others_on_its_own():
    panel, rows = ff.Panel(ff.Regressor()), [{"u": 1.0, "v": 2.0}]
    panel.run(rows, [1.0], by=["a"])
    panel["a"].reset()
    panel["a"].update({"v": 2.0, "u": 1.0}, 1.0)
    for call in (lambda: panel.run(rows, [1.0], by=["a"]), lambda: panel.predict(rows, by=["a"])):
        with pytest.raises(ValueError, match="one of the models has learned"):
            call()


@pytest.mark.parametrize("by", [("a", "b"), {"a", "b"}, frozenset("ab"), {0: "a", 1: "b"}])
def test_a_tuple_a_set_or_a_mapping_is_no_column_of_keys(by):
    with pytest.raises(TypeError, match="a key for each row"):
        ff.Panel(ff.Tracker()).run([1.0, 2.0], by=by)


def test_the_columns_of_by_must_keep_their_order(tmp_path):
    pandas, polars = pytest.importorskip("pandas"), pytest.importorskip("polars")
    panel, trips = ff.Panel(ff.Tracker()), pandas.DataFrame({"from": ["x", "y"], "to": ["y", "x"]})
    panel.run([1.0, 2.0], by=trips)
    panel, back = stored(panel, tmp_path), trips[["to", "from"]]
    for by in [
        back,
        polars.DataFrame(back.to_dict("list")),
        pandas.MultiIndex.from_frame(back),
        back.to_records(index=False),
    ]:
        with pytest.raises(ValueError, match="in the same order"):
            panel.run([1.0, 2.0], by=by)
        with pytest.raises(ValueError, match="in the same order"):
            panel.predict(by=by)
    for by in (trips, trips.to_records(index=False), trips.to_numpy()):
        panel.run([1.0, 2.0], by=by)
    assert len(panel.predict(by=panel.keys())) == 2
    assert panel["x", "y"].rounds == 4


def test_a_repeated_hour_is_two_keys_in_any_zone_and_after_loading(tmp_path):
    pandas, polars = pytest.importorskip("pandas"), pytest.importorskip("polars")
    utc = pandas.to_datetime(["2024-10-27 00:30", "2024-10-27 01:30"], utc=True)
    local, panel = utc.tz_convert("Europe/Berlin"), ff.Panel(ff.Tracker())
    times = local.to_pydatetime().tolist()
    zoned = polars.Series(utc.to_pydatetime().tolist()).dt.convert_time_zone("Europe/Berlin")
    for by in (utc, pandas.Series(local), times, zoned):
        panel.run([1.0, 2.0], by=by)
    panel.run([1.0, 2.0], by=[("oil", time) for time in times])
    panel = stored(panel, tmp_path)
    assert len(panel) == 4
    assert [(panel[time].rounds, panel["oil", time].rounds) for time in times] == [(4, 1)] * 2


def test_a_duration_is_one_key_in_every_library_and_is_no_number():
    pandas, polars = pytest.importorskip("pandas"), pytest.importorskip("polars")
    panel, second = ff.Panel(ff.Tracker()), np.array([10**9], "m8[ns]")
    for by in (second, second.astype("m8[s]"), pandas.Series(second), polars.Series(second)):
        panel.run([1.0], by=by)
    assert [(type(key), key.seconds) for key in panel] == [(datetime.timedelta, 1)]


@pytest.mark.parametrize("kind", ["M8[ns]", "m8[ns]"])
def test_nanoseconds_are_refused_in_every_library(kind):
    pandas, polars = pytest.importorskip("pandas"), pytest.importorskip("polars")
    panel, times = ff.Panel(ff.Tracker()), np.array([1000, 1001], kind)
    for by in [
        times,
        np.rec.fromarrays([times, [1, 1]]),
        pandas.Series(times),
        polars.Series(times),
        polars.DataFrame({"time": times, "n": [1, 1]}),
    ]:
        with pytest.raises(ValueError, match="whole number of microseconds"):
            panel.run([1.0, 2.0], by=by)
    with pytest.raises(ValueError, match="whole number of microseconds"):
        panel.step(1.0, by=times[1])
    assert len(panel) == 0


@pytest.mark.parametrize(
    "key",
    [datetime.time(9), datetime.timedelta(1), decimal.Decimal(1), enum.IntEnum("Side", "buy").buy],
)
def test_keys_that_a_checkpoint_cannot_hold_are_named(key, tmp_path):
    panel = ff.Panel(ff.Tracker())
    panel.update(1.0, by=key)
    with pytest.raises(TypeError, match="pickle the panel instead"):
        panel.save(tmp_path / "panel.flh")


@pytest.mark.parametrize(
    ("delay", "times", "blind"),
    [
        (0, {}, [0, 1, 3]),
        (1, {}, [0, 1, 2, 3, 5]),
        (0, {"time": range(8), "known_at": [5, 1, 2, 7, 4, 9, 9, 9]}, [0, 1, 2, 3, 5]),
    ],
)
def test_the_printed_mean_loss_leaves_out_each_keys_first_predictions(delay, times, blind):
    panel = ff.Panel(ff.Tracker(delay=delay, on_missing="skip"))
    result = panel.run([50, np.nan, 51, 70, 52, 71, 53, 72], by=[*"abababab"], **times)
    assert result.blind_rows.tolist() == blind
    assert f"mean loss {np.delete(result.losses, blind).mean():.6g};" in repr(result)
