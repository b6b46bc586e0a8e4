"""Inputs on which the textbook formulas fail in float64."""

import pickle

import catalogue
import numpy as np
import pytest
import sample_streams as streams
from catalogue import composed
from comparisons import assert_matches_reference, assert_same_future
from numpy.testing import assert_allclose, assert_array_equal

import fastflh as ff

pytestmark = [pytest.mark.engine, pytest.mark.width]

SQUARED, DISTANCE = ff.SquaredError(), ff.SquaredDistance()
MEAN = ff.OGD(strong_convexity=2.0)
mixtures = pytest.mark.parametrize("schedule", ["FLH", "AFLH", "AFLH-textbook"])
lanes_and_rows = pytest.mark.parametrize("cls", [ff.Single, ff.AFLH])


class TestWeights:
    @mixtures
    @pytest.mark.parametrize("warm_start", [False, True])
    @pytest.mark.parametrize("outlier", [78.0, 1e4])
    def test_a_label_whose_loss_underflows_every_weight(self, schedule, outlier, warm_start):
        case = composed(schedule, MEAN, DISTANCE, 1, zeta=1 / 8, warm_start=warm_start)
        (y,) = case.data(45)
        y[[11, 20], 0] = outlier, -outlier
        assert_matches_reference(case, (y,), tolerance=1e-7)

    def test_an_expert_far_behind_is_not_clamped_and_can_come_back(self):
        # Expert 1 plays 100 while the others play 0: it falls 3e4 behind, then gains 1e4 a round.
        def loss(points, y):
            return np.sum((points - y[0]) ** 2, axis=1), np.full_like(points, y[1])

        model = ff.FLH(ff.OGD(step=1.0), ff.Custom(loss, observed=2), 1, zeta=1.0, warm_start=False)
        rows = [[0, -100]] + [[0, 0]] * 3 + [[100, 0]] * 5
        weights = model.run(rows, record=("weights",)).weights[:, 0]
        assert_array_equal(weights[2:7], 0)
        # When the losses are level again, five births have multiplied the others' weight by 7/2.
        assert_allclose(weights[7:], [1 / (1 + 7 / 2) * 7 / 8, 8 / 9], rtol=1e-9)

    def test_weights_match_extended_precision(self):
        y = np.random.default_rng(0).normal(size=400) + np.repeat([0, 5, -3, 5], 100)
        logs, means = np.zeros((2, 1), np.longdouble)
        expected = []
        for t, label in enumerate(y, start=1):
            expected.append(np.exp(logs) @ means / np.exp(logs).sum())
            logs = logs - (means - label) ** 2 / 2
            logs = np.append(logs - np.log(np.exp(logs).sum()), -np.log(np.longdouble(t)))
            means = np.append(means + (label - means) / np.arange(t, 0, -1), 0)
        result = ff.FLH(MEAN, DISTANCE, 1, zeta=1 / 2, warm_start=False).run(y)
        assert_allclose(result.predictions, np.array(expected, float), rtol=0, atol=1e-12)

    @pytest.mark.parametrize("warm_start", [False, True])
    def test_the_retiring_expert_holds_all_the_weight(self, warm_start):
        case = composed("AFLH", ff.OGD(step=0.01), DISTANCE, 1, zeta=1e4, warm_start=warm_start)
        assert_matches_reference(case, (np.full((45, 1), 10.0),), tolerance=1e-8)

    def test_handing_over_removes_the_jump_at_a_retirement(self):
        def jump(retire):
            before = after = 0.0
            for seed in range(150):
                y = 1 + 0.2 * np.random.default_rng(seed).normal(size=5140)
                model = ff.AFLH(MEAN, DISTANCE, 1, zeta=12.5, retire=retire)
                errors = (model.run(y).predictions - 1) ** 2
                before, after = before + errors[5105:5120].sum(), after + errors[5121:5136].sum()
            return after / before

        assert jump("hand_over") < 1.5 < jump("drop")


