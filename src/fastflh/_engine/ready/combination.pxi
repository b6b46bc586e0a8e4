# The top layer, which combines whole forecasts by the errors of the predictions really issued.

cdef enum Forecast:
    OWN  # the experts' fit and the remainder
    PLAIN  # least squares on all rows
    NAIVE  # the last label, or for classes even odds
    PROMPT_FORECASTS  # The others are for late labels, when the best next row is no guide.
    FIT = PROMPT_FORECASTS
    SLOW
    FAST
    LATE_FORECASTS

cdef enum:
    PAST_ERRORS = 5
    LATE_REGRESSORS = LATE_FORECASTS + PAST_ERRORS + 3

cdef const double LARGEST_GAP = 5.0  # from OWN, in standard deviations of the error, or in log-odds
cdef const double LARGEST_GAIN = 4.0
cdef const double FIRST_LEAD = 3.0  # OWN starts with this regret, PLAIN with 1, the others with 0
cdef const double LARGEST_REGRESSOR = 2.4  # in standard deviations
cdef const double LATE_PRIOR_STRENGTH = 15.0  # for each row of the horizon, as late errors overlap


cdef struct Issue:
    # What was issued for a row.
    double counts  # whether enough labels were known for its error to mean anything
    double mixed  # the weighted mean of the forecasts
    double leads[LATE_FORECASTS]  # each forecast minus that mean
    double regressors[LATE_REGRESSORS - LATE_FORECASTS]


@cython.final
cdef class Combination:
    """ML-Poly with fading sums. docs/method.md proves its regret bound.

    With m the weighted mean, e its error and v the errors' variance, forecast i gains
    g_i = e (f_i - m) / v, scaled down if any passes 4. R_i and S_i are fading sums of g_i and
    g_i^2, R_i is kept from falling below 0, and the weight is proportional to R_i / (1 + S_i).

    Under a delay, a regression of e on each f_i - m and on the last known errors is added.
    """

    cdef bint is_logistic
    cdef Py_ssize_t count
    cdef double weights[LATE_FORECASTS]
    cdef double regrets[LATE_FORECASTS]
    cdef double squares[LATE_FORECASTS]
    cdef MeanSquare errors  # or for classes the mean loss
    cdef Rls correction  # None without a delay
    # The last two errors of m; and the plain regression's last, and its means at two rates.
    cdef double past[PAST_ERRORS]
    cdef Issue issue

    def __init__(self, Store store, is_logistic, delay):
        self.is_logistic, self.count = is_logistic, LATE_FORECASTS if delay else PROMPT_FORECASTS
        self.weights[<int>OWN] = 1.0
        self.regrets[<int>OWN], self.regrets[<int>PLAIN] = FIRST_LEAD, 1.0
        store.keep("forecast_weights", self.weights, self.count)
        store.keep("forecast_regrets", self.regrets, self.count)
        store.keep("forecast_squares", self.squares, self.count)
        store.keep("issued_errors", <double*>&self.errors, sizeof(MeanSquare) // sizeof(double))
        strength = LOGISTIC_PRIOR_STRENGTH if is_logistic else LATE_PRIOR_STRENGTH
        if delay:
            self.correction = Rls(store, "late", LATE_REGRESSORS, 1 / (strength * (delay + 1)))
            store.keep("late_errors", self.past, PAST_ERRORS)

    cdef inline double forecast(
        self, double own, double* gaps, Remainder remainder, bint counts
    ) noexcept nogil:
        """Return the score, given each forecast minus OWN. `gaps` is overwritten."""
        cdef Issue* issue = &self.issue
        cdef double spread = 1.0 if self.is_logistic else sqrt(self.errors.value), lead = 0.0
        cdef Py_ssize_t i
        for i in range(1, self.count):
            gaps[i] = clipped(gaps[i], LARGEST_GAP * spread)
            lead += self.weights[i] * gaps[i]
        for i in range(self.count):
            issue.leads[i] = gaps[i] - lead
        issue.mixed, issue.counts = own + lead, counts
        if self.correction is None:
            return issue.mixed
        memcpy(issue.regressors, self.past, sizeof(self.past))
        memcpy(issue.regressors + PAST_ERRORS, remainder.regressors + 3, 2 * sizeof(double))
        issue.regressors[PAST_ERRORS + 2] = (
            remainder.labels[0] - sigmoid(issue.mixed) if self.is_logistic else 0.0
        )
        for i in range(LATE_REGRESSORS - <int>LATE_FORECASTS):
            issue.regressors[i] = clipped(issue.regressors[i], LARGEST_REGRESSOR * spread)
        cdef double z[LATE_REGRESSORS]
        self.gather_regressors(issue, z)
        return issue.mixed + self.correction.score(z)

    cdef inline void gather_regressors(self, const Issue* issue, double* z) noexcept nogil:
        cdef double limit = LARGEST_REGRESSOR * sqrt(self.errors.value)
        cdef Py_ssize_t i
        for i in range(<int>LATE_FORECASTS):
            # A quarter of a change in log-odds is the change in a probability near 1/2.
            z[i] = 0.25 * issue.leads[i] if self.is_logistic else clipped(issue.leads[i], limit)
        memcpy(z + <int>LATE_FORECASTS, issue.regressors, sizeof(issue.regressors))

    cdef inline void learn(
        self, const Issue* issue, double y, double weight, double plain
    ) noexcept nogil:
        """`plain` is the plain regression's score for this row."""
        if not issue.counts:
            return
        cdef double miss = y - sigmoid(issue.mixed) if self.is_logistic else y - issue.mixed
        miss = resolved(miss, y)
        add_square(&self.errors, log_loss(issue.mixed, y) if self.is_logistic else miss * miss)
        if not self.errors.value > 0:
            return
        cdef double precision = 1.0 if self.is_logistic else 1.0 / self.errors.value
        # A constant count unrolls the loops.
        if self.correction is None:
            self.reweight(issue.leads, weight * precision * miss, PROMPT_FORECASTS)
            return
        self.reweight(issue.leads, weight * precision * miss, LATE_FORECASTS)
        cdef double z[LATE_REGRESSORS]
        self.gather_regressors(issue, z)
        self.correction.forget(1.0 / LINEAR_FORGET)
        regress_error(
            self.correction, z, y, issue.mixed + self.correction.score(z), weight, precision,
            self.is_logistic,
        )
        cdef double limit = sqrt(LARGEST_MISS / precision)
        self.past[1], self.past[0] = self.past[0], miss
        self.past[2] = clipped(y - (sigmoid(plain) if self.is_logistic else plain), limit)
        self.past[3] += 0.2 * (self.past[2] - self.past[3])
        self.past[4] += 0.03 * (self.past[2] - self.past[4])

    cdef inline void reweight(self, const double* leads, double pull, int count) noexcept nogil:
        cdef double gain, largest = 0.0, total = 0.0
        cdef int i
        for i in range(count):
            largest = larger(largest, fabs(leads[i]))
        if fabs(pull) * largest > LARGEST_GAIN:
            pull = clipped(pull, LARGEST_GAIN / largest)
        for i in range(count):
            gain = pull * leads[i]
            self.regrets[i] = larger(0.0, REGRET_FADE * self.regrets[i] + gain)
            self.squares[i] = REGRET_FADE * self.squares[i] + gain * gain
            self.weights[i] = self.regrets[i] / (1.0 + self.squares[i])
            total += self.weights[i]
        if not total > 1e-300:
            self.weights[<int>OWN] = total = 1.0
        total = 1.0 / total
        for i in range(count):
            self.weights[i] *= total
