# Online Newton step: A += c g g', then w <- the projection of w - c A^-1 g / gamma in A's norm.

@cython.final
cdef class ONS(SecondOrderPool):
    """`forget`, which makes A fade, may be a sequence with one per slot."""

    cdef double rate

    def __init__(self, Store store, size, Domain domain, gamma, eps, lone, forget=1.0):
        super().__init__(store, size, eps, lone, domain, None, forget)
        self.rate = 1.0 / gamma

    cdef int learn(self, Round* r) except -1 nogil:
        cdef Py_ssize_t b, j
        cdef vec* w
        cdef vec slope, weighted
        # The gradient is slope * direction.
        if r.form == ALONG:
            splat_all(r.size, r.direction, self.direction)
        for b in range(r.blocks):
            w = r.points + b * r.size
            if r.form == ALONG:
                slope = r.slopes[b]
            else:
                slope = splat(1.0)
                for j in range(r.size):
                    self.direction[j] = gradient(r, r.form, b, j, w[j])
            weighted = row_weight(r, b) * slope
            self.fade(b)
            self.factors.absorb(b, self.direction, weighted * slope, -self.rate * weighted, w)
            if self.domain is not None:
                self.domain.project_in_norm(w, self.factors, b)
        return 0
