"""Dates and times of day as people write them."""

import re
from collections.abc import Sequence
from datetime import date, datetime, timedelta
from functools import lru_cache

import numpy as np

from ..._base.typing import Ints

YEAR_ONE = np.datetime64("0001-01-01", "us")
UNIX_EPOCH = -int(YEAR_ONE.astype(np.int64))

_YEAR = r"(?:1[6-9]|20)\d\d"
DECIMAL_YEAR = re.compile(rf"{_YEAR}(\.\d+)?")
PACKED = re.compile(
    rf"(?P<year>{_YEAR})(?P<month>0[1-9]|1[0-2])"
    r"(?:(?P<day>[0-3]\d)(?P<clock>[0-2]\d(?:[0-5]\d){0,2})?)?"
)
"""A time in digits alone, from 202401 to 20240131183000."""
PACKED_WEEK = re.compile(rf"{_YEAR}([0-4]\d|5[0-3])")
EPOCH = re.compile(r"([6-9]|[12]\d)\d{8}(\d{3}){0,3}(\.\d+)?")
"""A count from 1970 in s, ms, µs or ns."""

_CLOCK = re.compile(
    r"(?P<hour>\d\d?)(?:(?P<mark>[:.])(?P<minute>\d\d)(?:(?P=mark)(?P<second>\d\d)"
    r"(?:[.,](?P<fraction>\d{1,9}))?)?)? ?(?:(?P<half>[ap])\.?m\.?)?"
    r" ?\(?(?:(?P<zone>z|utc|gmt)|[a-z]{1,3}t)?\)?"
    r" ?(?:(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?)?",
    re.IGNORECASE | re.ASCII,
)
_CLOCK_START = re.compile(
    r"(?:(?<=\d)[T_]|(?<=\d{4}):|,? )"
    r"(?=\d\d?(?::\d\d|\.\d\d(?:\.\d\d)?(?![.\d])| ?[ap]\.?m))",
    re.IGNORECASE,
)
_RANGE = re.compile(r"(.{5,}?)(?: [-\N{EN DASH}] | to |/(?=\d{4}-\d\d))(\d.{4,})")
_ZEROED = str.maketrans("123456789 ", "000000000T")
_OFFSET = re.compile(r"Z|[+-]\d\d:\d\d$")
_PLAIN_ISO = re.compile(r"0000-00-00(T00:00(:00(\.0{1,9})?)?(Z|[+-]00:?00)?)?")
_NO_SECONDS = re.compile(r"(?<=T\d\d:\d\d)(?!:)")
_TRAILING_ZEROS = re.compile(r"\.\d*0(?!\d)")
_BASIC_ISO = re.compile(r"(\d{8})[T_ ](\d\d)(\d\d)(\d\d)?(.*)")  # Such as 20240131T183000Z.
_YEAR_LAST = re.compile(r"([A-Za-z ]+ \d\d?) (\d\d:.*) (\d{4})")  # As C's ctime writes it.
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH_NAME = re.compile(rf"({'|'.join(_MONTHS)})[a-z]*")

# The fields of a date, in the order written, with a space between them.
SHORT_YEAR_FIRST = "%y %m %d"
CONFUSABLE = ("%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", SHORT_YEAR_FIRST)
_SPELLINGS = (
    *("%Y %m %d", *CONFUSABLE),
    *("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y"),
    *("%Y %m", "%m %Y", "%b %Y", "%Y %b", "%b %y", "%Y%m%d", "%Y %q", "%q %Y", "%G w%V"),
)
_DAY = 86_400_000_000

Moment = tuple[int, str]
"""Microseconds since 0001-01-01, in UTC if a zone is given, and the ISO 8601 text."""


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
    return bool(spellings(day)) and (not clock or read_clock(clock) is not None)


def spellings(day: str) -> list[str]:
    """Every spelling under which `day` is a date."""
    spaces = _fields(day).count(" ")
    return [each for each in _SPELLINGS if each.count(" ") == spaces and read_day(day, each)]


def field_order(spelling: str) -> str:
    """Such as "dmy"."""
    return re.sub("[% ]", "", spelling).lower().replace("b", "m")


@lru_cache(maxsize=1024)
def _fields(day: str) -> str:
    text = _WEEKDAY.sub("", day.lower())
    text = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b|(?<=^\d{4})m(?=\d)", " ", text)
    text = _MONTH_NAME.sub(r" \1 ", text).replace("q", " q").replace("w", " w")
    return " ".join(re.sub("[-/.,年月日]", " ", text).split())


