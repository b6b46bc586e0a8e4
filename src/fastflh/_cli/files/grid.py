"""The table inside a text file or a sheet, without its titles, empty rows and footer."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from .dates import is_date
from .header import (
    COMMENT_MARK,
    Layout,
    Row,
    find_layout,
    find_second_table,
    first_table,
    has_values,
    is_blank,
    is_value,
    row_key,
)
from .numbers import is_missing, is_number
from .table import BLOCK_CELLS, Block, Selection, Settings, Table, check_width, counted, shown

FOOTER_ROWS = 20
_Item = TypeVar("_Item")
_YEARS = range(1900, 2100)
_SUMMARY = re.compile(
    r"((grand )?totals?\b.*|sum|summe|gesamt|average|avg|mean|median|min(imum)?|max(imum)?|count"
    r"|std|st(d|andard)?\.? ?dev(iation|\.)?|variance)\s*:?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Plan:
    """What a source needs to know to hand over ordinary rows as blocks, so many `rows` each."""

    selection: Selection
    rows: int
    width: int
    cells: int  # In a usual row, which may end with empty ones.
    header: list[str]
    rough: set[int]  # The columns of numbers that have shown other cells, and so come as text.


def sample_of(items: Iterable[_Item], characters: Callable[[_Item], int]) -> list[_Item]:
    """The first lines or rows: enough to get past long titles, fewer if they are wide."""
    sample, size = [], 0
    for item in items:
        sample.append(item)
        size += characters(item)
        if len(sample) >= 400 or (size > 100_000 and len(sample) >= 8):
            break
    return sample


class Grid(Table):
    """`top` yields the rows from the first on, and `rows_from` those from a line on."""

    def __init__(
        self,
        source: str,
        top: Iterable[Row],
        rows_from: Callable[[int, Plan], Iterable[Row | Block]],
        settings: Settings,
        *,
        separator: str | None,
    ) -> None:
        from_sheet = separator is None
        self.source, self.line_word = source, "row" if from_sheet else "line"
        self._rows_from, self._settings = rows_from, settings
        self._possible_header: int | None = None
        lines, rows = self._sample(top, settings)
        if from_sheet:  # Its cells cannot slip into another column, so a short row is no fault.
            widest = max(map(len, rows))
            rows = [row + [""] * (widest - len(row)) for row in rows]
        self._layout = layout = find_layout(rows, settings, is_spaced=separator == " ")
        if layout.start >= len(rows):
            raise ValueError(f"{source} has no data rows")
        self._header = None if layout.header is None else rows[layout.header]
        self._header_line, self._first_line = lines[layout.header or 0], lines[layout.start]
        self._fewest_cells = 0 if from_sheet else layout.shape.values_end
        self._above = {row_key(row) for row in rows[: layout.start] if not has_values(row)}
        self._above |= {row_key(self._header or ())}
        # In a lone column an empty line is an empty cell, unless the file is double-spaced.
        self._keeps_empty = layout.shape.width == 1 and 1 in np.diff(lines[layout.start :])
        self._second_table = partial(find_second_table, settings=settings, known=self._above)
        data = rows[layout.start :]
        super().__init__(source, _names(self._header, data, layout.shape.width))
        self.separator = separator
        self._words = {cell for row in data[:-3] for cell in row if _is_summary(cell)}
        if titles := layout.start if layout.header is None else layout.header:
            self.note(f"left out {counted(titles, self.line_word)} above the table")
        if layout.header is None:
            self._explain_no_header(lines, rows, layout, is_guess=settings.header is None)
        else:
            above = lines[layout.header : layout.start]
            self._explain_header(above, data, is_guess=settings.header is None)

    def _sample(self, top: Iterable[Row], settings: Settings) -> tuple[list[int], list[list[str]]]:
        def filled() -> Iterator[Row]:
            for line, cells, progress in top:
                check_width(len(cells), f"{self.source}, {self.line_word} {line}")
                if line >= (settings.header or 1) and not all(map(is_blank, cells)):
                    yield line, cells, progress

        sample = sample_of(filled(), lambda row: sum(map(len, row[1])) + len(row[1]))
        if settings.header and (not sample or sample[0][0] != settings.header):
            raise self.error(settings.header, None, "--header names it, but it is empty")
        if not sample:
            raise ValueError(f"{self.source} is empty")
        sample = first_table(sample, settings)
        return [row[0] for row in sample], [row[1] for row in sample]

    def _explain_header(self, lines: list[int], data: list[list[str]], *, is_guess: bool) -> None:
        """`lines` are the header's, and those between it and the data."""
        word, (header, *units) = self.line_word, lines
        if len(self.names) > (widest := max(map(len, data))):
            problem = (
                f"the header has {len(self.names)} cells, but the rows have {widest}; "
                "quote any name that holds the separator"
            )
            if is_guess:
                advice = f"or pass --header {header} if the last columns are empty"
                raise self.error(header, None, f"{problem}, {advice}")
            self.note(problem)
        if len(self.names) > len(self._header or ()):
            self.note("the header is a cell short, so column 1 was taken for row numbers")
        if units:
            span = f"{word} {units[0]}" if len(units) == 1 else f"{word}s {units[0]} to {units[-1]}"
            self.note(f"left out {span} below the header, as units or remarks")
        cells = self._header or [""]
        if self._layout.shape.is_comment(cells) and (self.separator == " " or ": " in cells[0]):
            self.note(f"took the names from the comment in {word} {header}")
        self.header_advice = f"if {word} {header} is not the header, pass --header"

    def _explain_no_header(
        self, lines: list[int], rows: list[list[str]], layout: Layout, *, is_guess: bool
    ) -> None:
        word, start = self.line_word, layout.start
        self.header_advice = (
            f"no header was found, so choose by number or pass --header {word.upper()}"
        )
        if start:
            self.header_advice += (
                f" ({word} {lines[start - 1]} has {counted(len(rows[start - 1]), 'cell')}, "
                f"and the rows below it have {layout.shape.width})"
            )
        if not is_guess:
            return
        first, *later = ([cell.strip() for cell in row] for row in rows[start : start + 2])
        if _numbers_columns(first, later):
            problem = f"may be a header (pass --header {self._first_line}) or data (--header none)"
            raise self.error(self._first_line, None, f"{shown(', '.join(first))} {problem}")
        self._possible_header = self._first_line

    def error(self, line: int, column: int | None, problem: str) -> ValueError:
        if line == self._possible_header:
            problem += f"; if this is the header, pass --header {line}"
        return super().error(line, column, problem)

    def blocks(self, selection: Selection) -> Iterator[Block]:
        """The last few rows are held back, for they may be a footer or head another table."""
        width, shape = len(self.names), self._layout.shape
        size = max(BLOCK_CELLS // width, 1)
        plan = Plan(selection, size, width, shape.width, self._header or [], set())
        held: list[Row] = []
        last_line, empty = self._first_line - 1, 0
        for part in self._rows_from(self._first_line, plan):
            if isinstance(part, tuple):
                cells = part[1]
                # In a table of one column, "" is how a missing value is written.
                if is_blank("".join(cells)) and not len(cells) == width == 1:
                    empty = empty or part[0]
                    continue
                if empty and self._keeps_empty and (has_values(cells) or is_missing(cells[0])):
                    held += [(line, [""], part[2]) for line in range(empty, part[0])]
                elif empty and has_values(cells):
                    self.note("left out empty rows inside the table")
                empty = 0
                if shape.is_comment(cells):
                    self.note("left out comments")
                    continue
                held.append(part)
                if len(held) < size + FOOTER_ROWS:
                    continue
            if self._second_table(held, last_line) is not None:
                break
            done = size if isinstance(part, tuple) else len(held)
            yield from self._as_blocks(self._without_repeats(held[:done]))
            last_line, held = held[done - 1][0] if done else last_line, held[done:]
            if isinstance(part, Block):
                yield part
                last_line = part.lines[-1]
        if (start := self._second_table(held, last_line)) is not None:
            self._leave_out(held[start:])
            del held[start:]
        held = self._without_repeats(held)
        for _ in range(FOOTER_ROWS):
            if held and self._is_footer(held):
                line, cells, _ = held.pop()
                self.note(f"left out {self.line_word} {line}, a footer: {shown(' '.join(cells))}")
        yield from self._as_blocks(held)

    def _leave_out(self, second: list[Row]) -> None:
        """A second table that could go on with the first is left out only if the user says so."""
        line, target = second[0][0], row_key([self._settings.target])[0]
        widths = [len(cells) for _, cells, _ in second[:10] if has_values(cells)]
        has_target = any(target in row_key(cells) for _, cells, _ in second[:10])
        if (has_target or len(self.names) in widths) and self._settings.header is None:
            first = "none" if self._header is None else self._header_line
            advice = f"give it the same header, or pass --header {first} to read only the first"
            raise self.error(line, None, f"a second table begins; {advice}")
        self.note(f"left out a second table, from {self.line_word} {line}")

    def _without_repeats(self, rows: list[Row]) -> list[Row]:
        data = [row for row in rows if row_key(row[1]) not in self._above]
        if len(data) < len(rows):
            self.note("left out repeats of the header")
        return data

    def _as_blocks(self, rows: list[Row]) -> Iterator[Block]:
        if rows:
            lines, cells, progress = zip(*map(self._fitted, rows), strict=True)
            yield Block(lines, dict(enumerate(zip(*cells, strict=True))), progress[-1])

    def _is_footer(self, rows: list[Row]) -> bool:
        """Whether the last row is one."""
        cells = rows[-1][1]
        filled = [cell for cell in cells if not is_blank(cell)]
        if not filled or filled[0].startswith("```"):
            return bool(filled)
        if len(self.names) == 1:
            return False  # A word here is as likely to be a faulty value.
        if _is_summary(filled[0]):  # It may be a name, such as Max.
            is_keyed = bool(self._settings.by) and len(filled) == len(self.names) > 2
            recurs = filled[0] in self._words or any(filled[0] in row[1] for row in rows[-4:-1])
            is_dated = any(is_date(cell) and not is_number(cell) for cell in filled)
            return not (recurs or is_dated or (is_keyed and self._layout.shape.is_data(cells)))
        is_prose = not any(is_value(cell) or is_missing(cell) for cell in filled)
        has_words = re.search(r"[^\W\d]{3}", filled[0]) is not None
        return is_prose and has_words and (len(filled) == 1 or len(cells) != len(self.names))

    def _fitted(self, row: Row) -> Row:
        """Drop empty cells beyond the last column, or add them for text columns at the end."""
        (line, cells, progress), width = row, len(self.names)
        if len(cells) == width:
            return row
        check_width(len(cells), f"{self.source}, {self.line_word} {line}")
        is_remark = self._fewest_cells == width and not has_values(cells[width:])
        if self.separator == " " and len(cells) > width and is_remark:
            self.note("left out words at the end of rows")
            return line, cells[:width], progress
        # A stray separator pushes the last number into the text columns that follow it.
        has_slipped = len(cells) > max(width, self._layout.shape.width) and any(
            map(is_value, cells[self._fewest_cells :])
        )
        if len(cells) < self._fewest_cells or has_slipped or not all(map(is_blank, cells[width:])):
            problem = f"the row has {counted(len(cells), 'cell')}, but the table has {width}"
            advice = "mend the row" + (", or pass --separator" if self.separator else "")
            raise self.error(line, None, f"{problem}; {advice}")
        return line, cells[:width] + [""] * (width - len(cells)), progress


def _is_summary(cell: str) -> bool:
    return bool(_SUMMARY.fullmatch(cell.strip()))


def _numbers_columns(first: list[str], later: list[list[str]]) -> bool:
    """Whether a row such as 0,1,2 or name,2019,2020 counts up, as a header of numbers does."""

    def run_in(row: list[str]) -> list[int]:
        cells = row if is_value(row[0]) else row[1:]
        if not all(re.fullmatch(r"[0-9]{1,9}", cell) for cell in cells):
            return []
        run = list(map(int, cells))
        return run if all(b == a + 1 for a, b in itertools.pairwise(run)) else []

    run = run_in(first)
    if len(first) > 1 and run[:1] == [0] and first[0] in ("", "0"):  # As pandas names columns.
        return True
    # Whole numbers may count up by chance, but hardly in the first row of fractions alone.
    has_fractions = any(re.search(r"\d[.,]\d", cell) for row in later for cell in row[1:])
    return len(run) > 1 and (has_fractions or run[0] in _YEARS) and not any(map(run_in, later))


def _names(header: list[str] | None, data: list[list[str]], width: int) -> list[str]:
    """A name for each column up to the last that has a name or content."""
    if header is None:
        names = [""] * width
    else:
        names = ["" if is_blank(cell) else cell for cell in header]
        if COMMENT_MARK.fullmatch(names[0].strip()) and len(names) == width + 1:
            del names[0]
        elif names[0].startswith("# "):  # As numpy.savetxt writes it.
            names[0] = names[0][2:]
        elif len(names) == width - 1 and _starts_with_row_numbers(data):
            names.insert(0, "")  # R and pandas print row numbers without a header cell.
    while len(names) > 1 and not names[-1]:
        if not all(is_blank(row[len(names) - 1]) for row in data if len(row) >= len(names)):
            break
        names.pop()
    return names


def _starts_with_row_numbers(data: list[list[str]]) -> bool:
    """Not if rows end with a separator, which explains their extra cell as well."""
    counts = [row[0] for row in data[:3]] in (["0", "1", "2"], ["1", "2", "3"])
    return counts and not all(is_blank(row[-1]) for row in data)
