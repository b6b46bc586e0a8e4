"""Labels that arrive at any later time: `known_at`, tickets, and the one queue behind them."""

import copy
import pickle

import numpy as np
import pytest
from catalogue import LAYERED, MODELS, Case
from comparisons import assert_same_future, assert_same_result, assert_same_state
from numpy.testing import assert_allclose, assert_array_equal
from sample_streams import points, regression

import fastflh as ff

pytestmark = pytest.mark.engine

_WATCHED = {"intervals": True, "changes": True}
FREE = {name: case for name, case in (MODELS | LAYERED).items() if name != "tracker-seasonal"} | {
    "tracker-watched": Case(points, 2, ff.Tracker, 2, **_WATCHED)
}
every_model = pytest.mark.parametrize("case", FREE.values(), ids=FREE)
SOME = ("aflh-ridge", "flh-ogd", "regressor-watched", "tracker-watched", "classifier")
some_models = pytest.mark.parametrize("case", [FREE[name] for name in SOME], ids=SOME)
MEAN = ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1


def times(rows, seed=0, wait=3.0):
    """Whole seconds, so that both have ties. Some labels are known at once."""
    rng = np.random.default_rng(seed)
    time = rng.exponential(0.7, rows).cumsum().round()
    return time, time + rng.exponential(wait, rows).round()


def with_tickets(model, data, time, known_at):
    """Do by hand what the manual says that `run` does."""
    *features, y = data
    issued = []
    for t in range(len(y)):
        issued.append(model.issue(t, *(X[t] for X in features)))
        now = time[min(t + 1, len(y) - 1)]
        for due in (time[t], now):
            for s in sorted((s for s in model.pending if known_at[s] <= due), key=known_at.item):
                model.resolve(s, y[s])
    return np.array(issued)


def sliced(rows, data, time, known_at):
    return [part[rows] for part in data], {"time": time[rows], "known_at": known_at[rows]}


@every_model
def test_the_engine_agrees_with_the_reference(case):
    data, (time, known_at) = case.data(50), times(50)
    model, reference = case.model(), case.reference()
    options = {"time": time, "known_at": known_at, "record": case.recordable}
    assert_same_result(model.run(*data, **options), reference.run(*data, **options), 1e-8)
    assert_same_state(model, reference, 1e-8)


@pytest.mark.parametrize("on_missing", ["skip", "impute"])
@pytest.mark.parametrize("name", ["regressor-watched", "tracker-watched"])
def test_gaps_weights_and_alarms_agree_with_the_reference_after_a_prompt_start(name, on_missing):
    rng, case = np.random.default_rng(1), FREE[name]
    data = [np.where(rng.random(part.shape) < 0.03, np.nan, part) for part in case.data(300)]
    data[-1][180:] += 3.0
    options = {"known_at": np.arange(60, 300) + rng.integers(0, 9, 240)}
    options["weight"] = rng.choice([0.0, 1.0, 2.0], 240, p=[0.05, 0.8, 0.15])
    results = []
    for model in case.model(on_missing=on_missing), case.reference(on_missing=on_missing):
        model.run(*(part[:60] for part in data))
        results.append(model.run(*(part[60:] for part in data), **options))
    assert_same_result(*results, 1e-7)
    assert len(results[0].changes)


@some_models
def test_tickets_agree_with_the_reference_in_any_order(case):
    rng, (*features, y) = np.random.default_rng(2), case.data(80)
    models = case.model(), case.reference()
    for t in range(80):
        row = [X[t] for X in features]
        if rng.random() < 0.2:
            assert_allclose(*(model.step(*row, y[t]) for model in models), atol=1e-8)
        else:
            assert_allclose(*(model.issue(t, *row) for model in models), atol=1e-8)
        for s in rng.permutation(models[1].pending)[: rng.poisson(0.8)]:
            weight = rng.choice([None, 0.5, 1.0])
            for model in models:
                model.resolve(s, y[s], weight) if weight else model.cancel(s)
        assert models[0].pending == models[1].pending
    assert_same_state(*models, 1e-8)


