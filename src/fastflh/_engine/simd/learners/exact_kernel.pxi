# Exact kernel experts that each factorise the rows since their birth: the history's end.

# Looking ahead does the work of several rounds at once. This many multiply-adds keep it short
# enough for Ctrl-C.
cdef double MOST_WORK_AHEAD = 5e8


@cython.final
cdef class ExactKernel(KernelPool):
    cdef KernelFactor* factors  # by slot
    cdef Py_ssize_t slots
    cdef double* foreseen  # the rows of features that were solved ahead
    cdef Py_ssize_t foreseen_count, foreseen_left

    def __init__(self, Store store, Kernel kernel, reg, clip, shrinks):
        super().__init__(store, kernel, reg, clip, shrinks)
        self.looks_ahead = not isinstance(kernel, KernelCallback)
        self.foreseen = store.doubles(AHEAD * kernel.dim)
        store.entries["factors"] = KernelFactors(self)

    def __dealloc__(self):
        cdef Py_ssize_t slot
        for slot in range(self.slots):
            clear_factor(self.factors + slot)
        PyMem_RawFree(self.factors)

    cdef void reset(self, Py_ssize_t slot, const double* start) noexcept nogil:
        self.log_dets.fill(slot, 0.0)
        if slot < self.slots:
            clear_factor(self.factors + slot)

    cdef int propose(self, Round* r) except -1 nogil:
        cdef Py_ssize_t slot, foreseen = self.find_foreseen(r.x)
        cdef KernelFactor* factor
        cdef vec score
        self.open_slots(r.live)
        self.evaluate_kernel(r.x, self.oldest_row())
        for slot in range(r.live):
            factor = self.factors + slot
            solve_row(factor, self.values_of(factor), foreseen)
            score = self.scores_for(splat(factor.fit), splat(factor.variance))
            self.scores.set(slot, first_lane(score))
        return 0

    cdef int learn(self, Round* r) except -1 nogil:
        cdef double noise = self.reg / r.weight, size = 0.0
        cdef KernelFactor* factor
        cdef Py_ssize_t slot
        for slot in range(r.live):
            size += factor_bytes(self.factors[slot].rows + 1)
            check_variance(self.factors[slot].variance, noise, r.number)
        if self.length + 1 == self.room or self.length % PANEL == 0:
            with gil:
                self.check_room(size + self.history_bytes(self.length + 1), r.number)
                self.grow_history(self.length + 2)
        for slot in range(r.live):
            make_room_for_row(self.factors + slot)
        for slot in range(r.live):
            factor = self.factors + slot
            append_row(factor, factor.variance + noise, r.y[0])
            self.log_dets.at(slot)[0] += log1p(factor.variance / noise)
        self.length += 1
        return 0

    cdef void foresee(self, const double* rows, Py_ssize_t count) noexcept nogil:
        self.foreseen_left -= 1
        if self.foreseen_left > 0:
            return
        cdef Py_ssize_t slot, index, i, dim = self.kernel.dim, oldest = self.oldest_row()
        cdef KernelFactor* factor
        cdef double work = 1.0
        for slot in range(self.slots):
            work += 0.5 * self.factors[slot].rows * self.factors[slot].rows
        count = min(count, <Py_ssize_t>min(<double>AHEAD, MOST_WORK_AHEAD / work))
        count -= count % TOGETHER
        self.foreseen_count = self.foreseen_left = count
        memcpy(self.foreseen, rows, count * dim * sizeof(double))
        for slot in range(self.slots):
            factor = self.factors + slot
            factor.ahead_rows = factor.rows - factor.rows % PANEL
            if not resize(&factor.ahead, factor.ahead_rows * count * sizeof(double)):
                factor.ahead_rows = 0
        for index in range(count):
            self.kernel.evaluate_built_in(
                rows + index * dim, self.history, oldest, self.length, self.values
            )
            for slot in range(self.slots):
                factor = self.factors + slot
                for i in range(factor.ahead_rows):
                    ahead_solution(factor, index)[i * TOGETHER] = self.values_of(factor)[i]
        for slot in range(self.slots):
            solve_ahead(self.factors + slot, count)

    cdef Py_ssize_t find_foreseen(self, const double* x) noexcept nogil:
        cdef Py_ssize_t index, dim = self.kernel.dim
        for index in range(self.foreseen_count):
            if memcmp(self.foreseen + index * dim, x, dim * sizeof(double)) == 0:
                return index
        return NOBODY

    cdef inline const double* values_of(self, const KernelFactor* factor) noexcept nogil:
        return <double*>self.values + (self.length - factor.rows)

    cdef Py_ssize_t oldest_row(self) noexcept nogil:
        cdef Py_ssize_t slot, most = 0
        for slot in range(self.slots):
            most = max(most, self.factors[slot].rows)
        return self.length - most

    cdef int open_slots(self, Py_ssize_t live) except -1 nogil:
        if live > self.slots:
            if not resize(&self.factors, live * sizeof(KernelFactor)):
                raise MemoryError("the system has no memory left for another expert")
            memset(self.factors + self.slots, 0, (live - self.slots) * sizeof(KernelFactor))
            self.slots = live
        return 0

    cdef double bytes_after(self, births, int64_t rounds, int64_t more) except -1:
        cdef const int64_t* born = <int64_t*>data_of(births)
        cdef double size = 0.0
        cdef Py_ssize_t i
        for i in range(len(births)):
            size += factor_bytes(min(rounds + more + 1 - born[i], self.length + more))
        return size + self.history_bytes(self.length + more)

    cdef object dual_coef(self, shares):
        cdef cnp.ndarray dual = np.zeros(self.length - self.oldest_row())
        cdef double* end = <double*>cnp.PyArray_DATA(dual) + len(dual)
        cdef Py_ssize_t slot
        for slot in range(self.slots):
            add_dual_coef(self.factors + slot, shares[slot], end - self.factors[slot].rows)
        return dual

    cdef object expert_coef(self, Py_ssize_t live):
        cdef Py_ssize_t slot, kept = self.length - self.oldest_row()
        dual = np.zeros((live, kept))
        cdef double* first = <double*>data_of(dual)
        for slot in range(min(self.slots, live)):
            add_dual_coef(
                self.factors + slot, 1.0, first + (slot + 1) * kept - self.factors[slot].rows
            )
        return dual


