# Weighted sums over the experts. Blocks are added in order, so a block whose weights are all 0 can
# be left out without changing a bit.

cdef inline void add_products(
    int count, Py_ssize_t first, const vec* weights, const vec* values, own_vecs sums
) noexcept nogil:
    # Two sums halve the chain of dependent additions.
    cdef int k
    for k in range(count):
        sums[k % 2] = plus_product(sums[k % 2], weights[first + k], values[first + k])


cdef inline double weighted_sum(Span part, const vec* weights, const vec* values) noexcept nogil:
    cdef vec sums[2]
    sums[0] = sums[1] = splat(0.0)
    in_groups(add_products, part, weights, values, sums)
    return lane_sum(sums[0] + sums[1])


cdef inline void add_columns(
    Py_ssize_t count, Span part, const vec* weights, const vec* values, Py_ssize_t width,
    own_vecs sums
) noexcept nogil:
    """Add to the sums of a table's first few columns."""
    cdef Py_ssize_t b, j
    for b in range(part.first, part.stop):
        for j in range(count):
            sums[j] = plus_product(sums[j], weights[b], values[b * width + j])


cdef inline void write_sums(
    Py_ssize_t count, const vec* sums, double scale, double* out
) noexcept nogil:
    cdef vec means
    cdef Py_ssize_t j
    for j in range(count // LANES):
        means = lane_sums(sums + j * LANES) * scale
        memcpy(out + j * LANES, &means, sizeof(vec))
    for j in range(count - count % LANES, count):
        out[j] = lane_sum(sums[j]) * scale


cdef inline void column_means(
    Py_ssize_t count, Span part, const vec* weights, double scale, const vec* values,
    Py_ssize_t width, double* out
) noexcept nogil:
    cdef vec sums[LARGEST_CONSTANT_SIZE]
    cdef Py_ssize_t j
    for j in range(count):
        sums[j] = splat(0.0)
    add_columns(count, part, weights, values, width, sums)
    write_sums(count, sums, scale, out)


cdef inline void sized_means(
    Py_ssize_t width, Span part, const vec* weights, double scale, const vec* values, double* out
) noexcept nogil:
    """Do `weighted_means`, for a caller that has the width as a constant."""
    if width == 1:
        out[0] = weighted_sum(part, weights, values) * scale
    elif width <= LARGEST_CONSTANT_SIZE:
        column_means(width, part, weights, scale, values, width, out)
    else:
        weighted_means(width, part, weights, scale, values, out)


cdef void weighted_means(
    Py_ssize_t width, Span part, const vec* weights, double scale, const vec* values, double* out
) noexcept nogil:
    """Write the weighted sum of a table's rows, times `scale`."""
    cdef Py_ssize_t count, first = 0
    if width == 1:
        out[0] = weighted_sum(part, weights, values) * scale
        return
    while first < width:
        count = min(width - first, <Py_ssize_t>LARGEST_CONSTANT_SIZE)
        with_constant_size(
            column_means, count, part, weights, scale, values + first, width, out + first
        )
        first += count


@cython.final
cdef class RunningSums:
    """Does `weighted_means` a span at a time. Every span must start at an even block."""

    cdef Py_ssize_t width
    cdef vec* sums

    def __init__(self, Store store, width):
        self.width, self.sums = width, new_vectors(store, width + 1)

    cdef inline void clear(self) noexcept nogil:
        memset(self.sums, 0, (self.width + 1) * sizeof(vec))

    cdef inline void take(self, RunningSums other) noexcept nogil:
        memcpy(self.sums, other.sums, (self.width + 1) * sizeof(vec))

    cdef void add(self, Span part, const vec* weights, const vec* values) noexcept nogil:
        cdef Py_ssize_t count, first = 0
        cdef vec pair[2]
        if self.width == 1:
            pair[0], pair[1] = self.sums[0], self.sums[1]
            in_groups(add_products, part, weights, values, pair)
            self.sums[0], self.sums[1] = pair[0], pair[1]
            return
        while first < self.width:
            count = min(self.width - first, <Py_ssize_t>LARGEST_CONSTANT_SIZE)
            with_constant_size(
                add_columns, count, part, weights, values + first, self.width, self.sums + first
            )
            first += count

    cdef inline void write(self, double scale, double* out) noexcept nogil:
        if self.width == 1:
            out[0] = lane_sum(self.sums[0] + self.sums[1]) * scale
        else:
            write_sums(self.width, self.sums, scale, out)
