# One model's weights under FLH's rule, and Vovk's way to predict from them.

cdef struct Penalty:
    # A round takes shift + rate * loss from each log-weight.
    double shift, rate


cdef class ExponentialWeights(Weights):
    """With `coordinates`, which counts those of a label, zeta is relative: see `relative_rate`.

    Labels that overlap repeat each piece of evidence once for each row that waits, and `slows`
    divides zeta by that.
    """

    cdef ExpertTable log_weights
    cdef Rate rate
    cdef double prompt_zeta
    cdef bint slows
    cdef const double* prior
    cdef double mean_error, mass

    def __init__(self, Store store, double zeta, prior=1.0, coordinates=None, slows=False):
        super().__init__(store)
        self.log_weights = new_table(store, "log_weight", 1, -INFINITY)
        self.rate = Rate(zeta, 0.0 if coordinates is None else 1.0 / coordinates)
        self.prompt_zeta, self.slows = zeta, slows
        self.prior = store.doubles(1 if type(prior) is float else len(prior), prior)
        if coordinates is not None:
            store.keep("mean_error", &self.mean_error)
            store.keep("mean_error_mass", &self.mass)

    cdef void start(self, const Round* r) noexcept nogil:
        cdef Py_ssize_t slot
        for slot in range(r.live):
            self.log_weights.fill(slot, log(self.prior[slot]))
        self.recentre(&r.part, 1)

    cdef void allow_for(self, Py_ssize_t waiting) noexcept nogil:
        self.rate.zeta = self.zeta_for(waiting)

    @cython.final
    cdef inline double zeta_for(self, Py_ssize_t waiting) noexcept nogil:
        return self.prompt_zeta / (1 + waiting) if self.slows else self.prompt_zeta

    cdef void update(self, const Round* r) noexcept nogil:
        cdef Penalty penalty = self.penalty(r)
        cdef Tally tally = empty_tally()
        self.reweight(r.part, r.losses, &penalty, &tally)
        if not self.accept(&tally):
            self.recentre(&r.part, 1)

    @cython.final
    cdef inline void update_few(self, const Round* r, const Round* whole) noexcept nogil:
        """Do `update` for a few. `whole` is a copy of `r` whose address may be passed on."""
        cdef Ledger ledger = self.ledger(&whole.part, 1)
        reweight_few(&ledger, r.part, r.losses, self.round_rate(r))
        self.totals[0] = ledger.total

    cdef Weight retire(self, const Round* r, Turnover change) noexcept nogil:
        return self.retire_inline(r, change)

    cdef void admit(self, const Round* r, Py_ssize_t slot, Weight newborn) noexcept nogil:
        self.admit_inline(r, slot, newborn)

    @cython.final
    cdef inline Weight retire_inline(self, const Round* r, Turnover change) noexcept nogil:
        cdef Ledger ledger = self.ledger(&r.part, 1)
        cdef Weight newborn = retire(&ledger, change, splat(1.0 / (r.number - 1)))
        self.totals[0] = ledger.total
        return newborn

    @cython.final
    cdef inline void admit_inline(
        self, const Round* r, Py_ssize_t slot, Weight newborn
    ) noexcept nogil:
        cdef Ledger ledger = self.ledger(&r.part, 1)
        admit(&ledger, slot, newborn)
        self.totals[0] = ledger.total

    @cython.final
    cdef inline Ledger ledger(self, const Span* spans, Py_ssize_t count) noexcept nogil:
        return Ledger(
            True, self.weights.data, self.log_weights.data, spans, count, self.totals[0], NULL
        )

    @cython.final
    cdef inline vec round_rate(self, const Round* r) noexcept nogil:
        """Return what multiplies this round's losses."""
        if self.rate.per_coordinate == 0:
            return splat(self.rate.zeta * r.weight)
        if r.number == 1:
            return splat(0.0)
        cdef vec error = splat(self.mean_error), mass = splat(self.mass)
        cdef vec rate = relative_rate(
            True, self.rate, splat(r.play_loss), splat(r.weight), &error, &mass
        )
        self.mean_error, self.mass = first_lane(error), first_lane(mass)
        return rate

    @cython.final
    cdef inline double next_shift(self) noexcept nogil:
        return first_lane(vec_coarse_log(self.totals[0]))

    @cython.final
    cdef inline Penalty penalty(self, const Round* r) noexcept nogil:
        return Penalty(self.next_shift(), first_lane(self.round_rate(r)))

    @cython.final
    cdef void reweight(
        self, Span part, const vec* losses, const Penalty* penalty, Tally* tally
    ) noexcept nogil:
        """Penalise and exponentiate these blocks, and add them to the tally."""
        cdef vec* log_weights = self.log_weights.data
        cdef vec* weights = self.weights.data
        cdef vec shift = splat(penalty.shift), rate = splat(penalty.rate)
        cdef Tally own = tally[0]  # a copy, which no store can change
        in_groups(reweight_blocks, part, losses, shift, rate, True, log_weights, weights, &own)
        tally[0] = own

    @cython.final
    cdef inline bint accept(self, const Tally* tally) noexcept nogil:
        """Take the total, and return whether it can stand without recentring."""
        cdef vec drift = splat(LOG_DRIFT)
        self.totals[0] = lane_totals(tally.total)
        return any_less(-drift, tally.most) and not any_less(drift, tally.most)

    @cython.final
    cdef double recentre(self, const Span* spans, Py_ssize_t count) noexcept nogil:
        """Subtract the largest log-weight from all in these spans, and return it."""
        cdef Ledger ledger = self.ledger(spans, count)
        cdef vec shift = recentre(&ledger, splat(0.0), splat(1.0))
        self.totals[0] = ledger.total
        return first_lane(shift)

    @cython.final
    cdef inline double top(self, Span part) noexcept nogil:
        """Return the largest log-weight in these blocks."""
        return lane_max(top_of(self.log_weights.data, part))


@cython.final
cdef class VovkWeights(ExponentialWeights):
    """Vovk's aggregating rule for the squared error of labels in [-B, B]. It predicts

    (G(B) - G(-B)) / (4 B zeta), where G(y) = ln sum_i v_i exp(-zeta (score_i - y)^2).
    """

    cdef double bound

    def __init__(self, Store store, double zeta, double bound):
        super().__init__(store, zeta)
        self.bound = bound

    cdef double mix_scores(self, const Round* r) noexcept nogil:
        return (
            self.log_evidence(r, self.bound) - self.log_evidence(r, -self.bound)
        ) / (4.0 * self.bound * self.rate.zeta)

    cdef double log_evidence(self, const Round* r, double label) noexcept nogil:
        cdef vec most = splat(-INFINITY), total = splat(0.0)
        cdef Py_ssize_t b
        for b in range(r.blocks):
            most = vec_max(most, self.log_term(r, b, label))
        cdef double shift = lane_max(most)
        for b in range(r.blocks):
            total += vec_exp(self.log_term(r, b, label) - shift, NEGLIGIBLE)
        return shift + log(lane_sum(total))

    cdef inline vec log_term(self, const Round* r, Py_ssize_t block, double label) noexcept nogil:
        cdef vec miss = r.scores[block] - label
        return minus_product(self.log_weights.data[block], self.rate.zeta * miss, miss)