class TestAutomaticRate:
    @mixtures
    @pytest.mark.parametrize("scale", [1e-8, 1e8])
    def test_it_is_free_of_scale(self, schedule, scale):
        case = composed(schedule, MEAN, DISTANCE, 2)
        (Y,) = case.data(200)
        expected = case.model().run(Y).predictions
        assert_allclose(case.model().run(Y * scale).predictions / scale, expected, atol=1e-10)

    @mixtures
    def test_no_loss_so_far_is_not_zero_over_zero(self, schedule):
        case = composed(schedule, MEAN, DISTANCE, 1)
        assert_matches_reference(case, (np.concatenate([np.zeros((15, 1)), case.data(15)[0]]),))

    def test_one_outlier_does_not_slow_it_for_good(self):
        y = np.repeat(np.resize([1.0, -1.0], 60), 100) + np.random.default_rng(0).normal(
            0, 0.1, 6000
        )
        clean = ff.AFLH(MEAN, DISTANCE, 1).run(y).losses
        y[50] = 1e4
        spoiled = ff.AFLH(MEAN, DISTANCE, 1).run(y).losses
        assert spoiled[-2000:].sum() == pytest.approx(clean[-2000:].sum(), rel=0.05)


def quotes(rows, columns):
    """A bid near 1e5, an ask 0.02 above it, a constant, then a duplicate and another constant."""
    rng = np.random.default_rng(0)
    bid = 1e5 + np.cumsum(rng.normal(0, 0.5, rows))
    X = np.column_stack([bid, bid + 0.02, np.ones(rows), bid, np.full(rows, 3.0)])
    return X[:, :columns], bid + 0.01 + rng.normal(0, 0.5, rows)


class TestRankOneUpdates:
    @pytest.mark.parametrize("columns", [3, 5])
    def test_nearly_equal_large_features_match_a_batch_solution(self, columns):
        X, y = quotes(200_000, columns)
        model = ff.Single(ff.Ridge(reg=1.0), SQUARED, columns)
        model.run(X, y)
        q, r = np.linalg.qr(np.vstack([X, np.eye(columns)]))
        batch = np.linalg.solve(r, q[: len(y)].T @ y)
        assert_allclose(model.predict(X[-100:]), X[-100:] @ batch, rtol=0, atol=1e-6)

    @pytest.mark.parametrize("learner", [ff.Ridge(), ff.Ridge(forget=0.999)], ids=repr)
    def test_nearly_equal_large_features_under_aflh(self, learner):
        X, y = quotes(130_000, 5)
        model = ff.AFLH(learner, SQUARED, 5, retire="hand_over", warm_start=True)
        assert model.run(X, y).losses[-20_000:].mean() == pytest.approx(0.25, rel=0.05)

    @pytest.mark.parametrize("schedule", ["Single", "FLH"])
    @pytest.mark.parametrize(
        "learner", [ff.Ridge(reg=1e-6), ff.VAW(reg=1e-6), ff.ONS(gamma=0.5, eps=1e-6)], ids=repr
    )
    def test_the_inverse_does_not_cancel_to_zero(self, learner, schedule):
        (y,) = streams.points(20, 1)
        assert_matches_reference(
            composed(schedule, learner, SQUARED, 1), (np.full((20, 1), 1e5), y[:, 0])
        )

    @pytest.mark.parametrize("schedule", ["Single", "AFLH"])
    def test_ons_with_a_small_eps(self, schedule):
        case = composed(schedule, ff.ONS(gamma=1.0, eps=1e-5), SQUARED, 3, domain=ff.Ball(2.0))
        assert_matches_reference(case, case.data(30), tolerance=1e-7)

    @lanes_and_rows
    @pytest.mark.parametrize("x", [[1.0, 0.0], [0.0, 1.0], [1.0, 1.0], [0.0, 0.0]], ids=str)
    def test_forgetting_does_not_wind_up(self, cls, x):
        model = cls(ff.Ridge(forget=0.9), SQUARED, 2)
        noise = np.random.default_rng(0).normal(0, 0.1, 20_000)
        result = model.run(np.tile(x, (20_000, 1)), sum(x) + noise)
        assert result.losses[-5000:].mean() < 0.015
        assert np.abs(model.coef).max() < 10
        X, _ = streams.regression(300, 2)
        model.run(X, X @ [2.0, -1.0])
        assert_allclose(model.coef, [2, -1], atol=0.02)

    @pytest.mark.parametrize("schedule", ["Single", "AFLH"])
    def test_the_floor_under_the_pivots_is_the_documented_one(self, schedule):
        case = composed(schedule, ff.Ridge(reg=2.0, forget=0.2), SQUARED, 3)
        X, y = case.data(50)
        X[:40, 1] = 0
        X[40:, 1] *= 3e-4  # Its square is near the floor, so the floor's value decides the fit.
        assert_matches_reference(case, (X, y), tolerance=1e-6)

    def test_where_every_direction_is_excited_forgetting_is_plain_rls(self):
        X, y = streams.regression(300, 4)
        model = ff.Single(ff.Ridge(reg=0.5, forget=0.97), SQUARED, 4)
        model.run(X, y)
        weighted = X.T * 0.97 ** np.arange(300)[::-1]
        batch = np.linalg.solve(0.5 * 0.97**300 * np.eye(4) + weighted @ X, weighted @ y)
        assert_allclose(model.coef, batch, rtol=1e-11)


