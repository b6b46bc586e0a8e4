"""One memory limit for many models that grow."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

from .._engine import core
from .._models.model import Model


class Bill(NamedTuple):
    rounds: int  # up to which the model stays within its size
    size: float


_UNPAID = Bill(-1, 0.0)


class Budget:
    """Each model is charged, before it learns, for what it will hold some rounds on."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._paid: dict[Hashable, Bill] = {}
        self._total = 0.0

    def bills(
        self,
        rows: Mapping[Hashable, int],
        models: Mapping[Hashable, Model],
        template: Model,
        waiting: Mapping[Hashable, int] | None = None,
    ) -> dict[Hashable, Bill]:
        """Return what these keys owe for this many more rows each, or refuse them all.

        If the rows have times, `waiting` says how many of each key's wait at once.
        """
        bills = {}
        for key, count in rows.items():
            model = models.get(key, template)
            if waiting or model.rounds + count > self._paid.get(key, _UNPAID).rounds:
                late = model._bytes_to_wait(waiting[key]) if waiting else 0.0
                bills[key] = Bill(model.rounds + count, model._bytes_after(count) + late)
        self._check(bills)
        return bills

    def cover_row(self, key: Hashable, model: Model) -> None:
        """Charge for one more row, and for a few after it, so that most ticks owe nothing."""
        if model.rounds >= self._paid.get(key, _UNPAID).rounds:
            self.pay(self.bills({key: 1 + model.rounds // 32}, {}, model))

    def adopt(self, models: Mapping[Hashable, Model]) -> None:
        """Charge for stored models. They must load, though they may be larger in this build."""
        sized = {key: model for key, model in models.items() if model._row_shape}
        self.pay({key: Bill(model.rounds, model._bytes_after(0)) for key, model in sized.items()})

    def pay(self, bills: Mapping[Hashable, Bill]) -> None:
        self._total += self._rise(bills)
        self._paid.update(bills)

    def _rise(self, bills: Mapping[Hashable, Bill]) -> float:
        return sum(bill.size - self._paid.get(key, _UNPAID).size for key, bill in bills.items())

    def _check(self, bills: Mapping[Hashable, Bill]) -> None:
        if (rise := self._rise(bills)) > 0:
            count = len(self._paid) + sum(key not in self._paid for key in bills)
            store = core.Store(self.limit, "fewer keys, or a smaller model")
            store.check(int(self._total + rise), f"a panel of {count:,} keys")
