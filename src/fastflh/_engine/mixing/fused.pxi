# The fused rounds: AFLH and a lone learner, over OGD, ONS or ridge, with a squared loss.
#
# They call the same stages as a Mixture does, but on parts of known types, and in one loop over the
# rows. That loop has its own copy of the Round, in which the size is a constant, so that the stages
# unroll. The copy's address must never reach a function that is not inlined.

cdef enum Fusion:
    OGD_TRACKING
    OGD_REGRESSION
    ONS_REGRESSION
    RIDGE_REGRESSION


cdef struct Scratch:
    # A vector for each block.
    vec* fits
    vec* strengths
    vec* steps


cdef class FusedMixture(Mixture):
    """All learning goes through `play_rows`, so that `step` and `run` give the same bits."""

    cdef Fusion fusion

    cdef int play_rows(self, Rows* rows, Py_ssize_t stop) except -1 nogil:
        """Do `run` on complete rows. `rows.predictions` may be NULL."""
        return 0

    cdef int learn(self, const Row* row, double* loss) except -1 nogil:
        return self.step(row, NULL, loss)

    cdef int step(self, const Row* row, double* prediction, double* loss) except -1 nogil:
        if row.gaps != COMPLETE:
            return Predictor.step(self, row, prediction, loss)
        cdef Rows rows = Rows(1, 0, row.x, row.y, NULL, row.weight, NULL, prediction, loss, NULL, 0)
        return self.play_rows(&rows, 1)

    cdef int run(self, Rows* rows, Py_ssize_t stop) except -1 nogil:
        if rows.y == NULL or rows.gaps != NULL:
            return Predictor.run(self, rows, stop)
        return self.play_rows(rows, stop)

    @cython.final
    cdef inline void propose(self, Round* r, vec* fits) noexcept nogil:
        cdef const vec* points = r.points
        on_blocks(block_scores, r.part, r.size, points, r.x, fits)
        clip_fits(r, fits, self.pool.limit)

    @cython.final
    cdef inline int track(self, Round* r) except -1 nogil:
        """Find the squared distances, and have the experts learn."""
        if not (<OGD>self.pool).stays_safe_after(r.weight):
            self.round.y = r.y
            if not (<SquaredDistance>self.loss).evaluate(&self.round) <= LARGEST_LOSS:
                self.refuse_loss()
        (<SquaredDistance>self.loss).observe(r)
        if r.weight > 0:
            (<OGD>self.pool).move(r, AWAY)
        return 0

    @cython.final
    cdef inline int regress(self, Round* r, Scratch scratch, bint is_lone) except -1 nogil:
        """Find the squared errors, and have the experts learn."""
        cdef vec totals = (<SquaredError>self.loss).losses(r)
        if not all_at_most(totals, splat(LARGEST_LOSS * (1.0 / LANES))):
            if not lane_sum(totals) <= LARGEST_LOSS:
                self.refuse_loss()
        if r.weight > 0 and self.fusion == OGD_REGRESSION:
            (<OGD>self.pool).move(r, ALONG)
        elif r.weight > 0:
            self.absorb(<SecondOrderPool>self.pool, r, scratch, is_lone)
        return 0

    @cython.final
    cdef inline void absorb(
        self, SecondOrderPool pool, const Round* r, Scratch scratch, bint is_lone
    ) noexcept nogil:
        cdef vec* c = scratch.strengths
        cdef vec* steps = scratch.steps
        pool.fade(r)
        if self.fusion == ONS_REGRESSION:
            (<ONS>pool).set_steps(r, c, steps)
        else:
            set_least_squares_steps(r, scratch.fits, c, steps)
        if is_lone:
            (<LoneFactors>pool.factors).absorb_sized(r.size, r.x, c, steps, r.points)
        else:
            (<LaneFactors>pool.factors).absorb_sized(r.size, r.part, r.x, c, steps, r.points)
        pool.project(r)


