# The fused forms: AFLH and a lone learner, over OGD, ONS or ridge, with a built-in loss.
#
# They play a Mixture's round in one loop over the rows. That loop has its own copy of the Round, in
# which the size is a constant, so that the stages unroll. The copy's address must never reach a
# function that is not inlined.

@cython.final
cdef class FusedMixture(Mixture):
    """All learning goes through `play_rows`, so that `step` and `run` give the same bits."""

    cdef bint is_lone

    cdef int step(self, const Row* row, double* prediction, double* loss) except -1 nogil:
        if row.gaps != COMPLETE:
            return Predictor.step(self, row, prediction, loss)
        cdef Rows rows = Rows(
            1, 0, row.x, row.y, NULL, row.weight, NULL, prediction, loss, NULL, 0.0, NULL
        )
        return self.play_rows(&rows, 1)

    cdef int run(self, Rows* rows, Py_ssize_t stop) except -1 nogil:
        if rows.y == NULL or rows.gaps != NULL:
            return Predictor.run(self, rows, stop)
        return self.play_rows(rows, stop)

    cdef inline int play_rows(self, Rows* rows, Py_ssize_t stop) except -1 nogil:
        """Do `run` on complete rows. `rows.predictions` may be NULL."""
        cdef bint tracks = self.shape.inputs == 0
        if self.is_lone:
            return self.lone_points(rows, stop) if tracks else self.lone_labels(rows, stop)
        while rows.done < stop:
            if self.grows_after(self.round.number):
                self.play_unfused(rows)
            elif not tracks:
                self.pruned_labels(rows, stop)
            elif self.round.size > 1:
                self.pruned_points(rows, stop)
            else:
                self.pruned_series(rows, stop)
        return 0

    cdef inline bint grows_after(self, int64_t t) noexcept nogil:
        """The O(log t) rounds after which nobody retires change the count of blocks."""
        return (<PrunedHistory>self.schedule).last_played_by(t) <= 0

    cdef int play_unfused(self, Rows* rows) except -1 nogil:
        self.make_room_for_newborn()
        return play_row(self, &self.round, UNFUSED, rows, rows.done, self.shape.outputs)

    # Each of these is compiled apart, which keeps the compiler's work, and a step's frame, small.

    cdef int lone_points(self, Rows* rows, Py_ssize_t stop) except -1 nogil:
        return try_with_constant_size(
            fused_rounds, self.round.size, 1, LONE | TRACKING, <void*>self, rows, stop
        )

    cdef int lone_labels(self, Rows* rows, Py_ssize_t stop) except -1 nogil:
        return try_with_constant_size(
            fused_rounds, self.round.size, 1, LONE | REGRESSION, <void*>self, rows, stop
        )

    cdef int pruned_points(self, Rows* rows, Py_ssize_t stop) except -1 nogil:
        return try_with_constant_size(
            fused_rounds, self.round.size, self.round.blocks, PRUNED | TRACKING, <void*>self,
            rows, stop,
        )

    cdef int pruned_labels(self, Rows* rows, Py_ssize_t stop) except -1 nogil:
        return try_with_constant_size(
            fused_rounds, self.round.size, self.round.blocks, PRUNED | REGRESSION, <void*>self,
            rows, stop,
        )

    cdef int pruned_series(self, Rows* rows, Py_ssize_t stop) except -1 nogil:
        return try_with_constant_blocks(series_rounds, self.round.blocks, <void*>self, rows, stop)


cdef inline int fused_rounds(
    Py_ssize_t size, Py_ssize_t blocks, int fusion, FusedMixture m, Rows* rows, Py_ssize_t stop
) except -1 nogil:
    cdef Round r = m.round
    cdef Py_ssize_t index
    cdef vec fit, score, loss, steepness, strength, step
    cdef double play
    r.size, r.blocks, r.part = size, blocks, Span(0, blocks)
    if fusion & LONE:  # Registers take the place of its tables.
        r.fits, r.scores, r.losses, r.slopes = &fit, &score, &loss, &steepness
        r.strengths, r.steps = &strength, &step
    if fusion & REGRESSION:
        r.play = &play
    for index in range(rows.done, stop):
        if fusion & PRUNED and m.grows_after(r.number):
            break
        play_row(m, &r, fusion, rows, index, size if fusion & TRACKING else 1)
    return 0


cdef inline int series_rounds(
    Py_ssize_t blocks, FusedMixture m, Rows* rows, Py_ssize_t stop
) except -1 nogil:
    return fused_rounds(1, blocks, PRUNED | TRACKING, m, rows, stop)


cdef inline int play_row(
    Mixture m, Round* r, int fusion, Rows* rows, Py_ssize_t index, Py_ssize_t outputs
) except -1 nogil:
    r.x, r.y = rows.x + index * r.size, rows.y + index * outputs
    r.weight = rows.weight if rows.weights == NULL else rows.weights[index]
    mix(m, r, fusion)
    if rows.predictions != NULL:
        copy_few(outputs, r.play, rows.predictions + index * outputs)
        if not fusion & TRACKING and m.family.has_link:
            rows.predictions[index] = m.family.link(r.play[0])
    learn_round(m, r, fusion, rows.losses + index)
    rows.done = index + 1
    return 0
