# Seasonal forecasts, mixed with the model's own by the errors of what was really issued.

cdef enum:
    SEASONAL_FORECASTS = 9  # the model's, and those of the first filters
    SEASONAL_PAST = 5
    SEASONAL_REGRESSORS = SEASONAL_FORECASTS + SEASONAL_PAST + 2  # and two filters of logarithms
    CHOICES = 4  # the filters' mean, the model's forecast, `mixed`, and that corrected

cdef const double SEASONAL_PRIOR = 0.1


cdef struct SeasonIssue:
    double counts  # whether enough labels were known for its error to mean anything
    double mixed, prediction
    double leads[SEASONAL_REGRESSORS]  # forecasts minus `mixed`, and the past
    double limit  # of a regressor
    double last_leads[CHOICES]  # each minus the prediction


cdef struct SeasonMoments:
    # The last two errors of the mixture, their means at two rates, and the label's last change.
    double past[SEASONAL_PAST]
    double last_label
    MeanSquare errors
    MeanSquare weights


@cython.final
cdef class Season:
    """ML-Poly mixes the forecasts, and a regression of that mixture's error corrects it.

    Both need many errors. So a last mixer starts from the filters' mean, which needs none.
    """

    cdef Py_ssize_t horizon
    cdef HoltWinters filters
    cdef MLPoly mixer, last_mixer
    cdef Rls correction
    cdef SeasonMoments moments
    cdef double guess  # at the standard deviation of the last issue's error, or NaN
    cdef double last_term  # a slow filter's, before the last label. It is NaN at a new phase.

    def __init__(self, Store store, season, str name):
        self.horizon, self.filters = 1, HoltWinters(store, name, season)
        start_ml_poly(&self.mixer, store, name, SEASONAL_FORECASTS)
        start_ml_poly(&self.last_mixer, store, f"{name}_last", CHOICES)
        self.last_mixer.regrets[1] = 0.0
        self.correction = Rls(store, name, SEASONAL_REGRESSORS, SEASONAL_PRIOR)
        store.keep(f"{name}_moments", <double*>&self.moments, sizeof(SeasonMoments) // 8)

    cdef inline void tune(self, double horizon) noexcept nogil:
        self.horizon = <Py_ssize_t>horizon
        self.correction.set_prior(SEASONAL_PRIOR / sqrt(horizon))

    cdef double issue(self, double own, SeasonIssue* issue) noexcept nogil:
        """Return the prediction, given the model's own."""
        cdef double z[SEASONAL_REGRESSORS]
        cdef double each[SMOOTHERS]
        cdef const Courses* c = &self.filters.courses
        cdef double* choices = issue.last_leads
        cdef int i
        if self.filters.phase(self.horizon).visits == 0:
            memset(issue, 0, sizeof(SeasonIssue))
            self.guess = NAN
            return signed_as(&c.labels, own)
        # A few pairs of labels a season apart can agree by chance. The error walks by one step a
        # season, or faster if the filters without a season say so, and its drift is an estimate.
        cdef double h = self.horizon, m = self.filters.season, pairs = larger(c.rows - m, 1.0)
        cdef double pace = scalar_dot(3, c.shares + <int>SEASONLESS, LEVEL_GAINS + <int>SEASONLESS)
        cdef double steps = (h - 1.0) * larger(pace, 1.0 / m) + h * h / (m * larger(pairs, 0.5 * m))
        self.guess = sqrt((c.errors.value + c.worst / (pairs * pairs)) * (1.0 + steps))
        choices[0] = self.filters.forecast(self.horizon, each)
        if larger(c.rows, c.due) < self.filters.opening:  # Only a refit undoes a wild start.
            own = choices[0] + clipped(own - choices[0], LARGEST_GAP * self.guess)
        choices[1] = issue.leads[0] = own
        memcpy(issue.leads + 1, each, (SEASONAL_FORECASTS - 1) * sizeof(double))
        choices[2] = issue.mixed = mix_about(&self.mixer, SEASONAL_FORECASTS, issue.leads)
        memcpy(issue.leads + SEASONAL_FORECASTS, self.moments.past, sizeof(self.moments.past))
        for i in range(2):
            issue.leads[<int>SEASONAL_REGRESSORS - 2 + i] = each[<int>ADDITIVE + i] - issue.mixed
        issue.counts = c.rows > m + FIRST_LABELS
        issue.limit = LARGEST_REGRESSOR * sqrt(self.moments.errors.value)
        choices[3] = self.corrected(issue, z)
        issue.prediction = mix_about(&self.last_mixer, CHOICES, choices)
        return signed_as(&c.labels, issue.prediction)

    cdef inline double corrected(self, const SeasonIssue* issue, double* z) noexcept nogil:
        """Write the regressors too."""
        cdef int i
        for i in range(SEASONAL_REGRESSORS):
            z[i] = larger(-issue.limit, smaller(issue.leads[i], issue.limit))
        return issue.mixed + self.correction.score(z)

    cdef void learn(self, const SeasonIssue* issue, double y, double weight) noexcept nogil:
        cdef SeasonMoments* m = &self.moments
        cdef const Phase* phase = self.filters.phase(1)
        cdef double z[SEASONAL_REGRESSORS]
        cdef double miss = resolved(y - issue.mixed, y)
        # Between rare sales the errors are tiny, and a scale from them would make sales outliers.
        cdef bint is_repeat = y == m.last_label
        # A lone phase's term is only a part of the level.
        self.last_term = phase.terms[0] * (self.filters.season > 1) if phase.visits > 0 else NAN
        weight = relative_weight(&m.weights, weight)
        cdef bint is_outlier = self.filters.learn(y, smaller(weight, 1.0), is_repeat)
        m.past[4], m.last_label = y - m.last_label, y
        if is_outlier or not issue.counts:
            return
        add_square(&m.errors, 0.0 if is_repeat else miss * miss)
        if not m.errors.value > 0:
            return
        cdef double precision = 1.0 / m.errors.value, pull = weight * precision
        update_ml_poly(&self.mixer, SEASONAL_FORECASTS, issue.leads, pull * miss)
        pull *= resolved(y - issue.prediction, y)
        update_ml_poly(&self.last_mixer, CHOICES, issue.last_leads, pull)
        self.correction.forget(1.0 / LINEAR_FORGET)
        cdef double score = self.corrected(issue, z)
        regress_error(self.correction, z, y, score, weight, precision, REAL_LABELS)
        m.past[1], m.past[0] = m.past[0], clipped(miss, sqrt(LARGEST_MISS * m.errors.value))
        m.past[2] += 0.2 * (m.past[0] - m.past[2])
        m.past[3] += 0.03 * (m.past[0] - m.past[3])


cdef inline double mix_about(const MLPoly* mixer, int count, double* forecasts) noexcept nogil:
    """Return the forecasts' weighted mean, and leave each one's lead over it."""
    cdef double mean = scalar_dot(count, mixer.weights, forecasts)
    cdef int i
    for i in range(count):
        forecasts[i] -= mean
    return mean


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
