"""Dynamic regret: Theorems 5, 9, 12 and 13, Lemma 7, and the two kinds of variation."""

import dataclasses
import itertools
import math

import numpy as np

from .. import regret, streams
from .._base.typing import Floats
from ..streams import Sample
from ..theory import Guarantee
from . import theorems
from .findings import Chart, Claim, Curve, Findings, exponents, tightest
from .players import Player, as_prescribed, single_learner
from .theorems import Case, Setup

_REGRET, _BOUND, _LEMMA = range(3)
_ALGORITHMS = {"FLH": False, "AFLH": True}


def theorem(setup: Setup, play: Player = as_prescribed) -> Findings:
    """Try a theorem on its grid of T, V_T, d and seeds, and on a late jump."""
    grids = {name: _grid(setup, pruned, play) for name, pruned in _ALGORITHMS.items()}
    features = setup.drift(100, 1, 0.0, 0).sample.X is not None
    jump = Case(theorems.late_jump(setup.late_jump_rounds, features=features))
    guarantee = setup.guarantee(jump.sample, True)
    ours, alone = (
        _regret_curve(guarantee, jump.sample, player) for player in (play, single_learner)
    )
    on_jump = np.array([[ours[-1], *_bounds(guarantee, jump)]])
    trials = np.vstack([*(grid.reshape(-1, 3) for grid in grids.values()), on_jump])

    claims = [
        tightest(
            statement,
            quantity,
            [(trials[:, _REGRET], trials[:, column])],
            f"median {np.median(trials[:, _REGRET] / trials[:, column]):.2%}; "
            f"a single learner {alone[-1] / on_jump[0, column]:.0%}",
        )
        for statement, quantity, column in (
            (setup.statement, "dynamic regret, FLH and AFLH", _BOUND),
            ("Lemma 7", f"the same, by bins, for {setup.statement}", _LEMMA),
        )
    ]
    claims += _rates(setup, grids["AFLH"])
    charts = [*_grid_charts(setup, grids), _jump_chart(guarantee, jump, ours, alone)]
    return Findings(claims, charts)


def _rounds(setup: Setup, pruned: bool) -> tuple[int, ...]:
    return setup.aflh_rounds if pruned else setup.flh_rounds


def _grid(setup: Setup, pruned: bool, play: Player) -> Floats:
    """Return the regret and its two bounds, indexed by rounds, dimension, variation and seed."""
    axes = (_rounds(setup, pruned), setup.dims, setup.variations, range(setup.seeds))
    trials = []
    for point in itertools.product(*axes):
        case = setup.drift(*point)
        guarantee = setup.guarantee(case.sample, pruned)
        trials.append((_regret_curve(guarantee, case.sample, play)[-1], *_bounds(guarantee, case)))
    return np.reshape(trials, (*map(len, axes), 3))


def _regret_curve(guarantee: Guarantee, sample: Sample, play: Player) -> Floats:
    return regret.dynamic(play(guarantee.model, sample), sample.signal, sample.y)


def _bounds(guarantee: Guarantee, case: Case) -> tuple[float, float]:
    """The theorem's bound, and Lemma 7's at the better of two budgets: the proof's, and none."""
    rounds, variation = len(case.sample.y), case.variation()
    balanced = math.sqrt(guarantee.interval_bound(0, rounds) * variation / (theorems.G * rounds))
    budgets = {1e-12, max(1e-12, balanced)}
    lemma = min(guarantee.partition_bound(case.partition(budget), budget) for budget in budgets)
    return guarantee.dynamic_bound(rounds, variation), lemma


def _rates(setup: Setup, grid: Floats) -> list[Claim]:
    regrets = grid[:, :, 1:, :, _REGRET]  # The first variation is 0.
    means = regrets.mean(axis=-1)
    spread = np.median(np.ptp(regrets, axis=-1) / means)
    factors = np.meshgrid(setup.aflh_rounds, setup.dims, setup.variations[1:], indexing="ij")
    flat = [factor[means > 0] for factor in factors]
    found = exponents(means[means > 0], *flat)
    note = f"in d it is {found[1]:.2f}; regret ranges by {spread:.0%} over {setup.seeds} seeds"
    return [
        Claim(setup.statement, "AFLH: exponent of regret in T", found[0], "~", 0.5),
        Claim(setup.statement, "AFLH: exponent of regret in V_T", found[2], "~", 0.5, note),
    ]


