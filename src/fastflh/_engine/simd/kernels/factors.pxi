# Each expert's P = A^-1, kept as U D U' with U unit upper triangular.
#
# Sherman-Morrison on an explicit P loses definiteness on ordinary collinear data. Bierman's update
# of the factors takes the same flops and cannot, since it only scales D by positive ratios.
# For A += c a a', with f = U'a, v = D f, alpha = 1 and k = 0, each column j in turn does:
#
#     pull = c f_j / alpha;   alpha' = alpha + c f_j v_j;   D_j *= alpha / alpha'
#     U_j, k = U_j - pull k, k + v_j U_j
#
# At the end k = P a for the old P, and k / alpha = P a for the new one.

cdef enum:
    GROUP = 4  # columns updated together, so that k is loaded and stored once for them all


cdef class Factors:
    """Each lane is an expert. A block has `size` vectors of `f` and `w`, and one of the others."""

    cdef Py_ssize_t size
    cdef vec* work  # at least `size` vectors

    cdef void reset(self, Py_ssize_t slot, const double* diagonal) noexcept nogil:
        """Make one expert's P diagonal."""

    cdef double* at(self, Py_ssize_t slot, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        """Return where one expert keeps U_ij, for i < j, or D_j, for i = j."""
        return NULL

    cdef void transform(self, Span part, const double* a, vec* f, vec* out) noexcept nogil:
        """Write each block's f = U'a, in a form for `update`, and its leverage a'Pa to `out`."""

    cdef void leverages(
        self, Span part, const double* a, const vec* weights, vec* out
    ) noexcept nogil:
        """Write a'Pa, at least in the blocks that have weight."""
        cdef Py_ssize_t b
        for b in range(part.first, part.stop):
            if any_less(splat(0.0), weights[b]):
                out[b] = self.leverage(b, a)

    cdef vec leverage(self, Py_ssize_t block, const double* a) noexcept nogil:
        return splat(0.0)

    cdef void multiply(self, Py_ssize_t block, const vec* a, vec* out) noexcept nogil:
        """Write P a."""

    cdef void update(
        self, Span part, const vec* f, const vec* c, vec* step, vec* w
    ) noexcept nogil:
        """In each block: A += c a a', then w += step A^-1 a, and last step /= alpha."""

    cdef void absorb(
        self, Span part, const double* a, const vec* c, vec* step, vec* w
    ) noexcept nogil:
        """Do `transform` and `update` in one pass."""

    cdef void absorb_own(
        self, Py_ssize_t block, const vec* a, const vec* c, vec* step, vec* w
    ) noexcept nogil:
        """Do `absorb` in one block, whose experts each have an `a` of their own."""

    cdef void forget(self, Py_ssize_t block, vec growth, double ceiling) noexcept nogil:
        """P *= growth, but no entry of D passes the ceiling."""

    cdef vec column(self, Py_ssize_t block, Py_ssize_t j, vec* out) noexcept nogil:
        """Write the j entries of U's column j above the diagonal, and return D_j."""
        return splat(0.0)

    cdef void add_inverses(self, Span part, const vec* weights, double* out) noexcept nogil:
        """Add the weighted sum of the experts' P to a square matrix."""
        cdef Py_ssize_t b, j
        cdef vec pivot
        for b in range(part.first, part.stop):
            for j in range(self.size if any_less(splat(0.0), weights[b]) else 0):
                pivot, self.work[j] = self.column(b, j, self.work), splat(1.0)
                add_outer_sums(out, self.size, j + 1, weights[b] * pivot, self.work)

    @cython.final
    cdef void expand(self, Py_ssize_t block, vec* matrix, vec* work) noexcept nogil:
        """Write P's triangle. `work` holds GROUP * `size` vectors."""
        cdef Py_ssize_t j, group, first, odd = self.size % GROUP
        cdef vec scales[GROUP]
        cdef vec* column
        set_to_zero(triangle(self.size), matrix)
        for j in range(odd):
            scales[0], work[j] = self.column(block, j, work), splat(1.0)
            add_outer(matrix, j + 1, scales[0], work)
        for group in range(self.size // GROUP):
            first = odd + group * GROUP
            for j in range(GROUP):
                column = work + j * (first + GROUP)
                set_to_zero(GROUP, column + first)
                scales[j], column[first + j] = self.column(block, first + j, column), splat(1.0)
            add_outers(GROUP, matrix, first + GROUP, scales, work)


cdef inline void add_outer_sums(
    double* matrix, Py_ssize_t size, Py_ssize_t n, vec scale, const vec* v
) noexcept nogil:
    """The leading n rows and columns gain the sum over the lanes of scale v v'."""
    cdef Py_ssize_t i, j
    for i in range(n):
        for j in range(i + 1):
            matrix[i * size + j] += lane_sum(scale * v[i] * v[j])
            matrix[j * size + i] = matrix[i * size + j]


cdef inline vec transform_columns(
    Py_ssize_t first, Py_ssize_t count, const vec* ud, const vec* a, own_vecs f, vec leverage
) noexcept nogil:
    cdef vec sums[GROUP]
    cdef Py_ssize_t i, j
    for j in range(count):
        sums[j] = a[first + j]
    for i in range(first):
        for j in range(count):
            sums[j] += ud[triangle(first + j) + i] * a[i]
    for j in range(count):
        for i in range(j):
            sums[j] += ud[triangle(first + j) + first + i] * a[first + i]
        f[first + j] = sums[j]
        leverage += ud[triangle(first + j) + first + j] * sums[j] * sums[j]
    return leverage


cdef inline void update_columns(
    Py_ssize_t first, Py_ssize_t count, own_vecs ud, const vec* f, vec c, own_vecs k,
    own_vecs alpha, own_vecs inverse
) noexcept nogil:
    cdef vec pull[GROUP]
    cdef vec v[GROUP]
    cdef vec entry, gain, before
    cdef Py_ssize_t i, j, at
    for j in range(count):
        at = triangle(first + j) + first + j
        v[j] = ud[at] * f[first + j]
        pull[j] = c * f[first + j] * inverse[0]
        before = ud[at] * alpha[0]
        alpha[0] += c * f[first + j] * v[j]
        inverse[0] = splat(1.0) / alpha[0]
        ud[at] = before * inverse[0]
    for i in range(first):
        gain = k[i]
        for j in range(count):
            entry = ud[triangle(first + j) + i]
            ud[triangle(first + j) + i] = entry - pull[j] * gain
            gain += entry * v[j]
        k[i] = gain
    for i in range(count):
        gain = v[i]
        for j in range(i + 1, count):
            entry = ud[triangle(first + j) + first + i]
            ud[triangle(first + j) + first + i] = entry - pull[j] * gain
            gain += entry * v[j]
        k[first + i] = gain


cdef inline vec sized_transform(
    Py_ssize_t size, const vec* ud, const vec* a, own_vecs f
) noexcept nogil:
    # The columns left over from whole groups are the first ones, which are the shortest.
    cdef Py_ssize_t group, odd = size % GROUP
    cdef vec leverage = transform_columns(0, odd, ud, a, f, splat(0.0))
    for group in range(size // GROUP):
        leverage = transform_columns(odd + group * GROUP, GROUP, ud, a, f, leverage)
    return leverage


cdef inline void multiply_columns(
    Py_ssize_t first, Py_ssize_t count, const vec* ud, const vec* f, own_vecs k
) noexcept nogil:
    """Do to k what `update_columns` does."""
    cdef vec v[GROUP]
    cdef vec gain
    cdef Py_ssize_t i, j
    for j in range(count):
        v[j] = ud[triangle(first + j) + first + j] * f[first + j]
    for i in range(first):
        gain = k[i]
        for j in range(count):
            gain = plus_product(gain, ud[triangle(first + j) + i], v[j])
        k[i] = gain
    for i in range(count):
        gain = v[i]
        for j in range(i + 1, count):
            gain = plus_product(gain, ud[triangle(first + j) + first + i], v[j])
        k[first + i] = gain


cdef inline void sized_product(
    Py_ssize_t size, const vec* ud, const vec* a, own_vecs out, own_vecs f
) noexcept nogil:
    cdef Py_ssize_t group, odd = size % GROUP
    transform_columns(0, odd, ud, a, f, splat(0.0))
    multiply_columns(0, odd, ud, f, out)
    for group in range(size // GROUP):
        transform_columns(odd + group * GROUP, GROUP, ud, a, f, splat(0.0))
        multiply_columns(odd + group * GROUP, GROUP, ud, f, out)


cdef inline vec sized_gain(
    Py_ssize_t size, own_vecs ud, const vec* f, vec c, own_vecs k
) noexcept nogil:
    """Update the factors, write k, and return 1 / alpha."""
    cdef Py_ssize_t group, odd = size % GROUP
    cdef vec alpha = splat(1.0), inverse = splat(1.0)
    update_columns(0, odd, ud, f, c, k, &alpha, &inverse)
    for group in range(size // GROUP):
        update_columns(odd + group * GROUP, GROUP, ud, f, c, k, &alpha, &inverse)
    return inverse


cdef inline void sized_update(
    Py_ssize_t size, own_vecs ud, const vec* f, vec c, vec* step, own_vecs w, own_vecs work
) noexcept nogil:
    cdef Py_ssize_t j
    cdef vec in_registers[LARGEST_CONSTANT_SIZE]
    cdef vec* k = &in_registers[0] if size <= LARGEST_CONSTANT_SIZE else work
    cdef vec stride = step[0] * sized_gain(size, ud, f, c, k)
    for j in range(size):
        w[j] = plus_product(w[j], stride, k[j])
    step[0] = stride


cdef inline void sized_absorb(
    Py_ssize_t size, own_vecs ud, const vec* a, vec c, vec* step, own_vecs w, own_vecs work
) noexcept nogil:
    cdef vec in_registers[LARGEST_CONSTANT_SIZE]
    cdef vec* f = &in_registers[0] if size <= LARGEST_CONSTANT_SIZE else work + size
    sized_transform(size, ud, a, f)
    sized_update(size, ud, f, c, step, w, work)


cdef inline void transform_each(
    Py_ssize_t size, Span part, const vec* ud, const vec* a, own_vecs f, own_vecs leverage
) noexcept nogil:
    cdef Py_ssize_t b
    for b in range(part.first, part.stop):
        leverage[b] = sized_transform(size, ud + b * triangle(size), a, f + b * size)


cdef inline void update_each(
    Py_ssize_t size, Span part, own_vecs ud, const vec* f, const vec* c, vec* step,
    own_vecs w, own_vecs work
) noexcept nogil:
    cdef Py_ssize_t b
    for b in range(part.first, part.stop):
        sized_update(
            size, ud + b * triangle(size), f + b * size, c[b], step + b, w + b * size, work
        )


cdef inline void absorb_each(
    Py_ssize_t size, Span part, own_vecs ud, const vec* a, const vec* c, vec* step,
    own_vecs w, own_vecs work
) noexcept nogil:
    cdef Py_ssize_t b
    for b in range(part.first, part.stop):
        sized_absorb(size, ud + b * triangle(size), a, c[b], step + b, w + b * size, work)


cdef inline void gain_each(
    Py_ssize_t size, Span part, own_vecs ud, const vec* a, vec c, own_vecs gains, own_vecs inverses,
    own_vecs work
) noexcept nogil:
    """Do the factors' half of `absorb_each`, and write each block's k and 1 / alpha."""
    cdef vec in_registers[LARGEST_CONSTANT_SIZE]
    cdef vec* f = &in_registers[0] if size <= LARGEST_CONSTANT_SIZE else work
    cdef Py_ssize_t b
    for b in range(part.first, part.stop):
        sized_transform(size, ud + b * triangle(size), a, f)
        inverses[b] = sized_gain(size, ud + b * triangle(size), f, c, gains + b * size)


cdef inline void grow_diagonal(Py_ssize_t size, vec* ud, vec growth, vec ceiling) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(size):
        ud[triangle(j) + j] = vec_min(ceiling, ud[triangle(j) + j] * growth)


cdef inline void reset_lane(
    Py_ssize_t size, own_vecs table, size_t slot, const double* diagonal
) noexcept nogil:
    cdef vec* ud = table + slot // LANES * triangle(size)
    cdef int lane = slot % LANES
    cdef Py_ssize_t i, j
    for j in range(size):
        for i in range(j):
            ud[triangle(j) + i] = with_lane(ud[triangle(j) + i], lane, 0.0)
        ud[triangle(j) + j] = with_lane(ud[triangle(j) + j], lane, diagonal[j])


@cython.final
cdef class LaneFactors(Factors):
    """One expert per lane. Column j is stored at triangle(j), with D_j in place of its 1."""

    cdef ExpertTable table
    cdef vec* direction

    def __init__(self, Store store, size):
        self.table = new_table(store, "factors", size * (size + 1) // 2)
        self.size = size
        self.direction, self.work = new_vectors(store, size), new_vectors(store, 2 * size)

    cdef void reset(self, Py_ssize_t slot, const double* diagonal) noexcept nogil:
        with_constant_size(reset_lane, self.size, self.table.data, slot, diagonal)

    cdef double* at(self, Py_ssize_t slot, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        return self.table.at(slot) + (triangle(j) + i) * LANES

    cdef void transform(self, Span part, const double* a, vec* f, vec* out) noexcept nogil:
        splat_all(self.size, a, self.direction)
        with_constant_size(transform_each, self.size, part, self.table.data, self.direction, f, out)

    cdef void multiply(self, Py_ssize_t block, const vec* a, vec* out) noexcept nogil:
        with_constant_size(sized_product, self.size, self.table.block(block), a, out, self.work)

    cdef vec leverage(self, Py_ssize_t block, const double* a) noexcept nogil:
        splat_all(self.size, a, self.direction)
        return self.leverage_of(self.table.block(block), self.direction)

    cdef vec leverage_of(self, const vec* ud, const vec* a) noexcept nogil:
        return vec_with_constant_size(sized_transform, self.size, ud, a, self.work)

    cdef void update(
        self, Span part, const vec* f, const vec* c, vec* step, vec* w
    ) noexcept nogil:
        with_constant_size(update_each, self.size, part, self.table.data, f, c, step, w, self.work)

    cdef void absorb(
        self, Span part, const double* a, const vec* c, vec* step, vec* w
    ) noexcept nogil:
        self.absorb_sized(self.size, part, a, c, step, w)

    cdef inline void absorb_sized(
        self, Py_ssize_t size, Span part, const double* a, const vec* c, vec* step, vec* w
    ) noexcept nogil:
        """Do `absorb`, for a caller that has the size as a constant."""
        splat_all(size, a, self.direction)
        self.absorb_vectors(part, self.direction, c, step, w)

    cdef void absorb_own(
        self, Py_ssize_t block, const vec* a, const vec* c, vec* step, vec* w
    ) noexcept nogil:
        self.absorb_vectors(Span(block, block + 1), a, c, step, w)

    cdef void absorb_vectors(
        self, Span part, const vec* a, const vec* c, vec* step, vec* w
    ) noexcept nogil:
        with_constant_size(absorb_each, self.size, part, self.table.data, a, c, step, w, self.work)

    cdef void forget(self, Py_ssize_t block, vec growth, double ceiling) noexcept nogil:
        grow_diagonal(self.size, self.table.block(block), growth, splat(ceiling))

    cdef vec column(self, Py_ssize_t block, Py_ssize_t j, vec* out) noexcept nogil:
        cdef const vec* entries = self.table.block(block) + triangle(j)
        cdef Py_ssize_t i
        for i in range(j):
            out[i] = entries[i]
        return entries[j]
