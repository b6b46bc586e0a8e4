# The whole engine, in dependency order. It is one translation unit, so that kernels inline, and
# is compiled once per instruction set. docs/architecture.md explains how the parts fit.

cimport cython
cimport numpy as cnp
from cpython.contextvars cimport get_value
from cpython.exc cimport PyErr_CheckSignals, PyErr_SetInterrupt
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree, PyMem_RawRealloc
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock, PyThread_start_new_thread, PyThread_type_lock,
)
from cpython.sequence cimport (
    PySequence_Fast_GET_ITEM, PySequence_Fast_GET_SIZE, PySequence_Fast_ITEMS,
)
from cpython.time cimport monotonic
from libc.float cimport DBL_MIN
from libc.math cimport (
    INFINITY, NAN, asinh, ceil, cos, exp, fabs, isnan, log, log1p, sin, sinh, sqrt,
)
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcmp, memcpy, memset

from .lanes cimport *

import collections
import contextvars
import functools
import math
import sys
import warnings
import weakref
from copy import deepcopy
from inspect import signature as signature_of

import numpy as np

cnp.import_array()

include "base/store.pxi"
include "base/arrays.pxi"
include "base/vectors.pxi"
include "base/means.pxi"
include "base/round.pxi"
include "base/factors.pxi"
include "base/lone_factors.pxi"

include "parts/losses.pxi"
include "parts/custom_losses.pxi"
include "parts/domains.pxi"
include "parts/kernels.pxi"
include "parts/features.pxi"

include "learners/pool.pxi"
include "learners/ogd.pxi"
include "learners/ons.pxi"
include "learners/invariant_ons.pxi"
include "learners/portfolio_ons.pxi"
include "learners/least_squares.pxi"
include "learners/kernel_factor.pxi"
include "learners/exact_kernel.pxi"

include "mixing/schedules.pxi"
include "mixing/weights.pxi"
include "mixing/exponential_weights.pxi"
include "mixing/predictor.pxi"
include "mixing/ensemble.pxi"
include "mixing/mixture.pxi"
include "mixing/fused.pxi"
include "mixing/sleep.pxi"
include "mixing/lazy.pxi"
include "mixing/columns.pxi"
include "mixing/custom.pxi"

include "ready/moments.pxi"
include "ready/scales.pxi"
include "ready/screen.pxi"
include "ready/rls.pxi"
include "ready/regression.pxi"
include "ready/experts.pxi"
include "ready/weights.pxi"
include "ready/fourier.pxi"
include "ready/remainder.pxi"
include "ready/labels.pxi"
include "ready/ml_poly.pxi"
include "ready/combination.pxi"
include "ready/round.pxi"
include "ready/imputation.pxi"

include "layers/backlog.pxi"
include "layers/holt_winters.pxi"
include "layers/seasons.pxi"
include "layers/quantiles.pxi"
include "layers/holes.pxi"
include "layers/intervals.pxi"
include "layers/detector.pxi"
include "layers/alarms.pxi"
include "layers/horizon.pxi"

include "lockstep/ticks.pxi"
include "lockstep/state.pxi"
include "lockstep/losses.pxi"
include "lockstep/descent.pxi"
include "lockstep/second_order.pxi"
include "lockstep/weights.pxi"
include "lockstep/round.pxi"

include "drive/arguments.pxi"
include "drive/rows.pxi"
include "drive/delay.pxi"
include "drive/stack.pxi"
include "drive/records.pxi"
include "drive/batch.pxi"
include "drive/native.pxi"
include "drive/model.pxi"
include "drive/copies.pxi"
include "drive/separate_copies.pxi"
include "drive/lane_copies.pxi"
include "drive/bank_batch.pxi"
include "drive/bank.pxi"
include "drive/keys.pxi"
