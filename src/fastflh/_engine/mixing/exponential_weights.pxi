# FLH's weighting rule, and Vovk's way to predict from it.

# From here down `weight_exps` gives 0. The log-weight is kept exactly, so a weight can come back.
cdef const double NEGLIGIBLE = -64.0
# The largest log-weight may drift this far from 0 before all are recentred.
cdef const double LOG_REACH = 14.0
# Above this, a weight that counts as 0 is below the rounding error of a sum.
cdef const double RESOLVED_WEIGHT = 1e-11
# A newborn's log-weight is cut to this until the recentring that follows, so that it stays finite.
cdef const double LARGEST_LOG_NEWBORN = 100.0
# Automatic zeta: how the mean squared error fades, and where it counts as 0.
cdef const double ERROR_FADING = 0.99
cdef const double LEAST_ERROR = 1e-100


cdef struct Penalty:
    # A round takes shift + rate * loss from each log-weight.
    double shift, rate


cdef struct Tally:
    vec total  # of the weights so far
    vec most  # the largest log-weight so far


cdef inline Tally empty_tally() noexcept nogil:
    return Tally(splat(0.0), splat(-INFINITY))


cdef inline vec penalised(vec log_weight, vec loss, vec shift, vec rate) noexcept nogil:
    return minus_product(log_weight - shift, rate, loss)


cdef inline void reweight_blocks(
    int count, Py_ssize_t first, const vec* losses, vec shift, vec rate, bint finds_most,
    own_vecs log_weights, own_vecs weights, Tally* tally
) noexcept nogil:
    cdef vec numbers[LARGEST_GROUP]
    cdef vec most, total
    cdef int k
    for k in range(count):
        numbers[k] = penalised(log_weights[first + k], losses[first + k], shift, rate)
        log_weights[first + k] = numbers[k]
        most = numbers[k] if k == 0 else vec_max(most, numbers[k])
    if finds_most:
        tally.most = vec_max(tally.most, most)
        if not any_less(splat(NEGLIGIBLE), most):
            for k in range(count):
                weights[first + k] = splat(0.0)
            return
    weight_exps(count, numbers)
    for k in range(count):
        weights[first + k] = numbers[k]
        total = numbers[k] if k == 0 else total + numbers[k]
    tally.total += total


