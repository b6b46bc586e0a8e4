# One tick of many copies, each with its own row. Like `Model`, this is the base of a Python class,
# which converts or explains arguments in an unusual form and calls back.

cdef class Bank(Guarded):
    cdef readonly Copies _copies
    cdef Buffer native_predictions
    cdef Py_ssize_t native_room
    cdef const double* next_labels  # where the last tick's ended

    def predict(self, X=ABSENT):
        """Return each copy's prediction for its own row. No copy changes.

        Args:
            X: the features, of shape (copies, dim), or (dim,) if all copies share them. For k
                candidates each it is (copies, k, dim), or (1, k, dim) if they share those. Without
                features, call `predict()`.

        Returns:
            Shape (copies,), or (copies, k) for candidates. It is (copies, dim) if a prediction is a
            point of several coordinates.

        Examples:
            >>> bank = ff.Bank(ff.Single(ff.Ridge(reg=1.0), ff.SquaredError(), 1), 2)
            >>> bank.update([[1.0], [1.0]], [2.0, 6.0])
            >>> bank.predict([[1.0], [10.0]]).round(6).tolist()
            [1.0, 30.0]
        """
        predictions = self.try_tick(X, ABSENT, 1.0, None, False)
        if predictions is ABSENT:
            return self._predict_converted(*given(X, ABSENT))
        return predictions

    def update(self, X=ABSENT, y=ABSENT, *, weight=1.0, where=None):
        """Have each copy learn its own row. `X`, `y`, `weight` and `where` are as in `step`.

        Examples:
            >>> bank = ff.Bank(ff.Single(ff.Ridge(reg=1.0), ff.SquaredError(), 1), 2)
            >>> bank.update([[1.0], [1.0]], [2.0, 6.0])
            >>> bank.coef.round(6).tolist()
            [[1.0], [3.0]]
        """
        self.step(X, y, weight=weight, where=where)

    def step(self, X=ABSENT, y=ABSENT, *, weight=1.0, where=None):
        """Have each copy predict its own row and then learn it: `step(X, y)`, or `step(Y)`.

        Args:
            X: the features, of shape (copies, dim), or (dim,) if all copies share them. A model
                without features takes none.
            y: the labels, of shape (copies,), or (copies, dim) if a label is a point.
            weight: one number for all rows, or one for each copy.
            where: a boolean mask of shape (copies,), if only some get a row. No round passes for
                the others. Their numbers are not read, and their predictions are NaN.

        Returns:
            The predictions that were made before the labels were seen, with a row for each copy.

        Examples:
            >>> mean = ff.Single(ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1)
            >>> bank = ff.Bank(mean, 3)
            >>> bank.step([1.0, 2.0, 3.0]).tolist()
            [0.0, 0.0, 0.0]
            >>> bank.step([5.0, np.nan, 5.0], where=[True, False, True]).tolist()
            [1.0, nan, 3.0]
        """
        predictions = self.try_tick(X, y, weight, where, True)
        if predictions is ABSENT:
            return self._step_converted(given(X, y), weight, where)
        return predictions

    def _install(self, Copies copies not None):
        self.enter()
        with cython.critical_section(self):
            replaced, self._copies = self._copies, copies
        unlock(&self.busy)
        del replaced  # Only now, since freeing a user's function can run any code.

    def _run(self, BankBatch batch):
        self.enter_built()
        try:
            batch.run(self._copies)
        finally:
            unlock(&self.busy)

    def _try_reset(self, where):
        """Reset the copies of a mask, or return False if that takes more than the engine."""
        self.enter_built()
        try:
            return is_mask(where, self._copies.count) and self._copies.reset(where)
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
        cdef Records records
        is_sized = self.enter_all()
        try:
            if not (is_sized and self._copies.is_parametric):
                return None
            records = Records([name], self._copies.mixers(), None, (self._copies.count,))
            with nogil:
                self._copies.record(records)
            return records.fields
        finally:
            self.leave()

    def _ask(self, rows, bint asks_variance):
        """Return predictions or variances by candidate and copy, for a C-ordered array of those.

        If the copies share their candidates, the second axis of `rows` has the length 1.
        """
        cdef Py_ssize_t count = len(rows)
        cdef Shape shape
        cdef Ticks t
        self.enter_all()
        try:
            shape, copies = self._copies.shape, self._copies.count
            is_shared = rows.shape[1] != copies
            require_plain(rows, count * (1 if is_shared else copies) * shape.inputs)
            answers = np.empty((count, copies))
            t = one_tick(&shape, copies, <double*>data_of(rows), is_shared, NULL)
            t.x.per_row, t.asks_variance = rows[:1].size, asks_variance
            t.predictions = Strided(<double*>data_of(answers), copies, 1)
            with nogil:
                check_ticks(self._copies, &t, 0, count)
                self._copies.ask(&t, count)
            raise_failures(self._copies, answers.T, None, None)
            return answers
        finally:
            self.leave()

    def _alone(self, function, *arguments):
        """Call a function that reads or changes the copies, while no other call can."""
        self.enter_built()
        try:
            return function(*arguments)
        finally:
            unlock(&self.busy)

    @cython.final
    cdef object try_tick(self, x, y, weight, where, bint learns):
        """Run a row through each copy, or return ABSENT if the arguments need converting."""
        cdef Ticks t
        cdef double shared_weight
        cdef Shape shape
        cdef cnp.npy_intp lengths[2]
        x, y, weight = as_doubles(x), as_doubles(y), as_doubles(weight)
        is_sized = self.enter_all()
        try:
            shape, t.copies = self._copies.shape, self._copies.count
            if learns and shape.inputs == 0 and y is ABSENT:
                x, y = y, x
            if not (is_sized and read_tick(x, y, weight, learns, &shape, &t, &shared_weight)):
                return ABSENT
            if where is not None:
                if not is_mask(where, t.copies):
                    return ABSENT
                t.where = <unsigned char*>data_of(where)
            is_flat = shape.outputs == 1 and (
                shape.inputs > 0 or not learns or cnp.PyArray_NDIM(y) == 1
            )
            lengths[0], lengths[1] = t.copies, shape.outputs
            predictions = cnp.PyArray_EMPTY(1 if is_flat else 2, lengths, cnp.NPY_DOUBLE, 0)
            t.predictions = Strided(<double*>data_of(predictions), 0, shape.outputs)
            with nogil:
                self.look_ahead(&t, &shape)
                check_ticks(self._copies, &t, 0, 1)
                self._copies.tick(&t, 0)
            raise_failures(self._copies, predictions, None, None)
            return predictions
        finally:
            self.leave()

    cdef Py_ssize_t copy_count(self) noexcept nogil:
        return 0 if self._copies is None else self._copies.count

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
            if call.measures:
                return write_shape(call, self._copies.count, self._copies.coef_size())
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
        if call.measures:
            return write_shape(call, self._copies.count, shape.outputs)
        require_sizes(call, &shape, self._copies.count)
        # `out` may be the caller's x or y, which a delayed model reads after it has predicted.
        if self.native_room < size:
            with gil:
                self.native_predictions, self.native_room = aligned_zeros(size), size
        cdef Ticks t = one_tick(&shape, self._copies.count, call.row.x, call.shares_x, call.row.y)
        t.weights, t.where = Strided(&call.row.weight, 0, 0), call.where
        if call.weights != NULL:
            t.weights = Strided(<double*>call.weights, 0, 1)
        t.predictions = Strided(self.native_predictions.data, 0, shape.outputs)
        self.look_ahead(&t, &shape)
        check_ticks(self._copies, &t, 0, 1)
        call.if_failed = STATUS_FAILED
        self._copies.tick(&t, 0)
        if call.predicts:
            memcpy(call.out, t.predictions.data, size * sizeof(double))
        if self._copies.has_failures:
            with gil:
                raise_failures(self._copies, predictions_of(&t, shape.outputs), None, None)
        return 0

    @cython.final
    cdef inline void look_ahead(self, Ticks* t, const Shape* shape) noexcept nogil:
        """If the caller steps through tables, tell the lanes where to prefetch the next tick."""
        if t.y.data == NULL:
            return
        if t.y.data == self.next_labels:
            t.x.per_row, t.y.per_row = t.copies * t.x.per_copy, t.copies * shape.observed
        self.next_labels = t.y.data + t.copies * shape.observed

    @cython.final
    cdef int read_coef(self, double* out) except -1 nogil:
        cdef Py_ssize_t j, size = self._copies.coef_size()
        cdef int64_t finite = 0  # as wide as a double, so that the compiler vectorises the loop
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


