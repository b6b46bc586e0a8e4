# Online Newton step: A += c g g', then w <- the projection of w - c A^-1 g / gamma in A's norm.

cdef inline void newton_steps(
    int count, Py_ssize_t first, const Round* r, vec weight, vec rate, own_vecs strengths,
    own_vecs steps
) noexcept nogil:
    cdef vec steepness
    cdef int k
    for k in range(count):
        steepness = slope(r, r.form, first + k)
        strengths[first + k] = weight * steepness * steepness
        steps[first + k] = weight * steepness * rate


@cython.final
cdef class ONS(SecondOrderPool):
    """`forget`, which makes A fade, may be a sequence with one per slot."""

    cdef double rate
    cdef vec* headings

    def __init__(self, Store store, size, Domain domain, gamma, eps, lone, forget=1.0):
        super().__init__(store, size, eps, lone, domain, None, forget)
        self.rate, self.headings, self.can_replay = 1.0 / gamma, new_vectors(store, size), True

    cdef int learn(self, Round* r) except -1 nogil:
        self.fade(r)
        self.set_steps(r)
        if r.form == ALONG:
            self.absorb(r, r.direction, r.points, UNFUSED)
        else:
            self.absorb_own_headings(r)
        self.project(r)
        return 0

    cdef inline void set_steps(self, const Round* r) noexcept nogil:
        cdef vec* strengths = r.strengths
        cdef vec* steps = r.steps
        cdef vec weight = splat(r.weight), rate = splat(-self.rate)
        in_groups(newton_steps, r.part, r, weight, rate, strengths, steps)
        spare_idle_lanes(r, strengths)
        spare_idle_lanes(r, steps)

    cdef void absorb_own_headings(self, const Round* r) noexcept nogil:
        cdef Py_ssize_t b, j
        cdef vec* w
        for b in range(r.part.first, r.part.stop):
            w = self.points.block(b)
            for j in range(r.size):
                self.headings[j] = heading(r, r.form, b, j, w[j])
            self.factors.absorb_own(b, self.headings, r.strengths, r.steps, r.points)