cdef inline void point_at_row(
    Round* r, const Rows* rows, Py_ssize_t index, Py_ssize_t outputs
) noexcept nogil:
    r.x, r.y = rows.x + index * r.size, rows.y + index * outputs
    r.weight = rows.weight if rows.weights == NULL else rows.weights[index]


cdef inline void write_results(
    const Round* r, Rows* rows, Py_ssize_t index, Py_ssize_t outputs
) noexcept nogil:
    cdef Py_ssize_t j
    if rows.predictions != NULL:
        for j in range(outputs):
            rows.predictions[index * outputs + j] = r.play[j]
    rows.losses[index], rows.done = r.play_loss, index + 1


@cython.final
cdef class FusedAFLH(FusedMixture):
    cdef int play_rows(self, Rows* rows, Py_ssize_t stop) except -1 nogil:
        while rows.done < stop:
            if (<PrunedHistory>self.schedule).last_played_by(self.round.number) <= 0:
                self.play_and_grow(rows)
            elif self.fusion != OGD_TRACKING:
                self.play_labels(rows, stop)
            elif self.round.size > 1:
                self.play_points(rows, stop)
            else:
                self.play_series(rows, stop)
        return 0

    cdef int play_and_grow(self, Rows* rows) except -1 nogil:
        """The O(log t) rounds after which nobody retires take the general path."""
        cdef Row row = row_at(rows, &self.shape, rows.done)
        Mixture.forecast(self, row.x)
        Mixture.learn(self, &row, rows.losses + rows.done)
        write_results(&self.round, rows, rows.done, self.shape.outputs)
        return 0

    cdef int play_labels(self, Rows* rows, Py_ssize_t stop) except -1 nogil:
        return try_with_constant_size(
            aflh_rounds, self.round.size, self.round.blocks, False, <void*>self, rows, stop
        )

    cdef int play_points(self, Rows* rows, Py_ssize_t stop) except -1 nogil:
        return try_with_constant_size(
            aflh_rounds, self.round.size, self.round.blocks, True, <void*>self, rows, stop
        )

    cdef int play_series(self, Rows* rows, Py_ssize_t stop) except -1 nogil:
        return try_with_constant_blocks(series_rounds, self.round.blocks, <void*>self, rows, stop)

    cdef inline Scratch scratch(self) noexcept nogil:
        cdef Scratch scratch = Scratch(self.round.scores, NULL, NULL)
        if self.fusion == RIDGE_REGRESSION:
            scratch.fits = (<Ridge>self.pool).fits.data
        if self.fusion >= ONS_REGRESSION:
            scratch.strengths = (<SecondOrderPool>self.pool).strengths.data
            scratch.steps = (<SecondOrderPool>self.pool).steps.data
        return scratch

    cdef inline void mean_point(self, const Round* r, double* out) noexcept nogil:
        cdef const vec* weights = self.weights.weights.data
        weighted_means(r.size, r.part, weights, 1.0 / self.weights.total, r.points, out)

    cdef inline void replace(
        self, ExponentialWeights rule, Round* r, Turnover change, bint tracks
    ) noexcept nogil:
        """Do `turn_over`, where the newborn takes the slot of an expert that retires."""
        cdef Py_ssize_t slot = change.retiring
        cdef const double* start = self.pool.origin
        self.round.number = r.number = r.number + 1
        rule.remove(&self.round, slot, change.heir)
        if self.warm_point != NULL:
            rule.weights.set(slot, 0.0)
            self.mean_point(r, self.warm_point)
            start = self.warm_point
        rule.add(&self.round, slot)
        self.born.set_quietly(slot, r.number)
        put_lane(r.points, r.size, slot, start)
        if tracks or self.fusion == OGD_REGRESSION:
            (<OGD>self.pool).ages.set(slot, 0.0)
        else:
            reset_lane(
                r.size, (<LaneFactors>(<SecondOrderPool>self.pool).factors).table.data, slot,
                (<SecondOrderPool>self.pool).prior,
            )


