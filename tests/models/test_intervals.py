import numpy as np
import pytest
from catalogue import LAYERED, MODELS
from comparisons import assert_same_result
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastflh as ff
from fastflh import reference

pytestmark = pytest.mark.engine

ROWS = 6000
X = np.random.default_rng(0).normal(size=(ROWS, 3))
MEAN = X @ [1.0, 2.0, -1.0]
LABELS = {
    "gaussian": lambda rng: MEAN + rng.normal(size=ROWS),
    "skewed": lambda rng: MEAN + rng.lognormal(size=ROWS),
    "heavy": lambda rng: MEAN + rng.standard_t(2, ROWS),
    "counts": lambda rng: rng.poisson(np.exp(0.3 * MEAN)),
    "rare counts": lambda rng: rng.poisson(0.2, ROWS),
    "overlapping": lambda rng: np.convolve(rng.normal(size=ROWS + 5), np.ones(6), "valid"),
}
Y = LABELS["gaussian"](np.random.default_rng(1))


def run(y=Y, level=None, **options):
    return ff.Regressor(intervals=True, **options).run(X, y, level=level)


def is_inside(result, y):
    return (result.low <= y) & (y <= result.high)


@pytest.mark.parametrize("delay", [0, 5])
@pytest.mark.parametrize("level", [0.5, 0.75, 0.9, 0.99])
@pytest.mark.parametrize("kind", LABELS)
def test_coverage_is_the_level(kind, level, delay):
    y = LABELS[kind](np.random.default_rng(2))
    assert is_inside(run(y, level, delay=delay), y)[600:].mean() == pytest.approx(level, abs=0.02)


def test_gaussian_errors_get_the_gaussian_interval_and_scale():
    result = run()
    assert np.mean((result.high - result.low)[600:]) / 2 == pytest.approx(1.645, rel=0.04)
    assert result.scale[600:].mean() == pytest.approx(np.sqrt(2 / np.pi), rel=0.04)
    assert stats.kstest(result.p_value[600:], "uniform").statistic < 0.02


def test_a_skewed_error_gets_a_skewed_interval():
    result = run(MEAN + np.random.default_rng(2).exponential(size=ROWS))
    ends = [np.median((edge - MEAN)[600:]) for edge in (result.low, result.high)]
    assert_allclose(ends, stats.expon.ppf([0.05, 0.95]), atol=0.15)


@pytest.mark.parametrize("factor", [0.01, 100])
@pytest.mark.parametrize("level", [0.8, 0.9])
def test_coverage_returns_soon_after_the_noise_changes(factor, level):
    sizes = np.where(np.arange(ROWS) < 3000, 1, factor)
    labels = [MEAN + sizes * rng.normal(size=ROWS) for rng in np.random.default_rng(3).spawn(8)]
    inside = np.array([is_inside(run(y, level), y) for y in labels])
    for rows in (slice(3000, 3300), slice(3300, 3600), slice(3600, 4500)):
        assert inside[:, rows].mean() == pytest.approx(level, abs=0.025)


@pytest.mark.parametrize("delay", [0, 3])
def test_a_row_with_a_filled_feature_gets_the_width_that_the_feature_deserves(delay):
    is_hole = np.random.default_rng(4).random(X.shape) < 0.05
    x, y = np.where(is_hole, np.nan, X), Y + 9 * X[:, 0]
    options = {"intervals": True, "on_missing": "impute", "delay": delay}
    result = ff.Regressor(**options).run(x, y)
    for rows in (*is_hole.T, ~is_hole.any(axis=1)):
        assert is_inside(result, y)[600:][rows[600:]].mean() == pytest.approx(0.9, abs=0.06)
    ours, expected = (
        module.Regressor(**options).run(x[:200], y[:200]) for module in (ff, reference)
    )
    assert_same_result(ours, expected, 1e-7)


@pytest.mark.parametrize("gap", [1, 10])
def test_an_interval_widens_over_missing_labels_only_if_the_series_wanders(gap):
    noise, place = Y - MEAN, np.arange(ROWS) % 100
    for series, growth in ((noise, 1), (noise.cumsum(), np.sqrt(1 + gap))):
        y = np.where(place < 100 - gap, series, np.nan)
        scale = ff.Tracker(intervals=True, on_missing="skip").run(y).scale
        assert scale[place == 0][3:].mean() == pytest.approx(0.8 * growth, rel=0.25)


def test_misses_stay_rare_against_labels_chosen_to_miss():
    """Each label is just outside its interval, unless that would pass a fixed size."""
    model, misses = ff.Tracker(intervals=True), 0
    for row in range(5000):
        low, high = model.interval(0.8)
        y = np.clip(high + 1e-6 if row % 2 else low - 1e-6, -1, 1) if row > 20 else np.sin(row)
        misses += not low <= y <= high
        model.update(y)
    assert misses / 5000 < 0.21


def test_intervals_nest_and_agree_with_the_p_values():
    y = LABELS["counts"](np.random.default_rng(2))
    levels = [1e-6, 0.1, 0.2, 0.55, 0.8, 0.9, 0.9001, 0.999, 0.99999]
    results = [run(y, level) for level in levels]
    edges = [each.low for each in reversed(results)] + [each.high for each in results]
    assert (np.diff(np.array(edges)[:, 20:], axis=0) >= 0).all()
    for level, result in zip(levels, results, strict=True):
        assert_array_equal(is_inside(result, y), result.p_value >= 1 - level)
        assert_array_equal(result.p_value, results[0].p_value)


