# Quantile tracking (Angelopoulos, Candès and Tibshirani 2023) of a standardised error z, on both
# sides and at many levels at once. docs/method.md proves its bound on the share of misses.
#
# It works on asinh(2 z), so that steps of one size reach heavy tails too.

cdef enum:
    KNOTS = 12

cdef enum:
    UPPER
    LOWER

# The probability beyond each knot, on its own side.
cdef double[KNOTS] TAILS = [0.4, 0.3, 0.25, 0.2, 0.15, 0.1, 0.05, 0.025, 0.01, 0.005, 1e-3, 5e-4]
cdef double[KNOTS] LOG_TAILS = [log(tail) for tail in TAILS]
cdef double LOG_HALF = log(0.5)
cdef const double TAIL_INDEX = 3.0  # of the power law beyond the last knot
# A knot's memory starts at the first number of rows, and grows to the second, or further in the
# tails, until it spans the third number of misses.
cdef const double FIRST_MEMORY = 25.0, CENTRAL_MEMORY = 100.0, MISSES_REMEMBERED = 10.0


cdef struct Edges:
    double outward[2][KNOTS]  # from 0, by side


cdef struct Quantiles:
    Edges edges  # which may cross
    double count


# The edges for logistic errors whose mean size is 1.
FIRST_EDGES = [math.asinh(math.log2(1 / tail - 1)) for tail in TAILS]
# 1 / the density at each edge, which makes a step of 1 / n rows that of a sample quantile.
cdef double[KNOTS] SPARSITIES = [
    1 / (log(2.0) * p * (1 - p) * math.cosh(edge)) for p, edge in zip(TAILS, FIRST_EDGES)
]


cdef inline void nest_edges(const Edges* edges, Edges* nested) noexcept nogil:
    """Move edges outward until none crosses another."""
    cdef double edge, overlap = larger(0.0, -0.5 * (edges.outward[0][0] + edges.outward[1][0]))
    cdef int side, k
    for side in range(2):
        edge = edges.outward[side][0] + overlap
        for k in range(KNOTS):
            edge = nested.outward[side][k] = larger(edge, edges.outward[side][k])


cdef inline void track_quantiles(
    Quantiles* quantiles, const Edges* issued, double z, double horizon
) noexcept nogil:
    """Move each edge outward by its step times (missed - tail). An exact hit narrows nothing."""
    cdef double step, usual, memory, place = asinh(2.0 * z), is_error = z != 0
    cdef double rows = FIRST_MEMORY + 0.5 * quantiles.count
    cdef double largest = 0.5 / horizon  # since that many misses can come before one is known
    cdef int k
    for k in range(KNOTS):
        memory = smaller(rows, larger(CENTRAL_MEMORY, MISSES_REMEMBERED / TAILS[k]))
        step, usual = smaller(largest, SPARSITIES[k] / memory), is_error * TAILS[k]
        quantiles.edges.outward[0][k] += step * (one_if_less(issued.outward[0][k], place) - usual)
        quantiles.edges.outward[1][k] += step * (one_if_less(issued.outward[1][k], -place) - usual)
    quantiles.count += is_error


cdef inline double median_edge(const Edges* edges, int side) noexcept nogil:
    return 0.5 * (edges.outward[side][0] - edges.outward[1 - side][0])


cdef inline double quantile_of(const Edges* edges, int side, double log_tail) noexcept nogil:
    """Return how far outward z has this tail. Between knots, an edge is linear in its logarithm."""
    cdef double edge = median_edge(edges, side), before = LOG_HALF, outer
    cdef int k
    for k in range(KNOTS):
        outer = edges.outward[side][k]
        if log_tail >= LOG_TAILS[k]:
            edge += (outer - edge) * (before - log_tail) / (before - LOG_TAILS[k])
            return 0.5 * sinh(smaller(edge, outer))
        edge, before = outer, LOG_TAILS[k]
    return 0.5 * sinh(edge + (before - log_tail) / TAIL_INDEX)


cdef inline double two_tails_of(const Edges* edges, double z) noexcept nogil:
    """Return twice the tail at which `quantile_of` gives z."""
    cdef double place = asinh(2.0 * z), before = LOG_HALF, outer
    cdef int k, side = UPPER if place > median_edge(edges, UPPER) else LOWER
    cdef double edge = median_edge(edges, side)
    place = place if side == UPPER else -place
    if place == edge:
        return 1.0
    for k in range(KNOTS):
        outer = edges.outward[side][k]
        if place <= outer:
            before += (LOG_TAILS[k] - before) * (place - edge) / (outer - edge)
            return exp(before - LOG_HALF)
        edge, before = outer, LOG_TAILS[k]
    return exp(before - LOG_HALF - TAIL_INDEX * (place - edge))