class TestLosses:
    @pytest.mark.parametrize("schedule", catalogue.SCHEDULES)
    @pytest.mark.parametrize(
        "learner",
        [ff.OGD(step=2.0), ff.ONS(gamma=0.1, eps=1.0), ff.PortfolioONS(delta=2)],
        ids=repr,
    )
    def test_price_relatives_of_zero_leave_portfolios_on_the_simplex(self, learner, schedule):
        case = composed(schedule, learner, ff.LogWealth(), 3, domain=ff.Simplex())
        (relatives,) = case.data(200)
        relatives[np.arange(5, 200, 5), np.resize([0, 1, 2], 39)] = 0
        result = case.model().run(relatives)
        assert result.predictions.min() >= 0
        assert_allclose(result.predictions.sum(axis=1), 1, rtol=1e-12)
        assert not np.isnan(result.losses).any()

    def test_ruin_is_an_infinite_loss_and_learning_goes_on(self):
        case = composed("Single", ff.OGD(step=5.0), ff.LogWealth(), 2, domain=ff.Simplex())
        relatives = np.array([[2.0, 1.0], [0.0, 1.0], [1.0, 2.0]])
        result = case.model().run(relatives)
        assert_allclose(result.predictions, [[0.5, 0.5], [1, 0], [0, 1]], atol=1e-15)
        assert result.losses[1] == np.inf
        assert_matches_reference(case, (relatives,))

    @pytest.mark.parametrize("schedule", ["Single", "FLH"])
    @pytest.mark.parametrize("scale", [10.0, 60.0, 1e4])
    def test_logistic_scores_far_from_zero(self, schedule, scale):
        case = composed(schedule, ff.OGD(step=1.0), ff.Logistic(), 1)
        y = np.array([1.0, 1, 0, 0, 1, 0, 0, 0, 1, 1, 1, 1])
        assert_matches_reference(case, (scale * np.linspace(1, 2, 12)[:, None], y), tolerance=1e-7)

    def test_a_tiny_logistic_loss_keeps_its_digits(self):
        model = ff.Single(ff.OGD(step=1.0), ff.Logistic(), 1)
        assert model.run([[8.0], [8.0]], [1, 1]).losses[1] == pytest.approx(
            np.exp(-32), rel=1e-9, abs=0
        )

    @pytest.mark.parametrize("scale", [1e3, 1e6])
    def test_vovks_rule_with_experts_far_outside_the_bound(self, scale):
        case = composed("FLH", ff.Ridge(reg=1e-3), SQUARED, 2, vovk_bound=1.0)
        X, y = case.data(15)
        X[[5, 9]] *= scale
        assert_matches_reference(case, (X, y), weight=np.abs(X).max(axis=1) < 1, tolerance=1e-8)


@pytest.mark.parametrize("rounds", [1022, 1023, 1024, 1025, 1281, 1282])
@pytest.mark.parametrize("schedule", ["FLH", "AFLH", "AFLH-textbook"])
def test_pickling_next_to_a_power_of_two(schedule, rounds):
    case = composed(schedule, ff.ONS(gamma=0.5, eps=1.0), SQUARED, 2)
    model = case.model()
    model.run(*case.data(rounds))
    assert_same_future(pickle.loads(pickle.dumps(model)), model, case.data(300, seed=1))
