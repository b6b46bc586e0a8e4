# A run of many copies, on threads. The rows are cut into slices, and all copies finish a slice
# before the next begins, so that Ctrl-C leaves them at one row.

cdef double SLICE_SECONDS = 0.04
cdef Py_ssize_t NUMBERS_PER_CHECKER = 1 << 22  # in a slice, which takes a few milliseconds


cdef struct Slice:
    # What the workers of a run are to do next.
    const Ticks* ticks
    Py_ssize_t start, stop  # rows
    void** records
    Py_ssize_t record_count, every
    # In a panel, each copy's next row, and for each row the next of the same copy. Otherwise NULL.
    int64_t* first_rows
    const int64_t* next_rows
    Py_ssize_t groups, threads
    long tickets


cdef class Worker:
    """One thread's part in a run. It takes a group of copies at a time through a slice."""

    cdef Slice* job
    cdef Py_ssize_t first_sighted  # the first row that a copy predicted once it had learned one
    cdef PyThread_type_lock working

    def __init__(self, BankBatch batch):
        self.job, self.first_sighted = &batch.slice, batch.count
        self.working = PyThread_allocate_lock()
        if self.working == NULL:
            raise MemoryError("the system has no room for a lock")

    def __dealloc__(self):
        if self.working != NULL:
            PyThread_free_lock(self.working)

    cdef void play(self, Py_ssize_t group) noexcept nogil:
        pass

    @cython.final
    cdef void work(self) noexcept nogil:
        # Consecutive tickets are for groups far apart, since neighbours write to one cache line.
        cdef Py_ssize_t group, ticket, threads = self.job.threads
        cdef Py_ssize_t share = (self.job.groups + threads - 1) // threads
        while True:
            ticket = next_ticket(&self.job.tickets)
            if ticket >= share * threads:
                return
            group = ticket % threads * share + ticket // threads
            if group < self.job.groups:
                self.play(group)

    # A thread of Python's own would be awaited by code that Ctrl-C can end halfway through a slice.

    @cython.final
    cdef void start(self) noexcept:
        PyThread_acquire_lock(self.working, WAIT_LOCK)
        if <long>PyThread_start_new_thread(work_apart, <void*>self) == -1:
            PyThread_release_lock(self.working)  # The other workers take its groups.

    @cython.final
    cdef void join(self) noexcept nogil:
        PyThread_acquire_lock(self.working, WAIT_LOCK)
        PyThread_release_lock(self.working)


