# What the parts tell each other during a round.

# A loss above this counts as divergence. Below it, a gradient can be squared and scaled.
cdef double LARGEST_LOSS = 1e150
cdef double LARGEST_INPUT = 1e30


cdef enum:
    NOBODY = -1  # in place of a slot or an index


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
    on_blocks(block_scores, part, size, points, x, out)


cdef inline bint all_in_range(const double* numbers, Py_ssize_t count) noexcept nogil:
    cdef int64_t fine = 0  # as wide as a double, so that the compiler vectorises the loop
    cdef Py_ssize_t j
    for j in range(count):
        fine += fabs(numbers[j]) <= LARGEST_INPUT
    return fine == count


cdef object divergence(int64_t number, str reason):
    return FloatingPointError(f"the model diverged in round {number}: {reason}")


cdef int raise_diverged(int64_t number, const char* reason) except -1 with gil:
    raise divergence(number, reason.decode())
