"""Dates and times of day as people write them."""

import re
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from functools import lru_cache

import numpy as np

from ..._base.typing import Ints
from ..._io.calendar import DAY
from .numbers import parse

YEAR_ONE = np.datetime64("0001-01-01", "us")

_YEAR = r"(?:1[6-9]|20)\d\d"
DECIMAL_YEAR = re.compile(rf"{_YEAR}(\.\d+)?")
# A time in digits alone, from 202401 to 20240131183000. A month 13 stands for the whole year.
PACKED = re.compile(rf"{_YEAR}(0[1-9]|1[0-2]|13$)([0-3]\d([0-2]\d([0-5]\d){{0,2}})?)?")
PACKED_CLOCK = re.compile(r"\s*([0-2]?\d([0-5]\d){1,2}|[0-5]?\d)\s*")  # Such as 930 or 093000.
WEEK = re.compile(rf"\s*{_YEAR}-?([0-4]\d|5[0-3])\s*")
EPOCH = re.compile(r"([6-9]|[12]\d)\d{8}(\d{3}){0,3}(\.\d+)?")  # From 1970, in s to ns.

_CLOCK = re.compile(
    r"(?ia)(?P<hour>\d\d?)(?:(?P<mark>[:.])(?P<minute>\d\d)(?:(?P=mark)(?P<second>\d\d)"
    r"(?:[.,](?P<fraction>\d{1,9}))?)?)? ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?\(?(?:(?P<zone>z|utc|gmt)|[a-z]{1,3}t)?\)?"
    r" ?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?"
)
_CLOCK_START = re.compile(
    r"(?i)(?:(?<=\d)[T_]|(?<=\d{4}):|,? )"
    r"(?=\d\d?(?::\d\d|\.\d\d(?:\.\d\d)?(?![.\d])| ?[ap]\.?m))"
)
_RANGE = re.compile(r"(.{5,}?)(?: [-\N{EN DASH}] | to |/(?=\d{4}-\d\d))(\d.{4,})")
_ZEROED = str.maketrans("123456789", "000000000")
_PLAIN_ISO = re.compile(r"0000-00-00(T00:00:00(\.0{1,9})?)?")
_BASIC_ISO = re.compile(r"(\d{8})[T_ ](\d\d)(\d\d)(\d\d)?(.*)")  # Such as 20240131T183000Z.
_YEAR_LAST = re.compile(r"([A-Za-z ]+ \d\d?) (\d\d:.*) (\d{4})")  # As C's ctime writes it.
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_MONTHS = ["jan|ene", "feb|f[eé]v", "mar|mär|mrz", "apr|a[bv]r", "may|mai", "jun|juin", "jul|juil"]
_MONTHS += ["aug|ago|ao[uû]", "sep", "oct|okt", "nov", "dec|d[eéi][cz]"]  # English comes first.
_MONTH_NAME = re.compile(rf"(?:({')|('.join(_MONTHS)}))[a-zéû]*")

# The fields of a date, in the order written, with a space between them.
SHORT_YEAR_FIRST, WEEKS = "%y %m %d", "%G w%V"
CONFUSABLE = ("%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", SHORT_YEAR_FIRST)
_NAMED = ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%b %Y", "%Y %b", "%b %y")
_QUARTERS = ("%Y %q", "%q %Y", "%q %y")
_SPELLINGS = ("%Y %m %d", *CONFUSABLE, *_NAMED, "%Y %m", "%m %Y", "%Y%m%d", *_QUARTERS, WEEKS)

Moment = tuple[int, str]  # Microseconds since 0001-01-01, in UTC if it has a zone, and ISO text.


def split(cell: str) -> tuple[str, str]:
    """A cell's date and its time of day, which may be empty."""
    text = _start(cell)
    if found := _BASIC_ISO.fullmatch(text):
        return found[1], f"{found[2]}:{found[3]}:{found[4] or '00'}{found[5]}"
    if found := _YEAR_LAST.fullmatch(text):
        return f"{found[1]} {found[3]}", found[2]
    day, *clock = _CLOCK_START.split(text, maxsplit=1)
    return day, "".join(clock)


def _start(cell: str) -> str:
    """The cell with single spaces, or the start of a range. A dash may also join date and clock."""
    found = _RANGE.fullmatch(text := " ".join(cell.split()))
    is_range = found and re.search(r"\d\W\d|\d{4}", found[1]) and (":" in found[1]) >= (":" in text)
    return found[1] if found and is_range else text


def is_clock(cell: str) -> bool:
    return (":" in cell or cell.count(".") == 2 or "m" in cell.lower()) and bool(read_clock(cell))


def is_date(cell: str) -> bool:
    if len(cell) > 80 or not re.search(r"\d\d", cell):
        return False
    day, clock = split(cell)
    is_day = any(spellings(day)) or ("-" in cell and WEEK.fullmatch(cell))
    return bool(is_day and (not clock or read_clock(clock)))


