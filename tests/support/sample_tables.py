"""A small clean table, ways to respell it, and what the command's reader makes of a file."""

import datetime
import io
import zipfile
from types import SimpleNamespace

import numpy as np
from numpy.testing import assert_array_equal

from fastflh._cli.files import Settings, TableStream, open_table

DAYS = [datetime.date(2024, 1, 10) + datetime.timedelta(days) for days in range(30)]
X = [[1000.25 + 7 * row, -0.5 * (row % 5)] for row in range(30)]
Y = [row % 7 + 0.125 for row in range(30)]
ROWS = [[day.isoformat(), *map(str, [*x, y])] for day, x, y in zip(DAYS, X, Y, strict=True)]
HEADER = ["date", "load", "wind speed", "y"]


def text(rows=ROWS, header=HEADER, separator=",", cell=str):
    return "".join(separator.join(map(cell, row)) + "\n" for row in [header, *rows] if row)


def changed(row, column, cell):
    rows = [list(each) for each in ROWS]
    rows[row][column] = cell
    return text(rows)


def respelled(spelling, days=DAYS):
    return text([[f'"{spelling(day)}"', *row[1:]] for day, row in zip(days, ROWS, strict=False)])


CLEAN = text()


def read_path(path, target="y", **options):
    settings = Settings(target=target, **options)
    with open_table(str(path), settings) as table:
        stream = TableStream(table, settings)
        batches = list(stream)
    return SimpleNamespace(
        X=np.concatenate([batch.features for batch in batches]),
        y=np.concatenate([batch.labels for batch in batches]),
        times=[time for batch in batches for time in batch.times],
        features=[table.labels[column] for column in stream.roles.features],
        left_out={table.labels[column]: why for column, why in stream.roles.left_out.items()},
        kept=[row for batch in batches for row in batch.kept.tolist()],
        keys=[list(stream.keys)[number] for batch in batches for number in batch.series],
        notes="\n".join(table.notes),
    )


def assert_clean(data):
    assert_array_equal(data.X, X)
    assert_array_equal(data.y, Y)
    assert data.times == [day.isoformat() for day in DAYS]


def german(cell):
    return cell.replace(".", ",")


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()
