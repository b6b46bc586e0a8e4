import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastflh as ff
from fastflh import plot
from fastflh.plot._thinning import STRETCHES, extremes

Figure = pytest.importorskip("matplotlib.figure").Figure
YEARS = np.arange(1871, 1971)


@pytest.fixture
def ax():
    return Figure().subplots()


def running_means(**options):
    learner, loss = ff.OGD(strong_convexity=2.0), ff.SquaredDistance()
    return ff.FLH(learner, loss, 1, warm_start=True, **options)


def heaviest_birth(ax):
    """The middle of the heaviest cell in the picture's last column."""
    mesh = ax.collections[0]
    edges = mesh.get_coordinates()[:, -1, 1]
    band = mesh.get_array()[:, -1].argmax()
    return edges[band : band + 2].mean()


def test_the_weights_show_the_niles_change(ax):
    result = running_means().run(ff.datasets.nile(), record=("weights",))
    assert plot.weights(result, time=YEARS, ax=ax) is ax
    assert abs(heaviest_birth(ax) - 1899) <= 2
    assert_allclose(ax.collections[0].get_array().sum(axis=0), 1)


def test_births_are_drawn_at_their_rows_in_a_continued_run_with_gaps(ax):
    model = running_means(on_missing="skip")
    noise = np.random.default_rng(0).normal(size=140)
    model.run(noise[:40])
    y = noise[40:] + 50 * (np.arange(100) >= 60)
    y[10:30] = y[70:80] = np.nan
    plot.weights(model.run(y, record=("weights",)), time=np.arange(100), ax=ax)
    assert abs(heaviest_birth(ax) - 60) <= 2


def test_predictions_are_drawn_over_the_data(ax):
    y = ff.datasets.nile()
    result = running_means().run(y)
    data, predicted = plot.predictions(result, y, time=YEARS, ax=ax).lines
    assert_array_equal(data.get_xydata(), np.column_stack([YEARS, y]))
    assert_array_equal(predicted.get_ydata(), result.predictions)
    assert 400 < ax.get_ylim()[0] < y.min()  # The first prediction, 0, is off the picture.


def test_each_series_is_drawn_with_its_own_predictions(ax):
    y = np.array([[1.0, 2.0], [3.0, 4.0]])
    lines = plot.predictions(y + 10, y, ax=ax).lines
    assert [line.get_ydata().tolist() for line in lines] == [[1, 3], [11, 13], [2, 4], [12, 14]]


def test_the_callers_limits_stay(ax):
    ax.set_ylim(-7, 7)
    assert plot.predictions([0, 1, 2], [1, 2, 3], ax=ax).get_ylim() == (-7, 7)


def test_a_long_series_is_thinned_and_keeps_its_spikes(ax):
    y = np.zeros(1_000_000)
    y[[123_456, 123_457, 777_777]] = np.nan, 9, -4
    data = plot.predictions(np.zeros_like(y), y, ax=ax).lines[0].get_xydata().tolist()
    assert len(data) <= 2 * STRETCHES + 2
    assert [123_458, 9] in data
    assert [777_778, -4] in data
    assert (data[0], data[-1]) == ([1, 0], [1_000_000, 0])


def test_thinning_again_spreads_points_by_position():
    positions = np.concatenate([np.arange(0, 900_000, 300), np.arange(900_000, 1_000_000)])
    kept = positions[extremes(np.sin(positions), positions)]
    assert np.mean(kept < 900_000) > 0.8


def test_coefficients_are_drawn_at_their_recorded_rows(ax):
    X = np.random.default_rng(0).normal(size=(50, 2))
    model = ff.AFLH(ff.Ridge(), ff.SquaredError(), 2)
    result = model.run(X, X @ [1, 2], record=("coef",), every=10)
    lines = plot.coefficients(result, names=["a", "b"], ax=ax).lines
    assert [line.get_label() for line in lines] == ["a", "b"]
    assert_array_equal(lines[1].get_xdata(), [1, 11, 21, 31, 41])
    assert_array_equal(lines[1].get_ydata(), result.coef[:, 1])


