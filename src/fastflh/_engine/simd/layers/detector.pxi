# Alarms for a change in the relation between x and y. A regression is fitted to the segment since
# the last alarm. While the relation holds, its scores s (innovation times regressor) have mean 0,
# so a wealth W <- W (1 + stake s) does not grow on average, whatever the noise's size and tails.
# Page's CUSUM restarts each W at 1 when it falls below, and that row dates the change.
#
# The mean is not 0 where the model does not fit: exactly separable classes raise a false alarm
# about every 10,000 rows, and a random walk of 2,000 rows about a third of the time.

cdef const double HUBER_LIMIT = 1.5  # bounds innovations and scores, in standard deviations
cdef const double OUTLIER_LIMIT = 4.0  # bounds what an innovation adds to the noise and to the lag
cdef const double BOLD_STAKE = 0.62, TIMID_STAKE = 0.33  # for large changes, and for small ones
cdef const double WEALTH_DECAY = 0.998  # keeps an idle bet from holding on to an old start
cdef const double ALARM_WEALTH = 60.0, MATURE_LABELS = 5000.0
cdef const double LEVEL_PRIOR = 10.0  # the intercept's variance about the segment's first row
# A segment has no bets for this many rows more than it has inputs, and then a baseline.
cdef const double WARM_UP_ROWS = 15.0, BASELINE_ROWS = 8.0
# The memory of rho and of the scores' means, in rows: at most, and at most after a restart.
cdef const double NUISANCE_MEMORY = 10000.0, RESTART_MEMORY = 1000.0


@cython.final
cdef class Bets:
    """Four bets on each of several scores: with either stake, that its mean has risen or fallen."""

    cdef Py_ssize_t count, tiles
    cdef double* scores  # of this row
    cdef vec* means  # not 0 where the noise is skewed or the relation is not linear
    cdef vec* recent  # the centred scores' means over about 32 rows
    cdef vec* wealths[4]
    cdef vec* starts[4]

    def __init__(self, Store store, str name, count):
        self.count, self.tiles = count, blocks_for(count)
        self.scores = store.doubles(self.tiles * LANES)
        self.means = self.kept(store, f"{name}_score_means")
        self.recent = self.kept(store, f"{name}_recent_scores")
        for k in range(4):
            self.wealths[k] = self.kept(store, f"{name}_wealths_{k}")
            self.starts[k] = self.kept(store, f"{name}_starts_{k}")

    cdef vec* kept(self, Store store, str name) except NULL:
        cdef vec* numbers = new_vectors(store, self.tiles)
        store.keep(name, <double*>numbers, self.count)
        return numbers

    cdef void restart(self) noexcept nogil:
        cdef int k
        memset(self.recent, 0, self.tiles * sizeof(vec))
        for k in range(4):
            memset(self.wealths[k], 0, self.tiles * sizeof(vec))

    cdef inline double settle(self, double clock, double rate, double bar) noexcept nogil:
        """Take in the scores. Return the start of the best bet with W > bar stake^2, or 0."""
        cdef double stakes[4]
        cdef vec centred, wealth, one = splat(1.0), top = splat(0.0)
        cdef Py_ssize_t j, k
        stakes[:] = [BOLD_STAKE, -BOLD_STAKE, TIMID_STAKE, -TIMID_STAKE]
        for j in range(self.tiles):
            centred = vec_clip((<vec*>self.scores)[j], -HUBER_LIMIT, HUBER_LIMIT) - self.means[j]
            self.means[j] += rate * centred
            self.recent[j] += (1.0 / 32.0) * (centred - self.recent[j])
            for k in range(4):
                wealth = self.wealths[k][j]
                self.starts[k][j] = where_less(wealth, one, splat(clock), self.starts[k][j])
                self.wealths[k][j] = vec_max(wealth, one) * (WEALTH_DECAY + stakes[k] * centred)
                top = vec_max(top, self.wealths[k][j] * (1.0 / (stakes[k] * stakes[k])))
        cdef double standing, start = 0.0
        for k in range(4 if any_less(splat(bar), top) else 0):
            for j in range(self.count):
                standing = (<double*>self.wealths[k])[j] / stakes[k] ** 2
                if standing > bar:
                    bar, start = standing, (<double*>self.starts[k])[j]
        return start


cdef struct Covariate:
    double origin, last  # x in the segment's first row, and the last x less that
    double mean, spread  # after whitening; the spread is a mean absolute deviation


cdef struct Segment:
    double rows, baseline_end
    double origin, last_label
    double lag  # the last label less the origin, cleaned of an outlier; for classes, the last y - p
    double innovation, residual  # of the last row, standardised
    double peak_noise
    MeanSquare noise


