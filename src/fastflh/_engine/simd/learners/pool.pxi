# A pool is all the experts of one learner.

cdef class Pool:
    cdef readonly Py_ssize_t size  # the coordinates of an expert's point
    cdef ExpertTable points, fits, scores  # The last two are one, unless a subclass parts them.
    cdef double limit  # no score is beyond it
    cdef Domain domain  # or None
    cdef double* origin  # where an expert starts, unless it is warm-started
    cdef bint is_parametric, looks_ahead  # as in Mixer
    cdef bint can_replay  # whether no row can fail or call Python, so that it can be learned later

    def __init__(self, Store store, size, Domain domain=None, limit=None):
        self.points, self.scores = new_table(store, "point", size), new_table(store, None, 1)
        self.size, self.domain, self.fits, self.is_parametric = size, domain, self.scores, True
        self.limit = INFINITY if limit is None else limit
        self.origin = store.doubles(size)
        cdef vec* nearest
        if domain is not None:
            nearest = new_vectors(store, size)
            domain.project(nearest)
            first_lanes(size, nearest, self.origin)

    cdef void lend(self, Round* r) noexcept:
        """Point the round at the tables, which move when the store grows."""
        r.points, r.fits, r.scores = self.points.data, self.fits.data, self.scores.data

    cdef void reset(self, Py_ssize_t slot, const double* start) noexcept nogil:
        """Put a new expert in a slot. Idle slots are reset too, so that every lane is valid."""
        self.points.put(slot, start)

    cdef int propose(self, Round* r) except -1 nogil:
        """Write each expert's score for r.x, and change no state."""
        linear_scores(r, r.x, r.fits)
        clip_fits(r, self.limit)
        return 0

    cdef int learn(self, Round* r) except -1 nogil:
        """Update every expert, after `propose` on the same row. If it fails, it changes nothing."""
        return 0

    cdef void foresee(self, const double* rows, Py_ssize_t count) noexcept nogil:
        pass

    cdef int inspect_loaded(self, Py_ssize_t live) except -1:
        """Find whatever follows from a state that has just been loaded."""
        return 0

    cdef double bytes_after(self, births, int64_t rounds, int64_t more) except -1:
        """Unless `is_parametric`, return what these experts hold outside the store by then."""
        return 0.0

    cdef int check_room(self, double size, int64_t rounds) except -1:
        """Refuse to hold this many bytes outside the store, as these rounds would need."""
        return 0

    cdef object dual_coef(self, shares):
        """Unless `is_parametric`, return the mixture's coefficient of each row that is kept."""

    cdef object expert_coef(self, Py_ssize_t live):
        return gather(self.points.data, self.size, LANES, Span(0, live))


cdef inline void clip_fits(Round* r, double limit) noexcept nogil:
    cdef Py_ssize_t b
    if r.fits != r.scores:
        for b in range(r.part.first, r.part.stop):
            r.scores[b] = vec_clip(r.fits[b], -limit, limit) if limit < INFINITY else r.fits[b]


# With forgetting, D may grow to this many times its start, which bounds P where no data excite it.
cdef double MOST_WIND_UP = 1e8


cdef class SecondOrderPool(Pool):
    """A pool whose experts each keep a matrix A, which starts at reg I and may fade."""

    cdef Factors factors
    cdef double* prior  # the diagonal of a newborn's P
    cdef Setting growth  # 1 / forget, or None
    cdef ExpertTable strengths, steps

    def __init__(
        self, Store store, size, reg, lone, Domain domain=None, limit=None, forget=1.0, nested=False
    ):
        form = NestedFactors if nested else LoneFactors if lone else LaneFactors
        self.factors = form(store, size)
        super().__init__(store, size, domain, limit)
        self.prior = store.doubles(size, 1.0 / reg)
        self.strengths, self.steps = new_table(store, None, 1), new_table(store, None, 1)
        if forget != 1.0 if type(forget) is float else np.any(np.not_equal(forget, 1.0)):
            self.growth = Setting(store, np.divide(1.0, forget))
        if domain is not None:
            domain.allow_matrix_norms(store)

    cdef void lend(self, Round* r) noexcept:
        Pool.lend(self, r)
        r.strengths, r.steps = self.strengths.data, self.steps.data

    cdef void reset(self, Py_ssize_t slot, const double* start) noexcept nogil:
        self.points.put(slot, start)
        self.factors.reset(slot, self.prior)

    @cython.final
    cdef inline void reset_sized(
        self, Py_ssize_t size, Py_ssize_t slot, const double* start
    ) noexcept nogil:
        """Do `reset` among experts in lanes, for a caller that has the size as a constant."""
        put_lane(self.points.data, size, slot, start)
        reset_lane(size, (<LaneFactors>self.factors).table.data, slot, self.prior)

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
    cdef inline void absorb(
        self, const Round* r, const double* a, vec* w, int fusion
    ) noexcept nogil:
        """Update every expert along one direction, by the strengths and steps that are set."""
        if fusion & LONE:
            (<LoneFactors>self.factors).absorb_sized(r.size, a, r.strengths, r.steps, w)
        elif fusion:
            (<LaneFactors>self.factors).absorb_sized(r.size, r.part, a, r.strengths, r.steps, w)
        else:
            self.factors.absorb(r.part, a, r.strengths, r.steps, w)
