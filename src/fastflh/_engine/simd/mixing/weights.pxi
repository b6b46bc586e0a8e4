# How experts are weighted and mixed.

cdef struct Weight:
    vec linear, log


cdef class Weights:
    """The base of all weighting rules. Expert i has the share weights[i] / total."""

    cdef ExpertTable weights
    cdef vec* totals  # one vector, with the total in each lane

    def __init__(self, Store store):
        self.weights = new_table(store, "weight", 1)
        self.totals = new_splats(store, "total_weight", 1)

    @cython.final
    cdef inline double total(self) noexcept nogil:
        return first_lane(self.totals[0])

    cdef void start(self, const Round* r) noexcept nogil:
        """Weight the experts of the first round."""
        cdef Py_ssize_t slot
        for slot in range(r.live):
            self.weights.fill(slot, 1.0)
        self.totals[0] = splat(r.live)

    cdef void mean(
        self, const Round* r, const vec* values, Py_ssize_t width, double* out
    ) noexcept nogil:
        """Write the weighted mean of a table's rows."""
        weighted_means(width, r.part, self.weights.data, 1.0 / self.total(), values, out)

    cdef double mix_scores(self, const Round* r) noexcept nogil:
        return self.mean_of(r, r.scores)

    @cython.final
    cdef inline double mean_of(self, const Round* r, const vec* values) noexcept nogil:
        return weighted_sum(r.part, self.weights.data, values) * (1.0 / self.total())

    cdef void allow_for(self, Py_ssize_t waiting) noexcept nogil:
        """Note how many other rows wait for their labels."""

    cdef void update(self, const Round* r) noexcept nogil:
        """Reweight by the round's losses."""

    cdef Weight retire(self, const Round* r, Turnover change) noexcept nogil:
        """Begin a turnover, in the newborn's first round, and return the newborn's weight."""
        return Weight(splat(1.0), splat(0.0))

    cdef void admit(self, const Round* r, Py_ssize_t slot, Weight newborn) noexcept nogil:
        """End a turnover, in a round that counts the newborn."""


@cython.final
cdef class LoneWeight(Weights):
    """For a pool of one expert, which there is no need to mix."""

    cdef void mean(
        self, const Round* r, const vec* values, Py_ssize_t width, double* out
    ) noexcept nogil:
        first_lanes(width, values, out)

    cdef double mix_scores(self, const Round* r) noexcept nogil:
        return first_lane(r.scores[0])

    cdef void admit(self, const Round* r, Py_ssize_t slot, Weight newborn) noexcept nogil:
        self.weights.set(slot, 1.0)
