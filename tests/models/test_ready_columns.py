"""No column that users engineer may wreck a ready-made model, and no burst may leave it broken.

Each test draws its columns from a seed. FASTFLH_FUZZ=20 draws twenty times as many, among which a
few pass the limits. These kinds do: a burst that still shows 2,000 rows later, mostly in
KernelRegressor; an important column that fades or sticks; a short clean stream; radial basis
functions of time under a delay; and a ramp in Tracker.
"""

import os

import numpy as np
import pytest
from baselines import last_value_error, least_squares_error, mean_loss
from engineered import COLUMNS, burst, radial_basis
from scipy.signal import lfilter
from scipy.special import expit

import fastflh as ff
import fastflh.reference

pytestmark = pytest.mark.engine

FUZZ = int(os.environ.get("FASTFLH_FUZZ", "1"))
every_column = pytest.mark.parametrize("draw", COLUMNS, ids=lambda draw: draw.__name__)


def generators(count, *keys):
    return (np.random.default_rng([seed, *keys]) for seed in range(count * FUZZ))


def stream(kind, rng, rows):
    """Return X and y, for a relation that is stationary or drifts, with little or much noise."""
    X = rng.normal(size=(rows, 1 if kind is ff.KernelRegressor else 3))
    if kind is ff.KernelRegressor:
        return X, np.sin(2 * X[:, 0]) + 0.3 * rng.normal(size=rows)
    drift = rng.choice([0, 0.01]) * rng.normal(size=(rows, 4)).cumsum(axis=0)
    score = np.sum(np.c_[np.ones(rows), X * (kind is not ff.Tracker)] * (1 + drift), axis=1)
    if kind is ff.Classifier:
        return X, 1.0 * (rng.random(rows) < expit(score))
    return X, score + rng.choice([0.1, 1]) * rng.normal(size=rows)


def losses(kind, X, y, **options):
    model = kind(**options)
    return (model.run(y) if kind is ff.Tracker else model.run(X, y)).losses


def assert_ratios(ratios, mean, worst):
    assert np.exp(np.mean(np.log(ratios))) < mean
    assert max(ratios) < worst


@every_column
@pytest.mark.parametrize("delay", [0, 5])
@pytest.mark.parametrize("kind", [ff.Regressor, ff.Classifier])
def test_an_irrelevant_column_costs_little(kind, draw, delay):
    ratios = []
    for rng in generators(6, COLUMNS.index(draw)):
        X, y = stream(kind, rng, 6000)
        wider = np.c_[X, draw(rng, 6000)]
        ratios.append(np.divide(*(mean_loss(losses(kind, Z, y, delay=delay)) for Z in (wider, X))))
    assert_ratios(ratios, 1.05, 1.25)


@pytest.mark.parametrize("kind", [ff.Regressor, ff.Classifier])
def test_a_column_of_every_kind_at_once_costs_little(kind):
    ratios = []
    for rng in generators(6):
        X, y = stream(kind, rng, 6000)
        wider = np.column_stack([X, *(draw(rng, 6000) for draw in COLUMNS)])
        ratios.append(mean_loss(losses(kind, wider, y)) / mean_loss(losses(kind, X, y)))
    assert_ratios(ratios, 1.2, 1.5)


@pytest.mark.parametrize("delay", [0, 5])
def test_a_bank_of_radial_basis_functions_costs_little(delay):
    """Neighbours nearly cancel, and most start many powers of ten below their peak."""
    ratios = []
    for rng in generators(8):
        X, y = stream(ff.Regressor, rng, 4000)
        wider = np.c_[X, radial_basis(rng, 4000)]
        wide, narrow = (mean_loss(losses(ff.Regressor, Z, y, delay=delay)) for Z in (wider, X))
        ratios.append(wide / narrow)
        assert losses(ff.Regressor, wider, y, delay=delay)[20:].max() < np.ptp(y) ** 2 * 3**2
    assert np.median(ratios) < 1.3


@pytest.mark.parametrize("options", [{}, {"delay": 5}, {"min_window": 200}], ids=str)
@pytest.mark.parametrize("rows", [1, 3, 400])
def test_a_fill_value_in_both_a_feature_and_the_label_is_got_over(rows, options):
    for rng in generators(10):
        X, y = stream(ff.Regressor, rng, 3500)
        clean, start = losses(ff.Regressor, X, y, **options), rng.integers(10, 100)
        X[start : start + rows, 1] = y[start : start + rows] = 10 ** rng.uniform(5, 25)
        assert losses(ff.Regressor, X, y, **options)[2500:].mean() < 1.2 * clean[2500:].mean()


def test_the_kernel_regressor_gets_over_such_a_fill_value_too():
    for rng in generators(2):
        X, y = stream(ff.KernelRegressor, rng, 3200)
        clean = losses(ff.KernelRegressor, X, y)
        X[150:200, 0] = y[150:200] = 10 ** rng.uniform(3, 25)
        assert losses(ff.KernelRegressor, X, y)[2200:].mean() < 1.2 * clean[2200:].mean()


@every_column
def test_an_irrelevant_column_costs_the_kernel_regressor_about_what_noise_does(draw):
    for rng in generators(1, COLUMNS.index(draw)):
        X, y = stream(ff.KernelRegressor, rng, 3000)
        drawn, noise = (
            mean_loss(losses(ff.KernelRegressor, np.c_[X, column], y))
            for column in (draw(rng, 3000), rng.normal(size=3000))
        )
        assert drawn < 1.5 * noise


