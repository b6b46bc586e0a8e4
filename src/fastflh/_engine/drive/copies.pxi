# What the driver asks of many copies of a model, whether they are separate or in lanes.

cdef class Copies:
    """A copy that fails holds up no other. It learns no more in that call, and gets NaN."""

    cdef readonly Py_ssize_t count
    cdef Shape shape
    cdef bint limits_labels, has_custom_experts  # in any copy
    cdef bint is_parametric  # in all
    cdef bint has_failures
    cdef bint is_interrupted  # by Ctrl-C in a user's function

    cdef bint enter(self) except -1 nogil:
        """Lock the copies, and return whether their shape is known. `leave` must follow."""
        return True

    cdef void leave(self) noexcept nogil:
        pass

    cdef void* inspector(self, Py_ssize_t copy) noexcept nogil:
        return NULL

    cdef int tick(self, const Ticks* t) except -1 nogil:
        """Take all copies through row 0, which has been checked."""
        return 0

    cdef list mixers(self):
        raise NotImplementedError

    cdef void record(self, Record record) noexcept nogil:
        """Write an entry for each copy."""

    cdef Py_ssize_t coef_size(self) except -1 nogil:
        """If `is_parametric`, return how many coefficients each copy has beside its intercept."""
        return 0

    cdef void read_coef(self, double* out) noexcept nogil:
        pass

    cdef dict take_failures(self):
        """Return the exception of each copy that has failed, and forget them."""
        raise NotImplementedError

    cdef list workers(self, BankBatch batch, Py_ssize_t count):
        """Return this many workers, or fewer if there is not enough to share out."""
        raise NotImplementedError

    cdef Py_ssize_t first_slice(self) noexcept:
        """Return a number of rows that all copies surely get through within a few milliseconds."""
        return 1

    cdef void finish_slice(self, list workers) noexcept:
        """Note that the workers have taken all copies through their slice."""

    @cython.final
    cdef bint are_plain(self, const Ticks* t, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Return True only if these rows are good, and have no gaps. This changes nothing."""
        cdef Py_ssize_t row, copy, column, count = stop - start
        cdef const double* y
        if self.has_custom_experts or not (  # Such experts may refuse weights.
            are_in_range(&t.x, start, count, self.shape.inputs * (t.copies if t.x.per_copy else 1))
            and are_in_range(&t.y, start, count, self.shape.observed * t.copies)
            and are_weights(&t.weights, start, count, t.copies if t.weights.per_copy else 1)
        ):
            return False
        if t.y.data != NULL and self.limits_labels:
            for row in range(start, stop):
                for copy in range(t.copies):
                    y = cell(&t.y, row, copy)
                    if (<Inspector>self.inspector(copy)).loss.objection(y, &column) != NULL:
                        return False
        return True

    @cython.final
    cdef int check(self, Ticks* t, Py_ssize_t start, Py_ssize_t stop) except -1 nogil:
        """Refuse the first bad one among these rows, and note whether any has gaps."""
        cdef Py_ssize_t row, copy
        if not self.are_plain(t, start, stop):
            for row in range(start, stop):
                for copy in range(t.copies):
                    check_cell(<Inspector>self.inspector(copy), t, row, copy)
        return 0

    @cython.final
    cdef int raise_failures(self, result, list keys, interruption) except -1:
        """If copies have failed, raise the interruption or their first exception, naming them."""
        if not self.has_failures:
            return 0
        self.has_failures = self.is_interrupted = False
        failures = self.take_failures()
        copies = sorted(failures)
        interrupts = [copy for copy in copies if not isinstance(failures[copy], Exception)]
        first = (interrupts or copies)[0]
        error = failures[first] if interruption is None else interruption
        if interruption is None and isinstance(error, (FloatingPointError, MemoryError)):
            error.args = (f"key {keys[first]!r}: {error}" if keys else f"copy {first}: {error}",)
        failed = {"keys": [keys[copy] for copy in copies]} if keys else {"copies": copies}
        vars(error).update(failed, result=result)
        raise error


cdef inline bint are_in_range(
    const Strided* table, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t width
) noexcept nogil:
    return table.data == NULL or all_in_range(cell(table, row, 0), rows * width)


cdef inline bint are_weights(
    const Strided* table, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t width
) noexcept nogil:
    cdef const double* weights = cell(table, row, 0)
    cdef Py_ssize_t j, count = rows * width if table.per_row else width
    cdef int64_t fine = 0  # as in `all_in_range`
    for j in range(count):
        fine += (0.0 <= weights[j]) & (weights[j] <= LARGEST_INPUT)
    return fine == count


cdef inline Row row_of(const Ticks* t, Py_ssize_t row, Py_ssize_t copy) noexcept nogil:
    cdef const double* y = NULL if t.y.data == NULL else cell(&t.y, row, copy)
    cdef const double* x = y if t.x.data == NULL else cell(&t.x, row, copy)
    return bare_row(x, y, cell(&t.weights, row, copy)[0])


cdef inline int check_cell(
    Inspector inspector, Ticks* t, Py_ssize_t row, Py_ssize_t copy
) except -1 nogil:
    cdef Row own = row_of(t, row, copy)
    cdef Gaps gaps = inspector.inspect(&own)
    if gaps != REFUSED:
        t.has_gaps |= gaps != COMPLETE
        return 0
    # The rows of a single tick are its copies. Those of a panel belong to one copy each.
    if t.predictions.per_row == 0:
        return inspector.refuse(copy, copy)
    return inspector.refuse(row, copy if t.predictions.per_copy else <Py_ssize_t>NOBODY)
