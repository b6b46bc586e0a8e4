"""What the command writes reads back exactly, and runs as no formula."""

import csv

import numpy as np
from numpy.testing import assert_array_equal

from fastflh._cli.files import write_csv


def test_output_is_exact_and_holds_no_formula(tmp_path):
    cells = ["=1+1", " @SUM(A1)", "-2+3", "\t+x", "a;=1", "-2.5", 'é, "q"', "a\rb"]
    values = np.array([0.1 + 0.2, 1e-300, -1 / 3, 1e22, 5.0, np.nan, 0.0, 1.0])
    with (tmp_path / "out.csv").open("wb") as file:
        write_csv(file, [["=name"], ["y"]], [])
        write_csv(file, [cells], [values])
    with (tmp_path / "out.csv").open(encoding="utf-8", newline="") as file:
        texts, written = zip(*csv.reader(file), strict=True)
    assert texts == (
        *("'=name", "'=1+1", "' @SUM(A1)", "'-2+3", "'\t'+x", "a;'=1", "-2.5", 'é, "q"', "a\nb"),
    )
    assert_array_equal([float(cell or "nan") for cell in written[1:]], values)
