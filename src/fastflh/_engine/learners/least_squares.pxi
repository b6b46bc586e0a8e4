# Ridge regression and Vovk-Azoury-Warmuth. Both do A += c x x' and w += c (y - w.x) A^-1 x.

cdef inline void least_squares_steps(
    int count, Py_ssize_t first, vec weight, vec label, const vec* fits, own_vecs strengths,
    own_vecs steps
) noexcept nogil:
    cdef int k
    for k in range(count):
        strengths[first + k], steps[first + k] = weight, weight * (label - fits[first + k])


cdef inline void set_least_squares_steps(
    const Round* r, const vec* fits, vec* strengths, vec* steps
) noexcept nogil:
    cdef vec weight = splat(r.weight), label = splat(r.y[0])
    in_groups(least_squares_steps, r.part, weight, label, fits, strengths, steps)
    spare_idle_lanes(r, strengths)
    spare_idle_lanes(r, steps)


cdef class LeastSquares(SecondOrderPool):
    cdef ExpertTable fits  # w.x, before it is shrunk or clipped

    def __init__(self, Store store, size, reg, clip, lone, forget=1.0):
        super().__init__(store, size, reg, lone, None, clip, forget)
        self.fits = self.scores if clip is None else store.table(None, 1)


@cython.final
cdef class Ridge(LeastSquares):
    cdef int propose(self, Round* r) except -1 nogil:
        clipped_scores(r, self.fits.data, self.limit)
        return 0

    cdef int learn(self, Round* r) except -1 nogil:
        self.fade(r)
        set_least_squares_steps(r, self.fits.data, self.strengths.data, self.steps.data)
        self.absorb(r, r.x, r.points)
        return 0


@cython.final
cdef class VAW(LeastSquares):
    """It predicts w.x / (1 + x'Px). With a feature map in front of it, it is PKAWV."""

    cdef FeatureMap features
    cdef ExpertTable transformed  # U'x, which `learn` needs again

    def __init__(self, Store store, size, reg, clip, lone, FeatureMap features=None):
        super().__init__(store, size, reg, clip, lone)
        self.features = features
        self.fits, self.transformed = store.table(None, 1), store.table(None, size)

    cdef int propose(self, Round* r) except -1 nogil:
        cdef const double* x = r.x if self.features is None else self.features.apply(r.x)
        cdef vec* scores = r.scores
        cdef Py_ssize_t b
        linear_scores(r, x, self.fits.data)
        self.factors.transform(r.part, x, self.transformed.data, scores)
        for b in range(r.part.first, r.part.stop):
            scores[b] = vec_clip(self.fits.data[b] / (1.0 + scores[b]), -self.limit, self.limit)
        return 0

    cdef int learn(self, Round* r) except -1 nogil:
        set_least_squares_steps(r, self.fits.data, self.strengths.data, self.steps.data)
        self.factors.update(
            r.part, self.transformed.data, self.strengths.data, self.steps.data, r.points
        )
        return 0