cdef object predictions_of(const Ticks* t, Py_ssize_t outputs):
    predictions = new_row(t.predictions.data, t.copies * outputs)
    return predictions if outputs == 1 else predictions.reshape(-1, outputs)


cdef int refuse_coef(coef) except -1:
    copies = np.flatnonzero(~np.isfinite(coef).all(axis=1)).tolist()
    error = FloatingPointError(
        f"copy {copies[0]}: the model diverged: its coefficients are not finite; rescale the data"
    )
    vars(error).update(copies=copies, result=coef)
    raise error


cdef inline Ticks one_tick(
    const Shape* shape, Py_ssize_t copies, const double* x, bint is_shared, const double* y
) noexcept nogil:
    cdef Strided none = Strided(NULL, 0, 0), labels = Strided(<double*>y, 0, shape.observed)
    cdef Strided features = Strided(<double*>x, 0, 0 if is_shared else shape.inputs)
    cdef Strided weights = Strided(&UNIT_WEIGHT, 0, 0)
    if not shape.inputs:
        features = none
    return Ticks(copies, features, labels, weights, none, none, none, NULL, False, False)


cdef bint read_tick(
    x, y, weight, bint learns, const Shape* shape, Ticks* t, double* shared_weight
) noexcept:
    cdef const double* features = plain_rows(x, t.copies, shape.inputs)
    cdef bint is_shared = features == NULL and is_plain(x, cnp.NPY_DOUBLE, shape.inputs, 1)
    if is_shared and cnp.PyArray_NDIM(x) == 1:
        features = <double*>data_of(x)
    t[0] = one_tick(shape, t.copies, features, is_shared, plain_rows(y, t.copies, shape.observed))
    t.weights = Strided(<double*>plain_rows(weight, t.copies, 1), 0, 1)
    if t.weights.data == NULL and read_number(weight, shared_weight):
        t.weights = Strided(shared_weight, 0, 0)
    return (
        (t.x.data != NULL if shape.inputs else x is ABSENT)
        and (t.y.data != NULL or not learns)
        and t.weights.data != NULL
    )


