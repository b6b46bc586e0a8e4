"""Numbers and missing values as people write them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import overload

import numpy as np

from ..._base.typing import Floats
from .table import Selection, Table, shown

_MISSING = frozenset(
    {"", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "..", "?"}
    | {"na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "missing", "\\n"}
    | {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
_GAPS = {spelled: "nan" for word in _MISSING for spelled in (word, word.upper())}
_POWERS = {"%": -2, "k": 3, "m": 6, "b": 9}
_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_WORDS |= {text: float(text) for text in ("inf", "+inf", "-inf", "infinity", "-infinity")}
_CURRENCIES = "$€£¥₹"
_OTHER_MARK = {".": ",", ",": "."}
_MARK_NAMES = {".": "point", ",": "comma"}


def _pattern(mark: str) -> re.Pattern[str]:
    group = f"[{_OTHER_MARK[mark]} '\N{RIGHT SINGLE QUOTATION MARK}]"
    # Groups of two are the Indian way: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
    return re.compile(
        rf"(?P<sign>[+-]?)[{_CURRENCIES}]? ?(?=[{mark}]?\d)(?P<whole>\d*|{grouped})"
        rf"(?:[{mark}](?P<fraction>\d{'*' if mark == '.' else '+'}))?"
        rf"(?:[ed](?P<exponent>[+-]?\d{{1,4}}))?(?P<unit>[kmb]?) ?(?P<symbol>[%{_CURRENCIES}]?)",
        re.ASCII,
    )


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}


class TypedNumber(str):
    """A cell that its file stores as a number, so that no decimal mark applies to it."""

    __slots__ = ()


class TypedNumbers(Sequence[str]):
    """A column that its file stores as numbers. Cells become text only on request."""

    def __init__(self, values: Floats) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[str]: ...
    def __getitem__(self, index: int | slice) -> str | Sequence[str]:
        if isinstance(index, slice):
            return TypedNumbers(self.values[index])
        return TypedNumber(spell(float(self.values[index])))


def spell(value: float) -> str:
    """The shortest text that reads back as `value`. NaN is an empty cell."""
    return "" if math.isnan(value) else repr(value).removesuffix(".0")


def spell_all(values: Floats) -> list[str]:
    text = repr(values.tolist())[1:-1] + ", "
    return text.replace(".0,", ",").replace("nan", "").split(", ")[: len(values)]


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark. 12B alone is as likely a name."""
    if re.fullmatch(r"\s*\d+[KMBk]\s*", cell):
        return False
    return parse(cell, ".") is not None or parse(cell, ",") is not None


def parse(cell: str, mark: str) -> float | None:
    """The cell's value if `mark` is the decimal mark, or None if it is then not a number."""
    if isinstance(cell, TypedNumber):
        return float(cell) if cell else None
    text = cell.strip().lower().rstrip("*#")  # Those mark an estimate.
    if not text.isascii():
        if any(unicodedata.category(character) == "No" for character in text):
            return None  # Normalising would read 10² as 102.
        text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if text in _WORDS:
        return _WORDS[text]
    if text.startswith("(") and text.endswith(")"):  # An accountant's minus.
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    match = _PATTERNS[mark].fullmatch(text)
    if match is None or "m" in cell or "b" in cell:  # Metres or bytes, and not millions.
        return None
    whole = re.sub(r"\D", "", match["whole"])
    exponent = int(match["exponent"] or 0) + _POWERS.get(match["unit"] or match["symbol"], 0)
    return float(f"{match['sign']}{whole}.{match['fraction'] or 0}e{exponent}")


def values_of(cells: Sequence[str]) -> Floats:
    """The finite numbers among the cells, under the decimal mark that reads more of them."""
    readings = ([parse(cell, mark) for cell in cells] for mark in ".,")
    values: Floats = np.array(min(readings, key=lambda each: each.count(None)), float)
    return values[np.isfinite(values)]


