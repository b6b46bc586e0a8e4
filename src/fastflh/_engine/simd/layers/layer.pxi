# What seasons, alarms and intervals have in common.

cdef const double FIRST_LABELS = 3.0  # An error made with fewer says nothing of later ones.


cdef class Layer(Wrapper):
    """Gives each output a part of its own, which learns from what was issued for each label."""

    cdef list parts
    cdef void** borrowed  # the parts, since a list cannot be indexed without the GIL
    cdef double* issues  # the parts' own, for a row whose label does not wait
    cdef double* predicted  # by the inner predictor, until `annotate` changes it

    def __init__(self, Predictor inner, str name, make_part, issue_bytes):
        """`make_part` takes a name for its state."""
        count = <object>inner.shape.outputs
        size = count * issue_bytes // sizeof(double)
        super().__init__(inner, size)
        self.parts = [make_part(f"{name}_{j}") for j in range(count)]
        self.borrowed = <void**>PySequence_Fast_ITEMS(self.parts)
        self.issues, self.predicted = self.store.doubles(size), self.store.doubles(count)

    cdef void annotate(self, const Row* row, double* issues, double* loss) noexcept nogil:
        """Write what the parts issue about the inner prediction, and change no state."""

    cdef void absorb(self, const Row* row, const double* issues) noexcept nogil:
        """Have the parts learn a row that the inner predictor has learned, or pass over it."""

    cdef int step(self, const Row* row, double* prediction, double* loss) except -1 nogil:
        self.inner.step(row, self.predicted, loss)
        self.annotate(row, self.issues, loss)
        self.absorb(row, self.issues)
        if prediction != NULL:
            copy_few(self.shape.outputs, self.predicted, prediction)
        return 0

    cdef int issue(
        self, const Row* row, double* record, double* prediction, double* loss
    ) except -1 nogil:
        self.inner.issue(row, record, self.predicted, loss)
        self.annotate(row, record + self.inner.record_size, loss)
        copy_few(self.shape.outputs, self.predicted, prediction)
        return 0

    cdef int resolve(self, const Row* row) except -1 nogil:
        self.inner.resolve(row)
        self.absorb(row, row.record + self.inner.record_size)
        return 0
