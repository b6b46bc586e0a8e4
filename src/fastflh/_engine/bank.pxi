# One tick of many models, each with its own row. Like `Model`, this is the base of a Python class,
# which converts or explains arguments in an unusual form and calls back.

cdef struct Rows:
    # A row per model. `y` is NULL if they only predict, and `weights` if all have `weight`.
    const double* x
    const double* y
    const double* weights
    double weight
    Py_ssize_t inputs, observed, outputs
    bint are_complete


cdef class Bank:
    cdef readonly tuple _models

    def __init__(self, models):
        if self._models is not None:
            raise TypeError("a bank's models cannot be replaced")
        self._models = tuple([<Model?>model for model in models])

    def predict(self, X=ABSENT):
        """Return each copy's prediction for its own row of `X`. Without features, `predict()`."""
        predictions = self.try_tick(X, ABSENT, 1.0, False)
        if predictions is ABSENT:
            return self._converted("predict", given(X, ABSENT), 1.0)
        return predictions

    def update(self, X=ABSENT, y=ABSENT, *, weight=1.0):
        """Have each copy learn its own row: `update(X, y)`, or `update(Y)` without features."""
        self.step(X, y, weight=weight)

    def step(self, X=ABSENT, y=ABSENT, *, weight=1.0):
        """Do `predict` and then `update`, and return the predictions made before the labels."""
        predictions = self.try_tick(X, y, weight, True)
        if predictions is ABSENT:
            return self._converted("step", given(X, y), weight)
        return predictions

    @cython.final
    cdef object try_tick(self, x, y, weight, bint learns):
        """Run a row through each model, or return ABSENT if the arguments need converting."""
        cdef Py_ssize_t index, entered = 0, count = len(self._models)
        cdef void** models = <void**>PySequence_Fast_ITEMS(self._models)
        cdef Rows rows = Rows(NULL, NULL, NULL, 1.0, 0, 0, 0, False)
        try:
            while entered < count:
                (<Model>models[entered]).enter()
                entered += 1
            if not read_widths(models, count, &rows):
                return ABSENT
            if learns and rows.inputs == 0 and y is ABSENT:
                x, y = y, x
            if not read_rows(x, y, weight, learns, count, &rows):
                return ABSENT
            check_rows(models, count, &rows)
            is_flat = rows.outputs == 1 and (
                rows.inputs > 0 or not learns or cnp.PyArray_NDIM(y) == 1
            )
            return tick_all(models, count, &rows, is_flat)
        finally:
            for index in range(entered):
                unlock(&(<Model>models[index]).busy)


cdef bint read_widths(void** models, Py_ssize_t count, Rows* rows) except -1:
    """Set the widths of the rows, or return False if a model has yet to learn its own."""
    cdef Py_ssize_t index
    cdef Mixture mixture
    for index in range(count):
        mixture = (<Model>models[index]).mixture
        if mixture is None:
            return False
        if index == 0:
            rows.inputs, rows.observed = mixture.inputs, mixture.loss.observed
            rows.outputs = mixture.loss.outputs
        elif mixture.inputs != rows.inputs or mixture.loss.outputs != rows.outputs:
            raise ValueError(f"copy {index} has been given another dimension than copy 0")
    return True


cdef bint read_rows(x, y, weight, bint learns, Py_ssize_t count, Rows* rows) noexcept:
    rows.x = plain_rows(x, count, rows.inputs)
    rows.y = plain_rows(y, count, rows.observed)
    rows.weights = plain_rows(weight, count, 1)
    return (
        (rows.x != NULL if rows.inputs else x is ABSENT)
        and (rows.y != NULL or not learns)
        and (rows.weights != NULL or read_number(weight, &rows.weight))
    )


cdef const double* plain_rows(value, Py_ssize_t count, Py_ssize_t width) noexcept:
    """Return the numbers of a C-ordered float64 array of this shape, and NULL for anything else."""
    if type(value) is not cnp.ndarray:
        return NULL
    cdef cnp.ndarray array = <cnp.ndarray>value
    if (
        1 <= cnp.PyArray_NDIM(array) <= 2
        and cnp.PyArray_DIM(array, 0) == count
        and cnp.PyArray_SIZE(array) == count * width
        and cnp.PyArray_TYPE(array) == cnp.NPY_DOUBLE
        and cnp.PyArray_ISCARRAY_RO(array)
    ):
        return <double*>cnp.PyArray_DATA(array)
    return NULL


cdef inline Row row_among(const Rows* rows, Py_ssize_t index) noexcept nogil:
    cdef Row row = Row(rows.x, NULL, rows.weight if rows.weights == NULL else rows.weights[index])
    if rows.y != NULL:
        row.y = rows.y + index * rows.observed
    row.x = row.y if rows.x == NULL else rows.x + index * rows.inputs
    return row


cdef int check_rows(void** models, Py_ssize_t count, Rows* rows) except -1:
    cdef Inspector inspector = (<Model>models[0]).inspector
    cdef Py_ssize_t index
    cdef Row row = row_among(rows, 0)
    if rows.weights == NULL and row.weight == 1.0 and inspector.are_plain(&row, count):
        rows.are_complete = True
        return 0
    for index in range(count):
        row = row_among(rows, index)
        if inspector.inspect(&row) == REFUSED:
            inspector.refuse(index)
    return 0


cdef object tick_all(void** models, Py_ssize_t count, const Rows* rows, bint is_flat):
    """Return the predictions. A model that fails holds up no other, so that they stay in step."""
    cdef cnp.npy_intp[2] shape = [count, rows.outputs]
    predictions = cnp.PyArray_EMPTY(1 if is_flat else 2, shape, cnp.NPY_DOUBLE, 0)
    cdef double* out = <double*>data_of(predictions)
    cdef Py_ssize_t index = 0
    failures = {}
    while index < count:
        try:
            with nogil:
                while index < count:
                    tick_one(<Model>models[index], rows, index, out + index * rows.outputs)
                    index += 1
        except BaseException as error:
            failures[index], predictions[index] = error, NAN
            index += 1
    if not failures:
        return predictions
    first = failures[min(failures)]
    if isinstance(first, (FloatingPointError, MemoryError)):
        first.args = (f"copy {min(failures)}: {first}",)
    vars(first).update(copies=list(failures), result=predictions)
    raise first


cdef inline int tick_one(
    Model model, const Rows* rows, Py_ssize_t index, double* out
) except -1 nogil:
    cdef Row row = row_among(rows, index)
    cdef Verdict verdict = COMPLETE if rows.are_complete else model.inspector.inspect(&row)
    if row.y == NULL:
        return model.predict_row(row.x, verdict, out)
    return model.tick(&row, verdict, out, NULL)