cdef inline object as_doubles(value):
    """Convert an array of another real type or order, which in Python would outlast most ticks."""
    if type(value) is cnp.ndarray and cnp.PyArray_TYPE(value) <= cnp.NPY_DOUBLE:
        return cnp.PyArray_FROM_OTF(value, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_IN_ARRAY)
    return value


cdef inline const double* plain_rows(value, Py_ssize_t count, Py_ssize_t width) noexcept:
    return <double*>data_of(value) if is_plain(value, cnp.NPY_DOUBLE, count, width) else NULL


cdef inline bint is_mask(value, Py_ssize_t count) noexcept:
    return is_plain(value, cnp.NPY_BOOL, count, 1) and cnp.PyArray_NDIM(value) == 1


cdef bint is_plain(value, int kind, Py_ssize_t count, Py_ssize_t width) noexcept:
    """Return whether this is a C-ordered array of that type, with `count` rows of `width`."""
    if type(value) is not cnp.ndarray:
        return False
    cdef cnp.ndarray array = <cnp.ndarray>value
    return (
        1 <= cnp.PyArray_NDIM(array) <= 2
        and cnp.PyArray_DIM(array, 0) == count
        and cnp.PyArray_SIZE(array) == count * width
        and cnp.PyArray_TYPE(array) == kind
        and cnp.PyArray_ISCARRAY_RO(array)
    )
