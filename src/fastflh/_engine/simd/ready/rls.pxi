# Recursive least squares for one regression, which the stages around the experts are made of.

cdef const double LARGEST_PRIOR = 1e12  # a variance; beyond it, one row's update would be rounding


cdef void introduce_column(
    Factors factors, Py_ssize_t slot, Py_ssize_t j, double centre, double variance
) noexcept nogil:
    """Give coefficient j, which was fixed, a prior that leaves the score at x_j = centre alone."""
    cdef Py_ssize_t i
    for i in range(1, j):
        factors.at(slot, i, j)[0] = 0.0
    factors.at(slot, 0, j)[0], factors.at(slot, j, j)[0] = -centre, variance


cdef inline void absorb_intercept(vec* variance, vec* level, vec c, vec step) noexcept nogil:
    """The update of factors.pxi for the row a = (1)."""
    variance[0] /= 1.0 + c * variance[0]
    level[0] += step * variance[0]


@cython.final
cdef class Rls:
    """Coefficients w, and their covariance P in units of the noise's variance.

    A lone coefficient is an intercept.
    """

    cdef Py_ssize_t size
    cdef LoneFactors factors
    cdef vec* coef
    cdef double* priors  # each coefficient's first variance, which forgetting never passes
    cdef vec* transformed

    def __init__(self, Store store, str name, size, prior=0.0):
        self.size, self.factors = size, LoneFactors(store, size, f"{name}_factors")
        self.coef = new_splats(store, f"{name}_coef", size)
        self.priors = store.doubles(self.factors.tiles * LANES, prior)
        self.transformed = new_vectors(store, self.factors.tiles)
        self.reset_covariance()

    cdef inline double at(self, Py_ssize_t j) noexcept nogil:
        return first_lane(self.coef[j])

    cdef inline double score(self, const double* a) noexcept nogil:
        return first_lane(dot(self.size, self.coef, a))

    cdef inline double leverage(self, const double* a) noexcept nogil:
        """Return a'Pa, and prepare for `update` along a."""
        cdef vec out
        if self.size == 1:
            return first_lane(self.factors.diagonal[0])
        self.factors.transform(Span(0, 1), a, self.transformed, &out)
        return first_lane(out)

    cdef inline void update(self, double c, double step) noexcept nogil:
        """P^-1 += c a a', and then w += step P a."""
        cdef vec strength = splat(c), steps = splat(step)
        if self.size > 1:
            self.factors.update(Span(0, 1), self.transformed, &strength, &steps, self.coef)
        else:
            absorb_intercept(self.factors.diagonal, self.coef, strength, steps)
            self.coef[0] = splat(first_lane(self.coef[0]))

    cdef inline void absorb(self, const double* a, double c, double step) noexcept nogil:
        cdef vec strength = splat(c), steps = splat(step)
        self.factors.absorb(Span(0, 1), a, &strength, &steps, self.coef)

    cdef inline void forget(self, double growth) noexcept nogil:
        cdef vec* diagonal = self.factors.diagonal
        cdef Py_ssize_t tile
        for tile in range(self.factors.tiles):
            diagonal[tile] = vec_min((<vec*>self.priors)[tile], diagonal[tile] * growth)

    cdef inline void set_prior(self, double variance) noexcept nogil:
        """A smaller one takes effect at once, and a larger one as it forgets."""
        cdef Py_ssize_t tile
        for tile in range(self.factors.tiles):
            (<vec*>self.priors)[tile] = splat(variance)
        self.forget(1.0)

    cdef inline void reset_covariance(self) noexcept nogil:
        self.factors.reset(0, self.priors)

    cdef inline void reset(self) noexcept nogil:
        self.reset_covariance()
        memset(self.coef, 0, self.size * sizeof(vec))

    cdef void start(
        self, const double* point, const Scale* columns, double intercept, double slope
    ) noexcept nogil:
        """Start at this point, with these priors for the standardised columns."""
        cdef Py_ssize_t j
        self.priors[0] = intercept
        self.scale_priors(columns, slope)
        self.reset_covariance()
        splat_all(self.size, point, self.coef)
        # With -mean in the first row of U, U'(1, x) is (1, x - mean).
        for j in range(1, self.size):
            self.factors.entry(0, j)[0] = -columns[j - 1].mean

    cdef inline void scale_priors(self, const Scale* columns, double slope) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(1, self.size):
            self.priors[j] = per_variance(slope, columns + j - 1)

    cdef inline void shift(self, double change) noexcept nogil:
        self.coef[0] += splat(change)
