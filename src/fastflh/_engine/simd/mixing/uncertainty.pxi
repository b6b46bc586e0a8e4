# How sure a mixture of regressions is. With shares p, noise variances v and the mean point u, its
# covariance is the sum over the experts of p (v P + (w - u)(w - u)').

cdef inline void pool_errors(vec weight, const Noise* own, Noise* pooled) noexcept nogil:
    weight = zero_where_less(own.freedom, splat(1.0), if_weighted(own.squares, weight))
    pooled.squares += weight * own.squares
    pooled.freedom += weight * own.freedom


cdef inline vec own_variance(const Noise* own, Py_ssize_t size, vec borrowed) noexcept nogil:
    """Return S / m if m > 2 d. A tight prior makes that too large, by up to (m + d) / m."""
    cdef vec least = splat(2.0 * size), freedom = if_weighted(own.squares, own.freedom)
    return where_less(least, freedom, own.squares / vec_max(freedom, least), borrowed)


cdef inline vec variance_share(vec weight, vec variance, vec leverage, vec gap) noexcept nogil:
    """Return p (v x'Px + gap^2), where the gap is (w - u).x."""
    return if_weighted(weight, weight * plus_product(variance * leverage, gap, gap))


@cython.final
cdef class Uncertainty:
    """It passes over experts without weight, so those that sleep need not wake."""

    cdef const Round* round
    cdef Weights weights
    cdef Factors factors
    cdef ExpertTable noise
    cdef ExpertTable spare  # which the model needs only while it learns a row
    cdef vec* work
    cdef double* mean

    def __init__(self, Ensemble model, Factors factors, ExpertTable noise):
        self.round, self.weights = &model.round, model.weights
        self.factors, self.noise, self.spare = factors, noise, model.slopes
        self.work = new_vectors(model.store, factors.size)
        self.mean = model.store.doubles(factors.size)

    cdef double pooled_variance(self) noexcept nogil:
        """Return the mixture's noise variance, or 0 if no expert with weight knows anything."""
        cdef Noise pooled = Noise(splat(0.0), splat(0.0))
        cdef Py_ssize_t b
        for b in range(self.round.blocks):
            pool_errors(self.weights.weights.data[b], <Noise*>self.noise.block(b), &pooled)
        return lane_sum(pooled.squares) / larger(lane_sum(pooled.freedom), DBL_MIN)

    cdef double variance_at(self, const double* x, double borrowed) noexcept nogil:
        cdef Py_ssize_t b, size = self.round.size
        cdef const vec* weights = self.weights.weights.data
        cdef const vec* points = self.round.points
        cdef vec fits = splat(0.0), total = splat(0.0)
        if not borrowed > 0:
            return INFINITY
        for b in range(self.round.blocks):
            if any_less(splat(0.0), weights[b]):
                fits += if_weighted(weights[b], weights[b] * dot(size, points + b * size, x))
        cdef double mean = lane_sum(fits) / self.weights.total()
        self.factors.leverages(Span(0, self.round.blocks), x, weights, self.spare.data)
        for b in range(self.round.blocks):
            if any_less(splat(0.0), weights[b]):
                total += variance_share(
                    weights[b], own_variance(<Noise*>self.noise.block(b), size, splat(borrowed)),
                    self.spare.data[b], dot(size, points + b * size, x) - mean,
                )
        return lane_sum(total) / self.weights.total()

    cdef void read_covariance(self, double* out, double borrowed) noexcept nogil:
        cdef Py_ssize_t b, j, size = self.round.size
        cdef vec share, variance
        memset(out, 0, size * size * sizeof(double))
        if not borrowed > 0:
            for j in range(size):
                out[j * size + j] = INFINITY
            return
        cdef Round whole = self.round[0]
        whole.part = Span(0, whole.blocks)
        self.weights.mean(&whole, whole.points, size, self.mean)
        for b in range(self.round.blocks):
            share = self.weights.weights.data[b] / self.weights.totals[0]
            variance = own_variance(<Noise*>self.noise.block(b), size, splat(borrowed))
            self.spare.data[b] = if_weighted(share, share * variance)
            if any_less(splat(0.0), share):
                for j in range(size):
                    self.work[j] = self.round.points[b * size + j] - self.mean[j]
                add_outer_sums(out, size, size, share, self.work)
        self.factors.add_inverses(whole.part, self.spare.data, out)
