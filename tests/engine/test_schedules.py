"""Who is alive in which round, and with what weight."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastflh as ff

pytestmark = pytest.mark.engine

ROUNDS = 1500


def running_means(cls, **options):
    return cls(ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1, **options)


def alive_in_aflh(t):
    # An expert with the lowest bit b is a multiple of b, and at most 4 b + 1 rounds old.
    bits = 2 ** np.arange(t.bit_length())[:, None]
    i = np.unique(np.maximum((t // bits - np.arange(7)) * bits, 1))
    return i[t <= i + 4 * (i & -i) + 1]


@pytest.fixture(scope="module", params=["drop", "hand_over"])
def alive(request):
    """The experts that AFLH has in each round."""
    result = running_means(ff.AFLH, retire=request.param).run(np.zeros(ROUNDS), record=("weights",))
    return {t: born[born > 0] for t, born in enumerate(result.born, start=1)}


def test_aflh_keeps_expert_i_for_four_times_its_lowest_bit(alive):
    for t, born in alive.items():
        i = np.arange(1, t + 1)
        assert born.tolist() == i[t <= i + 4 * (i & -i) + 1].tolist()


def test_known_pools(alive):
    assert alive[6].tolist() == [1, 2, 3, 4, 5, 6]
    assert alive[7].tolist() == [2, 3, 4, 5, 6, 7]
    assert alive[10].tolist() == [2, 4, 5, 6, 7, 8, 9, 10]
    assert alive[16].tolist() == [4, 8, *range(10, 17)]
    assert alive[100].tolist() == [32, 48, 64, 72, 80, 84, 88, 92, *range(94, 101)]


def test_at_most_three_experts_share_a_lowest_bit(alive):
    for t, born in alive.items():
        assert np.unique(born & -born, return_counts=True)[1].max() <= 3
        assert len(born) <= 3 * t.bit_length()


def test_the_first_half_of_every_interval_holds_a_live_expert(alive):
    for t, born in alive.items():
        starts = np.arange(1, t + 1)
        assert np.all(born[np.searchsorted(born, starts)] <= (starts + t) // 2)


def test_one_expert_joins_in_a_round_and_at_most_one_leaves(alive):
    for t in range(1, ROUNDS):
        before, after = set(alive[t]), set(alive[t + 1])
        assert after - before == {t + 1}
        assert len(before - after) <= 1


@pytest.mark.parametrize(("t", "size"), [(10**3, 21), (10**4, 28), (10**5, 35), (10**6, 41)])
def test_the_pool_grows_with_the_logarithm_of_time(t, size):
    model = running_means(ff.AFLH)
    model.run(np.zeros(t - 1))
    assert len(model.experts().born) == size
    assert_array_equal(model.experts().born, alive_in_aflh(t))


@pytest.mark.parametrize("retire", ["drop", "hand_over"])
@pytest.mark.parametrize("t", [2**29, 2**31, 2**32, 5 * 2**29, 5 * 2**40])
def test_rounds_beyond_32_bits(t, retire):
    """No test can wait for these rounds, so the model is put just before them."""
    model = running_means(ff.AFLH, zeta=1.0, retire=retire)
    born = alive_in_aflh(t - 10)
    state = {name: np.resize(array, (len(born), 1)) for name, array in model._dump().items()}
    state.update(rounds=[t - 11], born=born[:, None], total_weight=[len(born)])
    model._restore(state)
    result = model.run(np.ones(20), record="weights")
    for now, recorded in enumerate(result.born, start=t - 10):
        assert_array_equal(recorded[recorded > 0], alive_in_aflh(now))
    assert model.rounds == t + 9
    assert model.experts().weight[-1] == pytest.approx(1 / (t + 10), rel=0.1)


def test_flh_keeps_everyone_and_equal_losses_leave_equal_weights():
    model = running_means(ff.FLH, zeta=1.0)
    model.run(np.zeros(99))
    assert_array_equal(model.experts().born, np.arange(1, 101))
    assert_allclose(model.experts().weight, 1 / 100, rtol=1e-13)
    assert model.window == pytest.approx(np.mean(np.arange(1, 101)))


@pytest.mark.parametrize(
    ("retire", "shares"), [("drop", [1, 1, 1, 1, 1, 1]), ("hand_over", [2, 1, 1, 1, 1, 1])]
)
def test_the_first_retirement(retire, shares):
    model = running_means(ff.AFLH, zeta=1.0, retire=retire)
    model.run(np.zeros(6))
    assert_allclose(model.experts().weight, np.divide(shares, sum(shares)), rtol=1e-14)


def test_handing_over_leaves_each_newborn_its_share_in_flh():
    labels = np.random.default_rng(0).normal(size=300)
    result = running_means(ff.AFLH, retire="hand_over").run(labels, record=("weights",))
    rounds = np.arange(1, 301)
    assert_allclose(result.weights[result.born == rounds[:, None]], 1 / rounds, rtol=1e-12)


def test_a_lone_learner_is_one_expert_as_old_as_the_stream():
    model = running_means(ff.Single)
    model.run(np.ones(9))
    experts = model.experts()
    assert (experts.born.tolist(), experts.weight.tolist(), model.window) == ([1], [1.0], 10)
