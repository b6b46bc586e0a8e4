# The round of Mixture, for a model in each lane. Nothing is summed across lanes.

cdef enum Task:
    PREDICT  # and score, if the row has a label
    FIND_VARIANCE
    STEP


cdef struct Tile:
    # Blocks that lie one after another, and whose rows have been read.
    Task task
    vec* data
    Py_ssize_t count
    bint has_labels
    bint is_apart  # from the clock
    unsigned broken  # a bit for each block in which a copy fails. Such a block does not change.


@cython.final
cdef class Lanes:
    """One thread's workspace, in which it takes a tile through a round."""

    cdef Lockstep state
    cdef Clock clock
    cdef Mixture model  # for its kind, and its domain's workspace
    cdef Py_ssize_t size
    cdef LaneDescent descent  # one of these two is None
    cdef LaneSecondOrder second_order
    cdef LaneLoss loss
    cdef bint is_lone
    cdef double per_coordinate  # as in Rate
    cdef Py_ssize_t row_size
    # By block of a tile.
    cdef vec* rows  # x, y and the weight
    cdef vec* plays
    cdef vec* play_losses
    cdef vec* failures  # if it is broken: the round in which each copy fails, or 0
    # Of one block.
    cdef vec* coef
    cdef vec* fits  # by expert
    cdef vec* clipped_fits

    def __init__(self, Lockstep state, Clock clock, Mixture model):
        cdef Store store = model.store
        self.state, self.clock, self.model, self.size = state, clock, model, model.pool.size
        self.loss = LaneLoss(store, model.loss)
        if type(model.pool) is OGD:
            self.descent = LaneDescent(store, model.pool)
        else:
            self.second_order = LaneSecondOrder(store, model.pool)
        self.is_lone = type(model.weights) is LoneWeight
        self.per_coordinate = 1.0 / model.loss.observed
        self.row_size = state.shape.inputs + state.shape.observed + 1
        self.rows = new_vectors(store, BLOCKS_PER_TILE * self.row_size)
        self.plays = new_vectors(store, BLOCKS_PER_TILE * state.shape.outputs)
        self.play_losses = new_vectors(store, BLOCKS_PER_TILE)
        self.failures = new_vectors(store, BLOCKS_PER_TILE)
        self.coef, self.fits = new_vectors(store, self.size), new_vectors(store, MOST_EXPERTS)
        self.clipped_fits = new_vectors(store, MOST_EXPERTS)

    cdef inline Block block(self, const Tile* tile, Py_ssize_t k) noexcept nogil:
        return block_at(&self.state.layout, tile.data + k * self.state.layout.size)

    cdef void play(self, Tile* tile) noexcept nogil:
        cdef Py_ssize_t k
        cdef Block b
        tile.broken = 0
        if tile.task == FIND_VARIANCE:
            for k in range(tile.count):
                b = self.block(tile, k)
                self.plays[k] = lane_variances(
                    self, most_live(&b) if tile.is_apart else self.clock.live, &b,
                    self.rows + k * self.row_size,
                )
            return
        if self.is_lone:
            self.play_alone(tile)
        else:
            self.play_experts(tile)
        if tile.task != STEP or self.is_lone:
            return
        for k in range(tile.count):
            if tile.broken >> k & 1:
                continue
            b = self.block(tile, k)
            if tile.is_apart:
                turn_over_apart(self, &b)
            else:
                turn_over_together(self, &b)

    cdef void play_alone(self, Tile* tile) noexcept nogil:
        play_with_constants(True, self, tile)

    cdef void play_experts(self, Tile* tile) noexcept nogil:
        play_with_constants(False, self, tile)

    cdef void note_failures(self, Tile* tile, Py_ssize_t k, vec total) noexcept nogil:
        cdef vec number = splat(self.clock.number)
        if tile.is_apart:
            number = self.block(tile, k).own[OWN_ROUNDS] + 1.0
        tile.broken |= 1 << k
        cdef vec capped = vec_min(total, splat(LARGEST_LOSS))
        self.failures[k] = where_equal(capped, total, splat(0.0), number)

    cdef void find_coef(self, Py_ssize_t live, const Block* b) noexcept nogil:
        with_constant_size(mean_point, self.size, self.is_lone, live, b, self.coef)

    cdef inline vec rate(
        self, bint is_apart, const Block* b, vec play_loss, vec weight
    ) noexcept nogil:
        """Return the weights' rate, for copies that may each have their own zeta and round."""
        if not self.state.has_relative_zeta:
            return b.own[OWN_ZETA] * weight
        cdef vec rounds = b.own[OWN_ROUNDS] if is_apart else splat(self.clock.number - 1)
        cdef vec rate = relative_rate(
            False, Rate(1.0, self.per_coordinate), play_loss, if_weighted(rounds, weight),
            b.own + OWN_MEAN_ERROR, b.own + OWN_MASS,
        )
        return b.own[OWN_ZETA] * where_less(splat(0.0), b.own[OWN_PER_COORDINATE], rate, weight)


