# Rows of data: reading them from Python quickly, checking them, and holding them back for a delay.

cdef double LARGEST_INPUT = 1e30


cdef struct Row:
    const double* x
    const double* y  # NULL in a row that is only predicted
    double weight


cdef enum Verdict:
    COMPLETE
    NO_LABEL  # predicted, but not learned
    NO_FEATURES  # neither
    REFUSED


cdef struct Fault:
    const char* name
    const char* reason
    Py_ssize_t column
    double value


cdef inline bint all_in_range(const double* numbers, Py_ssize_t count) noexcept nogil:
    cdef int64_t fine = 0  # as wide as a double, so that the compiler vectorises the loop
    cdef Py_ssize_t j
    for j in range(count):
        fine += fabs(numbers[j]) <= LARGEST_INPUT
    return fine == count


@cython.final
cdef class Inspector:
    """Decides what is done with a row, and explains a refusal."""

    cdef Loss loss
    cdef Py_ssize_t inputs, observed
    cdef bint skips_missing
    cdef Fault fault

    def __init__(self, Mixture mixture, skips_missing):
        self.loss, self.skips_missing = mixture.loss, skips_missing
        self.inputs, self.observed = mixture.inputs, mixture.loss.observed

    cdef inline bint are_plain(self, const Row* first, Py_ssize_t count) noexcept nogil:
        """Return whether a quick look shows the x and y of consecutive rows to be good."""
        return (
            all_in_range(first.x, count * self.inputs)
            and (first.y == NULL or all_in_range(first.y, count * self.observed))
            and not self.loss.limits_labels
        )

    cdef inline Verdict inspect(self, const Row* row) noexcept nogil:
        if row.weight == 1.0 and self.are_plain(row, 1):
            return COMPLETE
        return self.inspect_closely(row)

    cdef Verdict inspect_closely(self, const Row* row) noexcept nogil:
        cdef Verdict verdict = self.scan("x", row.x, self.inputs, NO_FEATURES)
        if row.y == NULL or verdict == REFUSED:
            return verdict
        verdict = max(verdict, self.scan("y", row.y, self.observed, NO_LABEL))
        if verdict == REFUSED:
            return REFUSED
        cdef Py_ssize_t column = 0
        cdef const char* objection = self.loss.objection(row.y, &column)
        if objection != NULL:
            self.fault = Fault("y", objection, column, row.y[column])
            return REFUSED
        if not 0.0 <= row.weight <= LARGEST_INPUT:
            self.fault = Fault("weight", "a weight must be between 0 and 1e30", 0, row.weight)
            return REFUSED
        return verdict

    cdef Verdict scan(
        self, const char* name, const double* numbers, Py_ssize_t count, Verdict if_missing
    ) noexcept nogil:
        cdef Verdict verdict = COMPLETE
        cdef Py_ssize_t j
        for j in range(count):
            if fabs(numbers[j]) > LARGEST_INPUT:
                self.fault = Fault(name, "a magnitude must be at most 1e30", j, numbers[j])
                return REFUSED
            if isnan(numbers[j]):
                if not self.skips_missing:
                    self.fault = Fault(name, 'on_missing="skip" passes over missing values', j, NAN)
                    return REFUSED
                verdict = if_missing
        return verdict

    cdef int refuse(self, Py_ssize_t row) except -1 with gil:
        """Raise the error of the row that was last refused."""
        cdef double value = self.fault.value
        spelled = {"nan": "NaN", "inf": "infinity", "-inf": "-infinity"}.get(repr(value), value)
        raise ValueError(
            f"{self.fault.name.decode()} is {spelled} at row {row}, column {self.fault.column}: "
            f"{self.fault.reason.decode()}"
        )


# What indexing an array of labels gives, apart from float64.
cdef frozenset OTHER_NUMBER_TYPES = frozenset(
    [bool, *(np.dtype(code).type for code in "?ef" + np.typecodes["AllInteger"])]
)


