# The short loops that every layer needs.

cdef inline void splat_all(Py_ssize_t size, const double* numbers, vec* out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(size):
        out[j] = splat(numbers[j])


cdef inline void set_to_zero(Py_ssize_t size, vec* values) noexcept nogil:
    """A call of `memset` would take longer, for a few."""
    cdef Py_ssize_t j
    for j in range(size):
        values[j] = splat(0.0)


cdef inline void first_lanes(Py_ssize_t size, const vec* values, double* out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(size):
        out[j] = first_lane(values[j])


cdef inline vec if_weighted(vec weight, vec value) noexcept nogil:
    """Return `value` in the lanes whose row has a weight, and 0 in the others."""
    return zero_where_less(weight, splat(DBL_MIN), value)


cdef inline vec before_lane(Py_ssize_t lane, vec v) noexcept nogil:
    """Return v with zeros from this lane on."""
    return where_less(lane_numbers(), splat(lane), v, splat(0.0))


cdef inline vec dot(Py_ssize_t size, const vec* point, const double* x) noexcept nogil:
    # Two sums halve the chain of dependent additions.
    cdef vec even = point[0] * x[0], odd = splat(0.0)
    cdef Py_ssize_t j
    if size == 1:
        return even
    for j in range(1, size - 1, 2):
        odd = plus_product(odd, point[j], splat(x[j]))
        even = plus_product(even, point[j + 1], splat(x[j + 1]))
    if size % 2 == 0:
        odd = plus_product(odd, point[size - 1], splat(x[size - 1]))
    return plus_product(odd, point[0], splat(x[0])) if size == 2 else even + odd


cdef inline vec lane_dot(Py_ssize_t size, const vec* a, const vec* b) noexcept nogil:
    cdef vec sums[4]
    cdef Py_ssize_t j, k, groups = size // 4 if size >= 8 else 0  # Four sums shorten a long chain.
    sums[0] = sums[1] = sums[2] = sums[3] = splat(-0.0)
    for j in range(groups):
        for k in range(4):
            sums[k] = plus_product(sums[k], a[4 * j + k], b[4 * j + k])
    for j in range(4 * groups, size):
        sums[0] = plus_product(sums[0], a[j], b[j])
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


cdef inline vec lane_distance(Py_ssize_t size, const vec* a, const vec* b) noexcept nogil:
    """Return |a - b|^2."""
    cdef vec total = (a[0] - b[0]) * (a[0] - b[0])
    cdef Py_ssize_t j
    for j in range(1, size):
        total = plus_product(total, a[j] - b[j], a[j] - b[j])
    return total


cdef inline vec squared_distance(Py_ssize_t size, const vec* point, const double* x) noexcept nogil:
    cdef vec gap = point[0] - x[0]
    cdef vec even = gap * gap, odd = splat(0.0)
    cdef Py_ssize_t j
    for j in range(1, size):
        gap = point[j] - x[j]
        if j % 2:
            odd = plus_product(odd, gap, gap)
        else:
            even = plus_product(even, gap, gap)
    return even if size == 1 else even + odd


cdef inline double squared_gap(Py_ssize_t size, const double* a, const double* b) noexcept nogil:
    if size == 1:
        return (a[0] - b[0]) * (a[0] - b[0])
    cdef vec gap, total = splat(0.0)
    cdef Py_ssize_t tile, j
    for tile in range(blocks_for(size)):
        j = tile * LANES
        gap = loaded(a + j, size - j) - loaded(b + j, size - j)
        total = plus_product(total, gap, gap)
    return lane_sum(total)


cdef inline void block_scores(
    int count, Py_ssize_t first, Py_ssize_t size, const vec* points, const double* x, own_vecs out
) noexcept nogil:
    cdef int k
    for k in range(count):
        out[first + k] = dot(size, points + (first + k) * size, x)


cdef bint many_in_range(const double* numbers, Py_ssize_t count) noexcept nogil:
    """Do `all_in_range` on both halves at once, since memory serves two streams faster than one."""
    cdef Py_ssize_t j, k, half = count // (4 * LANES) * 2 * LANES
    cdef vec total = splat(0.0), four
    for j in range(half // (2 * LANES)):
        four = splat(-0.0)
        for k in range(4):
            four += vec_abs(loaded(numbers + k // 2 * half + (2 * j + k % 2) * LANES, LANES))
        total += four
    j = 2 * half if all_at_most(total, splat(LARGEST_INPUT)) else 0
    return all_in_range(numbers + j, count - j)


cdef inline double clipped(double value, double limit) noexcept nogil:
    return limit if value > limit else -limit if value < -limit else value


cdef inline double scalar_dot(Py_ssize_t size, const double* a, const double* b) noexcept nogil:
    cdef double total = 0.0
    cdef Py_ssize_t j
    for j in range(size):
        total += a[j] * b[j]
    return total


cdef inline double squared_misses(Py_ssize_t size, const double* a, const double* y) noexcept nogil:
    """Return |a - y|^2 over the y that are not NaN."""
    cdef double miss, total = 0.0
    cdef Py_ssize_t j
    for j in range(size):
        miss = 0.0 if isnan(y[j]) else a[j] - y[j]
        total += miss * miss
    return total
