# One tick of many models, each with its own row. Like `Model`, this is the base of a Python class,
# which converts or explains arguments in an unusual form and calls back.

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
        cdef Rows rows = Rows(count, 0, NULL, NULL, NULL, 1.0, NULL, NULL, NULL)
        cdef Shape shape
        try:
            while entered < count:
                (<Model>models[entered]).enter()
                entered += 1
            if not read_shape(models, count, &shape):
                return ABSENT
            if learns and shape.inputs == 0 and y is ABSENT:
                x, y = y, x
            if not read_rows(x, y, weight, learns, &shape, &rows):
                return ABSENT
            gaps = bytearray(count)
            if (<Model>models[0]).inspector.check_each(&rows, 0, count, gaps):
                rows.gaps = gaps
            is_flat = shape.outputs == 1 and (
                shape.inputs > 0 or not learns or cnp.PyArray_NDIM(y) == 1
            )
            return tick_all(models, &shape, &rows, is_flat)
        finally:
            for index in range(entered):
                unlock(&(<Model>models[index]).busy)


cdef bint read_shape(void** models, Py_ssize_t count, Shape* shape) except -1:
    """Set the shape that the models share, or return False if one has yet to learn its own."""
    cdef Py_ssize_t index
    cdef Predictor predictor
    for index in range(count):
        predictor = (<Model>models[index]).predictor
        if predictor is None:
            return False
        if index == 0:
            shape[0] = predictor.shape
        elif memcmp(shape, &predictor.shape, sizeof(Shape)):
            raise ValueError(f"copy {index} has been given another dimension than copy 0")
    return True


cdef bint read_rows(x, y, weight, bint learns, const Shape* shape, Rows* rows) noexcept:
    rows.y = plain_rows(y, rows.count, shape.observed)
    rows.x = plain_rows(x, rows.count, shape.inputs) if shape.inputs else rows.y
    rows.weights = plain_rows(weight, rows.count, 1)
    return (
        (rows.x != NULL if shape.inputs else x is ABSENT)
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


cdef object tick_all(void** models, const Shape* shape, const Rows* rows, bint is_flat):
    """Return the predictions. A model that fails holds up no other, so that they stay in step."""
    cdef cnp.npy_intp[2] lengths = [rows.count, shape.outputs]
    predictions = cnp.PyArray_EMPTY(1 if is_flat else 2, lengths, cnp.NPY_DOUBLE, 0)
    cdef double* out = <double*>data_of(predictions)
    cdef Py_ssize_t index = 0, count = rows.count
    cdef Row row
    failures = {}
    while index < count:
        try:
            with nogil:
                while index < count:
                    row = row_at(rows, shape, index)
                    (<Model>models[index]).predictor.answer(&row, out + index * shape.outputs)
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
