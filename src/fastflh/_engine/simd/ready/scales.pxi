# Each feature's running mean and variance, and the limits to which it is clipped.

cdef const double CLIP_SQUARE = 8.0 ** 2  # in variances
cdef const double REACH = 40.0  # of extrapolation, in deviations for each change of the column
cdef const double LONGEST_STRETCH = 128.0  # rows between two looks at the columns' ranges


cdef struct Scale:
    # Only changes of value count, so a constant stretch leaves the mean and variance as they were.
    double last, mean, variance, changes
    double was_far  # whether the last value was clipped
    double low, high  # of this stretch
    double span, middle  # of the last stretch


cdef inline double per_variance(double prior, const Scale* column) noexcept nogil:
    """Return a coefficient's prior variance, which is 0 until its column has changed."""
    return prior / column.variance if column.variance > 0 else 0.0


@cython.final
cdef class FeatureScales:
    """Clips each row to the columns' limits, and notices when a column has changed its scale."""

    cdef Py_ssize_t count
    cdef Scale* columns
    cdef double clock[2]  # the rows seen, and the row that ends this stretch

    # The last row: 1 and then x, as given and clipped.
    cdef double* raw
    cdef double* bounded
    cdef bint any_far

    def __init__(self, Store store, str name, count):
        numbers = count * sizeof(Scale) // sizeof(double)
        self.count, self.columns = count, <Scale*>store.doubles(numbers)
        self.raw, self.bounded = store.doubles(count + 1, 1.0), store.doubles(count + 1, 1.0)
        store.keep(f"{name}_scales", <double*>self.columns, numbers)
        store.keep(f"{name}_clock", self.clock, 2)

    cdef inline void bound(self, const double* x) noexcept nogil:
        cdef const Scale* column
        cdef double deviation, limit
        cdef Py_ssize_t j
        self.any_far = False
        for j in range(self.count):
            column = self.columns + j
            self.raw[j + 1] = self.bounded[j + 1] = x[j]
            deviation, limit = x[j] - column.mean, CLIP_SQUARE * column.variance
            if deviation * deviation > limit and resolved(deviation, x[j]) != 0:
                self.bounded[j + 1] = column.mean + clipped(deviation, sqrt(max(limit, 0.0)))
                self.any_far = True

    cdef inline bint is_far(self, Py_ssize_t j) noexcept nogil:
        return self.raw[j + 1] != self.bounded[j + 1]

    cdef bint is_repeat(self) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.count):
            if self.raw[j + 1] != self.columns[j].last:
                return False
        return True

    cdef bint is_in_reach(self) noexcept nogil:
        cdef double reach
        cdef Py_ssize_t j
        for j in range(self.count):
            reach = REACH * self.columns[j].changes * sqrt(self.columns[j].variance)
            if fabs(self.raw[j + 1] - self.columns[j].mean) > reach > 0:
                return False
        return True

    cdef double distance(self) noexcept nogil:
        """Return the sum of the squares of the standardised row."""
        cdef double total = 0.0
        cdef Py_ssize_t j
        for j in range(self.count):
            total += per_variance(squared(self.raw[j + 1] - self.columns[j].mean), self.columns + j)
        return total

    cdef inline Py_ssize_t first_changes(self) noexcept nogil:
        """Return how many columns that were constant so far differ in the last row."""
        cdef Py_ssize_t j, count = 0
        for j in range(self.count if self.any_far else 0):
            count += self.is_far(j) and not self.columns[j].variance > 0
        return count

    cdef inline bint has_new_scale(self, Py_ssize_t j) noexcept nogil:
        """Return whether the column changes for the first time, or is clipped once more."""
        cdef const Scale* column = self.columns + j
        return self.clock[0] > 0 and self.is_far(j) and (column.was_far or column.variance <= 0)

    cdef inline void rescale(self, Py_ssize_t j) noexcept nogil:
        """Start a column's new scale from two values: its old mean, and this row's."""
        cdef Scale* column = self.columns + j
        cdef double half = 0.5 * (self.raw[j + 1] - column.mean)
        column.last = self.bounded[j + 1] = self.raw[j + 1]
        column.mean, column.variance, column.changes = column.mean + half, half * half, 1.0

    cdef inline bint learn(self) noexcept nogil:
        """Take in the last row, and return whether it ends a stretch."""
        cdef Scale* column
        cdef double x, deviation, rate
        cdef Py_ssize_t j
        for j in range(self.count):
            column, x = self.columns + j, self.raw[j + 1]
            if self.clock[0] == 0:
                column[0] = Scale(x, x, 0.0, 0.0, 0.0, x, x, 0.0, x)
                continue
            column.was_far = self.is_far(j)
            deviation = resolved(self.bounded[j + 1] - column.mean, x)
            if x != column.last and deviation != 0:
                column.changes = smaller(column.changes + 1.0, MOMENTS_MEMORY)
                rate = 1.0 / column.changes
                column.mean += rate * deviation
                column.variance += rate * (deviation * deviation - column.variance)
            column.last, column.low, column.high = x, smaller(column.low, x), larger(column.high, x)
        self.clock[0] += 1.0
        # Stretches end at rows 8, 16, 32 and so on, until they are as long as they get.
        if self.clock[0] < max(self.clock[1], 8.0):
            return False
        self.clock[1] = self.clock[0] + min(self.clock[0], LONGEST_STRETCH)
        for j in range(self.count):
            self.settle(self.columns + j)
        return True

    cdef void settle(self, Scale* column) noexcept nogil:
        """End a column's stretch, and follow it down if it has settled at a much smaller scale.

        Two stretches must agree. A column that is still fading would be followed down for
        nothing, and its coefficient would fit noise until it grew again.
        """
        cdef double span = resolved(column.high - column.low, column.high)
        cdef bint is_steady = column.span < 4.0 * span and span < 4.0 * column.span
        cdef double middle = column.low + 0.5 * span
        # A stationary column's variance is at most span^2 / 4.
        # A column on the move has a far wider spread than any one stretch shows.
        cdef double margin = 0.3 if fabs(middle - column.middle) < 0.25 * span else OUTLIER_SQUARE
        if is_steady and margin * span * span < column.variance:
            column.mean, column.variance = middle, span * span / 16.0
            column.changes = QUIET_STREAK
        column.low = column.high = column.last
        column.span, column.middle = span, middle
