# The state of copies that are at one round, with one copy in each lane.
#
# A block of LANES copies holds the tables of one model, with a vector where that has a number. So
# the kernels that take a pool through its blocks of experts take a block through its experts.

cdef enum:
    MOST_EXPERTS = 192  # three for each bit of a round's number


cdef struct Block:
    vec* points
    vec* ages
    vec* factors
    vec* weights
    vec* log_weights
    vec* total
    vec* mean_error
    vec* mass
    vec* waiting  # the x, y and weight of each delayed row


cdef struct Layout:
    # Where each table of a Block starts, and the whole size, in vectors.
    Py_ssize_t point, age, factors, weight, log_weight, total_weight, mean_error, mean_error_mass
    Py_ssize_t waiting, size


@cython.final
cdef class Clock:
    """What all copies have in common: the round, who is alive, and which delayed row is due."""

    cdef Store store
    cdef Schedule schedule
    cdef int64_t number
    cdef Py_ssize_t live
    cdef Py_ssize_t delay, oldest, empty  # `empty` places in the ring come before the first row
    cdef double* born
    # OGD's ages too, until copies get different weights. Each rate then costs one division in all.
    cdef bint has_ages
    cdef double* ages

    def __init__(self, Mixture model, delay):
        self.schedule, self.store, self.delay = model.schedule, model.store, delay
        self.born, self.ages = self.store.doubles(MOST_EXPERTS), self.store.doubles(MOST_EXPERTS)

    cdef void follow(self, Clock other) noexcept nogil:
        self.number, self.live = other.number, other.live
        self.oldest, self.empty, self.has_ages = other.oldest, other.empty, other.has_ages
        memcpy(self.ages, other.ages, self.live * sizeof(double))
        memcpy(self.born, other.born, self.live * sizeof(double))
        self.schedule.follow(other.schedule)

    cdef inline Turnover turnover(self) noexcept nogil:
        """Return who comes and goes after this row. `advance` must follow."""
        if self.empty:
            return Turnover(NOBODY, NOBODY, NOBODY)
        return self.schedule.after(self.number, self.live)

    cdef inline void advance(self, Turnover change) noexcept nogil:
        self.oldest = self.oldest + 1 if self.oldest + 1 < self.delay else 0
        if self.empty:
            self.empty -= 1
            return
        self.number += 1
        if change.newborn != NOBODY:
            self.born[change.newborn], self.ages[change.newborn] = self.number, 0.0
            self.live += change.newborn == self.live


