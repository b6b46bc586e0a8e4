# Online gradient descent: w <- the projection of w - rate c g.

cpdef enum Decay:
    # The rate is `step`, divided by:
    CONSTANT  # nothing
    ROOT_OF_AGE
    AGE


@cython.final
cdef class OGD(Pool):
    """`step` and `forget`, which makes the age fade, may each be a sequence with one per slot."""

    cdef ExpertTable ages
    cdef Setting step, forget
    cdef Decay decay

    def __init__(self, Store store, size, Domain domain, step, Decay decay, forget=1.0):
        super().__init__(store, size, domain)
        self.ages = store.table("age", 1)
        self.step, self.forget, self.decay = Setting(store, step), Setting(store, forget), decay

    cdef void reset(self, Py_ssize_t slot, const double* start) noexcept nogil:
        self.points.put(slot, start)
        self.ages.set(slot, 0.0)

    cdef int learn(self, Round* r) except -1 nogil:
        cdef Py_ssize_t b
        if r.form == ALONG:
            with_constant_size(descend, r.size, <void*>self, ALONG, r, r.points, self.ages.data)
        elif r.form == AWAY:
            with_constant_size(descend, r.size, <void*>self, AWAY, r, r.points, self.ages.data)
        else:
            descend(r.size, self, LISTED, r, r.points, self.ages.data)
        if self.domain is not None:
            for b in range(r.blocks):
                self.domain.project(r.points + b * r.size)
        return 0


cdef inline void descend(
    Py_ssize_t size, OGD pool, GradientForm form, const Round* r, own_vecs points, own_vecs ages
) noexcept nogil:
    cdef Py_ssize_t b, j
    cdef vec* w
    cdef vec rate
    for b in range(r.blocks):
        ages[b] = pool.forget.block(b) * ages[b] + r.weight
        rate = pool.step.block(b) * row_weight(r, b) * slope(r, form, b)
        if pool.decay == AGE:
            rate /= ages[b]
        elif pool.decay == ROOT_OF_AGE:
            rate /= vec_sqrt(ages[b])
        w = points + b * size
        for j in range(size):
            w[j] -= rate * heading(r, form, b, j, w[j])
