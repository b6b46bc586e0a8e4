"""Delimited text: its encoding, its separator and its rows."""

import contextlib
import csv
import io
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

from charset_normalizer import from_bytes

from .batches import parse_batch
from .grid import FOOTER_ROWS, Grid, Plan, sample_of
from .header import COMMENT_MARK, Row, has_values, is_value
from .table import Block, Settings, Table, check_width, name_key

_MAX_LINE = 1_000_000
_PIECE, _ENCODING_SAMPLE = 1 << 12, 1 << 24
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SEPARATORS = "\t;|,"
_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " "}
_JSON_START = r'\s*[\[{]\s*(["\[{]|-?[\d.]+\s*,)'
_JSON_LINE = r'\s*([\[\]{}]|"[^"]*"\s*:)|\s\s'


def open_text(path: Path, source: str, settings: Settings, cleanup: contextlib.ExitStack) -> Table:
    text = _Text(path, source, settings, cleanup)
    return Grid(source, text.top(), text.rows_from, settings, separator=text.separator)


def line_too_long(place: str) -> ValueError:
    return ValueError(f"{place}: a line is longer than the limit of {_MAX_LINE:,} characters")


class _Text:
    def __init__(
        self, path: Path, source: str, settings: Settings, cleanup: contextlib.ExitStack
    ) -> None:
        self._path, self._source, self._cleanup = path, source, cleanup
        self._encoding = settings.encoding or _encoding_of(path, source)
        self._progress, self._spaced_width = 0.0, 0
        with self._open() as file:
            _check_format(file.read(4096), source)
        if settings.separator is None:
            self.separator = self._find_separator(settings)
        else:
            self.separator = _SEPARATOR_WORDS.get(settings.separator, settings.separator)
            if len(self.separator) != 1 or self.separator in '"\r\n':
                raise ValueError("--separator takes one character, or 'tab' or 'space'")

    def top(self) -> Iterator[Row]:
        """The rows from the first on. Titles may misuse quotes, though the table may not."""
        lines = self._lines(1)
        if self.separator == " ":
            lines = (_with_names_quoted(line, self._spaced_width) for line in lines)
        return (row for row, _ in self._rows(lines, 1, strict=False))

    def rows_from(self, line: int, plan: Plan) -> Iterator[Row | Block]:
        """Ordinary stretches come as blocks. The last lines come as rows, for a footer's sake."""
        lines, size = self._lines(line), plan.rows + FOOTER_ROWS
        batch: list[str] = []
        while batch := batch + list(itertools.islice(lines, size - len(batch))):
            if len(batch) == size and (
                columns := parse_batch(batch[: plan.rows], self.separator, plan)
            ):
                yield Block(range(line, line + plan.rows), columns, self._progress)
                line, batch = line + plan.rows, batch[plan.rows :]
                continue
            end, rows = line + len(batch), self._rows(itertools.chain(batch, lines), line)
            batch = []
            for row, following in rows:
                yield row
                line = following
                if line >= end and has_values(row[1]):
                    break

    def _rows(
        self, lines: Iterable[str], first_line: int, *, strict: bool = True
    ) -> Iterator[tuple[Row, int]]:
        """Each row, and the line after it."""
        reader, line = _reader(lines, self.separator, strict=strict), first_line
        try:
            for cells in reader:
                yield (line, cells, self._progress), (line := first_line + reader.line_num)
        except csv.Error as error:
            raise ValueError(f"{self._source}, line {line}: {_explain(error)}") from None

    @contextlib.contextmanager
    def _open(self) -> Iterator[TextIO]:
        try:
            yield self._cleanup.enter_context(self._path.open(encoding=self._encoding))
        except LookupError:
            raise ValueError(f"--encoding {self._encoding} is not a known text encoding") from None
        except UnicodeError as error:
            misfit = str(error).partition(" in position")[0]  # That counts within a buffer.
            raise ValueError(f"{self._source}: {misfit}; pass --encoding") from None

    def _lines(self, first_line: int) -> Iterator[str]:
        return itertools.islice(itertools.chain.from_iterable(self._pieces()), first_line - 1, None)

    def _pieces(self) -> Iterator[list[str]]:
        count, size = 0, self._path.stat().st_size
        with self._open() as file:
            while text := file.read(_PIECE) + file.readline(_MAX_LINE + 1):
                # Python 3.10's reader refuses a zero byte, which only a number needs to.
                lines = io.StringIO(text.replace("\0", "\N{REPLACEMENT CHARACTER}")).readlines()
                count += len(lines)
                if len(lines[-1].rstrip("\n")) > _MAX_LINE:
                    raise line_too_long(f"{self._source}, line {count}")
                # Joined files have a byte-order mark inside, and DOS ends a file with Ctrl-Z.
                if "\ufeff" in text or "\x1a" in text:
                    lines = [line.strip("\ufeff\x1a") for line in lines]
                self._progress = file.buffer.tell() / size
                yield lines

    def _find_separator(self, settings: Settings) -> str:
        first_line = settings.header or 1
        lines = sample_of(self._lines(first_line), len)
        if lines and (declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE)):
            return declared[1]
        for number, line in enumerate(lines, first_line):
            marks = max(map(line.count, _SEPARATORS))
            check_width(marks + 1 if marks else len(line.split()), f"{self._source}, line {number}")
        body = [line for line in lines if re.search(r"\d", line)]
        body = body[len(body) // 2 :][:40] or [line for line in lines if line.strip()]
        if self._is_one_column_with_commas(lines, body, settings):
            return ";"
        splits = {mark: _split(body, mark) for mark in _SEPARATORS + " "}
        splits = {mark: rows for mark, rows in splits.items() if _usual_width(rows) > 1}
        unread = {mark: _unread_digits(rows) for mark, rows in splits.items()}
        # Text is full of spaces. They beat only the comma, by reading each as a decimal comma.
        if unread.keys() - {" ", ","} or ("," in unread and unread.get(" ")):
            unread.pop(" ", None)
        target = name_key(settings.target)
        if " " in unread and target in map(name_key, lines[:3]) and all(map(is_value, body)):
            return "\t"  # One column, with spaces between thousands.
        self._spaced_width = _usual_width(splits.get(" ", []))
        top = [line for line in lines if target in name_key(line) and not target.isdigit()][:10]

        def misses_target(mark: str) -> bool:
            rows = (row for line in top for row in _split([line], mark) if len(row) > 1)
            return not any(name_key(cell) == target for row in rows for cell in row)

        return min(unread, key=lambda mark: (misses_target(mark), unread[mark]), default="\t")

    def _is_one_column_with_commas(
        self, lines: list[str], body: list[str], settings: Settings
    ) -> bool:
        """Whether lines such as 12,5 hold one number, and not two."""
        asks_for_more = settings.target == "2" or settings.features or settings.time
        if asks_for_more or not any("," in line for line in body):
            return False
        if not all(re.fullmatch(r"-?[\d.]+(,\d+)?\s*|[^,\d]*", line) for line in body):
            return False
        above = [line for line in lines if line.strip() and not re.match(r"[-\d]", line)]
        if any("," in line for line in above):
            return False
        if any(re.match(r"-?\d+\.(?!\d{3}\b)", line) for line in body):
            return False  # A decimal point, so the comma separates.
        if any("," not in line for line in body) or (above and not settings.target.isdigit()):
            return True
        raise ValueError(
            f"{self._source}, line {lines.index(body[0]) + (settings.header or 1)}: "
            f"{body[0].strip()!r} may be two columns (pass --separator ',') "
            "or one number with a decimal comma (pass --separator ';')"
        )


def _encoding_of(path: Path, source: str) -> str:
    with path.open("rb") as file:
        start = bytearray(file.read(_ENCODING_SAMPLE))
        while not start[-1:].isascii() and (more := file.read(4)):  # Cut no character in two.
            start += more
    # Ranked by how much it reads like prose, which a table does not, UTF-8 can lose to
    # Windows-1252. A probe of one character leaves the choice to what decodes the sample.
    found = from_bytes(
        start,
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if found is None:
        raise _not_text(source)
    return found.encoding


def _not_text(source: str) -> ValueError:
    return ValueError(f"{source} is not text, Parquet or xlsx; if it is text, pass --encoding")


def _check_format(start: str, source: str) -> None:
    if len(re.findall(r"[\x00-\x08\x0e-\x19]", start)) > len(start) / 20:
        raise _not_text(source)
    lines = start.strip("\ufeff\n").split("\n")
    if re.match(_JSON_START, "\n".join(lines)) and re.match(_JSON_LINE, lines[len(lines) // 2]):
        raise ValueError(f"{source} is JSON; save it as CSV, xlsx or Parquet")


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


def _split(lines: list[str], separator: str) -> list[list[str]]:
    try:
        return list(_reader(lines, separator))
    except csv.Error:
        return []


def _usual_width(rows: list[list[str]]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0] if rows else 0


def _unread_digits(rows: list[list[str]]) -> int:
    """The digits outside any number or date: the wrong separator leaves many."""
    cells = (cell for row in rows for cell in row)
    return sum(len(re.findall(r"\d", cell)) for cell in cells if not is_value(cell))


def _explain(error: csv.Error) -> str:
    if "field limit" in str(error):
        return (
            f"a cell is longer than the limit of {csv.field_size_limit():,} characters, "
            "or a quote is never closed"
        )
    return f"a quote is not closed where its cell ends ({error})"
