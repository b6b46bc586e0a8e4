# The stages of the ready-made models, and how they make a forecast. round.pxi has them learn.

# The mixture is closer to the truth than its young experts are, whose variances it takes in full.
cdef const double DOUBT_SHARE = 0.1, FAR_DOUBT_SHARE = 0.3
cdef const double LARGEST_DOUBT = 1e12  # which keeps an interval finite


cdef class ReadyForecast(Ensemble):
    """With no inputs it tracks one series."""

    cdef Likelihood likelihood
    cdef bint finds_doubt  # whether intervals ask for it
    cdef bint fits_line  # whether it has features and real labels
    cdef double min_window

    cdef MeanSquare recent_weights
    cdef FeatureScales scales
    cdef Residuals residuals
    cdef LabelSpread labels  # if they are real
    cdef Steps trend  # if it has no features
    cdef ScaledExperts experts
    cdef BlendedWeights blend
    cdef Whitening whitening
    cdef Jumps jumps
    cdef FourierFilters filters  # or None
    cdef ErrorCorrection correction
    cdef PlainRegression plain
    cdef list regressions  # the plain one, and once labels come late, two that forget
    cdef void* borrowed[3]  # the regressions, since a list cannot be indexed without the GIL
    cdef Combination combination
    # The odds that the plain regression beats the experts, and that they are better uncorrected.
    cdef double odds[2]
    cdef double* steady  # with `min_window`, a running mean of the mixture's point; otherwise NULL

    # Of the last forecast.
    cdef double carry  # what persists of the last error
    cdef double fit  # that and the experts' mean score for the clipped row, kept plausible
    cdef double own  # that and the error correction
    cdef double belief  # in a score for what was clipped off
    cdef double excess  # the part of that score which is used
    cdef double doubt  # the fit's variance at this row, in units of the residuals'
    cdef Candidates candidates
    cdef double* point

    def __init__(self, Store store, Loss loss, inputs, min_window, is_nonlinear=False):
        self.likelihood = CLASSES if isinstance(loss, Logistic) else REAL_LABELS
        self.fits_line = inputs and self.likelihood is REAL_LABELS
        self.has_covariance = self.fits_line and not is_nonlinear
        self.min_window, self.record_size = min_window, sizeof(Issue) // sizeof(double)
        self.scales = FeatureScales(store, "feature", inputs)
        self.experts = ScaledExperts(store, self.likelihood, inputs, self.has_covariance)
        self.blend, self.whitening = BlendedWeights(store, min_window), Whitening(store, inputs + 1)
        self.jumps = Jumps(store, inputs + 1, self.fits_line and min_window <= 1)
        self.filters = FourierFilters(store, inputs) if is_nonlinear else None
        self.correction = ErrorCorrection(store, self.likelihood, is_nonlinear)
        self.plain = PlainRegression(store, "plain", inputs, self.likelihood)
        self.regressions, self.borrowed[0] = [self.plain], <void*>self.plain
        self.combination = Combination(store, self.likelihood)
        self.residuals.noise.count, self.odds[0], self.odds[1] = -1.0, 1.0, 1.0
        self.labels.low, self.labels.high = LARGEST_INPUT, -LARGEST_INPUT
        store.keep("recent_weights", <double*>&self.recent_weights, sizeof(MeanSquare) // 8)
        store.keep("residual_moments", <double*>&self.residuals, sizeof(Residuals) // 8)
        store.keep("label_spread", <double*>&self.labels, sizeof(LabelSpread) // 8)
        store.keep("label_steps", <double*>&self.trend, sizeof(Steps) // 8)
        store.keep("odds", self.odds, 2)
        if min_window > 1:
            self.steady = store.doubles(inputs + 1)
            store.keep("steady_point", self.steady, inputs + 1)
        self.point, self.has_intercept = store.doubles(inputs + 1), True
        schedule = PrunedHistory(hand_over=True, overtime=-1)
        super().__init__(store, schedule, self.experts, loss, self.blend, inputs)
        self.remedy, self.can_impute = "rescale the data", True
        self.experts.start(0, 1, self.point, self.scales.columns, 0.0)
        if self.has_covariance:
            self.uncertainty = Uncertainty(self, self.experts.factors, self.experts.noise)

    cdef int build_late_parts(self) except -1 with gil:
        self.store.check(int(self.late_bytes()))
        late = late_regressions(self.store, self.shape.inputs, self.likelihood, self.min_window)
        self.regressions += late
        self.borrowed[1], self.borrowed[2] = <void*>late[0], <void*>late[1]
        return self.combination.build_late_parts(self.store)

    cdef double late_bytes(self) except -1:
        return 0.0 if self.is_late else late_parts_bytes(self.shape.inputs)

    cdef int tune(self, double horizon) except -1 nogil:
        Mixer.tune(self, horizon)
        self.combination.tune(horizon)
        return 0

    cdef int load(self, dict state) except -1:
        if "late_coef" in state:
            self.expect_late_labels()
        return Ensemble.load(self, state)

    cdef void write_record(self, double* record) noexcept nogil:
        (<Issue*>record)[0] = self.combination.issue

    cdef int forecast(self, const double* x) except -1 nogil:
        cdef Candidates* candidates = &self.candidates
        cdef double* gaps = candidates.gaps
        cdef double linear, last = self.correction.labels[0]
        cdef Py_ssize_t k
        if self.shape.inputs:
            self.scales.bound(x)
            linear_scores(&self.round, self.scales.bounded, self.round.scores)
        for k in range(self.regression_count()):
            (<PlainRegression>self.borrowed[k]).forecast(self.scales)
        if self.steady == NULL:
            linear = self.blend.mean_of(&self.round, self.round.scores)
        else:
            linear = scalar_dot(self.round.size, self.steady, self.scales.bounded)
        self.fit = self.plausible(linear + self.whitening.lag.rho * self.whitening.lag.error)
        self.carry = self.fit - self.plausible(linear)
        if self.finds_doubt:
            self.find_doubt()
        if self.filters is not None:
            self.filters.forecast(x, self.fit, self.correction.regressors + LINEAR_REGRESSORS)
        self.excess = self.extrapolate() if self.scales.any_far else 0.0
        self.own = self.fit + self.correction.forecast(self.fit + self.excess, self.noise())
        # A class leaves the odds even.
        gaps[<int>NAIVE] = (0.0 if self.likelihood.of_classes else last) - self.own
        gaps[<int>FIT] = self.fit - self.carry - self.own
        for k in range(self.regression_count()):
            gaps[REGRESSION_FORECASTS[k]] = self.gap_of(<PlainRegression>self.borrowed[k])
        memcpy(candidates.label_steps, self.correction.regressors + 3, 2 * sizeof(double))
        candidates.own = self.excess + self.plausible(
            self.own + self.jumps.lead(self.scales.bounded, self.own)
        )
        candidates.last_label, candidates.drift = last, self.trend.drift
        candidates.round = self.round.number
        candidates.counts = self.scales.clock[0] >= 4 + 0.5 * self.shape.inputs
        return self.play_score(self.combined_by(self.combination))

    @cython.final
    cdef inline double combined_by(self, Combination combination) noexcept nogil:
        """Features can rightly lead to a sign that no label has had."""
        cdef double score = combination.forecast(&self.candidates)
        if has_stopped(&self.residuals) and self.scales.is_repeat():
            return self.residuals.last_label
        return score if self.shape.inputs else signed_as(&self.labels, score)

    @cython.final
    cdef inline Py_ssize_t regression_count(self) noexcept nogil:
        return 3 if self.is_late else 1

    @cython.final
    cdef inline double gap_of(self, PlainRegression regression) noexcept nogil:
        cdef double centre = self.fit - self.carry if self.is_late else self.own
        return centre - self.own + regression.gap(centre + self.excess) if regression.rows else 0.0

    @cython.final
    cdef inline const double* mean_point(self) noexcept nogil:
        if self.shape.inputs:
            self.blend.mean(&self.round, self.round.points, self.round.size, self.point)
        else:
            self.point[0] = self.blend.mean_of(&self.round, self.round.points)
        return self.point

    @cython.final
    cdef inline double plausible(self, double fit) noexcept nogil:
        """Return a fit, without the part beyond the labels' range that the plain regression doubts.

        Columns that grow fast or nearly cancel can make a fit absurd although none is clipped.
        """
        cdef double beyond = overreach(&self.labels, fit) if self.fits_line else 0.0
        if beyond == 0:
            return fit
        cdef double edge = fit - beyond, leap = self.plain.score + self.plain.excess - edge
        cdef double noise = self.plain_noise()
        leap *= self.belief_in_leap(leap, self.plain.leverage * noise, noise)
        return edge + beyond * min(max(leap / beyond, 0.0), 1.0)

    cdef double extrapolate(self) noexcept nogil:
        """Return the excess, from two scores for the whole row that are pooled by precision.

        A misfit m in the plain regression's n rows allows the square m n h at a row of leverage h.
        """
        cdef double noise = self.noise(), h = self.plain.leverage, base = self.fit - self.carry
        cdef double misfit = self.plain_noise() - noise
        cdef double variance = h * noise + misfit * (1.0 + h * self.plain.rows), rival, share
        cdef double score = self.plain.score + self.plain.excess
        if self.has_covariance and noise > 0:
            rival = FAR_DOUBT_SHARE * self.uncertainty.variance_at(self.scales.raw, noise)
            share = variance / (variance + rival + 1e-300)
            score *= 1.0 - share
            score += share * scalar_dot(self.round.size, self.mean_point(), self.scales.raw)
            variance = share * rival
        self.belief = self.belief_in_leap(score - base, variance, noise + self.labels.variance)
        return self.plausible(self.fit + self.belief * (score - base)) - self.fit

    cdef double belief_in_leap(self, double leap, double variance, double usual) noexcept nogil:
        """A row that is new to the plain regression needs enough values of each column."""
        cdef bint is_new = self.plain.leverage > OUTLIER_SQUARE
        if self.plain.rows == 0 or is_new and not self.scales.is_in_reach():
            return 0.0
        return belief_in(leap, variance, usual)

    cdef double plain_noise(self) noexcept nogil:
        """It is at least the experts', and until either is measured, the labels' variance."""
        if larger(self.plain.noise.count, self.residuals.noise.count) <= SETTLED_ERRORS:
            return self.likelihood.variance(self.labels.variance + self.noise())
        return larger(self.likelihood.variance(self.plain.noise.value), self.noise())

    @cython.final
    cdef inline double noise(self) noexcept nogil:
        return self.likelihood.variance(self.residuals.noise.value)

    cdef void find_doubt(self) noexcept nogil:
        """A column's first change counts as a new level, and not as infinite.

        The experts' priors understate the doubt in a direction that no row has taken. There the
        plain regression's leverage counts, up to that of an effect as large as all the others.
        """
        cdef double noise = self.residuals.noise.value, doubt = 0.0, signal = 1.0, unseen
        if noise > 0:
            doubt = DOUBT_SHARE * self.uncertainty.variance_at(self.scales.raw, noise) / noise
            signal += self.labels.variance / noise
        if self.plain.leverage > 1:
            unseen = smaller(self.plain.leverage - 1.0, signal * self.scales.distance())
            doubt = larger(doubt, unseen)
        self.doubt = min(doubt, LARGEST_DOUBT) + INTERCEPT_VARIANCE * self.scales.first_changes()

    cdef void read_coef(self, double* out) noexcept nogil:
        """With late labels, each regression has the share in them that it has in the forecasts."""
        cdef const double* point = self.mean_point() if self.steady == NULL else self.steady
        cdef double share
        cdef Py_ssize_t j, k
        memcpy(out, point, self.coef_size * sizeof(double))
        for k in range(3 if self.is_late and self.steady == NULL else 0):
            share = self.combination.mixer.weights[REGRESSION_FORECASTS[k]]
            for j in range(self.coef_size if (<PlainRegression>self.borrowed[k]).rows else 0):
                out[j] += share * ((<PlainRegression>self.borrowed[k]).rls.at(j) - point[j])

    cdef double variance_at(self, const double* x) noexcept nogil:
        self.scales.bound(x)
        if self.scales.first_changes():
            return INFINITY
        return self.uncertainty.variance_at(self.scales.raw, self.residuals.noise.value)

    cdef void read_covariance(self, double* out) noexcept nogil:
        cdef Py_ssize_t j
        self.uncertainty.read_covariance(out, self.residuals.noise.value)
        for j in range(self.scales.count):
            if not self.scales.columns[j].variance > 0:
                out[(j + 1) * (self.coef_size + 1)] = INFINITY
