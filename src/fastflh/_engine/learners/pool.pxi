# A pool is all the experts of one learner.

cdef class Pool:
    cdef readonly Py_ssize_t size  # the coordinates of an expert's point
    cdef ExpertTable points, scores
    cdef double limit  # no score is beyond it
    cdef Domain domain  # or None
    cdef double* origin  # where an expert starts, unless it is warm-started
    cdef bint is_parametric, looks_ahead  # as in Mixer

    def __init__(self, Store store, size, Domain domain=None, limit=None):
        self.points, self.scores = store.table("point", size), store.table(None, 1)
        self.size, self.domain, self.is_parametric = size, domain, True
        self.limit = INFINITY if limit is None else limit
        self.origin = store.doubles(size)
        cdef vec* nearest
        cdef Py_ssize_t j
        if domain is not None:
            nearest = store.vectors(size)
            domain.project(nearest)
            for j in range(self.size):
                self.origin[j] = first_lane(nearest[j])

    cdef void reset(self, Py_ssize_t slot, const double* start) noexcept nogil:
        """Put a new expert in a slot. Idle slots are reset too, so that every lane is valid."""
        self.points.put(slot, start)

    cdef int propose(self, Round* r) except -1 nogil:
        """Write each expert's score for r.x, and change no state."""
        linear_scores(r, r.x, r.scores)
        return 0

    cdef int learn(self, Round* r) except -1 nogil:
        """Update every expert, after `propose` on the same row. If it fails, it changes nothing."""
        return 0

    cdef void foresee(self, const double* rows, Py_ssize_t count) noexcept nogil:
        pass

    cdef int inspect_loaded(self, Py_ssize_t live) except -1:
        """Find whatever follows from a state that has just been loaded."""
        return 0

    cdef double bytes_after(self, const int64_t[:] births, int64_t rounds, int64_t more) except -1:
        """Unless `is_parametric`, return what these experts hold outside the store by then."""
        return 0.0

    cdef int check_room(self, double size, int64_t rounds) except -1:
        """Refuse to hold this many bytes outside the store, as these rounds would need."""
        return 0

    cdef object dual_coef(self, ExpertTable weights, double total):
        """Unless `is_parametric`, return the mixture's coefficient of each row that is kept."""

    cdef object expert_coef(self, Py_ssize_t live):
        return gather(self.points.data, self.size, 0, live)


cdef inline void clipped_scores(Round* r, vec* fits, double limit) noexcept nogil:
    """Write each expert's point.x to `fits`, and make it the score once clipped."""
    linear_scores(r, r.x, fits)
    clip_fits(r, fits, limit)


cdef inline void clip_fits(Round* r, const vec* fits, double limit) noexcept nogil:
    cdef Py_ssize_t b
    if fits != r.scores:
        for b in range(r.part.first, r.part.stop):
            r.scores[b] = vec_clip(fits[b], -limit, limit)


# With forgetting, D may grow to this many times its start, which bounds P where no data excite it.
cdef double MOST_WIND_UP = 1e8


cdef class SecondOrderPool(Pool):
    """A pool whose experts each keep a matrix A, which starts at reg I and may fade."""

    cdef Factors factors
    cdef double* prior  # the diagonal of a newborn's P
    cdef Setting growth  # 1 / forget, or None

    # The next update is A += c a a' and w += step A^-1 a.
    cdef ExpertTable strengths, steps  # c and step

    def __init__(self, Store store, size, reg, lone, Domain domain=None, limit=None, forget=1.0):
        self.factors = LoneFactors(store, size) if lone else LaneFactors(store, size)
        super().__init__(store, size, domain, limit)
        self.prior = store.doubles(size, 1.0 / reg)
        self.strengths, self.steps = store.table(None, 1), store.table(None, 1)
        if forget != 1.0 if type(forget) is float else np.any(np.not_equal(forget, 1.0)):
            self.growth = Setting(store, np.divide(1.0, forget))
        if domain is not None:
            domain.allow_matrix_norms(store)

    cdef void reset(self, Py_ssize_t slot, const double* start) noexcept nogil:
        self.points.put(slot, start)
        self.factors.reset(slot, self.prior)

    @cython.final
    cdef inline void fade(self, const Round* r) noexcept nogil:
        cdef Py_ssize_t b
        if self.growth is not None:
            for b in range(r.part.first, r.part.stop):
                self.factors.forget(b, self.growth.block(b), self.ceiling())

    @cython.final
    cdef inline double ceiling(self) noexcept nogil:
        return MOST_WIND_UP * self.prior[0]

    @cython.final
    cdef inline void project(self, const Round* r) noexcept nogil:
        cdef Py_ssize_t b
        if self.domain is not None:
            for b in range(r.part.first, r.part.stop):
                self.domain.project_in_norm(self.points.block(b), self.factors, b)

    @cython.final
    cdef inline void absorb(self, const Round* r, const double* a, vec* w) noexcept nogil:
        """Update every expert along one direction, by the strengths and steps that are set."""
        self.factors.absorb(r.part, a, self.strengths.data, self.steps.data, w)
