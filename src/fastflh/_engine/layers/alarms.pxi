# Alarms for changes. They never move a prediction.

cdef struct Change:
    double row, age  # of the last alarm. The age is 0 until there has been one.


@cython.final
cdef class Alarms(Layer):
    """A detector for each output. It sees a label when the model does, without its season."""

    cdef Seasonal seasonal  # or None
    cdef double delay, rows
    cdef Change* changes
    cdef double* terms

    def __init__(self, Predictor inner, lag, Seasonal seasonal):
        inputs, outputs = inner.shape.inputs, inner.shape.outputs
        make_detector = functools.partial(
            Detector, inner.store, inputs=inputs, is_logistic=isinstance(inner.loss, Logistic)
        )
        super().__init__(inner, "alarm", make_detector, lag, 0, inputs)
        self.seasonal, self.delay, self.terms = seasonal, lag.delay, self.store.doubles(outputs)
        self.changes = <Change*>self.store.doubles(2 * outputs)
        self.store.keep("last_changes", <double*>self.changes, 2 * outputs)
        self.store.keep("alarm_rows", &self.rows)

    cdef int step(self, const Row* row, double* prediction, double* loss) except -1 nogil:
        cdef Row due = self.backlog.due(row)
        cdef double age
        cdef Py_ssize_t j
        if self.seasonal is not None:
            for j in range(self.shape.outputs):
                self.terms[j] = self.seasonal.due_term(j)
        self.inner.step(row, prediction, loss)
        for j in range(self.shape.outputs):
            age = 0.0
            if teaches(&due, j) and not isnan(self.terms[j]):
                age = (<Detector>self.borrowed[j]).observe(
                    due.x, due.y[j] - self.terms[j], due.weight
                )
            else:
                (<Detector>self.borrowed[j]).pass_over()
            if age > 0:
                age += self.delay
                self.changes[j] = Change(self.rows, age)
            if row.reports != NULL:
                row.reports[j].change_age = age
        self.rows += 1.0
        self.backlog.push(row)
        return 0
