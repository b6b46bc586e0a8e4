# Series that are predicted apart. Each has a unit and jumps of its own, so each has its own model.

@cython.final
cdef class Columns(Mixer):
    """Ensembles of one series each, whose experts are born together. It reports their means."""

    cdef list columns
    cdef void** borrowed  # the columns, since a list cannot be indexed without the GIL
    cdef Py_ssize_t count
    cdef double* plays
    cdef bint is_current  # whether nothing has been learned since the last forecast
    cdef double* column_shares

    def __init__(self, Store store, count, make_column):
        """`make_column` takes a store, and returns an ensemble with O(log t) experts."""
        cdef Ensemble first = roomy_column(make_column, store.limit)
        cdef Py_ssize_t j
        size = count * first.store.footprint()
        store.check(size)
        store.used += size
        self.store, self.family, self.shape = store, first.family, Shape(0, count, count)
        self.coef_size = self.count = count
        self.is_parametric = self.can_impute = True
        self.rows_at_once = 32
        self.play = self.plays = store.doubles(count)
        self.record_size = count * first.record_size
        self.column_shares = store.doubles(first.store.capacity)
        self.borrowed = <void**>store.doubles(count)
        self.columns = [first] + [roomy_column(make_column, store.limit) for _ in range(count - 1)]
        for j in range(self.count):
            self.borrowed[j] = <void*>self.columns[j]

    cdef int forecast(self, const double* x) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(0 if self.is_current else self.count):
            (<Ensemble>self.borrowed[j]).forecast(NULL)
            self.plays[j] = (<Ensemble>self.borrowed[j]).play[0]
        self.is_current = True
        return 0

    cdef void write_record(self, double* record) noexcept nogil:
        cdef Py_ssize_t j, size = (<Ensemble>self.borrowed[0]).record_size
        for j in range(self.count):
            (<Ensemble>self.borrowed[j]).write_record(record + j * size)

    cdef int score(self, const double* y, double* loss) except -1 nogil:
        loss[0] = squared_misses(self.count, self.plays, y)
        return 0

    cdef int learn(self, const Row* row, double* loss) except -1 nogil:
        cdef Py_ssize_t j
        self.is_current = False
        for j in range(self.count):
            self.teach(j, row)
        return self.score(row.y, loss)

    cdef inline int teach(self, Py_ssize_t j, const Row* row) except -1 nogil:
        """This cannot fail: the column has room, and its errors are of the labels' size."""
        cdef Row cell = row[0]
        cdef double loss
        cell.y = row.y + j
        if isnan(row.y[j]):  # The round passes, and teaches nothing.
            cell.y, cell.weight = self.plays + j, 0.0
        if row.record != NULL:
            cell.record = row.record + j * (<Ensemble>self.borrowed[j]).record_size
        return (<Ensemble>self.borrowed[j]).learn(&cell, &loss)

    cdef int run(self, Rows* rows, Py_ssize_t stop) except -1 nogil:
        """Take each column through all the rows, while its state is in the cache."""
        if rows.y == NULL or rows.gaps != NULL or self.count == 1:
            return Predictor.run(self, rows, stop)
        cdef Py_ssize_t j, index, count = self.count
        cdef Row row
        self.is_current = False
        for j in range(count):
            for index in range(rows.done, stop):
                row = row_at(rows, &self.shape, index)
                (<Ensemble>self.borrowed[j]).forecast(NULL)
                self.plays[j] = (<Ensemble>self.borrowed[j]).play[0]
                rows.predictions[index * count + j] = self.plays[j]
                self.teach(j, &row)
        for index in range(rows.done, stop):
            row = row_at(rows, &self.shape, index)
            rows.losses[index] = squared_misses(count, rows.predictions + index * count, row.y)
        rows.done = stop
        return 0

    cdef int tune(self, double horizon) except -1 nogil:
        cdef Py_ssize_t j
        Mixer.tune(self, horizon)
        for j in range(self.count):
            (<Ensemble>self.borrowed[j]).tune(horizon)
        return 0

    cdef int build_late_parts(self) except -1 with gil:
        size = self.late_bytes()
        self.store.check(int(size))
        self.store.used += size
        for column in self.columns:
            (<Ensemble>column).expect_late_labels()
        self.is_current = False
        return 0

    cdef double late_bytes(self) except -1:
        return self.count * (<Ensemble>self.borrowed[0]).late_bytes()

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
        if "late_coef" in state:
            self.expect_late_labels()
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
