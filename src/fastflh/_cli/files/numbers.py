"""Numbers and missing values as people write them."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..._base.typing import Floats
from .table import Block, Table, shown

_MISSING = {"", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", ".", "..", ":", "?", "\\n"}
_MISSING |= {"na", "n/a", "n.a.", "<na>", "nan", "-nan", "nat", "null", "none", "nil", "missing"}
_MISSING |= {"#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
_GAPS = {spelled: "nan" for word in _MISSING for spelled in (word, word.upper())}
_NINES = [10**digits - rest for digits in range(3, 8) for rest in (1, 0.1, 0.01)]
_CODES = [999.9, 9999.9, 32767, 2**31 - 1, 1e20, 1e30, -99, -99.9, -99.99, -999.25, -32767, -32768]
_CODES += [-code for code in (*_NINES, 6999, 7777, 8888, 9998, 2**31, 1e20, 1e30)]
# Prices and payments have these values too, so they must lie so many spans from the others.
_EVERYDAY = {code: 7 for code in (*_NINES, 8888, 65535) if code not in _CODES} | {-9: 7, -200: 2}
_POWERS = {"%": -2, "k": 3, "m": 6, "b": 9}
_WORDS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_WORDS |= {text: float(text) for text in ("inf", "+inf", "-inf", "infinity", "-infinity")}
OTHER_MARK = str.maketrans(".,", ",.")
_NUMBER = re.compile(  # With a decimal point. Groups of two are the Indian way: 12,34,567.
    r"(?a)(?P<sign>[+-]?)[$€£¥₹]? ?(?=\.?\d)"
    r"(?P<whole>\d*|[1-9]\d{0,2}(?:[, '\u2019]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})"
    r"(?:\.(?P<fraction>\d*))?(?:[ed](?P<exponent>[+-]?\d{1,4}))?"
    r"(?P<unit>[kmb]?) ?(?P<symbol>[%$€£¥₹]?)"
)


class TypedNumber(str):
    """A cell that its file stores as a number, so that no decimal mark applies to it."""


class TypedNumbers(Sequence[str]):
    """A column that its file stores as numbers. Cells become text only on request."""

    def __init__(self, values: Floats) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return TypedNumbers(self.values[index])
        return TypedNumber(*spell_all(self.values[[index]]))

    def __iter__(self) -> Iterator[str]:
        return map(TypedNumber, spell_all(self.values))


def spell_all(values: Floats) -> list[str]:
    """The shortest texts that read back as the values. NaN is an empty cell."""
    text = repr(values.tolist())[1:-1] + ", "
    return text.replace(".0,", ",").replace("nan", "").split(", ")[: len(values)]


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def is_blank(cell: str) -> bool:
    """Separators count as blank: a spreadsheet pads rows with those of another language."""
    return not cell.strip().strip(",;")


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
    match = _NUMBER.fullmatch(text if mark == "." else text.translate(OTHER_MARK))
    if not match or re.search(r"[mb]|,(?!\d)", cell):  # Metres, bytes, or the comma of a list.
        return None
    whole = re.sub(r"\D", "", match["whole"])
    exponent = int(match["exponent"] or 0) + _POWERS.get(match["unit"] or match["symbol"], 0)
    return float(f"{match['sign']}{whole}.{match['fraction'] or 0}e{exponent}")


def values_of(cells: Sequence[str]) -> Floats:
    """The cells under the decimal mark that reads more of them, or NaN if not finite numbers."""
    readings = ([parse(cell, mark) for cell in cells] for mark in ".,")
    values = np.array(min(readings, key=lambda each: each.count(None)), float)
    return np.where(np.isinf(values), np.nan, values)


def read_numbers(table: Table, block: Block, column: int, codes: Sequence[str] = ()) -> Floats:
    """A column under the table's decimal mark. Missing values and their `codes` become NaN."""
    cells, mark = block.columns[column], table.spelling.decimal or "."

    def read(cell: str, line: int) -> float:
        if is_missing(cell) or (codes and table.settings.is_code(cell)):
            return math.nan
        if (value := parse(cell, mark)) is None:
            problem = "is not a number; mend it, name it with --missing, or --exclude the column"
            if is_number(cell):
                problem = f"lacks the file's decimal mark '{mark}'; mend it, or pass --decimal"
            raise table.error(line, column, f"{shown(cell)} {problem}")
        if re.search("[KMBk]", cell):
            table.note("read K, M and B after a number as thousands, millions and billions")
        return value

    if (values := _read_plain(cells, mark)) is None:
        values = np.array(list(map(read, cells, block.lines)))
    for code in codes:  # On a command line -999.25 has a point, whatever the file has.
        with np.errstate(over="ignore"):  # In float32, -99.9 is -99.900002.
            is_code = values == np.array(parse(code, mark if "," in code else "."), values.dtype)
        values = np.where(is_code, np.nan, values)
    return values.astype(float, copy=False)


