"""Print the ready-made models' errors for docs/accuracy.md, most over the best plain filter's.

FOLDER holds any of the real streams, as NAME.csv with the label in a column `y`. A column `time` is
left out, and all others are features. Simulated streams are always run.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import tuned
from scipy.signal import lfilter
from timing import print_header, print_row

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
ROWS, DELAYS = 20_000, (0, 5, 24)
LAGS = 6  # A lone series is given to the kernel models as a function of its past.
MODELS = {"linear": ff.Regressor, "logistic": ff.Classifier, "kernel": ff.KernelRegressor}


def simulated(seed, rounds=ROWS, dim=8):
    rng = np.random.default_rng(seed)
    u = np.arange(1, rounds + 1)[:, None] / rounds
    doppler = 3 * np.sqrt(u * (1 - u)) * np.sin(2.1 * np.pi / (u + 0.05))
    paths = {
        "stationary": rng.normal(size=dim),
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


def ratio(kind, x, y, delay):
    """Return our error over the best filter's, or NaN if the start would decide it."""
    if len(y) // 10 < delay + 5:
        return np.nan
    cls, data = (MODELS[kind], (x, y)) if x.shape[1] else (ff.Tracker, (y,))
    error = tuned.log_loss if kind == "logistic" else tuned.squared_error
    return error(cls(delay=delay).run(*data).predictions, y) / getattr(tuned, kind)(x, y, delay)


def report(title, kind, streams):
    print_header(title, "Rows", "Features", *(f"`delay={delay}`" for delay in DELAYS))
    ratios = []
    for name, x, y in streams:
        ratios.append([ratio(kind, x[:ROWS], y[:ROWS], delay) for delay in DELAYS])
        print_row(name, f"{len(y[:ROWS]):,}", x.shape[1], *cells(ratios[-1]))
    if len(ratios) > 1:
        print_row("**geometric mean**", "", "", *cells(np.exp(np.nanmean(np.log(ratios), axis=0))))


def cells(ratios):
    return ["" if np.isnan(each) else f"{each:.2f}" for each in ratios]


def forward_returns(seed):
    print_header("Horizon", "`Regressor` over predicting 0", "`Classifier` over a coin", labels=0)
    for horizon in (10, 50, 100):
        ratios = []
        for rng in np.random.default_rng(seed).spawn(10):
            x = rng.normal(size=(ROWS, 3))
            y = np.convolve(rng.normal(size=ROWS + horizon - 1), np.ones(horizon), "valid")
            value = ff.Regressor(delay=horizon - 1).run(x, y).predictions
            chance = ff.Classifier(delay=horizon - 1).run(x, y > 0).predictions
            against_zero = tuned.squared_error(value, y) / tuned.squared_error(0.0, y)
            ratios.append([against_zero, tuned.log_loss(chance, y > 0) / np.log(2)])
        print_row(horizon, *cells(np.mean(ratios, axis=0)))


def hedge_ratios(seed):
    print_header("Estimator", "RMS error of the hedge ratio")
    errors = {}
    for rng in np.random.default_rng(seed).spawn(10):
        x = rng.normal(size=(ROWS, 1)).cumsum(axis=0)
        y = 10 + 1.5 * x[:, 0] + lfilter([1], [1, -0.9], rng.normal(size=ROWS))
        paths = {
            "`Regressor()`": ff.Regressor().run(x, y, record="coef").coef,
            "`min_window=1000`": ff.Regressor(min_window=1000).run(x, y, record="coef").coef,
            "RLS forgetting at 0.999": tuned.forgetting_ridge(np.c_[x**0, x], y, 0.999, 1e-3),
        }
        for name, path in paths.items():
            errors.setdefault(name, []).append(tuned.squared_error(path[:, -1], np.full(ROWS, 1.5)))
    for name, squares in errors.items():
        print_row(name, f"{np.sqrt(np.mean(squares)):.3f}")


def holes(streams, seed):
    print_header("Stream", "2% of cells missing", "10%")
    for name, x, y in streams:
        if x.shape[1]:
            draws = np.random.default_rng(seed).random(x.shape)
            tables = (np.where(draws < share, np.nan, x) for share in (0, 0.02, 0.1))
            runs = (ff.Regressor(on_missing="impute").run(table, y) for table in tables)
            complete, *errors = (tuned.squared_error(run.predictions, y) for run in runs)
            print_row(name, *cells(np.divide(errors, complete)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", metavar="FOLDER")
    parser.add_argument("--seed", type=int, default=0, help="of the simulated streams")
    options = parser.parse_args()
    report("Linear", "linear", [*simulated(options.seed), *real(options.folder, "linear")])
    report("Binary", "logistic", real(options.folder, "logistic"))
    report("Nonlinear", "kernel", real(options.folder, "kernel"))
    report("Hard", "linear", hard(options.seed))
    forward_returns(options.seed)
    hedge_ratios(options.seed)
    holes(real(options.folder, "linear"), options.seed)