cdef void reweight_lanes(
    const Block* b, Py_ssize_t live, const vec* losses, vec rate
) noexcept nogil:
    cdef Span experts = Span(0, live)
    cdef Ledger ledger = ledger_of(b, &experts)
    reweight_few(&ledger, experts, losses, rate)
    b.own[OWN_TOTAL] = ledger.total


cdef inline void lane_fits(
    Py_ssize_t size, Py_ssize_t live, const vec* points, const vec* x, own_vecs out
) noexcept nogil:
    cdef Py_ssize_t e
    for e in range(live):
        out[e] = lane_dot(size, points + e * size, x)


cdef inline void lane_means(
    Py_ssize_t width, Py_ssize_t live, const Block* b, const vec* values, own_vecs out
) noexcept nogil:
    """Write the weighted mean of a table's rows."""
    cdef vec scale = splat(1.0) / b.own[OWN_TOTAL]
    cdef const vec* weights = b.weights
    cdef Span part = Span(0, live)
    cdef vec pair[2]
    cdef Py_ssize_t j
    if width == 1:
        pair[0] = pair[1] = splat(0.0)
        in_groups(add_products, part, weights, values, pair)
        out[0] = (pair[0] + pair[1]) * scale
        return
    for j in range(width):
        out[j] = splat(0.0)
    add_columns(width, part, weights, values, width, out)
    for j in range(width):
        out[j] *= scale


cdef inline void mean_point(
    Py_ssize_t size, bint is_lone, Py_ssize_t live, const Block* b, own_vecs out
) noexcept nogil:
    cdef Py_ssize_t j
    if is_lone:
        for j in range(size):
            out[j] = b.points[j]
    else:
        lane_means(size, live, b, b.points, out)


cdef inline void play_with_constants(bint is_lone, Lanes lanes, Tile* tile) noexcept nogil:
    """Cheap losses are compiled for each small size. The others spend their time in `log`."""
    if lanes.loss.kind == ERROR_LOSS:
        with_constant_size(play_blocks, lanes.size, ERROR_LOSS, is_lone, <void*>lanes, tile)
    elif lanes.loss.kind == SQUARED_DISTANCE:
        with_constant_size(play_blocks, lanes.size, SQUARED_DISTANCE, is_lone, <void*>lanes, tile)
    elif lanes.loss.kind == LOGISTIC:
        play_blocks(lanes.size, LOGISTIC, is_lone, lanes, tile)
    else:
        play_blocks(lanes.size, LOG_WEALTH, is_lone, lanes, tile)


