"""The options that say how to read a file, and the account of how it was read."""

import argparse
import dataclasses
from typing import Any

from .files import Settings, TableStream, is_number

_LISTED = 12


def add_file_options(parser: argparse.ArgumentParser, *, for_run: bool = True) -> None:
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "metavar": "NAME"}
    add = parser.add_argument_group("columns, by name or by number from 1").add_argument
    add("--target", metavar="NAME", required=for_run, help="the column to predict")
    add("--features", **several, help="the columns to predict it from (default: all numbers)")
    add("--exclude", **several, default=[], help="columns to leave out")
    add("--time", **several, help="the time column or columns, or 'none' (default: detected)")

    add = parser.add_argument_group("rows").add_argument
    add(
        "--missing",
        nargs="+",
        action="extend",
        type=_sentinel,
        metavar="VALUE",
        default=[],
        help="further values that mean 'missing', such as -200",
    )
    add(
        "--on-missing",
        choices=("raise", "skip", "impute") if for_run else ("raise", "skip"),
        default="raise",
        help="stop at a missing value (default), or go on without learning its row"
        + ", or fill a missing feature" * for_run,
    )
    add(
        "--order",
        choices=("time", "file", "reverse", "sort"),
        help="check the order of time (default), learn the rows as they stand or last row first, "
        "or sort them by time",
    )

    add = parser.add_argument_group("spelling, detected unless given").add_argument
    add("--header", type=_header_line, metavar="LINE", help="the header's line, or 'none'")
    add("--separator", metavar="CHARACTER", help="one character, 'tab' or 'space'")
    add("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ','")
    add("--date-order", choices=("dmy", "mdy", "ymd"), help="the order of day, month and year")
    add("--encoding", metavar="NAME", help="such as cp1251")
    add("--sheet", metavar="NAME", help="the sheet of a workbook, by name or number")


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
