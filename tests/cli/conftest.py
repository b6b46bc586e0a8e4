import json
from pathlib import Path

import pytest
from sample_runs import command
from sample_tables import read_path

from fastflh._cli.files import grid, parquet


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Reads in blocks so small that even these files take several."""
    monkeypatch.setattr(grid, "BLOCK_CELLS", 28)
    monkeypatch.setattr(parquet, "BLOCK_CELLS", 28)

    def read(content, target="y", **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_path(path, target, **options)

    return read


@pytest.fixture
def scratch_folder(tmp_path, monkeypatch):
    """Runs read in small blocks there."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(grid, "BLOCK_CELLS", 100)


@pytest.fixture
def run(capsys):
    def run(options=""):
        status = command(f"--json {options}")
        printed = capsys.readouterr()
        assert (status, printed.err) == (0, "")
        return json.loads(printed.out)

    return run


@pytest.fixture
def refusal(capsys):
    """The one line of a failed run, which must leave every file as it was."""

    def refusal(options=""):
        before = {path: path.read_bytes() for path in Path().iterdir()}
        assert command(options) == 2
        assert {path: path.read_bytes() for path in Path().iterdir()} == before
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return refusal
