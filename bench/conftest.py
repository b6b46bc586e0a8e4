"""The options with which `make bench-save` and `make bench-check` run test_regressions.py."""

import argparse
import contextlib
import os
from pathlib import Path

import pytest
from baseline import INDEX, Baseline, save


def percentage(text):
    if not text.endswith("%") or not 0 < float(text[:-1]) < float("inf"):
        raise argparse.ArgumentTypeError(f"expected a percentage, such as 20%, not {text}")
    return float(text[:-1]) / 100


def pytest_addoption(parser):
    add = parser.getgroup("baseline").addoption
    add("--save-baseline", type=Path, metavar="FOLDER", help="keep this build, if all cases run")
    add("--check-baseline", type=Path, metavar="FOLDER", help="time each case beside this build")
    add("--regression", type=percentage, default="20%", help="how much slower a case may be")


def case_names(session):
    return [
        item.callspec.params["name"] for item in session.items if "baseline" in item.fixturenames
    ]


def pytest_collection_finish(session):
    folder = session.config.option.check_baseline
    if folder is None:
        return
    if not (folder / INDEX).exists():
        raise pytest.UsageError(f"there is no baseline in {folder}: run `make bench-save` first")
    if absent := sorted(set(case_names(session)) - set(Baseline(folder).names)):
        raise pytest.UsageError(
            f"the baseline lacks {', '.join(absent)}: save a new one, or leave those out with -k"
        )


def pytest_sessionfinish(session, exitstatus):
    if session.config.option.save_baseline and exitstatus == pytest.ExitCode.OK:
        save(session.config.option.save_baseline, case_names(session))


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    ratios = [
        (ratio, report.head_line)
        for outcome in ("passed", "failed")
        for report in terminalreporter.getreports(outcome)
        for key, ratio in report.user_properties
        if key == "ratio"
    ]
    if ratios:
        terminalreporter.section("CPU time over the baseline's")
        for ratio, name in sorted(ratios):
            terminalreporter.line(f"{ratio:5.2f}  {name}")


@pytest.fixture(scope="session")
def baseline(pytestconfig):
    folder = pytestconfig.option.check_baseline
    if folder and hasattr(os, "sched_setaffinity"):
        # Workers inherit this. Two cores of one host can differ by more than a regression does.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    return folder and Baseline(folder)


@pytest.fixture(scope="session")
def baseline_worker(baseline):
    with baseline.worker() if baseline else contextlib.nullcontext() as worker:
        yield worker
