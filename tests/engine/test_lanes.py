"""Copies in lanes agree with separate models, and no copy's bits depend on the others."""

import itertools
import pickle

import numpy as np
import pytest
import sample_streams as streams
from catalogue import MODELS, SCHEDULES, composed, valid_problems
from comparisons import assert_same_result
from numpy.testing import assert_allclose, assert_array_equal
from paths import (
    DISTANCE,
    LOGISTIC,
    SQUARED,
    WEALTH,
    assert_same_copies,
    cell_weights,
    in_lanes,
    lockstep,
    of_copies,
    separately,
    tables,
)

import fastflh as ff

pytestmark = [pytest.mark.engine, pytest.mark.width]

ROUNDING = 1e-9
RECORDS = ("coef", "window", "weights")
PROBLEMS = [
    (learner, loss, domain)
    for learner, loss, domain in valid_problems(3)
    if type(learner) in (ff.OGD, ff.ONS, ff.Ridge) and loss in (SQUARED, LOGISTIC, DISTANCE, WEALTH)
]
RIDGES = {
    "single": composed("Single", ff.Ridge(reg=0.3), SQUARED, 8),
    "fading": composed("Single", ff.Ridge(forget=0.9, clip=0.5), SQUARED, 11),
    "aflh": composed("AFLH", ff.Ridge(reg=0.3), SQUARED, 4, warm_start=True),
    "aflh-fading": composed("AFLH-textbook", ff.Ridge(forget=0.9), SQUARED, 3),
}


def assert_agrees(case, data, *, weight=1.0, make=None, tolerance=ROUNDING, **options):
    copies = data[-1].shape[1]
    bank = lockstep(case, copies, **options)
    models = [(make or case.model)(**options) for _ in range(copies)]
    assert bank.in_lanes
    arguments = {"weight": weight, "record": RECORDS, "every": 3}
    assert_same_result(
        bank.run(*data, **arguments), separately(models, data, **arguments), tolerance
    )
    assert_same_copies(bank, models, tolerance)


def stepped(bank, data, weights):
    return np.array([bank.step(*row, weight=w) for *row, w in zip(*data, weights, strict=True)])


@pytest.mark.parametrize("schedule", [name for name in SCHEDULES if name != "FLH"])
@pytest.mark.parametrize(("learner", "loss", "domain"), PROBLEMS, ids=repr)
def test_every_problem_agrees_with_separate_models(schedule, learner, loss, domain):
    case = composed(schedule, learner, loss, 3, domain=domain)
    data = tables(case, 45, 3)
    assert_agrees(case, data)
    assert_agrees(case, data, weight=cell_weights(45, 3), delay=2)


@in_lanes
def test_lanes_agree_with_the_reference(case):
    assert_agrees(
        case, tables(case, 40, 2), weight=cell_weights(40, 2), make=case.reference, delay=1
    )


@pytest.mark.parametrize("learner", [ff.OGD(step=0.2), ff.ONS(gamma=0.5, eps=0.7), ff.Ridge()])
@pytest.mark.parametrize("zeta", ["auto", 0.01, 300.0])
@pytest.mark.parametrize("warm_start", [False, True])
@pytest.mark.parametrize("schedule", ["AFLH", "AFLH-textbook"])
def test_every_option_of_aflh_agrees(learner, zeta, warm_start, schedule):
    case = composed(schedule, learner, SQUARED, 2, zeta=zeta, warm_start=warm_start)
    assert_agrees(case, tables(case, 300, 3), weight=streams.row_weights(300)[:, None])


@pytest.mark.parametrize("dim", [*range(1, 11), 17])
@pytest.mark.parametrize("schedule", ["Single", "AFLH"])
def test_every_compiled_size_agrees(schedule, dim):
    for learner, loss in [(ff.OGD(step=0.2), DISTANCE), (ff.ONS(gamma=0.5, eps=0.7), SQUARED)]:
        case = composed(schedule, learner, loss, dim)
        assert_agrees(case, tables(case, 30, 9))


@pytest.mark.parametrize("zeta", ["auto", 50.0])
@pytest.mark.parametrize("schedule", ["AFLH", "AFLH-textbook"])
def test_jumps_that_leave_one_expert_all_the_weight_agree(zeta, schedule):
    case = composed(schedule, ff.OGD(strong_convexity=2.0), DISTANCE, 1, zeta=zeta)
    random = np.random.default_rng(0)
    levels = random.normal(size=(12, 9)) * 10.0 ** random.integers(-1, 3, (12, 9))
    data = (np.repeat(levels, 25, axis=0) + 0.01 * random.normal(size=(300, 9)),)
    assert_agrees(case, data, tolerance=1e-6)


@in_lanes
def test_a_copys_bits_do_not_depend_on_its_lane_or_on_the_count(case):
    """Vectors have 1, 2, 4 or 8 lanes, and a tile has 16 vectors."""
    data, weights = tables(case, 24, 130), cell_weights(24, 130)
    expected = lockstep(case, 130).run(*data, weight=weights, record="coef", threads=2)
    for count in (1, *(2**power + more for power in range(1, 8) for more in (-1, 0, 1))):
        last = slice(-count, None)
        result = lockstep(case, count).run(
            *of_copies(data, last), weight=weights[:, last], record="coef"
        )
        for name in ("predictions", "losses", "coef"):
            assert_array_equal(getattr(result, name), getattr(expected, name)[:, last])
        ticks = stepped(lockstep(case, count), of_copies(data, last), weights[:, last])
        assert_array_equal(ticks, result.predictions)


