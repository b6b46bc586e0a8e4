# All the code with vectors, in dependency order. It is one translation unit, so that kernels
# inline, and is compiled once per instruction set. docs/architecture.md explains how the parts fit.

cimport cython
cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals, PyErr_SetInterrupt
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree, PyMem_RawRealloc
from cpython.sequence cimport PySequence_Fast_ITEMS
from libc.float cimport DBL_MIN
from libc.math cimport (
    INFINITY, M_PI, NAN, asinh, cos, exp, fabs, isnan, log, log1p, sin, sinh, sqrt
)
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memchr, memcmp, memcpy, memset

from fastflh._engine.core cimport *
from fastflh._engine.drive cimport *
from fastflh._engine.vec cimport *

import functools
import math
import warnings
import weakref
from copy import deepcopy
from inspect import signature as signature_of

import numpy as np

from .core import Bernoulli, FixedExperts, FullHistory, PriceRelatives
from .drive import Inspector

cnp.import_array()

is_fallback = <bint>IS_FALLBACK

include "kernels/tables.pxi"
include "kernels/vectors.pxi"
include "kernels/means.pxi"
include "kernels/round.pxi"
include "kernels/factors.pxi"
include "kernels/lone_factors.pxi"
include "kernels/rows.pxi"
include "kernels/nested_factors.pxi"
include "kernels/noise.pxi"

include "parts/losses.pxi"
include "parts/custom_losses.pxi"
include "parts/domains.pxi"
include "parts/ball.pxi"
include "parts/kernels.pxi"
include "parts/features.pxi"

include "learners/pool.pxi"
include "learners/ogd.pxi"
include "learners/ons.pxi"
include "learners/invariant_ons.pxi"
include "learners/portfolio_ons.pxi"
include "learners/wide_portfolio.pxi"
include "learners/least_squares.pxi"
include "learners/kernel_pool.pxi"
include "learners/kernel_factor.pxi"
include "learners/exact_kernel.pxi"
include "learners/nested_kernel.pxi"
include "learners/custom.pxi"

include "mixing/weights.pxi"
include "mixing/weighting_rule.pxi"
include "mixing/exponential_weights.pxi"
include "mixing/ensemble.pxi"
include "mixing/uncertainty.pxi"
include "mixing/mixture.pxi"
include "mixing/fused.pxi"
include "mixing/sleep.pxi"
include "mixing/lazy.pxi"
include "mixing/columns.pxi"
include "mixing/custom.pxi"
include "mixing/forms.pxi"

include "ready/moments.pxi"
include "ready/scales.pxi"
include "ready/screen.pxi"
include "ready/rls.pxi"
include "ready/likelihood.pxi"
include "ready/regression.pxi"
include "ready/jumps.pxi"
include "ready/whitening.pxi"
include "ready/experts.pxi"
include "ready/ml_poly.pxi"
include "ready/weights.pxi"
include "ready/fourier.pxi"
include "ready/correction.pxi"
include "ready/labels.pxi"
include "ready/combination.pxi"
include "ready/forecast.pxi"
include "ready/round.pxi"
include "ready/imputation.pxi"

include "layers/layer.pxi"
include "layers/holt_winters.pxi"
include "layers/opening.pxi"
include "layers/seasons.pxi"
include "layers/quantiles.pxi"
include "layers/holes.pxi"
include "layers/intervals.pxi"
include "layers/detector.pxi"
include "layers/alarms.pxi"
include "layers/horizon.pxi"

include "lockstep/ticks.pxi"
include "lockstep/layout.pxi"
include "lockstep/clock.pxi"
include "lockstep/state.pxi"
include "lockstep/backlog.pxi"
include "lockstep/losses.pxi"
include "lockstep/descent.pxi"
include "lockstep/second_order.pxi"
include "lockstep/round.pxi"
include "lockstep/turnover.pxi"
include "lockstep/uncertainty.pxi"
include "lockstep/dealer.pxi"
include "lockstep/lone_ridge.pxi"
include "lockstep/reports.pxi"
include "lockstep/copies.pxi"
