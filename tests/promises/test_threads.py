"""Threads that share a model or a row. Without the GIL, a race here would crash the process."""

import concurrent.futures
import contextlib

import numpy as np
import pytest

import fastflh as ff

pytestmark = pytest.mark.engine
TIMES = 3000


def race(*calls):
    """Make each call many times, in a thread of its own. Return the set of each one's answers."""

    def repeat(call):
        answers = set()
        for _ in range(TIMES):
            try:
                answers.add(call())
            except RuntimeError as error:
                if "busy" not in str(error):
                    raise
        return answers

    with concurrent.futures.ThreadPoolExecutor(len(calls)) as executor:
        return list(executor.map(repeat, calls))


def mean(dim=1):
    return ff.Single(ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), dim)


def test_a_model_can_be_read_while_another_thread_resets_it():
    model = mean()
    _, steps, rounds = race(model.reset, lambda: model.step(4.0), lambda: model.rounds)
    assert steps <= {0.0, 4.0}
    assert 0 <= min(rounds) <= max(rounds) <= TIMES


def test_a_bank_can_be_used_while_another_thread_resets_it():
    bank = ff.Bank(mean(), 3, lockstep=True)
    _, steps, counts = race(bank.reset, lambda: tuple(bank.step(np.ones(3))), lambda: len(bank))
    assert steps <= {(0, 0, 0), (1, 1, 1)}
    assert counts == {3}


def test_a_list_that_another_thread_changes_is_read_whole_or_refused():
    model, row = mean(8), [1.0] * 8

    def refill():
        row.clear()
        row.extend(np.full(8, 2.0).tolist())  # New floats, which the next `clear` frees.

    def learn():
        with contextlib.suppress(ValueError):
            model.update(row)

    race(refill, learn)
    model.update(row)
    assert len(set(model.predict())) == 1
    assert 1 <= model.predict()[0] <= 2
