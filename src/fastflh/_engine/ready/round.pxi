# The round of the ready-made models. It calls their stages in order, and none calls another.

@cython.final
cdef class ReadyRound(Ensemble):
    """With no inputs it tracks one series."""

    cdef Screen screen
    cdef ScaledExperts experts
    cdef BlendedWeights blend
    cdef FourierFilters filters  # or None
    cdef Remainder remainder
    cdef double fit  # the experts' mean score in the last forecast
    cdef double* newborn_point

    def __init__(self, Store store, Loss loss, inputs, is_nonlinear=False):
        is_logistic = isinstance(loss, Logistic)
        self.screen = Screen(store, is_logistic, inputs)
        self.filters = FourierFilters(store, inputs) if is_nonlinear else None
        self.experts, self.blend = ScaledExperts(store, is_logistic, inputs), BlendedWeights(store)
        self.remainder = Remainder(store, is_logistic, is_nonlinear)
        self.newborn_point, self.has_intercept = store.doubles(inputs + 1), True
        schedule = PrunedHistory(hand_over=True, overtime=-1)
        super().__init__(store, schedule, self.experts, loss, self.blend, inputs)

    cdef int forecast(self, const double* x) except -1 nogil:
        self.round.x = x
        self.experts.propose(&self.round)
        self.fit = self.blend.mean_of(&self.round, self.round.scores)
        if self.filters is not None:
            self.filters.forecast(x, self.fit, self.remainder.regressors + LINEAR_REGRESSORS)
        return self.play_score(self.fit + self.remainder.forecast(self.fit))

    cdef int learn(self, const Row* row, double* loss) except -1 nogil:
        cdef const Round* r = &self.round
        cdef Screening found
        self.evaluate(row, loss)
        found.restarts = False
        if row.weight > 0:
            found = self.screen.examine(row.x, row.y[0], self.fit)
            if not found.restarts:
                self.experts.regress(r, found.trust, self.blend.by_birth.data)
                # A constant argument gives each loss a loop of its own.
                if self.screen.is_logistic:
                    self.blend.reweight(r, &found, True)
                else:
                    self.blend.reweight(r, &found, False)
            self.remainder.learn(r, &found)
            if self.filters is not None and self.filters.learn(r, &found, self.screen):
                self.remainder.forget_filters()
        self.turn_over(&found)
        return 0

    cdef inline void turn_over(self, const Screening* found) noexcept nogil:
        cdef Round* r = &self.round
        cdef Turnover change = self.schedule.after(r.number, r.live)
        r.number += 1
        self.blend.mean(r, r.points, r.size, self.newborn_point)
        self.register_birth(change.newborn)
        if found.restarts:
            self.newborn_point[0] += found.shift
            self.blend.silence_all_but(r.blocks, change.newborn)
        else:
            self.blend.replace(change.newborn, change.heir)
        self.experts.start(change.newborn, r.number, self.newborn_point, self.screen.features)
