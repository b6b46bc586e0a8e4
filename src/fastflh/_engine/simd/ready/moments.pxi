# The running mean square, which is every stage's estimate of scale. docs/method.md explains how the
# stages fit together.

cdef const double MOMENTS_MEMORY = 200.0  # rows
cdef const double QUIET_STREAK = 16.0  # small values in a row that show a variance to be stale
cdef const double SETTLED_ERRORS = 8.0  # fewer errors than this say little of the noise
cdef const double LARGEST_MISS = 10.0 ** 2  # in variances; a larger miss is a surprise
cdef const double OUTLIER_SQUARE = 20.0 ** 2  # an error is an outlier beyond 20 standard deviations
cdef const double RESOLUTION = 1e-13  # a smaller share of a value may be rounding error


cdef inline double squared(double value) noexcept nogil:
    return value * value


cdef inline double resolved(double deviation, double value) noexcept nogil:
    """Return the deviation, or 0 if it may be rounding error or its square could underflow."""
    return deviation if fabs(deviation) > RESOLUTION * fabs(value) + 1e-50 else 0.0


cdef inline double one_if_less(double a, double b) noexcept nogil:
    """Return 1 or 0, with no branch for noisy data to mispredict."""
    return first_lane(where_less(splat(a), splat(b), splat(1.0), splat(0.0)))


cdef inline double belief_in(double effect, double variance, double usual) noexcept nogil:
    """Return the share to use of an estimate, which is near 1 if it is precise or significant.

    The odds against it are sqrt(variance / usual) exp(-t^2 / 2), with t^2 = effect^2 / variance.
    """
    variance += 1e-300
    return 1.0 / (1.0 + exp(0.5 * (log(variance / (usual + 1e-300)) - squared(effect) / variance)))


cdef struct MeanSquare:
    double value, count
    double quiet_rows, quiet_peak  # of the present streak of squares to which it is a surprise


cdef inline void add_square(MeanSquare* mean, double square) noexcept nogil:
    """Take in a square. An outlier is capped, and 0 says nothing of scale."""
    if not square > 1e-100:
        return
    cdef double is_quiet = one_if_less(LARGEST_MISS * square, mean.value)
    mean.quiet_rows = is_quiet * (mean.quiet_rows + 1.0)
    mean.quiet_peak = is_quiet * larger(mean.quiet_peak, square)
    if mean.quiet_rows >= QUIET_STREAK:
        mean[0] = MeanSquare(mean.quiet_peak, QUIET_STREAK, 0.0, 0.0)
    if mean.value > 0:
        mean.count = min(mean.count + 1.0, MOMENTS_MEMORY)
        mean.value += (min(square, OUTLIER_SQUARE * mean.value) - mean.value) / mean.count
    else:
        mean.value, mean.count = square, 1.0


cdef inline double relative_weight(MeanSquare* recent, double weight) noexcept nogil:
    """Take in a positive weight, and return it over the root mean square of the recent ones.

    That has no unit, and is at most 12. So one huge weight does not silence the other rows.
    """
    cdef double square = larger(weight * weight, 1e-99), before = recent.value
    add_square(recent, square)
    if square == recent.value:
        return 1.0
    return sqrt(smaller(square, OUTLIER_SQUARE * before) / recent.value)
