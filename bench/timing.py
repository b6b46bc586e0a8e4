"""Timing on a noisy machine: contenders take turns, and only their ratio is trusted."""

import argparse
import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from unittest import mock

import numpy as np

import fastflh as ff
from fastflh._base import timing

seconds = partial(timing.seconds, clock=time.process_time)  # Work on any thread counts.


def side_by_side(first, second, *, repeats=7, clock=time.process_time):
    """Return the best time of each, and the median of first's time over second's."""
    first(), second()
    timers = (partial(seconds, run, clock=clock) for run in (first, second))
    times = timing.in_turns(*timers, turns=repeats)
    return *times.min(axis=1), np.median(times[0] / times[1])


def time_ratio(first, second, **options):
    return side_by_side(first, second, **options)[2]


class Worker:
    """A script in a process of its own, which answers each line of its input with a time."""

    def __init__(self, *arguments, **environment):
        self._process = subprocess.Popen(
            [sys.executable, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | environment,
        )

    def turn(self, *request):
        print(*request, file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        if not answer:
            raise RuntimeError(f"the worker failed on {request[0]}")
        return float(answer)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.communicate()


def in_new_process(function, items, **environment):
    """Map the function over the items in a process that imports fastflh under this environment."""
    context = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, environment), ProcessPoolExecutor(1, context) as process:
        return list(process.map(function, items))


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles, labels=1):
    """Start a Markdown table whose first columns are labels, and whose others are numbers."""
    print()
    print_row(*titles)
    print("|" + "---|" * labels + "--:|" * (len(titles) - labels))


def run_sections(description, functions):
    """Run the functions that the command line names, or else all, each under its docstring."""
    sections = {function.__name__: function for function in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", help=", ".join(sections))
    names = parser.parse_args().sections or sections
    if unknown := [name for name in names if name not in sections]:
        parser.error(f"no section {unknown[0]}: choose from {', '.join(sections)}")
    print("instruction set:", ff.instruction_set())
    for name in names:
        print(f"\n{name}: {sections[name].__doc__}")
        sections[name]()
