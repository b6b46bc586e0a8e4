"""Draw the manual's pictures into this folder."""

import functools
import re
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import fastflh as ff
from fastflh import plot

DOCS = Path(__file__).parent


@functools.cache
def names_on(page):
    """Run the code on a page of the manual, and return what it defines."""
    names, text = {}, (DOCS / page).read_text("utf-8")
    exec("".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)
    return names


def nile(figure):
    flow, years = ff.datasets.nile(), np.arange(1871, 1971)
    model = ff.FLH(ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1)
    result = model.run(flow, record="weights")

    left, right = figure.subplots(1, 2)
    plot.predictions(result, flow, time=years, ax=left)
    left.set(title="The Nile's yearly flow, and FLH's forecast", xlabel="year", ylim=(400, 1450))
    plot.weights(result, time=years, ax=right)
    right.set(title="The weight moves to experts born near 1899", xlabel="year")


def relation(figure):
    rng = np.random.default_rng(0)
    index = 4000 + 20 * rng.normal(size=2000)
    ratio = np.where(np.arange(2000) < 1200, 0.5, 0.8)
    price = 90 + ratio * (index - 4000) + 4 * rng.normal(size=2000)
    result = ff.Regressor().run(index, price, record=("coef", "window"))

    left, right = figure.subplots(1, 2)
    plot.coefficients(result, names=["estimate"], ax=left)
    left.plot(ratio, "--", color="0.3", linewidth=1, label="true ratio")
    left.set(title="The coefficient follows the change", ylim=(0.4, 0.9))
    left.legend()
    right.plot(result.window)
    right.set(title="The history in use drops, and grows again", xlabel="round", ylabel="window")


def forecast(figure):
    hours = np.arange(24 * 60)
    noise = np.random.default_rng(1).normal(size=len(hours))
    load = 50 + 10 * np.sin(2 * np.pi * hours / 24) + 2 * noise
    tracker = ff.Tracker(season=24, horizon=48, intervals=True)
    tracker.run(load[:-96])
    result = tracker.run(load[-96:], level=0.8)

    axes = figure.subplots()
    future = tracker.forecast(level=0.8)
    plot.predictions(result, load[-96:], forecast=future, time=hours[-96:], ax=axes)
    axes.set(title="Predictions and a forecast, with 80% intervals", xlabel="hour", ylabel="load")


def regret(figure):
    example = names_on("own-algorithm.md")
    sample, axes = example["sample"], figure.subplots()
    for name, predictions in example["entries"].items():
        axes.plot(ff.regret.dynamic(predictions, sample.path, sample.y), label=name)
    axes.set(title="A running median on a stream with four jumps", xlabel="round")
    axes.set(ylabel="dynamic regret (logarithmic)", yscale="log")
    axes.legend()


def market_maker(figure):
    axes = figure.subplots()
    for name, earned in names_on("simulation.md")["earned"].items():
        axes.plot(earned, label=name, linewidth=1)
    axes.set(title="Demand rises at tick 300", xlabel="tick", ylabel="earnings per customer")
    axes.legend()


def bandit(figure):
    axes = figure.subplots()
    for name, regret in names_on("simulation.md")["regrets"].items():
        axes.plot(regret, label=name)
    axes.set(title="The rewards change at tick 300", xlabel="tick", ylabel="cumulative regret")
    axes.legend()


if __name__ == "__main__":
    for draw in (nile, relation, forecast, regret, market_maker, bandit):
        figure = Figure(figsize=(10, 3.4), layout="constrained")
        draw(figure)
        figure.savefig(DOCS / f"{draw.__name__}.png", dpi=100)
