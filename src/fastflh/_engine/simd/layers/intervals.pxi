# Prediction intervals: a forecast of the error's size, times quantiles of the error over that.

cdef enum:
    SIZE_MEANS = 5
    SIZE_REGRESSORS = 9

cdef double[SIZE_MEANS] SIZE_RATES = [1 / 32.0, 1 / 256.0, 1 / 2048.0, 0.25, 1.0]
cdef const double SIZE_PRIOR = 0.02, SIZE_FORGET = 0.9995
cdef const double LARGEST_SIZE = 10.0  # of an error as it is learned, in expected sizes
cdef const double MEAN_SIZE = 0.8  # of a Gaussian error, in standard deviations
# A guess at the size has this share beside the first error, and none beside this many.
cdef const double GUESS_SHARE = 0.7, GUESS_ERRORS = 40.0


cdef struct BandIssue:
    double prediction
    double stage  # 0 while labels are too few, then 1, and 2 for a forecast that knows its season
    double sign  # of a series whose labels have had only one, or else 0
    double base, scale  # The base is 0 until there has been an error.
    double widening  # for filled features and doubt. It is part of the scale, and not of the base.
    double regressors[SIZE_REGRESSORS]
    Edges edges


cdef struct ErrorSizes:
    double means[SIZE_MEANS]
    double count  # of errors other than 0
    double rows, last_label
    double gap  # the rows since that label
    double stage  # Errors of an earlier one are forgotten.
    MeanSquare squares


