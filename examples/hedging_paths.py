"""Hedge a stock with an index on 10,000 paths, and compare four ways to learn the hedge ratio.

The true ratio drifts, and now and then jumps. The loop is closed: each change of the hedge costs a
fee and moves the index, whose next return is what the model then learns from.
"""

import numpy as np

import fastflh as ff

FEE, IMPACT, CARRY = 0.05, 0.05, 0.03  # like the returns, in percent of the position
REG, ZETA = 0.1, 5.0
TEXTBOOK = {"zeta": ZETA, "warm_start": False, "retire": "drop"}  # as in bench/hedging.py's loop

SETTINGS = {
    "AFLH": ff.AFLH(ff.Ridge(reg=REG), ff.SquaredError(), 1, **TEXTBOOK),
    **{
        f"forget={forget}": ff.Single(ff.Ridge(reg=REG, forget=forget), ff.SquaredError(), 1)
        for forget in (0.6, 0.98, 1.0)
    },
}


def market(days=500, paths=10_000, seed=0):
    """Return the true ratios, the index's returns and the stock's own, by day and path."""
    random, shape = np.random.default_rng(seed), (days, paths)
    moves = random.normal(size=shape) * np.where(random.random(shape) < 0.01, 1.0, 0.003)
    return 1.0 + moves.cumsum(axis=0), random.normal(size=shape), random.normal(CARRY, 0.3, shape)


def profits(model, ratios, index_returns, own_returns):
    """Return each path's profit."""
    paths = ratios.shape[1]
    bank = ff.Bank(model, paths)
    held, profit = np.zeros(paths), np.zeros(paths)
    for ratio, index, own in zip(ratios, index_returns, own_returns, strict=True):
        hedge = bank.coef[:, 0]
        sold, held = hedge - held, hedge
        index = index - IMPACT * sold
        stock = ratio * index + own
        profit += stock - hedge * index - FEE * np.abs(sold)
        bank.update(index, stock)
    return profit


def draw(outcomes, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 3.6), layout="constrained")
    axes = figure.subplots()
    edges = np.linspace(*np.percentile(list(outcomes.values()), [0.2, 99.8]), 70)
    for name, profit in outcomes.items():
        axes.hist(profit, edges, histtype="step", linewidth=1.5, label=name)
    axes.set(title="The profit of a hedged position", xlabel="percent", ylabel="paths")
    axes.legend()
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    prices = market()
    outcomes = {name: profits(model, *prices) for name, model in SETTINGS.items()}
    print(f"{'Profit':12}{'mean':>8}{'spread':>8}{'worst 5%':>10}")
    for name, profit in outcomes.items():
        print(f"{name:12}{profit.mean():8.1f}{profit.std():8.1f}{np.percentile(profit, 5):10.1f}")
    draw(outcomes, "hedging_paths.png")
    print("The distributions are in hedging_paths.png.")