@cython.final
cdef class KernelFactors(Entry):
    """Each slot's count of rows; then, for each row of each slot, L's entries and RowNumbers."""

    cdef ExactKernel pool

    def __init__(self, ExactKernel pool):
        self.pool = pool

    cdef object dump(self, Py_ssize_t live):
        self.pool.open_slots(live)
        counts = [self.pool.factors[slot].rows for slot in range(live)]
        packed = np.empty(packed_length(counts))
        packed[:live] = counts
        self.exchange(packed, live, False)
        return packed

    cdef int load(self, array, Py_ssize_t live) except -1:
        counts = [int(count) for count in array.ravel()[:live]]
        if len(counts) < live or not 0 <= min(counts) <= max(counts) <= self.pool.length:
            raise ValueError("an expert has rows that the history has not")
        require_shape(array, (packed_length(counts),))
        self.pool.open_slots(live)
        return self.exchange(np.ascontiguousarray(array), live, True)

    cdef int exchange(self, array, Py_ssize_t live, bint loading) except -1:
        cdef double* packed = <double*>data_of(array)
        cdef double* stored = packed + live
        cdef double* own
        cdef KernelFactor* factor
        cdef Py_ssize_t slot, i, j
        for slot in range(live):
            factor = self.pool.factors + slot
            for i in range(<Py_ssize_t>packed[slot]):
                if loading:
                    make_room_for_row(factor)
                    factor.rows += 1
                for j in range(i + ROW_NUMBERS):
                    if j < i:
                        own = factor_row(factor, i) + j * PANEL
                    else:
                        own = factor.numbers + i * ROW_NUMBERS + j - i
                    if loading:
                        own[0] = stored[j]
                    else:
                        stored[j] = own[0]
                stored += i + ROW_NUMBERS
        return 0


cdef object packed_length(list counts):
    return len(counts) + sum([count * (count - 1) // 2 + count * ROW_NUMBERS for count in counts])
