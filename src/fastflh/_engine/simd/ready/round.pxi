# The round of the ready-made models. It calls their stages in order, and passes on what they find.

cdef const double TRIAL_ROWS = 100.0  # that a restarted regression needs before it is used
cdef const double STEADY_LAG = 0.1  # of `min_window`: the memory of the mean over mixtures
# The mixture is closer to the truth than its young experts are, whose variances it takes in full.
cdef const double DOUBT_SHARE = 0.1
cdef const double LARGEST_DOUBT = 1e12  # which keeps an interval finite


@cython.final
cdef class ReadyRound(Ensemble):
    """With no inputs it tracks one series."""

    cdef bint is_logistic
    cdef bint finds_doubt  # whether intervals ask for it
    cdef double min_window

    cdef WeightMeans recent_weights
    cdef FeatureScales scales
    cdef ResidualMoments residuals
    cdef LabelSpread labels  # kept for real labels with features
    cdef ScaledExperts experts
    cdef BlendedWeights blend
    cdef FourierFilters filters  # or None
    cdef ErrorCorrection correction
    cdef PlainRegression plain, slow, fast  # the last two are None until labels come late
    cdef Combination combination
    # The odds that the plain regression beats the experts, and that they are better uncorrected.
    cdef double odds[2]
    cdef double* steady  # with `min_window`, a running mean of the mixture's point; otherwise NULL

    # Of the last forecast.
    cdef double linear  # the experts' mean score, for the clipped row
    cdef double fit  # that, kept near the labels' range
    cdef double own  # that and the error correction
    cdef double belief  # in the plain regression's score for what was clipped off
    cdef double excess  # the part of that score which is used
    cdef double doubt  # the fit's variance at this row, in units of the residuals'
    cdef Candidates candidates
    cdef double* point
    cdef bint has_leapt  # whether the experts' coefficients were replaced in this round
    # Of the last row learned: the plain regression's score, and a bound on the errors' variance.
    cdef double plain_score, error_bound

    def __init__(self, Store store, Loss loss, inputs, min_window, is_nonlinear=False):
        self.is_logistic = is_logistic = isinstance(loss, Logistic)
        self.min_window, self.record_size = min_window, sizeof(Issue) // sizeof(double)
        self.scales = FeatureScales(store, "feature", inputs)
        self.has_covariance = inputs and not (is_logistic or is_nonlinear)
        self.experts = ScaledExperts(store, is_logistic, inputs, self.has_covariance)
        self.blend = BlendedWeights(store, min_window)
        self.filters = FourierFilters(store, inputs) if is_nonlinear else None
        self.correction = ErrorCorrection(store, is_logistic, is_nonlinear)
        self.plain = PlainRegression(store, "plain", inputs, is_logistic)
        self.combination = Combination(store, is_logistic)
        self.residuals.changes, self.odds[0], self.odds[1] = -1.0, 1.0, 1.0
        store.keep("recent_weights", <double*>&self.recent_weights, sizeof(WeightMeans) // 8)
        store.keep("residual_moments", <double*>&self.residuals, sizeof(ResidualMoments) // 8)
        store.keep("odds", self.odds, 2)
        self.labels.low, self.labels.high = LARGEST_INPUT, -LARGEST_INPUT
        store.keep("label_spread", <double*>&self.labels, sizeof(LabelSpread) // 8)
        if min_window > 1:
            self.steady = store.doubles(inputs + 1)
            store.keep("steady_point", self.steady, inputs + 1)
        self.point, self.has_intercept = store.doubles(inputs + 1), True
        schedule = PrunedHistory(hand_over=True, overtime=-1)
        super().__init__(store, schedule, self.experts, loss, self.blend, inputs)
        self.remedy, self.can_impute = "rescale the data", True
        self.experts.start(0, 1, self.point, self.scales.columns)
        if self.has_covariance:
            self.uncertainty = Uncertainty(self, self.experts.factors, self.experts.noise)

    cdef int build_late_parts(self) except -1 with gil:
        self.store.check(int(self.late_bytes()))
        self.slow, self.fast = late_regressions(
            self.store, self.shape.inputs, self.is_logistic, self.min_window
        )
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
        if self.shape.inputs:
            self.scales.bound(x)
            linear_scores(&self.round, self.scales.bounded, self.round.scores)
        if self.finds_doubt:
            self.find_doubt()
        if self.steady == NULL:
            self.linear = self.blend.mean_of(&self.round, self.round.scores)
        else:
            self.linear = scalar_dot(self.round.size, self.steady, self.scales.bounded)
        self.forecast_plainly()
        self.fit = self.combination.issue.linear = self.linear
        if is_implausible(&self.labels, self.fit):
            self.rein_in()
        if self.filters is not None:
            self.filters.forecast(x, self.fit, self.correction.regressors + LINEAR_REGRESSORS)
        self.own = self.fit + self.correction.forecast(self.fit)
        self.belief = self.excess = 0.0
        if self.scales.any_far:
            self.extrapolate()
        gaps[<int>PLAIN] = self.gap_of(self.plain)
        gaps[<int>NAIVE] = (0.0 if self.is_logistic else self.correction.labels[0]) - self.own
        if self.is_late:
            gaps[<int>FIT] = self.fit - self.own
            gaps[<int>SLOW], gaps[<int>FAST] = self.gap_of(self.slow), self.gap_of(self.fast)
            memcpy(candidates.label_steps, self.correction.regressors + 3, 2 * sizeof(double))
            candidates.last_label = self.correction.labels[0]
        candidates.own = self.own + self.excess + self.residuals.persistence * self.residuals.jump
        candidates.counts = self.labels_seen() >= 4 + 0.5 * self.shape.inputs
        return self.play_score(self.combination.forecast(candidates))

    cdef void rein_in(self) noexcept nogil:
        cdef double witness = self.plain.score + self.plain.excess
        if self.plain.belief(witness - self.labels.mean, self.residuals.variance) < 1:
            witness = self.labels.mean
        self.fit = reined_in(&self.labels, self.fit, witness, self.correction.labels[0])

    cdef void extrapolate(self) noexcept nogil:
        """Add the plain regression's excess, but never pass its whole score.

        Among collinear columns, clipping one makes an excess that the others were cancelling.
        """
        cdef double room = self.plain.score + self.plain.excess - self.fit
        if room * self.plain.excess > 0:
            self.excess = clipped(self.plain.excess, fabs(room))
        self.belief = self.plain.belief(self.excess, self.residuals.variance)
        self.excess *= self.belief

    cdef inline double labels_seen(self) noexcept nogil:
        return self.scales.clock[0]

    cdef inline void forecast_plainly(self) noexcept nogil:
        self.plain.forecast(self.scales)
        if self.is_late:
            self.slow.forecast(self.scales)
            self.fast.forecast(self.scales)

    cdef inline double gap_of(self, PlainRegression regression) noexcept nogil:
        if not self.is_tried(regression):
            return 0.0
        cdef double centre = self.fit if self.is_late else self.own
        return centre - self.own + regression.gap(centre + self.excess)

    cdef inline bint is_tried(self, PlainRegression regression) noexcept nogil:
        cdef double trial = max(TRIAL_ROWS, self.min_window)
        return regression.rows >= max(min(0.5 * self.labels_seen(), trial), 1.0)

    cdef int learn(self, const Row* row, double* loss) except -1 nogil:
        cdef const Issue* issue = <Issue*>row.record if row.record else &self.combination.issue
        cdef Screening found = Screening(0.0, 0.0, 0.0, 0.0, False, False)
        cdef bint adopts = False
        self.take_label(row)
        if self.shape.inputs == 0:  # A level is a mean of labels, and so cannot diverge.
            self.round.play_loss = misfit(row.y[0], self.play[0], False)
        elif not self.loss.evaluate(&self.round) <= LARGEST_LOSS:
            self.refuse_loss()
        loss[0] = self.round.play_loss
        if row.weight > 0:
            self.round.weight = relative_weight(&self.recent_weights, row.weight)
            found = self.examine(row.y[0])
            self.plain_score, self.error_bound = self.plain.score + self.excess, INFINITY
            self.combination.learn(issue, row.y[0], self.round.weight, self.plain_score)
            self.learn_experts(&found)
            adopts = self.compare(row.y[0])
            self.learn_scales(row.y[0], issue.linear)
            if self.filters is not None:
                self.learn_filters(row.y[0], &found)
            self.learn_plainly(row.y[0], found.shifts)
            adopts = adopts and self.plain.noise.count > 0  # unless it has just started again
            if adopts:
                self.adopt_plain()
        self.turn_over(found.restarts, 0.0 if adopts else found.residual + self.excess)
        return 0

    cdef inline Screening examine(self, double y) noexcept nogil:
        if not self.is_logistic:
            return screen(
                &self.residuals, y, self.fit + self.excess, self.own - self.fit,
                self.scales.any_far, self.shape.inputs > 0,
            )
        # A class cannot be an outlier.
        cdef double residual = y - sigmoid(self.fit + self.excess)
        return Screening(residual, not self.scales.any_far, 1.0, 1.0, False, False)

    cdef inline void learn_experts(self, const Screening* found) noexcept nogil:
        cdef const Round* r = &self.round
        if not (found.restarts or self.scales.any_far):
            # A constant argument gives each loss a loop of its own.
            if self.is_logistic:
                self.blend.reweight(r, found, self.born.data, True)
            else:
                self.blend.reweight(r, found, self.born.data, False)
            if self.shape.inputs:
                self.experts.regress(r, self.scales.bounded, found.trust, self.blend.by_birth.data)
            else:
                self.experts.average(r, found.trust, self.blend.by_birth.data)
        self.correction.learn(r, found, self.fit)

    cdef inline bint compare(self, double y) noexcept nogil:
        """Drop a harmful correction. Return whether least squares has beaten the experts."""
        cdef double bare = misfit(y, self.fit + self.excess, self.is_logistic)
        cdef double own = misfit(y, self.own + self.excess, self.is_logistic)
        cdef double ratio = likelihood_ratio(own, bare, self.residuals.variance, self.is_logistic)
        if is_beaten(self.odds + 1, min(ratio, ONE_ROW_ODDS), NARROW_MARGIN):
            self.correction.rls.reset()
        if self.scales.any_far or self.plain.noise.count == 0 or not self.is_tried(self.plain):
            return False
        ratio = likelihood_ratio(
            smaller(bare, own), misfit(y, self.plain.score, self.is_logistic),
            self.plain.noise.value, self.is_logistic,
        )
        if self.is_logistic:
            ratio = min(ratio, ONE_ROW_ODDS)
        return is_beaten(self.odds, ratio, WIDE_MARGIN)

    cdef void adopt_plain(self) noexcept nogil:
        """Move every expert to the plain regression's point. Drop what rested on their errors."""
        cdef double noise = self.plain.noise.value
        self.experts.move_all(&self.round, self.plain.rls.coef)
        self.has_leapt = True
        self.correction.residuals[0] = self.correction.residuals[1] = 0.0
        if self.is_logistic:
            return
        if self.residuals.variance > 10.0 * noise:
            self.correction.start_again()
        # A curve's distance from a line is no noise, and can be small by chance over a few rows.
        if self.filters is None:
            self.residuals.variance = min(self.residuals.variance, noise)
        self.residuals.streak = self.residuals.jump = 0.0
        self.error_bound = noise
        self.combination.errors.value = min(self.combination.errors.value, noise)

    cdef inline void learn_scales(self, double y, double issued) noexcept nogil:
        """`issued` is the experts' score when this row was predicted."""
        if self.scales.any_far:
            self.meet_far_values(y - self.fit)
        if self.is_logistic:
            # A saturated score has no slope while it is right, so no expert would mend it in time.
            if fabs(self.fit) > CONFIDENT_LOG_ODDS and not self.scales.any_far:
                self.drop_suspects(INFINITY)
        elif self.shape.inputs:
            if is_refuted(&self.labels, self.linear, y) or is_refuted(&self.labels, issued, y):
                self.recover(y)
            add_label(&self.labels, y)
        self.scales.learn()

    cdef void recover(self, double y) noexcept nogil:
        """After an absurd fit, drop the coefficients that can be to blame, and their errors."""
        if self.drop_suspects(OVERSIZED_TERM * self.labels.variance):
            self.experts.pass_through(&self.round, self.scales.bounded, y)
            self.correction.residuals[0] = self.correction.residuals[1] = 0.0
            self.residuals.variance = min(self.residuals.variance, self.labels.variance)
            self.odds[0] = 1.0

    cdef bint drop_suspects(self, double largest_term) noexcept nogil:
        """Drop each coefficient whose column has grown fast, or whose term has a larger variance.

        Return whether there was any.
        """
        cdef Scale* column
        cdef double term
        cdef bint any_dropped = False
        cdef Py_ssize_t j
        self.blend.mean(&self.round, self.round.points, self.round.size, self.point)
        for j in range(self.scales.count):
            column = self.scales.columns + j
            term = self.point[j + 1] * self.point[j + 1] * column.variance
            if column.variance > STALE_VARIANCE * column.least or term > largest_term:
                self.experts.rescale(&self.round, self.born, j + 1, column, column.mean, 0.0)
                column.least = column.variance
                any_dropped = self.has_leapt = True
        return any_dropped

    cdef void meet_far_values(self, double miss) noexcept nogil:
        """A rescaled column gets as much of the plain coefficient as the label bears out.

        If that leaves a large miss, the column takes the slope that explains it, as least squares
        would. So a rare effect is known after its first event.
        """
        cdef double centre, slope, share = 0.0, noise = self.residuals.variance
        cdef bint is_unexplained = False
        cdef Py_ssize_t j
        if not self.is_logistic:
            self.blend.mean(&self.round, self.round.points, self.round.size, self.point)
            self.scales.widen_limits(self.point, miss, noise)
            if self.excess != 0:
                share = self.belief * min(max(miss / self.excess, 0.0), 1.0)
            if self.residuals.changes > SETTLED_ERRORS:
                is_unexplained = share < 0.5 and miss * miss > 25.0 * noise
            # Terms that cancel in this row will not in the next.
            share = min(share, 2.0 * fabs(miss) / (self.rescaled_terms() + 1e-300))
        for j in range(self.scales.count):
            if self.scales.has_new_scale(j):
                centre = self.scales.columns[j].mean
                slope = share * first_lane(self.plain.rls.coef[j + 1])
                if is_unexplained:
                    slope, is_unexplained = miss / (self.scales.raw[j + 1] - centre), False
                self.scales.rescale(j)
                self.has_leapt = True
                self.experts.rescale(
                    &self.round, self.born, j + 1, self.scales.columns + j, centre, slope
                )
                self.plain.rescale(self.scales, j, centre)
                if self.is_late:
                    self.slow.rescale(self.scales, j, centre)
                    self.fast.rescale(self.scales, j, centre)
        self.forecast_plainly()

    cdef double rescaled_terms(self) noexcept nogil:
        """Return the total size of the plain regression's terms in the columns to rescale."""
        cdef double deviation, total = 0.0
        cdef Py_ssize_t j
        for j in range(self.scales.count):
            if self.scales.has_new_scale(j):
                deviation = self.scales.raw[j + 1] - self.scales.columns[j].mean
                total += fabs(first_lane(self.plain.rls.coef[j + 1]) * deviation)
        return total

    cdef void learn_filters(self, double y, const Screening* found) noexcept nogil:
        cdef const double* labels = self.correction.labels
        cdef double usual = self.residuals.variance
        usual += misfit(labels[0], labels[1], False) + misfit(labels[1], labels[2], False)
        if found.restarts and self.residuals.changes <= FIRST_CHANGES:
            self.filters.settled = 0.0
        elif found.trust == 1 and self.filters.are_lost(y, usual):
            self.filters.settled = 0.0
        elif self.filters.learn(&self.round, found, self.fit, self.scales.columns):
            self.correction.forget_filters()
        self.filters.largest_z = LARGEST_Z

    cdef inline void learn_plainly(self, double y, bint shifts) noexcept nogil:
        cdef const MeanSquare* errors = &self.combination.errors
        cdef double rival = errors.value if errors.count > FIRST_CHANGES else INFINITY
        self.plain.learn(self.scales, y, self.round.weight, rival, shifts)
        if self.is_late:
            self.slow.learn(self.scales, y, self.round.weight, rival, shifts)
            self.fast.learn(self.scales, y, self.round.weight, rival, shifts)

    cdef inline void turn_over(self, bint restarts, double shift) noexcept nogil:
        """A restart moves the intercept, and unless old experts must stay, silences them."""
        cdef Round* r = &self.round
        cdef Turnover change = self.schedule.after(r.number, r.live)
        cdef bint silences = restarts and self.min_window <= 1
        r.number += 1
        if restarts and not silences:
            self.experts.shift_all(r, shift)
        if self.shape.inputs:
            self.blend.mean(r, r.points, r.size, self.point)
        else:
            self.point[0] = self.blend.mean_of(r, r.points)
        if self.steady != NULL:
            self.follow_point(shift if restarts else 0.0)
        self.register_birth(change.newborn)
        if silences:
            self.point[0] += shift
            self.blend.silence_all_but(r.blocks, change.newborn)
        else:
            self.blend.replace(change.newborn, change.heir)
        self.experts.start(change.newborn, r.number, self.point, self.scales.columns)

    cdef void follow_point(self, double shift) noexcept nogil:
        """Weights can pass from one old expert to another in a few rows, and a mean hides that."""
        cdef double rows = STEADY_LAG * min(self.min_window, self.round.number)
        cdef Py_ssize_t j
        self.steady[0] += shift
        for j in range(self.round.size):
            if self.has_leapt or rows <= 1:
                self.steady[j] = self.point[j]
            else:
                self.steady[j] += (self.point[j] - self.steady[j]) / rows
        self.has_leapt = False

    cdef void read_coef(self, double* out) noexcept nogil:
        """With late labels, each regression has the share in them that it has in the forecasts."""
        cdef const double* shares = self.combination.mixer.weights
        cdef Py_ssize_t j
        if self.steady != NULL:
            memcpy(out, self.steady, self.coef_size * sizeof(double))
            return
        Ensemble.read_coef(self, out)
        if not self.is_late:
            return
        for j in range(self.coef_size):
            out[j] += (
                shares[<int>PLAIN] * self.lead_of(self.plain, j, out[j])
                + shares[<int>SLOW] * self.lead_of(self.slow, j, out[j])
                + shares[<int>FAST] * self.lead_of(self.fast, j, out[j])
            )

    cdef double variance_at(self, const double* x) noexcept nogil:
        self.scales.bound(x)
        if self.scales.first_changes():
            return INFINITY
        return self.uncertainty.variance_at(self.scales.raw, self.residuals.variance)

    cdef void read_covariance(self, double* out) noexcept nogil:
        cdef Py_ssize_t j
        self.uncertainty.read_covariance(out, self.residuals.variance)
        for j in range(self.scales.count):
            if not self.scales.columns[j].variance > 0:
                out[(j + 1) * (self.coef_size + 1)] = INFINITY

    cdef void find_doubt(self) noexcept nogil:
        """A column's first change counts as a new level, and not as infinite."""
        cdef double noise = self.residuals.variance, doubt = 0.0
        if noise > 0:
            doubt = DOUBT_SHARE * self.uncertainty.variance_at(self.scales.raw, noise) / noise
        self.doubt = min(doubt, LARGEST_DOUBT) + INTERCEPT_VARIANCE * self.scales.first_changes()

    cdef inline double lead_of(
        self, PlainRegression regression, Py_ssize_t j, double coef
    ) noexcept nogil:
        return first_lane(regression.rls.coef[j]) - coef if self.is_tried(regression) else 0.0
