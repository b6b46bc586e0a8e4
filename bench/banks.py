"""Print the figures of docs/banks.md. Name sections to run only those.

Run it with one BLAS thread, and with nothing else running.
"""

import runpy
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numba
import numpy as np
import pandas as pd
import textbook
from many import PATHS, panel_and_model, shared_and_separate
from timing import run_sections, seconds, side_by_side

import fastflh as ff

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "hedging_paths.py"))
FEE, IMPACT, REG, ZETA = (EXAMPLE[name] for name in ("FEE", "IMPACT", "REG", "ZETA"))


def report(name, cells, ours, theirs, **options):
    our_time, their_time, ratio = side_by_side(ours, theirs, **options)
    print(
        f"{name:48}{our_time / cells * 1e9:8,.1f} ns against{their_time / cells * 1e9:8,.1f}:"
        f" {ratio:.2f} times the time, {1 / ratio:.1f} times the speed"
    )


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-8)


def against_numba():
    """A bank in lockstep on one thread, against numba path by path, per copy and row."""
    for paths in PATHS:
        by_hand = paths.numba_runner()
        for name, feed in (("run", paths.runner()), ("step", paths.stepper())):
            assert_close(feed(), np.stack(by_hand(), axis=1))
            report(f"{paths}: {name}", paths.cells, feed, by_hand)


def against_separate_copies():
    """`step` in lockstep, against `step` on a bank of separate copies."""
    for paths in PATHS:
        report(str(paths), paths.cells, paths.stepper(), paths.stepper(lockstep=False))


def threads():
    """`run` of 4,000 copies on two threads, against one."""
    for paths in PATHS:
        paths = paths._replace(copies=4_000, rounds=1_000)
        report(str(paths), paths.cells, paths.runner(2), paths.runner(1), clock=time.perf_counter)


def cache():
    """A tick of 10,000 copies against ten ticks of 1,000, after 1,000 rounds."""

    def ticker(paths, copies):
        paths = paths._replace(copies=copies, rounds=100_000 // copies)
        bank, data = paths.bank(), paths.data()
        for _ in range(1_000 // paths.rounds):
            bank.run(*data)
        return lambda: [bank.step(*tick) for tick in zip(*data, strict=True)]

    for paths in PATHS:
        report(str(paths), 100_000, ticker(paths, 10_000), ticker(paths, 1_000))


def memory():
    """100,000 copies of AFLH over OGD."""
    paths = PATHS[0]._replace(copies=100_000)
    print(f"built in {min(seconds(paths.bank) for _ in range(5)) * 1e3:.1f} ms")
    tracemalloc.start()
    bank = paths.bank()
    for _ in range(1_000):
        bank.update(np.ones(paths.copies))
    held, experts = tracemalloc.get_traced_memory()[0] / paths.copies, len(bank[0].experts())
    tracemalloc.stop()
    print(f"after 1,000 rounds, {held:.0f} bytes a copy for {experts} experts of 24 bytes each")


def shared_features():
    """36 ridge targets on one X at d = 8, against a run for each."""
    for kind in (ff.AFLH, ff.Single):
        shared, separate = shared_and_separate(kind, 20_000)
        assert_close(shared(), np.stack(separate(), axis=1))
        report(kind.__name__, 20_000 * 36, shared, separate)


def panel():
    """A million rows of 1,000 interleaved keys, against one Regressor on the same rows."""
    for name, column in {
        "integers": np.asarray,
        "text, in pandas": lambda keys: pd.Series(keys).map("key {}".format),
    }.items():
        report(name, 1_000_000, *panel_and_model(1_000_000, 1_000, column))


@numba.njit(fastmath=True, error_model="numpy")
def traded(hedge, held, ratio, index, own):
    """Return the index's and the stock's returns, and the day's profit, as the example has them."""
    index -= IMPACT * (hedge - held)
    stock = ratio * index + own
    return index, stock, stock - hedge * index - FEE * abs(hedge - held)


@numba.njit(fastmath=True, error_model="numpy")
def aflh_profits(ratios, index_returns, own_returns):
    """The tables have a row for each path."""
    profit = np.zeros(len(ratios))
    coef, mass, weight = np.zeros((3, textbook.AFLH_ROOM))
    born, slot = np.zeros(textbook.AFLH_ROOM, np.int64), np.arange(textbook.AFLH_ROOM)
    for path in range(len(ratios)):
        live, held = 0, 0.0
        for day in range(ratios.shape[1]):
            coef[slot[live]], mass[slot[live]] = 0.0, REG
            live, hedge = textbook.admit(day + 1, True, weight, born, slot, live), 0.0
            for i in range(live):
                hedge += weight[i] * coef[slot[i]]
            at = path, day
            x, y, gain = traded(hedge, held, ratios[at], index_returns[at], own_returns[at])
            profit[path], held = profit[path] + gain, hedge
            for i in range(live):
                miss = y - coef[slot[i]] * x
                weight[i] *= np.exp(-ZETA * miss * miss)
                mass[slot[i]] += x * x
                coef[slot[i]] += x * miss / mass[slot[i]]
    return profit


@numba.njit(fastmath=True, error_model="numpy")
def rls_profits(forget, ratios, index_returns, own_returns):
    profit = np.zeros(len(ratios))
    for path in range(len(ratios)):
        hedge, held, mass = 0.0, 0.0, REG
        for day in range(ratios.shape[1]):
            at = path, day
            x, y, gain = traded(hedge, held, ratios[at], index_returns[at], own_returns[at])
            profit[path], held, mass = profit[path] + gain, hedge, forget * mass + x * x
            hedge += x * (y - hedge * x) / mass
    return profit


@numba.njit(fastmath=True, error_model="numpy")
def bank_profits(bank, ratios, index_returns, own_returns):
    """The tables have a row for each day. Return a status too."""
    n = ratios.shape[1]
    profit, hedge, held, x, y = np.zeros((5, n))
    for day in range(len(ratios)):
        status = bank.coef(bank.state, hedge.ctypes, n)
        for path in range(n):
            at = day, path
            x[path], y[path], gain = traded(
                hedge[path], held[path], ratios[at], index_returns[at], own_returns[at]
            )
            profit[path], held[path] = profit[path] + gain, hedge[path]
        status = status or bank.update(bank.state, x.ctypes, n, y.ctypes, n, 1.0)
        if status != ff.Status.OK:
            break
    return status, profit


def hedging():
    """The example's simulation, against the same in plain numba, per path and day."""

    def by_pointers(model):
        pointers = ff.Bank(model, len(by_path[0]), lockstep=True).ctypes
        status, profit = bank_profits(pointers, *by_day)
        pointers.check(status)
        return profit

    by_day = EXAMPLE["market"]()
    by_path = [table.T.copy() for table in by_day]
    for name, by_hand in {"AFLH": aflh_profits, "forget=0.98": partial(rls_profits, 0.98)}.items():
        model, theirs = EXAMPLE["SETTINGS"][name], partial(by_hand, *by_path)
        for loop, ours in {
            "numpy": partial(EXAMPLE["profits"], model, *by_day),
            "numba": partial(by_pointers, model),
        }.items():
            assert_close(ours(), theirs())
            report(f"{name}, a bank in a {loop} loop", by_day[0].size, ours, theirs)


if __name__ == "__main__":
    sections = [against_numba, against_separate_copies, threads, cache, memory]
    run_sections(__doc__, [*sections, shared_features, panel, hedging])
