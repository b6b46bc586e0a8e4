"""Figures that were computed elsewhere. The engine and the reference must both reproduce them."""

import numpy as np
import pytest
from catalogue import textbook
from numpy.testing import assert_allclose
from places import DATA

import fastflh as ff
from fastflh import reference

pytestmark = pytest.mark.engine

both = pytest.mark.parametrize("library", [ff, reference], ids=["engine", "reference"])

FIRST_SIX = [0, 0.5, 0.666666667, -0.238969877, -0.529636902, -0.046882984]

# NIST's certified values: the intercept, then the columns of `datasets.longley()`.
LONGLEY = [
    -3482258.63459582,
    15.0618722713733,
    -0.358191792925910e-1,
    -2.02022980381683,
    -1.03322686717359,
    -0.511041056535807e-1,
    1829.15146461355,
]
LONGLEY_STANDARD_ERRORS = [
    890420.383607373,
    84.9149257747669,
    0.334910077722432e-1,
    0.488399681651699,
    0.214274163161675,
    0.226073200069370,
    455.478499142212,
]


@both
@pytest.mark.parametrize(
    ("name", "last_four"),
    [
        ("FLH", [-0.047072807, 0.299915955, 0.006693651, 0.089895643]),
        ("AFLH", [-0.067233469, 0.318021699, 0.031571149, 0.119238731]),
    ],
)
def test_mixtures_of_running_means(library, name, last_four):
    kind = getattr(library, name)
    model = kind(ff.OGD(strong_convexity=2), ff.SquaredDistance(), 1, zeta=1 / 8, **textbook(kind))
    result = model.run([1, 1, -1, -1, 0.5, 0, 1, -0.5, 0.25, 1])
    assert_allclose(result.predictions, FIRST_SIX + last_four, rtol=0, atol=1e-9)


@both
@pytest.mark.parametrize(
    ("learner", "expected"),
    [
        (ff.KAWV, [0, 0.273965329, -0.156165604, 0.148477643, 0.064576848]),
        (ff.KRR, [0, 0.441248451, -0.246948974, 0.234728947, 0.081698606]),
    ],
)
def test_gaussian_kernel_learners(library, learner, expected):
    model = library.Single(learner(ff.Gaussian(1.0), reg=1.0), ff.SquaredError(), 1)
    result = model.run([[0], [0.5], [1], [-0.5], [0.25]], [1, -1, 0.5, 0, 1])
    assert_allclose(result.predictions, expected, rtol=0, atol=1e-9)


@pytest.mark.parametrize(("repeats", "expected"), [(20, 1.374), (100, 1.940), (1000, 2.136)])
def test_unclipped_predictions_leave_the_range_of_the_labels(repeats, expected):
    X, y = np.repeat([[0.0], [0.5]], repeats, axis=0), np.repeat([-1.0, 1.0], repeats)
    for clip, prediction in [(None, expected), (1.0, 1.0)]:
        model = ff.Single(ff.PKAWV(ff.Gaussian(1.0), degree=15, clip=clip), ff.SquaredError(), 1)
        model.run(X, y)
        assert model.predict([1.0]) == pytest.approx(prediction, abs=5e-4)


@pytest.mark.parametrize("learner", [ff.Ridge(reg=1e-16), ff.VAW(reg=1e-16)], ids=repr)
def test_longleys_coefficients_and_standard_errors_to_seven_digits(learner):
    X, y = ff.datasets.longley()
    model = ff.Single(learner, ff.SquaredError(), 7)
    model.run(np.column_stack([np.ones(len(X)), X]), y)
    assert_allclose(model.coef, LONGLEY, rtol=1e-7)
    assert_allclose(np.sqrt(np.diag(model.covariance)), LONGLEY_STANDARD_ERRORS, rtol=1e-7)
    assert_allclose(model.std(np.eye(7)), LONGLEY_STANDARD_ERRORS, rtol=1e-7)


@pytest.mark.parametrize(
    ("library", "market", "wealth"),
    [
        (ff, "nyse_o", 109.189206),  # Li, Hoi, Zhao and Gopalkrishnan (2011) print 109.19
        (ff, "nyse_n", 21.586039),  # and 21.59.
        (ff, "djia", 1.532990),
        (reference, "djia", 1.532990),
    ],
    ids=["nyse_o", "nyse_n", "djia", "djia-reference"],
)
def test_final_wealth_of_portfolio_ons(library, market, wealth):
    path = DATA / f"olps_{market}.csv"
    if not path.exists():
        pytest.skip(f"the market data are not distributed with the project: no {path}")
    relatives = np.loadtxt(path, delimiter=",", skiprows=1)
    result = library.Single(ff.PortfolioONS(), ff.LogWealth(), relatives.shape[1]).run(relatives)
    assert np.exp(-result.losses.sum()) == pytest.approx(wealth, abs=1e-6)
    assert np.prod(np.sum(result.predictions * relatives, axis=1)) == pytest.approx(wealth)
