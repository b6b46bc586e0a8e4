# Which real labels are outliers, and the variance of the others' residuals.

cdef const double LARGEST_LEAP = 100.0 ** 2  # the most that one row multiplies the variance by
# The least of three squares understates a variance, which would make the first weights rash.
cdef const double FIRST_CHANGES = 3.0, FIRST_MARGIN = 4.0


cdef struct Residuals:
    MeanSquare noise  # Its count is -1 before the first label.
    double last_label, was_outlier
    double repeats, most_repeats  # of the last label, and of any earlier one


cdef struct Screening:
    # What is found of one row before it is learned.
    double residual  # of the experts' fit
    double trust  # how much the row counts: 0 if a feature is clipped
    double label_trust
    double variance  # of the residuals before this one
    double precision  # 1 / their variance with this one
    bint is_change  # A repeated label says nothing of any scale.
    bint restarts  # whether the experts start afresh at this label


cdef inline double known(const MeanSquare* mean) noexcept nogil:
    return mean.value if mean.count > FIRST_CHANGES else INFINITY


cdef inline bint has_stopped(const Residuals* m) noexcept nogil:
    """Return whether the label has stood still as never before."""
    return m.repeats > SETTLED_ERRORS + 2.0 * m.most_repeats


cdef inline double tolerant(double trust) noexcept nogil:
    """What looks only a row ahead follows a spike ten times as large as the experts do."""
    return min(1e4 * trust, 1.0)


cdef inline Screening screen(Residuals* m, double y, double fit, bint is_far) noexcept nogil:
    """A residual of z > 20 standard deviations counts (20 / z)^4."""
    cdef Screening found = Screening(y - fit, 1.0, 1.0, m.noise.value, 0.0, False, False)
    cdef double limit = OUTLIER_SQUARE * m.noise.value, square = squared(resolved(y - fit, y))
    if 0 < limit < square:
        found.trust = found.label_trust = squared(limit / square)
    found.is_change = square > 0 and (y != m.last_label or found.trust < 1)
    if m.noise.count < 0:
        m.noise.count, found.restarts = 0.0, True
    elif is_far:  # The residual at a clipped feature says nothing of the labels.
        found.trust = 0.0
    elif found.is_change and m.noise.count < FIRST_CHANGES:
        # One outlier spoils at most two of three steps, so the least of them is safe.
        square *= FIRST_MARGIN
        m.noise.value = smaller(m.noise.value, square) if m.noise.count else square
        m.noise.count += 1.0
        found.restarts = True
    elif found.trust < 1 and m.was_outlier:  # Two in a row show a new scale.
        m.noise.value = min(0.1 * square, LARGEST_LEAP * m.noise.value)
    elif found.is_change:
        # If outliers raised it as far as they might, frequent ones would soon be none.
        add_square(&m.noise, LARGEST_MISS * found.variance if found.trust < 1 else square)
    if y == m.last_label:
        m.repeats += 1.0
    else:
        m.repeats, m.most_repeats = 0.0, larger(m.repeats, m.most_repeats)
    m.last_label, m.was_outlier = y, found.label_trust < 1 and not is_far
    if m.noise.value > 0:
        found.precision = 1.0 / m.noise.value
    return found
