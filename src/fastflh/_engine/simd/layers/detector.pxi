# Alarms for a change in the relation between x and y. A regression on x, time and the last row is
# fitted to the segment since the last alarm. While it holds, its innovations have mean 0, however
# persistent the noise. docs/method.md derives the tests on them: a likelihood ratio for a step of
# the level (Willsky and Jones 1976), and Page's CUSUM for the slopes.

cdef const double HUBER_LIMIT = 2.0, SCORE_LIMIT = 1.5, OUTLIER_LIMIT = 4.0  # standard deviations
cdef double[4] STAKES = [0.62, -0.62, 0.33, -0.33]  # for large changes, and for small ones
cdef const double SLOPE_ODDS = 50.0, LEVEL_ODDS = 20.0  # for each label so far
cdef const double STEP_MARGIN = 3.5, TRENDING_MARGIN = 10.0  # by which a step must beat a trend
cdef const int ONSETS = 12, WARM_UP_ROWS = 15, BASELINE_ROWS = 8, JUMP_ROWS = 10
cdef const double WILD_SURPRISE = 5.0  # three outliers' worth


cdef struct Slope:
    double origin, mean, spread  # the input's first value; its whitened mean and mean deviation
    double[4] wealths, starts
    double recent, bias  # its score's means: over 50 rows, and lasting, as a curved relation gives


cdef struct Onset:
    double start, score, information, evidence  # for a step of the level; the last is a chi-square
    double absorbed[1]  # and so on: what a step of 1 there would have added to each coefficient


cdef struct Segment:
    double rows, time, origin, last_label  # Time also counts the rows that were passed over.
    double noise, errors, dispersion  # the variance, its rows, and the recent mean of z^2
    double surprise, surprise_start  # a CUSUM of |z| - 2, and when it left 0
    double jump, jump_start, jump_rows  # a far miss, and the rows that it has lasted, or 0
    double bend, bend_information  # the score for a term in time squared
    double labels, record  # These and the weights outlast it. The record is the largest recent |z|.
    MeanSquare weights


