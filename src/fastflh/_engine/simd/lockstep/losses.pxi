# The built-in losses, where each lane has its own row.

cdef enum LossKind:
    ERROR_LOSS
    LOGISTIC
    SQUARED_DISTANCE
    LOG_WEALTH


cdef dict LOSS_KINDS = {
    SquaredError: ERROR_LOSS, Pinball: ERROR_LOSS, Logistic: LOGISTIC,
    SquaredDistance: SQUARED_DISTANCE, LogWealth: LOG_WEALTH,
}


cdef inline bint takes_features(LossKind kind) noexcept nogil:
    return kind == ERROR_LOSS or kind == LOGISTIC


@cython.final
cdef class LaneLoss:
    """Its methods are given its own `kind`, which a caller may have as a constant."""

    cdef LossKind kind
    cdef Loss loss  # for its settings
    cdef vec* losses  # by expert
    cdef vec* slopes
    cdef vec* relatives

    def __init__(self, Store store, Loss loss):
        self.kind, self.loss = LOSS_KINDS[type(loss)], loss
        self.losses = new_vectors(store, MOST_EXPERTS)
        self.slopes = new_vectors(store, MOST_EXPERTS)
        self.relatives = new_vectors(store, loss.observed)

    cdef inline vec of_play(
        self, LossKind kind, Py_ssize_t size, const vec* play, const vec* y
    ) noexcept nogil:
        if kind == ERROR_LOSS:
            return (<ScoreLoss>self.loss).of_misses(play[0] - y[0])
        if kind == SQUARED_DISTANCE:
            return lane_distance(size, play, y)
        if kind == LOGISTIC:
            self.evaluate_log_losses(1, play, y)
            return self.losses[0]
        return self.log_wealth(size, play, y)

    cdef inline vec evaluate(
        self, LossKind kind, Py_ssize_t size, Py_ssize_t live, const vec* points, const vec* scores,
        const vec* y
    ) noexcept nogil:
        """Find the experts' losses and slopes. Return a total, as `Loss.evaluate` does."""
        cdef vec total = splat(0.0)
        cdef vec* losses = self.losses
        cdef Span part = Span(0, live)
        if kind == ERROR_LOSS:
            total = (<ScoreLoss>self.loss).of_scores(part, scores, y[0], losses, self.slopes)
        elif kind == SQUARED_DISTANCE:
            on_blocks(lane_distances, part, size, points, y, losses, &total)
        elif kind == LOGISTIC:
            total = self.evaluate_log_losses(live, scores, y)
        else:
            total = self.evaluate_wealths(size, live, points, y)
        return total

    cdef inline const vec* direction(
        self, LossKind kind, const vec* x, const vec* y
    ) noexcept nogil:
        """Return `Round.direction` for the row that was last evaluated."""
        if kind == LOG_WEALTH:
            return self.relatives
        return y if kind == SQUARED_DISTANCE else x

    cdef vec evaluate_log_losses(
        self, Py_ssize_t live, const vec* scores, const vec* y
    ) noexcept nogil:
        return log_losses(Span(0, live), scores, y[0], self.losses, self.slopes)

    cdef vec evaluate_wealths(
        self, Py_ssize_t size, Py_ssize_t live, const vec* points, const vec* y
    ) noexcept nogil:
        """The losses leave out the best asset's, which moves no weight. So none is negative."""
        cdef vec best = y[0]
        cdef Py_ssize_t e, j
        for j in range(size):
            best = vec_max(best, y[j])
        for j in range(size):
            self.relatives[j] = y[j] / best
        for e in range(live):
            self.losses[e] = vec_min(splat(1.0), lane_dot(size, points + e * size, self.relatives))
        return wealth_losses(Span(0, live), 0.0, self.losses, self.slopes)

    cdef vec log_wealth(self, Py_ssize_t size, const vec* play, const vec* y) noexcept nogil:
        # A wealth can be 0, which is outside the range of `vec_log`.
        cdef vec loss = lane_dot(size, play, y)
        cdef int lane
        for lane in range(LANES):
            (<double*>&loss)[lane] = -log((<double*>&loss)[lane])
        return loss


cdef inline void lane_distances(
    int count, Py_ssize_t first, Py_ssize_t size, const vec* points, const vec* y, own_vecs out,
    vec* total
) noexcept nogil:
    cdef vec together
    cdef int k
    for k in range(count):
        out[first + k] = lane_distance(size, points + (first + k) * size, y)
        together = out[first + k] if k == 0 else together + out[first + k]
    total[0] += together


cdef vec sigmoids(vec scores) noexcept nogil:
    return splat(1.0) / (1.0 + vec_exp(vec_min(splat(700.0), -scores), -700.0))
