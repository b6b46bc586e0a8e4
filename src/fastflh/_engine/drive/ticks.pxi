# The rows of many copies of a model.

cdef double UNIT_WEIGHT = 1.0


cdef bint are_in_range(
    Inspector inspector, const Ticks* t, const Strided* table, Py_ssize_t row, Py_ssize_t rows,
    Py_ssize_t width
) noexcept nogil:
    """Look at the `width` numbers of each copy that gets one of these rows."""
    cdef const double* numbers = cell(table, row, 0)
    cdef Py_ssize_t cells = rows * (t.copies if table.per_copy else 1)
    if table.data == NULL or inspector.are_in_range(numbers, cells * width):
        return True
    if t.where == NULL or not table.per_copy:
        return False
    return with_constant_size(are_wanted_in_range, width, numbers, t.where + row * t.copies, cells)


cdef inline bint are_wanted_in_range(
    Py_ssize_t width, const double* numbers, const unsigned char* where, Py_ssize_t cells
) noexcept nogil:
    cdef Py_ssize_t k
    cdef bint is_bad = False
    for k in range(cells):  # A branch here would be mispredicted.
        is_bad |= (where[k] != 0) & (not all_in_range(numbers + k * width, width))
    return not is_bad


cdef inline bint are_weights(
    const Strided* table, Py_ssize_t row, Py_ssize_t rows, Py_ssize_t width
) noexcept nogil:
    cdef const double* weights = cell(table, row, 0)
    cdef Py_ssize_t j, count = rows * width if table.per_row else width
    cdef int64_t fine = 0  # as wide as a double, so that the compiler vectorises the loop
    for j in range(count):
        fine += (0.0 <= weights[j]) & (weights[j] <= LARGEST_INPUT)
    return fine == count


cdef inline Row row_of(const Ticks* t, Py_ssize_t row, Py_ssize_t copy) noexcept nogil:
    cdef const double* y = NULL if t.y.data == NULL else cell(&t.y, row, copy)
    cdef const double* x = y if t.x.data == NULL else cell(&t.x, row, copy)
    return bare_row(x, y, cell(&t.weights, row, copy)[0])


cdef void write_nans(
    const Ticks* t, Py_ssize_t outputs, Py_ssize_t row, Py_ssize_t copy
) noexcept nogil:
    """Write the results of a copy that gets no row, or has failed."""
    cdef Py_ssize_t j
    for j in range(outputs):
        cell(&t.predictions, row, copy)[j] = NAN
    if t.losses.data != NULL:
        cell(&t.losses, row, copy)[0] = NAN
