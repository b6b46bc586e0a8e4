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
    bint accepted  # whether the row has passed its checks


cdef int native_predict(
    void* state, const double* x, Py_ssize_t x_size, double* out, Py_ssize_t out_size
) noexcept nogil:
    cdef Call call = Call(bare_row(x, NULL, 1.0), out, x_size, 0, out_size, True, False, False)
    return status_of(state, &call)


cdef int native_update(
    void* state, const double* x, Py_ssize_t x_size, const double* y, Py_ssize_t y_size,
    double weight,
) noexcept nogil:
    cdef Call call = Call(bare_row(x, y, weight), NULL, x_size, y_size, 0, False, True, False)
    return status_of(state, &call)


cdef int native_step(
    void* state, const double* x, Py_ssize_t x_size, const double* y, Py_ssize_t y_size,
    double weight, double* out, Py_ssize_t out_size,
) noexcept nogil:
    cdef Row row = bare_row(x, y, weight)
    cdef Call call = Call(row, out, x_size, y_size, out_size, True, True, False)
    return status_of(state, &call)


def native_addresses():
    return <uintptr_t>&native_predict, <uintptr_t>&native_update, <uintptr_t>&native_step


# Catching an exception needs the GIL. Called through this type, `answer` leaves its own pending.
ctypedef int (*Unchecked)(void* model, Call* call) noexcept nogil


cdef inline Status status_of(void* model, Call* call) noexcept nogil:
    if PyGILState_GetThisThreadState() == NULL:
        # An exception lives in a thread's state. A thread that Python did not start would have
        # one only while it holds the GIL, and lose the exception on the way out. This one stays.
        PyGILState_Ensure()
        PyEval_SaveThread()
    if not try_lock(&(<Model>model).busy):
        return STATUS_BUSY
    cdef Status status = STATUS_OK
    if (<Unchecked><void*>&answer)(model, call) != 0:
        status = keep_failure(model, call.accepted)
    unlock(&(<Model>model).busy)
    return status


cdef int answer(void* model, Call* call) except -1 nogil:
    return answer_with(<Model>model, call)


cdef inline int answer_with(Model model, Call* call) except -1 nogil:
    if model.predictor is None:
        refuse_without_dim()
    cdef Py_ssize_t j, outputs = model.predictor.shape.outputs
    require_size("x", call.row.x, call.x_size, model.inspector.shape.inputs)
    if call.learns:
        require_size("y", call.row.y, call.y_size, model.inspector.shape.observed)
    if call.predicts:
        require_size("out", call.out, call.out_size, outputs)
    model.inspector.check(&call.row, 0)
    call.accepted = True
    # `out` may be the caller's x or y, which a delayed model reads after it has predicted.
    cdef double* prediction = model.row_prediction() if call.predicts else NULL
    model.predictor.answer(&call.row, prediction)
    if call.out_size == 1:
        call.out[0] = prediction[0]
    else:
        for j in range(call.out_size):
            call.out[j] = prediction[j]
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


cdef Status keep_failure(void* model, bint accepted) noexcept with gil:
    try:
        raise_pending()
    except BaseException as error:
        (<Model>model)._failure = error
        if not accepted:
            return STATUS_REFUSED
        if isinstance(error, FloatingPointError):
            return STATUS_DIVERGED
    return STATUS_FAILED


cdef int raise_pending() except -1:
    return -1
