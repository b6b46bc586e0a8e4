# Prediction intervals: a forecast of the error's size, times quantiles of the error over that.

cdef enum:
    SIZE_MEANS = 5
    SIZE_REGRESSORS = 9

cdef double[SIZE_MEANS] SIZE_RATES = [1 / 32.0, 1 / 256.0, 1 / 2048.0, 0.25, 1.0]
cdef const double SIZE_PRIOR = 0.02, SIZE_FORGET = 0.9995
cdef const double LARGEST_SIZE = 10.0  # of an error as it is learned, in expected sizes
cdef const double FIRST_LABELS = 3.0  # An error made with fewer says nothing of later ones.
cdef const double NEGLIGIBLE_SIZE = 0.005  # A streak of such errors shows the means to be stale.


cdef struct BandIssue:
    double prediction
    double counts  # whether enough labels were known for its error to mean anything
    double is_bounded
    double base, scale  # which are 0 until there has been an error
    double widening  # for filled features and doubt. It is part of the scale, and not of the base.
    double regressors[SIZE_REGRESSORS]
    Edges edges


cdef struct ErrorSizes:
    double means[SIZE_MEANS]
    double count  # of errors other than 0
    double rows, last_label
    double gap  # the rows since that label
    double quiet_rows, quiet_total  # of the present streak of negligible errors


cdef inline bint add_size(ErrorSizes* sizes, double size) noexcept nogil:
    """Return whether the means were stale, and have started again."""
    cdef double is_quiet = one_if_less(size, NEGLIGIBLE_SIZE * sizes.means[0])
    cdef int j
    sizes.count += 1.0
    for j in range(SIZE_MEANS):
        sizes.means[j] = pooled(sizes.means[j], size, larger(SIZE_RATES[j], 1.0 / sizes.count))
    sizes.quiet_rows = is_quiet * (sizes.quiet_rows + 1.0)
    sizes.quiet_total = is_quiet * (sizes.quiet_total + size)
    if sizes.quiet_rows >= QUIET_STREAK:
        for j in range(SIZE_MEANS):
            sizes.means[j] = sizes.quiet_total / QUIET_STREAK
        sizes.count, sizes.quiet_rows, sizes.quiet_total = QUIET_STREAK, 0.0, 0.0
        return True
    return False


