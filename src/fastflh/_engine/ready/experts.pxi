# The ready-made models' experts: ridge or logistic regressions, each with a prior of its own.

# Prior variances, in units of the noise's.
cdef double INTERCEPT_VARIANCE = 10.0, BOLD_VARIANCE = 8.0
# A bold regression's prior spread grows with its lowbit beyond this, up to the given factor.
cdef double WIDENING_LENGTH = 16.0, LARGEST_WIDENING = 1e3


@cython.final
cdef class ScaledExperts(Pool):
    """A point is an intercept and the coefficients, in the user's units.

    Scale goes into the prior, and the data are left alone. A newborn starts at the mixture's point.
    With s = lowbit(birth)^-1/2, its score at the features' mean has the variance 10 s. Coefficient
    j has s / var(x_j), so the long-lived move slowly. One slot of each level is bold instead, with
    8 / (d var(x_j)), which suits clean or collinear data. For real labels a bold prior widens with
    the lifetime. Otherwise no expert could move along a small difference between columns, such as
    ask - bid, and a mistake made there in the first rows would be handed down for ever.
    """

    cdef bint is_logistic
    cdef LaneFactors factors
    cdef ExpertTable strengths, steps
    cdef double* row  # 1, and then x
    cdef double* prior
    cdef vec* direction

    def __init__(self, Store store, is_logistic, inputs):
        size = inputs + 1
        self.is_logistic, self.factors = is_logistic, LaneFactors(store, size)
        super().__init__(store, size, None, LARGEST_LOG_ODDS if is_logistic else None)
        self.strengths, self.steps = store.table(None, 1), store.table(None, 1)
        self.row, self.prior = store.doubles(size, 1.0), store.doubles(size)
        self.direction = store.vectors(size)

    cdef inline void start(
        self, Py_ssize_t slot, int64_t born, const double* point, const Moments* features
    ) noexcept nogil:
        cdef int64_t length = lowbit(born)
        cdef double variance = 1.0 / sqrt(<double>length)
        cdef double widening = min(max(length / WIDENING_LENGTH, 1.0), LARGEST_WIDENING)
        cdef double* ud = self.factors.table.at(slot)
        cdef Py_ssize_t j
        self.points.put(slot, point)
        self.prior[0] = INTERCEPT_VARIANCE * variance
        if self.size > 1 and not born & (2 * length):
            variance = BOLD_VARIANCE / (self.size - 1)
            if not self.is_logistic:
                variance *= widening * widening
        for j in range(self.size - 1):
            self.prior[j + 1] = variance / features[j].variance if features[j].variance else 0.0
        self.factors.reset(slot, self.prior)
        # With -mean in the first row of U, U'(1, x) is (1, x - mean).
        for j in range(self.size - 1):
            ud[triangle(j + 1) * LANES] = -features[j].mean

    cdef int propose(self, Round* r) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(self.size - 1):
            self.row[j + 1] = r.x[j]
        linear_scores(r, self.row, r.scores)
        return 0

    cdef inline void regress(self, const Round* r, double trust, const vec* awake) noexcept nogil:
        """Update the experts whose entry of `awake` is positive."""
        cdef vec weight = splat(r.weight * trust), zero = splat(0.0)
        cdef const vec* slopes = r.slopes
        cdef vec* c = self.strengths.data
        cdef vec* steps = self.steps.data
        cdef bint is_logistic = self.is_logistic
        cdef Py_ssize_t b
        for b in range(r.blocks):
            c[b] = where_less(zero, awake[b], weight, zero)
            if is_logistic:
                steps[b] = -c[b] * slopes[b]
                c[b] *= logistic_curvature(vec_abs(slopes[b]))
            else:
                steps[b] = -0.5 * c[b] * slopes[b]
        splat_all(r.size, self.row, self.direction)
        self.factors.absorb_blocks(0, r.blocks, self.direction, c, steps, r.points)