def _grid_charts(setup: Setup, grids: dict[str, Floats]) -> list[Chart]:
    by_rounds, by_variation = [], []
    for name, grid in grids.items():
        rounds = _rounds(setup, _ALGORITHMS[name])
        for column, label in ((_REGRET, name), (_BOUND, "its bound")):
            last, is_bound = grid[:, -1, :, :, column], column == _BOUND
            by_rounds.append(Curve.of(label, rounds, last[:, -1], is_bound=is_bound))
            label = label if is_bound else f"{label}, T = {rounds[-1]:,}"
            by_variation.append(
                Curve.of(label, setup.variations[1:], last[-1, 1:], is_bound=is_bound)
            )
    title = f"{setup.statement}, d = {setup.dims[-1]}"
    return [
        Chart(f"{title}, V = {setup.variations[-1]:g}", "rounds T", "dynamic regret", by_rounds),
        Chart(title, "path variation V", "dynamic regret", by_variation),
    ]


def _jump_chart(guarantee: Guarantee, jump: Case, ours: Floats, alone: Floats) -> Chart:
    shown = np.linspace(len(ours) // 200, len(ours), 200).astype(np.int64)
    travelled = np.abs(jump.sample.signal[shown - 1] - jump.sample.signal[0])
    bounds = list(map(guarantee.dynamic_bound, shown.tolist(), travelled.tolist()))
    curves = [
        Curve.of("a single learner", shown, alone[shown - 1]),
        Curve.of("AFLH", shown, ours[shown - 1]),
        Curve.of("its bound", shown, bounds, is_bound=True),
    ]
    return Chart("A late jump", "round", "dynamic regret", curves, log_x=False)


def invariance(play: Player = as_prescribed) -> Findings:
    """Shrinking features inflates the comparators' norm, and must not move Theorem 12's regret."""
    sample = theorems.regression(1000, 3, 4.0, 0).sample
    assert sample.X is not None
    growths = np.geomspace(1, 1e6, 7)
    shrunk = [dataclasses.replace(sample, X=sample.X / [g, g**0.5, g]) for g in growths]
    regrets = {}
    for name, setting, player in (
        ("Theorem 12", theorems.theorem12, play),
        ("Theorem 9, in the unit ball", theorems.theorem9, as_prescribed),
    ):
        guarantee = setting(sample, False)
        regrets[name] = np.array([_regret_curve(guarantee, data, player)[-1] for data in shrunk])
    ours, other = (float(np.abs(found / found[0] - 1).max()) for found in regrets.values())
    quantity = "relative change of regret as norms grow 1e6-fold"
    claim = Claim("Theorem 12", quantity, ours, "<=", 1e-6, f"Theorem 9's model: {other:.2g}")
    curves = [Curve.of(name, growths, found) for name, found in regrets.items()]
    title, x_label = "Rescaling the features", "growth of the comparators' norm"
    return Findings([claim], [Chart(title, x_label, "dynamic regret", curves, log_y=False)])


def both_variations(play: Player = as_prescribed, rounds: int = 300_000) -> Findings:
    """One run of Theorem 5's AFLH keeps the bound in V_T and the bound in C_T."""
    noises = np.array([1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.05])
    found = []
    for noise in noises.tolist():
        sample = streams.GivenVariation(
            rounds, variation=1.8, moves=1, radius=0.9, noise=noise, bounded=True
        ).sample()
        guarantee = theorems.theorem5(sample, True)
        plays = play(guarantee.model, sample)
        change = regret.function_variation(sample.y, theorems.DOMAIN)
        found.append(
            [
                regret.dynamic(plays, sample.signal, sample.y)[-1],
                guarantee.dynamic_bound(rounds, regret.path_variation(sample.signal)),
                regret.dynamic(plays, sample.y, sample.y)[-1],
                guarantee.function_variation_bound(rounds, change),
            ]
        )
    to_path, path_bound, to_minimisers, function_bound = np.transpose(found)
    claims = [
        tightest("V_T and C_T", "regret to the true path, by V_T", [(to_path, path_bound)]),
        tightest(
            "V_T and C_T", "regret to the minimisers, by C_T", [(to_minimisers, function_bound)]
        ),
    ]
    curves = [
        Curve.of("to the true path", noises, to_path),
        Curve.of("bound in V", noises, path_bound, is_bound=True),
        Curve.of("to each round's minimiser", noises, to_minimisers),
        Curve.of("bound in C", noises, function_bound, is_bound=True),
    ]
    title = "One jump: noise raises C, but not V"
    return Findings(claims, [Chart(title, "noise", "dynamic regret", curves)])