cdef struct DetectorHistory:
    double clock, labels  # the rows so far, and those with a label
    double rho, memory  # the noise's AR(1) coefficient, and the rows that it rests on
    WeightMeans weights


@cython.final
cdef class Detector:
    """Watches one series of labels. It sees nothing of the model that predicts them."""

    cdef Py_ssize_t inputs
    cdef bint is_logistic
    cdef double prior
    cdef FeatureScales scales
    cdef Rls rls
    cdef Covariate* covariates
    cdef Bets bets  # on the scores of each input, of their recent direction, and of the intercept
    cdef Segment segment
    cdef DetectorHistory history
    cdef double* row  # (1, x - origin)
    cdef double* whitened  # the row, less rho times the last

    def __init__(self, Store store, str name, inputs, is_logistic):
        self.inputs, self.is_logistic = inputs, is_logistic
        self.prior = LOGISTIC_PRIOR if is_logistic else FLAT_PRIOR
        self.scales = FeatureScales(store, name, inputs)
        # Rls takes a lone regressor to be 1, which 1 - rho is not, so it gets a second that is 0.
        size = max(inputs + 1, 2)
        self.rls = Rls(store, name, size, LEVEL_PRIOR)
        self.bets = Bets(store, name, inputs + 2)
        self.row, self.whitened = store.doubles(size), store.doubles(size)
        self.row[0] = 1.0
        numbers = inputs * sizeof(Covariate) // sizeof(double)
        self.covariates = <Covariate*>store.doubles(numbers)
        store.keep(f"{name}_regressors", <double*>self.covariates, numbers)
        store.keep(f"{name}_priors", self.rls.priors, inputs + 1)
        store.keep(f"{name}_segment", <double*>&self.segment, sizeof(Segment) // sizeof(double))
        numbers = sizeof(DetectorHistory) // sizeof(double)
        store.keep(f"{name}_history", <double*>&self.history, numbers)

    cdef void pass_over(self) noexcept nogil:
        self.history.clock += 1.0

    cdef double observe(self, const double* x, double y, double weight) noexcept nogil:
        """Return 0, or the age in rows of the change that this row reveals: 1 if it began here."""
        cdef Segment* segment = &self.segment
        self.history.clock += 1.0
        self.history.labels += 1.0
        weight = relative_weight(&self.history.weights, weight)
        if not self.admit(x):
            return 0.0
        if segment.rows == 0:
            self.restart(x, y)
            return 0.0
        segment.rows += 1.0
        self.whiten(x)
        cdef double z = self.fit_class(y, weight) if self.is_logistic else self.fit_real(y, weight)
        self.learn_rho(z)
        if segment.rows <= self.inputs + WARM_UP_ROWS + BASELINE_ROWS:
            segment.baseline_end = self.history.clock
        if segment.rows <= self.inputs + WARM_UP_ROWS:
            return 0.0
        cdef double start = self.bet(z)
        # Beside a far smaller noise, the fit's own error would look like a change.
        segment.peak_noise = larger(segment.peak_noise, segment.noise.value)
        if start > 0 or segment.peak_noise > 25.0 * segment.noise.value:
            segment.rows = 0.0
        # A bet that wins from the outset shows a bad first fit, and no change.
        return self.history.clock - start + 1.0 if start > segment.baseline_end else 0.0

    cdef inline bint admit(self, const double* x) noexcept nogil:
        """Take x into the columns' scales, and return whether it is free of outliers."""
        cdef double* priors = self.rls.priors + 1
        cdef bint is_outlier = False
        cdef Py_ssize_t j
        self.scales.bound(x)
        for j in range(self.inputs if self.scales.any_far else 0):
            if self.scales.has_new_scale(j):
                self.scales.rescale(j)
                if priors[j] == 0:
                    priors[j] = per_variance(self.prior, self.scales.columns + j)
                    introduce_column(self.rls.factors, 0, j + 1, 0.0, priors[j])
            is_outlier |= self.scales.is_far(j)
        if self.scales.learn():
            # A prior that was set at a far larger scale would hold its coefficient at 0.
            for j in range(self.inputs):
                if per_variance(self.prior, self.scales.columns + j) > 1e4 * priors[j]:
                    self.segment.rows = 0.0
        return not is_outlier

    cdef void restart(self, const double* x, double y) noexcept nogil:
        cdef Py_ssize_t j
        memset(&self.segment, 0, sizeof(Segment))
        self.segment.rows, self.segment.origin, self.segment.last_label = 1.0, y, y
        self.history.memory = min(self.history.memory, RESTART_MEMORY)
        for j in range(self.inputs):
            self.covariates[j] = Covariate(x[j], 0.0, 0.0, 0.0)
            self.rls.priors[j + 1] = per_variance(self.prior, self.scales.columns + j)
        self.rls.reset()
        self.bets.restart()

    cdef inline void whiten(self, const double* x) noexcept nogil:
        cdef Py_ssize_t j
        self.whitened[0] = 1.0 - self.history.rho
        for j in range(self.inputs):
            self.row[j + 1] = x[j] - self.covariates[j].origin
            self.whitened[j + 1] = self.row[j + 1] - self.history.rho * self.covariates[j].last
            self.covariates[j].last = self.row[j + 1]

    cdef inline double fit_real(self, double y, double weight) noexcept nogil:
        """Take a step of Huber's regression on whitened rows, and return the clipped innovation."""
        cdef Segment* segment = &self.segment
        cdef double label = y - segment.origin, step = y - segment.last_label
        cdef double fit = self.history.rho * segment.lag + self.rls.score(self.whitened)
        cdef double miss = label - fit, h = self.rls.leverage(self.whitened)
        cdef double error = miss * sqrt(weight / (1.0 + weight * h))
        cdef double rounding = 1e-12 * fabs(segment.origin + fit) + 1e-50
        cdef double scale = sqrt(segment.noise.value) + rounding, z = 0.0
        # The second term hides the prior's bias where there is no noise.
        cdef double square = error * error + 1e-8 * step * step
        if segment.noise.value > 0 or segment.rows > self.inputs + WARM_UP_ROWS:
            z, square = error / scale, smaller(square, OUTLIER_LIMIT ** 2 * scale * scale)
        # A repeated label says nothing of scale, and nor does a row that the flat prior explains.
        if step != 0 and h < 1e3:
            add_square(&segment.noise, square)
        segment.lag = fit + miss * OUTLIER_LIMIT / larger(fabs(z), OUTLIER_LIMIT)
        segment.last_label = y
        weight *= HUBER_LIMIT / larger(fabs(z), HUBER_LIMIT)
        self.rls.update(weight, weight * miss)
        return clipped(z, HUBER_LIMIT)

    cdef inline double fit_class(self, double y, double weight) noexcept nogil:
        """Take a Newton step of logistic regression, and return the innovation of y - p."""
        cdef double score = self.rls.score(self.row), miss = y - sigmoid(score)
        cdef double curvature = weight * curvature_at(miss, score, True)
        cdef double h = curvature * self.rls.leverage(self.row)
        cdef double error = (miss - self.history.rho * self.segment.lag) * sqrt(weight / (1.0 + h))
        self.rls.update(curvature, weight * miss)
        self.segment.lag = miss
        return HUBER_LIMIT * clipped(error, 1.0)

    cdef inline void learn_rho(self, double z) noexcept nogil:
        """Move rho so that the innovation z is uncorrelated with the past.

        With the last residual alone as the instrument, a shift of level would take rho to 1 and
        hide there. With the last innovation alone, rho would stray from a random walk's 1.
        """
        cdef DetectorHistory* history = &self.history
        cdef Segment* segment = &self.segment
        cdef double instrument = segment.innovation + 0.25 * clipped(segment.residual, 3.0)
        segment.innovation, segment.residual = z, history.rho * segment.residual + z
        if instrument != 0:
            history.memory = smaller(history.memory + 1.0, NUISANCE_MEMORY)
            history.rho = clipped(history.rho + z * instrument / (history.memory + 8.0), 1.0)

    cdef inline double bet(self, double z) noexcept nogil:
        """Bet on this row's scores, and return the start of a bet that has won, or 0."""
        cdef double rate = 1.0 / smaller(self.segment.rows - self.inputs - WARM_UP_ROWS, 200.0)
        cdef double deviation, along = 0.0, length = 1e-100
        cdef double* scores = self.bets.scores
        cdef const double* recent = <double*>self.bets.recent
        cdef Covariate* covariate
        cdef Py_ssize_t j
        for j in range(self.inputs):
            covariate = self.covariates + j
            deviation = self.whitened[j + 1] - covariate.mean
            covariate.mean += rate * deviation
            covariate.spread += rate * (fabs(deviation) - covariate.spread)
            scores[j] = z * deviation / (1.25 * covariate.spread + 1e-100)
            along += recent[j] * scores[j]
            length += recent[j] * recent[j]
        # A change in many coefficients is faint in each score, and plain along the recent ones.
        scores[self.inputs], scores[self.inputs + 1] = along / sqrt(length), z
        # The bar rises with the bets and the labels, so that a short series can raise an alarm.
        cdef double bar = (1 + 4 * self.inputs) * smaller(self.history.labels, MATURE_LABELS)
        rate = 1.0 / (self.history.memory + 300.0)
        return self.bets.settle(self.history.clock, rate, ALARM_WEALTH * bar)
