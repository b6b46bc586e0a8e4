# The rows of one call to `run` or `predict`, what is written for them, and how far it has got.

# A long call takes the GIL this often, to answer Ctrl-C and to report progress.
cdef double POLL_SECONDS = 0.02
cdef Py_ssize_t ROWS_CHECKED_AT_ONCE = 512
cdef Py_ssize_t REPORT_SIZE = sizeof(Report) // sizeof(double)


cdef inline void blank_reports(Report* reports, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        reports[j] = Report(NAN, NAN, NAN, NAN, 0.0)


cdef class Job:
    """What a run of one model has in common with a run of many."""

    cdef readonly Py_ssize_t every
    cdef readonly Py_ssize_t blind  # the rows that were predicted before any was learned
    cdef readonly bint started  # whether the rows passed their checks
    cdef readonly object predictions, losses
    cdef readonly object reports  # by output and field, or None unless `ask_for_reports` was called
    cdef readonly object owners  # in a panel, the copy that each row is for
    cdef readonly Records records  # or None
    cdef public object progress  # None, or a function that is told how many rows are done

    cdef object given, record_names
    cdef Py_ssize_t count  # of rows
    cdef double next_poll, level
    cdef tuple times  # the arrays of `timing`, or None
    cdef Timing timing

    def __init__(self, x, y=None, weights=None, record=(), every=1):
        self.given, self.record_names = (x, y, weights), tuple(record)
        self.count = len(y if x is None else x)
        self.every = min(every, self.count + 1)

    @property
    def done(self):
        raise NotImplementedError

    def ask_for_reports(self, double level):
        self.level = level

    def set_times(self, time, known_at, int kind):
        """Take arrays of float64 or int64. The caller has checked them against the models."""
        self.timing = Timing(times_in(time, self.count), times_in(known_at, self.count), kind, NULL)
        self.times = time, known_at

    def set_slots(self, has_row):
        """For models with a fixed delay: take an int64 array that is 0 at each absent slot."""
        self.set_times(has_row, has_row, 0)

    @cython.final
    cdef const Timing* open_timing(self) noexcept:
        return NULL if self.times is None else &self.timing

    @cython.final
    cdef Report* open_reports(self) except? NULL:
        if self.level == 0:
            return NULL
        self.reports = np.empty((*self.predictions.shape, REPORT_SIZE))
        blank_reports(<Report*>data_of(self.reports), self.predictions.size)
        return <Report*>data_of(self.reports)

    @cython.final
    cdef int open_records(self, list mixers, rounds, tuple copies) except -1:
        entries = ((self.count + self.every - 1) // self.every, *copies)
        if self.record_names:
            self.records = Records(self.record_names, mixers, rounds, entries)
        return 0

    @cython.final
    cdef int poll_if_due(self) except -1 nogil:
        if monotonic() >= self.next_poll:
            self.poll()
        return 0

    @cython.final
    cdef int poll(self) except -1 with gil:
        PyErr_CheckSignals()
        if self.progress is not None:
            self.progress(self.done)
        self.next_poll = monotonic() + POLL_SECONDS
        return 0


cdef int require_plain(array, size) except -1:
    if array is not None and not (
        array.size == size
        and array.dtype == np.float64
        and array.flags.c_contiguous
        and array.flags.aligned
    ):
        raise ValueError("a batch needs C-ordered float64 arrays of the model's widths")
    return 0


cdef Times times_in(array, size) except *:
    cdef bint are_integers = array.dtype == np.int64
    require_plain(array.view(np.float64) if are_integers else array, size)
    return Times(data_of(array), are_integers)


@cython.final
cdef class Batch(Job):
    """`x`, `y` and `weights` are C-ordered float64 arrays of the model's widths, or None."""

    cdef object gaps
    cdef Rows rows
    cdef Py_ssize_t idle_bytes  # of the model's memory, which a round does not go through

    @property
    def done(self):
        return self.rows.done

    cdef int prepare(self, Mixer mixer, Inspector inspector, Delayed delayed) except -1:
        """Do all that can refuse the batch as a whole."""
        cdef Rows* rows = &self.rows
        rows.count = self.count
        for array, width in zip(self.given, (inspector.shape.inputs, inspector.shape.observed, 1)):
            require_plain(array, rows.count * width)
        x, y, weights = self.given
        rows.y, rows.weights, rows.weight = <double*>data_of(y), <double*>data_of(weights), 1.0
        rows.x = rows.y if x is None else <double*>data_of(x)
        self.next_poll = monotonic() + POLL_SECONDS
        self.gaps = np.zeros(rows.count, np.uint8)
        cdef unsigned char* gaps = <unsigned char*>data_of(self.gaps)
        cdef Py_ssize_t stop, start = 0, incomplete = 0
        with nogil:
            while start < rows.count:
                stop = min(start + ROWS_CHECKED_AT_ONCE, rows.count)
                incomplete += inspector.check_each(rows, start, stop, gaps)
                self.poll_if_due()
                start = stop
        rows.gaps = gaps if incomplete else NULL
        rows.timing = self.open_timing()
        rounds = 0 if y is None else rows.count - incomplete
        if y is not None and delayed is not None:
            # Rows that wait may be learned too. Under a fixed delay, each row pushes one out.
            rounds = rows.count if delayed.delay else rounds + delayed.queue.scheduled
        self.predictions = np.empty((rows.count, mixer.shape.outputs))
        self.losses = np.empty(rows.count)
        rows.predictions = <double*>data_of(self.predictions)
        rows.losses = <double*>data_of(self.losses)
        rows.reports, rows.level = self.open_reports(), self.level
        self.open_records([mixer], [rounds], ())
        mixer.reserve(rounds)
        if delayed is not None:
            self.idle_bytes = delayed.queue.capacity * place_bytes(delayed.queue.width, False)
        return 0

    cdef int run(self, Predictor predictor, Mixer mixer) except -1:
        self.started = True
        cdef Py_ssize_t used = <Py_ssize_t>predictor.store.used - self.idle_bytes
        cdef Py_ssize_t stride = max(1, predictor.rows_at_once, BYTES_PER_CLOCK_READING // used)
        if not mixer.is_parametric:
            stride = 1  # its memory is not the store's
        if mixer.has_custom_experts:  # They would take the GIL back twice a round.
            return self.run_rows(predictor, mixer, stride)
        with nogil:
            return self.run_rows(predictor, mixer, stride)

    cdef int run_rows(self, Predictor predictor, Mixer mixer, Py_ssize_t stride) except -1 nogil:
        """Read the clock after every `stride` rows."""
        cdef Py_ssize_t stop, count = self.rows.count
        cdef Py_ssize_t next_reading = stride, next_record = count if self.records is None else 0
        while self.rows.done < count:
            while predictor.learn_known(&self.rows):
                self.poll_if_due()
            if self.rows.done == next_record:
                self.records.write(mixer, next_record // self.every)
                next_record += self.every
            stop = min(next_reading, next_record, count)
            if mixer.rounds() == 0 and self.rows.y != NULL:
                self.blind = stop = self.rows.done + 1
            predictor.run(&self.rows, stop)
            if self.rows.done == next_reading:
                self.poll_if_due()
                next_reading += stride
        return 0