class NumberReader:
    """Reads columns of a table with one decimal mark. Missing values become NaN."""

    def __init__(self, table: Table, mark: str, sentinels: Sequence[str]) -> None:
        self._table = table
        self._mark = mark
        self._words = {sentinel.strip().lower() for sentinel in sentinels}
        # On a command line -999.25 has a point, whatever the file has.
        readings = (parse(text, "," if "," in text and mark == "," else ".") for text in sentinels)
        self._sentinels = [value for value in readings if value is not None]

    def read(self, cells: Sequence[str], lines: Sequence[int], column: int) -> Floats:
        values = self._read_plain(cells)
        if values is None:
            pairs = zip(cells, lines, strict=True)
            values = np.array([self._read_cell(cell, line, column) for cell, line in pairs])
        if self._sentinels:
            with np.errstate(over="ignore"):  # In float32, -99.9 is -99.900002.
                codes = np.array(self._sentinels, values.dtype)
            values = np.where(np.isin(values, codes), np.nan, values)
        return values.astype(float, copy=False)

    def _read_plain(self, cells: Sequence[str]) -> Floats | None:
        """Convert a whole column at once, unless some cell needs care."""
        if isinstance(cells, TypedNumbers):
            return cells.values
        joined = "\0".join(cells)
        # float() takes 1_000 and the digits of any script.
        if "_" in joined or _OTHER_MARK[self._mark] in joined or not joined.isascii():
            return None
        if self._mark == ",":
            cells = joined.replace(",", ".").split("\0", len(cells) - 1)
        try:
            return np.array(list(map(float, map(_GAPS.get, cells, cells))))
        except ValueError:
            return None

    def _read_cell(self, cell: str, line: int, column: int) -> float:
        if is_missing(cell) or cell.strip().lower() in self._words:
            return math.nan
        value = parse(cell, self._mark)
        if value is not None:
            if re.search("[KMBk]", cell):
                self._table.note(
                    "read K, M and B after a number as thousands, millions and billions"
                )
            return value
        if is_number(cell):
            problem = (
                f"{shown(cell)} does not fit the decimal {_MARK_NAMES[self._mark]} that the file "
                f"is read with; mend the cell, or pass --decimal '{_OTHER_MARK[self._mark]}'"
            )
        else:
            problem = (
                f"{shown(cell)} is not a number; mend it, name it with --missing, "
                "or leave the column out with --exclude"
            )
        raise self._table.error(line, column, problem)


def find_decimal_mark(
    table: Table, used: Sequence[int], others: Sequence[int], *, earlier: str | None
) -> str | None:
    """The decimal mark that the file shows, or else `earlier`. None if no cell needs one.

    The first cells that only one mark can read decide. Other number columns are asked only when
    those in use hold nothing but cells such as 1,234, which either mark can read.
    """
    mark, doubt = _first_evidence(table, used)
    if mark is None and doubt is not None and others:
        mark, _ = _first_evidence(table, others)
    if mark is not None or doubt is None or earlier is not None:
        return mark or earlier
    line, column, cell = doubt
    if "." in cell and table.separator != ";":
        if table.separator != ",":
            table.note(f"read {shown(cell)} with a decimal point; if it is not, pass --decimal ','")
        return "."
    readings = [f"{parse(cell, mark):g} (pass --decimal '{mark}')" for mark in ".,"]
    raise table.error(line, column, f"{shown(cell)} may mean {' or '.join(readings)}")


def refuse_hidden_thousands(table: Table, columns: Iterable[int], mark: str) -> None:
    """Refuse a column such as 950, 1,020, 987, though other columns have decimal commas."""
    block = table.first_block
    for column in (j for j in columns if not isinstance(block.columns[j], TypedNumbers)):
        cells = [cell.strip() for cell in block.columns[column] if type(cell) is str]
        marked = [cell for cell in cells if mark in cell]
        if not marked or not all(re.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}", cell) for cell in marked):
            continue
        plain = [cell for cell in cells if re.fullmatch(r"-?[1-9]\d*", cell)]
        sizes = [[abs(parse(cell, mark) or 0) for cell in each] for each in (plain, marked)]
        if plain and max(sizes[0]) < 1000 and np.median(sizes[0]) > 20 * np.median(sizes[1]):
            line = block.lines[[cell.strip() for cell in block.columns[column]].index(marked[0])]
            raise table.error(
                line,
                column,
                f"beside {shown(plain[0])}, {shown(marked[0])} looks like thousands; "
                f"if it has a decimal {_MARK_NAMES[mark]}, pass --decimal '{mark}', "
                f"and if not, --decimal '{_OTHER_MARK[mark]}'",
            )


def _first_evidence(
    table: Table, columns: Sequence[int]
) -> tuple[str | None, tuple[int, int, str] | None]:
    doubt = None
    for block in table.search(Selection(columns, mark=None)):
        votes = {".": 0, ",": 0}
        for column in columns:
            cells = block.columns[column]
            if isinstance(cells, TypedNumbers) or not re.search("[.,]", "".join(cells)):
                continue
            for line, cell in zip(block.lines, cells, strict=True):
                point, comma = parse(cell, "."), parse(cell, ",")
                if (point is None) != (comma is None):
                    votes["," if point is None else "."] += 1
                    # A few votes, so that a stray cell is blamed, and not all the others.
                    if sum(votes.values()) >= 25:
                        break
                elif point != comma and doubt is None:
                    doubt = line, column, cell
        if any(votes.values()):
            return max(votes, key=votes.__getitem__), doubt
    return None, doubt
