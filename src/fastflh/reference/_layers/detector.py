"""Alarms for a change in the relation between x and y: tests on a regression's innovations."""

import dataclasses
import math
from typing import Any

import numpy as np

from ..._base.typing import Floats
from .._stages.likelihoods import Logistic
from .._stages.moments import RelativeWeights, Scales, resolved
from .._stages.regressions import Regression
from .released import with_last_row

HUBER_LIMIT, SCORE_LIMIT, OUTLIER_LIMIT = 2.0, 1.5, 4.0  # in standard deviations
STAKES = np.array([[0.62], [-0.62], [0.33], [-0.33]])
SLOPE_ODDS, LEVEL_ODDS, STEP_MARGIN, TRENDING_MARGIN = 50.0, 20.0, 3.5, 10.0
ONSETS, WARM_UP_ROWS, BASELINE_ROWS, JUMP_ROWS = 12, 15, 8, 10
LAG, GAP, TREND = -3, -2, -1  # They follow 1, x and the last x in a row.


def clipped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@dataclasses.dataclass
class Jump:
    """Whether the rows are far from the fit, since when, and whether they stay at one distance."""

    size: float = 0.0
    start: int = 0
    rows: int = 0
    surprise: float = 0.0
    surprise_start: int = 0

    @property
    def is_wild(self) -> bool:
        return self.surprise > 5

    def watch(self, miss: float, is_far: bool, time: int) -> None:
        if self.rows and abs(miss - self.size) < 0.5 * abs(self.size):
            self.rows += 1
        else:
            self.size, self.start, self.rows = miss, time, int(is_far and not self.is_wild)

    def add_surprise(self, z: float, time: int) -> None:
        self.surprise_start = self.surprise_start if self.surprise else time
        self.surprise = min(max(self.surprise + min(abs(z), OUTLIER_LIMIT) - 2, 0.0), 10.0)


@dataclasses.dataclass
class Onset:
    """A row where the level may have stepped."""

    start: int
    absorbed: Floats  # what a step of 1 would have added to the coefficients
    score: float = 0.0
    information: float = 0.0
    evidence: float = 0.0


class Bets:
    """Page's CUSUM on each input's score, and on their sum along their recent direction."""

    def __init__(self, inputs: int) -> None:
        self.means, self.spreads, self.recent = np.zeros((3, inputs))
        self.wealths = np.zeros((len(STAKES), inputs + 1))
        self.starts = np.zeros(self.wealths.shape, dtype=int)

    def scores(self, z: float, whitened: Floats, memory: int) -> Floats:
        deviations = whitened - self.means
        self.means = self.means + deviations / memory
        self.spreads = self.spreads + (np.abs(deviations) - self.spreads) / memory
        scores = clipped(z, HUBER_LIMIT) * deviations / (1.25 * self.spreads + 1e-100)
        along = self.recent @ scores / math.sqrt(self.recent @ self.recent + 1e-100)
        return np.clip(np.append(scores, along), -SCORE_LIMIT, SCORE_LIMIT)

    def settle(self, scores: Floats, time: int, bar: float) -> int:
        """Return the latest start of a bet whose wealth is above bar * stake^2, or 0."""
        self.recent = self.recent + (scores[:-1] - self.recent) / 50
        self.starts[self.wealths < 1] = time
        self.wealths = np.maximum(self.wealths, 1.0) * (0.998 + STAKES * scores)
        return int(self.starts[self.wealths > bar * STAKES**2].max(initial=0))


