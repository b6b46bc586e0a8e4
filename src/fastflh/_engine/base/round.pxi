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

    const double* x
    const double* y
    double weight
    vec* last_block_weight  # `weight`, but 0 in idle lanes, so that they stay as they start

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
    return r.last_block_weight[0] if block == r.blocks - 1 else splat(r.weight)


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


cdef void linear_scores(const Round* r, const double* x, vec* out) noexcept nogil:
    """Write point.x for every expert."""
    with_constant_size(sized_scores, r.size, r.blocks, r.points, x, out)


cdef int raise_diverged(int64_t number, const char* reason) except -1 with gil:
    raise FloatingPointError(f"the model diverged in round {number}: {reason.decode()}")
