"""Tracker's forecasts of seasonal series against statsforecast's AutoETS and river's HoltWinters.

It prints the table in docs/accuracy.md. FOLDER holds the series as NAME.csv, with the values in a
column `y`. statsforecast pins pandas, so run this in an environment of its own:

    python3 -m venv rival && rival/bin/pip install . statsforecast river
    rival/bin/python bench/seasons.py FOLDER

The rivals choose their settings on the first half of a series. Errors are over all 24 steps of the
forecasts from 500 origins in the second half.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from river import time_series
from statsforecast.models import AutoETS
from timing import print_header, print_row

import fastflh as ff

SEASONS = {
    "bike_hourly": 24,
    "beijing_pm25": 24,
    "air_quality": 24,
    "electric_load": 52,
    "france_load_experts": 7,
}
ROWS, HORIZON, ORIGINS = 20_000, 24, 500


def tracker(y, season, origins):
    model, paths = ff.Tracker(season=season, horizon=HORIZON), []
    for start, stop in itertools.pairwise([0, *origins]):
        model.run(y[start:stop])
        paths.append(model.forecast().predictions)
    return paths


def auto_ets(y, season, origins):
    model = AutoETS(season_length=season).fit(y[: len(y) // 2])
    return [model.forward(y[:origin], HORIZON)["mean"] for origin in origins]


def holt_winters(y, season, origins):
    def paths(gains, origins):
        model, found = time_series.HoltWinters(*gains, seasonality=season), []
        for start, stop in itertools.pairwise([0, *origins]):
            for value in y[start:stop].tolist():
                model.learn_one(value)
            found.append(model.forecast(HORIZON))
        return found

    early = origins_in(2 * season, len(y) // 2)
    grid = itertools.product((0.02, 0.2, 0.5, 0.9), (0.0001, 0.01), (0.05, 0.2, 0.5))
    return paths(min(grid, key=lambda gains: error(paths(gains, early), y, early)), origins)


def origins_in(start, stop):
    return np.unique(np.linspace(start, stop - HORIZON, ORIGINS).astype(int))


def error(paths, y, origins):
    return np.mean((np.array(paths) - y[origins[:, None] + np.arange(HORIZON)]) ** 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    folder = parser.parse_args().folder
    print_header("Series", "Season", "Over AutoETS", "Over HoltWinters")
    for name, season in SEASONS.items():
        y = pd.read_csv(folder / f"{name}.csv")["y"].to_numpy(float)[:ROWS]
        origins, methods = origins_in(len(y) // 2, len(y)), (tracker, auto_ets, holt_winters)
        ours, *rivals = (error(method(y, season, origins), y, origins) for method in methods)
        print_row(name, season, *(f"{ours / rival:.2f}" for rival in rivals))


if __name__ == "__main__":
    main()
