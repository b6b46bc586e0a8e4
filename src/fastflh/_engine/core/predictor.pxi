# What the driver asks of any model. A delay, or anything else that goes around a model, is a
# Wrapper, so that it serves `step`, `run`, banks and compiled callers alike.

cdef class Predictor:
    """A row takes one `step`. If its label comes late, it takes `issue`, `advance` and `resolve`.

    If one of them fails, no state has changed.
    """

    cdef int forecast(self, const double* x) except -1 nogil:
        """Set `play`, and change no state."""
        return 0

    cdef int score(self, const double* y, double* loss) except -1 nogil:
        """Write the loss of the last forecast, and learn nothing."""
        return 0

    cdef int learn(self, const Row* row, double* loss) except -1 nogil:
        """Learn the row of the last forecast, and write that forecast's loss."""
        return 0

    cdef int predict(self, const Row* row, double* out) except -1 nogil:
        if row.gaps == NO_FEATURES:
            out[0] = NAN
        else:
            self.forecast(row.x)
            self.write_prediction(out)
        if row.reports != NULL:
            self.report(row, out)
        return 0

    cdef int step(self, const Row* row, double* prediction, double* loss) except -1 nogil:
        """Run one row with a label. `prediction` is NULL if nobody asks for it."""
        if row.gaps != COMPLETE:
            if prediction != NULL:
                self.predict(row, prediction)
            loss[0], self.skipped = NAN, self.skipped + 1
            return 0
        self.forecast(row.x)
        self.learn(row, loss)
        if prediction != NULL:
            self.write_prediction(prediction)
        return 0

    cdef int run(self, Rows* rows, Py_ssize_t stop) except -1 nogil:
        """Go on through the rows until `stop` of them are done, or many labels fall due."""
        cdef Py_ssize_t index
        cdef Row row
        for index in range(rows.done, stop):
            row = row_at(rows, &self.shape, index)
            if self.looks_ahead:
                self.foresee(row.x, rows.count - index)
            if row.y == NULL:
                self.predict(&row, rows.predictions + index * self.shape.outputs)
            else:
                self.step(&row, rows.predictions + index * self.shape.outputs, rows.losses + index)
            rows.done = index + 1
        return 0

    cdef int issue(
        self, const Row* row, double* record, double* prediction, double* loss
    ) except -1 nogil:
        """Predict a row, score it if it has a label, and write its record. Change no state."""
        loss[0] = NAN
        if row.gaps == NO_FEATURES:
            prediction[0] = NAN
            memset(record, 0, self.record_size * sizeof(double))
            return 0
        self.forecast(row.x)
        if row.gaps == COMPLETE and row.y != NULL:
            self.score(row.y, loss)
        self.write_prediction(prediction)
        if self.record_size:
            self.write_record(record)
        return 0

    cdef void write_record(self, double* record) noexcept nogil:
        """Write what `learn` needs of the last forecast if the label comes late."""

    cdef void advance(self, const Row* row, const double* record) noexcept nogil:
        """Take in what needs no label of the row that was last issued."""

    cdef int resolve(self, const Row* row) except -1 nogil:
        """Learn a row that was issued, or pass over it if it has gaps."""
        cdef double loss
        return self.step(row, NULL, &loss)

    cdef int tune(self, double horizon) except -1 nogil:
        """Suit predictions that are usually made this many rows after the last known label."""
        return 0

    cdef bint learn_known(self, const Rows* rows) except -1 nogil:
        """Learn one label that is known by the next row's time, and return whether any was."""
        return False

    cdef void report(self, const Row* row, const double* prediction) noexcept nogil:
        """Write the intervals about a prediction to the row's reports, and change no state."""

    cdef double variance_at(self, const double* x) noexcept nogil:
        """If the mixer `has_covariance`, return the variance of the expected label at x."""
        return INFINITY

    cdef void foresee(self, const double* rows, Py_ssize_t count) noexcept nogil:
        """If `looks_ahead`, prepare for the next rows of features. No result may depend on this."""

    cdef list steps(self):
        """Return the predictor of each step of the horizon."""
        return [self]

    cdef bint is_new(self) noexcept:
        """Return True only if the state is surely that of a predictor that was just built."""
        return False

    cdef dict dump(self):
        """Return the state, as new float64 arrays that do not depend on the lane count."""
        raise NotImplementedError

    cdef int load(self, dict state) except -1:
        """Take a dumped state into a new predictor. Every size and index in it is checked first."""
        raise NotImplementedError


