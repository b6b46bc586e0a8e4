# Tracker's columns. Each has a unit and jumps of its own, so each has its own mixture.

@cython.final
cdef class Columns(Mixture):
    """Mixtures of one series each, which go through their rounds together.

    It has no experts itself. The columns' experts are born together, and it reports their means.
    """

    cdef list columns
    cdef void** borrowed  # the columns, since a list cannot be indexed without the GIL
    cdef Py_ssize_t count
    cdef double* column_shares

    def __init__(self, Store store, count):
        cdef Mixture first = new_column(store.limit)
        cdef Py_ssize_t j
        store.check(count * first.store.used)
        store.used += count * first.store.used
        self.store, self.schedule, self.count = store, first.schedule, count
        self.loss, self.pool = SquaredDistance(count), Pool.__new__(Pool)
        self.pool.size = count
        self.round.play = store.doubles(count)
        self.column_shares = store.doubles(first.store.capacity)
        self.borrowed = <void**>store.doubles(count)
        self.columns = [first] + [new_column(store.limit) for _ in range(count - 1)]
        for j in range(self.count):
            self.borrowed[j] = <void*>self.columns[j]
        self.keep_pace()

    cdef int forecast(self, const double* x) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(self.count):
            (<Mixture>self.borrowed[j]).forecast(NULL)
            self.round.play[j] = (<Mixture>self.borrowed[j]).round.play[0]
        return 0

    cdef int learn(self, const double* y, double weight) except -1 nogil:
        # No column can fail halfway through: it has room, and its errors are of the labels' size.
        cdef Py_ssize_t j
        for j in range(self.count):
            (<Mixture>self.borrowed[j]).learn(y + j, weight)
        self.keep_pace()
        return self.judge(y)

    cdef inline void keep_pace(self) noexcept nogil:
        self.round.number = (<Mixture>self.borrowed[0]).round.number
        self.round.live = (<Mixture>self.borrowed[0]).round.live

    cdef void read_coef(self, double* out) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.count):
            (<Mixture>self.borrowed[j]).read_coef(out + j)

    cdef object coef(self):
        cdef cnp.ndarray coef = np.empty(self.count)
        self.read_coef(<double*>cnp.PyArray_DATA(coef))
        return coef

    cdef double window(self) noexcept nogil:
        cdef double total = 0.0
        cdef Py_ssize_t j
        for j in range(self.count):
            total += (<Mixture>self.borrowed[j]).window()
        return total / self.count

    cdef void read_experts(self, int64_t* born, double* shares) noexcept nogil:
        cdef Py_ssize_t j, slot
        memset(shares, 0, self.round.live * sizeof(double))
        for j in range(self.count):
            (<Mixture>self.borrowed[j]).read_experts(born, self.column_shares)
            for slot in range(self.round.live):
                shares[slot] += self.column_shares[slot] / self.count

    cdef int reserve(self, int64_t more) except -1:
        return 0

    cdef dict dump(self):
        states = [(<Mixture>column).dump() for column in self.columns]
        state = self.store.dump(0)
        for name in states[0]:
            is_common = name in COMMON_TO_COLUMNS
            state[name] = states[0][name] if is_common else np.stack([own[name] for own in states])
        return state

    cdef int load(self, dict state) except -1:
        own = {name: state.pop(name) for name in self.store.entries if name in state}
        common = {name: state.pop(name) for name in COMMON_TO_COLUMNS if name in state}
        for name, array in state.items():
            if array.shape[:1] != (self.count,):
                raise ValueError(f"the state's {name} is invalid: it needs {self.count} columns")
        for j, column in enumerate(self.columns):
            (<Mixture>column).load({**common, **{name: state[name][j] for name in state}})
        self.keep_pace()
        return self.store.load(own, 0)


COMMON_TO_COLUMNS = ("rounds", "born")


cdef Mixture new_column(limit):
    """Return a mixture for one series, with room for all the experts that it can ever have."""
    cdef Mixture column = ready_mixture(Store(limit, "fewer columns"), SquaredError(), 0)
    column.make_room(2 * int(MOST_ROUNDS).bit_length())
    return column
