"""Sample settings of every part, and sample models of every class.

These lists drive the differential tests and the tests of the protocol's promises. A part or a
model class that is missing from them fails test_catalogue.py.
"""

import inspect
import itertools
import math

import numpy as np
import pytest
import sample_streams as streams

import fastflh as ff
from fastflh import reference, rivals
from fastflh._parts.composition import Composition


def smooth_absolute_error(scores, y):
    root = np.sqrt(1 + (scores - y) ** 2)
    return root - 1, (scores - y) / root


def smooth_distance(points, y):
    values, slopes = smooth_absolute_error(points, y)
    return values.sum(axis=1), slopes


def tilted_distance(points, y):
    """A loss that observes two numbers in any dimension: a level and a tilt."""
    return smooth_distance(points, y[0] + y[1] * np.linspace(0, 1, points.shape[1]))


def cauchy_kernel(a, b):
    return 1 / (1 + np.sum((a[:, None] - b[None]) ** 2, axis=2))


KERNELS = [ff.Gaussian(0.7), ff.Laplacian(1.5), ff.Linear(), ff.Polynomial(3, offset=0.5)]

# Each loss, and a stream that suits it.
LOSSES = {
    ff.SquaredError(): streams.regression,
    ff.Logistic(): streams.classification,
    ff.SquaredDistance(): streams.points,
    ff.LogWealth(): streams.price_relatives,
    ff.CustomScore(smooth_absolute_error): streams.regression,
    ff.CustomScore(smooth_absolute_error, one_gradient=True, curvature=0.3): streams.regression,
    ff.Custom(tilted_distance, observed=2): streams.pairs,
    ff.Custom(smooth_distance, one_gradient=True, curvature=0.1, strong_convexity=0.2): (
        streams.points
    ),
    ff.Absolute(): streams.regression,
    ff.Pinball(0.8): streams.regression,
}


def learners(dim):
    landmarks = streams.regression(5, dim, seed=9)[0] * 2
    return [
        ff.OGD(strong_convexity=2.0),
        ff.OGD(step=0.3),
        ff.OGD(step=0.5, decay=True),
        ff.ONS(gamma=0.5, eps=0.7),
        ff.InvariantONS(bound=0.8),
        ff.InvariantONS(bound=0.8, curvature=0.6),
        ff.InvariantONS(bound=0.8, curvature=0.6, reg=0.3),
        ff.Ridge(reg=0.4),
        ff.Ridge(reg=0.1, forget=0.9, clip=0.5),
        ff.VAW(reg=0.4),
        ff.VAW(reg=0.1, clip=0.3),
        ff.PKAWV(ff.Gaussian(1.2), degree=2, reg=0.3, center=0.1),
        ff.PKAWV(ff.Gaussian(2.0), radius=1.0, tolerance=1e-3, reg=0.2, clip=0.3),
        ff.PKAWV(ff.Laplacian(1.0), landmarks=landmarks, reg=0.3),
        ff.PKAWV(cauchy_kernel, landmarks=landmarks, reg=0.3),
        *(ff.KRR(kernel, reg=0.3) for kernel in KERNELS),
        ff.KRR(cauchy_kernel, reg=0.1, clip=0.4),
        ff.KAWV(ff.Gaussian(0.7), reg=0.3),
        ff.KAWV(cauchy_kernel, reg=0.1, clip=0.2),
        ff.PortfolioONS(),
        ff.PortfolioONS(beta=0.5, delta=1.0, eta=0.1),
    ]


def domains(dim):
    """Sets small enough for projections to matter. The box leaves out 0 and is open on one side."""
    low, high = np.resize([0.1, -0.3, -math.inf], dim), np.resize([0.5, 0.2, 0.1], dim)
    return [None, ff.Ball(0.6), ff.Box(low, high), ff.Simplex()]


TEXTBOOK = {"warm_start": False, "retire": "drop"}  # the defaults up to release 1.1.0
SCHEDULES = {
    "Single": (ff.Single, {}),
    "FLH": (ff.FLH, {}),
    "AFLH": (ff.AFLH, {}),
    "AFLH-textbook": (ff.AFLH, TEXTBOOK),
}


def textbook(cls):
    """Return the options with which any class of model starts cold, and drops what retires."""
    taken = inspect.signature(cls).parameters
    return {name: value for name, value in TEXTBOOK.items() if name in taken}


def valid_problems(dim):
    """Return every (learner, loss, domain) of the samples that a model accepts."""
    problems = []
    for learner, loss, domain in itertools.product(learners(dim), LOSSES, domains(dim)):
        try:
            Composition(learner, loss, dim, domain)
        except ValueError:
            continue
        problems.append((learner, loss, domain))
    return problems


class Case:
    """The model `cls(*arguments, **options)`, and data for it: `stream(rows, width, seed)`."""

    def __init__(self, stream, width, cls, *arguments, **options):
        self.stream, self.width = stream, width
        self.cls, self.arguments, self.options = cls, arguments, options

    def model(self, **options):
        return self.cls(*self.arguments, **self.options | options)

    def cold_model(self):
        return self.model(**{"warm_start": False} if textbook(self.cls) else {})

    def reference(self, **options):
        return getattr(reference, self.cls.__name__)(*self.arguments, **self.options | options)

    def data(self, rows, seed=0):
        return self.stream(rows, self.width, seed)

    @property
    def recordable(self):
        """What `run` can record. An exact kernel learner's coefficients grow with every row."""
        grows = any(isinstance(argument, ff.KRR | ff.KAWV) for argument in self.arguments)
        return ("window", "weights") if grows else ("coef", "window", "weights")


