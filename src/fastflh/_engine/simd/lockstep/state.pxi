# The state of many copies.
#
# A block whose copies all get a row is played where it lies, with a copy in each lane. Any other
# is transposed, to a row of numbers for each copy. Those that get a row are then gathered into
# whole blocks, so that the others cost neither arithmetic nor a cache line.

cdef enum:
    SPARE_EXPERTS = 3  # Growing moves all copies, so it leaves some room.


cdef struct Form:
    # Of a block. In rows, a copy's numbers are all up to date, even if it follows the clock.
    bint in_rows, is_apart


@cython.final
cdef class Lockstep(Mixer):
    cdef Py_ssize_t copies, blocks
    cdef Pool pool  # for its size and origin
    cdef Clock clock
    cdef bint fades, clips, has_relative_zeta  # in any copy
    cdef dict widths  # of the tables, which have a row per expert
    cdef Layout layout
    cdef Py_ssize_t table_count
    cdef Py_ssize_t table_starts[MOST_TABLES]
    cdef Py_ssize_t table_widths[MOST_TABLES]
    cdef Py_ssize_t room  # for this many experts
    cdef int64_t latest  # No copy is beyond this round,
    cdef Py_ssize_t most  # which this many experts play.
    cdef Form* forms
    cdef Buffer buffer, scratch

    def __init__(self, Store store, Mixture model, copies, delay):
        """`model` gives the kind of copy, and its schedule, which this takes over."""
        self.store, self.shape, self.family = store, model.shape, model.family
        self.pool, self.coef_size, self.is_parametric = model.pool, model.coef_size, True
        self.copies, self.blocks, self.clock = copies, blocks_for(copies), Clock(model, delay)
        names = ["point", "age", "factors", "noise"]
        if type(model.weights) is not LoneWeight:
            names[1:1] = "weight", "log_weight", "born"
        tables = model.store.dump(1)
        self.widths = {name: tables[name].shape[1] for name in names if name in tables}
        self.forms = <Form*>store.doubles(self.blocks)
        cdef Py_ssize_t index
        for index in range(self.blocks):
            self.forms[index] = Form(True, True)

    cdef inline vec* data(self, Py_ssize_t index) noexcept nogil:
        return <vec*>self.buffer.data + index * self.layout.size

    cdef inline double* row(self, Py_ssize_t copy) noexcept nogil:
        """Return the numbers of a copy whose block is in rows."""
        return self.buffer.data + copy * self.layout.size

    cdef inline Span copies_in(self, Span part) noexcept nogil:
        return Span(part.first * LANES, min(part.stop * LANES, self.copies))

    cdef inline void find_rows(self, Py_ssize_t index, double** rows) noexcept nogil:
        """The lanes that are left over repeat the last copy, so that they stay as valid as it."""
        cdef int lane
        for lane in range(LANES):
            rows[lane] = self.row(min(index * LANES + lane, self.copies - 1))

    # The forms of a block. `scratch` has room for one.

    cdef inline void spell_out(self, Py_ssize_t index, Clock clock) noexcept nogil:
        if not (self.forms[index].is_apart or self.forms[index].in_rows):
            clock.write_to(&self.layout, self.pool.size, self.data(index))

    cdef inline void leave_clock(self, Py_ssize_t index, Clock clock) noexcept nogil:
        self.spell_out(index, clock)
        self.forms[index].is_apart = True

    cdef void to_rows(self, Py_ssize_t index, Clock clock, vec* scratch) noexcept nogil:
        cdef double* rows[LANES]
        if not self.forms[index].in_rows:
            self.spell_out(index, clock)
            self.find_rows(index, rows)
            memcpy(scratch, self.data(index), self.layout.size * sizeof(vec))
            scatter_quads(scratch, 0, self.layout.size, rows)
            self.forms[index].in_rows = True

    cdef void to_lanes(self, Py_ssize_t index, vec* scratch) noexcept nogil:
        cdef double* rows[LANES]
        if self.forms[index].in_rows:
            self.find_rows(index, rows)
            gather_quads(rows, 0, self.layout.size, scratch)
            memcpy(self.data(index), scratch, self.layout.size * sizeof(vec))
            self.forms[index].in_rows = False

    cdef inline Py_ssize_t find_spans(
        self, double** rows, bint is_whole, Span* spans
    ) noexcept nogil:
        """Write the parts of these rows that a round uses, or only a forecast. Return how many."""
        cdef Py_ssize_t k, count = 1, experts = 0
        cdef Span span
        if is_whole and self.room == 1:
            spans[0] = Span(0, self.layout.size)
            return 1
        for k in range(LANES):
            experts = max(experts, <Py_ssize_t>rows[k][OWN_LIVE])
        experts, spans[0] = min(experts + 1, self.room), Span(0, self.layout.point)
        for k in range(self.table_count if is_whole else 1 + (self.layout.weight > 0)):
            span.first = self.table_starts[k] & -QUAD
            span.stop = (self.table_starts[k] + experts * self.table_widths[k] + QUAD - 1) & -QUAD
            if span.first > spans[count - 1].stop:
                spans[count].first, count = span.first, count + 1
            spans[count - 1].stop = span.stop
        return count

    # Copies as rows

    cdef object rows(self, const int64_t* places=NULL, Py_ssize_t count=0):
        """Return a view with a row for each copy, which is valid for these, or else for all."""
        cdef Py_ssize_t k
        for k in range(self.blocks if places == NULL else count):
            self.to_rows(
                k if places == NULL else places[k] // LANES, self.clock, <vec*>self.scratch.data
            )
        numbers = borrowed_array(self.buffer.data, self.copies * self.layout.size)
        return numbers.reshape(self.copies, -1)

    cdef dict columns(self, experts):
        """Return the slice of a row that each table has for this many experts."""
        cdef dict starts = self.layout
        return {
            name: slice(starts[name], starts[name] + experts * width)
            for name, width in self.widths.items()
        }

    cdef inline void clear_slots(self, double* own, Py_ssize_t step, Span slots) noexcept nogil:
        """Make these slots of a copy idle. Its numbers are `step` apart."""
        cdef const Layout* at = &self.layout
        cdef Py_ssize_t slot, j, size = self.pool.size
        for slot in range(slots.first, slots.stop):
            for j in range(size):
                own[(at.point + slot * size + j) * step] = self.pool.origin[j]
            start_learner(at, size, own, step, 1, slot, at.factors > 0)
            if at.born:
                own[(at.born + slot) * step] = own[(at.weight + slot) * step] = 0.0
                own[(at.log_weight + slot) * step] = -INFINITY

    cdef void reset(self, Py_ssize_t copy) noexcept nogil:
        cdef const Layout* at = &self.layout
        cdef Py_ssize_t index = copy // LANES, step = 1
        cdef double* own = self.row(copy)
        if copy == self.copies - 1:  # The lanes that are left over must go on repeating it.
            self.to_rows(index, self.clock, <vec*>self.scratch.data)
        self.leave_clock(index, self.clock)
        if not self.forms[index].in_rows:
            own, step = <double*>self.data(index) + copy % LANES, LANES
        self.clear_slots(own, step, Span(0, <Py_ssize_t>own[OWN_LIVE * step]))
        own[OWN_ROUNDS * step], own[OWN_LIVE * step] = 0.0, 1.0
        if at.born:
            own[at.born * step] = own[at.weight * step] = own[OWN_TOTAL * step] = 1.0
            own[at.log_weight * step] = own[OWN_MEAN_ERROR * step] = own[OWN_MASS * step] = 0.0

    # Growing

    cdef int64_t latest_round(self, Span part, Clock clock) noexcept nogil:
        cdef double rounds = 0.0
        cdef Py_ssize_t index, copy
        cdef Span copies
        for index in range(part.first, part.stop):
            if self.forms[index].in_rows:
                copies = self.copies_in(Span(index, index + 1))
                for copy in range(copies.first, copies.stop):
                    rounds = max(rounds, self.row(copy)[OWN_ROUNDS])
            elif self.forms[index].is_apart:
                rounds = max(rounds, lane_max(self.data(index)[OWN_ROUNDS]))
            else:
                rounds = max(rounds, clock.number - 1.0)
        return <int64_t>rounds + 1

    cdef inline int allow_for_round(self) except -1 nogil:
        cdef bint grows = self.clock.schedule.grows_after(self.latest)
        if grows and self.most == self.room:
            with gil:
                return self.reserve(1)
        self.latest, self.most = self.latest + 1, self.most + grows
        return 0

    cdef int reserve(self, int64_t more) except -1:
        return self.reach(self.rounds() + 1 + more)

    cdef int reach(self, int64_t latest) except -1:
        """Make room for the experts of this round, or change nothing."""
        most = self.clock.schedule.count(latest)
        if most > self.room:
            roomy = most + SPARE_EXPERTS if self.room else most
            self.lay_out(roomy if self.store.allows(self.bytes_to_hold(roomy)) else most)
        self.latest, self.most = latest, most
        return 0

    cdef dict planned_layout(self, experts):
        cdef dict starts = self.layout
        size = OWN_NUMBERS if "born" in self.widths else OWN_TOTAL
        for name, width in self.widths.items():
            starts[name], size = size, size + experts * width
        return starts | {"size": size + -size % QUAD}

    cdef double bytes_to_hold(self, experts) except? -1:
        size = self.planned_layout(experts)["size"]
        return as_amount(size - self.layout.size) * self.blocks * sizeof(vec)

    cdef int lay_out(self, Py_ssize_t experts) except -1:
        cdef double extra = self.bytes_to_hold(experts)
        self.store.check(int(extra), f"a bank of {self.copies:,} copies")
        starts, columns = self.planned_layout(experts), self.columns(self.room)
        cdef Buffer kept = self.buffer, grown = aligned_zeros(self.blocks * starts["size"] * LANES)
        cdef Buffer scratch = aligned_zeros(starts["size"] * LANES)
        cdef Span slots = Span(self.room, experts)
        before = None if kept is None else self.rows()
        self.buffer, self.scratch, self.layout, self.room = grown, scratch, starts, experts
        self.store.used += extra
        self.table_count = len(self.widths)
        for k, (name, width) in enumerate(self.widths.items()):
            self.table_starts[k], self.table_widths[k] = starts[name], width
        if kept is None:
            return 0
        after = self.rows()
        after[:, :self.layout.point] = before[:, :self.layout.point]
        for name, moved in self.columns(slots.first).items():
            after[:, moved] = before[:, columns[name]]
        cdef Py_ssize_t copy
        for copy in range(self.copies):
            self.clear_slots(self.row(copy), 1, slots)
        return 0

    # As a Mixer

    cdef bint are_in_range(self, const double* numbers, Py_ssize_t count) noexcept nogil:
        return many_in_range(numbers, count)

    cdef int64_t rounds(self) noexcept nogil:
        return self.latest_round(Span(0, self.blocks), self.clock) - 1

    cdef Py_ssize_t experts_after(self, int64_t more) except -1:
        return self.clock.schedule.count(self.rounds() + 1 + more)
