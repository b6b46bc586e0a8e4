# Forecasts of several rows, by the direct method: each step has a predictor of its own.

@cython.final
cdef class Horizon(Wrapper):
    """Step j learns each label as soon as the first does, but from what it issued j rows earlier.

    So it gives, to the bit, what the model would predict under a delay that is j rows longer.
    """

    cdef list later
    cdef void** borrowed  # the later steps, since a list cannot be indexed without the GIL
    cdef Py_ssize_t count

    def __init__(self, Predictor first, horizon, make_step):
        """`make_step` takes j, and returns a predictor with its own store that cannot fail."""
        super().__init__(first)
        self.later = []
        refusal = f"a horizon of {horizon:,} rows", "a shorter horizon"
        self.store.check((horizon - 1) * int(self.store.used), *refusal)
        for ahead in reversed(range(1, horizon)):
            self.later.append(make_step(ahead))
            size = (<Predictor>self.later[len(self.later) - 1]).store.footprint()
            # Sizes rise evenly with the step, so those to come average at least half of this one.
            self.store.check((ahead + 1) * size // 2, *refusal)
            self.store.used += size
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
