# How experts are weighted and mixed.

# A weight below exp(NEGLIGIBLE) counts as 0. Its log-weight is kept exactly, so it can come back.
cdef double NEGLIGIBLE = -64.0
# The largest log-weight may drift this far from 0 before all are recentred.
cdef double LOG_REACH = 14.0


cdef inline void weighted_sums(
    Py_ssize_t count, Py_ssize_t blocks, const vec* weights, double scale,
    const vec* values, Py_ssize_t stride, double* out
) noexcept nogil:
    cdef vec sums[LARGEST_CONSTANT_SIZE]
    cdef vec means
    cdef Py_ssize_t b, j
    for j in range(count):
        sums[j] = splat(0.0)
    for b in range(blocks):
        if count > 2 and not any_less(splat(0.0), weights[b]):
            continue
        for j in range(count):
            sums[j] += weights[b] * values[b * stride + j]
    for j in range(count // LANES):
        means = lane_sums(sums + j * LANES) * scale
        memcpy(out + j * LANES, &means, sizeof(vec))
    for j in range(count - count % LANES, count):
        out[j] = lane_sum(sums[j]) * scale


cdef class Weights:
    """The base of all weighting rules. Expert i has the share weights[i] / total."""

    cdef ExpertTable weights
    cdef double total

    def __init__(self, Store store):
        self.weights = store.table("weight", 1)
        store.keep("total_weight", &self.total)

    cdef void start(self, Py_ssize_t live) noexcept nogil:
        """Weight the experts of the first round."""
        cdef Py_ssize_t slot
        for slot in range(live):
            self.weights.fill(slot, 1.0)
        self.total = live

    cdef void mean(
        self, const Round* r, const vec* values, Py_ssize_t width, double* out
    ) noexcept nogil:
        """Write the weighted mean of a table's rows."""
        cdef Py_ssize_t count, first = 0
        if width == 1:
            out[0] = self.mean_of(r, values)
            return
        while first < width:
            count = min(width - first, <Py_ssize_t>LARGEST_CONSTANT_SIZE)
            with_constant_size(
                weighted_sums, count, r.blocks, self.weights.data, 1.0 / self.total,
                values + first, width, out + first,
            )
            first += count

    cdef double mix_scores(self, const Round* r) noexcept nogil:
        return self.mean_of(r, r.scores)

    @cython.final
    cdef inline double mean_of(self, const Round* r, const vec* values) noexcept nogil:
        return weighted_sum(r.blocks, self.weights.data, values) * (1.0 / self.total)

    cdef void update(self, const Round* r) noexcept nogil:
        """Reweight by the round's losses."""

    cdef void retire(self, const Round* r, Py_ssize_t slot, Py_ssize_t heir) noexcept nogil:
        pass

    cdef void admit(self, const Round* r, Py_ssize_t slot) noexcept nogil:
        pass


@cython.final
cdef class LoneWeight(Weights):
    """For a pool of one expert, which there is no need to mix."""

    cdef void mean(
        self, const Round* r, const vec* values, Py_ssize_t width, double* out
    ) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(width):
            out[j] = first_lane(values[j])

    cdef double mix_scores(self, const Round* r) noexcept nogil:
        return first_lane(r.scores[0])


cdef class ExponentialWeights(Weights):
    """FLH's rule: v_i <- v_i exp(-zeta loss_i), and the expert born after round t gets sum(v) / t.

    Linear weights would all underflow on one large loss, so log-weights are the truth. They are
    shifted by the last total, which is known in advance. Only when that leaves their maximum far
    from 0 must `exp` wait for them to be shifted by it.
    """

    cdef ExpertTable log_weights
    cdef double zeta
    cdef const double* prior
    cdef double newborn, log_newborn

    def __init__(self, Store store, double zeta, prior=(1.0,)):
        super().__init__(store)
        self.log_weights = store.table("log_weight", 1, -INFINITY)
        self.zeta = zeta
        self.prior = store.doubles(len(prior), prior)

    cdef void start(self, Py_ssize_t live) noexcept nogil:
        cdef Py_ssize_t slot
        for slot in range(live):
            self.log_weights.fill(slot, log(self.prior[slot]))
        self.recentre(blocks_for(live))

    cdef void update(self, const Round* r) noexcept nogil:
        cdef vec* log_weights = self.log_weights.data
        cdef const vec* losses = r.losses
        cdef double rate = self.zeta * r.weight, shift = coarse_log(self.total)
        cdef vec most = splat(-INFINITY)
        cdef Py_ssize_t b
        for b in range(r.blocks):
            log_weights[b] -= rate * losses[b] + shift
            most = vec_max(most, log_weights[b])
        if any_less(splat(LOG_REACH), most) or not any_less(splat(-LOG_REACH), most):
            self.recentre(r.blocks)
        else:
            self.exponentiate(r.blocks)
        self.newborn = self.total / r.number
        self.log_newborn = log(self.newborn)

    cdef void retire(self, const Round* r, Py_ssize_t slot, Py_ssize_t heir) noexcept nogil:
        cdef double weight = self.weights.at(slot)[0], log_weight = self.log_weights.at(slot)[0]
        self.assign(slot, 0.0, -INFINITY)
        if heir != NOBODY:
            self.inherit(heir, weight, log_weight)
        elif weight < 0.5 * self.total:
            self.total -= weight
        else:
            # The subtraction would cancel, and the survivors may all count as 0.
            self.log_newborn -= self.recentre(r.blocks)
            self.newborn = exp(min(self.log_newborn, 100.0))

    cdef void admit(self, const Round* r, Py_ssize_t slot) noexcept nogil:
        self.assign(slot, self.newborn, self.log_newborn)
        self.total += self.newborn
        if self.log_newborn > LOG_REACH:
            self.recentre(r.blocks)

    @cython.final
    cdef inline void assign(self, Py_ssize_t slot, double weight, double log_weight) noexcept nogil:
        self.weights.set(slot, weight)
        self.log_weights.set(slot, log_weight)

    @cython.final
    cdef void inherit(self, Py_ssize_t heir, double weight, double log_weight) noexcept nogil:
        cdef double own = self.log_weights.at(heir)[0]
        cdef double joint = self.weights.at(heir)[0] + weight
        # Above this, a weight that counts as 0 is below the rounding error of the sum.
        if joint > 1e-11:
            self.assign(heir, joint, log(joint))
        else:
            self.assign(heir, joint, max(own, log_weight) + log1p(exp(-fabs(own - log_weight))))

    @cython.final
    cdef double recentre(self, Py_ssize_t blocks) noexcept nogil:
        """Subtract the largest log-weight from all, and return it."""
        cdef vec* log_weights = self.log_weights.data
        cdef vec most = log_weights[0]
        cdef Py_ssize_t b
        for b in range(1, blocks):
            most = vec_max(most, log_weights[b])
        cdef double shift = lane_max(most)
        for b in range(blocks):
            log_weights[b] -= shift
        self.exponentiate(blocks)
        return shift

    @cython.final
    cdef inline void exponentiate(self, Py_ssize_t blocks) noexcept nogil:
        cdef const vec* log_weights = self.log_weights.data
        cdef vec* weights = self.weights.data
        cdef vec weight, total = splat(0.0)
        cdef Py_ssize_t b
        for b in range(blocks):
            weight = splat(0.0)
            if any_less(splat(NEGLIGIBLE), log_weights[b]):
                weight = vec_exp(log_weights[b], NEGLIGIBLE)
                total += weight
            weights[b] = weight
        self.total = lane_sum(total)


@cython.final
cdef class SelfTuningWeights(ExponentialWeights):
    """zeta = 1 / (2 m), with m a fading mean of the mixture's squared error per coordinate."""

    cdef double coordinates, mean_error, mass

    def __init__(self, Store store, coordinates):
        super().__init__(store, 0.0)
        self.coordinates = coordinates
        store.keep("mean_error", &self.mean_error)
        store.keep("mean_error_mass", &self.mass)

    cdef void update(self, const Round* r) noexcept nogil:
        # The first round's error tells how far the data are from 0, and nothing of their noise.
        if r.number > 1 and r.weight > 0:
            self.mass = 0.99 * self.mass + r.weight
            self.mean_error += (
                r.weight / self.mass * (r.play_loss / self.coordinates - self.mean_error)
            )
        self.zeta = 0.0 if self.mean_error < 1e-100 else 0.5 / self.mean_error
        ExponentialWeights.update(self, r)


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
