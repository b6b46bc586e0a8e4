# How experts are weighted and mixed.

cdef class Weights:
    """The base of all weighting rules. Expert i has the share weights[i] / total."""

    cdef ExpertTable weights
    cdef double total

    def __init__(self, Store store):
        self.weights = store.table("weight", 1)
        store.keep("total_weight", &self.total)

    cdef void start(self, const Round* r) noexcept nogil:
        """Weight the experts of the first round."""
        cdef Py_ssize_t slot
        for slot in range(r.live):
            self.weights.fill(slot, 1.0)
        self.total = r.live

    cdef void mean(
        self, const Round* r, const vec* values, Py_ssize_t width, double* out
    ) noexcept nogil:
        """Write the weighted mean of a table's rows."""
        weighted_means(width, r.part, self.weights.data, 1.0 / self.total, values, out)

    cdef double mix_scores(self, const Round* r) noexcept nogil:
        return self.mean_of(r, r.scores)

    @cython.final
    cdef inline double mean_of(self, const Round* r, const vec* values) noexcept nogil:
        return weighted_sum(r.part, self.weights.data, values) * (1.0 / self.total)

    cdef void update(self, const Round* r) noexcept nogil:
        """Reweight by the round's losses."""

    cdef void retire(self, const Round* r, Py_ssize_t slot, Py_ssize_t heir) noexcept nogil:
        pass

    cdef void admit(self, const Round* r, Py_ssize_t slot) noexcept nogil:
        pass


@cython.final
cdef class LoneWeight(Weights):
    """For a pool of one expert, which there is no need to mix."""

    cdef void mean(
        self, const Round* r, const vec* values, Py_ssize_t width, double* out
    ) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(width):
            out[j] = first_lane(values[j])

    cdef double mix_scores(self, const Round* r) noexcept nogil:
        return first_lane(r.scores[0])
