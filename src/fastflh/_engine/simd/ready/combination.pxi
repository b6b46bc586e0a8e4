# The forecast combination, which weights whole forecasts by the errors of what was really issued.

cdef enum Forecast:
    OWN  # the experts' fit and the error correction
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

cdef int[3] REGRESSION_FORECASTS = [PLAIN, SLOW, FAST]

cdef const double LARGEST_GAP = 5.0  # from OWN, in standard deviations of the error, or in log-odds
cdef const double LARGEST_REGRESSOR = 2.4  # in standard deviations


cdef struct Candidates:
    # What there is to combine for a row.
    double own
    double drift  # what each further round of the horizon adds to all forecasts
    double round
    double gaps[LATE_FORECASTS]  # each forecast minus OWN
    double label_steps[2]  # the error correction's regressors on the last labels
    double last_label
    bint counts  # as in `Issue`


cdef struct Issue:
    # What was issued for a row.
    double counts  # whether enough labels were known for its error to mean anything
    double round
    double mixed  # the weighted mean of the forecasts
    double leads[LATE_FORECASTS]  # each forecast minus that mean
    double regressors[LATE_REGRESSORS - LATE_FORECASTS]
    double late_leads[2]  # that mean, without and with the correction, minus the score issued


@cython.final
cdef class Combination:
    """With m the weighted mean, e its error and v the errors' variance, f_i gains e (f_i - m) / v.

    With late labels, a regression of e on each f_i - m and on the last known errors corrects m.
    A second mixer finds how much of that to use, since overlapping errors are easily overfitted.
    """

    cdef Likelihood likelihood
    cdef double horizon
    cdef double skips  # the share of its rows that are skipped, and so have no round
    cdef Py_ssize_t count
    cdef MLPoly mixer, late_mixer
    cdef MeanSquare errors  # or for classes the mean loss
    cdef Rls correction  # None until labels come late
    # The last two errors of m; and the plain regression's last, and its means at two rates.
    cdef double past[PAST_ERRORS]
    cdef Issue issue

    def __init__(self, Store store, Likelihood likelihood, str prefix=""):
        self.likelihood, self.count, self.horizon = likelihood, PROMPT_FORECASTS, 1.0
        start_ml_poly(&self.mixer, store, f"{prefix}forecast", self.count)
        store.keep(f"{prefix}issued_errors", <double*>&self.errors, sizeof(MeanSquare) // 8)

    cdef int build_late_parts(self, Store store, str prefix="") except -1:
        """The further forecasts start without weight."""
        name = f"{prefix}late"
        self.correction = Rls(store, name, LATE_REGRESSORS, self.late_prior())
        self.count = LATE_FORECASTS
        keep_ml_poly(&self.mixer, store, f"{prefix}forecast", self.count)
        start_ml_poly(&self.late_mixer, store, name, 2)
        store.keep(f"{name}_skips", &self.skips)
        return store.keep(f"{name}_errors", self.past, PAST_ERRORS)

    cdef inline double late_prior(self) noexcept nogil:
        """About a horizon of late errors overlap."""
        return 1.0 / (self.likelihood.late_prior_rows * self.horizon)

    cdef inline void tune(self, double horizon) noexcept nogil:
        self.horizon = horizon
        if self.correction is not None:
            self.correction.set_prior(self.late_prior())

    cdef inline double forecast(self, const Candidates* given) noexcept nogil:
        """Return the score."""
        cdef Issue* issue = &self.issue
        cdef double gaps[LATE_FORECASTS]
        cdef double spread = sqrt(self.likelihood.variance(self.errors.value)), lead = 0.0
        cdef double low = -LARGEST_GAP * spread, high = LARGEST_GAP * spread
        cdef Py_ssize_t i
        if self.correction is not None:
            # The error correction is for the next row, so for a later one the fit is a centre too.
            low += smaller(given.gaps[<int>FIT], 0.0)
            high += larger(given.gaps[<int>FIT], 0.0)
        gaps[<int>OWN] = 0.0
        for i in range(1, self.count):
            gaps[i] = given.gaps[i]
            if not (self.likelihood.of_classes and i == <int>NAIVE):
                gaps[i] = smaller(high, larger(low, gaps[i]))
            lead += self.mixer.weights[i] * gaps[i]
        for i in range(self.count):
            issue.leads[i] = gaps[i] - lead
        issue.mixed = given.own + lead + (self.horizon - 1.0) * (1.0 - self.skips) * given.drift
        issue.counts, issue.round = given.counts, given.round
        if self.correction is None:
            return issue.mixed
        memcpy(issue.regressors, self.past, sizeof(self.past))
        memcpy(issue.regressors + PAST_ERRORS, given.label_steps, sizeof(given.label_steps))
        issue.regressors[PAST_ERRORS + 2] = (
            given.last_label - sigmoid(issue.mixed) if self.likelihood.of_classes else 0.0
        )
        for i in range(LATE_REGRESSORS - <int>LATE_FORECASTS):
            issue.regressors[i] = clipped(issue.regressors[i], LARGEST_REGRESSOR * spread)
        cdef double z[LATE_REGRESSORS]
        self.gather_regressors(issue, z)
        cdef double correction = self.correction.score(z)
        issue.late_leads[0] = -self.late_mixer.weights[1] * correction
        issue.late_leads[1] = correction + issue.late_leads[0]
        return issue.mixed - issue.late_leads[0]

    cdef inline void gather_regressors(self, const Issue* issue, double* z) noexcept nogil:
        cdef double limit = LARGEST_REGRESSOR * sqrt(self.errors.value)
        cdef Py_ssize_t i
        for i in range(<int>LATE_FORECASTS):
            z[i] = clipped(issue.leads[i], limit)
            if self.likelihood.of_classes:  # A probability near 1/2 moves a quarter as far.
                z[i] = 0.25 * issue.leads[i]
        memcpy(z + <int>LATE_FORECASTS, issue.regressors, sizeof(issue.regressors))

    cdef inline void count_skips(self, const Issue* issue, double round) noexcept nogil:
        if issue.counts and self.horizon > 1:
            share = min(max((round - issue.round) / (self.horizon - 1.0), 0.0), 1.0)
            self.skips += 0.2 * (1.0 - share - self.skips)

    cdef inline void learn(
        self, const Issue* issue, double y, double weight, double plain, bint is_change
    ) noexcept nogil:
        """`plain` is the plain regression's score for this row."""
        if not issue.counts:
            return
        cdef double miss = self.likelihood.miss(y, issue.mixed)
        if is_change:
            add_square(&self.errors, self.likelihood.loss(y, issue.mixed))
        if not self.errors.value > 0:
            return
        cdef double precision = 1.0 / self.likelihood.variance(self.errors.value)
        # A constant count unrolls the loops.
        if self.correction is None:
            update_ml_poly(&self.mixer, PROMPT_FORECASTS, issue.leads, weight * precision * miss)
            return
        update_ml_poly(&self.mixer, LATE_FORECASTS, issue.leads, weight * precision * miss)
        cdef double issued_miss = self.likelihood.miss(y, issue.mixed - issue.late_leads[0])
        update_ml_poly(&self.late_mixer, 2, issue.late_leads, weight * precision * issued_miss)
        cdef double z[LATE_REGRESSORS]
        self.gather_regressors(issue, z)
        self.correction.forget(1.0 / LINEAR_FORGET)
        regress_error(
            self.correction, z, y, issue.mixed + self.correction.score(z), weight, precision,
            self.likelihood,
        )
        cdef double limit = sqrt(LARGEST_MISS / precision)
        self.past[1], self.past[0] = self.past[0], miss
        self.past[2] = clipped(self.likelihood.miss(y, plain), limit)
        self.past[3] += 0.2 * (self.past[2] - self.past[3])
        self.past[4] += 0.03 * (self.past[2] - self.past[4])


def late_regressions(Store store, inputs, likelihood, min_window):
    """Return the regressions of the forecasts SLOW and FAST."""
    return [
        PlainRegression(store, name, inputs, likelihood, max(forget, 1 - 1 / min_window))
        for name, forget in (("slow", 0.998), ("fast", 0.98))
    ]


@functools.cache
def late_parts_bytes(inputs):
    cdef Store store = Store(INFINITY, "")
    cdef Combination combination = Combination(store, REAL_LABELS)
    prompt = store.footprint()
    combination.build_late_parts(store)
    late_regressions(store, inputs, REAL_LABELS, 1)
    return store.footprint() - prompt
