"""A `fastflh run --state` file of any version goes on from the row after its last."""

import csv
import dataclasses
import itertools
import json

import numpy as np
import pytest
import stored
from checkpoint_files import take_apart
from stored import files

from fastflh._cli.run.state import _FIELDS, Series, State


def table(content):
    header, *rows = csv.reader(content.decode("utf-8-sig").splitlines())
    return header, [row[:-1] for row in rows], [float(row[-1]) for row in rows]


@pytest.mark.parametrize(
    ("version", "name"),
    [
        *itertools.product(stored.VERSIONS, stored.COMMANDS),
        *itertools.product(stored.VERSIONS[2:], stored.TIMED_COMMANDS),
    ],
)
def test_a_stored_state_goes_on(version, name, tmp_path):
    def content(file):
        return files(version)[f"states/{file}"]

    _, output, summary = stored.command(name, tmp_path, content("rows.csv"), content(f"{name}.flh"))
    *inputs, predictions = table(output)
    *expected_inputs, expected_predictions = table(content(f"{name}.csv"))
    assert inputs == expected_inputs
    # Each version has changed the method, so only the next prediction is the same.
    assert predictions[0] == pytest.approx(expected_predictions[0], rel=1e-8)

    summary, expected = json.loads(summary), json.loads(content(f"{name}.json"))
    for key in ("model", "delay", "rows", "skipped", "repeated", "scored"):
        assert summary[key] == expected[key], key
    assert (summary["rows"], summary["repeated"]) == (300, 600)
    assert summary["errors"]["model"]["rmse"] < 1.02 * expected["errors"]["model"]["rmse"]
    for forecast in ("last_value", "regression"):
        assert summary["errors"][forecast] == pytest.approx(expected["errors"][forecast])


@pytest.mark.parametrize("version", stored.VERSIONS[1:])
@pytest.mark.parametrize("name", stored.LATER_COMMANDS)
def test_a_stored_state_with_keys_or_seasons_goes_on(version, name, tmp_path):
    def content(file):
        return files(version)[f"states/{file}"]

    def read(output):
        header, *rows = csv.reader(output.decode("utf-8-sig").splitlines())
        numbers = [[float(cell or "nan") for cell in row[1:]] for row in rows]
        return header, [row[0] for row in rows], numbers

    _, output, _ = stored.command(name, tmp_path, content("rows.csv"), content(f"{name}.flh"))
    (*texts, numbers), (*expected_texts, expected) = read(output), read(content(f"{name}.csv"))
    assert texts == expected_texts
    assert len(numbers) >= 300
    if name == "keyed":
        (coverage, width), (old_coverage, old_width) = map(band_of, (numbers, expected))
        assert abs(coverage - old_coverage) < 0.02
        assert width == pytest.approx(old_width, rel=0.05)
    first = 1 if name == "keyed" else 0  # The key comes before the label and the prediction.
    (y, now), (_, then) = (np.transpose(each)[first : first + 2] for each in (numbers, expected))
    assert now[0] == pytest.approx(then[0], rel=1e-8)
    assert np.nanmean((now - y) ** 2) < 1.02 * np.nanmean((then - y) ** 2)


def band_of(numbers):
    """Return the coverage and the median width."""
    _, y, _, low, high, _ = np.transpose(numbers)
    return np.mean((low <= y) & (y <= high)), np.median(high - low)


def test_a_new_state_has_the_first_versions_keys(tmp_path):
    def keys(state):
        notes = take_apart(state)[0]["notes"]["run"]
        return {name: set(part) if isinstance(part, dict) else None for name, part in notes.items()}

    state, _, _ = stored.command("regressor", tmp_path, files(1)["states/rows.csv"])
    first = keys(files(1)["states/regressor.flh"])
    assert all(keys(state)[name] >= part for name, part in first.items() if part)
    assert keys(state).keys() >= first.keys()


def test_every_field_of_a_state_has_a_key():
    for part in (*dataclasses.fields(State), *dataclasses.fields(Series)):
        if dataclasses.is_dataclass(part.type):
            fields = {field.name for field in dataclasses.fields(part.type)} - {"regression"}
            assert fields == set(_FIELDS[part.name].values())
