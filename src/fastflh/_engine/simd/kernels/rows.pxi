# Rows of numbers that lie across the lanes, for the experts that are too wide to take one lane.
#
# A row is padded with zeros to whole vectors, which are its tiles.

@cython.final
@cython.no_gc
cdef class RowTable(Table):
    """`count` rows of `size` numbers for each expert, one expert after another."""

    cdef Py_ssize_t count, size, tiles

    def __init__(self, Store store, str name, count, size):
        tiles = (size + LANES - 1) // LANES
        self.lanes = LANES
        store.add(self, name, count * tiles * LANES)
        self.count, self.size, self.tiles = count, size, tiles

    cdef inline vec* rows(self, Py_ssize_t slot) noexcept nogil:
        return <vec*>(self.buffer.data + slot * self.width)

    cdef object view(self, Py_ssize_t live):
        rows = borrowed_array(self.buffer.data, live * self.width)
        return rows.reshape(live, self.count, -1)[..., :self.size]

    cdef object dump(self, Py_ssize_t live):
        return self.view(live).copy()

    cdef int load(self, array, Py_ssize_t live) except -1:
        require_shape(array, (live, self.count, self.size))
        self.view(live)[...] = array
        return 0


cdef inline void load_row(Py_ssize_t size, const double* numbers, vec* row) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(blocks_for(size)):
        row[j] = loaded(numbers + j * LANES, size - j * LANES)


cdef inline vec row_dots(Py_ssize_t tiles, vec** rows, const vec* x) noexcept nogil:
    """Return the products of LANES rows with x."""
    cdef vec sums[LANES]
    cdef Py_ssize_t i, j
    for i in range(LANES):
        sums[i] = rows[i][0] * x[0]
    for j in range(1, tiles):
        for i in range(LANES):
            sums[i] = plus_product(sums[i], rows[i][j], x[j])
    return lane_sums(sums)


cdef inline void add_strip(
    int width, Py_ssize_t first, Py_ssize_t count, vec** rows, const double* amounts, vec* out
) noexcept nogil:
    # Two sums for each tile halve the chain of dependent additions.
    cdef vec even[LARGEST_GROUP]
    cdef vec odd[LARGEST_GROUP]
    cdef Py_ssize_t i, j
    for j in range(width):
        even[j] = out[first + j]
        odd[j] = rows[count - 1][first + j] * amounts[count - 1] if count & 1 else splat(0.0)
    for i in range(0, count - 1, 2):
        for j in range(width):
            even[j] = plus_product(even[j], rows[i][first + j], splat(amounts[i]))
            odd[j] = plus_product(odd[j], rows[i + 1][first + j], splat(amounts[i + 1]))
    for j in range(width):
        out[first + j] = even[j] + odd[j]


cdef inline void add_rows(
    Span tiles, Py_ssize_t count, vec** rows, const double* amounts, vec* out
) noexcept nogil:
    """Add a combination of rows to these tiles of `out`."""
    in_groups(add_strip, tiles, count, rows, amounts, out)


cdef void triangulate(
    Py_ssize_t count, Py_ssize_t columns, vec** rows, double* inverses, double* work
) noexcept nogil:
    """Make I plus a positive semi-definite matrix upper triangular, and write 1 / its pivots.

    Only the upper triangle is read. The columns from `count` on are right-hand sides.
    """
    cdef Py_ssize_t i, r
    # This much more on the diagonal outweighs the rounding errors, if I is lost beside the rest.
    cdef double margin, precision = 4e-16 * (count + 8)
    for r in range(count):
        for i in range(r):
            work[i] = -(<double*>rows[i])[r] * inverses[i]
        margin = precision * ((<double*>rows[r])[r] - 1.0)
        add_rows(Span(<size_t>r // LANES, blocks_for(columns)), r, rows, work, rows[r])
        inverses[r] = 1.0 / (larger((<double*>rows[r])[r], 1.0) + margin)


cdef inline void substitute(
    Py_ssize_t count, vec** rows, const double* inverses, double* v
) noexcept nogil:
    """After `triangulate`, turn a right-hand side into its solution."""
    cdef Py_ssize_t i, r
    cdef double known
    for r in range(count - 1, -1, -1):
        known = v[r] = v[r] * inverses[r]
        for i in range(r):
            v[i] -= (<double*>rows[i])[r] * known