@cython.final
cdef class Band:
    """With a_j the means of |error| at five rates, the expected size is a_0 exp(w . c).

    The regressors c are 1, four logarithms of a_j / a_0, where the prediction lies among the
    labels, its distance from the last one, and the rows since that. w is fitted as in a gamma
    regression.
    """

    cdef double horizon, first_gap_coef
    cdef ErrorSizes sizes
    cdef LabelSpread labels
    cdef Rls rls
    cdef Quantiles quantiles
    cdef Py_ssize_t imputed  # how many features may be missing
    cdef Hole* holes

    def __init__(self, Store store, has_features, imputed, str name):
        self.horizon, self.imputed, self.holes = 1.0, imputed, <Hole*>store.doubles(2 * imputed)
        store.keep(f"{name}_holes", <double*>self.holes, 2 * imputed)
        self.rls = Rls(store, name, SIZE_REGRESSORS, SIZE_PRIOR)
        # A random walk's is 0.5. Features explain much of what a gap would otherwise hide.
        self.first_gap_coef = 0.1 if has_features else 0.5
        self.start_regression()
        start_quantiles(&self.quantiles)
        store.keep(f"{name}_sizes", <double*>&self.sizes, sizeof(ErrorSizes) // 8)
        store.keep(f"{name}_labels", <double*>&self.labels, sizeof(LabelSpread) // 8)
        store.keep(f"{name}_quantiles", <double*>&self.quantiles, sizeof(Quantiles) // 8)

    cdef inline void tune(self, double horizon) noexcept nogil:
        self.horizon = horizon
        self.rls.set_prior(SIZE_PRIOR / sqrt(horizon))

    cdef void start_regression(self) noexcept nogil:
        cdef vec* w = self.rls.coef
        self.rls.reset()
        w[1], w[2], w[3], w[8] = splat(0.3), splat(0.1), splat(0.2), splat(self.first_gap_coef)

    cdef void issue(
        self, const double* x, double prediction, double doubt, BandIssue* issue
    ) noexcept nogil:
        cdef const double* means = self.sizes.means
        cdef double* c = issue.regressors
        cdef double place = 0.0, spread = sqrt(self.labels.variance)
        if isnan(prediction) or not means[0] > 0:
            memset(issue, 0, sizeof(BandIssue))
            issue.prediction, issue.counts = prediction, self.labels.count >= FIRST_LABELS
            issue.is_bounded = self.sizes.rows >= SETTLED_ERRORS
            return
        issue.prediction, issue.counts, issue.is_bounded = prediction, True, True
        issue.base, issue.widening = means[0], widening(self.holes, x, self.imputed, doubt)
        if spread > 0:
            place = clipped(0.6 * (prediction - self.labels.mean) / spread, 1.5)
        c[0], c[5], c[6] = 1.0, place, fabs(place)
        c[1], c[2] = clipped(log(means[1] / means[0]), 1.0), clipped(log(means[2] / means[0]), 1.0)
        c[3], c[4] = log((means[3] / means[0] + 0.2) / 1.2), log((means[4] / means[0] + 0.2) / 1.2)
        c[7] = 0.5 * log(1.0 + smaller(fabs(prediction - self.sizes.last_label) / means[0], 30.0))
        c[8] = 0.0
        if self.sizes.gap > 0:
            # Over a gap the error's variance grows as a random walk's, up to that of the labels.
            spread = larger(0.8 * spread / means[0], 1.0)
            c[8] = log(smaller(1.0 + self.sizes.gap / self.horizon, spread * spread))
        # The mean of a few errors may be too small by chance, as Student's t allows for.
        cdef double margin = 1.0 + 2.0 * self.horizon / (self.sizes.count + self.horizon - 1.0)
        issue.scale = margin * issue.widening * self.expected_size(issue)
        nest_edges(&self.quantiles.edges, &issue.edges)

    cdef inline void pass_over(self) noexcept nogil:
        self.sizes.gap += 1.0

    cdef inline double expected_size(self, const BandIssue* issue) noexcept nogil:
        return issue.base * exp(clipped(self.rls.score(issue.regressors), 10.0))

    cdef void learn(self, const BandIssue* issue, const double* x, double y) noexcept nogil:
        cdef double error = resolved(y - issue.prediction, y), size = fabs(error)
        cdef double surprise, expected
        cdef const double* means = self.sizes.means
        add_label(&self.labels, y)
        self.sizes.last_label, self.sizes.gap = y, 0.0
        if not issue.counts:
            return
        self.sizes.rows += 1.0
        if issue.scale > 0:
            track_quantiles(&self.quantiles, &issue.edges, error / issue.scale, self.horizon)
        if size == 0:
            return
        if issue.scale > 0:
            expected, size = self.expected_size(issue), size / issue.widening
            surprise = smaller(size / expected, LARGEST_SIZE) - 1.0
            learn_holes(self.holes, x, self.imputed, surprise)
            self.rls.forget(1.0 / SIZE_FORGET)
            self.rls.absorb(issue.regressors, 1.0, surprise)
            size = smaller(size, LARGEST_SIZE * larger(expected, larger(means[0], means[3])))
        if add_size(&self.sizes, size):
            self.start_regression()


cdef void report_band(const BandIssue* issue, double level, double y, Report* out) noexcept nogil:
    """`y` is NaN if there is no label."""
    cdef double error = y - issue.prediction, log_tail = log(0.5 * (1.0 - level))
    if isnan(issue.prediction):
        out.low = out.high = out.scale = NAN
    elif not issue.is_bounded:
        out.low, out.high, out.scale, out.p_value = -INFINITY, INFINITY, INFINITY, 1.0
    else:
        out.low = issue.prediction - issue.scale * quantile_of(&issue.edges, LOWER, log_tail)
        out.high = issue.prediction + issue.scale * quantile_of(&issue.edges, UPPER, log_tail)
        # Errors as small as rounding are not learned, so they must not fall outside.
        out.low -= RESOLUTION * fabs(out.low)
        out.high += RESOLUTION * fabs(out.high)
        out.scale, out.p_value = issue.scale, resolved(error, y) == 0
        if issue.scale > 0 and not isnan(error):
            out.p_value = two_tails_of(&issue.edges, resolved(error, y) / issue.scale)
    if isnan(error):
        out.p_value = NAN


@cython.final
cdef class Intervals(Layer):
    """A band about each output. It never moves a prediction."""

    cdef ReadyRound regressor  # the mixer, if its doubt about a row widens the band; or None

    def __init__(self, Predictor inner, Mixer mixer, imputed):
        """`imputed` is the number of features if `inner` fills missing ones, and otherwise 0."""
        make_band = functools.partial(Band, inner.store, inner.shape.inputs > 0, imputed)
        super().__init__(inner, "band", make_band, sizeof(BandIssue))
        self.has_intervals = True
        if type(mixer) is ReadyRound and mixer.has_covariance:
            self.regressor = mixer
            self.regressor.finds_doubt = True

    cdef int tune(self, double horizon) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(self.shape.outputs):
            (<Band>self.borrowed[j]).tune(horizon)
        return self.inner.tune(horizon)

    cdef void report(self, const Row* row, const double* prediction) noexcept nogil:
        self.issue_bands(row, prediction, <BandIssue*>self.issues)

    cdef void annotate(self, const Row* row, double* issues, double* loss) noexcept nogil:
        self.issue_bands(row, self.predicted, <BandIssue*>issues)

    cdef void issue_bands(
        self, const Row* row, const double* prediction, BandIssue* issues
    ) noexcept nogil:
        cdef double doubt = 0.0 if self.regressor is None else self.regressor.doubt
        cdef Py_ssize_t j
        for j in range(self.shape.outputs):
            (<Band>self.borrowed[j]).issue(row.x, prediction[j], doubt, issues + j)
            if row.reports != NULL:
                report_band(
                    issues + j, row.level, NAN if row.y == NULL else row.y[j], row.reports + j
                )

    cdef void absorb(self, const Row* row, const double* issues) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.shape.outputs):
            if teaches(row, j):
                (<Band>self.borrowed[j]).learn(<const BandIssue*>issues + j, row.x, row.y[j])
            else:
                (<Band>self.borrowed[j]).pass_over()
