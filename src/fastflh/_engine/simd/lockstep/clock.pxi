# What copies have in common for as long as they learn the same rounds with the same weights.
#
# It only saves work. A block that leaves the clock takes its own round, births, ages and factors,
# and goes on with the same bits.

@cython.final
cdef class Clock:
    cdef Store store
    cdef Schedule schedule
    cdef int64_t number
    cdef Py_ssize_t live
    cdef double* born
    cdef double* ages  # OGD's, so that each rate costs one division in all
    cdef vec* factors  # ridge's, with an expert in each lane, or NULL unless x is shared too
    # A ring for the weights of the rows that wait for the delay, and of the newest.
    cdef double* weights
    cdef Py_ssize_t delay, oldest
    cdef double weight  # of the row that is due, or NOT_LEARNED
    cdef Turnover change  # after that row

    def __init__(self, Mixture model, delay):
        self.schedule, self.store, self.delay = model.schedule, model.store, delay
        self.born, self.ages = self.store.doubles(MOST_EXPERTS), self.store.doubles(MOST_EXPERTS)
        self.weights = self.store.doubles(delay + 1)

    cdef int set(self, rounds, born, ages, weights) except -1:
        self.number, self.live, self.oldest = int(rounds) + 1, len(born), 0
        borrowed_array(self.born, self.live)[:] = born
        borrowed_array(self.ages, self.live)[:] = ages
        borrowed_array(self.weights, self.delay)[:] = weights
        return self.schedule.seat(born.astype(np.int64).tolist())

    cdef void follow(self, Clock other) noexcept nogil:
        self.number, self.live, self.oldest = other.number, other.live, other.oldest
        memcpy(self.ages, other.ages, self.live * sizeof(double))
        memcpy(self.born, other.born, self.live * sizeof(double))
        memcpy(self.weights, other.weights, (self.delay + 1) * sizeof(double))
        self.schedule.follow(other.schedule)

    cdef inline void take_row(self, double weight) noexcept nogil:
        """`advance` must follow."""
        self.weights[place_before(self.oldest, self.delay)] = weight
        self.weight = self.weights[self.oldest]
        if self.weight >= 0:
            self.change = self.schedule.after(self.number, self.live)

    cdef inline void advance(self) noexcept nogil:
        cdef Py_ssize_t e, newborn = self.change.newborn
        self.oldest = place_after(self.oldest, self.delay)
        if self.weight < 0:
            return
        self.number += 1
        for e in range(blocks_for(self.live)):
            (<vec*>self.ages)[e] += self.weight
        if newborn != NOBODY:
            self.born[newborn], self.ages[newborn] = self.number, 0.0
            self.live += newborn == self.live

    cdef void write_to(self, const Layout* at, Py_ssize_t size, vec* data) noexcept nogil:
        """Give a block its own copy of what it shares."""
        cdef Block b = block_at(at, data)
        cdef Py_ssize_t e, j, width = triangle(size)
        b.own[OWN_ROUNDS], b.own[OWN_LIVE] = splat(self.number - 1), splat(self.live)
        if at.born:
            splat_all(self.live, self.born, b.born)
        if at.age:
            splat_all(self.live, self.ages, b.ages)
        if self.factors != NULL:
            for e in range(self.live):
                for j in range(width):
                    b.factors[e * width + j] = splat(lane_at(self.factors, width, e)[j * LANES])


cdef inline Py_ssize_t place_after(Py_ssize_t place, Py_ssize_t last) noexcept nogil:
    return place + 1 if place < last else 0


cdef inline Py_ssize_t place_before(Py_ssize_t place, Py_ssize_t last) noexcept nogil:
    return place - 1 if place else last
