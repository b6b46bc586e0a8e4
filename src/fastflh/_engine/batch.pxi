# The rows of one call to `run` or `predict`, what is written for them, and how far it has got.

# A long call takes the GIL this often, to answer Ctrl-C and to report progress.
cdef double POLL_SECONDS = 0.02


cdef inline void* data_of(array) noexcept:
    return NULL if array is None else cnp.PyArray_DATA(array)


@cython.final
cdef class Batch:
    """`x`, `y` and `weights` are C-ordered float64 arrays of the model's widths, or None."""

    cdef readonly Py_ssize_t rows, done, every
    cdef readonly bint started  # whether the rows passed their checks
    cdef readonly object predictions, losses
    cdef readonly dict records
    cdef public object progress  # None, or a function that is told how many rows are done

    cdef object given
    cdef const double* x
    cdef const double* y
    cdef const double* weights
    cdef Py_ssize_t inputs, observed, incomplete, most_experts
    cdef double next_poll

    cdef double* coef_record
    cdef double* window_record
    cdef double* weight_record
    cdef int64_t* born_record

    def __init__(self, x, y=None, weights=None, record=(), every=1):
        self.given = x, y, weights
        self.rows = len(y if x is None else x)
        self.every = min(every, self.rows + 1)
        self.records = dict.fromkeys(record)

    cdef int open(self, Mixture mixture) except -1:
        self.inputs, self.observed = mixture.inputs, mixture.loss.observed
        for array, width in zip(self.given, (self.inputs, self.observed, 1)):
            if array is not None and not (
                array.size == self.rows * width
                and array.dtype == np.float64
                and array.flags.c_contiguous
                and array.flags.aligned
            ):
                raise ValueError("a batch needs C-ordered float64 arrays of the model's widths")
        x, y, weights = self.given
        self.y, self.weights = <double*>data_of(y), <double*>data_of(weights)
        self.x = self.y if x is None else <double*>data_of(x)
        self.next_poll = monotonic() + POLL_SECONDS
        return 0

    cdef int allocate(self, Mixture mixture, Py_ssize_t learnable) except -1:
        self.predictions = np.empty((self.rows, mixture.loss.outputs))
        self.losses = np.empty(self.rows)
        count = (self.rows + self.every - 1) // self.every
        if "coef" in self.records:
            self.records["coef"] = np.empty((count, mixture.pool.size))
            self.coef_record = <double*>data_of(self.records["coef"])
        if "window" in self.records:
            self.records["window"] = np.empty(count)
            self.window_record = <double*>data_of(self.records["window"])
        if "weights" in self.records:
            most = mixture.schedule.count(mixture.round.number + learnable)
            mixture.store.check(16 * count * most, "recording the weights", "a larger every=")
            self.most_experts = most
            self.records["weights"] = np.zeros((count, most))
            self.records["born"] = np.zeros((count, most), np.int64)
            self.weight_record = <double*>data_of(self.records["weights"])
            self.born_record = <int64_t*>data_of(self.records["born"])
        return 0

    cdef inline Row row(self, Py_ssize_t index) noexcept nogil:
        cdef Row row = Row(self.x + index * self.inputs, NULL, 1.0)
        if self.y != NULL:
            row.y = self.y + index * self.observed
        if self.weights != NULL:
            row.weight = self.weights[index]
        return row

    cdef int record(self, Mixture mixture, Py_ssize_t index) except -1 nogil:
        if self.coef_record != NULL:
            mixture.read_coef(self.coef_record + index * mixture.pool.size)
        if self.window_record != NULL:
            self.window_record[index] = mixture.window()
        if self.weight_record != NULL:
            if mixture.round.live > self.most_experts:
                raise RuntimeError("the rows changed while the model was running over them")
            mixture.read_experts(
                self.born_record + index * self.most_experts,
                self.weight_record + index * self.most_experts,
            )
        return 0

    cdef int poll_if_due(self) except -1 nogil:
        if monotonic() >= self.next_poll:
            self.poll()
        return 0

    cdef int poll(self) except -1 with gil:
        PyErr_CheckSignals()
        if self.progress is not None:
            self.progress(self.done)
        self.next_poll = monotonic() + POLL_SECONDS
        return 0
