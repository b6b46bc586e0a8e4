# What must be kept of a row until its label is known.

cdef double STORED_NAN = 1e300  # A state is finite, and no input is this large.

# For how many rows a label is held back, and how many rows beyond the next one a forecast is for.
Lag = collections.namedtuple("Lag", "delay ahead")


@cython.final
cdef class Ring(Entry):
    """The last few rows of numbers. They are dumped oldest first."""

    cdef object array
    cdef double* data
    cdef Py_ssize_t length, width, start

    def __init__(self, Store store, str name, length, width, str setting="delay"):
        size = length * width
        store.check(8 * size, f"a {setting} of {length:,} rows", f"a shorter {setting}")
        self.length, self.width, self.data = length, width, store.doubles(size)
        self.array = borrowed_array(self.data, size).reshape(length, width)
        if size:
            store.entries[name] = self

    cdef inline double* oldest(self) noexcept nogil:
        return self.data + self.start * self.width

    cdef inline double* after_oldest(self, Py_ssize_t rows) noexcept nogil:
        """`rows` must be less than the length."""
        rows += self.start
        return self.data + (rows if rows < self.length else rows - self.length) * self.width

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
cdef class Backlog:
    """The rows whose labels are held back, and what was issued for each. An issue starts as 0."""

    cdef Shape shape
    # Each row's x, y and weight, which is NOT_LEARNED if it is skipped or before the first row.
    cdef Ring waiting
    cdef Ring issues
    cdef double* newest_issue  # for its owner to write
    cdef bint has_had_rows

    def __init__(self, Store store, str prefix, Shape shape, lag, issue_size):
        width = shape.inputs + shape.observed + 1
        self.shape, self.waiting = shape, Ring(store, f"{prefix}waiting", lag.delay, width)
        self.waiting.array[:, width - 1] = NOT_LEARNED
        self.issues = Ring(store, f"{prefix}issued", lag.delay + lag.ahead, issue_size)
        self.newest_issue = store.doubles(issue_size)

    cdef inline Row due(self, const Row* row) noexcept nogil:
        """Return the row whose label is known once this one has come."""
        cdef Row due = bare_row(row.x, row.y, row.weight if row.gaps == COMPLETE else NOT_LEARNED)
        if self.waiting.length:
            due = self.oldest()
        due.issued = self.issues.oldest() if self.issues.length else self.newest_issue
        return due

    cdef inline Row oldest(self) noexcept nogil:
        cdef const double* x = self.waiting.oldest()
        cdef const double* y = x + self.shape.inputs
        return bare_row(x, y, y[self.shape.observed])

    cdef inline void push(self, const Row* row) noexcept nogil:
        """Put a row and the newest issue in the place of those that were due."""
        cdef double* x = self.waiting.oldest()
        cdef double* y = x + self.shape.inputs
        self.has_had_rows = True
        if self.issues.length and self.issues.width:
            memcpy(self.issues.oldest(), self.newest_issue, self.issues.width * sizeof(double))
            self.issues.turn()
        if not self.waiting.length:
            return
        if row.gaps == COMPLETE:
            memcpy(x, row.x, self.shape.inputs * sizeof(double))
            memcpy(y, row.y, self.shape.observed * sizeof(double))
            y[self.shape.observed] = row.weight
        else:
            memset(x, 0, self.waiting.width * sizeof(double))
            y[self.shape.observed] = NOT_LEARNED
        self.waiting.turn()


cdef inline bint teaches(const Row* due, Py_ssize_t output) noexcept nogil:
    return due.weight > 0 and not isnan(due.y[output])


cdef class Layer(Wrapper):
    """Gives each output a part of its own, which learns from what was issued for each label."""

    cdef list parts
    cdef void** borrowed  # the parts, since a list cannot be indexed without the GIL
    cdef Backlog backlog
    cdef double* inner_prediction

    def __init__(self, Predictor inner, str name, make_part, lag, issue_bytes, inputs=0):
        """`make_part` takes a name for its state. The backlog keeps `inputs` features."""
        super().__init__(inner)
        count = <object>self.shape.outputs
        self.parts = [make_part(f"{name}_{j}") for j in range(count)]
        self.borrowed = <void**>PySequence_Fast_ITEMS(self.parts)
        issue_size = count * issue_bytes // sizeof(double)
        self.backlog = Backlog(self.store, f"{name}_", Shape(inputs, count, count), lag, issue_size)
        self.inner_prediction = self.store.doubles(count)

    cdef bint is_new(self) noexcept:
        return not self.backlog.has_had_rows and self.inner.is_new()

    cdef int load(self, dict state) except -1:
        self.backlog.has_had_rows = True
        return self.inner.load(state)

    @cython.final
    cdef inline void pass_on(self, double* prediction) noexcept nogil:
        if prediction != NULL:
            copy_few(self.shape.outputs, self.inner_prediction, prediction)