class Segment:
    """The rows since the last restart: their fit, about the first of them, and its tests."""

    def __init__(self, x: Floats, y: float, is_logistic: bool) -> None:
        self.first_x, self.first_y, self.last_y = x.copy(), y, y
        self.slope_prior, trend_prior = (4.0, 0.0) if is_logistic else (1e6, 1e6)
        priors = np.r_[10.0, np.zeros(2 * len(x) + 1), trend_prior, trend_prior]
        self.regression = Regression(np.zeros(len(priors)), priors)
        self.rows, self.time, self.row = 1, 0, np.eye(len(priors))[0]
        self.noise, self.errors, self.dispersion = 0.0, 0, 1.0
        self.jump, self.bets = Jump(), Bets(len(x))
        self.onsets: list[Onset] = []  # the latest first
        self.bend, self.bend_information = 0.0, 0.0

    @property
    def watched_rows(self) -> int:
        return self.rows - 2 * len(self.first_x) - WARM_UP_ROWS

    def introduce(self, j: int, variance: float) -> None:
        """Free a coefficient that is still fixed, if its column has a variance."""
        if variance:
            self.regression.introduce(j, 0.0, self.slope_prior / variance)

    def add(self, x: Floats) -> None:
        last_x, gap = self.row[1 : len(x) + 1], self.time - self.row[TREND] - 1
        self.row = np.r_[1.0, x - self.first_x, last_x, self.row[LAG], gap, self.time]
        self.rows += 1

    def fit_real(self, y: float, weight: float, rho: float, far: float) -> float:
        """Take a step of Huber's regression, and return the standardised innovation."""
        fit, leverage = self.regression.score(self.row), self.regression.leverage(self.row)
        miss, change = y - self.first_y - fit, y - self.last_y
        own_variance = 1 / weight + rho**2 * self.row[GAP]
        variance = own_variance + leverage
        sd = math.sqrt(self.noise * variance) + 1e-12 * abs(self.first_y + fit) + 1e-50
        if not self.noise:
            sd += 0.01 * abs(miss) if self.watched_rows > 0 else math.inf
        z, bounded = miss / sd, clipped(miss / sd, HUBER_LIMIT)
        if change and leverage < 1e3:
            # The second term hides the prior's bias where there is no noise.
            square = min(
                miss**2 / variance + 1e-8 * change**2, (OUTLIER_LIMIT * sd) ** 2 / variance
            )
            self.errors = min(self.errors + 1, 200)
            self.noise += (square - self.noise) / self.errors
        if self.watched_rows > 0:
            self.dispersion += (bounded**2 - self.dispersion) / 25 if change else 0.0
            self.jump.watch(miss, abs(z) > far, self.time)
        trust = 0.0 if self.jump.rows else HUBER_LIMIT / max(abs(z), HUBER_LIMIT) / own_variance
        self._learn(trust, trust * miss, bounded / math.sqrt(variance), 1 / variance)
        self._end_row(y, fit if self.jump.rows else y - self.first_y)
        return z

    def fit_class(self, y: float, weight: float) -> float:
        """Take a Newton step of logistic regression, and return the innovation of y - p."""
        labels, score = Logistic(), self.regression.score(self.row)
        miss = y - labels.link(score)
        curvature = labels.curvature(miss, score)
        share = weight / (1 + weight * curvature * self.regression.leverage(self.row))
        self._learn(weight * curvature, weight * miss, share * miss, share * curvature)
        self._end_row(y, y - self.first_y)
        return SCORE_LIMIT * clipped(miss * math.sqrt(share), 1.0)

    def test_level(self, bar: float, margin: float) -> int:
        """Return the likeliest onset if it is decisive, 1 if a bend is, and otherwise 0."""
        scale = max(self.dispersion, 1.0)
        spread = math.sqrt(self._gain(np.eye(len(self.row))[TREND])[TREND] + 1e-100)
        t = self.regression.coef[TREND] / spread / math.sqrt(self.noise + 1e-100)
        handicap = max(t**2 - (bar - margin) * scale, 0.0)
        for onset in self.onsets:
            taken, information = onset.absorbed[TREND] / spread, onset.information + 1.5
            flat = (onset.score + taken * t) ** 2 / (information + taken**2)
            onset.evidence = max(onset.score**2 / information, flat - handicap)
        best = max(self.onsets, key=lambda onset: onset.evidence)
        bend = self.bend**2 / (self.bend_information + 1e-100)
        if max(best.evidence, bar * scale) > bend or self.jump.is_wild:
            return best.start if best.evidence > bar * scale else 0
        return int(bend > 2 * bar * scale)

    def _gain(self, row: Floats) -> Floats:
        spreads = self.regression.spreads
        return spreads * np.linalg.solve(self.regression.matrix, spreads * row)

    def _learn(self, curvature: float, step: float, score: float, information: float) -> None:
        """The last two are the derivatives of this row's log likelihood in the level."""
        self.regression.learn(self.row, curvature, step)
        if self.watched_rows <= 0:
            return
        self._add_onset()
        gain = curvature * self._gain(self.row)
        for onset in self.onsets:
            unexplained = 1 - float(onset.absorbed @ self.row)
            onset.absorbed = onset.absorbed + unexplained * gain
            onset.score += unexplained * score
            onset.information += unexplained**2 * information
        self.bend += self.time**2 * score
        self.bend_information += self.time**4 * information

    def _add_onset(self) -> None:
        """Two neighbours meet, half as often at each later place, and the likelier stays."""
        k = min(1 + (self.rows & -self.rows).bit_length(), ONSETS - 2)
        if k + 1 < len(self.onsets):
            del self.onsets[k + (self.onsets[k].evidence >= self.onsets[k + 1].evidence)]
        self.onsets.insert(0, Onset(self.time, np.zeros(len(self.row))))

    def _end_row(self, y: float, lag: float) -> None:
        self.last_y, self.row[LAG] = y, lag
        self.introduce(LAG, resolved(y - self.first_y, y) ** 2)


