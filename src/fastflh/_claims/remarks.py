"""Remark 10, on time, and Remark 11, on not needing to know V_T."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from .. import regret, rivals, streams
from .._base.timing import cpu_time
from .._models.composed import AFLH, FLH
from .._models.model import Model
from .._parts.learners import OGD
from .._parts.losses import SquaredDistance
from ..streams import Sample
from . import theorems
from .findings import Chart, Claim, Curve, Findings, exponents, tightest
from .players import Player, as_prescribed

_VARIATIONS = (1.5, 6.0, 24.0, 96.0, 384.0)


def remark10(shortest: int = 2000) -> Findings:
    """Time per round against T, and AFLH's regret beside FLH's. Nothing here is a test."""
    claims, times, costs = [], [], []
    for learner, theorem, drift, first in (
        ("OGD", theorems.theorem5, theorems.tracking, shortest),
        ("PKAWV", theorems.theorem13, theorems.kernel_regression, shortest // 4),
    ):
        shared = [first * multiple for multiple in (1, 2, 4, 8)]
        regrets = []
        for name, rate, horizons in (
            ("FLH", 1.0, shared),
            ("AFLH", 0.0, [*shared, 40 * first, 200 * first]),
        ):
            samples = (drift(rounds, 1, 4.0, 0).sample for rounds in horizons)
            runs = [_timed(theorem(sample, name == "AFLH").model, sample) for sample in samples]
            nanoseconds, found = np.transpose(runs)
            regrets.append(found[: len(shared)])
            note = f"{nanoseconds[-1]:,.0f} ns a round at T = {horizons[-1]:,}"
            quantity = f"{name}-{learner}: exponent of time a round in T"
            slope = exponents(nanoseconds, horizons)[0]
            claims.append(Claim("Remark 10", quantity, slope, "~", rate, note))
            times.append(Curve.of(f"{name}-{learner}", horizons, nanoseconds))
        ratios, pieces = regrets[1] / regrets[0], math.ceil(math.log2(shared[-1]) / 2) + 1
        quantity = f"{learner}: AFLH's regret over FLH's, at most"
        note = "beside the factor between their bounds"
        claims.append(Claim("Remark 10", quantity, ratios.max(), "~", pieces, note))
        costs.append(Curve.of(learner, shared, ratios))
    return Findings(
        claims,
        [
            Chart("Remark 10: time", "rounds T", "mean ns a round", times),
            Chart("What pruning costs", "rounds T", "AFLH's regret / FLH's", costs, log_y=False),
        ],
    )


def _timed(model: Model, sample: Sample) -> tuple[float, float]:
    """Return the nanoseconds per round, repeating a short run, and the regret."""
    if isinstance(model, FLH):
        # The remark counts every expert's update.
        eager: dict[str, Any] = {**model.settings, "lazy": False}
        model = FLH(**eager)
    seconds, rounds = 0.0, 0
    while seconds < 0.03:
        model.reset()
        start = cpu_time()
        plays = model.run(*sample.data).predictions
        seconds, rounds = seconds + cpu_time() - start, rounds + len(plays)
    return 1e9 * seconds / rounds, regret.dynamic(plays, sample.signal, sample.y)[-1]


def remark11(play: Player = as_prescribed, rounds: int = 16_000, seeds: int = 2) -> Findings:
    """The same FLH on square waves of every V_T, beside rivals that are and are not told it."""
    found: dict[str, list[float]] = defaultdict(list)
    bounds = []
    for variation in _VARIATIONS:
        for seed in range(seeds):
            wave: dict[str, Any] = {"variation": variation, "moves": round(variation / 1.5)}
            sample = streams.GivenVariation(
                rounds, **wave, radius=0.75, noise=0.14, bounded=True, seed=seed
            ).sample()
            flh, aflh = theorems.theorem5(sample, False), theorems.theorem5(sample, True)
            bounds.append(flh.dynamic_bound(rounds, variation))
            plays = {
                name: play(_warm(own.model), sample) for name, own in [("FLH", flh), ("AFLH", aflh)]
            }
            for name, rival in _rivals(rounds, variation).items():
                plays[name] = rival.run(sample.y).predictions
            for name, played in plays.items():
                found[name].append(regret.dynamic(played, sample.signal, sample.y)[-1])

    regrets = {name: np.reshape(values, (-1, seeds)) for name, values in found.items()}
    span = f"V_T from {_VARIATIONS[0]:g} to {_VARIATIONS[-1]:g}"
    claims = [tightest("Remark 11", f"one FLH for {span}", [(found["FLH"], bounds)])]
    for name in list(regrets)[1:]:
        ratios = regrets[name].mean(axis=1) / regrets["FLH"].mean(axis=1)
        note = "by V_T: " + ", ".join(f"{ratio:.2f}" for ratio in ratios)
        typical = math.exp(np.log(ratios).mean())
        claims.append(Claim("Remark 11", f"regret over FLH's: {name}", typical, "~", 1.0, note))

    curves = [Curve.of(name, _VARIATIONS, values) for name, values in regrets.items()]
    ours = [curves[0], Curve.of("its bound", _VARIATIONS, bounds, is_bound=True), curves[1]]
    charts = [
        Chart(
            title,
            "path variation V",
            "dynamic regret",
            ours + [curve for curve in curves[2:] if ("told" in curve.label) == told],
        )
        for title, told in (("Rivals that know V", True), ("Rivals that do not", False))
    ]
    return Findings(claims, charts)


def _warm(model: FLH | AFLH) -> FLH | AFLH:
    """Theorem 5 allows any start, so its model can have the warm one that restarted OGD has."""
    settings: dict[str, Any] = {**model.settings, "warm_start": True}
    return type(model)(**settings)


def _rivals(rounds: int, variation: float) -> dict[str, Model]:
    loss, domain = SquaredDistance(), theorems.DOMAIN
    ogd: dict[str, Any] = {"strong_convexity": 2.0, "domain": domain}
    ons: dict[str, Any] = {"gamma": theorems.ALPHA, "eps": 16.0, "domain": domain}
    known = rivals.discount_for(rounds, variation, D=2.0)
    grid: dict[str, Any] = {"discount": rivals.discount_grid(rounds, D=2.0), "zeta": theorems.ALPHA}
    # The expected losses of these waves have C_T = 2 V_T.
    periods = [rivals.period_for(rounds, 2 * guess) for guess in (variation, _VARIATIONS[0])]
    return {
        "restarted OGD, told C_T": rivals.RestartedOGD(loss, 1, period=periods[0], **ogd),
        "discounted OGD, told V_T": rivals.DiscountedOGD(loss, 1, discount=known, **ogd),
        "discounted ONS, told V_T": rivals.DiscountedONS(loss, 1, discount=known, **ons),
        "restarted OGD, set for one jump": rivals.RestartedOGD(loss, 1, period=periods[1], **ogd),
        "discounted OGD, mixed": rivals.DiscountedOGD(loss, 1, **grid, **ogd),
        "discounted ONS, mixed": rivals.DiscountedONS(loss, 1, **grid, **ons),
        "Ader": rivals.Ader(loss, 1, horizon=rounds, G=theorems.G, domain=domain),
        "AFLH with its defaults": AFLH(OGD(strong_convexity=2.0), loss, 1, domain=domain),
    }
