"""The options that say how to read a file, and the account of how it was read."""

import argparse
import dataclasses
from typing import Any

from .files import Settings, TableStream
from .files.numbers import is_number

FILE_HELP = (
    "a table as delimited text, Parquet (with the extra 'parquet') or xlsx (with 'excel'), which "
    "may be compressed or zipped; '-' for standard input"
)
NAMES: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME"}
"""The settings of an option that takes several columns."""

_LISTED = 12


def add_file_options(parser: argparse.ArgumentParser, *, for_run: bool = True) -> None:
    _add_column_options(parser, for_run)
    _add_row_options(parser, for_run)
    _add_spelling_options(parser)


def _add_column_options(parser: argparse.ArgumentParser, for_run: bool) -> None:
    add = parser.add_argument_group(
        "columns",
        "Give a column by its name, in any letter case, or by its number from 1. "
        "Several may also be given as 2-5 or a,b.",
    ).add_argument
    add(
        "--target",
        metavar="NAME",
        required=for_run,
        help="the column to predict" + ("" if for_run else " (default: the last)"),
    )
    add(
        "--features",
        **NAMES,
        help="the columns to predict it from (default: all other columns of numbers, except the "
        "time and row numbers)",
    )
    add("--exclude", **NAMES, default=[], help="columns to leave out of the features")
    add(
        "--time",
        **NAMES,
        help="the time: one column, or its parts, such as a date and an hour or a year and a week; "
        "'none' if there is none (default: detected)",
    )


def _add_row_options(parser: argparse.ArgumentParser, for_run: bool) -> None:
    imputing = (
        ". impute fills a missing feature from the other columns and the row before. With skip "
        "or impute, a row that lacks only its label is still predicted"
    )
    add = parser.add_argument_group("rows").add_argument
    add(
        "--missing",
        nargs="+",
        action="extend",
        type=_sentinel,
        metavar="VALUE",
        default=[],
        help="values that mean 'missing', such as -200, besides an empty cell, NA, NaN, null, ? "
        "and the like. 'none' says that a value such as -999 is real",
    )
    add(
        "--on-missing",
        choices=("raise", "skip", "impute") if for_run else ("raise", "skip"),
        default="raise",
        help="raise stops at a missing value (default), and skip goes on without learning its row"
        + (imputing if for_run else ""),
    )
    add(
        "--order",
        choices=("time", "file", "reverse", "sort"),
        help="time reads a newest-first file backwards and stops at a row out of order (default), "
        "file takes and counts the rows as they stand, reverse takes the last first, and sort "
        "sorts them by time, in memory",
    )


def _add_spelling_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "layout and spelling",
        "These are detected unless given. If a file leaves one open, the error names the option.",
    ).add_argument
    add(
        "--header",
        type=_header_line,
        metavar="LINE",
        help="the number of the header's line, from 1, or 'none'; lines above it are left out",
    )
    add("--separator", metavar="CHARACTER", help="between cells: one character, 'tab' or 'space'")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, '.' or ','")
    add(
        "--date-order",
        choices=("dmy", "mdy", "ymd"),
        help="the order of day, month and year in a date such as 01/02/03",
    )
    add(
        "--encoding",
        metavar="NAME",
        help="such as cp1251, for text that is not UTF-8, Windows-1252, or UTF-16 or UTF-32 with "
        "a byte-order mark",
    )
    add(
        "--sheet",
        metavar="NAME",
        help="a workbook's sheet, by name or number (default: the first that names the target)",
    )


def file_settings(options: argparse.Namespace) -> Settings:
    names = {field.name for field in dataclasses.fields(Settings)}
    given = {name: value for name, value in vars(options).items() if name in names}
    given["order"] = options.order or "time"
    if options.time == ["none"]:
        given["time"] = []
    return Settings(**given)


def describe(stream: TableStream) -> dict[str, Any]:
    """The columns and notes, for JSON. The notes are complete once the stream has been read."""
    labels, roles = stream.table.labels, stream.roles
    return {
        "target": labels[roles.target],
        "features": [labels[column] for column in roles.features],
        "time": [labels[column] for column in roles.time],
        "left_out": {labels[column]: reason for column, reason in roles.left_out.items()},
        "notes": stream.table.notes,
    }


def description_lines(description: dict[str, Any]) -> list[str]:
    left_out = [f"{name} ({reason})" for name, reason in description["left_out"].items()]
    facts = [
        ("target", description["target"]),
        ("features", _listed(description["features"]) or "none"),
        ("time", _listed(description["time"]) or "none, so the order of the rows is not checked"),
        ("left out", _listed(left_out)),
        *(("note", note) for note in description["notes"]),
    ]
    return [f"{title:<9} {printable(fact)}" for title, fact in facts if fact]


def _listed(names: list[str]) -> str:
    if len(names) <= 2 * _LISTED:
        return ", ".join(names)
    return f"{', '.join(names[:_LISTED])} and {len(names) - _LISTED:,} more (--json lists all)"


def printable(text: str) -> str:
    """A name in a file must not be able to drive the terminal, or to break an SVG file."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def _sentinel(text: str) -> str:
    """A list such as -99,-999 would match no cell, and its values would be learned."""
    if "," in text and not is_number(text) and any(map(is_number, text.split(","))):
        raise argparse.ArgumentTypeError(f"put spaces, not commas, between the values of {text}")
    return text


def _header_line(text: str) -> int:
    if text != "none" and not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError("takes a line number from 1, or 'none'")
    return 0 if text == "none" else int(text)