class Detector:
    """Watches one series of labels. While the relation holds, its innovations have mean 0."""

    def __init__(self, inputs: int, is_logistic: bool) -> None:
        self.inputs, self.is_logistic = inputs, is_logistic
        self.scales, self.weights = Scales(inputs), RelativeWeights()
        self.segment: Segment | None = None
        self.labels, self.score_means = 0, np.zeros(inputs + 1)
        self.record = 0.0  # the largest recent innovation that was no jump

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "record" not in state:  # Release 1.1.0 pickled it.
            clock, rho, _ = (vars(self).pop(name) for name in ("clock", "rho", "memory"))
            self.record, self.score_means = 0.0, self.score_means[:-1]
            if self.segment:
                self.segment = self._upgraded(vars(self.segment), clock, rho)

    def pass_over(self) -> None:
        if self.segment:
            self.segment.time += 1

    def observe(self, x: Floats, y: float, weight: float, has_trend: bool = False) -> int:
        """Return 0, or the age in rows of the change that this row reveals: 1 if it began here."""
        self.pass_over()
        if not self._admit(np.r_[1.0, x]):
            return 0
        self.labels, segment = self.labels + 1, self.segment
        weight = min(100 * self.weights.add(weight), 1.0)
        if segment is None:
            self.segment = Segment(x, y, self.is_logistic)
            return 0
        segment.add(x)
        if self.is_logistic:
            rho, z = 0.0, segment.fit_class(y, weight)
        else:
            rho = clipped(segment.regression.coef[LAG], 1.0)
            z = segment.fit_real(y, weight, rho, far=3.5 * max(self.record, 2.5))
        if segment.watched_rows <= 0:
            return 0
        if not segment.jump.rows:
            self.record = max(0.999 * self.record, min(abs(z), 5.0))
        segment.jump.add_surprise(z, segment.time)
        start = self._test(segment, z, rho, TRENDING_MARGIN if has_trend else STEP_MARGIN)
        # Beside a far smaller noise, the fit's own error would look like a change.
        if start or segment.dispersion < 0.1:
            self.segment = None
        # A change from the outset shows a bad first fit.
        is_change = start >= 2 * self.inputs + WARM_UP_ROWS + BASELINE_ROWS
        return segment.time - start + 1 if is_change else 0

    def _test(self, segment: Segment, z: float, rho: float, margin: float) -> int:
        """Return when a change began, or 0."""
        odds, jump = (1 + 4 * self.inputs) * min(self.labels, 5000), segment.jump
        start = segment.test_level(2 * math.log(LEVEL_ODDS * odds) + 70 * max(rho - 0.9, 0), margin)
        x, last_x = np.split(segment.row[1:LAG], 2)
        scores = segment.bets.scores(z, x - rho * last_x, min(segment.watched_rows, 200))
        scores -= self.score_means
        self.score_means += scores / (segment.rows + 300)
        start = max(start, segment.bets.settle(scores, segment.time, SLOPE_ODDS * odds))
        if jump.rows >= JUMP_ROWS:
            return jump.start
        return jump.surprise_start if start and jump.is_wild else start

    def _admit(self, row: Floats) -> bool:
        """Take a row into the columns' scales, and return whether none of it is an outlier."""
        bounded, segment = self.scales.bounded(row), self.segment
        for j in self.scales.rescaled(row, bounded):
            self.scales.columns[j - 1].rescale(float(row[j]))
            bounded[j] = row[j]
        if segment:
            for j, column in enumerate(2 * self.scales.columns, 1):
                segment.introduce(j, column.variance)
        # A prior that was set at a far larger scale would hold its coefficient at 0.
        if self.scales.add(row, bounded) and segment:
            priors = segment.regression.spreads[: len(row)] ** 2
            if (self.scales.priors(0.0, segment.slope_prior) > 1e4 * priors).any():
                self.segment = None
        return np.array_equal(row, bounded)

    def _upgraded(self, old: dict[str, Any], clock: int, rho: float) -> Segment | None:
        """Return a segment that goes on with an old one's fit and bets, if it is warmed up."""
        new = Segment(old["first_x"], old["first_y"], self.is_logistic)
        new.rows, new.time, new.last_y = old["rows"], old["rows"] - 1, old["last_y"]
        new.noise, new.errors = old["noise"].value, old["noise"].count
        new.row = np.r_[old["row"], np.zeros(self.inputs), old["lag"], 0.0, new.time]
        new.bend_information, rho = new.time**5 / 5, 0.0 if self.is_logistic else rho
        new.regression = with_last_row(
            old["regression"], rho, new.rows, new.noise, self.is_logistic
        )
        bets, wealths = new.bets, old["wealths"]
        starts = np.maximum(old["starts"] - clock + new.time, 1)
        bets.means, bets.spreads, bets.recent = old["means"], old["spreads"], old["recent_scores"]
        bets.wealths, bets.starts = wealths[:, :-1], starts[:, :-1]
        # The level's best bet becomes an onset with the same likelihood ratio.
        k = wealths[:, -1].argmax()
        if wealths[k, -1] > 1:
            start, rows = int(starts[k, -1]), new.time - starts[k, -1] + 1
            score = math.copysign(math.sqrt(2 * rows * math.log(wealths[k, -1])), STAKES[k, 0])
            new.onsets = [Onset(start, np.zeros(len(new.row)), score, rows)]
        return new if new.watched_rows > 0 else None
