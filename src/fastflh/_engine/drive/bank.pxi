# One tick of many copies, each with its own row. Like `Model`, this is the base of a Python class,
# which converts or explains arguments in an unusual form and calls back.

cdef class Bank(Guarded):
    cdef readonly Copies _copies
    cdef Buffer native_predictions
    cdef Py_ssize_t native_room

    def predict(self, X=ABSENT):
        """Return each copy's prediction for its own row. No copy changes.

        Args:
            X: the features, of shape (copies, dim). Without features, call `predict()`.

        Returns:
            Shape (copies,), or (copies, dim) if a prediction is a point of several coordinates.

        Examples:
            >>> bank = ff.Bank(ff.Single(ff.Ridge(reg=1.0), ff.SquaredError(), 1), 2)
            >>> bank.update([[1.0], [1.0]], [2.0, 6.0])
            >>> bank.predict([[1.0], [10.0]]).round(6).tolist()
            [1.0, 30.0]
        """
        predictions = self.try_tick(X, ABSENT, 1.0, False)
        if predictions is ABSENT:
            return self._converted("predict", given(X, ABSENT), 1.0)
        return predictions

    def update(self, X=ABSENT, y=ABSENT, *, weight=1.0):
        """Have each copy learn its own row. `X`, `y` and `weight` are as in `step`.

        Examples:
            >>> bank = ff.Bank(ff.Single(ff.Ridge(reg=1.0), ff.SquaredError(), 1), 2)
            >>> bank.update([[1.0], [1.0]], [2.0, 6.0])
            >>> bank.coef.round(6).tolist()
            [[1.0], [3.0]]
        """
        self.step(X, y, weight=weight)

    def step(self, X=ABSENT, y=ABSENT, *, weight=1.0):
        """Have each copy predict its own row and then learn it: `step(X, y)`, or `step(Y)`.

        Args:
            X: the features, of shape (copies, dim). A model without features takes none.
            y: the labels, of shape (copies,), or (copies, dim) if a label is a point.
            weight: one number for all rows, or one for each copy.

        Returns:
            The predictions that were made before the labels were seen, with a row for each copy.

        Examples:
            >>> mean = ff.Single(ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1)
            >>> bank = ff.Bank(mean, 3)
            >>> bank.step([1.0, 2.0, 3.0]).tolist()
            [0.0, 0.0, 0.0]
            >>> bank.step([5.0, 5.0, 5.0]).tolist()
            [1.0, 2.0, 3.0]
        """
        predictions = self.try_tick(X, y, weight, True)
        if predictions is ABSENT:
            return self._converted("step", given(X, y), weight)
        return predictions

    def _install(self, Copies copies not None):
        self.enter()
        replaced, self._copies = self._copies, copies
        unlock(&self.busy)
        del replaced  # Only now, since freeing a user's function can run any code.

    def _run(self, BankBatch batch):
        self.enter_built()
        try:
            batch.run(self._copies)
        finally:
            unlock(&self.busy)

    def _read_coef(self):
        """Return each copy's coefficients, or None unless all copies have a fixed number."""
        cdef double* out
        is_sized = self.enter_all()
        try:
            if not (is_sized and self._copies.is_parametric):
                return None
            coef = np.empty((self._copies.count, self._copies.coef_size()))
            out = <double*>data_of(coef)
            with nogil:
                self.read_coef(out)
            return coef
        finally:
            self.leave()

    def _read(self, name):
        """Return the fields that `run` would record under this name, with a row per copy.

        Return None where `_read_coef` does.
        """
        cdef Record record
        is_sized = self.enter_all()
        try:
            if not (is_sized and self._copies.is_parametric):
                return None
            record = RECORDS[name](self._copies.mixers(), None, (self._copies.count,))
            with nogil:
                self._copies.record(record)
            return record.fields
        finally:
            self.leave()

    def _dump(self, Py_ssize_t first, Py_ssize_t stop):
        """Return the state of some copies in lanes, with a first axis for them."""
        self.enter_built()
        try:
            return (<LaneCopies?>self._copies).state.dump_copies(first, stop)
        finally:
            unlock(&self.busy)

    @cython.final
    cdef object try_tick(self, x, y, weight, bint learns):
        """Run a row through each copy, or return ABSENT if the arguments need converting."""
        cdef Ticks t
        cdef double shared_weight
        cdef Shape shape
        cdef cnp.npy_intp lengths[2]
        is_sized = self.enter_all()
        try:
            shape, t.copies = self._copies.shape, self._copies.count
            if learns and shape.inputs == 0 and y is ABSENT:
                x, y = y, x
            if not (is_sized and read_tick(x, y, weight, learns, &shape, &t, &shared_weight)):
                return ABSENT
            is_flat = shape.outputs == 1 and (
                shape.inputs > 0 or not learns or cnp.PyArray_NDIM(y) == 1
            )
            lengths[0], lengths[1] = t.copies, shape.outputs
            predictions = cnp.PyArray_EMPTY(1 if is_flat else 2, lengths, cnp.NPY_DOUBLE, 0)
            t.predictions = Strided(<double*>data_of(predictions), 0, shape.outputs)
            with nogil:
                self._copies.check(&t, 0, 1)
                self._copies.tick(&t)
            self._copies.raise_failures(predictions, None, None)
            return predictions
        finally:
            self.leave()

    cdef int answer(self, Call* call) except -1 nogil:
        if self._copies is None:
            refuse_unbuilt()
        call.if_failed = STATUS_BUSY
        cdef bint is_sized = self._copies.enter()
        call.if_failed = STATUS_REFUSED
        try:
            if not is_sized:
                refuse_without_dim()
            if call.predicts or call.learns:
                return self.answer_tick(call)
            if not self._copies.is_parametric:
                raise ValueError(f"compiled code cannot read this coef: {NOT_PARAMETRIC}")
            require_size(
                "out", call.out, call.out_size, self._copies.count * self._copies.coef_size()
            )
            call.if_failed = STATUS_FAILED
            return self.read_coef(call.out)
        finally:
            self._copies.leave()

    @cython.final
    cdef int answer_tick(self, Call* call) except -1 nogil:
        cdef Shape shape = self._copies.shape
        cdef Py_ssize_t size = self._copies.count * shape.outputs
        require_sizes(call, &shape, self._copies.count)
        # `out` may be the caller's x or y, which a delayed model reads after it has predicted.
        if self.native_room < size:
            with gil:
                self.native_predictions, self.native_room = aligned_zeros(size), size
        cdef Ticks t = one_tick(&shape, self._copies.count, call.row.x, call.row.y)
        t.weights = Strided(&call.row.weight, 0, 0)
        t.predictions = Strided(self.native_predictions.data, 0, shape.outputs)
        self._copies.check(&t, 0, 1)
        call.if_failed = STATUS_FAILED
        self._copies.tick(&t)
        if call.predicts:
            memcpy(call.out, t.predictions.data, size * sizeof(double))
        if self._copies.has_failures:
            with gil:
                self._copies.raise_failures(new_row(t.predictions.data, size), None, None)
        return 0

    @cython.final
    cdef int read_coef(self, double* out) except -1 nogil:
        cdef Py_ssize_t j, size = self._copies.coef_size()
        cdef int64_t finite = 0  # as in `all_in_range`
        self._copies.read_coef(out)
        for j in range(self._copies.count * size):
            finite += fabs(out[j]) < INFINITY
        if finite < self._copies.count * size:
            with gil:
                refuse_coef(new_row(out, self._copies.count * size).reshape(-1, size))
        return 0

    @cython.final
    cdef inline int enter_built(self) except -1:
        return refuse_unbuilt() if self._copies is None else self.enter()

    @cython.final
    cdef bint enter_all(self) except -1:
        """Lock the bank and its copies, and return whether their shape is known."""
        self.enter_built()
        try:
            return self._copies.enter()
        except BaseException:
            unlock(&self.busy)
            raise

    @cython.final
    cdef inline void leave(self) noexcept:
        self._copies.leave()
        unlock(&self.busy)


