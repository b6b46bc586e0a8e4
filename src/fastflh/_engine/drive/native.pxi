# predict, update and step as C functions over flat arrays. They take the GIL only to grow a model,
# to call a user's function, or to keep an exception for `check`.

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


cdef enum:
    # The methods, as in fastflh/__init__.pxd. Any may have the bit MEASURE too.
    COEF = 0
    PREDICT = 1
    UPDATE = 2
    STEP = PREDICT | UPDATE
    MEASURE = 4


cdef enum Known:
    NOTHING_KNOWN
    DIM_KNOWN
    ROW_FITS


cdef struct Call:
    Row row
    double* out
    Py_ssize_t x_size, y_size, out_size
    bint predicts, learns  # A call that does neither asks for the coefficients.
    bint measures  # It asks only for the shape of its answer, by `write_shape`.
    # These two follow how far the call has got.
    Status if_failed
    Known known
    # For a bank.
    bint shares_x  # whether x is one row for all copies
    const double* weights  # one for each copy, or NULL if all have the row's
    const unsigned char* where  # one for each copy, which gets no row if that is 0. Or NULL.


cdef inline Call flat_call(
    const double* x, Py_ssize_t x_size, const double* y, Py_ssize_t y_size, double weight,
    double* out, Py_ssize_t out_size, int method,
) noexcept nogil:
    return Call(
        bare_row(x, y, weight), out, x_size, y_size, out_size, method & PREDICT, method & UPDATE,
        method & MEASURE, STATUS_REFUSED, NOTHING_KNOWN, False, NULL, NULL,
    )


cdef class Guarded:
    """A model or a bank, which one caller at a time may use."""

    cdef long busy
    cdef readonly object _failure  # the exception of the last failed call from compiled code

    cdef int answer(self, Call* call) except -1 nogil:
        return 0

    cdef Py_ssize_t copy_count(self) noexcept nogil:
        """Return how many copies a bank has, and 0 for a model."""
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
    cdef Call call = flat_call(x, x_size, NULL, 0, 1.0, out, out_size, PREDICT)
    return status_of(state, &call)


cdef int native_update(
    void* state, const double* x, Py_ssize_t x_size, const double* y, Py_ssize_t y_size,
    double weight,
) noexcept nogil:
    cdef Call call = flat_call(x, x_size, y, y_size, weight, NULL, 0, UPDATE)
    return status_of(state, &call)


cdef int native_step(
    void* state, const double* x, Py_ssize_t x_size, const double* y, Py_ssize_t y_size,
    double weight, double* out, Py_ssize_t out_size,
) noexcept nogil:
    cdef Call call = flat_call(x, x_size, y, y_size, weight, out, out_size, STEP)
    return status_of(state, &call)


cdef int native_coef(void* state, double* out, Py_ssize_t out_size) noexcept nogil:
    cdef Call call = flat_call(NULL, 0, NULL, 0, 1.0, out, out_size, COEF)
    return status_of(state, &call)


def native_addresses():
    return (
        <uintptr_t>&native_predict, <uintptr_t>&native_update, <uintptr_t>&native_step,
        <uintptr_t>&native_coef,
    )


# Catching an exception needs the GIL. Called through this type, a function leaves its own pending.
ctypedef int (*Unchecked)(void* target, void* argument) noexcept nogil


cdef inline void keep_thread_state() noexcept nogil:
    if PyGILState_GetThisThreadState() == NULL:
        # An exception lives in a thread's state. A thread that Python did not start would have
        # one only while it holds the GIL, and lose the exception on the way out. This one stays.
        PyGILState_Ensure()
        PyEval_SaveThread()


cdef inline Status status_of(void* target, Call* call) noexcept nogil:
    keep_thread_state()
    if not try_lock(&(<Guarded>target).busy):
        return STATUS_BUSY
    cdef Status status = STATUS_OK
    if (<Unchecked><void*>&answer)(target, call) != 0:
        status = keep_failure(target, call.if_failed)
    unlock(&(<Guarded>target).busy)
    return status


cdef int answer(void* target, void* call) except -1 nogil:
    return (<Guarded>target).answer(<Call*>call)


cdef inline int require_sizes(Call* call, const Shape* shape, Py_ssize_t rows) except -1 nogil:
    call.known = DIM_KNOWN
    if shape.inputs == 1 and call.x_size == rows:
        call.shares_x = False
    require_size("x", call.row.x, call.x_size, (1 if call.shares_x else rows) * shape.inputs)
    if call.learns:
        require_size("y", call.row.y, call.y_size, rows * shape.observed)
    call.known = ROW_FITS
    if call.predicts:
        require_size("out", call.out, call.out_size, rows * shape.outputs)
    return 0


cdef inline int write_shape(Call* call, Py_ssize_t rows, Py_ssize_t width) noexcept nogil:
    call.out[0], call.out[1] = rows, width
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
    error = pending_error()
    with cython.critical_section(<Guarded>target):
        (<Guarded>target)._failure = error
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
