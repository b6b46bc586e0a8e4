"""Lazy FLH gives the bits of the eager form, whoever sleeps and whenever they catch up."""

import itertools
import pickle

import numpy as np
import pytest
import sample_streams as streams
from catalogue import smooth_absolute_error
from comparisons import assert_same_future, assert_same_result, assert_same_state
from numpy.testing import assert_array_equal

import fastflh as ff
from fastflh import reference

pytestmark = [pytest.mark.engine, pytest.mark.width]

MEAN = ff.OGD(strong_convexity=2.0)
DISTANCE, ERROR = ff.SquaredDistance(), ff.SquaredError()
PROBLEMS = {
    "series": (MEAN, DISTANCE, 1, {}),
    "series in a box": (MEAN, DISTANCE, 1, {"domain": ff.Box(-0.9, 0.5)}),
    "points": (MEAN, DISTANCE, 3, {}),
    "many coordinates": (ff.OGD(step=0.01, decay=True), DISTANCE, 11, {"domain": ff.Simplex()}),
    "ONS tracking": (ff.ONS(gamma=1.0, eps=1.0), DISTANCE, 2, {}),
    "OGD": (ff.OGD(strong_convexity=1.0), ERROR, 2, {"domain": ff.Ball(2.0)}),
    "ONS": (ff.ONS(gamma=2.0, eps=0.1), ERROR, 3, {}),
    "ONS in a ball": (ff.ONS(gamma=2.0, eps=0.1), ERROR, 2, {"domain": ff.Ball(0.9)}),
    "logistic": (ff.ONS(gamma=1.0, eps=0.1), ff.Logistic(), 2, {}),
    "invariant": (ff.InvariantONS(bound=2.0, curvature=2.0), ERROR, 2, {}),
    "regularised invariant": (ff.InvariantONS(bound=2.0, curvature=2.0, reg=0.3), ERROR, 2, {}),
    "ridge": (ff.Ridge(reg=0.1), ERROR, 4, {}),
    "clipped ridge": (ff.Ridge(forget=0.999, clip=1.0), ERROR, 1, {}),
    "VAW": (ff.VAW(reg=0.1), ERROR, 2, {}),
}
every_problem = pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)
RECORD = {"record": ("coef", "window", "weights"), "every": 37}


def returning(loss, dim, spells=(260, 200, 500, 140), seed=0):
    """Two regimes take turns, so that experts who lost all their weight win it back."""
    rng = np.random.default_rng(seed)
    sign = np.repeat(np.resize([1.0, -1.0], len(spells)), spells)
    truth = sign[:, None] * np.resize([1.0, -1.0], dim) / np.sqrt(dim)
    if loss == DISTANCE:
        return (truth + 0.1 * rng.normal(size=truth.shape),)
    X = rng.normal(size=truth.shape)
    y = np.sum(X * truth, axis=1) + 0.1 * rng.normal(size=len(X))
    return X, (y > 0).astype(float) if loss == ff.Logistic() else y


def both_forms(problem, **options):
    *parts, own = problem
    return [ff.FLH(*parts, **own, **options, lazy=lazy) for lazy in (True, False)]


def has_slept(lazy):
    return lazy._mixer.updates < lazy.rounds * (lazy.rounds + 1) // 2


def assert_same_stored_state(model, other):
    state, expected = model._dump(), other._dump()
    assert state.keys() == expected.keys()
    for name in expected:
        assert_array_equal(state[name], expected[name], err_msg=name)


@every_problem
@pytest.mark.parametrize("is_plain", [True, False])
def test_both_forms_give_the_same_bits(problem, is_plain):
    data = returning(*problem[1:3])
    weight = 1.0 if is_plain else streams.row_weights(len(data[0]))
    lazy, eager = both_forms(problem, zeta=30.0, warm_start=False if is_plain else None)
    results = (model.run(*data, weight=weight, **RECORD) for model in (lazy, eager))
    assert_same_result(*results)
    assert has_slept(lazy)
    assert not has_slept(eager)
    assert_same_stored_state(lazy, eager)
    assert lazy._mixer.updates == eager._mixer.updates  # Nobody learned a row twice.


