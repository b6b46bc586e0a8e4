# Labels that arrive late.

cdef double STORED_NAN = 1e300  # A state is finite, and no input is this large.


@cython.final
cdef class Ring(Entry):
    """The last few rows of numbers. They are dumped oldest first."""

    cdef object array
    cdef double* data
    cdef Py_ssize_t length, width, start

    def __init__(self, Store store, str name, length, width):
        size = length * width
        store.check(size * sizeof(double), f"a delay of {length:,} rows", "a shorter delay")
        self.length, self.width, self.data = length, width, store.doubles(size)
        self.array = borrowed_array(self.data, size).reshape(length, width)
        if width:
            store.entries[name] = self

    cdef inline double* oldest(self) noexcept nogil:
        return self.data + self.start * self.width

    cdef inline void turn(self) noexcept nogil:
        """Make the oldest row the newest."""
        self.start = self.start + 1 if self.start + 1 < self.length else 0

    cdef object dump(self, Py_ssize_t live):
        return np.nan_to_num(np.roll(self.array, -self.start, axis=0), nan=STORED_NAN)

    cdef int load(self, array, Py_ssize_t live) except -1:
        require_shape(array, self.array.shape)
        self.array[:] = np.where(array == STORED_NAN, NAN, array)
        return 0


@cython.final
cdef class Delayed(Wrapper):
    """Predicts and scores each row when it comes, and learns it `delay` rows later."""

    cdef Inspector inspector
    # Each row's x, y and weight, which is NOT_LEARNED if it is skipped or before the first row.
    cdef Ring waiting
    cdef Ring issues  # what was issued for each
    cdef double* newest_issue
    cdef bint has_had_rows

    def __init__(self, Predictor inner, delay, Inspector inspector):
        super().__init__(inner)
        width = self.shape.inputs + self.shape.observed + 1
        self.inspector, self.waiting = inspector, Ring(self.store, "waiting", delay, width)
        self.waiting.array[:, width - 1] = NOT_LEARNED
        self.issues = Ring(self.store, "issued", delay, self.issued_size)
        self.newest_issue = self.store.doubles(self.issued_size)

    cdef int step(self, const Row* row, double* prediction, double* loss) except -1 nogil:
        cdef Row due = self.oldest_row()
        cdef double loss_when_due
        if row.gaps == COMPLETE:
            # Even if nobody asks: a row that fails here would block the others for good.
            self.inner.forecast(row.x)
            self.inner.score(row.y, loss)
            if self.issued_size:
                memcpy(self.newest_issue, self.issued, self.issued_size * sizeof(double))
            if prediction != NULL:
                self.write_prediction(prediction)
        else:
            self.inner.step(row, prediction, loss)
        if due.weight != NOT_LEARNED:
            self.inner.forecast(due.x)
            self.inner.learn(&due, &loss_when_due)
        self.replace_oldest(row)
        return 0

    cdef inline Row oldest_row(self) noexcept nogil:
        cdef const double* x = self.waiting.oldest()
        cdef const double* y = x + self.shape.inputs
        return Row(x, y, y[self.shape.observed], COMPLETE, self.issues.oldest())

    cdef inline void replace_oldest(self, const Row* row) noexcept nogil:
        cdef double* x = self.waiting.oldest()
        cdef double* y = x + self.shape.inputs
        if row.gaps == COMPLETE:
            memcpy(x, row.x, self.shape.inputs * sizeof(double))
            memcpy(y, row.y, self.shape.observed * sizeof(double))
            memcpy(self.issues.oldest(), self.newest_issue, self.issued_size * sizeof(double))
            y[self.shape.observed] = row.weight
        else:
            memset(x, 0, self.waiting.width * sizeof(double))
            y[self.shape.observed] = NOT_LEARNED
        self.waiting.turn()
        self.issues.turn()
        self.has_had_rows = True

    cdef bint is_new(self) noexcept:
        return not self.has_had_rows and self.inner.is_new()

    cdef int load(self, dict state) except -1:
        cdef Py_ssize_t index
        cdef Row row
        self.inner.load(state)
        self.has_had_rows = True
        for index in range(self.waiting.length):
            row = self.oldest_row()
            if row.weight != NOT_LEARNED:
                self.inspector.check(&row, index)
            self.waiting.turn()
        return 0
