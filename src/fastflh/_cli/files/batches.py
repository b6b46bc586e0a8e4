"""Many lines of text at once, parsed by numpy's compiled reader where they are ordinary."""

import csv
import re
from collections.abc import Sequence

import numpy as np

from .grid import Plan
from .numbers import TypedNumbers

_OTHER_MARK = str.maketrans(".,", ",.")


def parse_batch(lines: list[str], separator: str, plan: Plan) -> dict[int, Sequence[str]] | None:
    """The columns that the plan asks for, or None if the lines must be read one by one."""
    if separator == " ":  # In a line with quotes, numpy takes a space at the end for a cell.
        lines = [f"{line.strip()}\n" for line in lines]
    text, selection = "\n" + "".join(lines), plan.selection
    if max(map(len, lines)) > csv.field_size_limit() or not _is_ordinary(text, separator, plan):
        return None
    if selection.mark is None and not any(m in text for m in ".," if m != separator or '"' in text):
        return dict.fromkeys(selection.texts, ())
    swap = _OTHER_MARK if selection.mark == "," else {}  # numpy knows only the decimal point.
    kinds = dict.fromkeys(range(max(plan.cells, plan.width)), "U1")
    kinds |= dict.fromkeys(selection.numbers, "f8")
    kinds |= dict.fromkeys([*selection.texts, *plan.rough], "O")
    try:
        rows = np.loadtxt(
            text.translate(swap).split("\n") if swap else lines,
            [(str(j), kind) for j, kind in kinds.items()],
            comments=None,
            delimiter=separator.translate(swap).strip(" ") or None,
            quotechar='"',
            ndmin=1,
        )
    except ValueError as error:  # A row of another length, or a cell that is no plain number.
        column = re.search(r"to float64 at row \d+, column (\d+)\.$", str(error))
        if column is None:
            return None
        plan.rough.update([int(column[1]) - 1] if len(plan.rough) < 3 else selection.numbers)
        return parse_batch(lines, separator, plan)
    if any((rows[str(j)] != "").any() for j in range(plan.width, plan.cells)):
        return None
    columns: dict[int, Sequence[str]] = {}
    is_padded = " " in text and (f"{separator} " in text or "\n " in text)
    for j in (*selection.texts, *selection.numbers):
        columns[j] = TypedNumbers(rows[str(j)]) if kinds[j] == "f8" else rows[str(j)].tolist()
        if kinds[j] == "O" and (swap or is_padded):
            cells = "\n".join(["", *columns[j]]).translate(swap)
            columns[j] = (re.split("\n *", cells) if is_padded else cells.split("\n"))[1:]
    return columns


def _is_ordinary(text: str, separator: str, plan: Plan) -> bool:
    """Whether no row is empty, a comment or a header, and all quotes enclose whole cells."""
    mark = re.escape(separator)
    gap = rf'(?:[^\S\n]|[",;{mark}])*'
    names = [re.escape(name.strip()) for name in plan.header if name.strip()]
    if re.search(rf"\n{gap}(?:[\n#%/]|(?i:{gap.join(names[:2]) or '#'}))", text):
        return False
    if separator == " " and not text.isascii():  # numpy would also split at a thousands space.
        return False
    # Spaces at the start of a cell count only inside quotes, and `parse_batch` drops them all.
    quoted = rf'"(?<=[\n{mark}]")(?! )[^"\n]*"(?=[\n{mark}])'
    return '"' not in text or '"' not in re.sub(quoted, "", text)
