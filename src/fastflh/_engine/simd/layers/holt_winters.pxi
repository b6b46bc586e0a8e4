# Holt-Winters filters of one series, with settings from slow to fast.

cdef enum:
    SEASONLESS = 8  # the first of three filters without terms
    ADDITIVE = 12  # The other filters work on logarithms, while the series has been positive.
    SMOOTHERS = 16

# The shares of an error that go to the level, to the trend, and to the seasonal term if any.
cdef double[SMOOTHERS] LEVEL_GAINS = [
    0.1, 0.02, 0.2, 0.8, 0.5, 0.002, 0.8, 0.02, 0.1, 0.4, 0.9, 1, 0.3, 0.5, 0.1, 0.9]
cdef double[SMOOTHERS] TREND_GAINS = [
    0.001, 0, 0.004, 0, 0.01, 0, 0.16, 0, 0.001, 0.002, 0.005, 0.005, 0.002, 0.01, 0.001, 0.005]
cdef double[SMOOTHERS] TERM_GAINS = [
    0.045, 0.1, 0.24, 0.3, 0.015, 0.02, 0.02, 0.88, 0, 0, 0, 0.01, 0.3, 0.1, 0.1, 0.05]
cdef const double OUTLIER_STREAK = 3.0  # which is taken as a new level


cdef struct Phase:
    # One place in the season.
    double terms[SMOOTHERS]
    double visits, outlier_streak
    double middle  # the mean row of its visits, in the opening


cdef struct Courses:
    double levels[SMOOTHERS]
    double trends[SMOOTHERS]
    double shares[SMOOTHERS]  # in the filters' mean
    double rows, due  # from the first label on: to now, and to the next refit
    double gap, outlier_streak  # the last rows that had no label, or an outlier
    double outlier, lasting  # the last row's error, and how much of first outliers has stayed
    double carry  # what the forecasts take of that error, while they pass over outliers
    double worst  # of the filters' variances at the last refit
    MeanSquare errors  # of their mean, one row ahead
    LabelSpread labels


