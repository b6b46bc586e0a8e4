# The calls of numba and Cython, whose arrays have shapes and strides.
#
# Arrays in a usual form go to `answer` without the GIL. If it cannot read them, nothing has
# changed, and the Python method gets them. That converts or explains them, as for any caller.

cdef extern from "Python.h" nogil:
    bint PyObject_TypeCheck(void* value, void* kind)

# Only `buf`, `ndim`, `shape` and `strides` are set. It is NULL if the argument is not given.
ctypedef const Py_buffer* View

cdef enum:
    # A call's arrays. The mask has bytes, and the others doubles. `out` is in C order.
    AT_X
    AT_Y
    AT_WEIGHT
    AT_WHERE
    AT_OUT


cdef api int call_from_cython(object target, int method, const Py_buffer** arrays) except -1 nogil:
    keep_thread_state()
    if not PyObject_TypeCheck(<void*>target, <void*>Guarded):
        raise TypeError(f"expected a model or a bank, not {type(target).__name__}")
    return shaped_call(<void*>target, method, arrays)


# numba's `try` knows nothing of a pending exception, so one waits here until it reaches Python.
cdef object unraised = threading.local()

ctypedef int (*UncheckedCall)(void* target, int method, View* arrays) noexcept nogil
ctypedef int (*UncheckedRow)(void* model, Row* row, double* out) noexcept nogil

cdef enum Outcome:
    # As in fastflh/_numba.py.
    DONE
    RAISED
    DECLINED


cdef Outcome call_from_numba(void* target, int method, View* arrays) noexcept nogil:
    keep_thread_state()
    return set_aside() if (<UncheckedCall><void*>&shaped_call)(target, method, arrays) else DONE


cdef Outcome row_from_numba(
    void* model, int method, const double* x, Py_ssize_t x_size, const double* y,
    Py_ssize_t y_size, double* out, Py_ssize_t out_size, double weight,
) noexcept nogil:
    """Take a model's row whose types show it to be contiguous, in half of `shaped_call`'s time."""
    keep_thread_state()
    # The lock flushes these stores. After it, they would stall the round's wider loads.
    cdef Row row = bare_row(x, y, weight)
    if not try_lock(&(<Model>model).busy):
        return DECLINED
    cdef Outcome outcome = DECLINED
    cdef const Shape* shape = &(<Model>model).inspector.shape
    if (
        (<Model>model).predictor is not None
        and (x_size == shape.inputs if shape.inputs else x == NULL)
        and (y_size == shape.observed or method == PREDICT)
        and (out_size == shape.outputs or method == UPDATE)
        and (<uintptr_t>x | <uintptr_t>y) % sizeof(double) == 0
    ):
        outcome = RAISED if (<UncheckedRow><void*>&answer_row)(model, &row, out) else DONE
    unlock(&(<Model>model).busy)
    return set_aside() if outcome == RAISED else outcome


cdef inline int answer_row(void* model, Row* row, double* out) except -1 nogil:
    (<Model>model).inspector.check(row, 0)
    return (<Model>model).predictor.answer(row, out)


cdef Outcome set_aside() noexcept with gil:
    unraised.error = pending_error()
    return RAISED


def numba_addresses():
    return <uintptr_t>&call_from_numba, <uintptr_t>&row_from_numba


def take_failure():
    """Return the exception of this thread's last failed call from numba, and forget it."""
    return vars(unraised).pop("error")


cdef int shaped_call(void* target, int method, View* arrays) except -1 nogil:
    cdef View x = arrays[AT_X], y = arrays[AT_Y], weight = arrays[AT_WEIGHT]
    cdef View where = arrays[AT_WHERE], out = arrays[AT_OUT]
    cdef Call call = flat_call(
        NULL, size_of(x), NULL, size_of(y), 1.0, NULL if out == NULL else <double*>out.buf,
        size_of(out), method,
    )
    (<Guarded>target).enter()
    cdef Py_ssize_t copies = (<Guarded>target).copy_count(), rows = 1
    cdef bint is_table = method == PREDICT and copies == 0 and call.x_size > 0 and x.ndim == 2
    if is_table:
        rows, call.x_size = x.shape[0], x.shape[1]
        call.out_size = 1 if call.out_size == rows else 0
    call.shares_x = x != NULL and x.ndim == 1
    cdef bint is_usual = (
        (x == NULL or call.x_size > 0 and (call.shares_x or is_table or has_axes(x, copies, 1)))
        and has_axes(y, copies, 1)
        and (weight == NULL or weight.ndim == 0 or has_axes(weight, copies, 0))
        and (where == NULL or copies > 0 and has_axes(where, copies, 0))
    )
    cdef bint out_fits = call.measures or has_axes(out, copies, 1)
    cdef bint is_done = is_usual and out_fits and answer_packed(target, &call, arrays, rows) == 0
    unlock(&(<Guarded>target).busy)
    if is_done:
        return 0
    if call.if_failed != STATUS_REFUSED or call.learns and call.known == ROW_FITS:
        return -1  # Python would raise the exception that is pending.
    with gil:
        PyErr_Clear()
        if is_usual and not out_fits:
            raise ValueError(f"out cannot have the shape {array_of(out).shape}")
        return ask_python(<object>target, method, arrays, is_usual and call.known == NOTHING_KNOWN)


