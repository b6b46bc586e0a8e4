# Portfolio ONS. Its leader q = delta A^-1 b is a least-squares solution, so it has a recursion:
# after A += c g g' and b += c (1 + 1 / beta) g,  q += c (delta (1 + 1 / beta) - g.q) A^-1 g.

@cython.final
cdef class PortfolioONS(SecondOrderPool):
    cdef ExpertTable leaders
    cdef double target, eta

    def __init__(self, Store store, size, beta, delta, eta, lone):
        super().__init__(store, size, 1.0, lone, Simplex(store, size))
        self.leaders = new_table(store, "leader", size)
        self.target, self.eta = delta * (1.0 + 1.0 / beta), eta

    cdef void reset(self, Py_ssize_t slot, const double* start) noexcept nogil:
        SecondOrderPool.reset(self, slot, start)
        self.leaders.put(slot, start)

    cdef int learn(self, Round* r) except -1 nogil:
        cdef Py_ssize_t b, j, size = r.size
        cdef vec* portfolio
        cdef vec scale, weighted, miss
        for b in range(r.part.first, r.part.stop):
            # g = scale * direction is the gradient of the log-wealth, which is minus the loss.
            scale = -r.slopes[b]
            weighted = row_weight(r, b) * scale
            miss = self.target - scale * dot(size, self.leaders.block(b), r.direction)
            r.strengths[b], r.steps[b] = weighted * scale, weighted * miss
        self.absorb(r, r.direction, self.leaders.data, UNFUSED)
        for b in range(r.part.first, r.part.stop):
            portfolio = self.points.block(b)
            memcpy(portfolio, self.leaders.block(b), size * sizeof(vec))
            self.domain.project_in_norm(portfolio, self.factors, b)
            for j in range(size):
                portfolio[j] = (1.0 - self.eta) * portfolio[j] + self.eta / size
        return 0
