"""Masks, resets, resampling and settings by copy: each copy is a model that got its own rows."""

import dataclasses
import pickle

import numpy as np
import pytest
import sample_streams as streams
from catalogue import composed
from comparisons import assert_same_result, assert_same_state
from numpy.testing import assert_allclose, assert_array_equal
from paths import (
    IN_LANES,
    SQUARED,
    assert_same_copies,
    cell_weights,
    in_either_form,
    in_lanes,
    of_copies,
    tables,
)

import fastflh as ff

pytestmark = [pytest.mark.engine, pytest.mark.width]

ROUNDING = 1e-8
COPIES = 19


def varied(case, random, **options):
    """Return a model of this case with other numbers."""
    settings = case.model(**options).settings
    if "learner" not in settings:
        return case.model(**options)
    numbers = {
        name: value * random.choice([0.7, 0.9, 1.0])
        for name, value in vars(settings["learner"]).items()
        if type(value) is float
    }
    changes = {"learner": dataclasses.replace(settings["learner"], **numbers)}
    if "zeta" in settings:
        changes["zeta"] = ["auto", 0.3, 2.0][random.integers(3)]
    return case.cls(**settings | changes)


def in_state_of(source, model):
    """Return a model with one's settings and the other's state, by way of the stored form."""
    function, (version, kind, _, state, notes), _ = source.__reduce__()
    rate = {name: np.zeros(1) for name in model._stored_state() if name.startswith("mean_error")}
    if "zeta" in model.settings:
        state = rate | {k: v for k, v in state.items() if k in rate or "mean_error" not in k}
    return function(version, kind, dict(model.settings), state, notes)


class Simulation:
    """A bank, and a separate model for each copy, to which the same random things happen."""

    def __init__(self, case, seed, folder):
        self.case, self.folder = case, folder
        self.random = random = np.random.default_rng(seed)
        self.options = {"delay": int(random.choice([0, 0, 2])), "on_missing": "skip"}
        self.models = [case.model(**self.options) for _ in range(COPIES)]
        if seed % 2:
            self.models = [varied(case, random, **self.options) for _ in range(COPIES)]
        self.bank = ff.Bank(self.models)
        self.data, self.row = tables(case, 400, COPIES, seed), 0

    def mask(self, *rows):
        share = self.random.choice([0.0, 0.1, 0.5, 0.95, 1.0, 1.0])
        return self.random.random((*rows, len(self.models))) < share

    def rows(self, count):
        """Return a mask, weights and tables, which hold NaN wherever they must not be read."""
        copies, where = len(self.models), self.mask(count)
        data = [table[self.row : self.row + count, :copies].copy() for table in self.data]
        self.row += count
        weights = self.random.choice([0.0, 0.5, 1.0, 2.0], (count, copies))
        if self.random.random() < 0.6:
            weights[:] = weights[:, :1]
        for table in data:
            table[~where | (self.random.random(where.shape) < self.random.choice([0, 0.05]))] = (
                np.nan
            )
        return where, np.where(where, weights, np.nan), data

    def check(self, predictions, where, weights, data):
        assert np.isnan(predictions[~where]).all()
        for copy, model in enumerate(self.models):
            own = where[:, copy]
            result = model.run(*streams.part(of_copies(data, copy), own), weight=weights[own, copy])
            assert_allclose(predictions[own, copy], result.predictions, ROUNDING, ROUNDING)

    def step(self):
        where, weights, data = self.rows(4)
        ticks = zip(where, weights, *data, strict=True)
        predictions = [self.bank.step(*row, weight=w, where=mask) for mask, w, *row in ticks]
        self.check(np.array(predictions), where, weights, data)

    def run(self):
        where, weights, data = self.rows(self.random.integers(1, 15))
        threads = int(self.random.integers(1, 4))
        result = self.bank.run(*data, weight=weights, where=where, threads=threads)
        assert np.isnan(result.losses[~where]).all()
        self.check(result.predictions, where, weights, data)

    def reset(self):
        self.bank.reset(where=(where := self.mask()))
        for copy in np.flatnonzero(where):
            self.models[copy].reset()

    def reset_to(self):
        prior = varied(self.case, self.random, **self.options)
        prior.run(*self.case.data(self.random.integers(1, 60)))
        self.bank.reset(where=(places := np.flatnonzero(self.mask())), to=prior)
        for copy in places:
            self.models[copy] = in_state_of(prior, self.models[copy])

    def take(self):
        places = self.random.integers(len(self.models), size=self.random.integers(8, COPIES + 1))
        self.bank, self.models = self.bank.take(places), [self.models[k].copy() for k in places]

    def change_one(self):
        copy, data = self.random.integers(len(self.models)), self.case.data(3)
        assert_same_result(self.bank[copy].run(*data), self.models[copy].run(*data), ROUNDING)

    def save(self):
        self.bank.save(self.folder / "bank.flh")
        self.bank = ff.load(self.folder / "bank.flh")

    def pickle(self):
        self.bank = pickle.loads(pickle.dumps(self.bank))


@in_either_form
@pytest.mark.parametrize("seed", range(4))
def test_any_sequence_of_events_agrees_with_separate_models(case, seed, tmp_path):
    world = Simulation(case, seed, tmp_path)
    events = [world.step, world.run] * 3 + [world.reset, world.reset_to, world.take]
    for event in world.random.choice([*events, world.change_one, world.save, world.pickle], 24):
        event()
    assert world.bank.in_lanes == (case in IN_LANES.values())
    assert [own.settings for own in world.bank] == [own.settings for own in world.models]
    assert_same_copies(world.bank, world.models, ROUNDING)
    assert_allclose(world.bank.coef, [own.coef for own in world.models], ROUNDING, ROUNDING)
    assert_allclose(world.bank.window, [own.window for own in world.models], ROUNDING)


