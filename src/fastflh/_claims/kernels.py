"""Penalised regret: Proposition 15, Theorem 16 and Remark 17."""

import dataclasses
import itertools
import math
from collections.abc import Iterator

import numpy as np

from .. import regret, streams, theory
from .._models.composed import Single
from .._parts.kernel_learners import KAWV, KRR
from .._parts.kernels import Gaussian, Kernel, Laplacian, Polynomial
from .._parts.losses import SquaredError
from ..streams import Sample
from .findings import Chart, Claim, Curve, Findings, tightest
from .players import Player, as_prescribed

_LEARNERS: dict[str, type[KRR] | type[KAWV]] = {"clipped KRR": KRR, "KAWV": KAWV}
_KERNEL = Gaussian(0.3)


def penalized_regret(play: Player = as_prescribed, draws: int = 150, rounds: int = 200) -> Findings:
    """The upper bound on each of many sequences, and the lower bound on average."""
    claims = []
    for (name, learner), share in zip(_LEARNERS.items(), (1, 1 / 4), strict=True):
        cases = [(found, share * bound) for found, bound in _hard_sequences(learner, rounds, play)]
        claims.append(tightest("Proposition 15", f"{name}: penalised regret", cases))

    horizons = [rounds // 8, rounds // 4, rounds // 2, rounds]
    found = np.array(
        [[_on_gaussian_process(T, seed, play) for seed in range(draws)] for T in horizons]
    )
    lower, upper, *incurred = np.moveaxis(found, -1, 0)
    curves = [
        Curve.of("Theorem 16, from below", horizons, lower.mean(axis=1), is_bound=True),
        Curve.of("Proposition 15, from above", horizons, upper.mean(axis=1), is_bound=True),
    ]
    for name, regrets in zip(_LEARNERS, incurred, strict=True):
        worst = np.argmin(regrets.mean(axis=1) / lower.mean(axis=1))
        ours, bound = regrets[worst], lower[worst]
        note = (
            f"mean of {draws} draws at T = {horizons[worst]}, standard error "
            f"{ours.std() / math.sqrt(draws):.2g}; {np.mean(ours < bound):.0%} of draws fall below"
        )
        quantity = f"{name}: expected penalised regret"
        claims.append(Claim("Theorem 16", quantity, ours.mean(), ">=", bound.mean(), note))
        curves.append(Curve.of(name, horizons, regrets.mean(axis=1)))

    floor = lower[-1].mean()
    note = "; ".join(
        f"{name} incurs {regrets[-1].mean() / floor:.2f} times the lower"
        for name, regrets in zip(_LEARNERS, incurred, strict=True)
    )
    quantity = f"upper over lower bound at T = {rounds}, beside 32 ln T"
    claims.append(
        Claim("Remark 17", quantity, upper[-1].mean() / floor, "~", 32 * math.log(rounds), note)
    )
    title = "Gaussian-process labels"
    return Findings(claims, [Chart(title, "rounds T", "mean penalised regret", curves)])


def _penalized(play: Player, learner: KRR | KAWV, sample: Sample) -> float:
    assert sample.X is not None
    plays = play(Single(learner, SquaredError(), sample.X.shape[1]), sample)
    return regret.penalized(plays, sample.X, sample.y, learner.kernel, reg=learner.reg)


def _hard_sequences(
    kind: type[KRR] | type[KAWV], rounds: int, play: Player
) -> Iterator[tuple[float, float]]:
    """Yield the penalised regret and Proposition 15's bound, for labels in [-1, 1]."""
    kernels: tuple[Kernel, ...] = (Gaussian(0.3), Gaussian(2.0), Laplacian(1.0), Polynomial(2))
    for kernel, reg, dim in itertools.product(kernels, (0.01, 1.0, 30.0), (1, 3)):
        learner = kind(kernel, reg=reg, clip=1.0 if kind is KRR else None)
        smooth = streams.DriftingFunction(rounds, dim, radius=0.5, bounded=True).sample()
        assert smooth.X is not None
        bound = theory.proposition15(regret.log_det(smooth.X, kernel, reg=reg), B=1.0)
        opponent, contrary = Single(learner, SquaredError(), dim), []
        for x in smooth.X:
            contrary.append(-1.0 if opponent.predict(x) > 0 else 1.0)
            opponent.update(x, contrary[-1])
        for y in (smooth.y, np.sign(smooth.y), np.ones(rounds), np.array(contrary)):
            yield _penalized(play, learner, dataclasses.replace(smooth, y=y)), bound


def _on_gaussian_process(rounds: int, seed: int, play: Player) -> list[float]:
    """Return the lower bound, the upper bound, and each learner's penalised regret."""
    sample = streams.GaussianProcess(rounds, 2, kernel=_KERNEL, sites=64, seed=seed).sample()
    assert sample.X is not None
    log_det, B = regret.log_det(sample.X, _KERNEL), theory.theorem16_label_bound(rounds)
    learners = (KRR(_KERNEL, clip=B), KAWV(_KERNEL))
    bounds = [theory.theorem16(log_det, rounds), theory.proposition15(log_det, B=B)]
    return bounds + [_penalized(play, learner, sample) for learner in learners]
