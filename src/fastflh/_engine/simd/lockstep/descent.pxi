# OGD, where each lane has its own row. The rates are those of learners/ogd.pxi.

cdef struct Stride:
    # How one block moves in one round.
    Descent descent
    GradientForm form
    const vec* direction
    const vec* slopes
    const double* shared_rates  # by expert, or NULL if the copies have ages of their own
    vec step  # each copy's own, which the rates leave out so that they can be shared


cdef inline void age_experts(
    int count, Py_ssize_t first, const Descent* descent, vec* ages, vec* rates
) noexcept nogil:
    """Do `find_rates` for a slope of 1."""
    cdef int k
    find_rates(count, first, descent, LISTED, NULL, ages, rates)
    for k in range(count):
        rates[k] = if_weighted(descent.weight, rates[k])  # 0 / 0 in a first row without weight


cdef inline void descend_lanes(
    int count, Py_ssize_t first, Py_ssize_t size, const Stride* stride, own_vecs points,
    own_vecs ages
) noexcept nogil:
    cdef vec rates[LARGEST_GROUP]
    cdef vec rate, along
    cdef vec* w
    cdef Py_ssize_t k, j
    if stride.shared_rates == NULL:
        age_experts(count, first, &stride.descent, ages, rates)
    else:
        splat_all(count, stride.shared_rates + first, rates)
    for k in range(count):
        rate = stride.step * (stride.slopes[first + k] if stride.form == ALONG else splat(2.0))
        rate *= rates[k]
        w = points + (first + k) * size
        for j in range(size):
            along = stride.direction[j] if stride.form == ALONG else w[j] - stride.direction[j]
            w[j] = minus_product(w[j], rate, along)


cdef inline void descend_and_reweight(
    int count, Py_ssize_t first, const Stride* stride, const Block* b, const vec* losses, vec shift,
    vec rate, Tally* tally
) noexcept nogil:
    descend_lanes(count, first, 1, stride, b.points, b.ages)
    reweight_blocks(count, first, losses, shift, rate, False, b.log_weights, b.weights, tally)


@cython.final
cdef class LaneDescent:
    cdef OGD pool  # for its decay and its domain
    cdef vec* shared_rates  # with an expert in each lane

    def __init__(self, Store store, OGD pool):
        self.pool, self.shared_rates = pool, new_vectors(store, blocks_for(MOST_EXPERTS))

    cdef inline Descent descent(self, vec weight) noexcept nogil:
        return Descent(weight, splat(1.0), weight, <int>self.pool.decay)

    cdef void find_shared_rates(self, Clock clock) noexcept nogil:
        cdef Descent descent = self.descent(splat(clock.weight))
        cdef vec ages
        cdef Py_ssize_t b
        for b in range(blocks_for(clock.live)):
            ages = (<vec*>clock.ages)[b]
            age_experts(1, 0, &descent, &ages, self.shared_rates + b)

    cdef inline Stride stride(
        self, bint is_apart, const Block* b, GradientForm form, const vec* direction,
        const vec* slopes, vec weight
    ) noexcept nogil:
        cdef Stride stride
        stride.descent, stride.step = self.descent(weight), b.own[OWN_STEP]
        stride.form, stride.direction, stride.slopes = form, direction, slopes
        stride.shared_rates = NULL if is_apart else <double*>self.shared_rates
        return stride

    cdef inline void move(
        self, Py_ssize_t size, Py_ssize_t live, const Block* b, Stride stride
    ) noexcept nogil:
        cdef Py_ssize_t e
        for e in range(live):
            descend_lanes(1, e, size, &stride, b.points, b.ages)
        self.project(live, b)

    cdef inline void move_and_reweight(
        self, Py_ssize_t live, const Block* b, Stride stride, const vec* losses, vec rate
    ) noexcept nogil:
        """In one dimension, do `reweight_few` in the same loop, which fills exp's waits."""
        cdef Block tables = b[0]  # a copy, which no store can change
        cdef vec shift = vec_coarse_log(b.own[OWN_TOTAL])
        cdef Span part = Span(0, live)
        cdef Tally tally = empty_tally()
        in_groups(descend_and_reweight, part, &stride, &tables, losses, shift, rate, &tally)
        cdef Ledger ledger = ledger_of(b, &part)
        take_total(&ledger, tally.total)
        b.own[OWN_TOTAL] = ledger.total
        self.project(live, b)

    cdef inline void project(self, Py_ssize_t live, const Block* b) noexcept nogil:
        cdef Py_ssize_t e
        if self.pool.domain is not None:
            for e in range(live):
                self.pool.domain.project(b.points + e * self.pool.size)
