import pickle

import numpy as np
import pytest
import stored
from comparisons import assert_same_result
from numpy.testing import assert_array_equal
from places import SAVED
from scipy.signal import lfilter

import fastflh as ff
from fastflh import reference

pytestmark = [pytest.mark.engine, pytest.mark.width]

NOISES = {
    "gaussian": lambda rng, rows: rng.normal(size=rows),
    "student": lambda rng, rows: rng.standard_t(3, rows) / np.sqrt(3),
    "persistent": lambda rng, rows: lfilter([0.51**0.5], [1, -0.7], rng.normal(size=rows)),
}
X = np.random.default_rng(0).normal(size=(2000, 2))
NOISE = np.random.default_rng(1).normal(size=2000)
IS_LATE = np.arange(2000) >= 1000
ROW = np.arange(300)
# Series of 300 rows that do not change, given their noise.
STEADY = {
    "noise": lambda noise: noise,
    "gentle trend": lambda noise: 0.05 * ROW + noise,
    "steep trend": lambda noise: -1000 * ROW + noise,
    "walk": np.cumsum,
    "drifting walk": lambda noise: np.cumsum(noise + 0.5),
}


def alarms(*data, **options):
    return (
        (ff.Regressor if len(data) == 2 else ff.Tracker)(changes=True, **options).run(*data).changes
    )


def alarms_of_many(make, **options):
    """Return the alarms of 50 series, each made from its own noise. A table starts with y."""
    made = map(make, np.random.default_rng(3).normal(size=(50, len(ROW))))
    return [alarms(*((y[:, 1:], y[:, 0]) if y.ndim > 1 else (y,)), **options) for y in made]


