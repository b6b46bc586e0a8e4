# The way of many copies' rows into lanes, and of their results out of them.

cdef enum:
    NUMBERS_PER_LINE = 8  # of the cache
    # Each stage of a round goes through this many blocks before the next stage begins. A short loop
    # lets the CPU overlap the blocks' chains of slow operations.
    BLOCKS_PER_TILE = 16


cdef void read_lanes(
    Py_ssize_t width, const Strided* table, Py_ssize_t row, Span part, Py_ssize_t copies, vec* out,
    Py_ssize_t stride
) noexcept nogil:
    """Put each copy's `width` numbers in its lane. A block's go `stride` after the last one's."""
    cdef Py_ssize_t whole = min(part.stop, copies // LANES) if table.per_copy else part.stop
    with_constant_size(read_blocks, width, table[0], row, Span(part.first, whole), out, stride)
    if whole < part.stop:
        out += (whole - part.first) * stride
        read_last_lanes(width, cell(table, row, whole * LANES), copies % LANES, out)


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


cdef inline void fetch_next_row(
    const Strided* table, Py_ssize_t row, Py_ssize_t copy
) noexcept nogil:
    if table.per_row:
        fetch_block(table.per_copy, cell(table, row + 1, copy))


cdef inline void read_block(
    Py_ssize_t width, const Strided* table, Py_ssize_t row, Py_ssize_t copy, vec* out
) noexcept nogil:
    if table.per_copy:
        rows_to_lanes(width, cell(table, row, copy), out)
    else:
        splat_all(width, cell(table, row, 0), out)


cdef inline void read_blocks(
    Py_ssize_t width, Strided table, Py_ssize_t row, Span part, vec* out, Py_ssize_t stride
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(part.first, part.stop):
        if table.per_copy:
            fetch_block(width, cell(&table, row, k * LANES) + ahead(width, &table))
        read_block(width, &table, row, k * LANES, out + (k - part.first) * stride)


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


cdef inline void gather_cells(
    Py_ssize_t width, const Strided* table, Py_ssize_t row, const int64_t* copies, vec* out
) noexcept nogil:
    """Do `read_lanes` for one block of any copies."""
    cdef double* rows[LANES]
    cdef int lane
    if table.per_copy == 0:
        splat_all(width, cell(table, row, 0), out)
        return
    for lane in range(LANES):
        rows[lane] = cell(table, row, copies[lane])
    gather_rows(rows, width, out)


cdef inline void scatter_cells(
    Py_ssize_t width, const vec* values, const Strided* table, Py_ssize_t row, const int64_t* copies
) noexcept nogil:
    cdef Py_ssize_t j, lane
    for j in range(width if table.data != NULL else 0):
        for lane in range(LANES):
            cell(table, row, copies[lane])[j] = (<const double*>(values + j))[lane]
