"""Windows' rules for open files, pipes and consoles. Most of these tests run on any system."""

import errno
import gzip
import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from sample_runs import COLUMNS, DAYS, Y, command, write

from fastflh import _cli
from fastflh._base import atomic
from fastflh._cli import main
from fastflh._cli.run.state import locked

pytestmark = pytest.mark.usefixtures("scratch_folder")
windows_only = pytest.mark.skipif(sys.platform != "win32", reason="it needs Windows' rules")


@pytest.fixture
def temporary_folder(monkeypatch, tmp_path_factory):
    """Nothing in it can be removed while it is open, on Linux as on Windows."""
    folder = tmp_path_factory.mktemp("temporary")
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    remove = tempfile.TemporaryDirectory.cleanup

    def remove_if_closed(directory):
        held = [link.resolve() for link in Path("/proc/self/fd").glob("*")]
        assert not [path for path in held if path.is_relative_to(directory.name)]
        remove(directory)

    monkeypatch.setattr(tempfile.TemporaryDirectory, "cleanup", remove_if_closed)
    return folder


@pytest.mark.parametrize("form", ["csv", "parquet", "excel"])
@pytest.mark.slow
def test_an_unpacked_copy_is_closed_before_it_is_removed(temporary_folder, refusal, form):
    for library in {"csv": [], "parquet": ["pyarrow"], "excel": ["openpyxl"]}[form]:
        pytest.importorskip(library)
    days = [*DAYS[:40], DAYS[0], *DAYS[41:]]
    table = pytest.importorskip("pandas").DataFrame(COLUMNS | {"day": days})
    getattr(table, f"to_{form}")(content := io.BytesIO(), index=False)
    Path("in.csv").write_bytes(gzip.compress(content.getvalue()))
    assert "out of order" in refusal()
    assert main(["compare", "in.csv", "--rounds", "20", "--order", "file"]) == 0
    assert not list(temporary_folder.iterdir())


@pytest.mark.parametrize("busy", ["out.csv", "picture.svg", "state"])
@pytest.mark.parametrize("is_first_run", [True, False], ids=["new files", "old files"])
@pytest.mark.slow
def test_if_one_file_cannot_be_replaced_none_is(refusal, monkeypatch, busy, is_first_run):
    def replace_unless_busy(source, target, replace=Path.replace):
        if busy in (source.name, target.name):
            raise PermissionError(errno.EACCES, "in use", str(source))
        assert is_first_run or Path("out.csv").exists()  # A reader never finds it missing.
        return replace(source, target)

    pytest.importorskip("matplotlib")
    options = "--state state --plot picture.svg"
    if not is_first_run:
        write(rows=slice(60))
        assert command(options) == 0
    write(rows=slice(60, None))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_unless_busy)
        assert busy in refusal(options)
    assert command(options) == 0
    assert {path.name for path in Path().iterdir()} == {"in.csv", "out.csv", "picture.svg", "state"}


@windows_only
@pytest.mark.parametrize("name", ["out.csv", "state"])
def test_a_file_that_a_program_holds_open_changes_none(refusal, name):
    write(rows=slice(60))
    assert command("--state state") == 0
    write(rows=slice(60, None))
    with Path(name).open("rb"):
        assert name in refusal("--state state")


def test_a_locked_state_is_refused_and_its_lock_is_removed(capsys):
    write()
    with locked("state"):
        assert command("--state state") == 2
    assert "another run is using state" in capsys.readouterr().err
    assert list(Path().iterdir()) == [Path("in.csv")]


def test_on_windows_a_file_that_cannot_be_written_is_refused_before_the_work(monkeypatch):
    def open_unless_read_only(path, mode, open_path=Path.open):
        if path.name == "in.csv":
            raise PermissionError(errno.EACCES, "read-only", str(path))
        return open_path(path, mode)

    write()
    monkeypatch.setattr(atomic, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(Path, "open", open_unless_read_only)
    with pytest.raises(PermissionError, match="read-only"), atomic.replacing("in.csv"):
        pytest.fail("the work began")
    assert list(Path().iterdir()) == [Path("in.csv")]


@pytest.mark.parametrize(
    "arguments",
    ["run in.csv --target y", "run in.csv --target y --output -", "compare in.csv --rounds 20"],
)
def test_a_closed_pipe_ends_the_command_in_silence(arguments):
    write()
    reading_end, pipe = os.pipe()
    os.close(reading_end)
    program = [sys.executable, "-m", "fastflh", *arguments.split()]
    done = subprocess.run(program, stdout=pipe, stderr=subprocess.PIPE, check=False)
    os.close(pipe)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("platform", "filename", "status"),
    [("win32", None, 141), ("win32", "a?", 2), ("linux", None, 2)],
)
def test_only_on_windows_is_an_invalid_argument_a_closed_pipe(
    monkeypatch, platform, filename, status
):
    def fail(options):
        raise OSError(errno.EINVAL, "Invalid argument", filename)

    reading_end, pipe = os.pipe()
    with os.fdopen(reading_end), os.fdopen(pipe, "w") as stdout:
        system = SimpleNamespace(platform=platform, stdout=stdout, stderr=sys.stderr)
        monkeypatch.setattr(_cli, "sys", system)
        monkeypatch.setattr(_cli.compare, "main", fail)
        assert main(["compare"]) == status


@pytest.mark.parametrize("subcommand", ["run", "compare"])
def test_a_name_that_the_stream_cannot_encode_is_escaped(monkeypatch, subcommand):
    write({"Δé": COLUMNS["a"], "y": Y})
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "cp1252"))
    assert main([subcommand, "in.csv", "--target", "y"]) == 0
    assert "features  \\u0394é" in printed.getvalue().decode("cp1252")
