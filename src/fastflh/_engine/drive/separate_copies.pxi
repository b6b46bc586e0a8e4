# Copies that are models of their own, taken one after another. This serves every kind of model.

# A copy's rows are gathered, about this many numbers at a time, so that it runs as it does alone.
cdef Py_ssize_t NUMBERS_GATHERED = 2048
cdef Py_ssize_t LEAST_ROWS_GATHERED = 24  # as many as an exact kernel looks ahead


@cython.final
cdef class SeparateCopies(Copies):
    """`limit` is a store with the memory limit of all together, or None."""

    cdef tuple models
    cdef void** borrowed  # the models, since a tuple cannot be indexed without the GIL
    cdef dict errors
    cdef Buffer has_failed  # by copy, for threads that cannot look in `errors`
    cdef Store limit
    cdef int64_t covered  # the rounds that each copy can still learn within the limit

    def __init__(self, models, Store limit=None):
        self.models, self.errors = tuple([<Model?>model for model in models]), {}
        self.count, self.borrowed = len(self.models), <void**>PySequence_Fast_ITEMS(self.models)
        self.has_failed, self.limit = aligned_zeros(self.count), limit

    def allow_for(self, double extra):
        """Refuse to hold this many more bytes, which models are about to be given."""
        if extra > 0:
            self.require_room(self.bytes_after([0] * self.count) + extra)
            self.covered = 0

    cdef double bytes_after(self, list rounds) except -1:
        cdef double size = 0.0
        for mixer, more in zip(self.mixers(), rounds):
            size += 0.0 if mixer is None else (<Mixer>mixer).bytes_after(more)
        return size

    cdef int require_room(self, double size) except -1:
        """Stored models may be larger in this build, so only growth is refused."""
        if not self.limit.allows(size) and size > self.bytes_after([0] * self.count):
            self.limit.check(int(size), f"a bank of {self.count:,} copies")
        return 0

    cdef int cover_rounds(self) except -1 with gil:
        """Asking every copy is slow, so cover as many ticks as the limit surely allows."""
        cdef int64_t rounds = 1 << 20
        cdef double size = self.bytes_after([rounds] * self.count)
        while rounds > 1 and not self.limit.allows(size):
            rounds >>= 5
            size = self.bytes_after([rounds] * self.count)
        self.require_room(size)
        self.covered = rounds
        return 0

    cdef bint enter(self) except -1 nogil:
        cdef Py_ssize_t copy
        for copy in range(self.count):
            if not try_lock(&(<Model>self.borrowed[copy]).busy):
                self.unlock_first(copy)
                return refuse_busy()
        self.limits_labels, self.has_custom_experts, self.is_parametric = False, False, True
        for copy in range(self.count):
            if (<Model>self.borrowed[copy]).predictor is None:
                return False
            if copy == 0:
                self.shape = (<Model>self.borrowed[0]).inspector.shape
            elif memcmp(&self.shape, &(<Model>self.borrowed[copy]).inspector.shape, sizeof(Shape)):
                self.leave()
                raise ValueError(f"copy {copy} has been given another dimension than copy 0")
            self.limits_labels |= (<Model>self.borrowed[copy]).inspector.family.limits_labels
            self.has_custom_experts |= (<Model>self.borrowed[copy])._mixer.has_custom_experts
            self.is_parametric &= (<Model>self.borrowed[copy])._mixer.is_parametric
        return True

    cdef void leave(self) noexcept nogil:
        self.unlock_first(self.count)

    cdef void unlock_first(self, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t copy
        for copy in range(count):
            unlock(&(<Model>self.borrowed[copy]).busy)

    cdef void* inspector(self, Py_ssize_t copy) noexcept nogil:
        return <void*>(<Model>self.borrowed[copy]).inspector

    cdef int tick(self, const Ticks* t, Py_ssize_t row) except -1 nogil:
        cdef Call call
        cdef Py_ssize_t copy
        cdef Unchecked answer = <Unchecked><void*>(
            &answer_variance if t.asks_variance else &answer_checked
        )
        if t.y.data != NULL and self.limit is not None:
            if self.covered == 0:
                self.cover_rounds()
            self.covered -= 1
        for copy in range(self.count):
            if not gets_row(t, row, copy):
                write_nans(t, self.shape.outputs, row, copy)
                continue
            call.row, call.out = row_of(t, row, copy), cell(&t.predictions, row, copy)
            if t.has_gaps:
                call.row.gaps = (<Inspector>self.inspector(copy)).inspect(&call.row)
            if answer(self.borrowed[copy], &call) != 0:
                self.keep_error(copy)
                write_nans(t, self.shape.outputs, row, copy)
        return 0

    cdef void keep_error(self, Py_ssize_t copy) noexcept with gil:
        error = self.errors[copy] = pending_error()
        self.has_failures = self.has_failed.data[copy] = True
        if not isinstance(error, Exception):
            self.is_interrupted = True

    cdef dict take_failures(self):
        errors, self.errors = self.errors, {}
        memset(self.has_failed.data, 0, self.count * sizeof(double))
        return errors

    cdef list mixers(self):
        return [(<Model>model)._mixer for model in self.models]

    cdef int expect(self, const Timing* timing, list rounds) except -1:
        if self.limit is not None:
            self.require_room(self.bytes_after(rounds))
            self.covered = 0
        for model, more in zip(self.models, rounds):
            (<Model>model).expect(timing, more > 0)
        return 0

    cdef void record(self, Records records) noexcept nogil:
        cdef Py_ssize_t copy
        for copy in range(self.count):
            records.write((<Model>self.borrowed[copy])._mixer, copy)

    cdef Py_ssize_t coef_size(self) except -1 nogil:
        cdef Py_ssize_t copy, size = plain_coef_size((<Model>self.borrowed[0])._mixer)
        for copy in range(self.count):
            if plain_coef_size((<Model>self.borrowed[copy])._mixer) != size:
                raise ValueError(f"copy {copy} has a coef of another size than copy 0")
        return size

    cdef void read_coef(self, double* out) noexcept nogil:
        cdef Py_ssize_t copy
        for copy in range(self.count):
            out += read_plain_coef(<Model>self.borrowed[copy], out)

    cdef list workers(self, Slice job, Py_ssize_t count):
        job.groups = self.count
        return [Feeder(job, self) for _ in range(count)]


cdef int answer_checked(void* model, void* call) except -1 nogil:
    return (<Model>model).predictor.answer(&(<Call*>call).row, (<Call*>call).out)


cdef int answer_variance(void* model, void* call) except -1 nogil:
    (<Call*>call).out[0] = (<Model>model).variance_at(&(<Call*>call).row)
    return 0


cdef inline Py_ssize_t plain_coef_size(Mixer mixer) noexcept nogil:
    return mixer.coef_size - mixer.has_intercept


cdef inline Py_ssize_t read_plain_coef(Model model, double* out) noexcept nogil:
    """Write the coefficients without the intercept, and return their count."""
    cdef Py_ssize_t size = plain_coef_size(model._mixer)
    if model._mixer.has_intercept:
        model._mixer.read_coef(model.row_numbers)  # which has room for x and y
        memcpy(out, model.row_numbers + 1, size * sizeof(double))
    else:
        model._mixer.read_coef(out)
    return size


@cython.final
cdef class Feeder(Worker):
    """Gathers a copy's rows, runs them, and puts the results in their places. A group is a copy."""

    cdef SeparateCopies copies
    cdef Store store
    cdef Py_ssize_t copy  # whose rows are gathered
    cdef Py_ssize_t next_row  # in a bank, the first that has not been looked at
    cdef Py_ssize_t room  # for this many rows
    cdef int64_t* places  # the batch's row for each that is gathered
    cdef Rows rows
    cdef Timing timing
    cdef unsigned char* gaps

    def __init__(self, Slice job, SeparateCopies copies):
        super().__init__(job)
        cdef Shape shape = copies.shape
        cdef Store store = Store(INFINITY, "")
        self.copies, self.store = copies, store
        room = max(LEAST_ROWS_GATHERED, NUMBERS_GATHERED // (shape.inputs + shape.observed))
        self.room = room
        self.places, self.gaps = <int64_t*>store.doubles(room), <unsigned char*>store.doubles(room)
        self.rows.x, self.rows.weights = store.doubles(room * shape.inputs), store.doubles(room)
        if job.ticks.y.data != NULL:
            self.rows.y = store.doubles(room * shape.observed)
        self.rows.predictions = store.doubles(room * shape.outputs)
        self.rows.losses = store.doubles(room)
        if job.ticks.reports.data != NULL:
            self.rows.reports = <Report*>store.doubles(room * shape.outputs * REPORT_SIZE)
            self.rows.level = job.level
        if job.timing != NULL:
            self.timing, self.rows.timing = job.timing[0], &self.timing
            self.timing.places = self.places

    cdef void play(self, Py_ssize_t copy) noexcept nogil:
        cdef Py_ssize_t k
        cdef Py_ssize_t outputs = self.copies.shape.outputs
        cdef const Ticks* t = &self.job.ticks
        self.copy, self.next_row = copy, self.job.start
        while self.gather(copy):
            if not self.copies.has_failed.data[copy]:
                if (<Unchecked><void*>&feed)(<void*>self, self.copies.borrowed[copy]) != 0:
                    self.copies.keep_error(copy)
            for k in range(self.rows.done):
                copy_few(
                    outputs, self.rows.predictions + k * outputs,
                    cell(&t.predictions, self.places[k], copy),
                )
                cell(&t.losses, self.places[k], copy)[0] = self.rows.losses[k]
                if self.rows.reports != NULL:
                    memcpy(
                        cell(&t.reports, self.places[k], copy), self.rows.reports + k * outputs,
                        outputs * sizeof(Report),
                    )
            for k in range(self.rows.done, self.rows.count):
                write_nans(t, outputs, self.places[k], copy)
                self.record((<Model>self.copies.borrowed[copy])._mixer, self.places[k])

    cdef Py_ssize_t gather(self, Py_ssize_t copy) noexcept nogil:
        """Take the copy's next rows in the slice, and return how many there are."""
        cdef Shape shape = self.copies.shape
        cdef Py_ssize_t k, count = 0
        cdef Row row
        if self.job.next_rows == NULL:
            count = self.find_places(copy)
        else:
            while count < self.room and self.job.first_rows[copy] < self.job.stop:
                self.places[count] = self.job.first_rows[copy]
                self.job.first_rows[copy] = self.job.next_rows[self.places[count]]
                count += 1
        for k in range(count):
            row = row_of(&self.job.ticks, self.places[k], copy)
            copy_few(shape.inputs, row.x, <double*>self.rows.x + k * shape.inputs)
            if row.y != NULL:
                copy_few(shape.observed, row.y, <double*>self.rows.y + k * shape.observed)
            (<double*>self.rows.weights)[k] = row.weight
        if self.rows.reports != NULL:
            blank_reports(self.rows.reports, count * shape.outputs)
        self.rows.count, self.rows.done, self.rows.gaps = count, 0, NULL
        return count

    cdef inline Py_ssize_t find_places(self, Py_ssize_t copy) noexcept nogil:
        """Find a bank's rows that the copy gets, and pass over the others."""
        cdef Py_ssize_t count = 0
        while count < self.room and self.next_row < self.job.stop:
            if gets_row(&self.job.ticks, self.next_row, copy):
                self.places[count], count = self.next_row, count + 1
            elif count and self.job.is_recorded(self.next_row):
                break  # Its record must follow the rows before it.
            else:
                write_nans(&self.job.ticks, self.copies.shape.outputs, self.next_row, copy)
                self.record((<Model>self.copies.borrowed[copy])._mixer, self.next_row)
            self.next_row += 1
        return count

    cdef int run(self, Model model) except -1 nogil:
        cdef Rows* rows = &self.rows
        cdef Py_ssize_t stop
        if self.job.ticks.has_gaps:
            memset(self.gaps, 0, rows.count)
            if model.inspector.check_each(rows, 0, rows.count, self.gaps):
                rows.gaps = self.gaps
        while rows.done < rows.count:
            while model.predictor.learn_known(rows):
                pass
            self.record(model._mixer, self.places[rows.done])
            stop = rows.done + 1
            if model._mixer.rounds() > 0:
                self.first_sighted = min(self.first_sighted, self.places[rows.done])
                stop = self.next_recorded(stop)
            model.predictor.run(rows, stop)
        return 0

    cdef inline Py_ssize_t next_recorded(self, Py_ssize_t k) noexcept nogil:
        if self.job.records is None:
            return self.rows.count
        while k < self.rows.count and self.places[k] % self.job.every:
            k += 1
        return k

    cdef inline void record(self, Mixer mixer, Py_ssize_t row) noexcept nogil:
        cdef const Strided* losses = &self.job.ticks.losses  # A record's entries lie as these do.
        cdef Py_ssize_t entry
        if self.job.is_recorded(row):
            entry = row // self.job.every * losses.per_row + self.copy * losses.per_copy
            self.job.records.write(mixer, entry)


cdef int feed(void* feeder, void* model) except -1 nogil:
    return (<Feeder>feeder).run(<Model>model)
