# The protocol of every model: predict, update, step and run, with delays and missing values.
#
# The Python class `Model` inherits from this one, so a tick has no Python frame. An argument in an
# unusual form goes to that class, which converts it, or explains it, and calls back.

cdef class Absent:
    """The default of an argument for which None would be a mistake."""

    def __repr__(self):
        return "..."


cdef object ABSENT = Absent()

# A round takes time roughly in proportion to the model's memory. The clock is read about once
# for each time that this many bytes are processed.
cdef Py_ssize_t BYTES_PER_CLOCK_READING = 1 << 21
cdef Py_ssize_t ROWS_CHECKED_AT_ONCE = 512


cdef class Model:
    cdef Mixture mixture  # None until the dimension is known
    cdef Inspector inspector
    cdef Backlog backlog  # None without a delay
    cdef double* row_numbers  # a single row's x, y and prediction
    cdef long busy
    cdef readonly object _failure  # the exception of the last failed call from compiled code

    def predict(self, x=ABSENT):
        """Return the prediction for the features `x`, or for each row of a 2-D `x`.

        A model without features takes no argument. The model does not change.
        """
        cdef Row row = Row(NULL, NULL, 1.0)
        self.enter()
        try:
            if self.read(x, ABSENT, &row):
                self.predict_row(row.x, self.check(&row), self.row_prediction())
                return self.boxed_prediction(self.mixture.loss.outputs == 1)
        finally:
            unlock(&self.busy)
        return self._predict_converted(*given(x, ABSENT))

    def update(self, x=ABSENT, y=ABSENT, *, weight=1.0):
        """Learn from a row: `update(x, y)`, or `update(y)` without features.

        `weight` is 0 or more, and acts much as repeating the row that often would.
        """
        if self.try_tick(x, y, weight, False) is ABSENT:
            self._tick_converted(self.update, given(x, y), weight)

    def step(self, x=ABSENT, y=ABSENT, *, weight=1.0):
        """Do `predict` and then `update`, and return the prediction made before the label."""
        prediction = self.try_tick(x, y, weight, True)
        if prediction is ABSENT:
            return self._tick_converted(self.step, given(x, y), weight)
        return prediction

    @cython.final
    cdef inline object try_tick(self, x, y, weight, bint predicts):
        """Run one row, or return ABSENT if its arguments need converting."""
        cdef Row row
        self.enter()
        try:
            if self.mixture is None:
                return ABSENT
            if y is ABSENT and not self.mixture.loss.has_features:
                x, y = y, x
            if y is ABSENT or not (self.read(x, y, &row) and read_number(weight, &row.weight)):
                return ABSENT
            if not predicts:
                self.tick(&row, self.check(&row), NULL, NULL)
                return None
            self.tick(&row, self.check(&row), self.row_prediction(), NULL)
            return self.boxed_prediction(
                self.mixture.loss.has_features or not isinstance(y, (cnp.ndarray, list, tuple))
            )
        finally:
            unlock(&self.busy)

    @cython.final
    cdef int tick(
        self, const Row* row, Verdict verdict, double* prediction, double* loss
    ) except -1 nogil:
        """Run one checked row. Its prediction and loss are written unless their pointer is NULL."""
        if self.backlog is None and verdict == COMPLETE:
            self.mixture.forecast(row.x)
            self.mixture.learn(row.y, row.weight)
            if prediction != NULL:
                self.write_prediction(prediction)
            if loss != NULL:
                loss[0] = self.mixture.round.play_loss
            return 0
        if verdict == COMPLETE:
            # Even if nobody asks: a row that fails here would block the backlog for good.
            self.mixture.forecast(row.x)
            self.mixture.judge(row.y)
            if prediction != NULL:
                self.write_prediction(prediction)
        elif prediction != NULL:
            self.predict_row(row.x, verdict, prediction)
        if loss != NULL:
            loss[0] = self.mixture.round.play_loss if verdict == COMPLETE else NAN
        cdef Row due
        if self.backlog is not None:
            due = self.backlog.at(self.backlog.oldest)
            if due.weight != NOT_LEARNED:
                self.mixture.forecast(due.x)
                self.mixture.learn(due.y, due.weight)
            self.backlog.replace_oldest(row, verdict)
        return 0

    @cython.final
    cdef int predict_row(self, const double* x, Verdict verdict, double* out) except -1 nogil:
        if verdict == NO_FEATURES:
            out[0] = NAN
        else:
            self.mixture.forecast(x)
            self.write_prediction(out)
        return 0

    @cython.final
    cdef inline void write_prediction(self, double* out) noexcept nogil:
        cdef const double* play = self.mixture.round.play
        cdef Py_ssize_t j
        if self.mixture.loss.has_features:
            out[0] = self.mixture.loss.link(play[0])
        else:
            for j in range(self.mixture.loss.outputs):
                out[j] = play[j]

    def _run(self, Batch batch):
        """Run a batch of rows, or only predict them if it has no labels."""
        self.enter_built()
        try:
            batch.open(self.mixture)
            with nogil:
                self.check_batch(batch)
            learnable = 0 if batch.y == NULL else batch.rows
            if self.backlog is None:
                learnable = max(learnable - batch.incomplete, 0)
            batch.allocate(self.mixture, learnable)
            self.mixture.reserve(learnable)
            batch.started = True
            self.run_batch(batch)
        finally:
            unlock(&self.busy)

    @cython.final
    cdef int check_batch(self, Batch batch) except -1 nogil:
        cdef Py_ssize_t index, stop, start = 0
        cdef Verdict verdict
        cdef Row row
        while start < batch.rows:
            stop = min(start + ROWS_CHECKED_AT_ONCE, batch.rows)
            row = batch.row(start)
            if batch.weights != NULL or not self.inspector.are_plain(&row, stop - start):
                for index in range(start, stop):
                    row = batch.row(index)
                    verdict = self.inspector.inspect(&row)
                    if verdict == REFUSED:
                        self.inspector.refuse(index)
                    batch.incomplete += verdict != COMPLETE
            batch.poll_if_due()
            start = stop
        return 0

    @cython.final
    cdef int run_batch(self, Batch batch) except -1:
        cdef Py_ssize_t index, outputs = self.mixture.loss.outputs
        cdef Py_ssize_t stride = max(1, BYTES_PER_CLOCK_READING // self.mixture.store.used)
        if self.mixture.pool.size == 0:
            stride = 1  # its memory is not the store's
        cdef Py_ssize_t next_reading = stride, next_record = 0 if batch.records else batch.rows
        cdef double* predictions = <double*>data_of(batch.predictions)
        cdef double* losses = <double*>data_of(batch.losses)
        cdef Verdict verdict = COMPLETE
        cdef Row row
        with nogil:
            for index in range(batch.rows):
                row = batch.row(index)
                if batch.incomplete:
                    verdict = self.inspector.inspect(&row)
                if index == next_record:
                    batch.record(self.mixture, index // batch.every)
                    next_record += batch.every
                if self.mixture.pool.looks_ahead:
                    self.mixture.pool.foresee(row.x, batch.rows - index)
                if row.y == NULL:
                    self.predict_row(row.x, verdict, predictions + index)
                else:
                    self.tick(&row, verdict, predictions + index * outputs, losses + index)
                batch.done = index + 1
                if batch.done == next_reading:
                    batch.poll_if_due()
                    next_reading += stride
        return 0

    @property
    def rounds(self):
        """The number of rows learned so far."""
        return 0 if self.mixture is None else self.mixture.round.number - 1

    def _install(self, Mixture mixture, delay, skips_missing, dict state=None):
        """Make a new mixture the model's own, in a state from `_dump` if one is given."""
        cdef Inspector inspector = None
        cdef Backlog backlog = None
        cdef double* row_numbers = NULL
        if mixture is not None:
            inspector = Inspector(mixture, skips_missing)
            if delay:
                backlog = Backlog(mixture.store, delay, inspector)
            row_numbers = mixture.store.doubles(
                mixture.inputs + mixture.loss.observed + mixture.loss.outputs
            )
            if state is not None:
                mixture.load({name: np.require(state[name], np.float64, "AE") for name in state})
        self.enter()
        replaced = self.mixture
        self.mixture, self.inspector, self.backlog = mixture, inspector, backlog
        self.row_numbers = row_numbers
        unlock(&self.busy)
        # Only now, since freeing a user's function can run any code.
        del replaced

    def _dump(self, *names):
        """Return the state, or the named pieces of it, as new float64 arrays."""
        self.enter_built()
        try:
            if not names:
                return self.mixture.dump()
            entries = self.mixture.store.entries
            return {name: (<Entry>entries[name]).dump(self.mixture.round.live) for name in names}
        finally:
            unlock(&self.busy)

    def _read_coef(self):
        self.enter_built()
        try:
            coef = self.mixture.coef()
            if not np.isfinite(coef).all():
                raise_diverged(self.rounds, "its coefficients are not finite; rescale the data")
            return coef
        finally:
            unlock(&self.busy)

    def _read_experts(self):
        """Return the live experts' births and shares, by slot, and their mean age."""
        self.enter_built()
        try:
            born = np.empty(self.mixture.round.live, np.int64)
            shares = np.empty(self.mixture.round.live)
            self.mixture.read_experts(<int64_t*>data_of(born), <double*>data_of(shares))
            return born, shares, self.mixture.window()
        finally:
            unlock(&self.busy)

    @property
    def _mixture(self):
        return self.mixture

    @cython.final
    cdef inline int enter(self) except -1:
        if not try_lock(&self.busy):
            raise RuntimeError(
                "the model is busy, in another thread or in a call that has not returned; "
                "give each thread its own copy()"
            )
        return 0

    @cython.final
    cdef inline int enter_built(self) except -1:
        if self.mixture is None:
            raise RuntimeError("the model is not set up: a subclass must call super().__init__")
        return self.enter()

    @cython.final
    cdef inline bint read(self, x, y, Row* row) noexcept:
        """Copy x, and y if it is given, into the model's own row."""
        if self.mixture is None:
            return False
        cdef Py_ssize_t inputs = self.mixture.inputs
        row.x = self.row_numbers
        if not (read_row(x, inputs, self.row_numbers) if inputs else x is ABSENT):
            return False
        if y is ABSENT:
            return True
        row.y = self.row_numbers + inputs
        return read_row(y, self.inspector.observed, self.row_numbers + inputs)

    @cython.final
    cdef inline Verdict check(self, const Row* row) except? REFUSED:
        cdef Verdict verdict = self.inspector.inspect(row)
        if verdict == REFUSED:
            self.inspector.refuse(0)
        return verdict

    @cython.final
    cdef inline double* row_prediction(self) noexcept nogil:
        return self.row_numbers + self.inspector.inputs + self.inspector.observed

    @cython.final
    cdef inline object boxed_prediction(self, bint as_float):
        if as_float:
            return self.row_prediction()[0]
        return new_row(self.row_prediction(), self.mixture.loss.outputs)


cdef tuple given(x, y):
    return tuple([value for value in (x, y) if value is not ABSENT])
