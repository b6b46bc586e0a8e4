"""A file's times as a calendar counts them, and a calendar's times as the file spells them."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._io.calendar import DAY, SECOND
from ..files import TableStream, dates
from ..files.numbers import spell_all

UNIX_EPOCH = -int(dates.YEAR_ONE.astype(np.int64))


def has_offset(text: str) -> bool:
    """Whether the text of a moment ends in Z or in an offset from UTC."""
    return re.search(r"Z|[+-]\d\d:\d\d$", text[-6:]) is not None


class Timeline:
    """Numbers that are dates in digits, such as 202405 or a count from 1970, count as dates."""

    def __init__(self, stream: TableStream) -> None:
        self._has_dates = stream.time is not None and stream.time.scale != "numbers"
        self._has_weeks = stream.table.spelling.parts == "W"
        cells = [
            cell.strip() for cell in stream.table.first_block.columns[stream.roles.time[0]][:100]
        ]
        self._digits = len(cells[0].partition(".")[0])
        is_modern = self._digits < 10 or cells[0] > "19"  # 1701011200 is a count of seconds.
        self._is_packed = self._has_weeks or (is_modern and all(map(dates.PACKED.fullmatch, cells)))
        self._per_second = 1000 ** ((self._digits - 9) // 3)
        self.is_dated = self._has_dates or self._is_packed or all(map(dates.EPOCH.fullmatch, cells))

    def times(self, instants: NDArray[Any], texts: NDArray[Any] | None = None) -> NDArray[Any]:
        """With their texts, times that have an offset are those of the local clock."""
        if self._has_dates:
            if texts is None or texts[0][-6:-5] not in ("+", "-") or not has_offset(texts[0]):
                return np.asarray(instants - UNIX_EPOCH)
            midnights = (dates.read_clock(f"00:00{text[-6:]}") or (0,) for text in texts)
            return np.asarray(instants - UNIX_EPOCH - [each[0] for each in midnights])
        if self._has_weeks:
            days = [dates.week_start(*divmod(int(number), 100)) for number in instants]
            return np.array(days, "M8[us]").view(np.int64)
        if self._is_packed:
            digits = instants.astype(np.int64) * 10 ** (14 - self._digits)
            month, day, hour, minute, second = (digits // 100**n % 100 for n in (4, 3, 2, 1, 0))
            months = (12 * (digits // 10**10 - 1970) + month - 1).astype("M8[M]")
            within = np.maximum(day - 1, 0) * DAY + (3600 * hour + 60 * minute + second) * SECOND
            return np.asarray(months.astype("M8[us]").view(np.int64) + within)
        if self.is_dated:
            return np.array(np.rint(instants * (SECOND / self._per_second)), np.int64)
        return instants

    def times_of_texts(self, texts: list[str]) -> NDArray[Any]:
        if not self._has_dates:
            return self.times(np.array(texts, float))
        days = [text.partition("T") for text in texts if "-" in text[:5]]
        starts = np.array([day for day, _, _ in days], "M8[us]").view(np.int64)
        clocks = [(dates.read_clock(clock[:8]) or (0,))[0] for _, _, clock in days]
        return np.asarray(starts + np.array(clocks, np.int64))

    def spelled(self, times: list[Any], like: str) -> list[str]:
        """`like` is the text of an earlier time."""
        if not self.is_dated:
            return spell_all(np.round(np.array(times, float), 9))
        moments = np.array(times, "M8[us]")
        if not self._has_dates and not self._is_packed:
            return [str(time * self._per_second // SECOND) for time in times]
        if not self._has_dates:
            layout = "%G%V" if self._has_weeks else "%Y%m%d%H%M%S"
            return [f"{moment:{layout}}"[: self._digits] for moment in moments.tolist()]
        if like[2] == ":":
            first, end = 11, None
        else:
            first, end = (
                0,
                len(like) if len(like) <= 10 and not any(t % DAY for t in times) else None,
            )
        zone = like[-1 if like.endswith("Z") else -6 :] if has_offset(like) else ""
        texts = np.datetime_as_string(moments).tolist()
        return [text.rstrip("0").rstrip(".")[first:end] + zone for text in texts]
