# What the driver asks of any model. A delay, or anything else that goes around a model, is a
# Wrapper, so that it serves `step`, `run`, banks and compiled callers alike.

cdef struct Shape:
    Py_ssize_t inputs  # the numbers in x, which are none without features
    Py_ssize_t observed  # in y
    Py_ssize_t outputs  # in a prediction


cdef enum Gaps:
    COMPLETE
    NO_LABEL  # predicted, but not learned
    NO_FEATURES  # neither
    REFUSED  # such a row never reaches a predictor


cdef const double NOT_LEARNED = -1.0  # the weight of a waiting row that is skipped, or never came


cdef struct Report:
    # What intervals and alarms add to one output's prediction.
    double low, high, scale, p_value
    double change_age  # at an alarm, the rows since the change began, with this one; otherwise 0


cdef enum:
    REPORT_SIZE = 5


cdef struct Row:
    const double* x
    const double* y  # NULL in a row that is only predicted
    double weight
    Gaps gaps
    const double* issued  # what was issued for a row whose label came late, and otherwise NULL
    Report* reports  # one for each output, or NULL if nobody asks
    double level  # of their intervals


cdef struct Rows:
    # C-ordered arrays with a row per round.
    Py_ssize_t count, done
    const double* x
    const double* y
    const double* weights  # NULL if every row has `weight`
    double weight
    const unsigned char* gaps  # NULL if every row is complete
    double* predictions
    double* losses
    Report* reports  # NULL if nobody asks
    double level


