"""A small stream as a file in the present folder, and `fastflh run` on it."""

import csv
from pathlib import Path

import numpy as np

from fastflh._cli import main

ROWS = 120
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(ROWS, 2)) * [1, 1e4] + [0, 1e6]
Y = np.where(np.arange(ROWS) < 60, 1, -1) * X[:, 0] + RANDOM.normal(size=ROWS) / 10 + 50
DAYS = (np.datetime64("2024-01-01") + np.arange(ROWS)).astype(str)
COLUMNS = {"day": DAYS, "a": X[:, 0], "b": X[:, 1], "y": Y}
TIMELESS = {name: COLUMNS[name] for name in "aby"}


def write(columns=COLUMNS, rows=slice(None)):
    cells = [np.asarray(column)[rows].tolist() for column in columns.values()]
    with Path("in.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*cells, strict=True)])


def output():
    with Path("out.csv").open(newline="", encoding="utf-8") as file:
        return {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}


def predictions(column="prediction"):
    return np.array([float(cell or "nan") for cell in output()[column]])


def command(options):
    return main(["run", "in.csv", "--target", "y", "--output", "out.csv", *options.split()])
