# The short loops that every layer needs.

cdef inline double weighted_sum(
    Py_ssize_t blocks, const vec* weights, const vec* values
) noexcept nogil:
    # Two sums halve the chain of dependent additions.
    cdef vec even = splat(0.0), odd = splat(0.0)
    cdef Py_ssize_t pair
    for pair in range(blocks >> 1):
        even += weights[2 * pair] * values[2 * pair]
        odd += weights[2 * pair + 1] * values[2 * pair + 1]
    if blocks & 1:
        even += weights[blocks - 1] * values[blocks - 1]
    return lane_sum(even + odd)


cdef inline void splat_all(Py_ssize_t size, const double* numbers, vec* out) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(size):
        out[j] = splat(numbers[j])


cdef inline vec dot(Py_ssize_t size, const vec* point, const double* x) noexcept nogil:
    # Two sums halve the chain of dependent additions.
    cdef vec even = point[0] * x[0], odd = splat(0.0)
    cdef Py_ssize_t j
    if size == 1:
        return even
    for j in range(1, size - 1, 2):
        odd += point[j] * x[j]
        even += point[j + 1] * x[j + 1]
    if size % 2 == 0:
        odd += point[size - 1] * x[size - 1]
    return even + odd


cdef inline vec squared_distance(Py_ssize_t size, const vec* point, const double* x) noexcept nogil:
    cdef vec gap = point[0] - x[0]
    cdef vec even = gap * gap, odd = splat(0.0)
    cdef Py_ssize_t j
    for j in range(1, size):
        gap = point[j] - x[j]
        if j % 2:
            odd += gap * gap
        else:
            even += gap * gap
    return even if size == 1 else even + odd


cdef inline void sized_scores(
    Py_ssize_t size, Py_ssize_t blocks, const vec* points, const double* x, own_vecs out
) noexcept nogil:
    cdef Py_ssize_t b
    # Backwards, since `learn` goes forwards: each starts with what the other left in the cache.
    for b in range(blocks - 1, -1, -1):
        out[b] = dot(size, points + b * size, x)


cdef inline double clipped(double value, double limit) noexcept nogil:
    return limit if value > limit else -limit if value < -limit else value


cdef inline double scalar_dot(Py_ssize_t size, const double* a, const double* b) noexcept nogil:
    cdef double total = 0.0
    cdef Py_ssize_t j
    for j in range(size):
        total += a[j] * b[j]
    return total