@pytest.mark.parametrize(("name", "warm_start"), [("series", False), ("ridge", True)])
def test_both_forms_follow_the_reference_with_automatic_zeta(name, warm_start):
    *parts, _ = PROBLEMS[name]
    data = returning(*parts[1:], spells=(130, 100, 70))
    data[-1][:230] *= 20
    lazy, eager = both_forms(PROBLEMS[name], warm_start=warm_start)
    result = lazy.run(*data, **RECORD)
    assert_same_result(result, eager.run(*data, **RECORD))
    reference_model = reference.FLH(*parts, warm_start=warm_start)
    assert_same_result(result, reference_model.run(*data, **RECORD), 1e-9)


def test_a_sleeper_wins_its_weight_back():
    # A newborn starts at 0 and loses 100^2, so expert 201 is the best when the level is 100 again.
    lazy, eager = both_forms(PROBLEMS["series"], zeta=1.0, warm_start=False)
    shares = []
    for level, rows in ((0.0, 200), (100.0, 400), (112.0, 110), (100.0, 50)):
        assert_same_result(lazy.run(np.full(rows, level)), eager.run(np.full(rows, level)))
        shares.append(lazy.experts().weight[192:256].sum())
    assert shares[1:] == [pytest.approx(1, abs=0.01), 0.0, pytest.approx(1, abs=0.01)]
    assert has_slept(lazy)


@pytest.mark.parametrize("name", ["series", "points", "ONS", "ridge"])
@pytest.mark.parametrize("zeta", ["auto", 0.5, 1e4])
@pytest.mark.parametrize("size", [1e2, 1e6, 1e25])
def test_huge_losses_change_no_bit(name, zeta, size):
    data = returning(*PROBLEMS[name][1:3], spells=(300, 200, 200))
    rng = np.random.default_rng(1)
    data[-1][rng.choice(np.arange(350, 700), 6)] *= size
    data[-1][600:610] += size
    lazy, eager = both_forms(PROBLEMS[name], zeta=zeta)
    assert_same_result(lazy.run(*data, **RECORD), eager.run(*data, **RECORD))
    assert_same_stored_state(lazy, eager)


@pytest.mark.parametrize("seed", range(20))
def test_rough_streams_change_no_bit(seed):
    rng = np.random.default_rng(seed)
    spells = rng.integers(1, 200, 15)
    levels, noise = rng.choice([0.0, 1.0, -3.0, 50.0], 15), 10 ** rng.uniform(-3, 0, 15)
    y = np.repeat(levels, spells) + np.repeat(noise, spells) * rng.standard_t(2, spells.sum())
    learner = [MEAN, ff.OGD(step=0.01), ff.OGD(step=0.1, decay=True)][seed % 3]
    options = {"zeta": ["auto", 0.1, 10.0, 1e3][seed % 4], "warm_start": seed % 5 < 2}
    lazy, eager = both_forms((learner, DISTANCE, 1, options))
    assert_same_result(lazy.run(y, **RECORD), eager.run(y, **RECORD))
    assert_same_stored_state(lazy, eager)


@pytest.mark.parametrize("name", ["series", "ONS"])
@pytest.mark.parametrize(
    "options", [{}, {"delay": 3, "on_missing": "skip"}], ids=["prompt", "late"]
)
def test_steps_and_looks_along_the_way_change_nothing(name, options, tmp_path):
    data = returning(*PROBLEMS[name][1:3])
    data = streams.with_gaps(data) if options else data
    lazy, eager = both_forms(PROBLEMS[name], zeta=30.0, **options)

    def reloaded(model):
        model.save(tmp_path / "model.flh")
        return ff.load(tmp_path / "model.flh")

    looks = itertools.cycle(
        [ff.FLH.copy, reloaded, lambda model: pickle.loads(pickle.dumps(model))]
    )
    predictions = []
    for row in range(len(data[0])):
        predictions.append(lazy.step(*streams.part(data, row)))
        if row % 190 == 189:
            lazy.experts()
            duplicate = next(looks)(lazy)
            lazy = duplicate if row % 380 == 189 else lazy
    assert_array_equal(np.ravel(predictions), eager.run(*data).predictions.ravel())
    assert_same_future(lazy, eager, data)


def test_reading_the_experts_wakes_nobody():
    lazy, eager = both_forms(PROBLEMS["series"], zeta=30.0)
    for model in (lazy, eager):
        model.run(*returning(DISTANCE, 1))
    updates = lazy._mixer.updates
    assert_same_state(lazy, eager)
    assert lazy._mixer.updates == updates