@lru_cache(maxsize=1024)
def read_day(day: str, spelling: str) -> Moment | None:
    """The start of the day, week, month or quarter, or None if `day` is not so spelled."""
    text = _fields(day)
    if text.count(" ") != spelling.count(" ") or (spelling == "%Y%m%d" and len(text) != 8):
        return None
    if "%q" in spelling:
        text, found = re.subn(r"q([1-4])\b", lambda match: str(3 * int(match[1]) - 2), text)
        if not found:
            return None
    try:
        if week := "%V" in spelling and re.fullmatch(r"(\d{4}) w([0-4]?\d|5[0-3])", text):
            return _day_moment(week_start(int(week[1]), int(week[2])))
        start = datetime.strptime(text, spelling.replace("%q", "%m")).date()
    except ValueError:
        return None
    return _day_moment(start, whole_month="%d" not in spelling and "%j" not in spelling)


def week_start(year: int, week: int) -> date:
    """Its Monday. A week 0 or 53 that ISO 8601 lacks starts on a Sunday, to keep its order."""
    first, following = (date.fromisocalendar(each, 1, 1) for each in (year, year + 1))
    day = timedelta(1)
    return min(max(first + 7 * (week - 1) * day, first - day), following - day)


@lru_cache(maxsize=1024)
def part_number(cell: str) -> int | None:
    """The number of a year, a month or another part of a time, also from Jan, Q1 or W05."""
    text = cell.strip().lower()
    if month := _MONTH_NAME.fullmatch(text):
        return _MONTHS.index(month[1]) + 1
    found = re.fullmatch(r"[qmw]?([0-9]{1,4})(\.0+)?", text)
    return int(found[1]) if found else None


def _day_moment(day: date, *, whole_month: bool = False) -> Moment:
    return (day.toordinal() - 1) * _DAY, day.isoformat()[: 7 if whole_month else 10]


@lru_cache(maxsize=2048)
def read_clock(clock: str) -> Moment | None:
    """A time of day, counted from midnight, or None if `clock` is not one."""
    match = _CLOCK.fullmatch(_start(clock)) if len(clock) <= 80 else None
    if match is None:
        return None
    hour, minute, second = (int(match[field] or 0) for field in ("hour", "minute", "second"))
    if match["half"]:
        if not 1 <= hour <= 12:
            return None
        hour = hour % 12 + 12 * (match["half"].lower() == "p")
    if minute > 59 or second > 60 or (hour, minute, second) > (24, 0, 0):
        return None
    fraction = (match["fraction"] or "").rstrip("0")
    text = f"{hour:02}:{minute:02}:{second:02}" + (f".{fraction}" if fraction else "")
    offset = 60 * int(match["hours"] or 0) + int(match["minutes"] or 0)
    if offset:
        text += f"{match['sign']}{offset // 60:02}:{offset % 60:02}"
    elif match["zone"] or match["sign"]:
        text += "Z"
    minutes = 60 * hour + minute - (-offset if match["sign"] == "-" else offset)
    return (60 * minutes + second) * 1_000_000 + int(fraction[:6].ljust(6, "0")), text


def has_offset(text: str) -> bool:
    """Whether the text of a moment ends in Z or in an offset from UTC."""
    return _OFFSET.search(text[-6:]) is not None


def read_iso_column(cells: Sequence[str]) -> tuple[Ints, list[str]] | None:
    """The moments of a column at once, or None unless all are plain ISO 8601 with one offset."""
    text = "\n".join(cells).replace(" ", "T") + "\n"
    shapes = set(text.translate(_ZEROED).split("\n", len(cells))[:-1])
    if not all(map(_PLAIN_ISO.fullmatch, shapes)) or text.count("\n") != len(cells):
        return None
    zone = "".join(re.findall(r"T.*([+-].*)", text[: len(cells[0])]))
    midnight = read_clock(f"00:00{zone}")
    if not midnight or text.count(f"{zone}\n") != len(cells):
        return None
    if not zone and any(re.search("T.*[+-]", shape) for shape in shapes):
        return None
    text = text.replace(f"{zone}\n", "\n") if zone else text
    try:
        moments = np.array(text.replace("Z", "").split(), "datetime64[us]")
    except ValueError:
        return None
    if any("T00:00:" not in shape for shape in shapes):
        is_uniform = len(shapes) == 1 and "T" in text and "Z" not in text
        text = text.replace("\n", ":00\n") if is_uniform else _NO_SECONDS.sub(":00", text)
    if "." in text:
        text = _TRAILING_ZEROS.sub(lambda fraction: fraction[0].rstrip("0").rstrip("."), text)
    text = text.replace("\n", f"{midnight[1][8:]}\n")
    return (moments - YEAR_ONE).astype(np.int64) + midnight[0], text.split()