cdef inline int aflh_rounds(
    Py_ssize_t size, Py_ssize_t blocks, bint tracks, FusedAFLH m, Rows* rows, Py_ssize_t stop
) except -1 nogil:
    """Go on while an expert retires after each round."""
    cdef Round r = m.round
    cdef Scratch scratch = m.scratch()
    cdef Turnover change
    cdef Py_ssize_t index, outputs = size if tracks else 1
    r.size, r.blocks, r.part = size, blocks, Span(0, blocks)
    for index in range(rows.done, stop):
        if (<PrunedHistory>m.schedule).last_played_by(r.number) <= 0:
            break
        point_at_row(&r, rows, index, outputs)
        if tracks:
            m.mean_point(&r, r.play)
            m.track(&r)
        else:
            m.propose(&r, scratch.fits)
            m.play_score(m.weights.mean_of(&r, r.scores))
            m.regress(&r, scratch, False)
        change = (<PrunedHistory>m.schedule).turnover(r.number, r.live)
        write_results(&r, rows, index, outputs)
        (<ExponentialWeights>m.weights).update_few(&r, &m.round)
        m.replace(<ExponentialWeights>m.weights, &r, change, tracks)
    return 0


cdef inline int series_rounds(
    Py_ssize_t blocks, FusedAFLH m, Rows* rows, Py_ssize_t stop
) except -1 nogil:
    return aflh_rounds(1, blocks, True, m, rows, stop)


@cython.final
cdef class FusedSingle(FusedMixture):
    cdef int play_rows(self, Rows* rows, Py_ssize_t stop) except -1 nogil:
        if self.fusion == OGD_TRACKING:
            return self.play_points(rows, stop)
        return self.play_labels(rows, stop)

    cdef int play_labels(self, Rows* rows, Py_ssize_t stop) except -1 nogil:
        return try_with_constant_size(lone_rounds, self.round.size, False, <void*>self, rows, stop)

    cdef int play_points(self, Rows* rows, Py_ssize_t stop) except -1 nogil:
        return try_with_constant_size(lone_rounds, self.round.size, True, <void*>self, rows, stop)


cdef inline int lone_rounds(
    Py_ssize_t size, bint tracks, FusedSingle m, Rows* rows, Py_ssize_t stop
) except -1 nogil:
    cdef Round r = m.round
    cdef Py_ssize_t index, j, outputs = size if tracks else 1
    cdef vec fit, score, loss, steepness, strength, step  # in registers, in place of the tables
    r.size, r.blocks, r.part = size, 1, Span(0, 1)
    r.scores, r.losses, r.slopes = &score, &loss, &steepness
    for index in range(rows.done, stop):
        point_at_row(&r, rows, index, outputs)
        if tracks:
            for j in range(size):
                r.play[j] = first_lane(r.points[j])
            m.track(&r)
        else:
            m.propose(&r, &fit)
            m.play_score(first_lane(score))
            m.regress(&r, Scratch(&fit, &strength, &step), True)
        write_results(&r, rows, index, outputs)
        m.round.number += 1
    return 0


cdef dict FUSED_CLASSES = {
    (PrunedHistory, ExponentialWeights): FusedAFLH,
    (FixedExperts, LoneWeight): FusedSingle,
}
cdef dict FUSIONS = {
    (OGD, SquaredDistance): OGD_TRACKING,
    (OGD, SquaredError): OGD_REGRESSION,
    (ONS, SquaredError): ONS_REGRESSION,
    (Ridge, SquaredError): RIDGE_REGRESSION,
}


def fastest_mixture(
    Store store, Schedule schedule, Pool pool, Loss loss, Weights weights, dim, warm_start=False
):
    """Return a fused mixture if these parts have one, and otherwise the general one."""
    kind = FUSED_CLASSES.get((type(schedule), type(weights)))
    fusion = FUSIONS.get((type(pool), type(loss)))
    if kind is None or fusion is None:
        return Mixture(store, schedule, pool, loss, weights, dim, warm_start)
    cdef FusedMixture mixture = kind(store, schedule, pool, loss, weights, dim, warm_start)
    mixture.fusion = fusion
    return mixture
