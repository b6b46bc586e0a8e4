# Which labels are outliers, and whether those are mistakes, a new level or a new scale.

cdef const double LARGEST_LEAP = 100.0 ** 2  # the most that one row multiplies the variance by
# The least of three squares understates a variance, which would make the first weights rash.
cdef const double FIRST_MARGIN = 4.0
cdef const double FIRST_CHANGES = 3.0, OUTLIER_STREAK = 3.0
# The error correction follows a spike ten times as large as the experts do: trust falls as size^-4.
cdef const double CORRECTION_TOLERANCE = 1e4
cdef const double PERSISTENCE_RATE = 1.0 / 3.0


cdef struct ResidualMoments:
    # Only changes of the label count, so a constant stretch leaves the variance as it was.
    double last_label, last_residual, variance
    double changes  # -1 before the first label
    double streak  # outliers in a row, or minus the quiet ones
    double jump  # the part of the last residual that was passed over as an outlier
    double persistence  # the share of earlier jumps that the error correction left, a row later


cdef struct Screening:
    # What is found of one row before it is learned.
    double residual  # of the experts' fit
    double trust  # how much the row counts: 0 if a feature is clipped
    double label_trust
    double precision  # 1 / the residuals' variance
    bint restarts  # whether the experts start afresh at this label
    bint shifts  # whether they do so because the level has moved


cdef inline double tolerant(double trust) noexcept nogil:
    return min(CORRECTION_TOLERANCE * trust, 1.0)


cdef inline Screening screen(
    ResidualMoments* m, double y, double fit, double correction, bint is_far, bint has_features
) noexcept nogil:
    """Judge a real label. A residual of z > 20 standard deviations counts (20 / z)^4."""
    cdef Screening found = Screening(y - fit, 1.0, 1.0, 0.0, False, False)
    cdef double residual = resolved(found.residual, y)
    cdef double limit = OUTLIER_SQUARE * m.variance, square = residual * residual, lasting
    if 0 < limit < square:
        found.label_trust = (limit / square) * (limit / square)
    if m.jump != 0 and m.streak == 1:
        lasting = min(max((residual - correction) / m.jump, 0.0), 1.0)
        m.persistence += PERSISTENCE_RATE * (lasting - m.persistence)
    m.jump = 0.0
    # The residual at a clipped feature says nothing of the labels.
    if is_far and m.changes >= 0:
        found.trust = 0.0
    else:
        found.trust = found.label_trust
        # After a constant start there is no noise to judge by, and any change is a new level.
        found.shifts = (
            found.trust < 1 if m.changes >= FIRST_CHANGES else m.variance == m.last_residual == 0
        )
        found.restarts = starts_afresh(m, y, residual, found.trust < 1)
        found.shifts &= found.restarts
        if not found.restarts:
            # With features, a moderate outlier is more often a slope's than the level's.
            m.jump = (1.0 - (tolerant(found.trust) if has_features else found.trust)) * residual
    if m.variance > 0:
        found.precision = 1.0 / m.variance
    return found


cdef inline bint starts_afresh(
    ResidualMoments* m, double y, double residual, bint is_outlier
) noexcept nogil:
    """Take a residual into the moments, and return whether the level starts afresh there."""
    cdef double square = residual * residual
    cdef bint is_change = (y != m.last_label or is_outlier) and square > 0
    cdef bint is_repeat = 4.0 * fabs(residual - m.last_residual) < fabs(residual)
    m.last_label, m.last_residual = y, residual
    if m.changes < 0:
        m.changes = 0.0
        return True
    if not is_change:
        m.streak = min(m.streak, 0.0)
        return False
    if m.changes < FIRST_CHANGES:
        # One outlier spoils at most two of three steps, so the least of them is safe.
        square *= FIRST_MARGIN
        m.variance = square if m.changes == 0 else min(m.variance, square)
        m.changes += 1.0
        return True
    if is_outlier:
        m.streak = max(m.streak, 0.0) + 1.0
    else:
        m.streak = one_if_less(OUTLIER_SQUARE * square, m.variance) * (smaller(0.0, m.streak) - 1.0)
    if m.streak > 1 and not is_repeat:
        # Outliers that disagree are a new scale, and not a new level.
        m.streak, m.variance = 0.0, min(0.1 * square, LARGEST_LEAP * m.variance)
        return False
    if 1 < m.streak < OUTLIER_STREAK:
        return False
    if not -QUIET_STREAK < m.streak < OUTLIER_STREAK:
        m.changes, m.streak = m.changes if is_outlier else 0.0, 0.0
        return True
    m.changes = min(m.changes + 1.0, MOMENTS_MEMORY)
    square = min(square, OUTLIER_SQUARE * m.variance)
    m.variance += (square - m.variance) / (MOMENTS_MEMORY if is_outlier else m.changes)
    return False
