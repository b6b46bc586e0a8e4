"""Timing on a noisy machine: contenders take turns, and only their ratio is trusted."""

import argparse
import statistics
import time

import fastflh as ff


def seconds(run, clock=time.process_time):
    start = clock()
    run()
    return clock() - start


def side_by_side(first, second, *, repeats=7, clock=time.process_time):
    """Return the best time of each, and the median of first's time over second's."""
    first(), second()
    pairs = [(seconds(first, clock), seconds(second, clock)) for _ in range(repeats)]
    ratio = statistics.median(a / b for a, b in pairs)
    return min(a for a, _ in pairs), min(b for _, b in pairs), ratio


def run_sections(description, functions):
    """Run the functions that the command line names, or else all, each under its docstring."""
    sections = {function.__name__: function for function in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", help=", ".join(sections))
    print("instruction set:", ff.instruction_set())
    for section in [sections[name] for name in parser.parse_args().sections or sections]:
        print(f"\n{section.__doc__}")
        section()
