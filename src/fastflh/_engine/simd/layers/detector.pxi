# Alarms for a change in the relation between x and y. A regression on x and time is fitted to the
# segment since the last alarm. While it holds, its scores s (innovation times regressor) have mean
# 0, so a wealth W <- W (1 + stake s) does not grow on average, whatever the noise's size and tails.
# Page's CUSUM restarts each W at 1 when it falls below, and that row dates the change.

cdef const double HUBER_LIMIT = 1.5  # bounds innovations and scores, in standard deviations
cdef const double OUTLIER_LIMIT = 4.0  # bounds what an innovation adds to the noise and to the lag
cdef double[4] STAKES = [0.62, -0.62, 0.33, -0.33]  # for large changes, and for small ones
cdef const double WEALTH_DECAY = 0.998  # keeps an idle bet from holding on to an old start
cdef const double ALARM_WEALTH = 90.0, MATURE_LABELS = 5000.0, STEP_MARGIN = 7.0
cdef const double LEVEL_PRIOR = 10.0, TREND_PRIOR = 1e4  # variances about the segment's first row
cdef const int WARM_UP_ROWS = 15, BASELINE_ROWS = 8  # before the bets, and then before a change
cdef const double NUISANCE_MEMORY = 10000.0, RESTART_MEMORY = 1000.0  # of rho and the biases
cdef const double JUMP_ROWS = 12.0, WILD_SURPRISE = 5.0  # to confirm a jump; three outliers' worth


cdef struct Bet:
    double wealth, start, level, variance  # the last two are the flat fit's, before the start


cdef struct Score:
    double value, recent  # in this row, and its centred mean over about 32 rows
    double origin, last  # its input in the segment's first row, and the last input less that
    double mean, spread  # of the whitened input; the spread is a mean absolute deviation
    Bet bets[4]
    double bias  # its long-run mean, which skewed noise or a curved relation moves from 0


cdef struct Segment:
    double rows, baseline_end, origin, last_label, peak_noise
    double time, last_time  # of this row and the last, counting those that were passed over
    double lag  # the last label less the origin, cleaned of an outlier; for classes, the last y - p
    double innovation, residual  # of the last row, standardised
    double level  # of the flat fit, which has no trend
    double surprise, onset  # a CUSUM of |z| - 2, and the row where it left 0 or a jump began
    double jump, jump_rows  # a far miss, and the rows that it has lasted, or 0
    MeanSquare noise


cdef struct DetectorHistory:
    double clock, labels  # the rows so far, and those with a label
    double rho, memory, tails  # the noise's AR(1) coefficient, its rows, and its excess kurtosis
    MeanSquare weights


