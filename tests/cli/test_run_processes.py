"""`fastflh run` beside other runs, under signals, and on small files that could cost much."""

import gzip
import io
import os
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from sample_runs import command, write

import fastflh as ff

pytestmark = [
    pytest.mark.slow,
    pytest.mark.usefixtures("scratch_folder"),
    pytest.mark.skipif(sys.platform != "linux", reason="it uses Linux's signals and limits"),
]

RUN = [sys.executable, "-m", "fastflh", "run", "in.csv", "--target", "y"]


@pytest.fixture
def stalled():
    """A run that holds a state, a draft and an unpacked copy, until its output is read."""
    rows = "".join(f"{n},{n % 7}.5\n" for n in range(30_000))
    Path("in.csv").write_bytes(gzip.compress(f"time,y\n{rows}".encode()))
    arguments = [*RUN, "--state", "state", "--output", "-"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(arguments, **pipes, env=os.environ | {"TMPDIR": str(Path.cwd())}) as run:
        run.stdout.readline()
        yield run
        run.kill()


def test_a_second_run_on_a_state_fails_and_loses_nothing(stalled, capsys):
    Path("alias").symlink_to("state")
    for name in ("state", "alias"):
        assert command(f"--state {name}") == 2
        assert f"another run is using {name}" in capsys.readouterr().err
    stalled.communicate()
    assert (stalled.returncode, ff.load("state").rounds) == (0, 30_000)


def test_a_killed_run_does_not_block_the_next(stalled):
    stalled.kill()
    stalled.wait()
    write()
    assert command("--state state") == 0


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_no_file(stalled, name):
    if signal.getsignal(signal.Signals[name]) == signal.SIG_IGN:
        pytest.skip("the signal is ignored, as under nohup")
    assert len(list(Path().iterdir())) == 4
    stalled.send_signal(signal.Signals[name])
    stalled.communicate()
    assert (stalled.returncode, *Path().iterdir()) == (128 + signal.Signals[name], Path("in.csv"))


def test_a_signal_cannot_fail_a_run_that_is_replacing_its_files(monkeypatch):
    def interrupted(draft, target, replace=Path.replace):
        replace(draft, target)
        signal.raise_signal(signal.SIGINT)

    write()
    before = signal.getsignal(signal.SIGINT)
    monkeypatch.setattr(Path, "replace", interrupted)
    assert command("--state state") == 0
    assert signal.getsignal(signal.SIGINT) == before


def with_cell(cell):
    return "\n".join(
        [
            "x,y,note",
            *(f"{n % 7}.5,{n % 5},{cell if n > 400 and n % 20 == 9 else 'a'}" for n in range(500)),
        ]
    )


def parquet_with(note):
    table = pytest.importorskip("pyarrow").table({"y": np.arange(len(note)) % 7, "note": note})
    pytest.importorskip("pyarrow.parquet").write_table(
        table, file := io.BytesIO(), compression="zstd"
    )
    return file.getvalue()


def repeated_text():
    arrow = pytest.importorskip("pyarrow")
    return parquet_with(arrow.DictionaryArray.from_arrays(np.zeros(5000, "i4"), ["a" * 2_000_000]))


def workbook_with(old, new):
    book = pytest.importorskip("openpyxl").Workbook()
    for row in [["y", "note"], *([n % 7, "a"] for n in range(10_000))]:
        book.active.append(row)
    book.save(plain := io.BytesIO())
    with zipfile.ZipFile(plain) as parts, zipfile.ZipFile(file := io.BytesIO(), "w", 8) as edited:
        for name in parts.namelist():
            edited.writestr(name, parts.read(name).replace(old, new))
    return file.getvalue()


LIMIT = "16 MiB plus 200 times its size"
COSTLY = {
    "long cells": (lambda: with_cell("a" + "\t" * 100_000 + "b"), None),
    "long digits": (lambda: with_cell("-" + "1" * 100_000 + "x"), None),
    "long gaps": (lambda: with_cell("sum" + " " * 100_000 + "x") + "\n", None),
    "a repeated text in Parquet": (repeated_text, None),
    "far cells": (lambda: workbook_with(b"</row>", b'<c r="XFD1"/></row>'), None),
    "a far row": (lambda: workbook_with(b"</sheetData>", b'<row r="1048576"/></sheetData>'), None),
    "a gzip bomb": (lambda: gzip.compress(b"y\n") + gzip.compress(b"1\n" * 2**22) * 200, LIMIT),
    "a padded workbook": (
        lambda: workbook_with(b"</sheetData>", b" " * 2**26 + b"</sheetData>"),
        LIMIT,
    ),
}


@pytest.mark.parametrize("kind", COSTLY)
def test_a_small_file_stays_within_caps_on_memory_and_time(kind):
    """The caps are far above an ordinary run's needs, and far below what such a file could take."""
    make, message = COSTLY[kind]
    Path("in.csv").write_bytes(
        content if isinstance(content := make(), bytes) else content.encode()
    )
    program = (
        "import resource, sys; from fastflh._cli import main\n"
        "resource.setrlimit(resource.RLIMIT_CPU, (30, 30))\n"
        "resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))\n"
        "sys.exit(main())"
    )
    keep = [] if "Parquet" in kind else ["--keep", "note", "--output", "out.csv"]
    arguments = [sys.executable, "-c", program, *RUN[3:], *keep]
    done = subprocess.run(arguments, capture_output=True, text=True, check=False)
    assert done.returncode == (2 if message else 0), done.stderr
    assert (message or "") in done.stderr
