# Reading a row from Python quickly, where it comes in one of the usual forms.

cdef class Absent:
    """The default of an argument for which None would be a mistake."""

    def __repr__(self):
        return "..."


cdef object ABSENT = Absent()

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


cdef tuple given(x, y):
    return tuple([value for value in (x, y) if value is not ABSENT])
