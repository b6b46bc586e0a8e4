# Alarms for changes. They never move a prediction.

cdef struct Change:
    double row, age  # of the last alarm. The age is 0 until there has been one.


@cython.final
cdef class Alarms(Layer):
    """A detector for each output. It sees a label when the model does, without its season."""

    cdef Seasonal seasonal  # or None
    cdef double rows
    cdef Change* changes

    def __init__(self, Predictor inner, Seasonal seasonal):
        inputs, outputs = inner.shape.inputs, inner.shape.outputs
        likelihood = CLASSES if inner.family.has_link else REAL_LABELS
        make = functools.partial(Detector, inner.store, inputs, likelihood, bool(seasonal))
        super().__init__(inner, "alarm", make, 0)
        self.seasonal = seasonal
        self.changes = <Change*>self.store.doubles(2 * outputs)
        self.store.keep("last_changes", <double*>self.changes, 2 * outputs)
        self.store.keep("alarm_rows", &self.rows)

    cdef int step(self, const Row* row, double* prediction, double* loss) except -1 nogil:
        Layer.step(self, row, prediction, loss)
        self.rows += 1.0
        return 0

    cdef void advance(self, const Row* row, const double* record) noexcept nogil:
        self.inner.advance(row, record)
        self.rows += 1.0

    cdef void absorb(self, const Row* row, const double* issues) noexcept nogil:
        cdef double age, y
        cdef Py_ssize_t j
        for j in range(self.shape.outputs):
            y = row.y[j] if teaches(row, j) else NAN
            if self.seasonal is not None:
                y -= (<Season>self.seasonal.borrowed[j]).last_term
            age = (<Detector>self.borrowed[j]).observe(row.x, y, row.weight)
            if age > 0:
                # The detector counts labels, so add the rows that have come without theirs.
                self.changes[j] = Change(self.rows, age + row.waiting + row.is_between)
                if row.reports != NULL:
                    row.reports[j].change_age = self.changes[j].age
