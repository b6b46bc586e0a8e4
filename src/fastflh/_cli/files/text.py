"""Delimited text: its encoding, its separator and its rows."""

import csv
import io
import math
import re
import statistics
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np
from charset_normalizer import from_bytes

from .grid import FOOTER_ROWS, SAMPLE_ROWS, Grid
from .header import COMMENT_MARK, Row, has_name, has_values, is_value
from .numbers import OTHER_MARK, TypedNumbers
from .table import Block, File, name_key

_MAX_LINE = 1_000_000
LINE_TOO_LONG = f"a line is longer than the limit of {_MAX_LINE:,} characters"
_NOT_TEXT = "is not text, Parquet or xlsx; if it is text, pass --encoding"
_PIECE, _ENCODING_SAMPLE = 1 << 12, 1 << 24
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SEPARATORS = "\t;|,"
_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " "}


class Text(Grid):
    def _open(self) -> list[str]:
        self._encoding = self.settings.encoding or _encoding_of(self.file)
        self._spaced_width, self._rough = 0, set[int]()
        mark = self._find_separator() if (asked := self.settings.separator) is None else asked
        self.separator = _SEPARATOR_WORDS.get(mark, mark)
        if len(self.separator) != 1 or self.separator in '"\r\n':
            raise ValueError("--separator takes one character, or 'tab' or 'space'")
        marks = '."' if self.separator == "," else ".,"
        self.has_marks = any(m in text for text in map("".join, self._pieces()) for m in marks)
        lines = self._lines(1)
        if self.separator == " ":
            lines = (_with_names_quoted(line, self._spaced_width) for line in lines)
        # Titles may misuse quotes, though the table may not.
        return self._find_table(row for row, _ in self._rows(lines, 1, strict=False))

    def _body(self, columns: Collection[int], numbers: Collection[int]) -> Iterator[Row | Block]:
        """Ordinary stretches come as blocks. The last lines come as rows, for a footer's sake."""
        line, lines, batch = self._first_line, self._lines(self._first_line), list[str]()
        while batch := [*batch, *islice(lines, self._block_rows + FOOTER_ROWS - len(batch))]:
            # A short file must stay in one block, which is the sample of its cells.
            size, least = len(batch) - FOOTER_ROWS, self._block_rows * (line == self._first_line)
            if size >= max(least, 1) and (parsed := self._parse(batch[:size], columns, numbers)):
                yield Block(range(line, line + size), parsed)
                line, batch = line + size, batch[size:]
                continue
            end, rows = line + len(batch), self._rows(chain(batch, lines), line)
            batch = []
            for row, following in rows:
                yield row
                if (line := following) >= end and has_values(row[1]):
                    break

    def _parse(
        self, lines: list[str], columns: Collection[int], numbers: Collection[int]
    ) -> dict[int, Sequence[str]] | None:
        """The columns by numpy's compiled reader, or None if the lines must be read one by one."""
        if self.separator == " ":  # After quotes, numpy takes a space at the end for a cell.
            lines = [f"{line.strip()}\n" for line in lines]
        text = "\n" + "".join(lines)
        if max(map(len, lines)) > csv.field_size_limit() or not self._is_ordinary(text):
            return None
        swap = OTHER_MARK if self.spelling.decimal == "," else {}  # numpy knows only the point.
        kinds = dict.fromkeys(range(max(self._layout.width, len(self.names))), "U1")
        kinds |= {j: "f8" if j in numbers and j not in self._rough else "O" for j in columns}
        try:
            rows = np.loadtxt(
                text.translate(swap).split("\n") if swap else lines,
                [(str(j), kind) for j, kind in kinds.items()],
                comments=None,
                delimiter=self.separator.translate(swap).strip(" ") or None,
                quotechar='"',
                ndmin=1,
            )
        except ValueError as error:  # A row of another length, or a cell that is no plain number.
            if not (column := re.search(r"to float64 at row \d+, column (\d+)\.$", str(error))):
                return None
            self._rough.update([int(column[1]) - 1] if len(self._rough) < 3 else numbers)
            return self._parse(lines, columns, numbers)
        if any((rows[str(j)] != "").any() for j in range(len(self.names), len(kinds))):
            return None
        is_padded = " " in text and (f"{self.separator} " in text or "\n " in text)
        parsed: dict[int, Sequence[str]] = {}
        for j in columns:
            parsed[j] = TypedNumbers(rows[str(j)]) if kinds[j] == "f8" else rows[str(j)].tolist()
            if kinds[j] == "O" and (swap or is_padded):
                parsed[j] = re.split("\n *", "\n".join(["", *parsed[j]]).translate(swap))[1:]
        return parsed

    def _is_ordinary(self, text: str) -> bool:
        """Whether no row is empty, a comment or a header, and all quotes enclose whole cells."""
        mark = re.escape(self.separator)
        gap = rf'(?:[^\S\n]|[",;{mark}])*'
        names = [re.escape(name.strip()) for name in self._header if name.strip()]
        if re.search(rf"\n{gap}(?:[\n#%/]|(?i:{gap.join(names[:2]) or '#'}))", text):
            return False
        if self.separator == " " and not text.isascii():  # numpy would split at a thousands space.
            return False
        # Spaces at the start of a cell count only inside quotes, and `_parse` drops them all.
        quoted = rf'"(?<=[\n{mark}]")(?! )[^"\n]*"(?=[\n{mark}])'
        return '"' not in text or '"' not in re.sub(quoted, "", text)

    def _rows(
        self, lines: Iterable[str], first_line: int, *, strict: bool = True
    ) -> Iterator[tuple[Row, int]]:
        """Each row, and the line after it."""
        reader, line = _reader(lines, self.separator, strict=strict), first_line
        try:
            for cells in reader:
                yield (line, cells), (line := first_line + reader.line_num)
        except csv.Error as error:
            problem = "a quote is not closed where its cell ends, or a cell is longer than the "
            problem += f"limit of {csv.field_size_limit():,} characters ({error})"
            raise self.error(line, None, problem) from None

    def _lines(self, first_line: int) -> Iterator[str]:
        return islice(chain.from_iterable(self._pieces()), first_line - 1, None)

    def _pieces(self) -> Iterator[list[str]]:
        count, size = 0, self.file.path.stat().st_size
        try:
            file: Any = self.file.path.open(encoding=self._encoding)
            self.file.cleanup.enter_context(file)
            while text := file.read(_PIECE) + file.readline(_MAX_LINE + 1):
                if not count and len(re.findall(r"[\x00-\x08\x0e-\x19]", text)) > len(text) / 20:
                    raise ValueError(f"{self.source} {_NOT_TEXT}")
                # Python 3.10's reader refuses a zero byte, which only a number needs to.
                lines = io.StringIO(text.replace("\0", "\N{REPLACEMENT CHARACTER}")).readlines()
                count, self.progress = count + len(lines), file.buffer.tell() / size
                if len(lines[-1].rstrip("\n")) > _MAX_LINE:
                    raise self.error(count, None, LINE_TOO_LONG)
                # Joined files have a byte-order mark inside, and DOS ends a file with Ctrl-Z.
                has_marks = "\ufeff" in text or "\x1a" in text
                yield [line.strip("\ufeff\x1a") for line in lines] if has_marks else lines
        except LookupError:
            raise ValueError(f"--encoding {self._encoding} is not a known text encoding") from None
        except UnicodeError as error:
            misfit = str(error).partition(" in position")[0]  # That counts within a buffer.
            raise ValueError(f"{self.source}: {misfit}; pass --encoding") from None

    def _find_separator(self) -> str:
        first_line, target = self.settings.header or 1, name_key(self.settings.target)
        # The starts of lines show enough, and 40 of them are too short to make a cell too long.
        lines = [line[:2000] for line in islice(self._lines(first_line), SAMPLE_ROWS)]
        if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE)):
            return declared[1]
        body = [line for line in lines if re.search(r"\d", line)]
        body = (body[len(body) // 2 :] or [line for line in lines if line.strip()])[:40]
        if self._is_one_column_with_commas(lines, body):
            return ";"
        unread = {}  # The digits outside any number or date: the wrong separator leaves many.
        for mark in _SEPARATORS + " ":
            rows = list(_reader(body, mark))
            if rows and (width := statistics.mode(map(len, rows))) > 1:
                words = "".join(cell for row in rows for cell in row if not is_value(cell))
                unread[mark], self._spaced_width = len(re.findall(r"\d", words)), width
        # Text is full of spaces. They beat only the comma, by reading each as a decimal comma.
        if unread.keys() - {" ", ","} or ("," in unread and unread.get(" ")):
            unread.pop(" ", None)
        if " " in unread and target in map(name_key, lines[:3]) and all(map(is_value, body)):
            return "\t"  # One column, with spaces between thousands.
        top = [line for line in lines if target in name_key(line)][:10]
        split = {mark: [next(_reader([line], mark)) for line in top] for mark in unread}
        named = [m for m in unread if any(row[1:] and has_name(row, target) for row in split[m])]
        return min(named or unread, key=unread.__getitem__, default="\t")

    def _is_one_column_with_commas(self, lines: list[str], body: list[str]) -> bool:
        """Whether lines such as 12,5 hold one number. After 1.5, a comma separates."""
        asked, commas = self.settings, ["," in line for line in body]
        above = [line for line in lines if line.strip() and not re.match(r"[-\d]", line)]
        fit = (re.fullmatch(r"-?\d+(\.\d{3})*(,\d+)?\s*|[^,\d]*", line) for line in body)
        asks_for_more = asked.target == "2" or asked.features or asked.time
        if asks_for_more or not any(commas) or "," in "".join(above) or not all(fit):
            return False
        if not all(commas) or (above and not asked.target.isdigit()):
            return True
        problem = f"{body[0].strip()!r} may be two columns (pass --separator ',') or one number"
        line = lines.index(body[0]) + (asked.header or 1)
        raise self.error(line, None, f"{problem} with a decimal comma (pass --separator ';')")


def _encoding_of(file: File) -> str:
    with file.path.open("rb") as content:
        start = bytearray(content.read(_ENCODING_SAMPLE))
        while not start[-1:].isascii() and (more := content.read(4)):  # Cut no character in two.
            start += more
    # Ranked by how much it reads like prose, which a table does not, UTF-8 can lose to
    # Windows-1252. A probe of one character leaves the choice to what decodes the sample.
    probe: dict[str, Any] = {"steps": 1, "chunk_size": 1, "threshold": math.inf}
    found = from_bytes(start, **probe, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if found is None:
        raise ValueError(f"{file.name} {_NOT_TEXT}")
    return found.encoding


def _reader(lines: Iterable[str], separator: str, *, strict: bool = False) -> Any:
    tidy = _tidied(lines, separator)
    return csv.reader(tidy, delimiter=separator, skipinitialspace=True, strict=strict)


def _tidied(lines: Iterable[str], separator: str) -> Iterator[str]:
    """Without the spaces after a closing quote, which the reader would refuse."""
    mark, is_open = re.escape(separator), False
    quoted = re.compile(rf'(?<![^{mark}])( *"(?:[^"]|"")*)(?:(")(?: +(?={mark}|$))?|\Z)')
    for line in lines:
        if separator == " ":
            line = line.strip().replace("\t", " ")
        elif '"' in line:
            text = '"' * is_open + line
            line = quoted.sub(r"\1\2", text)[is_open:] if '" ' in line else line
            is_open = text.count('"') % 2 == 1 and not (quoted.findall(text) or ["__"])[-1][1]
        elif line.isspace() and not is_open:
            line = ""
        yield line


def _with_names_quoted(line: str, width: int) -> str:
    """In an aligned table, a name may have single spaces inside it."""
    names = re.split(r"\s{2,}|\t", line.strip())
    marks = bool(COMMENT_MARK.fullmatch(names[0]))
    if len(names) - marks <= width <= len(names) < len(line.split()) != width + marks:
        return line if '"' in line else " ".join(f'"{name}"' for name in names)
    return line
