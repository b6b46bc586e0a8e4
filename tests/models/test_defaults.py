"""FLH and AFLH as a user first calls them, with no options."""

import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest
import sample_streams as streams
from numpy.testing import assert_allclose, assert_array_equal

import fastflh as ff

pytestmark = pytest.mark.engine

MEAN = ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1
WARM = [
    ff.OGD(step=0.05),
    ff.OGD(step=0.3, decay=True),
    ff.ONS(gamma=0.5, eps=1.0),
    ff.InvariantONS(bound=50.0, curvature=0.5, reg=1.0),
    ff.Ridge(),
    ff.Ridge(forget=0.99),
    ff.VAW(),
    ff.PKAWV(ff.Linear(), landmarks=np.eye(3)),
]
COLD = [ff.InvariantONS(bound=2.0), ff.KRR(ff.Linear()), ff.KAWV(ff.Linear())]

every_mixture = pytest.mark.parametrize("mixture", [ff.FLH, ff.AFLH])
every_warm_learner = pytest.mark.parametrize("learner", WARM, ids=repr)
seeded = hypothesis.settings(max_examples=8, derandomize=True, deadline=None, database=None)
SEEDS = st.integers(0, 2**32)


def largest_error(model, seed):
    """Return it in units of the noise. AFLH's oldest experts retire in rounds 641 and 1,281."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (1500, 3))
    signal, noise = X @ rng.uniform(-3, 3, 3), 0.1
    predictions = model.run(X, signal + noise * rng.normal(size=1500)).predictions
    return np.abs(predictions - signal)[600:].max() / noise


@every_mixture
@every_warm_learner
@seeded
@hypothesis.given(seed=SEEDS)
def test_a_stationary_stream_has_no_spikes(mixture, learner, seed):
    assert largest_error(mixture(learner, ff.SquaredError(), 3), seed) < 5


def test_the_textbook_aflh_has_spikes():
    model = ff.AFLH(ff.Ridge(), ff.SquaredError(), 3, warm_start=False, retire="drop")
    assert largest_error(model, 0) > 10


@every_mixture
@seeded
@hypothesis.given(seed=SEEDS, shift=st.floats(-1e4, 1e4), delay=st.integers(0, 3))
def test_a_shifted_series_has_shifted_predictions(mixture, seed, shift, delay):
    y = np.random.default_rng(seed).normal(size=700).cumsum()
    near, far = (mixture(*MEAN, delay=delay).run(y + by).predictions - by for by in (0, shift))
    assert_allclose(far[1 + delay :], near[1 + delay :], atol=1e-7)


@every_mixture
@every_warm_learner
def test_a_newborn_predicts_from_the_mixtures_coefficients(mixture, learner):
    model, x = mixture(learner, ff.SquaredError(), 3), np.array([0.3, -1.0, 2.0])
    model.run(*streams.regression(100, 3))
    if isinstance(learner, ff.PKAWV):  # Its features are a rotation of x, which keeps norms.
        newborn = [model.expert_predictions(axis)[-1] for axis in np.eye(3)]
        assert np.linalg.norm(newborn) == pytest.approx(np.linalg.norm(model.coef))
    else:
        assert model.expert_predictions(x)[-1] == pytest.approx(model.coef @ x)


@every_mixture
@pytest.mark.parametrize("learner", COLD, ids=repr)
def test_a_learner_that_cannot_start_anywhere_starts_cold(mixture, learner):
    parts, data = (learner, ff.SquaredError(), 3), streams.regression(40, 3)
    cold = mixture(*parts, warm_start=False).run(*data).predictions
    assert_array_equal(mixture(*parts).run(*data).predictions, cold)
    with pytest.raises(ValueError, match="has no warm_start"):
        mixture(*parts, warm_start=True)


@every_mixture
def test_rows_of_weight_zero_erase_nothing(mixture):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1300, 2))
    model = mixture(ff.Ridge(), ff.SquaredError(), 2)
    model.run(X, X @ [3.0, -2.0] + 0.1 * rng.normal(size=1300), weight=np.arange(1300) < 200)
    assert_allclose(model.coef, [3, -2], atol=0.05)


@every_mixture
@pytest.mark.parametrize("outlier", [1e3, 1e6, 1e12])
def test_one_outlier_does_not_stop_adaptation(mixture, outlier):
    rng = np.random.default_rng(0)
    y = np.repeat(rng.normal(scale=10, size=12), 100) + rng.normal(size=1200)
    spoilt = y + outlier * (np.arange(1200) == 550)
    clean, after = (mixture(*MEAN).run(labels).losses[600:].mean() for labels in (y, spoilt))
    assert after < 1.5 * clean


@every_mixture
def test_one_outlier_does_not_give_all_weight_to_one_expert(mixture):
    """Its rate is at most 100 / (2 loss), and it differs between experts by 2 gap sqrt(loss)."""
    model = mixture(*MEAN)
    model.run(np.random.default_rng(0).normal(size=600))
    before = model.window
    model.update(1e6)
    assert model.window == pytest.approx(before, rel=0.02)


@pytest.mark.parametrize("delay", [0, 4])
@pytest.mark.parametrize(
    ("loss", "zeta"),
    [(ff.SquaredError(), 0.5), (ff.Absolute(), 1.0), (ff.Pinball(0.9), 1.0), (ff.Logistic(), None)],
)
def test_the_automatic_rate_of_the_second_round(loss, zeta, delay):
    """Two cold experts have equal weights, and the mean loss is that of their mixture."""
    model = ff.FLH(ff.OGD(step=0.2), loss, 1, warm_start=False, delay=delay)
    model.run(np.ones(1 + delay), np.ones(1 + delay))
    scores = model.expert_coef[:, 0]
    model.update([1.0], 1.0)

    def loss_at(score):
        if isinstance(loss, ff.Logistic):
            return np.log1p(np.exp(-score))
        return {ff.SquaredError: 1 - score, ff.Absolute: 1, ff.Pinball: 0.9}[type(loss)] * (
            1 - score
        )

    rate = (1.0 if zeta is None else zeta / loss_at(scores.mean())) / (1 + delay)
    old, young, _ = model.experts().weight
    assert np.log(old / young) == pytest.approx(rate * (loss_at(scores[1]) - loss_at(scores[0])))


@pytest.mark.parametrize("horizon", [5, 20])
def test_overlapping_labels_of_pure_noise_are_not_chased(horizon):
    rng = np.random.default_rng(horizon)
    walk = rng.normal(size=20_000 + horizon).cumsum()
    X, y = np.c_[np.ones(20_000), rng.normal(size=20_000)], walk[horizon:] - walk[:-horizon]
    losses = ff.AFLH(ff.Ridge(), ff.SquaredError(), 2, delay=horizon - 1).run(X, y).losses
    assert losses[2000:].mean() < 1.08 * np.mean(y[2000:] ** 2)


@pytest.mark.parametrize(("loss", "share"), [(ff.Absolute(), 0.5), (ff.Pinball(0.1), 0.1)])
def test_a_quantile_is_tracked_through_jumps(loss, share):
    y = np.repeat([0.0, 8.0, -4.0, 3.0], 2000) + np.random.default_rng(1).normal(size=8000)
    parts, ones = (ff.OGD(step=2.0, decay=True), loss, 1), np.ones(8000)
    mixed, alone = ff.AFLH(*parts).run(ones, y), ff.Single(*parts).run(ones, y)
    assert np.mean(y <= mixed.predictions) == pytest.approx(share, abs=0.025)
    assert mixed.losses.mean() < 0.8 * alone.losses.mean()


@pytest.mark.parametrize("quantile", [0, 1, -0.1, 90, np.nan])
def test_a_quantile_is_a_probability(quantile):
    with pytest.raises(ValueError, match="Pinball's quantile must be"):
        ff.Pinball(quantile)
