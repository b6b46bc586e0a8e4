# Between Python's numbers and arrays, and the engine's own buffers.

# What indexing an array of labels gives, apart from float64.
cdef frozenset OTHER_NUMBER_TYPES = frozenset(
    [bool, *(np.dtype(code).type for code in "?ef" + np.typecodes["AllInteger"])]
)


cdef inline bint read_number(value, double* out) noexcept:
    if isinstance(value, float):
        out[0] = PyFloat_AS_DOUBLE(value)
        return True
    cdef int overflow = 0
    if type(value) is int:
        out[0] = PyLong_AsLongLongAndOverflow(value, &overflow)
        return not overflow
    if type(value) in OTHER_NUMBER_TYPES:
        out[0] = value
        return True
    return False


cdef inline bint read_row(value, Py_ssize_t size, double* out) noexcept:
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
        if PySequence_Fast_GET_SIZE(value) != size:
            return False
        for j in range(size):
            if not read_number(<object>PySequence_Fast_GET_ITEM(value, j), out + j):
                return False
        return True
    return size == 1 and read_number(value, out)


cdef inline void* data_of(array) noexcept:
    return NULL if array is None else cnp.PyArray_DATA(array)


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


cdef dict loadable(dict state):
    """Return a stored state with float64 arrays in it, beside any experts of a user's own."""
    return {
        name: piece if name == "experts" else np.require(piece, np.float64, "AE")
        for name, piece in state.items()
    }


cdef object new_row(const double* numbers, cnp.npy_intp size):
    cdef cnp.ndarray row = cnp.PyArray_EMPTY(1, &size, cnp.NPY_DOUBLE, 0)
    memcpy(cnp.PyArray_DATA(row), numbers, size * sizeof(double))
    return row


cdef object gather(const vec* data, Py_ssize_t width, Py_ssize_t first, Py_ssize_t stop):
    """Return a new array with a row for each of the slots from `first` to before `stop`."""
    rows = np.empty((stop - first, width))
    cdef double[:, ::1] view = rows
    cdef Py_ssize_t slot, j
    for slot in range(first, stop):
        for j in range(width):
            view[slot - first, j] = lane_at(<vec*>data, width, slot)[j * LANES]
    return rows


cdef int scatter(const double[:, ::1] rows, vec* data, Py_ssize_t first=0) except -1:
    cdef Py_ssize_t row, j, width = rows.shape[1]
    for row in range(rows.shape[0]):
        for j in range(width):
            lane_at(data, width, first + row)[j * LANES] = rows[row, j]
    return 0
