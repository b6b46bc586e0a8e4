# Online gradient descent: w <- the projection of w - rate c g.

cpdef enum Decay:
    # The rate is `step`, divided by:
    CONSTANT  # nothing
    ROOT_OF_AGE
    AGE


cdef struct Descent:
    # What a block needs of the settings and the row.
    vec weight, forget
    vec step  # times the weight
    int decay


cdef inline void find_rates(
    int count, Py_ssize_t first, const Descent* descent, GradientForm form, const Round* r,
    own_vecs ages, vec* rates
) noexcept nogil:
    """Age these blocks, and write how far each moves along its heading."""
    cdef int k
    for k in range(count):
        ages[first + k] = plus_product(descent.weight, descent.forget, ages[first + k])
        rates[k] = descent.step * slope(r, form, first + k)
    if descent.decay == <int>AGE:
        for k in range(count):
            rates[k] /= ages[first + k]
    elif descent.decay == <int>ROOT_OF_AGE:
        for k in range(count):
            rates[k] /= vec_sqrt(ages[first + k])


cdef inline void descend(
    int count, Py_ssize_t first, Py_ssize_t size, const Descent* descent, GradientForm form,
    const Round* r, own_vecs points, own_vecs ages, own_vecs distances
) noexcept nogil:
    """With the form AWAY, also write the squared distances, which need the same differences."""
    cdef vec rates[LARGEST_GROUP]
    cdef vec* w
    cdef Py_ssize_t k, j
    find_rates(count, first, descent, form, r, ages, rates)
    for k in range(count):
        w = points + (first + k) * size
        if form == AWAY:
            distances[first + k] = approach(size, w, r.direction, rates[k])
        else:
            for j in range(size):
                w[j] = minus_product(w[j], rates[k], heading(r, form, first + k, j, w[j]))


cdef inline vec approach(Py_ssize_t size, own_vecs w, const double* y, vec rate) noexcept nogil:
    """Move a block of points towards y, and return their squared distances, in one pass."""
    cdef vec sums[GROUP]
    cdef vec gap
    cdef Py_ssize_t group, j, k
    for k in range(GROUP):
        sums[k] = splat(-0.0)  # The compiler drops an addition of this.
    for group in range(size // GROUP):
        for k in range(GROUP):
            j = group * GROUP + k
            gap = w[j] - y[j]
            sums[k], w[j] = plus_product(sums[k], gap, gap), minus_product(w[j], rate, gap)
    for j in range(size - size % GROUP, size):
        gap = w[j] - y[j]
        sums[0], w[j] = plus_product(sums[0], gap, gap), minus_product(w[j], rate, gap)
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


@cython.final
cdef class OGD(Pool):
    """`step` and `forget`, which makes the age fade, may each be a sequence with one per slot."""

    cdef ExpertTable ages
    cdef Setting step, forget
    cdef Decay decay
    cdef double safe_weight  # see `stays_safe_after`

    def __init__(self, Store store, size, Domain domain, step, Decay decay, forget=1.0):
        super().__init__(store, size, domain)
        self.ages, self.can_replay = new_table(store, "age", 1), True
        self.step, self.forget, self.decay = Setting(store, step), Setting(store, forget), decay
        # With c the row's weight, rate c is at most step c, step sqrt(c) or step, by the decay.
        cdef double room = 1.0 / first_lane(self.step.block(0))
        self.safe_weight = (room, room * room, INFINITY if room >= 1 else -1.0)[<int>decay]

    cdef void reset(self, Py_ssize_t slot, const double* start) noexcept nogil:
        self.reset_sized(self.size, slot, start)

    cdef inline void reset_sized(
        self, Py_ssize_t size, Py_ssize_t slot, const double* start
    ) noexcept nogil:
        put_lane(self.points.data, size, slot, start)
        self.ages.set(slot, 0.0)

    cdef int learn(self, Round* r) except -1 nogil:
        cdef Py_ssize_t b
        cdef Descent descent
        self.stays_safe_after(r.weight)
        if r.form == LISTED or self.step.is_by_slot or self.forget.is_by_slot:
            for b in range(r.part.first, r.part.stop):
                descent = self.descent(splat(r.weight), b)
                descend(1, b, r.size, &descent, r.form, r, r.points, self.ages.data, r.losses)
        elif r.form == ALONG:
            with_constant_size(descend_all, r.size, <void*>self, r, ALONG)
        else:
            with_constant_size(descend_all, r.size, <void*>self, r, AWAY)
        self.confine(r)
        return 0

    cdef inline bint stays_safe_after(self, double weight) noexcept nogil:
        """Note a row's weight. Return whether squared distances still need no check before a step.

        While rate c <= 1, a step leaves a point no further from y than it was. Inputs are at most
        1e30, so no count of such steps can take a distance to LARGEST_LOSS.
        """
        if unlikely(weight > self.safe_weight):
            self.safe_weight = -1.0
            return False
        return True

    cdef int inspect_loaded(self, Py_ssize_t live) except -1:
        if np.abs(self.points.dump(live)).max() > 1e60:
            self.safe_weight = -1.0
        return 0

    cdef inline Descent descent(self, vec weight, Py_ssize_t b) noexcept nogil:
        return Descent(weight, self.forget.block(b), self.step.block(b) * weight, <int>self.decay)

    cdef inline void confine(self, const Round* r) noexcept nogil:
        """Put the idle lanes back where they start, and project the points."""
        cdef vec* last = r.points + (r.blocks - 1) * r.size
        cdef vec live = r.last_block_live[0]
        cdef Py_ssize_t b, j
        if r.part.stop == r.blocks:
            for j in range(r.size):
                last[j] = where_less(splat(0.0), live, last[j], splat(self.origin[j]))
        if unlikely(self.domain is not None):
            for b in range(r.part.first, r.part.stop):
                self.domain.project(r.points + b * r.size)


cdef inline void descend_all(
    Py_ssize_t size, OGD pool, const Round* r, GradientForm form
) noexcept nogil:
    """Move experts that all have the same settings. `confine` must follow."""
    cdef Descent descent = pool.descent(splat(r.weight), 0)
    cdef vec* points = r.points
    cdef vec* ages = pool.ages.data
    cdef vec* losses = r.losses
    cdef Round own = r[0]
    cdef double in_registers[LARGEST_CONSTANT_SIZE]
    if size <= LARGEST_CONSTANT_SIZE:
        copy_few(size, r.direction, in_registers)
        own.direction = in_registers
    on_blocks(descend, r.part, size, &descent, form, &own, points, ages, losses)