cdef inline void blank_reports(Report* reports, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        reports[j] = Report(NAN, NAN, NAN, NAN, 0.0)


cdef inline Row bare_row(const double* x, const double* y, double weight) noexcept nogil:
    return Row(x, y, weight, COMPLETE, NULL, NULL, 0.0)


cdef inline Row row_at(const Rows* rows, const Shape* shape, Py_ssize_t index) noexcept nogil:
    cdef Row row = bare_row(rows.x + index * shape.inputs, NULL, rows.weight)
    if rows.y != NULL:
        row.y = rows.y + index * shape.observed
    if rows.weights != NULL:
        row.weight = rows.weights[index]
    if rows.gaps != NULL:
        row.gaps = <Gaps>rows.gaps[index]
    if rows.reports != NULL:
        row.reports, row.level = rows.reports + index * shape.outputs, rows.level
    return row


cdef class Predictor:
    """A round is `forecast` and then `learn`. If either fails, no state has changed."""

    cdef readonly Store store
    cdef Shape shape
    cdef Loss loss  # which also checks labels, and links a score to its prediction
    cdef const double* play  # the last forecast: a score, or without features a point
    cdef const double* issued  # what `learn` needs of that forecast if the label comes late
    cdef Py_ssize_t issued_size
    cdef bint looks_ahead

    cdef int forecast(self, const double* x) except -1 nogil:
        """Set `play` and `issued`, and change no state."""
        return 0

    cdef int score(self, const double* y, double* loss) except -1 nogil:
        """Write the loss of the last forecast, and learn nothing."""
        return 0

    cdef int learn(self, const Row* row, double* loss) except -1 nogil:
        """Learn the row of the last forecast, and write that forecast's loss."""
        return 0

    cdef int step(self, const Row* row, double* prediction, double* loss) except -1 nogil:
        """Run one row with a label. `prediction` is NULL if nobody asks for it."""
        if row.gaps != COMPLETE:
            loss[0] = NAN
            return 0 if prediction == NULL else self.predict(row, prediction)
        self.forecast(row.x)
        self.learn(row, loss)
        if prediction != NULL:
            self.write_prediction(prediction)
        return 0

    cdef int run(self, Rows* rows, Py_ssize_t stop) except -1 nogil:
        """Go on through the rows until `stop` of them are done."""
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

    cdef void report(self, const Row* row, const double* prediction) noexcept nogil:
        """Write the intervals about a prediction to the row's reports, and change no state."""

    cdef void foresee(self, const double* rows, Py_ssize_t count) noexcept nogil:
        """If `looks_ahead`, prepare for the next rows of features. No result may depend on this."""

    cdef bint is_new(self) noexcept:
        """Return True only if the state is surely that of a predictor that was just built."""
        return False

    cdef dict dump(self):
        """Return the state, as new float64 arrays that do not depend on the lane count."""
        raise NotImplementedError

    cdef int load(self, dict state) except -1:
        """Take a dumped state into a new predictor. Every size and index in it is checked first."""
        raise NotImplementedError

    @cython.final
    cdef inline int answer(self, const Row* row, double* out) except -1 nogil:
        """Step through a row, or only predict it if it comes without a label."""
        cdef double loss
        return self.predict(row, out) if row.y == NULL else self.step(row, out, &loss)

    @cython.final
    cdef int predict(self, const Row* row, double* out) except -1 nogil:
        if row.gaps == NO_FEATURES:
            out[0] = NAN
        else:
            self.forecast(row.x)
            self.write_prediction(out)
        if row.reports != NULL:
            self.report(row, out)
        return 0

    @cython.final
    cdef inline void write_prediction(self, double* out) noexcept nogil:
        cdef Py_ssize_t j
        if self.loss.has_link:
            out[0] = self.loss.link(self.play[0])
        elif self.shape.outputs == 1:
            out[0] = self.play[0]
        else:
            for j in range(self.shape.outputs):
                out[j] = self.play[j]


cdef class Wrapper(Predictor):
    """Passes everything on to another predictor. Its own state goes in the same store."""

    cdef Predictor inner

    def __init__(self, Predictor inner):
        self.inner, self.store, self.shape, self.loss = inner, inner.store, inner.shape, inner.loss
        self.play, self.issued, self.issued_size = inner.play, inner.issued, inner.issued_size
        self.looks_ahead = inner.looks_ahead

    cdef int forecast(self, const double* x) except -1 nogil:
        return self.inner.forecast(x)

    cdef int score(self, const double* y, double* loss) except -1 nogil:
        return self.inner.score(y, loss)

    cdef int learn(self, const Row* row, double* loss) except -1 nogil:
        return self.inner.learn(row, loss)

    cdef void foresee(self, const double* rows, Py_ssize_t count) noexcept nogil:
        self.inner.foresee(rows, count)

    cdef dict dump(self):
        return self.inner.dump()

    cdef int load(self, dict state) except -1:
        return self.inner.load(state)


cdef class Mixer(Predictor):
    """The predictor inside all wrappers, which has the experts and can report on them."""

    cdef Py_ssize_t coef_size  # with the intercept, which comes first
    cdef bint has_intercept
    # Whether the store holds a fixed number of coefficients. A kernel learner's grow with each row,
    # and a user's own experts keep theirs.
    cdef bint is_parametric
    cdef bint has_custom_experts  # which are Python objects

    cdef bint takes_weights(self) noexcept with gil:
        """If `has_custom_experts`, return whether a row may have a weight other than 0 or 1."""
        return True

    cdef int reserve(self, int64_t more) except -1:
        """Make room for this many more rounds now, or refuse them."""
        return 0

    cdef double bytes_after(self, int64_t more) except -1:
        """Return about how much memory the model will hold after this many more rounds."""
        return self.store.footprint()

    cdef int check_spare(self, size, str subject, str alternative) except -1:
        """Refuse to use this many bytes beside the model's own, if they would pass its limit."""
        return self.store.check(size, subject, alternative)

    cdef int64_t rounds(self) noexcept nogil:
        return 0

    cdef bint is_new(self) noexcept:
        return self.rounds() == 0

    cdef Py_ssize_t experts_after(self, int64_t more) except -1:
        return 0

    cdef void read_experts(self, int64_t* born, double* shares) noexcept nogil:
        """Write each live expert's first round and share of the weight, in any order."""

    cdef double window(self) noexcept nogil:
        """Return the experts' weighted mean age, which is 1 in an expert's first round."""
        return 0.0

    cdef void read_coef(self, double* out) noexcept nogil:
        """If `is_parametric`, write the coefficients."""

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
