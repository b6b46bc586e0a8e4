# The covariance of mixing/uncertainty.pxi, for a mixture of ridge regressions in each lane.

cdef inline vec share_of(Lanes lanes, const Block* b, Py_ssize_t e) noexcept nogil:
    return splat(1.0) if lanes.is_lone else b.weights[e] / b.own[OWN_TOTAL]


cdef vec pooled_variances(Lanes lanes, Py_ssize_t live, const Block* b) noexcept nogil:
    cdef Noise pooled = Noise(splat(0.0), splat(0.0))
    cdef Py_ssize_t e
    for e in range(live):
        pool_errors(splat(1.0) if lanes.is_lone else b.weights[e], b.noise + e, &pooled)
    return pooled.squares / vec_max(pooled.freedom, splat(DBL_MIN))


cdef vec lane_variances(Lanes lanes, Py_ssize_t live, const Block* b, const vec* x) noexcept nogil:
    cdef Py_ssize_t e, size = lanes.size
    cdef vec borrowed = pooled_variances(lanes, live, b), total = splat(0.0), mean, leverage
    lane_fits(size, live, b.points, x, lanes.fits)
    mean = lanes.fits[0]
    if not lanes.is_lone:
        lane_means(1, live, b, lanes.fits, &mean)
    for e in range(live):
        leverage = lanes.second_order.factors.leverage_of(b.factors + e * triangle(size), x)
        total += variance_share(
            share_of(lanes, b, e), own_variance(b.noise + e, size, borrowed), leverage,
            lanes.fits[e] - mean,
        )
    return where_less(splat(0.0), borrowed, total, splat(INFINITY))


cdef void lane_covariances(
    Lanes lanes, Py_ssize_t live, const Block* b, vec* matrix
) noexcept nogil:
    """Write the triangle."""
    cdef Py_ssize_t e, i, j, size = lanes.size
    cdef vec* work = lanes.second_order.headings
    cdef const vec* column
    cdef vec share, variance, borrowed = pooled_variances(lanes, live, b)
    lanes.find_coef(live, b)
    memset(matrix, 0, triangle(size) * sizeof(vec))
    for e in range(live):
        share, variance = share_of(lanes, b, e), own_variance(b.noise + e, size, borrowed)
        for j in range(size):
            column = b.factors + e * triangle(size) + triangle(j)
            for i in range(j):
                work[i] = if_weighted(share, column[i])
            work[j] = splat(1.0)
            add_outer(matrix, j + 1, if_weighted(share, share * variance * column[j]), work)
        for j in range(size):
            work[j] = if_weighted(share, b.points[e * size + j] - lanes.coef[j])
        add_outer(matrix, size, share, work)
    for j in range(size):
        for i in range(j + 1):
            matrix[triangle(j) + i] = where_less(
                splat(0.0), borrowed, matrix[triangle(j) + i], splat(INFINITY if i == j else 0.0)
            )
