"""Time the closed loop of examples/hedging_paths.py against numba, for docs/benchmarks.md.

Each figure is a bank's speed-up over plain numba, path by path. All give the same profits.
"""

import runpy
from functools import partial
from pathlib import Path

import numba
import numpy as np
import textbook
from timing import print_header, print_row, time_ratio

import fastflh as ff

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "hedging_paths.py"))
FEE, IMPACT, REG, ZETA = (EXAMPLE[name] for name in ("FEE", "IMPACT", "REG", "ZETA"))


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
    """The tables have a row for each day."""
    n = ratios.shape[1]
    profit, held, x, y = np.zeros((4, n))
    for day in range(len(ratios)):
        hedge = bank.coef.ravel()
        for path in range(n):
            at = day, path
            x[path], y[path], gain = traded(
                hedge[path], held[path], ratios[at], index_returns[at], own_returns[at]
            )
            profit[path], held[path] = profit[path] + gain, hedge[path]
        bank.update(x, y)
    return profit


def main():
    def under_numba(model):
        return bank_profits(ff.Bank(model, len(by_path[0])), *by_day)

    by_day = EXAMPLE["market"]()
    by_path = [table.T.copy() for table in by_day]
    print_header("Model", "Bank under numpy", "Bank under numba")
    for name, by_hand in {"AFLH": aflh_profits, "forget=0.98": partial(rls_profits, 0.98)}.items():
        model, theirs = EXAMPLE["SETTINGS"][name], partial(by_hand, *by_path)
        loops = partial(EXAMPLE["profits"], model, *by_day), partial(under_numba, model)
        for ours in loops:
            np.testing.assert_allclose(ours(), theirs(), rtol=0, atol=1e-8)
        print_row(f"`{name}`", *(f"{time_ratio(theirs, ours):.1f}" for ours in loops))


if __name__ == "__main__":
    main()
