"""Settings that make no sense are refused at construction, with the reason."""

import dataclasses
import math
import pickle

import catalogue
import numpy as np
import pytest

import fastflh as ff
from fastflh import reference

OGD, SQUARED, GAUSSIAN = ff.OGD(step=0.1), ff.SquaredError(), ff.Gaussian(1.0)
FUNCTION = catalogue.smooth_distance
PARTS = [*catalogue.learners(3), *catalogue.LOSSES, *catalogue.domains(3)[1:], *catalogue.KERNELS]
every_part = pytest.mark.parametrize("part", PARTS, ids=lambda part: type(part).__name__)
both = pytest.mark.parametrize("library", [ff, reference], ids=["engine", "reference"])


@every_part
def test_a_part_is_an_immutable_value(part):
    assert pickle.loads(pickle.dumps(part)) == dataclasses.replace(part) == part
    assert hash(dataclasses.replace(part)) == hash(part)
    for field in dataclasses.fields(part):
        with pytest.raises(AttributeError):
            setattr(part, field.name, 1.0)


@every_part
@pytest.mark.parametrize("bad", [math.nan, "1", 1j, 1e31, pytest.param(-(10**400), id="huge int")])
def test_every_setting_of_every_part_is_checked(part, bad):
    for field in dataclasses.fields(part):
        with pytest.raises((TypeError, ValueError), match=field.name):
            dataclasses.replace(part, **{field.name: bad})


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda: ff.OGD(), "exactly one"),
        (lambda: ff.OGD(step=1, strong_convexity=1), "exactly one"),
        (lambda: ff.OGD(strong_convexity=1, decay=True), "decay"),
        (lambda: ff.OGD(step=0), "step"),
        (lambda: ff.OGD(step=True), "step must be a number"),
        (lambda: ff.ONS(gamma=-1, eps=1), "gamma"),
        (lambda: ff.ONS(gamma=1, eps=0), "eps"),
        (lambda: ff.InvariantONS(bound=1, reg=-1), "reg"),
        (lambda: ff.Ridge(reg=0), "reg"),
        (lambda: ff.Ridge(forget=1.01), "forget"),
        (lambda: ff.Ridge(forget=0), "forget"),
        (lambda: ff.VAW(clip=0), "clip"),
        (lambda: ff.PortfolioONS(eta=1.5), "eta"),
        (lambda: ff.PKAWV(GAUSSIAN), "exactly one"),
        (lambda: ff.PKAWV(GAUSSIAN, degree=2, radius=1), "exactly one"),
        (lambda: ff.PKAWV(GAUSSIAN, degree=-1), "degree"),
        (lambda: ff.PKAWV(GAUSSIAN, degree=2, tolerance=0.1), "tolerance"),
        (lambda: ff.PKAWV(ff.Linear(), degree=2), "landmarks"),
        (lambda: ff.PKAWV(GAUSSIAN, landmarks=[]), "landmarks"),
        (lambda: ff.PKAWV(GAUSSIAN, landmarks=[[0]], center=1), "center"),
        (lambda: ff.KRR(ff.Linear), "class"),
        (lambda: ff.Custom(FUNCTION, curvature=1), "one_gradient"),
        (lambda: ff.Custom(FUNCTION, observed=0), "observed"),
        (lambda: ff.Ball(0), "radius"),
        (lambda: ff.Box(1, 0), "empty"),
        (lambda: ff.Box(math.inf, math.inf), "empty"),
        (lambda: ff.Box([0, 0], [1, 1, 1]), "coordinates"),
        (lambda: ff.Box(np.zeros((2, 2)), 1), "low"),
        (lambda: ff.Gaussian(0), "bandwidth"),
        (lambda: ff.Polynomial(0), "degree"),
        (lambda: ff.Polynomial(2, offset=-1), "offset"),
    ],
)
def test_a_part_refuses(build, reason):
    with pytest.raises((TypeError, ValueError), match=reason):
        build()


