"""`make bench-check`, on a case whose times come from a clock that only the case moves."""

import os
import shutil
import subprocess
import sys

import pytest
from places import ROOT

pytestmark = pytest.mark.slow

pytest.importorskip("pytest_benchmark")

CASES = """
import time
from types import SimpleNamespace

now = 0.0
time.process_time = lambda: now

def case(seconds):
    def run():
        global now
        now += seconds
    return SimpleNamespace(group="", prepare=lambda: lambda: run)

CASES = {{name: case(seconds) for name, seconds in {}.items()}}
"""


@pytest.fixture
def gate(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("PYTEST_XDIST")]:
        monkeypatch.delenv(name)  # pytest-benchmark would turn itself off.
    (tmp_path / "bench").mkdir()
    for name in ("baseline", "conftest", "test_regressions", "timing", "worker"):
        shutil.copy(ROOT / "bench" / f"{name}.py", tmp_path / "bench")

    def run(action, **seconds):
        (tmp_path / "bench" / "cases.py").write_text(CASES.format(seconds))
        command = [sys.executable, "-B", "-m", "pytest", "bench", f"--{action}-baseline=saved"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return run


def test_no_baseline_fails_before_anything_is_timed(gate):
    status, output = gate("check", old=0.01)
    assert status == pytest.ExitCode.USAGE_ERROR
    assert "run `make bench-save` first" in output


def test_a_slower_case_fails_and_so_does_one_that_the_baseline_lacks(gate):
    assert gate("save", kept=0.01, slowed=0.004)[0] == pytest.ExitCode.OK

    status, output = gate("check", kept=0.011, slowed=0.0052)
    assert status == pytest.ExitCode.TESTS_FAILED
    assert "slowed takes 1.30 times" in output
    assert "1 failed, 1 passed" in output

    status, output = gate("check", kept=0.01, new=0.01)
    assert status == pytest.ExitCode.USAGE_ERROR
    assert "the baseline lacks new" in output
