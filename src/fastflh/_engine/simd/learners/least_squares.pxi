# Ridge regression and Vovk-Azoury-Warmuth. Both do A += c x x' and w += c (y - w.x) A^-1 x.

cdef inline void least_squares_steps(
    int count, Py_ssize_t first, vec weight, vec label, const vec* fits, own_vecs strengths,
    own_vecs steps
) noexcept nogil:
    cdef int k
    for k in range(count):
        strengths[first + k], steps[first + k] = weight, weight * (label - fits[first + k])


cdef inline void set_least_squares_steps(const Round* r) noexcept nogil:
    cdef const vec* fits = r.fits
    cdef vec* strengths = r.strengths
    cdef vec* steps = r.steps
    cdef vec weight = splat(r.weight), label = splat(r.y[0])
    in_groups(least_squares_steps, r.part, weight, label, fits, strengths, steps)
    spare_idle_lanes(r, strengths)
    spare_idle_lanes(r, steps)


cdef class LeastSquaresPool(SecondOrderPool):
    cdef ExpertTable noise
    cdef double forget

    def __init__(self, Store store, size, reg, clip, lone, nested, forget=1.0):
        super().__init__(store, size, reg, lone, None, clip, forget, nested)
        self.can_replay = not nested  # A young expert needs the columns of all older ones.
        self.noise, self.forget = new_table(store, "noise", 2), forget

    cdef void reset(self, Py_ssize_t slot, const double* start) noexcept nogil:
        SecondOrderPool.reset(self, slot, start)
        clear_errors(self.noise, slot, -self.size)

    @cython.final
    cdef inline void learn_noise(self, const Round* r) noexcept nogil:
        if self.growth is not None:
            fade_errors(r.part, splat(self.forget), <Noise*>self.noise.data)
        add_errors(r.part, splat(r.y[0]), splat(1.0), r.fits, r.steps, <Noise*>self.noise.data)


@cython.final
cdef class Ridge(LeastSquaresPool):
    def __init__(self, Store store, size, reg, clip, lone, nested, forget):
        super().__init__(store, size, reg, clip, lone, nested, forget)
        self.fits = self.scores if clip is None else new_table(store, None, 1)

    cdef int learn(self, Round* r) except -1 nogil:
        self.fade(r)
        set_least_squares_steps(r)
        self.absorb(r, r.x, r.points, UNFUSED)
        self.learn_noise(r)
        return 0


@cython.final
cdef class VAW(LeastSquaresPool):
    """From the start s it predicts s.x + (w - s).x / (1 + x'Px). With features it is PKAWV."""

    cdef FeatureMap features
    cdef ExpertTable transformed  # U'x, which `learn` needs again
    cdef ExpertTable starts  # or None, if all are 0

    def __init__(self, Store store, size, reg, clip, lone, nested, warm, FeatureMap features=None):
        super().__init__(store, size, reg, clip, lone, nested)
        self.features, self.can_replay = features, self.can_replay and features is None
        self.fits = new_table(store, None, 1)
        self.transformed = new_table(store, None, 1 if nested else size)
        self.starts = new_table(store, "start", size) if warm else None

    cdef void reset(self, Py_ssize_t slot, const double* start) noexcept nogil:
        LeastSquaresPool.reset(self, slot, start)
        if self.starts is not None:
            self.starts.put(slot, start)

    cdef int propose(self, Round* r) except -1 nogil:
        cdef const double* x = r.x if self.features is None else self.features.apply(r.x)
        cdef vec* priors = r.steps  # s.x, in a table that is free until `learn`
        cdef vec prior = splat(0.0), score
        cdef Py_ssize_t b
        linear_scores(r, x, r.fits)
        if self.starts is not None:
            scores_of(r.part, r.size, self.starts.data, x, priors)
        self.factors.transform(r.part, x, self.transformed.data, r.scores)
        for b in range(r.part.first, r.part.stop):
            if self.starts is not None:
                prior = priors[b]
            score = prior + (r.fits[b] - prior) / (1.0 + r.scores[b])
            r.scores[b] = vec_clip(score, -self.limit, self.limit)
        return 0

    cdef int learn(self, Round* r) except -1 nogil:
        set_least_squares_steps(r)
        self.factors.update(r.part, self.transformed.data, r.strengths, r.steps, r.points)
        self.learn_noise(r)
        return 0
