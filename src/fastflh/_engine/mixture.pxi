# The one round loop. Every model is a Mixture of a schedule, a pool, a loss and a weighting rule.
#
# A round is `forecast` and then `learn`. All that can fail comes before any state changes, so a
# failed round leaves the model as it was.

# Birth rounds are kept as doubles, which count exactly up to here.
cdef int64_t MOST_ROUNDS = (<int64_t>1) << 53


cdef class Mixture:
    cdef readonly Store store
    cdef readonly Schedule schedule
    cdef readonly Pool pool
    cdef readonly Loss loss
    cdef Weights weights
    cdef readonly Py_ssize_t inputs  # the numbers in x, which are none without features

    cdef Round round
    cdef Table born, losses, slopes
    cdef double* warm_point  # NULL without warm starts
    cdef Py_ssize_t prepared  # the slots that hold a valid expert, live or idle: whole blocks

    def __init__(
        self, Store store, Schedule schedule, Pool pool, Loss loss, Weights weights, dim,
        warm_start=False,
    ):
        self.store, self.schedule, self.pool = store, schedule, pool
        self.loss, self.weights = loss, weights
        self.inputs = dim if loss.has_features else 0
        self.born = store.table("born", 1)
        self.losses, self.slopes = store.table(None, 1), store.table(None, 1)
        if warm_start:
            self.warm_point = store.doubles(pool.size)
        self.round.size = pool.size
        self.round.play = store.doubles(loss.outputs)
        self.round.last_block_weight = store.vectors(1)
        self.seat(1, schedule.births(1))
        weights.start(self.round.live)

    cdef int forecast(self, const double* x) except -1 nogil:
        """Set the round's play, and change no state."""
        cdef Round* r = &self.round
        if not self.loss.has_features:
            self.weights.mean(r, r.points, r.size, r.play)
            return 0
        r.x = x
        self.pool.propose(r)
        # A mean of scores within the limit can round to just beyond it.
        r.play[0] = clipped(self.weights.mix_scores(r), self.pool.limit)
        if not fabs(r.play[0]) < INFINITY:
            raise_diverged(r.number, "its prediction is not finite; rescale the features")
        return 0

    cdef int learn(self, const double* y, double weight) except -1 nogil:
        """Finish the round that `forecast` began, and set the loss of its play."""
        cdef Round* r = &self.round
        if r.live == self.prepared and self.schedule.grows_after(r.number):
            self.grow()
        r.y, r.weight = y, weight
        r.last_block_weight[0] = zero_where_less(
            splat(r.live - 1 - (r.blocks - 1) * LANES), lane_numbers(), splat(weight)
        )
        if not self.loss.evaluate(r) <= LARGEST_LOSS:
            raise_diverged(
                r.number,
                "an expert's loss is above 1e150; take smaller steps, give a domain, "
                "or rescale the data",
            )
        if weight > 0:
            self.pool.learn(r)
        self.weights.update(r)
        self.turn_over()
        return 0

    cdef int judge(self, const double* y) except -1 nogil:
        """Set the loss of the play, and learn nothing."""
        self.round.y = y
        return self.loss.judge(&self.round)

    @cython.final
    cdef inline void turn_over(self) noexcept nogil:
        cdef Round* r = &self.round
        cdef Turnover change = self.schedule.after(r.number, r.live)
        cdef const double* start = self.pool.origin
        r.number += 1
        if change.retiring != NOBODY:
            self.weights.retire(r, change.retiring, change.heir)
        if change.newborn == NOBODY:
            return
        if self.warm_point != NULL:
            self.weights.mean(r, r.points, r.size, self.warm_point)
            start = self.warm_point
        if change.newborn == r.live:
            r.live += 1
            r.blocks = blocks_for(r.live)
        self.born.set(change.newborn, r.number)
        self.weights.admit(r, change.newborn)
        self.pool.reset(change.newborn, start)

    cdef void read_coef(self, double* out) noexcept nogil:
        self.pool.read_coef(&self.round, self.weights, out)

    cdef object coef(self):
        return self.pool.coef(&self.round, self.weights)

    cdef double window(self) noexcept nogil:
        """Return the experts' weighted mean age, which is 1 in an expert's first round."""
        cdef vec total = splat(0.0)
        cdef Py_ssize_t b
        for b in range(self.round.blocks):
            total += self.weights.weights.data[b] * (self.round.number + 1.0 - self.born.data[b])
        return lane_sum(total) / self.weights.total

    cdef void read_experts(self, int64_t* born, double* shares) noexcept nogil:
        """Write each live expert's first round and share of the weight, by slot."""
        cdef Py_ssize_t slot
        for slot in range(self.round.live):
            born[slot] = <int64_t>self.born.at(slot)[0]
            shares[slot] = self.weights.weights.at(slot)[0] / self.weights.total

    cdef int reserve(self, int64_t more) except -1:
        """Make room for this many more rounds now, or refuse them."""
        cdef int64_t rounds = self.round.number - 1
        if more == 0:
            return 0
        self.pool.check_room(self.schedule, rounds, more)
        return self.make_room(self.schedule.count(rounds + more + 1), True)

    @cython.final
    cdef int grow(self) except -1 with gil:
        return self.make_room(self.round.live + 1)

    @cython.final
    cdef int make_room(self, experts, bint interruptible=False) except -1:
        cdef Py_ssize_t slot
        if experts > self.store.capacity:
            self.store.grow(experts)
            self.round.points, self.round.scores = self.pool.points.data, self.pool.scores.data
            self.round.losses, self.round.slopes = self.losses.data, self.slopes.data
        while self.prepared < self.store.capacity:
            if interruptible:
                PyErr_CheckSignals()
            for slot in range(self.prepared, self.prepared + LANES):
                self.pool.reset(slot, self.pool.origin)
            self.prepared += LANES
        return 0

    @cython.final
    cdef int seat(self, int64_t number, born) except -1:
        """Go to round `number`, with experts born in these rounds, by slot."""
        self.make_room(len(born))
        self.round.number, self.round.live = number, len(born)
        self.round.blocks = blocks_for(self.round.live)
        self.born.load(born[:, None], self.round.live)
        return self.schedule.seat(born)

    cdef dict dump(self):
        rounds = np.array([self.round.number - 1], np.float64)
        return {"rounds": rounds, **self.store.dump(self.round.live)}

    cdef int load(self, dict state) except -1:
        """Take a dumped state into a new mixture. Every size and index in it is checked first."""
        rounds, born = state.pop("rounds", np.empty(0)), state.get("born", np.empty(0)).ravel()
        if rounds.shape != (1,) or not 0 <= rounds[0] < MOST_ROUNDS or rounds[0] % 1:
            raise ValueError("the state's count of rounds is invalid")
        number = int(rounds[0]) + 1
        if len(born) != self.schedule.count(number) or not np.array_equal(
            np.sort(born), self.schedule.births(number)
        ):
            raise ValueError("the state's experts are not those that its rounds would leave")
        self.seat(number, born.astype(np.int64))
        return self.store.load(state, self.round.live)
