# The protocol of every model: predict, update, step and run, with delays and missing values.
#
# The Python class `Model` inherits from this one, so a tick has no Python frame. An argument in an
# unusual form goes to that class, which converts it, or explains it, and calls back.

RowShape = collections.namedtuple("RowShape", "inputs observed outputs")


cdef class Model(Guarded):
    # These four are None until the dimension is known.
    cdef readonly Mixer _mixer
    cdef Predictor predictor  # the mixer in its wrappers
    cdef Inspector inspector
    cdef readonly object _row_shape
    cdef Options options
    cdef double* row_numbers  # a single row's x, y and prediction

    def predict(self, x=ABSENT):
        """Return the prediction for a row, or for each of many. The model does not change.

        Args:
            x: the features, of shape (dim,), or (rows, dim) for many rows. A model without features
                takes none.

        Returns:
            A float for one row, and shape (rows,) for many. Without features, a float if `dim` is
            1, and otherwise shape (dim,).

        Examples:
            >>> model = ff.Single(ff.Ridge(reg=1.0), ff.SquaredError(), 1)
            >>> model.update([1.0], 4.0)
            >>> model.predict([3.0]), model.predict([[1.0], [2.0]]).tolist()
            (6.0, [2.0, 4.0])
        """
        cdef Row row = bare_row(NULL, NULL, 1.0)
        self.enter()
        try:
            if self.read(x, ABSENT, &row):
                self.inspector.check(&row, 0)
                self.predictor.predict(&row, self.row_prediction())
                return self.boxed_prediction(self.predictor.shape.outputs == 1)
        finally:
            unlock(&self.busy)
        return self._predict_converted(*given(x, ABSENT))

    def interval(self, x=ABSENT, level=0.9):
        """Return the interval that should hold the next label. The model needs `intervals=True`.

        Args:
            x: the features, as in `predict`. Without features, call `interval(level)`.
            level: the probability that the label falls inside.

        Returns:
            `(low, high)`, each of the shape of the prediction. They are infinite until there are
            errors to go by. Each column of a `Tracker` has its own.

        Examples:
            >>> model = ff.Tracker(intervals=True)
            >>> result = model.run(np.random.default_rng(0).normal(10.0, 1.0, 2000))
            >>> np.round(model.interval(level=0.95)).tolist()
            [8.0, 12.0]
        """
        cdef Row row = bare_row(NULL, NULL, 1.0)
        cdef Report report
        self.enter()
        try:
            if (
                self.read(x, ABSENT, &row) and self.options.intervals
                and self.predictor.shape.outputs == 1
                and isinstance(level, float) and 0 < PyFloat_AS_DOUBLE(level) < 1
            ):
                row.reports, row.level = &report, level
                self.inspector.check(&row, 0)
                self.predictor.predict(&row, self.row_prediction())
                return report.low, report.high
        finally:
            unlock(&self.busy)
        return self._interval_converted(given(x, ABSENT), level)

    def update(self, x=ABSENT, y=ABSENT, *, weight=1.0):
        """Learn one row: `update(x, y)`, or `update(y)`. The arguments are those of `step`.

        Args:
            x: the features, of shape (dim,). A model without features takes none.
            y: the label.
            weight: how much the row counts.

        Examples:
            >>> mean = ff.Single(ff.OGD(strong_convexity=2.0), ff.SquaredDistance(), 1)
            >>> mean.update(2.0)
            >>> mean.update(6.0, weight=3.0)
            >>> mean.predict()
            5.0
        """
        if self.try_tick(x, y, weight, False) is ABSENT:
            self._tick_converted(Model.update, given(x, y), weight)

    def step(self, x=ABSENT, y=ABSENT, *, weight=1.0):
        """Predict one row and then learn it: `step(x, y)`, or `step(y)` without features.

        This gives the results of `predict` followed by `update`, in less time. A row that is
        refused changes nothing. For many rows at once, use `run`.

        Args:
            x: the features, of shape (dim,): an array, a list, or a named row such as a dict. A
                model without features takes none.
            y: the label, which is a number. Without features it has shape (dim,), and may be a
                number if `dim` is 1.
            weight: how much the row counts, from 0 up. In a composed model it acts much as
                repeating the row that often would. In a ready-made model, only its size beside
                the recent weights counts.

        Returns:
            The prediction that was made before the label was seen. It is a float, except that a
            model without features answers an array `y` with an array.

        Examples:
            >>> model = ff.Single(ff.Ridge(reg=1.0), ff.SquaredError(), 2)
            >>> model.step([1.0, 0.0], 4.0)
            0.0
            >>> model.step([1.0, 0.0], 4.0)
            2.0
        """
        prediction = self.try_tick(x, y, weight, True)
        if prediction is ABSENT:
            return self._tick_converted(Model.step, given(x, y), weight)
        return prediction

    @cython.final
    cdef inline object try_tick(self, x, y, weight, bint predicts):
        """Run one row, or return ABSENT if its arguments need converting."""
        cdef Row row = bare_row(NULL, NULL, 1.0)
        self.enter()
        try:
            if self.predictor is None:
                return ABSENT
            if y is ABSENT and self.predictor.shape.inputs == 0:
                x, y = y, x
            if y is ABSENT or not (self.read(x, y, &row) and read_number(weight, &row.weight)):
                return ABSENT
            self.inspector.check(&row, 0)
            self.predictor.answer(&row, self.row_prediction() if predicts else NULL)
            if not predicts:
                return None
            return self.boxed_prediction(
                self.predictor.shape.inputs > 0 or not isinstance(y, (cnp.ndarray, list, tuple))
            )
        finally:
            unlock(&self.busy)

    def _run(self, Batch batch):
        """Run a batch of rows, or only predict them if it has no labels."""
        self.enter_built()
        try:
            batch.prepare(self._mixer, self.inspector, self.options.delay > 0)
            batch.run(self.predictor, self._mixer)
        finally:
            unlock(&self.busy)

    @property
    def rounds(self):
        """The number of rows learned so far."""
        return 0 if self.predictor is None else self._mixer.rounds()

    def _has_first_state(self):
        self.enter()
        cdef bint is_new = self.predictor is not None and self.predictor.is_new()
        unlock(&self.busy)
        return is_new

    def _install(self, make_mixer, Options options, dict state=None):
        """Build the model anew, in a state from `_dump` if one is given.

        `make_mixer` is as in `stacked`, or None until the dimension is known.
        """
        cdef Mixer mixer = None if make_mixer is None else make_mixer(0)
        cdef Predictor predictor = None
        cdef Inspector inspector = None
        cdef double* row_numbers = NULL
        shape = None
        if mixer is not None:
            inspector = Inspector(mixer, options.on_missing)
            predictor = stacked(mixer, inspector, options, make_mixer)
            shape = RowShape(
                predictor.shape.inputs, predictor.shape.observed, predictor.shape.outputs
            )
            row_numbers = predictor.store.doubles(sum(shape))
            if state:
                predictor.load(loadable(state))
        self.enter()
        replaced = self.predictor
        self.predictor, self.inspector, self._row_shape = predictor, inspector, shape
        self._mixer, self.row_numbers, self.options = mixer, row_numbers, options
        unlock(&self.busy)
        # Only now, since freeing a user's function can run any code.
        del replaced

    def _dump(self, *names):
        """Return the state, or the named pieces of it, as new float64 arrays."""
        self.enter_built()
        try:
            if not names:
                return self.predictor.dump()
            entries, live = self._mixer.store.entries, self._mixer.experts_after(0)
            return {name: (<Entry>entries[name]).dump(live) for name in names}
        finally:
            unlock(&self.busy)

    def _forecast(self, double level):
        """Return the predictions and reports of a model without features, by step and output."""
        cdef Row row = bare_row(NULL, NULL, 1.0)
        cdef Predictor step
        cdef double* out
        self.enter_built()
        try:
            steps = [self.predictor]
            if isinstance(self.predictor, Horizon):
                steps += (<Horizon>self.predictor).later
            predictions = np.empty((len(steps), self.predictor.shape.outputs))
            reports = np.empty((*predictions.shape, REPORT_SIZE))
            out, row.reports = <double*>data_of(predictions), <Report*>data_of(reports)
            row.level = level
            for step in steps:
                step.predict(&row, out)
                out += step.shape.outputs
                row.reports += step.shape.outputs
            return predictions, reports
        finally:
            unlock(&self.busy)

    def _read_coef(self):
        """Return the intercept, which is 0 if there is none, and the other coefficients."""
        self.enter_built()
        try:
            coef = self._mixer.coef()
            if not np.isfinite(coef).all():
                raise_diverged(self.rounds, "its coefficients are not finite; rescale the data")
            return (float(coef[0]), coef[1:]) if self._mixer.has_intercept else (0.0, coef)
        finally:
            unlock(&self.busy)

    def _read_experts(self):
        """Return the live experts' births and shares, in any order, and their mean age."""
        self.enter_built()
        try:
            return (*self.births_and_shares(), self._mixer.window())
        finally:
            unlock(&self.busy)

    def _read_expert_coef(self):
        """Return a row for each live expert, oldest first, with the intercept first if any."""
        self.enter_built()
        try:
            self._mixer.wake_all()
            return self.oldest_first(self._mixer.expert_coef())
        finally:
            unlock(&self.busy)

    def _predict_by_expert(self, x=ABSENT):
        """Return a row for each live expert, oldest first. `x` must be in a usual form."""
        cdef Row row = bare_row(NULL, NULL, 1.0)
        self.enter_built()
        try:
            if not self.read(x, ABSENT, &row):
                raise ValueError("x is not a row of this model's features")
            self.inspector.check(&row, 0)
            if row.gaps == NO_FEATURES:
                return np.full((self._mixer.experts_after(0), 1), NAN)
            self._mixer.wake_all()
            self.predictor.forecast(row.x)
            return self.oldest_first(self._mixer.expert_predictions())
        finally:
            unlock(&self.busy)

    @cython.final
    cdef object oldest_first(self, rows):
        if not np.isfinite(rows).all():
            raise_diverged(self.rounds, "an expert is not finite; rescale the data")
        return rows[self.births_and_shares()[0].argsort(kind="stable")]

    @cython.final
    cdef tuple births_and_shares(self):
        born = np.empty(self._mixer.experts_after(0), np.int64)
        shares = np.empty(len(born))
        self._mixer.read_experts(<int64_t*>data_of(born), <double*>data_of(shares))
        return born, shares

    def _bytes_after(self, more):
        """Return about how much memory the model will hold after this many more rounds."""
        self.enter_built()
        try:
            return self._mixer.bytes_after(more)
        finally:
            unlock(&self.busy)

    cdef int answer(self, Call* call) except -1 nogil:
        if self.predictor is None:
            refuse_without_dim()
        require_sizes(call, &self.inspector.shape, 1)
        self.inspector.check(&call.row, 0)
        call.if_failed = STATUS_FAILED
        # `out` may be the caller's x or y, which a delayed model reads after it has predicted.
        cdef double* prediction = self.row_prediction() if call.predicts else NULL
        cdef Py_ssize_t j
        self.predictor.answer(&call.row, prediction)
        if call.out_size == 1:
            call.out[0] = prediction[0]
        else:
            for j in range(call.out_size):
                call.out[j] = prediction[j]
        return 0

    @cython.final
    cdef inline int enter_built(self) except -1:
        if self.predictor is None:
            raise RuntimeError("the model is not set up: a subclass must call super().__init__")
        return self.enter()

    @cython.final
    cdef inline bint read(self, x, y, Row* row) noexcept:
        """Copy x, and y if it is given, into the model's own row."""
        if self.predictor is None:
            return False
        cdef Py_ssize_t inputs = self.predictor.shape.inputs
        row.x = self.row_numbers
        if not (read_row(x, inputs, self.row_numbers) if inputs else x is ABSENT):
            return False
        if y is ABSENT:
            return True
        row.y = self.row_numbers + inputs
        return read_row(y, self.inspector.shape.observed, self.row_numbers + inputs)

    @cython.final
    cdef inline double* row_prediction(self) noexcept nogil:
        return self.row_numbers + self.inspector.shape.inputs + self.inspector.shape.observed

    @cython.final
    cdef inline object boxed_prediction(self, bint as_float):
        if as_float:
            return self.row_prediction()[0]
        return new_row(self.row_prediction(), self.predictor.shape.outputs)
