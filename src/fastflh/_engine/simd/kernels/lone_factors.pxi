# The factors of a lone learner, which would fill one lane of a block. Here the lanes hold
# neighbouring rows of U instead. The update is the one described in factors.pxi.
#
# U is stored in square tiles, a column of tiles after another. A tile on the diagonal holds U's
# ones and zeros, so the loops have no edge cases. Columns that pad the last tile have D = 0, so
# they never change and add nothing.

cdef inline void transform_tiles(
    Py_ssize_t tiles, Py_ssize_t size, const vec* upper, const double* given, own_vecs a, own_vecs f
) noexcept nogil:
    cdef vec sums[LANES]
    cdef Py_ssize_t across, down, j
    for across in range(tiles):
        a[across] = loaded(given + across * LANES, size - across * LANES)
        for j in range(LANES):
            sums[j] = upper[j] * a[0]
        for down in range(1, across + 1):
            for j in range(LANES):
                sums[j] += upper[down * LANES + j] * a[down]
        upper += (across + 1) * LANES
        f[across] = lane_sums(sums)


cdef inline vec gain_tiles(
    Py_ssize_t tiles, Py_ssize_t size, vec* upper, own_vecs diagonal, const vec* f, double c,
    vec* step, own_vecs work
) noexcept nogil:
    """Update the factors, leave k in the third row of `work`, and return alpha.

    The next row waits for `pull` and for step /= alpha, so those divisions come before D's.
    """
    cdef vec* v = work
    cdef vec* pull = work + tiles
    cdef vec* k = work + 2 * tiles
    cdef vec alpha = splat(1.0)
    cdef vec entry, gain
    cdef Py_ssize_t across, down, j
    RELOADED(upper)
    for across in range(tiles):
        v[across] = diagonal[across] * f[across]
        k[across] = alpha + sums_before(c * f[across] * v[across])  # each column's alpha, for now
        pull[across] = c * f[across] / k[across]
        alpha += lane_totals(c * f[across] * v[across])
    step[0] /= alpha
    for across in range(tiles):
        diagonal[across] *= k[across] / (k[across] + c * f[across] * v[across])
        k[across] = splat(0.0)
        for down in range(across + 1):
            gain = k[down]
            for j in range(LANES):
                if across == tiles - 1 and across * LANES + j == size:
                    break  # The rest is padding.
                entry = upper[j]
                if j or down < across:  # Otherwise the gain is 0.
                    upper[j] = entry - splat_entry(pull, across * LANES + j) * gain
                gain += entry * splat_entry(v, across * LANES + j)
            k[down] = gain
            upper += LANES
    return alpha


cdef inline void update_tiles(
    Py_ssize_t tiles, Py_ssize_t size, vec* upper, own_vecs diagonal, const vec* f, double c,
    vec* step, own_vecs w, own_vecs work
) noexcept nogil:
    cdef vec stride = step[0]
    gain_tiles(tiles, size, upper, diagonal, f, c, &stride, work)
    cdef Py_ssize_t j
    for j in range(size):
        w[j] += stride * splat_entry(work + 2 * tiles, j)
    step[0] = stride


cdef inline void absorb_tiles(
    Py_ssize_t tiles, Py_ssize_t size, vec* upper, own_vecs diagonal, const double* given,
    double c, vec* step, own_vecs w, own_vecs work
) noexcept nogil:
    transform_tiles(tiles, size, upper, given, work, work + 3 * tiles)
    update_tiles(tiles, size, upper, diagonal, work + 3 * tiles, c, step, w, work)


