"""The engine's memory, its interfaces and its schedules, which are declared in core.pxd."""

cimport cython
cimport numpy as cnp
from cpython.contextvars cimport get_value
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree
from cpython.sequence cimport PySequence_Fast_GET_ITEM, PySequence_Fast_GET_SIZE
from libc.math cimport INFINITY, NAN, ceil, isnan
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy, memset

import contextvars
import sys

import numpy as np

cnp.import_array()

cdef extern from "cpu.h":
    bint cpu_runs_avx2()
    bint cpu_runs_avx512()


def supported():
    """Return the instruction sets that this CPU runs, the fastest first."""
    runs = {"avx512": cpu_runs_avx512(), "avx2": cpu_runs_avx2(), "baseline": True}
    return [name for name in runs if runs[name]]


cdef object divergence(int64_t number, str reason):
    return FloatingPointError(f"the model diverged in round {number}: {reason}")


cdef int raise_diverged(int64_t number, const char* reason) except -1 with gil:
    raise divergence(number, reason.decode())


include "core/arrays.pxi"
include "core/store.pxi"
include "core/families.pxi"
include "core/predictor.pxi"
include "core/schedules.pxi"
include "core/queue.pxi"