@pytest.mark.parametrize("by_step", [False, True])
def test_a_limit_that_holds_the_eager_form_holds_the_lazy_one(by_step):
    data = returning(ERROR, 4)
    eager = both_forms(PROBLEMS["ridge"], zeta=30.0)[1]
    expected = eager.run(*data).predictions
    lazy = both_forms(PROBLEMS["ridge"], zeta=30.0, memory_limit=int(eager._mixer.store.used))[0]
    predictions = list(lazy.run(*streams.part(data, slice(500))).predictions)
    assert has_slept(lazy)
    rest = streams.part(data, slice(500, None))
    predictions += map(lazy.step, *rest) if by_step else list(lazy.run(*rest).predictions)
    assert_array_equal(predictions, expected)
    assert not has_slept(lazy)


def test_the_kept_rows_give_way_to_a_record_of_the_weights():
    (y,) = returning(DISTANCE, 1)
    eager = both_forms(PROBLEMS["series"], zeta=30.0)[1]
    eager.run(y)
    limit = int(eager._mixer.store.used) + 16 * 5 * (len(y) + 6)
    lazy = both_forms(PROBLEMS["series"], zeta=30.0, memory_limit=limit)[0]
    lazy.run(y)
    with pytest.raises(MemoryError, match="recording the weights"):
        lazy.run(y[:6], record="weights")
    assert has_slept(lazy)
    assert_same_result(lazy.run(y[:5], record="weights"), eager.run(y[:5], record="weights"))


@pytest.mark.parametrize(
    ("learner", "loss", "options"),
    [
        (ff.Ridge(), ERROR, {"vovk_bound": 5.0}),
        (ff.ONS(gamma=2.0, eps=0.1), ff.CustomScore(smooth_absolute_error), {}),
        (ff.PKAWV(ff.Gaussian(1.0), degree=2), ERROR, {}),
        (ff.ONS(gamma=1.0, eps=1.0), ff.LogWealth(), {"domain": ff.Simplex()}),
    ],
    ids=["Vovk's rule", "a callback", "a kernel", "negative losses"],
)
def test_models_that_cannot_sleep_take_the_general_path(learner, loss, options):
    assert type(ff.FLH(learner, loss, 2, zeta=1.0, **options)._mixer).__name__ == "Mixture"


def overshooting(calm_rows):
    """After the calm, a step of x^2 / age = 300 / age makes each young expert's error 2^300."""
    x = np.r_[np.ones(calm_rows), np.full(150, np.sqrt(300))][:, None]
    return x, x[:, 0] + 0.1 * np.random.default_rng(0).normal(size=len(x))


@pytest.mark.parametrize(("lazy", "calm_rows"), [(False, 250), (True, 0)])
def test_divergence_is_an_error_in_the_eager_form_and_in_the_first_experts(lazy, calm_rows):
    models = [kind(MEAN, ERROR, 1, zeta=1.0, lazy=lazy) for kind in (ff.FLH, reference.FLH)]
    for model in models:
        with pytest.raises(FloatingPointError, match="diverged"):
            model.run(*overshooting(calm_rows))
    assert models[0].rounds == models[1].rounds > calm_rows


def test_both_forms_refuse_the_same_round_when_all_experts_diverge():
    y, rounds = np.random.default_rng(0).normal(size=300), set()
    for kind, lazy in itertools.product((ff.FLH, reference.FLH), (True, False)):
        model = kind(ff.OGD(step=2.5), ERROR, 1, lazy=lazy)
        model.run(np.zeros(70), np.zeros(70))  # These experts stay alike, so their total is larger.
        with pytest.raises(FloatingPointError, match="diverged"):
            model.run(np.ones(300), y)
        rounds.add(model.rounds)
    assert len(rounds) == 1


def test_an_expert_that_diverges_with_no_weight_is_dropped_asleep_or_awake():
    X, y = overshooting(250)
    asleep, awake, reference_model = (
        kind(MEAN, ERROR, 1, zeta=1.0) for kind in (ff.FLH, ff.FLH, reference.FLH)
    )
    result = asleep.run(X, y)
    assert has_slept(asleep)
    assert_same_result(result, reference_model.run(X, y), 1e-9)
    for x, label, prediction in zip(X, y, result.predictions, strict=True):
        assert awake.step(x, label) == prediction
        awake = awake.copy()  # which wakes everyone
    assert_same_stored_state(asleep, awake)
    assert np.any(asleep._dump()["log_weight"] <= -1e300)
