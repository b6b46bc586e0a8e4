# The remainder of a prediction: one small regression of the mixture's error on a few clues.

cdef enum:
    LINEAR_CLUES = 5
    MOST_CLUES = LINEAR_CLUES + FILTERS

# The prior is worth this many rows.
cdef double SQUARED_CAUTION = 30.0, LOGISTIC_CAUTION = 3.0
# Which Fourier filter to believe changes sooner than how the errors depend on the last ones.
cdef double LINEAR_FORGET = 0.9998, NONLINEAR_FORGET = 0.998
cdef double LARGEST_MISS = 10.0 ** 2  # in variances; a row that misses by more counts as noisier


@cython.final
cdef class Splatted(Entry):
    """Numbers that are held in every lane of a vector."""

    cdef object array

    def __init__(self, array):
        self.array = array.reshape(-1, LANES)

    cdef object dump(self, Py_ssize_t live):
        return self.array[:, 0].copy()

    cdef int load(self, array, Py_ssize_t live) except -1:
        require_shape(array, (len(self.array),))
        self.array[:] = array[:, None]
        return 0


cdef vec* kept_vectors(Store store, str name, count) except NULL:
    cdef cnp.ndarray array = store.array(count * LANES)
    store.entries[name] = Splatted(array)
    return <vec*>cnp.PyArray_DATA(array)


@cython.final
cdef class Correction:
    """With p the fit, and y_k and e_k the label and residual k rows back, the clues are

    e_1, e_2, y_1 - p, y_1 - y_2, y_2 - y_3, and each Fourier filter's forecast minus p. All are in
    the label's unit, so their coefficients have none. For labels of 0 and 1, p is a probability,
    and y_1 - 1/2 takes the place of y_2 - y_3.
    """

    cdef Screen screen
    cdef FourierFilters filters  # or None
    cdef Py_ssize_t size
    cdef double prior, growth
    cdef vec* factors
    cdef vec* coef
    cdef double residuals[2]
    cdef double labels[3]
    cdef double clues[MOST_CLUES]

    def __init__(self, Store store, Screen screen, FourierFilters filters):
        self.screen, self.filters = screen, filters
        self.size = LINEAR_CLUES if filters is None else MOST_CLUES
        self.prior = 1.0 / (LOGISTIC_CAUTION if screen.is_logistic else SQUARED_CAUTION)
        self.growth = 1.0 / (LINEAR_FORGET if filters is None else NONLINEAR_FORGET)
        self.factors = kept_vectors(store, "correction_factors", triangle(self.size))
        self.coef = kept_vectors(store, "correction_coef", self.size)
        store.keep("last_residuals", self.residuals, 2)
        store.keep("last_labels", self.labels, 3)

    cdef inline double remainder(self, const double* x) noexcept nogil:
        cdef double* clues = self.clues
        cdef double fit = self.screen.link(self.screen.fit), total = 0.0
        cdef Py_ssize_t j
        clues[0], clues[1], clues[2] = self.residuals[0], self.residuals[1], self.labels[0] - fit
        clues[3], clues[4] = self.labels[0] - self.labels[1], self.labels[1] - self.labels[2]
        if self.screen.is_logistic:
            clues[4] = self.labels[0] - 0.5
        if self.filters is not None:
            self.filters.forecast(x, fit, clues + LINEAR_CLUES)
        for j in range(self.size):
            total += first_lane(self.coef[j]) * clues[j]
        return total

    cdef inline void learn(self, const Round* r) noexcept nogil:
        cdef double y = r.y[0], share = tolerant(self.screen.label_trust)
        cdef Py_ssize_t j
        if self.screen.restarts:
            self.loosen()
            self.residuals[0] = self.residuals[1] = 0.0
            self.labels[0] = self.labels[1] = self.labels[2] = y
        else:
            # A constant size unrolls the update.
            if self.filters is None:
                self.regress(r, LINEAR_CLUES)
            else:
                self.regress(r, MOST_CLUES)
            self.residuals[1], self.residuals[0] = self.residuals[0], share * self.screen.residual
            self.labels[2], self.labels[1] = self.labels[1], self.labels[0]
            self.labels[0] = y if share == 1 else self.labels[0] + share * (y - self.labels[0])
        if self.filters is not None and self.filters.learn(y, r.weight * self.screen.trust):
            self.loosen()
            for j in range(LINEAR_CLUES, self.size):
                self.coef[j] = splat(0.0)

    cdef inline void regress(self, const Round* r, Py_ssize_t size) noexcept nogil:
        cdef vec a[MOST_CLUES]
        cdef vec ceiling = splat(self.prior), growth = splat(self.growth)
        cdef vec* factors = self.factors
        cdef vec work[2 * MOST_CLUES]
        cdef double miss = r.y[0] - self.screen.link(r.play[0])
        cdef double precision = self.screen.precision
        if precision * miss * miss > LARGEST_MISS:
            precision = LARGEST_MISS / (miss * miss)
        cdef vec c = splat(r.weight * tolerant(self.screen.trust) * precision), step = c * miss
        cdef Py_ssize_t j
        if self.screen.is_logistic:
            c *= logistic_curvature(splat(fabs(miss)))
        for j in range(size):
            factors[triangle(j) + j] = vec_min(ceiling, factors[triangle(j) + j] * growth)
            a[j] = splat(self.clues[j])
        sized_absorb(size, factors, a, c, step, self.coef, work)

    cdef void loosen(self) noexcept nogil:
        """Keep the coefficients, and forget how sure they were."""
        cdef Py_ssize_t j
        memset(self.factors, 0, triangle(self.size) * sizeof(vec))
        for j in range(self.size):
            self.factors[triangle(j) + j] = splat(self.prior)