def spellings(day: str) -> Iterator[str]:
    """Every spelling under which `day` is a date."""
    return (each for each in _SPELLINGS if read_day(day, each))


def field_order(spelling: str) -> str:
    """Such as "dmy"."""
    return re.sub("[% ]", "", spelling).lower().replace("b", "m")


@lru_cache(maxsize=1024)
def _fields(day: str) -> str:
    text = _WEEKDAY.sub("", day.lower())
    text = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|(?<=^\d{4})m(?=\d)", " ", text)
    text = _MONTH_NAME.sub(lambda name: f" {_MONTHS[(name.lastindex or 0) - 1][:3]} ", text)
    text = re.sub(r"^([1-4])q", r"q\1 ", text).replace("q", " q").replace("w", " w")
    return " ".join(re.sub("[-/.,年月日]", " ", text).split())


@lru_cache(maxsize=1024)
def read_day(day: str, spelling: str) -> Moment | None:
    """The start of the day, week, month or quarter, or None if `day` is not so spelled."""
    text = _fields(day)
    if text.count(" ") != spelling.count(" ") or (spelling == "%Y%m%d" and len(text) != 8):
        return None
    text, quarters = re.subn(r"q([1-4])\b", lambda match: str(3 * int(match[1]) - 2), text)
    if quarters != spelling.count("%q"):
        return None
    try:
        if week := "%V" in spelling and re.fullmatch(r"(\d{4}) w([0-4]?\d|5[0-3])", text):
            start = week_start(int(week[1]), int(week[2]))
        else:
            start = datetime.strptime(text, spelling.replace("%q", "%m")).date()
    except ValueError:
        return None
    has_day = re.search("%[djV]", spelling)
    return (start.toordinal() - 1) * DAY, start.isoformat()[: 10 if has_day else 7]


def week_start(year: int, week: int) -> date:
    """Its Monday. A week 0 or 53 that ISO 8601 lacks starts on a Sunday, to keep its order."""
    first, following = (date.fromisocalendar(each, 1, 1).toordinal() for each in (year, year + 1))
    return date.fromordinal(min(max(first + 7 * (week - 1), first - 1), following - 1))


@lru_cache(maxsize=1024)
def part_number(cell: str) -> int | None:
    """The number of a year, a month or another part of a time, also from Jan, Q1 or W05."""
    text = cell.strip().lower()
    if month := _MONTH_NAME.fullmatch(text):
        return month.lastindex
    value = parse(re.sub("^[qmw]", "", text), ".")
    return int(value) if value is not None and value.is_integer() else None


@lru_cache(maxsize=2048)
def read_clock(clock: str) -> Moment | None:
    """A time of day, counted from midnight, or None if `clock` is not one."""
    if len(clock) > 80 or not (match := _CLOCK.fullmatch(_start(clock))):
        return None
    hour, minute, second = (int(match[field] or 0) for field in ("hour", "minute", "second"))
    is_hour = 1 <= hour <= 12 if match["half"] else (hour, minute, second) <= (24, 0, 0)
    if not is_hour or minute > 59 or second > 60:
        return None
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "p")
    fraction = (match["fraction"] or "").rstrip("0")
    text = f"{hour:02}:{minute:02}:{second:02}" + (f".{fraction}" if fraction else "")
    offset = 60 * int(match["hours"] or 0) + int(match["minutes"] or 0)
    if match["zone"] or match["sign"]:
        text += f"{match['sign']}{offset // 60:02}:{offset % 60:02}" if offset else "Z"
    minutes = 60 * hour + minute - (-offset if match["sign"] == "-" else offset)
    return (60 * minutes + second) * 1_000_000 + int(fraction[:6].ljust(6, "0")), text


def read_iso_column(cells: Sequence[str]) -> tuple[Ints, list[str]] | None:
    """The moments of a column at once, or None unless all are plain ISO 8601 with one offset."""
    text = "\n".join(cells).replace(" ", "T") + "\n"
    zone = "".join(re.findall(r"T[\d:.]+(Z|[+-][\d:]+)$", text[: len(cells[0])]))
    midnight = read_clock(f"00:00{zone}")
    if not midnight or not text.count(f"{zone}\n") == text.count("\n") == len(cells):
        return None
    text = text.replace(f"{zone}\n", "\n")
    shapes = set(text[:-1].translate(_ZEROED).split("\n"))
    if shapes == {"0000-00-00T00:00"}:
        text = text.replace("\n", ":00\n")
    elif not all(map(_PLAIN_ISO.fullmatch, shapes)):
        return None
    try:
        moments = np.array(text.split(), "datetime64[us]")
    except ValueError:
        return None
    if "." in text:
        text = re.sub(r"\.\d*0(?!\d)", lambda fraction: fraction[0].rstrip("0").rstrip("."), text)
    text = text.replace("\n", f"{midnight[1][8:]}\n")
    return (moments - YEAR_ONE).astype(np.int64) + midnight[0], text.split()
