# What the driver asks of many copies of a model, whether they are separate or in lanes.

cdef class Copies:
    """A copy that fails holds up no other. It learns no more in that call, and gets NaN."""

    cdef bint enter(self) except -1 nogil:
        """Lock the copies, and return whether their shape is known. `leave` must follow."""
        return True

    cdef void leave(self) noexcept nogil:
        pass

    cdef void* inspector(self, Py_ssize_t copy) noexcept nogil:
        return NULL

    cdef int tick(self, const Ticks* t, Py_ssize_t row) except -1 nogil:
        """Take all copies through one row, which has been checked."""
        return 0

    cdef int ask(self, const Ticks* t, Py_ssize_t rows) except -1 nogil:
        """Answer rows that have no labels."""
        cdef Py_ssize_t row
        for row in range(rows):
            self.tick(t, row)
        return 0

    cpdef bint reset(self, mask) except -1:
        """Reset those of a C-ordered boolean mask, or return False to leave that to Python."""
        return False

    cdef list mixers(self):
        raise NotImplementedError

    cdef int expect(self, const Timing* timing, list rounds) except -1:
        """Get ready for a run in which each mixer learns at most these rounds, or refuse it."""
        return 0

    cdef void record(self, Records records) noexcept nogil:
        """Write an entry for each copy."""

    cdef Py_ssize_t coef_size(self) except -1 nogil:
        """If `is_parametric`, return how many coefficients each copy has beside its intercept."""
        return 0

    cdef void read_coef(self, double* out) noexcept nogil:
        pass

    cdef dict take_failures(self):
        """Return the exception of each copy that has failed, and forget them."""
        raise NotImplementedError

    cdef list workers(self, Slice job, Py_ssize_t count):
        """Return this many workers, or fewer if there is not enough to share out."""
        raise NotImplementedError

    cdef Py_ssize_t first_slice(self) noexcept:
        """Return a number of rows that all copies surely get through within a few milliseconds."""
        return 1

    cdef void finish_slice(self, list workers) noexcept:
        """Note that the workers have taken all copies through their slice."""


cdef bint are_plain(Copies bank, const Ticks* t, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """Return True only if these rows are good, and have no gaps. This changes nothing."""
    cdef Py_ssize_t row, copy, column, count = stop - start
    cdef void* first = bank.inspector(0)
    cdef const double* y
    if bank.has_custom_experts or not (  # Such experts may refuse weights.
        are_in_range(<Inspector>first, t, &t.x, start, count, bank.shape.inputs)
        and are_in_range(<Inspector>first, t, &t.y, start, count, bank.shape.observed)
        and are_weights(&t.weights, start, count, t.copies if t.weights.per_copy else 1)
    ):
        return False
    if t.y.data != NULL and bank.limits_labels:
        for row in range(start, stop):
            for copy in range(t.copies):
                if not gets_row(t, row, copy):
                    continue
                y = cell(&t.y, row, copy)
                if (<Inspector>bank.inspector(copy)).family.objection(y, &column) != NULL:
                    return False
    return True


cdef int check_ticks(Copies bank, Ticks* t, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
    """Refuse the first bad one among these rows, and note whether any has gaps."""
    cdef Py_ssize_t row, copy
    if not are_plain(bank, t, start, stop):
        for row in range(start, stop):
            for copy in range(t.copies):
                if gets_row(t, row, copy):
                    check_cell(<Inspector>bank.inspector(copy), t, row, copy)
    return 0


cdef int raise_failures(Copies bank, result, list keys, interruption) except -1:
    """If copies have failed, raise the interruption or their first exception, naming them."""
    if not bank.has_failures:
        return 0
    bank.has_failures = bank.is_interrupted = False
    failures = bank.take_failures()
    copies = sorted(failures)
    interrupts = [copy for copy in copies if not isinstance(failures[copy], Exception)]
    first = (interrupts or copies)[0]
    error = failures[first] if interruption is None else interruption
    if interruption is None and isinstance(error, (FloatingPointError, MemoryError)):
        error.args = (f"key {keys[first]!r}: {error}" if keys else f"copy {first}: {error}",)
    failed = {"keys": [keys[copy] for copy in copies]} if keys else {"copies": copies}
    vars(error).update(failed, result=result)
    raise error


cdef inline int check_cell(
    Inspector inspector, Ticks* t, Py_ssize_t row, Py_ssize_t copy
) except -1 nogil:
    cdef Row own = row_of(t, row, copy)
    cdef Gaps gaps = inspector.classify(&own)
    if gaps != REFUSED:
        t.has_gaps |= gaps != COMPLETE
        return 0
    # The rows of a single tick are its copies. Those of a panel belong to one copy each.
    if t.predictions.per_row == 0:
        return inspector.refuse(copy, copy)
    return inspector.refuse(row, copy if t.predictions.per_copy else <Py_ssize_t>NOBODY)
