# Plain least squares, or plain logistic regression, as a safety net beside the experts.

cdef const double FORGETFUL_PRIOR = 1.0  # a coefficient's variance, over its column's


@cython.final
cdef class PlainRegression:
    """It sees the features unclipped, and judges a row by its own uncertainty about that row.

    With v its noise, h the row's leverage and e its error, a row counts in full unless
    e^2 > 400 v (1 + h). Otherwise the row's noise is raised until the two sides are equal. So the
    first row of a rare effect is learned however large it is, and an outlier is passed over.
    """

    cdef Rls rls
    cdef Likelihood likelihood
    cdef double prior, growth
    cdef MeanSquare noise  # of the loss / (1 + h)
    cdef double rows  # since it last started

    # Of the last forecast.
    cdef double score  # for the clipped row
    cdef double excess  # what the rest of the row adds
    cdef double leverage

    def __init__(self, Store store, str name, inputs, Likelihood likelihood, forget=1.0):
        self.rls = Rls(store, name, inputs + 1, likelihood.intercept_prior)
        self.likelihood, self.growth = likelihood, 1.0 / forget
        self.prior = FORGETFUL_PRIOR if forget < 1 else likelihood.slope_prior
        store.keep(f"{name}_noise", <double*>&self.noise, sizeof(MeanSquare) // sizeof(double))
        store.keep(f"{name}_rows", &self.rows)

    cdef inline void forecast(self, FeatureScales scales) noexcept nogil:
        cdef Py_ssize_t j
        self.score, self.excess = self.rls.score(scales.bounded), 0.0
        self.leverage = self.rls.leverage(scales.raw)
        if scales.any_far:
            for j in range(1, self.rls.size):
                self.excess += first_lane(self.rls.coef[j]) * (scales.raw[j] - scales.bounded[j])

    cdef inline double gap(self, double score) noexcept nogil:
        """Return its whole score minus another, shrunk where it knows little, as VAW's is."""
        return (self.score + self.excess - score) / (1.0 + 0.3 * self.leverage)

    cdef void rescale(self, FeatureScales scales, Py_ssize_t j, double centre) noexcept nogil:
        if self.rls.factors.at(0, j + 1, j + 1)[0] == 0:
            introduce_column(
                self.rls.factors, 0, j + 1, centre, per_variance(self.prior, scales.columns + j)
            )
        self.forecast(scales)

    cdef inline bint is_lost(self, double rival_loss, bint experts_restart) noexcept nogil:
        """The experts' restarts in the first rows are no jumps."""
        if self.rows == 0 or experts_restart and self.rows > SETTLED_ERRORS:
            return True
        cdef double hopeless = self.likelihood.hopeless(rival_loss)
        return self.noise.count > SETTLED_ERRORS and self.noise.value > hopeless

    cdef void restart(self, const double* point, FeatureScales scales) noexcept nogil:
        """It starts at the experts' point, so that a rare effect is not forgotten."""
        self.rls.start(point, scales.columns, self.likelihood.intercept_prior, self.prior)
        self.noise, self.rows = MeanSquare(0.0, 0.0, 0.0, 0.0), 0.0
        self.forecast(scales)

    cdef inline void learn(
        self, FeatureScales scales, double y, double weight, bint is_change
    ) noexcept nogil:
        cdef double score = self.score + self.excess, h = self.leverage
        cdef double loss = self.likelihood.loss(y, score)
        cdef double limit = OUTLIER_SQUARE * self.likelihood.variance(self.noise.value)
        if self.noise.count > FIRST_CHANGES and loss > limit * (1.0 + h):
            weight /= loss / limit - h
        # Under the flat prior, the first rows' errors are far smaller than the noise.
        if is_change and (h < 1e3 or loss > self.noise.value * (1.0 + h) > 0):
            add_square(&self.noise, loss / (1.0 + h))
        self.likelihood.learn(self.rls, y, score, h, weight)
        self.rows += 1.0
        if self.growth > 1:
            self.rls.scale_priors(scales.columns, self.prior)
            self.rls.forget(self.growth)
