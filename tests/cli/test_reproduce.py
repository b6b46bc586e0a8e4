"""Each check of `fastflh reproduce` holds on a small scale, and fails when it should."""

import dataclasses
import functools
import json
import math
import sys

import numpy as np
import pytest

import fastflh as ff
from fastflh import _claims, regret
from fastflh._claims import dynamic, intervals, kernels, remarks
from fastflh._claims.findings import Chart, Claim, Curve, Findings, exponents, tightest
from fastflh._claims.players import single_learner
from fastflh._claims.theorems import SETUPS
from fastflh._cli import main

every_theorem = pytest.mark.parametrize("setup", SETUPS, ids=lambda setup: setup.statement)


def verdicts(findings):
    return [claim.holds for claim in findings.claims if claim.holds is not None]


def small(setup, **changes):
    grid = {"flh_rounds": (40, 80), "aflh_rounds": (100, 300), "variations": (0, 1, 4), "seeds": 1}
    return dataclasses.replace(setup, **grid, **changes)


def test_propositions_2_and_3():
    assert verdicts(intervals.adaptive_regret(rounds=150)) == [True] * 4
    assert verdicts(intervals.adaptive_regret(single_learner, rounds=700)) == [False] * 4


def test_lemma_6():
    def as_printed(path, budget):
        return regret.partition(path, budget)[:-1]

    assert verdicts(intervals.lemma6()) == [True, True, True]
    assert verdicts(intervals.lemma6(as_printed)) == [False, True, True]
    assert verdicts(intervals.lemma6(lambda z, v: regret.partition(z, 1.1 * v))) == [
        True,
        False,
        True,
    ]
    assert verdicts(intervals.lemma6(lambda z, v: regret.partition(z, 0.9 * v))) == [
        True,
        True,
        False,
    ]


@every_theorem
def test_a_theorem_and_lemma_7_hold(setup):
    assert verdicts(dynamic.theorem(small(setup, late_jump_rounds=30_000))) == [True, True]


@every_theorem
def test_a_single_learner_breaks_a_theorem_and_lemma_7(setup):
    assert verdicts(dynamic.theorem(small(setup), single_learner)) == [False, False]


def test_invariance():
    def regularised(model, sample):
        model = ff.AFLH(ff.InvariantONS(bound=1, reg=1e-6), ff.SquaredError(), 3, zeta=1 / 8)
        return model.run(*sample.data).predictions

    assert verdicts(dynamic.invariance()) == [True]
    assert verdicts(dynamic.invariance(regularised)) == [False]


def test_both_variations():
    assert verdicts(dynamic.both_variations(rounds=10_000)) == [True, True]
    assert verdicts(dynamic.both_variations(single_learner)) == [False, False]


def test_remark_10_reports_and_never_fails():
    claims = remarks.remark10(shortest=160).claims
    assert [claim.holds for claim in claims] == [None] * 6
    assert all(math.isfinite(claim.measured) for claim in claims)


def test_remark_11():
    assert verdicts(remarks.remark11(rounds=1000, seeds=1)) == [True]
    assert verdicts(remarks.remark11(single_learner, seeds=1)) == [False]


def test_kernel_bounds():
    def never_learns(model, sample):
        return np.zeros_like(sample.y)

    def knows_the_function(model, sample):
        return sample.signal

    check = functools.partial(kernels.penalized_regret, draws=20, rounds=60)
    assert verdicts(check()) == [True, True, True, True]
    assert verdicts(check(never_learns)) == [False, False, True, True]
    assert verdicts(check(knows_the_function))[2:] == [False, False]


def test_one_bad_case_among_many_fails_a_claim():
    assert tightest("", "", [([1, 2], 2), (-5, 1)]).holds is True
    assert tightest("", "", [([100, 2.001], [200, 2]), (0, 1)]).holds is False
    assert tightest("", "", [([1, math.nan], 2)]).holds is False
    assert Claim("", "", math.nan, ">=", 0).holds is False


def test_exponents():
    a, b = np.array([1, 2, 4, 8.0]), np.array([3, 1, 7, 2.0])
    assert exponents(5 * a**0.5 / b, a, b) == pytest.approx([0.5, -1])


def test_the_command_prints_a_row_per_claim_and_draws(capsys, tmp_path):
    pytest.importorskip("matplotlib")
    assert main(["reproduce", "--only", "invariance", "--plot", str(tmp_path / "new")]) == 0
    _, row, _, summary = capsys.readouterr().out.splitlines()
    assert row.startswith("Theorem 12")
    assert " holds " in row
    assert summary.startswith("1 of 1 checks hold")
    assert (tmp_path / "new" / "invariance.png").read_bytes().startswith(b"\x89PNG")


def test_a_failure_sets_the_status_and_stays_valid_json(capsys, monkeypatch):
    claims = [Claim("Lemma", "bins", math.nan, "<=", 1), Claim("Remark", "time", 9, "~", 1)]
    findings = Findings(claims, [Chart("", "", "", [Curve.of("bins", [1], [[1, 2, 6]])])])
    monkeypatch.setitem(_claims.EXPERIMENTS, "partition", lambda: findings)
    assert main(["reproduce", "--only", "partition"]) == 1
    assert "FAILS" in capsys.readouterr().out

    assert main(["reproduce", "--only", "partition", "--json"]) == 1
    document = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert document["holds"] is False
    assert [(c["measured"], c["holds"]) for c in document["claims"]] == [(None, False), (9, None)]
    curve = document["figures"]["partition"][0]["curves"][0]
    assert (curve["low"], curve["y"], curve["high"]) == ([1], [3], [6])


def test_a_missing_plot_library_is_named_before_any_work(capsys, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert main(["reproduce", "--plot", str(tmp_path)]) == 2
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "fastflh[plot]" in printed.err


def test_the_help_names_every_experiment(capsys):
    with pytest.raises(SystemExit):
        main(["reproduce", "--help"])
    assert set(_claims.EXPERIMENTS) <= set(capsys.readouterr().out.replace(",", " ").split())
