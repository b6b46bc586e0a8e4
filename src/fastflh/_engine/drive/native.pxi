# predict, update and step as C functions, for numba and other compiled callers. They take the GIL
# only to grow a model, to call a user's function, or to keep an exception for `check`.

cdef extern from "Python.h" nogil:
    void* PyGILState_GetThisThreadState()
    int PyGILState_Ensure()
    void* PyEval_SaveThread()


cdef enum Status:
    # As fastflh.Status.
    STATUS_OK
    STATUS_REFUSED
    STATUS_BUSY
    STATUS_DIVERGED
    STATUS_FAILED


cdef struct Call:
    Row row
    double* out
    Py_ssize_t x_size, y_size, out_size
    bint predicts, learns
    Status if_failed  # which follows how far the call has got


cdef class Guarded:
    """A model or a bank, which one caller at a time may use."""

    cdef long busy
    cdef readonly object _failure  # the exception of the last failed call from compiled code

    cdef int answer(self, Call* call) except -1 nogil:
        return 0

    @cython.final
    cdef inline int enter(self) except -1 nogil:
        return 0 if try_lock(&self.busy) else refuse_busy()


cdef int refuse_busy() except -1 with gil:
    raise RuntimeError(
        "the model is busy, in another thread or in a call that has not returned; "
        "give each thread its own copy()"
    )


cdef int native_predict(
    void* state, const double* x, Py_ssize_t x_size, double* out, Py_ssize_t out_size
) noexcept nogil:
    cdef Row row = bare_row(x, NULL, 1.0)
    cdef Call call = Call(row, out, x_size, 0, out_size, True, False, STATUS_REFUSED)
    return status_of(state, &call)


cdef int native_update(
    void* state, const double* x, Py_ssize_t x_size, const double* y, Py_ssize_t y_size,
    double weight,
) noexcept nogil:
    cdef Row row = bare_row(x, y, weight)
    cdef Call call = Call(row, NULL, x_size, y_size, 0, False, True, STATUS_REFUSED)
    return status_of(state, &call)


cdef int native_step(
    void* state, const double* x, Py_ssize_t x_size, const double* y, Py_ssize_t y_size,
    double weight, double* out, Py_ssize_t out_size,
) noexcept nogil:
    cdef Row row = bare_row(x, y, weight)
    cdef Call call = Call(row, out, x_size, y_size, out_size, True, True, STATUS_REFUSED)
    return status_of(state, &call)


cdef int native_coef(void* state, double* out, Py_ssize_t out_size) noexcept nogil:
    """A call that neither predicts nor learns asks a bank for its coefficients."""
    cdef Row row = bare_row(NULL, NULL, 1.0)
    cdef Call call = Call(row, out, 0, 0, out_size, False, False, STATUS_REFUSED)
    return status_of(state, &call)


def native_addresses():
    return (
        <uintptr_t>&native_predict, <uintptr_t>&native_update, <uintptr_t>&native_step,
        <uintptr_t>&native_coef,
    )


# Catching an exception needs the GIL. Called through this type, a function leaves its own pending.
ctypedef int (*Unchecked)(void* target, void* argument) noexcept nogil


cdef inline Status status_of(void* target, Call* call) noexcept nogil:
    if PyGILState_GetThisThreadState() == NULL:
        # An exception lives in a thread's state. A thread that Python did not start would have
        # one only while it holds the GIL, and lose the exception on the way out. This one stays.
        PyGILState_Ensure()
        PyEval_SaveThread()
    if not try_lock(&(<Guarded>target).busy):
        return STATUS_BUSY
    cdef Status status = STATUS_OK
    if (<Unchecked><void*>&answer)(target, call) != 0:
        status = keep_failure(target, call.if_failed)
    unlock(&(<Guarded>target).busy)
    return status


cdef int answer(void* target, void* call) except -1 nogil:
    return (<Guarded>target).answer(<Call*>call)


cdef inline int require_sizes(
    const Call* call, const Shape* shape, Py_ssize_t rows
) except -1 nogil:
    require_size("x", call.row.x, call.x_size, rows * shape.inputs)
    if call.learns:
        require_size("y", call.row.y, call.y_size, rows * shape.observed)
    if call.predicts:
        require_size("out", call.out, call.out_size, rows * shape.outputs)
    return 0


cdef inline int require_size(
    const char* name, const double* numbers, Py_ssize_t size, Py_ssize_t wanted
) except -1 nogil:
    if size != wanted or (numbers == NULL and wanted > 0):
        refuse_size(name, 0 if numbers == NULL else size, wanted)
    return 0


cdef int refuse_size(const char* name, Py_ssize_t size, Py_ssize_t wanted) except -1 with gil:
    raise ValueError(f"the size of {name.decode()} must be {wanted}, not {size}")


cdef int refuse_without_dim() except -1 with gil:
    raise ValueError("compiled code needs a model whose dim is known: give it to the constructor")


cdef Status keep_failure(void* target, Status status) noexcept with gil:
    error = (<Guarded>target)._failure = pending_error()
    if status == STATUS_FAILED and isinstance(error, FloatingPointError):
        return STATUS_DIVERGED
    return status


cdef object pending_error():
    try:
        raise_pending()
    except BaseException as error:
        return error


cdef int raise_pending() except -1:
    return -1
