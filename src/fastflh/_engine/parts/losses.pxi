# The built-in losses.

cdef class Loss:
    cdef readonly bint has_features
    cdef readonly Py_ssize_t observed  # the numbers in y
    cdef readonly Py_ssize_t outputs  # the numbers in a prediction
    cdef bint limits_labels, has_link

    def __init__(self, has_features, observed=1, outputs=1):
        self.has_features, self.observed, self.outputs = has_features, observed, outputs

    cdef const char* objection(self, const double* y, Py_ssize_t* column) noexcept nogil:
        """If `limits_labels`, return why y is out of range, or NULL. NaN is no objection."""
        return NULL

    cdef double link(self, double score) noexcept nogil:
        """If `has_link`, return the prediction that a score stands for."""
        return score

    cdef int score_play(self, Round* r) except -1 nogil:
        """Set the loss of the play alone."""
        return 0

    cdef double evaluate(self, Round* r) except? -1 nogil:
        """Set the play's loss, and the experts' losses and gradients.

        Return a total that is above LARGEST_LOSS, or NaN, if any of them is.
        """
        return 0.0


cdef inline void block_errors(
    int count, Py_ssize_t first, const vec* scores, vec label, own_vecs losses, own_vecs slopes,
    vec* total
) noexcept nogil:
    cdef vec miss
    cdef int k
    for k in range(count):
        miss = scores[first + k] - label
        losses[first + k], slopes[first + k] = miss * miss, miss + miss
        total[0] += losses[first + k]


@cython.final
cdef class SquaredError(Loss):
    def __init__(self):
        super().__init__(True)

    cdef int score_play(self, Round* r) except -1 nogil:
        r.play_loss = squared_gap(1, r.play, r.y)
        return 0

    cdef double evaluate(self, Round* r) except? -1 nogil:
        return lane_sum(self.losses(r))

    cdef inline vec losses(self, Round* r) noexcept nogil:
        """Do `evaluate`, and return the total of each lane."""
        cdef const vec* scores = r.scores
        cdef vec* losses = r.losses
        cdef vec* slopes = r.slopes
        cdef vec label = splat(r.y[0]), total = splat(0.0)
        in_groups(block_errors, r.part, scores, label, losses, slopes, &total)
        r.form, r.direction, r.play_loss = ALONG, r.x, squared_gap(1, r.play, r.y)
        return total


# A probability stays 1e-13 from 0 and 1.
cdef const double LARGEST_LOG_ODDS = 30.0


cdef inline double sigmoid(double score) noexcept nogil:
    return 1.0 / (1.0 + exp(min(-score, 700.0)))


cdef inline double log_loss(double score, double label) noexcept nogil:
    cdef double against = (1.0 - 2.0 * label) * score
    return max(against, 0.0) + log1p(exp(-fabs(against)))


cdef inline vec log_losses(
    Span part, const vec* scores, vec label, vec* losses, vec* slopes
) noexcept nogil:
    """Write the losses and slopes of these blocks, and return the total of each lane."""
    # With m the score in favour of the wrong label, the loss is ln(1 + exp(m)).
    cdef vec sign = 1.0 - 2.0 * label, zero = splat(0.0), total = splat(0.0)
    cdef vec against, odds, rounded, inverse
    cdef Py_ssize_t b
    for b in range(part.first, part.stop):
        against = sign * scores[b]
        odds = vec_exp(-vec_abs(against), -300.0)
        rounded = 1.0 + odds
        inverse = splat(1.0) / rounded
        # The last term restores what rounding 1 + odds has lost.
        losses[b] = vec_max(zero, against) + vec_log(rounded) + (odds - (rounded - 1.0)) * inverse
        slopes[b] = sign * where_less(against, zero, odds * inverse, inverse)
        total += losses[b]
    return total


