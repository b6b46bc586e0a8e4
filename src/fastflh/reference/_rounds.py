"""The path of a row through a reference model: it is issued, may wait, and is resolved."""

import abc
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.typing import Floats
from .._models import reports
from .._parts.losses import Logistic, Loss
from ._clock import Clock
from ._layers.output import Output
from ._losses import loss_of, sigmoid
from ._rows import Outcome, Row
from ._stages.imputation import Imputer


class Rounds(abc.ABC):
    """A *play* is what it commits to before the label: a point, or an array of one score."""

    rounds: int
    _settings: dict[str, Any]
    _waiting: list[Row]  # for a fixed delay
    _clock: Clock
    _layers: Sequence[Output] = ()
    _imputer: Imputer | None = None

    # What a subclass gives

    @property
    @abc.abstractmethod
    def _loss(self) -> Loss:
        """What scores a play."""

    @abc.abstractmethod
    def _play(self, x: Floats) -> Floats:
        """Return the play for the features x, changing nothing."""

    @abc.abstractmethod
    def _learn(self, row: Row) -> None:
        """Learn round `self.rounds + 1`."""

    def _issue(self, x: Floats) -> Any:
        """Return what `_learn` needs of the play for x, if the label comes late."""
        return None

    def _doubt(self, x: Floats) -> float:
        """Return the variance that an interval adds for the fit at x, in units of the noise's."""
        return 0.0

    def _tune(self, horizon: float) -> None:
        """Suit predictions that are usually made this many rows after the last known label."""
        for band in [layers.band for layers in self._layers if layers.band]:
            band.tune(horizon)

    # One round

    def _round(self, row: Row, request: reports.Request | None) -> Outcome:
        """Predict a row, and learn the one that came `delay` rows before it."""
        issued, outcome = self._issued(row, request)
        delay, waiting = self._settings["delay"], [*self._waiting, issued]
        if len(waiting) > delay:
            ages = self._resolve(waiting.pop(0), delay or self._clock.waiting, 0)
            outcome = outcome.with_alarms(ages)
        self._waiting = waiting
        self._advance(row.x, issued)
        return outcome

    def _defer(self, row: Row, request: reports.Request | None, known_at: float) -> Outcome:
        """Predict a row, and keep it until this time."""
        issued, outcome = self._issued(row, request)
        self._advance(row.x, issued)
        self._clock.schedule(known_at, issued)
        return outcome

    def _learn_known(self, now: float) -> list[int]:
        """Learn the labels that are known by now. Return the age of each output's last alarm."""
        clock, ages = self._clock, [0] * len(self._layers)
        clock.now = now
        while clock.timed and clock.timed[0][0] <= now:
            found = self._resolve(clock.timed[0][1], clock.waiting - 1, 1)
            ages = [new or old for new, old in zip(found, ages, strict=True)]
            del clock.timed[0]
        return ages

    def _issued(self, row: Row, request: reports.Request | None) -> tuple[Row, Outcome]:
        """Return a row with all that must be kept of it, and its outcome. Change nothing."""
        holes, x = holes_in(row.x), self._filled(row.x)
        play, loss = self._play_if_known(x), math.nan
        own = self._link(play)
        prediction = self._with_seasons(own)
        row = row._replace(x=x, holes=tuple(holes))
        if self._can_learn(row):
            loss = loss_of(self._loss, prediction if self._settings.get("season") else play, row.y)
        layers, found, doubt = [], [], self._doubt(x)
        for each, p, y in zip(self._layers, own.tolist(), row.y.tolist(), strict=False):
            layers.append(each.issue(p, holes, doubt, x))
            found.append((*(each.report(p, holes, doubt, y, request.level) if request else ()), 0))
        issued = None if np.isnan(x).any() else self._issue(x)
        return row._replace(issued=issued, layers=layers), Outcome(prediction, loss, found)

    def _advance(self, given: Floats, row: Row) -> None:
        """Take in what needs no label."""
        self._clock.rows += 1
        for layers in self._layers:
            layers.rows += 1
        if self._imputer and row.weight > 0:
            self._imputer.observe(given)

    def _resolve(self, row: Row, waiting: int, is_between: int) -> list[int]:
        """Learn a row while others wait, and return the age of each output's alarm, or 0.

        A label that comes between two rows reports its alarm with the later one.
        """
        if can_learn := self._can_learn(row):
            self._learn(row._replace(waiting=waiting))
            self.rounds += 1
        ages = [
            layers.resolve(issued, y, row.weight * can_learn, waiting + is_between)
            for layers, issued, y in zip(self._layers, row.layers, row.y.tolist(), strict=False)
        ]
        if can_learn and self._clock.is_used:
            self._tune(self._clock.horizon_after(waiting))
        return ages

    def _filled(self, x: Floats) -> Floats:
        return self._imputer.filled(x) if self._imputer else x

    def _play_if_known(self, x: Floats) -> Floats:
        x = self._filled(x)
        return np.array([np.nan]) if np.isnan(x).any() else self._play(x)

    def _link(self, play: Floats) -> Floats:
        """Return the prediction that a play stands for."""
        is_log_odds = isinstance(self._loss, Logistic) and not np.isnan(play).any()
        return sigmoid(play) if is_log_odds else play.copy()

    def _with_seasons(self, own: Floats) -> Floats:
        if not self._layers:
            return own
        return np.array([each.prediction(p) for each, p in zip(self._layers, own, strict=True)])

    def _can_learn(self, row: Row) -> bool:
        if self._settings["on_missing"] == "impute":
            return not np.isnan(row.y).all()
        return not (np.isnan(row.x).any() or np.isnan(row.y).any())


def holes_in(x: Floats) -> list[int]:
    return np.flatnonzero(np.isnan(x)).tolist()
