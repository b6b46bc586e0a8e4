# What the labels alone say of the next: where it can plausibly lie, and how a series drifts.

cdef const double CHANCE_T_SQUARED = 4.0  # A mean within two standard errors of 0 is taken as 0.


cdef struct LabelSpread:
    double count, mean, variance
    double low, high  # of all time


cdef inline void add_label(LabelSpread* labels, double y) noexcept nogil:
    labels.count = min(labels.count + 1.0, MOMENTS_MEMORY)
    cdef double rate = 1.0 / labels.count, deviation = y - labels.mean
    labels.mean += rate * deviation
    labels.variance = (1.0 - rate) * (labels.variance + rate * deviation * deviation)
    labels.low, labels.high = smaller(labels.low, y), larger(labels.high, y)


cdef inline double overreach(const LabelSpread* labels, double fit) noexcept nogil:
    """Return how far a fit is beyond the labels' range and a margin, which shrinks as they come."""
    if labels.low <= fit <= labels.high or labels.count == 0:
        return 0.0
    cdef double margin = (0.5 + 20.0 / (labels.count + 1.0)) * (labels.high - labels.low)
    return fit - min(max(fit, labels.low - margin), labels.high + margin)


cdef inline double signed_as(const LabelSpread* labels, double value) noexcept nogil:
    """Return the value, or 0 if it is against the only sign that the labels have had."""
    cdef bint is_unseen = labels.low >= 0 if value < 0 else labels.high <= 0
    return 0.0 if is_unseen and labels.count > 0 else value


cdef struct Steps:
    double count, mean, square
    double recent, drift  # the mean over about eight steps, and the one that is used
    double gap  # the rows of weight 0 since the last label


cdef inline void add_step(Steps* steps, double step) noexcept nogil:
    """The drift is the mean step, shrunk by its t^2 as in the positive-part James-Stein rule."""
    steps.count = min(steps.count + 1.0, MOMENTS_MEMORY)
    cdef double rate = 1.0 / steps.count
    steps.mean += rate * (step - steps.mean)
    steps.square += rate * (step * step - steps.square)
    steps.recent += larger(rate, 0.125) * (step - steps.recent)
    cdef double signal = squared(steps.mean)
    cdef double chance = CHANCE_T_SQUARED * rate * larger(steps.square - signal, 0.0)
    chance += squared(steps.recent - steps.mean)  # which ends a drift soon after its trend
    steps.drift = steps.mean * (1.0 - chance / signal) if signal > chance and steps.count > 2 else 0
