# Labels that arrive late.

@cython.final
cdef class Delayed(Wrapper):
    """Predicts and scores each row when it comes, and learns it `delay` rows later."""

    cdef Inspector inspector
    cdef Backlog backlog
    cdef bint is_ahead

    def __init__(self, Predictor inner, lag, Inspector inspector):
        super().__init__(inner)
        self.inspector, self.is_ahead = inspector, lag.ahead > 0
        self.backlog = Backlog(self.store, "", self.shape, lag, self.issued_size)

    cdef int step(self, const Row* row, double* prediction, double* loss) except -1 nogil:
        cdef Row due = self.backlog.due(row)
        cdef double loss_when_due
        if row.gaps == COMPLETE or self.is_ahead:
            # Even if nobody asks: a row that fails here would block the others for good.
            self.inner.forecast(row.x)
            self.inner.score(row.y, loss)
            if self.issued_size:
                memcpy(self.backlog.newest_issue, self.issued, self.issued_size * sizeof(double))
            if prediction != NULL:
                self.write_prediction(prediction)
        else:
            self.inner.step(row, prediction, loss)
            memset(self.backlog.newest_issue, 0, self.issued_size * sizeof(double))
        if due.weight != NOT_LEARNED:
            if not self.is_ahead:  # Otherwise there are no features, and the forecast stands.
                self.inner.forecast(due.x)
            self.inner.learn(&due, &loss_when_due)
        self.backlog.push(row)
        return 0

    cdef bint is_new(self) noexcept:
        return not self.backlog.has_had_rows and self.inner.is_new()

    cdef int load(self, dict state) except -1:
        cdef Py_ssize_t index
        cdef Row row
        self.inner.load(state)
        self.backlog.has_had_rows = True
        for index in range(self.backlog.waiting.length):
            row = self.backlog.oldest()
            if row.weight != NOT_LEARNED:
                self.inspector.check(&row, index)
            self.backlog.waiting.turn()
        return 0
