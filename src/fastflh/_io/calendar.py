"""A series' calendar: the slots in time at which it has rows, learned from those rows' times."""

import itertools
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._base.typing import Ints

SECOND, HOUR, DAY = 10**6, 3600 * 10**6, 86_400 * 10**6
_WEEK, _MONTH = 7 * DAY, 2_629_746 * SECOND  # A mean Gregorian month.
_PAUSE = 50
_JITTER, _EARLY = 0.15, 0.35  # Of a step: the error of a regular gap, and of a row in its slot.
_QUORUM, _MOST_VOTES, _RECENT = 12, 200, 12
# When clocks go back or forward in Europe, North America, Australia and New Zealand.
_SUNDAYS = {HOUR: [("04-01", "04-07"), ("10-25", "11-07")]}
_SUNDAYS[-HOUR] = [("03-08", "04-07"), ("09-24", "10-07")]


@dataclass
class Calendar:
    """Times are plain numbers, or dates in microseconds from 1970 on the local clock.

    A row's slot depends only on earlier times, so it is the same however the rows are batched.
    The step is chosen by a majority vote, and a series without a clear one just counts its rows.
    A slot is closed, as a night or a Sunday is, if most of the weeks so far had no row in it.
    All fields are plain data, for JSON.
    """

    is_dated: bool
    season: int = 1
    last: Any = None  # The latest time.
    first: Any = None  # The time at which the series began.
    passed: int = 0  # The sum of the advances since then.
    gaps: int = 0  # How many have been seen between rows.
    uneven: int = 0  # How many of those were no whole number of steps.
    step: Any = 0
    votes: int = 0  # The step's lead over the gaps that speak against it.
    pause: int = 0  # The rows to pass before the next vote, which spares ticks the work.
    period: int = 1  # The slots after which closures recur: those of a week or a year.
    slot: int = 0  # That of `last`, open or not, since the step was chosen.
    fraction: float = 0.0  # How far into its slot `last` lies.
    missed: dict[int, int] = field(default_factory=dict)  # How often each phase had no row.
    strides: dict[int, int] = field(default_factory=dict)  # To the next open slot, if not 1.
    recent: list[Any] = field(default_factory=list)  # The last times, which show a month's day.

    def __post_init__(self) -> None:
        self.missed = {int(phase): count for phase, count in self.missed.items()}
        self.strides = {int(phase): slots for phase, slots in self.strides.items()}

    def advances(self, times: NDArray[Any]) -> Ints:
        """Learn these times, and return by how many open slots each row moves the series on.

        That is 1 plus the absent rows before it, or 0 if it has no slot, as on a doubled day.
        """
        own, advances = times.tolist(), list[int]()
        self.recent = [*self.recent, *own[-_RECENT:]][-_RECENT:]
        while (start := len(advances)) < len(own):
            if self.pause:
                advances += [1] * (count := min(self.pause, len(own) - start))
                self.last, self.pause = own[len(advances) - 1], self.pause - count
            elif self.votes >= self._quorum:
                self._pass_usual(own, advances)
            self.passed += sum(advances[start:])
            if len(advances) < len(own):
                advances.append(self._advance(own[len(advances)]))
                self.passed += advances[-1]
        return np.array(advances, np.int64)

    def _pass_usual(self, times: list[Any], advances: list[int]) -> None:
        """Add the next rows that hold no surprise. Nearly all come here, so it must be quick."""
        last, slot, step, period = self.last, self.slot, self.step, self.period
        leeway = _JITTER * step * bool(step % _WEEK)  # Weeks that are a little off may be months.
        is_whole, stride, missed = self._is_whole, self.strides.get, self.missed
        for row in range(start := len(advances), len(times)):
            gap = times[row] - last
            slots = round(gap / step) if is_whole and gap > step else stride(slot % period, 1)
            if error := gap - slots * step:
                if (error := abs(error)) > leeway:
                    break
                self.uneven += 5 * error > leeway
            if slots > 1 and not is_whole:
                for closed in range(slot + 1, slot + slots):
                    missed[closed % period] += 1
            last, slot = times[row], slot + slots
            advances.append(slots if is_whole else 1)
        if (count := len(advances) - start) and abs(self.fraction) <= _EARLY:
            self.fraction = 0.0
        self.last, self.slot, self.gaps = last, slot, self.gaps + count
        self.votes = min(self.votes + count, _MOST_VOTES)

    def following(self, count: int) -> list[Any]:
        """Return the times of the next open slots, or none if the series is irregular."""
        if not self.step or self.votes < min(self.gaps, self._quorum):
            return []
        ahead = range(1, count * self.period + 1)
        is_open = (self._is_whole or not self._is_closed(self.slot + k) for k in ahead)
        steps = list(itertools.islice(itertools.compress(ahead, is_open), count))
        if not self.is_dated or self.step % _MONTH:
            return [self.last + k * self.step for k in steps]
        # Months go on by the rule that fits most of the recent rows.
        days = np.array(self.recent, "M8[us]").astype("M8[D]")
        months = days.astype("M8[M]")
        months = np.append(months, months[-1] + np.array(steps, int) * (self.step // _MONTH))
        first, last = months.astype("M8[D]"), (months + 1).astype("M8[D]") - 1
        rules = [last, np.minimum(first + (days[-1] - first[len(days) - 1]), last)]
        rules += [np.busday_offset(last, 0, "backward"), np.busday_offset(first, 0, "forward")]
        best = max(rules, key=lambda rule: np.sum(rule[: len(days)] == days))[len(days) :]
        return [day * DAY + self.last % DAY for day in best.astype(np.int64).tolist()]

    @property
    def _quorum(self) -> int:
        return min(3 + self.gaps // 4, _QUORUM)

    @property
    def _is_whole(self) -> bool:
        """Whether the season spans a day or one period, and so counts closed slots too."""
        is_day = self.is_dated and self.season * self.step == DAY
        return self.season > 1 and (is_day or self.season == self.period)

    @property
    def _expects_nights(self) -> bool:
        """Whether a long gap counts as closed, for want of a week that shows which slots are."""
        if self.is_dated and self.season > 1 and DAY % (self.season * self.step) == 0:
            return bool(self.slot * self.step < DAY)  # Whole days leave the season in its phase.
        return self.slot < self.period if self.period > 1 else self.is_dated and self.step < HOUR

    def _advance(self, time: Any) -> int:
        gap = 0 if self.last is None else time - self.last
        is_regular = self.votes >= self._quorum
        if self.last is not None and (gap == 0 or (self.is_dated and -HOUR < gap < 0)):
            self.votes = max(self.votes - (1 if self.season > 1 else 4), 0)
            return int(not is_regular)
        if self.is_dated and self.season * self.step == 365 * DAY:  # Its years lack 29 February.
            days = np.arange(self.last // DAY + 1, time // DAY).astype("M8[D]").tolist()
            gap -= DAY * sum((day.month, day.day) == (2, 29) for day in days)
        if self.is_dated and 0 < self.step < 6 * HOUR < gap:
            gap -= self._shift(time)
        self.last = time
        if gap <= 0:  # The first row, or a series that starts again.
            self.step, self.votes, self.gaps = 0, 0, 0
            self.first, self.passed, self.uneven = time, 0, 0
            return 1
        phase = self.slot % self.period
        slots, absent, vote = self._cross(gap) if self.step else (1, 0, 0)
        is_usual = vote > 0 and not absent and abs(gap - slots * self.step) < self.step / 2
        if absent and self._begins_year(time):
            absent = 0
        self.slot += slots
        was_missed = self.slot % self.period in self.missed
        if self.season > 1 and was_missed and not absent and self._is_closed(self.slot, share=0.75):
            slots, vote = 0, -3
        elif is_usual and (slots > 1 or phase in self.strides):
            self.strides |= {(phase + k) % self.period: slots - k for k in range(slots)}
        self.votes, self.gaps = min(self.votes + vote, _MOST_VOTES), self.gaps + 1
        if self.votes < 0 or not self.step:
            self._choose_step(gap)
            self.pause = _PAUSE * (self.gaps > _MOST_VOTES)
        return absent + (slots > 0) if is_regular else 1

    def _shift(self, time: int) -> int:
        """By how much daylight saving has moved an opening that is written in UTC."""
        for shift in (0, HOUR, -HOUR):
            slot = round(place := self.slot + (time - self.last - shift) / self.step)
            # Two slots before an opening, the stride is 2.
            if abs(place - slot) < _EARLY and self.strides.get((slot - 2) % self.period) == 2:
                break
        else:
            return 0
        # A few absent rows look the same, unless the closing has moved too or clocks have changed.
        night = self.strides.get((self.slot - shift // self.step) % self.period, 0) * self.step
        if not (shift and HOUR / 4 < self.step <= HOUR) or abs(time - self.last - night) < HOUR / 8:
            return shift
        sunday = np.busday_offset(np.datetime64(time // DAY + 1, "D"), 0, "backward", "Sun")
        is_due = any(first <= str(sunday)[5:] <= last for first, last in _SUNDAYS[shift])
        return shift if is_due and sunday.astype(int) >= self.last // DAY else 0

    def _begins_year(self, time: Any) -> bool:
        """Whether each year so far has had one whole season, as of 52 weeks or a summer's days."""
        years, phase = divmod(self.passed, self.season)
        error = abs(time - self.first - years * 12 * _MONTH)
        return self.is_dated and not phase and bool(error < min(self.step, _WEEK) + DAY / 2)

    def _cross(self, gap: Any) -> tuple[int, int, int]:
        """Return the slots that a gap spans, the open ones that it skips, and its vote."""
        slots = round(ratio := gap / self.step)
        fits = slots > 0 and abs(ratio - slots) <= _JITTER
        is_loose = 8 * self.uneven > self.gaps
        self.uneven += abs(ratio - slots) > _JITTER / 5
        if not fits and is_loose:  # Where most rows are a little off, none is between slots.
            slots = max(math.floor(ratio + _JITTER), 1)
        elif not fits:
            slots = math.floor(self.fraction + ratio + _EARLY)
            self.fraction += ratio - slots
        elif slots == 1 and self.is_dated and self.step % _WEEK == 0 == _rounded(gap) % _MONTH:
            self._choose_step(gap)  # February or a quarter had passed for whole weeks.
            return 1, 0, 0
        elif abs(self.fraction) <= _EARLY:
            self.fraction = 0.0  # Jitter must not add up to a slot.
        if slots < 2 or self._is_whole:
            return slots, max(slots - 1, 0), 1 if fits else -3
        is_brief = self.is_dated and gap < 6 * HOUR
        absent, is_night = slots - 1, not is_brief and self._expects_nights
        if self.period > 1:
            periods, rest = divmod(absent, self.period)  # An outage says nothing of closures.
            skipped = range(self.slot + 1, self.slot + 1 + rest)
            absent = periods and periods * (self.period - sum(map(self._is_closed, self.missed)))
            absent += sum([not self._is_closed(slot, is_brief=is_brief) for slot in skipped])
            for slot in skipped:
                self.missed[slot % self.period] = self.missed.get(slot % self.period, 0) + 1
            slots, is_night = rest + 1, is_night and not periods
        if is_night and fits:
            return slots, 0, 0
        return slots, absent, -3 if not fits else -1 if absent else 1

    def _is_closed(self, slot: int, share: float = 0.5, *, is_brief: bool = False) -> bool:
        phase, missed, chances = slot % self.period, 0, 0
        if not (self.step < DAY and self.is_dated and (is_brief or phase > self.slot)):
            return self.missed.get(phase, 0) > share * ((self.slot - phase) // self.period + 1)
        # Other days must bear out a brief gap, and stand in for a day that has not been seen.
        for other in range(slot % (DAY // self.step), self.period, DAY // self.step):
            missed += self.missed.get(other, 0)
            chances += (self.slot - other) // self.period + 1
        return missed > max(0.75 * chances, is_brief)

    def _choose_step(self, gap: Any) -> None:
        step = _rounded(gap) if self.is_dated else gap
        # Gaps of two days and of three, say, are days of which some are closed.
        if self.is_dated and step % (self.step or step) and math.gcd(step, self.step) % HOUR == 0:
            step = math.gcd(step, self.step) if step < _WEEK else step
        cycle = 7 * step if not self.is_dated else _WEEK if step <= DAY else 12 * _MONTH
        unit = DAY if self.is_dated and step <= DAY else cycle
        recurs = not self.is_dated or (unit % step == 0 and step >= 10 * SECOND)
        self.step, self.period = step, round(cycle / step) if recurs else 1
        self.votes, self.slot, self.fraction, self.missed, self.strides = 1, 0, 0.0, {}, {}


def _rounded(gap: int) -> int:
    """Months differ in length, and a logger's minutes by a little."""
    for unit in (_MONTH, DAY, HOUR, 60 * SECOND, SECOND):
        whole = round(gap / unit) * unit
        may_be_months = unit == _MONTH and gap % _WEEK > 0
        if whole and abs(gap - whole) <= (3 * DAY if may_be_months else unit / 20):
            return whole
    return gap
