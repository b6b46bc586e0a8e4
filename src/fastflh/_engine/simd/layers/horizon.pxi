# Forecasts of several rows, by the direct method: each step is a model with its own delay.

@cython.final
cdef class Follower(Predictor):
    """A Tracker's forecast combination under a longer delay. All else is the same at any delay.

    So it borrows the rest from a leader, which must have just taken the same row.
    """

    cdef Columns leader
    cdef list combinations
    cdef void** borrowed  # the combinations, since a list cannot be indexed without the GIL
    cdef double* plays

    def __init__(self, Columns leader):
        self.leader, self.shape, self.family = leader, leader.shape, leader.family
        self.store = store = Store(leader.store.limit, "a shorter horizon")
        self.combinations = [Combination(store, REAL_LABELS, f"{j}_") for j in range(leader.count)]
        for j, combination in enumerate(self.combinations):
            (<Combination>combination).build_late_parts(store, f"{j}_")
        self.borrowed = <void**>PySequence_Fast_ITEMS(self.combinations)
        self.play = self.plays = self.store.doubles(leader.count)
        self.record_size = leader.record_size

    cdef int tune(self, double horizon) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(self.shape.outputs):
            (<Combination>self.borrowed[j]).tune(horizon)
        return 0

    cdef int forecast(self, const double* x) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(self.shape.outputs):
            self.plays[j] = (<ReadyRound>self.leader.borrowed[j]).combined_by(
                <Combination>self.borrowed[j]
            )
        return 0

    cdef void write_record(self, double* record) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.shape.outputs):
            (<Issue*>record)[j] = (<Combination>self.borrowed[j]).issue

    cdef int resolve(self, const Row* row) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(self.shape.outputs):
            if teaches(row, j):
                (<ReadyRound>self.leader.borrowed[j]).teach(
                    <Combination>self.borrowed[j], <const Issue*>row.record + j, row.y[j]
                )
        return 0

    cdef dict dump(self):
        return self.store.dump(0)

    cdef int load(self, dict state) except -1:
        return self.store.load(state, 0)


@cython.final
cdef class Ahead(Wrapper):
    """A later step. It learns each label from what it issued this many labels earlier."""

    cdef Queue records
    cdef double* unwanted  # its prediction

    def __init__(self, Predictor inner, delay):
        super().__init__(inner)
        self.records = Queue(self.store, self.record_size, delay)
        self.unwanted = self.store.doubles(self.shape.outputs)
        inner.tune(1.0 + delay)

    cdef int resolve(self, const Row* row) except -1 nogil:
        cdef Row due = row[0], blank = bare_row(NULL, NULL, 1.0)
        cdef double loss
        cdef Py_ssize_t j
        blank.gaps = NO_LABEL
        self.inner.issue(&blank, numbers_of(self.records.vacant), self.unwanted, &loss)
        self.records.schedule(self.records.take(), Moment(0.0, 0.0))
        due.record, due.reports = numbers_of(self.records.first), NULL
        self.inner.resolve(&due)
        self.records.pop()
        # A long horizon's records outgrow the cache, and the next one has waited longest.
        for j in range(0, self.record_size + 8, 8):
            prefetch(numbers_of(self.records.first) + j)
        return 0

    cdef dict dump(self):
        return self.inner.dump() | {"issued": self.records.dump([])[1]}

    cdef int load(self, dict state) except -1:
        records = popped_table(state, "issued", self.records.count, self.record_size)
        self.records.load(np.zeros((len(records), 2)), records)
        return self.inner.load(state)


@cython.final
cdef class Horizon(Wrapper):
    """Step j learns each label as soon as the first does, but from what it issued j rows earlier.

    So it gives what the model would predict under a delay that is j rows longer.
    """

    cdef list later  # which take a label in order, since the first leads the others
    cdef void** borrowed
    cdef Py_ssize_t count

    def __init__(self, Predictor first, horizon, Columns leader, delay, stack):
        """`leader` is the second step's mixer. `stack` puts a step's layers around a predictor."""
        super().__init__(first)
        refusal = f"a horizon of {horizon:,} rows", "a shorter horizon"
        self.store.check(horizon * sizeof(Issue), *refusal)
        self.later, self.counts_rows = [], True
        for ahead in reversed(range(1, horizon)):
            step = Ahead(stack(Follower(leader) if ahead > 1 else leader), delay + ahead)
            size = (<Predictor>step).store.footprint()
            # Sizes rise evenly with the step, so those to come average at least half of this one.
            self.store.check((ahead + 1) * size // 2, *refusal)
            self.store.used += size
            self.later.append(step)
        self.later.reverse()
        self.count, self.borrowed = len(self.later), <void**>PySequence_Fast_ITEMS(self.later)

    cdef int step(self, const Row* row, double* prediction, double* loss) except -1 nogil:
        self.inner.step(row, prediction, loss)
        return self.pass_on(row)

    cdef int resolve(self, const Row* row) except -1 nogil:
        self.inner.resolve(row)
        return self.pass_on(row)

    cdef inline int pass_on(self, const Row* row) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(self.count):
            (<Ahead>self.borrowed[j]).resolve(row)
        return 0

    cdef list steps(self):
        return [self, *self.later]

    cdef dict dump(self):
        state = self.inner.dump()
        for ahead, step in enumerate(self.later, 1):
            state.update({f"{ahead}/{name}": own for name, own in (<Predictor>step).dump().items()})
        return state

    cdef int load(self, dict state) except -1:
        states = {str(ahead): {} for ahead in range(1, self.count + 1)}
        for key in list(state):
            ahead, _, name = key.partition("/")
            if ahead in states:
                states[ahead][name] = state.pop(key)
        for step, own in zip(self.later, states.values()):
            (<Predictor>step).load(own)
        return Wrapper.load(self, state)
