# The first rows of a series are kept, and its filters are fitted to them again as more come.

cdef enum:
    OPENING_CYCLES = 4
    OPENING_ROWS = 64  # beyond those cycles

# Of the fitted slope, in each filter's first trend. A half is the Theta method's.
cdef double[SMOOTHERS] SLOPE_SHARES = [1, 0, 1, 0, 1, 0, 1, 0, 0.5, 0.5, 0.5, 0.5, 0.5, 1, 1, 0.5]
cdef const double HUGE_MOVE = 30.0  # in the moves' geometric mean, if another cycle can refute it
cdef const double SEASONLESS_ODDS = 8.0  # These three filters start with 2/3 of the mean.


cdef struct Kept:
    double y, weight, spliced  # A row without a label has its forecast, and no weight.


cdef void splice(Kept* kept, size_t count, size_t season) noexcept nogil:
    """Take out each huge move that has no like a season away, and so both outliers and shifts."""
    cdef double move, before, after, logs = 0.0, moves = 0.0
    cdef size_t t
    for t in range(1, count):
        move = fabs(resolved(kept[t].y - kept[t - 1].y, kept[t].y))
        logs, moves = logs + log_of(move), moves + (move > 0)
    cdef double limit, huge = HUGE_MOVE * exp(logs / larger(moves, 1.0))
    for t in reversed(range(1, count)):
        move = kept[t].y - kept[t - 1].y
        before = kept[t - season].y - kept[t - season - 1].y if t > season else 0.0
        after = kept[t + season].y - kept[t + season - 1].y if t + season < count else before
        limit = huge if t > season or t + season < count else 10.0 * huge
        if fabs(move) > limit and 3.0 * larger(before / move, after / move) < 1:
            move = after if 3.0 * fabs(after) < fabs(move) else 0.0
        kept[t - 1].spliced = kept[t].spliced - move


cdef void decompose(HoltWinters filters, size_t count) noexcept nogil:
    """Start the filters from least squares with one slope, and an intercept for each phase."""
    cdef Courses* c = &filters.courses
    cdef Phase* phases = <Phase*>memset(filters.phases, 0, filters.season * sizeof(Phase))
    cdef Phase* phase
    cdef const Kept* kept = filters.kept
    cdef double y, weight, lag, rate, log_y, centre, seen = 0.0, spread = 1e-50
    cdef size_t t, i
    memset(c.trends, 0, sizeof(c.trends))
    for t in range(count):
        phase, y, weight = phases + t % filters.season, kept[t].spliced, kept[t].weight
        seen, phase.visits = seen + (weight > 0 and phase.visits == 0), phase.visits + weight
        lag, rate, log_y = t - phase.middle, weight / larger(phase.visits, DBL_MIN), log_of(y)
        phase.middle += rate * lag
        spread += weight * lag * (t - phase.middle)
        for i in range(SMOOTHERS):
            phase.terms[i] += rate * (target_of(i, y, log_y) - phase.terms[i])
            c.trends[i] += weight * lag * (target_of(i, y, log_y) - phase.terms[i])
    # The slope shrinks by t^2 / (1 + t^2), where t tests the drift of a walk of one step a season.
    cdef double steps = larger(count - 1.0 - filters.season, 0.0)
    cdef double signal = filters.season * steps * (c.trends[0] / spread) ** 2
    rate, y = signal / (signal + c.errors.value + 1e-100) / spread, kept[0].spliced
    for i in range(SMOOTHERS):
        centre = 0.0  # Terms that average 0 keep their meaning from one refit to the next.
        for t in range(filters.season):
            phases[t].terms[i] -= rate * c.trends[i] * phases[t].middle
            centre += phases[t].terms[i] / seen
        for t in range(filters.season):
            phases[t].terms[i] -= centre
            phases[t].terms[i] *= TERM_GAINS[i] > 0 and phases[t].visits > 0
        c.trends[i] *= rate * SLOPE_SHARES[i]
        c.levels[i] = target_of(i, y, log_of(y)) - phases[0].terms[i] - c.trends[i]


cdef void refit(HoltWinters filters, size_t count) noexcept nogil:
    """Replay the kept rows, and give each filter a share by its Gaussian likelihood."""
    cdef Courses* c = &filters.courses
    cdef double forecasts[SMOOTHERS]
    cdef double squares[SMOOTHERS]
    cdef double y, weight, rows = 0.0, least = INFINITY, total = 0.0
    cdef size_t t, i, usable = SMOOTHERS if c.labels.low > 0 else ADDITIVE
    splice(filters.kept, count, filters.season)
    decompose(filters, count)
    memset(squares, 0, sizeof(squares))
    # Refits grow rare, to cost a few times the opening's rows in all. One ends the first cycle.
    c.rows, c.worst, c.due = 0.0, 0.0, count * smaller(1.0 + count / 1024.0, 1.25)
    c.due = smaller(c.due, filters.season) if count < filters.season else c.due
    for t in range(count):
        y, weight = filters.kept[t].spliced, filters.kept[t].weight
        rows, usable = rows + weight, usable if y > 0 else <size_t>ADDITIVE
        filters.forecast(1, forecasts)
        for i in range(SMOOTHERS):
            squares[i] += weight * resolved(y - forecasts[i], y) ** 2
        filters.smooth(y, weight, False)
    for i in range(usable):
        squares[i] /= larger(rows - (filters.season if TERM_GAINS[i] else 1), 1.0)
        least, c.worst = smaller(least, squares[i] + 1e-100), larger(c.worst, squares[i])
    cdef double power = 0.5 * larger(rows - filters.season, 0.0)
    for i in range(SMOOTHERS):
        c.shares[i] = exp(power * log(least / (squares[i] + 1e-100))) if i < usable else 0.0
        c.shares[i] *= 1.0 if TERM_GAINS[i] else SEASONLESS_ODDS
        total += c.shares[i]
    for i in range(SMOOTHERS):
        c.shares[i] /= total
    c.errors = MeanSquare(scalar_dot(SMOOTHERS, c.shares, squares), rows, 0.0, 0.0)
