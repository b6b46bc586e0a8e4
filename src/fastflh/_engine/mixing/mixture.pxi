# The round of every composed model: a schedule, a pool, a loss and a weighting rule.

cdef class Mixture(Ensemble):
    cdef double* warm_point  # NULL without warm starts

    def __init__(
        self, Store store, Schedule schedule, Pool pool, Loss loss, Weights weights, dim,
        warm_start=False,
    ):
        if warm_start:
            self.warm_point = store.doubles(pool.size)
        super().__init__(store, schedule, pool, loss, weights, dim)

    cdef int forecast(self, const double* x) except -1 nogil:
        cdef Round* r = &self.round
        if self.shape.inputs == 0:
            self.weights.mean(r, r.points, r.size, r.play)
            return 0
        r.x = x
        self.pool.propose(r)
        return self.play_score(self.weights.mix_scores(r))

    cdef int learn(self, const Row* row, double* loss) except -1 nogil:
        self.evaluate(row, loss)
        if row.weight > 0:
            self.pool.learn(&self.round)
        self.weights.update(&self.round)
        self.turn_over()
        return 0

    @cython.final
    cdef inline void turn_over(self) noexcept nogil:
        cdef Round* r = &self.round
        cdef Turnover change = self.schedule.after(r.number, r.live)
        cdef const double* start = self.pool.origin
        r.number += 1
        if change.retiring != NOBODY:
            self.weights.retire(r, change.retiring, change.heir)
        if change.newborn == NOBODY:
            return
        if self.warm_point != NULL:
            self.weights.mean(r, r.points, r.size, self.warm_point)
            start = self.warm_point
        self.register_birth(change.newborn)
        self.weights.admit(r, change.newborn)
        self.pool.reset(change.newborn, start)