@in_lanes
@pytest.mark.parametrize("delay", [0, 3])
def test_every_way_of_feeding_lanes_gives_the_same_bits(case, delay, tmp_path):
    data, weights = tables(case, 70, 19), cell_weights(70, 19)
    weights[:20] = streams.row_weights(20)[:, None]
    whole = lockstep(case, 19, delay=delay)
    expected = whole.run(*data, weight=weights, threads=1).predictions

    def by_ticks(bank, rows):
        return bank, stepped(bank, streams.part(data, rows), weights[rows])

    def by_halves(bank, rows):
        predictions = []
        for *row, weight in zip(*streams.part(data, rows), weights[rows], strict=True):
            predictions.append(bank.predict(*row[:-1]))
            bank.update(*row, weight=weight)
        return bank, np.reshape(predictions, expected[rows].shape)

    def on_threads(bank, rows):
        # OGD's ages are held once for as long as the copies share their weights.
        weight = weights[rows, 0] if rows.stop <= 20 else weights[rows]
        return bank, bank.run(*streams.part(data, rows), weight=weight, threads=3).predictions

    def from_a_file(bank, rows):
        bank.save(tmp_path / "bank.flh")
        return on_threads(ff.load(tmp_path / "bank.flh"), rows)

    def from_a_pickle(bank, rows):
        return on_threads(pickle.loads(pickle.dumps(bank)), rows)

    def from_snapshots(bank, rows):
        return on_threads(ff.Bank(list(bank), lockstep=True), rows)

    for feed in (by_ticks, by_halves, on_threads, from_a_file, from_a_pickle, from_snapshots):
        bank = lockstep(case, 19, delay=delay)
        for start, stop in itertools.pairwise([0, 1, 2, 9, 20, 37, 70]):
            bank, predictions = feed(bank, slice(start, stop))
            assert_array_equal(predictions, expected[start:stop], feed.__name__)
        assert bank.in_lanes
        assert_same_copies(bank, whole)


@in_lanes
@pytest.mark.parametrize("past", [2, 50])
def test_lanes_go_on_from_a_models_state_and_a_snapshot_from_theirs(case, past):
    model = case.model(delay=3)
    model.run(*case.data(past), weight=streams.row_weights(past))
    bank, models = ff.Bank(model, 5, lockstep=True), [model.copy() for _ in range(5)]
    data, later = tables(case, 30, 5), tables(case, 30, 5, seed=1)
    assert_same_result(bank.run(*data), separately(models, data), ROUNDING)
    assert_same_result(separately(list(bank), later), separately(models, later), ROUNDING)


@in_lanes
def test_one_paths_outliers_change_no_other(case):
    data = tables(case, 60, 9)
    spoiled = tuple(table.copy() for table in data)
    spoiled[0][[10, 30], 2] *= 1e9
    others = np.arange(9) != 2
    clean, rough = (lockstep(case, 9).run(*given).predictions for given in (data, spoiled))
    assert_array_equal(rough[:, others], clean[:, others])


@pytest.mark.parametrize("schedule", ["Single", "AFLH", "AFLH-textbook"])
@pytest.mark.parametrize("delay", [0, 2])
@pytest.mark.parametrize("threads", [1, 2])
def test_one_paths_divergence_changes_no_other(schedule, delay, threads):
    case = composed(schedule, ff.OGD(step=0.3), SQUARED, 2, delay=delay)
    X, y = tables(case, 60, 11)
    clean = lockstep(case, 11)
    expected = clean.run(X, y)
    X[20:, [3, 10]] *= 1e25
    with pytest.raises(FloatingPointError) as alone:
        case.model().run(X[:, 3], y[:, 3])
    finished, bank = len(alone.value.result.losses), lockstep(case, 11)
    with pytest.raises(FloatingPointError, match="copy 3: the model diverged in round") as raised:
        bank.run(X, y, threads=threads)
    assert str(alone.value).split(":")[0] in str(raised.value)
    assert raised.value.copies == [3, 10]
    result, others = raised.value.result, np.delete(np.arange(11), [3, 10])
    assert_array_equal(result.predictions[:, others], expected.predictions[:, others])
    assert_array_equal(bank.coef[others], clean.coef[others])
    assert_allclose(result.predictions[:finished, 3], alone.value.result.predictions, rtol=1e-6)
    assert np.isnan([result.predictions[finished:, 3], result.losses[finished:, 3]]).all()


@pytest.mark.parametrize("case", RIDGES.values(), ids=RIDGES)
@pytest.mark.parametrize("delay", [0, 2])
@pytest.mark.parametrize("threads", [1, 3])
def test_shared_features_give_the_bits_of_repeated_ones(case, delay, threads):
    X, y = tables(case, 90, 13)
    weights = streams.row_weights(90)
    sharing, repeating = (lockstep(case, 13, delay=delay) for _ in range(2))
    # After the third part the copies' factors differ, though the fourth is shared again.
    for start, stop in itertools.pairwise([0, 1, 50, 51, 90]):
        rows, options = slice(start, stop), {"record": RECORDS, "threads": threads}
        own = X[rows] if start == 50 else np.repeat(X[rows, :1], 13, axis=1)
        assert_same_result(
            sharing.run(
                own if start == 50 else own[:, 0], y[rows], weight=weights[rows], **options
            ),
            repeating.run(own, y[rows], weight=weights[rows], **options),
        )
    assert_same_copies(sharing, repeating)


@pytest.mark.parametrize("name", ["restarted-ogd", "ader", "discounted-ogd", "discounted-ons"])
def test_a_bank_of_rivals_gives_the_bits_of_separate_models(name):
    case = MODELS[name]
    data, weight = case.data(60), np.arange(60) % 3 / 2
    alone = case.model().run(*data, weight=weight).predictions
    bank = ff.Bank(case.model(), 2, lockstep=True)
    together = bank.run(*(np.stack([part, part], 1) for part in data), weight=weight).predictions
    assert_array_equal(together[:, 1], alone)