cdef int refuse_unbuilt() except -1 with gil:
    raise RuntimeError("the bank is not set up: a subclass must call super().__init__")


cdef int refuse_coef(coef) except -1:
    copies = np.flatnonzero(~np.isfinite(coef).all(axis=1)).tolist()
    error = FloatingPointError(
        f"copy {copies[0]}: the model diverged: its coefficients are not finite; rescale the data"
    )
    vars(error).update(copies=copies, result=coef)
    raise error


cdef inline Ticks one_tick(
    const Shape* shape, Py_ssize_t copies, const double* x, const double* y
) noexcept nogil:
    cdef Strided none = Strided(NULL, 0, 0), labels = Strided(<double*>y, 0, shape.observed)
    cdef Strided features = Strided(<double*>x, 0, shape.inputs) if shape.inputs else none
    return Ticks(copies, features, labels, none, none, none, none, False)


cdef bint read_tick(
    x, y, weight, bint learns, const Shape* shape, Ticks* t, double* shared_weight
) noexcept:
    t[0] = one_tick(
        shape, t.copies, plain_rows(x, t.copies, shape.inputs),
        plain_rows(y, t.copies, shape.observed),
    )
    t.weights = Strided(<double*>plain_rows(weight, t.copies, 1), 0, 1)
    if t.weights.data == NULL and read_number(weight, shared_weight):
        t.weights = Strided(shared_weight, 0, 0)
    return (
        (t.x.data != NULL if shape.inputs else x is ABSENT)
        and (t.y.data != NULL or not learns)
        and t.weights.data != NULL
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
