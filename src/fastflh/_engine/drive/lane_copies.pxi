# Copies in lanes.

# A worker takes a group of blocks through a slice of rows before it turns to the next group. The
# group's state should stay in the second-level cache, and its part of a row fill many cache lines.
cdef Py_ssize_t GROUP_BYTES = 1 << 18
# Each group that shares its factors updates them once.
cdef Py_ssize_t SHARING_BLOCKS = 32
# Groups are claimed as threads become free, so that a slow thread holds up the slice but little.
cdef Py_ssize_t GROUPS_PER_THREAD = 8
# Smaller groups would use only a part of the cache lines of a row that they fetch.
cdef Py_ssize_t LEAST_COPIES = 64


@cython.final
cdef class LaneCopies(Copies):
    """`make_mixture` returns a new mixer of the model. `state` is as `Lockstep.load` takes it."""

    cdef Lockstep state
    cdef object make_mixture
    cdef Lanes lanes  # for all but runs
    cdef Inspector own_inspector
    cdef vec* failures

    def __init__(self, Store store, make_mixture, count, delay, dict state):
        self.make_mixture = make_mixture
        model = make_mixture()
        self.state = Lockstep(store, model, count, delay)
        self.state.load(state)
        self.count, self.shape = count, self.state.shape
        self.limits_labels, self.is_parametric = self.state.loss.limits_labels, True
        self.own_inspector = Inspector(self.state, "raise")
        self.failures = store.vectors(self.state.blocks)
        self.lanes = self.new_lanes(model)

    cdef Lanes new_lanes(self, Mixture model):
        cdef Lanes lanes = Lanes(self.state, model)
        lanes.failures, lanes.has_failures = self.failures, &self.has_failures
        return lanes

    cdef void* inspector(self, Py_ssize_t copy) noexcept nogil:
        return <void*>self.own_inspector

    cdef int tick(self, const Ticks* t) except -1 nogil:
        if t.y.data != NULL and self.state.outgrows_room():
            self.state.make_room(self.state.room + 1)
        self.allow_for_weights(t)
        self.lanes.tick(self.state.clock, t, 0, Span(0, self.state.blocks))
        return 0

    cdef inline int allow_for_weights(self, const Ticks* t) except -1 nogil:
        if self.state.clock.has_ages and t.weights.per_copy:
            self.state.hand_out_ages()
        return 0

    cdef dict take_failures(self):
        rounds = borrowed_array(self.failures, self.state.blocks * LANES)
        copies = np.flatnonzero(rounds[:self.count]).tolist()
        reason = f"an expert's loss is above 1e150, or not finite; {self.lanes.model.remedy}"
        error = divergence(int(rounds[copies[0]]), reason)
        rounds[:] = 0.0
        return dict.fromkeys(copies, error)

    cdef list mixers(self):
        return [self.state]

    cdef void record(self, Record record) noexcept nogil:
        record.write_blocks(self.lanes, self.state.clock, Span(0, self.state.blocks), 0)

    cdef Py_ssize_t coef_size(self) except -1 nogil:
        return self.state.coef_size

    cdef void read_coef(self, double* out) noexcept nogil:
        self.lanes.write_coef(self.state.clock.live, Span(0, self.state.blocks), out)

    cdef list workers(self, BankBatch batch, Py_ssize_t count):
        cdef const Ticks* t = &batch.ticks
        cdef Py_ssize_t blocks = self.state.blocks
        cdef Py_ssize_t each = 1, size = GROUP_BYTES // (self.state.layout.size * sizeof(vec))
        cdef bint may_share = (
            type(self.lanes.model.pool) is Ridge and t.x.per_copy == 0 and t.weights.per_copy == 0
        )
        self.allow_for_weights(t)
        count = min(count, blocks)
        if may_share:
            size = SHARING_BLOCKS
        elif count > 1:
            each = min(GROUPS_PER_THREAD, self.count // (count * LEAST_COPIES))
        each = max(each, 1 + (blocks - 1) // (count * max(size, 1)))
        batch.slice.groups = min(count * each, blocks)
        return [LaneWorker(batch, self, may_share) for _ in range(count)]

    cdef Py_ssize_t first_slice(self) noexcept:
        return max(1, <Py_ssize_t>(8 * BYTES_PER_CLOCK_READING / self.state.store.used))

    cdef void finish_slice(self, list workers) noexcept:
        cdef LaneWorker worker
        for worker in workers:
            if worker.reached == worker.job.stop:
                self.state.clock.follow(worker.clock)


@cython.final
cdef class LaneWorker(Worker):
    cdef Lanes lanes
    cdef Clock clock  # each group goes through the slice's rounds anew
    cdef Py_ssize_t reached  # the row at which that clock stands
    cdef bint may_share

    def __init__(self, BankBatch batch, LaneCopies copies, may_share):
        super().__init__(batch)
        self.lanes = copies.new_lanes(copies.make_mixture())
        self.clock = Clock(self.lanes.model, copies.state.clock.delay)
        self.may_share = may_share
        if may_share:
            self.lanes.second_order.allow_sharing(copies.state.room)

    cdef void play(self, Py_ssize_t group) noexcept nogil:
        cdef const Slice* job = self.job
        cdef Py_ssize_t row, k
        cdef Span part = even_share(Span(0, self.lanes.state.blocks), group, job.groups)
        self.clock.follow(self.lanes.state.clock)
        if self.may_share:
            self.lanes.second_order.share_if_alike(self.lanes.state, self.clock, part)
        for row in range(job.start, job.stop):
            if job.record_count and row % job.every == 0:
                for k in range(job.record_count):
                    (<Record>job.records[k]).write_blocks(
                        self.lanes, self.clock, part, row // job.every * job.ticks.copies
                    )
            if self.clock.number > 1:
                self.first_sighted = min(self.first_sighted, row)
            self.lanes.tick(self.clock, job.ticks, row, part)
        if self.may_share:
            self.lanes.second_order.stop_sharing(self.lanes.state, self.clock, part)
        self.reached = job.stop