def test_pandas_data_bring_their_index_and_names(ax):
    pd = pytest.importorskip("pandas")
    days = pd.date_range("2024-01-01", periods=3, tz="Europe/Oslo", name="day")
    y = pd.Series([1.0, 2.0, 3.0], index=days, name="flow")
    plot.predictions([0, 1, 2], y, ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("day", "flow")
    assert ax.lines[0].get_xdata()[0] == np.datetime64("2024-01-01")


@pytest.mark.parametrize(("bound", "scale"), [(5.0, "linear"), ([1e3, 2e3, 3e3], "symlog")])
def test_regret_stays_visible_beside_its_bound(ax, bound, scale):
    curve, limit = plot.regret([1, 2, 3], bound, ax=ax).lines
    assert_array_equal(curve.get_ydata(), [1, 2, 3])
    assert_array_equal(limit.get_ydata(), np.broadcast_to(bound, 3))
    assert ax.get_yscale() == scale


def test_timing(ax):
    plot.timing([10, 100], {"FLH": [1, np.nan], "AFLH": [0.1, 1]}, ax=ax)
    assert [line.get_label() for line in ax.lines] == ["FLH", "AFLH"]
    assert_array_equal(ax.lines[1].get_xydata(), [[10, 0.1], [100, 1]])
    assert (ax.get_xscale(), ax.get_yscale()) == ("log", "log")


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda result, ax: plot.weights(result, ax=ax), r'record=\("weights",\)'),
        (lambda result, ax: plot.coefficients(result, ax=ax), r'record=\("coef",\)'),
        (lambda result, ax: plot.predictions(result, [1, 2], ax=ax), "y has shape"),
        (lambda result, ax: plot.predictions(result, [1, 2, 3], time=[1], ax=ax), "time has shape"),
        (lambda result, ax: plot.regret([1, 2], [1, 2, 3], ax=ax), "bound has shape"),
        (lambda result, ax: plot.timing([1, 2], {"FLH": [1]}, ax=ax), "FLH has 1 times"),
    ],
)
def test_what_does_not_fit_is_refused(ax, draw, message):
    with pytest.raises(ValueError, match=message):
        draw(running_means().run([1.0, 2.0, 3.0]), ax)


def test_predictions_do_not_hide_a_long_series(ax):
    y = np.random.default_rng(0).normal(size=100_000)
    data, *predicted = plot.predictions(np.roll(y, 1), y, ax=ax).lines
    (above,) = (line for line in predicted if line.zorder >= data.zorder)
    assert np.ptp(above.get_ydata()) < 0.1 * np.ptp(y)
    assert_allclose(above.get_ydata()[1], y[249:499].mean())


def test_the_band_the_alarm_and_the_fan_are_drawn_at_their_times(ax):
    y, model = ff.datasets.nile(), ff.Tracker(horizon=5, intervals=True, changes=True)
    result = model.run(y)
    fan = [model.forecast(level) for level in (0.5, 0.9)]
    plot.predictions(result, y, forecast=fan, time=YEARS, ax=ax)
    band, _, wide, starts = (each.get_paths()[0].vertices.tolist() for each in ax.collections)
    assert [1970, result.low[-1]] in band
    assert [1975, fan[1].high[-1]] in wide
    assert starts[0][0] == YEARS[result.changes.start[0]]
    lines = {line.get_label(): line.get_xdata().tolist() for line in ax.lines}
    assert lines["alarm"] == YEARS[result.changes.row].tolist()
    assert lines["forecast"] == [1971, 1972, 1973, 1974, 1975]


def test_a_forecast_continues_dates(ax):
    days = np.datetime64("2024-02-26") + np.arange(3)
    path = ff.Forecast(np.array([4.0, 5.0]))
    line = plot.predictions([0, 1, 2], [1, 2, 3], forecast=path, time=days, ax=ax).lines[-1]
    assert_array_equal(line.get_xdata(), np.array(["2024-02-29", "2024-03-01"], "M8[D]"))


def test_a_comparison_is_drawn_against_the_best_model_that_finished():
    def stepping(step):
        return ff.Single(ff.OGD(step=step), ff.SquaredDistance(), 1)

    models = {"_slow": stepping(0.25), "$a^$": stepping(0.5), "wild": stepping(1e29)}
    table, figure = ff.compare(models, lambda: [np.ones(2), np.ones(48)]), Figure()
    assert plot.compare(table, figure=figure) is figure
    above, below = figure.axes
    assert_array_equal(above.lines[0].get_ydata(), table.curves[0].seconds_per_round)
    # The losses are 1, 1/4, 1/16 and so on, against 1, 0, 0.
    assert_allclose(below.lines[0].get_ydata(), (1 - 0.25 ** np.arange(50)) / 3)
    assert_array_equal(below.lines[1].get_ydata(), 0)
    assert below.get_ylim()[1] < 1 < below.lines[2].get_ydata()[-1]
    names = [text.get_text() for text in above.get_legend().get_texts()]
    assert names == ["_slow", "$a^$", "wild (stopped: FloatingPointError)"]
    figure.savefig(io.BytesIO())  # The second name is not valid TeX.


def test_a_sweep_is_not_drawn_as_a_comparison():
    with pytest.raises(ValueError, match=r"a table from fastflh\.compare"):
        plot.compare(ff.sweep([ff.Tracker()], [[1.0]]))


def test_names_are_drawn_as_they_are_written(ax):
    pd, names = pytest.importorskip("pandas"), ["$ in $", "_hidden"]
    X = pd.DataFrame(np.eye(2), pd.Index([1, 2], name="$t$"), names)
    plot.coefficients(ff.Regressor().run(X, [1, 2], record="coef"), ax=ax)
    texts = [*ax.get_legend().get_texts(), ax.xaxis.label]
    assert [text.get_text() for text in texts] == [*names, "$t$"]
    assert not any(text.get_parse_math() for text in texts)
