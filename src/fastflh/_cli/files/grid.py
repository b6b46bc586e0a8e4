"""The table inside a text file or a sheet, without its titles, empty rows and footer."""

import itertools
import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from . import header
from .dates import is_date
from .header import Row, counts_up, has_name, has_values, is_value, row_key
from .numbers import is_blank, is_missing, is_number
from .table import BLOCK_CELLS, Block, Table, counted, shown

SAMPLE_ROWS, FOOTER_ROWS, _HEADING_ROWS = 400, 20, 10
_SUMMARY = re.compile(
    r"(?i)\s*((grand )?totals?\b.*|sum|summe|gesamt|average|avg|mean|median|min(imum)?|max(imum)?"
    r"|count|std|st(d|andard)?\.? ?dev(iation|\.)?|variance)[\s:]*"
)


class Grid(Table):
    @abstractmethod
    def _body(self, columns: Collection[int], numbers: Collection[int]) -> Iterator[Row | Block]:
        """The rows from `_first_line` on. Ordinary ones may come as blocks of `_block_rows`."""

    def _find_table(self, top: Iterable[Row]) -> list[str]:
        """Return the names of the columns, from the file's first rows."""
        lines, rows = map(list, zip(*self._sample(top), strict=True))
        if not self.separator:  # A sheet's cells cannot slip, so a short row is no fault.
            widest = max(map(len, rows))
            rows = [row + [""] * (widest - len(row)) for row in rows]
        self._layout = layout = header.Layout(rows, self.settings, is_spaced=self.separator == " ")
        if not (data := rows[layout.start :]):
            raise ValueError(f"{self.source} has no data rows")
        self._header = [] if layout.header is None else rows[layout.header]
        self._header_line, self._first_line = lines[layout.header or 0], lines[layout.start]
        titles = [row for row in rows[: layout.start] if not has_values(row)]
        self._above = set(map(row_key, [*titles, self._header]))
        self._words = {cell for row in data[:-3] for cell in row if _SUMMARY.fullmatch(cell)}
        # In a lone column an empty line is an empty cell, unless the file is double-spaced.
        self._keeps_empty = layout.width == 1 and 1 in np.diff(lines[layout.start :])
        if count := layout.start - bool(self._header):
            self.note(f"left out {counted(count, self.line_word)} of titles or units at the top")
        names = self._names(data) if self._header else self._no_names(lines, rows)
        filled = (j for row in [names, *data] for j, cell in enumerate(row) if not is_blank(cell))
        del names[max((j for j in filled if j < len(names)), default=0) + 1 :]
        if len(names) > (widest := max(map(len, data))):
            problem = f"the header has {len(names)} cells, but the rows have {widest}"
            if self.settings.header is None:
                advice = "quote any name that holds the separator, or pass --header"
                advice += f" {self._header_line} if the last columns are empty"
                raise self.error(self._header_line, None, f"{problem}; {advice}")
            self.note(problem)
        self._block_rows = max(BLOCK_CELLS // len(names), 1)
        return names

    def _sample(self, top: Iterable[Row]) -> list[Row]:
        """The first rows, down to any second table. A few details above the target are titles."""
        asked, rows, size = self.settings, list[Row](), 0
        for line, cells in top:
            self._check_width(len(cells), line)
            if line >= (asked.header or 1) and not all(map(is_blank, cells)):
                rows.append((line, cells))
                size += len(",".join(cells))
            if len(rows) == SAMPLE_ROWS or (size > 100_000 and len(rows) >= 8):
                break
        if asked.header and (not rows or rows[0][0] != asked.header):
            raise self.error(asked.header, None, "--header names it, but it is empty")
        if not rows:
            raise ValueError(f"{self.source} is empty")
        full = (n for n, (_, cells) in enumerate(rows, 1) if sum(map(is_value, cells[:20])) > 1)
        named = (n for n, (_, cells) in enumerate(rows, 1) if has_name(cells, asked.target))
        start = max(next(itertools.islice(full, 7, None), len(rows)), next(named, 0))
        for n in range(start, len(rows)):
            is_apart = rows[n][0] > rows[n - 1][0] + 1 or not any(rows[n][1][1:])
            if is_apart and header.begins_table(rows[n : n + _HEADING_ROWS], asked):
                return rows[:n]
        return rows

    def _names(self, data: list[list[str]]) -> list[str]:
        names, width = ["" if is_blank(cell) else cell for cell in self._header], self._layout.width
        is_numbered = [row[0] for row in data[:3]] in (["0", "1", "2"], ["1", "2", "3"])
        if header.COMMENT_MARK.fullmatch(names[0].strip()) and len(names) == width + 1:
            del names[0]
        elif names[0].startswith("# "):  # As numpy.savetxt writes it.
            names[0] = names[0][2:]
        # R and pandas print row numbers without a name. A last separator explains a cell as well.
        elif len(names) == width - 1 and is_numbered and not all(is_blank(r[-1]) for r in data):
            names.insert(0, "")
            self.note("the header is a cell short, so column 1 was taken for row numbers")
        place = f"{self.line_word} {self._header_line}"
        self.header_advice = f"if {place} is not the header, pass --header"
        return names

    def _no_names(self, lines: list[int], rows: list[list[str]]) -> list[str]:
        word, start, width = self.line_word, self._layout.start, self._layout.width
        self.header_advice = "no header was found, so choose by number or pass --header"
        if start:
            above = f"{word} {lines[start - 1]} has {counted(len(rows[start - 1]), 'cell')}"
            self.header_advice += f" ({above}, and the rows below it have {width})"
        if self.settings.header is None:
            if _numbers_columns(rows[start], rows[start + 1 : start + 2]):
                problem = f"may be a header (pass --header {lines[start]}) or data (--header none)"
                raise self.error(lines[start], None, f"{shown(', '.join(rows[start]))} {problem}")
            self._possible_header = lines[start]
        return [""] * width

    def blocks(self, columns: Collection[int], numbers: Collection[int] = ()) -> Iterator[Block]:
        """The last few rows are held back, for they may be a footer."""
        held: list[Row] = []
        for part in self._first_table(self._body(columns, numbers)):
            if isinstance(part, Block):
                yield from [*self._as_blocks(held), part]
                held = []
            elif row_key(part[1]) in self._above:
                self.note("left out repeats of the header")
            else:
                held.append(part)
            if len(held) == self._block_rows + FOOTER_ROWS:
                yield from self._as_blocks(held[:-FOOTER_ROWS])
                del held[:-FOOTER_ROWS]
        for _ in range(FOOTER_ROWS):
            if held and self._is_footer(held):
                line, cells = held.pop()
                self.note(f"left out {self.line_word} {line}, a footer: {shown(' '.join(cells))}")
        yield from self._as_blocks(held)

    def _first_table(self, parts: Iterator[Row | Block]) -> Iterator[Row | Block]:
        """Without empty rows and comments. Words after a gap or a title may head another table."""
        empty, heading = 0, list[Row]()  # `empty` is the line at which a gap began.
        for part in parts:
            if isinstance(part, Block):
                yield from itertools.chain(heading, [part])
                empty, heading = 0, []
                continue
            line, cells = part
            # In a table of one column, "" is how a missing value is written.
            if is_blank("".join(cells)) and not len(cells) == len(self.names) == 1:
                empty = empty or line
                continue
            if empty and self._keeps_empty and (has_values(cells) or is_missing(cells[0])):
                heading += [(each, [""]) for each in range(empty, line)]
            elif empty and has_values(cells):
                self.note("left out empty rows inside the table")
            is_apart, empty = heading or empty or not any(cells[1:]), 0
            if self._layout.is_comment(cells):
                self.note("left out comments")
            elif is_apart and len(heading) < _HEADING_ROWS and not has_values(cells):
                heading.append(part)
            elif heading and header.begins_table([*heading, part], self.settings, self._above):
                return self._leave_out([*heading, part])
            else:
                yield from [*heading, part]
                heading = []
        yield from heading

    def _leave_out(self, second: list[Row]) -> None:
        """A second table that could go on with the first is left out only if the user says so."""
        has_target = any(has_name(cells, self.settings.target) for _, cells in second)
        if (has_target or len(second[-1][1]) == len(self.names)) and self.settings.header is None:
            first = self._header_line if self._header else "none"
            advice = f"give it the same header, or pass --header {first} to read only the first"
            raise self.error(second[0][0], None, f"a second table begins; {advice}")
        self.note(f"left out a second table, from {self.line_word} {second[0][0]}")

    def _as_blocks(self, rows: list[Row]) -> Iterator[Block]:
        if rows:
            columns = zip(*itertools.starmap(self._fitted, rows), strict=True)
            yield Block([line for line, _ in rows], dict(enumerate(columns)))

    def _is_footer(self, rows: list[Row]) -> bool:
        """Whether the last row is one."""
        cells = rows[-1][1]
        filled = [cell for cell in cells if not is_blank(cell)]
        if not filled or filled[0].startswith("```"):
            return bool(filled)
        if (width := len(self.names)) == 1:
            return False  # A word here is as likely to be a faulty value.
        if _SUMMARY.fullmatch(filled[0]):  # It may be a name, such as Max.
            is_keyed = bool(self.settings.by) and len(filled) == width > 2
            recurs = filled[0] in self._words or any(filled[0] in row[1] for row in rows[-4:-1])
            is_dated = any(is_date(cell) and not is_number(cell) for cell in filled)
            return not (recurs or is_dated or (is_keyed and self._layout.is_data(cells)))
        is_prose = not any(is_value(cell) or is_missing(cell) for cell in filled)
        is_note = re.search(r"[^\W\d]{3}", filled[0]) and (len(filled) == 1 or len(cells) != width)
        return bool(is_prose and is_note) or self._layout.is_fact(cells)

    def _fitted(self, line: int, cells: list[str]) -> list[str]:
        """Drop empty cells beyond the last column, or add them for text columns at the end."""
        if len(cells) == (width := len(self.names)):
            return cells
        fewest = self._layout.values_end if self.separator else 0
        if self.separator == " " and len(cells) > width == fewest and not has_values(cells[width:]):
            self.note("left out words at the end of rows")
            return cells[:width]
        # A stray separator pushes the last number into the text columns that follow it.
        has_slipped = len(cells) > max(width, self._layout.width) and has_values(cells[fewest:])
        if len(cells) < fewest or has_slipped or not all(map(is_blank, cells[width:])):
            problem = f"the row has {counted(len(cells), 'cell')}, but the table has {width}"
            advice = "mend the row" + (", or pass --separator" if self.separator else "")
            raise self.error(line, None, f"{problem}; {advice}")
        return cells[:width] + [""] * (width - len(cells))


def _numbers_columns(first: list[str], later: list[list[str]]) -> bool:
    """Whether a row such as 0,1,2 or name,2019,2020 counts up, as a header of numbers does."""
    run, *later_runs = (row if is_value(row[0]) else row[1:] for row in [first, *later])
    if not counts_up(run) or len(first) < 2:
        return False
    if int(run[0]) == 0 and first[0].strip() in ("", "0"):  # As pandas names columns.
        return True
    # Whole numbers may count up by chance, but hardly in the first row of fractions alone.
    has_fractions = any(re.search(r"\d[.,]\d", cell) for row in later for cell in row[1:])
    is_odd = has_fractions or 1900 <= int(run[0]) < 2100
    return len(run) > 1 and is_odd and not any(map(counts_up, later_runs))
