# Between Python's numbers and arrays, and the engine's own buffers.

# What indexing an array of labels gives, apart from float64.
cdef frozenset OTHER_NUMBER_TYPES = frozenset(
    [bool, *(np.dtype(code).type for code in "?ef" + np.typecodes["AllInteger"])]
)


cdef bint read_rare_number(value, double* out) noexcept:
    """Do `read_number` for what is no float."""
    cdef int overflow = 0
    if type(value) is int:
        out[0] = PyLong_AsLongLongAndOverflow(value, &overflow)
        return not overflow
    if type(value) in OTHER_NUMBER_TYPES:
        out[0] = value
        return True
    return False


cdef bint read_row(value, Py_ssize_t size, double* out) noexcept:
    """Copy a row given in one of the usual forms. Return False for any other, right or wrong."""
    cdef Py_ssize_t j, stride
    cdef const char* data
    if type(value) is cnp.ndarray:
        if not (
            cnp.PyArray_NDIM(<cnp.ndarray>value) == 1
            and cnp.PyArray_DIM(<cnp.ndarray>value, 0) == size
            and cnp.PyArray_TYPE(<cnp.ndarray>value) == cnp.NPY_DOUBLE
            and cnp.PyArray_ISNOTSWAPPED(<cnp.ndarray>value)
        ):
            return False
        data = cnp.PyArray_BYTES(<cnp.ndarray>value)
        stride = cnp.PyArray_STRIDE(<cnp.ndarray>value, 0)
        for j in range(size):
            memcpy(out + j, data + j * stride, sizeof(double))
        return True
    if type(value) is list or type(value) is tuple:
        with cython.critical_section(value):  # Without the GIL, another thread could change a list.
            return read_items(value, size, out)
    return size == 1 and read_number(value, out)


cdef inline bint read_items(items, Py_ssize_t size, double* out) noexcept:
    cdef Py_ssize_t j
    if PySequence_Fast_GET_SIZE(items) != size:
        return False
    for j in range(size):
        if not read_number(<object>PySequence_Fast_GET_ITEM(items, j), out + j):
            return False
    return True


cdef object returned_array(value, tuple shape, str what):
    """Return what a user's function gave as a float64 array, or say what is wrong with it."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{what} must have shape {shape}, but the rows differ") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{what} must be real numbers, not {value!r:.80}")
    if array.shape != shape:
        raise ValueError(f"{what} must have shape {shape}, not {array.shape}")
    if np.isnan(array).any() or np.ma.is_masked(value):
        raise ValueError(f"{what} must not contain NaN")
    return np.ascontiguousarray(array, np.float64)


cdef object borrowed_array(const void* data, cnp.npy_intp count):
    """Return an array over numbers that must outlive it."""
    return cnp.PyArray_SimpleNewFromData(1, &count, cnp.NPY_DOUBLE, <void*>data)


cdef object new_row(const double* numbers, cnp.npy_intp size):
    cdef cnp.ndarray row = cnp.PyArray_EMPTY(1, &size, cnp.NPY_DOUBLE, 0)
    memcpy(cnp.PyArray_DATA(row), numbers, size * sizeof(double))
    return row


cdef inline double* slot_in(
    const void* data, Py_ssize_t width, Py_ssize_t lanes, Py_ssize_t slot
) noexcept:
    """Return a slot's first number in a table. Its others follow at steps of `lanes`."""
    return <double*>data + slot // lanes * width * lanes + slot % lanes


cdef object gather(const void* data, Py_ssize_t width, Py_ssize_t lanes, Span slots):
    """Return a new array with a row for each of these slots of a table."""
    rows = np.empty((slots.stop - slots.first, width))
    cdef double* out = <double*>data_of(rows)
    cdef const double* numbers
    cdef Py_ssize_t row, j
    for row in range(slots.stop - slots.first):
        numbers = slot_in(data, width, lanes, slots.first + row)
        for j in range(width):
            out[row * width + j] = numbers[j * lanes]
    return rows


cdef int scatter(rows, void* data, Py_ssize_t lanes, Py_ssize_t first=0) except -1:
    rows = np.ascontiguousarray(rows, np.float64)
    cdef const double* given = <double*>data_of(rows)
    cdef double* numbers
    cdef Py_ssize_t row, j, width = rows.shape[1]
    for row in range(len(rows)):
        numbers = slot_in(data, width, lanes, first + row)
        for j in range(width):
            numbers[j * lanes] = given[row * width + j]
    return 0