cdef inline bint read_number(value, double* out) noexcept:
    if isinstance(value, float):
        out[0] = PyFloat_AS_DOUBLE(value)
        return True
    cdef int overflow = 0
    if type(value) is int:
        out[0] = PyLong_AsLongLongAndOverflow(value, &overflow)
        return not overflow
    if type(value) in OTHER_NUMBER_TYPES:
        out[0] = value
        return True
    return False


cdef inline bint read_row(value, Py_ssize_t size, double* out) noexcept:
    """Copy a row given in one of the usual forms. Return False for any other, right or wrong."""
    cdef Py_ssize_t j, stride
    cdef const char* data
    if type(value) is cnp.ndarray:
        if not (
            cnp.PyArray_NDIM(<cnp.ndarray>value) == 1
            and cnp.PyArray_DIM(<cnp.ndarray>value, 0) == size
            and cnp.PyArray_TYPE(<cnp.ndarray>value) == cnp.NPY_DOUBLE
            and cnp.PyArray_ISNOTSWAPPED(<cnp.ndarray>value)
        ):
            return False
        data = cnp.PyArray_BYTES(<cnp.ndarray>value)
        stride = cnp.PyArray_STRIDE(<cnp.ndarray>value, 0)
        for j in range(size):
            memcpy(out + j, data + j * stride, sizeof(double))
        return True
    if type(value) is list or type(value) is tuple:
        if PySequence_Fast_GET_SIZE(value) != size:
            return False
        for j in range(size):
            if not read_number(<object>PySequence_Fast_GET_ITEM(value, j), out + j):
                return False
        return True
    return size == 1 and read_number(value, out)


cdef double NOT_LEARNED = -1.0


@cython.final
cdef class Backlog(Entry):
    """The last `delay` rows, each as x, y and weight, in a ring.

    The weight is NOT_LEARNED for a skipped row, and for the rows before the first.
    """

    cdef Py_ssize_t delay, inputs, observed, width, oldest
    cdef object array
    cdef double* data
    cdef Inspector inspector

    def __init__(self, Store store, delay, Inspector inspector):
        self.inspector, self.inputs, self.observed = inspector, inspector.inputs, inspector.observed
        self.width = self.inputs + self.observed + 1
        size = delay * self.width
        store.check(size * sizeof(double), f"a delay of {delay:,} rows", "a shorter delay")
        self.array = store.array(size).reshape(delay, self.width)
        self.array[:, self.width - 1] = NOT_LEARNED
        self.delay, self.data = delay, <double*>cnp.PyArray_DATA(self.array)
        store.entries["waiting"] = self

    cdef inline Row at(self, Py_ssize_t index) noexcept nogil:
        cdef const double* numbers = self.data + index * self.width
        return Row(numbers, numbers + self.inputs, numbers[self.width - 1])

    cdef void replace_oldest(self, const Row* row, Verdict verdict) noexcept nogil:
        cdef double* numbers = self.data + self.oldest * self.width
        if verdict == COMPLETE:
            memcpy(numbers, row.x, self.inputs * sizeof(double))
            memcpy(numbers + self.inputs, row.y, self.observed * sizeof(double))
            numbers[self.width - 1] = row.weight
        else:
            memset(numbers, 0, self.width * sizeof(double))
            numbers[self.width - 1] = NOT_LEARNED
        self.oldest = self.oldest + 1 if self.oldest + 1 < self.delay else 0

    cdef object dump(self, Py_ssize_t live):
        return np.roll(self.array, -self.oldest, axis=0)

    cdef int load(self, array, Py_ssize_t live) except -1:
        require_shape(array, self.array.shape)
        self.array[:] = array
        cdef Py_ssize_t index
        cdef Row row
        for index in range(self.delay):
            row = self.at(index)
            if row.weight != NOT_LEARNED and self.inspector.inspect(&row) == REFUSED:
                self.inspector.refuse(index)
        return 0