cdef inline bint has_axes(View view, Py_ssize_t copies, int most) noexcept nogil:
    """Return whether it has at most so many axes, after one for the copies if there are any."""
    if view == NULL or copies == 0:
        return view == NULL or view.ndim <= most
    return 1 <= view.ndim <= most + 1 and view.shape[0] == copies


cdef inline Py_ssize_t size_of(View view) noexcept nogil:
    cdef Py_ssize_t axis, size = view != NULL
    for axis in range(view.ndim if size else 0):
        size *= view.shape[axis]
    return size


cdef inline int answer_packed(
    void* target, Call* call, View* arrays, Py_ssize_t rows
) noexcept nogil:
    """Answer for each row of x. On a failure, return -1 and leave its exception pending."""
    cdef void* spare[AT_OUT]
    cdef Py_ssize_t k
    cdef int failure = 0
    spare[AT_X] = spare[AT_Y] = spare[AT_WEIGHT] = spare[AT_WHERE] = NULL
    call.row.x = <const double*>packed(arrays[AT_X], sizeof(double), spare + AT_X, &failure)
    call.row.y = <const double*>packed(arrays[AT_Y], sizeof(double), spare + AT_Y, &failure)
    call.where = <const unsigned char*>packed(arrays[AT_WHERE], 1, spare + AT_WHERE, &failure)
    call.weights = <double*>packed(arrays[AT_WEIGHT], sizeof(double), spare + AT_WEIGHT, &failure)
    if call.weights != NULL and arrays[AT_WEIGHT].ndim == 0:
        call.row.weight, call.weights = call.weights[0], NULL
    while rows > 0 and not failure:
        call.if_failed = STATUS_REFUSED
        failure = (<Unchecked><void*>&answer)(target, call)
        rows -= 1
        if rows:
            call.row.x += call.x_size
            call.out += 1
    for k in range(AT_OUT):
        if spare[k] != NULL:
            free(spare[k])
    return failure


cdef inline void* packed(View view, Py_ssize_t item, void** spare, int* failure) noexcept nogil:
    """Return its items in C order: in place, or else in `spare`, which the caller must free."""
    if view == NULL:
        return NULL
    if <uintptr_t>view.buf % item == 0 and (
        view.ndim == 0 or view.strides[view.ndim - 1] == item
        and (view.ndim == 1 or view.strides[0] == item * view.shape[1])
    ):
        return view.buf
    cdef Py_ssize_t i, j, rows = view.shape[0] if view.ndim else 1
    cdef Py_ssize_t width = view.shape[1] if view.ndim == 2 else 1
    cdef char* out = <char*>malloc(rows * width * item)
    cdef const char* row
    spare[0] = out
    if out == NULL:
        failure[0] = -1
        return NULL
    for i in range(rows):
        row = <char*>view.buf + (i * view.strides[0] if i else 0)
        for j in range(width):
            memcpy(out + (i * width + j) * item, row + (j * view.strides[1] if j else 0), item)
    return out


cdef int ask_python(target, int method, View* arrays, bint lacks_dim) except -1:
    if isinstance(target, Model) and not target._is_unsized:
        (<Model>target).enter_built()
        unlock(&(<Model>target).busy)
    # A traceback may keep these, so they are copies.
    rows = [array_of(arrays[k]).copy() for k in (AT_X, AT_Y) if arrays[k] != NULL]
    options = {"weight": array_of(arrays[AT_WEIGHT]).copy()} if method & UPDATE else {}
    if arrays[AT_WHERE] != NULL:
        options["where"] = array_of(arrays[AT_WHERE], cnp.NPY_UINT8) != 0
    out = None if arrays[AT_OUT] == NULL else array_of(arrays[AT_OUT])
    kind = Bank if isinstance(target, Bank) else Model
    if method == UPDATE:
        kind.update(target, *rows, **options)
        return 0
    if method == STEP:
        # The first row gives a model its dimension, and then it is too late to refuse `out`.
        if lacks_dim and out.size != size_of(arrays[AT_Y]):
            raise ValueError(f"the size of out must be {size_of(arrays[AT_Y])}, not {out.size}")
        result = np.asarray(kind.step(target, *rows, **options))
    else:
        result = np.asarray(kind.predict(target, *rows) if method & PREDICT else target.coef)
    if method & MEASURE:
        count = len(result) if kind is Bank else 1
        result = np.array([count, result.size // count])
    if result.size != out.size:
        raise ValueError(
            f"the answer has the shape {result.shape}, but the compiled code expects {out.shape}; "
            "if the model's dim was not known when it was passed, give dim to its constructor"
        )
    out[...] = result.reshape(out.shape)
    return 0


cdef object array_of(View view, int dtype=cnp.NPY_DOUBLE):
    return cnp.PyArray_New(
        cnp.ndarray, view.ndim, <cnp.npy_intp*>view.shape, dtype, <cnp.npy_intp*>view.strides,
        view.buf, 0, cnp.NPY_ARRAY_WRITEABLE, None,
    )
