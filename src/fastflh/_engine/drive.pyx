"""The entry points, which check rows and take models through them. None depends on the vectors."""

cimport cython
cimport numpy as cnp
from cpython.buffer cimport Py_buffer
from cpython.exc cimport PyErr_CheckSignals, PyErr_Clear
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.pythread cimport (
    WAIT_LOCK, PyThread_acquire_lock, PyThread_allocate_lock, PyThread_free_lock,
    PyThread_release_lock, PyThread_start_new_thread,
)
from cpython.sequence cimport PySequence_Fast_ITEMS
from cpython.time cimport monotonic
from libc.math cimport INFINITY, NAN, fabs, isnan
from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcmp, memcpy, memset

from .core cimport *

import collections
import math
import threading

import numpy as np

cnp.import_array()

cdef extern from "compiler.h" nogil:
    bint try_lock(long* flag)
    void unlock(long* flag)
    long next_ticket(long* counter)

cdef extern from "unroll.h" nogil:
    bint with_constant_size(...)

include "drive/arguments.pxi"
include "drive/rows.pxi"
include "drive/delay.pxi"
include "drive/records.pxi"
include "drive/batch.pxi"
include "drive/native.pxi"
include "drive/model.pxi"
include "drive/tickets.pxi"
include "drive/ticks.pxi"
include "drive/workers.pxi"
include "drive/copies.pxi"
include "drive/separate_copies.pxi"
include "drive/bank_batch.pxi"
include "drive/bank.pxi"
include "drive/shaped.pxi"
include "drive/keys.pxi"
