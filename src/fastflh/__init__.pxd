# `predict`, `update` and `step` for Cython, without the GIL. docs/compiled-loops.md describes them.
#
# All but `_call` is compiled into the module that cimports this. Modules that are already built go
# on calling `_call`, so neither its signature nor the meaning of its arguments may change.

cimport cython
from cpython.buffer cimport Py_buffer

cdef int _call(object model, int method, const Py_buffer** arrays) except -1 nogil

cdef enum:
    _PREDICT = 1
    _UPDATE = 2
    _STEP = 3

ctypedef void* _Null
ctypedef double* _Place

# Cython picks a fused function by the exact layout, so the contiguous ones are listed too.
ctypedef fused _Features:
    _Null
    const double[:]
    const double[::1]
    const double[:, :]
    const double[:, ::1]

ctypedef fused _Labels:
    double
    const double[:]
    const double[::1]
    const double[:, :]
    const double[:, ::1]

ctypedef fused _Out:
    _Place
    double[::1]
    double[:, ::1]

ctypedef fused _Any:
    _Null
    _Place
    double
    const unsigned char[:]
    const double[:]
    const double[::1]
    const double[:, :]
    const double[:, ::1]

ctypedef fused _Table:
    const double[:, :]
    const double[:, ::1]

cdef struct _Array:
    bint is_given
    int ndim
    const void* data  # or NULL for `number`
    double number
    Py_ssize_t[2] shape, strides


@cython.boundscheck(False)
cdef inline _Array _array(_Any given) noexcept nogil:
    cdef _Array array
    array.is_given, array.ndim, array.data = False, 0, NULL
    if _Any is double:
        array.is_given, array.number = True, given
    elif _Any is _Place:
        array.is_given, array.data = given != NULL, given
    elif _Any is not _Null:
        if given is not None:
            array.is_given = True
            array.shape[0], array.shape[1] = given.shape[0], given.shape[1]
            array.strides[0], array.strides[1] = given.strides[0], given.strides[1]
            if _Any in _Table:
                array.ndim, array.data = 2, &given[0, 0]
            else:
                array.ndim, array.data = 1, &given[0]
    return array


cdef inline int _send(object model, int method, _Array* arrays) except -1 nogil:
    cdef Py_buffer[5] views
    cdef const Py_buffer* given[5]
    cdef int k
    for k in range(5):
        views[k].buf = <void*>arrays[k].data if arrays[k].data else &arrays[k].number
        views[k].ndim = arrays[k].ndim
        views[k].shape, views[k].strides = arrays[k].shape, arrays[k].strides
        given[k] = &views[k] if arrays[k].is_given else NULL
    return _call(model, method, given)


cdef inline int predict(object model, _Features x, _Out out) except -1 nogil:
    cdef _Array none = _array(NULL)
    return _send(model, _PREDICT, [_array(x), none, none, none, _array(out)])


cdef inline int update(
    object model, _Features x, _Labels y, double weight=1.0, const unsigned char[:] where=None
) except -1 nogil:
    cdef _Array none = _array(NULL)
    return _send(model, _UPDATE, [_array(x), _array(y), _array(weight), _array(where), none])


cdef inline int step(
    object model, _Features x, _Labels y, _Out out, double weight=1.0,
    const unsigned char[:] where=None,
) except -1 nogil:
    return _send(model, _STEP, [_array(x), _array(y), _array(weight), _array(where), _array(out)])
