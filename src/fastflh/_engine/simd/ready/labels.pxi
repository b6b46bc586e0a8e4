# What the labels seen so far say of a fit. Columns that grow fast or nearly cancel can make one
# absurd although none of them is clipped.

cdef const double ABSURD_SQUARE = 2.0 ** 2, OVERSIZED_TERM = 3.0 ** 2  # in the labels' variances


cdef struct LabelSpread:
    double count, mean, variance
    double low, high  # of all time


cdef inline void add_label(LabelSpread* labels, double y) noexcept nogil:
    labels.count = min(labels.count + 1.0, MOMENTS_MEMORY)
    cdef double rate = 1.0 / labels.count, deviation = y - labels.mean
    labels.mean += rate * deviation
    labels.variance = (1.0 - rate) * (labels.variance + rate * deviation * deviation)
    labels.low, labels.high = smaller(labels.low, y), larger(labels.high, y)


cdef inline double margin_of(const LabelSpread* labels) noexcept nogil:
    """Return how far beyond the labels' range a fit is plausible: further, while they are few."""
    return (0.5 + 20.0 / (labels.count + 1.0)) * (labels.high - labels.low)


cdef inline bint is_implausible(const LabelSpread* labels, double fit) noexcept nogil:
    cdef double beyond = larger(labels.low - fit, fit - labels.high)
    return beyond > 0 and labels.count > 0 and beyond > margin_of(labels)


cdef inline double reined_in(
    const LabelSpread* labels, double fit, double witness, double last_label
) noexcept nogil:
    """Clip a fit to what is plausible or witnessed. An absurd one gives way to the last label."""
    cdef double margin = margin_of(labels)
    cdef double low = min(labels.low - margin, witness), high = max(labels.high + margin, witness)
    cdef double edge = min(max(fit, low), high)
    cdef double absurdity = fabs(fit - edge) / (fabs(edge - labels.mean) + 1e-300)
    return edge + (last_label - edge) * min(absurdity, 1.0)


cdef inline bint is_refuted(const LabelSpread* labels, double fit, double y) noexcept nogil:
    """Return whether a fit is outside the labels' range, and their mean did far better."""
    if labels.low <= fit <= labels.high:
        return False
    cdef double usual = larger(labels.variance, misfit(y, labels.mean, False))
    return misfit(y, fit, False) > ABSURD_SQUARE * usual and labels.count > SETTLED_ERRORS
