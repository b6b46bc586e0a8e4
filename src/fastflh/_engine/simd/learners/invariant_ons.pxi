# Invariant ONS. With g = slope x, the projection on |w.x| <= bound and the Newton step both move
# u along k = A^-1 x, so one update of A serves both. In terms of the updated A,
#
#     u -= ((u.x - score) / (k.x) + c slope) k.

@cython.final
cdef class InvariantONS(SecondOrderPool):
    """The form with reg > 0."""

    cdef ExpertTable transformed, leverages
    cdef double curvature

    def __init__(self, Store store, size, bound, curvature, reg, lone):
        super().__init__(store, size, reg, lone, None, bound)
        self.fits, self.leverages = new_table(store, None, 1), new_table(store, None, 1)
        self.transformed = new_table(store, None, size)
        self.curvature, self.can_replay = curvature, True

    cdef int learn(self, Round* r) except -1 nogil:
        cdef Py_ssize_t b
        cdef vec weighted, c, excess
        self.factors.transform(r.part, r.x, self.transformed.data, self.leverages.data)
        for b in range(r.part.first, r.part.stop):
            weighted = row_weight(r, b) * r.slopes[b]
            c = self.curvature * weighted * r.slopes[b]
            excess = r.fits[b] - r.scores[b]
            r.strengths[b] = c
            r.steps[b] = -excess * (reciprocal_or_zero(self.leverages.data[b]) + c) - weighted
        self.factors.update(r.part, self.transformed.data, r.strengths, r.steps, r.points)
        return 0


cdef inline vec reciprocal_or_zero(vec value) noexcept nogil:
    return zero_where_less(value, splat(1e-280), splat(1.0) / value)


# A column counts as new only if this share of its largest magnitude is left to explain.
cdef double RANK_TOLERANCE = 1e-10
# A smaller c counts as 0. Along a new column the gain is 1 / (c x), which would overflow.
cdef double LEAST_STRENGTH = 1e-150


@cython.final
cdef class UnregularisedONS(Pool):
    """The form with reg = 0, where A is singular until the gradients span the space.

    A pseudo-inverse is not invariant in floating point. So A is kept as R'DR, with R unit upper
    triangular, and updated from D = 0 by Gentleman's square-root-free rotations. A row of R whose
    pivot D_j is still 0 is all zeros: column j depends on those before it.
    """

    cdef ExpertTable factors  # row j is D_j, then the entries of R right of the diagonal
    cdef ExpertTable magnitudes  # the largest |x_j| that each expert has seen
    cdef ExpertTable residuals  # z = R^-T x, with negligible entries of dependent columns set to 0
    cdef vec* remainder
    cdef vec* gain
    cdef double curvature

    def __init__(self, Store store, size, bound, curvature):
        self.factors = new_table(store, "factors", size * (size + 1) // 2)
        super().__init__(store, size, None, bound)
        self.magnitudes = new_table(store, "magnitude", size)
        self.residuals, self.fits = new_table(store, None, size), new_table(store, None, 1)
        self.remainder, self.gain = new_vectors(store, size), new_vectors(store, size)
        self.curvature, self.can_replay = curvature, True

    cdef void reset(self, Py_ssize_t slot, const double* start) noexcept nogil:
        self.points.fill(slot, 0.0)
        self.factors.fill(slot, 0.0)
        self.magnitudes.fill(slot, 0.0)

    cdef int propose(self, Round* r) except -1 nogil:
        cdef Py_ssize_t b
        cdef vec novelty
        Pool.propose(self, r)
        for b in range(r.part.first, r.part.stop):
            novelty = vec_with_constant_size(
                eliminate, r.size, self.factors.block(b), self.magnitudes.block(b), r.x,
                self.residuals.block(b),
            )
            r.scores[b] = zero_where_less(splat(0.0), novelty, r.scores[b])
        return 0

    cdef int learn(self, Round* r) except -1 nogil:
        cdef Py_ssize_t b, j
        cdef vec* magnitudes
        cdef vec* u
        cdef vec weighted, c, leverage, step
        for b in range(r.part.first, r.part.stop):
            weighted = row_weight(r, b) * r.slopes[b]
            c = self.curvature * weighted * r.slopes[b]
            leverage = vec_with_constant_size(
                rotate, r.size, self.factors.block(b), r.x, self.residuals.block(b),
                zero_where_less(c, splat(LEAST_STRENGTH), c), self.remainder, self.gain,
            )
            step = (r.fits[b] - r.scores[b]) * reciprocal_or_zero(leverage) + weighted
            u, magnitudes = self.points.block(b), self.magnitudes.block(b)
            for j in range(r.size):
                u[j] -= step * self.gain[j]
                magnitudes[j] = vec_max(magnitudes[j], splat(fabs(r.x[j])))
        return 0


cdef inline vec eliminate(
    Py_ssize_t size, const vec* row, const vec* magnitudes, const double* x, own_vecs z
) noexcept nogil:
    """Write z = R^-T x. Return a positive number in the lanes where x leaves the span of A."""
    cdef vec zero = splat(0.0), novelty = splat(0.0)
    cdef vec least, left
    cdef Py_ssize_t j, k
    splat_all(size, x, z)
    for j in range(size):
        left = z[j]
        for k in range(j + 1, size):
            z[k] -= left * row[k - j]
        least = RANK_TOLERANCE * vec_max(magnitudes[j], splat(fabs(x[j])))
        z[j] = zero_where_less(vec_abs(left), zero_where_less(zero, row[0], least), left)
        novelty += zero_where_less(zero, row[0], vec_abs(z[j]))
        row += size - j
    return novelty


cdef inline vec rotate(
    Py_ssize_t size, own_vecs row, const double* x, const vec* z, vec c,
    own_vecs remainder, own_vecs gain
) noexcept nogil:
    """A += c x x'. Then write gain = A^-1 x, and return gain.x.

    If x leaves the span but c is 0, A has no inverse along x, and the gain is 0.
    """
    cdef vec zero = splat(0.0), one = splat(1.0), unused = splat(1.0), leverage = splat(0.0)
    cdef vec solvable = splat(1.0)
    cdef vec share, pivot, inverse, cosine, sine, entry, unexplained
    cdef Py_ssize_t j, k
    splat_all(size, x, remainder)
    for j in range(size):
        share = unused * z[j]
        pivot = row[0] + c * share * z[j]
        inverse = reciprocal_or_zero(pivot)
        cosine = where_less(zero, inverse, row[0] * inverse, one)
        unexplained = zero_where_less(zero, inverse, vec_abs(share))
        solvable = zero_where_less(zero, unexplained, solvable)
        row[0] = where_less(zero, inverse, pivot, zero)
        gain[j] = share * inverse
        leverage += share * gain[j]
        unused *= cosine
        sine = c * gain[j]
        for k in range(j + 1, size):
            entry = row[k - j]
            row[k - j] = cosine * entry + sine * remainder[k]
            remainder[k] -= z[j] * entry
        row += size - j
    for j in range(size - 1, -1, -1):
        row -= size - j
        entry = solvable * gain[j]
        for k in range(size - 1, j, -1):
            entry -= row[k - j] * gain[k]
        gain[j] = entry
    return leverage
