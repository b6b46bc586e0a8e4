"""The table inside a text file or a sheet, without its titles, empty rows and footer."""

import itertools
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from .header import Layout, find_layout, is_blank, is_value
from .numbers import is_missing
from .table import BLOCK_CELLS, Block, Settings, Table, check_width, counted, shown

Row = tuple[int, list[str], float]
"""A row's line, its cells, and the share of the file read so far."""

_Item = TypeVar("_Item")
_FOOTER_ROWS = 20
_YEARS = range(1900, 2100)
_SUMMARY = re.compile(
    r"\s*((grand )?totals?\b.*|sum|summe|gesamt|average|avg|mean|median|min(imum)?|max(imum)?|count"
    r"|std|st(d|andard)?\.? ?dev(iation|\.)?|variance)\s*:?\s*",
    re.IGNORECASE,
)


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
    """`top` yields the rows from the first on, and `rows_from(line)` those from that line on."""

    def __init__(
        self,
        source: str,
        top: Iterable[Row],
        rows_from: Callable[[int], Iterable[Row]],
        settings: Settings,
        *,
        from_sheet: bool = False,
    ) -> None:
        self.source, self.line_word = source, "row" if from_sheet else "line"
        self._rows_from = rows_from
        self._possible_header: int | None = None
        lines, rows = self._sample(top, settings)
        if from_sheet:  # Its cells cannot slip into another column, so a short row is no fault.
            widest = max(map(len, rows))
            rows = [row + [""] * (widest - len(row)) for row in rows]
        layout = find_layout(rows, settings)
        if layout.start >= len(rows):
            raise ValueError(f"{source} has no data rows")
        self._header = None if layout.header is None else rows[layout.header]
        self._first_line = lines[layout.start]
        self._fewest_cells = 0 if from_sheet else layout.values_end
        self._usual_cells = layout.width
        data = rows[layout.start :]
        super().__init__(source, _names(self._header, data, layout))
        self._words = {cell for row in data[:-3] for cell in row if _SUMMARY.fullmatch(cell)}
        if titles := layout.start if layout.header is None else layout.header:
            self.note(f"left out {counted(titles, self.line_word)} above the table")
        if layout.header is None:
            self._explain_no_header(lines, rows, layout, is_guess=settings.header is None)
        else:
            above = lines[layout.header : layout.start]
            self._explain_header(above, data, is_guess=settings.header is None)

    def _sample(self, top: Iterable[Row], settings: Settings) -> tuple[list[int], list[list[str]]]:
        def filled() -> Iterator[tuple[int, list[str]]]:
            for line, cells, _ in top:
                check_width(len(cells), f"{self.source}, {self.line_word} {line}")
                if line >= (settings.header or 1) and not all(map(is_blank, cells)):
                    yield line, cells

        sample = sample_of(filled(), lambda row: sum(map(len, row[1])) + len(row[1]))
        if settings.header and (not sample or sample[0][0] != settings.header):
            raise self.error(settings.header, None, "--header names it, but it is empty")
        if not sample:
            raise ValueError(f"{self.source} is empty")
        return [line for line, _ in sample], [cells for _, cells in sample]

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
            self.note(f"warning: {problem}")
        if len(self.names) > len(self._header or ()):
            self.note("the header is a cell short, so column 1 was taken for row numbers")
        for line in units:
            self.note(f"left out {word} {line}, which looks like units")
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
                f"and the rows below it have {layout.width})"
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

    def blocks(self) -> Iterator[Block]:
        rows = self._data_rows()
        while block := list(itertools.islice(rows, max(BLOCK_CELLS // len(self.names), 1))):
            lines, cells, progress = zip(*block, strict=True)
            yield Block(lines, list(zip(*cells, strict=True)), progress[-1])

    def _data_rows(self) -> Iterator[Row]:
        """Rows of the table's width. The last few are held back, for they may be a footer."""
        width = len(self.names)
        held: deque[Row] = deque()
        empty = gaps = 0
        for row in self._rows_from(self._first_line):
            line, cells, _ = row
            # In a table of one column, "" is how a missing value is written.
            if is_blank("".join(cells)) and not len(cells) == width == 1:
                empty += 1
            elif cells == self._header:
                self.note("left out repeats of the header")
            elif len(cells) != width and cells[0].startswith("# "):
                self.note("left out comments")
            else:
                gaps = empty
                held.append(row)
                if len(held) > _FOOTER_ROWS:
                    row = held.popleft()
                    yield row if len(row[1]) == width else self._fitted(row)
        while held and self._is_footer(held[-1][1]):
            line, cells, _ = held.pop()
            self.note(f"left out {self.line_word} {line}, a footer: {shown(' '.join(cells))}")
        yield from map(self._fitted, held)
        if gaps:
            self.note(f"left out {counted(gaps, 'empty row')} inside the table")

    def _is_footer(self, cells: list[str]) -> bool:
        filled = [cell for cell in cells if not is_blank(cell)]
        if not filled or filled[0].startswith("```"):
            return bool(filled)
        if len(self.names) == 1:
            return False  # A word here is as likely to be a faulty value.
        if _SUMMARY.fullmatch(filled[0]):
            return filled[0] not in self._words
        is_prose = not any(is_value(cell) or is_missing(cell) for cell in filled)
        has_words = re.search(r"[^\W\d]{3}", filled[0]) is not None
        return is_prose and has_words and (len(filled) == 1 or len(cells) != len(self.names))

    def _fitted(self, row: Row) -> Row:
        """Drop empty cells beyond the last column, or add them for text columns at the end."""
        line, cells, progress = row
        width = len(self.names)
        check_width(len(cells), f"{self.source}, {self.line_word} {line}")
        # A stray separator pushes the last number into the text columns that follow it.
        has_slipped = len(cells) > max(width, self._usual_cells) and any(
            map(is_value, cells[self._fewest_cells :])
        )
        if len(cells) < self._fewest_cells or has_slipped or not all(map(is_blank, cells[width:])):
            problem = f"the row has {counted(len(cells), 'cell')}, but the table has {width}"
            advice = "mend the row" + (", or pass --separator" if self.separator else "")
            raise self.error(line, None, f"{problem}; {advice}")
        return line, cells[:width] + [""] * (width - len(cells)), progress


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


def _names(header: list[str] | None, data: list[list[str]], layout: Layout) -> list[str]:
    """A name for each column up to the last that has a name or content."""
    if header is None:
        names = [""] * layout.width
    else:
        names = ["" if is_blank(cell) else cell for cell in header]
        if names[0].strip() == "#" and len(names) == layout.width + 1:
            del names[0]
        elif names[0].startswith("# "):  # As numpy.savetxt writes it.
            names[0] = names[0][2:]
        elif len(names) == layout.width - 1 and _starts_with_row_numbers(data):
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
