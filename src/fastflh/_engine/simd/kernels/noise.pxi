# What an expert of least squares knows of its labels' noise, whose variance is about S / m.
#
# S sums c e^2 / alpha, with e the error before the row is learned and alpha as in factors.pxi. That
# is the least penalised sum of squares. The penalty stays in it, and stands for the bias that it
# causes. The degrees of freedom m start at -d, and gain 1 with each row, whatever its weight.

cdef struct Noise:
    vec squares, freedom


cdef inline void add_errors(
    Span part, vec label, vec rows, const vec* fits, const vec* steps, Noise* noise
) noexcept nogil:
    """Take in a row after the factors' update, which leaves c e / alpha in `steps`."""
    in_groups(add_block_errors, part, label, rows, fits, steps, noise)


cdef inline void add_block_errors(
    int count, Py_ssize_t first, vec label, vec rows, const vec* fits, const vec* steps,
    Noise* noise
) noexcept nogil:
    cdef Noise* own
    cdef int k
    for k in range(count):
        own = noise + first + k
        own.squares = plus_product(own.squares, steps[first + k], label - fits[first + k])
        own.freedom += rows


cdef inline void fade_errors(Span part, vec forget, Noise* noise) noexcept nogil:
    """Degrees of freedom that are still owed do not fade."""
    cdef Py_ssize_t b
    for b in range(part.first, part.stop):
        noise[b].squares *= forget
        noise[b].freedom = vec_min(noise[b].freedom, noise[b].freedom * forget)


cdef inline void clear_errors(ExpertTable noise, Py_ssize_t slot, double freedom) noexcept nogil:
    cdef double blank[2]
    blank[0], blank[1] = 0.0, freedom
    put_lane(noise.data, 2, slot, blank)
