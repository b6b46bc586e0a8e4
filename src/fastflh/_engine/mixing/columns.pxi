# Series that are predicted apart. Each has a unit and jumps of its own, so each has its own model.

@cython.final
cdef class Columns(Mixer):
    """Ensembles of one series each, whose experts are born together. It reports their means."""

    cdef list columns
    cdef void** borrowed  # the columns, since a list cannot be indexed without the GIL
    cdef Py_ssize_t count
    cdef double* plays
    cdef double* issues
    cdef Py_ssize_t issue_size  # of one column
    cdef double* column_shares

    def __init__(self, Store store, count, make_column):
        """`make_column` takes a store, and returns an ensemble with O(log t) experts."""
        cdef Ensemble first = roomy_column(make_column, store.limit)
        cdef Py_ssize_t j
        size = count * first.store.footprint()
        store.check(size)
        store.used += size
        self.store, self.loss, self.shape = store, SquaredDistance(count), Shape(0, count, count)
        self.coef_size = self.count = count
        self.is_parametric = True
        self.play = self.plays = store.doubles(count)
        self.issue_size, self.issued_size = first.issued_size, count * first.issued_size
        self.issued = self.issues = store.doubles(self.issued_size)
        self.column_shares = store.doubles(first.store.capacity)
        self.borrowed = <void**>store.doubles(count)
        self.columns = [first] + [roomy_column(make_column, store.limit) for _ in range(count - 1)]
        for j in range(self.count):
            self.borrowed[j] = <void*>self.columns[j]

    cdef int forecast(self, const double* x) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(self.count):
            (<Ensemble>self.borrowed[j]).forecast(NULL)
            self.plays[j] = (<Ensemble>self.borrowed[j]).play[0]
            if self.issue_size:
                memcpy(
                    self.issues + j * self.issue_size, (<Ensemble>self.borrowed[j]).issued,
                    self.issue_size * sizeof(double),
                )
        return 0

    cdef int score(self, const double* y, double* loss) except -1 nogil:
        loss[0] = squared_misses(self.count, self.plays, y)
        return 0

    cdef int learn(self, const Row* row, double* loss) except -1 nogil:
        # No column can fail halfway through: it has room, and its errors are of the labels' size.
        cdef Row cell = row[0]
        cdef Py_ssize_t j
        for j in range(self.count):
            # For a column whose label is missing, the round passes and teaches nothing.
            cell.y, cell.weight = row.y + j, row.weight
            if isnan(row.y[j]):
                cell.y, cell.weight = self.plays + j, 0.0
            if self.issue_size:
                cell.issued = row.issued + j * self.issue_size
            (<Ensemble>self.borrowed[j]).learn(&cell, loss)
        return self.score(row.y, loss)

    cdef int64_t rounds(self) noexcept nogil:
        return (<Ensemble>self.borrowed[0]).rounds()

    cdef Py_ssize_t experts_after(self, int64_t more) except -1:
        return (<Ensemble>self.borrowed[0]).experts_after(more)

    cdef void read_experts(self, int64_t* born, double* shares) noexcept nogil:
        cdef Py_ssize_t j, slot, live = (<Ensemble>self.borrowed[0]).round.live
        memset(shares, 0, live * sizeof(double))
        for j in range(self.count):
            (<Ensemble>self.borrowed[j]).read_experts(born, self.column_shares)
            for slot in range(live):
                shares[slot] += self.column_shares[slot] / self.count

    cdef double window(self) noexcept nogil:
        cdef double total = 0.0
        cdef Py_ssize_t j
        for j in range(self.count):
            total += (<Ensemble>self.borrowed[j]).window()
        return total / self.count

    cdef void read_coef(self, double* out) noexcept nogil:
        cdef Py_ssize_t j
        for j in range(self.count):
            (<Ensemble>self.borrowed[j]).read_coef(out + j)

    cdef object expert_coef(self):
        return np.hstack([(<Ensemble>column).expert_coef() for column in self.columns])

    cdef object expert_predictions(self):
        return self.expert_coef()

    cdef dict dump(self):
        states = [(<Ensemble>column).dump() for column in self.columns]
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
            (<Ensemble>column).load({**common, **{name: state[name][j] for name in state}})
        return self.store.load(own, 0)


COMMON_TO_COLUMNS = ("rounds", "born")


cdef Ensemble roomy_column(make_column, limit):
    """Return a column with room for all the experts that it can ever have."""
    cdef Ensemble column = make_column(Store(limit, "fewer columns"))
    column.make_room(column.experts_after(MOST_ROUNDS))
    return column
