# Copies in lanes, as the driver and a bank see them.

# A worker takes a group of blocks through a slice of rows before it turns to the next group. The
# group's state should stay in the second-level cache, and its part of a row fill many cache lines.
cdef Py_ssize_t GROUP_BYTES = 1 << 18
# Each group that shares its factors updates them once.
cdef Py_ssize_t SHARING_BLOCKS = 32
# Groups are claimed as threads become free, so that a slow thread holds up the slice but little.
cdef Py_ssize_t GROUPS_PER_THREAD = 8
# Smaller groups would use only a part of the cache lines of a row that they fetch.
cdef Py_ssize_t LEAST_COPIES = 64

cdef dict OWN_STATE = {
    "rounds": OWN_ROUNDS, "total_weight": OWN_TOTAL, "mean_error": OWN_MEAN_ERROR,
    "mean_error_mass": OWN_MASS,
}


@cython.final
cdef class LaneCopies(Copies):
    """`make_mixture` returns a new mixer of the copies' kind.

    Each copy must get its settings and state from `load`, or all from `take`, before any other
    call. `places` are the indices of copies, as a C-ordered int64 array, and a state has the arrays
    of a model's with a first axis for the copies.
    """

    cdef Lockstep state
    cdef Backlog backlog
    cdef CopyNotes notes
    cdef Dealer dealer  # for all but runs
    cdef object make_mixture, own_inspector

    def __init__(self, Store store, make_mixture, count, delay, on_missing):
        store.check(64 * count, f"a bank of {count:,} copies")
        model = make_mixture()
        self.make_mixture, self.state = make_mixture, Lockstep(store, model, count, delay)
        self.count, self.shape = count, self.state.shape
        self.limits_labels, self.is_parametric = self.state.family.limits_labels, True
        self.own_inspector = Inspector(self.state, on_missing)
        self.backlog, self.notes = Backlog(store, self.shape, count, delay), CopyNotes(store, count)
        self.notes.has_failures = &self.has_failures
        self.dealer = Dealer(Lanes(self.state, self.state.clock, model), self.backlog, self.notes)

    # For a bank

    def load(self, places, dict state, settings=None):
        """Take a checked state for each of these copies, or one for all, and their `lane_settings`.

        Copies that have settings already keep them. An error changes nothing.
        """
        cdef Lockstep own = self.state
        cdef Py_ssize_t live = state["born"].shape[1]
        cdef int64_t copy
        own.reach(max(own.latest, int(state["rounds"].max()) + 1))
        rows = own.rows(<int64_t*>data_of(places), len(places))
        if settings is not None:
            rows[places, :OWN_ROUNDS] = settings
            own.fades |= settings[OWN_FORGET] != 1
            own.clips |= settings[OWN_LIMIT] < INFINITY
            own.has_relative_zeta |= settings[OWN_PER_COORDINATE] > 0
        for copy in places.tolist():
            own.forms[copy // LANES].is_apart, own.row(copy)[OWN_LIVE] = True, live
            own.clear_slots(own.row(copy), 1, Span(live, own.room))
        for name, column in (own.columns(live) | self.own_columns(OWN_STATE)).items():
            table = state.get(name, np.zeros(1))  # A zeta that is a number has no mean error.
            rows[places, column] = table.reshape(len(table), -1)
        self.backlog.load(places, state)

    def dump(self, places):
        """Return the state of copies that have the same settings and number of experts."""
        rows = self.state.rows(<int64_t*>data_of(places), len(places))
        count, live = len(places), int(rows[places[0], OWN_LIVE])
        names = OWN_STATE if rows[places[0], OWN_PER_COORDINATE] else ["rounds", "total_weight"]
        state = {name: rows[places, column] for name, column in self.own_columns(names).items()}
        for name, column in self.state.columns(live).items():
            state[name] = rows[places, column].reshape(count, live, -1)
        if self.dealer.lanes.is_lone:
            state["born"], state["weight"] = np.ones((2, count, 1, 1))
            state["total_weight"] = np.ones((count, 1))
        return state | self.backlog.dump(places)

    cdef dict own_columns(self, names):
        return {
            name: slice(place, place + 1) for name, place in OWN_STATE.items()
            if name in names and place < self.state.layout.point
        }

    def expert_counts(self):
        return self.state.rows()[:, OWN_LIVE].astype(np.int64)

    def take(self, LaneCopies source, places):
        """Become these copies of another."""
        cdef Lockstep own = self.state, other = source.state
        own.fades, own.clips = other.fades, other.clips
        own.has_relative_zeta = other.has_relative_zeta
        own.lay_out(other.room)
        own.latest, own.most = other.latest, other.most
        other.rows(<int64_t*>data_of(places), len(places)).take(places, 0, own.rows(), "clip")
        self.backlog.load(np.arange(self.count), source.backlog.dump(places))

    def set_clock(self):
        """Set the clock by the first copy, and have the blocks that agree with it follow it."""
        cdef Lockstep own = self.state
        rows, first = own.rows(), self.dump(np.zeros(1, np.int64))
        born = first["born"].ravel()
        agrees = np.ones(own.blocks * LANES, bool)
        for name, column in (own.columns(len(born)) | self.own_columns(["rounds"])).items():
            if name in ("rounds", "born", "age"):
                agrees[:self.count] &= (rows[:, column] == rows[0, column]).all(axis=1)
        weights = first["waiting"][0, :, -1] if self.backlog.delay else 0.0
        own.clock.set(first["rounds"].item(), born, np.ravel(first.get("age", 0.0)), weights)
        for index, follows in enumerate(agrees.reshape(-1, LANES).all(axis=1).tolist()):
            own.forms[index].is_apart = not follows

    def covariances(self):
        self.dealer.fit_layout()
        return covariances(self.dealer)

    # For the driver

    cdef bint enter(self) except -1 nogil:
        self.dealer.fit_layout()
        return True

    cdef void* inspector(self, Py_ssize_t copy) noexcept nogil:
        return <void*>self.own_inspector

    cdef int tick(self, const Ticks* t, Py_ssize_t row) except -1 nogil:
        if t.y.data != NULL:
            self.state.allow_for_round()
            self.dealer.fit_layout()
        self.dealer.tick(t, row, Span(0, self.state.blocks))
        return 0

    cdef int ask(self, const Ticks* t, Py_ssize_t rows) except -1 nogil:
        if t.has_gaps or not answer_candidates(self.dealer, t, rows):
            Copies.ask(self, t, rows)
        return 0

    cpdef bint reset(self, mask) except -1:
        cdef const unsigned char* where = <unsigned char*>data_of(mask)
        cdef Py_ssize_t first, copy
        cdef int64_t none = 0
        for first in range(0, self.count, 8):  # Most flags are unset, so look at eight at once.
            if first + 8 > self.count or memcmp(where + first, &none, 8):
                for copy in range(first, min(first + 8, self.count)):
                    if where[copy]:
                        self.state.reset(copy)
                        self.backlog.reset(copy)
        return True

    cdef dict take_failures(self):
        rounds = borrowed_array(self.notes.failures, self.count)
        copies = np.flatnonzero(rounds).tolist()
        reason = f"an expert's loss is above 1e150, or not finite; {self.dealer.lanes.model.remedy}"
        error = divergence(int(rounds[copies[0]]), reason)
        rounds[:] = 0.0
        return dict.fromkeys(copies, error)

    cdef list mixers(self):
        return [self.state]

    cdef void record(self, Records records) noexcept nogil:
        record_blocks(self.dealer, records, Span(0, self.state.blocks), 0)

    cdef Py_ssize_t coef_size(self) except -1 nogil:
        return self.state.coef_size

    cdef void read_coef(self, double* out) noexcept nogil:
        write_coef(self.dealer, Span(0, self.state.blocks), out)

    cdef list workers(self, Slice job, Py_ssize_t count):
        cdef const Ticks* t = &job.ticks
        cdef Py_ssize_t blocks = self.state.blocks
        cdef Py_ssize_t each = 1, size = GROUP_BYTES // (self.state.layout.size * sizeof(vec))
        cdef bint may_share = (
            type(self.state.pool) is Ridge and t.x.per_copy == 0 and t.weights.per_copy == 0
            and t.where == NULL and not t.has_gaps
        )
        count = min(count, blocks)
        if may_share:
            size = SHARING_BLOCKS
        elif count > 1:
            each = min(GROUPS_PER_THREAD, self.count // (count * LEAST_COPIES))
        each = max(each, 1 + (blocks - 1) // (count * max(size, 1)))
        job.groups = min(count * each, blocks)
        return [LaneWorker(job, self, may_share) for _ in range(count)]

    cdef Py_ssize_t first_slice(self) noexcept:
        return max(1, <Py_ssize_t>(8 * BYTES_PER_CLOCK_READING / self.state.store.used))

    cdef void finish_slice(self, list workers) noexcept:
        cdef LaneWorker worker
        for worker in workers:
            if worker.reached == worker.job.stop:
                self.state.clock.follow(worker.dealer.clock)


@cython.final
cdef class LaneWorker(Worker):
    cdef Dealer dealer  # with a clock of its own, since each group goes through the slice anew
    cdef Py_ssize_t reached  # the row at which that clock stands
    cdef bint may_share

    def __init__(self, Slice job, LaneCopies copies, may_share):
        super().__init__(job)
        model = copies.make_mixture()
        lanes = Lanes(copies.state, Clock(model, copies.backlog.delay), model)
        self.dealer, self.may_share = Dealer(lanes, copies.backlog, copies.notes), may_share
        self.dealer.fit_layout()
        if may_share:
            self.dealer.lanes.second_order.allow_sharing(copies.state.room)

    cdef void play(self, Py_ssize_t group) noexcept nogil:
        cdef const Ticks* t = &self.job.ticks
        cdef Span part = self.job.share(Span(0, self.dealer.state.blocks), group)
        cdef Py_ssize_t row
        self.dealer.clock.follow(self.dealer.state.clock)
        if self.may_share:
            self.dealer.share_if_alike(part)
        for row in range(self.job.start, self.job.stop):
            if self.job.is_recorded(row):
                record_blocks(self.dealer, self.job.records, part, row // self.job.every * t.copies)
            if row < self.first_sighted:
                if self.dealer.state.latest_round(part, self.dealer.clock) > 1:
                    self.first_sighted = row
            self.dealer.tick(t, row, part)
        self.dealer.stop_sharing(part)
        self.reached = self.job.stop