def share_dated(series, start, within):
    return np.mean([np.any(np.abs(found.start - start) <= within) for found in series])


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("noise", NOISES)
def test_jumps_in_a_coefficient_are_found_and_a_stationary_stream_is_quiet(noise, seed):
    rng = np.random.default_rng(seed)
    x, errors = rng.normal(size=(50_000, 4)), NOISES[noise](rng, 50_000)
    jumps = np.repeat(rng.choice([-1, 1], 10).cumsum(), 5000)
    found = alarms(x, x.sum(axis=1) + jumps * x[:, 0] + errors)
    is_prompt = (found.row % 5000 < 300) & (found.row > 5000)
    assert len(set(found.row[is_prompt] // 5000)) == np.sum(is_prompt) >= 8
    assert np.sum(~is_prompt) <= 2
    assert np.median(np.abs(found.start - found.row // 5000 * 5000)[is_prompt]) < 20
    assert len(alarms(x, x.sum(axis=1) + errors)) <= 2


@pytest.mark.parametrize("size", [2, 30, 1e6])
@pytest.mark.parametrize("change", [X[:, 0], X.sum(axis=1), 1.0], ids=["one", "all", "level"])
def test_one_change_gives_one_alarm(change, size):
    (found,) = alarms(X, X[:, 1] + size * IS_LATE * change + NOISE)
    assert abs(found.start - 1000) < (20 if size == 2 else 2)
    assert found.row < 1080


@pytest.mark.parametrize("season", [None, 1])
@pytest.mark.parametrize("name", STEADY)
def test_a_trend_or_a_walk_is_no_change_and_hides_no_jump(name, season):
    assert sum(map(len, alarms_of_many(STEADY[name], season=season))) <= 5
    for size in (-20, 1e4):
        jump = size * (ROW >= 150)
        series = alarms_of_many(lambda noise, jump=jump: STEADY[name](noise) + jump, season=season)
        assert share_dated(series, 150, within=1) >= 0.9


@pytest.mark.parametrize("inputs", [0, 2])
@pytest.mark.parametrize("slope", [0.1, -2])
def test_a_small_step_on_a_short_trend_is_found(slope, inputs):
    def make(noise):
        y = slope * ROW + 3 * (ROW >= 150) + noise
        return np.c_[y + X[:300].sum(axis=1), X[:300]] if inputs else y

    series = alarms_of_many(make)
    assert share_dated(series, 150, within=15) >= 0.9
    assert sum(map(len, series)) <= 55


def test_a_small_step_is_not_taken_for_a_trend():
    assert share_dated(alarms_of_many(lambda noise: noise + (ROW >= 180)), 180, within=40) >= 0.85


@pytest.mark.parametrize(
    ("rows", "size", "least"), [(100, 2, 0.93), (600, 0.5, 0.86), (4000, 0.25, 0.85)]
)
def test_a_step_that_the_rows_just_show_is_found(rows, size, least):
    """Halfway through, such a step has a chi-square of rows * size^2 / 4, which is 37 or more."""
    noises, step = np.random.default_rng(5).normal(size=(200, rows)), np.arange(rows) >= rows // 2
    found = [np.any(alarms(noise + size * step).row >= rows // 2) for noise in noises]
    assert np.mean(found) >= least


def test_a_walk_that_starts_to_drift_has_changed():
    series = alarms_of_many(lambda noise: np.cumsum(noise + 1.5 * (ROW >= 150)))
    assert share_dated(series, 150, within=15) >= 0.8


def test_a_declared_trend_may_be_faint():
    assert sum(map(len, alarms_of_many(lambda noise: 0.01 * ROW + noise, season=1))) <= 6


@pytest.mark.parametrize(
    ("draw", "most"),
    [
        (lambda rng: rng.poisson(0.05, 600), 2),
        (lambda rng: rng.poisson(0.2, 600), 2),
        (lambda rng: rng.standard_t(3, 600).cumsum(), 28),
        (lambda rng: lfilter([1], [1, -0.9], rng.normal(size=600)), 12),
    ],
    ids=["rare counts", "sparse counts", "heavy-tailed walk", "persistent"],
)
def test_awkward_noise_raises_few_alarms(draw, most):
    assert sum(len(alarms(draw(rng))) for rng in np.random.default_rng(6).spawn(100)) <= most


def test_walks_that_are_not_related_raise_few_alarms():
    walks = np.random.default_rng(7).normal(size=(50, 600, 3)).cumsum(axis=1)
    assert sum(len(alarms(walk[:, 1:], walk[:, 0])) for walk in walks) <= 6


def test_a_trend_that_bends_slowly_raises_few_alarms():
    assert sum(map(len, alarms_of_many(lambda noise: 100 * np.exp(ROW / 200) + noise))) <= 25


@pytest.mark.parametrize("reading", [4, 100])
def test_a_sensor_that_sticks_and_recovers_changes_twice(reading):
    series = alarms_of_many(lambda noise: np.where(ROW // 100 == 1, reading, noise))
    assert min(share_dated(series, start, within=3) for start in (100, 200)) >= 0.9


def test_a_burst_of_outliers_or_a_gap_in_a_walk_is_no_jump():
    burst = alarms_of_many(lambda noise: noise + 50 * (ROW // 5 == 30))
    gap = alarms_of_many(
        lambda noise: np.where(ROW // 80 == 2, np.nan, noise.cumsum()), on_missing="skip"
    )
    assert max(sum(map(len, series)) for series in (burst, gap)) <= 3


def test_a_wild_first_feature_does_not_hold_its_coefficient_at_zero():
    x = X.copy()
    x[0, 0] = 1e4
    for noise in np.random.default_rng(4).logistic(size=(10, 2000)):
        assert len(ff.Classifier(changes=True).run(x, noise < X.sum(axis=1)).changes) == 0


def test_one_big_weight_hides_no_step():
    weight = np.where(np.arange(2000) == 980, 1e4, 1.0)
    y = 12 * IS_LATE + NOISE / np.sqrt(weight)
    assert ff.Tracker(changes=True).run(y, weight=weight).changes.start.tolist() == [1000]


@pytest.mark.parametrize("size", [10, 1e4, 1e25])
def test_an_outlier_gives_none(size):
    outlier = size * (np.arange(2000) == 1000)
    y = X.sum(axis=1) + NOISE
    assert len(alarms(X, y + outlier)) == len(alarms(X + outlier[:, None], y)) == 0
    assert len(alarms(NOISE + outlier)) == 0


BY_ROUNDING = pytest.mark.xfail(reason="so large a rise often raises an alarm", strict=False)


@pytest.mark.parametrize("size", [10, 1e4, pytest.param(1e25, marks=BY_ROUNDING)])
def test_more_noise_gives_none(size):
    assert len(alarms(NOISE * np.where(IS_LATE, size, 1))) == 0


def test_the_niles_change_is_dated():
    (found,) = alarms(ff.datasets.nile())
    assert abs(1871 + found.start - 1899) <= 3


def test_a_change_among_classes_is_found():
    y = np.random.default_rng(2).logistic(size=2000) < np.where(IS_LATE, -2, 2) * X[:, 0]
    (found,) = ff.Classifier(changes=True).run(X, y).changes
    assert 900 < found.start < found.row
    assert 1000 < found.row < 1100


def test_a_season_is_no_change_and_hides_none():
    y = 20 * np.sign(np.sin(np.arange(2000) * np.pi / 100 + 0.01)) + NOISE
    assert len(alarms(y)) > 5
    assert len(alarms(y, season=200)) == 0
    (found,) = alarms(y + 3 * IS_LATE, season=200)
    assert abs(found.start - 1000) < 10


def test_a_delay_or_a_gap_puts_off_the_alarm_and_not_its_start():
    y = NOISE + 5 * IS_LATE
    (prompt,), (late,) = alarms(y), alarms(y, delay=40)
    assert (late.row, late.start) == (prompt.row + 40, prompt.start)
    (after_gap,) = alarms(np.insert(y, 1005, np.full(30, np.nan)), on_missing="skip")
    assert after_gap.start == prompt.start
    assert 30 <= after_gap.row - prompt.row <= 31  # The first row after a gap tells little.


def test_ticks_and_chunks_give_the_alarms_of_one_run():
    y, model = NOISE + 5 * IS_LATE, ff.Tracker(changes=True)
    (whole,) = alarms(y)
    assert model.last_change is None
    assert_array_equal(model.run(y[:1005]).predictions, ff.Tracker().run(y[:1005]).predictions)
    (rest,) = model.copy().run(y[1005:]).changes
    assert (rest.row, rest.start) == (whole.row - 1005, whole.start - 1005)
    for row in range(1005, 1100):
        model.update(y[row])
        assert model.last_change == (whole if row >= whole.row else None)
    with pytest.raises(AttributeError, match="changes=True"):
        _ = ff.Tracker().last_change


def test_an_alarm_names_its_column_its_copy_or_the_rows_of_its_key():
    Y = np.c_[X[:, 0], NOISE + 5 * IS_LATE]
    ((row, start),) = alarms(Y[:, 1]).tolist()
    model = ff.Tracker(changes=True)
    bank, panel = ff.Bank(model, 2, lockstep=True), ff.Panel(model)
    assert model.run(Y).changes.column.tolist() == [model.last_change.column] == [1]
    assert bank.run(Y).changes[["row", "start", "stream"]].tolist() == [(row, start, 1)]
    keys = np.tile(["a", "b"], 2000)
    assert panel.run(Y.ravel(), by=keys).changes.tolist() == [(2 * row + 1, 2 * start + 1)]
    panel = ff.Panel(ff.Tracker(changes=True))
    panel.run(Y[:1010].ravel(), by=keys[:2020])
    assert panel.run(Y[1010:].ravel(), by=keys[2020:]).changes.start.tolist() == [start - 1010]


@pytest.mark.parametrize("kind", ["Regressor", "Classifier", "Tracker"])
def test_the_reference_raises_the_same_alarms(kind):
    x, flips = X[:500], np.where(np.arange(500) < 250, 3, -3)
    y = flips * (1 if kind == "Tracker" else x[:, 0]) + NOISE[:500]
    data = (y,) if kind == "Tracker" else (x, y > 0 if kind == "Classifier" else y)
    options = {"changes": True, "delay": 2} | ({"season": 5} if kind == "Tracker" else {})
    ours, expected = (getattr(module, kind)(**options).run(*data) for module in (ff, reference))
    assert len(ours.changes) == 1
    assert_same_result(ours, expected, 1e-7)


@pytest.mark.parametrize("size", [2, 7, 30])
@pytest.mark.parametrize("name", STEADY)
def test_the_reference_agrees_on_trends_walks_and_gaps(name, size):
    y = STEADY[name](NOISE[:300]) + size * (ROW >= 130) - size * (ROW >= 240)
    y[[50, 51, 133]] = np.nan
    models = (module.Tracker(changes=True, on_missing="skip") for module in (ff, reference))
    assert_array_equal(*(model.run(y).changes for model in models))


def test_the_reference_also_trusts_a_declared_trend():
    series = 0.01 * ROW[:200] + np.random.default_rng(8).normal(size=(50, 200))
    y = next(y for y in series if len(alarms(y)) > len(alarms(y, season=1)))
    for season in (None, 1):
        models = (module.Tracker(changes=True, season=season) for module in (ff, reference))
        assert_array_equal(*(model.run(y).changes for model in models))


@pytest.mark.parametrize("name", stored.LAYERED)
def test_a_stored_detector_reports_the_change_that_it_was_gathering(name, tmp_path):
    files = stored.files(2)
    expected = stored.arrays(files[f"layered/{name}/next.npz"])
    for model in stored.checkpoint_and_pickle(lambda f: files[f"layered/{name}/{f}"], tmp_path):
        found = model.run(*stored.data_in(expected)).changes
        assert -70 < found.start[0] < 0  # before it was stored


def test_a_pickled_reference_gains_a_trend_and_finds_a_step_on_it():
    content = pickle.loads((SAVED / "reference-1.1.0.pickle").read_bytes())["Regressor"]
    model = pickle.loads(content["model"])
    y = 0.5 * ROW[:160] + 30 * (ROW[:160] >= 140) + NOISE[:160]
    found = model.run(np.zeros((160, model.dim)), y).changes
    assert found.start[found.row > 60].tolist() == [140]
