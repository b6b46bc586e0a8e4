# Errors that persist from row to row, which the experts would otherwise take for drift.

# At 1 the intercept would be unknown.
cdef const double LARGEST_RHO = 0.95, RHO_FORGET = 0.998


cdef struct Lag:
    double rho, information
    double label, error  # of the last row, cleaned of an outlier


@cython.final
cdef class Whitening:
    """The errors y - w . x are taken as AR(1), as by Cochrane and Orcutt (1949).

    So the experts regress y - rho y_1 on x - rho x_1, with y_1 and x_1 from the row before.
    """

    cdef Py_ssize_t size
    cdef Lag lag
    cdef double* last_row
    cdef double* row

    def __init__(self, Store store, size):
        self.size, self.last_row, self.row = size, store.doubles(size), store.doubles(size)
        store.keep("lag", <double*>&self.lag, sizeof(Lag) // sizeof(double))
        store.keep("lag_row", self.last_row, size)

    cdef inline const double* whiten(self, const Round* r, const double* row) noexcept nogil:
        """Return x - rho x_1, and make each expert's score its own forecast of y."""
        cdef Py_ssize_t j, b
        if self.lag.rho == 0:
            return row
        for j in range(self.size):
            self.row[j] = row[j] - self.lag.rho * self.last_row[j]
        linear_scores(r, self.row, r.scores)
        for b in range(r.blocks):
            r.scores[b] += splat(self.lag.rho * self.lag.label)
        return self.row

    cdef inline void learn(self, const Screening* found, double weight) noexcept nogil:
        """Take a step of least squares, in which no row counts for more than two deviations."""
        cdef Lag* lag = &self.lag
        cdef double square = larger(squared(lag.error), squared(found.residual))
        cdef double rate = weight * found.trust * found.precision
        rate /= larger(1.0, 0.25 * found.precision * square)
        lag.information = RHO_FORGET * lag.information + rate * squared(lag.error)
        lag.rho += rate * lag.error * found.residual / (lag.information + REAL_LABELS.prior_rows)
        lag.rho = smaller(larger(lag.rho, 0.0), LARGEST_RHO)

    cdef inline void remember(self, const double* row, double fit, double error) noexcept nogil:
        memcpy(self.last_row, row, self.size * sizeof(double))
        self.lag.label, self.lag.error = fit + error, error
