"""The layers around one of a model's outputs."""

import math
from typing import NamedTuple

from ..._base.typing import Floats
from . import band, season
from .detector import Detector


class Waiting(NamedTuple):
    x: Floats
    y: float
    weight: float  # 0 if the row is not learned
    seasonal: season.Issue | None
    bounds: band.Issue | None


class Output:
    """A row is predicted when it comes, and each layer learns it `delay` rows later."""

    def __init__(
        self, delay: int, period: int | None, bounds: band.Band | None, detector: Detector | None
    ) -> None:
        self.delay, self.detector = delay, detector
        self.season = season.Season(period, delay + 1) if period else None
        self.band = bounds
        self.waiting: list[Waiting] = []
        self.rows = 0
        self.last_change = 0, 0  # the row and the age of the last alarm

    def prediction(self, own: float) -> float:
        issue = self.season and self.season.issue(own)
        return issue.prediction if issue else own

    def report(self, own: float, holes: list[int], y: float, level: float) -> tuple[float, ...]:
        if self.band is None:
            return (math.nan,) * 4
        return self.band.issue(self.prediction(own), holes).report(y, level)

    def step(self, own: float, holes: list[int], x: Floats, y: float, weight: float) -> int:
        """Return the age of the change that this row reveals, or 0."""
        seasonal = self.season.issue(own) if self.season else None
        bounds = self.band.issue(self.prediction(own), holes) if self.band else None
        self.waiting.append(Waiting(x, y, 0.0 if math.isnan(y) else weight, seasonal, bounds))
        age = self._learn(self.waiting.pop(0)) if len(self.waiting) > self.delay else 0
        if age:
            age += self.delay
            self.last_change = self.rows, age
        self.rows += 1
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
            return self.detector.observe(due.x, due.y - term, due.weight)
        if self.detector:
            self.detector.pass_over()
        return 0
