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
        cdef vec weighted
        self.fade(r)
        for b in range(r.blocks):
            weighted = row_weight(r, b) * slope(r, r.form, b)
            self.strengths.data[b] = weighted * slope(r, r.form, b)
            self.steps.data[b] = -self.rate * weighted
        if r.form == ALONG:
            self.absorb(r, r.direction, r.points)
        else:
            self.absorb_own_headings(r)
        if self.domain is not None:
            for b in range(r.blocks):
                self.domain.project_in_norm(self.points.block(b), self.factors, b)
        return 0

    cdef void absorb_own_headings(self, const Round* r) noexcept nogil:
        cdef Py_ssize_t b, j
        cdef vec* w
        for b in range(r.blocks):
            w = self.points.block(b)
            for j in range(r.size):
                self.direction[j] = heading(r, r.form, b, j, w[j])
            self.factors.absorb(b, self.direction, self.strengths.data[b], self.steps.data[b], w)
