# ONS and ridge, where each lane has its own row. The steps are those of learners/.

@cython.final
cdef class LaneSecondOrder:
    cdef SecondOrderPool pool  # for its settings
    cdef bint is_ridge
    cdef LaneFactors factors  # whose table is pointed at the factors in hand
    cdef vec* headings
    cdef vec* strengths  # by expert
    cdef vec* steps

    # Ridge's factors depend on x and the weight alone. While a group of blocks has the same, they
    # are held once, with an expert in each lane.
    cdef bint is_sharing
    cdef Buffer shared
    cdef vec* gains
    cdef vec* inverses

    def __init__(self, Store store, SecondOrderPool pool):
        self.pool, self.is_ridge = pool, type(pool) is Ridge
        self.factors, self.headings = LaneFactors(store, pool.size), store.vectors(pool.size)
        self.strengths, self.steps = store.vectors(MOST_EXPERTS), store.vectors(MOST_EXPERTS)

    cdef inline void set_newton_steps(
        self, Py_ssize_t live, GradientForm form, vec* slopes, vec weight
    ) noexcept nogil:
        cdef vec rate = splat(-(<ONS>self.pool).rate)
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
        const vec* direction, vec weight
    ) noexcept nogil:
        """Take the steps that are set."""
        if form == ALONG and self.is_sharing:
            follow_gains(size, live, self.gains, <double*>self.inverses, self.steps, b.points)
            return
        if self.pool.growth is not None:
            self.fade(b.factors, live, weight)
        if form == AWAY:
            self.absorb_own_headings(live, b, direction)
        elif is_lone:
            sized_absorb(
                size, b.factors, direction, self.strengths[0], self.steps[0], b.points,
                self.factors.work,
            )
        else:
            self.absorb(b, Span(0, live), direction)
        if self.pool.domain is not None:
            self.project(live, b)

    cdef void fade(self, vec* table, Py_ssize_t count, vec weight) noexcept nogil:
        cdef vec growth = where_less(splat(0.0), weight, self.pool.growth.block(0), splat(1.0))
        cdef Py_ssize_t e
        self.factors.table.data = table
        for e in range(count):
            self.factors.forget(e, growth, self.pool.ceiling())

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

    cdef inline void reset(self, const Block* b, Py_ssize_t slot) noexcept nogil:
        cdef vec* ud = b.factors + slot * triangle(self.pool.size)
        cdef Py_ssize_t j
        if not self.is_sharing:
            for j in range(triangle(self.pool.size)):
                ud[j] = splat(0.0)
            for j in range(self.pool.size):
                ud[triangle(j) + j] = splat(self.pool.prior[j])

    # Shared factors

    cdef int allow_sharing(self, Py_ssize_t experts) except -1:
        cdef Py_ssize_t blocks = blocks_for(experts), size = self.pool.size
        self.shared = aligned_zeros(blocks * (triangle(size) + size + 1) * LANES)
        self.gains = <vec*>self.shared.data + blocks * triangle(size)
        self.inverses = self.gains + blocks * size
        return 0

    cdef void share_if_alike(self, Lockstep state, Clock clock, Span part) noexcept nogil:
        """Start sharing, if these copies have the same factors, waiting x and waiting weights."""
        cdef Py_ssize_t index, e, j, size = self.pool.size, width = triangle(size)
        cdef Block b, first = state.block(part.first)
        for index in range(part.first, part.stop):
            b = state.block(index)
            if not are_alike(clock.live * width, first.factors, b.factors):
                return
            for j in range(clock.delay * (size + 2)):
                if j % (size + 2) != size and not are_alike(1, first.waiting + j, b.waiting + j):
                    return
        self.is_sharing = True
        for e in range(clock.live):
            for j in range(width):
                self.shared_factors(e)[j * LANES] = first_lane(first.factors[e * width + j])

    cdef void stop_sharing(self, Lockstep state, Clock clock, Span part) noexcept nogil:
        """Give each copy the factors as they are now."""
        cdef Py_ssize_t index, e, j, width = triangle(self.pool.size)
        cdef vec* factors
        if not self.is_sharing:
            return
        self.is_sharing = False
        for index in range(part.first, part.stop):
            factors = state.block(index).factors
            for e in range(clock.live):
                for j in range(width):
                    factors[e * width + j] = splat(self.shared_factors(e)[j * LANES])

    cdef inline double* shared_factors(self, Py_ssize_t slot) noexcept nogil:
        return lane_at(<vec*>self.shared.data, triangle(self.pool.size), slot)

    cdef void find_gains(self, Py_ssize_t live, const vec* x, vec weight) noexcept nogil:
        cdef Span part = Span(0, blocks_for(live))
        cdef vec* table = <vec*>self.shared.data
        if self.pool.growth is not None:
            self.fade(table, part.stop, weight)
        with_constant_size(
            gain_each, self.pool.size, part, table, x, weight, self.gains, self.inverses,
            self.factors.work,
        )

    cdef void reset_shared(self, Py_ssize_t slot) noexcept nogil:
        self.factors.table.data = <vec*>self.shared.data
        self.factors.reset(slot, self.pool.prior)


cdef bint are_alike(Py_ssize_t count, const vec* first, const vec* values) noexcept nogil:
    """Return whether all lanes of each value equal lane 0 of the vector in its place in `first`."""
    cdef Py_ssize_t j
    for j in range(count):
        if not all_at_most(vec_abs(values[j] - first_lane(first[j])), splat(0.0)):
            return False
    return True


cdef inline void follow_gains(
    Py_ssize_t size, Py_ssize_t live, vec* gains, const double* inverses, const vec* steps,
    own_vecs points
) noexcept nogil:
    """Do the points' half of `absorb_each`, after `gain_each` with an expert in each lane."""
    cdef const double* k
    cdef vec step
    cdef Py_ssize_t e, j
    for e in range(live):
        k, step = lane_at(gains, size, e), steps[e] * inverses[e]
        for j in range(size):
            points[e * size + j] = plus_product(points[e * size + j], step, splat(k[j * LANES]))
