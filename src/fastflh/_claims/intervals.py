"""Propositions 2 and 3, on every interval, and Lemma 6."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from .. import regret, streams
from .._base.typing import Floats
from ..streams import Sample
from ..theory import Guarantee
from . import theorems
from .findings import Chart, Claim, Curve, Findings, tightest
from .players import Player, as_prescribed, base_learner

_BUDGETS = np.geomspace(0.01, 100, 13)


def adaptive_regret(play: Player = as_prescribed, rounds: int = 1500) -> Findings:
    """FLH against each of its experts, and against the best point, on all intervals."""
    samples = [
        theorems.late_jump(rounds, features=False),
        theorems.tracking(rounds, 2, 8, 0).sample,
    ]
    claims, charts = [], []
    for learner, theorem in (("OGD", theorems.theorem5), ("ONS", theorems.theorem9)):
        runs = [(theorem(sample, False), sample) for sample in samples]
        plays = [play(guarantee.model, sample) for guarantee, sample in runs]
        to_experts, to_points = (
            [list(regrets(*run, played)) for run, played in zip(runs, plays, strict=True)]
            for regrets in (_against_experts, _against_points)
        )
        quantity = f"FLH-{learner}: regret to expert r on [r, s]"
        claims.append(tightest("Proposition 2", quantity, to_experts[0] + to_experts[1]))
        quantity = f"FLH-{learner}: static regret on an interval"
        claims.append(tightest("Proposition 3", quantity, to_points[0] + to_points[1]))
        charts += [_expert_chart(learner, to_experts[0]), _point_chart(learner, to_points[0])]
    return Findings(sorted(claims, key=lambda claim: claim.statement), charts)


def _against_experts(
    guarantee: Guarantee, sample: Sample, plays: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """For each r, the regret on [r, s] against the learner started at r, and ln(s) / zeta."""
    expert, ours = base_learner(guarantee.model), regret.losses(plays, sample.y)
    # At s = 1 the model is its only expert, and the bound is 0 up to rounding.
    bounds = np.maximum(np.log(np.arange(1, len(ours) + 1)), 1e-9) / theorems.ALPHA
    for start in range(len(ours)):
        expert.reset()
        yield np.cumsum(ours[start:] - expert.run(sample.y[start:]).losses), bounds[start:]


def _against_points(
    guarantee: Guarantee, sample: Sample, plays: Floats
) -> Iterator[tuple[Floats, Floats]]:
    """For each length, the static regret and its bound on every interval."""
    for length in range(1, len(plays) + 1):
        regrets = regret.on_intervals(plays, sample.y, length, domain=theorems.DOMAIN)
        starts = np.arange(len(regrets))
        yield regrets, guarantee.interval_bound(starts, starts + length)


def _expert_chart(learner: str, by_start: list[tuple[Floats, Floats]]) -> Chart:
    worst = by_start[0][0].copy()
    for start, (regrets, _) in enumerate(by_start):
        worst[start:] = np.maximum(worst[start:], regrets)
    ends = np.arange(1, len(worst) + 1)
    curves = [
        Curve.of("worst over r", ends, worst),
        Curve.of("ln(s) / zeta", ends, by_start[0][1], is_bound=True),
    ]
    title = f"Proposition 2, FLH-{learner} on a late jump"
    return Chart(title, "end s", "regret to expert r on [r, s]", curves, log_x=False, log_y=False)


def _point_chart(learner: str, by_length: list[tuple[Floats, Floats]]) -> Chart:
    lengths = np.arange(1, len(by_length) + 1)
    worst = np.array([(found.max(), bounds[found.argmax()]) for found, bounds in by_length])
    curves = [
        Curve.of("worst interval, or 0 if negative", lengths, np.maximum(worst[:, 0], 0)),
        Curve.of("its bound", lengths, worst[:, 1], is_bound=True),
    ]
    title = f"Proposition 3, FLH-{learner} on a late jump"
    return Chart(title, "length", "static regret", curves, log_y=False)


def lemma6(
    partition: Callable[[Floats, float], list[tuple[int, int]]] = regret.partition,
) -> Findings:
    """The bins cover the path, vary little, and are few."""
    counts, spent, misplaced, curves = [], [], 0, []
    for kind in (streams.Still, streams.Jumps, streams.RandomWalk, streams.Doppler):
        path = kind(5000, 2).sample().signal
        steps = np.linalg.norm(np.diff(path, axis=0), axis=1)
        found = []
        for budget in _BUDGETS.tolist():
            bins, times_covered = partition(path, budget), np.zeros(len(path))
            for start, stop in bins:
                times_covered[start:stop] += 1
                spent.append((math.fsum(steps[start : stop - 1]), budget))
            misplaced += int(np.count_nonzero(times_covered != 1))
            found.append(len(bins))
        counts.append((found, 1 + steps.sum() / _BUDGETS))
        if steps.any():
            curves.append(Curve.of(kind.__name__, _BUDGETS, found))
            curves.append(Curve.of("", _BUDGETS, counts[-1][1], is_bound=True))
    claims = [
        Claim("Lemma 6", "rounds not in exactly one bin", misplaced, "<=", 0),
        tightest("Lemma 6", "variation within a bin", spent),
        tightest("Lemma 6", "number of bins", counts),
    ]
    return Findings(claims, [Chart("Lemma 6: dashed is 1 + V / budget", "budget", "bins", curves)])