@every_model
def test_tickets_give_the_bits_of_a_run(case):
    data, (time, known_at) = case.data(60), times(60)
    model, by_hand = case.model(), case.model()
    predictions = model.run(*data, time=time, known_at=known_at).predictions
    assert_array_equal(with_tickets(by_hand, data, time, known_at).ravel(), predictions.ravel())
    assert_same_state(model, by_hand)


@every_model
def test_a_fixed_delay_is_a_special_case(case):
    data = case.data(70)
    late, fixed = (
        case.model().run(*data, known_at=np.arange(70) + 4),
        case.model(delay=3).run(*data),
    )
    assert late.blind == fixed.blind == 4
    for name in ("predictions", "losses", "low", "high"):
        assert_array_equal(getattr(late, name), getattr(fixed, name))


@every_model
def test_labels_that_are_known_at_once_give_the_bits_of_a_plain_run(case):
    data, model, plain = case.data(40), case.model(), case.model()
    assert_same_result(model.run(*data, time=times(40)[0]), plain.run(*data))
    assert_same_future(model, plain, case.data(10, seed=1))


@some_models
def test_chunks_give_the_bits_of_one_run_however_they_are_stored(case, tmp_path):
    def through_a_file(model):
        model.save(tmp_path / "model.flh")
        return ff.load(tmp_path / "model.flh")

    data, timing = case.data(200), times(200, wait=10.0)
    whole, model, predictions = case.model(), case.model(), []
    expected = whole.run(*data, time=timing[0], known_at=timing[1]).predictions
    ways = [
        through_a_file,
        copy.deepcopy,
        type(model).copy,
        lambda m: pickle.loads(pickle.dumps(m)),
    ]
    for k, rows in enumerate(np.split(np.arange(200), [1, 1, 3, 30, 31, 90, 150])):
        chunk, options = sliced(rows, data, *timing)
        predictions.append(model.run(*chunk, **options).predictions)
        model = ways[k % 4](model)
    assert_array_equal(np.concatenate(predictions), expected)
    assert_same_state(model, whole)


@pytest.mark.parametrize("seed", range(5))
def test_each_row_is_predicted_from_exactly_the_labels_that_are_known(seed):
    y, (time, known_at) = np.random.default_rng(seed).normal(size=400), times(400, seed, 40.0)
    is_known = np.tril(known_at <= time[:, None], -1)
    result = ff.Single(*MEAN).run(y, time=time, known_at=known_at)
    assert_allclose(result.predictions, is_known @ y / is_known.sum(axis=1).clip(1), atol=1e-12)
    assert result.blind == is_known.any(axis=1).argmax()


@pytest.mark.parametrize("seed", range(5))
def test_labels_are_learned_in_the_order_of_known_at_and_then_of_their_rows(seed):
    last_label = ff.Single(ff.OGD(step=0.5), ff.SquaredDistance(), 1)
    time, known_at = times(500, seed, 60.0)
    predictions = last_label.run(np.arange(1.0, 501), time=time, known_at=known_at).predictions
    for t in range(500):
        known = [(known_at[s], s + 1) for s in range(t) if known_at[s] <= time[t]]
        assert predictions[t] == max(known, default=(0, 0))[1]


def test_a_flood_of_labels_is_learned_before_the_next_row_and_its_record():
    y = np.random.default_rng(3).normal(size=100_001)
    known_at = np.random.default_rng(4).uniform(99_999.5, 100_000, len(y))
    known_at[-1] = 100_000
    result = ff.Single(*MEAN).run(y, known_at=known_at, record="coef", every=100_000)
    assert result.blind == 100_000
    assert not result.predictions[:-1].any()
    assert_allclose([result.predictions[-1], result.coef[1, 0]], y[:-1].mean())


def test_the_default_time_counts_every_row_that_the_model_has_had():
    model = ff.Single(*MEAN, on_missing="skip")
    model.run([1.0, np.nan, 1.0])
    model.issue(1), model.issue(2)
    model.cancel(1)
    model = pickle.loads(pickle.dumps(model))
    with pytest.raises(ValueError, match="known_at is 4 at row 0, which is before its time, 5"):
        model.run([1.0], known_at=[4])
    assert model.run([4.0, 0.0, 0.0], known_at=[7, 9, 9]).predictions.tolist() == [1.0, 1.0, 2.0]


