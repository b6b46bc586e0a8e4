# The remainder of a prediction: one small regression of the mixture's error on a few regressors.

cdef enum:
    LINEAR_REGRESSORS = 5
    MOST_REGRESSORS = LINEAR_REGRESSORS + FILTERS

# The prior is worth this many rows.
cdef double SQUARED_PRIOR_STRENGTH = 30.0, LOGISTIC_PRIOR_STRENGTH = 3.0
# Which Fourier filter to believe changes sooner than how the errors depend on the last ones.
cdef double LINEAR_FORGET = 0.9998, NONLINEAR_FORGET = 0.998
cdef double LARGEST_MISS = 10.0 ** 2  # in variances; a row that misses by more counts as noisier


@cython.final
cdef class Remainder:
    """With p the fit, and y_k and e_k the label and residual k rows back, the regressors are

    e_1, e_2, y_1 - p, y_1 - y_2, y_2 - y_3, and each Fourier filter's forecast minus p. All are in
    the label's unit, so their coefficients have none. For labels of 0 and 1, p is a probability,
    and y_1 - 1/2 takes the place of y_2 - y_3.
    """

    cdef bint is_logistic
    cdef Py_ssize_t size
    cdef double prior, growth
    cdef vec* factors
    cdef vec* coef
    cdef double residuals[2]
    cdef double labels[3]
    cdef double regressors[MOST_REGRESSORS]  # the filters write theirs before `forecast`

    def __init__(self, Store store, is_logistic, is_nonlinear):
        self.is_logistic = is_logistic
        self.size = MOST_REGRESSORS if is_nonlinear else LINEAR_REGRESSORS
        self.prior = 1.0 / (LOGISTIC_PRIOR_STRENGTH if is_logistic else SQUARED_PRIOR_STRENGTH)
        self.growth = 1.0 / (NONLINEAR_FORGET if is_nonlinear else LINEAR_FORGET)
        self.factors = store.splatted("correction_factors", triangle(self.size))
        self.coef = store.splatted("correction_coef", self.size)
        store.keep("last_residuals", self.residuals, 2)
        store.keep("last_labels", self.labels, 3)

    cdef inline double forecast(self, double fit) noexcept nogil:
        cdef double* z = self.regressors
        cdef double total = 0.0
        cdef Py_ssize_t j
        z[0], z[1] = self.residuals[0], self.residuals[1]
        z[2] = self.labels[0] - (sigmoid(fit) if self.is_logistic else fit)
        z[3] = self.labels[0] - self.labels[1]
        z[4] = self.labels[0] - 0.5 if self.is_logistic else self.labels[1] - self.labels[2]
        for j in range(self.size):
            total += first_lane(self.coef[j]) * z[j]
        return total

    cdef inline void learn(self, const Round* r, const Screening* found) noexcept nogil:
        cdef double y = r.y[0], share = tolerant(found.label_trust)
        if found.restarts:
            self.reset_covariance()
            self.residuals[0] = self.residuals[1] = 0.0
            self.labels[0] = self.labels[1] = self.labels[2] = y
            return
        # A constant size unrolls the update.
        if self.size == LINEAR_REGRESSORS:
            self.regress(r, found, LINEAR_REGRESSORS)
        else:
            self.regress(r, found, MOST_REGRESSORS)
        self.residuals[1], self.residuals[0] = self.residuals[0], share * found.residual
        self.labels[2], self.labels[1] = self.labels[1], self.labels[0]
        self.labels[0] = y if share == 1 else self.labels[0] + share * (y - self.labels[0])

    cdef void forget_filters(self) noexcept nogil:
        self.reset_covariance()
        memset(self.coef + LINEAR_REGRESSORS, 0, FILTERS * sizeof(vec))

    cdef inline void regress(
        self, const Round* r, const Screening* found, Py_ssize_t size
    ) noexcept nogil:
        cdef vec a[MOST_REGRESSORS]
        cdef vec ceiling = splat(self.prior), growth = splat(self.growth)
        cdef vec* factors = self.factors
        cdef vec work[2 * MOST_REGRESSORS]
        cdef double miss = r.y[0] - (sigmoid(r.play[0]) if self.is_logistic else r.play[0])
        cdef double precision = found.precision
        if precision * miss * miss > LARGEST_MISS:
            precision = LARGEST_MISS / (miss * miss)
        cdef vec c = splat(r.weight * tolerant(found.trust) * precision), step = c * miss
        cdef Py_ssize_t j
        if self.is_logistic:
            c *= logistic_curvature(splat(fabs(miss)))
        for j in range(size):
            factors[triangle(j) + j] = vec_min(ceiling, factors[triangle(j) + j] * growth)
            a[j] = splat(self.regressors[j])
        sized_absorb(size, factors, a, c, step, self.coef, work)

    cdef void reset_covariance(self) noexcept nogil:
        """Keep the coefficients, and forget how sure they were."""
        cdef Py_ssize_t j
        memset(self.factors, 0, triangle(self.size) * sizeof(vec))
        for j in range(self.size):
            self.factors[triangle(j) + j] = splat(self.prior)
