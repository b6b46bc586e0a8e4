# Seasonal forecasts, mixed with the model's own by the errors of what was really issued.

cdef enum:
    SEASONAL_FORECASTS = 1 + SMOOTHERS
    SEASONAL_PAST = 5
    SEASONAL_REGRESSORS = SEASONAL_FORECASTS + SEASONAL_PAST

cdef const double SEASONAL_PRIOR = 0.1


cdef struct SeasonIssue:
    double counts  # whether its phase had been seen
    double mixed, prediction
    double leads[SEASONAL_FORECASTS]  # the model's forecast and each filter's, minus `mixed`
    double past[SEASONAL_PAST]
    double limit  # of a regressor
    double last_leads[3]  # the model's forecast, `mixed` and that corrected, minus the prediction


cdef struct SeasonMoments:
    # The last two errors of the mixture, their means at two rates, and the label's last change.
    double past[SEASONAL_PAST]
    double last_label
    MeanSquare errors
    WeightMeans weights


@cython.final
cdef class Season:
    """ML-Poly mixes the forecasts, and a regression of that mixture's error corrects it.

    A second mixer starts from the model's own forecast, and takes of those two only what they earn.
    So a season that is not there costs little.
    """

    cdef Py_ssize_t horizon
    cdef HoltWinters filters
    cdef MLPoly mixer, last_mixer
    cdef Rls correction
    cdef SeasonMoments moments
    cdef double last_term  # a slow filter's, before the last label. It is NaN at a new phase.

    def __init__(self, Store store, season, str name):
        self.horizon, self.filters = 1, HoltWinters(store, name, season)
        start_ml_poly(&self.mixer, store, name, SEASONAL_FORECASTS)
        start_ml_poly(&self.last_mixer, store, f"{name}_last", 3)
        self.correction = Rls(store, name, SEASONAL_REGRESSORS, SEASONAL_PRIOR)
        store.keep(f"{name}_moments", <double*>&self.moments, sizeof(SeasonMoments) // 8)

    cdef inline void tune(self, double horizon) noexcept nogil:
        self.horizon = <Py_ssize_t>horizon
        self.correction.set_prior(SEASONAL_PRIOR / sqrt(horizon))

    cdef double issue(self, double own, SeasonIssue* issue) noexcept nogil:
        """Return the prediction, given the model's own."""
        cdef double z[SEASONAL_REGRESSORS]
        cdef int i
        if not self.filters.forecast(self.horizon, issue.leads + 1):
            memset(issue, 0, sizeof(SeasonIssue))
            return own
        issue.leads[0] = 0.0
        for i in range(1, SEASONAL_FORECASTS):
            issue.leads[i] -= own
        cdef double lead = scalar_dot(SEASONAL_FORECASTS, self.mixer.weights, issue.leads)
        for i in range(SEASONAL_FORECASTS):
            issue.leads[i] -= lead
        memcpy(issue.past, self.moments.past, sizeof(issue.past))
        issue.limit = LARGEST_REGRESSOR * sqrt(self.moments.errors.value)
        seasonal_regressors(issue, z)
        cdef double corrected = lead + self.correction.score(z)
        cdef const double* shares = self.last_mixer.weights
        cdef double taken = shares[1] * lead + shares[2] * corrected
        issue.last_leads[0], issue.last_leads[1] = -taken, lead - taken
        issue.last_leads[2] = corrected - taken
        issue.counts, issue.mixed, issue.prediction = True, own + lead, own + taken
        return issue.prediction

    cdef void learn(self, const SeasonIssue* issue, double y, double weight) noexcept nogil:
        cdef SeasonMoments* m = &self.moments
        cdef const Phase* phase = self.filters.phase(1)
        self.last_term = phase.terms[0] if phase.visits > 0 else NAN
        weight = relative_weight(&m.weights, weight)
        self.filters.learn(y, weight)
        m.past[4], m.last_label = y - m.last_label, y
        if not issue.counts:
            return
        cdef double z[SEASONAL_REGRESSORS]
        cdef double miss = resolved(y - issue.mixed, y)
        add_square(&m.errors, miss * miss)
        if not m.errors.value > 0:
            return
        cdef double precision = 1.0 / m.errors.value, pull = weight * precision
        update_ml_poly(&self.mixer, SEASONAL_FORECASTS, issue.leads, pull * miss)
        update_ml_poly(
            &self.last_mixer, 3, issue.last_leads, pull * resolved(y - issue.prediction, y)
        )
        seasonal_regressors(issue, z)
        self.correction.forget(1.0 / LINEAR_FORGET)
        regress_error(
            self.correction, z, y, issue.mixed + self.correction.score(z), weight, precision, REAL_LABELS
        )
        m.past[1], m.past[0] = m.past[0], clipped(miss, sqrt(LARGEST_MISS * m.errors.value))
        m.past[2] += 0.2 * (m.past[0] - m.past[2])
        m.past[3] += 0.03 * (m.past[0] - m.past[3])


cdef inline void seasonal_regressors(const SeasonIssue* issue, double* z) noexcept nogil:
    cdef int i
    for i in range(SEASONAL_FORECASTS):
        z[i] = larger(-issue.limit, smaller(issue.leads[i], issue.limit))
    for i in range(SEASONAL_PAST):
        z[<int>SEASONAL_FORECASTS + i] = larger(-issue.limit, smaller(issue.past[i], issue.limit))


@cython.final
cdef class Seasonal(Layer):
    """A season in each column of a model without features. Every row moves its phase on."""

    def __init__(self, Predictor inner, season):
        make_season = functools.partial(Season, inner.store, season)
        super().__init__(inner, "season", make_season, sizeof(SeasonIssue))
        self.play, self.counts_rows = self.predicted, True

    cdef int tune(self, double horizon) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(self.shape.outputs):
            (<Season>self.borrowed[j]).tune(horizon)
        return self.inner.tune(horizon)

    cdef int forecast(self, const double* x) except -1 nogil:
        self.inner.forecast(x)
        self.add_seasons(self.inner.play, <SeasonIssue*>self.issues)
        return 0

    cdef inline void add_seasons(self, const double* own, SeasonIssue* issues) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.shape.outputs):
            self.predicted[j] = (<Season>self.borrowed[j]).issue(own[j], issues + j)

    cdef void annotate(self, const Row* row, double* issues, double* loss) noexcept nogil:
        self.add_seasons(self.predicted, <SeasonIssue*>issues)
        if row.gaps == COMPLETE:
            loss[0] = squared_misses(self.shape.outputs, self.predicted, row.y)

    cdef void absorb(self, const Row* row, const double* issues) noexcept nogil:
        cdef const SeasonIssue* issued = <const SeasonIssue*>issues
        cdef Py_ssize_t j
        for j in range(self.shape.outputs):
            if teaches(row, j):
                (<Season>self.borrowed[j]).learn(issued + j, row.y[j], row.weight)
            else:
                (<Season>self.borrowed[j]).filters.pass_over()