@cython.final
cdef class Band:
    """With a_j the means of |error| at five rates, the expected size is a_0 exp(w . c).

    The regressors c are 1, four logarithms of a_j / a_0, where the prediction lies among the
    labels, its distance from the last one, and the rows since that. w is fitted as in a gamma
    regression.
    """

    cdef bint is_series  # Features can rightly lead to a sign that no label has had.
    cdef double horizon
    cdef ErrorSizes sizes
    cdef LabelSpread labels
    cdef Rls rls
    cdef Quantiles quantiles
    cdef Py_ssize_t imputed  # how many features may be missing
    cdef Hole* holes

    def __init__(self, Store store, has_features, imputed, str name):
        self.horizon, self.imputed, self.holes = 1.0, imputed, <Hole*>store.doubles(2 * imputed)
        store.keep(f"{name}_holes", <double*>self.holes, 2 * imputed)
        self.is_series, self.rls = not has_features, Rls(store, name, SIZE_REGRESSORS, SIZE_PRIOR)
        # A random walk's last is 0.5. Features explain much of what a gap would otherwise hide.
        for j, first in (1, 0.3), (2, 0.1), (3, 0.2), (8, 0.1 if has_features else 0.5):
            self.rls.coef[j] = splat(first)
        borrowed_array(<double*>&self.quantiles.edges, 2 * KNOTS)[:] = 2 * FIRST_EDGES
        store.keep(f"{name}_sizes", <double*>&self.sizes, sizeof(ErrorSizes) // 8)
        store.keep(f"{name}_labels", <double*>&self.labels, sizeof(LabelSpread) // 8)
        store.keep(f"{name}_quantiles", <double*>&self.quantiles, sizeof(Quantiles) // 8)

    cdef inline void tune(self, double horizon) noexcept nogil:
        self.horizon = horizon
        self.rls.set_prior(SIZE_PRIOR / sqrt(horizon))

    cdef void issue(
        self, const double* x, double prediction, double doubt, double guess, BandIssue* issue
    ) noexcept nogil:
        """`guess` is a season's at the error's standard deviation, or NaN."""
        cdef const double* means = self.sizes.means
        cdef double* c = issue.regressors
        cdef double place = 0.0, spread = sqrt(self.labels.variance), n = self.labels.count, size
        memset(issue, 0, sizeof(BandIssue))
        issue.prediction = prediction
        if isnan(prediction) or n < FIRST_LABELS:
            return
        issue.stage = 1.0 if isnan(guess) else 2.0
        issue.sign = self.is_series * ((self.labels.low >= 0) - (self.labels.high <= 0))
        issue.widening = widening(self.holes, x, self.imputed, doubt)
        nest_edges(&self.quantiles.edges, &issue.edges)
        if isnan(guess):  # A random walk's n labels have n / 6 times the variance of a step.
            guess = spread * sqrt((n + 6.0 * self.horizon) / (n - 2.0))
        if not means[0] > 0 or issue.stage > self.sizes.stage:
            issue.scale = MEAN_SIZE * issue.widening * guess
            return
        if spread > 0:
            place = clipped(0.6 * (prediction - self.labels.mean) / spread, 1.5)
        issue.base, c[0], c[5], c[6] = means[0], 1.0, place, fabs(place)
        c[1], c[2] = clipped(log(means[1] / means[0]), 1.0), clipped(log(means[2] / means[0]), 1.0)
        c[3], c[4] = log((means[3] / means[0] + 0.2) / 1.2), log((means[4] / means[0] + 0.2) / 1.2)
        c[7] = 0.5 * log(1.0 + smaller(fabs(prediction - self.sizes.last_label) / means[0], 30.0))
        if self.sizes.gap > 0:
            # Over a gap the error's variance grows as a random walk's, up to that of the labels.
            spread = larger(MEAN_SIZE * spread / means[0], 1.0)
            c[8] = log(smaller(1.0 + self.sizes.gap / self.horizon, spread * spread))
        # The mean of a few errors may be too small by chance, as Student's t allows for.
        size = 1.0 + 2.0 * self.horizon / (self.sizes.count + self.horizon - 1.0)
        size *= self.expected_size(issue)
        cdef double share = GUESS_SHARE * (1.0 - self.sizes.rows / GUESS_ERRORS)
        if share > 0 and guess > 0:
            size *= exp(share * log(MEAN_SIZE * guess / size))
        issue.scale = issue.widening * size

    cdef inline double expected_size(self, const BandIssue* issue) noexcept nogil:
        return issue.base * exp(clipped(self.rls.score(issue.regressors), 10.0))

    cdef void learn(self, const BandIssue* issue, const double* x, double y) noexcept nogil:
        cdef double error = resolved(y - issue.prediction, y), size = fabs(error)
        cdef double surprise, expected, rate
        cdef ErrorSizes* sizes = &self.sizes
        cdef double* means = sizes.means
        cdef int j
        if issue.stage > sizes.stage:
            memset(sizes, 0, sizeof(ErrorSizes))
        add_label(&self.labels, y)
        sizes.last_label, sizes.gap, sizes.stage = y, 0.0, larger(sizes.stage, issue.stage)
        sizes.rows += issue.stage > 0
        if issue.scale > 0:
            track_quantiles(&self.quantiles, &issue.edges, error / issue.scale, self.horizon)
        if size == 0 or issue.stage == 0:
            return
        if issue.base > 0:
            expected, size = self.expected_size(issue), size / issue.widening
            surprise = smaller(size / expected, LARGEST_SIZE) - 1.0
            learn_holes(self.holes, x, self.imputed, surprise)
            self.rls.forget(1.0 / SIZE_FORGET)
            self.rls.absorb(issue.regressors, 1.0, surprise)
            size = smaller(size, LARGEST_SIZE * larger(expected, larger(means[0], means[3])))
        sizes.count += 1.0
        add_square(&sizes.squares, size * size)
        # 2.5^2 = 200 / 32, so a_0 passes this only if the squares were stale or capped an outlier.
        cdef double ceiling = 2.5 * sqrt(sizes.squares.value), least_rate = 1.0 / sizes.count
        for j in range(SIZE_MEANS):
            rate = larger(SIZE_RATES[j], least_rate)
            means[j] = (1.0 - rate) * smaller(means[j], ceiling) + rate * size


cdef void report_band(const BandIssue* issue, double level, double y, Report* out) noexcept nogil:
    """`y` is NaN if there is no label."""
    cdef double error = y - issue.prediction, log_tail = log(0.5 * (1.0 - level)), low, high
    if isnan(issue.prediction):
        out.low = out.high = out.scale = NAN
    elif issue.stage == 0:
        out.low, out.high, out.scale, out.p_value = -INFINITY, INFINITY, INFINITY, 1.0
    else:
        low = issue.prediction - issue.scale * quantile_of(&issue.edges, LOWER, log_tail)
        high = issue.prediction + issue.scale * quantile_of(&issue.edges, UPPER, log_tail)
        # Errors as small as rounding are not learned, so they must not fall outside.
        out.low = 0.0 if issue.sign * low < 0 else low - RESOLUTION * fabs(low)
        out.high = 0.0 if issue.sign * high < 0 else high + RESOLUTION * fabs(high)
        out.scale, out.p_value = issue.scale, resolved(error, y) == 0
        if issue.scale > 0 and not isnan(error):
            out.p_value = two_tails_of(&issue.edges, resolved(error, y) / issue.scale)
    if isnan(error):
        out.p_value = NAN


@cython.final
cdef class Intervals(Layer):
    """A band about each output. It never moves a prediction."""

    cdef ReadyRound regressor  # the mixer, if its doubt about a row widens the band; or None
    cdef Seasonal seasonal  # or None

    def __init__(self, Predictor inner, Mixer mixer, imputed, Seasonal seasonal):
        """`imputed` is the number of features if `inner` fills missing ones, and otherwise 0."""
        make_band = functools.partial(Band, inner.store, inner.shape.inputs > 0, imputed)
        super().__init__(inner, "band", make_band, sizeof(BandIssue))
        self.has_intervals, self.seasonal = True, seasonal
        if type(mixer) is ReadyRound and mixer.has_covariance:
            self.regressor = mixer
            self.regressor.finds_doubt = True

    cdef int tune(self, double horizon) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(self.shape.outputs):
            (<Band>self.borrowed[j]).tune(horizon)
        return self.inner.tune(horizon)

    cdef void report(self, const Row* row, const double* prediction) noexcept nogil:
        copy_few(self.shape.outputs, prediction, self.predicted)
        self.annotate(row, self.issues, NULL)

    cdef void annotate(self, const Row* row, double* issues, double* loss) noexcept nogil:
        cdef double doubt = 0.0 if self.regressor is None else self.regressor.doubt, guess = NAN
        cdef BandIssue* issued = <BandIssue*>issues
        cdef Py_ssize_t j
        for j in range(self.shape.outputs):
            if self.seasonal is not None:
                guess = (<Season>self.seasonal.borrowed[j]).guess
            (<Band>self.borrowed[j]).issue(row.x, self.predicted[j], doubt, guess, issued + j)
            if row.reports != NULL:
                report_band(issued + j, row.level, row.y[j] if row.y else NAN, row.reports + j)

    cdef void absorb(self, const Row* row, const double* issues) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.shape.outputs):
            if teaches(row, j):
                (<Band>self.borrowed[j]).learn(<const BandIssue*>issues + j, row.x, row.y[j])
            else:
                (<Band>self.borrowed[j]).sizes.gap = (<Band>self.borrowed[j]).sizes.gap + 1.0
