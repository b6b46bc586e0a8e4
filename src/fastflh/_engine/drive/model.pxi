# The protocol of every model: predict, update, step and run, with delays and missing values.
#
# The Python class `Model` inherits from this one, so a tick has no Python frame. An argument in an
# unusual form goes to that class, which converts it, or explains it, and calls back.

RowShape = collections.namedtuple("RowShape", "inputs observed outputs")
# `now` is the last time given, and `kind` is 0 before there is one. `rows` counts all so far.
Reading = collections.namedtuple("Reading", "kind now rows")


cdef class Model(Guarded):
    # These four are None until the dimension is known.
    cdef readonly Mixer _mixer
    cdef Predictor predictor  # the mixer in its wrappers
    cdef Inspector inspector
    cdef readonly object _row_shape
    cdef double* row_numbers  # a single row's x, y and prediction
    cdef Delayed delayed  # the predictor, if labels have been or will be late, and otherwise None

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
                self.read(x, ABSENT, &row) and self.predictor.has_intervals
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
            batch.prepare(self._mixer, self.inspector, self.delayed)
            self.expect(batch.rows.timing, batch.rows.y != NULL)
            batch.run(self.predictor, self._mixer)
        finally:
            unlock(&self.busy)

    @property
    def rounds(self):
        """The number of rows learned so far."""
        with cython.critical_section(self):  # It answers while the model is busy, too.
            return 0 if self.predictor is None else self._mixer.rounds()

    def _has_first_state(self):
        self.enter()
        cdef bint is_new = self.predictor is not None and self.predictor.is_new()
        unlock(&self.busy)
        return is_new

    def _install(
        self, Mixer mixer=None, Predictor predictor=None, Inspector inspector=None, dict state=None
    ):
        """Take what `stacked` returns, or nothing until the dimension is known.

        `state` is from `_dump`.
        """
        cdef double* row_numbers = NULL
        shape = None
        if predictor is not None:
            shape = RowShape(**predictor.shape)
            row_numbers = predictor.store.doubles(sum(shape))
            if state:
                predictor = loaded(predictor, mixer, inspector, loadable(state))
        self.enter()
        with cython.critical_section(self):
            replaced = self.predictor
            self.predictor, self.inspector, self._row_shape = predictor, inspector, shape
            self._mixer, self.row_numbers = mixer, row_numbers
            self.delayed = predictor if isinstance(predictor, Delayed) else None
        unlock(&self.busy)
        # Only now, since freeing a user's function can run any code.
        del replaced

    def _dump(self, *names):
        """Return the state, or the named pieces of it, as new float64 arrays."""
        self.enter_built()
        try:
            if not names:
                return dumped(self.predictor, self._mixer)
            entries, live = self._mixer.store.entries, self._mixer.experts_after(0)
            return {name: (<Entry>entries[name]).dump(live) for name in names}
        finally:
            unlock(&self.busy)

    def _reaching_over_absent(self):
        """Return this model or, while absent slots wait, a copy whose later steps allow for them.

        Tuning them cannot be undone, and a forecast must change nothing.
        """
        if self.delayed is None or not self.delayed.queue.count > self.delayed.delay > 0:
            return self
        cdef Model model = self.copy()
        for ahead, step in enumerate(model.predictor.steps()):
            (<Predictor>step).tune(1.0 + model.delayed.queue.count + ahead)
        return model

    def _forecast(self, double level):
        """Return the predictions and reports of a model without features, by step and output."""
        cdef Row row = bare_row(NULL, NULL, 1.0)
        cdef Predictor step
        cdef double* out
        self.enter_built()
        try:
            steps = self.predictor.steps()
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

    def _read_covariance(self):
        """Return that of the coefficients, without the intercept. The mixer must have one."""
        self.enter_built()
        try:
            covariance = np.empty((self._mixer.coef_size, self._mixer.coef_size))
            self._mixer.read_covariance(<double*>data_of(covariance))
            return covariance[1:, 1:].copy() if self._mixer.has_intercept else covariance
        finally:
            unlock(&self.busy)

    def _read_stds(self, rows):
        """Return `std` for each row of a C-ordered float64 array. It needs a covariance too."""
        cdef Row row = bare_row(<double*>data_of(rows), NULL, 1.0)
        cdef Py_ssize_t index
        variances = np.empty(len(rows))
        cdef double* out = <double*>data_of(variances)
        self.enter_built()
        try:
            for index in range(len(rows)):
                PyErr_CheckSignals()
                self.inspector.check(&row, index)
                out[index] = self.variance_at(&row)
                row.x += self.predictor.shape.inputs
            return np.sqrt(variances)
        finally:
            unlock(&self.busy)

    @cython.final
    cdef inline double variance_at(self, const Row* row) noexcept nogil:
        return NAN if row.gaps == NO_FEATURES else self.predictor.variance_at(row.x)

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

    def _bytes_to_wait(self, rows):
        """Return how much more memory it needs for this many rows to wait at once."""
        self.enter_built()
        try:
            if self.delayed is not None:
                rows -= self.delayed.queue.capacity
            size = place_bytes(row_size(self.predictor) + self.predictor.record_size, True)
            return max(rows + 1, 0) * size * (1 + ROOM_FOR_EXPERTS) + self._mixer.late_bytes()
        finally:
            unlock(&self.busy)

    def _read_clock(self):
        """Return a `Reading`, or refuse to keep time."""
        self.enter_built()
        try:
            require_free_labels(self.predictor)
            rows = self._mixer.rounds() + self._mixer.skipped
            if self.delayed is None:
                return Reading(0, 0.0, rows)
            clock = self.delayed.clock
            now = int(clock.now.whole) + int(clock.now.rest) if clock.now.rest else clock.now.whole
            return Reading(int(clock.kind), now, rows + self.delayed.queue.count)
        finally:
            unlock(&self.busy)

    @property
    def _keeps_time(self):
        return self.delayed is not None and not self.delayed.delay

    @cython.final
    cdef Delayed open_queue(self):
        require_free_labels(self.predictor)
        if self.delayed is None:
            delayed = Delayed(self.predictor, 0, self.inspector)
            with cython.critical_section(self):
                self.predictor = self.delayed = delayed
        return self.delayed

    @cython.final
    cdef int expect(self, const Timing* timing, bint has_labels) except -1:
        """Get ready for a run's rows, or refuse them."""
        if timing != NULL and timing.kind:
            self.open_queue()
        elif has_labels and self.delayed is not None:
            self.delayed.require_no_times()
        return 0

    cdef int answer(self, Call* call) except -1 nogil:
        if self.predictor is None:
            refuse_without_dim()
        if not (call.predicts or call.learns):
            return self.answer_coef(call)
        if call.measures:
            return write_shape(call, 1, self.inspector.shape.outputs)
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
    cdef int answer_coef(self, Call* call) except -1 nogil:
        cdef Py_ssize_t j, size = plain_coef_size(self._mixer)
        if not self._mixer.is_parametric:
            raise ValueError(f"compiled code cannot read this coef: {NOT_PARAMETRIC}")
        if call.measures:
            return write_shape(call, 1, size)
        require_size("out", call.out, call.out_size, size)
        read_plain_coef(self, call.out)
        for j in range(size):
            if not fabs(call.out[j]) < INFINITY:
                raise_diverged(self._mixer.rounds(), "its coefficients are not finite")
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


cdef int require_free_labels(Predictor predictor) except -1:
    if predictor.counts_rows:
        raise ValueError(
            "a model with a delay, a season or a horizon counts in rows, so it takes no tickets, "
            "time or known_at"
        )
    return 0


cdef dict dumped(Predictor predictor, Mixer mixer):
    state = predictor.dump()
    if mixer.skipped and not predictor.counts_rows:  # They count towards the default time.
        state["skipped"] = np.array([[mixer.skipped]], np.float64)
    return state


cdef Predictor loaded(Predictor predictor, Mixer mixer, Inspector inspector, dict state):
    if "clock" in state and not predictor.counts_rows:
        predictor = Delayed(predictor, 0, inspector)
    if "skipped" in state:
        mixer.skipped = int(popped_table(state, "skipped", 1, 1).clip(0, 2**53).item())
    predictor.load(state)
    return predictor


cdef dict loadable(dict state):
    """Return a stored state with float64 arrays in it, beside any experts of a user's own."""
    return {
        name: piece if name == "experts" else np.require(piece, np.float64, ["A", "E"])
        for name, piece in state.items()
    }
