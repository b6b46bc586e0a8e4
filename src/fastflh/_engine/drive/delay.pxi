# Labels that arrive late: after a fixed delay, at a time that a run gives, or with a ticket.

# The usual horizon is a fading mean over this many labels, and ten horizons more.
cdef const double HORIZON_MEMORY = 100.0
# The queue never shrinks, so it leaves this share of its own size free for the experts to come.
cdef const double ROOM_FOR_EXPERTS = 0.125
cdef const double NO_ROW = -2.0  # the weight of a season's slot whose row is absent


cdef struct Clock:
    double kind  # of the times that the model has had, or 0 if it has had none
    Moment now
    double horizon  # the mean of 1 + the rows that still wait when a label is learned
    double labels  # in that mean


cdef inline Moment moment_at(const Timing* timing, Times times, Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t index = row if timing.places == NULL else timing.places[row]
    if not times.are_integers:
        return Moment((<const double*>times.data)[index], 0.0)
    cdef int64_t value = (<const int64_t*>times.data)[index], low = value & 2047
    return Moment(<double>value, (<double>(value - low) - <double>value) + low)


cdef inline Py_ssize_t row_size(Predictor predictor) noexcept:
    return predictor.shape.inputs + predictor.shape.observed + 1


@cython.final
cdef class Delayed(Wrapper):
    """The outermost wrapper. It issues each row when it comes, and resolves it when it is due.

    A place in its queue holds a row's x, y and weight, and then its record. Under a fixed delay,
    that many places are always taken, at first by rows that never came. An absent slot of a season
    waits among them but pushes none out, so that a holiday brings no label sooner.
    """

    cdef Inspector inspector
    cdef Queue queue
    cdef Py_ssize_t delay, row_size
    cdef dict tickets  # the address of each one's place, oldest first
    cdef Clock clock
    cdef double* unwanted  # a prediction that nobody asks for

    def __init__(self, Predictor inner, delay, Inspector inspector):
        super().__init__(inner)
        self.row_size = row_size(inner)
        self.queue = Queue(self.store, self.row_size + self.record_size, delay)
        self.inspector, self.delay, self.tickets = inspector, delay, {}
        self.unwanted, self.clock.horizon = self.store.doubles(self.shape.outputs), 1.0 + delay
        self.counts_rows |= delay > 0
        cdef Place* place = self.queue.first
        while place != NULL:
            numbers_of(place)[self.row_size - 1], place = NOT_LEARNED, place.next
        inner.tune(self.clock.horizon)

    cdef int step(self, const Row* row, double* prediction, double* loss) except -1 nogil:
        self.require_no_times()
        cdef Place* place = self.prepare(row, prediction, loss)
        if not self.delay:
            return self.learn_at_once(row, place)
        cdef Row due = self.row_in(self.queue.first)
        due.reports, due.waiting = row.reports, self.queue.count
        self.inner.resolve(&due)
        self.queue.schedule(self.keep(row), Moment(0.0, 0.0))
        self.queue.pop()
        return self.pass_absent() if self.queue.count > self.delay else 0

    cdef int pass_absent(self) except -1 nogil:
        """Pass the absent slots whose turn has come. Predictions must reach over the others."""
        cdef Row due
        while numbers_of(self.queue.first)[self.row_size - 1] == NO_ROW:
            due = self.row_in(self.queue.first)
            self.inner.resolve(&due)
            self.queue.pop()
        return self.inner.tune(1.0 + self.queue.count)

    cdef int run_slots(self, Rows* rows, Py_ssize_t stop) except -1 nogil:
        cdef Py_ssize_t index
        cdef double* prediction
        cdef Place* place
        cdef Row row
        for index in range(rows.done, stop):
            row = row_at(rows, &self.shape, index)
            prediction = rows.predictions + index * self.shape.outputs
            if moment_at(rows.timing, rows.timing.time, index).whole:
                self.step(&row, prediction, rows.losses + index)
            else:
                place = self.prepare(&row, prediction, rows.losses + index)
                numbers_of(place)[self.row_size - 1] = NO_ROW
                self.queue.schedule(self.keep(&row), Moment(0.0, 0.0))
                self.pass_absent()
            rows.done = index + 1
        return 0

    cdef int run(self, Rows* rows, Py_ssize_t stop) except -1 nogil:
        if rows.timing == NULL:
            return Predictor.run(self, rows, stop)
        if self.delay:
            return self.run_slots(rows, stop)
        # A flood of labels goes back to the driver, which answers Ctrl-C.
        cdef Py_ssize_t index, labels_left = 2 * (stop - rows.done)
        cdef Moment known_at
        cdef Place* place
        cdef Row row
        for index in range(rows.done, stop):
            while self.learn_known(rows):
                labels_left -= 1
                if labels_left < 0:
                    return 0
            row = row_at(rows, &self.shape, index)
            place = self.prepare(
                &row, rows.predictions + index * self.shape.outputs, rows.losses + index
            )
            known_at = moment_at(rows.timing, rows.timing.known_at, index)
            if precedes(self.clock.now, known_at):
                self.queue.schedule(self.keep(&row), known_at)
            else:
                self.learn_at_once(&row, place)
            rows.done = index + 1
        return 0

    cdef bint learn_known(self, const Rows* rows) except -1 nogil:
        if rows.timing == NULL or self.delay:
            return False
        cdef Place* place = self.queue.soonest()
        self.clock.kind, self.has_past = rows.timing.kind, True
        self.clock.now = moment_at(rows.timing, rows.timing.time, rows.done)
        if place == NULL or precedes(self.clock.now, place.known_at):
            return False
        cdef Row due = self.row_in(place)
        if rows.reports != NULL:
            due.reports = rows.reports + rows.done * self.shape.outputs
        self.learn_between(&due)
        self.queue.pop()
        return True

    cdef inline int require_no_times(self) except -1 nogil:
        if self.queue.scheduled and not self.delay:
            raise ValueError(
                f"{self.queue.scheduled:,} rows of an earlier run still wait for their known_at, "
                "so each new row needs a time: pass time= or known_at= to run"
            )
        return 0

    cdef inline Place* prepare(
        self, const Row* row, double* prediction, double* loss
    ) except NULL nogil:
        """Issue a row, and write it to the vacant place, which is not yet taken."""
        if self.queue.vacant == NULL:
            self.grow()
        cdef Place* place = self.queue.vacant
        cdef double* x = numbers_of(place)
        # Even if nobody asks: a row that cannot be predicted would block the others for good.
        prediction = self.unwanted if prediction == NULL else prediction
        self.inner.issue(row, x + self.row_size, prediction, loss)
        if row.gaps != COMPLETE or row.y == NULL:
            memset(x, 0, self.row_size * sizeof(double))
        if row.gaps == COMPLETE:
            copy_few(self.shape.inputs, row.x, x)
            copy_few(0 if row.y == NULL else self.shape.observed, row.y, x + self.shape.inputs)
        x[self.row_size - 1] = row.weight if row.gaps == COMPLETE else NOT_LEARNED
        return place

    cdef int grow(self) except -1 with gil:
        """Leave memory to learn the waiting rows with, or a full queue could never be emptied."""
        cdef double size = self.queue.count * place_bytes(self.queue.width, True)
        cdef double late = self.inspector.mixer.late_bytes() if size else 0.0
        return self.queue.grow(late + ROOM_FOR_EXPERTS * size)

    cdef inline Place* keep(self, const Row* row) noexcept nogil:
        """Take the place of the row that was last prepared."""
        cdef Place* place = self.queue.take()
        self.inner.advance(row, numbers_of(place) + self.row_size)
        self.has_past = True
        return place

    cdef inline Row row_in(self, Place* place) noexcept nogil:
        cdef const double* x = numbers_of(place)
        cdef Row row = bare_row(x, x + self.shape.inputs, x[self.row_size - 1])
        row.gaps = NO_LABEL if row.weight == NOT_LEARNED or row.weight == NO_ROW else COMPLETE
        row.record = x + self.row_size
        return row

    cdef int learn_at_once(self, const Row* row, Place* place) except -1 nogil:
        cdef Row due = self.row_in(place)
        due.reports, due.waiting = row.reports, self.queue.count
        self.learn_and_tune(&due)
        self.queue.release(self.keep(row))
        return 0

    cdef inline int learn_between(self, Row* due) except -1 nogil:
        """Learn a row that is still in the queue."""
        due.waiting, due.is_between = self.queue.count - 1, True
        return self.learn_and_tune(due)

    cdef inline int learn_and_tune(self, const Row* due) except -1 nogil:
        cdef Clock* clock = &self.clock
        self.inner.resolve(due)
        if due.gaps != COMPLETE:
            return 0
        clock.labels = min(clock.labels + 1.0, HORIZON_MEMORY + 10.0 * clock.horizon)
        clock.horizon += (1.0 + due.waiting - clock.horizon) / clock.labels
        return self.inner.tune(clock.horizon)

    # Tickets

    cdef int open(self, ticket, const Row* row, double* prediction) except -1:
        cdef double loss
        if ticket in self.tickets:
            raise ValueError(f"ticket {ticket} is open already")
        self.tickets[ticket] = <uintptr_t>self.prepare(row, prediction, &loss)
        self.keep(row)
        return 0

    cdef int close(self, ticket, const double* y, double weight) except -1:
        """Learn an open ticket's row, or pass over it if `y` is NULL."""
        cdef Place* place = <Place*><uintptr_t>self.tickets[ticket]
        cdef Row due = self.row_in(place)
        cdef bint is_learned = y != NULL and due.gaps == COMPLETE
        if y != NULL:
            due.y, due.weight = y, weight
            self.inspector.check(&due, 0)
        if not is_learned:
            due.gaps = NO_LABEL
        self.learn_between(&due)
        self.queue.release(place)
        del self.tickets[ticket]
        return 0

    # State

    cdef list steps(self):
        return self.inner.steps()

    cdef dict dump(self):
        known_at, rows = self.queue.dump(list(self.tickets.values()))
        state = self.inner.dump() | {"waiting": rows[:, :self.row_size].copy()}
        if self.record_size:
            state["issued"] = rows[:, self.row_size:].copy()
        if not self.delay:
            state["clock"] = new_row(<double*>&self.clock, sizeof(Clock) // sizeof(double))
            state["known_at"], state["tickets"] = known_at, digits_of(self.tickets)
        return state

    cdef int load(self, dict state) except -1:
        if self.delay:
            rows = popped_table(state, "waiting", None, self.row_size)
            known_at, tickets = np.zeros((len(rows), 2)), []
            has_row = rows[:, self.row_size - 1] != NO_ROW
            if has_row.sum() != self.delay or not has_row[0]:
                raise ValueError(f"the state's waiting is invalid: its shape is {rows.shape}")
            self.clock.horizon = 1.0 + len(rows)
        else:
            self.clock = loaded_clock(state.pop("clock"))
            known_at = popped_table(state, "known_at", None, 2)
            tickets = integers_of(popped_table(state, "tickets", None, None))
            rows = popped_table(state, "waiting", len(known_at) + len(tickets), self.row_size)
        if self.record_size:
            rows = np.hstack([rows, popped_table(state, "issued", len(rows), self.record_size)])
        addresses = self.queue.load(known_at, rows)
        self.tickets = dict(zip(tickets, addresses[len(known_at):]))
        cdef Row row
        for index, address in enumerate(addresses):
            row = self.row_in(<Place*><uintptr_t>address)
            if row.gaps == COMPLETE:
                row.y = row.y if index < len(known_at) else NULL
                self.inspector.check(&row, index)
        Wrapper.load(self, state)
        return self.inner.tune(self.clock.horizon)


cdef Clock loaded_clock(numbers) except *:
    cdef Clock clock
    if not (
        read_row(numbers, sizeof(Clock) // sizeof(double), <double*>&clock)
        and 0 <= clock.kind <= 4 and 1 <= clock.horizon <= LARGEST_INPUT and clock.labels >= 0
    ):
        raise ValueError("the state's clock is invalid")
    return clock


cdef object digits_of(tickets):
    """Return a row for each ticket: its two's complement in base 2^32, lowest digit first."""
    width = max([ticket.bit_length() for ticket in tickets], default=0) // 32 + 1
    spelled = b"".join([ticket.to_bytes(4 * width, "little", signed=True) for ticket in tickets])
    return np.frombuffer(spelled, "<u4").reshape(-1, width).astype(np.float64)


cdef list integers_of(digits):
    whole = digits.clip(0, 2**32 - 1).astype("<u4")
    tickets = [int.from_bytes(row.tobytes(), "little", signed=True) for row in whole]
    if (whole != digits).any() or len(set(tickets)) != len(tickets):
        raise ValueError("the state's tickets are invalid")
    return tickets
