"""Frames go in and come out, and their columns are matched by name."""

import collections
import copy
import pickle
import sys
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastflh as ff
from fastflh import plot

pytest.importorskip("narwhals")
pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")

X = np.random.default_rng(0).normal(size=(40, 3))
Y = X @ [1.0, -2.0, 0.5]
DAYS = pd.date_range("2024-01-01", periods=40, name="day")
FRAME, LABELS = pd.DataFrame(X, DAYS, list("abc")), pd.Series(Y, DAYS, name="y")
SHUFFLED = ["c", "a", "b"]  # not its own inverse

both_libraries = pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])


def regression(**options):
    return ff.AFLH(ff.Ridge(), ff.SquaredError(), 3, **options)


def tracking(dim=3):
    return ff.AFLH(ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), dim)


def data(library):
    if library is pd:
        return FRAME, LABELS
    return pl.DataFrame(X, schema=list("abc")), pl.Series("y", Y)


@both_libraries
def test_the_same_kind_comes_out(library):
    options = {"record": ("coef", "window", "weights"), "every": 7}
    result, plain = regression().run(*data(library), **options), regression().run(X, Y, **options)
    for name in ("predictions", "losses", "window", "coef"):
        field = getattr(result, name)
        assert type(field) is (library.DataFrame if name == "coef" else library.Series)
        assert_array_equal(field.to_numpy(), getattr(plain, name))
    assert list(result.coef.columns) == ["a", "b", "c"]
    assert repr(result) == repr(plain)
    if library is pd:
        assert result.predictions.index.equals(DAYS)
        assert result.coef.index.equals(DAYS[::7])


@both_libraries
@pytest.mark.parametrize(
    "carry", [lambda m: m, lambda m: m.copy(), lambda m: pickle.loads(pickle.dumps(m))]
)
def test_a_reordered_frame_is_read_by_name(library, carry):
    (frame, labels), model, plain = data(library), regression(), regression()
    model.run(frame[:20], labels[:20])
    plain.run(X[:20], Y[:20])
    model = carry(model)
    assert type(model.predict(frame[SHUFFLED])) is library.Series
    assert_array_equal(model.predict(frame[SHUFFLED]).to_numpy(), plain.predict(X))
    result = model.run(frame[SHUFFLED][20:], labels[20:], record="coef")
    expected = plain.run(X[20:], Y[20:], record="coef")
    assert_array_equal(result.predictions.to_numpy(), expected.predictions)
    assert_array_equal(result.coef[["a", "b", "c"]].to_numpy(), expected.coef)
    assert model.columns == ("a", "b", "c")


NAMED_ROWS = {
    "series": pd.Series,
    "dict": dict,
    "named tuple": lambda row: collections.namedtuple("Row", row)(**row),
    "pandas frame": lambda row: pd.DataFrame([row]),
    "polars frame": lambda row: pl.DataFrame([row]),
}


@pytest.mark.parametrize("make", NAMED_ROWS.values(), ids=NAMED_ROWS)
def test_single_rows_are_read_by_name(make):
    model, tracker = regression(), tracking()
    predictions, points = regression().run(X, Y).predictions, tracking().run(X).predictions
    for t in range(5):
        names = SHUFFLED if t else list("abc")
        row = make({name: FRAME[name].iloc[t] for name in names})
        assert np.asarray(model.predict(row)).item() == model.step(row, Y[t]) == predictions[t]
        point = tracker.step(row)
        assert type(point) is type(row)
        values = list(point.values()) if isinstance(point, dict) else np.ravel(point)
        assert_array_equal(values, points[t, ["abc".index(name) for name in names]])


@both_libraries
def test_tracked_columns_come_out_in_the_callers_order(library):
    frame, model = data(library)[0], tracking()
    model.run(frame[:20])
    predictions = model.run(frame[SHUFFLED][20:]).predictions
    assert list(predictions.columns) == SHUFFLED
    assert_array_equal(predictions.to_numpy(), tracking().run(X).predictions[20:, [2, 0, 1]])
    assert type(tracking(1).run(frame["a"]).predictions) is library.Series


