# The error correction: a small regression of the experts' error on the last few labels and errors.

cdef enum:
    LINEAR_REGRESSORS = 5
    MOST_REGRESSORS = LINEAR_REGRESSORS + FILTERS

# Which Fourier filter to believe changes sooner than how the errors depend on the last ones.
cdef const double LINEAR_FORGET = 0.9998, NONLINEAR_FORGET = 0.998


cdef inline void regress_error(
    Rls rls, const double* regressors, double y, double score, double weight, double precision,
    Likelihood likelihood,
) noexcept nogil:
    """Learn from the error of a score that includes this regression's own part."""
    cdef double miss = y - likelihood.mean(score)
    if precision * miss * miss > LARGEST_MISS:
        precision = LARGEST_MISS / (miss * miss)
    weight *= precision
    rls.absorb(regressors, weight * likelihood.curvature(miss, 0.0), weight * miss)


@cython.final
cdef class ErrorCorrection:
    """With p the fit, and y_k and e_k the label and residual k rows back, the regressors are

    e_1, e_2, y_1 - p, y_1 - y_2, y_2 - y_3, and each Fourier filter's forecast minus p. All are in
    the label's unit, so their coefficients have none. For labels of 0 and 1, p is a probability,
    and y_1 - 1/2 takes the place of y_2 - y_3.
    """

    cdef Rls rls
    cdef Likelihood likelihood
    cdef double growth
    cdef double score  # of the last forecast
    cdef double residuals[2]
    cdef double labels[3]  # with outliers passed over
    cdef double regressors[MOST_REGRESSORS]  # the filters write theirs before `forecast`

    def __init__(self, Store store, Likelihood likelihood, is_nonlinear):
        size = MOST_REGRESSORS if is_nonlinear else LINEAR_REGRESSORS
        self.rls = Rls(store, "remainder", size, 1.0 / likelihood.prior_rows)
        self.likelihood = likelihood
        self.growth = 1.0 / (NONLINEAR_FORGET if is_nonlinear else LINEAR_FORGET)
        store.keep("last_residuals", self.residuals, 2)
        store.keep("last_labels", self.labels, 3)

    cdef inline double forecast(self, double fit, double noise) noexcept nogil:
        """After a rare large effect, the labels' steps magnify coefficients that fitted noise."""
        cdef double* z = self.regressors
        z[0], z[1] = self.residuals[0], self.residuals[1]
        z[2] = self.labels[0] - self.likelihood.mean(fit)
        z[3] = self.labels[0] - self.labels[1]
        z[4] = self.labels[1] - self.labels[2]
        if self.likelihood.of_classes:
            z[4] = self.labels[0] - 0.5
        self.score = self.rls.score(z)
        if squared(self.score) <= 9.0 * noise:
            return self.score
        return self.score * belief_in(self.score, self.rls.leverage(z), noise)

    cdef inline void learn(self, const Round* r, const Screening* found, double fit) noexcept nogil:
        cdef double y = r.y[0], share = tolerant(found.label_trust)
        if found.restarts:
            self.rls.reset_covariance()
            self.residuals[0] = self.residuals[1] = 0.0
            self.labels[0] = self.labels[1] = self.labels[2] = y
            return
        self.rls.forget(self.growth)
        regress_error(
            self.rls, self.regressors, y, fit + self.score, r.weight * tolerant(found.trust),
            found.precision, self.likelihood,
        )
        self.residuals[1], self.residuals[0] = self.residuals[0], share * found.residual
        self.labels[2], self.labels[1] = self.labels[1], self.labels[0]
        self.labels[0] = y if share == 1 else self.labels[0] + share * (y - self.labels[0])

    cdef void forget_filters(self) noexcept nogil:
        self.rls.reset_covariance()
        memset(self.rls.coef + LINEAR_REGRESSORS, 0, FILTERS * sizeof(vec))

    cdef inline void shift(self, double change) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(3):
            self.labels[k] += change
