# Running scales, and how far they say that a row can be trusted. docs/choosing.md has the method.

# Deviations are squared, and measured in variances.
cdef double LABEL_REACH = 20.0 ** 2, FEATURE_REACH = 100.0 ** 2  # beyond this a value is suspect
cdef double LABEL_QUIET = 20.0 ** -2, FEATURE_QUIET = 1e4 ** -2  # below this it is quiet
cdef double LARGEST_SQUARE = 20.0 ** 2  # a larger deviation counts as this one
cdef double LARGEST_LEAP = 100.0 ** 2  # a change of scale multiplies a variance by at most this
# The least of three squares understates a variance, which would make the first weights rash.
cdef double LABEL_MARGIN = 4.0
cdef double MOMENTS_MEMORY = 200.0
cdef double FIRST_CHANGES = 3.0, SUSPECT_STREAK = 3.0, QUIET_STREAK = 16.0
# The remainder follows a spike ten times as large as the experts do: trust falls as size^-4.
cdef double REMAINDER_TOLERANCE = 1e4
# A probability stays 1e-13 from 0 and 1.
cdef double LARGEST_LOG_ODDS = 30.0


cdef struct Moments:
    # Only changes of value count, so a constant stretch leaves the scale as it was.
    double last, last_deviation, mean, variance
    double changes  # -1 before the first value
    double streak  # suspect values in a row, or minus the quiet ones


cdef inline double resolved(double deviation, double value) noexcept nogil:
    """Return the deviation, or 0 if it may be rounding error or its square could underflow."""
    return deviation if fabs(deviation) > 1e-13 * fabs(value) + 1e-50 else 0.0


cdef inline double trust_in(const Moments* moments, double deviation, double reach) noexcept nogil:
    """Return min(1, (reach variance / deviation^2)^2), or 1 while there is no variance."""
    cdef double limit = reach * moments.variance, square = deviation * deviation
    return (limit / square) * (limit / square) if 0 < limit < square else 1.0


cdef inline bint observe(
    Moments* moments, double value, double deviation, bint is_suspect, bint is_quiet, double margin
) noexcept nogil:
    """Take a value into the moments, and return whether its level starts afresh there."""
    cdef double square = deviation * deviation, rate
    cdef bint is_change = (value != moments.last or is_suspect) and square > 0
    cdef bint is_repeat = 4.0 * fabs(deviation - moments.last_deviation) < fabs(deviation)
    moments.last, moments.last_deviation = value, deviation
    if moments.changes < 0:
        moments.changes, moments.mean = 0.0, value
        return True
    if not is_change:
        moments.streak = min(moments.streak, 0.0)
        return False
    if moments.changes < FIRST_CHANGES:
        # One wild value spoils at most two of three steps, so the least of them is safe.
        square *= margin
        moments.variance = square if moments.changes == 0 else min(moments.variance, square)
        moments.changes, moments.mean = moments.changes + 1.0, value
        return True
    if is_suspect:
        moments.streak = max(moments.streak, 0.0) + 1.0
    else:
        moments.streak = min(moments.streak, 0.0) - 1.0 if is_quiet else 0.0
    if moments.streak > 1 and not is_repeat:
        # Suspect values that disagree are a new scale, and not a new level.
        moments.streak, moments.variance = 0.0, min(0.1 * square, LARGEST_LEAP * moments.variance)
        return False
    if 1 < moments.streak < SUSPECT_STREAK:
        return False
    if not -QUIET_STREAK < moments.streak < SUSPECT_STREAK:
        moments.changes = moments.changes if is_suspect else 0.0
        moments.streak, moments.mean = 0.0, value
        return True
    moments.changes = min(moments.changes + 1.0, MOMENTS_MEMORY)
    rate = 1.0 / (MOMENTS_MEMORY if is_suspect else moments.changes)
    moments.variance += rate * (min(square, LARGEST_SQUARE * moments.variance) - moments.variance)
    if not is_suspect:
        moments.mean += rate * deviation
    return False


cdef struct Screening:
    # What the screen finds of one row.
    double fit  # the mixture's score, before the remainder
    double residual
    double trust, label_trust
    double precision  # 1 / the residuals' variance
    bint restarts
    double shift  # what a restart adds to the intercept


@cython.final
cdef class Screen:
    """Keeps the running moments of each feature, and of the labels' deviations from the fit."""

    cdef bint is_logistic
    cdef Py_ssize_t inputs
    cdef Moments label
    cdef Moments* features

    def __init__(self, Store store, is_logistic, inputs):
        cdef Py_ssize_t j, numbers = sizeof(Moments) // sizeof(double)
        self.features = <Moments*>store.doubles(inputs * numbers)
        self.is_logistic, self.inputs = is_logistic, inputs
        self.label.changes = -1.0
        for j in range(self.inputs):
            self.features[j].changes = -1.0
        if inputs:
            store.keep("feature_gauges", <double*>self.features, inputs * numbers)
        store.keep("label_gauge", <double*>&self.label, numbers)

    cdef inline Screening examine(self, const double* x, double y, double fit) noexcept nogil:
        cdef Screening found = Screening(fit, y - fit, 1.0, 1.0, 1.0, False, y - fit)
        cdef bint has_moved = self.examine_features(x, &found.trust)
        if self.is_logistic:
            # A label cannot be wild, but a feature's move can leave the score beyond recovery.
            found.residual, found.shift = y - sigmoid(fit), -fit
            found.restarts = self.label.changes < 0 or (has_moved and fabs(fit) > LARGEST_LOG_ODDS)
            self.label.changes = 0.0
            return found
        cdef double deviation = resolved(found.residual, y)
        found.label_trust = trust_in(&self.label, deviation, LABEL_REACH)
        # The residual at a suspect feature says nothing of the labels.
        found.restarts = found.trust == 1 and observe(
            &self.label, y, deviation, found.label_trust < 1,
            deviation * deviation < LABEL_QUIET * self.label.variance, LABEL_MARGIN,
        )
        found.trust = min(found.trust, found.label_trust)
        found.precision = 1.0 / self.label.variance if self.label.variance > 0 else 0.0
        return found

    cdef inline bint examine_features(self, const double* x, double* least_trust) noexcept nogil:
        """Find the least trust in any feature, and return whether any starts afresh."""
        cdef bint is_quiet, has_moved = False
        cdef double trust, deviation, step
        cdef Moments* moments
        cdef Py_ssize_t j
        for j in range(self.inputs):
            moments = self.features + j
            deviation, step = resolved(x[j] - moments.mean, x[j]), x[j] - moments.last
            trust = trust_in(moments, deviation, FEATURE_REACH)
            least_trust[0] = min(least_trust[0], trust)
            is_quiet = step * step < FEATURE_QUIET * moments.variance
            has_moved |= observe(moments, x[j], deviation, trust < 1, is_quiet, 1.0)
        return has_moved


cdef inline double tolerant(double trust) noexcept nogil:
    return min(REMAINDER_TOLERANCE * trust, 1.0)


cdef inline vec logistic_curvature(vec miss) noexcept nogil:
    """Return p (1 - p), given |y - p|. The floor bounds the step after a confident mistake."""
    return miss * vec_max(1.0 - miss, 0.1 * miss)
