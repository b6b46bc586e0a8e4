# KernelRegressor's nonlinear forecasts: least squares on random Fourier features.

cdef enum:
    FILTERS = 4
    FREQUENCIES = 128

# Each filter's prior variance and forgetting factor: bold and cautious, lasting and adaptive.
FILTER_SETTINGS = ((3000.0, 1.0), (30.0, 1.0), (100.0, 0.998), (3.0, 0.99))
# In units of the distance sqrt(d) of a typical standardised row from the mean.
BANDWIDTHS = (0.5, 0.7, 1.0, 2.0)

cdef const double SETTLING_ROWS = 32.0  # that the scales have seen when the filters start
# A column is standardised afresh when its variance has moved by this factor, or its mean by the
# square root of this many standard deviations.
cdef const double STALE_VARIANCE = 25.0
# A scale that was taken in the midst of a change is checked more strictly after this many rows.
cdef const double FIRST_REVIEW = 256.0, LAST_REVIEW = 640.0
cdef const double LARGEST_Z = 4.0


@cython.final
cdef class FourierFilters:
    """With z the standardised row, clipped, each filter fits y - level to (1, z, cos Wz, sin Wz).

    The features must mean the same from row to row, so a column's scale is fixed until it is stale.
    """

    cdef Py_ssize_t inputs, size
    cdef list filters
    cdef void* borrowed[FILTERS]  # the filters, since a list cannot be indexed without the GIL
    cdef double growths[FILTERS]
    cdef double errors[FILTERS]  # running mean squares
    cdef double* frequencies
    cdef double* means
    cdef double* variances
    cdef double level
    cdef double settled  # rows since the last start; SETTLING_ROWS again whenever a scale is stale
    cdef double largest_z  # state, since a model from version 1 has no limit until it learns

    cdef double* features
    cdef double forecasts[FILTERS]

    def __init__(self, Store store, inputs):
        cdef Py_ssize_t k
        self.inputs, self.size, self.filters = inputs, 1 + inputs + 2 * FREQUENCIES, []
        for k, (prior, forget) in enumerate(FILTER_SETTINGS):
            self.filters.append(Rls(store, f"filter_{k}", self.size, prior))
            self.borrowed[k], self.growths[k] = <void*>self.filters[k], 1.0 / forget
        # RandomState's stream is frozen, so a saved model finds the same frequencies again.
        normals = np.random.RandomState(0).normal(size=(FREQUENCIES, self.inputs))
        scaled = normals / np.resize(BANDWIDTHS, FREQUENCIES)[:, None]
        self.frequencies = store.doubles(scaled.size, scaled.ravel())
        self.means, self.variances = store.doubles(self.inputs), store.doubles(self.inputs)
        self.features = store.doubles(self.size, 1.0)
        store.keep("filter_means", self.means, self.inputs)
        store.keep("filter_variances", self.variances, self.inputs)
        store.keep("filter_errors", self.errors, FILTERS)
        store.keep("filter_level", &self.level)
        store.keep("filter_settled", &self.settled)
        store.keep("filter_largest_z", &self.largest_z)

    cdef void forecast(self, const double* x, double fit, double* out) noexcept nogil:
        """Write each filter's forecast minus the linear fit, or 0 while the scales settle."""
        cdef Py_ssize_t k
        if self.settled < SETTLING_ROWS:
            memset(out, 0, FILTERS * sizeof(double))
            return
        self.map_features(x)
        for k in range(FILTERS):
            self.forecasts[k] = (<Rls>self.borrowed[k]).score(self.features)
            out[k] = self.forecasts[k] + (self.level - fit)

    cdef bint learn(
        self, const Round* r, const Screening* found, double fit, const Scale* columns
    ) noexcept nogil:
        """Learn the row of the last forecast, and return whether the filters have just started."""
        cdef double miss, weight = r.weight * found.trust
        cdef Py_ssize_t k
        if self.settled < SETTLING_ROWS:
            self.settled += 1.0
            if self.settled >= SETTLING_ROWS:
                self.start(fit + found.label_trust * found.residual, columns)
            return self.settled >= SETTLING_ROWS
        if found.restarts:
            self.move_curves(r.y[0])
        else:
            for k in range(FILTERS):
                miss = r.y[0] - self.level - self.forecasts[k]
                self.errors[k] += found.trust * (miss * miss - self.errors[k]) / MOMENTS_MEMORY
                (<Rls>self.borrowed[k]).forget(self.growths[k])
                (<Rls>self.borrowed[k]).absorb(self.features, weight, weight * miss)
        self.settled += 1.0
        if self.standardise(columns, STALE_VARIANCE):
            self.settled = SETTLING_ROWS
        elif self.settled == FIRST_REVIEW or self.settled == LAST_REVIEW:
            self.standardise(columns, 2.0)
        return False

    cdef inline bint are_lost(self, double y, double usual) noexcept nogil:
        """Return whether both lasting filters miss by far, as after learning a fill value."""
        cdef double bold = y - self.level - self.forecasts[0]
        cdef double cautious = y - self.level - self.forecasts[1]
        if self.settled < SETTLING_ROWS:
            return False
        return min(bold * bold, cautious * cautious) > OUTLIER_SQUARE * usual

    cdef void move_curves(self, double y) noexcept nogil:
        """Keep each curve's shape, put it through this label, and free its intercept again."""
        cdef Py_ssize_t k
        self.level = y
        for k in range(FILTERS):
            (<Rls>self.borrowed[k]).coef[0] = splat(0.0)
            (<Rls>self.borrowed[k]).coef[0] = splat(-(<Rls>self.borrowed[k]).score(self.features))
            (<Rls>self.borrowed[k]).factors.at(0, 0, 0)[0] = (<Rls>self.borrowed[k]).priors[0]

    cdef void start(self, double level, const Scale* columns) noexcept nogil:
        cdef Py_ssize_t j, k
        self.level = level
        for j in range(self.inputs):
            self.means[j], self.variances[j] = columns[j].mean, columns[j].variance
        for k in range(FILTERS):
            (<Rls>self.borrowed[k]).reset()
            self.errors[k] = 0.0

    cdef bint standardise(self, const Scale* columns, double factor) noexcept nogil:
        """Renew the scale of each column that is stale, and return whether any was."""
        cdef double now, then, move
        cdef bint any_stale = False
        cdef Py_ssize_t j
        for j in range(self.inputs):
            now, then = columns[j].variance, self.variances[j]
            move = columns[j].mean - self.means[j]
            if max(now, move * move) > factor * then or then > factor * now:
                self.means[j], self.variances[j], any_stale = columns[j].mean, now, True
        if any_stale:
            # If the column matters, the filters that remember longer have fallen behind.
            for j in range(FILTERS - 1):
                if self.errors[j] > self.errors[FILTERS - 1]:
                    (<Rls>self.borrowed[j]).reset_covariance()
        return any_stale

    cdef void map_features(self, const double* x) noexcept nogil:
        cdef double* z = self.features + 1
        cdef double* waves = z + self.inputs
        cdef double angle, amplitude = 1.0 / sqrt(FREQUENCIES)
        cdef Py_ssize_t j
        for j in range(self.inputs):
            z[j] = 0.0
            if self.variances[j] > 0:
                z[j] = clipped((x[j] - self.means[j]) / sqrt(self.variances[j]), self.largest_z)
                z[j] /= sqrt(self.inputs)
        for j in range(FREQUENCIES):
            angle = scalar_dot(self.inputs, self.frequencies + j * self.inputs, z)
            waves[j], waves[FREQUENCIES + j] = amplitude * cos(angle), amplitude * sin(angle)
