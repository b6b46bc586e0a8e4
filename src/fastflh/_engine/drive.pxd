# What the driver asks of many copies of a model, whether they are separate or in lanes.

cimport cython
from cpython.pythread cimport PyThread_type_lock
from libc.stdint cimport int64_t

from .core cimport Mixer, Shape, Span, Timing

cdef enum:
    # A round takes time roughly in proportion to the model's memory. The clock is read about once
    # for each time that this many bytes are processed.
    BYTES_PER_CLOCK_READING = 1 << 21


# The rows of many copies: drive/ticks.pxi

cdef struct Strided:
    # Numbers by row and by copy. A stride is 0 where all rows, or all copies, share them.
    double* data
    Py_ssize_t per_row, per_copy

cdef struct Ticks:
    # A table whose data is NULL is not there: y in rows that are only predicted, for one.
    Py_ssize_t copies
    Strided x, y, weights, predictions, losses, reports
    const unsigned char* where  # by row and copy: whether the copy gets it. NULL if all do.
    bint has_gaps
    bint asks_variance  # of the expected label, in place of a prediction

cdef inline double* cell(const Strided* table, Py_ssize_t row, Py_ssize_t copy) noexcept nogil:
    return table.data + row * table.per_row + copy * table.per_copy

cdef inline bint gets_row(const Ticks* t, Py_ssize_t row, Py_ssize_t copy) noexcept nogil:
    return t.where == NULL or t.where[row * t.copies + copy]

cdef void write_nans(
    const Ticks* t, Py_ssize_t outputs, Py_ssize_t row, Py_ssize_t copy
) noexcept nogil


# What is recorded of their states: drive/records.pxi

@cython.final
cdef class Records:
    cdef readonly dict fields  # of the result
    # Each is NULL if nobody asks for it.
    cdef double* coef
    cdef double* windows
    cdef double* shares
    cdef int64_t* born
    cdef Py_ssize_t coef_width, expert_width

    cdef void write(self, Mixer mixer, Py_ssize_t entry) noexcept nogil


# Threads: drive/workers.pxi

@cython.final
cdef class Slice:
    cdef Ticks ticks
    cdef Py_ssize_t rows  # of the whole run
    cdef Py_ssize_t start, stop
    cdef double level  # of the intervals
    cdef const Timing* timing  # of a panel's rows, or NULL
    cdef Records records  # or None
    cdef Py_ssize_t every
    # In a panel, each copy's next row, and for each row the next of the same copy. Otherwise NULL.
    cdef int64_t* first_rows
    cdef const int64_t* next_rows
    cdef Py_ssize_t groups, threads
    cdef long tickets

    cdef inline bint is_recorded(self, Py_ssize_t row) noexcept nogil:
        return self.records is not None and row % self.every == 0

    cdef inline Span share(self, Span whole, Py_ssize_t group) noexcept nogil:
        cdef int64_t first = whole.first, size = whole.stop - first, groups = self.groups
        return Span(first + size * group // groups, first + size * (group + 1) // groups)

cdef class Worker:
    cdef Slice job
    cdef Py_ssize_t first_sighted  # the first row that a copy predicted once it had learned one
    cdef PyThread_type_lock working

    cdef void play(self, Py_ssize_t group) noexcept nogil


# The copies: drive/copies.pxi

cdef class Copies:
    cdef readonly Py_ssize_t count
    cdef Shape shape
    cdef bint limits_labels, has_custom_experts  # in any copy
    cdef bint is_parametric  # in all
    cdef bint has_failures
    cdef bint is_interrupted  # by Ctrl-C in a user's function

    cdef bint enter(self) except -1 nogil
    cdef void leave(self) noexcept nogil
    cdef void* inspector(self, Py_ssize_t copy) noexcept nogil
    cdef int tick(self, const Ticks* t, Py_ssize_t row) except -1 nogil
    cdef int ask(self, const Ticks* t, Py_ssize_t rows) except -1 nogil
    cpdef bint reset(self, mask) except -1
    cdef list mixers(self)
    cdef int expect(self, const Timing* timing, list rounds) except -1
    cdef void record(self, Records records) noexcept nogil
    cdef Py_ssize_t coef_size(self) except -1 nogil
    cdef void read_coef(self, double* out) noexcept nogil
    cdef dict take_failures(self)
    cdef list workers(self, Slice job, Py_ssize_t count)
    cdef Py_ssize_t first_slice(self) noexcept
    cdef void finish_slice(self, list workers) noexcept