@every_column
def test_a_column_that_matters_is_learned_about_as_well_as_by_least_squares(draw):
    ratios = []
    for rng in generators(6, COLUMNS.index(draw)):
        X, column = rng.normal(size=(6000, 3)), draw(rng, 6000)
        effect = 10 ** rng.uniform(-1, 2) * column / (column.std() or 1)
        X, y = np.c_[X, column], X.sum(axis=1) + effect + rng.normal(size=6000)
        ratios.append(mean_loss(losses(ff.Regressor, X, y)) / least_squares_error(X, y))
    assert_ratios(ratios, 1.15, 2)


@every_column
def test_the_tracker_follows_a_column_about_as_well_as_its_last_value(draw):
    ratios = []
    for rng in generators(20, COLUMNS.index(draw)):
        y = draw(rng, 6000)
        y = y / (y.std() or 1) + 10 ** rng.uniform(-4, -1) * rng.normal(size=6000)
        ratios.append(mean_loss(losses(ff.Tracker, None, y)) / last_value_error(y))
    assert_ratios(ratios, 1.3, 2.5)


@pytest.mark.parametrize(
    "options", [{}, {"delay": 5}, {"on_missing": "impute"}, {"min_window": 200}], ids=str
)
@pytest.mark.parametrize("kind", [ff.Regressor, ff.Classifier, ff.Tracker])
def test_two_thousand_rows_after_any_burst_the_loss_is_as_usual(kind, options):
    for rng in generators(20):
        assert cost_of_a_burst(kind, rng, **options) < 1.2


def test_the_kernel_regressor_recovers_from_any_burst_too():
    for rng in generators(4):
        assert cost_of_a_burst(ff.KernelRegressor, rng) < 1.2


def cost_of_a_burst(kind, rng, **options):
    start = int(10 ** rng.uniform(0, 3.3)) - 1
    stop = start + int(10 ** rng.uniform(0, 2.7))
    X, y = stream(kind, rng, stop + 3000)
    if "on_missing" in options:
        X[rng.random(X.shape) < 0.02] = np.nan
    table = np.c_[X, y]
    columns = np.arange(X.shape[1] + (kind is not ff.Classifier))
    hit = columns[-1:] if kind is ff.Tracker else rng.choice(columns, rng.integers(1, 4))
    table[start:stop, hit] = burst(rng, np.nan_to_num(table[start:stop, hit]))
    spoiled = losses(kind, table[:, :-1], table[:, -1], **options)
    return spoiled[-1000:].mean() / losses(kind, X, y, **options)[-1000:].mean()


@pytest.mark.parametrize("effect", [30, 1e3, 1e6])
def test_a_rare_effect_is_known_after_a_few_events(effect):
    rng = np.random.default_rng(0)
    X, event = rng.normal(size=(6000, 3)), np.arange(6000) % 700 == 650
    result = ff.Regressor().run(
        np.c_[X, event], X.sum(axis=1) + effect * event + rng.normal(size=6000)
    )
    # The error correction sees the effect too, and its coefficient is 0 only to five digits.
    assert result.losses[event][2:].max() < (5 + 3e-5 * effect) ** 2


@pytest.mark.parametrize("noise", [1e-3, 0.01, 1])
def test_a_hundred_rows_are_fitted_about_as_well_as_by_least_squares(noise):
    ratios = []
    for rng in generators(20):
        X = rng.normal(size=(100, 3))
        y = 7 + X @ [5, -3, 1] + noise * rng.normal(size=100)
        ratios.append(mean_loss(losses(ff.Regressor, X, y)) / least_squares_error(X, y))
    assert_ratios(ratios, 1.4, 3)


@pytest.mark.parametrize("size", [1, 100])
def test_the_tracker_follows_clean_steps_as_the_last_value_does(size):
    y = size * (np.arange(6000) // 100 % 2) + 0.01 * np.random.default_rng(0).normal(size=6000)
    assert mean_loss(losses(ff.Tracker, None, y)) < 1.2 * last_value_error(y)


def test_the_first_change_after_a_constant_start_is_followed_at_once():
    assert ff.Tracker().run([10.0] * 50 + [25.0] * 5).predictions[51:] == pytest.approx(25)


@pytest.mark.parametrize("options", [{}, {"delay": 3}, {"min_window": 50}], ids=str)
def test_the_reference_agrees_on_absurd_fits(options):
    rng = np.random.default_rng(0)
    X, y = stream(ff.Regressor, rng, 150)
    X = np.c_[X, np.exp(-(((np.arange(150)[:, None] - [60, 90, 120]) / 20) ** 2))]
    expected = ff.reference.Regressor(**options).run(X, y).losses
    np.testing.assert_allclose(
        losses(ff.Regressor, X, y, **options), expected, atol=1e-4, rtol=1e-4
    )


@pytest.mark.parametrize("kind", [ff.Regressor, ff.Classifier, ff.KernelRegressor])
def test_the_reference_agrees_on_a_column_that_fades_and_returns(kind):
    X, y = stream(kind, np.random.default_rng(0), 300)
    X = np.c_[X, lfilter([1], [1, -0.8], np.arange(300) % 110 == 40)]
    expected = getattr(ff.reference, kind.__name__)().run(X, y).losses
    np.testing.assert_allclose(losses(kind, X, y), expected, atol=1e-6, rtol=1e-6)