@cython.final
cdef class Logistic(Loss):
    def __init__(self):
        super().__init__(True)
        self.limits_labels = self.has_link = True

    cdef const char* objection(self, const double* y, Py_ssize_t* column) noexcept nogil:
        if y[0] == 0 or y[0] == 1 or isnan(y[0]):
            return NULL
        return "a label must be 0 or 1"

    cdef double link(self, double score) noexcept nogil:
        return sigmoid(score)

    cdef int score_play(self, Round* r) except -1 nogil:
        r.play_loss = log_loss(r.play[0], r.y[0])
        return 0

    cdef double evaluate(self, Round* r) except? -1 nogil:
        cdef vec total = log_losses(r.part, r.scores, splat(r.y[0]), r.losses, r.slopes)
        r.form, r.direction = ALONG, r.x
        self.score_play(r)
        return lane_sum(total)


cdef inline void block_distances(
    int count, Py_ssize_t first, Py_ssize_t size, const vec* points, const double* y, own_vecs out,
    vec* total
) noexcept nogil:
    cdef vec together
    cdef int k
    for k in range(count):
        out[first + k] = squared_distance(size, points + (first + k) * size, y)
        together = out[first + k] if k == 0 else together + out[first + k]
    total[0] += together


@cython.final
cdef class SquaredDistance(Loss):
    def __init__(self, dim):
        super().__init__(False, dim, dim)

    cdef int score_play(self, Round* r) except -1 nogil:
        r.play_loss = squared_gap(r.size, r.play, r.y)
        return 0

    cdef double evaluate(self, Round* r) except? -1 nogil:
        cdef const vec* points = r.points
        cdef vec* losses = r.losses
        cdef vec total = splat(0.0)
        self.observe(r)
        on_blocks(block_distances, r.part, r.size, points, r.y, losses, &total)
        return lane_sum(total)

    cdef inline void observe(self, Round* r) noexcept nogil:
        """Do all of `evaluate` but the experts' losses."""
        r.form, r.direction, r.play_loss = AWAY, r.y, squared_gap(r.size, r.play, r.y)


cdef inline vec wealth_losses(Span part, double log_best, vec* losses, vec* slopes) noexcept nogil:
    """Turn wealths, relative to the best asset's, into losses. Return each lane's total wealth."""
    cdef vec wealth, total = splat(0.0)
    cdef Py_ssize_t b
    for b in range(part.first, part.stop):
        wealth = vec_max(splat(1e-12), losses[b])
        losses[b] = -vec_log(wealth) - log_best
        slopes[b] = splat(-1.0) / wealth
        total += wealth
    return total


@cython.final
cdef class LogWealth(Loss):
    cdef double* relatives

    def __init__(self, Store store, dim):
        super().__init__(False, dim, dim)
        self.limits_labels = True
        self.relatives = store.doubles(dim)

    cdef const char* objection(self, const double* y, Py_ssize_t* column) noexcept nogil:
        cdef double total = 0.0
        cdef Py_ssize_t j
        for j in range(self.observed):
            if y[j] < 0:
                column[0] = j
                return "a price relative cannot be negative"
            total += y[j]
        if total == 0:
            return "the price relatives of a row cannot all be 0"
        return NULL

    cdef int score_play(self, Round* r) except -1 nogil:
        cdef double wealth = 0.0
        cdef Py_ssize_t j
        for j in range(self.observed):
            wealth += r.play[j] * r.y[j]
        r.play_loss = -log(wealth)
        return 0

    cdef double evaluate(self, Round* r) except? -1 nogil:
        # Relative to the best asset's, a wealth is in [0, 1] whatever the scale of y.
        cdef double best = 0.0
        cdef Py_ssize_t j
        for j in range(self.observed):
            best = max(best, r.y[j])
        for j in range(self.observed):
            self.relatives[j] = r.y[j] / best
        linear_scores(r, self.relatives, r.losses)
        cdef vec total = wealth_losses(r.part, log(best), r.losses, r.slopes)
        r.form, r.direction = ALONG, self.relatives
        self.score_play(r)
        return lane_sum(total)