@cython.final
cdef class Lockstep(Mixer):
    """It takes and gives the arrays of a model's state, with a first axis for the copies."""

    cdef Py_ssize_t copies, blocks
    cdef Clock clock
    cdef dict expert_widths, own_sizes  # of the tables with a row per expert, and of the others
    cdef dict constants  # the arrays that no row changes
    cdef Py_ssize_t room  # for this many experts
    cdef Layout layout
    cdef Buffer buffer

    def __init__(self, Store store, Mixture model, copies, delay):
        """`model` gives the settings, and its schedule, which this takes over."""
        self.store, self.shape, self.loss = store, model.shape, model.loss
        self.coef_size, self.is_parametric = model.coef_size, True
        store.check(copies * sizeof(double), f"a bank of {copies:,} copies")
        self.copies, self.blocks = copies, blocks_for(copies)
        self.clock = Clock(model, delay)
        self.expert_widths, self.own_sizes, self.constants = {}, {}, {}
        for name, array in model.store.dump(1).items():
            if type(model.weights) is LoneWeight and name in ("weight", "total_weight"):
                self.constants[name] = array
            elif array.ndim == 1:
                self.own_sizes[name] = 1
            elif name != "born":
                self.expert_widths[name] = array.shape[1]
        if delay:
            self.own_sizes["waiting"] = delay * (self.shape.inputs + self.shape.observed + 1)

    cdef inline Block block(self, Py_ssize_t index) noexcept nogil:
        cdef const Layout* at = &self.layout
        cdef vec* data = <vec*>self.buffer.data + index * at.size
        return Block(
            data + at.point, data + at.age, data + at.factors, data + at.weight,
            data + at.log_weight, data + at.total_weight, data + at.mean_error,
            data + at.mean_error_mass, data + at.waiting,
        )

    cdef dict sizes(self, experts, dict expert_widths):
        sizes = {name: experts * width for name, width in expert_widths.items()}
        return sizes | self.own_sizes

    cdef dict tables(self):
        """Return a view of the live part of each table, by block, lane and place in the table."""
        cdef dict starts = self.layout
        numbers = borrowed_array(self.buffer.data, self.blocks * self.layout.size * LANES)
        numbers = numbers.reshape(self.blocks, -1, LANES).swapaxes(1, 2)
        sizes = self.sizes(self.clock.live, self.expert_widths)
        return {name: numbers[..., starts[name]:][..., :sizes[name]] for name in sizes}

    cdef int reserve(self, int64_t more) except -1:
        return self.make_room(self.experts_after(more))

    cdef inline bint outgrows_room(self) noexcept nogil:
        """Return whether the next round may need room for one more expert."""
        return self.clock.live == self.room and self.clock.schedule.grows_after(self.clock.number)

    cdef int make_room(self, Py_ssize_t experts) except -1 with gil:
        return 0 if experts <= self.room else self.lay_out(experts, self.expert_widths)

    cdef int hand_out_ages(self) except -1 with gil:
        """Give each copy ages of its own."""
        self.lay_out(self.room, self.expert_widths | {"age": 1})
        self.tables()["age"][...] = borrowed_array(self.clock.ages, self.clock.live)
        self.clock.has_ages = False
        return 0

    cdef int lay_out(self, Py_ssize_t experts, dict expert_widths) except -1:
        """Move to a buffer with room for these experts and tables, or change nothing."""
        cdef dict starts = self.layout
        size = 0
        for name, length in self.sizes(experts, expert_widths).items():
            starts[name], size = size, size + length
        extra = self.blocks * (size - self.layout.size) * sizeof(vec)
        self.store.check(extra, f"a bank of {self.copies:,} copies")
        cdef Buffer kept = self.buffer, grown = aligned_zeros(self.blocks * size * LANES)
        before = {} if kept is None else self.tables()
        self.buffer, self.layout, self.room = grown, starts | {"size": size}, experts
        self.expert_widths = expert_widths
        self.store.used += extra
        after = self.tables()
        for name in before:
            after[name][...] = before[name]
        return 0

    cdef int64_t rounds(self) noexcept nogil:
        return self.clock.number - 1

    cdef Py_ssize_t experts_after(self, int64_t more) except -1:
        return self.clock.schedule.count(self.clock.number + more)

    cdef dict dump_copies(self, Py_ssize_t first, Py_ssize_t stop):
        cdef Clock clock = self.clock
        count, state = stop - first, {}
        born = borrowed_array(clock.born, clock.live)[:, None].copy()
        common = {"rounds": np.array([self.rounds()], np.float64), "born": born} | self.constants
        if clock.has_ages:
            common["age"] = borrowed_array(clock.ages, clock.live)[:, None].copy()
        for name, array in common.items():
            state[name] = np.broadcast_to(array, (count, *array.shape))
        blocks, lanes = np.divmod(np.arange(first, stop), <int>LANES)
        for name, table in self.tables().items():
            state[name] = table[blocks, lanes]
            if name in self.expert_widths:
                state[name] = state[name].reshape(count, clock.live, -1)
        if clock.delay:
            ring = state["waiting"].reshape(count, clock.delay, -1)
            state["waiting"] = np.roll(ring, -clock.oldest, axis=1)
        return state

    cdef int load(self, dict state) except -1:
        """Take the states of all copies, or one state for all.

        The first sets the clock, so a model must have checked it by loading it.
        """
        cdef Clock clock = self.clock
        if clock.delay:
            clock.empty = np.count_nonzero(state["waiting"][0, :, -1] == NOT_LEARNED)
        born = state["born"][0, :, 0]
        clock.number, clock.live = int(state["rounds"][0, 0]) + 1, len(born)
        borrowed_array(clock.born, clock.live)[:] = born
        clock.schedule.seat(born.astype(np.int64).tolist())
        clock.has_ages = "age" in state and is_common(state["age"]) and (
            not clock.delay or is_common(state["waiting"][..., -1])
        )
        if clock.has_ages:
            del self.expert_widths["age"]
            borrowed_array(clock.ages, clock.live)[:] = state["age"][0, :, 0]
        self.make_room(clock.live)
        given = len(state["rounds"])
        copies = np.minimum(np.arange(self.blocks * LANES), given - 1).reshape(-1, LANES)
        for name, table in self.tables().items():
            table[...] = state[name].reshape(given, -1)[copies if given > 1 else 0]
        return 0


cdef bint is_common(array) except -1:
    return (array == array[0]).all()