def test_an_alarm_is_reported_by_the_first_row_that_knows_of_it():
    y = np.random.default_rng(5).normal(size=600) + 5 * (np.arange(600) >= 300)
    (fixed,) = ff.Tracker(changes=True, delay=9).run(y).changes
    model = ff.Tracker(changes=True)
    (late,) = model.run(y, known_at=np.arange(600) + 10).changes
    assert (late.row, late.start) == (fixed.row + 1, fixed.start) == tuple(model.last_change)
    assert abs(late.start - 300) <= 3


@pytest.mark.parametrize("history", [0, 3000])
@pytest.mark.parametrize("kind", ["AFLH", "Regressor"])
def test_the_move_of_the_next_five_seconds_is_not_chased(kind, history):
    rng = np.random.default_rng(6)
    time = rng.exponential(np.repeat(rng.choice([0.05, 0.5], 40), 500)).cumsum()
    price = (np.sqrt(np.diff(time, prepend=0)) * rng.normal(size=len(time))).cumsum()
    y = price[np.searchsorted(time, time + 5, "right") - 1] - price
    X = np.c_[np.ones(len(y)), rng.normal(size=(len(y), 2))]
    model = ff.AFLH(ff.Ridge(), ff.SquaredError(), 3) if kind == "AFLH" else ff.Regressor(3)
    model.run(X[:history], y[:history])
    late, options = sliced(slice(history, None), (X, y), time, time + 5)
    result = model.run(*late, **options)
    assert result.losses[3000:].mean() < 1.1 * (late[1][3000:] ** 2).mean()


def test_intervals_cover_labels_that_come_out_of_order():
    X, y = regression(6000, 3, 7)
    time, known_at = times(6000, 7, 20.0)
    result = ff.Regressor(intervals=True).run(X, y, time=time, known_at=known_at)
    assert ((result.low < y) & (y < result.high))[500:].mean() == pytest.approx(0.9, abs=0.02)


