# The rule of ExponentialWeights, for a model in each lane. Where that branches, this chooses by
# lane, so that no copy's bits depend on its neighbours.

cdef inline void lane_means(
    Py_ssize_t width, Py_ssize_t live, const Block* b, const vec* values, own_vecs out
) noexcept nogil:
    """Write the weighted mean of a table's rows."""
    cdef vec scale = splat(1.0) / b.total[0]
    cdef const vec* weights = b.weights
    cdef Span part = Span(0, live)
    cdef vec pair[2]
    cdef Py_ssize_t j
    if width == 1:
        pair[0] = pair[1] = splat(0.0)
        in_groups(add_products, part, weights, values, pair)
        out[0] = (pair[0] + pair[1]) * scale
        return
    for j in range(width):
        out[j] = splat(0.0)
    add_columns(width, part, weights, values, width, out)
    for j in range(width):
        out[j] *= scale


cdef struct Newborn:
    vec weight, log_weight


@cython.final
cdef class LaneWeights:
    cdef double zeta, per_coordinate

    def __init__(self, ExponentialWeights rule):
        self.zeta, self.per_coordinate = rule.zeta, rule.per_coordinate

    cdef inline vec rate(
        self, const Block* b, int64_t number, vec play_loss, vec weight
    ) noexcept nogil:
        """Tune zeta, if it is automatic, and return what multiplies this round's losses."""
        if self.per_coordinate > 0 and number > 1:
            return self.tuned_zeta(b, play_loss, weight) * weight
        return self.zeta * weight

    cdef void update(
        self, const Block* b, Py_ssize_t live, const vec* losses, vec rate
    ) noexcept nogil:
        """Reweight by losses that are not negative. `retire` and `admit` must follow."""
        cdef vec shift = vec_coarse_log(b.total[0])
        cdef Span part = Span(0, live)
        cdef vec* log_weights = b.log_weights
        cdef vec* weights = b.weights
        cdef Tally tally = empty_tally()
        in_groups(reweight_blocks, part, losses, shift, rate, False, log_weights, weights, &tally)
        b.total[0] = tally.total

    cdef inline Newborn retire(
        self, const Block* b, Py_ssize_t live, Turnover change, double newborn_share
    ) noexcept nogil:
        """Retire an expert if that is due, and return the weight of the next."""
        cdef vec least = splat(exp(-LOG_REACH))
        cdef Newborn newborn
        if any_less(b.total[0], least):
            recentre_lanes(b, live, b.total[0], least)
        newborn.weight = b.total[0] * newborn_share
        newborn.log_weight = vec_log(newborn.weight)
        if change.heir != NOBODY:
            self.hand_over(b, change.retiring, change.heir)
        elif change.retiring != NOBODY:
            self.drop(b, live, change.retiring, &newborn)
        return newborn

    cdef inline vec tuned_zeta(self, const Block* b, vec play_loss, vec weight) noexcept nogil:
        cdef vec mass = ERROR_FADING * b.mass[0] + weight, error = b.mean_error[0]
        error += if_weighted(weight, weight / mass) * (play_loss * self.per_coordinate - error)
        b.mass[0], b.mean_error[0] = where_less(splat(0.0), weight, mass, b.mass[0]), error
        return zero_where_less(error, splat(LEAST_ERROR), splat(0.5) / error)

    cdef inline void hand_over(
        self, const Block* b, Py_ssize_t slot, Py_ssize_t heir
    ) noexcept nogil:
        cdef vec joint = b.weights[heir] + b.weights[slot], resolved = splat(RESOLVED_WEIGHT)
        cdef vec own = b.log_weights[heir], other = b.log_weights[slot]
        cdef vec base = splat(0.0), factor = joint  # the joint weight is exp(base) factor
        if any_less(joint, resolved):
            base = where_less(joint, resolved, vec_max(own, other), base)
            factor = 1.0 + vec_exp(-vec_abs(own - other), NEGLIGIBLE)
            factor = where_less(joint, resolved, factor, joint)
        b.weights[heir], b.log_weights[heir] = joint, base + vec_log(factor)
        b.weights[slot] = splat(0.0)

    cdef inline void drop(
        self, const Block* b, Py_ssize_t live, Py_ssize_t slot, Newborn* newborn
    ) noexcept nogil:
        cdef vec weight = b.weights[slot], rest = b.total[0] - weight
        b.total[0], b.weights[slot] = rest, splat(0.0)
        if any_less(rest, weight):
            # There the subtraction has cancelled, and the survivors may all count as 0.
            b.log_weights[slot] = splat(-INFINITY)
            newborn.log_weight -= recentre_lanes(b, live, rest, weight)
            newborn.weight = where_less(
                rest, weight,
                vec_exp(vec_min(splat(LARGEST_LOG_NEWBORN), newborn.log_weight), -700.0),
                newborn.weight,
            )

    cdef inline void admit(
        self, const Block* b, Py_ssize_t live, Py_ssize_t slot, Newborn newborn
    ) noexcept nogil:
        """`live` counts the newborn."""
        b.weights[slot], b.log_weights[slot] = newborn.weight, newborn.log_weight
        b.total[0] += newborn.weight
        if any_less(splat(LOG_REACH), newborn.log_weight):
            recentre_lanes(b, live, splat(LOG_REACH), newborn.log_weight)


cdef vec recentre_lanes(const Block* b, Py_ssize_t live, vec low, vec high) noexcept nogil:
    """Where low < high, subtract the largest log-weight from all. Return what was subtracted."""
    cdef vec shift = splat(-INFINITY), total = splat(0.0)
    cdef vec weight
    cdef Py_ssize_t e
    for e in range(live):
        shift = vec_max(shift, b.log_weights[e])
    shift = where_less(low, high, shift, splat(0.0))
    for e in range(live):
        weight = b.log_weights[e] = b.log_weights[e] - shift
        weight_exps(1, &weight)
        b.weights[e] = where_less(low, high, weight, b.weights[e])
        total += weight
    b.total[0] = where_less(low, high, total, b.total[0])
    return shift
