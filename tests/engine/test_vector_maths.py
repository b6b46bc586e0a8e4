"""The C helpers, compiled on their own at every width and checked against long double."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest
from places import ROOT

from fastflh._engine import core

CSRC = ROOT / "csrc"
WRAPPERS = """
#include "vec_math.h"
#define MAP(name, formula) void name(double *numbers, long count) { \\
    for (long i = 0; i < count; i += LANES) { \\
        vec x; memcpy(&x, numbers + i, sizeof x); \\
        x = formula; memcpy(numbers + i, &x, sizeof x); } }
MAP(map_exp, vec_exp(x, -700.0))
static vec weight_exp(vec x) { weight_exps(1, &x); return x; }
MAP(map_weight_exp, weight_exp(x))
MAP(map_log, vec_log(x))
MAP(map_clip, vec_clip(x, -1.0, 1.0))
"""
BUILDS = {
    "one lane": ["-DLANES=1"],
    "eight portable lanes": ["-DLANES=8"],
    "baseline": [],
    "avx2": ["-mavx2", "-mfma"],
    "avx512": ["-mavx512f", "-mfma"],
}


@pytest.fixture(scope="module", params=BUILDS)
def mapped(request, tmp_path_factory):
    if shutil.which("cc") is None:
        pytest.skip("there is no C compiler")
    if request.param.startswith("avx") and request.param not in core.supported():
        pytest.skip(f"this CPU does not run {request.param}")
    path = tmp_path_factory.mktemp("csrc") / "maths.so"
    options = ["-O2", "-ffp-contract=fast", "-shared", "-fPIC", *BUILDS[request.param]]
    command = ["cc", *options, f"-I{CSRC}", "-x", "c", "-", "-o", path]
    subprocess.run(command, input=WRAPPERS, text=True, check=True)
    library = ctypes.CDLL(str(path))

    def apply(name, values):
        padded = np.resize(np.asarray(values, float), 8 * len(values))
        getattr(library, f"map_{name}")(padded.ctypes, ctypes.c_long(len(padded)))
        return padded[: len(values)]

    return apply


def ulps(computed, exact):
    return np.max(np.abs(computed - exact) / np.spacing(np.abs(exact.astype(float))))


def test_exp_is_within_two_ulp(mapped):
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(-700, 709, 20_000), rng.uniform(-1, 1, 20_000)]
    assert ulps(mapped("exp", x), np.exp(x.astype(np.longdouble))) < 2


def test_exp_at_its_edges(mapped):
    values = mapped("exp", [0.0, -700.1, -1e300, -np.inf, np.nan])
    np.testing.assert_array_equal(values, [1.0, 0.0, 0.0, 0.0, np.nan])


def test_the_exp_of_weights_is_within_the_error_of_its_argument(mapped):
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(-62, 100, 20_000), rng.uniform(-1, 1, 20_000)]
    exact = np.exp(x.astype(np.longdouble))
    errors = np.abs(mapped("weight_exp", x) - (exact - 2.0**-92)) / np.spacing(exact.astype(float))
    assert np.all(errors < 6 + 2 * np.abs(x))


def test_a_weight_falls_to_exactly_zero_and_is_never_negative(mapped):
    values = mapped("weight_exp", [0.0, -64.0, -1e3, -1e300, -np.inf])
    np.testing.assert_array_equal(values, [1.0, 0.0, 0.0, 0.0, 0.0])
    edge = -92 * np.log(2) + np.r_[np.arange(-100, 100) * 2.0**-47, np.linspace(-0.3, 1, 1000)]
    assert np.all(mapped("weight_exp", edge) >= 0)


def test_log_is_within_two_ulp(mapped):
    rng = np.random.default_rng(0)
    x = np.r_[np.exp(rng.uniform(-700, 700, 20_000)), 1 + rng.uniform(-0.5, 1, 20_000) ** 5, 1.0]
    assert ulps(mapped("log", x), np.log(x.astype(np.longdouble))) < 2


def test_clipping_hides_no_nan(mapped):
    values = mapped("clip", [-3.0, 0.5, np.inf, np.nan])
    np.testing.assert_array_equal(values, [-1.0, 0.5, 1.0, np.nan])
