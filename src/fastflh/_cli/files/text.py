"""Delimited text: its encoding and separator, and its rows by the standard library's reader."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from .grid import Grid, Row, sample_of
from .header import is_value
from .table import Settings, Table, check_width, name_key

MAX_LINE = 1_000_000

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_SEPARATORS = "\t;|,"
_SEPARATOR_WORDS = {"tab": "\t", "\\t": "\t", "space": " "}
_ELSE_WINDOWS = "fastflh.else_windows"


def _as_windows(error: UnicodeError) -> tuple[str, int]:
    """Decode what is not UTF-8 as Windows-1252, however late in the file it comes."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_ELSE_WINDOWS, _as_windows)


def open_text(path: Path, source: str, settings: Settings) -> Table:
    text = _Text(path, source, settings)
    table = Grid(source, text.rows(strict=False), text.rows, settings)
    table.separator = text.separator
    return table


def line_too_long(place: str) -> ValueError:
    return ValueError(f"{place}: a line is longer than the limit of {MAX_LINE:,} characters")


class _Text:
    def __init__(self, path: Path, source: str, settings: Settings) -> None:
        self._path = path
        self._source = source
        self._encoding = _find_encoding(path, source, settings.encoding)
        guessed = settings.encoding is None and self._encoding == "utf-8"
        self._errors = _ELSE_WINDOWS if guessed else "replace"
        self._spaced_width = 0
        if settings.separator is None:
            self.separator = self._find_separator(settings)
        else:
            self.separator = _SEPARATOR_WORDS.get(settings.separator, settings.separator)
            if len(self.separator) != 1 or self.separator in '"\r\n':
                raise ValueError("--separator takes one character, or 'tab' or 'space'")

    def rows(self, first_line: int = 1, *, strict: bool = True) -> Iterator[Row]:
        """The rows from `first_line` on. Titles may misuse quotes, but the table may not."""
        size = max(self._path.stat().st_size, 1)
        with self._open() as file:
            lines = self._lines(file, first_line)
            if self.separator == " " and not strict:
                lines = (_with_names_quoted(line, self._spaced_width) for line in lines)
            reader = csv.reader(
                _tidied(lines, self.separator),
                delimiter=self.separator,
                skipinitialspace=True,
                strict=strict,
            )
            line, progress = first_line, 0.0
            try:
                for cells in reader:
                    if (line - first_line) % 256 == 0:
                        progress = file.buffer.tell() / size
                    yield line, cells, progress
                    line = first_line + reader.line_num
            except csv.Error as error:
                raise ValueError(f"{self._source}, line {line}: {_explain(error)}") from None

    def _open(self) -> TextIO:
        return self._path.open(encoding=self._encoding, errors=self._errors)

    def _lines(self, file: TextIO, first_line: int) -> Iterator[str]:
        number = 0
        while line := file.readline(MAX_LINE + 1):
            number += 1
            if len(line) > MAX_LINE and not line.endswith("\n"):
                raise line_too_long(f"{self._source}, line {number}")
            if number >= first_line:
                # Joined files have a byte-order mark inside, and DOS ends a file with Ctrl-Z.
                # Python 3.10's reader refuses a zero byte, which only a number needs to.
                yield line.strip("\ufeff\x1a").replace("\0", "\N{REPLACEMENT CHARACTER}")

    def _find_separator(self, settings: Settings) -> str:
        first_line = settings.header or 1
        with self._open() as file:
            lines = sample_of(self._lines(file, first_line), len)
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


def _find_encoding(path: Path, source: str, given: str | None) -> str:
    with path.open("rb") as file:
        start = file.read(4096)
    for mark, encoding in _BYTE_ORDER_MARKS:
        if start.startswith(mark):
            return encoding
    if given is not None:
        try:
            b"\n\n\n\n".decode(given, "replace")
        except LookupError:
            raise ValueError(f"--encoding {given} is not a known text encoding") from None
        return given
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > len(start) / 4 > 10 * min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    if len(re.findall(rb"[\x00-\x08\x0e-\x19]", start)) > len(start) / 20:
        raise ValueError(f"{source} is not text, Parquet or xlsx")
    return "utf-8"


def _tidied(lines: Iterable[str], separator: str) -> Iterator[str]:
    if separator == " ":
        return (line.strip().replace("\t", " ") for line in lines)
    padding = re.compile(rf'" +(?={re.escape(separator)}|$)')
    return (
        "" if line.isspace() else padding.sub('"', line) if '" ' in line else line for line in lines
    )


def _with_names_quoted(line: str, width: int) -> str:
    """In an aligned table, a name may have single spaces inside it."""
    names = re.split(r"\s{2,}|\t", line.strip())
    if len(names) == width < len(line.split()) and '"' not in line:
        return " ".join(f'"{name}"' for name in names)
    return line


def _split(lines: list[str], separator: str) -> list[list[str]]:
    try:
        return list(
            csv.reader(_tidied(lines, separator), delimiter=separator, skipinitialspace=True)
        )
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
