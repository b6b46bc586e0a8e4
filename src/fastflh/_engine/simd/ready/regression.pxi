# Plain least squares, or plain logistic regression, as a safety net beside the experts.

# Prior variances of a coefficient, over its column's variance. The first is all but flat.
cdef const double FLAT_PRIOR = 1e6, LOGISTIC_PRIOR = 4.0, FORGETFUL_PRIOR = 1.0
# An extrapolation starts to be believed at this t^2, and is wholly believed at twice this.
cdef const double SIGNIFICANT = 100.0
cdef const double SETTLED_ERRORS = 8.0  # fewer errors than this say little of the noise


@cython.final
cdef class PlainRegression:
    """It sees the features unclipped, and judges a row by its own uncertainty about that row.

    With v its noise, h the row's leverage and e its error, a row counts in full unless
    e^2 > 400 v (1 + h). Otherwise the row's noise is raised until the two sides are equal. So the
    first row of a rare effect is learned however large it is, and an outlier is passed over.
    """

    cdef Rls rls
    cdef bint is_logistic
    cdef double prior, growth
    cdef MeanSquare noise  # of e / sqrt(1 + h), or for classes the mean of the loss / (1 + h)
    cdef double rows  # since it last started

    # Of the last forecast.
    cdef double score  # for the clipped row
    cdef double excess  # what the rest of the row adds
    cdef double leverage

    def __init__(self, Store store, str name, inputs, is_logistic, forget=1.0):
        self.rls = Rls(store, name, inputs + 1, 10.0 if is_logistic else FLAT_PRIOR)
        self.is_logistic, self.growth = is_logistic, 1.0 / forget
        lasting_prior = LOGISTIC_PRIOR if is_logistic else FLAT_PRIOR
        self.prior = FORGETFUL_PRIOR if forget < 1 else lasting_prior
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

    cdef double belief(self, double leap, double rival_noise) noexcept nogil:
        """Return the share to use of a leap in its score: 1 / (1 + h), or more if significant.

        Errors that are larger than a rival's are persistent, which makes chance fits look sure.
        """
        cdef double noise = 1.0 if self.is_logistic else self.noise.value, t_squared = 0.0
        if 0 < rival_noise < noise and not self.is_logistic:
            noise *= (noise / rival_noise) * (noise / rival_noise)
        if self.noise.count > SETTLED_ERRORS:
            t_squared = leap * leap / (noise * self.leverage + 1e-300)
        return max(1.0 / (1.0 + self.leverage), min(t_squared / SIGNIFICANT - 1.0, 1.0))

    cdef void rescale(self, FeatureScales scales, Py_ssize_t j, double centre) noexcept nogil:
        if self.rls.factors.at(0, j + 1, j + 1)[0] == 0:
            introduce_column(
                self.rls.factors, 0, j + 1, centre, per_variance(self.prior, scales.columns + j)
            )

    cdef inline void learn(
        self, FeatureScales scales, double y, double weight, double rival_noise, bint shifts
    ) noexcept nogil:
        if self.rows == 0 or self.is_lost(y, rival_noise, shifts):
            self.restart(scales, y)
        cdef double score = self.score + self.excess, h = self.leverage, square, limit
        cdef double miss = y - sigmoid(score) if self.is_logistic else resolved(y - score, y)
        if self.is_logistic:
            add_square(&self.noise, log_loss(score, y) / (1.0 + h))
        else:
            square, limit = miss * miss, OUTLIER_SQUARE * self.noise.value
            if self.noise.count > FIRST_CHANGES and square > limit * (1.0 + h):
                weight /= square / limit - h
            # Under the flat prior, the first rows' errors are far smaller than the noise.
            if h < 1e3 or square > self.noise.value * (1.0 + h) > 0:
                add_square(&self.noise, square / (1.0 + h))
        self.rls.update(weight * curvature_at(miss, score, self.is_logistic), weight * miss)
        self.rows += 1.0
        if self.growth > 1:
            self.set_priors(scales)
            self.rls.forget(self.growth)

    cdef inline bint is_lost(self, double y, double rival_noise, bint shifts) noexcept nogil:
        """Return whether starting again is better than going on."""
        cdef double miss = y - self.score, noise = self.noise.value
        cdef double hopeless = 3.0 if self.is_logistic else 100.0
        # A coefficient that was fitted to noise at a far smaller scale cannot be unlearned.
        if self.leverage > (1e4 if self.is_logistic else 1e12):
            if self.belief(self.excess, rival_noise) < 1:
                return True
        if shifts and miss * miss > hopeless * noise * (1.0 + self.leverage):
            return True
        return self.noise.count > SETTLED_ERRORS and noise > hopeless * rival_noise

    cdef void restart(self, FeatureScales scales, double y) noexcept nogil:
        cdef Py_ssize_t j
        self.set_priors(scales)
        self.rls.reset()
        # With -mean in the first row of U, U'(1, x) is (1, x - mean).
        for j in range(scales.count):
            self.rls.factors.entry(0, j + 1)[0] = -scales.columns[j].mean
        self.rls.coef[0] = splat(0.0 if self.is_logistic else y)
        self.noise, self.rows = MeanSquare(0.0, 0.0, 0.0, 0.0), 0.0
        self.forecast(scales)

    cdef inline void set_priors(self, FeatureScales scales) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(scales.count):
            self.rls.priors[j + 1] = per_variance(self.prior, scales.columns + j)
