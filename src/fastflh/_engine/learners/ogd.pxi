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
    cdef vec distance
    cdef vec* w
    cdef Py_ssize_t k, j
    find_rates(count, first, descent, form, r, ages, rates)
    for k in range(count):
        w = points + (first + k) * size
        if form == AWAY:
            distance = squared_distance(size, w, r.direction)
        for j in range(size):
            w[j] = minus_product(w[j], rates[k], heading(r, form, first + k, j, w[j]))
        if form == AWAY:
            distances[first + k] = distance


@cython.final
cdef class OGD(Pool):
    """`step` and `forget`, which makes the age fade, may each be a sequence with one per slot."""

    cdef ExpertTable ages
    cdef Setting step, forget
    cdef Decay decay
    cdef double safe_weight  # see `stays_safe_after`

    def __init__(self, Store store, size, Domain domain, step, Decay decay, forget=1.0):
        super().__init__(store, size, domain)
        self.ages = store.table("age", 1)
        self.step, self.forget, self.decay = Setting(store, step), Setting(store, forget), decay
        # With c the row's weight, rate c is at most step c, step sqrt(c) or step, by the decay.
        cdef double room = 1.0 / first_lane(self.step.block(0))
        self.safe_weight = (room, room * room, INFINITY if room >= 1 else -1.0)[<int>decay]

    cdef void reset(self, Py_ssize_t slot, const double* start) noexcept nogil:
        self.points.put(slot, start)
        self.ages.set(slot, 0.0)

    cdef int learn(self, Round* r) except -1 nogil:
        cdef Py_ssize_t b
        cdef Descent descent
        self.stays_safe_after(r.weight)
        if r.form == LISTED or self.step.is_by_slot or self.forget.is_by_slot:
            for b in range(r.part.first, r.part.stop):
                descent = self.descent(splat(r.weight), b)
                descend(1, b, r.size, &descent, r.form, r, r.points, self.ages.data, r.losses)
            self.confine(r)
        elif r.form == ALONG:
            self.move(r, ALONG)
        else:
            self.move(r, AWAY)
        return 0

    cdef inline void move(self, const Round* r, GradientForm form) noexcept nogil:
        """Do `learn` for experts that all have the same settings."""
        cdef Descent descent = self.descent(splat(r.weight), 0)
        cdef vec* points = r.points
        cdef vec* ages = self.ages.data
        cdef vec* losses = r.losses
        on_blocks(descend, r.part, r.size, &descent, form, r, points, ages, losses)
        self.confine(r)

    cdef inline bint stays_safe_after(self, double weight) noexcept nogil:
        """Note a row's weight. Return whether squared distances still need no check before `move`.

        While rate c <= 1, a step leaves a point no further from y than it was. Inputs are at most
        1e30, so no count of such steps can take a distance to LARGEST_LOSS.
        """
        if weight > self.safe_weight:
            self.safe_weight = -1.0
        return self.safe_weight >= 0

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
        if self.domain is not None:
            for b in range(r.part.first, r.part.stop):
                self.domain.project(r.points + b * r.size)
