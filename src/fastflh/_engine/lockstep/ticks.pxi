# The rows of many copies of a model, and their way into and out of lanes.

cdef enum:
    NUMBERS_PER_LINE = 8  # of the cache
    BLOCKS_AHEAD = 8


cdef struct Strided:
    # Numbers by row and by copy. A stride is 0 where all rows, or all copies, share them.
    double* data
    Py_ssize_t per_row, per_copy


cdef struct Ticks:
    # A table whose data is NULL is not there: y in rows that are only predicted, for one.
    Py_ssize_t copies
    Strided x, y, weights, predictions, losses
    bint has_gaps


cdef inline double* cell(const Strided* table, Py_ssize_t row, Py_ssize_t copy) noexcept nogil:
    return table.data + row * table.per_row + copy * table.per_copy


cdef inline void fetch_ahead(
    Py_ssize_t width, const Strided* table, const double* numbers
) noexcept nogil:
    """Ask for a block's next row or, in a single tick, for the row of a block some way on.

    A round is too long for the CPU to reach the next one's loads early by itself.
    """
    cdef Py_ssize_t line
    numbers += table.per_row if table.per_row else BLOCKS_AHEAD * LANES * width
    for line in range((LANES * width + NUMBERS_PER_LINE - 1) // NUMBERS_PER_LINE):
        prefetch(numbers + line * NUMBERS_PER_LINE)


cdef inline void read_lanes(
    Py_ssize_t width, const Strided* table, Py_ssize_t row, Py_ssize_t copy, Py_ssize_t copies,
    vec* out
) noexcept nogil:
    """Put the `width` numbers of this copy, and of the next ones, each in its lane."""
    cdef const double* numbers = cell(table, row, copy)
    if table.per_copy == 0:
        splat_all(width, numbers, out)
    elif copy + LANES > copies:
        read_last_lanes(width, numbers, copies - copy, out)
    else:
        fetch_ahead(width, table, numbers)
        rows_to_lanes(width, numbers, out)


cdef inline void write_lanes(
    Py_ssize_t width, const Strided* table, Py_ssize_t row, Py_ssize_t copy, Py_ssize_t copies,
    const vec* values
) noexcept nogil:
    cdef double* numbers = cell(table, row, copy)
    if copy + LANES > copies:
        write_last_lanes(width, values, copies - copy, numbers)
    else:
        fetch_ahead(width, table, numbers)
        lanes_to_rows(width, values, numbers)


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
