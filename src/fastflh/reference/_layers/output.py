"""The layers around one of a model's outputs."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._base.typing import Floats
from . import band, released, season
from .detector import Detector


class Waiting(NamedTuple):
    """What the layers keep of a row. Its label and weight are set when it is learned."""

    x: Floats
    y: float
    weight: float  # 0 if the row is not learned
    seasonal: season.Issue | None
    bounds: band.Issue | None


class Output:
    """A row is predicted when it comes, and each layer learns it when the model does."""

    def __init__(self, settings: Mapping[str, Any], inputs: int, is_logistic: bool) -> None:
        period = settings.get("season")
        self.season = season.Season(period, settings["delay"] + 1) if period else None
        self.band = band.Band(inputs) if settings["intervals"] else None
        self.detector = Detector(inputs, is_logistic) if settings.get("changes") else None
        self.rows = 0
        self.last_change = 0, 0  # the row and the age of the last alarm

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "waiting" in state:  # Only release 1.1.0 kept its rows here.
            state["waiting"][:] = released.upgraded(self.season, self.band, state["waiting"])

    def prediction(self, own: float) -> float:
        return self.season.issue(own).shown if self.season else own

    def report(
        self, own: float, holes: list[int], doubt: float, y: float, level: float
    ) -> tuple[float, ...]:
        bounds = self.issue(own, holes, doubt, np.empty(0)).bounds
        return bounds.report(y, level) if bounds else (math.nan,) * 4

    def issue(self, own: float, holes: list[int], doubt: float, x: Floats) -> Waiting:
        seasonal = self.season.issue(own) if self.season else None
        prediction, guess = (seasonal.shown, seasonal.guess) if seasonal else (own, math.nan)
        bounds = self.band.issue(prediction, holes, doubt, guess) if self.band else None
        return Waiting(x, math.nan, 0.0, seasonal, bounds)

    def resolve(self, issued: Waiting, y: float, weight: float, later_rows: int) -> int:
        """Return the age of the change that this label reveals, or 0."""
        if age := self._learn(issued._replace(y=y, weight=0.0 if math.isnan(y) else weight)):
            age += later_rows
            self.last_change = self.rows, age
        return age

    def _learn(self, due: Waiting) -> int:
        term = self.season.filters.next_term() if self.season else 0.0
        if self.season and due.weight > 0:
            self.season.learn(due.seasonal, due.y, due.weight)
        elif self.season:
            self.season.filters.pass_over()
        if self.band and due.bounds and due.weight > 0:
            self.band.learn(due.bounds, due.y)
        elif self.band:
            self.band.gap += 1
        if self.detector and due.weight > 0 and not math.isnan(term):
            return self.detector.observe(due.x, due.y - term, due.weight, bool(self.season))
        if self.detector:
            self.detector.pass_over()
        return 0
