# Checking rows before a predictor sees them.

cdef struct Fault:
    const char* name
    const char* reason
    Py_ssize_t column
    double value


cdef inline bint any_number(const double* numbers, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        if not isnan(numbers[j]):
            return True
    return False


@cython.final
cdef class Inspector:
    """Decides what is done with a row, and explains a refusal."""

    cdef Family family
    cdef Mixer mixer
    cdef Shape shape
    cdef bint refuses_missing, imputes
    cdef const char* advice  # on a missing value
    cdef Fault fault

    def __init__(self, Mixer mixer, on_missing):
        self.mixer, self.family, self.shape = mixer, mixer.family, mixer.shape
        self.advice = 'on_missing="skip" passes over missing values'
        if mixer.can_impute:
            self.advice = 'on_missing="impute" fills missing values, and "skip" passes over them'
        self.refuses_missing, self.imputes = on_missing == "raise", on_missing == "impute"

    cdef inline bint are_in_range(self, const double* numbers, Py_ssize_t count) noexcept nogil:
        if count < 32:  # Wide vectors would not repay the call.
            return all_in_range(numbers, count)
        return self.mixer.are_in_range(numbers, count)

    cdef inline bint are_plain(self, const Row* first, Py_ssize_t count) noexcept nogil:
        """Return whether a quick look shows the x and y of consecutive rows to be good."""
        cdef Py_ssize_t index, column, observed = self.shape.observed
        if not self.are_in_range(first.x, count * self.shape.inputs):
            return False
        if first.y == NULL:
            return True
        for index in range(count if self.family.limits_labels else 0):
            if self.family.objection(first.y + index * observed, &column) != NULL:
                return False
        return self.are_in_range(first.y, count * observed)

    cdef inline int check(self, Row* row, Py_ssize_t index) except -1 nogil:
        """Set the row's gaps, or refuse it as the row of this index."""
        row.gaps = self.classify(row)
        return self.refuse(index, NOBODY) if row.gaps == REFUSED else 0

    cdef inline Gaps classify(self, const Row* row) noexcept nogil:
        return COMPLETE if row.weight == 1.0 and self.are_plain(row, 1) else self.inspect(row)

    cdef Py_ssize_t check_each(
        self, const Rows* rows, Py_ssize_t start, Py_ssize_t stop, unsigned char* gaps
    ) except -1 nogil:
        """Check these rows, and return how many have gaps. `gaps` must start as zeros."""
        cdef Py_ssize_t index, incomplete = 0
        cdef Row row = row_at(rows, &self.shape, start)
        if rows.weights == NULL and row.weight == 1.0 and self.are_plain(&row, stop - start):
            return 0
        for index in range(start, stop):
            row = row_at(rows, &self.shape, index)
            self.check(&row, index)
            gaps[index] = row.gaps
            incomplete += row.gaps != COMPLETE
        return incomplete

    cdef Gaps inspect(self, const Row* row) noexcept nogil:
        cdef Gaps gaps = self.scan("x", row.x, self.shape.inputs, NO_FEATURES)
        if self.imputes and gaps == NO_FEATURES:
            gaps = COMPLETE
        if row.y == NULL or gaps == REFUSED:
            return gaps
        gaps = max(gaps, self.scan("y", row.y, self.shape.observed, NO_LABEL))
        if gaps == REFUSED:
            return REFUSED
        cdef Py_ssize_t column = 0
        if self.imputes and gaps == NO_LABEL and any_number(row.y, self.shape.observed):
            gaps = COMPLETE  # Some columns can go on.
        cdef const char* objection = self.family.objection(row.y, &column)
        if objection != NULL:
            self.fault = Fault("y", objection, column, row.y[column])
            return REFUSED
        if not 0.0 <= row.weight <= LARGEST_INPUT:
            self.fault = Fault("weight", "a weight must be between 0 and 1e30", 0, row.weight)
            return REFUSED
        if row.weight not in (0, 1) and not self.mixer.takes_weights():
            objection = "your experts' update has no weight argument"
            self.fault = Fault("weight", objection, 0, row.weight)
            return REFUSED
        return gaps

    cdef Gaps scan(
        self, const char* name, const double* numbers, Py_ssize_t count, Gaps if_missing
    ) noexcept nogil:
        cdef Gaps gaps = COMPLETE
        cdef Py_ssize_t j
        for j in range(count):
            if fabs(numbers[j]) > LARGEST_INPUT:
                self.fault = Fault(name, "a magnitude must be at most 1e30", j, numbers[j])
                return REFUSED
            if isnan(numbers[j]):
                if self.refuses_missing:
                    self.fault = Fault(name, self.advice, j, NAN)
                    return REFUSED
                gaps = if_missing
        return gaps

    cdef int refuse(self, Py_ssize_t row, Py_ssize_t copy) except -1 with gil:
        """Raise the error of the row that was last refused."""
        cdef double value = self.fault.value
        spelled = {"nan": "NaN", "inf": "infinity", "-inf": "-infinity"}.get(repr(value), value)
        place = f"row {row}, column {self.fault.column}"
        if copy != NOBODY:
            place += f", for copy {copy}"
        raise ValueError(
            f"{self.fault.name.decode()} is {spelled} at {place}: {self.fault.reason.decode()}"
        )
