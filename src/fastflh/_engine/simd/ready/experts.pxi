# The ready-made models' experts: ridge or logistic regressions, each with a prior of its own.

# Prior variances, in units of the noise's.
cdef const double INTERCEPT_VARIANCE = 10.0, BOLD_VARIANCE = 8.0


cdef inline void write_prior(
    Py_ssize_t size, double* ud, double variance, const Scale* columns
) noexcept nogil:
    """Write one lane's factors after the intercept's. Then U'(1, x) is (1, x - mean)."""
    cdef Py_ssize_t i, j
    for j in range(1, size):
        ud[triangle(j) * LANES] = -columns[j - 1].mean
        for i in range(1, j):
            ud[(triangle(j) + i) * LANES] = 0.0
        ud[(triangle(j) + j) * LANES] = per_variance(variance, columns + j - 1)


@cython.final
cdef class ScaledExperts(Pool):
    """A point is an intercept and the coefficients, in the user's units.

    Scale goes into the prior, and the data are left alone. A newborn starts at the mixture's point.
    With s = lowbit(birth)^-1/2, its score at the features' mean has the variance 10 s. Coefficient
    j has s / var(x_j), so the long-lived move slowly. One slot of each level is bold instead, with
    8 / (d var(x_j)), which suits clean or collinear data.
    """

    cdef Likelihood likelihood
    cdef LaneFactors factors
    cdef ExpertTable strengths, steps
    cdef ExpertTable noise  # or None
    cdef double* unit_row

    def __init__(self, Store store, Likelihood likelihood, inputs, keeps_noise):
        size = inputs + 1
        self.likelihood, self.factors = likelihood, LaneFactors(store, size)
        super().__init__(store, size, None, LARGEST_LOG_ODDS if likelihood.of_classes else None)
        if not inputs:
            self.scores = self.points  # A level is its own score.
        self.strengths, self.steps = new_table(store, None, 1), new_table(store, None, 1)
        self.noise = new_table(store, "noise", 2) if keeps_noise else None
        self.unit_row = store.doubles(size)

    cdef inline double slope_variance(self, int64_t born) noexcept nogil:
        if born & (2 * lowbit(born)):
            return 1.0 / sqrt(<double>lowbit(born))
        return BOLD_VARIANCE / max(self.size - 1, 1)

    cdef inline void start(
        self, Py_ssize_t slot, int64_t born, const double* point, const Scale* columns, double rho
    ) noexcept nogil:
        """Persistent errors make a smooth column look like a cause, so rho tightens the slopes."""
        cdef double variance = (1.0 - rho) * self.slope_variance(born) if self.size > 1 else 0.0
        cdef double* ud = self.factors.table.at(slot)
        self.points.put(slot, point)
        ud[0] = INTERCEPT_VARIANCE / sqrt(<double>lowbit(born))
        with_constant_size(write_prior, self.size, ud, variance, columns)
        if self.noise is not None:
            clear_errors(self.noise, slot, -self.size)

    cdef inline void regress(
        self, const Round* r, const double* row, double trust, const vec* active
    ) noexcept nogil:
        """Update the experts whose entry of `active` is positive. `row` is 1 and then x."""
        cdef vec weight = splat(r.weight * trust), zero = splat(0.0)
        cdef const vec* slopes = r.slopes
        cdef vec* c = self.strengths.data
        cdef vec* steps = self.steps.data
        cdef Py_ssize_t b
        for b in range(r.blocks):
            c[b] = where_less(zero, active[b], weight, zero)
            if self.likelihood.of_classes:
                steps[b] = -c[b] * slopes[b]
                c[b] *= logistic_curvature(vec_abs(slopes[b]), r.scores[b])
            else:
                steps[b] = c[b] * (r.y[0] - r.scores[b])
        self.factors.absorb(r.part, row, c, steps, r.points)
        if self.noise is not None:
            add_errors(
                r.part, splat(r.y[0]), splat(trust), r.scores, steps, <Noise*>self.noise.data
            )

    cdef void fit_row(
        self, const Round* r, const double* row, double carry, const vec* active
    ) noexcept nogil:
        """Do `regress` after `rescale`. `carry` is the part of the error that is known."""
        cdef Py_ssize_t b
        linear_scores(r, row, r.scores)
        for b in range(r.blocks):
            r.scores[b] += splat(carry)
        self.regress(r, row, 1.0, active)

    cdef inline void average(self, const Round* r, double trust, const vec* active) noexcept nogil:
        """Do `regress` without features, in one pass and with no gradients."""
        cdef vec weight = splat(r.weight * trust), zero = splat(0.0), label = splat(r.y[0]), c
        cdef vec* variances = self.factors.table.data
        cdef vec* levels = r.points
        cdef Py_ssize_t b
        for b in range(r.blocks):
            c = where_less(zero, active[b], weight, zero)
            absorb_intercept(variances + b, levels + b, c, c * (label - levels[b]))

    cdef void rescale(
        self, const Round* r, ExpertTable born, Py_ssize_t j, const Scale* column, double centre,
        double slope, double surprise,
    ) noexcept nogil:
        """Replace coefficient j by `slope`, with `surprise` times the prior of its new scale.

        Each score at x_j = centre stays as it was. The old coefficient may have fitted only noise.
        """
        cdef double* point
        cdef double variance
        cdef Py_ssize_t slot
        memset(self.strengths.data, 0, r.blocks * sizeof(vec))
        memset(self.steps.data, 0, r.blocks * sizeof(vec))
        for slot in range(r.live):
            point = self.points.at(slot)
            point[0] += centre * (point[j * LANES] - slope)
            point[j * LANES] = slope
            variance = surprise * self.slope_variance(<int64_t>born.at(slot)[0])
            variance = per_variance(variance, column)
            if self.factors.at(slot, j, j)[0] == 0:
                introduce_column(self.factors, slot, j, centre, variance)
            else:
                self.strengths.at(slot)[0] = 1.0 / variance
        # The prior acts as a row that observes this coefficient alone.
        memset(self.unit_row, 0, r.size * sizeof(double))
        self.unit_row[j] = 1.0
        self.factors.absorb(r.part, self.unit_row, self.strengths.data, self.steps.data, r.points)

    cdef void move_all(self, const Round* r, const vec* point) noexcept nogil:
        cdef Py_ssize_t b
        for b in range(r.blocks):
            memcpy(self.points.block(b), point, r.size * sizeof(vec))
        if self.noise is not None:  # The old coefficients' errors say nothing of the noise.
            memset(self.noise.data, 0, r.blocks * sizeof(Noise))

    cdef inline void shift_all(self, const Round* r, double shift) noexcept nogil:
        cdef Py_ssize_t b
        for b in range(r.blocks):
            r.points[b * r.size] += splat(shift)