cdef class ExponentialWeights(Weights):
    """FLH's rule: v_i <- v_i exp(-zeta loss_i), and the expert born after round t gets sum(v) / t.

    Linear weights would all underflow on one large loss, so log-weights are the truth. They are
    shifted by the last total, which is known in advance. Only when that leaves their maximum far
    from 0 are they recentred, and exponentiated again.

    With `coordinates`, zeta is 1 / (2 m), where m is a fading mean of the mixture's squared error
    per coordinate.
    """

    cdef ExpertTable log_weights
    cdef double zeta
    cdef const double* prior
    cdef double newborn, log_newborn
    cdef double per_coordinate, mean_error, mass

    def __init__(self, Store store, double zeta, prior=1.0, coordinates=None):
        super().__init__(store)
        self.log_weights = store.table("log_weight", 1, -INFINITY)
        self.zeta = zeta
        self.prior = store.doubles(1 if type(prior) is float else len(prior), prior)
        if coordinates is not None:
            self.per_coordinate = 1.0 / coordinates
            store.keep("mean_error", &self.mean_error)
            store.keep("mean_error_mass", &self.mass)

    cdef void start(self, const Round* r) noexcept nogil:
        cdef Py_ssize_t slot
        for slot in range(r.live):
            self.log_weights.fill(slot, log(self.prior[slot]))
        self.recentre(r.losses, &r.part, 1)

    cdef void update(self, const Round* r) noexcept nogil:
        cdef Penalty penalty = self.penalty(r)
        cdef Tally tally = empty_tally()
        self.reweight(r.part, r.losses, &penalty, &tally)
        if not self.accept(&tally):
            self.recentre(r.losses, &r.part, 1)
        self.set_newborn(r.number)

    cdef void retire(self, const Round* r, Py_ssize_t slot, Py_ssize_t heir) noexcept nogil:
        self.remove(r, slot, heir)
        self.weights.set(slot, 0.0)

    cdef void admit(self, const Round* r, Py_ssize_t slot) noexcept nogil:
        self.add(r, slot)

    @cython.final
    cdef inline void update_few(self, const Round* r, const Round* whole) noexcept nogil:
        """Do `update` for a few experts, none of whose losses is negative.

        No weight can then overflow and few are 0, so their largest is not worth finding. `whole`
        is a copy of `r` whose address may be passed on.
        """
        cdef Penalty penalty = self.penalty(r)
        cdef Tally tally = empty_tally()
        cdef const vec* losses = r.losses
        cdef vec* log_weights = self.log_weights.data
        cdef vec* weights = self.weights.data
        cdef vec shift = splat(penalty.shift), rate = splat(penalty.rate)
        in_groups(reweight_blocks, r.part, losses, shift, rate, False, log_weights, weights, &tally)
        self.total = lane_sum(tally.total)
        if not exp(-LOG_REACH) < self.total < exp(LOG_REACH):
            self.recentre(losses, &whole.part, 1)
        self.set_newborn(r.number)

    @cython.final
    cdef inline double next_shift(self) noexcept nogil:
        return coarse_log(self.total)

    @cython.final
    cdef inline Penalty penalty(self, const Round* r) noexcept nogil:
        """Tune zeta, if it is automatic, and return this round's penalty."""
        cdef Penalty penalty
        # The first round's error tells how far the data are from 0, and nothing of their noise.
        if self.per_coordinate > 0 and r.number > 1 and r.weight > 0:
            self.mass = ERROR_FADING * self.mass + r.weight
            self.mean_error += (
                r.weight / self.mass * (r.play_loss * self.per_coordinate - self.mean_error)
            )
            self.zeta = 0.0 if self.mean_error < LEAST_ERROR else 0.5 / self.mean_error
        penalty.shift, penalty.rate = self.next_shift(), self.zeta * r.weight
        return penalty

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
        cdef vec reach = splat(LOG_REACH)
        self.total = lane_sum(tally.total)
        return any_less(-reach, tally.most) and not any_less(reach, tally.most)

    @cython.final
    cdef double recentre(
        self, const vec* losses, const Span* spans, Py_ssize_t count
    ) noexcept nogil:
        """Subtract the largest log-weight from all in these spans, and return it."""
        cdef Tally tally = empty_tally()
        cdef Penalty penalty
        cdef Py_ssize_t k
        penalty.shift, penalty.rate = -INFINITY, 0.0
        for k in range(count):
            penalty.shift = max(penalty.shift, self.top(spans[k]))
        for k in range(count):
            self.reweight(spans[k], losses, &penalty, &tally)
        self.accept(&tally)
        return penalty.shift

    @cython.final
    cdef inline double top(self, Span part) noexcept nogil:
        """Return the largest log-weight in these blocks."""
        cdef vec most = splat(-INFINITY)
        cdef Py_ssize_t b
        for b in range(part.first, part.stop):
            most = vec_max(most, self.log_weights.data[b])
        return lane_max(most)

    @cython.final
    cdef inline void set_newborn(self, int64_t t) noexcept nogil:
        self.newborn = self.total * (1.0 / t)
        self.log_newborn = log(self.newborn)

    @cython.final
    cdef inline void remove(self, const Round* r, Py_ssize_t slot, Py_ssize_t heir) noexcept nogil:
        """Do `retire`, but leave the slot's weight for the newborn to overwrite."""
        cdef double weight = self.weights.get(slot)
        if heir != NOBODY:
            self.inherit(heir, weight, self.log_weights.get(slot))
        elif weight < 0.5 * self.total:
            self.total -= weight
        else:
            # The subtraction would cancel, and the survivors may all count as 0.
            self.log_weights.set(slot, -INFINITY)
            self.log_newborn -= self.recentre(r.losses, &r.part, 1)
            self.newborn = exp(min(self.log_newborn, LARGEST_LOG_NEWBORN))

    @cython.final
    cdef inline void add(self, const Round* r, Py_ssize_t slot) noexcept nogil:
        self.place_newborn(slot)
        if self.log_newborn > LOG_REACH:
            self.recentre(r.losses, &r.part, 1)

    @cython.final
    cdef inline void place_newborn(self, Py_ssize_t slot) noexcept nogil:
        self.assign(slot, self.newborn, self.log_newborn)
        self.total += self.newborn

    @cython.final
    cdef inline void inherit(
        self, Py_ssize_t heir, double weight, double log_weight
    ) noexcept nogil:
        cdef double own = self.log_weights.get(heir), joint = self.weights.get(heir) + weight
        if joint > RESOLVED_WEIGHT:
            self.assign(heir, joint, log(joint))
        else:
            self.assign(heir, joint, max(own, log_weight) + log1p(exp(-fabs(own - log_weight))))

    @cython.final
    cdef inline void assign(self, Py_ssize_t slot, double weight, double log_weight) noexcept nogil:
        self.weights.set(slot, weight)
        self.log_weights.set(slot, log_weight)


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
        ) / (4.0 * self.bound * self.zeta)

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
        return minus_product(self.log_weights.data[block], self.zeta * miss, miss)
