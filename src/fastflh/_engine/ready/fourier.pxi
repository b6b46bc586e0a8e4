# KernelRegressor's nonlinear forecasts: least squares on random Fourier features.

cdef enum:
    FILTERS = 4
    FREQUENCIES = 128

# Each filter's prior variance and forgetting factor: bold and cautious, lasting and adaptive.
FILTER_SETTINGS = ((3000.0, 1.0), (30.0, 1.0), (100.0, 0.998), (3.0, 0.99))
# In units of the distance sqrt(d) of a typical standardised row from the mean.
BANDWIDTHS = (0.5, 0.7, 1.0, 2.0)

cdef double SETTLING_ROWS = 32.0  # the moments see this many before their scales are fixed
cdef double STALE_VARIANCE = 25.0  # a feature's variance may move by this factor from there


@cython.final
cdef class FourierFilters:
    """With z the standardised row, each filter fits y - level to (1, z, cos Wz, sin Wz).

    The features must mean the same from row to row, so the scales are fixed. When they no longer
    hold, the filters start again.
    """

    cdef Py_ssize_t inputs, size
    cdef list factors
    cdef double priors[FILTERS]
    cdef double growths[FILTERS]
    cdef double* frequencies
    cdef double* coefs  # by filter
    cdef double* means
    cdef double* variances
    cdef double level
    cdef double settled  # rows since the last start, up to SETTLING_ROWS

    cdef double* features
    cdef double forecasts[FILTERS]
    cdef double* diagonal
    cdef vec* direction
    cdef vec* change
    cdef void* borrowed[FILTERS]  # the factors, since a list cannot be indexed without the GIL

    def __init__(self, Store store, inputs):
        cdef Py_ssize_t k
        self.inputs = inputs
        self.size = 1 + self.inputs + 2 * FREQUENCIES
        self.factors = []
        for k, (prior, forget) in enumerate(FILTER_SETTINGS):
            self.factors.append(LoneFactors(store, self.size, f"filter_factors_{k}"))
            self.borrowed[k] = <void*>self.factors[k]
            self.priors[k], self.growths[k] = prior, 1.0 / forget
        # RandomState's stream is frozen, so a saved model finds the same frequencies again.
        normals = np.random.RandomState(0).normal(size=(FREQUENCIES, self.inputs))
        scaled = normals / np.resize(BANDWIDTHS, FREQUENCIES)[:, None]
        self.frequencies = store.doubles(scaled.size, scaled.ravel())
        self.coefs = store.doubles(FILTERS * self.size)
        self.means, self.variances = store.doubles(self.inputs), store.doubles(self.inputs)
        self.features, self.diagonal = store.doubles(self.size, 1.0), store.doubles(self.size)
        self.direction, self.change = store.vectors(self.size), store.vectors(self.size)
        store.keep("filter_coefs", self.coefs, FILTERS * self.size)
        store.keep("filter_means", self.means, self.inputs)
        store.keep("filter_variances", self.variances, self.inputs)
        store.keep("filter_level", &self.level)
        store.keep("filter_settled", &self.settled)

    cdef void forecast(self, const double* x, double fit, double* out) noexcept nogil:
        """Write each filter's forecast minus the linear fit, or 0 while the scales settle."""
        cdef Py_ssize_t k
        if self.settled < SETTLING_ROWS:
            memset(out, 0, FILTERS * sizeof(double))
            return
        self.map_features(x)
        for k in range(FILTERS):
            self.forecasts[k] = scalar_dot(self.size, self.coefs + k * self.size, self.features)
            out[k] = self.forecasts[k] + (self.level - fit)

    cdef bint learn(self, const Round* r, const Screening* found, Screen screen) noexcept nogil:
        """Learn the row of the last forecast, and return whether the filters have just started."""
        cdef double y = r.y[0], weight = r.weight * found.trust
        cdef vec step
        cdef Py_ssize_t j, k
        cdef bint has_scale = screen.label.changes > FIRST_CHANGES or not found.restarts
        if not has_scale or (self.settled >= SETTLING_ROWS and self.is_stale(screen.features)):
            self.settled = 0.0
            return False
        if self.settled < SETTLING_ROWS:
            self.settled += 1.0
            if self.settled >= SETTLING_ROWS:
                self.start(found.fit + found.label_trust * found.residual, screen.features)
            return self.settled >= SETTLING_ROWS
        if found.restarts:
            self.move_to(y)
            return False
        splat_all(self.size, self.features, self.direction)
        for k in range(FILTERS):
            step = splat(weight * (y - self.level - self.forecasts[k]))
            memset(self.change, 0, self.size * sizeof(vec))
            (<Factors>self.borrowed[k]).forget(0, splat(self.growths[k]), self.priors[k])
            (<Factors>self.borrowed[k]).absorb(0, self.direction, splat(weight), step, self.change)
            for j in range(self.size):
                self.coefs[k * self.size + j] += first_lane(self.change[j])
        return False

    cdef void start(self, double level, const Moments* features) noexcept nogil:
        cdef Py_ssize_t j, k
        self.level = level
        for j in range(self.inputs):
            self.means[j] = features[j].mean
            self.variances[j] = features[j].variance
        memset(self.coefs, 0, FILTERS * self.size * sizeof(double))
        for k in range(FILTERS):
            for j in range(self.size):
                self.diagonal[j] = self.priors[k]
            (<Factors>self.borrowed[k]).reset(0, self.diagonal)

    cdef void move_to(self, double y) noexcept nogil:
        """Keep each curve, but put it through this label, and free its intercept again."""
        cdef Py_ssize_t k
        for k in range(FILTERS):
            self.coefs[k * self.size] += y - self.level - self.forecasts[k]
            (<double*>(<LoneFactors>self.borrowed[k]).diagonal)[0] = self.priors[k]

    cdef bint is_stale(self, const Moments* features) noexcept nogil:
        cdef double now, then, move
        cdef Py_ssize_t j
        for j in range(self.inputs):
            now, then = features[j].variance, self.variances[j]
            if now > STALE_VARIANCE * then or then > STALE_VARIANCE * now:
                return True
            move = features[j].mean - self.means[j]
            if move * move > FEATURE_REACH * then:
                return True
        return False

    cdef void map_features(self, const double* x) noexcept nogil:
        cdef double* z = self.features + 1
        cdef double* waves = z + self.inputs
        cdef double angle, amplitude = 1.0 / sqrt(FREQUENCIES)
        cdef Py_ssize_t j
        for j in range(self.inputs):
            z[j] = 0.0
            if self.variances[j] > 0:
                z[j] = (x[j] - self.means[j]) / sqrt(self.inputs * self.variances[j])
        for j in range(FREQUENCIES):
            angle = scalar_dot(self.inputs, self.frequencies + j * self.inputs, z)
            waves[j], waves[FREQUENCIES + j] = amplitude * cos(angle), amplitude * sin(angle)
