# How the ready-made models weight their experts.

cdef const double NEWBORN_WEIGHT = 0.004
cdef const double SHARE_REVERSION = 0.02
# Forgetting at 1 - 1/n is called a window of n, but is as steady as 2n rows of equal weight.
cdef const double MATURITY = 1.5
# Floors keep both totals positive. The second also outweighs a regret that is only rounding error.
cdef const double LEAST_BIRTH_WEIGHT = 1e-100, LEAST_SLOT_WEIGHT = 1e-6


@cython.final
cdef class BlendedWeights(Weights):
    """A mean of two weightings, each with a total near 1.

    By birth, as in FLH: a weight is multiplied by its expert's likelihood, which for the squared
    error is Student's (1 + e^2 / (10 variance))^-5. This finds jumps.

    By slot, as in ML-Poly: with g_i the linearised regret of this weighting against slot i, the
    sums of `add_gains` outlive the experts. This finds the memory that suits a drift.

    The share of each weighting follows its own likelihood, and reverts slowly to a half.
    A restart silences every expert but the newborn.

    An expert younger than 1.5 `min_window`, and than half the stream, learns but has no weight.
    """

    cdef ExpertTable by_birth, by_slot, regrets, regret_squares
    cdef double slot_share, min_window

    def __init__(self, Store store, min_window):
        super().__init__(store)
        self.min_window = min_window
        self.by_birth = new_table(store, "birth_weight", 1)
        self.by_slot = new_table(store, "slot_weight", 1)
        self.regrets = new_table(store, "regret", 1)
        self.regret_squares = new_table(store, "regret_squares", 1)
        store.keep("slot_share", &self.slot_share)

    cdef void start(self, const Round* r) noexcept nogil:
        self.silence_all_but(r.blocks, 0)

    cdef inline void reweight(
        self, const Round* r, const Screening* found, const vec* born, Likelihood likelihood
    ) noexcept nogil:
        cdef vec* by_birth = self.by_birth.data
        cdef vec* by_slot = self.by_slot.data
        cdef vec* regrets = self.regrets.data
        cdef vec* squares = self.regret_squares.data
        cdef vec* weights = self.weights.data
        cdef const vec* scores = r.scores
        cdef double rate = r.weight * found.trust * found.precision, fit
        fit = weighted_sum(r.part, by_slot, scores)
        cdef double miss = r.y[0] - likelihood.mean(fit), pull = rate * miss
        cdef vec zero = splat(0.0), birth_total = zero, slot_total = zero
        cdef vec y = splat(r.y[0]), loss, before, after, gain
        cdef double least_birth = LEAST_BIRTH_WEIGHT, least_slot = LEAST_SLOT_WEIGHT
        cdef Py_ssize_t b, blocks = r.blocks
        cdef bint has_minors = self.min_window > 1
        cdef double majority = min(MATURITY * self.min_window, 0.5 * r.number)
        cdef vec last_birth = splat(r.number + 1.0 - majority)
        if has_minors:
            # With no newborn's weight to start from, an expert that comes of age needs a floor.
            least_birth = NEWBORN_WEIGHT / self.min_window
        for b in range(blocks):
            before = by_birth[b]
            loss = r.losses[b] if likelihood.of_classes else (scores[b] - y) * (scores[b] - y)
            after = before * likelihood.densities(rate * loss) + least_birth
            by_birth[b] = where_less(zero, before, after, zero)
            if has_minors:
                after = vec_min(by_birth[b], splat(LEAST_BIRTH_WEIGHT))
                by_birth[b] = where_less(last_birth, born[b], after, by_birth[b])
                before = zero_where_less(last_birth, born[b], before)
            birth_total += by_birth[b]
            gain = where_less(zero, before, pull * (scores[b] - fit), zero)
            after = add_gains(regrets + b, squares + b, gain) + least_slot
            by_slot[b] = where_less(zero, before, after, zero)
            slot_total += by_slot[b]
        cdef double per_birth = 1.0 / lane_sum(birth_total), per_slot = 1.0 / lane_sum(slot_total)
        cdef double slot_loss = likelihood.loss(r.y[0], fit)
        cdef double share = self.slot_share
        cdef double evidence = share * first_lane(likelihood.densities(splat(rate * slot_loss)))
        share = evidence / (evidence + (1.0 - share) * lane_sum(birth_total))
        share += SHARE_REVERSION * (0.5 - share)
        for b in range(blocks):
            by_birth[b] *= per_birth
            by_slot[b] *= per_slot
            weights[b] = (1.0 - share) * by_birth[b] + share * by_slot[b]
        self.slot_share, self.totals[0] = share, splat(1.0)

    cdef inline void replace(self, Py_ssize_t slot, Py_ssize_t heir) noexcept nogil:
        """Hand the weight of the expert in this slot, if any, to its heir, and seat a newborn."""
        cdef double legacy = self.by_birth.at(slot)[0]
        cdef double newborn = LEAST_BIRTH_WEIGHT if self.min_window > 1 else NEWBORN_WEIGHT
        if legacy > 0:
            if self.min_window > 1:
                self.by_slot.set(heir, self.by_slot.at(heir)[0] + self.by_slot.at(slot)[0])
                self.by_slot.set(slot, 0.0)
            self.assign(heir, self.by_birth.at(heir)[0] + legacy)
        self.assign(slot, newborn)
        self.totals[0] += (1.0 - self.slot_share) * newborn

    cdef inline void assign(self, Py_ssize_t slot, double by_birth) noexcept nogil:
        cdef double share = self.slot_share
        self.by_birth.set(slot, by_birth)
        self.weights.set(slot, (1.0 - share) * by_birth + share * self.by_slot.at(slot)[0])

    cdef void silence_all_but(self, Py_ssize_t blocks, Py_ssize_t slot) noexcept nogil:
        cdef Py_ssize_t b
        for b in range(blocks):
            self.by_birth.data[b] = self.by_slot.data[b] = self.weights.data[b] = splat(0.0)
            self.regrets.data[b] = self.regret_squares.data[b] = splat(0.0)
        self.slot_share, self.totals[0] = 0.5, splat(1.0)
        self.by_slot.set(slot, 1.0)
        self.assign(slot, 1.0)