@in_lanes
@pytest.mark.parametrize("delay", [0, 2])
@pytest.mark.parametrize("share", [0.3, 0.97])
def test_a_copys_bits_do_not_depend_on_the_rows_that_others_get(case, delay, share):
    """Alone it follows the clock. Among others it is played in place, or gathered."""
    random = np.random.default_rng(0)
    data, weights = tables(case, 70, 21), cell_weights(70, 21)
    where, models = (
        random.random((70, 21)) < share,
        [varied(case, random, delay=delay) for _ in range(21)],
    )
    whole, ticking = ff.Bank(models), ff.Bank(models)
    result = whole.run(*data, weight=weights, where=where, threads=2, record="coef")
    ticks = zip(where, weights, *data, strict=True)
    stepped = [ticking.step(*row, weight=w, where=mask) for mask, w, *row in ticks]
    assert_array_equal(stepped, result.predictions)
    for copy in (0, 9, 20):
        own, alone = where[:, copy], ff.Bank([models[copy]])
        rows = streams.part(of_copies(data, [copy]), own)
        expected = alone.run(*rows, weight=weights[own][:, [copy]], record="coef")
        for name in ("predictions", "losses", "coef"):
            assert_array_equal(getattr(result, name)[own, copy], getattr(expected, name)[:, 0])
        assert_same_state(whole[copy], alone[0])


@pytest.mark.parametrize("dim", range(1, 12))
@pytest.mark.parametrize("options", [{}, {"forget": 0.9, "clip": 0.3}])
def test_a_lone_ridge_among_many_has_the_bits_of_one_alone(dim, options):
    """Whole blocks take a round of their own, and a bank of one copy takes the general one."""
    random, copies = np.random.default_rng(dim), 531
    model = ff.Single(ff.Ridge(**options), SQUARED, dim, delay=dim % 3)
    X, Y = random.normal(size=(30, copies, dim)), random.normal(size=(30, copies))
    where = random.random(Y.shape) < np.linspace(0.1, 1.5, copies)
    X[~where], Y[~where] = np.inf, np.nan
    bank = ff.Bank(model, copies)
    stepped = np.array([bank.step(x, y, where=w) for x, y, w in zip(X, Y, where, strict=True)])
    assert_array_equal(np.isnan(stepped), ~where)
    for copy in (1, 254, 257, 515, 530):
        own, alone = where[:, copy], ff.Bank(model, 1)
        expected = alone.run(X[own][:, [copy]], Y[own][:, [copy]]).predictions
        assert_array_equal(stepped[own, copy], expected[:, 0])
        assert_same_state(bank[copy], alone[0])


@pytest.mark.parametrize("share", [0.5, 1.0])
def test_a_lone_ridge_that_fails_holds_up_no_other(share):
    random, failing = np.random.default_rng(0), [5, 300]
    model = ff.Single(ff.Ridge(reg=1e-30), SQUARED, 1)
    X, Y = random.normal(size=(2, 12, 531))
    where, weights = random.random(Y.shape) < share, np.ones(Y.shape)
    where[:2, failing] = True
    expected = ff.Bank(model, 531).run(X, Y, where=where).predictions
    # The slope becomes 5e59, and the next loss 2.5e179.
    X[0, failing], Y[0, failing], weights[0, failing] = 1e-30, 1e30, 1e30
    X[1, failing], expected[1:, failing] = 1e30, np.nan
    with pytest.raises(FloatingPointError) as raised:
        ff.Bank(model, 531).run(X, Y, weight=weights, where=where)
    assert raised.value.copies == failing
    assert_array_equal(raised.value.result.predictions, expected)


@in_either_form
def test_records_show_a_copy_that_gets_no_row_as_it_stands(case):
    data, where = tables(case, 12, 3), np.ones((12, 3), bool)
    where[4:9, 1] = False
    result = ff.Bank(case.model(), 3).run(*data, where=where, record=("coef", "window"))
    model = case.model()
    model.run(*streams.part(of_copies(data, 1), slice(4)))
    assert_allclose(result.coef[4:10, 1], [model.coef] * 6, ROUNDING, ROUNDING)
    assert_allclose(result.window[4:10, 1], model.window, ROUNDING)


@pytest.mark.parametrize("lockstep", [False, True])
@pytest.mark.parametrize("schedule", ["Single", "AFLH"])
def test_a_diverged_copy_can_be_left_out_or_reset_alone(schedule, lockstep):
    case = composed(schedule, ff.OGD(step=0.3), SQUARED, 2)
    X, Y = tables(case, 60, 11)
    bank, sound = (ff.Bank(case.model(), 11, lockstep=lockstep) for _ in range(2))
    expected, others = sound.run(X, Y).predictions, np.arange(11) != 3
    X[20:40, 3] *= 1e25
    with pytest.raises(FloatingPointError) as raised:
        bank.run(X[:40], Y[:40])
    assert_array_equal(bank.step(X[40], Y[40], where=others)[others], expected[40, others])
    bank.reset(where=raised.value.copies)
    predictions = bank.run(X[41:], Y[41:]).predictions
    assert_array_equal(predictions[:, others], expected[41:, others])
    assert_allclose(predictions[:, 3], case.model().run(X[41:, 3], Y[41:, 3]).predictions, 0, 1e-9)
