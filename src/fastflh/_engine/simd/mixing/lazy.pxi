# Exact FLH that does not update an expert until its weight could matter again.
#
# When a sleeping chunk's alarm is reached, it replays the rows that it missed, by the code that
# would have taught it them awake. It stops as soon as its weights are safely 0 again, or else
# wakes. A weight that counts as 0 adds exactly 0 to every sum, so no result depends on who sleeps.

cdef enum:
    TILE_BLOCKS = 128 // LANES  # taken through all stages while they are in the nearest cache
    ROUNDS_BETWEEN_CHECKS = 16

cdef const double SHORTEST_SLEEP = 1.0  # in lift
cdef const double DROPPED = -1e300  # the log-weight of an expert that has diverged


@cython.final
cdef class LazyFLH(Mixture):
    """With `lazy` false nobody sleeps, and any expert's divergence is an error."""

    cdef ExponentialWeights rule
    cdef OGD tracker  # the pool, if it finds its squared distances as it learns
    cdef bint is_series  # whether that is in one dimension, with no projection
    cdef bint is_lazy
    cdef Roster roster
    cdef ExpertTable history  # None if nobody may sleep
    cdef double lift
    cdef RunningSums point_sums, score_sums
    cdef RunningSums first_sums  # of the points in the blocks before `summed`
    cdef Py_ssize_t summed
    cdef readonly int64_t updates  # of one expert on one row

    def __init__(
        self, Store store, Schedule schedule, Pool pool, Loss loss, ExponentialWeights weights,
        dim, warm_start, lazy,
    ):
        self.rule, self.is_lazy, self.roster = weights, lazy, Roster()
        if type(pool) is OGD and type(loss) is SquaredDistance:
            self.tracker, self.is_series = pool, dim == 1 and pool.domain is None
        self.point_sums, self.first_sums = RunningSums(store, dim), RunningSums(store, dim)
        self.score_sums = RunningSums(store, 1)
        if lazy:
            row = loss.observed + (dim if loss.has_features else 0)
            self.history = new_table(store, None, sizeof(PastRound) // sizeof(double) + row)
        super().__init__(store, schedule, pool, loss, weights, dim, warm_start)

    cdef int forecast(self, const double* x) except -1 nogil:
        cdef Round* r = &self.round
        cdef Py_ssize_t k
        if self.shape.inputs == 0:
            self.read_coef(r.play)
            return 0
        r.x = x
        self.score_sums.clear()
        for k in range(self.roster.awake_count):
            r.part = self.roster.awake[k]
            self.pool.propose(r)
            self.score_sums.add(r.part, self.rule.weights.data, r.scores)
        self.score_sums.write(1.0 / self.rule.total(), r.play)
        return self.play_score(r.play[0])

    cdef void read_coef(self, double* out) noexcept nogil:
        cdef Py_ssize_t k
        cdef Span part
        self.point_sums.take(self.first_sums)
        for k in range(self.roster.awake_count):
            part = self.roster.awake[k]
            part.first = max(part.first, self.summed)
            if part.first < part.stop:
                self.point_sums.add(part, self.rule.weights.data, self.round.points)
        self.point_sums.write(1.0 / self.rule.total(), out)

    cdef int learn(self, const Row* row, double* loss) except -1 nogil:
        cdef Round* r = &self.round
        if r.live == self.prepared:
            self.grow()
            self.forecast(row.x)  # Growing can wake experts.
        r.y, r.weight = row.y, row.weight
        self.evaluate_awake()
        loss[0] = r.play_loss
        self.learn_awake(row)
        turn_over(self, r, UNFUSED)
        self.roster.awake[self.roster.awake_count - 1].stop = r.blocks
        if self.history is not None:
            if r.number % ROUNDS_BETWEEN_CHECKS == 0:
                self.send_to_sleep()
            self.rouse(self.lift - self.rule.next_shift(), r.number)
        return 0

    cdef inline int evaluate_awake(self) except -1 nogil:
        cdef Round* r = &self.round
        cdef double total = 0.0
        cdef Py_ssize_t k
        for k in range(self.roster.awake_count):
            r.part = self.roster.awake[k]
            total += self.evaluate_part(r)
        if not total <= LARGEST_LOSS:
            self.refuse_divergence()
            for k in range(self.roster.awake_count):
                r.part = self.roster.awake[k]
                self.drop_diverged(r)
        return 0

    cdef inline double evaluate_part(self, Round* r) except? -1 nogil:
        if self.tracker is not None and self.tracker.stays_safe_after(r.weight):
            (<SquaredDistance>self.loss).observe(r)
            return 0.0
        return self.loss.evaluate(r)

    cdef inline int learn_awake(self, const Row* row) except -1 nogil:
        cdef Round* r = &self.round
        cdef Penalty penalty = self.rule.penalty(r)
        cdef Tally tally = empty_tally()
        cdef bint needs_point = self.shape.inputs == 0 or self.warm_point != NULL
        cdef Py_ssize_t k
        cdef Span span
        self.forget_sums()
        for k in range(self.roster.awake_count):
            span = self.roster.awake[k]
            r.part.stop = span.first
            if self.is_series and r.weight > 0:
                r.part = Span(span.first, min(span.stop, (r.live - 1) // CHUNK * CHUNK_BLOCKS))
                self.learn_series(&penalty, &tally)
            while r.part.stop < span.stop:
                r.part = Span(r.part.stop, min(r.part.stop + TILE_BLOCKS, span.stop))
                if r.weight > 0:
                    self.pool.learn(r)
                self.rule.reweight(r.part, r.losses, &penalty, &tally)
                if needs_point and r.part.stop < r.blocks:  # The newborn may join the last block.
                    self.first_sums.add(r.part, self.rule.weights.data, r.points)
                    self.summed = r.part.stop
            self.updates += min(span.stop * LANES, r.live) - span.first * LANES
        self.remember(row, &penalty)
        if not self.rule.accept(&tally):
            self.recentre(lane_max(tally.most))
        return 0

    cdef void learn_series(self, const Penalty* penalty, Tally* tally) noexcept nogil:
        """Take whole chunks through all stages in one loop, where `exp` hides the divisions."""
        cdef Round r = self.round
        cdef Descent descent = self.tracker.descent(splat(r.weight), 0)
        cdef vec shift = splat(penalty.shift), rate = splat(penalty.rate)
        cdef Tally own = tally[0]  # a copy, which no store can change
        cdef vec* ages = self.tracker.ages.data
        cdef vec* log_weights = self.rule.log_weights.data
        cdef vec* weights = self.rule.weights.data
        cdef vec sums[2]
        cdef Py_ssize_t group, b
        sums[0], sums[1] = self.first_sums.sums[0], self.first_sums.sums[1]
        for group in range(r.part.first // LARGEST_GROUP, r.part.stop // LARGEST_GROUP):
            b = group * LARGEST_GROUP
            descend(LARGEST_GROUP, b, 1, &descent, AWAY, &r, r.points, ages, r.losses)
            reweight_blocks(
                LARGEST_GROUP, b, r.losses, shift, rate, True, log_weights, weights, &own
            )
            add_products(LARGEST_GROUP, b, weights, r.points, sums)
        self.first_sums.sums[0], self.first_sums.sums[1] = sums[0], sums[1]
        tally[0], self.summed = own, r.part.stop

    cdef int recentre(self, double most_awake) except -1 nogil:
        self.rouse(self.lift - min(most_awake, 0.0), self.round.number + 1)
        cdef double shift = self.rule.recentre(self.roster.awake, self.roster.awake_count)
        self.forget_sums()
        if self.roster.first_alarm < INFINITY:
            past_round(self.history, self.round.number).recentring = shift
            self.lift -= shift
        return 0

    cdef inline void forget_sums(self) noexcept nogil:
        self.first_sums.clear()
        self.summed = 0

    # Sleep

    cdef inline void remember(self, const Row* row, const Penalty* penalty) noexcept nogil:
        if self.history is None:
            return
        cdef PastRound* past = past_round(self.history, self.round.number)
        cdef double* x = <double*>(past + 1)
        past[0] = PastRound(row.weight, penalty.shift, penalty.rate, 0.0)
        copy_few(self.shape.inputs, row.x, x)
        memcpy(x + self.shape.inputs, row.y, self.shape.observed * sizeof(double))
        self.lift -= penalty.shift

    cdef void send_to_sleep(self) noexcept nogil:
        """The first chunk stays awake, to notice divergence, and so does the newborn's."""
        cdef Sleeper sleeper = Sleeper(self.round.number, self.lift, 0.0)
        cdef Py_ssize_t chunk
        for chunk in range(1, (self.round.live - 1) // CHUNK):
            if not self.roster.sleepers[chunk].next_round:
                set_alarm(&sleeper, self.rule.top(chunk_span(chunk)))
                if sleeper.alarm > self.lift + SHORTEST_SLEEP:
                    self.roster.sleepers[chunk] = sleeper
        self.roster.survey(self.round.live)

    cdef int rouse(self, double lift, int64_t next_round) except -1 nogil:
        """Make sure that at this lift every sleeper's weight would still be 0."""
        cdef Sleeper* sleepers = self.roster.sleepers
        cdef Py_ssize_t chunk
        if not lift <= LARGEST_LIFT:
            lift = INFINITY
        if lift > self.roster.first_alarm:
            for chunk in range(self.round.live // CHUNK):
                if sleepers[chunk].next_round and lift > sleepers[chunk].alarm:
                    self.catch_up(chunk, lift, next_round)
            self.roster.survey(self.round.live)
        if self.roster.first_alarm == INFINITY:
            self.lift = 0.0
        return 0

    cdef int catch_up(self, Py_ssize_t chunk, double lift, int64_t next_round) except -1 nogil:
        """Replay rows until the chunk is safe at this lift, or else wake it."""
        cdef Sleeper* sleeper = self.roster.sleepers + chunk
        cdef Round r = self.round
        r.part = chunk_span(chunk)
        while sleeper.next_round + ROUNDS_BETWEEN_CHECKS < next_round:
            self.replay(&r, sleeper, sleeper.next_round + ROUNDS_BETWEEN_CHECKS)
            set_alarm(sleeper, self.rule.top(r.part))
            if sleeper.alarm > lift + SHORTEST_SLEEP:
                return 0
        self.replay(&r, sleeper, next_round)
        sleeper.next_round = 0
        return 0

    cdef int replay(self, Round* r, Sleeper* sleeper, int64_t stop) except -1 nogil:
        cdef vec* log_weights = self.rule.log_weights.data + r.part.first
        cdef const vec* losses = r.losses + r.part.first
        cdef PastRound past
        cdef vec shift, rate
        cdef Py_ssize_t b
        while sleeper.next_round < stop:
            past = past_round(self.history, sleeper.next_round)[0]
            r.x = <double*>(past_round(self.history, sleeper.next_round) + 1)
            r.y, r.weight = r.x + self.shape.inputs, past.weight
            if not self.assess(r) <= LARGEST_LOSS:
                self.drop_diverged(r)
            if r.weight > 0:
                self.pool.learn(r)
            shift, rate = splat(past.shift), splat(past.rate)
            for b in range(CHUNK_BLOCKS):
                log_weights[b] = penalised(log_weights[b], losses[b], shift, rate) - past.recentring
            sleeper.lift = sleeper.lift - past.shift - past.recentring
            sleeper.next_round += 1
            self.updates += CHUNK
        return 0

    cdef inline double assess(self, Round* r) except? -1 nogil:
        if self.shape.inputs:
            self.pool.propose(r)
        return self.evaluate_part(r)

    cdef int wake_all(self) except -1:
        cdef Py_ssize_t chunk
        try:
            for chunk in range(self.round.live // CHUNK):
                if self.roster.sleepers[chunk].next_round:
                    PyErr_CheckSignals()
                    with nogil:
                        self.catch_up(chunk, INFINITY, self.round.number)
        finally:
            self.roster.survey(self.round.live)
        return 0

    # Divergence

    cdef inline bint has_diverged(self, Py_ssize_t slot) noexcept nogil:
        return not self.losses.get(slot) <= LARGEST_LOSS

    cdef int refuse_divergence(self) except -1 nogil:
        """Raise, unless every expert that has diverged could as well have been asleep.

        Each is judged alone, since the total of their losses depends on who is awake.
        """
        cdef Py_ssize_t slot
        cdef bint may_sleep
        for slot in range(self.round.live):
            may_sleep = self.is_lazy and slot >= CHUNK and self.rule.weights.get(slot) == 0
            if not may_sleep and self.has_diverged(slot):
                self.refuse_loss()
        return 0

    cdef int drop_diverged(self, Round* r) except -1 nogil:
        """Take such experts' weight for good, and start them again so that they stay finite."""
        cdef Py_ssize_t slot
        for slot in range(r.part.first * LANES, r.part.stop * LANES):
            if self.has_diverged(slot):
                self.pool.reset(slot, self.pool.origin)
                self.rule.log_weights.set(slot, min(self.rule.log_weights.get(slot), DROPPED))
        self.assess(r)
        return 0

    # Memory and state

    cdef int make_room(self, experts, bint interruptible=False) except -1:
        if self.history is not None and not self.store.allows(self.store.bytes_to_hold(experts)):
            self.store.check_experts(experts, self.history)
            self.turn_eager()
        try:
            return Mixture.make_room(self, experts, interruptible)
        finally:
            self.roster.make_room(self.store.capacity)

    cdef int check_spare(self, size, str subject, str alternative) except -1:
        if self.history is not None and not self.store.allows(as_amount(size)):
            self.store.check(size - self.store.bytes_of(self.history), subject, alternative)
            self.turn_eager()
        return Mixture.check_spare(self, size, subject, alternative)

    cdef int turn_eager(self) except -1:
        """The eager form gives the same results in less memory."""
        self.wake_all()
        self.store.release(self.history)
        self.history = None
        return 0

    cdef dict dump(self):
        self.wake_all()
        return Mixture.dump(self)

    cdef int load(self, dict state) except -1:
        Mixture.load(self, state)
        self.roster.survey(self.round.live)
        return 0
