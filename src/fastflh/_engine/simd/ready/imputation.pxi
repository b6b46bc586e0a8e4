# Filling a row's missing features from its other columns and from the row before.

cdef const double IMPUTATION_FORGET = 0.9995


@cython.final
cdef class Imputing(Wrapper):
    """Fills holes with their Gaussian conditional mean, as soon as a row comes.

    With z = (1, the row before, this row) and P the inverse of the sum of z z' so far, that mean
    is the filling that minimises z'Pz. P starts from one row's worth of each column's variance.
    P learns clipped values. Beside an outlier, a hole keeps its column's last value.
    """

    cdef FeatureScales scales
    cdef Rls moments  # only its P is used
    cdef double* variances  # of the columns, before the last row
    cdef double* z
    cdef double* filled
    cdef Py_ssize_t* holes
    cdef vec* system
    cdef vec* steps
    cdef vec* work
    cdef double* loadings  # the rows of U for the holes

    def __init__(self, Predictor inner):
        d = <object>inner.shape.inputs
        super().__init__(inner, d)  # Its record is the filled row.
        self.scales = FeatureScales(self.store, "filling", d)
        self.moments = Rls(self.store, "filling", 2 * d + 1, FLAT_PRIOR)
        self.z, self.filled = self.store.doubles(2 * d + 1, 1.0), self.store.doubles(d)
        self.holes, self.loadings = <Py_ssize_t*>self.store.doubles(d), self.store.doubles(d * d)
        self.system = new_vectors(self.store, d * (d + 1) // 2)
        self.steps, self.work = new_vectors(self.store, d), new_vectors(self.store, 2 * d)
        self.variances = self.store.doubles(d)
        self.store.keep("last_filled", self.z + 1, d)

    cdef int forecast(self, const double* x) except -1 nogil:
        return self.inner.forecast(self.fill(x))

    cdef double variance_at(self, const double* x) noexcept nogil:
        return self.inner.variance_at(self.fill(x))

    cdef int step(self, const Row* row, double* prediction, double* loss) except -1 nogil:
        cdef Row whole = row[0]
        whole.x = self.fill(row.x)
        self.inner.step(&whole, prediction, loss)
        if row.weight > 0:
            self.observe(whole.x, row.x)
        return 0

    cdef int issue(
        self, const Row* row, double* record, double* prediction, double* loss
    ) except -1 nogil:
        cdef Row whole = row[0]
        whole.x = self.fill(row.x)
        copy_few(self.shape.inputs, whole.x, record + self.inner.record_size)
        return self.inner.issue(&whole, record, prediction, loss)

    cdef void advance(self, const Row* row, const double* record) noexcept nogil:
        self.inner.advance(row, record)
        if row.weight > 0:
            self.observe(record + self.inner.record_size, row.x)

    cdef int resolve(self, const Row* row) except -1 nogil:
        cdef Row whole = row[0]
        whole.x = row.record + self.inner.record_size
        return self.inner.resolve(&whole)

    cdef const double* fill(self, const double* x) noexcept nogil:
        cdef Py_ssize_t j, count = 0, d = self.shape.inputs
        cdef const Scale* columns = self.scales.columns
        for j in range(d):
            self.filled[j] = x[j]
            if isnan(x[j]):
                self.filled[j] = columns[j].last
                if columns[j].variance > 0:
                    self.holes[count] = j
                    count += 1
        if count:
            self.solve(count)
        return self.filled

    cdef void solve(self, Py_ssize_t count) noexcept nogil:
        """Take one Newton step on z'Pz, which is exact, from each hole's last value."""
        cdef Py_ssize_t a, b, j, k, d = self.shape.inputs
        cdef const double* f = <double*>self.moments.transformed + d + 1
        cdef const double* pivots = <double*>self.moments.factors.diagonal + d + 1
        cdef double* loading
        cdef double total
        self.scales.bound(self.filled)
        if self.scales.any_far:
            return
        memcpy(self.z + d + 1, self.filled, d * sizeof(double))
        self.moments.leverage(self.z)
        # z'Pz is the sum of D_k f_k^2, with f = U'z, and this row's columns move only the last d.
        for a in range(count):
            j, loading, total = self.holes[a], self.loadings + a * d, 0.0
            for k in range(j, d):
                loading[k] = self.moments.factors.entry(d + 1 + j, d + 1 + k)[0]
                total -= pivots[k] * loading[k] * f[k]
            self.steps[a] = splat(total)
            for b in range(a + 1):
                total = 0.0
                for k in range(j, d):
                    total += pivots[k] * loading[k] * self.loadings[b * d + k]
                self.system[triangle(a) + b] = splat(total)
        ldl_factor(self.system, count, self.work)
        ldl_solve(self.system, count, self.steps)
        for a in range(count):
            j = self.holes[a]
            total = self.z[d + 1 + j] + first_lane(self.steps[a]) - self.scales.columns[j].mean
            if not isnan(total):
                total = clipped(total, sqrt(CLIP_SQUARE * self.scales.columns[j].variance))
                self.filled[j] = clipped(self.scales.columns[j].mean + total, LARGEST_INPUT)

    cdef void observe(self, const double* x, const double* given) noexcept nogil:
        cdef Py_ssize_t j, d = self.shape.inputs
        cdef double* row = self.z + d + 1
        cdef bint is_first = self.scales.clock[0] == 0
        self.scales.bound(x)
        for j in range(d):
            if self.scales.has_new_scale(j):
                self.scales.rescale(j)
                self.start_column(j, self.scales.columns[j].mean)
        memcpy(row, x if is_first else self.scales.bounded + 1, d * sizeof(double))
        for j in range(d):
            self.variances[j] = self.scales.columns[j].variance
            if isnan(given[j]) and not is_first:  # A filling says nothing of its column's scale.
                self.scales.raw[j + 1] = self.scales.bounded[j + 1] = self.scales.columns[j].last
        self.scales.learn()
        for j in range(d):
            if LARGEST_MISS * self.scales.columns[j].variance < self.variances[j]:
                self.start_column(j, self.scales.columns[j].mean)
            self.moments.priors[1 + j] = per_variance(1.0, self.scales.columns + j)
            self.moments.priors[d + 1 + j] = self.moments.priors[1 + j]
        self.moments.forget(1.0 / IMPUTATION_FORGET)
        self.moments.absorb(self.z, 1.0, 0.0)
        memcpy(self.z + 1, row, d * sizeof(double))

    cdef void start_column(self, Py_ssize_t j, double mean) noexcept nogil:
        """Forget how a column was related to the others at its old scale."""
        cdef Py_ssize_t half, k, at, d = self.shape.inputs
        cdef const Scale* column = self.scales.columns + j
        cdef double* loading
        for half in range(2):
            at = 1 + j + half * d
            for k in range(at + 1, 2 * d + 1):
                loading = self.moments.factors.entry(at, k)
                self.moments.factors.entry(0, k)[0] += self.z[1 + j] * loading[0]
                loading[0] = 0.0
            introduce_column(self.moments.factors, 0, at, mean, per_variance(1.0, column))
        self.z[1 + j] = mean