def makes_sense(learner, loss, domain):
    is_wealth = isinstance(loss, ff.LogWealth)
    if isinstance(learner, ff.OGD | ff.ONS):
        return not is_wealth or domain == ff.Simplex()
    if isinstance(learner, ff.PortfolioONS):
        return is_wealth and domain in (None, ff.Simplex())
    if isinstance(learner, ff.InvariantONS):
        is_known = isinstance(loss, ff.SquaredError | ff.Logistic)
        is_given = (
            isinstance(loss, ff.CustomScore | ff.Absolute | ff.Pinball)
            and learner.curvature is not None
        )
        return domain is None and (is_known or is_given)
    return domain is None and loss == SQUARED


@pytest.mark.parametrize("learner", catalogue.learners(3), ids=lambda part: type(part).__name__)
def test_exactly_the_combinations_that_make_sense_are_accepted(learner):
    for loss in catalogue.LOSSES:
        for domain in catalogue.domains(3):
            if makes_sense(learner, loss, domain):
                assert ff.Single(learner, loss, 3, domain=domain).rounds == 0
            else:
                with pytest.raises(ValueError, match=f"{type(learner).__name__}|LogWealth"):
                    ff.Single(learner, loss, 3, domain=domain)


@both
@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"learner": ff.OGD}, "learner"),
        ({"learner": SQUARED, "loss": OGD}, "learner"),
        ({"loss": FUNCTION}, "loss"),
        ({"dim": 0}, "dim"),
        ({"dim": 2.0}, "dim"),
        ({"dim": True}, "dim"),
        ({"dim": None}, "dim"),
        ({"domain": (0, 1)}, "domain"),
        ({"domain": ff.Box([0, 0, 0], 1)}, "coordinates"),
        ({"zeta": 0}, "zeta"),
        ({"zeta": math.inf}, "zeta"),
        ({"zeta": "best"}, "zeta"),
        ({"zeta": None}, "zeta"),
        ({"loss": ff.Custom(FUNCTION)}, "zeta"),
        ({"loss": ff.CustomScore(FUNCTION)}, "zeta"),
        ({"retire": "never"}, "retire"),
        ({"warm_start": "yes"}, "warm_start"),
        ({"learner": ff.KRR(GAUSSIAN), "warm_start": True}, "warm_start"),
        ({"learner": ff.KAWV(GAUSSIAN), "warm_start": True}, "warm_start"),
        ({"learner": ff.PKAWV(GAUSSIAN, degree=1, center=[0, 0, 0])}, "center"),
        ({"learner": ff.PKAWV(GAUSSIAN, landmarks=np.eye(3))}, "landmarks"),
        ({"learner": ff.InvariantONS(bound=1e3), "loss": ff.Logistic()}, "curvature"),
        ({"vovk_bound": -1}, "vovk_bound"),
        ({"vovk_bound": 1, "loss": ff.Logistic()}, "SquaredError"),
        ({"delay": -1}, "delay"),
        ({"delay": 1.5}, "delay"),
        ({"on_missing": "drop"}, "on_missing"),
        ({"memory_limit": 0}, "memory_limit"),
    ],
)
def test_a_model_refuses(library, changes, reason):
    with pytest.raises((TypeError, ValueError), match=reason):
        library.AFLH(**{"learner": OGD, "loss": SQUARED, "dim": 2} | changes)


@pytest.mark.parametrize(
    ("cls", "option"),
    [
        (ff.Single, {"zeta": 1.0}),
        (ff.Single, {"warm_start": True}),
        (ff.Single, {"vovk_bound": 1.0}),
        (ff.FLH, {"retire": "drop"}),
    ],
)
def test_an_option_of_another_model_is_refused(cls, option):
    with pytest.raises(TypeError, match=next(iter(option))):
        cls(OGD, SQUARED, 2, **option)


@pytest.mark.parametrize("name", ["coef", "window"])
def test_a_subclass_that_skips_the_constructor_gets_an_error(name):
    class Forgetful(ff.AFLH):
        def __init__(self):
            pass

    with pytest.raises(RuntimeError, match="__init__"):
        getattr(Forgetful(), name)
