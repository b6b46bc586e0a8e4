"""Tracker on the M3 competition's series, whole and cut short, against statsforecast's methods.

It prints the table in docs/accuracy.md. FOLDER holds m3.csv.gz, which has no header. Each line has
a series' name, its period, the horizon h and then its values, of which the last h are held out.

Errors are in units of the whole history's mean change over one season. MASE is the mean absolute
error. MSIS is the mean of the 95% band's width, capped at 200, plus 40 times the distance of a
miss. A series is strongly seasonal if it changes 1.5 times as much over half a season.
"""

import argparse
import gzip
from pathlib import Path

import numpy as np
from timing import print_header, print_row

import fastflh as ff

SEASONS = {"yearly": 1, "quarterly": 4, "monthly": 12}
LEVEL, WIDEST = 0.95, 200
RIVALS = "Theta", "AutoETS", "SeasonalNaive"
# By the period, the number of last values given (0 for all), the stride through the series, and
# whether only the strongly seasonal count: the rivals' MASE, and their MSIS. They are from `scores`
# and statsforecast 2.1.1, with `season_length` and otherwise the defaults.
SETS = {
    ("yearly", 0, 1, False): ((2.770, 2.695, 3.172), (42.75, 28.71, 39.98)),
    ("quarterly", 0, 1, False): ((1.123, 1.143, 1.425), (12.54, 11.26, 11.91)),
    ("monthly", 0, 1, False): ((0.861, 0.863, 1.146), (7.87, 6.83, 8.60)),
    ("yearly", 10, 1, False): ((2.803, 2.970, 3.172), (46.97, 35.94, 36.95)),
    ("quarterly", 12, 1, False): ((1.304, 1.291, 1.425), (14.47, 14.08, 12.10)),
    ("monthly", 36, 3, False): ((1.039, 0.945, 1.135), (8.91, 8.21, 8.53)),
    ("monthly", 18, 3, False): ((1.085, 1.071, 1.135), (9.75, 9.43, 8.41)),
    ("quarterly", 12, 1, True): ((2.246, 1.816, 1.643), (18.83, 16.27, 13.84)),
    ("monthly", 18, 3, True): ((2.171, 2.089, 0.931), (16.10, 19.63, 7.74)),
}


def scores(lines, period, last, stride, is_seasonal):
    """Return Tracker's MASE, its MSIS, and the share of values inside their bands."""
    season, found = SEASONS[period], []
    for _, _, horizon, *values in [line for line in lines if line[1] == period][::stride]:
        past, future = np.split(np.array(values, float), [-int(horizon)])
        unit = mean_change(past, season)
        if is_seasonal and mean_change(past, season // 2) < 1.5 * unit:
            continue
        model = ff.Tracker(season=season, horizon=len(future), intervals=True)
        model.run(past[-last:])
        path = model.forecast(LEVEL)
        miss = np.maximum(path.low - future, 0) + np.maximum(future - path.high, 0)
        score = np.minimum((path.high - path.low) / unit, WIDEST) + 2 / (1 - LEVEL) * miss / unit
        found.append([np.abs(path.predictions - future) / unit, score, miss == 0])
    return np.mean(found, axis=(0, 2))


def mean_change(y, lag):
    return np.abs(y[lag:] - y[:-lag]).mean()


def beside_best(ours, rivals, digits):
    best, name = min(zip(rivals, RIVALS, strict=True))
    return f"{ours:.{digits}f}", f"{best:.{digits}f} {name}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    with gzip.open(parser.parse_args().folder / "m3.csv.gz", "rt") as file:
        lines = [line.split(",") for line in file]
    print_header("Series", "Values", "MASE", "Best rival", "MSIS", "Best rival", "Cover")
    for (period, last, stride, is_seasonal), (errors, bands) in SETS.items():
        error, band, cover = scores(lines, period, last, stride, is_seasonal)
        print_row(
            period + ", strongly seasonal" * is_seasonal, last or "all",
            *beside_best(error, errors, 3), *beside_best(band, bands, 1), f"{cover:.0%}",
        )  # fmt: skip


if __name__ == "__main__":
    main()