@both_libraries
@pytest.mark.parametrize("kind", [ff.Regressor, ff.KernelRegressor, ff.Classifier])
def test_ready_made_models_take_their_dimension_from_a_frame(library, kind, tmp_path):
    frame, model, plain = data(library)[0], kind(), kind()
    assert type(model.predict(frame)) is library.Series
    result, expected = model.run(frame, Y > 0, record="coef"), plain.run(X, Y > 0, record="coef")
    assert list(result.coef.columns) == ["a", "b", "c"]
    assert_array_equal(result.intercept.to_numpy(), expected.intercept)
    model.save(tmp_path / "model")
    model = ff.load(tmp_path / "model")
    assert_array_equal(model.predict(frame[SHUFFLED]).to_numpy(), plain.predict(X))
    assert_array_equal(model.remainder(frame[SHUFFLED]).to_numpy(), plain.remainder(X))


@pytest.mark.parametrize("make", NAMED_ROWS.values(), ids=NAMED_ROWS)
def test_ready_made_models_take_their_dimension_from_a_named_row(make):
    row, model, tracker = make({"b": 1.0, "a": 2.0}), ff.Regressor(), ff.Tracker()
    assert model.step(row, 1.0) == 0
    assert type(tracker.step(row)) is type(row)
    assert model.columns == tracker.columns == ("b", "a")


def test_labels_that_are_not_text_are_kept():
    frame = pd.DataFrame(X, columns=pd.MultiIndex.from_tuples([("p", 1), ("p", 2), ("q", 1)]))
    assert tracking().run(frame).predictions.columns.equals(frame.columns)
    model = regression()
    model.run(pd.DataFrame(X), Y)
    assert_array_equal(model.predict(pd.DataFrame(X)[[2, 0, 1]]), model.predict(X))


def test_only_learning_names_the_columns():
    model = regression()
    model.predict(FRAME)
    with pytest.raises(ValueError, match="NaN"):
        model.run(FRAME * np.nan, LABELS)
    assert model.run(X, LABELS).predictions.index.equals(DAYS)
    assert model.columns is None
    model.update(FRAME.iloc[0], 1.0)
    assert model.columns == ("a", "b", "c")
    model.reset()
    assert model.columns is None


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"a": [1, 2], "b": [True, None], "c": [0.5, 1.5]}).convert_dtypes(),
        pd.DataFrame({"a": [1, 2], "b": [1, None], "c": [Decimal("0.5"), 1.5]}, dtype=object),
        pl.DataFrame({"a": [1, 2], "b": [True, None], "c": [Decimal("0.5"), Decimal("1.5")]}),
    ],
)
def test_nulls_are_missing_values(frame):
    model, plain = regression(on_missing="skip"), regression()
    assert model.run(frame, [1.0, 2.0]).skipped == 1
    model.update(frame.iloc[1] if hasattr(frame, "iloc") else frame.row(1, named=True), 2.0)
    plain.update([1, 1, 0.5], 1.0)
    assert_array_equal(model.coef, plain.coef)


@pytest.mark.parametrize(
    ("frame", "labels", "message"),
    [
        (FRAME.rename(columns={"b": "B"}), LABELS, r"lacks \['b'\] and has \['B'\]"),
        (FRAME.assign(y=LABELS), LABELS, r"but X has \['y'\]"),
        (FRAME[["a", "b", "a"]], LABELS, "more than one column named 'a'"),
        (FRAME.assign(b="7"), LABELS, r"row 0, column 1 \('b'\): it is text"),
        (FRAME.assign(c=DAYS), LABELS, r"row 0, column 2 \('c'\)"),
        (FRAME.assign(c=np.nan)[SHUFFLED], LABELS, r"NaN at row 0, column 0 \('c'\)"),
        (FRAME, LABELS[::-1], "different indexes"),
        (data(pl)[0].with_columns(a=pl.lit("x")), Y, r"column 0 \('a'\): it is text"),
        (data(pl)[0].lazy(), Y, "collect"),
    ],
)
def test_a_frame_that_does_not_fit_is_refused(frame, labels, message):
    model = regression()
    model.run(FRAME, LABELS)
    with pytest.raises((TypeError, ValueError), match=message):
        model.run(frame, labels)
    assert model.rounds == len(FRAME)