@cython.final
cdef class Detector:
    """Watches one series of labels. It sees nothing of the model that predicts them."""

    cdef Py_ssize_t inputs, warm_up, trend  # the trend's coefficient is the last
    cdef Likelihood likelihood
    cdef double prior
    cdef FeatureScales scales
    cdef Rls rls
    cdef const double* variances  # of each coefficient given the later ones, over the noise's
    cdef Score* scores  # each input's, their recent direction's, and the level's: trending and flat
    cdef Segment segment
    cdef DetectorHistory history
    cdef double* row  # (1, x, time), less their origins
    cdef double* whitened  # the row, less rho times the last

    def __init__(self, Store store, inputs, Likelihood likelihood, str name):
        self.inputs, self.warm_up, self.trend = inputs, inputs + WARM_UP_ROWS, inputs + 1
        self.likelihood, self.prior = likelihood, likelihood.slope_prior
        self.scales = FeatureScales(store, name, inputs)
        self.rls = Rls(store, name, inputs + 2, LEVEL_PRIOR)
        self.variances = <double*>self.rls.factors.diagonal
        self.rls.priors[self.trend] = 0.0 if likelihood.of_classes else TREND_PRIOR
        self.row, self.whitened = store.doubles(inputs + 2, 1.0), store.doubles(inputs + 2)
        self.scores = <Score*>store.doubles((inputs + 3) * sizeof(Score) // 8)
        store.keep(f"{name}_scores", <double*>self.scores, (inputs + 3) * sizeof(Score) // 8)
        store.keep(f"{name}_priors", self.rls.priors, inputs + 1)
        store.keep(f"{name}_segment", <double*>&self.segment, sizeof(Segment) // 8)
        store.keep(f"{name}_history", <double*>&self.history, sizeof(DetectorHistory) // 8)

    cdef double observe(self, const double* x, double y, double weight) noexcept nogil:
        """Return 0, or the age in rows of the change that this row reveals: 1 if it began here."""
        cdef Segment* segment = &self.segment
        self.history.clock, segment.time = self.history.clock + 1.0, segment.time + 1.0
        if isnan(y) or not self.admit(x):
            return 0.0
        self.history.labels += 1.0
        weight = relative_weight(&self.history.weights, weight)
        if segment.rows == 0:
            self.restart(x, y)
            return 0.0
        cdef Bet fresh = Bet(1.0, self.history.clock, segment.level, self.variances[0])
        self.whiten(x)
        z = self.fit_class(y, weight) if self.likelihood.of_classes else self.fit_real(y, weight)
        self.learn_rho(0.0 if segment.surprise > WILD_SURPRISE else clipped(z, HUBER_LIMIT))
        segment.rows, segment.last_time = segment.rows + 1.0, segment.time
        if segment.rows <= self.warm_up + BASELINE_ROWS:
            segment.baseline_end = fresh.start
        if segment.rows <= self.warm_up:
            return 0.0
        if segment.surprise <= (1.5 if segment.jump_rows == 1 else 0.0):
            segment.onset = fresh.start
        segment.surprise += smaller(fabs(z), OUTLIER_LIMIT) - 2.0
        segment.surprise = larger(0.0, smaller(segment.surprise, 2.0 * WILD_SURPRISE))
        self.take_scores(clipped(z, HUBER_LIMIT))
        cdef double start = self.settle(fresh)
        if segment.jump_rows >= JUMP_ROWS or (start > 0 and segment.surprise > WILD_SURPRISE):
            start = larger(start, segment.onset)
        # Beside a far smaller noise, the fit's own error would look like a change.
        segment.peak_noise = larger(segment.peak_noise, segment.noise.value)
        if start > 0 or segment.peak_noise > 16.0 * segment.noise.value:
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
        for j in range(self.inputs + 3):
            memset(self.scores + j, 0, sizeof(Score) - sizeof(double))  # The bias is kept.
        for j in range(self.inputs):
            self.scores[j].origin = x[j]
            self.rls.priors[j + 1] = per_variance(self.prior, self.scales.columns + j)
        self.rls.reset()

    cdef inline void whiten(self, const double* x) noexcept nogil:
        cdef Py_ssize_t j
        self.whitened[0], self.row[self.trend] = 1.0 - self.history.rho, self.segment.time
        self.whitened[self.trend] = self.segment.time - self.history.rho * self.segment.last_time
        for j in range(self.inputs):
            self.row[j + 1] = x[j] - self.scores[j].origin
            self.whitened[j + 1] = self.row[j + 1] - self.history.rho * self.scores[j].last
            self.scores[j].last = self.row[j + 1]

    cdef inline double fit_real(self, double y, double weight) noexcept nogil:
        """Take a step of Huber's regression on whitened rows, and return the innovation."""
        cdef Segment* segment = &self.segment
        cdef double fit = self.history.rho * segment.lag + self.rls.score(self.whitened)
        cdef double miss = y - segment.origin - fit, h = self.rls.leverage(self.whitened)
        # In P = U D U', the last entry of U'a is the part of time that the rest cannot explain.
        cdef double time = (<double*>self.rls.transformed)[self.trend]
        cdef double flat_miss = miss + time * first_lane(self.rls.coef[self.trend])
        cdef double unseen = self.history.rho ** 2 * (segment.time - segment.last_time - 1.0)
        cdef double variance = 1.0 / weight + h + unseen, sd = INFINITY
        # The second term hides the prior's bias where there is no noise.
        cdef double square = miss * miss / variance + 1e-8 * (y - segment.last_label) ** 2
        if segment.noise.value > 0 or segment.rows >= self.warm_up:
            sd = sqrt(segment.noise.value * variance) + 1e-12 * fabs(segment.origin + fit) + 1e-50
        # A repeated label says nothing of scale, and nor does a row that the flat prior explains.
        if y != segment.last_label and h < 1e3:
            add_square(&segment.noise, smaller(square, (OUTLIER_LIMIT * sd) ** 2 / variance))
        if segment.rows >= self.warm_up and (y != segment.last_label or segment.jump_rows):
            self.watch_jump(miss, miss / sd)
        segment.lag = fit if segment.jump_rows else fit + clipped(miss, OUTLIER_LIMIT * sd)
        segment.last_label, self.scores[self.inputs + 2].value = y, flat_miss / sd
        cdef double trust = HUBER_LIMIT / larger(fabs(miss / sd), HUBER_LIMIT)
        self.rls.update(trust * weight, trust * weight * miss)
        weight *= self.variances[0] * self.whitened[0]
        segment.level += weight * clipped(flat_miss, 2.5 * sd)
        return miss / sd

    cdef inline void watch_jump(self, double miss, double z) noexcept nogil:
        """Count the rows that repeat a far miss. Under heavy tails it must be farther."""
        cdef Segment* segment = &self.segment
        cdef double tails = self.history.tails, memory = smaller(self.history.labels + 30.0, 200.0)
        if segment.jump_rows and fabs(miss - segment.jump) < 0.7 * fabs(segment.jump):
            segment.jump_rows += 1.0
        elif fabs(z) > 6.0 * larger(1.0, tails) and segment.surprise <= WILD_SURPRISE:
            segment.jump, segment.jump_rows = miss, 1.0
        else:
            segment.jump_rows = 0.0
            self.history.tails += (clipped(z, OUTLIER_LIMIT) ** 4 - 3.0 - tails) / memory

    cdef inline double fit_class(self, double y, double weight) noexcept nogil:
        """Take a Newton step of logistic regression, and return the innovation of y - p."""
        cdef double score = self.rls.score(self.row), miss = y - sigmoid(score)
        cdef double curvature = weight * CLASSES.curvature(miss, score)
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

    cdef inline void take_scores(self, double z) noexcept nogil:
        cdef double deviation, rate = 1.0 / smaller(self.segment.rows - self.warm_up, 200.0)
        cdef double along = 0.0, length = 1e-100
        cdef Py_ssize_t j
        for j in range(self.inputs):
            score = self.scores + j
            deviation = self.whitened[j + 1] - score.mean
            score.mean += rate * deviation
            score.spread += rate * (fabs(deviation) - score.spread)
            score.value = z * deviation / (1.25 * score.spread + 1e-100)
            along, length = along + score.recent * score.value, length + score.recent ** 2
        # A change in many coefficients is faint in each score, and plain along the recent ones.
        self.scores[self.inputs].value, self.scores[self.inputs + 1].value = along / sqrt(length), z

    cdef inline double settle(self, Bet fresh) noexcept nogil:
        """Settle this row's bets, and return the latest start of one that has won, or 0."""
        cdef double centred, start = 0.0, labels = self.history.labels
        # The bar rises with the bets and the labels, so that a short series can raise an alarm.
        cdef double bar = ALARM_WEALTH * (1 + 4 * self.inputs) * smaller(labels, MATURE_LABELS)
        # A random walk has no level. Dickey and Fuller's n (1 - rho) is small near one.
        cdef double share = min(min(labels, 300.0) * (1.0 - self.history.rho) / 40.0, 1.0) ** 2
        cdef Py_ssize_t j, k
        for j in range(self.inputs + 3):
            score = self.scores + j
            centred = clipped(score.value, HUBER_LIMIT) - score.bias
            score.bias += centred / (self.history.memory + 1000.0)
            score.recent += (centred - score.recent) / 32.0
            for k in range(4):
                bet = &score.bets[k]
                if bet.wealth < 1:
                    bet[0] = fresh
                bet.wealth *= WEALTH_DECAY + STAKES[k] * centred * (share if j > self.inputs else 1)
                if bet.wealth > bar * STAKES[k] ** 2 and (j <= self.inputs or self.is_step(j, bet)):
                    start = larger(start, bet.start)
                bet.wealth = smaller(bet.wealth, 1e100)  # On a trend, a flat fit loses for ever.
        return start

    cdef bint is_step(self, Py_ssize_t j, const Bet* bet) noexcept nogil:
        """Return whether a bet on the level has found a step, and not a trend or a slow bend."""
        if j == self.inputs + 1:
            share = (self.history.clock - bet.start) / self.segment.time
            return share < 0.3 or self.likelihood.of_classes or (
                self.segment.surprise > WILD_SURPRISE
            )
        # These are what a step at its start, and a trend, take off the flat fit's sum of squares.
        step = (self.segment.level - bet.level) ** 2 / (bet.variance - self.variances[0])
        trend = first_lane(self.rls.coef[self.trend]) ** 2 / self.variances[self.trend]
        return step > trend + STEP_MARGIN * self.segment.noise.value