@cython.final
cdef class HoltWinters:
    cdef Courses courses
    cdef Phase* phases
    cdef Kept* kept
    cdef size_t season, opening  # the numbers of phases and of kept rows
    cdef double largest_trend_gain

    def __init__(self, Store store, str name, season):
        opening = OPENING_CYCLES * season + OPENING_ROWS
        phases, kept = season * sizeof(Phase) // 8, opening * sizeof(Kept) // 8
        store.check(8 * (phases + kept), f"a season of {season:,} rows", "a shorter season")
        self.phases, self.season = <Phase*>store.doubles(phases), season
        self.kept, self.opening = <Kept*>store.doubles(kept), opening
        self.courses.labels.low, self.courses.labels.high = LARGEST_INPUT, -LARGEST_INPUT
        store.keep(f"{name}_phases", <double*>self.phases, phases)
        store.keep(f"{name}_opening", <double*>self.kept, kept)
        store.keep(f"{name}_courses", <double*>&self.courses, sizeof(Courses) // 8)
        # A trend that can follow the season itself makes the filter unstable.
        self.largest_trend_gain = math.sin(math.pi / max(season, 2)) ** 2

    cdef inline Phase* phase(self, size_t horizon) noexcept nogil:
        return self.phases + (<size_t>self.courses.rows + horizon - 1) % self.season

    cdef inline double forecast(self, size_t horizon, double* out) noexcept nogil:
        """Write each filter's forecast, and return their mean. Growth is not compounded."""
        cdef const double* terms = self.phase(horizon).terms
        cdef const Courses* c = &self.courses
        cdef double growth, size, h = horizon
        cdef int i
        for i in range(ADDITIVE):
            out[i] = c.levels[i] + h * c.trends[i] + terms[i] + c.carry
        for i in range(ADDITIVE, SMOOTHERS):
            growth = larger(h * c.trends[i], 0.0)
            size = exp(c.levels[i] + h * c.trends[i] - growth + terms[i])
            size = smaller(size, 2.0 * c.labels.high) * (1.0 + growth)
            out[i] = size + c.carry if c.labels.low > 0 else out[i - <int>ADDITIVE]
        return scalar_dot(SMOOTHERS, c.shares, out)

    cdef void pass_over(self) noexcept nogil:
        """Let a row go by. A trend is followed through a gap for one season at most."""
        cdef Courses* c = &self.courses
        cdef double forecasts[SMOOTHERS]
        cdef int i
        if <size_t>c.rows < self.opening:
            self.kept[<size_t>c.rows] = Kept(self.forecast(1, forecasts), 0.0, 0.0)
        c.gap, c.rows = c.gap + 1.0, c.rows + (c.rows > 0)
        for i in range(SMOOTHERS):
            c.levels[i] += (c.gap <= self.season) * c.trends[i]

    cdef bint learn(self, double y, double weight, bint is_repeat) noexcept nogil:
        """Return whether the label was screened out, as an outlier to every filter.

        Three in a row are a new level. Two lone ones, a season apart, are a new term.
        """
        cdef Phase* phase = self.phase(1)
        cdef Courses* c = &self.courses
        cdef double forecasts[SMOOTHERS]
        c.carry = 0.0
        cdef double miss = resolved(y - self.forecast(1, forecasts), y), least = fabs(miss), held
        cdef size_t i, row = <size_t>c.rows
        for i in range(SMOOTHERS):
            least = smaller(least, fabs(y - forecasts[i]))
        cdef bint is_outlier = least * least > OUTLIER_SQUARE * c.errors.value > 0
        add_square(&c.errors, 0.0 if is_repeat else miss * miss)
        add_label(&c.labels, y)
        # An outlier is followed as far as the one before agrees, or a first one as others lasted.
        held = clipped(miss, fabs(c.outlier) * (c.outlier * miss > 0))
        c.lasting += 0.5 * (c.outlier_streak == 1) * (fabs(held) - c.lasting)
        c.carry = is_outlier * (held if c.outlier_streak else clipped(miss, c.lasting))
        c.outlier = miss
        c.gap, c.outlier_streak = 0.0, is_outlier * (c.outlier_streak + 1.0)
        phase.outlier_streak = (c.outlier_streak == 1) * (phase.outlier_streak + 1.0)
        cdef bint shifts = c.outlier_streak >= OUTLIER_STREAK
        if shifts or phase.outlier_streak >= 2:
            for i in range(SMOOTHERS):
                miss = target_of(i, y, log_of(y)) - c.levels[i] - c.trends[i] - phase.terms[i]
                c.levels[i] += miss if shifts else 0.0
                phase.terms[i] += miss if TERM_GAINS[i] and not shifts else 0.0
            c.outlier_streak = phase.outlier_streak = c.carry = 0.0
        phase.visits += 0.0 if is_outlier else weight
        self.smooth(y, 0.0 if is_outlier else weight, True)
        if row < self.opening:
            self.kept[row] = Kept(y, weight, y)
            if c.rows >= c.due and c.outlier_streak == 0:
                refit(self, row + 1)
        return is_outlier

    cdef inline void smooth(self, double y, double weight, bint is_new) noexcept nogil:
        """A new row gets at least the gains of least squares. A replay has fitted its rows."""
        cdef Phase* phase = self.phase(1)
        cdef Courses* c = &self.courses
        cdef double errors[SMOOTHERS]
        cdef double gain, log_y = log_of(y), share = is_new / max(phase.visits, 1.0)
        cdef double least = 1.0 / (c.rows + 1.0), least_trend = 6.0 * is_new / (c.rows + 4.0) ** 2
        cdef int i
        c.rows += 1.0
        for i in range(SMOOTHERS):
            errors[i] = target_of(i, y, log_y) - c.levels[i] - c.trends[i] - phase.terms[i]
        for i in range(ADDITIVE, SMOOTHERS):
            errors[i] = clipped(errors[i], 1.0)  # A label near 0 is an outlier among logarithms.
        for i in range(SMOOTHERS):
            gain = max(LEVEL_GAINS[i], least)
            c.levels[i] += c.trends[i] + gain * weight * errors[i]
            gain = max(TERM_GAINS[i], (TERM_GAINS[i] > 0) * share * (1.0 - gain))
            phase.terms[i] += gain * weight * errors[i]
            gain = max(TREND_GAINS[i], (TREND_GAINS[i] > 0) * least_trend)
            c.trends[i] += min(gain, self.largest_trend_gain) * weight * errors[i]


cdef inline double log_of(double y) noexcept nogil:
    return log(y) if y > 0 else 0.0


cdef inline double target_of(int i, double y, double log_y) noexcept nogil:
    return y if i < ADDITIVE else log_y
