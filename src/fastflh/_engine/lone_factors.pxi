# The factors of a lone learner, which would fill one lane of a block. Here the lanes hold
# neighbouring rows of U instead. The update is the one described in factors.pxi.

cdef enum:
    LEAST_LONE_SIZE = 10  # below this, the unrolled kernels of LaneFactors are faster


cdef Factors new_factors(Store store, size, bint lone):
    if lone and size >= LEAST_LONE_SIZE:
        return LoneFactors(store, size)
    return LaneFactors(store, size)


@cython.final
cdef class LoneFactors(Factors):
    """U is stored by groups of GROUP columns, each group by panels of LANES rows.

    A panel that crosses the diagonal holds U's ones and zeros, so the loops have no edge cases.
    Columns that pad the last group have D = 0, so they never change and add nothing.
    """

    cdef Py_ssize_t groups, padded_size
    cdef vec* upper
    cdef double* diagonal
    cdef double* a
    cdef double* f
    cdef double* v
    cdef double* pull
    cdef double* alpha
    cdef double* k

    def __init__(self, Store store, size):
        store.check(4 * size * size)
        self.size, self.groups = size, (size + GROUP - 1) // GROUP
        self.padded_size = blocks_for(self.groups * GROUP) * LANES
        heights = [blocks_for((group + 1) * GROUP) for group in range(self.groups)]
        starts = np.cumsum([0, *heights]) * GROUP * LANES
        cdef cnp.ndarray numbers = store.array(int(starts[self.groups]) + self.padded_size)
        self.upper = <vec*>cnp.PyArray_DATA(numbers)
        self.diagonal = <double*>self.upper + <Py_ssize_t>starts[self.groups]
        self.a, self.f = store.doubles(self.padded_size), store.doubles(self.padded_size)
        self.v, self.pull = store.doubles(self.padded_size), store.doubles(self.padded_size)
        self.k, self.alpha = store.doubles(self.padded_size), store.doubles(2 * self.padded_size)
        store.entries["factors"] = LoneFactorsEntry(self)
        self.reset(0, self.a)  # U's ones are no part of the state, so loading does not write them.

    cdef double* column_start(self, Py_ssize_t j) noexcept nogil:
        """Return U_0j. U_ij is `row_offset(i)` further on."""
        cdef Py_ssize_t group, panels = 0
        for group in range(j // GROUP):
            panels += blocks_for((group + 1) * GROUP)
        return <double*>(self.upper + panels * GROUP + j % GROUP)

    cdef void reset(self, Py_ssize_t slot, const double* diagonal) noexcept nogil:
        cdef Py_ssize_t j
        if slot == 0:
            memset(self.upper, 0, <char*>self.diagonal - <char*>self.upper)
            for j in range(self.size):
                self.column_start(j)[row_offset(j)] = 1.0
                self.diagonal[j] = diagonal[j]

    cdef vec transform(self, Py_ssize_t block, const vec* a, vec* f) noexcept nogil:
        cdef vec leverage = splat(0.0)
        cdef Py_ssize_t p
        self.transform_own(a)
        for p in range(self.padded_size // LANES):
            leverage += (<vec*>self.diagonal)[p] * (<vec*>self.f)[p] * (<vec*>self.f)[p]
        splat_all(self.size, self.f, f)
        return splat(lane_sum(leverage))

    cdef void update(self, Py_ssize_t block, const vec* f, vec c, vec step, vec* w) noexcept nogil:
        first_lanes(self.size, f, self.f)
        self.update_own(first_lane(c), step, w)

    cdef void absorb(self, Py_ssize_t block, const vec* a, vec c, vec step, vec* w) noexcept nogil:
        self.transform_own(a)
        self.update_own(first_lane(c), step, w)

    cdef void transform_own(self, const vec* lanes) noexcept nogil:
        cdef const vec* upper = self.upper
        cdef const vec* a = <vec*>self.a
        cdef double* f = self.f
        cdef vec sums[GROUP]
        cdef Py_ssize_t group, p, j
        first_lanes(self.size, lanes, self.a)
        for group in range(self.groups):
            for j in range(GROUP):
                sums[j] = splat(0.0)
            for p in range(blocks_for((group + 1) * GROUP)):
                for j in range(GROUP):
                    sums[j] += upper[j] * a[p]
                upper += GROUP
            for j in range(GROUP):
                f[group * GROUP + j] = lane_sum(sums[j])

    cdef void update_own(self, double c, vec step, vec* w) noexcept nogil:
        cdef vec* upper = self.upper
        cdef vec* k = <vec*>self.k
        cdef vec pull[GROUP]
        cdef vec v[GROUP]
        cdef vec entry, gain
        cdef Py_ssize_t group, p, j
        step *= 1.0 / self.update_diagonal(c)
        for group in range(self.groups):
            splat_all(GROUP, self.pull + group * GROUP, pull)
            splat_all(GROUP, self.v + group * GROUP, v)
            for p in range(blocks_for((group + 1) * GROUP)):
                gain = k[p]
                for j in range(GROUP):
                    entry = upper[j]
                    upper[j] = entry - pull[j] * gain
                    gain += entry * v[j]
                k[p] = gain
                upper += GROUP
        for j in range(self.size):
            w[j] += step * (<double*>k)[j]

    cdef inline double update_diagonal(self, double c) noexcept nogil:
        """Set v, pull and the new D for all columns, clear k, and return the last alpha."""
        cdef vec* diagonal = <vec*>self.diagonal
        cdef const vec* f = <vec*>self.f
        cdef double* before = self.alpha
        cdef double* after = self.alpha + self.padded_size
        cdef double alpha = 1.0
        cdef Py_ssize_t p, j
        for p in range(self.padded_size // LANES):
            (<vec*>self.v)[p] = diagonal[p] * f[p]
            (<vec*>after)[p] = c * f[p] * (<vec*>self.v)[p]
            (<vec*>self.k)[p] = splat(0.0)
        for j in range(self.padded_size):
            before[j] = alpha
            alpha += after[j]
            after[j] = alpha
        for p in range(self.padded_size // LANES):
            (<vec*>self.pull)[p] = c * f[p] / (<vec*>before)[p]
            diagonal[p] *= (<vec*>before)[p] / (<vec*>after)[p]
        return alpha

    cdef void forget(self, Py_ssize_t block, vec growth, double ceiling) noexcept nogil:
        cdef vec* diagonal = <vec*>self.diagonal
        cdef Py_ssize_t p
        for p in range(self.padded_size // LANES):
            diagonal[p] = vec_min(splat(ceiling), diagonal[p] * first_lane(growth))

    cdef vec column(self, Py_ssize_t block, Py_ssize_t j, vec* out) noexcept nogil:
        cdef const double* entries = self.column_start(j)
        cdef Py_ssize_t i
        for i in range(j):
            out[i] = splat(entries[row_offset(i)])
        return splat(self.diagonal[j])


cdef inline Py_ssize_t row_offset(size_t row) noexcept nogil:
    return row // LANES * GROUP * LANES + row % LANES


cdef inline void first_lanes(Py_ssize_t size, const vec* vectors, double* out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(size):
        out[j] = first_lane(vectors[j])


@cython.final
cdef class LoneFactorsEntry(Entry):
    """Exchanges the factors in the form that LaneFactors has."""

    cdef LoneFactors factors

    def __init__(self, LoneFactors factors):
        self.factors = factors

    cdef object dump(self, Py_ssize_t live):
        packed = np.empty((1, triangle(self.factors.size)))
        self.exchange(packed, False)
        return packed

    cdef int load(self, array, Py_ssize_t live) except -1:
        require_shape(array, (1, triangle(self.factors.size)))
        return self.exchange(array.copy(), True)

    cdef int exchange(self, double[:, ::1] packed, bint loading) except -1:
        cdef double* entries
        cdef double* own
        cdef Py_ssize_t i, j
        for j in range(self.factors.size):
            entries = self.factors.column_start(j)
            for i in range(j + 1):
                own = entries + row_offset(i) if i < j else self.factors.diagonal + j
                if loading:
                    own[0] = packed[0, triangle(j) + i]
                else:
                    packed[0, triangle(j) + i] = own[0]
        return 0