class TestTickets:
    def test_any_int_is_a_ticket_and_they_are_stored_in_order(self, tmp_path):
        tickets = [2**127 + 1, -1, 0, 2**31, -(2**63), 2**53 + 1, np.uint64(2**64 - 1), np.int8(5)]
        model = ff.Regressor()
        for k, ticket in enumerate(tickets):
            model.issue(ticket, [float(k)])
        model.save(tmp_path / "model.flh")
        loaded = ff.load(tmp_path / "model.flh")
        assert loaded.pending == model.pending == list(map(int, tickets))
        for k in reversed(range(len(tickets))):
            model.resolve(tickets[k], 2.0 * k), loaded.resolve(tickets[k], 2.0 * k)
        assert_same_future(model, loaded, regression(10, 1, 0))

    @pytest.mark.parametrize(
        ("call", "error", "message"),
        [
            (lambda m: m.issue(1, [0.0, 0.0]), ValueError, "ticket 1 is open already"),
            (lambda m: m.resolve(0, 1.0), ValueError, "ticket 0 is not open"),
            (lambda m: m.cancel(7), ValueError, "ticket 7 is not open"),
            (lambda m: m.issue(1.5, [0.0, 0.0]), TypeError, "must be an int"),
            (lambda m: m.resolve(True, 1.0), TypeError, "must be an int"),
            (lambda m: m.cancel("1"), TypeError, "must be an int"),
            (lambda m: m.issue(2), TypeError, r"call issue\(ticket, x\)"),
            (lambda m: m.issue(2, [0.0]), ValueError, "one row of 2 numbers"),
            (lambda m: m.issue(2, [0.0, np.nan]), ValueError, "x is NaN"),
            (lambda m: m.resolve(1, np.nan), ValueError, "y is NaN"),
            (lambda m: m.resolve(1, "3"), TypeError, "text"),
            (lambda m: m.resolve(1, [1.0, 2.0]), ValueError, "one number"),
            (lambda m: m.resolve(1, 1.0, weight=-1), ValueError, "weight"),
        ],
    )
    def test_a_bad_call_changes_nothing(self, call, error, message):
        model = ff.Regressor(2, intervals=True)
        model.issue(0, [1.0, 2.0]), model.issue(1, [2.0, 1.0])
        model.resolve(0, 3.0)
        before = pickle.dumps(model)
        with pytest.raises(error, match=message):
            call(model)
        assert pickle.dumps(model) == before

    def test_a_ticket_stays_open_if_its_loss_fails(self):
        def loss(scores, y):
            return 1 / int(y) * scores**2, 2 * scores

        model = ff.Single(ff.OGD(step=0.1), ff.CustomScore(loss), 1)
        model.issue(1, [1.0])
        with pytest.raises(ZeroDivisionError):
            model.resolve(1, 0.0)
        model.resolve(1, 1.0)
        assert (model.pending, model.rounds) == ([], 1)

    def test_named_rows_are_matched_by_name(self):
        model, plain = ff.Regressor(), ff.Regressor()
        model.issue(1, {"a": 1.0, "b": 2.0}), model.issue(2, {"b": 5.0, "a": 3.0})
        plain.issue(1, [1.0, 2.0]), plain.issue(2, [3.0, 5.0])
        assert model.columns == ("a", "b")
        assert_array_equal(model._dump()["waiting"], plain._dump()["waiting"])

    def test_a_row_without_its_features_is_never_learned(self):
        model = ff.Regressor(1, on_missing="skip")
        assert np.isnan(model.issue(1, [np.nan]))
        model.resolve(1, 2.0)
        assert (model.pending, model.rounds) == ([], 0)

    def test_reset_closes_them_and_a_copy_has_its_own(self):
        model = ff.Tracker()
        model.issue(1)
        other = model.copy()
        model.reset()
        assert (model.pending, other.pending) == ([], [1])


