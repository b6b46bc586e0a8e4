# How much a filled feature widens an interval.

cdef const double HOLE_MEMORY = 50.0  # rows that lacked the feature


cdef struct Hole:
    double excess  # the error's variance that this hole adds, in units of a whole row's
    double count


cdef inline double widening(
    const Hole* holes, const double* x, Py_ssize_t inputs, double doubt
) noexcept nogil:
    cdef double variance = 1.0 + doubt
    cdef Py_ssize_t j
    for j in range(inputs):
        if isnan(x[j]):
            variance += holes[j].excess
    return sqrt(variance)


cdef inline void learn_holes(
    Hole* holes, const double* x, Py_ssize_t inputs, double surprise
) noexcept nogil:
    """`surprise` is |error| / its expected size - 1. Holes share it as they share the variance."""
    cdef double growth, total = 0.0
    cdef Py_ssize_t j
    for j in range(inputs):
        if isnan(x[j]):
            total += 1.0 + holes[j].excess
    for j in range(inputs):
        if isnan(x[j]):
            holes[j].count = smaller(holes[j].count + 1.0, HOLE_MEMORY)
            growth = 1.0 + surprise * (1.0 + holes[j].excess) / (total * (holes[j].count + 1.0))
            holes[j].excess = larger(0.0, (1.0 + holes[j].excess) * growth * growth - 1.0)
