# FLH's rule: v_i <- v_i exp(-zeta loss_i), and the expert born after round t gets sum(v) / t.
#
# Linear weights would all underflow on one large loss, so log-weights are the truth. They are
# shifted by the last total, which is known in advance. Only when that leaves their maximum far from
# 0 are they recentred, and exponentiated again.
#
# The rule serves one model, and a model in each lane. So it chooses by lane where it could branch,
# and no copy's bits depend on its neighbours.

# From here down `weight_exps` gives 0. The log-weight is kept exactly, so a weight can come back.
cdef const double NEGLIGIBLE = -64.0
# The largest log-weight may drift this far from 0 before all are recentred.
cdef const double LOG_DRIFT = 14.0
# Above this, a weight that counts as 0 is below the rounding error of a sum.
cdef const double RESOLVED_WEIGHT = 1e-11
# A newborn's log-weight is cut to this until the recentring that follows, so that it stays finite.
cdef const double LARGEST_LOG_NEWBORN = 100.0
# Automatic zeta: how the mean loss fades, and where it counts as 0.
cdef const double ERROR_FADING = 0.99
cdef const double LEAST_ERROR = 1e-100
# Later rounds count a loss as at most this many means, or one outlier would freeze the weights.
cdef const double LARGEST_ERROR = 25.0


cdef struct Ledger:
    # One model's tables have an expert in each lane, and its other vectors one number in all lanes.
    # Otherwise each lane is a model, and the tables have a vector for each expert.
    bint is_one_model
    vec* weights
    vec* log_weights
    const Span* spans  # of the vectors in use
    Py_ssize_t span_count
    vec total
    # NULL, unless the models in lanes turn over in different slots. A slot is then a row of this
    # table, which has each lane's true slot, or NOBODY.
    const Py_ssize_t* own_slots


cdef inline Weight weight_of(const Ledger* ledger, size_t slot) noexcept nogil:
    cdef vec log_weight = read_slot(ledger, ledger.log_weights, slot)
    return Weight(read_slot(ledger, ledger.weights, slot), log_weight)


cdef inline void set_weight(const Ledger* ledger, size_t slot, Weight weight) noexcept nogil:
    write_slot(ledger, ledger.weights, slot, weight.linear)
    write_slot(ledger, ledger.log_weights, slot, weight.log)


cdef inline vec read_slot(const Ledger* ledger, const vec* table, size_t slot) noexcept nogil:
    if ledger.is_one_model:
        return splat((<const double*>table)[slot])
    if ledger.own_slots == NULL:
        return table[slot]
    cdef vec value = splat(0.0)
    cdef Py_ssize_t lane, own
    for lane in range(LANES):
        own = ledger.own_slots[slot * LANES + lane]
        value = value if own == NOBODY else with_lane_of(value, lane, table[own])
    return value


