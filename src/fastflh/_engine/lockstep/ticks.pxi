# The rows of many copies of a model, and their way into and out of lanes.

cdef enum:
    NUMBERS_PER_LINE = 8  # of the cache
    # Each stage of a round goes through this many blocks before the next stage begins. A short loop
    # lets the CPU overlap the blocks' chains of slow operations.
    BLOCKS_PER_TILE = 16


cdef struct Strided:
    # Numbers by row and by copy. A stride is 0 where all rows, or all copies, share them.
    double* data
    Py_ssize_t per_row, per_copy


cdef struct Ticks:
    # A table whose data is NULL is not there: y in rows that are only predicted, for one.
    Py_ssize_t copies
    Strided x, y, weights, predictions, losses, reports
    bint has_gaps


cdef inline double* cell(const Strided* table, Py_ssize_t row, Py_ssize_t copy) noexcept nogil:
    return table.data + row * table.per_row + copy * table.per_copy


cdef void read_lanes(
    Py_ssize_t width, const Strided* table, Py_ssize_t row, Span part, Py_ssize_t copies, vec* out,
    Py_ssize_t stride
) noexcept nogil:
    """Put each copy's `width` numbers in its lane. A block's go `stride` after the last one's."""
    cdef const double* numbers = cell(table, row, part.first * LANES)
    cdef Py_ssize_t whole = min(part.stop, copies // LANES) - part.first
    if table.per_copy == 0:
        with_constant_size(splat_blocks, width, part.stop - part.first, numbers, out, stride)
        return
    with_constant_size(read_blocks, width, whole, numbers, ahead(width, table), out, stride)
    if part.first + whole < part.stop:
        numbers += whole * LANES * width
        read_last_lanes(width, numbers, copies % LANES, out + whole * stride)


cdef void write_lanes(
    Py_ssize_t width, const Strided* table, Py_ssize_t row, Span part, Py_ssize_t copies,
    const vec* values
) noexcept nogil:
    cdef double* numbers = cell(table, row, part.first * LANES)
    cdef Py_ssize_t whole = min(part.stop, copies // LANES) - part.first
    with_constant_size(write_blocks, width, whole, values, numbers, ahead(width, table))
    if part.first + whole < part.stop:
        numbers += whole * LANES * width
        write_last_lanes(width, values + whole * width, copies % LANES, numbers)


cdef inline Py_ssize_t ahead(Py_ssize_t width, const Strided* table) noexcept nogil:
    """Return how far on the same copies' next row is or, in a single tick, the next tile's.

    A round is too long for the CPU to reach the next one's loads early by itself.
    """
    return table.per_row if table.per_row else BLOCKS_PER_TILE * LANES * width


cdef inline void fetch_block(Py_ssize_t width, const double* numbers) noexcept nogil:
    cdef Py_ssize_t line
    for line in range((LANES * width + NUMBERS_PER_LINE - 1) // NUMBERS_PER_LINE):
        prefetch(numbers + line * NUMBERS_PER_LINE)


cdef inline void splat_blocks(
    Py_ssize_t width, Py_ssize_t count, const double* numbers, own_vecs out, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        splat_all(width, numbers, out + k * stride)


cdef inline void read_blocks(
    Py_ssize_t width, Py_ssize_t count, const double* numbers, Py_ssize_t distance, vec* out,
    Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        fetch_block(width, numbers + k * LANES * width + distance)
        rows_to_lanes(width, numbers + k * LANES * width, out + k * stride)


cdef inline void write_blocks(
    Py_ssize_t width, Py_ssize_t count, const vec* values, double* numbers, Py_ssize_t distance
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        fetch_block(width, numbers + k * LANES * width + distance)
        lanes_to_rows(width, values + k * width, numbers + k * LANES * width)


cdef void read_last_lanes(
    Py_ssize_t width, const double* rows, Py_ssize_t count, vec* out
) noexcept nogil:
    """The lanes that are left over repeat the last copy, so that they stay as valid as it does."""
    cdef Py_ssize_t j, lane
    for j in range(width):
        for lane in range(LANES):
            (<double*>(out + j))[lane] = rows[min(lane, count - 1) * width + j]


cdef void write_last_lanes(
    Py_ssize_t width, const vec* values, Py_ssize_t count, double* rows
) noexcept nogil:
    cdef Py_ssize_t j, lane
    for lane in range(count):
        for j in range(width):
            rows[lane * width + j] = (<const double*>(values + j))[lane]


cdef inline vec if_weighted(vec weight, vec value) noexcept nogil:
    """Return `value` in the lanes whose row has a weight, and 0 in the others."""
    return zero_where_less(weight, splat(DBL_MIN), value)


cdef void write_nans(
    const Ticks* t, Py_ssize_t outputs, Py_ssize_t row, Py_ssize_t copy
) noexcept nogil:
    """Write the results of a copy that has failed."""
    cdef Py_ssize_t j
    for j in range(outputs):
        cell(&t.predictions, row, copy)[j] = NAN
    if t.losses.data != NULL:
        cell(&t.losses, row, copy)[0] = NAN
