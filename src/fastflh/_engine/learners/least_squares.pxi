# Ridge regression and Vovk-Azoury-Warmuth. Both do A += c x x' and w += c (y - w.x) A^-1 x.

cdef class Ridge(SecondOrderPool):
    cdef Table fits  # w.x, before it is shrunk or clipped

    def __init__(self, Store store, size, reg, clip, lone, forget=1.0):
        super().__init__(store, size, reg, lone, None, clip, forget)
        self.fits = store.table(None, 1)

    cdef int propose(self, Round* r) except -1 nogil:
        clipped_scores(r, self.fits.data, self.limit)
        return 0

    cdef int learn(self, Round* r) except -1 nogil:
        cdef Py_ssize_t b
        cdef vec c
        splat_all(r.size, r.x, self.direction)
        for b in range(r.blocks):
            c = row_weight(r, b)
            self.fade(b)
            self.factors.absorb(
                b, self.direction, c, c * (r.y[0] - self.fits.data[b]), self.points.block(b)
            )
        return 0


@cython.final
cdef class VAW(Ridge):
    """It predicts w.x / (1 + x'Px). With a feature map in front of it, it is PKAWV."""

    cdef FeatureMap features
    cdef Table transformed  # U'x, which `learn` needs again

    def __init__(self, Store store, size, reg, clip, lone, FeatureMap features=None):
        super().__init__(store, size, reg, clip, lone)
        self.features = features
        self.transformed = store.table(None, size)

    cdef int propose(self, Round* r) except -1 nogil:
        cdef const double* x = r.x if self.features is None else self.features.apply(r.x)
        cdef Py_ssize_t b
        cdef vec leverage
        linear_scores(r, x, self.fits.data)
        splat_all(r.size, x, self.direction)
        for b in range(r.blocks):
            leverage = self.factors.transform(b, self.direction, self.transformed.block(b))
            r.scores[b] = vec_clip(self.fits.data[b] / (1.0 + leverage), -self.limit, self.limit)
        return 0

    cdef int learn(self, Round* r) except -1 nogil:
        cdef Py_ssize_t b
        cdef vec c
        for b in range(r.blocks):
            c = row_weight(r, b)
            self.factors.update(
                b, self.transformed.block(b), c, c * (r.y[0] - self.fits.data[b]),
                self.points.block(b),
            )
        return 0
