# Forecasts of several rows, by the direct method: each step is a model with its own delay.

@cython.final
cdef class Follower(Predictor):
    """A Tracker's top layer under a longer delay. All below that layer is the same at any delay.

    So it borrows the rest from a leader, which must have just taken the same row.
    """

    cdef Columns leader
    cdef list combinations
    cdef void** borrowed  # the combinations, since a list cannot be indexed without the GIL
    cdef double* plays
    cdef Issue* issues

    def __init__(self, Columns leader, delay):
        self.leader, self.shape, self.loss = leader, leader.shape, leader.loss
        self.store = store = Store(leader.store.limit, "a shorter horizon")
        self.combinations = [Combination(store, False, delay, f"{j}_") for j in range(leader.count)]
        self.borrowed = <void**>PySequence_Fast_ITEMS(self.combinations)
        self.play = self.plays = self.store.doubles(leader.count)
        self.issued_size, self.issued = leader.issued_size, self.store.doubles(leader.issued_size)
        self.issues = <Issue*>self.issued

    cdef int forecast(self, const double* x) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(self.shape.outputs):
            self.plays[j] = (<Combination>self.borrowed[j]).forecast(
                &(<ReadyRound>self.leader.borrowed[j]).candidates
            )
            self.issues[j] = (<Combination>self.borrowed[j]).issue
        return 0

    cdef int learn(self, const Row* row, double* loss) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(self.shape.outputs):
            if teaches(row, j):
                follow(
                    <Combination>self.borrowed[j], <ReadyRound>self.leader.borrowed[j],
                    <const Issue*>row.issued + j, row.y[j],
                )
        return 0

    cdef dict dump(self):
        return self.store.dump(0)

    cdef int load(self, dict state) except -1:
        return self.store.load(state, 0)


cdef inline void follow(
    Combination combination, ReadyRound leader, const Issue* issue, double y
) noexcept nogil:
    combination.learn(issue, y, leader.round.weight, leader.plain_score)
    combination.errors.value = min(combination.errors.value, leader.error_bound)


@cython.final
cdef class Horizon(Wrapper):
    """Step j learns each label as soon as the first does, but from what it issued j rows earlier.

    So it gives what the model would predict under a delay that is j rows longer.
    """

    cdef list later  # which take a row in order, since the first leads the others
    cdef void** borrowed
    cdef Py_ssize_t count

    def __init__(self, Predictor first, horizon, Columns leader, delay, stack):
        """`leader` is the second step's mixer. `stack` puts a step's layers around a predictor."""
        super().__init__(first)
        refusal = f"a horizon of {horizon:,} rows", "a shorter horizon"
        self.store.check(horizon * sizeof(Issue), *refusal)
        self.later = []
        for ahead in reversed(range(1, horizon)):
            step = stack(Follower(leader, delay + ahead) if ahead > 1 else leader, ahead)
            size = (<Predictor>step).store.footprint()
            # Sizes rise evenly with the step, so those to come average at least half of this one.
            self.store.check((ahead + 1) * size // 2, *refusal)
            self.store.used += size
            self.later.append(step)
        self.later.reverse()
        self.count, self.borrowed = len(self.later), <void**>PySequence_Fast_ITEMS(self.later)

    cdef int step(self, const Row* row, double* prediction, double* loss) except -1 nogil:
        cdef Row unreported = row[0]
        cdef double unused_loss
        cdef Py_ssize_t j
        self.inner.step(row, prediction, loss)
        unreported.reports = NULL
        for j in range(self.count):
            (<Predictor>self.borrowed[j]).step(&unreported, NULL, &unused_loss)
        return 0

    cdef void report(self, const Row* row, const double* prediction) noexcept nogil:
        self.inner.report(row, prediction)

    cdef bint is_new(self) noexcept:
        return (<Predictor>self.borrowed[0]).is_new()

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
        return self.inner.load(state)
