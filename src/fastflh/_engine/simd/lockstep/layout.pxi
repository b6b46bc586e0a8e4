# Where a copy keeps its numbers, and a block of copies its vectors.
#
# A block of LANES copies holds the tables of one model, with a vector where that has a number. So
# the kernels that take a pool through its blocks of experts take a block through its experts.
#
# Copies of different ages have different numbers of experts. A slot that a copy does not use is
# idle: it holds a valid expert at the origin, born in round 0, whose log-weight is -inf.

cdef enum:
    MOST_EXPERTS = 192  # three for each bit of a round's number
    MOST_TABLES = 7


cdef enum:
    # The numbers that come before the tables. First are the settings, which may differ by copy.
    OWN_STEP  # OGD's, or ONS's 1 / gamma
    OWN_PRIOR  # the diagonal of a newborn's P
    OWN_FORGET
    OWN_LIMIT
    OWN_ZETA
    OWN_PER_COORDINATE  # as in Rate
    OWN_ROUNDS
    OWN_LIVE
    # A lone learner has none of these.
    OWN_TOTAL
    OWN_MEAN_ERROR
    OWN_MASS
    OWN_NUMBERS


cdef struct Layout:
    # Where each table starts, or 0 if there is none.
    Py_ssize_t point, weight, log_weight, born, age, factors, noise
    Py_ssize_t size  # of a copy, in whole quads


cdef struct Block:
    vec* own
    vec* points
    vec* weights
    vec* log_weights
    vec* born
    vec* ages
    vec* factors
    Noise* noise


cdef inline Block block_at(const Layout* at, vec* data) noexcept nogil:
    return Block(
        data, data + at.point, data + at.weight, data + at.log_weight, data + at.born,
        data + at.age, data + at.factors, <Noise*>(data + at.noise),
    )


cdef inline Ledger ledger_of(const Block* b, const Span* experts) noexcept nogil:
    return Ledger(False, b.weights, b.log_weights, experts, 1, b.own[OWN_TOTAL], NULL)


cdef inline Py_ssize_t most_live(const Block* b) noexcept nogil:
    return <Py_ssize_t>lane_max(b.own[OWN_LIVE])


cdef inline void start_learner(
    const Layout* at, Py_ssize_t size, double* numbers, Py_ssize_t step, Py_ssize_t count,
    Py_ssize_t slot, bint has_factors
) noexcept nogil:
    """Give a slot all of a new learner but its point, in `count` copies that lie side by side.

    A copy's numbers are `step` apart.
    """
    cdef double* ud = numbers + (at.factors + slot * triangle(size)) * step
    cdef const double* prior = numbers + OWN_PRIOR * step
    cdef Py_ssize_t j
    if at.age:
        fill(numbers + (at.age + slot) * step, count, 0.0)
    if at.noise:
        fill(numbers + (at.noise + 2 * slot) * step, count, 0.0)
        fill(numbers + (at.noise + 2 * slot + 1) * step, count, -size)
    if has_factors:
        for j in range(triangle(size)):
            fill(ud + j * step, count, 0.0)
        for j in range(size):
            memcpy(ud + (triangle(j) + j) * step, prior, count * sizeof(double))


cdef inline void fill(double* numbers, Py_ssize_t count, double value) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        numbers[j] = value


def lane_settings(Mixture model, delay):
    """Return a model's settings that may differ from copy to copy, and those that may not."""
    numbers = [0.0, 0.0, 1.0, model.pool.limit, 0.0, 0.0]
    cdef ExponentialWeights weights
    if type(model.weights) is not LoneWeight:
        weights = model.weights
        numbers[OWN_ZETA] = weights.zeta_for(delay)
        numbers[OWN_PER_COORDINATE] = weights.rate.per_coordinate
    if type(model.pool) is OGD:
        numbers[OWN_STEP] = first_lane((<OGD>model.pool).step.block(0))
        return numbers, (<OGD>model.pool).decay
    numbers[OWN_PRIOR] = (<SecondOrderPool>model.pool).prior[0]
    if type(model.pool) is ONS:
        numbers[OWN_STEP] = (<ONS>model.pool).rate
    else:
        numbers[OWN_FORGET] = (<Ridge>model.pool).forget
    return numbers, None
