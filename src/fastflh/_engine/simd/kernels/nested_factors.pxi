# The factors of all FLH's least-squares experts, in O(d) time and memory for each.
#
# Neighbouring experts differ by one row, so P_i = P_(i-1) + D_i u_i u_i'. Append the columns u_i to
# the oldest expert's U D U'. Bierman's update, as in factors.pxi, then updates every P_i on its
# way, and after column i its k is P_i a for the old P_i.

@cython.final
cdef class NestedFactors(Factors):
    """The experts must fill the slots in order, and all have the same `c`. Idle ones have D = 0."""

    cdef LoneFactors oldest
    cdef RowTable columns
    cdef ExpertTable scales, products  # D, and u.a
    cdef vec* direction  # a
    cdef double prior  # a newborn's P is this times I
    cdef double newborn_scale  # its D for u = a, or 0 if its neighbour has learned nothing

    def __init__(self, Store store, size):
        self.oldest, self.size = LoneFactors(store, size), size
        self.columns = RowTable(store, "link", 1, size)
        self.scales, self.products = new_table(store, "link_scale", 1), new_table(store, None, 1)
        self.direction, self.work = new_vectors(store, size), new_vectors(store, size)

    cdef void reset(self, Py_ssize_t slot, const double* diagonal) noexcept nogil:
        self.oldest.reset(slot, diagonal)
        if self.newborn_scale > 0:
            memcpy(self.columns.rows(slot), self.direction, self.columns.tiles * sizeof(vec))
        self.scales.set(slot, self.newborn_scale)
        self.prior, self.newborn_scale = diagonal[0], 0.0

    cdef void transform(self, Span part, const double* a, vec* f, vec* out) noexcept nogil:
        """It keeps f itself. `out` may be NULL."""
        cdef vec* rows[LANES]
        cdef vec product, growth, leverage
        cdef Py_ssize_t b, i
        self.oldest.transform(part, a, self.work, &leverage)
        load_row(self.size, a, self.direction)
        for b in range(part.stop):
            for i in range(LANES):
                rows[i] = self.columns.rows(b * LANES + i)
            product = self.products.data[b] = row_dots(self.columns.tiles, rows, self.direction)
            if out != NULL:
                growth = self.scales.data[b] * product * product
                out[b] = leverage + (sums_before(growth) + growth)
                leverage = splat(last_lane(out[b]))

    cdef void update(
        self, Span part, const vec* f, const vec* c, vec* step, vec* w
    ) noexcept nogil:
        cdef double strength = first_lane(c[0])
        cdef vec alpha = self.oldest.update_alone(self.work, strength)
        cdef vec* k = self.oldest.gain()
        cdef vec v, pull, growth, before, after
        cdef Py_ssize_t b, tiles = self.columns.tiles
        for b in range(part.stop):
            v = self.scales.data[b] * self.products.data[b]
            growth = strength * self.products.data[b] * v
            before = alpha + sums_before(growth)
            pull, after = strength * self.products.data[b] / before, before + growth
            alpha = splat(last_lane(after))
            self.scales.data[b] = self.scales.data[b] * (before / after)
            step[b] /= after
            update_links(
                self.size, self.columns.rows(b * LANES), pull, v, step[b], k, w + b * self.size
            )
        # The newest expert's P has gone from p I to p I - D a a'.
        cdef double squared = lane_sum(lane_dot(tiles, self.direction, self.direction))
        if squared > 0:
            self.newborn_scale = self.prior / (1.0 / (strength * self.prior) + squared)

    cdef void absorb(
        self, Span part, const double* a, const vec* c, vec* step, vec* w
    ) noexcept nogil:
        self.transform(part, a, NULL, NULL)
        self.update(part, NULL, c, step, w)

    cdef void leverages(
        self, Span part, const double* a, const vec* weights, vec* out
    ) noexcept nogil:
        self.transform(part, a, NULL, out)

    cdef void add_inverses(self, Span part, const vec* weights, double* out) noexcept nogil:
        cdef double* rows[LANES]
        cdef vec total = splat(0.0), totals = splat(0.0)
        cdef Py_ssize_t b, lane
        for b in range(part.stop - 1, -1, -1):  # A column counts for its expert and all later ones.
            for lane in range(LANES - 1, -1, -1):
                total += (<double*>(weights + b))[lane]
                totals = with_lane_of(totals, lane, total)
                rows[lane] = <double*>self.columns.rows(b * LANES + lane)
            gather_rows(rows, self.size, self.work)
            add_outer_sums(out, self.size, self.size, totals * self.scales.data[b], self.work)
        total = with_lane_of(splat(0.0), 0, total)
        self.oldest.add_inverses(Span(0, 1), &total, out)


cdef inline void update_links(
    Py_ssize_t size, own_vecs columns, vec pull, vec v, vec step, own_vecs k, own_vecs w
) noexcept nogil:
    """Take k through a block's columns, and move each expert's point along its own k."""
    cdef vec gains[LANES]
    cdef vec by_expert[LANES]
    cdef vec pulls[LANES]
    cdef vec vs[LANES]
    cdef vec gain, entry
    cdef Py_ssize_t i, j, tiles = blocks_for(size)
    for i in range(LANES):
        pulls[i], vs[i] = splat(lane_of(pull, i)), splat(lane_of(v, i))
    for j in range(tiles):
        gain = k[j]
        for i in range(LANES):
            entry = columns[i * tiles + j]
            columns[i * tiles + j] = minus_product(entry, pulls[i], gain)
            gain = gains[i] = plus_product(gain, vs[i], entry)
        k[j] = gain
        transpose_square(gains, by_expert)
        for i in range(LANES):
            if j * LANES + i < size:
                w[j * LANES + i] = plus_product(w[j * LANES + i], step, by_expert[i])
