# Ridge regression and Vovk-Azoury-Warmuth. Both do A += c x x' and w += c (y - w.x) A^-1 x.

cdef class Ridge(SecondOrderPool):
    cdef ExpertTable fits  # w.x, before it is shrunk or clipped

    def __init__(self, Store store, size, reg, clip, lone, forget=1.0):
        super().__init__(store, size, reg, lone, None, clip, forget)
        self.fits = self.scores if clip is None else store.table(None, 1)

    cdef int propose(self, Round* r) except -1 nogil:
        clipped_scores(r, self.fits.data, self.limit)
        return 0

    cdef int learn(self, Round* r) except -1 nogil:
        self.fade(r)
        self.set_steps(r)
        self.absorb(r, r.x, r.points)
        return 0

    @cython.final
    cdef inline void set_steps(self, const Round* r) noexcept nogil:
        cdef Py_ssize_t b
        for b in range(r.blocks):
            self.strengths.data[b] = row_weight(r, b)
            self.steps.data[b] = row_weight(r, b) * (r.y[0] - self.fits.data[b])


@cython.final
cdef class VAW(Ridge):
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
        splat_all(r.size, x, self.direction)
        self.factors.transform(r.blocks, self.direction, self.transformed.data, scores)
        for b in range(r.blocks):
            scores[b] = vec_clip(self.fits.data[b] / (1.0 + scores[b]), -self.limit, self.limit)
        return 0

    cdef int learn(self, Round* r) except -1 nogil:
        self.set_steps(r)
        self.factors.update(
            r.blocks, self.transformed.data, self.strengths.data, self.steps.data, r.points
        )
        return 0
