# Losses that a user computes in Python, and the surrogate that needs one gradient a round.

@cython.final
cdef class Callback(Loss):
    """function(scores, label) or function(points, y), giving values and their derivatives."""

    cdef object function
    cdef ExpertTable gradients

    def __init__(self, Store store, function, has_features, observed=1, outputs=1):
        super().__init__(has_features, observed, outputs)
        self.function = function
        self.gradients = new_table(store, None, 0 if has_features else outputs)

    cdef int score_play(self, Round* r) except -1 nogil:
        with gil:
            self.call(r, 0)
        return 0

    cdef double evaluate(self, Round* r) except? -1 nogil:
        with gil:
            return self.evaluate_in_python(r)

    cdef double evaluate_in_python(self, Round* r) except? -1:
        # A lone expert is the play, so one row serves both.
        values, derivatives = self.call(r, r.live if r.live > 1 else 0)
        if self.has_features:
            r.form, r.direction = ALONG, r.x
            scatter(derivatives[:r.live, None], r.slopes, LANES)
        else:
            r.form, r.gradients = LISTED, self.gradients.data
            scatter(derivatives[:r.live], r.gradients, LANES)
        scatter(values[:r.live, None], r.losses, LANES)
        cdef double steepest = np.abs(derivatives).max(), largest = np.abs(values).max()
        return largest + steepest * steepest

    cdef tuple call(self, Round* r, Py_ssize_t experts):
        """Call the function on this many experts and then the play, and set the play's loss."""
        cdef const vec* plays = r.scores if self.has_features else r.points
        inputs = np.vstack([
            gather(plays, self.outputs, LANES, Span(0, experts)), new_row(r.play, self.outputs)
        ])
        if self.has_features:
            inputs, label, name = inputs.ravel(), r.y[0], "slopes"
        else:
            label, name = new_row(r.y, self.observed), "gradients"
        shape = inputs.shape
        result = self.function(inputs, label)
        source = f"that the loss function returned in round {r.number}"
        if not isinstance(result, (tuple, list)) or len(result) != 2:
            raise TypeError(f"the result {source} must be (values, {name}), not {result!r:.80}")
        values = returned_array(result[0], shape[:1], f"the values {source}")
        derivatives = returned_array(result[1], shape, f"the {name} {source}")
        r.play_loss = values[experts]
        return values, derivatives


@cython.final
cdef class Surrogate(Loss):
    """Stands in for a loss whose gradient g is taken at the play p alone. An expert at w has

    z + curvature z^2 / 2 + strong_convexity |w - p|^2 / 2, where z = g.(w - p).
    """

    cdef Loss inner
    cdef double curvature, strong_convexity
    cdef vec* play_block
    cdef double* play_gradient
    cdef ExpertTable gradients

    def __init__(self, Store store, Loss inner, curvature=0.0, strong_convexity=0.0):
        super().__init__(inner.has_features, inner.observed, inner.outputs, inner.family)
        if strong_convexity and inner.has_features:
            raise ValueError("a loss of the score is not strongly convex in the point")
        self.inner, self.curvature, self.strong_convexity = inner, curvature, strong_convexity
        self.play_block = new_vectors(store, inner.outputs)
        self.play_gradient = store.doubles(inner.outputs)
        self.gradients = new_table(store, None, inner.outputs if strong_convexity else 0)

    cdef int score_play(self, Round* r) except -1 nogil:
        return self.inner.score_play(r)

    cdef double evaluate(self, Round* r) except? -1 nogil:
        cdef double magnitude = self.differentiate_at_play(r)
        cdef const vec* plays = r.scores if self.has_features else r.points
        cdef Py_ssize_t b, j, size = self.outputs
        cdef vec z, total = splat(0.0)
        for b in range(r.part.first, r.part.stop):
            z = splat(0.0)
            for j in range(size):
                z += self.play_gradient[j] * (plays[b * size + j] - r.play[j])
            r.losses[b] = z + 0.5 * self.curvature * z * z
            r.slopes[b] = 1.0 + self.curvature * z
            if self.has_features:
                r.slopes[b] *= self.play_gradient[0]
            elif self.strong_convexity > 0:
                self.add_distance(r, b)
            total += vec_abs(r.losses[b])
        r.form = LISTED if self.strong_convexity > 0 else ALONG
        r.direction = r.x if self.has_features else self.play_gradient
        r.gradients = self.gradients.data
        return magnitude + lane_sum(total)

    cdef double differentiate_at_play(self, Round* r) except? -1 nogil:
        """Evaluate the true loss in a round whose one expert is the play."""
        cdef Round lone = r[0]
        lone.live = lone.blocks = 1
        lone.part = Span(0, 1)
        lone.points = lone.scores = self.play_block
        splat_all(self.outputs, r.play, self.play_block)
        cdef double magnitude = self.inner.evaluate(&lone)
        cdef Py_ssize_t j
        r.play_loss = lone.play_loss
        if self.has_features:
            self.play_gradient[0] = first_lane(lone.slopes[0])
        else:
            for j in range(self.outputs):
                self.play_gradient[j] = first_lane(
                    slope(&lone, lone.form, 0) * heading(&lone, lone.form, 0, j, lone.points[j])
                )
        return magnitude

    cdef void add_distance(self, Round* r, Py_ssize_t block) noexcept nogil:
        cdef const vec* point = r.points + block * r.size
        cdef Py_ssize_t j
        r.losses[block] += 0.5 * self.strong_convexity * squared_distance(r.size, point, r.play)
        for j in range(r.size):
            self.gradients.block(block)[j] = (
                r.slopes[block] * self.play_gradient[j]
                + self.strong_convexity * (point[j] - r.play[j])
            )