def _read_plain(cells: Sequence[str], mark: str) -> Floats | None:
    """Convert a whole column at once, unless some cell needs care."""
    if isinstance(cells, TypedNumbers):
        return cells.values
    joined = "\0".join(cells)
    # float() takes 1_000 and the digits of any script.
    if "_" in joined or mark.translate(OTHER_MARK) in joined or not joined.isascii():
        return None
    if mark == ",":
        cells = joined.replace(",", ".").split("\0", len(cells) - 1)
    try:
        return np.array(list(map(float, map(_GAPS.get, cells, cells))))
    except ValueError:
        return None


def find_decimal_mark(table: Table, used: list[int], others: list[int]) -> str | None:
    """The decimal mark that the file shows, or else an earlier file's. None if no cell needs one.

    The first cells that only one mark can read decide. Other number columns are asked only when
    those in use have none, as where either mark can read their 1,234.
    """
    doubts: list[tuple[int, int, str]] = []
    mark = _first_evidence(table, used, doubts) or _first_evidence(table, others, [])
    if table.spelling.decimal or not (mark or doubts):
        return mark or table.spelling.decimal
    if mark is None:
        line, column, cell = doubts[0]
        if "," in cell or table.separator == ";":
            readings = [f"{parse(cell, mark):g} (pass --decimal '{mark}')" for mark in ".,"]
            raise table.error(line, column, f"{shown(cell)} may mean {' or '.join(readings)}")
        if table.separator != ",":
            table.note(f"read {shown(cell)} with a decimal point; if it is not, pass --decimal ','")
    for column in used:
        _refuse_hidden_thousands(table, column, mark or ".")
    return mark or "."


def _first_evidence(table: Table, columns: list[int], doubts: list[Any]) -> str | None:
    """`doubts` gets the line, the column and the text of the first cell with two readings."""
    for block in table.search(columns) if columns and table.has_marks else ():
        votes: list[str] = []
        for column in columns:
            cells = block.columns[column]
            if isinstance(cells, TypedNumbers) or not re.search("[.,]", "".join(cells)):
                continue
            for line, cell in zip(block.lines, cells, strict=True):
                point, comma = parse(cell, "."), parse(cell, ",")
                if (point is None) != (comma is None):
                    votes.append("," if point is None else ".")
                    if len(votes) >= 25:  # A few, so that a stray cell is blamed, and not the rest.
                        break
                elif point != comma and not doubts:
                    doubts.append((line, column, cell))
        if votes:
            return max(".,", key=votes.count)
    return None


def _refuse_hidden_thousands(table: Table, column: int, mark: str) -> None:
    """Refuse a column such as 950, 1,020, 987, though other columns have decimal commas."""
    cells = table.first_block.columns[column]
    texts = [] if isinstance(cells, TypedNumbers) else [c for c in cells if type(c) is str]
    marked = [cell for cell in texts if mark in cell]
    if marked and all(re.fullmatch(r"\s*-?[1-9]\d{0,2}[.,]\d{3}\s*", cell) for cell in marked):
        plain = [abs(float(cell)) for cell in texts if re.fullmatch(r"\s*-?[1-9]\d*\s*", cell)]
        sizes = [abs(parse(cell, mark) or 0) for cell in marked]
        if plain and max(plain) < 1000 and np.median(plain) > 20 * np.median(sizes):
            problem = f"beside {plain[0]:g}, {shown(marked[0])} looks like thousands; pass "
            problem += f"--decimal '{mark.translate(OTHER_MARK)}' if it is, and else '{mark}'"
            raise table.error(table.first_block.lines[cells.index(marked[0])], column, problem)


class SentinelWatch:
    """A usual code for missing values is suspect where it lies far from the rest of its column."""

    def __init__(self, names: list[str]) -> None:
        self._names, self._seen = names, Counter[tuple[int, float]]()
        self._low, self._high = np.full(len(names), np.inf), np.full(len(names), -np.inf)

    def see(self, values: Floats) -> None:
        rounded = values.astype(np.float32)  # As a file may store them.
        is_code, largest = np.zeros(values.shape, bool), np.fmax.reduce(abs(rounded), None)
        for code in (code for code in [*_CODES, *_EVERYDAY] if np.float32(abs(code)) <= largest):
            is_code |= (found := rounded == np.float32(code))
            self._seen.update((position, code) for position in found.nonzero()[0].tolist())
        self._low = np.fmin(self._low, np.fmin.reduce(values, 1, where=~is_code, initial=np.inf))
        self._high = np.fmax(self._high, np.fmax.reduce(values, 1, where=~is_code, initial=-np.inf))

    def refuse_suspects(self, source: str) -> None:
        for (position, code), count in self._seen.items():
            low, high = self._low[position], self._high[position]
            far = max(abs(code) / 2, (high - low) * _EVERYDAY.get(code, 0.5))
            is_apart = low - code > far if code < 0 else code - high > max(far, 0.75 * code)
            is_only_negative = code < 0 <= low and (code not in _EVERYDAY or count >= 10)
            # The column may have nothing else, as in a file of one row.
            if code <= -999 if low > high else is_apart or is_only_negative:
                problem = f"{code:.10g} lies far from the other values of {self._names[position]}"
                advice = f"pass --missing {code:.10g} --on-missing skip, and if not, --missing none"
                raise ValueError(f"{source}: {problem}; if it marks a missing value, {advice}")
