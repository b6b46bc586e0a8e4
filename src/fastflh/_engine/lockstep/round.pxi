# The round of Mixture, for a model in each lane. Nothing is summed across lanes.

cdef enum Task:
    PREDICT  # and score, if the row has a label
    STEP
    LEARN_DUE  # the row that has waited for the delay


cdef struct Sweep:
    # A task for some blocks, on one row.
    Task task
    const Ticks* ticks
    Py_ssize_t row
    Span part
    Turnover change


@cython.final
cdef class Lanes:
    """One thread's workspace, in which it takes blocks of copies through rows."""

    cdef Lockstep state
    cdef Mixture model  # for its settings, and its domain's workspace
    cdef Py_ssize_t size
    cdef LaneDescent descent  # one of these two is None
    cdef LaneSecondOrder second_order
    cdef LaneLoss loss
    cdef LaneWeights rule  # or None, for a lone learner
    cdef Py_ssize_t row_size
    cdef vec* rows  # x, y and the weight of each block of a tile
    cdef vec* plays
    cdef vec* play_losses
    cdef vec* coef  # of one block
    cdef vec* fits  # by expert
    cdef vec* scores  # the fits, once clipped
    cdef vec* failures  # by block: the round in which each copy failed during this call, or 0
    cdef bint* has_failures

    def __init__(self, Lockstep state, Mixture model):
        cdef Store store = model.store
        self.state, self.model, self.size = state, model, model.pool.size
        self.loss = LaneLoss(store, model.loss)
        if type(model.pool) is OGD:
            self.descent = LaneDescent(store, model.pool)
        else:
            self.second_order = LaneSecondOrder(store, model.pool)
        if type(model.weights) is not LoneWeight:
            self.rule = LaneWeights(model.weights)
        self.row_size = state.shape.inputs + state.shape.observed + 1
        self.rows = store.vectors(BLOCKS_PER_TILE * self.row_size)
        self.plays = store.vectors(BLOCKS_PER_TILE * state.shape.outputs)
        self.play_losses, self.coef = store.vectors(BLOCKS_PER_TILE), store.vectors(self.size)
        self.fits = store.vectors(MOST_EXPERTS)
        self.scores = self.fits if model.pool.limit == INFINITY else store.vectors(MOST_EXPERTS)

    cdef void tick(self, Clock clock, const Ticks* t, Py_ssize_t row, Span part) noexcept nogil:
        """Take these blocks through one row, and advance the clock if it has labels."""
        cdef Sweep job
        job.task, job.ticks, job.row, job.part = PREDICT, t, row, part
        if t.y.data == NULL or clock.delay:
            self.sweep(clock, &job)
        if t.y.data == NULL:
            return
        job.task, job.change = LEARN_DUE if clock.delay else STEP, clock.turnover()
        if not clock.empty:
            self.learn_in_common(clock, &job)
            self.sweep(clock, &job)
        if clock.delay:
            self.read_rows(t, row, part, self.due_row(clock, part.first), self.state.layout.size)
        if self.shares_factors() and job.change.newborn != NOBODY:
            self.second_order.reset_shared(job.change.newborn)
        clock.advance(job.change)

    cdef inline bint shares_factors(self) noexcept nogil:
        return self.second_order is not None and self.second_order.is_sharing

    cdef void learn_in_common(self, Clock clock, const Sweep* job) noexcept nogil:
        """Update the ages or the factors that the copies share."""
        cdef Py_ssize_t first = job.part.first
        cdef vec* row = self.rows
        if not (clock.has_ages or self.shares_factors()):
            return
        if job.task == LEARN_DUE:
            row = self.due_row(clock, first)
        else:
            self.read_rows(job.ticks, job.row, Span(first, first + 1), row, 0)
        if clock.has_ages:
            self.descent.age_all(clock, first_lane(row[self.row_size - 1]))
        else:
            self.second_order.find_gains(clock.live, row, row[self.row_size - 1])

    cdef inline vec* due_row(self, Clock clock, Py_ssize_t index) noexcept nogil:
        return self.state.block(index).waiting + clock.oldest * self.row_size

    cdef inline void read_rows(
        self, const Ticks* t, Py_ssize_t row, Span part, vec* out, Py_ssize_t stride
    ) noexcept nogil:
        cdef Shape shape = self.state.shape
        if shape.inputs:
            read_lanes(shape.inputs, &t.x, row, part, t.copies, out, stride)
        if t.y.data != NULL:
            read_lanes(shape.observed, &t.y, row, part, t.copies, out + shape.inputs, stride)
            read_lanes(1, &t.weights, row, part, t.copies, out + self.row_size - 1, stride)

    cdef inline void write_results(self, const Sweep* job) noexcept nogil:
        cdef const Ticks* t = job.ticks
        cdef Py_ssize_t copy, outputs = self.state.shape.outputs
        if job.task != LEARN_DUE:
            write_lanes(outputs, &t.predictions, job.row, job.part, t.copies, self.plays)
            if t.losses.data != NULL:
                write_lanes(1, &t.losses, job.row, job.part, t.copies, self.play_losses)
        if self.has_failures[0]:
            for copy in range(job.part.first * LANES, min(job.part.stop * LANES, t.copies)):
                if (<double*>self.failures)[copy]:
                    write_nans(t, outputs, job.row, copy)

    cdef void sweep(self, Clock clock, const Sweep* job) noexcept nogil:
        cdef Sweep tile = job[0]
        while tile.part.first < job.part.stop:
            tile.part.stop = min(tile.part.first + BLOCKS_PER_TILE, job.part.stop)
            if job.task != LEARN_DUE:
                self.read_rows(job.ticks, job.row, tile.part, self.rows, self.row_size)
            if self.rule is None:
                self.sweep_alone(clock, &tile)
            else:
                self.sweep_experts(clock, &tile)
                if job.task != PREDICT:
                    self.turn_over(clock, &tile)
            self.write_results(&tile)
            tile.part.first = tile.part.stop

    cdef void sweep_alone(self, Clock clock, const Sweep* job) noexcept nogil:
        sweep_with_constants(True, self, clock, job)

    cdef void sweep_experts(self, Clock clock, const Sweep* job) noexcept nogil:
        sweep_with_constants(False, self, clock, job)

    cdef void turn_over(self, Clock clock, const Sweep* job) noexcept nogil:
        cdef Py_ssize_t index, j, live = clock.live, slot = job.change.newborn
        cdef double share = 1.0 / clock.number
        cdef Newborn newborn
        cdef Block b
        for index in range(job.part.first, job.part.stop):
            b = self.state.block(index)
            newborn = self.rule.retire(&b, live, job.change, share)
            if self.model.warm_point == NULL:
                splat_all(self.size, self.model.pool.origin, b.points + slot * self.size)
            else:
                self.find_coef(live, &b)
                for j in range(self.size):
                    b.points[slot * self.size + j] = self.coef[j]
            self.rule.admit(&b, max(live, slot + 1), slot, newborn)
            if self.descent is not None:
                self.descent.reset(clock, &b, slot)
            else:
                self.second_order.reset(&b, slot)

    cdef inline void forecast(
        self, LossKind kind, Py_ssize_t size, bint is_lone, Py_ssize_t live, const Block* b,
        const vec* x, vec* play
    ) noexcept nogil:
        if not takes_features(kind):
            mean_point(size, is_lone, live, b, play)
            return
        cdef double limit = self.model.pool.limit
        cdef Py_ssize_t e
        lane_fits(size, live, b.points, x, self.fits)
        if self.scores != self.fits:
            for e in range(live):
                self.scores[e] = vec_clip(self.fits[e], -limit, limit)
        if is_lone:
            play[0] = self.scores[0]
        else:
            lane_means(1, live, b, self.scores, play)
            play[0] = vec_clip(play[0], -limit, limit)

    cdef inline void learn(
        self, LossKind kind, Py_ssize_t size, bint is_lone, Clock clock, const Block* b,
        const vec* x, vec play_loss, vec is_sound
    ) noexcept nogil:
        """Have the experts learn the row that they were evaluated on, and reweight them."""
        cdef Py_ssize_t live = 1 if is_lone else clock.live
        cdef const vec* y = x + size if takes_features(kind) else x
        cdef const vec* direction = self.loss.direction(kind, x, y)
        cdef GradientForm form = AWAY if kind == SQUARED_DISTANCE else ALONG
        cdef vec given = y[1 if takes_features(kind) else size], weight = given * is_sound
        cdef vec rate = splat(0.0)
        cdef Stride stride
        if not is_lone:
            rate = self.rule.rate(b, clock.number, play_loss, weight)
        if self.descent is not None:
            # The experts of a copy that has failed still age, since ages may be shared.
            stride = self.descent.stride(clock, form, direction, self.loss.slopes, given, is_sound)
            if size == 1 and not is_lone:
                self.descent.move_and_reweight(live, b, stride, self.loss.losses, rate)
                return
            self.descent.move(size, live, b, stride)
        else:
            if kind == SQUARED_ERROR and self.second_order.is_ridge:
                self.second_order.set_ridge_steps(live, self.fits, y[0], weight)
            else:
                self.second_order.set_newton_steps(live, form, self.loss.slopes, weight)
            self.second_order.learn(size, is_lone, live, b, form, direction, weight)
        if not is_lone:
            self.rule.update(b, live, self.loss.losses, rate)

    cdef vec set_aside(self, Clock clock, Py_ssize_t index, vec total) noexcept nogil:
        """Note the copies that fail here, and clear the losses of all that have failed.

        Return 1 in the other lanes, and 0 in theirs.
        """
        cdef vec zero = splat(0.0), failed = self.failures[index]
        cdef vec now = where_less(total, splat(LARGEST_LOSS), zero, splat(clock.number))
        cdef Py_ssize_t e
        failed = self.failures[index] = where_less(zero, failed, failed, now)
        self.has_failures[0] = True
        for e in range(clock.live):
            self.loss.losses[e] = zero_where_less(zero, failed, self.loss.losses[e])
            self.loss.slopes[e] = zero_where_less(zero, failed, self.loss.slopes[e])
            self.fits[e] = zero_where_less(zero, failed, self.fits[e])
        return zero_where_less(zero, failed, splat(1.0))

    # What a Mixer reports. Each writes these blocks' rows of a table that has one for each copy.

    cdef void write_coef(self, Py_ssize_t live, Span part, double* out) noexcept nogil:
        cdef Strided table = Strided(out, 0, self.size)
        cdef Py_ssize_t index
        cdef Block b
        for index in range(part.first, part.stop):
            b = self.state.block(index)
            self.find_coef(live, &b)
            write_lanes(self.size, &table, 0, Span(index, index + 1), self.state.copies, self.coef)

    cdef void find_coef(self, Py_ssize_t live, const Block* b) noexcept nogil:
        with_constant_size(mean_point, self.size, self.rule is None, live, b, self.coef)

    cdef void write_windows(self, Clock clock, Span part, double* out) noexcept nogil:
        cdef Strided table = Strided(out, 0, 1)
        cdef vec window = splat(clock.number)
        cdef Py_ssize_t index, e
        cdef Block b
        for index in range(part.first, part.stop):
            if self.rule is not None:
                b, window = self.state.block(index), splat(0.0)
                for e in range(clock.live):
                    window += b.weights[e] * (clock.number + 1.0 - clock.born[e])
                window /= b.total[0]
            write_lanes(1, &table, 0, Span(index, index + 1), self.state.copies, &window)

    cdef void write_experts(
        self, Clock clock, Span part, Py_ssize_t width, int64_t* born, double* shares
    ) noexcept nogil:
        cdef Py_ssize_t copy, e, at, lane
        cdef Block b
        for copy in range(part.first * LANES, min(part.stop * LANES, self.state.copies)):
            b, lane = self.state.block(copy // LANES), copy % LANES
            for e in range(clock.live):
                at = copy * width + e
                born[at], shares[at] = <int64_t>clock.born[e], 1.0
                if self.rule is not None:
                    shares[at] = (<double*>(b.weights + e))[lane] / (<double*>b.total)[lane]


cdef inline void lane_fits(
    Py_ssize_t size, Py_ssize_t live, const vec* points, const vec* x, own_vecs out
) noexcept nogil:
    cdef Py_ssize_t e
    for e in range(live):
        out[e] = lane_dot(size, points + e * size, x)


cdef inline void mean_point(
    Py_ssize_t size, bint is_lone, Py_ssize_t live, const Block* b, own_vecs out
) noexcept nogil:
    cdef Py_ssize_t j
    if is_lone:
        for j in range(size):
            out[j] = b.points[j]
    else:
        lane_means(size, live, b, b.points, out)


cdef inline void sweep_with_constants(
    bint is_lone, Lanes lanes, Clock clock, const Sweep* job
) noexcept nogil:
    """The squared losses are compiled for each small size. The others spend their time in `log`."""
    if lanes.loss.kind == SQUARED_ERROR:
        with_constant_size(
            sweep_blocks, lanes.size, SQUARED_ERROR, is_lone, <void*>lanes, <void*>clock, job
        )
    elif lanes.loss.kind == SQUARED_DISTANCE:
        with_constant_size(
            sweep_blocks, lanes.size, SQUARED_DISTANCE, is_lone, <void*>lanes, <void*>clock, job
        )
    elif lanes.loss.kind == LOGISTIC:
        sweep_blocks(lanes.size, LOGISTIC, is_lone, lanes, clock, job)
    else:
        sweep_blocks(lanes.size, LOG_WEALTH, is_lone, lanes, clock, job)


cdef inline void sweep_blocks(
    Py_ssize_t size, LossKind kind, bint is_lone, Lanes lanes, Clock clock, const Sweep* job
) noexcept nogil:
    """Do all of a round but the turnover, for a tile whose rows have been read."""
    cdef Py_ssize_t k, first = job.part.first, live = 1 if is_lone else clock.live
    cdef Py_ssize_t inputs = size if takes_features(kind) else 0, outputs = 1 if inputs else size
    cdef Task task = job.task
    cdef bint has_labels = job.ticks.y.data != NULL
    cdef vec* rows = lanes.due_row(clock, first) if task == LEARN_DUE else lanes.rows
    cdef Py_ssize_t stride = lanes.state.layout.size if task == LEARN_DUE else lanes.row_size
    cdef vec* x
    cdef vec* play
    cdef vec zero = splat(0.0), play_loss = splat(0.0)
    cdef vec total, is_sound
    cdef Block b
    for k in range(job.part.stop - first):
        b, x, play = lanes.state.block(first + k), rows + k * stride, lanes.plays + k * outputs
        lanes.forecast(kind, size, is_lone, live, &b, x, play)
        total = play[0] * 0.0  # NaN, unless the play is finite
        if has_labels:
            play_loss = lanes.play_losses[k] = lanes.loss.of_play(kind, size, play, x + inputs)
        if kind == LOGISTIC and task != LEARN_DUE:
            play[0] = sigmoids(play[0])
        if task != PREDICT:
            total += lanes.loss.evaluate(kind, size, live, b.points, lanes.scores, x + inputs)
        is_sound = splat(1.0)
        if not all_at_most(total, splat(LARGEST_LOSS)) or any_less(zero, lanes.failures[first + k]):
            is_sound = lanes.set_aside(clock, first + k, total)
            play_loss = if_weighted(is_sound, play_loss)
        if task != PREDICT:
            lanes.learn(kind, size, is_lone, clock, &b, x, play_loss, is_sound)