cdef inline void play_blocks(
    Py_ssize_t size, LossKind kind, bint is_lone, Lanes lanes, Tile* whole
) noexcept nogil:
    """Do all of a round but the turnover."""
    cdef Tile tile = whole[0]  # a copy, which no store can change
    cdef Py_ssize_t k, live
    cdef Py_ssize_t inputs = size if takes_features(kind) else 0, outputs = 1 if inputs else size
    cdef vec* scores = lanes.clipped_fits if lanes.state.clips else lanes.fits
    cdef vec* x
    cdef vec* play
    cdef vec total, play_loss = splat(0.0)
    cdef Block b
    for k in range(tile.count):
        b = lanes.block(&tile, k)
        x, play = lanes.rows + k * lanes.row_size, lanes.plays + k * outputs
        live = 1 if is_lone else most_live(&b) if tile.is_apart else lanes.clock.live
        forecast_block(kind, size, is_lone, live, &b, x, lanes.fits, scores, play)
        total = play[0] * 0.0  # NaN, unless the play is finite
        if tile.has_labels:
            play_loss = lanes.play_losses[k] = lanes.loss.of_play(kind, size, play, x + inputs)
        if kind == LOGISTIC:
            play[0] = sigmoids(play[0])
        if tile.task == STEP:
            total += lanes.loss.evaluate(kind, size, live, b.points, scores, x + inputs)
        if not all_at_most(total, splat(LARGEST_LOSS)):
            lanes.note_failures(whole, k, total)
        elif tile.task == STEP:
            learn_block(lanes, kind, size, is_lone, tile.is_apart, live, &b, x, play_loss)
            if tile.is_apart:
                b.own[OWN_ROUNDS] += 1.0


cdef inline void forecast_block(
    LossKind kind, Py_ssize_t size, bint is_lone, Py_ssize_t live, const Block* b, const vec* x,
    vec* fits, vec* scores, vec* play
) noexcept nogil:
    if not takes_features(kind):
        mean_point(size, is_lone, live, b, play)
        return
    cdef Py_ssize_t e
    lane_fits(size, live, b.points, x, fits)
    if scores != fits:
        for e in range(live):
            scores[e] = within(fits[e], b.own[OWN_LIMIT])
    if is_lone:
        play[0] = scores[0]
        return
    lane_means(1, live, b, scores, play)
    if scores != fits:
        play[0] = within(play[0], b.own[OWN_LIMIT])


cdef inline vec within(vec value, vec limit) noexcept nogil:
    return vec_min(limit, vec_max(-limit, value))


cdef inline void learn_block(
    Lanes lanes, LossKind kind, Py_ssize_t size, bint is_lone, bint is_apart, Py_ssize_t live,
    const Block* b, const vec* x, vec play_loss
) noexcept nogil:
    """Have the experts learn the row that they were evaluated on, and reweight them."""
    cdef const vec* y = x + size if takes_features(kind) else x
    cdef const vec* direction = lanes.loss.direction(kind, x, y)
    cdef GradientForm form = AWAY if kind == SQUARED_DISTANCE else ALONG
    cdef vec weight = y[1 if takes_features(kind) else size]
    cdef vec rate = splat(0.0) if is_lone else lanes.rate(is_apart, b, play_loss, weight)
    cdef Stride stride
    if lanes.descent is not None:
        stride = lanes.descent.stride(is_apart, b, form, direction, lanes.loss.slopes, weight)
        if size == 1 and not is_lone:
            lanes.descent.move_and_reweight(live, b, stride, lanes.loss.losses, rate)
            return
        lanes.descent.move(size, live, b, stride)
    else:
        if kind == ERROR_LOSS and lanes.second_order.is_ridge:
            lanes.second_order.set_ridge_steps(live, lanes.fits, y[0], weight)
        else:
            lanes.second_order.set_newton_steps(live, b, form, lanes.loss.slopes, weight)
        if form == ALONG and lanes.clock.factors != NULL and not is_apart:
            lanes.second_order.follow_gains(size, live, b)
        else:
            if kind == ERROR_LOSS and lanes.state.fades:
                lanes.second_order.fade(b, b.factors, live, weight)
            lanes.second_order.learn(size, is_lone, live, b, form, direction)
        if kind == ERROR_LOSS and lanes.second_order.is_ridge:
            learn_noise(
                live, b, lanes.state.fades, lanes.fits, lanes.second_order.steps, y[0], weight
            )
    if not is_lone:
        reweight_lanes(b, live, lanes.loss.losses, rate)