@cython.final
cdef class Detector:
    """Watches one series of labels. It sees nothing of the model that predicts them."""

    cdef Py_ssize_t inputs, warm_up, lag, trend, width  # two places in `row`; an Onset's numbers
    cdef Likelihood likelihood
    cdef FeatureScales scales
    cdef Rls rls
    cdef double* row  # 1, x, the last x, the last y, the rows between, and time; less their origins
    cdef Slope* slopes  # each input's, and then their recent direction's
    cdef double* onsets  # the latest first
    cdef Segment segment
    cdef double margin, score, information  # the last two are this row's, for the level

    def __init__(self, Store store, inputs, Likelihood likelihood, has_trend, str name):
        size, numbers = 2 * inputs + 4, (inputs + 1) * sizeof(Slope) // 8
        self.inputs, self.warm_up = inputs, 2 * inputs + WARM_UP_ROWS
        self.lag, self.trend, self.width = size - 3, size - 1, size + 4
        self.likelihood, self.margin = likelihood, TRENDING_MARGIN if has_trend else STEP_MARGIN
        self.scales = FeatureScales(store, name, inputs)
        self.rls = Rls(store, name, size, 0.0 if likelihood.of_classes else FLAT_PRIOR)
        self.rls.priors[0], self.slopes = 10.0, <Slope*>store.doubles(numbers)
        self.row, self.onsets = store.doubles(size), store.doubles(ONSETS * self.width)
        store.keep(f"{name}_row", self.row, size)
        store.keep(f"{name}_priors", self.rls.priors, self.lag + 1)
        store.keep(f"{name}_slopes", <double*>self.slopes, numbers)
        store.keep(f"{name}_onsets", self.onsets, ONSETS * self.width)
        store.keep(f"{name}_segment", <double*>&self.segment, sizeof(Segment) // 8)

    cdef double observe(self, const double* x, double y, double weight) noexcept nogil:
        """Return 0, or the age in rows of the change that this row reveals: 1 if it began here."""
        cdef Segment* segment = &self.segment
        cdef double* row = self.row
        cdef Py_ssize_t j
        segment.time += 1.0
        if isnan(y) or not self.admit(x):
            return 0.0
        # A weight may be a volume, which says nothing of noise. So only a negligible one counts.
        weight = smaller(100.0 * relative_weight(&segment.weights, weight), 1.0)
        segment.labels += 1.0
        if segment.rows == 0:
            self.restart(x, y)
            return 0.0
        for j in range(self.inputs):
            row[1 + j], row[1 + j + self.inputs] = x[j] - self.slopes[j].origin, row[1 + j]
        row[self.trend - 1], row[self.trend] = segment.time - row[self.trend] - 1.0, segment.time
        segment.rows += 1.0
        rho = 0.0 if self.likelihood.of_classes else clipped(self.rls.at(self.lag), 1.0)
        z = self.fit_class(y, weight) if self.likelihood.of_classes else self.fit(y, weight, rho)
        if segment.rows <= self.warm_up:
            return 0.0
        if segment.surprise == 0:
            segment.surprise_start = segment.time
        segment.surprise += smaller(fabs(z), OUTLIER_LIMIT) - 2.0
        segment.surprise = larger(0.0, smaller(segment.surprise, 2.0 * WILD_SURPRISE))
        # The bars rise with the tests and the labels, so that a short series can raise an alarm.
        odds = (1 + 4 * self.inputs) * smaller(segment.labels, 5000.0)
        start = larger(self.test_level(rho, odds), self.test_slopes(z, rho, odds))
        if segment.jump_rows >= JUMP_ROWS:
            start = segment.jump_start
        elif start > 0 and segment.surprise > WILD_SURPRISE:
            start = segment.surprise_start
        # Beside a far smaller noise, the fit's own error would look like a change.
        if start > 0 or segment.dispersion < 0.1:
            segment.rows = 0.0
        # A change from the outset shows a bad first fit.
        return segment.time - start + 1.0 if start >= self.warm_up + BASELINE_ROWS else 0.0

    cdef inline void introduce(self, Py_ssize_t j, double variance) noexcept nogil:
        """Free a coefficient that is still fixed, if its column has a variance."""
        if self.rls.priors[j] == 0 and variance > 0:
            self.rls.priors[j] = self.likelihood.slope_prior / variance
            introduce_column(self.rls.factors, 0, j, 0.0, self.rls.priors[j])

    cdef inline bint admit(self, const double* x) noexcept nogil:
        """Take x into the columns' scales, and return whether it is free of outliers."""
        cdef const Scale* columns = self.scales.columns
        cdef bint is_outlier = False
        cdef Py_ssize_t j
        self.scales.bound(x)
        for j in range(self.inputs):
            if self.scales.has_new_scale(j):
                self.scales.rescale(j)
            is_outlier |= self.scales.is_far(j)
            self.introduce(1 + j, columns[j].variance)
            self.introduce(1 + j + self.inputs, columns[j].variance)
        # A prior that was set at a far larger scale would hold its coefficient at 0.
        for j in range(self.inputs if self.scales.learn() else 0):
            if 0 < 1e4 * self.rls.priors[1 + j] * columns[j].variance < self.likelihood.slope_prior:
                self.segment.rows = 0.0
        return not is_outlier

    cdef void restart(self, const double* x, double y) noexcept nogil:
        cdef Py_ssize_t j
        memset(&self.segment, 0, <char*>&self.segment.labels - <char*>&self.segment)
        memset(self.row, 0, self.rls.size * sizeof(double))
        memset(self.onsets, 0, ONSETS * self.width * sizeof(double))
        memset(self.rls.priors + 1, 0, self.lag * sizeof(double))
        self.rls.reset()
        self.segment.origin = self.segment.last_label = y
        self.segment.rows = self.segment.dispersion = self.row[0] = 1.0
        for j in range(self.inputs + 1):
            memset(self.slopes + j, 0, sizeof(Slope) - sizeof(double))  # The bias is kept.
            self.slopes[j].origin = x[j] if j < self.inputs else 0.0

    cdef inline double fit(self, double y, double weight, double rho) noexcept nogil:
        """Take a step of Huber's regression, and return the standardised innovation z."""
        cdef Segment* segment = &self.segment
        cdef double fit = self.rls.score(self.row), h = self.rls.leverage(self.row)
        cdef double miss = y - segment.origin - fit, change = y - segment.last_label
        cdef double own = 1.0 / weight + rho * rho * self.row[self.trend - 1], variance = own + h
        cdef double sd = sqrt(segment.noise * variance) + 1e-12 * fabs(segment.origin + fit) + 1e-50
        if segment.noise == 0:
            sd += 0.01 * fabs(miss) if segment.rows > self.warm_up else INFINITY
        cdef double z = miss / sd, bounded = clipped(z, HUBER_LIMIT)
        # A repeated label says nothing of scale, and nor does a row that the flat prior explains.
        if change != 0 and h < 1e3:
            # The second term hides the prior's bias where there is no noise.
            square = miss * miss / variance + 1e-8 * change * change
            square = smaller(square, squared(OUTLIER_LIMIT * sd) / variance)
            segment.errors = smaller(segment.errors + 1.0, MOMENTS_MEMORY)
            segment.noise += (square - segment.noise) / segment.errors
        if segment.rows > self.warm_up:
            segment.dispersion += (change != 0) * (bounded * bounded - segment.dispersion) / 25.0
            self.watch_jump(miss, fabs(z))
        self.score, self.information = bounded / sqrt(variance), 1.0 / variance
        # A jump stays out of the fit and the lag, or a walk would take it for one of its moves.
        weight = 0.0 if segment.jump_rows else HUBER_LIMIT / larger(fabs(z), HUBER_LIMIT) / own
        self.learn(y, fit if segment.jump_rows else y - segment.origin, weight, weight * miss, h)
        return z

    cdef inline void watch_jump(self, double miss, double size) noexcept nogil:
        """Count the rows that repeat a miss far beyond the record, which heavy tails raise."""
        cdef Segment* segment = &self.segment
        if segment.jump_rows and fabs(miss - segment.jump) < 0.5 * fabs(segment.jump):
            segment.jump_rows += 1.0
        elif size > 3.5 * larger(segment.record, 2.5) and segment.surprise <= WILD_SURPRISE:
            segment.jump, segment.jump_start, segment.jump_rows = miss, segment.time, 1.0
        else:
            segment.jump_rows = 0.0
            segment.record = larger(0.999 * segment.record, smaller(size, 5.0))

    cdef inline double fit_class(self, double y, double weight) noexcept nogil:
        """Take a Newton step of logistic regression, and return the innovation of y - p."""
        cdef double score = self.rls.score(self.row), miss = y - sigmoid(score)
        cdef double curvature = CLASSES.curvature(miss, score), h = self.rls.leverage(self.row)
        cdef double share = weight / (1.0 + weight * curvature * h)
        self.score, self.information = share * miss, share * curvature
        self.learn(y, y - self.segment.origin, weight * curvature, weight * miss, h)
        return SCORE_LIMIT * clipped(miss * sqrt(share), 1.0)

    cdef void learn(self, double y, double lag, double c, double step, double h) noexcept nogil:
        """Update the regression, and with the same gain, each onset's regression of a step."""
        cdef const double* gain = <double*>self.rls.factors.gain()
        cdef Py_ssize_t j, k
        self.rls.update(c, step)
        if self.segment.rows > self.warm_up:
            self.add_onset()
        for k in range(ONSETS):
            onset = self.onset(k)
            unexplained = 1.0 if onset.start else 0.0
            for j in range(self.rls.size):
                unexplained -= onset.absorbed[j] * self.row[j]
            for j in range(self.rls.size):
                onset.absorbed[j] += c / (1.0 + c * h) * unexplained * gain[j]
            onset.score += unexplained * self.score
            onset.information += unexplained * unexplained * self.information
        self.segment.last_label, self.row[self.lag] = y, lag
        self.introduce(self.lag, squared(resolved(y - self.segment.origin, y)))

    cdef inline Onset* onset(self, Py_ssize_t k) noexcept nogil:
        return <Onset*>(self.onsets + k * self.width)

    cdef inline void add_onset(self) noexcept nogil:
        """Two neighbours meet, half as often at each later place, and the likelier stays."""
        cdef Py_ssize_t k = min(2 + trailing_zeros(<long long>self.segment.rows), ONSETS - 2)
        for k in range(k + (self.onset(k).evidence >= self.onset(k + 1).evidence), 0, -1):
            memcpy(self.onset(k), self.onset(k - 1), self.width * sizeof(double))
        memset(self.onsets, 0, self.width * sizeof(double))
        self.onset(0).start = self.segment.time

    cdef inline double test_level(self, double rho, double odds) noexcept nogil:
        """Return the likeliest onset if it is decisive, 1 if a bend is, and otherwise 0."""
        cdef Segment* segment = &self.segment
        # A random walk wanders as a level that steps does, so its bar is higher.
        cdef double bar = 2.0 * log(LEVEL_ODDS * odds) + 70.0 * larger(rho - 0.9, 0.0)
        cdef double scale = larger(segment.dispersion, 1.0), best = bar * scale, start = 0.0
        cdef double root = 1.0 / sqrt((<double*>self.rls.factors.diagonal)[self.trend] + 1e-100)
        cdef double t = self.rls.at(self.trend) * root / sqrt(segment.noise + 1e-100)
        cdef double handicap = larger(0.0, t * t - (bar - self.margin) * scale)
        cdef Py_ssize_t k
        for k in range(ONSETS):
            # With the trend held at 0, a step gets back the part that the trend took.
            onset = self.onset(k)
            taken, information = onset.absorbed[self.trend] * root, onset.information + 1.5
            flat = squared(onset.score + taken * t) / (information + taken * taken)
            onset.evidence = larger(squared(onset.score) / information, flat - handicap)
            if onset.evidence > best:
                best, start = onset.evidence, onset.start
        segment.bend += squared(segment.time) * self.score
        segment.bend_information += squared(squared(segment.time)) * self.information
        bend = squared(segment.bend) / (segment.bend_information + 1e-100)
        return start if best > bend or segment.surprise > WILD_SURPRISE else bend > 2 * bar * scale

    cdef inline double test_slopes(self, double z, double rho, double odds) noexcept nogil:
        """Bet on each score, and return the latest start of a bet that has won, or 0."""
        cdef double rate = 1.0 / smaller(self.segment.rows - self.warm_up, MOMENTS_MEMORY)
        cdef double along = 0.0, length = 1e-100, start = 0.0
        cdef Py_ssize_t j, k
        for j in range(self.inputs + (self.inputs > 0)):
            slope = self.slopes + j
            if j < self.inputs:
                deviation = self.row[1 + j] - rho * self.row[1 + j + self.inputs] - slope.mean
                slope.mean += rate * deviation
                slope.spread += rate * (fabs(deviation) - slope.spread)
                score = clipped(z, HUBER_LIMIT) * deviation / (1.25 * slope.spread + 1e-100)
                along, length = along + slope.recent * score, length + squared(slope.recent)
            else:  # A change in many slopes is faint in each score, and plain in this sum.
                score = along / sqrt(length)
            score = clipped(score, SCORE_LIMIT) - slope.bias
            slope.bias += score / (self.segment.rows + 300.0)
            slope.recent += (score - slope.recent) / 50.0
            for k in range(4):
                if slope.wealths[k] < 1:
                    slope.wealths[k], slope.starts[k] = 1.0, self.segment.time
                slope.wealths[k] *= 0.998 + STAKES[k] * score  # An idle bet loses its old start.
                if slope.wealths[k] > SLOPE_ODDS * odds * squared(STAKES[k]):
                    start = larger(start, slope.starts[k])
        return start
