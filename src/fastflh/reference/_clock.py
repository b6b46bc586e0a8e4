"""The rows whose labels come at a time of their own, or with a ticket."""

import bisect
import dataclasses
import numbers
from collections.abc import Container

from ._rows import Row


@dataclasses.dataclass
class Clock:
    rows: int = 0  # all that the model has had
    is_used: bool = False
    kind: int = 0  # of the times
    now: float = 0.0
    timed: list[tuple[float, Row]] = dataclasses.field(default_factory=list)  # the soonest first
    tickets: dict[int, Row] = dataclasses.field(default_factory=dict)
    horizon: float = 1.0  # a fading mean of 1 + the rows that wait when a label is learned
    labels: float = 0.0  # in that mean

    @property
    def waiting(self) -> int:
        return len(self.timed) + len(self.tickets)

    def schedule(self, known_at: float, row: Row) -> None:
        bisect.insort(self.timed, (known_at, row), key=lambda entry: entry[0])

    def horizon_after(self, waiting: int) -> float:
        self.labels = min(self.labels + 1, 100 + 10 * self.horizon)
        self.horizon += (1 + waiting - self.horizon) / self.labels
        return self.horizon

    def require_no_times(self) -> None:
        if self.timed:
            raise ValueError("rows of an earlier run still wait, so each new row needs a time")


def checked_ticket(ticket: int, tickets: Container[int], *, is_open: bool) -> int:
    if isinstance(ticket, bool) or not isinstance(ticket, numbers.Integral):
        raise TypeError(f"a ticket must be an int, not {ticket!r:.80}")
    if (ticket in tickets) != is_open:
        raise ValueError(f"ticket {ticket} is {'not open' if is_open else 'open already'}")
    return int(ticket)
