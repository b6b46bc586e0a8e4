# The built-in losses.

cdef class Loss:
    cdef readonly bint has_features
    cdef readonly Py_ssize_t observed  # the numbers in y
    cdef readonly Py_ssize_t outputs  # the numbers in a prediction
    cdef Family family

    def __init__(self, has_features, observed=1, outputs=1, Family family=None):
        self.has_features, self.observed, self.outputs = has_features, observed, outputs
        self.family = family or Family()

    cdef int score_play(self, Round* r) except -1 nogil:
        """Set the loss of the play alone."""
        return 0

    cdef double evaluate(self, Round* r) except? -1 nogil:
        """Set the play's loss, and the experts' losses and gradients.

        Return a total that is above LARGEST_LOSS, or NaN, if any of them is.
        """
        return 0.0


cdef inline void squared_errors(
    int count, Py_ssize_t first, const vec* scores, vec label, own_vecs losses, own_vecs slopes,
    vec* total
) noexcept nogil:
    cdef vec miss
    cdef int k
    for k in range(count):
        miss = scores[first + k] - label
        losses[first + k], slopes[first + k] = miss * miss, miss + miss
        total[0] += losses[first + k]


# A probability stays 1e-13 from 0 and 1.
cdef const double LARGEST_LOG_ODDS = 30.0


cdef double log_loss(double score, double label) noexcept nogil:
    cdef double against = (1.0 - 2.0 * label) * score
    cdef vec inverse, odds = vec_exp(splat(-fabs(against)), -700.0)
    return larger(0.0, against) + first_lane(vec_log1p(odds, &inverse))


cdef inline void block_log_losses(
    int count, Py_ssize_t first, const vec* scores, vec sign, own_vecs losses, own_vecs slopes,
    vec* total
) noexcept nogil:
    # With m the score in favour of the wrong label, the loss is ln(1 + exp(m)).
    cdef vec odds[LARGEST_GROUP]
    cdef vec against, inverse, zero = splat(0.0)
    cdef int k
    for k in range(count):
        odds[k] = vec_exp(-vec_abs(scores[first + k]), -300.0)
    for k in range(count):
        against = sign * scores[first + k]
        losses[first + k] = vec_max(zero, against) + vec_log1p(odds[k], &inverse)
        slopes[first + k] = sign * where_less(against, zero, odds[k] * inverse, inverse)
        total[0] += losses[first + k]


cdef vec log_losses(
    Span part, const vec* scores, vec label, vec* losses, vec* slopes
) noexcept nogil:
    """Write the losses and slopes of these blocks, and return the total of each lane."""
    cdef vec total = splat(0.0)
    in_groups(block_log_losses, part, scores, 1.0 - 2.0 * label, losses, slopes, &total)
    return total


cdef class ScoreLoss(Loss):
    """The squared, logistic and pinball losses, which share each fast form of the round."""

    cdef bint is_squared, is_logistic
    cdef double below, above  # otherwise, its slopes on either side of the label

    cdef int score_play(self, Round* r) except -1 nogil:
        r.play_loss = self.of_play(r)
        return 0

    cdef double evaluate(self, Round* r) except? -1 nogil:
        return lane_sum(self.losses(r))

    @cython.final
    cdef inline vec losses(self, Round* r) noexcept nogil:
        """Do `evaluate`, and return the total of each lane."""
        r.form, r.direction, r.play_loss = ALONG, r.x, self.of_play(r)
        cdef vec score, loss, slope, label = splat(r.y[0])
        if not self.is_logistic:
            return self.of_scores(r.part, r.scores, label, r.losses, r.slopes)
        if r.blocks > 1:
            return log_losses(r.part, r.scores, label, r.losses, r.slopes)
        # A lone learner's tables are registers, so no address of theirs may be passed on.
        score = r.scores[0]
        log_losses(Span(0, 1), &score, label, &loss, &slope)
        r.losses[0], r.slopes[0] = loss, slope
        return loss

    @cython.final
    cdef inline double of_play(self, const Round* r) noexcept nogil:
        if self.is_logistic:
            return log_loss(r.play[0], r.y[0])
        return first_lane(self.of_misses(splat(r.play[0] - r.y[0])))

    @cython.final
    cdef inline vec of_misses(self, vec miss) noexcept nogil:
        return miss * miss if self.is_squared else miss * self.slope_at(miss)

    @cython.final
    cdef inline vec slope_at(self, vec miss) noexcept nogil:
        cdef vec zero = splat(0.0), above = where_less(zero, miss, splat(self.above), zero)
        return where_less(miss, zero, splat(self.below), above)

    @cython.final
    cdef inline vec of_scores(
        self, Span part, const vec* scores, vec label, vec* losses, vec* slopes
    ) noexcept nogil:
        cdef vec total = splat(-0.0)
        cdef Py_ssize_t b
        if self.is_squared:
            in_groups(squared_errors, part, scores, label, losses, slopes, &total)
            return total
        for b in range(part.first, part.stop):
            slopes[b] = self.slope_at(scores[b] - label)
            losses[b] = (scores[b] - label) * slopes[b]
            total += losses[b]
        return total


@cython.final
cdef class SquaredError(ScoreLoss):
    def __init__(self):
        super().__init__(True)
        self.is_squared = True


@cython.final
cdef class Pinball(ScoreLoss):
    def __init__(self, below, above):
        super().__init__(True)
        self.below, self.above = below, above


@cython.final
cdef class Logistic(ScoreLoss):
    def __init__(self):
        super().__init__(True, 1, 1, Bernoulli())
        self.is_logistic = True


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


cdef inline vec distances(
    Py_ssize_t size, Span part, const vec* points, const double* y, vec* out
) noexcept nogil:
    cdef vec total = splat(0.0)
    on_blocks(block_distances, part, size, points, y, out, &total)
    return total


@cython.final
cdef class SquaredDistance(Loss):
    def __init__(self, dim):
        super().__init__(False, dim, dim)

    cdef int score_play(self, Round* r) except -1 nogil:
        r.play_loss = squared_gap(r.size, r.play, r.y)
        return 0

    cdef double evaluate(self, Round* r) except? -1 nogil:
        self.observe(r)
        return lane_sum(vec_with_constant_size(distances, r.size, r.part, r.points, r.y, r.losses))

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
        super().__init__(False, dim, dim, PriceRelatives(dim))
        self.relatives = store.doubles(dim)

    cdef int score_play(self, Round* r) except -1 nogil:
        r.play_loss = -log(scalar_dot(self.observed, r.play, r.y))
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
