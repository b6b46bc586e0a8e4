# A run of many copies, on threads. The rows are cut into slices, and all copies finish a slice
# before the next begins, so that Ctrl-C leaves them at one row.

cdef double SLICE_SECONDS = 0.04
# A row takes time roughly in proportion to the memory that it reaches: this much, a slice's time.
cdef double SLICE_BYTES = 1 << 28
cdef Py_ssize_t NUMBERS_PER_CHECKER = 1 << 22  # in a slice, which takes a few milliseconds


@cython.final
cdef class Checker(Worker):
    """Takes a quick look at a slice, before any copy learns. A group is a share of its rows."""

    cdef Copies copies
    cdef bint has_doubts

    def __init__(self, Slice job, Copies copies):
        super().__init__(job)
        self.copies = copies

    cdef void play(self, Py_ssize_t group) noexcept nogil:
        cdef Span rows = self.job.share(Span(self.job.start, self.job.stop), group)
        self.has_doubts |= not are_plain(self.copies, &self.job.ticks, rows.first, rows.stop)


@cython.final
cdef class BankBatch(Job):
    """`x`, `y` and `weights` are C-ordered float64 arrays by row and copy, or None.

    Where copies share their numbers, or rows their weights, that axis has the length 1. With
    `owners`, each row is for the one copy that it names there, and the arrays have no such axis.
    `where` is a C-ordered boolean array by row and copy, which says who gets each row.
    """

    cdef readonly Py_ssize_t done
    cdef Py_ssize_t threads
    cdef object links, where
    cdef Slice slice

    def __init__(self, x, y, weights, record, every, threads, owners=None, where=None):
        super().__init__(x, y, weights, record, every)
        self.threads, self.owners = threads, owners
        self.slice, self.where = Slice(), where
        self.slice.rows, self.slice.every = self.count, self.every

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
                raise_failures(copies, None, keys, error)
                raise
            raise_failures(copies, None, keys, None)
        finally:
            copies.leave()

    cdef int prepare(self, Copies copies) except -1:
        """Do all that can refuse the batch as a whole."""
        cdef Ticks* t = &self.slice.ticks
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
        if self.where is not None:
            t.where = plain_mask(self.where, (self.count, *axes))
        t.weights = Strided(&UNIT_WEIGHT, 0, 0)
        if weights is not None:
            t.weights = self.table(weights, 1, len(weights) != 1, weights.shape[1:] == axes)
        t.predictions = self.table(self.predictions, shape.outputs, True, True)
        t.losses = self.table(self.losses, 1, True, True)
        self.open_reports()
        t.reports = self.table(self.reports, shape.outputs * REPORT_SIZE, True, True)
        self.next_poll = monotonic() + POLL_SECONDS
        self.check_rows(copies)
        mixers = copies.mixers()
        linked = None if self.owners is None else self.link_rows(copies.count)
        if y is None:
            rounds = [0] * len(mixers)
        elif self.owners is not None:
            rounds = linked
        elif self.where is None:
            rounds = [self.count] * len(mixers)
        else:  # A mixer stands for one copy, or for all.
            rounds = self.where.sum(axis=0).reshape(len(mixers), -1).max(axis=1).tolist()
        self.open_records(mixers, rounds, axes)
        self.slice.timing = self.open_timing()
        copies.expect(self.slice.timing, rounds)
        for mixer, more in zip(mixers, rounds):
            (<Mixer>mixer).reserve(more)
        return 0

    cdef int check_rows(self, Copies copies) except -1:
        """Threads look at the rows for as long as all are plain. The rest are checked in order."""
        cdef Slice job = self.slice
        cdef Py_ssize_t width = job.ticks.copies * (copies.shape.inputs + copies.shape.observed)
        cdef Py_ssize_t row, rows = self.threads * (1 + NUMBERS_PER_CHECKER // width)
        cdef list checkers = [Checker(job, copies) for _ in range(self.threads)]
        job.groups = job.threads = self.threads
        for row in range(0, self.count, rows):
            job.start, job.stop, job.tickets = row, min(row + rows, self.count), 0
            work_together(checkers)
            if any([(<Checker>checker).has_doubts for checker in checkers]):
                break
            self.poll_if_due()
        else:
            return 0
        rows = 1 + 8 * ROWS_CHECKED_AT_ONCE // job.ticks.copies
        with nogil:
            while row < self.count:
                check_ticks(copies, &job.ticks, row, min(row + rows, self.count))
                self.poll_if_due()
                row += rows
        return 0

    cdef Strided table(self, array, Py_ssize_t width, bint by_row, bint by_copy) except *:
        cdef Py_ssize_t row_size = (self.slice.ticks.copies if by_copy else 1) * width
        require_plain(array, (self.count if by_row else 1) * row_size)
        return Strided(
            <double*>data_of(array), row_size if by_row else 0,
            width if by_copy and self.owners is None else 0,
        )

    cdef list link_rows(self, Py_ssize_t copies):
        """Chain each copy's rows, and return how many each has."""
        given = np.ascontiguousarray(self.owners, np.int64)
        cdef const int64_t* owners = <int64_t*>data_of(given)
        counts = np.bincount(given, minlength=copies)
        if len(given) != self.count or len(counts) != copies:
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
        cdef Slice job = self.slice
        job.records, job.level = self.records, self.level
        cdef list workers = copies.workers(job, self.threads)
        sizes = [(<Mixer>mixer).store.used for mixer in copies.mixers()]
        cdef double safe_rows = SLICE_BYTES / (sum(sizes) if self.owners is None else max(sizes))
        # Rows that are passed over take no time, and so say nothing of those that follow.
        cdef double most = safe_rows if job.ticks.has_gaps or job.ticks.where != NULL else INFINITY
        cdef Py_ssize_t rows = copies.first_slice()
        # A panel's slice looks at every key, whether it has a row there or not.
        cdef Py_ssize_t least = 1 if self.owners is None else 1 + copies.count // 256
        cdef double began
        job.threads, self.started = len(workers), True
        while self.done < self.count and not copies.is_interrupted:
            job.start, job.stop, job.tickets = self.done, min(self.done + rows, self.count), 0
            began = monotonic()
            work_together(workers)
            copies.finish_slice(workers)
            self.done = job.stop
            self.blind = min([(<Worker>worker).first_sighted for worker in workers])
            # A round's time can grow with the rounds, so a slice is at most twice the last.
            rows = <Py_ssize_t>(rows * min(2.0, SLICE_SECONDS / (monotonic() - began + 1e-9)))
            rows = max(<Py_ssize_t>min(rows, most * job.threads), least)
            self.poll_if_due()
        return 0


cdef const unsigned char* plain_mask(mask, tuple shape) except NULL:
    if not (mask.shape == shape and mask.dtype == np.bool_ and mask.flags.c_contiguous):
        raise ValueError("a batch needs a C-ordered boolean mask by row and copy")
    return <unsigned char*>data_of(mask)
