# Running means that several stages keep. docs/method.md explains how the stages fit together.

cdef const double MOMENTS_MEMORY = 200.0  # rows
cdef const double QUIET_STREAK = 16.0  # small values in a row that show a variance to be stale
cdef const double OUTLIER_SQUARE = 20.0 ** 2  # an error is an outlier beyond 20 standard deviations
cdef const double RESOLUTION = 1e-13  # a smaller share of a value may be rounding error


cdef inline double resolved(double deviation, double value) noexcept nogil:
    """Return the deviation, or 0 if it may be rounding error or its square could underflow."""
    return deviation if fabs(deviation) > RESOLUTION * fabs(value) + 1e-50 else 0.0


cdef inline double one_if_less(double a, double b) noexcept nogil:
    """Return 1 or 0, with no branch for noisy data to mispredict."""
    return first_lane(where_less(splat(a), splat(b), splat(1.0), splat(0.0)))


cdef struct MeanSquare:
    double value, count
    double quiet_rows, quiet_peak  # of the present streak of squares below a 25th of the value


cdef inline void add_square(MeanSquare* mean, double square) noexcept nogil:
    """Take in a square. One outlier at most triples the mean, and 0 says nothing of scale."""
    if not square > 1e-100:
        return
    cdef double is_quiet = one_if_less(25.0 * square, mean.value)
    mean.quiet_rows = is_quiet * (mean.quiet_rows + 1.0)
    mean.quiet_peak = is_quiet * larger(mean.quiet_peak, square)
    if mean.quiet_rows >= QUIET_STREAK:
        mean[0] = MeanSquare(mean.quiet_peak, QUIET_STREAK, 0.0, 0.0)
    if mean.value > 0:
        mean.count = min(mean.count + 1.0, MOMENTS_MEMORY)
        mean.value += (min(square, OUTLIER_SQUARE * mean.value) - mean.value) / mean.count
    else:
        mean.value, mean.count = square, 1.0


cdef struct WeightMeans:
    # Of this stretch of rows and the last: the sum of w, and the sum of w^2 over that.
    double totals[2]
    double means[2]
    double rows


cdef const double WEIGHT_STRETCH = 256.0


cdef inline double relative_weight(WeightMeans* recent, double weight) noexcept nogil:
    """Take in a positive weight w, and return w sum(w) / sum(w^2) over the last two stretches.

    That has no unit, and its sum is Kish's effective sample size. Stretches forget completely, so
    a huge weight silences the other rows for a bounded time.
    """
    if recent.rows >= WEIGHT_STRETCH:
        recent.totals[1], recent.means[1] = recent.totals[0], recent.means[0]
        recent.totals[0] = recent.rows = 0.0
    recent.rows += 1.0
    recent.totals[0] += weight
    if weight == recent.means[0] and weight == recent.means[1]:
        return 1.0
    recent.means[0] = pooled(recent.means[0], weight, weight / recent.totals[0])
    cdef double share = recent.totals[1] / (recent.totals[0] + recent.totals[1])
    return weight / pooled(recent.means[0], recent.means[1], share)


cdef inline double pooled(double mean, double other, double share) noexcept nogil:
    # Not mean + share (other - mean), which can cancel to 0.
    return mean if other == mean else (1.0 - share) * mean + share * other


cdef inline double misfit(double y, double score, bint is_logistic) noexcept nogil:
    """Return the squared error, or the odds against the class."""
    return exp(min((1.0 - 2.0 * y) * score, 300.0)) if is_logistic else (y - score) * (y - score)


cdef inline double likelihood_ratio(
    double own, double rival, double variance, bint is_logistic
) noexcept nogil:
    """Given two misfits, return how much likelier the rival's is. Real errors are Student's."""
    if is_logistic:
        return (1.0 + own) / (1.0 + rival)
    cdef double spread = 10.0 * variance + 1e-100
    cdef double ratio = min((spread + own) / (spread + rival), 1e9)
    return (ratio * ratio) * (ratio * ratio) * ratio


# Page's test. Odds that decay each row grow only if a rival is better by a margin. That is wide
# where the experts would lose their diversity, and narrow where only the correction starts again.
cdef const double WIDE_MARGIN = 0.85, NARROW_MARGIN = 0.97, DECISIVE_ODDS = 1e10
cdef const double ONE_ROW_ODDS = 20.0  # where one row must not decide


cdef inline bint is_beaten(double* odds, double ratio, double decay) noexcept nogil:
    """Take a row's likelihood ratio into the odds. If they are decisive, start them again."""
    odds[0] = larger(1.0, odds[0] * decay * ratio)
    if odds[0] < DECISIVE_ODDS:
        return False
    odds[0] = 1.0
    return True
