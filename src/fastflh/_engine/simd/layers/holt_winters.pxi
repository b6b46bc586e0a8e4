# Additive Holt-Winters filters of one series, with settings from slow to fast.

cdef enum:
    SMOOTHERS = 8

# The shares of an error that go to the level, to the trend, and to the seasonal term.
cdef double[SMOOTHERS] LEVEL_GAINS = [0.1, 0.02, 0.2, 0.8, 0.5, 0.002, 0.8, 0.02]
cdef double[SMOOTHERS] TREND_GAINS = [0.001, 0.0, 0.004, 0.0, 0.01, 0.0, 0.16, 0.0]
cdef double[SMOOTHERS] TERM_GAINS = [0.045, 0.1, 0.24, 0.3, 0.015, 0.02, 0.02, 0.88]


cdef struct Phase:
    # One place in the season.
    double terms[SMOOTHERS]
    double visits
    double was_outlier  # at the last visit


cdef struct Courses:
    double levels[SMOOTHERS]
    double trends[SMOOTHERS]
    double labels  # that were learned
    double gap, outlier_streak  # the last rows that had no label, or an outlier
    MeanSquare errors  # of the first filter


@cython.final
cdef class Phases(Entry):
    """They are dumped from that of the next label on."""

    cdef Phase* each
    cdef Py_ssize_t length, next
    cdef object array

    def __init__(self, Store store, str name, season):
        store.check(season * sizeof(Phase), f"a season of {season:,} rows", "a shorter season")
        size = season * sizeof(Phase) // sizeof(double)
        self.length, self.each = season, <Phase*>store.doubles(size)
        self.array = borrowed_array(self.each, size).reshape(season, -1)
        store.entries[name] = self

    cdef object dump(self, Py_ssize_t live):
        return np.roll(self.array, -self.next, axis=0)

    cdef int load(self, array, Py_ssize_t live) except -1:
        require_shape(array, self.array.shape)
        self.array[:] = array
        return 0


@cython.final
cdef class HoltWinters:
    """While there are few labels, each gain is at least that of least squares."""

    cdef Phases phases
    cdef Courses courses
    cdef double largest_trend_gain

    def __init__(self, Store store, str name, season):
        self.phases = Phases(store, f"{name}_phases", season)
        store.keep(f"{name}_courses", <double*>&self.courses, sizeof(Courses) // 8)
        # A trend that can follow the season itself makes the filter unstable.
        self.largest_trend_gain = math.sin(math.pi / max(season, 2)) ** 2

    cdef inline const Phase* phase(self, Py_ssize_t horizon) noexcept nogil:
        return self.phases.each + (self.phases.next + horizon - 1) % self.phases.length

    cdef inline bint forecast(self, Py_ssize_t horizon, double* out) noexcept nogil:
        """Write each filter's forecast, and return whether its phase has been seen."""
        cdef const Phase* phase = self.phase(horizon)
        cdef int i
        for i in range(SMOOTHERS):
            out[i] = self.courses.levels[i] + horizon * self.courses.trends[i] + phase.terms[i]
        return phase.visits > 0

    cdef void pass_over(self) noexcept nogil:
        """Let a row go by. A trend is followed through a gap for one season at most."""
        self.courses.gap += 1.0
        self.advance(self.courses.gap <= self.phases.length)

    cdef inline void advance(self, double rows) noexcept nogil:
        cdef int i
        for i in range(SMOOTHERS):
            self.courses.levels[i] += rows * self.courses.trends[i]
        self.phases.next = self.phases.next + 1 if self.phases.next + 1 < self.phases.length else 0

    cdef void learn(self, double y, double weight) noexcept nogil:
        cdef Phase* phase = self.phases.each + self.phases.next
        cdef Courses* c = &self.courses
        cdef double errors[SMOOTHERS]
        cdef int i
        c.gap = 0.0
        self.advance(1.0)
        for i in range(SMOOTHERS):
            errors[i] = y - c.levels[i] - phase.terms[i]
        if phase.visits > 0 and self.screens_out(phase, errors, y):
            return
        c.labels += 1.0
        phase.visits += 1.0
        if phase.visits == 1:
            for i in range(SMOOTHERS):
                phase.terms[i] = y - c.levels[i]
            return
        cdef double gain, trend_gain, share = 1.0 / phase.visits
        cdef double least_gain = 1.0 / (c.labels + 1.0)
        cdef double least_trend_gain = 6.0 / ((c.labels + 3.0) * (c.labels + 3.0))
        for i in range(SMOOTHERS):
            errors[i] *= smaller(weight, 1.0)
            gain = larger(LEVEL_GAINS[i], least_gain)
            trend_gain = smaller(self.largest_trend_gain, larger(TREND_GAINS[i], least_trend_gain))
            c.levels[i] += gain * errors[i]
            c.trends[i] += (TREND_GAINS[i] > 0) * trend_gain * errors[i]
            phase.terms[i] += larger(TERM_GAINS[i], share * (1.0 - gain)) * errors[i]

    cdef inline bint screens_out(self, Phase* phase, const double* errors, double y) noexcept nogil:
        """Pass over a label that is an outlier to every filter.

        Three in a row are a new level. Two at one phase, a season apart, start that phase afresh.
        """
        cdef Courses* c = &self.courses
        cdef double least = fabs(errors[0])
        cdef int i
        for i in range(1, SMOOTHERS):
            least = smaller(least, fabs(errors[i]))
        cdef double square = resolved(errors[0], y) * errors[0]
        least = resolved(least, y)
        if c.errors.count < FIRST_CHANGES and square > 0:
            # Nothing can judge the first errors, so they only give a scale: that of the least.
            square *= FIRST_MARGIN
            c.errors.value = smaller(square, c.errors.value) if c.errors.count else square
            c.errors.count += 1.0
            return True
        cdef bint is_outlier = least * least > OUTLIER_SQUARE * c.errors.value > 0
        cdef bint was_outlier = phase.was_outlier != 0
        add_square(&c.errors, square)
        phase.was_outlier = is_outlier and not was_outlier
        c.outlier_streak = is_outlier * (c.outlier_streak + 1.0)
        if not is_outlier:
            return False
        if c.outlier_streak >= OUTLIER_STREAK:
            phase.was_outlier = c.outlier_streak = 0.0
            for i in range(SMOOTHERS):
                c.levels[i] += errors[i]
            return True
        if was_outlier or phase.visits == 1:  # Of two visits, either can be the outlier.
            phase.visits = 0.0
        return not was_outlier