def test_a_run_that_ends_early_gives_its_finished_rows():
    def loss(score, label):
        if label == Y[5]:
            raise RuntimeError
        return (score - label) ** 2, 2 * (score - label)

    model = ff.Single(ff.OGD(step=0.1), ff.CustomScore(loss), 3)
    with pytest.raises(RuntimeError) as raised:
        model.run(FRAME, LABELS, record="coef", every=2)
    assert raised.value.result.predictions.index.equals(DAYS[:5])
    assert model.columns == ("a", "b", "c")


def test_weights_with_another_index_are_refused():
    with pytest.raises(ValueError, match="X and weight have different indexes"):
        regression().run(FRAME, LABELS, weight=LABELS.abs()[::-1])


@pytest.mark.parametrize("duplicate", [ff.Model.copy, copy.copy, copy.deepcopy])
def test_a_copy_and_its_original_keep_their_notes_apart(duplicate):
    model = regression()
    model._notes["files"] = ["monday"]  # A model from a --state file has notes, but no columns.
    other = duplicate(model)
    other.run(FRAME, LABELS)
    other._notes["files"].append("tuesday")
    assert model._notes == {"files": ["monday"]}
    model.run(FRAME[SHUFFLED], LABELS)
    assert (model.columns, other.columns) == (("c", "a", "b"), ("a", "b", "c"))


@both_libraries
def test_a_result_converts_to_a_frame(library):
    result = regression().run(*data(library), record=("coef", "window"), every=2)
    frame = result.to_frame()
    assert type(frame) is library.DataFrame
    assert list(frame.columns) == ["prediction", "loss", "coef_a", "coef_b", "coef_c", "window"]
    assert_array_equal(frame["coef_b"].to_numpy()[::2], result.coef["b"].to_numpy())
    assert np.isnan(frame["window"].to_numpy()[1::2]).all()
    assert library is pl or frame.index.equals(DAYS)
    of_arrays = tracking(2).run(X[:, :2]).to_frame(library=library.__name__)
    assert type(of_arrays) is library.DataFrame
    assert list(of_arrays.columns) == ["prediction_0", "prediction_1", "loss"]


def test_without_the_extra_the_install_command_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "narwhals", None)
    with pytest.raises(ImportError, match=r'pip install "fastflh\[frames\]"'):
        regression().run(FRAME, LABELS)


