# The round of the ready-made models. It has their stages learn in order, and passes on what they
# find.

cdef const double STEADY_LAG = 0.1  # of `min_window`: the memory of the mean over mixtures


@cython.final
cdef class ReadyRound(ReadyForecast):
    cdef bint has_leapt  # whether the experts' coefficients were replaced in this round
    # Of the last row learned: the plain regression's score, and whether the label changed.
    cdef double plain_score
    cdef bint is_change

    cdef int learn(self, const Row* row, double* loss) except -1 nogil:
        cdef const Issue* issue = <Issue*>row.record if row.record else &self.combination.issue
        cdef Screening found = Screening(0.0, 0.0, 0.0, 0.0, 0.0, False, False)
        cdef double last_label = self.residuals.last_label
        self.take_label(row)
        if self.shape.inputs == 0:  # A level is a mean of labels, and so cannot diverge.
            self.round.play_loss = squared(row.y[0] - self.play[0])
        elif not self.loss.evaluate(&self.round) <= LARGEST_LOSS:
            self.refuse_loss()
        loss[0], self.has_leapt = self.round.play_loss, False
        if row.weight > 0:
            self.round.weight = relative_weight(&self.recent_weights, row.weight)
            found = self.examine(row.y[0])
            self.plain_score, self.is_change = self.plain.score + self.excess, found.is_change
            self.teach(self.combination, issue, row.y[0])
            self.learn_label(row.y[0], &found)
        if self.shape.inputs == 0:
            self.follow_drift(row, last_label)
        self.turn_over(found.restarts)
        if self.fits_line and row.weight > 0:
            self.remember_error(row.y[0], &found)
        return 0

    cdef inline void teach(self, Combination other, const Issue* issue, double y) noexcept nogil:
        other.count_skips(issue, self.candidates.round)
        other.learn(issue, y, self.round.weight, self.plain_score, self.is_change)

    cdef inline Screening examine(self, double y) noexcept nogil:
        if self.likelihood.of_classes:  # A class is no outlier, and a clipped row still teaches.
            return Screening(y - sigmoid(self.fit + self.excess), 1.0, 1.0, 1.0, 1.0, True, False)
        return screen(&self.residuals, y, self.fit + self.excess, self.scales.any_far)

    cdef inline void learn_label(self, double y, Screening* found) noexcept nogil:
        cdef const vec* jumped = NULL if found.restarts else self.try_jumps(y, found)
        cdef bint adopts = self.compare(y)
        if found.restarts:
            self.experts.shift_all(&self.round, found.residual + self.excess + self.carry)
            self.has_leapt = True
        elif found.trust > 0:
            self.learn_experts(found)
        if self.scales.any_far and self.belief == 0:  # The feature was a mistake, and so the fit.
            found.residual = 0.0
        self.correction.learn(&self.round, found, self.fit + self.excess)
        if not self.likelihood.of_classes:
            add_label(&self.labels, y)
        if self.scales.any_far:
            self.meet_far_values(y - self.fit)
        self.scales.learn()
        if self.filters is not None:
            self.learn_filters(y, found)
        if jumped != NULL:
            # For a late label, jumps that recur are part of the noise.
            self.leap_to(jumped, INFINITY if self.is_late else self.jumps.trial.noise)
        self.learn_plainly(y, found.restarts)
        if adopts and jumped == NULL and self.plain.noise.count > 0:  # unless it has just restarted
            self.adopt_plain()

    cdef inline const vec* try_jumps(self, double y, Screening* found) noexcept nogil:
        """Return the point to which the relation has jumped, or NULL."""
        if self.scales.any_far:
            self.jumps.trial.rows = 0.0
            return NULL
        cdef const vec* jumped = self.jumps.learn(self.scales.bounded, y, self.own, found)
        found.restarts = jumped != NULL
        if squared(found.residual) > LARGEST_MISS * found.variance > 0:
            if not (self.jumps.trial.rows or found.restarts):
                self.jumps.open(
                    self.mean_point(), self.scales, y,
                    found.variance / (1.0 - squared(self.whitening.lag.rho)),
                )
        return jumped

    cdef inline void learn_experts(self, const Screening* found) noexcept nogil:
        cdef const Round* r = &self.round
        cdef const double* row = self.whitening.whiten(r, self.scales.bounded)
        self.blend.reweight(r, found, self.born.data, self.likelihood)
        if self.shape.inputs:
            self.experts.regress(r, row, found.trust, self.blend.by_birth.data)
        else:
            self.experts.average(r, found.trust, self.blend.by_birth.data)
        if self.fits_line:
            self.whitening.learn(found, r.weight)

    cdef inline void remember_error(self, double y, const Screening* found) noexcept nogil:
        cdef const double* point = self.point if self.steady == NULL else self.steady
        cdef double fit = scalar_dot(self.round.size, point, self.scales.bounded), error = y - fit
        if self.has_leapt:
            error = 0.0
        elif found.trust < 1:
            error = self.carry + tolerant(found.trust) * found.residual
        self.whitening.remember(self.scales.bounded, fit, error)

    cdef inline bint compare(self, double y) noexcept nogil:
        """Drop a harmful correction. Return whether the plain regression has beaten the experts."""
        cdef double bare = self.likelihood.loss(y, self.fit + self.excess)
        cdef double own = self.likelihood.loss(y, self.own + self.excess)
        cdef double ratio = self.likelihood.ratio(own, bare, self.residuals.noise.value)
        if is_beaten(self.odds + 1, smaller(ratio, ONE_ROW_ODDS), NARROW_MARGIN):
            self.correction.rls.reset()
        if self.scales.any_far or self.plain.noise.count == 0:
            return False
        ratio = self.likelihood.ratio(
            smaller(bare, own), self.likelihood.loss(y, self.plain.score), self.plain.noise.value
        )
        return is_beaten(self.odds, ratio, WIDE_MARGIN)

    cdef void adopt_plain(self) noexcept nogil:
        cdef double noise = self.plain.noise.value
        # A curve's distance from a line is no noise, and can be small by chance over a few rows.
        self.leap_to(self.plain.rls.coef, noise if self.filters is None else INFINITY)
        self.whitening.lag.rho = self.whitening.lag.information = self.jumps.trial.rows = 0.0

    cdef void leap_to(self, const vec* point, double noise) noexcept nogil:
        """Move every expert to a point with this noise. Drop what rested on their errors."""
        self.experts.move_all(&self.round, point)
        self.correction.residuals[0] = self.correction.residuals[1] = 0.0
        self.residuals.noise.value = min(self.residuals.noise.value, noise)
        self.residuals.was_outlier, self.has_leapt = False, True

    cdef inline void follow_drift(self, const Row* row, double last_label) noexcept nogil:
        """A drift goes on through rows of weight 0, for as many as it was measured on."""
        cdef Steps* trend = &self.trend
        if row.weight > 0:
            if self.scales.clock[0] > 1:
                add_step(trend, (row.y[0] - last_label) / (trend.gap + 1.0))
            trend.gap = 0.0
        else:
            trend.gap += 1.0
        if trend.drift != 0 and trend.gap <= trend.count:
            self.shift_levels(trend.drift)

    cdef void shift_levels(self, double shift) noexcept nogil:
        cdef Py_ssize_t k
        self.jumps.shift(shift)
        self.experts.shift_all(&self.round, shift)
        self.correction.shift(shift)
        for k in range(self.regression_count()):
            (<PlainRegression>self.borrowed[k]).rls.shift(shift)
        if self.steady != NULL:
            self.steady[0] += shift

    cdef void meet_far_values(self, double miss) noexcept nogil:
        """A rescaled column gets as much of the plain coefficient as the label bears out.

        Its prior is as wide as what is left of the miss, so a rare effect is known after one event.
        """
        cdef double centre, share = 0.0, surprise = 1.0, noise = self.residuals.noise.value
        cdef bint is_known = self.fits_line
        cdef const Round* r = &self.round
        cdef Py_ssize_t j, k
        if self.fits_line and self.excess != 0:
            share = min(max(miss / self.excess, 0.0), 1.0)
        cdef double unexplained = squared(miss - share * self.excess)
        if noise > 0:
            surprise = min(max(unexplained / noise, 1.0), LARGEST_PRIOR)
        elif self.residuals.most_repeats > SETTLED_ERRORS:  # The labels have had no noise at all.
            surprise = LARGEST_PRIOR
        for j in range(self.scales.count):
            if self.scales.has_new_scale(j):
                centre, self.has_leapt = self.scales.columns[j].mean, True
                self.scales.rescale(j)
                self.experts.rescale(
                    r, self.born, j + 1, self.scales.columns + j, centre,
                    share * self.belief * self.plain.rls.at(j + 1), surprise,
                )
                for k in range(self.regression_count()):
                    (<PlainRegression>self.borrowed[k]).rescale(self.scales, j, centre)
            is_known &= not self.scales.is_far(j)
        if is_known:
            # The surprise may have had another cause, so the next rows must not be outliers.
            self.residuals.noise.value = larger(noise, 0.1 * unexplained) if noise else 0.0
            self.experts.fit_row(r, self.scales.bounded, self.carry, self.blend.by_birth.data)

    cdef void learn_filters(self, double y, const Screening* found) noexcept nogil:
        cdef const double* labels = self.correction.labels
        cdef double usual = self.residuals.noise.value
        usual += squared(labels[0] - labels[1]) + squared(labels[1] - labels[2])
        if found.restarts and self.residuals.noise.count <= FIRST_CHANGES:
            self.filters.settled = 0.0
        elif found.trust == 1 and self.filters.are_lost(y, usual):
            self.filters.settled = 0.0
        elif self.filters.learn(&self.round, found, self.fit, self.scales.columns):
            self.correction.forget_filters()
        self.filters.largest_z = LARGEST_Z

    cdef inline void learn_plainly(self, double y, bint restarts) noexcept nogil:
        cdef double rival = smaller(known(&self.combination.errors), known(&self.residuals.noise))
        cdef Py_ssize_t k
        for k in range(self.regression_count()):
            if (<PlainRegression>self.borrowed[k]).is_lost(rival, restarts):
                (<PlainRegression>self.borrowed[k]).restart(self.sound_point(y), self.scales)
            (<PlainRegression>self.borrowed[k]).learn(
                self.scales, y, self.round.weight, self.is_change
            )

    cdef const double* sound_point(self, double y) noexcept nogil:
        """Return the experts' point without any term that dwarfs the labels, moved through y."""
        cdef double span = self.labels.high - self.labels.low
        cdef Py_ssize_t j
        self.mean_point()
        if self.likelihood.of_classes:
            return self.point
        for j in range(self.scales.count):
            if squared(self.point[j + 1]) * self.scales.columns[j].variance > span * span:
                self.point[j + 1] = 0.0
        self.point[0] = y - scalar_dot(self.scales.count, self.point + 1, self.scales.bounded + 1)
        return self.point

    cdef inline void turn_over(self, bint restarts) noexcept nogil:
        """Unless old experts must stay, a restart silences them."""
        cdef Round* r = &self.round
        cdef Turnover change = self.schedule.after(r.number, r.live)
        cdef const double* point = self.mean_point()
        r.number += 1
        if self.steady != NULL:
            self.follow_point()
        self.register_birth(change.newborn)
        if restarts and self.min_window <= 1:
            self.blend.silence_all_but(r.blocks, change.newborn)
        else:
            self.blend.replace(change.newborn, change.heir)
        self.experts.start(
            change.newborn, r.number, point, self.scales.columns, self.whitening.lag.rho
        )

    cdef void follow_point(self) noexcept nogil:
        """Weights can pass from one old expert to another in a few rows, and a mean hides that."""
        cdef double rows = STEADY_LAG * min(self.min_window, self.round.number)
        cdef Py_ssize_t j
        for j in range(self.round.size):
            if self.has_leapt or rows <= 1:
                self.steady[j] = self.point[j]
            else:
                self.steady[j] += (self.point[j] - self.steady[j]) / rows
