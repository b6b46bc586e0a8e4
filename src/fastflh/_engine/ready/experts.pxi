# The ready-made models' experts: ridge or logistic regressions, each with a prior of its own.

# Prior variances, in units of the noise's.
cdef double INTERCEPT_FREEDOM = 10.0, BOLD_FREEDOM = 8.0
# A bold regression's prior spread grows with its lowbit beyond this, up to the given factor.
cdef double WIDENING_LENGTH = 16.0, LARGEST_WIDENING = 1e3


@cython.final
cdef class TwoPerLevel(Schedule):
    """Expert i plays rounds i to i + 4 lowbit(i) - 1, and hands over to expert i + lowbit(i).

    Its successor in the slot has the same lowbit, so a slot stands for one length of memory.
    """

    cdef Py_ssize_t slots[64][2]

    cdef inline Py_ssize_t* slot_of(self, int64_t expert) noexcept nogil:
        cdef int level = trailing_zeros(expert)
        return &self.slots[level][(expert >> level >> 1) & 1]

    cdef Turnover after(self, int64_t t, Py_ssize_t live) noexcept nogil:
        cdef int64_t expiring = t + 1 - 4 * lowbit(t + 1)
        cdef Py_ssize_t* slot = self.slot_of(t + 1)
        if expiring > 0:
            return Turnover(slot[0], self.slot_of(expiring + lowbit(expiring))[0], slot[0])
        slot[0] = live
        return Turnover(NOBODY, NOBODY, live)

    cdef bint grows_after(self, int64_t t) noexcept nogil:
        return t + 1 < 4 * lowbit(t + 1)

    def births(self, t):
        alive = []
        for level in range(t.bit_length()):
            multiples = range(max((t >> level) - 3, 1), (t >> level) + 1)
            alive += [r << level for r in multiples if r % 2]
        return np.array(sorted(alive), np.int64)

    cdef int seat(self, born) except -1:
        for slot, expert in enumerate(born):
            self.slot_of(expert)[0] = slot
        return 0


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

    cdef Screen screen
    cdef LaneFactors factors
    cdef Table birth_weights  # set by the weights; 0 for an expert that is idle or silenced
    cdef Table strengths, steps
    cdef double* row  # 1, and then x
    cdef double* prior
    cdef vec* direction
    cdef int64_t next_birth

    def __init__(self, Store store, Screen screen):
        size = screen.inputs + 1
        self.factors = LaneFactors(store, size)
        super().__init__(store, size, None, LARGEST_LOG_ODDS if screen.is_logistic else None)
        self.screen = screen
        self.strengths, self.steps = store.table(None, 1), store.table(None, 1)
        self.row, self.prior = store.doubles(size, 1.0), store.doubles(size)
        self.direction = store.vectors(size)
        self.next_birth = 1

    cdef void reset(self, Py_ssize_t slot, const double* start) noexcept nogil:
        cdef const Gauge* gauges = self.screen.features
        cdef int64_t length = lowbit(self.next_birth)
        cdef double freedom = 1.0 / sqrt(<double>length)
        cdef double widening = min(max(length / WIDENING_LENGTH, 1.0), LARGEST_WIDENING)
        cdef double* ud = self.factors.table.at(slot)
        cdef Py_ssize_t j
        self.points.put(slot, start)
        if self.screen.restarts:
            self.points.at(slot)[0] += self.screen.shift
        self.prior[0] = INTERCEPT_FREEDOM * freedom
        if self.size > 1 and not self.next_birth & (2 * length):
            freedom = BOLD_FREEDOM / (self.size - 1)
            if not self.screen.is_logistic:
                freedom *= widening * widening
        for j in range(self.size - 1):
            self.prior[j + 1] = freedom / gauges[j].variance if gauges[j].variance > 0 else 0.0
        self.factors.reset(slot, self.prior)
        # With -mean in the first row of U, U'(1, x) is (1, x - mean).
        for j in range(self.size - 1):
            ud[triangle(j + 1) * LANES] = -gauges[j].mean

    cdef int propose(self, Round* r) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(self.size - 1):
            self.row[j + 1] = r.x[j]
        linear_scores(r, self.row, r.scores)
        self.next_birth, self.screen.restarts = r.number + 1, False
        return 0

    cdef int learn(self, Round* r) except -1 nogil:
        self.screen.judge(r.x, r.y[0])
        if self.screen.restarts:
            return 0
        cdef vec weight = splat(r.weight * self.screen.trust), zero = splat(0.0)
        cdef const vec* awake = self.birth_weights.data
        cdef const vec* slopes = r.slopes
        cdef vec* c = self.strengths.data
        cdef vec* steps = self.steps.data
        cdef bint is_logistic = self.screen.is_logistic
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
        return 0