cdef inline Span even_share(Span whole, Py_ssize_t group, Py_ssize_t groups) noexcept nogil:
    cdef int64_t size = whole.stop - whole.first
    return Span(whole.first + size * group // groups, whole.first + size * (group + 1) // groups)


@cython.final
cdef class Checker(Worker):
    """Takes a quick look at a slice, before any copy learns. A group is a share of its rows."""

    cdef Copies copies
    cdef bint has_doubts

    def __init__(self, BankBatch batch, Copies copies):
        super().__init__(batch)
        self.copies = copies

    cdef void play(self, Py_ssize_t group) noexcept nogil:
        cdef Span rows = even_share(Span(self.job.start, self.job.stop), group, self.job.groups)
        self.has_doubts |= not self.copies.are_plain(self.job.ticks, rows.first, rows.stop)


cdef void work_apart(void* worker) noexcept with gil:
    with nogil:
        (<Worker>worker).work()
    PyThread_release_lock((<Worker>worker).working)


@cython.final
cdef class BankBatch(Job):
    """`x`, `y` and `weights` are C-ordered float64 arrays by row and copy, or None.

    Where copies share their numbers, or rows their weights, that axis has the length 1. With
    `owners`, each row is for the one copy that it names there, and the arrays have no such axis.
    """

    cdef readonly Py_ssize_t done
    cdef Py_ssize_t threads
    cdef object links
    cdef double unit_weight
    cdef Ticks ticks
    cdef Slice slice

    def __init__(self, x, y, weights, record, every, threads, owners=None):
        super().__init__(x, y, weights, record, every)
        self.threads, self.owners, self.unit_weight = threads, owners, 1.0
        self.slice.ticks, self.slice.every = &self.ticks, self.every

    def run(self, Copies copies, list keys=None):
        """Run the rows. An error names a copy by its key, if they have keys."""
        is_sized = copies.enter()
        try:
            if not is_sized:
                refuse_without_dim()
            self.threads = min(self.threads, copies.count)
            self.prepare(copies)
            try:
                self.run_slices(copies)
            except BaseException as error:
                copies.raise_failures(None, keys, error)
                raise
            copies.raise_failures(None, keys, None)
        finally:
            copies.leave()

    cdef int prepare(self, Copies copies) except -1:
        """Do all that can refuse the batch as a whole."""
        cdef Ticks* t = &self.ticks
        cdef Shape shape = copies.shape
        x, y, weights = self.given
        axes = (copies.count,) if self.owners is None else ()
        t.copies = math.prod(axes)
        # As two arrays, they would pass the size that malloc keeps, and be paged in for each run.
        cells = self.count * t.copies
        results = np.empty(cells * (1 + shape.outputs))
        self.losses = results[:cells].reshape(self.count, *axes)
        self.predictions = results[cells:].reshape(self.count, *axes, shape.outputs)
        t.x = self.table(x, shape.inputs, True, x is not None and x.shape[1:2] == axes)
        t.y = self.table(y, shape.observed, True, True)
        t.weights = Strided(&self.unit_weight, 0, 0)
        if weights is not None:
            t.weights = self.table(weights, 1, len(weights) != 1, weights.shape[1:] == axes)
        t.predictions = self.table(self.predictions, shape.outputs, True, True)
        t.losses = self.table(self.losses, 1, True, True)
        self.open_reports()
        t.reports = self.table(self.reports, shape.outputs * REPORT_SIZE, True, True)
        self.next_poll = monotonic() + POLL_SECONDS
        self.check_rows(copies)
        mixers = copies.mixers()
        rounds = [self.count] * len(mixers) if self.owners is None else self.link_rows(copies.count)
        if y is None:
            rounds = [0] * len(mixers)
        self.open_records(mixers, rounds, axes)
        for mixer, more in zip(mixers, rounds):
            (<Mixer>mixer).reserve(more)
        return 0

    cdef int check_rows(self, Copies copies) except -1:
        """Threads look at the rows for as long as all are plain. The rest are checked in order."""
        cdef Slice* job = &self.slice
        cdef Py_ssize_t width = self.ticks.copies * (copies.shape.inputs + copies.shape.observed)
        cdef Py_ssize_t row, rows = self.threads * (1 + NUMBERS_PER_CHECKER // width)
        cdef list checkers = [Checker(self, copies) for _ in range(self.threads)]
        job.groups = job.threads = self.threads
        for row in range(0, self.count, rows):
            job.start, job.stop, job.tickets = row, min(row + rows, self.count), 0
            work_together(checkers)
            if any([(<Checker>checker).has_doubts for checker in checkers]):
                break
            self.poll_if_due()
        else:
            return 0
        rows = 1 + 8 * ROWS_CHECKED_AT_ONCE // self.ticks.copies
        with nogil:
            while row < self.count:
                copies.check(&self.ticks, row, min(row + rows, self.count))
                self.poll_if_due()
                row += rows
        return 0

    cdef Strided table(self, array, Py_ssize_t width, bint by_row, bint by_copy) except *:
        cdef Py_ssize_t row_size = (self.ticks.copies if by_copy else 1) * width
        require_plain(array, (self.count if by_row else 1) * row_size)
        return Strided(
            <double*>data_of(array), row_size if by_row else 0,
            width if by_copy and self.owners is None else 0,
        )

    cdef list link_rows(self, Py_ssize_t copies):
        """Chain each copy's rows, and return how many each has."""
        cdef const int64_t[::1] owners = self.owners
        counts = np.bincount(self.owners, minlength=copies)
        if len(owners) != self.count or len(counts) != copies:
            raise ValueError("each row needs one of the copies as its owner")
        self.links = np.full(copies + self.count, self.count, np.int64)
        cdef int64_t* first_rows = <int64_t*>data_of(self.links)
        cdef int64_t* next_rows = first_rows + copies
        cdef Py_ssize_t row
        for row in reversed(range(self.count)):
            next_rows[row], first_rows[owners[row]] = first_rows[owners[row]], row
        self.slice.first_rows, self.slice.next_rows = first_rows, next_rows
        return counts.tolist()

    cdef int run_slices(self, Copies copies) except -1:
        cdef Slice* job = &self.slice
        cdef list workers = copies.workers(self, self.threads)
        cdef Py_ssize_t rows = copies.first_slice()
        # A panel's slice looks at every key, whether it has a row there or not.
        cdef Py_ssize_t least = 1 if self.owners is None else 1 + copies.count // 256
        cdef double began
        job.threads, job.records = len(workers), <void**>PySequence_Fast_ITEMS(self.records)
        job.record_count, self.started = len(self.records), True
        while self.done < self.count and not copies.is_interrupted:
            job.start, job.stop, job.tickets = self.done, min(self.done + rows, self.count), 0
            began = monotonic()
            work_together(workers)
            copies.finish_slice(workers)
            self.done = job.stop
            self.blind = min([(<Worker>worker).first_sighted for worker in workers])
            # A round's time can grow with the rounds, so a slice is at most twice the last.
            rows = <Py_ssize_t>(rows * min(2.0, SLICE_SECONDS / (monotonic() - began + 1e-9)))
            rows = max(rows, least)
            self.poll_if_due()
        return 0


cdef void work_together(list workers) noexcept:
    cdef void** each = <void**>PySequence_Fast_ITEMS(workers)
    cdef Py_ssize_t k, count = len(workers)
    for k in range(1, count):
        (<Worker>each[k]).start()
    with nogil:
        (<Worker>each[0]).work()
        for k in range(1, count):
            (<Worker>each[k]).join()
