"""The times of the rows that a forecast adds."""

import re

import numpy as np

from ..._base.typing import Floats
from ..files import spell_all
from ..files.dates import PACKED

_ISO = re.compile(r"(\d{4}-\d\d(?:-\d\d(?:T[\d:.]+)?)?)(Z|[+-]\d\d:\d\d)?")


def times_after(recent: list[str], count: int) -> list[str]:
    """Continue times that go by a fixed step, by months or by weekdays. Others give empty cells."""
    try:
        packed = list(map(PACKED.fullmatch, recent))
        if all(found and not found["clock"] for found in packed):
            dashed = ["-".join(filter(None, found.groups())) for found in packed if found]
            return [time.replace("-", "") for time in _dates_after(dashed, count)]
        if all(parts := list(map(_ISO.fullmatch, recent))):
            local, zones = zip(*(found.groups("") for found in parts if found), strict=True)
            in_last_zone = [
                time for time, zone in zip(local, zones, strict=True) if zone == zones[-1]
            ]
            return [time + zones[-1] for time in _dates_after(in_last_zone, count)]
        if all(map(str.isdecimal, recent)):  # Nanoseconds have more digits than a float.
            return list(map(str, _continued(np.array(recent, np.int64), count)))
        numbers: Floats = _continued(np.array(recent, float), count)
        return spell_all(numbers.round(9))
    except (ValueError, OverflowError):
        return [""] * count


def _dates_after(recent: list[str], count: int) -> list[str]:
    times = np.array(recent, "datetime64")
    # The same moment of each month. On its last day, that is counted from the next month's start.
    for days in (1, 0) if len(recent[0]) > 7 else ():
        months = (times + np.timedelta64(days, "D")).astype("datetime64[M]")
        offsets = times - months.astype(times.dtype)
        if (
            len(times) > 1
            and (offsets == offsets[0]).all()
            and offsets[0] < np.timedelta64(28, "D")
        ):
            return list(map(str, _continued(months, count).astype(times.dtype) + offsets[0]))
    are_weekdays = times.dtype == "datetime64[D]" and len(times) > 5 and np.is_busday(times).all()
    if are_weekdays and np.median(np.busday_count(times[:-1], times[1:])) == 1:
        return list(map(str, np.busday_offset(times[-1], np.arange(1, count + 1))))
    return list(map(str, _continued(times, count)))


def _continued(values: np.ndarray, count: int) -> np.ndarray:
    """By the usual step, if four in five are such."""
    if len(steps := np.sort(np.diff(values))):
        step = steps[len(steps) // 2]
        if step > step * 0 and np.isclose(steps / step, 1).mean() >= 0.8:
            return np.asarray(values[-1] + step * np.arange(1, count + 1))
    raise ValueError("the times have no usual step")
