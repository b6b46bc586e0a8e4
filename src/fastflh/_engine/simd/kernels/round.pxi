# What the parts tell each other during a round.

cdef enum:
    # A fusion is what the compiler knows of a round's parts: nothing, or one of each pair.
    UNFUSED = 0
    TRACKING = 1  # OGD under the squared distance
    REGRESSION = 2  # OGD, ONS or ridge under a ScoreLoss
    PRUNED = 4  # AFLH's schedule and weights
    LONE = 8  # one learner


cdef enum GradientForm:
    # A gradient is a slope times a heading. Only LISTED pays for storing one for each expert.
    ALONG  # slope_i * direction
    AWAY  # 2 * (point_i - direction)
    LISTED  # 1 * gradients_i


cdef struct Round:
    int64_t number  # from 1
    Py_ssize_t live  # the experts are in slots 0 to live - 1
    Py_ssize_t blocks
    Span part  # the blocks to work on, which are all of them except in lazy FLH

    const double* x
    const double* y
    double weight
    vec* last_block_live  # 1 in the last block's live lanes, and 0 in its idle ones

    # From the pool: each expert's point, and its score if there are features.
    Py_ssize_t size
    vec* points
    vec* fits  # point.x, before it is clipped
    vec* scores

    # From the weights: the mixture's score if there are features, and otherwise its point.
    double* play

    # From the loss.
    double play_loss
    vec* losses
    GradientForm form
    const double* direction
    vec* slopes
    vec* gradients

    # From a second-order learner: the next update is A += c a a' and w += step A^-1 a.
    vec* strengths  # c
    vec* steps


cdef inline vec row_weight(const Round* r, Py_ssize_t block) noexcept nogil:
    """Return the row's weight, but 0 in idle lanes, so that they stay as they start."""
    return splat(r.weight) if block < r.blocks - 1 else r.weight * r.last_block_live[0]


cdef inline void spare_idle_lanes(const Round* r, vec* table) noexcept nogil:
    """Set them to 0, for a caller that took r.weight in place of `row_weight`."""
    if r.part.stop == r.blocks:
        table[r.blocks - 1] *= r.last_block_live[0]


cdef inline vec slope(const Round* r, GradientForm form, Py_ssize_t block) noexcept nogil:
    return r.slopes[block] if form == ALONG else splat(2.0 if form == AWAY else 1.0)


cdef inline vec heading(
    const Round* r, GradientForm form, Py_ssize_t block, Py_ssize_t j, vec coordinate
) noexcept nogil:
    """Return coordinate j of a block's headings, given that coordinate of its points."""
    if form == ALONG:
        return splat(r.direction[j])
    if form == AWAY:
        return coordinate - r.direction[j]
    return r.gradients[block * r.size + j]


cdef inline void linear_scores(const Round* r, const double* x, vec* out) noexcept nogil:
    """Write point.x for every expert."""
    scores_of(r.part, r.size, r.points, x, out)


cdef void scores_of(
    Span part, Py_ssize_t size, const vec* points, const double* x, vec* out
) noexcept nogil:
    with_constant_size(sized_scores, size, part, points, x, out)


cdef inline void sized_scores(
    Py_ssize_t size, Span part, const vec* points, const double* x, vec* out
) noexcept nogil:
    on_blocks(block_scores, part, size, points, x, out)
