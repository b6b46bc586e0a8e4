# ONS and ridge, where each lane has its own row. The steps are those of learners/.

@cython.final
cdef class LaneSecondOrder:
    cdef SecondOrderPool pool  # for its size and its domain
    cdef bint is_ridge
    cdef LaneFactors factors  # whose table is pointed at the factors in hand
    cdef vec* headings
    cdef vec* strengths  # by expert
    cdef vec* steps

    # Of the factors that a clock holds. They stay as they are until all blocks have played the row.
    cdef Buffer shared
    cdef vec* updated
    cdef vec* gains
    cdef vec* inverses
    cdef double* prior

    def __init__(self, Store store, SecondOrderPool pool):
        self.pool, self.is_ridge = pool, type(pool) is Ridge
        self.factors, self.headings = LaneFactors(store, pool.size), new_vectors(store, pool.size)
        self.strengths = new_vectors(store, MOST_EXPERTS)
        self.steps, self.prior = new_vectors(store, MOST_EXPERTS), store.doubles(pool.size)

    cdef inline void set_newton_steps(
        self, Py_ssize_t live, const Block* b, GradientForm form, vec* slopes, vec weight
    ) noexcept nogil:
        cdef vec rate = -b.own[OWN_STEP]
        cdef Py_ssize_t e
        cdef Round r
        r.form, r.slopes = form, slopes
        for e in range(live):
            newton_steps(1, e, &r, weight, rate, self.strengths, self.steps)

    cdef inline void set_ridge_steps(
        self, Py_ssize_t live, const vec* fits, vec label, vec weight
    ) noexcept nogil:
        cdef Py_ssize_t e
        for e in range(live):
            least_squares_steps(1, e, weight, label, fits, self.strengths, self.steps)

    cdef inline void learn(
        self, Py_ssize_t size, bint is_lone, Py_ssize_t live, const Block* b, GradientForm form,
        const vec* direction
    ) noexcept nogil:
        """Take the steps that are set."""
        if form == AWAY:
            self.absorb_own_headings(live, b, direction)
        elif is_lone:
            sized_absorb(
                size, b.factors, direction, self.strengths[0], self.steps, b.points,
                self.factors.work,
            )
        else:
            self.absorb(b, Span(0, live), direction)
        if self.pool.domain is not None:
            self.project(live, b)

    cdef void fade(self, const Block* b, vec* table, Py_ssize_t count, vec weight) noexcept nogil:
        cdef Py_ssize_t e
        for e in range(count):
            fade_factors(self.pool.size, b, table + e * triangle(self.pool.size), weight)

    cdef inline void absorb(self, const Block* b, Span part, const vec* a) noexcept nogil:
        self.factors.table.data = b.factors
        self.factors.absorb_vectors(part, a, self.strengths, self.steps, b.points)

    cdef void absorb_own_headings(
        self, Py_ssize_t live, const Block* b, const vec* y
    ) noexcept nogil:
        cdef Py_ssize_t e, j, size = self.pool.size
        for e in range(live):
            for j in range(size):
                self.headings[j] = b.points[e * size + j] - y[j]
            self.absorb(b, Span(e, e + 1), self.headings)

    cdef void project(self, Py_ssize_t live, const Block* b) noexcept nogil:
        cdef Py_ssize_t e
        self.factors.table.data = b.factors
        for e in range(live):
            self.pool.domain.project_in_norm(b.points + e * self.pool.size, self.factors, e)

    # Shared factors

    cdef int allow_sharing(self, Py_ssize_t experts) except -1:
        cdef Py_ssize_t blocks = blocks_for(experts), size = self.pool.size
        self.shared = aligned_zeros(blocks * (2 * triangle(size) + size + 1) * LANES)
        self.updated = <vec*>self.shared.data + blocks * triangle(size)
        self.gains = self.updated + blocks * triangle(size)
        self.inverses = self.gains + blocks * size
        return 0

    cdef void share(self, Clock clock, const Block* b) noexcept nogil:
        """Give the clock the factors of a block's first copy."""
        cdef Py_ssize_t e, j, width = triangle(self.pool.size)
        clock.factors = <vec*>self.shared.data
        fill(self.prior, self.pool.size, first_lane(b.own[OWN_PRIOR]))
        for e in range(clock.live):
            for j in range(width):
                lane_at(clock.factors, width, e)[j * LANES] = first_lane(b.factors[e * width + j])

    cdef void find_gains(
        self, Clock clock, bint fades, const Block* b, const vec* x
    ) noexcept nogil:
        cdef Span part = Span(0, blocks_for(clock.live))
        cdef vec weight = splat(clock.weight)
        memcpy(self.updated, clock.factors, part.stop * triangle(self.pool.size) * sizeof(vec))
        if fades:
            self.fade(b, self.updated, part.stop, weight)
        with_constant_size(
            gain_each, self.pool.size, part, self.updated, x, weight, self.gains, self.inverses,
            self.factors.work,
        )

    cdef inline void follow_gains(
        self, Py_ssize_t size, Py_ssize_t live, const Block* b
    ) noexcept nogil:
        follow_gains(size, live, self.gains, <double*>self.inverses, self.steps, b.points)

    cdef void finish_shared_round(self, Clock clock) noexcept nogil:
        cdef Py_ssize_t size = self.pool.size
        memcpy(clock.factors, self.updated, blocks_for(clock.live) * triangle(size) * sizeof(vec))
        if clock.change.newborn != NOBODY:
            reset_lane(size, clock.factors, clock.change.newborn, self.prior)


cdef inline vec forget_by(const Block* b, vec weight) noexcept nogil:
    return where_less(splat(0.0), weight, b.own[OWN_FORGET], splat(1.0))


cdef inline void fade_factors(Py_ssize_t size, const Block* b, vec* ud, vec weight) noexcept nogil:
    cdef vec one = splat(1.0), growth = one / forget_by(b, weight)
    cdef vec ceiling = where_less(one, growth, MOST_WIND_UP * b.own[OWN_PRIOR], splat(INFINITY))
    grow_diagonal(size, ud, growth, ceiling)


cdef inline void learn_noise(
    Py_ssize_t live, const Block* b, bint fades, const vec* fits, const vec* steps, vec label,
    vec weight
) noexcept nogil:
    if fades:
        fade_errors(Span(0, live), forget_by(b, weight), b.noise)
    add_errors(Span(0, live), label, if_weighted(weight, splat(1.0)), fits, steps, b.noise)


cdef bint are_alike(Py_ssize_t count, const vec* first, const vec* values) noexcept nogil:
    """Return whether all lanes of each value equal lane 0 of the vector in its place in `first`."""
    cdef Py_ssize_t j
    for j in range(count):
        if not all_at_most(vec_abs(values[j] - first_lane(first[j])), splat(0.0)):
            return False
    return True


cdef inline void follow_gains(
    Py_ssize_t size, Py_ssize_t live, vec* gains, const double* inverses, vec* steps,
    own_vecs points
) noexcept nogil:
    """Do the points' half of `absorb_each`, after `gain_each` with an expert in each lane."""
    cdef const double* k
    cdef vec step
    cdef Py_ssize_t e, j
    for e in range(live):
        k, step = lane_at(gains, size, e), steps[e] * inverses[e]
        steps[e] = step
        for j in range(size):
            points[e * size + j] = plus_product(points[e * size + j], step, splat(k[j * LANES]))