@pytest.mark.parametrize("kind", [*NAMED_ROWS][:3])
def test_a_list_of_named_rows_is_read_by_name(kind):
    orders = [list("abc"), *[SHUFFLED] * 39]
    rows = [NAMED_ROWS[kind](dict(FRAME[names].iloc[t])) for t, names in enumerate(orders)]
    model, plain = ff.Regressor(), ff.Regressor()
    assert_array_equal(model.run(rows, Y).predictions, plain.run(X, Y).predictions)
    assert model.columns == ("a", "b", "c")
    assert_array_equal(model.predict(rows[1:]), plain.predict(X[1:]))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ff.regret.losses(FRAME, FRAME[SHUFFLED]), "same order"),
        (lambda: ff.regret.losses(FRAME, data(pl)[0][SHUFFLED]), "same order"),
        (lambda: ff.regret.dynamic(Y, FRAME[SHUFFLED], Y, X=FRAME), "path has .* but X has"),
        (lambda: ff.regret.worst_intervals(LABELS, LABELS[::-1]), "different indexes"),
        (lambda: ff.regret.best_fixed(LABELS[::-1], X=FRAME), "different indexes"),
        (lambda: ff.regret.penalized(Y, FRAME, LABELS[::-1], ff.Linear()), "different indexes"),
        (lambda: plot.predictions(FRAME, FRAME[SHUFFLED]), "same order"),
        (lambda: plot.predictions(LABELS, LABELS[::-1]), "different indexes"),
    ],
)
def test_regret_and_plots_refuse_frames_that_are_not_aligned(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_named_comparator_is_read_by_name():
    exact = pd.Series({"c": 0.5, "a": 1.0, "b": -2.0})
    curve = ff.regret.static(0 * LABELS, LABELS, X=FRAME, point=exact)
    assert curve == pytest.approx(np.cumsum(Y**2))


@both_libraries
def test_intervals_are_series_and_columns_of_the_frame(library):
    (x, y), model = data(library), ff.Regressor(intervals=True, changes=True)
    plain, result = model.copy().run(X, Y), model.run(x, y)
    frame = result.to_frame()
    assert list(frame.columns) == [
        "prediction",
        "loss",
        "low",
        "high",
        "scale",
        "p_value",
        "change",
    ]
    for name in ("low", "high", "scale", "p_value"):
        assert type(getattr(result, name)) is library.Series
        assert_array_equal(frame[name].to_numpy(), getattr(plain, name))
    assert_array_equal(model.interval(x[SHUFFLED])[1].to_numpy(), model.interval(X)[1])


def test_an_alarm_is_marked_in_the_callers_column():
    Z = pd.DataFrame(np.random.default_rng(1).normal(size=(400, 3)), columns=list("abc"))
    Z.loc[300:, "a"] += 9
    model = ff.Tracker(changes=True)
    model.run(Z[:200])
    result = model.run(Z[200:][SHUFFLED])
    assert [SHUFFLED[j] for j in result.changes.column] == ["a"]
    marks = result.to_frame().filter(like="change")
    assert marks.sum().to_dict() == {"change_c": 0, "change_a": 1, "change_b": 0}
    assert marks["change_a"].idxmax() == 200 + result.changes.row[0]


def test_a_pivoted_frame_matches_itself_and_its_rows():
    names = pd.MultiIndex.from_product([["sales"], np.arange(3)])
    wide, model = pd.DataFrame(X, columns=names), regression()
    model.run(wide, Y)
    assert model.columns == ("('sales', 0)", "('sales', 1)", "('sales', 2)")
    assert model.predict(wide.iloc[0, ::-1]) == model.predict(X[0])
    model._notes["columns"] = [f"('sales', np.int64({n}))" for n in range(3)]  # as version 1 has
    assert_array_equal(model.predict(wide.iloc[:, ::-1]), model.predict(X))


@pytest.mark.parametrize("index", [False, True])
def test_rows_from_itertuples_match_their_frame(index):
    frame, model = pd.DataFrame(X, columns=["oil price", "market", "class"]), regression()
    model.run(frame, Y)
    assert model.predict(next(frame.itertuples(index=index))) == model.predict(X[0])
    with pytest.raises(ValueError, match="expected columns"):
        model.predict(next(frame[["market", "oil price", "class"]].itertuples(index=index)))


def test_a_model_that_learned_stand_ins_takes_real_names_only_if_they_cannot_be_confused():
    one, two = (pd.DataFrame(X, columns=["oil price", name, "c"]) for name in ("gas", "gas price"))
    for frame in (one, two):
        (model := regression()).update(next(frame.itertuples(index=False)), 1.0)
        if frame is one:
            assert model.predict(frame.iloc[0]) == model.predict(X[0])
    with pytest.raises(ValueError, match="expected columns"):
        model.predict(two.iloc[0])


def test_arrows_categories_get_the_warning_too():
    arrow = pytest.importorskip("pyarrow")
    table = arrow.table({"day": arrow.array(np.arange(40) % 7).dictionary_encode()})
    for frame in (table, table.to_pandas(types_mapper=pd.ArrowDtype)):
        with pytest.warns(UserWarning, match="'day'"):
            ff.Regressor().run(frame, Y)


def test_a_pyarrow_table_gives_a_table():
    arrow = pytest.importorskip("pyarrow")
    table = regression().run(arrow.table(dict(zip("abc", X.T, strict=True))), Y).to_frame()
    assert isinstance(table, arrow.Table)
    assert_array_equal(table["prediction"], regression().run(X, Y).predictions)


@pytest.mark.filterwarnings("error")
def test_unordered_categories_are_read_as_numbers_with_a_warning():
    days = np.arange(40) % 7
    with pytest.warns(UserWarning, match="categories in the column 'day'") as caught:
        result = ff.Regressor().run(pd.DataFrame({"day": pd.Categorical(days)}), Y)
    assert caught[0].filename == __file__
    assert_array_equal(result.predictions, ff.Regressor().run(days, Y).predictions)
    harmless = {"rank": pd.Categorical(days, ordered=True), "flag": pd.Categorical(days % 2)}
    ff.Regressor().run(pd.DataFrame(harmless), pd.Series(pd.Categorical(days)))
