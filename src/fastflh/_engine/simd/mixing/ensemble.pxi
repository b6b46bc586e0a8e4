# Weighted experts that come and go by a schedule. A subclass gives the round.

# Birth rounds are kept as doubles, which count exactly up to here.
cdef int64_t MOST_ROUNDS = (<int64_t>1) << 53


cdef class Ensemble(Mixer):
    cdef Schedule schedule
    cdef Pool pool
    cdef Loss loss
    cdef Weights weights
    cdef Uncertainty uncertainty  # if it `has_covariance`

    cdef str remedy  # for divergence

    cdef Round round
    cdef ExpertTable born, losses, slopes
    cdef Py_ssize_t prepared  # the slots that hold a valid expert, live or idle: whole blocks

    def __init__(self, Store store, Schedule schedule, Pool pool, Loss loss, Weights weights, dim):
        self.store, self.schedule, self.pool = store, schedule, pool
        self.loss, self.family, self.weights = loss, loss.family, weights
        self.remedy = "take smaller steps, give a domain, or rescale the data"
        self.shape = Shape(dim if loss.has_features else 0, loss.observed, loss.outputs)
        self.is_parametric, self.looks_ahead = pool.is_parametric, pool.looks_ahead
        self.born = new_table(store, "born", 1)
        self.losses, self.slopes = new_table(store, None, 1), new_table(store, None, 1)
        self.coef_size = self.round.size = pool.size
        self.play = self.round.play = store.doubles(loss.outputs)
        self.round.last_block_live = new_vectors(store, 1)
        self.seat(1, [1] * schedule.count(1))
        weights.start(&self.round)

    @cython.final
    cdef inline int play_score(self, double score) except -1 nogil:
        if not fabs(score) < self.pool.limit:  # A mean can round to just beyond the limit.
            score = clipped(score, self.pool.limit)
        if not fabs(score) < INFINITY:
            raise_diverged(self.round.number, "its prediction is not finite; rescale the features")
        self.round.play[0] = score
        return 0

    @cython.final
    cdef inline int take_label(self, const Row* row) except -1 nogil:
        self.round.y, self.round.weight = row.y, row.weight
        return self.make_room_for_newborn()

    @cython.final
    cdef inline int make_room_for_newborn(self) except -1 nogil:
        """This comes first in a round, since no later step may fail."""
        if self.round.live == self.prepared and self.schedule.grows_after(self.round.number):
            self.grow()
        return 0

    @cython.final
    cdef int refuse_loss(self) except -1 with gil:
        reason = f"an expert's loss is above 1e150; {self.remedy}"
        return raise_diverged(self.round.number, reason.encode())

    @cython.final
    cdef inline void register_birth(self, Py_ssize_t slot) noexcept nogil:
        if slot == self.round.live:
            self.set_live(slot + 1)
        self.born.set_quietly(slot, self.round.number)

    @cython.final
    cdef inline void set_live(self, Py_ssize_t live) noexcept nogil:
        self.round.live, self.round.blocks = live, blocks_for(live)
        self.round.part = Span(0, self.round.blocks)
        self.round.last_block_live[0] = zero_where_less(
            splat((live - 1) % LANES), lane_numbers(), splat(1.0)
        )

    cdef bint are_in_range(self, const double* numbers, Py_ssize_t count) noexcept nogil:
        return many_in_range(numbers, count)

    cdef int score(self, const double* y, double* loss) except -1 nogil:
        self.round.y = y
        self.loss.score_play(&self.round)
        loss[0] = self.round.play_loss
        return 0

    cdef void foresee(self, const double* rows, Py_ssize_t count) noexcept nogil:
        self.pool.foresee(rows, count)

    cdef int reserve(self, int64_t more) except -1:
        if more == 0:
            return 0
        if not self.is_parametric:
            self.pool.check_room(self.pool_bytes_after(more), self.rounds() + more)
        return self.make_room(self.experts_after(more), True)

    cdef double bytes_after(self, int64_t more) except -1:
        cdef double size = Mixer.bytes_after(self, more)
        size += self.store.bytes_to_grow(self.experts_after(more))
        return size if self.is_parametric else size + self.pool_bytes_after(more)

    @cython.final
    cdef double pool_bytes_after(self, int64_t more) except -1:
        births = self.schedule.births(self.round.number + more)
        return self.pool.bytes_after(births, self.rounds(), more)

    cdef int64_t rounds(self) noexcept nogil:
        return self.round.number - 1

    cdef Py_ssize_t experts_after(self, int64_t more) except -1:
        return self.schedule.count(self.round.number + more) if more else self.round.live

    cdef void read_experts(self, int64_t* born, double* shares) noexcept nogil:
        cdef Py_ssize_t slot
        for slot in range(self.round.live):
            born[slot] = <int64_t>self.born.at(slot)[0]
            shares[slot] = self.weights.weights.at(slot)[0] / self.weights.total()

    cdef double window(self) noexcept nogil:
        cdef vec total = splat(0.0)
        cdef Py_ssize_t b
        for b in range(self.round.blocks):
            total += self.weights.weights.data[b] * (self.round.number + 1.0 - self.born.data[b])
        return lane_sum(total) / self.weights.total()

    cdef void read_coef(self, double* out) noexcept nogil:
        self.weights.mean(&self.round, self.round.points, self.round.size, out)

    cdef double variance_at(self, const double* x) noexcept nogil:
        return self.uncertainty.variance_at(x, self.uncertainty.pooled_variance())

    cdef void read_covariance(self, double* out) noexcept nogil:
        self.uncertainty.read_covariance(out, self.uncertainty.pooled_variance())

    cdef object coef(self):
        if self.is_parametric:
            return Mixer.coef(self)
        weights = self.weights.weights.dump(self.round.live).ravel()
        return self.pool.dual_coef(weights / self.weights.total())

    cdef object expert_coef(self):
        return self.pool.expert_coef(self.round.live)

    cdef object expert_predictions(self):
        if self.shape.inputs == 0:
            return self.expert_coef()
        cdef Py_ssize_t slot
        return np.array([
            [self.family.link(clipped(self.pool.scores.get(slot), self.pool.limit))]
            for slot in range(self.round.live)
        ])

    cdef dict dump(self):
        return {"rounds": np.array([self.rounds()], np.float64), **self.store.dump(self.round.live)}

    cdef int load(self, dict state) except -1:
        rounds, born = state.pop("rounds", np.empty(0)), state.get("born", np.empty(0)).ravel()
        if rounds.shape != (1,) or not 0 <= rounds[0] < MOST_ROUNDS or rounds[0] % 1:
            raise ValueError("the state's count of rounds is invalid")
        number = int(rounds[0]) + 1
        if len(born) != self.schedule.count(number) or not np.array_equal(
            np.sort(born), self.schedule.births(number)
        ):
            raise ValueError("the state's experts are not those that its rounds would leave")
        self.seat(number, born.astype(np.int64).tolist())
        self.store.load(state, self.round.live)
        return self.pool.inspect_loaded(self.round.live)

    @cython.final
    cdef int grow(self) except -1 with gil:
        return self.make_room(self.round.live + 1)

    cdef int make_room(self, experts, bint interruptible=False) except -1:
        cdef Py_ssize_t slot
        if experts > self.store.capacity:
            self.store.grow(experts)
            self.pool.lend(&self.round)
            self.round.losses, self.round.slopes = self.losses.data, self.slopes.data
        while self.prepared < self.store.capacity:
            if interruptible:
                PyErr_CheckSignals()
            for slot in range(self.prepared, self.prepared + LANES):
                self.pool.reset(slot, self.pool.origin)
            self.prepared += LANES
        return 0

    @cython.final
    cdef int seat(self, int64_t number, list born) except -1:
        """Go to round `number`, with experts born in these rounds, by slot."""
        self.make_room(len(born))
        self.round.number = number
        self.set_live(len(born))
        for slot, first_round in enumerate(born):
            self.born.set(slot, first_round)
        return self.schedule.seat(born)
