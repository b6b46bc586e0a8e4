# Running scales, and how far they say that a row can be trusted. docs/choosing.md has the method.

# Deviations are squared, and measured in variances.
cdef double LABEL_REACH = 20.0 ** 2, FEATURE_REACH = 100.0 ** 2  # beyond this a value is suspect
cdef double LABEL_QUIET = 20.0 ** -2, FEATURE_QUIET = 1e4 ** -2  # below this it is quiet
cdef double LARGEST_SQUARE = 20.0 ** 2  # a larger deviation counts as this one
cdef double LARGEST_LEAP = 100.0 ** 2  # a change of scale multiplies a variance by at most this
# The least of three squares understates a variance, which would make the first weights rash.
cdef double LABEL_MARGIN = 4.0
cdef double GAUGE_MEMORY = 200.0
cdef double FIRST_CHANGES = 3.0, SUSPECT_STREAK = 3.0, QUIET_STREAK = 16.0
# The correction follows a spike ten times as large as the experts do: trust falls as size^-4.
cdef double CORRECTION_TOLERANCE = 1e4
# A probability stays 1e-13 from 0 and 1.
cdef double LARGEST_LOG_ODDS = 30.0


cdef struct Gauge:
    # Only changes of value count, so a constant stretch leaves the scale as it was.
    double last, last_deviation, mean, variance
    double changes  # -1 before the first value
    double streak  # suspect values in a row, or minus the quiet ones


cdef inline double resolved(double deviation, double value) noexcept nogil:
    """Return the deviation, or 0 if it may be rounding error or its square could underflow."""
    return deviation if fabs(deviation) > 1e-13 * fabs(value) + 1e-50 else 0.0


cdef inline double trust_in(const Gauge* gauge, double deviation, double reach) noexcept nogil:
    """Return min(1, (reach variance / deviation^2)^2), or 1 while there is no variance."""
    cdef double limit = reach * gauge.variance, square = deviation * deviation
    return (limit / square) * (limit / square) if 0 < limit < square else 1.0


cdef inline bint observe(
    Gauge* gauge, double value, double deviation, bint is_suspect, bint is_quiet, double margin
) noexcept nogil:
    """Take a value into the gauge, and return whether its level starts afresh there."""
    cdef double square = deviation * deviation, rate
    cdef bint is_change = (value != gauge.last or is_suspect) and square > 0
    cdef bint is_repeat = 4.0 * fabs(deviation - gauge.last_deviation) < fabs(deviation)
    gauge.last, gauge.last_deviation = value, deviation
    if gauge.changes < 0:
        gauge.changes, gauge.mean = 0.0, value
        return True
    if not is_change:
        gauge.streak = min(gauge.streak, 0.0)
        return False
    if gauge.changes < FIRST_CHANGES:
        # One wild value spoils at most two of three steps, so the least of them is safe.
        square *= margin
        gauge.variance = square if gauge.changes == 0 else min(gauge.variance, square)
        gauge.changes, gauge.mean = gauge.changes + 1.0, value
        return True
    if is_suspect:
        gauge.streak = max(gauge.streak, 0.0) + 1.0
    else:
        gauge.streak = min(gauge.streak, 0.0) - 1.0 if is_quiet else 0.0
    if gauge.streak > 1 and not is_repeat:
        # Suspect values that disagree are a new scale, and not a new level.
        gauge.streak, gauge.variance = 0.0, min(0.1 * square, LARGEST_LEAP * gauge.variance)
        return False
    if 1 < gauge.streak < SUSPECT_STREAK:
        return False
    if not -QUIET_STREAK < gauge.streak < SUSPECT_STREAK:
        gauge.changes = gauge.changes if is_suspect else 0.0
        gauge.streak, gauge.mean = 0.0, value
        return True
    gauge.changes = min(gauge.changes + 1.0, GAUGE_MEMORY)
    rate = 1.0 / (GAUGE_MEMORY if is_suspect else gauge.changes)
    gauge.variance += rate * (min(square, LARGEST_SQUARE * gauge.variance) - gauge.variance)
    if not is_suspect:
        gauge.mean += rate * deviation
    return False


@cython.final
cdef class Screen:
    """Judges each row before it is learned, for the experts, their weights and the correction."""

    cdef Loss loss
    cdef bint is_logistic
    cdef Py_ssize_t inputs
    cdef Gauge label  # of the labels' deviations from the fit
    cdef Gauge* features

    # This round's findings, which are not state.
    cdef double fit  # the mixture's score before its correction, set by the weights
    cdef double residual
    cdef double trust, label_trust
    cdef double precision  # 1 / the residuals' variance
    cdef bint restarts
    cdef double shift  # what a restart adds to the intercept

    def __init__(self, Store store, Loss loss, inputs):
        cdef Py_ssize_t j, numbers = sizeof(Gauge) // sizeof(double)
        self.loss, self.is_logistic = loss, isinstance(loss, Logistic)
        self.features = <Gauge*>store.doubles(inputs * numbers)
        self.inputs = inputs
        self.label.changes = -1.0
        for j in range(self.inputs):
            self.features[j].changes = -1.0
        if inputs:
            store.keep("feature_gauges", <double*>self.features, inputs * numbers)
        store.keep("label_gauge", <double*>&self.label, numbers)

    cdef inline double link(self, double score) noexcept nogil:
        return self.loss.link(score) if self.is_logistic else score

    cdef inline void judge(self, const double* x, double y) noexcept nogil:
        cdef bint has_moved = self.judge_features(x)
        self.label_trust = self.precision = 1.0
        if self.is_logistic:
            # A label cannot be wild, but a feature's move can leave the score beyond recovery.
            self.residual = y - self.link(self.fit)
            self.restarts = self.label.changes < 0 or (
                has_moved and fabs(self.fit) > LARGEST_LOG_ODDS
            )
            self.label.changes, self.shift = 0.0, -self.fit
            return
        self.shift = self.residual = y - self.fit
        cdef double deviation = resolved(self.residual, y)
        self.label_trust = trust_in(&self.label, deviation, LABEL_REACH)
        # The residual at a suspect feature says nothing of the labels.
        self.restarts = self.trust == 1 and observe(
            &self.label, y, deviation, self.label_trust < 1,
            deviation * deviation < LABEL_QUIET * self.label.variance, LABEL_MARGIN,
        )
        self.trust = min(self.trust, self.label_trust)
        self.precision = 1.0 / self.label.variance if self.label.variance > 0 else 0.0

    cdef inline bint judge_features(self, const double* x) noexcept nogil:
        """Set the trust to the least of the features', and return whether any starts afresh."""
        cdef bint has_moved = False
        cdef double trust, deviation, step
        cdef Gauge* gauge
        cdef Py_ssize_t j
        self.trust = 1.0
        for j in range(self.inputs):
            gauge = self.features + j
            deviation, step = resolved(x[j] - gauge.mean, x[j]), x[j] - gauge.last
            trust = trust_in(gauge, deviation, FEATURE_REACH)
            self.trust = min(self.trust, trust)
            has_moved |= observe(
                gauge, x[j], deviation, trust < 1, step * step < FEATURE_QUIET * gauge.variance, 1.0
            )
        return has_moved


cdef inline double tolerant(double trust) noexcept nogil:
    return min(CORRECTION_TOLERANCE * trust, 1.0)


cdef inline vec logistic_curvature(vec miss) noexcept nogil:
    """Return p (1 - p), given |y - p|. The floor bounds the step after a confident mistake."""
    return miss * vec_max(1.0 - miss, 0.1 * miss)