class TestRefusals:
    @pytest.mark.parametrize("options", [{"delay": 1}, {"season": 7}, {"horizon": 2}], ids=str)
    def test_a_model_that_counts_in_rows_takes_no_times(self, options):
        model = ff.Tracker(**options)
        with pytest.raises(ValueError, match="counts in rows"):
            model.issue(1)
        with pytest.raises(ValueError, match="counts in rows"):
            model.run([1.0], known_at=[3])
        assert model.run(np.ones((1, 2))).predictions.shape == (1, 2)

    @pytest.mark.parametrize(
        ("options", "error", "message"),
        [
            ({"time": [12, 11]}, ValueError, "time falls at row 1, from 12 to 11"),
            ({"time": [9.5, 11]}, ValueError, "time falls at row 0, from 10.0 to 9.5"),
            ({"known_at": [12, 12]}, ValueError, "time falls at row 0"),
            ({"time": [11, np.nan]}, ValueError, "time is missing at row 1"),
            ({"time": [11, 12], "known_at": [11, 11]}, ValueError, "row 1, which is before"),
            ({"time": [11, 12], "known_at": [11, None]}, ValueError, "missing at row 1"),
            ({"time": [11, 12], "known_at": [11, np.inf]}, ValueError, "infinite at row 1"),
            ({"time": [11, 12], "known_at": 15}, ValueError, r"must have shape \(2,\)"),
            ({"time": ["11", "12"]}, TypeError, "text"),
            ({"time": np.array([1, 2], "M8[D]")}, TypeError, "so far are numbers, but now dates"),
            ({"time": [11, 12], "known_at": np.array([1, 2], "M8[D]")}, TypeError, "holds dates"),
            ({}, ValueError, "still wait"),
        ],
    )
    def test_bad_times_change_nothing(self, options, error, message):
        model = ff.Tracker()
        model.run([1.0], time=[10], known_at=[11])
        before = pickle.dumps(model)
        with pytest.raises(error, match=message) as caught:
            model.run([2.0, 3.0], **options)
        assert pickle.dumps(model) == before
        assert not hasattr(caught.value, "result")

    def test_step_needs_a_time_until_the_last_label_is_known(self):
        model = ff.Single(*MEAN)
        model.run([4.0], time=[0], known_at=[5])
        assert model.pending == []
        with pytest.raises(ValueError, match="still wait"):
            model.step(1.0)
        model.run([0.0], weight=0, time=[5])
        assert model.step(1.0) == 4.0

    def test_waiting_rows_count_towards_the_memory_limit(self):
        model = ff.Single(*MEAN, memory_limit=100_000)
        before = pickle.dumps(model)
        with pytest.raises(MemoryError, match="10,000 waiting rows"):
            model.run(np.ones(10_000), known_at=np.full(10_000, 1e6))
        assert pickle.dumps(model) == before
        model.run(np.ones(10_000), known_at=np.arange(10_000) + 100)
        with pytest.raises(MemoryError, match="waiting rows"):
            list(map(model.issue, range(10_000)))
        assert 1000 < len(model.pending) < 2000
        model.cancel(0)
        model.issue(-1)

    @pytest.mark.parametrize(
        "new_model",
        [
            lambda **limit: ff.Regressor(2, **limit),
            lambda **limit: ff.AFLH(ff.Ridge(), ff.SquaredError(), 2, **limit),
        ],
        ids=["Regressor", "AFLH"],
    )
    def test_tickets_that_fill_the_memory_can_still_be_resolved(self, new_model):
        model = new_model(memory_limit=400_000)
        with pytest.raises(MemoryError, match="waiting rows"):
            list(map(model.issue, range(10_000), np.ones((10_000, 2))))
        tickets = model.pending
        for ticket in tickets:
            model.resolve(ticket, 1.0)
        assert model.rounds == len(tickets) > 1000

    def test_late_parts_that_do_not_fit_leave_the_model_whole(self):
        size = ff.Tracker(50)._mixer.store.used
        model = ff.Tracker(50, memory_limit=int(size) + 100_000)
        model.issue(1), model.issue(2)
        before = pickle.dumps(model)
        with pytest.raises(MemoryError):
            model.resolve(1, np.ones(50))
        assert pickle.dumps(model) == before


class TestPanel:
    @some_models
    @pytest.mark.parametrize("has_time", [True, False])
    def test_each_key_gets_the_bits_of_its_own_run(self, case, has_time):
        data, (time, known_at) = case.data(300), times(300, wait=10.0)
        keys = np.random.default_rng(8).integers(0, 3, 300)
        time = time - 50 * keys  # Only each key's own times must not fall.
        known_at = known_at - 50 * keys if has_time else np.arange(300) + 1.0
        panel, found = ff.Panel(case.model()), []
        for rows in slice(100), slice(100, None):
            chunk, options = sliced(rows, data, time, known_at)
            options["time"] = options["time"] if has_time else None
            found.append(panel.run(*chunk, by=keys[rows], threads=2, **options).predictions)
            panel = pickle.loads(pickle.dumps(panel))
        for key in range(3):
            own, options = sliced(keys == key, data, time, known_at)
            options["time"] = options["time"] if has_time else None
            expected = case.model().run(*own, **options).predictions
            assert_array_equal(np.concatenate(found)[keys == key], expected)

    def test_a_refusal_changes_no_key(self):
        panel = ff.Panel(ff.Single(*MEAN), memory_limit=200_000)
        panel.run([1.0], by=["a"], time=[5], known_at=[6])
        before = pickle.dumps(panel)
        with pytest.raises(ValueError, match="time falls at row 2, from 2 to 1"):
            panel.run(np.ones(3), by=list("bab"), time=[2, 7, 1])
        with pytest.raises(ValueError, match="still wait"):
            panel.run(np.ones(2), by=list("ba"))
        with pytest.raises(MemoryError, match="a panel of 3 keys"):
            panel.run(np.ones(6000), by=list("abc") * 2000, time=[7] * 6000, known_at=[8] * 6000)
        assert pickle.dumps(panel) == before