def composed(schedule, learner, loss, dim, **options):
    """Return the case of a composed model. `loss` is one of LOSSES."""
    cls, schedule_options = SCHEDULES[schedule]
    if cls is not ff.Single and isinstance(loss, ff.Custom | ff.CustomScore):
        options.setdefault("zeta", 0.7)
    return Case(LOSSES[loss], dim, cls, learner, loss, dim, **schedule_options | options)


def rival(cls, loss, dim, **options):
    return Case(LOSSES[loss], dim, cls, loss, dim, **options)


_SQUARED, _LOGISTIC, _DISTANCE, _WEALTH, _SCORE, _, _, _SURROGATE, _, _PINBALL = LOSSES
_OGD, _ONS = ff.OGD(strong_convexity=2.0), ff.ONS(gamma=0.5, eps=0.7)
_TAYLOR = ff.PKAWV(ff.Gaussian(1.5), degree=3, clip=1.0)
_NYSTROM = ff.PKAWV(ff.Laplacian(1.0), landmarks=[[0, 0], [0.5, -0.5], [-0.3, 0.6]])

# Every promise of the protocol is tested on each of these, and each is compared with the reference.
MODELS = {
    "flh-ogd": composed("FLH", _OGD, _DISTANCE, 3, domain=ff.Ball(1.0), zeta=0.125),
    "aflh-ogd-scalar": composed("AFLH", _OGD, _DISTANCE, 1),
    "single-ogd": composed("Single", ff.OGD(step=0.5, decay=True), _LOGISTIC, 3),
    "flh-ons-simplex": composed("FLH", _ONS, _WEALTH, 4, domain=ff.Simplex()),
    "aflh-ons-box": composed("AFLH", _ONS, _LOGISTIC, 3, domain=ff.Box(-0.5, 0.5)),
    "aflh-ons-warm": composed("AFLH", _ONS, _SQUARED, 4, warm_start=True, retire="hand_over"),
    "single-ons-ball": composed("Single", _ONS, _SQUARED, 5, domain=ff.Ball(0.6)),
    "aflh-invariant": composed("AFLH", ff.InvariantONS(bound=1.0), _SQUARED, 3),
    "single-invariant": composed("Single", ff.InvariantONS(bound=2.0, reg=0.5), _LOGISTIC, 3),
    "aflh-ridge": composed("AFLH", ff.Ridge(reg=0.1), _SQUARED, 3, retire="hand_over"),
    "single-rls": composed("Single", ff.Ridge(forget=0.95), _SQUARED, 9),
    "flh-vaw-vovk": composed("FLH", ff.VAW(reg=0.2), _SQUARED, 2, vovk_bound=1.0),
    "aflh-taylor": composed("AFLH", _TAYLOR, _SQUARED, 2, zeta=0.125),
    "single-nystrom": composed("Single", _NYSTROM, _SQUARED, 2),
    "single-krr": composed("Single", ff.KRR(ff.Gaussian(0.7), reg=0.3), _SQUARED, 2),
    "aflh-kawv": composed("AFLH", ff.KAWV(ff.Polynomial(2)), _SQUARED, 2),
    "flh-krr-callback": composed("FLH", ff.KRR(cauchy_kernel, clip=0.5), _SQUARED, 2),
    "aflh-portfolio": composed("AFLH", ff.PortfolioONS(), _WEALTH, 3),
    "aflh-pinball": composed("AFLH", ff.OGD(step=0.5, decay=True), _PINBALL, 2),
    "aflh-custom-score": composed("AFLH", _ONS, _SCORE, 3),
    "flh-custom-surrogate": composed("FLH", _OGD, _SURROGATE, 2, domain=ff.Box(-1, 1)),
    "regressor": Case(streams.regression, 3, ff.Regressor, 3),
    "tracker": Case(streams.points, 2, ff.Tracker, 2),
    "classifier": Case(streams.classification, 3, ff.Classifier, 3),
    "kernel-regressor": Case(streams.regression, 2, ff.KernelRegressor, 2),
    "restarted-ogd": rival(rivals.RestartedOGD, _DISTANCE, 2, period=7, strong_convexity=2.0),
    "ader": rival(rivals.Ader, _SQUARED, 3, horizon=500, G=4.0, domain=ff.Ball(1.0)),
    "discounted-ogd": rival(rivals.DiscountedOGD, _DISTANCE, 2, strong_convexity=2.0, discount=0.9),
    "discounted-ons": rival(
        rivals.DiscountedONS, _SQUARED, 3, gamma=0.5, eps=0.7, discount=(0.8, 0.95, 1.0), zeta=0.5
    ),
}

READY = ("regressor", "kernel-regressor", "classifier", "tracker")
_WATCHED = {"intervals": True, "changes": True}
LAYERED = {
    "aflh-intervals": composed("AFLH", _OGD, _DISTANCE, 2, intervals=True),
    "regressor-watched": Case(streams.regression, 3, ff.Regressor, 3, **_WATCHED),
    "tracker-seasonal": Case(streams.points, 2, ff.Tracker, 2, season=3, horizon=4, **_WATCHED),
}
_ALL = MODELS | LAYERED
every_model = pytest.mark.parametrize("case", _ALL.values(), ids=_ALL)
