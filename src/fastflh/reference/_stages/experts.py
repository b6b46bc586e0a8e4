"""The experts, their two weightings and their lifetimes."""

import numpy as np

from ..._base.typing import Floats
from .._uncertainty import Noise
from .likelihoods import Squared
from .moments import Scale, Scales, Screening
from .regressions import Regression


class Expert(Regression):
    """A regression that starts at a given point, and the records of its weights."""

    def __init__(self, born: int, start: Floats, scales: Scales, rho: float = 0.0) -> None:
        self.born, lowbit = born, born & -born
        is_bold = born // lowbit % 4 == 1
        self.slope_prior = 8 / max(len(scales.columns), 1) if is_bold else lowbit**-0.5
        variances = scales.priors(10 * lowbit**-0.5, (1 - rho) * self.slope_prior)
        super().__init__(start, variances, scales.means)
        self.by_birth = self.by_slot = self.regret = self.regret_squares = 0.0
        self.noise = Noise.blank(len(start))

    def leverages(self, rows: Floats) -> Floats:
        whitened = (rows - rows[:, :1] * self.means) * self.spreads
        return np.asarray(whitened @ np.linalg.solve(self.matrix, whitened.T))

    def fit(self, row: Floats, y: float, weight: float, trust: float, labels: Squared) -> None:
        score = self.score(row)
        miss, weight = y - labels.link(score), weight * trust
        self.learn(row, weight * labels.curvature(miss, score), weight * miss)
        # Learning divides a real label's error by 1 + c x'Px.
        self.noise = self.noise.after(weight * miss * (y - self.score(row)), trust)

    def rescale(self, j: int, column: Scale, centre: float, slope: float, surprise: float) -> None:
        """Replace coefficient j, keep the score at the centre, and add the prior of a new scale."""
        self.coef = self.coef.copy()
        self.coef[0] += centre * (self.coef[j] - slope)
        self.coef[j] = slope
        variance = surprise * self.slope_prior / column.variance
        if not self.introduce(j, centre, variance):
            self.learn(np.eye(len(self.coef))[j], 1 / variance, 0.0)


class Blend:
    """Experts under a mean of FLH's weights by birth and ML-Poly's weights by slot."""

    def __init__(self, scales: Scales, labels: Squared, min_window: int) -> None:
        self.labels, self.min_window = labels, min_window
        self.experts = [Expert(1, np.zeros(1 + len(scales.columns)), scales)]  # oldest first
        self.experts[0].by_birth = self.experts[0].by_slot = 1.0
        self.slot_share = 0.5
        self.steady = self.point  # with a `min_window`, a running mean of that
        self.has_leapt = False  # whether coefficients were replaced in this round

    @property
    def coef(self) -> Floats:
        return self.steady if self.min_window > 1 else self.point

    @property
    def weighted(self) -> list[Expert]:
        """Those that no restart has silenced."""
        return [expert for expert in self.experts if expert.by_birth > 0]

    @property
    def shares(self) -> Floats:
        both = np.array([[expert.by_birth, expert.by_slot] for expert in self.experts])
        weights = both @ [1 - self.slot_share, self.slot_share]
        return np.array(weights / weights.sum())

    @property
    def point(self) -> Floats:
        return np.array(self.shares @ self.points)

    @property
    def points(self) -> Floats:
        return np.array([expert.coef for expert in self.experts])

    def learn(self, t: int, row: Floats, y: float, weight: float, found: Screening) -> None:
        labels, rate = self.labels, weight * found.trust * found.precision
        weighted = self.weighted
        slot_fit = sum(expert.by_slot * expert.score(row) for expert in weighted)
        has_minors = self.min_window > 1
        for expert in weighted:
            score = expert.score(row)
            expert.by_birth *= labels.likelihood(score, y, rate)
            expert.by_birth += 0.004 / self.min_window if has_minors else 1e-100
            is_minor = has_minors and t + 1 - expert.born < min(1.5 * self.min_window, t / 2)
            gain = 0.0 if is_minor else rate * (y - labels.link(slot_fit)) * (score - slot_fit)
            expert.regret = max(0.9998 * expert.regret + gain, 0.0)
            expert.regret_squares = 0.9998 * expert.regret_squares + gain**2
            expert.by_slot = expert.regret / (1 + expert.regret_squares) + 1e-6
            if is_minor:
                expert.by_birth, expert.by_slot = 1e-100, 0.0
            expert.fit(row, y, weight, found.trust, labels)
        by_birth, by_slot = sum(e.by_birth for e in weighted), sum(e.by_slot for e in weighted)
        for expert in weighted:
            expert.by_birth /= by_birth
            expert.by_slot /= by_slot
        evidence = self.slot_share * labels.likelihood(slot_fit, y, rate)
        share = evidence / (evidence + (1 - self.slot_share) * by_birth)
        self.slot_share = share + 0.02 * (0.5 - share)

    def shift(self, change: float) -> None:
        self.steady = np.append(self.steady[0] + change, self.steady[1:])
        for expert in self.experts:
            expert.shift(change)

    def turn_over(self, born: int, scales: Scales, rho: float, restarts: bool) -> None:
        """Retire the expert that is due, and start a newborn at the mixture's point."""
        newborn, lowbit = Expert(born, self.point, scales, rho), born & -born
        rows = 1 if self.has_leapt else max(min(self.min_window, born) / 10, 1)
        self.steady = newborn.coef + (1 - 1 / rows) * (self.steady - newborn.coef)
        newborn.by_birth = 1e-100 if self.min_window > 1 else 0.004
        alive = {expert.born: expert for expert in self.experts}
        if retiring := alive.pop(born - 4 * lowbit, None):
            heir = alive[retiring.born + lowbit]
            heir.by_birth += retiring.by_birth
            (heir if self.min_window > 1 else newborn).by_slot += retiring.by_slot
            newborn.regret, newborn.regret_squares = retiring.regret, retiring.regret_squares
        self.experts = [*alive.values(), newborn]
        if restarts and self.min_window <= 1:
            self.slot_share = 0.5
            for expert in self.experts:
                expert.by_birth = expert.by_slot = float(expert is newborn)
                expert.regret = expert.regret_squares = 0.0