cdef class Wrapper(Predictor):
    """Passes everything on to another predictor.

    Its own state goes in the same store, and its own part of a record follows the other's.
    """

    def __init__(self, Predictor inner, own_record_size=0):
        self.inner, self.store, self.shape = inner, inner.store, inner.shape
        self.play, self.record_size = inner.play, inner.record_size + own_record_size
        self.family, self.looks_ahead = inner.family, inner.looks_ahead
        self.counts_rows, self.has_intervals = inner.counts_rows, inner.has_intervals

    cdef int forecast(self, const double* x) except -1 nogil:
        return self.inner.forecast(x)

    cdef int issue(
        self, const Row* row, double* record, double* prediction, double* loss
    ) except -1 nogil:
        return self.inner.issue(row, record, prediction, loss)

    cdef void advance(self, const Row* row, const double* record) noexcept nogil:
        self.inner.advance(row, record)

    cdef int tune(self, double horizon) except -1 nogil:
        return self.inner.tune(horizon)

    cdef void report(self, const Row* row, const double* prediction) noexcept nogil:
        self.inner.report(row, prediction)

    cdef double variance_at(self, const double* x) noexcept nogil:
        return self.inner.variance_at(x)

    cdef void foresee(self, const double* rows, Py_ssize_t count) noexcept nogil:
        self.inner.foresee(rows, count)

    cdef bint is_new(self) noexcept:
        return not self.has_past and self.inner.is_new()

    cdef dict dump(self):
        return self.inner.dump()

    cdef int load(self, dict state) except -1:
        self.has_past = True
        return self.inner.load(state)


cdef class Mixer(Predictor):
    """The predictor inside all wrappers, which has the experts and can report on them."""

    cdef bint are_in_range(self, const double* numbers, Py_ssize_t count) noexcept nogil:
        """Do `all_in_range` on many numbers. A subclass compiles it again, for its own vectors."""
        return all_in_range(numbers, count)

    cdef bint takes_weights(self) noexcept nogil:
        """Return whether a row may have a weight other than 0 or 1."""
        return True

    cdef int reserve(self, int64_t more) except -1:
        """Make room for this many more rounds now, or refuse them."""
        return 0

    cdef double bytes_after(self, int64_t more) except -1:
        """Return about how much memory the model will hold after this many more rounds."""
        return self.store.footprint()

    cdef int check_spare(self, size, str subject, str alternative) except -1:
        """Refuse to use this many bytes beside the model's own, if they would pass its limit."""
        self.store.check(size, subject, alternative)
        return 0

    cdef int resolve(self, const Row* row) except -1 nogil:
        if row.waiting and row.gaps == COMPLETE:
            self.expect_late_labels()
        return Predictor.resolve(self, row)

    cdef int tune(self, double horizon) except -1 nogil:
        return self.expect_late_labels() if horizon > 1 else 0

    cdef double late_bytes(self) except -1:
        """Return how much memory its parts for late labels have yet to take."""
        return 0.0

    cdef int build_late_parts(self) except -1 with gil:
        """Build them, or change nothing."""
        return 0

    cdef int64_t rounds(self) noexcept nogil:
        return 0

    cdef bint is_new(self) noexcept:
        return self.rounds() == self.skipped == 0

    cdef Py_ssize_t experts_after(self, int64_t more) except -1:
        return 0

    cdef void read_experts(self, int64_t* born, double* shares) noexcept nogil:
        """Write each live expert's first round and share of the weight, in any order."""

    cdef double window(self) noexcept nogil:
        """Return the experts' weighted mean age, which is 1 in an expert's first round."""
        return 0.0

    cdef void read_coef(self, double* out) noexcept nogil:
        """If `is_parametric`, write the coefficients."""

    cdef void read_covariance(self, double* out) noexcept nogil:
        """If `has_covariance`, write that of the coefficients: `coef_size` squared numbers."""

    cdef object coef(self):
        cdef cnp.ndarray coef = np.empty(self.coef_size)
        self.read_coef(<double*>cnp.PyArray_DATA(coef))
        return coef

    cdef int wake_all(self) except -1:
        """Bring every expert up to date."""
        return 0

    cdef object expert_coef(self):
        """After `wake_all`, return a row for each expert, in the order of `read_experts`."""
        raise NotImplementedError

    cdef object expert_predictions(self):
        """Likewise, for the last forecast."""
        raise NotImplementedError
