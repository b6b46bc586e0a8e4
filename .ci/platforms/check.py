"""Run the tests that every platform must pass, once sure that this is the platform intended.

Options that are not listed here go to pytest.
"""

import argparse
import itertools
import platform
import sys
from pathlib import Path

import pytest

import fastflh

ONE_ANSWER = "tests/promises/test_one_answer.py"
# Each pair of paths gives one answer only if the compiler fuses the same multiplications in both.
TWO_PATHS = [
    "tests/engine/test_lazy_flh.py::test_both_forms_give_the_same_bits",
    "tests/engine/test_lazy_flh.py::test_rough_streams_change_no_bit",
    "tests/engine/test_fused_rounds.py::test_predict_step_and_run_give_the_same_bits",
    "tests/engine/test_lanes.py::test_lanes_agree_with_the_reference",
    "tests/engine/test_lanes.py::test_every_way_of_feeding_lanes_gives_the_same_bits",
    "tests/engine/test_lanes.py::test_a_copys_bits_do_not_depend_on_its_lane_or_on_the_count",
    "tests/engine/test_lanes.py::test_shared_features_give_the_bits_of_repeated_ones",
]
DIFFERENTIAL = "tests/engine/test_differential.py"
SAVED = sorted(map(str, Path("tests/compat").glob("test_saved_*.py")))
NEED_EXTRAS = [
    "tests/compat/test_saved_adapters.py",
    "tests/compat/test_saved_names.py::test_a_stored_class_or_function_is_todays",
]


class Sample:
    """A pytest plugin that keeps one in every `strides[file]` cases of each test, at least one."""

    def __init__(self, strides: dict[str, int]) -> None:
        self.strides = strides

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        kept = []
        tests = itertools.groupby(items, lambda item: item.nodeid.partition("[")[0])
        for number, (test, group) in enumerate(tests):
            cases, stride = list(group), self.strides.get(test.partition("::")[0], 1)
            # Each test starts at another case, so that between them they reach more models.
            kept += cases[number % min(stride, len(cases)) :: stride]
        items[:] = kept


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("machine")
    parser.add_argument("instruction_set")
    parser.add_argument("--one-answer", type=int, default=1, metavar="STRIDE")
    parser.add_argument("--differential", type=int, default=1, metavar="STRIDE")
    wanted, options = parser.parse_known_args()

    machine, instruction_set = platform.machine(), fastflh.instruction_set()
    print(f"Python {platform.python_version()} on {machine}, with the {instruction_set} engine")
    if (machine, instruction_set) != (wanted.machine, wanted.instruction_set):
        sys.exit(f"expected {wanted.machine}, with the {wanted.instruction_set} engine")
    if not SAVED:
        sys.exit("found no tests of the saved files")

    options += ["--quiet", "-p", "no:cacheprovider"]
    options += [f"--deselect={test}" for test in NEED_EXTRAS]
    strides = {test.partition("::")[0]: wanted.one_answer for test in (ONE_ANSWER, *TWO_PATHS)}
    sample = Sample(strides | {DIFFERENTIAL: wanted.differential})
    return pytest.main([*options, ONE_ANSWER, *TWO_PATHS, *SAVED, DIFFERENTIAL], plugins=[sample])


if __name__ == "__main__":
    sys.exit(main())