@cython.final
cdef class LoneFactors(Factors):
    cdef Py_ssize_t tiles  # along a side
    cdef vec* upper
    cdef vec* diagonal
    cdef double* direction

    def __init__(self, Store store, size, name="factors"):
        tiles = (size + LANES - 1) // LANES
        self.upper = new_vectors(store, tiles * (tiles + 1) // 2 * LANES)
        self.size, self.tiles = size, tiles
        self.diagonal = new_vectors(store, tiles)
        self.work = new_vectors(store, max(4 * tiles, size))
        self.direction = store.doubles(size)
        self.reset(0, <double*>self.work)  # U's ones are no part of the state.
        store.entries[name] = LoneFactorsEntry(self)

    cdef inline double* entry(self, size_t i, size_t j) noexcept nogil:
        cdef const vec* tile = self.upper + (triangle(j // LANES) + i // LANES) * LANES
        return <double*>(tile + j % LANES) + i % LANES

    cdef double* at(self, Py_ssize_t slot, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        return self.entry(i, j) if i < j else <double*>self.diagonal + j

    cdef void reset(self, Py_ssize_t slot, const double* diagonal) noexcept nogil:
        cdef Py_ssize_t j
        if slot == 0:
            memset(self.upper, 0, triangle(self.tiles) * LANES * sizeof(vec))
            for j in range(self.size):
                self.entry(j, j)[0] = 1.0
                (<double*>self.diagonal)[j] = diagonal[j]

    cdef void transform(self, Span part, const double* a, vec* f, vec* out) noexcept nogil:
        cdef vec leverage = splat(0.0)
        cdef Py_ssize_t tile
        with_constant_tiles(transform_tiles, self.tiles, self.size, self.upper, a, self.work, f)
        for tile in range(self.tiles):
            leverage += self.diagonal[tile] * f[tile] * f[tile]
        out[0] = splat(lane_sum(leverage))

    cdef vec leverage(self, Py_ssize_t block, const double* a) noexcept nogil:
        cdef vec leverage
        self.transform(Span(0, 1), a, self.work + self.tiles, &leverage)
        return leverage

    cdef void multiply(self, Py_ssize_t block, const vec* a, vec* out) noexcept nogil:
        first_lanes(self.size, a, self.direction)
        self.leverage(0, self.direction)
        memcpy(out, self.work + self.tiles, self.tiles * sizeof(vec))
        self.update_alone(out, 0.0)  # which changes nothing
        splat_all(self.size, <double*>self.gain(), out)

    cdef vec update_alone(self, const vec* f, double c) noexcept nogil:
        """Do `update` to the factors alone, and return alpha. `gain` then has k."""
        cdef vec step = splat(0.0)
        return gain_tiles(self.tiles, self.size, self.upper, self.diagonal, f, c, &step, self.work)

    cdef inline vec* gain(self) noexcept nogil:
        return self.work + 2 * self.tiles

    cdef void update(
        self, Span part, const vec* f, const vec* c, vec* step, vec* w
    ) noexcept nogil:
        with_constant_tiles(
            update_tiles, self.tiles, self.size, self.upper, self.diagonal, f, first_lane(c[0]),
            step, w, self.work,
        )

    cdef void absorb(
        self, Span part, const double* a, const vec* c, vec* step, vec* w
    ) noexcept nogil:
        with_constant_tiles(
            absorb_tiles, self.tiles, self.size, self.upper, self.diagonal, a, first_lane(c[0]),
            step, w, self.work,
        )

    cdef inline void absorb_sized(
        self, Py_ssize_t size, const double* a, const vec* c, vec* step, vec* w
    ) noexcept nogil:
        """Do `absorb` inline, for a caller that has the size as a constant."""
        cdef vec work[4 * LARGEST_CONSTANT_SIZE]
        cdef vec strength = c[0], stride = step[0]  # The caller's own may be in registers.
        if size > LARGEST_CONSTANT_SIZE:
            self.absorb(Span(0, 1), a, &strength, &stride, w)
        else:
            absorb_tiles(
                blocks_for(size), size, self.upper, self.diagonal, a, first_lane(c[0]), &stride, w,
                work,
            )
        step[0] = stride

    cdef void absorb_own(
        self, Py_ssize_t block, const vec* a, const vec* c, vec* step, vec* w
    ) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.size):
            self.direction[j] = first_lane(a[j])
        self.absorb(Span(0, 1), self.direction, c, step, w)

    cdef void forget(self, Py_ssize_t block, vec growth, double ceiling) noexcept nogil:
        cdef Py_ssize_t tile
        for tile in range(self.tiles):
            self.diagonal[tile] = vec_min(splat(ceiling), self.diagonal[tile] * first_lane(growth))

    cdef vec column(self, Py_ssize_t block, Py_ssize_t j, vec* out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(j):
            out[i] = splat(self.entry(i, j)[0])
        return splat((<double*>self.diagonal)[j])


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

    cdef int exchange(self, array, bint loading) except -1:
        cdef double* packed = <double*>data_of(array)
        cdef double* own
        cdef Py_ssize_t i, j
        for j in range(self.factors.size):
            for i in range(j + 1):
                own = self.factors.at(0, i, j)
                if loading:
                    own[0] = packed[triangle(j) + i]
                else:
                    packed[triangle(j) + i] = own[0]
        return 0
