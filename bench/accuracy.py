"""Print the accuracy table of docs/choosing.md: our error over that of a filter tuned in hindsight.

FOLDER holds any of the real streams, as NAME.csv with the label in a column `y`. A column `time` is
left out, and all others are features. Simulated streams are always run.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import tuned

import fastflh as ff

REAL = {
    "linear": [
        *("air_quality", "beijing_pm25", "bike_hourly", "brent", "electric_load"),
        *("ff_energy_beta", "france_load_experts", "hf_quotes", "istanbul", "nile", "sru"),
        *("sunspots_monthly", "vix", "well_log"),
    ],
    "logistic": ["elec2", "noaa_weather"],
    "kernel": ["santafe_laser"],
}
LAGS = 6  # A lone series is given to the kernel models as a function of its past.
MODELS = {"linear": ff.Regressor, "logistic": ff.Classifier, "kernel": ff.KernelRegressor}


def simulated(seed, rounds=20_000, dim=8):
    rng = np.random.default_rng(seed)
    u = np.arange(1, rounds + 1)[:, None] / rounds
    doppler = 3 * np.sqrt(u * (1 - u)) * np.sin(2.1 * np.pi / (u + 0.05))
    paths = {
        "still": rng.normal(size=dim),
        "jumps": rng.normal(size=(rounds, dim))[np.cumsum(rng.random(rounds) < 1e-3)],
        "walk": np.cumsum(0.02 * rng.normal(size=(rounds, dim)), axis=0),
        "doppler": doppler * rng.normal(size=dim),
    }
    for name, coef in paths.items():
        x = rng.normal(size=(rounds, dim))
        yield name, x, (x * coef).sum(axis=1) + 0.5 * rng.normal(size=rounds)


def hard(seed):
    """Streams that favour a plain filter: each is short, or has changes of 50 to 500 noises."""
    rng = np.random.default_rng(seed)
    x, noise, regime = rng.normal(size=(6000, 5)), rng.normal(size=6000), np.arange(6000) // 500
    coef, is_rare = rng.normal(size=(12, 5)), rng.random(6000) < 0.003
    yield "300 clean rows", x[:300], x[:300] @ coef[0] + 0.05 * noise[:300]
    yield "clean jumps", x, (x * coef[regime]).sum(axis=1) + 0.01 * noise
    yield "clean steps", x[:, :0], coef[regime, 0] + 0.01 * noise
    yield "rare large effect", np.c_[x, is_rare], x @ coef[0] + 50 * is_rare + noise


def real(folder, kind):
    for path in (folder / f"{name}.csv" for name in REAL[kind]) if folder else ():
        if not path.exists():
            print(f"({path} is missing)")
            continue
        table = pd.read_csv(path).drop(columns="time", errors="ignore")
        y, x = table.pop("y").to_numpy(float), table.to_numpy(float)
        if kind == "kernel":
            x, y = np.lib.stride_tricks.sliding_window_view(y[:-1], LAGS), y[LAGS:]
        yield path.stem, x, y


def our_errors(kind, x, y):
    """Return the error at each delay, and that of coef . x + intercept alone at no delay."""
    cls, data = (MODELS[kind], (x, y)) if x.shape[1] else (ff.Tracker, (y,))
    results = [cls(delay=delay).run(*data, record="coef") for delay in tuned.DELAYS]
    first = results[0]
    linear = (first.coef * x).sum(axis=1) + first.intercept if x.shape[1] else first.coef[:, 0]
    predictions = [result.predictions for result in results]
    if kind == "logistic":
        return [tuned.log_loss(p, y) for p in (*predictions, tuned.sigmoid(linear))]
    return [tuned.squared_error(p, y) for p in (*predictions, linear)]


def report(title, kind, streams):
    print(f"\n| {title} | Rows | Features | Ratio | With `delay=5` | Without the remainder |")
    print("|---|--:|--:|--:|--:|--:|")
    ratios = []
    for name, x, y in streams:
        best = getattr(tuned, kind)(x, y)
        ratios.append(our_errors(kind, x, y) / np.append(best, best[0]))
        print(f"| {name} | {len(y):,} | {x.shape[1]} | {cells(ratios[-1])} |", flush=True)
    if len(ratios) > 1:
        print(f"| **geometric mean** | | | {cells(np.exp(np.log(ratios).mean(axis=0)))} |")


def cells(ratios):
    return " | ".join(f"{ratio:.2f}" for ratio in ratios)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", metavar="FOLDER")
    parser.add_argument("--seed", type=int, default=0, help="of the simulated streams")
    options = parser.parse_args()
    report("Linear", "linear", [*simulated(options.seed), *real(options.folder, "linear")])
    report("Binary", "logistic", real(options.folder, "logistic"))
    report("Nonlinear", "kernel", real(options.folder, "kernel"))
    report("Hard", "linear", hard(options.seed))
