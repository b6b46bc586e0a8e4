"""The options of `fastflh run`."""

import argparse
import contextlib
import itertools
from pathlib import Path

from ..file_options import FILE_HELP, NAMES, add_file_options
from .clock import UNITS, Duration
from .start import MODELS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Each row is predicted before its label is learned. The plain forecasts are the last "
        "known label and a regression that never forgets. A run that fails changes no file, "
        "and exits with status 2."
    )
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    _add_model_options(parser)
    _add_result_options(parser)
    _add_state_options(parser)
    add_file_options(parser)


def _add_model_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the model")
    add, add_either = group.add_argument, group.add_mutually_exclusive_group().add_argument
    add(
        "--model",
        choices=MODELS,
        help="regressor is linear in the features, kernel is nonlinear, tracker follows the "
        "target alone, and classifier gives the probability that a label of 0 or 1 is 1 "
        "(default: regressor, or tracker without features)",
    )
    add_either(
        "--delay",
        type=_delay,
        metavar="ROWS|DURATION",
        help="learn each label this many rows late, so that predictions are made ROWS + 1 rows "
        f"ahead, or this long after its row's time, such as 5s, in {', '.join(UNITS)} (default: 0)",
    )
    add_either(
        "--known-at",
        metavar="COLUMN",
        help="learn each label at the time in this column, which is never a feature. It may be "
        "empty where the label is",
    )
    add(
        "--by",
        **NAMES,
        default=[],
        help="the key columns of a table of many series, sorted by time or by key. Each key gets "
        "its own model. Keys are compared as text, so 1 and 01 differ",
    )
    add(
        "--memory-limit",
        type=_gibibytes,
        default=2.0,
        metavar="GIB",
        help="the memory that the models of all keys may take together (default: 2)",
    )
    add(
        "--interval",
        type=_level,
        metavar="LEVEL",
        help="add the columns low and high, which aim to hold this share of the labels, such as "
        "0.9; not for the classifier",
    )
    add(
        "--changes",
        action="store_true",
        help="raise an alarm when the relation changes. The summary tells when each change began, "
        "and the column change is 1 in the alarm's row",
    )
    add(
        "--season",
        type=_rows,
        metavar="ROWS",
        help="the length of the series' cycle, such as 7 for days of the week. "
        "Absent rows count too, if there is a time column; selects the tracker",
    )
    add(
        "--horizon",
        type=_rows,
        metavar="ROWS",
        help="forecast this many rows beyond the last, with the file's times continued if they "
        "are regular; selects the tracker",
    )


def _add_result_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("results").add_argument
    add(
        "--output",
        metavar="OUT.csv",
        help="write each row's time, keys, target and prediction as UTF-8 CSV, in the order "
        "learned. With '-' they go to standard output, and the summary to standard error",
    )
    add("--keep", **NAMES, default=[], help="further columns to copy to the output")
    add(
        "--plot",
        metavar="PICTURE",
        help="draw the labels and predictions of up to four series to a .png, .svg or .pdf file; "
        "needs the extra 'plot'",
    )
    add("--json", action="store_true", help="print the summary as JSON, with every list in full")


def _add_state_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("going on from an earlier run").add_argument
    add(
        "--state",
        metavar="FILE",
        help="go on from this file if it exists, and save to it. It keeps the model, its options "
        "and its columns, and fastflh.load opens it. Rows after the last label stay out of it, so "
        "the next file may bring them again. One run can use it at a time",
    )
    add(
        "--on-repeat",
        choices=("raise", "skip", "learn"),
        default="raise",
        help="if the file starts with rows that the state has learned: stop (default), skip them, "
        "as for a file that grows, or learn them as new. They are known by their time, or without "
        "a time column by their values",
    )


def check_paths(options: argparse.Namespace) -> None:
    """Refuse a run in which one file would overwrite another."""
    named = {"FILE": options.file}
    named |= {f"--{name}": getattr(options, name) for name in ("output", "state", "plot")}
    paths = {name: Path(path).resolve() for name, path in named.items() if path and path != "-"}
    for (name, path), (other_name, other) in itertools.combinations(paths.items(), 2):
        if path == other or (path.is_file() and other.is_file() and path.samefile(other)):
            raise ValueError(f"{other_name} would overwrite {name}: both are {named[name]}")
    if options.output and Path(options.output).suffix.lower() in (".xlsx", ".parquet", ".gz"):
        raise ValueError(f"the output is plain CSV, so do not name it {options.output}")


def _delay(text: str) -> int | Duration:
    if duration := Duration.parse(text):
        return duration if duration.nanoseconds else 0
    with contextlib.suppress(ValueError):
        return int(text)
    raise argparse.ArgumentTypeError(
        f"takes a number of rows, or a duration such as 5s in {', '.join(UNITS)}, not {text}"
    )


def _level(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"takes a level between 0 and 1, such as 0.9, not {text}")


def _gibibytes(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < 2**30:
            return float(text)
    raise argparse.ArgumentTypeError(f"takes a number of GiB, such as 8, not {text}")


def _rows(text: str) -> int:
    if not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"takes a number of rows from 1, not {text}")
    return int(text)