cdef inline void write_slot(
    const Ledger* ledger, vec* table, size_t slot, vec value
) noexcept nogil:
    cdef Py_ssize_t lane, own
    if ledger.is_one_model:
        table[slot // LANES] = with_lane_of(table[slot // LANES], slot % LANES, value)
    elif ledger.own_slots == NULL:
        table[slot] = value
    else:
        for lane in range(LANES):
            own = ledger.own_slots[slot * LANES + lane]
            if own != NOBODY:
                table[own] = with_lane_of(table[own], lane, value)


cdef inline vec quotient(bint is_one_model, vec a, vec b) noexcept nogil:
    """The widest divisions are slow on many CPUs, so there one model divides in one lane."""
    return splat(first_lane(a) / first_lane(b)) if is_one_model and LANES > 4 else a / b


# The rate

cdef struct Rate:
    double zeta
    double per_coordinate  # 1 / the coordinates of a label if zeta is relative, and otherwise 0


cdef inline vec relative_rate(
    bint is_one_model, Rate rate, vec play_loss, vec weight, vec* mean_error, vec* mass
) noexcept nogil:
    """Return what multiplies this round's losses, if zeta is relative.

    It is divided by a fading mean of the mixture's loss per coordinate. The first round must have
    no weight here: its error tells how far the data are from 0, and nothing of their noise.
    """
    cdef vec before = mean_error[0], least = splat(LEAST_ERROR)
    cdef vec grown = ERROR_FADING * mass[0] + weight, error = play_loss * rate.per_coordinate
    cdef vec share = if_weighted(weight, quotient(is_one_model, weight, grown))
    cdef vec capped = where_less(before, least, error, vec_min(LARGEST_ERROR * before, error))
    mean_error[0] = plus_product(before, share, capped - before)
    mass[0] = where_less(splat(0.0), weight, grown, mass[0])
    # This round's own rate counts the whole loss, or an outlier would give one expert all weight.
    cdef vec mean = plus_product(before, share, error - before)
    return zero_where_less(mean, least, quotient(is_one_model, rate.zeta * weight, mean))


# Reweighting

cdef struct Tally:
    vec total  # of the weights so far
    vec most  # the largest log-weight so far


cdef inline Tally empty_tally() noexcept nogil:
    return Tally(splat(0.0), splat(-INFINITY))


cdef inline vec penalised(vec log_weight, vec loss, vec shift, vec rate) noexcept nogil:
    return minus_product(log_weight - shift, rate, loss)


cdef inline void reweight_blocks(
    int count, Py_ssize_t first, const vec* losses, vec shift, vec rate, bint finds_most,
    own_vecs log_weights, own_vecs weights, Tally* tally
) noexcept nogil:
    cdef vec numbers[LONG_GROUP]
    cdef vec most
    cdef int k
    for k in range(count):
        numbers[k] = penalised(log_weights[first + k], losses[first + k], shift, rate)
        log_weights[first + k] = numbers[k]
        most = numbers[k] if k == 0 else vec_max(most, numbers[k])
    if finds_most:
        tally.most = vec_max(tally.most, most)
        if not any_less(splat(NEGLIGIBLE), most):
            for k in range(count):
                weights[first + k] = splat(0.0)
            return
    weight_exps(count, numbers)
    for k in range(count):
        weights[first + k] = numbers[k]
    for k in range(0, count, 2):  # In pairs, more weights of 0 at the end change no bit.
        tally.total += numbers[k] + numbers[k + 1] if k + 1 < count else numbers[k]


cdef inline void reweight_few(
    Ledger* ledger, Span part, const vec* losses, vec rate
) noexcept nogil:
    """Reweight a few experts, none of whose losses is negative.

    No weight can then overflow and few are 0, so their largest is not worth finding.
    """
    cdef vec shift = vec_coarse_log(ledger.total)
    cdef vec* logs = ledger.log_weights
    cdef vec* weights = ledger.weights
    cdef Tally tally = empty_tally()
    if ledger.is_one_model:
        in_long_groups(reweight_blocks, part, losses, shift, rate, False, logs, weights, &tally)
    else:  # A copy's pairs must not depend on how many experts its neighbours have.
        in_groups(reweight_blocks, part, losses, shift, rate, False, logs, weights, &tally)
    take_total(ledger, tally.total)


cdef inline void take_total(Ledger* ledger, vec total) noexcept nogil:
    ledger.total = lane_totals(total) if ledger.is_one_model else total
    recentre(ledger, ledger.total, splat(exp(-LOG_DRIFT)))


cdef inline vec recentre(Ledger* ledger, vec low, vec high) noexcept nogil:
    """Where low < high, subtract the largest log-weight from all. Return what was subtracted."""
    if not unlikely(any_less(low, high)):
        return splat(0.0)
    cdef Tally before = recentred(ledger[0], low, high)
    ledger.total = where_less(low, high, before.total, ledger.total)
    return before.most


cdef Tally recentred(Ledger ledger, vec low, vec high) noexcept nogil:
    """Do the rare part of `recentre`, on a copy, so that the caller's ledger stays in registers."""
    cdef vec shift = splat(-INFINITY), total = splat(0.0)
    cdef vec weight
    cdef Py_ssize_t k, b
    for k in range(ledger.span_count):
        shift = vec_max(shift, top_of(ledger.log_weights, ledger.spans[k]))
    shift = splat(lane_max(shift)) if ledger.is_one_model else shift
    shift = where_less(low, high, shift, splat(0.0))
    for k in range(ledger.span_count):
        for b in range(ledger.spans[k].first, ledger.spans[k].stop):
            weight = ledger.log_weights[b] = ledger.log_weights[b] - shift
            weight_exps(1, &weight)
            ledger.weights[b] = where_less(low, high, weight, ledger.weights[b])
            total += weight
    return Tally(lane_totals(total) if ledger.is_one_model else total, shift)


cdef inline vec top_of(const vec* log_weights, Span part) noexcept nogil:
    cdef vec most = splat(-INFINITY)
    cdef Py_ssize_t b
    for b in range(part.first, part.stop):
        most = vec_max(most, log_weights[b])
    return most


# Turnover

cdef inline Weight retire(Ledger* ledger, Turnover change, vec share) noexcept nogil:
    """Retire an expert if that is due. Return the newborn's weight: this share of the total.

    The slot keeps its weight, for `admit` to overwrite.
    """
    cdef Weight newborn = Weight(ledger.total * share, vec_log(ledger.total * share))
    if change.heir != NOBODY:
        hand_over(ledger, change.retiring, change.heir)
    elif change.retiring != NOBODY:
        drop(ledger, change.retiring, &newborn)
    return newborn


cdef inline void hand_over(Ledger* ledger, Py_ssize_t slot, Py_ssize_t heir) noexcept nogil:
    cdef Weight own = weight_of(ledger, heir), legacy = weight_of(ledger, slot)
    cdef vec joint = own.linear + legacy.linear, resolved = splat(RESOLVED_WEIGHT)
    cdef vec base = splat(0.0), factor = joint  # the joint weight is exp(base) factor
    if unlikely(any_less(joint, resolved)):
        base = where_less(joint, resolved, vec_max(own.log, legacy.log), base)
        factor = 1.0 + vec_exp(-vec_abs(own.log - legacy.log), NEGLIGIBLE)
        factor = where_less(joint, resolved, factor, joint)
    set_weight(ledger, heir, Weight(joint, base + vec_log(factor)))


cdef inline void drop(Ledger* ledger, Py_ssize_t slot, Weight* newborn) noexcept nogil:
    cdef vec weight = weight_of(ledger, slot).linear, rest = ledger.total - weight, regrown
    ledger.total = rest
    if unlikely(any_less(rest, weight)):
        # There the subtraction has cancelled, and the survivors may all count as 0.
        write_slot(ledger, ledger.log_weights, slot, splat(-INFINITY))
        newborn.log -= recentre(ledger, rest, weight)
        regrown = vec_exp(vec_min(splat(LARGEST_LOG_NEWBORN), newborn.log), -700.0)
        newborn.linear = where_less(rest, weight, regrown, newborn.linear)


cdef inline void admit(Ledger* ledger, Py_ssize_t slot, Weight newborn) noexcept nogil:
    """The ledger's spans must include the newborn."""
    set_weight(ledger, slot, newborn)
    ledger.total += newborn.linear
    recentre(ledger, splat(exp(LOG_DRIFT)), newborn.linear)
