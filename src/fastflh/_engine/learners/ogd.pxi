# Online gradient descent: w <- the projection of w - rate c g.

cpdef enum Decay:
    # The rate is `step`, divided by:
    CONSTANT  # nothing
    ROOT_OF_AGE
    AGE


cdef inline void descend(
    Py_ssize_t size, GradientForm form, const Round* round, const vec* rates, own_vecs points
) noexcept nogil:
    cdef Round r = round[0]
    cdef Py_ssize_t b, j
    cdef vec* w
    for b in range(r.blocks):
        w = points + b * size
        for j in range(size):
            w[j] -= rates[b] * gradient(&r, form, b, j, w[j])


@cython.final
cdef class OGD(Pool):
    """`step` and `forget`, which makes the age fade, may each be a sequence with one per slot."""

    cdef Table ages, rates
    cdef Setting step, forget
    cdef Decay decay

    def __init__(self, Store store, size, Domain domain, step, Decay decay, forget=1.0):
        super().__init__(store, size, domain)
        self.ages, self.rates = store.table("age", 1), store.table(None, 1)
        self.step, self.forget, self.decay = Setting(store, step), Setting(store, forget), decay

    cdef void reset(self, Py_ssize_t slot, const double* start) noexcept nogil:
        self.points.put(slot, start)
        (<double*>self.ages.data)[slot] = 0.0

    cdef int learn(self, Round* r) except -1 nogil:
        cdef Py_ssize_t b
        self.set_rates(r)
        if r.form == ALONG:
            with_constant_size(descend, r.size, ALONG, r, self.rates.data, r.points)
        elif r.form == AWAY:
            with_constant_size(descend, r.size, AWAY, r, self.rates.data, r.points)
        else:
            descend(r.size, LISTED, r, self.rates.data, r.points)
        if self.domain is not None:
            for b in range(r.blocks):
                self.domain.project(r.points + b * r.size)
        return 0

    cdef inline void set_rates(self, const Round* r) noexcept nogil:
        cdef vec* ages = self.ages.data
        cdef vec* rates = self.rates.data
        cdef vec age, rate
        cdef Py_ssize_t b
        for b in range(r.blocks):
            age = self.forget.block(b) * ages[b] + r.weight
            ages[b] = age
            rate = self.step.block(b) * row_weight(r, b)
            if self.decay == AGE:
                rate /= age
            elif self.decay == ROOT_OF_AGE:
                rate /= vec_sqrt(age)
            rates[b] = rate