@pytest.mark.parametrize(("unit", "offset"), [(2.0**-60, 0), (1e12, 0), (-1, 0), (3, 1000)])
def test_the_labels_unit_does_not_matter(unit, offset):
    plain, scaled = (ff.Tracker(intervals=True).run(y) for y in (Y, unit * Y + offset))
    ends = np.sort([scaled.low - offset, scaled.high - offset] / np.float64(unit), axis=0)
    assert_allclose(ends, [plain.low, plain.high], atol=1e-6)
    assert_allclose(scaled.p_value, plain.p_value, atol=1e-6)


def test_an_outlying_label_is_an_anomaly_and_is_soon_forgotten():
    y = Y.copy()
    y[3000] = 1e9
    clean, result = run(), run(y)
    assert result.p_value[3000] < 1e-20
    assert result.scale[3100:3300].mean() == pytest.approx(clean.scale[3100:3300].mean(), rel=0.1)


@pytest.mark.parametrize("rows", [[0], [3], [4], range(200, 205)], ids=str)
def test_outlying_errors_at_the_start_or_in_a_burst_leave_no_absurd_interval(rows):
    y = Y[:500] - MEAN[:500]
    y[rows] = 1e6
    result = ff.Tracker(intervals=True).run(y)
    assert result.scale[rows[0] + 150 :].mean() < 1.2  # and 0.8 for the noise alone
    assert_same_result(result, reference.Tracker(intervals=True).run(y), 1e-5)


@pytest.mark.parametrize("delay", [0, 7])
def test_no_interval_uses_a_label_too_soon(delay):
    y = Y.copy()
    y[500 - delay :] += 9
    plain, other = run(delay=delay), run(y, delay=delay)
    for name in ("low", "high", "scale"):
        differs = getattr(plain, name) != getattr(other, name)
        assert np.flatnonzero(differs)[0] == 501


def test_it_is_infinite_at_first_and_a_point_while_all_labels_agree():
    assert ff.Regressor(intervals=True).interval([1.0, 2.0]) == (-np.inf, np.inf)
    result = ff.Tracker(intervals=True).run([5.0] * 30 + [6.0])
    assert (result.low[0], result.high[0], result.p_value[0]) == (-np.inf, np.inf, 1)
    assert_allclose([result.low[29], result.high[29]], 5)
    assert result.p_value[29:].tolist() == [1, 0]


@pytest.mark.parametrize("name", ["regressor", "tracker", "kernel-regressor", "aflh-custom-score"])
@pytest.mark.parametrize("delay", [0, 3])
def test_intervals_move_no_prediction(name, delay):
    case = MODELS[name]
    plain, banded = (
        case.model(delay=delay, intervals=on).run(*case.data(200)) for on in (False, True)
    )
    assert_array_equal(banded.predictions, plain.predictions)
    assert plain.low is plain.p_value is plain.changes is None


@pytest.mark.parametrize("make", ["model", "reference"])
@pytest.mark.parametrize("case", LAYERED.values(), ids=LAYERED)
def test_interval_gives_what_run_reports(case, make):
    model, data = getattr(case, make)(delay=1), case.data(60)
    result = model.copy().run(*data, level=0.7)
    for row, (*x, y) in enumerate(zip(*data, strict=True)):
        assert_array_equal(model.interval(*x, level=0.7), (result.low[row], result.high[row]))
        assert_array_equal(model.interval(*x, 0.7), model.interval(*x, level=np.float64(0.7)))
        model.update(*x, y)


def test_many_rows_get_an_interval_each_and_a_gap_gets_none():
    model, rows = ff.Regressor(intervals=True, on_missing="skip"), X[:3].copy()
    model.run(X[:100], Y[:100])
    rows[1, 0] = np.nan
    assert_array_equal(np.transpose(model.interval(rows)), [model.interval(x) for x in rows])
    result = model.run(rows, [1.0, 1.0, np.nan])
    assert np.isnan(result.low).tolist() == [False, True, False]
    assert np.isnan(result.p_value).tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ff.Regressor(1).interval(1.0), ValueError, "intervals=True"),
        (lambda: ff.Tracker().run([1.0], level=0.9), ValueError, "intervals=True"),
        (lambda: ff.Tracker().forecast(0.9), ValueError, "intervals=True"),
        (lambda: ff.Regressor(intervals=True).interval(), TypeError, r"interval\(x"),
        (lambda: ff.Regressor(1, intervals=True).interval(1.0, 95.0), ValueError, "such as 0.9"),
        (lambda: ff.Tracker(intervals=True).interval(1), ValueError, "between 0 and 1"),
        (lambda: ff.Tracker(intervals=True).run([1.0], level=np.nan), ValueError, "level"),
        (lambda: ff.Tracker(intervals=True).interval(0.5, 0.8), TypeError, "no features"),
        (lambda: ff.Tracker().forecast(24), ValueError, r"Tracker\(horizon=24\)"),
        (lambda: ff.Tracker(intervals=0.9), TypeError, "True or False"),
        (lambda: ff.Classifier(intervals=True), ValueError, "real labels"),
        (lambda: MODELS["aflh-portfolio"].model(intervals=True), ValueError, "real labels"),
        (
            lambda: ff.Bank([ff.Tracker(intervals=True), ff.Tracker()]).run([[1, 2]], level=0.5),
            ValueError,
            "every model",
        ),
    ],
)
def test_a_mistake_is_explained(call, error, message):
    with pytest.raises(error, match=message):
        call()
