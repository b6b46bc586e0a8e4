# As in a generalised linear model, a family says what a label can be, and what a score predicts.

cdef class Family:
    """Real labels, which a score or a point predicts as it is."""

    cdef const char* objection(self, const double* y, Py_ssize_t* column) noexcept nogil:
        """If `limits_labels`, return why y is out of range, or NULL. NaN is no objection."""
        return NULL

    cdef double link(self, double score) noexcept nogil:
        """If `has_link`, return the prediction that a score stands for."""
        return score


@cython.final
cdef class Bernoulli(Family):
    def __init__(self):
        self.limits_labels = self.has_link = True

    cdef const char* objection(self, const double* y, Py_ssize_t* column) noexcept nogil:
        if y[0] == 0 or y[0] == 1 or isnan(y[0]):
            return NULL
        return "a label must be 0 or 1"

    cdef double link(self, double score) noexcept nogil:
        return sigmoid(score)


@cython.final
cdef class PriceRelatives(Family):
    cdef Py_ssize_t assets

    def __init__(self, assets):
        self.limits_labels, self.assets = True, assets

    cdef const char* objection(self, const double* y, Py_ssize_t* column) noexcept nogil:
        cdef double total = 0.0
        cdef Py_ssize_t j
        for j in range(self.assets):
            if y[j] < 0:
                column[0] = j
                return "a price relative cannot be negative"
            total += y[j]
        if total == 0:
            return "the price relatives of a row cannot all be 0"
        return NULL
