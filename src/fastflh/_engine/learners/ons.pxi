# Online Newton step: A += c g g', then w <- the projection of w - c A^-1 g / gamma in A's norm.

@cython.final
cdef class ONS(SecondOrderPool):
    """`forget`, which makes A fade, may be a sequence with one per slot."""

    cdef double rate

    def __init__(self, Store store, size, Domain domain, gamma, eps, lone, forget=1.0):
        super().__init__(store, size, eps, lone, domain, None, forget)
        self.rate = 1.0 / gamma

    cdef int learn(self, Round* r) except -1 nogil:
        cdef Py_ssize_t b
        self.fade(r)
        if r.form == ALONG:
            self.step_along(r)
        else:
            self.step_apart(r)
        if self.domain is not None:
            for b in range(r.blocks):
                self.domain.project_in_norm(self.points.block(b), self.factors, b)
        return 0

    cdef inline void step_along(self, const Round* r) noexcept nogil:
        cdef Py_ssize_t b
        cdef vec weighted
        for b in range(r.blocks):
            weighted = row_weight(r, b) * r.slopes[b]
            self.strengths.data[b] = weighted * r.slopes[b]
            self.steps.data[b] = -self.rate * weighted
        self.absorb(r, r.direction, r.points)

    cdef void step_apart(self, const Round* r) noexcept nogil:
        cdef Py_ssize_t b, j
        cdef vec* w
        for b in range(r.blocks):
            w = self.points.block(b)
            for j in range(r.size):
                self.direction[j] = gradient(r, r.form, b, j, w[j])
            self.factors.absorb(
                b, self.direction, row_weight(r, b), -self.rate * row_weight(r, b), w
            )
